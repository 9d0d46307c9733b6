// Primitives that move entries of any dtype. Offsets count the entries of a tensor in row-major order.
#include "graph/overlap.hpp"
#include "oracle/sum_model.hpp"
#include "support/conversion.hpp"
#include "support/describe.hpp"
#include "support/elementwise.hpp"
#include "support/formulas.hpp"
#include "support/oracles.hpp"
#include "support/tile_axes.hpp"
#include "support/vector_oracle.hpp"

namespace opvet {
namespace {

using Types = std::vector<TensorType>;

Operand any_tensor(std::string name) { return {.name = std::move(name), .any_dtype = true}; }
const Operand kOffsets{
    .name = "offsets", .differentiable = false, .dtype = DType::int64, .fill = {Distribution::integers, 0, 3}};

DType dtype_of_both(const Signature& s, std::size_t first, std::size_t second) {
  const DType dtype = s.inputs[first]->dtype;
  if (s.inputs[second]->dtype == dtype) return dtype;
  throw OpError(
      ErrorKind::type, "/inputs",
      fmt::format("takes values of one dtype, not {} and {}", name_of(dtype), name_of(s.inputs[second]->dtype)));
}

// A view of `shape` into a tensor, by the attributes `strides` and `offset`.
struct StridedView {
  StridedView(Shape shape, const Attrs& attrs)
      : shape(std::move(shape)), strides(attrs.integers("strides")), offset(attrs.integer("offset")) {}

  void require_within(const Shape& whole) const {
    const auto is_negative = [](Index entry) { return entry < 0; };
    if (strides.size() != shape.size() || offset < 0 || std::ranges::any_of(joined(shape, strides), is_negative))
      reject("/attrs/strides", "takes a stride for each axis, and no size, stride or offset below 0");
    auto last = static_cast<long double>(offset);
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      last += static_cast<long double>(shape[axis] - 1) * strides[axis];
    if (count_of(shape) > 0 && is_known(whole) && last >= count_of(whole))
      reject("/attrs/strides", fmt::format("reaches beyond the {} entries of x", count_of(whole)));
  }

  std::vector<Index> offsets() const {
    std::vector<Index> all = offsets_of(shape, strides);
    for (Index& entry : all) entry += offset;
    return all;
  }

  bool may_overlap() const { return view_may_overlap(shape, strides); }

  Attrs placement() const { return {{"strides", strides}, {"offset", offset}}; }

