#include "run/data/case_files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "base/process_limits.hpp"
#include "store/cases/case_archive.hpp"

namespace opvet {
namespace {

using Names = std::vector<std::string>;

void require_usable_tensors(const std::filesystem::path& path, const Case& spec, const StoredCase& stored) {
  const Names inputs = spec.graph.names_of(spec.graph.inputs);
  const Names outputs = spec.graph.names_of(spec.graph.results);
  Names blocks;
  for (const std::string& row : stored.hessians.empty() ? Names() : inputs) {
    for (const std::string& column : inputs) blocks.push_back(fmt::format("{}/{}", row, column));
  }
  const auto require = [&](const char* part, const NamedTensors& tensors, const char* kind, const Names& known) {
    for (const NamedTensor& tensor : tensors) {
      const auto value = std::ranges::find(spec.graph.values, tensor.name, &Value::name);
      if (value != spec.graph.values.end() && value->type) {
        refuse_half_bits(tensor, value->type->dtype,
                         fmt::format("{}: /{}/{}/{}", path.string(), spec.id, part, tensor.name));
      }
      if (std::ranges::count(known, tensor.name) > 0) continue;
      throw InputError(fmt::format("{}: /{}/{}/{}: matches no {} of the case in {}, which has {}{}", path.string(),
                                   spec.id, part, tensor.name, kind, spec.spec.string(), fmt::join(known, ", "),
                                   suggestion(tensor.name, known)));
    }
  };
  require("inputs", stored.inputs, "input", inputs);
  require("outputs", stored.outputs, "output", outputs);
  require("cotangents", stored.cotangents, "output", outputs);
  require("grads", stored.grads, "input", inputs);
  require("hessians", stored.hessians, "pair of inputs", blocks);
}

DeclaredTypes declared_types(const Case& spec) {
  DeclaredTypes types;
  for (const InputRecipe& input : spec.inputs)
    types["inputs/" + input.name] = types["grads/" + input.name] = input.type;
  for (const ValueId result : spec.graph.results) {
    const auto& [name, type] = spec.graph.values[result];
    if (type) types["outputs/" + name] = types["cotangents/" + name] = *type;
  }
  return types;
}

bool compares_values(const Case& spec) {
  return (spec.checks.output || spec.checks.grad || spec.checks.hessian) && !(spec.expect && spec.expect->error);
}

}  // namespace

void refuse_case(const Case& spec, const std::string& place, const std::string& message) {
  if (spec.is_built) throw InputError(message);  // no file has it
  throw InputError(fmt::format("{}: {}{}: {} (case {})", spec.spec.string(), spec.pointer, place, message, spec.id));
}

std::shared_ptr<const CaseSource> CaseFiles::file(const std::filesystem::path& path) {
  constexpr std::int64_t kMostOpen = 64;
  constexpr std::int64_t kDescriptorsPerOpenFile = 8;  // workers need the rest
  const std::scoped_lock lock(mutex_);
  if (const auto found = files_.find(path); found != files_.end()) return found->second;
  if (std::ssize(files_) >= std::min(kMostOpen, most_file_descriptors() / kDescriptorsPerOpenFile)) files_.clear();
  return files_[path] = open_cases(path);
}

std::optional<StoredCase> CaseFiles::read(const std::filesystem::path& path, const Case& spec, FileUse use) {
  std::optional<StoredCase> stored = file(path)->read(spec.suite, spec.id, declared_types(spec));
  if (!stored) return stored;
  require_current(*stored, spec, use, path);
  require_usable_tensors(path, spec, *stored);
  return stored;
}

std::optional<StoredCase> CaseFiles::reference_of(const Case& spec, bool is_run) {
  if (spec.reference.empty() || spec.rejection) return std::nullopt;
  const bool needs_group = is_run && compares_values(spec);
  if (!std::filesystem::exists(spec.reference)) {
    if (!needs_group) return std::nullopt;
    throw InputError(fmt::format("{}: /reference: there is no file {}; `opvet record` makes one", spec.spec.string(),
                                 spec.reference.string()));
  }
  std::optional<StoredCase> stored = read(spec.reference, spec, FileUse::expected_values);
  if (!stored && needs_group) {
    refuse_case(spec, "",
                fmt::format("the reference file {} has no group /{} or /{}/{}; `opvet record` adds one",
                            spec.reference.string(), spec.id, spec.suite, spec.id));
  }
  return stored;
}

}  // namespace opvet
