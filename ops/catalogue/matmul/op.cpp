#include <cmath>

#include "support/describe.hpp"
#include "support/formulas.hpp"
#include "support/matrix_unit_errors.hpp"
#include "support/product.hpp"
#include "support/quick_product.hpp"

namespace opvet {
namespace {

// Both operands as stacks of matrices: [m, k] times [k, n], once their transposes are taken.
struct Product {
  Product(const Shape& x_shape, const Shape& y_shape, const Attrs& attrs)
      : transpose_x(attrs.flag("transpose_x")),
        transpose_y(attrs.flag("transpose_y")),
        x(x_shape.size() == 1 ? joined({1}, x_shape) : x_shape),
        y(y_shape.size() == 1 ? joined(y_shape, {1}) : y_shape),
        m(x.end()[transpose_x ? -1 : -2]),
        n(y.end()[transpose_y ? -2 : -1]),
        k(merged(x.end()[transpose_x ? -2 : -1], y.end()[transpose_y ? -1 : -2], "inner dimensions")),
        batch(broadcast(without_last(x, 2), without_last(y, 2))),
        output(batch) {
    if (x_shape.size() > 1 || transpose_x) output.push_back(m);
    if (y_shape.size() > 1 || transpose_y) output.push_back(n);
  }
  explicit Product(const Signature& s) : Product(ranked(s, 0, "x", 1), ranked(s, 1, "y", 1), s.attrs) {}

