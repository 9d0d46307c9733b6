#include "support/describe.hpp"
#include "support/formulas.hpp"
#include "support/sum_model.hpp"
#include "tensor/vectorize.hpp"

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

template <class Real>
constexpr std::size_t kPanelWidth = std::is_same_v<Real, double> ? 8 : 1;

// One row of x times a panel of y's columns, which is packed as [k, width].
template <class Real>
[[gnu::always_inline]] inline void multiply_row(std::span<const Real> row, const Real* panel, Real* sums,
                                                SumModel<Real, kPanelWidth<Real>>* model) {
  constexpr std::size_t kWidth = kPanelWidth<Real>;
  if (model != nullptr) {
    auto local = *model;  // in registers
    for (std::size_t i = 0; i < row.size(); ++i) local.add(row[i], panel + i * kWidth);
    for (std::size_t lane = 0; lane < kWidth; ++lane) sums[lane] = local.sum(lane);
    *model = local;
    return;
  }
  std::array<Real, kWidth> local{};
  for (std::size_t i = 0; i < row.size(); ++i) {
    for (std::size_t lane = 0; lane < kWidth; ++lane) local[lane] += row[i] * panel[i * kWidth + lane];
  }
  std::ranges::copy(local, sums);
}

OPVET_VECTORIZED void row_times_panel(std::span<const double> row, const double* panel, double* sums,
                                      SumModel<double, 8>* model) {
  multiply_row(row, panel, sums, model);
}

void row_times_panel(std::span<const long double> row, const long double* panel, long double* sums,
                     SumModel<long double>* model) {
  multiply_row(row, panel, sums, model);
}

template <class Real>
void multiply_matrices(OracleCall<Real>& call, const Product& p, const Real* x, const Real* y, Index first_entry) {
  constexpr auto kWidth = static_cast<Index>(kPanelWidth<Real>);
  const bool is_exact = call.pass == Pass::exact;
  const bool rounds_operands = call.pass == Pass::sample && call.rounding.tf32;
  const auto operand = [&](Real entry) { return rounds_operands ? entry * (1 + 0x1p-12 * call.noise()) : entry; };
  std::vector<Real> rows(p.m * p.k);
  for (Index i = 0; i < p.m; ++i) {
    for (Index l = 0; l < p.k; ++l) rows[i * p.k + l] = operand(x[p.transpose_x ? l * p.m + i : i * p.k + l]);
  }
  std::vector<Real> panel(p.k * kWidth);
  for (Index first = 0; first < p.n; first += kWidth) {
    const Index width = std::min(kWidth, p.n - first);
    for (Index l = 0; l < p.k; ++l) {
      for (Index j = first; j < first + width; ++j)
        panel[l * kWidth + j - first] = operand(y[p.transpose_y ? j * p.k + l : l * p.n + j]);
    }
    for (Index i = 0; i < p.m; ++i) {
      SumModel<Real, kWidth> model(call.rounding);
      std::array<Real, kWidth> sums{};
      row_times_panel(std::span(rows).subspan(i * p.k, p.k), panel.data(), sums.data(), is_exact ? &model : nullptr);
      for (Index lane = 0; lane < width; ++lane) {
        const Index entry = first_entry + i * p.n + first + lane;
        call.out[0][entry] = sums[lane];
        // Tensor cores may truncate, and that error does not average out.
        const Real truncation = call.rounding.tf32 && std::isfinite(sums[lane]) ? 0x1p-12 * std::fabs(sums[lane]) : 0;
        if (is_exact) call.amplitude[entry] = model.amplitude(lane) + truncation;
      }
    }
  }
}

template <class Real>
void matmul_oracle(OracleCall<Real>& call) {
  const Product p(call.signature);
  if (call.pass == Pass::exact) {
    call.amplitude.resize(call.out[0].size());
    if (call.rounding.tf32) call.inner_amplitude = {0x1p-12};
  }
  const auto x_matrices = offsets_of(p.batch, broadcast_strides(without_last(p.x, 2), p.batch));
  const auto y_matrices = offsets_of(p.batch, broadcast_strides(without_last(p.y, 2), p.batch));
  for (std::size_t i = 0; i < x_matrices.size(); ++i) {
    multiply_matrices(call, p, call.in[0].data() + x_matrices[i] * p.m * p.k,
                      call.in[1].data() + y_matrices[i] * p.k * p.n, i * p.m * p.n);
  }
}

Vars matmul_rule(const Backward& b) {
  const Product p(b.in[0].shape(), b.in[1].shape(), b.attrs);
  const Var x = reshape(b.in[0], p.x);
  const Var y = reshape(b.in[1], p.y);
  const Var d = reshape(b.d_out[0], joined(p.batch, {p.m, p.n}));
  const Var d_x = p.transpose_x ? matmul(y, d, p.transpose_y, true) : matmul(d, y, false, !p.transpose_y);
  const Var d_y = p.transpose_y ? matmul(d, x, true, p.transpose_x) : matmul(x, d, !p.transpose_x, false);
  return {reshape(sum_to(d_x, p.x), b.in[0].shape()), reshape(sum_to(d_y, p.y), b.in[1].shape())};
}

void draw_matmul(Draw& draw) {
  const Shape batch = draw.shape("batch", 0, 2);
  const bool transpose_x = draw.attrs().flag("transpose_x");
  const bool transpose_y = draw.attrs().flag("transpose_y");
  const bool x_is_vector = draw.pick("x.vector", 0, 6) == 6;
  const bool y_is_vector = draw.pick("y.vector", 0, 6) == 6;
  const Index k = (x_is_vector && transpose_x) || (y_is_vector && transpose_y) ? 1 : draw.size("k", 0);
  const Index m = draw.size("m", 0);
  const Index n = draw.size("n", 0);
  const Shape x = transpose_x ? Shape{k, m} : Shape{m, k};
  const Shape y = transpose_y ? Shape{n, k} : Shape{k, n};
  draw.input("x", x_is_vector ? Shape{x[1]} : joined(draw.broadcastable("x", batch), x));
  draw.input("y", y_is_vector ? Shape{y[0]} : joined(draw.broadcastable("y", batch), y));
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
});

}  // namespace
}  // namespace opvet
