#include "spec/read/read_checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "spec/json/keys.hpp"
#include "spec/read/read_types.hpp"
#include "spec/read/read_values.hpp"

namespace opvet {
namespace {

std::optional<Bound> read_bound(const Field& field) {
  std::optional<Bound> bound;
  for (const std::string_view key : keys::kBound) {
    const std::optional<Field> part = field.find(key);
    if (!part) continue;
    if (part->number() < 0) part->reject("a tolerance that is not negative");
    if (!bound) bound.emplace();
    (key == "rtol" ? bound->rtol : bound->atol) = part->number();
  }
  return bound;
}

// The `tolerance` of a case or a check.
Tolerance read_tolerance(const Field& owner, const keys::Keys& allowed = keys::kTolerance) {
  const std::optional<Field> field = owner.find("tolerance");
  if (!field) return {};
  if (!field->is_object()) field->reject(R"(an object such as {"rtol": 1e-3, "atol": 1e-6})");
  field->allow_only(allowed);
  Tolerance tolerance{.bound = read_bound(*field)};
  const std::optional<Field> devices = field->find("devices");
  if (!devices) return tolerance;
  for (const Field& device : devices->members("an object that maps device names to tolerances")) {
    device.allow_only(keys::kBound);
    const std::optional<Bound> bound = read_bound(device);
    if (!bound) device.reject(R"("rtol", "atol" or both)");
    tolerance.devices[device.key()] = *bound;
  }
  return tolerance;
}

// It may stand on the case or in its tolerance.
Compute read_compute_of_case(const Field& owner) {
  std::optional<Field> field = owner.find("compute");
  const std::optional<Field> tolerance = owner.find("tolerance");
  if (const auto inner = tolerance ? tolerance->find("compute") : std::nullopt) {
    if (field) inner->fail(R"(the case has "compute" already)");
    field = inner;
  }
  return field ? read_compute(*field) : Compute::native;
}

Reasons read_reasons(const std::optional<Field>& field) {
  if (!field) return {};
  if (field->is_text()) return {.everywhere = field->text()};
  Reasons reasons;
  for (const Field& device : field->members("a reason, or an object that maps device names to reasons")) {
    if (!device.is_null()) reasons.devices[device.key()] = device.text();
  }
  return reasons;
}

std::optional<double> read_positive(const std::optional<Field>& field) {
  if (!field) return std::nullopt;
  if (field->number() <= 0) field->reject("a number above 0");
  return field->number();
}

bool read_flag(const std::optional<Field>& field, bool otherwise) { return field ? field->flag() : otherwise; }

// The names that a check may choose from. A case that its op refused has none, and then any name passes.
struct Choosable {
  std::string_view kind;
  std::optional<std::vector<std::string>> names;

  void check(const std::string& name, const Field& place) const {
    if (names && std::ranges::count(*names, name) == 0) {
      place.fail(fmt::format("the case has no {} {:?}; expected {}", kind, name, choices_for(name, *names)));
    }
  }

