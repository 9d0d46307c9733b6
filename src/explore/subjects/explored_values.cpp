// How an ExploredCase gets its inputs, and becomes a case to judge.
#include <algorithm>
#include <cmath>

#include "explore/subjects/explored_case.hpp"
#include "explore/subjects/unread_entries.hpp"
#include "explore/values/entry_values.hpp"
#include "rounding/softmax_masks.hpp"

namespace opvet::explorer {
namespace {

double with_four_bits(double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::isfinite(value) ? std::ldexp(std::trunc(fraction * 16) / 16, exponent) : value;
}

}  // namespace

// Only the first slice of a broadcast input counts, so that must hold the profile.
Shape ExploredCase::distinct_shape(std::size_t input) const {
  Shape shape = graph().type_of(graph().inputs[input]).shape;
  if (inputs_[input].layout == Layout::broadcast) shape[0] = 1;
  return shape;
}

Tensor ExploredCase::values_of(std::size_t input, const std::string& id, std::uint64_t seed) const {
  const std::string& name = graph().name_of(graph().inputs[input]);
  const TensorType& type = graph().type_of(graph().inputs[input]);
  const InputTraits& traits = outline_.traits[input];
  const Shape shape = distinct_shape(input);
  const auto cutout = cutouts_.find(name);
  // A part of a matrix, or of offsets, lacks the properties of the whole.
  const bool is_cut =
      cutout != cutouts_.end() && cutout->second.fits(shape) && !traits.must_stay_whole() &&
      (!traits.needs.is_matrix || std::equal(shape.end() - 2, shape.end(), cutout->second.whole.end() - 2));
  TensorType drawn = type;
  drawn.shape = is_cut ? cutout->second.whole : shape;
  const Random of_case = stream_ == 0 ? Random(seed).fork(id) : Random(stream_);
  const Random random = of_case.fork(traits.meaning->angles.empty() ? name : traits.meaning->angles);
  std::vector<double> values =
      profile_values(inputs_[input].profile, traits, drawn, draw_ == 0 ? random : random.fork(draw_));
  if (is_cut) values = cutout->second.cut(values, shape);
  if (has_few_digits_ && is_float(type.dtype) && !traits.needs.is_matrix && !traits.must_stay_whole()) {
    const auto rounded = [&](double value) {
      const double short_value = with_four_bits(value);
      return short_value < traits.stated_domain.low || short_value > traits.stated_domain.high ? value : short_value;
    };
    std::ranges::transform(values, values.begin(), rounded);
  }
  const double stand_in = std::clamp(1.0, traits.domain.low, std::max(traits.domain.low, traits.domain.high));
  fit_to_limits(values, limits_, type.dtype, stand_in);
  if (tamed_.finite && is_mask(input)) {
    for (const Index end : fully_masked_rows(values, shape)) values[end] = stand_in;
  } else if (!has_plain_values(input)) {
    fit_to_limits(values, tamed_, type.dtype, stand_in);
  }
  values.resize(count_of(type.shape));
  return lay_out(Tensor::from_values(type.dtype, type.shape, values), inputs_[input].layout);
}

Case ExploredCase::realise(const std::string& id, std::uint64_t seed) const {
  return realise(id, draw_inputs(id, seed));
}

Tensors ExploredCase::draw_inputs(const std::string& id, std::uint64_t seed) const {
  Tensors inputs;
  for (std::size_t i = 0; i < inputs_.size(); ++i) inputs.push_back(values_of(i, id, seed));
  return inputs;
}

Case ExploredCase::realise(const std::string& id, const Tensors& inputs) const {
  Case built = outline_.builder.build(subject_->suite, id, inputs);
  if (!subject_->steering.stream_name.empty()) built.name = subject_->steering.stream_name + std::to_string(stream_);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].profile == Profile::unread_nan && !limits_.finite && !tamed_.finite)
      spoil_unread_entries(built, i, *subject_->reference);
  }
  return built;
}

Tensors input_values(const Case& spec) {
  Tensors values;
  for (const InputRecipe& input : spec.inputs) values.push_back(input.values);
  return values;
}

}  // namespace opvet::explorer
