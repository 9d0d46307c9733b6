#include <fmt/format.h>

#include <mutex>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/error.hpp"
#include "base/thread_pool.hpp"
#include "spec/json/json_text.hpp"
#include "spec/json/keys.hpp"
#include "spec/json/limits.hpp"
#include "spec/json/sweep.hpp"
#include "spec/read/load.hpp"
#include "spec/read/lower_complex.hpp"
#include "spec/read/read_call.hpp"
#include "spec/read/read_checks.hpp"
#include "spec/read/read_contract.hpp"
#include "spec/read/read_dims.hpp"
#include "spec/read/read_types.hpp"

namespace opvet {
namespace {

constexpr Index kSpecVersion = 1;

void check_outline(const Field& root) {
  if (!root.is_object()) root.reject(R"(a spec: an object with "cases")");
  if (root.find("summary") && root.find("results")) root.fail("this is a report, not a spec; opvet report reads it");
  // First, since a later version may have other keys.
  if (const auto version = root.find("version")) {
    if (version->integer() > kSpecVersion) {
      version->fail(fmt::format("version {} needs a newer opvet; this one reads specs of version {}",
                                version->integer(), kSpecVersion));
    }
    if (version->integer() < 1) version->reject("version 1");
  }
  root.allow_only(keys::kSpec);
  if (const auto defaults = root.find("defaults")) defaults->allow_only(keys::kCase);
}

// Counts the whole spec before any case is made.
std::vector<Sweep> read_sweeps(const Field& root) {
  const std::optional<Field> defaults = root.find("defaults");
  const Field list = root.at("cases");
  const std::string too_many = fmt::format("too many cases; the limit is {} a spec", kMostCases);
  if (list.json().size() > kMostCases) list.fail(too_many);
  std::vector<Sweep> sweeps;
  std::size_t cases = 0;
  std::size_t bytes = 0;
  for (const Field& written : list.items("a list of cases")) {
    const Sweep& sweep = sweeps.emplace_back(written, defaults);
    cases += sweep.size();
    bytes += sweep.size() * sweep.bytes_per_case();
    if (cases > kMostCases) written.fail(too_many);
    if (bytes > kMostExpandedBytes) {
      written.fail(fmt::format(R"(with defaults and sweeps, the cases pass the limit of {} MiB of JSON; move large )"
                               R"("values" to a "file")",
                               kMostExpandedBytes >> 20));
    }
  }
  return sweeps;
}

void read_resolved(SpecJson& resolved, const SpecContext& context, const std::string& label, Case& into) {
  lower_complex_inputs(resolved);
  const Field written(resolved, "");
  written.allow_only(keys::kCase);
  const Field name = written.at("name");
  if (name.text().empty()) name.reject("a name");
  into.name = name.text();
  into.id = into.name + label;
  SpecJson with_numbers;
  if (written.find("dims")) into.named_sizes = std::make_shared<NamedSizes>(resolve_dims(with_numbers = resolved));
  const Field field(into.named_sizes ? with_numbers : resolved, "");
  if (const auto dtype = field.find("dtype")) into.dtype = read_dtype(*dtype);
  if (const auto expect = field.find("expect")) into.expect = read_expectation(*expect);
  try {
    read_call(field, context, into);
  } catch (const OpError& error) {
    if (!into.expect) throw SpecFault(error.place, error.what());
    into.rejection = error;
  }
  read_judgement(field, into);
  if (const auto contract = field.find("contract")) into.contract = read_contract(*contract);
  into.graph.in_place = read_shared_memory(field);
  if (const auto after = field.find("after")) {
    std::vector<Case> ids;  // until the other cases are read
    for (const Field& id : after->items("a list of the ids of earlier cases")) ids.push_back({.id = id.text()});
    into.after = std::make_shared<std::vector<Case>>(std::move(ids));
  }
  // With its outputs named, the op is the user's own in any spec.
  if (into.is_user_op && !into.rejection) resolved["outputs"] = into.graph.names_of(into.graph.results);
  if (into.is_user_op && !field.find("outputs") && !field.find("definition")) resolved["outputs"] = {"out"};
  into.json = resolved.dump();
}

void read_case(const Sweep& sweep, std::size_t number, const SpecContext& context, Case& into) {
  Origins origins;
  SpecJson resolved = sweep.resolve(number, origins);
  into.pointer = origins.locate("");
  try {
    read_resolved(resolved, context, sweep.label(number), into);
  } catch (const SpecFault& fault) {
    const std::string place = origins.locate(fault.place);
    const bool place_names_case = into.id == into.name && place.starts_with(into.pointer);
    throw SpecFault(place, place_names_case ? fault.what() : fmt::format("{} (case {})", fault.what(), into.id));
  }
}

// Sweeps name one file again and again.
class StoredTypes {
 public:
  explicit StoredTypes(StoredTypeReader reader) : reader_(std::move(reader)) {}

