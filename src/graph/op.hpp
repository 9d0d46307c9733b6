#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/attrs.hpp"
#include "graph/graph.hpp"
#include "graph/op_error.hpp"
#include "tensor/fill.hpp"

namespace opvet {

class Draw;
class Var;
struct Backward;
struct Forward;
struct Identity;
template <class Real>
struct OracleCall;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

struct Interval {
  double low = -kInfinity;
  double high = kInfinity;
};

// The values that are not finite and for which the op's answer is agreed.
enum class Specials : std::uint8_t { all, negative_infinity, none };

// One input of an op.
struct Operand {
  std::string name;
  bool optional = false;
  bool differentiable = true;
  // An input has this dtype, or with `any_dtype` one of its own that the op's `types` judges. All others share one of
  // the op's `dtypes`.
  std::optional<DType> dtype;
  Fill fill{Distribution::normal, 0, 1};  // for a spec that names no source
  Interval domain;                        // where the op is real; finite differences stay inside
  Specials specials = Specials::all;
  bool any_dtype = false;
  bool repeats = false;  // the last input may be given any number of times, but at least once
};

enum class AttrKind : std::uint8_t { flag, integer, real, choice, integers, dtype };

struct Attribute {
  std::string name;
  AttrKind kind = AttrKind::flag;
  std::optional<AttrValue> fallback;  // none: required. Null also makes null a valid value
  std::vector<std::string> choices;
};

// What a shape rule sees: the types of the inputs, and complete attributes.
struct Signature {
  std::vector<std::optional<TensorType>> inputs;
  Attrs attrs;

  bool has(std::size_t input) const { return inputs[input].has_value(); }
  const Shape& shape(std::size_t input) const { return inputs[input]->shape; }
  Index rank(std::size_t input) const { return std::ssize(shape(input)); }
  DType float_dtype() const;  // of the first float input
};

Signature signature_of(const Graph& graph, const Node& node);

// What an op needs of one input in one case, where that depends on shapes or attributes.
struct Needs {
  Fill fill;
  Structure read = Structure::general;  // lower and upper: the rest is never read. symmetric, spd: it must be so
  bool invertible = false;
  std::vector<double> landmarks;  // values that the op treats specially
  bool is_matrix = false;         // its rank and condition matter to the op
};

// Slice i of `input_axis` reaches only slice i of `output_axis`, in every output.
struct ParallelAxis {
  Index input_axis;
  Index output_axis;
};

// In place of an input's axis: the output repeats its values along that axis.
inline constexpr Index kNoAxis = -1;

// Where the vectors of an output lie, if their signs are free. Vector i of every output changes sign together.
enum class Vectors : std::uint8_t { none, columns, rows };

inline constexpr std::string_view kPrimitivePrefix = "prim.";

enum class OpTier : std::uint8_t {
  catalogue,  // it has kernels on the built-in devices, a starter and hard cases
  primitive,  // named "prim.NAME": specs may use it, and it needs no kernel
  internal,   // named "_NAME": only rules and formulas use it
};

// Whether an op's results are positive or zero by their form, with errors in proportion to their size.
enum class Positivity : std::uint8_t {
  unknown,
  always,       // as those of exp are
  with_inputs,  // where its float inputs are so, as for a sum
};

// All that opvet knows of an op but its kernels. It needs a name, inputs, `shapes` or `types`, and `oracle` or
// `formula`.
struct Op {
  std::string name;
  std::string summary;
  std::string example;  // a JSON object with the "inputs" and "attrs" of a small case
  std::vector<Operand> inputs;
  std::vector<std::string> outputs{"out"};
  std::vector<Attribute> attrs;
  std::vector<DType> dtypes{kFloatDTypes.begin(), kFloatDTypes.end()};

  // The outputs' shapes, from shapes that may have unknown dimensions. Every output then has the inputs' float dtype,
  // or the one that an attribute names. Throws OpError.
  std::function<std::vector<Shape>(const Signature&)> shapes;
  // In place of `shapes`, for an op whose outputs have dtypes of their own.
  std::function<std::vector<TensorType>(const Signature&)> types;
  // Throws OpError for values outside the op's domain.
  std::function<void(const Signature&, const Tensors&)> check_values;
  // By default, the operand's own fill and nothing more.
  std::function<Needs(const Signature&, std::size_t input)> needs;
  // Draws the shapes and attributes of a valid case.
  std::function<void(Draw&)> draw;
  // About how many multiply-adds one call takes, beyond one for each entry of its inputs and outputs.
  std::function<double(const Signature&, const std::vector<Shape>& outputs)> work;

