#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "explore/subjects/axis_attributes.hpp"
#include "explore/subjects/cost_ladder.hpp"
#include "explore/subjects/given_values.hpp"
#include "explore/subjects/infer_sizes.hpp"
#include "explore/subjects/scalar_model.hpp"

namespace opvet::explorer {
namespace {

// An expected failure would come back in every variant.
void skip_expected_failures(Case& given) {
  const Reasons xfail = std::exchange(given.xfail, {});
  if (given.skip.everywhere) return;
  if (xfail.everywhere) given.skip = xfail;
  for (const auto& [device, reason] : xfail.devices) given.skip.devices[device] = reason;
}

// The dtype that varies, if any does. Inputs of other dtypes keep theirs.
std::optional<DType> main_dtype(const Case& given) {
  std::optional<DType> first;
  for (const InputRecipe& input : given.inputs) {
    if (!is_float(input.type.dtype) || input.has_own_dtype) continue;
    if (input.type.dtype == given.dtype) return given.dtype;
    if (!first) first = input.type.dtype;
  }
  return first;
}

std::vector<DType> dtypes_of_given(const Case& given) {
  std::vector<DType> dtypes(kFloatDTypes.begin(), kFloatDTypes.end());
  for (const Node& node : given.graph_with_rules().nodes) {
    const Op* op = op_of(node);
    if (op != nullptr) std::erase_if(dtypes, [&](DType dtype) { return std::ranges::count(op->dtypes, dtype) == 0; });
  }
  // A tolerance that was written for one dtype suits no narrower one.
  if (has_fixed_tolerance(given) && is_float(given.dtype)) {
    std::erase_if(dtypes, [&](DType dtype) { return dtype != given.dtype && dtype != DType::float64; });
  }
  return dtypes;
}

class GivenSubject : public Subject {
 public:
  GivenSubject(const Case& given, const Tensors& inputs, Steering wanted, std::unique_ptr<Reference> its_reference)
      : given_(given), inputs_(inputs), values_(given, inputs, its_reference->source()) {
    suite = given.suite;
    name = given.id;
    op = given.op;
    spec = given.spec;
    steering = std::move(wanted);
    given_inputs = given.inputs;
    reference = std::move(its_reference);
    const std::optional<DType> varied = main_dtype(given);
    given_dtype = varied.value_or(given.dtype);
    dtypes = varied ? dtypes_of_given(given) : std::vector{given.dtype};
    if (!varied) only_dtype = given.graph.stated_dtype.value_or(inputs.empty() ? given.dtype : inputs[0].dtype());

    skip_expected_failures(given_);
    if (given.checks.by_default) given_.checks = all_checks(given.graph);
    if (given.named_sizes) model_.named = *given.named_sizes;
    if (values_.range() == ValueRange::mild)
      remarks.emplace_back("its own tolerance leaves out large, small and special values, and narrower dtypes");
  }

  Settings own_sizes() const override {
    Settings own = model_.own_sizes();
    own.merge(scalars_.own_choices());
    own.merge(values_.own_choices());
    for (const BroadcastInput& input : broadcasts) own[input.key] = 0;
    return own;
  }

  Settings declared_bounds() const override { return model_.declared_bounds(steering.contract); }

  std::vector<ChoiceKey> once_equal_to(const ChoiceKey& size) const override {
    const Settings own = model_.own_sizes();
    std::vector<ChoiceKey> equals;
    for (const auto& [key, length] : own) {
      if (key.kind == ChoiceKind::size && size.kind == key.kind && key != size && own.contains(size) &&
          own.at(size) == length && length > 1)
        equals.push_back(key);
    }
    return equals;
  }

  bool is_inside(const Contract& contract) const override { return reason_outside(contract, given_, inputs_).empty(); }

  void learn_what_varies() override {
    if (!given_.named_sizes) {
      const auto build = [this](const SizeModel& model, Variation variation) {
        return plain_case(model, std::move(variation));
      };
      model_ = infer_sizes({given_, inputs_, *reference, build}, unreached);
      model_.take_promised_values(steering.contract);
      remarks.insert(remarks.begin(), "sizes: " + model_.text(given_));
      if (reference->is_baseline()) broadcasts = broadcast_inputs(given_, model_);
      // A mask is the one meaning that real calls broadcast alone.
      std::erase_if(broadcasts, [&](const BroadcastInput& one) {
        return values_.has_meaning(one.input) && inputs_[one.input].dtype() != DType::boolean;
      });
    }
    if (reference->is_baseline()) learn_costs();
    learn_values_and_scalars();
    std::ranges::copy(values_.unreached(), std::back_inserter(unreached));
  }

