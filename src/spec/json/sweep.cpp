#include "spec/json/sweep.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "spec/json/keys.hpp"
#include "spec/json/limits.hpp"

namespace opvet {
namespace {

std::vector<std::string> split_and_trim(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    std::string& part = parts.emplace_back(text.substr(start, end - start));
    part.erase(0, part.find_first_not_of(' '));
    part.erase(part.find_last_not_of(' ') + 1);
    start = end + 1;
  }
  return parts;
}

// `graph` and `op` stand for each other, so either one in a case replaces the other, and what goes with it.
bool replaces_default(const Field& written, const std::string& key) {
  if (written.json().contains(key)) return true;
  if (key == "graph") return written.find("op").has_value();
  return (key == "op" || key == "attrs" || key == "definition") && written.find("graph");
}

std::optional<std::size_t> list_index(std::string_view step) {
  std::size_t index = 0;
  const auto [end, error] = std::from_chars(step.begin(), step.end(), index);
  return error == std::errc() && end == step.end() ? std::optional(index) : std::nullopt;
}

// Puts `value` at `path`, making the objects on the way.
void assign_path(SpecJson& root, const std::vector<std::string>& path, const Field& value, Origins& origins) {
  SpecJson* here = &root;
  std::string pointer;
  for (std::size_t depth = 0; depth < path.size(); ++depth) {
    const std::optional<std::size_t> index = list_index(path[depth]);
    if (depth == 2 && path[0] == "inputs" && here->is_array() && !index) {
      *here = SpecJson::object({{"shape", std::move(*here)}});
      origins.add(pointer + "/shape", origins.locate(pointer));
    }
    if (here->is_null()) {
      *here = SpecJson::object();
      origins.add_made(pointer, value.pointer());
    }
    if (here->is_object()) {
      here = &(*here)[path[depth]];
    } else if (here->is_array() && index && *index < here->size()) {
      here = &(*here)[*index];
    } else {
      value.fail(fmt::format("{} is {}, which has no part {:?}", fmt::join(std::span(path).first(depth), "."),
                             Field(*here, "").shown(), path[depth]));
    }
    pointer = pointer_below(pointer, path[depth]);
  }
  *here = value.json();
  origins.add(pointer, value.pointer());
}

}  // namespace

void Origins::add(std::string resolved, std::string written) {
  origins_.push_back({std::move(resolved), std::move(written)});
}

void Origins::add_made(std::string resolved, std::string written) {
  origins_.push_back({std::move(resolved), std::move(written), false});
}

std::string Origins::locate(const std::string& resolved) const {
  for (auto origin = origins_.rbegin(); origin != origins_.rend(); ++origin) {
    if (resolved == origin->resolved || resolved.starts_with(origin->resolved + "/")) {
      return origin->written + (origin->has_parts ? resolved.substr(origin->resolved.size()) : "");
    }
  }
  return resolved;
}

Sweep::Sweep(const Field& written, const std::optional<Field>& defaults) : pointer_(written.pointer()) {
  members_ = written.members("a case: an object with a name, an op and inputs");
  written.allow_only(keys::kCase);
  for (Field& member : defaults ? defaults->members("an object") : std::vector<Field>()) {
    if (!replaces_default(written, member.key())) members_.push_back(std::move(member));
  }
  std::erase_if(members_, [](const Field& member) { return member.is_null(); });
  const auto sweep = std::ranges::find(members_, "sweep", &Field::key);
  if (sweep == members_.end()) return;
  for (const Field& list : sweep->members("an object that maps dotted paths to lists")) {
    if (list.key() != "description") add_axis(list);
    if (size_ > kMostCases) sweep->fail(fmt::format("the sweep makes too many cases; the limit is {}", kMostCases));
  }
  members_.erase(sweep);
  std::ranges::stable_sort(targets_, {}, [](const Target& target) { return target.path.size(); });
}

void Sweep::add_axis(const Field& list) {
  std::vector<Field> values = list.items("a list of values to sweep over");
  if (values.empty()) list.reject("at least one value to sweep over");
  const std::vector<std::string> paths = split_and_trim(list.key(), ',');
  if (targets_.size() + paths.size() > kMostKeys) list.fail(fmt::format("the limit is {} paths a sweep", kMostKeys));
  for (std::size_t part = 0; part < paths.size(); ++part) {
    std::vector<std::string> path = split_and_trim(paths[part], '.');
    if (std::ranges::count(path, "") > 0 || path.size() > kMostNesting) {
      list.fail(fmt::format(R"(expected a dotted path such as "attrs.axis", not {:?})", paths[part]));
    }
    if (path[0] == "name" || path[0] == "sweep") list.fail(fmt::format("a sweep cannot set {:?}", path[0]));
    if (std::ranges::count(targets_, path, &Target::path) > 0) {
      list.fail(fmt::format("the sweep sets {} twice", paths[part]));
    }
    targets_.push_back({std::move(path), axes_.size(), paths.size() > 1 ? std::optional(part) : std::nullopt});
  }
  for (const Field& value : values) {
    if (paths.size() > 1 && (!value.is_list() || value.json().size() != paths.size())) {
      value.reject(fmt::format("a list of {} values, one for each path", paths.size()));
    }
  }
  for (Axis& axis : axes_) axis.period *= values.size();
  size_ *= values.size();
  axes_.push_back({list.key(), std::move(values)});
}

std::size_t Sweep::bytes_per_case() const {
  std::size_t bytes = 0;
  for (const Field& member : members_) bytes += member.key().size() + member.json().dump().size() + 4;
  for (const Axis& axis : axes_) {
    std::size_t longest = 0;
    for (const Field& value : axis.values) longest = std::max(longest, value.json().dump().size());
    bytes += 3 * axis.key.size() + longest;  // a step of the path becomes "step":{}
  }
  return bytes;
}

std::string Sweep::label(std::size_t number) const {
  std::string label;
  for (const Axis& axis : axes_) {
    const Field& value = axis.value(number);
    label += fmt::format("{}{}={}", label.empty() ? '[' : ',', axis.key,
                         value.is_text() ? value.text() : value.json().dump());
  }
  return label.empty() ? label : label + ']';
}

SpecJson Sweep::resolve(std::size_t number, Origins& origins) const {
  SpecJson resolved = SpecJson::object();
  auto& object = resolved.get_ref<SpecJson::object_t&>();
  object.reserve(members_.size() + targets_.size());  // growing would copy every value
  origins.add("", pointer_);
  for (const Field& member : members_) {
    object.emplace_back(member.key(), member.json());
    origins.add(pointer_below("", member.key()), member.pointer());
  }
  for (const Target& target : targets_) {
    const Field& value = axes_[target.axis].value(number);
    assign_path(resolved, target.path, target.part ? value.items("a tuple")[*target.part] : value, origins);
  }
  return resolved;
}

}  // namespace opvet
