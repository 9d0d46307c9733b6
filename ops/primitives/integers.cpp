// Arithmetic and logic on integers and booleans. Results wrap around, and on booleans the bitwise ops are logic.
#include "support/conversion.hpp"
#include "support/decisions.hpp"
#include "support/describe.hpp"
#include "support/elementwise.hpp"

namespace opvet {
namespace {

using Bits = std::uint64_t;

DType shared_integer_dtype(const Signature& s) {
  const DType dtype = s.inputs[0]->dtype;
  for (const auto& input : s.inputs) {
    if (is_integral(input->dtype) && input->dtype == dtype) continue;
    throw OpError(ErrorKind::type, "/inputs",
                  fmt::format("takes integers or booleans of one dtype, not {}", name_of(input->dtype)));
  }
  return dtype;
}

// The oracle holds integers as Reals, whose largest int64 may round up to 2⁶³.
template <class Real>
Index whole_number(Real value) {
  return value >= 0x1p63 ? std::numeric_limits<Index>::max() : static_cast<Index>(value);
}

// `Combine` gives nothing where devices disagree, as on a division by zero.
template <class Combine, class Real>
void combine_integers(OracleCall<Real>& call) {
  const Broadcast x(call, 0);
  const Broadcast y(call, 1);
  const DType dtype = call.signature.inputs[0]->dtype;
  const auto combined = [&](std::size_t i) -> std::optional<Index> {
    if (std::isunordered(x[i], y[i])) return std::nullopt;
    if (dtype == DType::uint64) return Combine()(bits_of_integer(x[i]), bits_of_integer(y[i]));
    return Combine()(whole_number(x[i]), whole_number(y[i]));
  };
  fill_output(call, [&](std::size_t i) -> Real {
    if (std::isunordered(x[i], y[i])) return kNaN;
    // A long double holds all 64 bits, so the low ones survive until they are taken.
    return static_cast<Real>(wrapped<long double>(combined(i).value_or(0), dtype));
  });
  leave_to_convention(call, [&](std::size_t i) { return !combined(i); });
}

template <class Combine>
RegisterOp integer_op(const std::string& name, const std::string& summary, Combine /*combine*/) {
  return RegisterOp(broadcasting({
      .name = "prim." + name,
      .summary = summary,
      .example = R"({"inputs": {"x": {"shape": [3, 5], "dtype": "int16", "integers": [-99, 99]},
                                "y": {"shape": [5], "dtype": "int16", "integers": [1, 12]}}})",
      .inputs = {{.name = "x", .any_dtype = true}, {.name = "y", .any_dtype = true}},
      .types = [](const Signature& s) -> std::vector<TensorType> {
        return {{shared_integer_dtype(s), broadcast_all(s)[0]}};
      },
      .oracle = oracle_of([](auto& call) { combine_integers<Combine>(call); }),
      .exact = true,
      .marks = true,
      .takes_undecided = true,
  }));
}

std::optional<Index> floor_quotient(Index x, Index y) {
  if (y == 0) return std::nullopt;
  if (y == -1) return static_cast<Index>(Bits{0} - static_cast<Bits>(x));
  return x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0);
}

std::optional<Index> floor_quotient(Bits x, Bits y) {
  return y == 0 ? std::nullopt : std::optional(static_cast<Index>(x / y));
}

template <class Integer>
std::optional<Index> floor_remainder(Integer x, Integer y) {
  const std::optional<Index> quotient = floor_quotient(x, y);
  if (!quotient) return std::nullopt;
  return static_cast<Index>(static_cast<Bits>(x) - static_cast<Bits>(*quotient) * static_cast<Bits>(y));
}

template <class Integer>
std::optional<Index> shifted(Integer x, Integer places, bool is_left) {
  if (static_cast<Bits>(places) >= std::numeric_limits<Bits>::digits) return std::nullopt;
  return static_cast<Index>(is_left ? x << places : x >> places);
}

[[maybe_unused]] const std::array kIntegerOps{
    integer_op("int_add", "x + y, of integers", [](Bits x, Bits y) { return static_cast<Index>(x + y); }),
    integer_op("int_sub", "x − y, of integers", [](Bits x, Bits y) { return static_cast<Index>(x - y); }),
    integer_op("int_mul", "x · y, of integers", [](Bits x, Bits y) { return static_cast<Index>(x * y); }),
    integer_op("floor_divide", "x / y rounded down, of integers", [](auto x, auto y) { return floor_quotient(x, y); }),
    integer_op("remainder", "what floor_divide leaves, with the sign of y",
               [](auto x, auto y) { return floor_remainder(x, y); }),
    integer_op("bitwise_and", "x & y", [](Bits x, Bits y) { return static_cast<Index>(x & y); }),
    integer_op("bitwise_or", "x | y", [](Bits x, Bits y) { return static_cast<Index>(x | y); }),
    integer_op("bitwise_xor", "x ^ y", [](Bits x, Bits y) { return static_cast<Index>(x ^ y); }),
    integer_op("shift_left", "x << y", [](auto x, auto y) { return shifted(x, y, true); }),
    integer_op("shift_right", "x >> y, which keeps the sign", [](auto x, auto y) { return shifted(x, y, false); })};

const RegisterOp kIntCumsum(Op{
    .name = "prim.int_cumsum",
    .summary = "running sums of integers or booleans along axis, as int64",
    .example = R"({"inputs": {"x": {"shape": [3, 5], "dtype": "int32"}}})",
    .inputs = {{.name = "x", .any_dtype = true}},
    .attrs = {integer_attr("axis", -1)},
    .types = [](const Signature& s) -> std::vector<TensorType> {
      shared_integer_dtype(s);
      axis_index(s.attrs.integer("axis"), s.rank(0));
      return {{DType::int64, s.shape(0)}};
    },
    .oracle = oracle_of([](auto& call) {
      const AroundAxis around(call.shape(0), call.attrs().integer("axis"));
      for (Index line = 0; line < around.lines(); ++line) {
        RealOf<decltype(call)> sum = 0;
        for (Index k = 0; k < around.length; ++k)
          call.out[0][around.offset(line, k)] = sum += call.in[0][around.offset(line, k)];
      }
    }),
    .exact = true,
    .takes_undecided = true,
});

}  // namespace
}  // namespace opvet