  // Plain code in wider precision, with the op's rounding model.
  struct Oracle {
    void (*in_double)(OracleCall<double>&) = nullptr;
    void (*in_long_double)(OracleCall<long double>&) = nullptr;
  } oracle;
  // The op in terms of others: the oracle of an op that has none, and the kernel of an internal op.
  // Its roundings set the tolerance, so it is the least stable form that should pass.
  std::function<Var(const Forward&)> formula;
  // It only selects or moves values, so nothing is rounded.
  bool exact = false;
  // An op that only selects values, and has `sources`, need not say so.
  Positivity positivity = Positivity::unknown;
  // Its oracle changes entries in the passes that find each Mark.
  bool marks = false;
  // Whether its last output is a decision: a step function of its inputs, which rounding may flip. Its oracle then gets
  // a Decision.
  std::function<bool(const Signature&)> decides;
  // Its oracle takes an undecided integer, which is NaN, and leaves only the entries that depend on it undecided.
  bool takes_undecided = false;
  // For each output entry, the entry of the first input that it repeats if that is a whole number in range. It leads
  // from a kernel's results back to the decisions that they show.
  std::function<std::vector<Index>(const Signature&)> sources;
  // It passes no gradient on, though its output changes with its input. Finite differences cannot judge such a graph.
  bool hides_slope = false;
  // One gradient an input, in ops, so that it runs on any device and differentiates again. Default: the formula's.
  std::function<std::vector<Var>(const Backward&)> rule;
  // Lets finite differences move entries together.
  std::function<std::vector<ParallelAxis>(const Signature&, std::size_t input)> parallel_axes;
  // Lets the oracle work in tiles. If both axes of a pair are cut into equal parts, each part of the output is the op
  // of that part of the input. By default, an entrywise op has the axes that do not broadcast, and others
  // `parallel_axes`.
  std::function<std::vector<ParallelAxis>(const Signature&, std::size_t input, const Shape& output)> tile_axes;
  // For an op whose oracle reads sizes in its attributes: those of a tile, from the shapes of its first input and
  // output.
  std::function<Attrs(const Signature& whole, const Shape& input, const Shape& output)> tile_attrs;
  // Its result changes where its inputs are equal, so their last bits matter.
  bool compares = false;
  // Each entry of its result comes from one entry of each input.
  bool is_entrywise = false;
  // With inputs of rank 2 or more, a further leading axis that broadcasts gives the outputs that axis.
  bool batches = false;
  // A kernel may give its result in float32 for half inputs, as training code wants a loss.
  bool is_loss = false;

  std::vector<Vectors> vectors;  // by output; empty where the op has no such freedom
  // Turns `expected` within the subspaces of repeated values, towards `actual`. Both are float64.
  std::function<void(const Signature&, Tensors& expected, const Tensors& actual)> align_subspaces;
  // What must hold between float64 copies of the inputs and a device's outputs.
  std::function<std::vector<Identity>(const Signature&, const Tensors& inputs, const Tensors& outputs)> identities;

  // So many of its first inputs go into matrix products, which tensor cores may take.
  int factors = 0;
  // Each entry of its result is a sum of entries of its float inputs, or of their products.
  bool is_sum = false;
  // Its oracle handles Pass::exactness.
  bool has_exact_steps = false;
  // Adding one number to all entries along `axis` changes no result, so a kernel may subtract the largest.
  bool ignores_shift = false;

  OpTier tier() const;
  bool is_internal() const { return tier() == OpTier::internal; }
  // For an input of a valid node, which may be a repetition of the last.
  const Operand& operand(std::size_t input) const { return inputs[std::min(input, inputs.size() - 1)]; }
  Needs needs_of(const Signature& signature, std::size_t input) const;
};

// Whether the node gives vectors whose signs are free.
inline bool has_free_vectors(const Node& node) { return op_of(node) != nullptr && !op_of(node)->vectors.empty(); }

// By value: whether it is positive by its form, as a sum of exponentials is. No rounding error can cancel it to zero.
std::vector<bool> positive_values(const Graph& graph);

// About how many multiply-adds one run of the graph's ops takes. Choices by cost use it, so they repeat on any machine.
double work_of(const Graph& graph);
// Of all its values whose shapes are known.
double entries_of(const Graph& graph);

// Null where there is none. Finds internal ops too.
const Op* find_op(std::string_view name);
// Sorted by name.
std::vector<const Op*> ops_of_tier(OpTier tier);
inline std::vector<const Op*> catalogue() { return ops_of_tier(OpTier::catalogue); }
// The ops that specs can name: the catalogue, then the primitives.
std::vector<const Op*> public_ops();

// An op's file registers it by defining one of these.
struct RegisterOp {
  explicit RegisterOp(Op op);
};

}  // namespace opvet