  Shape shape;
  Shape strides;
  Index offset;
};

StridedView read_view(const Signature& s) { return {s.attrs.integers("shape"), s.attrs}; }

Var viewed(Var x, const StridedView& view) {
  Attrs attrs = view.placement();
  attrs.set("shape", view.shape);
  return emit("prim.strided", {x}, attrs);
}

// Entries that the view repeats get the sum of their cotangents.
Vars strided_rule(const Backward& b) {
  StridedView view(b.out[0].shape(), b.attrs);
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = std::min<Index>(view.shape[axis], 1);
  }
  const Var d = sum_to(b.d_out[0], view.shape);
  if (!view.may_overlap()) {
    Attrs attrs = view.placement();
    attrs.set("shape", b.in[0].shape());
    return {emit("_prim.unstride", {d}, attrs)};
  }
  Tensor offsets(DType::int64, view.shape);
  std::ranges::copy(view.offsets(), offsets.entries<Index>().begin());
  return {emit("prim.put_add", {filled(d, b.in[0].shape(), 0), constant(d, offsets), d})};
}

const RegisterOp kStrided(Op{
    .name = "prim.strided",
    .summary = "the entries of x at offset + Σ index·stride, in this shape: any slice, transpose or broadcast",
    .example = R"({"inputs": {"x": [4, 6]}, "attrs": {"shape": [2, 3, 4], "strides": [0, 2, 6], "offset": 1}})",
    .inputs = {any_tensor("x")},
    .attrs = {integers_attr("shape"), integers_attr("strides"), integer_attr("offset", 0)},
    .types = [](const Signature& s) -> Types {
      read_view(s).require_within(s.shape(0));
      return {{s.inputs[0]->dtype, s.attrs.integers("shape")}};
    },
    .oracle = oracle_of([](auto& call) {
      pick_entries(call, call.attrs().integers("strides"), call.attrs().integer("offset"));
    }),
    .exact = true,
    .takes_undecided = true,
    .sources = [](const Signature& s) { return read_view(s).offsets(); },
    .rule = strided_rule,
    .tile_axes =
        [](const Signature& s, std::size_t /*input*/, const Shape& output) {
          return axes_of_view(s.shape(0), output, s.attrs.integers("strides"), s.attrs.integer("offset"));
        },
    .tile_attrs = [](const Signature& s, const Shape& input,
                     const Shape& /*output*/) { return view_in_tile(s.attrs, s.shape(0), input); },
});

template <class Real>
void write_view(OracleCall<Real>& call, std::size_t values) {
  const std::vector<Index> offsets = StridedView(call.shape(values), call.attrs()).offsets();
  for (std::size_t i = 0; i < offsets.size(); ++i) call.out[0][offsets[i]] = call.in[values][i];
}

// Zeros of `shape`, with the values in the view.
const RegisterOp kUnstride(Op{
    .name = "_prim.unstride",
    .inputs = {{"values"}},
    .attrs = {integers_attr("shape"), integers_attr("strides"), integer_attr("offset", 0)},
    .shapes = [](const Signature& s) -> Shapes { return {s.attrs.integers("shape")}; },
    .oracle = oracle_of([](auto& call) { write_view(call, 0); }),
    .exact = true,
    .rule = [](const Backward& b) -> Vars {
      return {viewed(b.d_out[0], {b.in[0].shape(), b.attrs})};
    },
    .tile_axes =
        [](const Signature& s, std::size_t /*input*/, const Shape& output) {
          auto axes = axes_of_view(output, s.shape(0), s.attrs.integers("strides"), s.attrs.integer("offset"));
          std::erase_if(axes, [](ParallelAxis axis) { return axis.input_axis == kNoAxis; });
          for (ParallelAxis& axis : axes) std::swap(axis.input_axis, axis.output_axis);
          return axes;
        },
    .tile_attrs = [](const Signature& s, const Shape& /*input*/,
                     const Shape& output) { return view_in_tile(s.attrs, s.attrs.integers("shape"), output); },
});

const RegisterOp kPutStrided(Op{
    .name = "prim.put_strided",
    .summary = "x, with values in place of the entries that prim.strided would read",
    .example = R"({"inputs": {"x": [4, 6], "values": [3, 4]}, "attrs": {"strides": [2, 6], "offset": 1}})",
    .inputs = {any_tensor("x"), any_tensor("values")},
    .attrs = {integers_attr("strides"), integer_attr("offset", 0)},
    .types = [](const Signature& s) -> Types {
      const StridedView view(s.shape(1), s.attrs);
      view.require_within(s.shape(0));
      if (view.may_overlap()) reject("/attrs/strides", "takes strides under which no two values share a place");
      return {{dtype_of_both(s, 0, 1), s.shape(0)}};
    },
    .oracle = oracle_of([](auto& call) {
      std::ranges::copy(call.in[0], call.out[0].begin());
      write_view(call, 1);
    }),
    .exact = true,
    .takes_undecided = true,
    .rule = [](const Backward& b) -> Vars {
      const Var d = b.d_out[0];
      return {emit("prim.put_strided", {d, filled(d, b.in[1].shape(), 0)}, b.attrs),
              viewed(d, {b.in[1].shape(), b.attrs})};
    },
});

template <class Real>
std::size_t checked_offset(Real offset, std::size_t count) {
  if (!(offset >= 0 && offset < count))
    reject("/inputs/offsets", fmt::format("an offset lies outside its {} entries", count));
  return static_cast<std::size_t>(offset);
}

Var take(Var x, Var offsets) { return emit("prim.take", {x, offsets}); }

const RegisterOp kTake(Op{
    .name = "prim.take",
    .summary = "the entries of x at these offsets, in the shape of offsets",
    .example = R"({"inputs": {"x": [2, 3], "offsets": [4, 2]}})",
    .inputs = {any_tensor("x"), kOffsets},
    .types = [](const Signature& s) -> Types {
      return {{s.inputs[0]->dtype, s.shape(1)}};
    },
    .oracle = oracle_of([](auto& call) {
      fill_output(call, [&](std::size_t i) {
        return std::isnan(call.in[1][i]) ? call.in[1][i] : call.in[0][checked_offset(call.in[1][i], call.in[0].size())];
      });
    }),
    .exact = true,
    .takes_undecided = true,
    .rule = [](const Backward& b) -> Vars {
      return {emit("prim.put_add", {filled(b.in[0], b.in[0].shape(), 0), b.in[1], b.d_out[0]})};
    },
    .tile_axes = [](const Signature& s, std::size_t input,
                    const Shape& /*output*/) { return leading_axes(input == 1 ? s.rank(1) : 0); },
});

Op writing_at_offsets(Op op) {
  op.example = R"({"inputs": {"x": [2, 3], "offsets": [5], "values": [5]}})";
  op.inputs = {any_tensor("x"), kOffsets, any_tensor("values")};
  op.types = [](const Signature& s) -> Types {
    if (s.shape(1) != s.shape(2)) reject("/inputs/values", "takes offsets and values of one shape");
    return {{dtype_of_both(s, 0, 2), s.shape(0)}};
  };
  return op;
}

// For each entry of x, its own offset, or the size of x plus the place of the last offset that names it.
const RegisterOp kLastWriters(Op{
    .name = "_prim.last_writers",
    .inputs = {kOffsets},
    .attrs = {integers_attr("shape")},
    .types = [](const Signature& s) -> Types {
      return {{DType::int64, s.attrs.integers("shape")}};
    },
    .oracle = oracle_of([](auto& call) {
      const std::size_t count = call.out[0].size();
      fill_output(call, [](std::size_t i) { return i; });
      for (std::size_t i = 0; i < call.in[0].size(); ++i) call.out[0][checked_offset(call.in[0][i], count)] = count + i;
    }),
    .exact = true,
});

Var put_formula(const Forward& f) {
  const auto flat = [](Var x) { return viewed(x, {{x.count()}, {{"strides", Shape{1}}, {"offset", Index{0}}}}); };
  return take(emit("prim.concat", {flat(f.in[0]), flat(f.in[2])}),
              emit("_prim.last_writers", {f.in[1]}, {{"shape", f.shape}}));
}

const RegisterOp kPut(writing_at_offsets({
    .name = "prim.put",
    .summary = "x, with values at these offsets; of several at one offset, the last",
    .formula = put_formula,
    .exact = true,
}));

// Only an entry with two terms or more is rounded.
template <class Real>
void put_add_oracle(OracleCall<Real>& call) {
  const DType dtype = call.signature.inputs[0]->dtype;
  std::ranges::copy(call.in[0], call.out[0].begin());
  std::vector<std::pair<std::size_t, Real>> terms;
  for (std::size_t i = 0; i < call.in[1].size(); ++i) {
    const std::size_t offset = checked_offset(call.in[1][i], call.out[0].size());
    call.out[0][offset] += call.in[2][i];
    if (call.pass == Pass::exact && call.in[2][i] != 0) terms.emplace_back(offset, call.in[2][i]);
  }
  if (is_integral(dtype)) return fill_output(call, [&](std::size_t i) { return wrapped(call.out[0][i], dtype); });
  std::ranges::stable_sort(terms, {}, &std::pair<std::size_t, Real>::first);
  for (auto term = terms.begin(); term != terms.end();) {
    const std::size_t offset = term->first;
    SumModel<Real> sum(call.arithmetic);
    int count = call.in[0][offset] != 0 ? 1 : 0;
    if (count > 0) sum.add(call.in[0][offset]);
    for (; term != terms.end() && term->first == offset; ++term, ++count) sum.add(term->second);
    if (count < 2) continue;
    call.amplitude().resize(call.out[0].size());
    call.amplitude()[offset] = sum.amplitude();
  }
}

const RegisterOp kPutAdd(writing_at_offsets({
    .name = "prim.put_add",
    .summary = "x, with values added at these offsets, which may repeat",
    .oracle = oracle_of([](auto& call) { put_add_oracle(call); }),
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0], Var(), take(b.d_out[0], b.in[1])};
    },
    .is_sum = true,
}));

