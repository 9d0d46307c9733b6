#include "explore/subjects/input_reach.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "explore/subjects/axis_attributes.hpp"

namespace opvet::explorer {
namespace {

// The share of the drawn cases that is sure to keep the range of the user's values. A constant shows little.
constexpr double kShareOfOwnReach = 0.5;
// Values within [0, 1] that go past it are spread up to so many times as far.
constexpr double kStretchPastOne = 4;
// A narrow integer that just fills up to so many bits is a packed code, whose kernel need not read the other bits.
constexpr int kMostBitsOfCode = 4;
// A float64 holds every integer up to this, and values pass through one.
constexpr double kLargestExactInteger = 0x1p53;
// Counts are tried at this multiple, and then reach past a few blocks of any kernel.
constexpr double kFactorOfTrialCount = 8;
constexpr double kLargestCount = 5000;
// So many values stand for the whole range of an integer.
constexpr Index kEntriesOfRange = 4096;

Tensor mapped(const Tensor& tensor, const std::function<double(double, Random&)>& map) {
  Random random(0);
  std::vector<double> values = tensor.values();
  for (double& value : values) value = map(value, random);
  return Tensor::from_values(tensor.dtype(), tensor.shape(), values);
}

Index count_of_nan(const Tensors& results) {
  Index count = 0;
  for (const Tensor& result : results)
    count += std::ranges::count_if(result.entries<double>(), [](double value) { return std::isnan(value); });
  return count;
}

// Whether the reference treats the entries outside [0, 1] as it treats NaN, and its results do not show that. So does
// the argmax of a sampler that takes the logarithm of its uniform numbers.
bool hides_nan(const ValueProber& prober, std::size_t input, const Tensor& tried) {
  const Tensors results = prober.results_with(input, tried);
  if (results.empty() || count_of_nan(results) > 0 || have_same_bits(results, prober.own_results())) return false;
  const Tensor spoilt = mapped(tried, [](double value, Random&) { return value < 0 || value > 1 ? NAN : value; });
  return have_same_bits(results, prober.results_with(input, spoilt));
}

bool is_packed_code(Interval stated) {
  for (int bits = 1; bits <= kMostBitsOfCode; ++bits) {
    const double count = 1 << bits;
    if (stated.low == 0 && stated.high == count - 1) return true;
    if (stated.high == count / 2 - 1 && (stated.low == -count / 2 || stated.low == -stated.high)) return true;
  }
  return false;
}

// Wide integers may be positions or counts, whose limits no reference shows. They are plain numbers where they have
// both signs, or where the op has no float and no attribute that could bound them.
bool are_plain_numbers(const Case& own, const Tensor& values, Interval stated) {
  const std::vector<double> entries = values.values();
  const std::set<double> distinct(entries.begin(), entries.end());
  if (distinct.size() > 2 && *std::next(distinct.begin()) < 0) return true;
  const auto bounds_them = [&](const Attrs::Item& attr) {
    const Index* integer = std::get_if<Index>(&attr.second);
    return integer != nullptr && static_cast<double>(*integer) >= stated.high;
  };
  return std::ranges::all_of(own.inputs,
                             [&](const InputRecipe& input) { return input.type.dtype == values.dtype(); }) &&
         std::ranges::none_of(own.attrs.items(), bounds_them);
}

// Every number of bits is as likely, since an integer goes wrong past 2^15, 2^24 or 2^31.
Tensor spread_over(Interval range, DType dtype) {
  return mapped(Tensor(dtype, {kEntriesOfRange}), [&](double /*value*/, Random& random) {
    const double size = std::floor(std::exp2(random.uniform() * std::log2(range.high)));
    return range.low < 0 && random.bits() % 2 == 0 ? -size : size;
  });
}

}  // namespace

InputReach InputReach::learn(const ValueProber& prober, std::size_t input, Interval stated, const Meaning& meaning) {
  const InputRecipe& recipe = prober.own().inputs[input];
  const auto named = prober.model().named.inputs.find(recipe.name);
  const bool has_named_source =
      named != prober.model().named.inputs.end() && (named->second.integers || !named->second.offsets.empty());
  InputReach reach;
  if (has_named_source || recipe.values.count() == 0 || prober.own_results().empty()) return reach;
  reach.dtype_ = recipe.type.dtype;
  reach.stated_ = stated;
  if (is_float(reach.dtype_) && meaning.words().empty()) {
    reach.is_learned_ = true;
    reach.learn_floats(prober, input);
  } else if (is_integral(reach.dtype_) && reach.dtype_ != DType::boolean) {
    reach.is_learned_ = true;
    reach.learn_integers(prober, input, meaning);
  }
  return reach;
}

// The reference takes values that give it no new NaN. Values that change no result, as those of a buffer for the
// output, stay as they are, since a kernel may rely on them. So do those that a kernel refuses.
void InputReach::try_extent(const ValueProber& prober, std::size_t input, Reach reach, Extent extent) {
  const Tensor& own = prober.own().inputs[input].values;
  const std::vector<double> values = extent.sample.values();
  const Tensor tried = extent.sample.shape() == own.shape() ? extent.sample : mapped(own, [&](double, Random& random) {
    return values[random.integer(0, std::ssize(values) - 1)];
  });
  const Tensors results = prober.results_with(input, tried);
  if (results.empty() || count_of_nan(results) > count_of_nan(prober.own_results())) return;
  if (stated_.low == stated_.high && have_same_bits(results, prober.own_results())) return;
  if (!prober.has_raising_kernel(input, tried)) beyond_.emplace(reach, std::move(extent));
}

void InputReach::learn_floats(const ValueProber& prober, std::size_t input) {
  if (stated_.low < 0 && stated_.high > 0) return;
  const InputRecipe& recipe = prober.own().inputs[input];
  const bool is_constant = stated_.low == stated_.high;
  if (is_constant && stated_.low == 1 && is_named_like(recipe.name, {"mask"})) {
    const auto bit = [](double /*value*/, Random& random) { return static_cast<double>(random.integer(0, 3) > 0); };
    return try_extent(prober, input, Reach::further, {{1, 1}, mapped(recipe.values, bit)});
  }
  const bool is_within_one = stated_.low >= 0 && stated_.high <= 1;
  const Tensor further = mapped(recipe.values, [&](double value, Random& random) {
    if (is_constant) return (value == 0 ? 1 : value) * (0.5 + random.uniform());
    return is_within_one ? value * kStretchPastOne / std::max(stated_.high, 1 / kStretchPastOne) : value;
  });
  if (is_within_one && !is_constant && hides_nan(prober, input, further) &&
      hides_nan(prober, input, scaled(recipe.values, -1)))
    return;
  const Interval same_sign = stated_.low < 0 ? Interval{-kInfinity, 0} : Interval{0, kInfinity};
  if (is_constant || is_within_one || (stated_.low != 0 && stated_.high != 0))
    try_extent(prober, input, Reach::further, {same_sign, further});
  // Each entry is tried with the other sign, since a few may all keep theirs by chance.
  const Tensor& sizes = is_constant ? further : recipe.values;
  try_extent(prober, input, Reach::both_signs, {{}, scaled(sizes, -1)});
  if (!beyond_.contains(Reach::both_signs)) return;
  Extent& both = beyond_.at(Reach::both_signs);
  bool is_flipped = false;
  both.sample = mapped(sizes, [&](double value, Random& random) {
    return !std::exchange(is_flipped, true) || random.bits() % 2 == 0 ? -value : value;
  });
  if (is_within_one && !beyond_.contains(Reach::further)) both.domain = {-1, 1};
}

// Whether the integers set the work of the reference. Those that set the size of its results are counts, and get
// larger.
bool InputReach::learn_counts(const ValueProber& prober, std::size_t input) {
  const Tensor& own = prober.own().inputs[input].values;
  if (stated_.high < 1 || stated_.high * kFactorOfTrialCount > largest_finite(dtype_)) return false;
  const auto times = [&](double factor) { return mapped(own, [=](double value, Random&) { return value * factor; }); };
  const Tensor larger = times(kFactorOfTrialCount);
  if (prober.cost_with(input, larger) == prober.cost_with(input, own)) return false;
  const auto entries = static_cast<double>(entries_in(prober.results_with(input, larger)));
  const bool are_counts = entries > kFactorOfTrialCount / 2 * static_cast<double>(entries_in(prober.own_results()));
  if (are_counts && stated_.low >= 0 && stated_.high < kLargestCount / 2) {
    beyond_[Reach::further] = {{stated_.low, kLargestCount}, times(std::floor(kLargestCount / stated_.high))};
    is_only_searched_ = true;
  }
  return true;
}

void InputReach::learn_integers(const ValueProber& prober, std::size_t input, const Meaning& meaning) {
  const Tensor& values = prober.own().inputs[input].values;
  bound_ = index_bound_of(prober, input, stated_.high);
  if (bound_) {
    if (bound_->are_lengths && stated_.low > 0)
      try_extent(prober, input, Reach::further, {{0, kInfinity}, Tensor(dtype_, values.shape())});
    return;
  }
  const bool is_narrow = is_narrow_code(dtype_);
  if (!is_narrow && learn_counts(prober, input)) return;
  if (!meaning.words().empty()) return;
  if (is_narrow ? is_packed_code(stated_) : !are_plain_numbers(prober.own(), values, stated_)) {
    // Zeros stand for offsets or counts that have not begun.
    if (stated_.low == 0 && stated_.high == 0)
      try_extent(prober, input, Reach::further, {{0, 1}, Tensor::filled(dtype_, values.shape(), 1)});
    return;
  }
  const double high = std::min(largest_finite(dtype_), kLargestExactInteger);
  const double low = std::max(lowest_finite(dtype_), -kLargestExactInteger);
  const Interval same_sign{stated_.low < 0 ? low : std::min(stated_.low, 1.0), high};
  if (same_sign.low < stated_.low || high > stated_.high)
    try_extent(prober, input, Reach::further, {same_sign, spread_over(same_sign, dtype_)});
  if (stated_.low >= 0 && low < 0 && beyond_.contains(Reach::further))
    try_extent(prober, input, Reach::both_signs, {{low, high}, spread_over({low, high}, dtype_)});
}

Reach InputReach::choose(const std::string& name, Chooser& chooser) const {
  if (!varies()) return Reach::own;
  Choice choice{.key = {ChoiceKind::reach, name}, .options = {0}};
  for (const auto& [reach, extent] : beyond_) choice.options.push_back(static_cast<Index>(reach));
  if (stated_.low != stated_.high) choice.share_of_first = is_only_searched_ ? 1 : kShareOfOwnReach;
  return static_cast<Reach>(chooser.settle(std::move(choice)));
}

void InputReach::widen(InputTraits& traits, Reach reach, const Sizes& sizes, const Attrs& attrs) const {
  if (is_learned_ && is_integral(dtype_)) return widen_integers(traits, reach, sizes, attrs);
  if (reach == Reach::own) return;
  const Extent& extent = beyond_.at(reach);
  traits.domain = extent.domain;
  traits.sample = extent.sample;
}

void InputReach::widen_integers(InputTraits& traits, Reach reach, const Sizes& sizes, const Attrs& attrs) const {
  Fill& fill = traits.needs.fill;
  if (fill.distribution != Distribution::integers) fill = {Distribution::integers, stated_.low, stated_.high};
  if (bound_) {
    const double high = std::min(bound_->at(sizes), largest_finite(dtype_));
    const bool may_be_zero = !bound_->are_lengths || stated_.low <= 0 || reach != Reach::own;
    fill.first = std::min(fill.first, may_be_zero ? 0.0 : 1.0);
    fill.second = high;
    if (high < stated_.high || reach != Reach::own) traits.sample = {};
  } else if (reach != Reach::own) {
    const Extent& extent = beyond_.at(reach);
    fill = {Distribution::integers, extent.domain.low, extent.domain.high};
    traits.needs.landmarks.clear();
    traits.sample = is_narrow_code(dtype_) || stated_.high == 0 ? Tensor() : extent.sample;
  }
  // An index may equal an attribute, as a target does its ignore_index. A negative one may wrap where it is no mark.
  for (const auto& [name, value] : attrs.items()) {
    const Index* integer = std::get_if<Index>(&value);
    if (integer == nullptr || !is_named_like(name, {"ignore", "pad", "blank", "idx", "index", "_id"})) continue;
    const auto mark = static_cast<double>(*integer);
    if (mark < lowest_finite(dtype_) || mark > fill.second || (mark < 0 && !bound_)) continue;
    if (is_named_like(name, {"ignore"})) traits.needs.landmarks.clear();
    traits.needs.landmarks.push_back(mark);
    // The user's own marks are out of range once another is ignored.
    if (stated_.low < 0 && stated_.low != mark && is_named_like(name, {"ignore"})) {
      traits.sample = {};
      fill.first = std::max(fill.first, 0.0);
    }
  }
}

std::string InputReach::unreached(const std::string& name) const {
  if (!is_learned_ || bound_ || beyond_.contains(Reach::both_signs)) return "";
  if (!varies() && stated_.low == stated_.high) return fmt::format("{} other than {:g}", name, stated_.low);
  if (is_integral(dtype_)) {
    const bool is_whole = stated_.low <= lowest_finite(dtype_) && stated_.high >= largest_finite(dtype_);
    return varies() || is_whole ? "" : fmt::format("{} outside {:g} to {:g}", name, stated_.low, stated_.high);
  }
  if (stated_.low < 0) return stated_.high > 0 ? "" : name + " over 0";
  return name + (varies() || stated_.high > 1 ? " below 0" : " outside 0 to 1");
}

}  // namespace opvet::explorer
