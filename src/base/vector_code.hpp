#pragma once

#include "base/vectorize.hpp"

namespace opvet {

// Calls work(), which is compiled with all that it calls for the widest vectors of the processor.
template <class Work>
[[gnu::flatten]] OPVET_VECTORIZED void in_vector_code(Work work) {
  work();
}

}  // namespace opvet
