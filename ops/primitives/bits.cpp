// The bits and the exponents of floats, from which quantisers take their scales and codes.
#include <cstring>

#include "graph/var.hpp"
#include "support/decisions.hpp"
#include "support/describe.hpp"
#include "support/elementwise.hpp"

namespace opvet {
namespace {

// A 64-bit integer does not pass through a double, which would lose its low bits.
template <class Real>
struct Reinterpret {
  static constexpr bool kHasNoGaps = true;

  Real operator()(Real value) const {
    alignas(Index) std::array<std::byte, sizeof(Index)> bytes{};
    auto entry = static_cast<double>(value);
    if (is_wide_integer(from)) {
      const std::uint64_t whole = bits_of_integer(value);
      std::memcpy(bytes.data(), &whole, sizeof whole);
    } else {
      narrow({&entry, 1}, from, bytes.data());
    }
    if (to == DType::int64) return static_cast<Real>(std::bit_cast<Index>(bytes));
    if (to == DType::uint64) return static_cast<Real>(std::bit_cast<std::uint64_t>(bytes));
    widen(to, bytes.data(), {&entry, 1});
    return entry;
  }

  DType from;
  DType to;
};

template <class Real>
void bitcast_oracle(OracleCall<Real>& call) {
  const Reinterpret<Real> reinterpret{call.signature.inputs[0]->dtype, call.attrs().dtype("to")};
  const std::span<const Real> x = call.in[0];
  if (is_float(reinterpret.from)) {
    decide_on_input(call, reinterpret);
  } else {
    const auto is_undecided = [&](std::size_t i) { return std::isnan(x[i]) && !std::isnan(call.exact_in[0][i]); };
    fill_output(call, [&](std::size_t i) { return is_undecided(i) ? x[i] : reinterpret(x[i]); });
  }
  // Devices differ in the sign and the payload of a NaN.
  leave_to_convention(call, [&](std::size_t i) { return std::isnan(x[i]); });
}

std::vector<TensorType> bitcast_types(const Signature& s) {
  const DType from = s.inputs[0]->dtype;
  const DType to = s.attrs.dtype("to");
  if (size_of(from) != size_of(to) || is_integral(from) == is_integral(to) || from == DType::boolean ||
      to == DType::boolean)
    reject("/attrs/to",
           fmt::format("takes a float and an integer of one size, not {} and {}", name_of(from), name_of(to)));
  return {{to, s.shape(0)}};
}

const RegisterOp kBitcast(Op{
    .name = "prim.bitcast",
    .summary = "the bits of a float as an integer of the same size, or the reverse",
    .example = R"({"inputs": {"x": {"shape": [3, 5], "dtype": "float32"}}, "attrs": {"to": "int32"}})",
    .inputs = {{.name = "x", .any_dtype = true}},
    .attrs = {{"to", AttrKind::dtype}},
    .types = bitcast_types,
    .oracle = oracle_of([](auto& call) { bitcast_oracle(call); }),
    .exact = true,
    .marks = true,
    .decides = [](const Signature& s) { return is_float(s.inputs[0]->dtype); },
    .takes_undecided = true,
    .is_entrywise = true,
});

const RegisterOp kExponent(elementwise({
    .name = "prim.exponent",
    .summary = "the e of frexp, as int32: |x| / 2ᵉ lies from ½ to below 1, and e is 0 for x = 0",
    .types = [](const Signature& s) -> std::vector<TensorType> {
      return {{DType::int32, s.shape(0)}};
    },
    .oracle = oracle_of([](auto& call) {
      decide_on_input(call, [](auto x) -> decltype(x) { return x != 0 && std::isfinite(x) ? std::ilogb(x) + 1 : 0; });
      leave_to_convention(call, [&](std::size_t i) { return !std::isfinite(call.in[0][i]); });
    }),
    .exact = true,
    .marks = true,
    .decides = always,
}));

// It takes any float beyond the range of every dtype.
constexpr double kLargestShift = 1 << 16;

const RegisterOp kLdexp(broadcasting({
    .name = "prim.ldexp",
    .summary = "x·2ʸ for an int32 y",
    .example = R"({"inputs": {"x": [3, 5], "y": [5]}})",
    .inputs = {{"x"},
               {.name = "y", .differentiable = false, .dtype = DType::int32, .fill = {Distribution::integers, -3, 3}}},
    .oracle = oracle_of([](auto& call) {
      combine_into(call, call.out[0], [](auto x, auto y) {
        return std::isnan(y) ? y
                             : std::ldexp(x, static_cast<int>(std::clamp<double>(y, -kLargestShift, kLargestShift)));
      });
    }),
    .exact = true,
    .takes_undecided = true,
    .rule = [](const Backward& b) -> Vars {
      return {emit("prim.ldexp", {b.d_out[0], b.in[1]}), Var()};
    },
}));

}  // namespace
}  // namespace opvet
