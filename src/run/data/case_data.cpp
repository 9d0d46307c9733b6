#include "run/data/case_data.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "run/data/case_files.hpp"

namespace opvet {
namespace {

bool have_same_values(const Tensor& a, const Tensor& b) {
  return a.same_bits(b) || std::ranges::equal(a.values(), b.values(), [](double x, double y) {
           return x == y || (std::isnan(x) && std::isnan(y));
         });
}

Tensor as_input(const Tensor& values, const InputRecipe& recipe) {
  return lay_out(values.cast(recipe.type.dtype).reshaped(recipe.type.shape), recipe.layout);
}

std::string type_misfit_of(const Tensor& stored, const TensorType& type) {
  if (!same_shape(stored.shape(), type.shape)) {
    return fmt::format("has shape {}, and the spec says {}", to_text(stored.shape()), to_text(type.shape));
  }
  // Floats are rounded to a float8. Integers may be its raw bits, so they must be values of it.
  const bool may_round = is_float(type.dtype) || (is_minifloat(type.dtype) && is_float(stored.dtype()));
  if (!may_round && !have_same_values(stored.cast(type.dtype), stored)) {
    return fmt::format("holds {} values that are no {}", name_of(stored.dtype()), name_of(type.dtype));
  }
  return {};
}

// Absent for an input that is generated.
Tensor written_input(const InputRecipe& recipe) {
  if (recipe.file.empty()) return recipe.values ? as_input(recipe.values, recipe) : Tensor();
  const NamedTensor stored = read_tensor(recipe.file, recipe.dataset, recipe.type);
  if (const std::string misfit = type_misfit_of(stored.tensor, recipe.type); !misfit.empty()) {
    throw InputError(fmt::format("{}: {}", stored.name, misfit));
  }
  refuse_half_bits(stored, recipe.type.dtype, stored.name);
  return as_input(stored.tensor, recipe);
}

}  // namespace

std::string misfit_of(const Tensor& stored, const InputRecipe& recipe) {
  if (std::string misfit = type_misfit_of(stored, recipe.type); !misfit.empty()) return misfit;
  const Tensor input = as_input(stored, recipe);
  if (recipe.layout == Layout::broadcast && !have_same_values(input, stored.cast(input.dtype()))) {
    return "varies along its first axis, so it cannot have the layout broadcast";
  }
  const Tensor written = written_input(recipe);
  return written && !have_same_values(written, input) ? "differs from the values that the spec gives this input" : "";
}

Tensor generated_input(const Case& spec, const InputRecipe& recipe, std::uint64_t seed) {
  return generate(recipe.fill, recipe.type, recipe.layout, Random(seed).fork(spec.name).fork(recipe.name));
}

MatrixUnits StoredGroup::units() const {
  if (!stored || stored->arithmetic.empty()) return MatrixUnits::ieee;
  const auto* const found = std::ranges::find(kMatrixUnitsNames, stored->arithmetic);
  if (found == kMatrixUnitsNames.end()) {
    throw InputError(fmt::format("{}: its arithmetic is {:?}, and not one of {}", file.string(), stored->arithmetic,
                                 fmt::join(kMatrixUnitsNames, ", ")));
  }
  return static_cast<MatrixUnits>(found - kMatrixUnitsNames.begin());
}

std::uint64_t CaseData::seed(std::uint64_t otherwise) const {
  for (const StoredGroup* group : {&tested, &baseline, &reference}) {
    if (group->stored && group->stored->seed) return *group->stored->seed;
  }
  return otherwise;
}

Tensors CaseData::inputs(const Case& spec, std::uint64_t seed) const {
  Tensors inputs;
  for (const InputRecipe& recipe : spec.inputs) {
    Tensor& input = inputs.emplace_back();
    const StoredGroup* source = nullptr;
    for (const StoredGroup* group : {&tested, &baseline, &reference}) {
      const Tensor stored = group->stored ? find_tensor(group->stored->inputs, recipe.name) : Tensor();
      if (!stored) continue;
      std::string misfit = misfit_of(stored, recipe);
      if (misfit.empty() && input && !have_same_values(input, as_input(stored, recipe))) {
        misfit =
            fmt::format("differs from the input in {}, so their results cannot be compared", source->file.string());
      }
      if (!misfit.empty()) {
        throw InputError(fmt::format("{}: /{}/inputs/{}: {}", group->file.string(), spec.id, recipe.name, misfit));
      }
      if (source != nullptr) continue;
      source = group;
      input = as_input(stored, recipe);
    }
    try {
      if (!input) input = written_input(recipe);
      if (!input) input = generated_input(spec, recipe, seed);
    } catch (const InputError& error) {
      refuse_case(spec, "/inputs/" + recipe.name, error.what());
    }
  }
  return inputs;
}

}  // namespace opvet
