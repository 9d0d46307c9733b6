#include "spec/read/lower_complex.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "graph/op.hpp"

namespace opvet {
namespace {

// Makes the "dtype" of a case or an input that of its parts. False where it is not complex.
bool lower_dtype(SpecJson& owner) {
  if (!owner.is_object() || !owner.contains("dtype") || !owner["dtype"].is_string()) return false;
  const std::string written = owner["dtype"];
  for (const auto& [name, parts] : {std::pair("complex64", "float32"), std::pair("complex128", "float64")}) {
    if (!written.ends_with(name)) continue;
    owner["dtype"] = written.substr(0, written.rfind(name)) + parts;  // it keeps a prefix such as "torch."
    return true;
  }
  return false;
}

bool takes_dtype_of_case(const Field& input) {
  return input.is_list() ||
         (input.is_object() && !input.find("dtype") && !input.find("integers") && !input.find("offsets"));
}

void add_axis_of_parts(SpecJson& input, const Field& field) {
  if (input.is_array()) return input.push_back(2);
  for (const char* key : {"structure", "condition"}) {
    if (const auto found = field.find(key)) found->fail(fmt::format("{} is for real matrices", key));
  }
  if (const auto values = field.find("values")) {
    const SpecJson* innermost = &values->json();
    while (innermost->is_array() && !innermost->empty() && innermost->front().is_array())
      innermost = &innermost->front();
    if (!innermost->is_array() || innermost->size() != 2) values->reject("each complex value as [real, imaginary]");
  }
  if (const auto shape = field.find("shape"); shape && shape->is_list()) input["shape"].push_back(2);
}

}  // namespace

void lower_complex_inputs(SpecJson& resolved) {
  const Field written(resolved, "");
  const bool is_complex_case = lower_dtype(resolved);
  const std::optional<Field> inputs = written.find("inputs");
  if (!inputs || !inputs->is_object()) return;
  std::vector<int> places;
  int place = 0;
  for (const Field& field : inputs->members("inputs")) {
    SpecJson& input = resolved["inputs"][field.key()];
    if (lower_dtype(input) || (is_complex_case && takes_dtype_of_case(field))) {
      add_axis_of_parts(input, field);
      places.push_back(place);
    }
    ++place;
  }
  if (places.empty()) return;
  const std::optional<Field> op = written.find("op");
  if (!op || find_op(op->text()) != nullptr)
    (op ? *op : written)
        .fail("only an op of your own takes complex inputs; the catalogue's ops and graphs take real ones");
  if (const auto attrs = written.find("attrs"); attrs && !attrs->is_object()) return;
  resolved["attrs"]["complex_inputs"] = fmt::format("{}", fmt::join(places, ","));
}

}  // namespace opvet
