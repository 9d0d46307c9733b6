#include <algorithm>

#include "base/error.hpp"
#include "fuzz/targets.hpp"
#include "spec/read/load.hpp"

namespace opvet {
namespace {

TensorType any_file(const std::filesystem::path& /*path*/, const std::string& /*dataset*/) {
  return {DType::float32, {2, 3}};
}

void use_case(const Case& read) {
  ensure(read.inputs.size() == read.graph.inputs.size(), "each input has a recipe");
  const Case again = parse_spec(R"({"cases": [)" + read.json + "]}", "again.json", any_file).at(0);
  ensure(again.json == read.json, "a case's JSON reads back as itself");
  if (std::ranges::any_of(read.inputs, [](const InputRecipe& input) { return !is_known(input.type.shape); })) return;
  for (const InputRecipe& input : read.inputs) {
    if (input.values || !input.file.empty() || count_of(input.type.shape) > 500) continue;
    ensure(generate(input.fill, input.type, input.layout, Random(0)).type() == input.type, "a recipe gives its type");
  }
}

}  // namespace

bool accepts_spec(std::string_view bytes) {
  std::vector<Case> cases;
  try {
    cases = parse_spec(bytes, "fuzz.json", any_file);
  } catch (const InputError&) {
    return false;
  }
  for (const Case& read : cases) use_case(read);
  return true;
}

}  // namespace opvet
