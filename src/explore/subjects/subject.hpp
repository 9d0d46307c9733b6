#pragma once

#include <memory>

#include "explore/subjects/choices.hpp"
#include "explore/values/profile.hpp"
#include "spec/build/case_builder.hpp"

namespace opvet::explorer {

// A case as far as its shapes and attributes.
struct CaseOutline {
  CaseBuilder builder;              // with every check that may run
  std::vector<InputTraits> traits;  // one for each input
};

// What is explored: an op of the catalogue, or a case of the user's.
class Subject {
 public:
  virtual ~Subject() = default;

  // Throws OpError or InputError for choices that make no valid case.
  virtual CaseOutline outline(Chooser& chooser, DType dtype) const = 0;
  // Sizes that are known to be valid. Without them, any sizes are.
  virtual Settings own_sizes() const { return {}; }

  std::string suite;
  std::string name;
  std::string op;
  std::filesystem::path spec;  // empty for the catalogue
  std::vector<DType> dtypes;
  std::optional<DType> given_dtype;
  bool lacks_definition = false;  // a user's op without a definition
};

std::unique_ptr<Subject> catalogue_subject(const Op& op);
// `inputs` are the case's own.
std::unique_ptr<Subject> given_subject(const Case& given, const Tensors& inputs);

// The checks that apply to a graph of catalogue ops and the user's own.
Checks all_checks(const Graph& graph);

}  // namespace opvet::explorer