  std::vector<std::string> read(const std::optional<Field>& list, bool may_be_empty = false) const {
    if (!list) return {};
    std::vector<std::string> chosen;
    for (const Field& item : list->items(fmt::format("a list of {} names", kind))) {
      check(item.text(), item);
      if (names && std::ranges::count(chosen, item.text()) > 0)
        item.fail(fmt::format("{} is named twice", item.shown()));
      chosen.push_back(item.text());
    }
    if (chosen.empty() && !may_be_empty) list->fail("an empty list checks nothing; leave it out to check all");
    return chosen;
  }
};

OutputOptions read_output_check(const Field& field, const Choosable& outputs) {
  field.allow_only(keys::kOutput);
  OutputOptions options{outputs.read(field.find("ignore"), /*may_be_empty=*/true), read_tolerance(field)};
  if (outputs.names && options.ignore.size() == outputs.names->size()) {
    field.at("ignore").fail("every output is ignored, so the check would compare nothing");
  }
  return options;
}

GradOptions read_grad_check(const Field& field, const Choosable& inputs, const Choosable& outputs) {
  field.allow_only(keys::kGrad);
  GradOptions options{.wrt = inputs.read(field.find("wrt")),
                      .outputs = outputs.read(field.find("outputs")),
                      .delta = read_positive(field.find("delta")),
                      .max_relative_error = read_positive(field.find("max_relative_error")),
                      .tolerance = read_tolerance(field)};

  if (const auto method = field.find("method")) options.method = static_cast<Method>(method->choice(kMethodNames));
  if (const auto cotangent = field.find("cotangent")) {
    cotangent->allow_only(keys::kCotangent);
    if (const auto source = find_source(*cotangent)) options.cotangent_fill = read_fill(*source);
    if (const auto layout = cotangent->find("layout")) {
      options.cotangent_layout = static_cast<Layout>(layout->choice(kLayoutNames));
    }
  }
  return options;
}

HessianOptions read_hessian_check(const Field& field, const Choosable& inputs) {
  field.allow_only(keys::kHessian);
  return {.wrt = inputs.read(field.find("wrt")),
          .weighted = read_flag(field.find("weighted"), false),
          .batch = read_flag(field.find("batch"), false),
          .allow_unused = read_flag(field.find("allow_unused"), false),
          .create_graph = read_flag(field.find("create_graph"), true),
          .delta = read_positive(field.find("delta")),
          .tolerance = read_tolerance(field)};
}

Checks read_checks(const Field& field, const Choosable& inputs, const Choosable& outputs) {
  if (!field.is_object()) field.reject(R"(an object such as {"output": {}, "grad": {}})");
  field.allow_only(keys::kChecks);
  Checks checks;
  if (const auto output = field.find("output")) checks.output = read_output_check(*output, outputs);
  if (const auto properties = field.find("properties")) {
    properties->allow_only(keys::kProperties);
    checks.properties = PropertiesOptions{read_tolerance(*properties)};
  }
  if (const auto grad = field.find("grad")) checks.grad = read_grad_check(*grad, inputs, outputs);
  if (const auto jvp = field.find("jvp")) {
    jvp->allow_only(keys::kJvp);
    checks.jvp = JvpOptions{inputs.read(jvp->find("wrt")), read_tolerance(*jvp)};
  }
  if (const auto hessian = field.find("hessian")) checks.hessian = read_hessian_check(*hessian, inputs);
  if (const auto third = field.find("third_order")) {
    third->allow_only(keys::kThirdOrder);
    checks.third_order = ThirdOrderOptions{inputs.read(third->find("wrt")), read_tolerance(*third)};
  }
  return checks;
}

}  // namespace

void read_judgement(const Field& field, Case& into) {
  Choosable inputs{"input"};
  Choosable outputs{"output"};
  if (!into.rejection) {
    inputs.names = into.graph.names_of(into.graph.inputs);
    outputs.names = into.graph.names_of(into.graph.results);
  }
  if (const auto checks = field.find("checks")) {
    into.checks = read_checks(*checks, inputs, outputs);
    if (!into.expect && std::ranges::none_of(keys::kChecks, [&](auto key) { return checks->find(key).has_value(); })) {
      checks->fail(R"(no check is named; leave "checks" out for output, properties and grad)");
    }
  } else if (!into.expect) {
    into.checks = {
        .by_default = true, .output = OutputOptions(), .properties = PropertiesOptions(), .grad = GradOptions()};
  }
  if (std::ranges::any_of(into.inputs, [](const InputRecipe& input) { return !is_known(input.type.shape); })) {
    into.checks = {};
  }
  if (const auto shapes = into.expect ? field.at("expect").find("shapes") : std::nullopt) {
    for (const Field& shape : shapes->members("an object")) outputs.check(shape.key(), shape);
  }
  into.tolerance = read_tolerance(field, keys::kCaseTolerance);
  into.rounding.precision.compute = read_compute_of_case(field);
  into.skip = read_reasons(field.find("skip"));
  into.xfail = read_reasons(field.find("xfail"));
}

Expectation read_expectation(const Field& field) {
  constexpr std::string_view kWanted = R"(either {"error": KIND} or {"shapes": {OUTPUT: SHAPE}})";
  if (!field.is_object()) field.reject(kWanted);
  field.allow_only(keys::kExpect);
  Expectation expectation;
  if (const auto error = field.find("error"))
    expectation.error = static_cast<ErrorKind>(error->choice(kErrorKindNames));
  if (const auto shapes = field.find("shapes")) {
    for (const Field& shape : shapes->members("an object that maps output names to shapes")) {
      expectation.shapes[shape.key()] = read_shape(shape);
    }
  }
  if (expectation.error.has_value() != expectation.shapes.empty()) field.reject(kWanted);
  return expectation;
}

}  // namespace opvet
