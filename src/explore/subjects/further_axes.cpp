#include "explore/subjects/further_axes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "explore/values/meaning.hpp"

namespace opvet::explorer {
namespace {

// Every subset of up to so many equal axes is tried, which takes up to 126 calls.
constexpr std::size_t kMostAxesOfAllSubsets = 7;

struct Axis {
  bool operator==(const Axis&) const = default;

  std::string input;
  Index place;
  Index from_end;
};
using Axes = std::vector<Axis>;

// The axes that have one place in their inputs, counted from either end, and then each alone.
std::vector<Axes> aligned_subsets(const Axes& axes) {
  std::vector<Axes> subsets;
  for (const auto member : {&Axis::from_end, &Axis::place}) {
    for (const Axis& one : axes) {
      Axes aligned = axes;
      std::erase_if(aligned, [&](const Axis& other) { return other.*member != one.*member; });
      if (std::ranges::count(subsets, aligned) == 0) subsets.push_back(aligned);
    }
  }
  for (const Axis& one : axes) {
    if (std::ranges::count(subsets, Axes{one}) == 0) subsets.push_back({one});
  }
  return subsets;
}

// The smallest first, so that each new size ties no more axes than it must.
std::vector<Axes> proper_subsets(const Axes& axes) {
  std::vector<Axes> subsets;
  if (axes.size() > kMostAxesOfAllSubsets) subsets = aligned_subsets(axes);
  for (unsigned bits = 1; axes.size() <= kMostAxesOfAllSubsets && bits < 1U << axes.size(); ++bits) {
    Axes& subset = subsets.emplace_back();
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if ((bits >> i & 1) != 0) subset.push_back(axes[i]);
    }
  }
  std::erase(subsets, axes);
  std::ranges::stable_sort(subsets, {}, &Axes::size);
  return subsets;
}

class AxisFreer {
 public:
  AxisFreer(const Example& example, SizeModel& model, std::vector<std::string>& unreached)
      : example_(example), model_(model), unreached_(unreached) {
    for (std::size_t i = 0; i < example.inputs.size(); ++i) {
      const InputRecipe& input = example.given.inputs[i];
      const std::set<Index> lengths(input.type.shape.begin(), input.type.shape.end());
      if (lengths.size() < input.type.shape.size() && meaning_of(example.inputs[i], false).triangle)
        triangles_.insert(input.name);
    }
  }

  void run() {
    const Axes empty = axes_of("0");
    if (!empty.empty()) grow(empty, 0);
    if (example_.reference.is_baseline()) grow_axes_of_one();
    for (const auto& [length, expression] : std::multimap(model_.lengths)) {
      while (!ends_offsets(expression) && part_some(length, expression)) {
      }
    }
  }

 private:
  Axes axes_of(const std::string& expression) const {
    Axes axes;
    for (const InputRecipe& input : example_.given.inputs) {
      const std::vector<std::string>& shape = model_.named.inputs.at(input.name).shape;
      for (Index place = 0; place < std::ssize(shape); ++place) {
        if (shape[place] == expression) axes.push_back({input.name, place, std::ssize(shape) - place});
      }
    }
    return axes;
  }

  // A reference that loops over segments takes rows beyond the last one, and leaves them as they are.
  bool ends_offsets(const std::string& expression) const {
    return std::ranges::any_of(model_.named.inputs,
                               [&](const auto& input) { return input.second.offsets == expression; });
  }

  SizeModel with_new_size(const Axes& axes, Index own) const {
    std::string name = fmt::format("N{}", own);
    for (char letter = 'b'; std::ranges::count(model_.named.dims, name, &Dim::name) > 0; ++letter)
      name = fmt::format("N{}{}", own, letter);
    SizeModel trial = model_;
    trial.named.dims.push_back({.name = name, .size = own, .min = own == 0 ? "0" : "1"});
    for (const Axis& axis : axes) trial.named.inputs.at(axis.input).shape[axis.place] = name;
    if (own > 1) trial.lengths.emplace(own, name);
    return trial;
  }

  std::optional<Case> taken(const SizeModel& trial, const std::string& dim, Index length) const {
    Sizes sizes = trial.named.own_sizes();
    // A size that is 1 in the example would take anything by broadcasting.
    for (const Dim& other : trial.named.dims) {
      if (other.size == 1 && trial.is_length(other) && other.name != dim) sizes[other.name] = 2;
    }
    sizes[dim] = length;
    std::optional<Case> built = example_.built(trial, sizes);
    return built && !example_.reference.answer(*built).refusal ? built : std::nullopt;
  }

  std::optional<Case> taken_longer(const SizeModel& trial) const {
    const Dim& dim = trial.named.dims.back();
    // A multiple of the others' length might be taken as groups.
    return taken(trial, dim.name, dim.size < 2 ? kTrialLength : 2 * dim.size + 1);
  }

  static std::string text_of(const Axis& axis) { return fmt::format("axis {} of {}", axis.place, axis.input); }

  void grow(const Axes& axes, Index own) {
    const SizeModel trial = with_new_size(axes, own);
    const std::optional<Case> longer = taken_longer(trial);
    if (!longer) return;
    if (example_.reference.refusing_kernel(*longer, example_.reference.answer(*longer).results)) {
      unreached_.push_back(fmt::format("{} over {}, which the kernel refuses", text_of(axes[0]), own));
    } else {
      model_ = trial;
    }
  }

