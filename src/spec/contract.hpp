#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "rounding/rounding_model.hpp"

namespace opvet {

struct Case;

// The lengths that a kernel takes on one axis of one input.
struct SizePromise {
  bool allows(Index length) const { return nearest(length) == length; }
  // The next allowed length from this one on, or else the largest. Nothing where none is allowed.
  std::optional<Index> nearest(Index length) const;

  std::string input;
  Index axis = 0;
  Index min = 0;
  Index max = std::numeric_limits<Index>::max();
  Index multiple_of = 1;
  Shape values;  // in order; empty for any
};

// The keys "compute" and "partial_sums".
struct PrecisionPromise {
  // For a call on these values of the graph. The first float among them has the dtype that counts.
  Precision above(Precision below, const Graph& graph, const ValueIds& operands) const;

  std::optional<Compute> compute;
  std::map<DType, Compute> compute_by_dtype;  // in place of `compute`, as for tensor cores
  std::optional<Index> partial_sums;
};

// What the kernel of one op promises.
struct Contract {
  bool empty() const { return written.empty(); }
  bool takes(Layout layout) const;
  // The keys as a JSON object.
  std::string text() const;

  std::map<std::string, std::string> written;  // each key with its JSON

  bool finite = false;
  double max_abs = std::numeric_limits<double>::infinity();
  double min_abs = 0;
  PrecisionPromise precision;
  std::map<std::string, PrecisionPromise> ops;  // above that, for the nodes of a graph
  std::optional<MatrixUnits> arithmetic;
  bool reproducible = false;
  bool batch_invariant = false;
  double extra_abs = 0;
  double extra_rel = 0;
  double extra_rms = 0;
  std::optional<double> max_ulp;
  std::vector<Layout> layouts;  // empty for all
  std::map<std::string, std::vector<AttrValue>> attrs;
  std::vector<SizePromise> sizes;
  std::map<std::string, Shape> ranks;
  int order = 3;
  SharedMemory in_place;
  bool overwrites = false;
};

// By the name of an op, or "*".
using Contracts = std::map<std::string, Contract>;

// Where a graph's shapes or attributes leave a contract.
struct Breach {
  std::string reason;
  std::optional<std::size_t> input;   // whose rank or size it is
  const SizePromise* size = nullptr;  // where it is a size
};

// The first one. Inputs and attributes that the graph lacks break nothing.
std::optional<Breach> breach_of(const Contract& contract, const Graph& graph);

// Why the case with these inputs is outside the contract; empty where it is inside.
std::string reason_outside(const Contract& contract, const Case& spec, const Tensors& inputs);

// With the contract as its own and with its rounding, and without the derivatives that it lacks.
Case held_to(const Contract& contract, Case spec);

}  // namespace opvet
