#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "graph/op_error.hpp"
#include "rounding/rounding_model.hpp"
#include "spec/contract.hpp"
#include "spec/named_sizes.hpp"
#include "tensor/fill.hpp"

namespace opvet {

// Where the values of one input come from.
struct InputRecipe {
  std::string name;
  TensorType type;
  Layout layout = Layout::contiguous;
  Fill fill;                  // the spec's, or else the op's
  bool names_source = false;  // the spec says where the values come from
  Tensor values;              // from `values`, instead of `fill`
  std::string file;           // from `file`, instead of `fill`: a resolved path
  std::string dataset;        // within `file`; empty for .npy
  bool has_own_dtype = false;
  bool is_differentiable = true;
  std::optional<std::array<double, 2>> domain;  // which `explore` stays inside
  bool is_fixed = false;                        // no variant changes its values, its shape or its layout
  bool is_updated = false;  // the kernel may write it, so no variant repeats its slices by a stride of 0
};

// Empty where the tolerance is to be derived.
struct Tolerance {
  std::optional<Bound> bound;
  std::map<std::string, Bound> devices;

  bool is_fixed() const { return bound || !devices.empty(); }
  std::optional<Bound> on(const std::string& device) const;
};

// The reasons of `skip` or `xfail`.
struct Reasons {
  std::optional<std::string> everywhere;
  std::map<std::string, std::string> devices;

  std::optional<std::string> on(const std::string& device) const;
};

enum class Method : std::uint8_t { automatic, full, probe };

inline constexpr std::array<std::string_view, 3> kMethodNames{"auto", "full", "probe"};

// In the options of checks, an empty list of names means all that apply. Names are known to exist in the case.
struct OutputOptions {
  std::vector<std::string> ignore;
  Tolerance tolerance;
};

struct PropertiesOptions {
  Tolerance tolerance;
};

struct GradOptions {
  std::vector<std::string> wrt;
  std::vector<std::string> outputs;
  Method method = Method::automatic;
  std::optional<double> delta;
  std::optional<double> max_relative_error;
  // From "cotangent": {"uniform": [0.5, 1.5], "layout": "strided"}. Without a source, cotangents are signed.
  std::optional<Fill> cotangent_fill;
  Layout cotangent_layout = Layout::contiguous;
  Tolerance tolerance;

  bool asks_for_differences() const { return method == Method::full || delta || max_relative_error; }
};

struct JvpOptions {
  std::vector<std::string> wrt;
  Tolerance tolerance;
  bool only_written_rules = false;  // `explore` has added the check unasked; see kOnlyWrittenRules
};

struct HessianOptions {
  std::vector<std::string> wrt;
  // Of a randomly weighted sum of the results, so that they may have any shape.
  bool weighted = false;
  bool batch = false;
  bool allow_unused = false;
  bool create_graph = true;
  std::optional<double> delta;
  Tolerance tolerance;
};

struct ThirdOrderOptions {
  std::vector<std::string> wrt;
  Tolerance tolerance;
};

struct Checks {
  bool empty() const { return !output && !properties && !grad && !jvp && !hessian && !third_order; }

  bool by_default = false;     // the spec has no `checks`: output, properties and grad run where they apply
  bool until_failure = false;  // no check runs after one that fails
  bool repeats_calls = true;   // for the guards that need several
  bool measures_ulp = false;   // of the outputs of an op that works entry by entry
  std::optional<OutputOptions> output;
  std::optional<PropertiesOptions> properties;
  std::optional<GradOptions> grad;
  std::optional<HessianOptions> hessian;
  std::optional<ThirdOrderOptions> third_order;
  std::optional<JvpOptions> jvp;
};

inline constexpr std::array<std::string_view, 6> kCheckNames{"output", "properties", "grad",
                                                             "jvp",    "hessian",    "third_order"};

// Just the checks of these names, each with its options where it has them. Those that do not apply are left out.
Checks only_checks(Checks checks, const std::vector<std::string>& names);

struct Expectation {
  std::optional<ErrorKind> error;
  std::map<std::string, Shape> shapes;
};

// One case, after defaults and its sweep.
struct Case {
  std::string suite;
  std::string name;  // without the sweep: it seeds the inputs
  std::string id;
  std::filesystem::path spec;       // as the user named it
  std::string pointer;              // as "/cases/2"
  std::filesystem::path reference;  // resolved; empty without one
  std::string json;                 // what the spec says of it, or of the case that it is a variant of; see case_json
  bool is_built = false;            // by a CaseBuilder

  std::string op;  // "graph" for a graph
  Attrs attrs;     // as the case gives them, without defaults
  DType dtype = DType::float32;
  Graph graph;
  std::vector<InputRecipe> inputs;  // one for each of graph.inputs
  bool is_user_op = false;
  std::optional<Graph> definition;                // of a user's op, with the same inputs and results in the same order
  std::shared_ptr<const NamedSizes> named_sizes;  // null without `dims`
  Sizes sizes;                                    // of those dims, in a case that was built
  // Where there is a list, even an empty one, a new worker runs its cases and then this one.
  std::shared_ptr<const std::vector<Case>> after;

  Contract contract;  // the case's own, above those of the command line and the kernel
  Checks checks;      // with `expect` and no `checks`, none
  Tolerance tolerance;
  RoundingModel rounding;
  bool is_traced = false;  // the definition is a trace of a reference, which holds only for the case's own inputs
  Reasons skip;
  Reasons xfail;
  std::optional<Expectation> expect;
  std::optional<OpError> rejection;  // only beside `expect`: why the op refused the case. `graph` is then incomplete

  // The graph whose ops have derivative rules, where there is one.
  const Graph& graph_with_rules() const { return definition ? *definition : graph; }
  std::span<const Case> earlier_cases() const { return after ? *after : std::span<const Case>(); }
  std::string full_id() const { return suite + "/" + id; }
};

}  // namespace opvet
