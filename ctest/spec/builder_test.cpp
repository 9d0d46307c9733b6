#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "spec/build/case_builder.hpp"
#include "spec/build/case_json.hpp"
#include "spec/read/load.hpp"

namespace opvet {
namespace {

Case read_back(const SpecJson& json) {
  return parse_spec(fmt::format(R"({{"cases": [{}]}})", json.dump()), "s.json").at(0);
}

std::vector<std::optional<TensorType>> value_types(const Graph& graph) {
  std::vector<std::optional<TensorType>> types(graph.values.size());
  std::ranges::transform(graph.values, types.begin(), &Value::type);
  return types;
}

Case with_ones(const CaseBuilder& builder) {
  Tensors inputs;
  for (const InputRecipe& input : builder.draft().inputs) {
    inputs.push_back(Tensor::filled(input.type.dtype, input.type.shape, 1).with_layout(Layout::offset));
  }
  return builder.build("s", "built", inputs);
}

TEST(CaseBuilder, ACallIsValidatedAndReadsBackFromItsJson) {
  const Op& op = *find_op("layer_norm");
  EXPECT_THROW(CaseBuilder::call_of(op, DType::float16, {Shape{2, 3}, Shape{4}, std::nullopt}, {}), OpError);
  CaseBuilder builder = CaseBuilder::call_of(op, DType::float16, {Shape{2, 3}, std::nullopt, Shape{3}}, {{"eps", 0.5}});
  builder.checks().output.emplace();
  const Case built = with_ones(builder);
  const Case read = read_back(case_json(built));
  EXPECT_EQ(read.id, "built");
  EXPECT_EQ(value_types(read.graph), value_types(built.graph));
  EXPECT_EQ(read.graph.nodes[0].inputs, (ValueIds{0, kAbsent, 1}));
  EXPECT_EQ(read.graph.nodes[0].attrs.real("eps"), 0.5);
  EXPECT_TRUE(read.inputs[1].values.same_bits(built.inputs[1].values));
  EXPECT_EQ(read.inputs[1].layout, Layout::offset);
}

const SpecJson kGiven = SpecJson::parse(R"({"name": "given", "op": "mine", "attrs": {"gain": 2},
    "inputs": {"x": [4, 6], "unused": null, "i": {"shape": [3], "dtype": "int64"}},
    "definition": [{"constant": 2, "outputs": ["c"]}, {"op": "mul", "inputs": ["x", "c"], "outputs": ["y"]},
                   {"op": "gather", "inputs": ["y", "i"], "outputs": ["a"]}, {"op": "sum", "inputs": ["a"], "outputs": ["b"]}],
    "outputs": ["a", "b"], "skip": {"cuda": "slow"}, "xfail": "known",
    "checks": {"output": {"ignore": ["b"], "tolerance": {"rtol": 0.5, "atol": 0.25}},
               "properties": {"tolerance": {"devices": {"cpu": {"rtol": 0.5, "atol": 0.0}}}},
               "grad": {"wrt": ["x"], "outputs": ["a"], "delta": 0.5, "max_relative_error": 0.25, "method": "full",
                        "cotangent": {"integers": [-1, 2], "layout": "strided"}},
               "hessian": {"wrt": ["x"], "weighted": true, "batch": true, "allow_unused": true, "create_graph": false, "delta": 0.5},
               "third_order": {"wrt": ["x"]}}})");

TEST(CaseBuilder, AVariantIsWhatItsJsonReadsAs) {
  const Case given = read_back(kGiven);
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    const DType dtype = kFloatDTypes.at(seed % kFloatDTypes.size());
    const Shape x{random.integer(2, 9), random.integer(1, 9)};
    const Shape index{random.integer(1, 9)};
    const Case built =
        with_ones(CaseBuilder::variant_of(given, {.from = DType::float32, .to = dtype, .shapes = {x, index}}));
    EXPECT_EQ(built.graph.type_of(built.graph.results[0]), (TensorType{dtype, {index[0], x[1]}}));
    const SpecJson json = case_json(built);
    const Case read = read_back(json);
    EXPECT_EQ(value_types(read.graph), value_types(built.graph));
    EXPECT_EQ(value_types(read.definition.value()), value_types(built.definition.value()));
    for (const char* key : {"attrs", "definition", "checks", "skip", "xfail"}) {
      EXPECT_EQ(nlohmann::json(json[key]), nlohmann::json(kGiven[key])) << key;  // in any order of keys
    }
  }
}

TEST(CaseBuilder, AVariantHasTheLimitsOfASpec) {
  const Case given = read_back(kGiven);
  EXPECT_THROW(CaseBuilder::variant_of(
                   given, {.from = DType::float32, .to = DType::float64, .shapes = {{1 << 20, 1 << 20}, {3}}}),
               InputError);
  EXPECT_THROW(CaseBuilder::variant_of(given, {.from = DType::float32, .to = DType::float64, .shapes = {{}, {3}}}),
               OpError);
}

}  // namespace
}  // namespace opvet
