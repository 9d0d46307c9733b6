// What specs are read as. ctest/cli/test_spec_faults.py has what they are refused for.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "spec/describe/example.hpp"
#include "spec/json/keys.hpp"
#include "spec/json/limits.hpp"
#include "spec/read/load.hpp"

namespace opvet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<Case> cases_of(const std::string& keys, const StoredTypeReader& reader = {}) {
  return parse_spec(R"({"cases": [{"name": "a", )" + keys + "}]}", "dir/suite.json", reader);
}

Case case_of(const std::string& keys) { return cases_of(keys).at(0); }

InputRecipe input_of(const std::string& input) {
  return case_of(R"("op": "mine", "inputs": {"x": )" + input + "}").inputs[0];
}

std::vector<std::string> ids_of(const std::vector<Case>& cases) {
  std::vector<std::string> ids(cases.size());
  std::ranges::transform(cases, ids.begin(), &Case::id);
  return ids;
}

TEST(Spec, APlainCaseGetsTheOpsOrderAndDefaults) {
  const Case read = case_of(R"("op": "matmul", "inputs": {"y": [5, 4], "x": [3.0, 5]})");
  EXPECT_EQ(read.full_id(), "suite/a");
  EXPECT_EQ(read.pointer, "/cases/0");
  EXPECT_THAT(read.graph.names_of(read.graph.inputs), ElementsAre("x", "y"));
  EXPECT_EQ(read.inputs[0].type, (TensorType{DType::float32, {3, 5}}));
  EXPECT_THAT(read.graph.type_of(read.graph.results[0]).shape, ElementsAre(3, 4));
  EXPECT_FALSE(read.graph.nodes[0].attrs.flag("transpose_x"));
  EXPECT_TRUE(read.checks.by_default && read.checks.grad && !read.checks.hessian && !read.is_user_op);
}

TEST(Spec, ACasesKeyReplacesItsDefaultWhole) {
  const std::vector<Case> cases = parse_spec(R"({"reference": "../r.h5",
    "defaults": {"op": "sum", "inputs": {"x": [2, 3]}, "attrs": {"axes": [0], "keepdims": true}, "skip": "slow"},
    "cases": [{"name": "a", "attrs": {"axes": [1]}, "skip": null},
              {"name": "b", "graph": [{"op": "neg", "inputs": ["x"], "outputs": ["y"]}]}]})",
                                             "dir/s.json");
  EXPECT_THAT(cases[0].graph.type_of(cases[0].graph.results[0]).shape, ElementsAre(2));
  EXPECT_FALSE(cases[0].skip.on("cpu"));
  EXPECT_EQ(cases[0].reference, "dir/../r.h5");
  EXPECT_EQ(cases[1].op, "graph");
  EXPECT_EQ(cases[1].skip.on("cpu"), "slow");
}

TEST(Spec, ASweepMakesItsProductInTheFilesOrder) {
  const std::vector<Case> cases = cases_of(R"("op": "matmul", "inputs": {"x": [2, 2], "y": [2, 2]},
    "sweep": {"dtype": ["float16", "float64"], "attrs.transpose_x": [false, true], "checks.grad.wrt": [["x", "y"]]})");
  ASSERT_EQ(cases.size(), 4);
  EXPECT_EQ(cases[1].id, R"(a[dtype=float16,attrs.transpose_x=true,checks.grad.wrt=["x","y"]])");
  EXPECT_EQ(cases[1].name, "a");
  EXPECT_TRUE(cases[1].graph.nodes[0].attrs.flag("transpose_x"));
  EXPECT_EQ(cases[2].inputs[1].type.dtype, DType::float64);
  EXPECT_THAT(cases[3].checks.grad.value().wrt, ElementsAre("x", "y"));
}

TEST(Spec, ASweepTakesTuplesAndReachesIntoShapes) {
  const std::vector<Case> tuples = cases_of(R"("op": "matmul", "sweep": {"inputs.x.layout": ["strided"],
    "inputs.x,inputs.y": [[[2, 3], [3, 4]], [[5, 1], [1, 2]]]})");
  EXPECT_THAT(ids_of(tuples), ElementsAre("a[inputs.x.layout=strided,inputs.x,inputs.y=[[2,3],[3,4]]]",
                                          "a[inputs.x.layout=strided,inputs.x,inputs.y=[[5,1],[1,2]]]"));
  EXPECT_THAT(tuples[1].inputs[0].type.shape, ElementsAre(5, 1));
  EXPECT_EQ(tuples[1].inputs[0].layout, Layout::strided);
  const Case indexed = case_of(R"("op": "neg", "inputs": {"x": [2, 3]}, "sweep": {"inputs.x.1": [7]})");
  EXPECT_THAT(indexed.inputs[0].type.shape, ElementsAre(2, 7));
}