// The same op, whose offsets count within each row of x. Rows are the first `axes` axes, which x and offsets share.
Op within_rows(Op op, std::string name, Op::Oracle oracle) {
  op.name = std::move(name);
  op.attrs = {integer_attr("axes", 1)};
  op.oracle = oracle;
  op.rule = nullptr;
  op.tile_axes = [](const Signature& s, std::size_t /*input*/, const Shape& /*output*/) {
    return leading_axes(s.attrs.integer("axes"));
  };
  return op;
}

template <class Real>
void call_with_whole_offsets(OracleCall<Real>& call, const char* op) {
  const Index rows = count_of({call.shape(0).begin(), call.shape(0).begin() + call.attrs().integer("axes")});
  std::vector<Real> offsets(call.in[1].begin(), call.in[1].end());
  for (Index i = 0; i < std::ssize(offsets); ++i) {
    const Index row = i / (std::ssize(offsets) / rows);
    const Index first = row * (std::ssize(call.in[0]) / rows);
    offsets[i] += static_cast<Real>(first);
  }
  const std::span<const Real> in_rows = std::exchange(call.in[1], offsets);
  if constexpr (std::is_same_v<Real, double>) {
    find_op(op)->oracle.in_double(call);
  } else {
    find_op(op)->oracle.in_long_double(call);
  }
  call.in[1] = in_rows;  // the call is used again
}

