#include "support/conversion.hpp"

#include "support/decisions.hpp"
#include "support/elementwise.hpp"
#include "support/formulas.hpp"
#include "support/open_roundings.hpp"
#include "support/repeat_input.hpp"

namespace opvet {
namespace {

bool holds_all_of(DType wide, DType narrow) {
  return traits_of(wide).exponent_bits >= traits_of(narrow).exponent_bits &&
         traits_of(wide).fraction_bits >= traits_of(narrow).fraction_bits;
}

// The oracle's one rounding comes at the end, so a cast to a float rounds only for the nodes that read it.
template <class Real>
void convert_to_float(OracleCall<Real>& call, DType from, DType to) {
  repeat_input(call);
  if (!call.is_read_later || (!is_integral(from) && from != to && holds_all_of(to, from))) return;
  round_to_storage(call, to);
  if (is_integral(from)) keep_representable(call, to);
}

// PyTorch and ml_dtypes give different scales for what is below the second smallest, and a format may lack NaN.
bool has_no_agreed_code(double value, DType minifloat) {
  if (is_exponent_only(minifloat)) return value < 2 * lowest_finite(minifloat) && value != lowest_finite(minifloat);
  return std::isnan(value) && traits_of(minifloat).non_finite == NonFinite::none;
}

// Beyond the range, some devices give the largest number and others an infinity or NaN. Both are outcomes.
template <class Real>
void convert_to_minifloat(OracleCall<Real>& call, DType from, DType to) {
  const auto rounded = [to](Real x) { return round_to(to, static_cast<double>(x)); };
  const auto saturated = [&](Real x) -> Real {
    return std::isinf(x) && std::isinf(rounded(x))
               ? x
               : rounded(std::clamp<Real>(x, lowest_finite(to), largest_finite(to)));
  };
  // Libraries narrow float64 by way of float32.
  round_input(call, saturated, from == DType::float64 ? unit_roundoff(DType::float32) : 0);
  for (std::size_t i = 0; call.pass == Pass::outcome && i < call.out[0].size(); ++i) {
    const Real x = call.in[0][i];
    const Real lost = rounded(x + std::copysign(call.decision->margin(i), x));
    if (std::isfinite(lost) || std::isnan(x)) continue;
    call.decision->most_ways = 2;
    if (call.decision->outcome == kNoOutcome) continue;
    call.out[0][i] = call.decision->uniform() < 0 ? lost : std::copysign(largest_finite(to), x);
  }
  leave_to_convention(call, [&](std::size_t i) { return has_no_agreed_code(static_cast<double>(call.in[0][i]), to); });
}

template <class Real>
void convert_to_integer(OracleCall<Real>& call, DType from, DType to) {
  const std::span<const Real> x = call.in[0];
  if (is_integral(from))
    return fill_output(call, [&](std::size_t i) { return std::isnan(x[i]) ? x[i] : wrapped(x[i], to); });
  if (to == DType::boolean) return decide_on_input(call, [](Real entry) -> Real { return entry != 0 ? 1 : 0; });
  const auto whole = [to](Real entry) -> Real {
    return std::isnan(entry) ? 0 : std::clamp<Real>(std::trunc(entry), lowest_finite(to), largest_finite(to));
  };
  round_input_to_whole(call, whole);
  leave_to_convention(call, [&](std::size_t i) { return whole(x[i]) != std::trunc(x[i]); });
}

template <class Real>
void convert_entries(OracleCall<Real>& call) {
  const DType from = call.signature.inputs[0]->dtype;
  const DType to = call.attrs().dtype("to");
  if (is_float(to)) return convert_to_float(call, from, to);
  if (is_minifloat(to)) return convert_to_minifloat(call, from, to);
  convert_to_integer(call, from, to);
}

// Finite differences know nothing of a cotangent's narrowing, so it counts as a rounding error.
Vars conversion_rule(const Backward& b) {
  const Var gradient = cast(b.d_out[0], b.in[0].dtype());
  return {b.in[0].dtype() == b.d_out[0].dtype() ? gradient : jittered(gradient, gradient, 1)};
}

}  // namespace

Op conversion(Op op) {
  op.inputs = {{.name = "x", .any_dtype = true}};
  op.attrs = {{"to", AttrKind::dtype}};
  op.types = [](const Signature& s) -> std::vector<TensorType> { return {{s.attrs.dtype("to"), s.shape(0)}}; };
  op.oracle = oracle_of([](auto& call) { convert_entries(call); });
  op.exact = op.is_entrywise = true;
  op.marks = true;
  op.decides = [](const Signature& s) {
    const DType to = s.attrs.dtype("to");
    return is_minifloat(to) || (is_integral(to) && !is_integral(s.inputs[0]->dtype));
  };
  op.takes_undecided = true;
  op.sources = same_entries;
  op.rule = conversion_rule;
  return op;
}

}  // namespace opvet