  CaseOutline outline(Chooser& chooser, DType dtype) const override {
    Variation variation = model_.choose(given_, chooser);
    for (const BroadcastInput& input : broadcasts) input.choose(chooser, variation.shapes);
    const NewLengths lengths = model_.lengths_at(variation.sizes);
    std::vector<std::string> unnamed;
    for (const auto& attr : given_.attrs.items()) {
      const bool is_tied = std::ranges::count(model_.named.attrs, attr.first, &NamedAttr::name) > 0;
      if (!given_.definition && !is_tied) unnamed.push_back(attr.first);
    }
    const Attrs promised = promised_attrs(steering.contract, unnamed, chooser);
    for (const auto& [attr, value] : promised.items()) variation.attrs[""].set(attr, value);
    const Attrs scalars = scalars_.choose(chooser);
    for (const auto& [attr, value] : scalars.items()) variation.attrs[""].set(attr, value);
    CaseOutline outline = outline_of(model_, std::move(variation), lengths, dtype, values_.choose_reaches(chooser));
    scalars_.set_gradients(scalars, outline.builder);
    return outline;
  }

  std::optional<std::string> refusal_of_baseline(const ExploredCase& variant, const Case& realised) const override {
    if (variant.is_as_given() || !reference->is_baseline()) return std::nullopt;
    return reference->answer(realised).refusal;
  }

  std::optional<std::string> refusal_of(const ExploredCase& variant, const Case& realised,
                                        std::optional<std::size_t> raising_device) const override {
    if (variant.is_as_given()) return std::nullopt;
    // Nothing says which inputs a kernel alone takes, so it may refuse a variant. It may not refuse a layout, so it
    // is asked with contiguous inputs.
    if (reference->source() == Reference::Source::kernels && raising_device)
      return reference->answer_of_kernel(realised, *raising_device).refusal;
    if (!reference->is_baseline()) return std::nullopt;
    const auto is_broadcast = [&](const BroadcastInput& input) { return variant.value_of(input.key) != 0; };
    if (!given_.named_sizes && std::ranges::none_of(broadcasts, is_broadcast) && needs_broadcasting(variant))
      return "the baseline takes it only by broadcasting";
    // A rate of dropout and a flag for training may each have changed nothing alone.
    if (realised.attrs.items() != given_.attrs.items() && !is_random_ && reference->is_random(realised))
      return "the baseline draws random numbers for it";
    return std::nullopt;
  }

 private:
  CaseOutline outline_of(const SizeModel& model, Variation variation, const NewLengths& lengths, DType dtype,
                         const std::vector<Reach>& reaches) const {
    variation.from = given_dtype.value();
    variation.to = dtype;
    const Sizes sizes = variation.sizes;
    if (!given_.named_sizes) variation.sizes.clear();  // no spec has those names
    CaseOutline outline{CaseBuilder::variant_of(given_, variation)};
    require_axes(given_, outline.builder.draft());
    outline.traits = values_.traits(outline.builder.draft().graph_with_rules(), model.named, sizes, lengths, reaches);
    return outline;
  }

  Case plain_case(const SizeModel& model, Variation variation) const {
    const NewLengths lengths = model.lengths_at(variation.sizes);
    const DType dtype = std::ranges::count(dtypes, given_dtype) > 0 ? given_dtype.value() : dtypes.at(0);
    const CaseOutline outline =
        outline_of(model, std::move(variation), lengths, dtype, std::vector(inputs_.size(), Reach::own));
    Tensors inputs;
    for (const InputRecipe& input : outline.builder.draft().inputs) {
      const std::vector<double> values =
          profile_values(Profile::plain, outline.traits[inputs.size()], input.type, Random(inputs.size()));
      inputs.push_back(Tensor::from_values(input.type.dtype, input.type.shape, values));
    }
    return outline.builder.build(suite, name, inputs);
  }

