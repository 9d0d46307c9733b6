#pragma once

#include "graph/op.hpp"
#include "spec/json/field.hpp"
#include "spec/read/load.hpp"

// An input is read in two steps: the op needs its type, and its values need the op. All of it throws SpecFault.
namespace opvet {

// What a case needs to know of its spec.
struct SpecContext {
  std::filesystem::path path;
  std::filesystem::path reference;
  StoredTypeReader stored_type;
};

struct DeclaredInput {
  Field field;
  std::optional<Field> source;
  InputRecipe recipe;  // so far without its dtype, its values and the op's fill
  std::optional<DType> named_dtype;
  std::optional<DType> stored_dtype;  // in its file
};

// The name of an input or an output, which also names a dataset.
const std::string& checked_tensor_name(const std::string& name, const Field& place);

// Throws OpError for a bare number.
DeclaredInput declare_input(const Field& field, const SpecContext& context);

// The input has its dtype by now. `needs` are those of the op that takes the input, if that is in the catalogue.
InputRecipe complete_input(const DeclaredInput& input, const std::optional<Needs>& needs);

}  // namespace opvet
