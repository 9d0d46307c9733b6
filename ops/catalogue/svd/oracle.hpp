#pragma once

#include "graph/op.hpp"

namespace opvet {

Op::Oracle svd_oracle();

void align_singular_subspaces(const Signature& signature, Tensors& expected, const Tensors& actual);

}  // namespace opvet