  // The user's own case, with these attributes changed. Nothing where that is no valid case.
  std::optional<Case> own_case(const Attrs& changed = {}) const {
    try {
      Variation variation = model_.variation(given_, model_.named.own_sizes());
      for (const auto& [attr, value] : changed.items()) variation.attrs[""].set(attr, value);
      return plain_case(model_, std::move(variation));
    } catch (const OpError&) {
      return std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  ScalarModel::Taker taker_of(const Attrs::Item& changed) const {
    const std::optional<Case> trial = own_case({changed});
    if (!trial || reference->answer(*trial).results.empty() || (!is_random_ && reference->is_random(*trial)))
      return ScalarModel::Taker::nobody;
    return reference->has_raising_kernel(*trial) ? ScalarModel::Taker::reference : ScalarModel::Taker::both;
  }

  // Only a baseline, or an op of the catalogue, can say what other values mean.
  void learn_values_and_scalars() {
    const bool is_one_op = !given_.is_user_op && given_.op != "graph";
    const std::optional<Case> own = reference->is_baseline() || is_one_op ? own_case() : std::nullopt;
    Attrs free;
    for (const auto& [attr, value] : given_.attrs.items()) {
      const bool is_size = std::ranges::count(model_.named.attrs, attr, &NamedAttr::name) > 0;
      if (is_size || steering.contract.attrs.contains(attr) || !steering.varies_scalars) continue;
      // Any other integer is a size, and varies with those if it can.
      const Index* integer = std::get_if<Index>(&value);
      const bool is_no_size = integer == nullptr || (*integer < 0 && !is_one_op && !is_axis_attribute(given_, attr));
      if (own && is_no_size && !has_fixed_tolerance(given_)) {
        free.set(attr, value);
      } else {
        unreached.push_back("other values of " + attr);
      }
    }
    if (!own) return;
    is_random_ = reference->is_random(*own);
    const auto trial = [this](const Attrs::Item& changed) { return taker_of(changed); };
    // Two functions that agree on triangles, or on probabilities, need not agree on the slopes that lead off them.
    std::vector<ScalarHint> hints = steering.hints;
    const auto has_meaning = [&](const std::string& input) {
      return values_.has_meaning(given_.graph.find_input(input).value());
    };
    std::erase_if(hints, [&](const ScalarHint& hint) {
      if (std::ranges::any_of(hint.stand_in_for, has_meaning)) return true;
      const std::optional<std::size_t> input = given_.graph.find_input(hint.gradient_of);
      const bool is_left = input && !given_.inputs[*input].is_differentiable && values_.has_meaning(*input);
      if (is_left) unreached.push_back("a gradient by " + hint.gradient_of);
      return is_left;
    });
    scalars_ = ScalarModel(free, hints, trial, unreached);
    stand_ins = scalars_.stand_ins();
    if (reference->is_baseline()) values_.learn_reaches(ValueProber(*own, model_, *reference));
  }

  void learn_costs() {
    std::vector<CostOfLength> costs;
    for (const Dim& dim : model_.named.dims) {
      if (dim.values.size() == 1 && !model_.open_dims.contains(dim.name)) continue;  // it never changes
      const CostOfLength& cost =
          costs.emplace_back(model_.is_length(dim) ? climb_cost_ladder(*this, dim) : CostOfLength());
      if (!cost.longest) continue;
      model_.longest[dim.name] = *cost.longest;
      unreached.push_back(fmt::format("{} over {}, where the baseline costs too much", dim.name, *cost.longest));
    }
    linear_cost = linear_cost_of_all(costs);
  }

  // Whether the baseline refuses the variant once one of its axes of length 1 is any longer.
  bool needs_broadcasting(const ExploredCase& variant) const {
    return std::ranges::any_of(variant.choices(), [&](const Choice& choice) {
      if (choice.key.kind != ChoiceKind::size || choice.value != 1) return false;
      return std::ranges::all_of(std::array{2, 3}, [&](Index length) {
        const std::optional<ExploredCase> longer = variant.with_plain_values().with({{choice.key, length}});
        return longer && reference->answer(longer->realise(name, 0)).refusal;
      });
    });
  }

  Case given_;
  Tensors inputs_;
  GivenValues values_;
  SizeModel model_;
  ScalarModel scalars_;
  bool is_random_ = false;  // the baseline draws random numbers for the user's own case
};

}  // namespace

std::unique_ptr<Subject> given_subject(const Case& given, const Tensors& inputs, Steering steering,
                                       std::unique_ptr<Reference> reference) {
  return std::make_unique<GivenSubject>(given, inputs, std::move(steering), std::move(reference));
}

}  // namespace opvet::explorer
