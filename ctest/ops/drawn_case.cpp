#include "drawn_case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "graph/draw.hpp"
#include "spec/describe/example.hpp"
#include "spec/read/load.hpp"

namespace opvet {
namespace {

class SmallDraw final : public Draw {
 public:
  SmallDraw(const Op& op, Random random) : random_(random) {
    for (const Attribute& attribute : op.attrs) {
      const Index choice = pick(attribute.name, 0, 5);
      if (attribute.kind == AttrKind::flag) attrs_.set(attribute.name, choice % 2 == 1);
      if (attribute.kind == AttrKind::dtype) attrs_.set(attribute.name, std::string("float64"));
      if (attribute.kind == AttrKind::choice) {
        attrs_.set(attribute.name, attribute.choices[choice % attribute.choices.size()]);
      }
    }
  }

  Index size(const std::string& name, Index least) override {
    return pick(name + ".least", 0, 11) == 0 ? least : pick(name, std::max<Index>(least, 1), 4);
  }
  Index pick(const std::string& name, Index low, Index high) override { return random_.fork(name).integer(low, high); }
  // Always 0: the larger cases that it leads to are slow to check entry by entry. The tests of explore have them.
  Index rare(const std::string& /*name*/, Index /*count*/) override { return 0; }
  void input(const std::string& name, Shape shape) override { shapes[name] = std::move(shape); }
  Attrs& attrs() override { return attrs_; }

  std::map<std::string, Shape> shapes;

 private:
  Random random_;
  Attrs attrs_;
};

std::vector<std::string> catalogue_names() {
  std::vector<std::string> names;
  for (const Op* op : catalogue()) names.push_back(op->name);
  return names;
}

}  // namespace

DrawnCase::DrawnCase(const Op& op, unsigned present, std::uint64_t seed) {
  const Random random = Random(seed).fork(op.name).fork(present);
  SmallDraw draw(op, random);
  op.draw(draw);
  ValueIds ids(op.inputs.size(), kAbsent);
  unsigned optional = 0;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const Operand& operand = op.inputs[i];
    if (operand.optional && (present >> optional++ & 1U) == 0) continue;
    ids[i] = graph.add_input(operand.name, {operand.dtype.value_or(DType::float64), draw.shapes.at(operand.name)});
    operands.push_back(i);
  }
  graph.results = graph.add_op(op, ids, draw.attrs());
  for (const std::size_t i : operands) {
    inputs.push_back(generate(op.needs_of(signature(), i).fill, graph.type_of(ids[i]), Layout::contiguous,
                              random.fork("values").fork(i)));
  }
}

DrawnCase::DrawnCase(const Op& op, std::uint64_t seed) {
  const Case example = parse_spec(example_spec(op), "example.json").back();
  graph = example.graph;
  for (const InputRecipe& recipe : example.inputs) {
    inputs.push_back(generate(recipe.fill, recipe.type, Layout::contiguous, Random(seed).fork(recipe.name)));
    operands.push_back(operands.size());
  }
}

std::string DrawnCase::describe() const {
  std::string text = graph.nodes[0].op;
  for (const ValueId input : graph.inputs) {
    text += fmt::format(" {}={}", graph.name_of(input), to_text(graph.type_of(input).shape));
  }
  for (const auto& [name, value] : graph.nodes[0].attrs.items()) text += fmt::format(" {}={}", name, to_text(value));
  return text;
}

unsigned subset_count(const Op& op) { return 1U << std::ranges::count(op.inputs, true, &Operand::optional); }

Tensor signed_values(const Shape& shape, Random random) {
  Tensor tensor(DType::float64, shape);
  for (double& entry : tensor.entries<double>()) entry = random.away_from_zero();
  return tensor;
}

std::vector<DrawnCase> EveryOp::cases(std::uint64_t seeds) const {
  std::vector<DrawnCase> drawn;
  for (unsigned present = 0; present < subset_count(op); ++present) {
    for (std::uint64_t seed = 0; seed < seeds; ++seed) drawn.emplace_back(op, present, seed);
  }
  return drawn;
}

INSTANTIATE_TEST_SUITE_P(Catalogue, EveryOp, testing::ValuesIn(catalogue_names()),
                         [](const auto& named) { return named.param; });

}  // namespace opvet
