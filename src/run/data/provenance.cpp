#include "run/data/provenance.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "graph/op.hpp"
#include "run/data/case_data.hpp"

// Files keep the names and texts below, so a change to one makes every recording stale.
namespace opvet {
namespace {

using MadeFrom = std::map<std::string, std::string>;

constexpr std::string_view kCotangents = "the cotangents";

std::string source_key(std::string_view tensor) { return fmt::format("the source of {}", tensor); }
// Present for values that the user stored in the file, and opvet did not generate.
std::string stored_key(std::string_view tensor) { return fmt::format("{} as the user stored it", tensor); }

std::string fill_text(const Fill& fill) {
  std::string text =
      fill.distribution == Distribution::constant
          ? fmt::format("constant {}", fill.first)
          : fmt::format("{} [{}, {}]", kDistributionNames.at(static_cast<std::size_t>(fill.distribution)), fill.first,
                        fill.second);
  if (fill.is_unique) text += ", unique";
  if (fill.structure != Structure::general)
    text += fmt::format(", {}", kStructureNames.at(static_cast<std::size_t>(fill.structure)));
  return fill.condition ? fmt::format("{}, condition {}", text, *fill.condition) : text;
}

bool is_generated(const InputRecipe& recipe) { return !recipe.values && recipe.file.empty(); }

// Values that a spec or its file gives are compared with the stored ones themselves.
std::string source_text(const InputRecipe& recipe) {
  return is_generated(recipe) ? fill_text(recipe.fill) : "given values";
}

// Without those at their defaults, so that an op may gain an attribute.
std::string attrs_text(const Node& node) {
  const Op* op = op_of(node);
  std::set<std::string> items;
  for (const auto& [name, value] : node.attrs.items()) {
    const bool is_default = op != nullptr && std::ranges::find(op->attrs, name, &Attribute::name)->fallback == value;
    if (!is_default) items.insert(name + "=" + to_text(value));
  }
  return fmt::format("{{{}}}", fmt::join(items, ", "));
}

// Values go by their numbers, so that renaming an intermediate changes nothing.
std::string graph_text(const Graph& graph) {
  std::vector<std::string> calls;
  for (const Node& node : graph.nodes) {
    ValueIds operands = node.inputs;
    while (!operands.empty() && operands.back() == kAbsent) operands.pop_back();
    calls.push_back(node.kind == NodeKind::constant
                        ? fmt::format("{} {:016x}", name_of(graph.type_of(node.outputs[0]).dtype),
                                      stable_hash(fmt::format("{}", fmt::join(node.constant.values(), " "))))
                        : fmt::format("{}({}){}", node.op, fmt::join(operands, ", "), attrs_text(node)));
  }
  return fmt::format("{} giving {}", fmt::join(calls, "; "), fmt::join(graph.results, ", "));
}

std::string cotangents_text(const GradOptions& options) {
  const std::string fill = options.cotangent_fill ? fill_text(*options.cotangent_fill) : "random signs";
  return options.outputs.empty() ? fill : fmt::format("{} for {}", fill, fmt::join(options.outputs, ", "));
}

MadeFrom facts_of(const Case& spec, FileUse use) {
  MadeFrom facts{{"the op", spec.op},
                 {"the inputs", fmt::format("{}", fmt::join(spec.graph.names_of(spec.graph.inputs), ", "))}};
  if (spec.op == "graph" && !spec.is_user_op) {
    facts["the graph"] = graph_text(spec.graph);
  } else {
    facts["the attributes"] = attrs_text(spec.graph.nodes.at(0));
  }
  for (const InputRecipe& recipe : spec.inputs) {
    facts["the dtype of " + recipe.name] = name_of(recipe.type.dtype);
    facts[source_key(recipe.name)] = source_text(recipe);
    if (use == FileUse::device) facts["the layout of " + recipe.name] = name_of(recipe.layout);
  }
  if (const std::optional<GradOptions>& grad = spec.checks.grad) {
    facts[source_key(kCotangents)] = cotangents_text(*grad);
    if (use == FileUse::device) facts[fmt::format("the layout of {}", kCotangents)] = name_of(grad->cotangent_layout);
  }
  return facts;
}

// What the user stored never came from the op's usual range, so only a source that the spec names can outdate it.
void drop_unnamed_sources(MadeFrom& facts, const Case& spec, const StoredCase& stored) {
  for (const InputRecipe& recipe : spec.inputs) {
    if (!recipe.names_source && stored.made_from.contains(stored_key(recipe.name)))
      facts.erase(source_key(recipe.name));
  }
}

bool is_stored_by_user(const StoredCase& stored, const Case& spec, const InputRecipe& recipe) {
  const Tensor input = find_tensor(stored.inputs, recipe.name);
  if (!input || !is_generated(recipe)) return false;
  if (!stored.made_from.empty()) return stored.made_from.contains(stored_key(recipe.name));
  return !stored.seed || !std::ranges::equal(input.bytes(), generated_input(spec, recipe, *stored.seed).bytes());
}

bool has_users_cotangents(const StoredCase& stored) {
  return !stored.cotangents.empty() && (stored.made_from.empty() || stored.made_from.contains(stored_key(kCotangents)));
}

}  // namespace

void add_provenance(StoredCase& stored, const Case& spec, const StoredCase* given) {
  stored.made_from = facts_of(spec, FileUse::device);
  if (given == nullptr) return;
  for (const InputRecipe& recipe : spec.inputs) {
    if (is_stored_by_user(*given, spec, recipe)) stored.made_from[stored_key(recipe.name)] = "yes";
  }
  if (has_users_cotangents(*given)) stored.made_from[stored_key(kCotangents)] = "yes";
}

void require_current(const StoredCase& stored, const Case& spec, FileUse use, const std::filesystem::path& file) {
  if (stored.made_from.empty()) return;
  MadeFrom facts = facts_of(spec, use);
  drop_unnamed_sources(facts, spec, stored);
  std::vector<std::string> changes;
  for (const auto& [name, now] : facts) {
    const auto then = stored.made_from.find(name);
    if (then != stored.made_from.end() && then->second != now)
      changes.push_back(fmt::format("{}: {} then, {} now", name, then->second, now));
  }
  if (changes.empty()) return;
  throw InputError(
      fmt::format("{}: /{}: this recording is stale, since {} has changed; `opvet record --force` makes it anew\n{}",
                  file.string(), spec.id, spec.spec.string(), fmt::join(changes, "\n")));
}

StoredCase kept_when_replaced(const StoredCase& earlier, const Case& spec) {
  MadeFrom facts = facts_of(spec, FileUse::expected_values);
  drop_unnamed_sources(facts, spec, earlier);
  const auto has_new_source = [&](std::string_view tensor) {
    const auto then = earlier.made_from.find(source_key(tensor));
    const auto now = facts.find(source_key(tensor));
    return then != earlier.made_from.end() && now != facts.end() && then->second != now->second;
  };
  StoredCase kept;
  std::size_t fitting = 0;
  for (const InputRecipe& recipe : spec.inputs) {
    const Tensor input = find_tensor(earlier.inputs, recipe.name);
    if (!input || !misfit_of(input, recipe).empty()) continue;
    ++fitting;
    if (is_stored_by_user(earlier, spec, recipe) && !has_new_source(recipe.name))
      kept.inputs.push_back({recipe.name, input});
  }
  if (!has_users_cotangents(earlier) || has_new_source(kCotangents)) return kept;
  for (const ValueId result : spec.graph.results) {
    const auto& [name, type] = spec.graph.values[result];
    const Tensor cotangent = find_tensor(earlier.cotangents, name);
    const bool fits = type ? same_shape(cotangent.shape(), type->shape) : fitting == spec.inputs.size();
    if (cotangent && fits) kept.cotangents.push_back({name, cotangent});
  }
  return kept;
}

}  // namespace opvet