  // Axes stay where the reference also takes a further one of length 1 with them, since it has then only broadcast
  // that.
  void grow_axes_of_one() {
    for (const Axes& axes : aligned_subsets(axes_of("1"))) {
      const Axes ones = axes_of("1");
      const auto is_left = [&](const Axis& axis) { return std::ranges::count(ones, axis) > 0; };
      const auto is_broadcast = [&](const Axis& other) {
        Axes more = axes;
        more.push_back(other);
        return std::ranges::count(axes, other.input, &Axis::input) == 0 && taken_longer(with_new_size(more, 1));
      };
      const auto is_needless = [&](const Axis& one) {
        Axes fewer = axes;
        std::erase(fewer, one);
        return !fewer.empty() && taken_longer(with_new_size(fewer, 1));
      };
      if (std::ranges::all_of(axes, is_left) && taken_longer(with_new_size(axes, 1)) &&
          std::ranges::none_of(ones, is_broadcast) && std::ranges::none_of(axes, is_needless))
        grow(axes, 1);
    }
  }

  // By result: whether it changes with the entries of this input.
  const std::vector<bool>& results_reached_by(const std::string& input) {
    const auto [found, is_new] = reached_.try_emplace(input);
    std::optional<Case> own = is_new ? example_.built(model_, model_.named.own_sizes()) : std::nullopt;
    if (!own) return found->second;
    const Tensors before = example_.reference.answer(*own).results;
    Tensor& tensor = own->inputs[own->graph.find_input(input).value()].values;
    std::vector<double> values = tensor.values();
    std::ranges::reverse(values);
    const bool is_real = is_float(tensor.dtype());
    for (double& value : values) value = is_real ? value / 2 + 1 : value;
    tensor = Tensor::from_values(tensor.dtype(), tensor.shape(), values);
    const Tensors after = example_.reference.answer(*own).results;
    for (std::size_t i = 0; i < std::min(before.size(), after.size()); ++i)
      found->second.push_back(!before[i].same_bits(after[i]));
    return found->second;
  }

  bool meet(const std::string& one, const std::string& other) {
    if (one == other) return true;
    const std::vector<bool>& first = results_reached_by(one);
    const std::vector<bool>& second = results_reached_by(other);
    for (std::size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
      if (first[i] && second[i]) return true;
    }
    return false;
  }

  // A reference takes any lengths for inputs that never meet, though they are one batch to the kernel.
  bool meet_in_a_result(const Axes& parted, const Axes& equal) {
    bool do_some_meet = false;
    for (const Axis& one : parted) {
      for (const Axis& other : equal) {
        if (std::ranges::count(parted, other) > 0) continue;
        if (meet(one.input, other.input)) {
          do_some_meet = true;
        } else if (one.place == other.place) {
          return false;
        }
      }
    }
    return do_some_meet;
  }

  // A square triangle does not tell where its diagonal would lie in another shape.
  bool cuts_triangle(const Axes& parted, const Axes& equal) const {
    return std::ranges::any_of(parted, [&](const Axis& axis) {
      const auto count_in = [&](const Axes& axes) { return std::ranges::count(axes, axis.input, &Axis::input); };
      return count_in(parted) < count_in(equal) && triangles_.contains(axis.input);
    });
  }

  // As by `zip`: the results get smaller with the new size, and no larger.
  bool is_cut_to_shortest(const SizeModel& trial, const Case& longer) const {
    const Dim& dim = trial.named.dims.back();
    const auto entries_of = [&](const std::optional<Case>& spec) {
      return spec ? entries_in(example_.reference.answer(*spec).results) : -1;
    };
    const Index own = entries_of(taken(trial, dim.name, dim.size));
    const Index shorter = entries_of(taken(trial, dim.name, dim.size / 2));
    return entries_of(longer) == own && shorter >= 0 && shorter < own;
  }

  // The reference must take the parted axes both longer and shorter, since a slice takes any that are longer.
  bool part_some(Index length, const std::string& expression) {
    const Axes equal = axes_of(expression);
    const bool is_free = std::ranges::count(model_.named.dims, expression, &Dim::name) > 0;
    // The many parameters of a module keep their shapes.
    const bool has_fixed_shapes = example_.given.inputs.size() > kMostListedInputs && names_in_size(expression).empty();
    for (const Axes& axes : has_fixed_shapes ? std::vector<Axes>() : proper_subsets(equal)) {
      if (cuts_triangle(axes, equal)) continue;
      const SizeModel trial = with_new_size(axes, length);
      const std::optional<Case> longer = taken_longer(trial);
      if (!longer || !meet_in_a_result(axes, equal)) continue;
      if (!(is_free      ? taken(trial, expression, length + 1)
            : length > 2 ? taken(trial, trial.named.dims.back().name, length - 1)
                         : std::nullopt))
        continue;
      if (is_cut_to_shortest(trial, *longer) || example_.reference.loses_trace(*longer)) continue;
      if (example_.reference.refusing_kernel(*longer, example_.reference.answer(*longer).results)) {
        unreached_.push_back(
            fmt::format("{} apart from the other lengths of {}, which the kernel refuses", text_of(axes[0]), length));
        return false;
      }
      model_ = trial;
      return true;
    }
    return false;
  }

  const Example& example_;
  SizeModel& model_;
  std::vector<std::string>& unreached_;
  std::set<std::string> triangles_;
  std::map<std::string, std::vector<bool>> reached_;
};

}  // namespace

void free_further_axes(const Example& example, SizeModel& model, std::vector<std::string>& unreached) {
  AxisFreer(example, model, unreached).run();
}

}  // namespace opvet::explorer
