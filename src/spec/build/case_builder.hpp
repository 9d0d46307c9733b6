#pragma once

#include "graph/op.hpp"
#include "spec/case.hpp"

namespace opvet {

// How a variant differs from a user's case.
struct Variation {
  DType from;  // the dtype that varies, though an input that names it keeps it
  DType to;
  std::vector<Shape> shapes;
  Sizes sizes;                         // of the case's `dims`
  std::map<std::string, Attrs> attrs;  // new values, by a node's first output, or "" for the case's own op
};

// Makes a case in code. Its types are validated as a spec's are, and case_json gives a spec of it.
class CaseBuilder {
 public:
  // One call of an op, with a shape for each of its inputs, or nothing for one left out. Throws OpError.
  static CaseBuilder call_of(const Op& op, DType dtype, const std::vector<std::optional<Shape>>& shapes,
                             const Attrs& attrs);
  // Throws OpError, and InputError where it is too large.
  static CaseBuilder variant_of(const Case& given, const Variation& variation);

  // So far without a name and values.
  const Case& draft() const { return case_; }
  Checks& checks() { return case_.checks; }
  void set_differentiable(const std::string& input, bool is_differentiable) {
    case_.inputs[case_.graph.find_input(input).value()].is_differentiable = is_differentiable;
  }
  void share_memory(SharedMemory in_place) { case_.graph.in_place = std::move(in_place); }

  // `inputs` has the values and the layout of each input.
  Case build(const std::string& suite, const std::string& name, const Tensors& inputs) const;

 private:
  explicit CaseBuilder(Case draft);

  Case case_;
};

}  // namespace opvet
