// Internal ops that mark a value for the oracle. A device runs their formulas, which leave the marks out.
#include "support/describe.hpp"
#include "support/formulas.hpp"
#include "support/oracles.hpp"
#include "support/repeat_input.hpp"
#include "support/tile_axes.hpp"
#include "support/vector_oracle.hpp"

namespace opvet {
namespace {

Op marker(std::string name, std::vector<Operand> others, std::vector<Attribute> attrs, Op::Oracle oracle,
          Positivity positivity = Positivity::unknown) {
  others.insert(others.begin(), {"x"});
  return {.name = std::move(name),
          .inputs = std::move(others),
          .attrs = std::move(attrs),
          .shapes = shape_of_first,
          .oracle = oracle,
          .formula = [](const Forward& f) { return f.in[0]; },
          .exact = true,
          .positivity = positivity,
          .rule = [](const Backward& b) { return b.d_out; },
          .is_entrywise = true};
}

const Op::Oracle kStoredOracle = vector_oracle_of([](auto& call) {
  repeat_input(call);
  round_to_storage(call, call.signature.float_dtype(), !call.attrs().flag("if_it_fits"));
});
const RegisterOp kStored(marker("_stored", {}, {flag_attr("if_it_fits")}, kStoredOracle, Positivity::with_inputs));

const Op::Oracle kJitterOracle = vector_oracle_of([](auto& call) {
  repeat_input(call);
  const double stored_unit = call.attrs().flag("stored") ? unit_roundoff(call.signature.float_dtype()) / 2 : 0;
  const double roundings = call.attrs().real("roundings") * std::max(stored_unit / call.arithmetic.unit, 1.0);
  if (stored_unit > call.arithmetic.unit ? call.pass != Pass::exact : !call.wants_errors()) return;
  call.amplitude().resize(call.out[0].size());
  combine_into(call, std::span(call.amplitude()), [roundings, unit = call.arithmetic.unit](auto x, auto scale) {
    return finite_amplitude(x, unit * (roundings * scale));
  });
});
const RegisterOp kJitter(marker("_jitter", {{.name = "scale", .differentiable = false}},
                                {{"roundings", AttrKind::real}, flag_attr("stored")}, kJitterOracle));

// Its cotangent holds sums that are added up further; see as_parts_of_one_sum.
Op parts_of_gradient_marker() {
  Op op =
      marker("_parts_of_gradient", {}, {integer_attr("terms", 1)}, oracle_of([](auto& call) { repeat_input(call); }));
  op.rule = [](const Backward& b) -> Vars { return {as_parts_of_one_sum(b.d_out[0], b.attrs.integer("terms"))}; };
  return op;
}

const RegisterOp kPartsOfGradient(parts_of_gradient_marker());

// A row's errors count up to this many roundings of the sum of its magnitudes. That covers entries that have cancelled
// by so much, and leaves out the roundings of a half type, whose sum over a long row would hide the entry.
constexpr double kMostRoundingsOfRow = 64;

template <class Real>
Real error_of_row(const OracleCall<Real>& call, Real errors, Real magnitudes) {
  return std::min<Real>(errors, kMostRoundingsOfRow * call.arithmetic.unit * magnitudes);
}

// The entries that the second input flags get the errors of all entries along the axis.
template <class Real>
void add_errors_of_row(OracleCall<Real>& call) {
  repeat_input(call);
  if (call.pass != Pass::sample || call.out[0].empty()) return;
  const Shape& shape = call.shape(0);
  const auto axis = shape.begin() + axis_index(call.attrs().integer("axis"), std::ssize(shape));
  const Index step = count_of({axis + 1, shape.end()});
  const Broadcast x(call, 0);
  for (Index row = 0; row < count_of(shape) / *axis; ++row) {
    const Index first = row / step * *axis * step + row % step;
    const Index end = first + *axis * step;
    Real errors = 0;
    Real magnitudes = 0;
    for (Index i = first; i < end; i += step) {
      errors += std::fabs(x.deviation(i));
      magnitudes += std::fabs(x.exact(i));
    }
    const Real error = error_of_row(call, errors, magnitudes);
    for (Index i = first; i < end && std::isfinite(error); i += step) {
      if (call.exact_in[1][i] > 0) call.out[0][i] += error * call.noise();
    }
  }
}

Op errors_of_row_marker() {
  Op op = marker("_errors_of_row", {{.name = "flags", .differentiable = false}}, {integer_attr("axis", -1)},
                 oracle_of([](auto& call) { add_errors_of_row(call); }));
  op.is_entrywise = false;
  op.tile_axes = all_but_axis;
  return op;
}

const RegisterOp kErrorsOfRow(errors_of_row_marker());

// The same for a part of each row, given the sums of the whole rows. The flagged entries are those whose score is the
// peak, which was worked out apart and so may differ in its last bits.
template <class Real>
void add_errors_at_peak(OracleCall<Real>& call) {
  constexpr double kShareOfSameScore = 0x1p-36;
  repeat_input(call);
  if (call.pass != Pass::sample) return;
  const Broadcast scores(call, 1);
  const Broadcast peak(call, 2);
  const Broadcast errors(call, 3);
  const Broadcast magnitudes(call, 4);
  for (std::size_t i = 0; i < call.out[0].size(); ++i) {
    if (!(scores.exact(i) >= peak.exact(i) - kShareOfSameScore * (1 + std::fabs(peak.exact(i))))) continue;
    const Real error = error_of_row(call, std::fabs(errors[i]), magnitudes.exact(i));
    if (std::isfinite(error)) call.out[0][i] += error * call.noise();
  }
}

const RegisterOp kErrorsAtPeak(marker("_errors_at_peak",
                                      {{.name = "scores", .differentiable = false},
                                       {.name = "peak", .differentiable = false},
                                       {.name = "errors", .differentiable = false},
                                       {.name = "magnitudes", .differentiable = false}},
                                      {}, oracle_of([](auto& call) { add_errors_at_peak(call); })));

// A value that was worked out apart, with its σ. That is infinite for an undecided entry.
const Op::Oracle kKnownWithinOracle = oracle_of([](auto& call) {
  repeat_input(call);
  if (call.pass != Pass::exact || std::ranges::count(call.in[1], 0) == std::ssize(call.in[1])) return;
  call.amplitude().assign(call.in[1].begin(), call.in[1].end());
  std::ranges::replace(call.amplitude(), kInfinity, kNaN);
});
const RegisterOp kKnownWithin(marker("_known_within", {{.name = "deviation", .differentiable = false}}, {},
                                     kKnownWithinOracle));
const RegisterOp kPositiveKnownWithin(marker("_positive_known_within", {{.name = "deviation", .differentiable = false}},
                                             {}, kKnownWithinOracle, Positivity::always));

template <class Real>
void leave_undecided(OracleCall<Real>& call) {
  if (std::ranges::none_of(call.in[1], [](Real entry) { return std::isinf(entry); })) return repeat_input(call);
  const Broadcast probe(call, 1);
  const bool either_sign = call.attrs().flag("either_sign");
  for (std::size_t i = 0; i < call.out[0].size(); ++i) {
    if (!std::isinf(probe[i]) || (probe[i] > 0 && !either_sign)) {
      call.out[0][i] = call.in[0][i];
    } else if (call.pass == Pass::conventions) {
      call.out[0][i] = kNaN;
    } else if (call.pass == Pass::exact) {
      call.amplitude().resize(call.out[0].size());
      call.amplitude()[i] = kNaN;
    }
  }
}

Op undecided_marker() {
  Op op = marker("_undecided", {{.name = "probe", .differentiable = false}}, {flag_attr("either_sign")},
                 oracle_of([](auto& call) { leave_undecided(call); }));
  op.marks = true;
  return op;
}

const RegisterOp kUndecided(undecided_marker());

// max(x, floor), where the op's own gradient formula holds and differences do not.
const RegisterOp kAtLeast(Op{
    .name = "_at_least",
    .inputs = {{"x"}},
    .attrs = {{"floor", AttrKind::real}},
    .shapes = shape_of_first,
    .oracle = oracle_of([](auto& call) {
      const RealOf<decltype(call)> floor = call.attrs().real("floor");
      fill_output(call, [&](std::size_t i) {
        const bool is_marked = call.pass == Pass::no_slopes && call.in[0][i] < floor;
        return is_marked ? floor * (4 + call.noise()) : larger(call.in[0][i], floor);
      });
    }),
    .formula =
        [](const Forward& f) {
          return emit("maximum", {f.in[0], constant(f.in[0], f.attrs.real("floor"))});
        },
    .exact = true,
    .marks = true,
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0] * exceeds(b.in[0], constant(b.in[0], b.attrs.real("floor")), 1)};
    },
    .is_entrywise = true,
});

// x / unit, for a power of two or a count: it rounds nothing that matters, and the unit never vanishes.
const RegisterOp kRescale(Op{
    .name = "_rescale",
    .inputs = {{"x"}, {.name = "unit", .differentiable = false}},
    .shapes = [](const Signature& s) -> Shapes { return {broadcast(s.shape(0), s.shape(1))}; },
    .oracle = vector_oracle_of([](auto& call) { combine_into(call, call.out[0], std::divides()); }),
    .formula = [](const Forward& f) { return f.in[0] / f.in[1]; },
    .exact = true,
    .rule = [](const Backward& b) -> Vars { return {sum_to(b.d_out[0] / b.in[1], b.in[0].shape())}; },
    .is_entrywise = true,
});

}  // namespace
}  // namespace opvet
