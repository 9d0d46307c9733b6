#include "support/describe.hpp"
#include "support/formulas.hpp"
#include "support/oracles.hpp"

namespace opvet {
namespace {

const Operand kLabel{.name = "label", .differentiable = false, .dtype = DType::int64};

std::vector<ParallelAxis> by_rows(const Signature& /*signature*/, std::size_t /*input*/, const Shape& /*output*/) {
  return leading_axes(1);
}

// x's shape, with 1 at each row's label; a row that is ignored has none.
const RegisterOp kOneHot(Op{
    .name = "_one_hot",
    .inputs = {{.name = "x", .differentiable = false}, kLabel},
    .attrs = {integer_attr("ignore_index", -100)},
    .shapes = shape_of_first,
    .oracle = oracle_of([](auto& call) {
      const Index classes = call.shape(0)[1];
      const auto ignored = static_cast<double>(call.attrs().integer("ignore_index"));
      for (Index row = 0; row < std::ssize(call.in[1]); ++row) {
        const auto label = call.in[1][row];
        if (label != ignored && label >= 0 && label < classes)
          call.out[0][row * classes + static_cast<Index>(label)] = 1;
      }
    }),
    .exact = true,
    .tile_axes = by_rows,
});

// The entry of each row that a one-hot mask names, or 0, whatever the others hold. Only the formula uses it.
const RegisterOp kSelect(Op{
    .name = "_select",
    .inputs = {{"x"}, {"mask"}},
    .shapes = [](const Signature& s) -> Shapes { return {without_last(s.shape(0), 1)}; },
    .oracle = oracle_of([](auto& call) {
      for (std::size_t i = 0; i < call.in[0].size(); ++i) {
        if (call.in[1][i] != 0) call.out[0][i / call.shape(0)[1]] = call.in[0][i];
      }
    }),
    .exact = true,
    .tile_axes = by_rows,
});

Var one_hot(const Vars& in, const Attrs& attrs) {
  return emit("_one_hot", in, {{"ignore_index", attrs.integer("ignore_index")}});
}

// Kernels often take x − logsumexp(x), which rounds at the size of the largest logit.
Var log_probabilities(Var x) { return jittered(emit("log_softmax", {x}), peak(x, {-1}), 1); }

Var cross_entropy_formula(const Forward& f) {
  const Var chosen = one_hot(f.in, f.attrs);
  const Var terms = -emit("_select", {log_probabilities(f.in[0]), chosen});
  if (f.attrs.text("reduction") != "mean") return reduced_loss(terms, f.attrs);
  const Var count = emit("sum", {emit("_select", {chosen, chosen})});
  return undecided_at_infinity(emit("sum", {stored(terms)}) / count, 1 / count, true);  // the mean of nothing
}

Shapes cross_entropy_shapes(const Signature& s) {
  const Index rows = merged(ranked(s, 0, "x", 2, 2)[0], ranked(s, 1, "label", 1, 1)[0], "rows of x and label");
  return {s.attrs.text("reduction") == "none" ? Shape{rows} : Shape()};
}

void check_labels(const Signature& s, const Tensors& in) {
  const Index classes = s.shape(0)[1];
  const Index ignored = s.attrs.integer("ignore_index");
  for (const Index label : in[1].entries<Index>()) {
    if (label == ignored || (label >= 0 && label < classes)) continue;
    reject("/inputs/label",
           fmt::format("cross_entropy takes labels from 0 to {}, or {}, not {}", classes - 1, ignored, label));
  }
}

Vars cross_entropy_rule(const Backward& b) {
  const Var chosen = one_hot(b.in, b.attrs);
  const std::string& reduction = b.attrs.text("reduction");
  const Var d = reduction == "none" ? as_column(b.d_out[0]) : b.d_out[0];
  const Var counts = total(chosen, {-1});
  const Var slope = exp(log_probabilities(b.in[0])) * counts - chosen;
  if (reduction != "mean") return {d * slope};
  const Var count = emit("sum", {counts});
  return {undecided_at_infinity(d / emit("maximum", {count, constant(count, 1)}) * slope, 1 / count, true)};
}

const RegisterOp kCrossEntropy(Op{
    .name = "cross_entropy",
    .summary = "−log_softmax(x)[label] for logits x [N, C]; the mean is over the rows that are not ignored",
    .example = R"({"inputs": {"x": [6, 5], "label": [6]}})",
    .inputs = {{.name = "x", .specials = Specials::negative_infinity}, kLabel},
    .attrs = {integer_attr("ignore_index", -100), reduction_attr()},
    .shapes = cross_entropy_shapes,
    .check_values = check_labels,
    .needs = [](const Signature& s, std::size_t input) -> Needs {
      if (input == 0) return {Operand().fill};
      const auto last = static_cast<double>(std::max<Index>(s.shape(0)[1] - 1, 0));
      return {.fill = {Distribution::integers, 0, last},
              .landmarks = {static_cast<double>(s.attrs.integer("ignore_index")), last}};
    },
    .draw =
        [](Draw& draw) {
          const Index rows = draw.size("rows", 0);
          const Index classes = draw.size("classes", 1);
          draw.input("x", {rows, classes});
          draw.input("label", {rows});
          draw.attrs().set("ignore_index", std::array<Index, 4>{-100, 0, 1, -1}.at(draw.pick("ignore_index", 0, 3)));
          // The last class, or a label beyond it, as 255 is in segmentation.
          if (const Index high = draw.rare("ignore_index.high", 2))
            draw.attrs().set("ignore_index", high == 1 ? classes - 1 : std::max<Index>(classes, 255));
        },
    .formula = cross_entropy_formula,
    .rule = cross_entropy_rule,
    .parallel_axes = [](const Signature& s,
                        std::size_t /*input*/) { return leading_axes(s.attrs.text("reduction") == "none" ? 1 : 0); },
    .is_loss = true,
});

}  // namespace
}  // namespace opvet