const RegisterOp kTakeInRows(within_rows(*find_op("prim.take"), "_prim.take_in_rows",
                                         oracle_of([](auto& call) { call_with_whole_offsets(call, "prim.take"); })));
const RegisterOp kPutAddInRows(within_rows(*find_op("prim.put_add"), "_prim.put_add_in_rows", oracle_of([](auto& call) {
  call_with_whole_offsets(call, "prim.put_add");
})));

Types concatenated_types(const Signature& s) {
  Shape shape = s.shape(0);
  const Index axis = axis_index(s.attrs.integer("axis"), s.rank(0));
  for (std::size_t input = 1; input < s.inputs.size(); ++input) {
    dtype_of_both(s, 0, input);
    const Shape& other = ranked(s, input, "x", s.rank(0), s.rank(0));
    for (Index i = 0; i < s.rank(0); ++i) {
      if (i != axis) shape[i] = merged(shape[i], other[i], fmt::format("sizes on axis {}", i));
    }
    shape[axis] = is_known({shape[axis], other[axis]}) ? shape[axis] + other[axis] : kUnknown;
  }
  return {{s.inputs[0]->dtype, shape}};
}

const RegisterOp kConcatenate(Op{
    .name = "prim.concat",
    .summary = "any number of tensors, one after another along axis",
    .example = R"({"inputs": {"x": [2, 5]}})",
    .inputs = {{.name = "x", .any_dtype = true, .repeats = true}},
    .attrs = {integer_attr("axis", 0)},
    .types = concatenated_types,
    .oracle = oracle_of([](auto& call) {
      concatenate_inputs(call, AroundAxis(call.shape(0), call.attrs().integer("axis")).outer);
    }),
    .exact = true,
    .takes_undecided = true,
    .rule =
        [](const Backward& b) {
          const Index axis = b.attrs.integer("axis");
          Vars gradients;
          Index start = 0;
          for (const Var input : b.in) {
            gradients.push_back(sliced(b.d_out[0], axis, start, start + input.size(axis)));
            start += input.size(axis);
          }
          return gradients;
        },
    .tile_axes = all_but_axis,
});

Op where_of_any_dtype() {
  Op op = broadcasting({
      .name = "prim.where",
      .summary = "as where, for x and y of any dtype",
      .example = R"({"inputs": {"condition": [3, 5], "x": [3, 5], "y": [5]}})",
      .inputs = {{.name = "condition",
                  .differentiable = false,
                  .dtype = DType::boolean,
                  .fill = {Distribution::integers, 0, 1}},
                 any_tensor("x"),
                 any_tensor("y")},
      .types = [](const Signature& s) -> Types {
        return {{dtype_of_both(s, 1, 2), broadcast_all(s)[0]}};
      },
      .oracle = vector_oracle_of([](auto& call) { select_entries(call); }),
      .exact = true,
      .takes_undecided = true,
  });
  op.rule = [](const Backward& b) { return find_op("where")->rule(b); };
  return op;
}

const RegisterOp kWhereOfAnyDType(where_of_any_dtype());

}  // namespace
}  // namespace opvet
