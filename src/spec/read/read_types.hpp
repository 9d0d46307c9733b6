#pragma once

#include "graph/graph.hpp"
#include "rounding/rounding_model.hpp"
#include "spec/json/field.hpp"

// Dtypes, shapes, and the room that they take. All of it throws SpecFault.
namespace opvet {

DType read_dtype(const Field& field);
Compute read_compute(const Field& field);
// The `in_place` of a case or a contract.
SharedMemory read_shared_memory(const Field& owner);
// May have unknown dimensions.
Shape read_shape(const Field& field);

// Adds up the bytes of a case's tensors, and refuses the one that passes a limit.
class CaseBudget {
 public:
  // A case that is only inferred takes no memory, but its sizes must still not overflow.
  explicit CaseBudget(bool only_inferred);
  void spend(const std::string& name, const TensorType& type, const std::string& place);

 private:
  Index limit_;
  Index spent_ = 0;
};

}  // namespace opvet