TEST(Spec, ACasesJsonStandsAlone) {
  const std::vector<Case> cases = parse_spec(R"({"reference": "r.h5", "defaults": {"op": "rmsnorm"},
    "cases": [{"name": "a", "inputs": {"x": [2]}, "sweep": {"dtype": ["half", "bf16"]}}]})",
                                             "s.json");
  const Case again = parse_spec(R"({"cases": [)" + cases[1].json + "]}", "s.json").at(0);
  EXPECT_EQ(again.id, "a");
  EXPECT_EQ(again.inputs[0].type.dtype, DType::bfloat16);
  EXPECT_TRUE(again.is_user_op);
}

TEST(Spec, ValuesAreReadExactly) {
  const Tensor floats = input_of(R"({"values": [[0.1, "nan"], ["-inf", -0]], "shape": [2, 2]})").values;
  EXPECT_THAT(floats.values(), ElementsAre(0.1F, testing::IsNan(), -kInfinity, 0));
  EXPECT_TRUE(std::signbit(floats.values()[3]));
  EXPECT_EQ(input_of(R"({"values": [9007199254740993], "dtype": "int64"})").values.entries<Index>()[0],
            9007199254740993);
  EXPECT_THAT(input_of(R"({"values": [true, 0], "dtype": "bool"})").values.values(), ElementsAre(1, 0));
  EXPECT_EQ(input_of(R"({"values": 3})").values.shape(), Shape());
  EXPECT_THAT(input_of(R"({"values": [], "shape": [0, 3]})").values.shape(), ElementsAre(0, 3));
}

TEST(Spec, AFileGivesItsShapeAndIsOpenedOnce) {
  int reads = 0;
  const auto reader = [&](const std::filesystem::path& /*path*/, const std::string& dataset) {
    ++reads;
    return TensorType{dataset.empty() ? DType::int32 : DType::float64, {4, 2}};
  };
  const Case read = cases_of(R"("op": "mine", "sweep": {"dtype": ["float32", "float16"]},
    "inputs": {"x": {"file": "a b.h5:/g/d"}, "n": {"file": "n.npy"}})",
                             reader)
                        .at(1);
  EXPECT_EQ(reads, 2);
  EXPECT_EQ(read.inputs[0].file, "dir/a b.h5");
  EXPECT_EQ(read.inputs[0].dataset, "/g/d");
  EXPECT_EQ(read.inputs[0].type, (TensorType{DType::float16, {4, 2}}));
  EXPECT_EQ(read.inputs[1].type.dtype, DType::int32);
}

TEST(Spec, TheOpPicksWhatTheSpecLeavesOpen) {
  const Case gather = case_of(R"("op": "gather", "inputs": {"x": [5], "index": [9]})");
  EXPECT_EQ(gather.inputs[1].type.dtype, DType::int64);
  EXPECT_EQ(gather.inputs[1].fill.second, 4);
  const auto fill = [](const std::string& keys) {
    return case_of(R"("op": "cholesky", "inputs": {"x": {"shape": [3, 3], )" + keys + "}}").inputs[0].fill;
  };
  EXPECT_EQ(fill(R"("condition": 50)").structure, Structure::spd);
  EXPECT_EQ(fill(R"("condition": 50)").condition, 50);
  EXPECT_EQ(fill(R"("uniform": [0, 1])").structure, Structure::general);
  EXPECT_EQ(input_of(R"({"shape": [2], "dtype": "int32"})").fill.distribution, Distribution::integers);
}

TEST(Spec, NodesComeInAnyOrderAndTheMostDemandingOneFills) {
  const Case read = case_of(R"("inputs": {"w": [3], "x": [2, 3], "none": null}, "graph": [
    {"op": "add", "inputs": ["n", "l"], "outputs": ["f"]},
    {"op": "layer_norm", "inputs": ["x", null, "w"], "outputs": ["n"]},
    {"op": "rms_norm", "inputs": ["f", "none"], "outputs": ["g"]},
    {"op": "log", "inputs": ["x"], "outputs": ["l"]}])");
  EXPECT_THAT(read.graph.nodes,
              testing::ElementsAre(testing::Field(&Node::op, "layer_norm"), testing::Field(&Node::op, "log"),
                                   testing::Field(&Node::op, "add"), testing::Field(&Node::op, "rms_norm")));
  EXPECT_THAT(read.graph.nodes[0].inputs, ElementsAre(1, kAbsent, 0));
  EXPECT_THAT(read.graph.names_of(read.graph.results), ElementsAre("l"));
  EXPECT_GT(read.inputs[1].fill.first, 0);
}

