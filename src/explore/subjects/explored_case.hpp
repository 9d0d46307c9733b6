#pragma once

#include <tuple>

#include "explore/subjects/subject.hpp"
#include "explore/values/cutout.hpp"

namespace opvet::explorer {

enum class AxisEnd : std::uint8_t { head, tail };

// One case of a subject with all its choices made, and no values yet.
class ExploredCase {
 public:
  // Nothing where the choices make no valid case.
  static std::optional<ExploredCase> make(const Subject& subject, Chooser chooser);

  const Subject& subject() const { return *subject_; }
  // The definition, where a user's op has one.
  const Graph& graph() const { return outline_.builder.draft().graph_with_rules(); }
  // Of the op, or of a graph's first node.
  const Attrs& attrs() const { return outline_.builder.draft().graph.nodes[0].attrs; }
  const std::vector<Choice>& choices() const { return choices_; }
  Settings settings() const;
  // Two cases with equal identities have the same inputs and checks.
  using Identity = std::tuple<Settings, std::map<std::string, Cutout>, ValueLimits>;
  Identity identity() const { return {settings(), cutouts_, tamed_}; }
  std::optional<Index> value_of(const ChoiceKey& key) const;
  DType dtype() const { return static_cast<DType>(value_of({ChoiceKind::dtype}).value_or(0)); }
  std::string dtype_name() const { return std::string(name_of(subject_->only_dtype.value_or(dtype()))); }
  // Of its inputs and of every node's outputs.
  Index entries() const;
  Index input_entries() const;
  bool is_within_max_entries() const {
    return input_entries() <= subject_->steering.max_entries.value_or(input_entries());
  }
  // Of the inputs whose values are not plain.
  Index unusual_entries() const;
  // The most entries of one input that the op may combine, as in the sums of the forward pass.
  Index longest_reduction() const;
  // The most results for each entry of one input, as in the sums of the backward pass.
  Index fan_out() const;
  // The input or result that a focus above 0 stands for.
  std::string focus_name(const std::string& option) const;

  // The same but for these choices. `end` says which part of an axis keeps its values, once they are pinned.
  std::optional<ExploredCase> with(const Settings& changes, AxisEnd end = AxisEnd::head) const;
  // The same case with its values pinned: its smaller variants are cut out of it, and draw no new values.
  ExploredCase pinned() const;
  // The same with plain values and the usual cotangents.
  ExploredCase with_plain_values() const;
  // The same with the first option of each choice of this kind, which for layouts is the contiguous one.
  ExploredCase with_simplest(ChoiceKind kind) const;
  // The same with its values and its cotangents brought inside these limits too. Plain values stay, since they are the
  // user's own. So does a mask before a softmax, but that each row keeps an entry.
  ExploredCase within(const ValueLimits& limits) const;
  bool has_plain_values(std::size_t input) const { return inputs_[input].profile == Profile::plain; }
  // Whether it holds −∞ that masks a softmax.
  bool is_mask(std::size_t input) const;
  // Whether an input of this name requires no gradient.
  bool is_frozen(const std::string& input) const;
  bool holds_minus_infinity() const;
  // Of its inputs and its cotangents.
  bool has_layout(const std::function<bool(Layout)>& holds) const;

  // Whether an input has values beyond the sign or the range of the user's.
  bool leaves_own_reach() const;
  // Whether it has the sizes, the attributes, the dtype and the kind of values of the user's case.
  bool is_as_given() const;
  // And its layouts too.
  bool is_given_call() const;
  // Its values depend on the seed and the id. Throws InputError.
  Case realise(const std::string& id, std::uint64_t seed) const;
  // The same in two steps. The first calls no device.
  Tensors draw_inputs(const std::string& id, std::uint64_t seed) const;
  Case realise(const std::string& id, const Tensors& inputs) const;
  // As "x [1, 257] float16, axes=[1]". A case of very few entries shows its values, as `realise` makes them.
  std::string text(const std::string& id, std::uint64_t seed) const;

 private:
  struct InputPlan {
    Profile profile = Profile::plain;
    Layout layout = Layout::contiguous;
  };

  ExploredCase(const Subject& subject, Chooser& chooser, DType dtype);
  std::vector<Index> layout_options(const Shape& shape, bool may_repeat) const;
  void choose_details(Chooser& chooser);
  void choose_inputs(Chooser& chooser);
  void choose_far_input(Chooser& chooser);
  void choose_checks(Chooser& chooser);
  void choose_cotangents(Chooser& chooser, GradOptions& grad) const;
  // The name of the one value that is chosen, or none for all.
  std::vector<std::string> choose_focus(Chooser& chooser, const std::string& option, const ValueIds& values) const;
  void choose_result_of_own_case(Chooser& chooser, GradOptions& grad) const;
  bool has_mild_values() const;
  ValueIds differentiable_inputs() const;
  std::string input_text(std::size_t input, const std::string& id, std::uint64_t seed) const;
  Shape distinct_shape(std::size_t input) const;
  Tensor values_of(std::size_t input, const std::string& id, std::uint64_t seed) const;

  const Subject* subject_;
  CaseOutline outline_;
  std::vector<InputPlan> inputs_;
  bool has_few_digits_ = false;
  Index draw_ = 0;
  Index stream_ = 0;
  ValueLimits limits_;  // of the contract
  ValueLimits tamed_;   // from `within`

  std::vector<Choice> choices_;
  std::map<std::string, Cutout> cutouts_;  // by input
};

// Of a case that has been realised.
Tensors input_values(const Case& spec);

// What a backward pass gets besides cotangents near 1: from a masked loss, a scaled loss, and a deep network.
enum class CotangentScale : std::uint8_t { usual, with_zeros, large, small };

inline const ChoiceKey kCotangentScale{ChoiceKind::cotangent, "scale"};

// The family choices of every case.
inline const ChoiceKey kThirdOrder{ChoiceKind::family, "third order"};
inline const ChoiceKey kForwardMode{ChoiceKind::family, "forward mode"};
inline const ChoiceKey kInPlace{ChoiceKind::family, "in place"};
inline const ChoiceKey kFarApart{ChoiceKind::family, "far apart"};  // from 1, the input that has that layout
inline const ChoiceKey kOtherDraw{ChoiceKind::family, "draw"};      // other values of the same kinds
inline constexpr Index kOtherDraws = 4;

// Of a user's case. It seeds the values, so that the choices alone make them. With 0, the run's seed and the id do.
inline const ChoiceKey kValueStream{ChoiceKind::detail, "stream"};
inline Index new_value_stream(Random& random) { return random.integer(1, std::numeric_limits<std::int32_t>::max()); }
// The code of the number for Profile::at_number.
inline const ChoiceKey kPlantedNumber{ChoiceKind::detail, "number"};

// The most that a baseline may cost, in the entries of Device::cost. The oracle takes about a second for the first.
inline constexpr Index kMostCostOfCase = 1'500'000;
inline constexpr Index kMostCostOfLongCase = 6'000'000;

// Names the choice of the cotangents' layout. No input has this name, since it has a slash.
inline const std::string kCotangentName = "/cotangent";

}  // namespace opvet::explorer