  TensorType operator()(const std::filesystem::path& path, const std::string& dataset) {
    const std::scoped_lock held(mutex_);
    const std::pair key(path.string(), dataset);
    if (!known_.contains(key)) known_.emplace(key, reader_(path, dataset));
    return known_.at(key);
  }

 private:
  StoredTypeReader reader_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, TensorType> known_;
};

void refuse_duplicate_ids(const std::vector<Case>& cases) {
  std::unordered_map<std::string_view, const Case*> owners(cases.size());
  for (const Case& one : cases) {
    const auto [owner, is_new] = owners.emplace(one.id, &one);
    if (is_new) continue;
    const std::string& other = owner->second->pointer;
    throw SpecFault(one.pointer,
                    fmt::format("duplicate case id {:?}: {}", one.id,
                                other == one.pointer ? "the sweep repeats a value" : other + " has it too"));
  }
}

void link_earlier_cases(std::vector<Case>& cases) {
  for (auto later = cases.begin(); later != cases.end(); ++later) {
    if (!later->after) continue;
    std::vector<Case> linked;
    for (const Case& named : *later->after) {
      const auto earlier = std::ranges::find(cases.begin(), later, named.id, &Case::id);
      if (earlier == later || earlier->expect) {
        throw SpecFault(later->pointer + "/after",
                        fmt::format("no earlier case that runs a kernel has the id {:?}", named.id));
      }
      linked.emplace_back(*earlier).after = nullptr;
    }
    later->after = std::make_shared<std::vector<Case>>(std::move(linked));
  }
}

std::vector<Case> read_spec(const Field& root, SpecContext context) {
  constexpr std::size_t kCasesPerThread = 200;  // fewer take less time than starting one
  check_outline(root);
  if (const auto reference = root.find("reference")) context.reference = context.path.parent_path() / reference->name();
  const std::string suite = context.path.stem();
  const std::vector<Sweep> sweeps = read_sweeps(root);
  std::vector<std::pair<const Sweep*, std::size_t>> numbers;
  for (const Sweep& sweep : sweeps) {
    for (std::size_t number = 0; number < sweep.size(); ++number) numbers.emplace_back(&sweep, number);
  }
  std::vector<Case> cases(numbers.size());
  const auto read = [&](std::size_t place) {
    cases[place] = {.suite = suite, .spec = context.path, .reference = context.reference};
    read_case(*numbers[place].first, numbers[place].second, context, cases[place]);
  };
  parallel_for(cases.size(), cases.size() / kCasesPerThread, read);
  refuse_duplicate_ids(cases);
  link_earlier_cases(cases);
  return cases;
}

}  // namespace

std::vector<Case> parse_spec(std::string_view text, const std::filesystem::path& path,
                             const StoredTypeReader& stored_type) {
  StoredTypes types(stored_type);
  try {
    const SpecJson root = parse_spec_json(text);
    return read_spec(Field(root, ""), {.path = path, .stored_type = stored_type ? std::ref(types) : stored_type});
  } catch (const SpecFault& fault) {
    throw fault.in(path.string());
  }
}

}  // namespace opvet