TEST(Spec, ALongGraphListedBackwardsNeedsNoDeepStack) {
  std::string nodes;
  for (std::size_t i = kMostNodes; i > 0; --i) {
    nodes += R"(,{"op": "neg", "inputs": ["v)" + std::to_string(i - 1) + R"("], "outputs": ["v)" + std::to_string(i) +
             "\"]}";
  }
  EXPECT_EQ(case_of(R"("inputs": {"v0": [1]}, "graph": [)" + nodes.substr(1) + "]").graph.nodes.size(), kMostNodes);
}

TEST(Spec, AUsersOpKeepsTheFilesOrderAndTakesTypesFromItsDefinition) {
  const Case read = case_of(R"("op": "fused", "inputs": {"y": [3], "bias": null, "x": [2, 3]}, "outputs": ["s", "p"],
    "attrs": {"eps": 0.5, "tile": [1, 2], "scales": [1, 0.5]}, "definition": [
    {"op": "mul", "inputs": ["x", "y"], "outputs": ["p"]}, {"op": "sum", "inputs": ["p"], "outputs": ["s"]}])");
  EXPECT_TRUE(read.is_user_op);
  EXPECT_THAT(read.graph.nodes[0].inputs, ElementsAre(0, kAbsent, 1));
  EXPECT_THAT(read.graph.names_of(read.graph.inputs), ElementsAre("y", "x"));
  EXPECT_THAT(read.definition.value().names_of(read.definition.value().results), ElementsAre("s", "p"));
  EXPECT_THAT(read.graph.type_of(read.graph.results[1]).shape, ElementsAre(2, 3));
  EXPECT_THAT(read.graph.nodes[0].attrs.integers("tile"), ElementsAre(1, 2));
  EXPECT_EQ(to_text(*read.graph.nodes[0].attrs.find("scales")), "[1, 0.5]");
}

TEST(Spec, BesideExpectARefusalIsKept) {
  const auto refusal = [](const std::string& keys) {
    return case_of(keys + R"(, "expect": {"error": "type"})").rejection.value();
  };
  EXPECT_EQ(refusal(R"("op": "neg", "inputs": {"x": 12})").kind, ErrorKind::type);
  EXPECT_EQ(refusal(R"("op": "neg", "dtype": "int32", "inputs": {"x": {"values": [0.5]}})").kind, ErrorKind::type);
  const OpError cycle = refusal(R"("inputs": {}, "graph": [{"op": "neg", "inputs": ["y"], "outputs": ["y"]}])");
  EXPECT_EQ(cycle.kind, ErrorKind::value);
  EXPECT_THAT(cycle.what(), HasSubstr("cycle"));
}

TEST(Spec, UnknownSizesAreOnlyInferred) {
  const Case read = case_of(R"("op": "matmul", "inputs": {"x": [-1, 900000, 900000], "y": [900000, 3]},
    "checks": {"output": {}}, "expect": {"shapes": {"out": [-1, 900000, 3]}})");
  EXPECT_EQ(read.graph.type_of(read.graph.results[0]).shape, read.expect.value().shapes.at("out"));
  EXPECT_FALSE(read.checks.output);
}

TEST(Spec, ChecksKeepTheirOptions) {
  const Case read = case_of(R"("op": "svd", "inputs": {"x": [2, 2]}, "compute": "BF16", "checks": {
    "output": {"ignore": ["u"], "description": "signs"}, "properties": {"tolerance": {"atol": 2}},
    "grad": {"outputs": ["s"], "method": "probe", "delta": 0.1, "max_relative_error": 0.2,
             "cotangent": {"uniform": [1, 2], "layout": "offset"}},
    "hessian": {"batch": true, "create_graph": false}, "third_order": {"wrt": ["x"]}})");
  const GradOptions& grad = read.checks.grad.value();
  const HessianOptions& hessian = read.checks.hessian.value();
  EXPECT_EQ(read.rounding.precision.compute, Compute::bfloat16);
  EXPECT_THAT(read.checks.output.value().ignore, ElementsAre("u"));
  EXPECT_EQ(read.checks.properties.value().tolerance.on("cpu").value().atol, 2);
  EXPECT_TRUE(grad.method == Method::probe && grad.delta == 0.1 && grad.max_relative_error == 0.2);
  EXPECT_TRUE(grad.cotangent_fill.value().second == 2 && grad.cotangent_layout == Layout::offset);
  EXPECT_TRUE(hessian.batch && !hessian.create_graph && !hessian.allow_unused && !read.checks.by_default);
  EXPECT_THAT(read.checks.third_order.value().wrt, ElementsAre("x"));
}

