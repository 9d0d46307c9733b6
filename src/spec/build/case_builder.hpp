#pragma once

#include "graph/op.hpp"
#include "spec/case.hpp"

namespace opvet {

// Makes a case in code. Its types are validated as a spec's are, and case_json gives a spec of it.
class CaseBuilder {
 public:
  // One call of an op, with a shape for each of its inputs, or nothing for one left out. Throws OpError.
  static CaseBuilder call_of(const Op& op, DType dtype, const std::vector<std::optional<Shape>>& shapes,
                             const Attrs& attrs);
  // A case's own call at other shapes, with every input and constant of dtype `from` in `to`. Throws OpError, and
  // InputError where it is too large.
  static CaseBuilder variant_of(const Case& given, DType from, DType to, const std::vector<Shape>& shapes);

  // So far without a name and values.
  const Case& draft() const { return case_; }
  Checks& checks() { return case_.checks; }

  // `inputs` has the values and the layout of each input.
  Case build(const std::string& suite, const std::string& name, const Tensors& inputs) const;

 private:
  explicit CaseBuilder(Case draft);

  Case case_;
};

}  // namespace opvet
