#pragma once

#include <string_view>
#include <vector>

// The keys of each kind of object in a spec, besides "description" and "$schema". spec.schema.json has the same.
namespace opvet::keys {

using Keys = std::vector<std::string_view>;

inline const Keys kSpec{"version", "reference", "defaults", "cases"};
inline const Keys kCase{"name",   "op",     "graph",  "definition", "dtype",    "inputs", "outputs",
                        "attrs",  "sweep",  "checks", "tolerance",  "compute",  "skip",   "xfail",
                        "expect", "traced", "dims",   "contract",   "in_place", "after"};
inline const Keys kNode{"op", "inputs", "outputs", "attrs"};
inline const Keys kConstantNode{"constant", "dtype", "outputs"};
inline const Keys kInput{"shape",    "dtype",  "layout",         "uniform",   "normal",    "integers",
                         "constant", "values", "file",           "structure", "condition", "offsets",
                         "unique",   "domain", "differentiable", "fixed",     "updated"};
inline const Keys kDim{"size", "min", "max", "multiple_of", "values"};
inline const Keys kDimAttr{"dim"};
inline const Keys kContract{"finite",       "max_abs",         "min_abs",  "compute",    "extra_abs",
                            "extra_rel",    "max_ulp",         "layouts",  "attrs",      "sizes",
                            "ranks",        "order",           "in_place", "arithmetic", "partial_sums",
                            "reproducible", "batch_invariant", "ops",      "extra_rms",  "overwrites"};
inline const Keys kPrecision{"compute", "partial_sums"};
inline const Keys kSizePromise{"min", "max", "multiple_of", "values"};
inline const Keys kExpect{"error", "shapes"};

inline const Keys kBound{"rtol", "atol"};
inline const Keys kTolerance{"rtol", "atol", "devices"};
inline const Keys kCaseTolerance{"rtol", "atol", "devices", "compute"};

inline const Keys kChecks{"output", "properties", "grad", "jvp", "hessian", "third_order"};
inline const Keys kOutput{"ignore", "tolerance"};
inline const Keys kProperties{"tolerance"};
inline const Keys kGrad{"wrt", "outputs", "method", "delta", "max_relative_error", "cotangent", "tolerance"};
inline const Keys kCotangent{"layout", "uniform", "normal", "integers", "constant"};
inline const Keys kHessian{"wrt", "weighted", "batch", "allow_unused", "create_graph", "delta", "tolerance"};
inline const Keys kJvp{"wrt", "tolerance"};
inline const Keys kThirdOrder{"wrt", "tolerance"};

}  // namespace opvet::keys