TEST(Spec, DevicesMatchByNameAndThenWithoutTheirNumber) {
  const Case read = case_of(R"("op": "neg", "inputs": {"x": [2]}, "xfail": {"torch": "known"},
    "tolerance": {"compute": "tf32", "devices": {"cuda": {"rtol": 1}, "cuda:2": {"atol": 2}}})");
  EXPECT_EQ(read.rounding.precision.compute, Compute::tf32);
  EXPECT_EQ(read.tolerance.on("cuda:1").value().rtol, 1);
  EXPECT_EQ(read.tolerance.on("cuda:2").value().rtol, 0);
  EXPECT_FALSE(read.tolerance.on("cpu") || read.tolerance.on("cuda1") || read.xfail.on("torch:cuda"));
  EXPECT_EQ(read.xfail.on("torch"), "known");
}

TEST(Spec, EveryOpsExampleIsValid) {
  for (const Op* op : catalogue()) EXPECT_EQ(parse_spec(example_spec(*op), "example.json").at(0).op, op->name);
}

// One byte of a valid spec is changed at a time.
TEST(Spec, DamagedTextGivesCasesOrAnInputError) {
  const std::string valid = own_op_example_spec("mine", "");
  constexpr std::string_view kBytes = "0179-.e\"[]{},: x\xff";
  Random random(3);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text = valid;
    text[random.integer(0, std::ssize(text) - 1)] = kBytes[random.integer(0, std::ssize(kBytes) - 1)];
    try {
      EXPECT_EQ(parse_spec(text, "s.json").size(), 2);
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("s.json: "));
      ++refused;
    }
  }
  EXPECT_GT(refused, 1500);
}

TEST(Spec, TheSchemaHasTheParsersKeysAndChoices) {
  auto schema = nlohmann::json::parse(std::ifstream(OPVET_SOURCE_DIR "/src/spec/schema/spec.schema.json"));
  auto& definitions = schema["definitions"];
  definitions["spec"]["properties"] = schema["properties"];
  const std::map<std::string, keys::Keys> objects{{"spec", keys::kSpec},
                                                  {"case", keys::kCase},
                                                  {"node", keys::kNode},
                                                  {"constant_node", keys::kConstantNode},
                                                  {"input", keys::kInput},
                                                  {"dim", keys::kDim},
                                                  {"expect", keys::kExpect},
                                                  {"bound", keys::kBound},
                                                  {"tolerance", keys::kTolerance},
                                                  {"case_tolerance", keys::kCaseTolerance},
                                                  {"checks", keys::kChecks},
                                                  {"output", keys::kOutput},
                                                  {"properties_check", keys::kProperties},
                                                  {"grad", keys::kGrad},
                                                  {"cotangent", keys::kCotangent},
                                                  {"hessian", keys::kHessian},
                                                  {"third_order", keys::kThirdOrder}};
  for (const auto& [name, allowed] : objects) {
    std::vector<std::string> listed;
    for (const auto& item : definitions[name]["properties"].items()) listed.push_back(item.key());
    EXPECT_THAT(listed, testing::UnorderedElementsAreArray(allowed)) << name;
  }
  const auto or_null = [](nlohmann::json names) {
    names.push_back(nullptr);
    return names;
  };
  EXPECT_EQ(definitions["layout"]["enum"], or_null(kLayoutNames));
  EXPECT_EQ(definitions["input"]["properties"]["structure"]["enum"], or_null(kStructureNames));
  EXPECT_EQ(definitions["expect"]["properties"]["error"]["enum"], or_null(kErrorKindNames));
  EXPECT_EQ(definitions["shape"]["maxItems"], kMostRank);
}

TEST(Nearest, FindsSlipsAndNothingElse) {
  const std::vector<std::string> names{"x", "axis", "axes", "layer_norm", "sum"};
  EXPECT_EQ(nearest_name("LayerNorm", names), "layer_norm");
  EXPECT_EQ(nearest_name("aixs", names), "axis");
  EXPECT_EQ(nearest_name("X", names), "x");
  for (const char* other : {"y", "", "group_norm", "sin"}) EXPECT_EQ(nearest_name(other, names), std::nullopt) << other;
}

}  // namespace
}  // namespace opvet