  bool transpose_x;
  bool transpose_y;
  Shape x;
  Shape y;
  Index m;
  Index n;
  Index k;
  Shape batch;
  Shape output;
};

// The noise of rounding to TF32's 11 bits: half of its unit roundoff.
constexpr double kTf32Amplitude = 0x1p-12;

// An operand's entries, which tensor cores round to 11 bits.
template <class Real>
std::span<const Real> operand_entries(OracleCall<Real>& call, std::size_t input, std::vector<Real>& rounded) {
  if (call.pass != Pass::sample || !call.arithmetic.tf32) return call.in[input];
  for (const Real entry : call.in[input]) rounded.push_back(entry * (1 + kTf32Amplitude * call.noise()));
  return rounded;
}

template <class Real>
MatrixView<Real> matrix_of(std::span<const Real> stack, const Shape& shape, Index which, bool is_transposed) {
  const Index rows = shape.end()[-2];
  const MatrixView<Real> matrix{stack.data() + which * rows * shape.back(), rows, shape.back(), shape.back()};
  return is_transposed ? matrix.transposed() : matrix;
}

// Calls multiply(left, right, the first entry of their product).
template <class Real, class Multiply>
void for_each_product(const Product& p, std::span<const Real> x, std::span<const Real> y, Multiply multiply) {
  const auto x_matrices = offsets_of(p.batch, broadcast_strides(without_last(p.x, 2), p.batch));
  const auto y_matrices = offsets_of(p.batch, broadcast_strides(without_last(p.y, 2), p.batch));
  for (Index i = 0; i < std::ssize(x_matrices); ++i)
    multiply(matrix_of(x, p.x, x_matrices[i], p.transpose_x), matrix_of(y, p.y, y_matrices[i], p.transpose_y),
             i * p.m * p.n);
}

// `starts` is as for add_matrix_unit_errors, or empty.
template <class Real>
void add_errors_of_unit(OracleCall<Real>& call, std::span<const Real> starts) {
  if (call.pass != Pass::exact || !call.arithmetic.matrix_unit || call.arithmetic.is_lower_bound) return;
  call.amplitude().resize(call.out[0].size());
  call.bias->resize(call.out[0].size());
  for_each_product(Product(call.signature), call.in[0], call.in[1], [&](auto left, auto right, Index first) {
    add_matrix_unit_errors(left, right, starts.empty() ? nullptr : &starts[first], call.arithmetic,
                           call.amplitude().data() + first, call.bias->data() + first);
  });
}

// Tensor cores may truncate, and that error does not average out. It reaches 2⁻⁹ of a term, which the samples must
// cover even where they happen to be small.
template <class Real>
void add_errors_of_tf32(OracleCall<Real>& call) {
  constexpr double kShareOfTruncation = 1.5 * kTf32Amplitude;  // as noise, and again as a bias
  call.inner_amplitude = {kTf32Amplitude};
  call.bias->resize(call.out[0].size());
  for (std::size_t i = 0; i < call.amplitude().size(); ++i) {
    if (!std::isfinite(call.out[0][i])) continue;
    call.amplitude()[i] += kShareOfTruncation * std::fabs(call.out[0][i]);
    (*call.bias)[i] += kShareOfTruncation * call.out[0][i];
  }
}

template <class Real>
void matmul_oracle(OracleCall<Real>& call) {
  const bool is_exact = call.wants_errors();
  if (is_exact) call.amplitude().resize(call.out[0].size());
  std::array<std::vector<Real>, 2> rounded;
  const std::span<const Real> x = operand_entries(call, 0, rounded[0]);
  const std::span<const Real> y = operand_entries(call, 1, rounded[1]);
  for_each_product(Product(call.signature), x, y, [&](MatrixView<Real> left, MatrixView<Real> right, Index first) {
    Real* out = call.out[0].data() + first;
    Real* amplitudes = is_exact ? call.amplitude().data() + first : nullptr;
    if constexpr (std::is_same_v<Real, double>) {
      if (call.arithmetic.is_lower_bound) return multiply_quickly(left, right, out, call.arithmetic, amplitudes);
    }
    multiply(left, right, out, is_exact ? &call.arithmetic : nullptr, amplitudes);
  });
  add_errors_of_unit(call, {});
  if (is_exact && call.arithmetic.tf32) add_errors_of_tf32(call);
}

Vars matmul_rule(const Backward& b) {
  const Product p(b.in[0].shape(), b.in[1].shape(), b.attrs);
  const Var x = reshape(b.in[0], p.x);
  const Var y = reshape(b.in[1], p.y);
  const Var d = reshape(b.d_out[0], joined(p.batch, {p.m, p.n}));
  const Var d_x = p.transpose_x ? matmul(y, d, p.transpose_y, true) : matmul(d, y, false, !p.transpose_y);
  const Var d_y = p.transpose_y ? matmul(d, x, true, p.transpose_x) : matmul(x, d, !p.transpose_x, false);
  return {reshape(sum_products_to(d_x, p.n, p.x), b.in[0].shape()),
          reshape(sum_products_to(d_y, p.m, p.y), b.in[1].shape())};
}

void draw_matmul(Draw& draw) {
  const Shapes batches = draw.broadcastables({"x", "y"}, draw.shape("batch", 0, 2));
  const bool transpose_x = draw.attrs().flag("transpose_x");
  const bool transpose_y = draw.attrs().flag("transpose_y");
  const Index vectors = draw.pick("vectors", 0, 11);  // 9 for x, 10 for y, 11 for both
  const bool x_is_vector = vectors == 9 || vectors == 11;
  const bool y_is_vector = vectors >= 10;
  const Index k = (x_is_vector && transpose_x) || (y_is_vector && transpose_y) ? 1 : draw.size("k", 0);
  const Index m = draw.size("m", 0);
  const Index n = draw.size("n", 0);
  const Shape x = transpose_x ? Shape{k, m} : Shape{m, k};
  const Shape y = transpose_y ? Shape{n, k} : Shape{k, n};
  draw.input("x", x_is_vector ? Shape{x[1]} : joined(batches[0], x));
  draw.input("y", y_is_vector ? Shape{y[0]} : joined(batches[1], y));
}

// Besides the batch, each row of x makes one row of the output, and each column of y one column.
std::vector<ParallelAxis> matmul_parallel_axes(const Signature& s, std::size_t input) {
  if (s.rank(input) == 1) return {};
  const Product p(s);
  std::vector<ParallelAxis> axes = shared_axes(s.shape(input), p.batch, 2);
  const Index last = s.rank(input) - 1;
  if (input == 0) axes.push_back({p.transpose_x ? last : last - 1, std::ssize(p.batch)});
  if (input == 1) axes.push_back({p.transpose_y ? last - 1 : last, std::ssize(p.output) - 1});
  return axes;
}

const RegisterOp kMatmul(Op{
    .name = "matmul",
    .summary = "NumPy's matmul, after swapping the last two axes of each transposed operand",
    .example = R"({"inputs": {"x": [2, 3, 5], "y": [5, 4]}})",
    .inputs = {{"x"}, {"y"}},
    .attrs = {flag_attr("transpose_x"), flag_attr("transpose_y")},
    .shapes = [](const Signature& s) -> Shapes { return {Product(s).output}; },
    .draw = draw_matmul,
    .work = [](const Signature& s, const Shapes& out) { return static_cast<double>(count_of(out[0])) * Product(s).k; },
    .oracle = oracle_of([](auto& call) { matmul_oracle(call); }),
    .rule = matmul_rule,
    .parallel_axes = matmul_parallel_axes,
    .batches = true,
    .factors = 2,
    .is_sum = true,
});

// Zeros, with the further errors of a matrix unit that adds the product to `start`, which has its shape.
const RegisterOp kErrorsOfStart(Op{
    .name = "_errors_of_start",
    .inputs = {{"x"}, {"y"}, {.name = "start", .any_dtype = true}},
    .attrs = {flag_attr("transpose_x"), flag_attr("transpose_y")},
    .types = [](const Signature& s) -> std::vector<TensorType> {
      return {{s.float_dtype(), Product(s).output}};
    },
    .oracle = oracle_of([](auto& call) { add_errors_of_unit(call, call.in[2]); }),
    .exact = true,
    .tile_axes =
        [](const Signature& s, std::size_t input, const Shape& output) {
          return input < 2 ? matmul_parallel_axes(s, input) : leading_axes(std::ssize(output));
        },
});

}  // namespace
}  // namespace opvet
