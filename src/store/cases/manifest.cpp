#include "store/cases/manifest.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/random.hpp"
#include "store/files/atomic_file.hpp"
#include "store/files/file_names.hpp"
#include "store/files/input_file.hpp"
#include "store/files/natural_order.hpp"

namespace opvet {
namespace {

using ManifestJson = nlohmann::ordered_json;

constexpr int kManifestVersion = 1;
constexpr const char* kManifestKey = "opvet_manifest";  // also how a search for specs knows to pass it over

std::string compact(const ManifestJson& json) {
  return json.dump(-1, ' ', false, ManifestJson::error_handler_t::replace);
}

ManifestJson tensor_json(const std::string& folder, const std::string& name, const std::optional<TensorType>& type) {
  ManifestJson json{{"name", name}, {"file", fmt::format("{}/{}.npy", folder, file_name_of(name))}};
  if (type) json.update({{"dtype", name_of(type->dtype)}, {"shape", type->shape}});
  return json;
}

ManifestJson given_json(const std::string& folder, const NamedTensors& tensors) {
  ManifestJson list = ManifestJson::array();
  for (const NamedTensor& one : tensors) {
    ManifestJson& json = list.emplace_back(tensor_json(folder, one.name, one.tensor.type()));
    json["digest"] = digest_of(one.tensor);
    if (one.tensor.layout() == Layout::contiguous) continue;
    const Placement placement = place(one.tensor.shape(), one.tensor.layout());
    json.update({{"offset", placement.offset}, {"strides", placement.strides}});
  }
  return list;
}

ManifestJson wanted_json(const std::string& folder, const std::vector<StoredCall::Result>& results) {
  ManifestJson list = ManifestJson::array();
  for (const auto& [name, type] : results) list.push_back(tensor_json(folder, name, type));
  return list;
}

std::string counted_words(const Shape& numbers) {
  return fmt::format("{}{}{}", numbers.size(), numbers.empty() ? "" : " ", fmt::join(numbers, " "));
}

std::string lines_of(const ManifestJson& entry) {
  const auto word = [](const ManifestJson& json, const char* key) { return json.at(key).get<std::string>(); };
  std::string lines = fmt::format("case {} {}\n", word(entry, "folder"), file_name_of(word(entry, "op")));
  for (const auto& [name, value] : entry.at("attrs").items())
    lines += fmt::format("attr {} {}\n", file_name_of(name), compact(value));
  for (const char* part : {"inputs", "outputs", "cotangents", "grads"}) {
    for (const ManifestJson& tensor : entry.at(part)) {
      lines += fmt::format("{} {}", part, file_name_of(word(tensor, "name")));
      if (tensor.contains("dtype"))
        lines += fmt::format(" {} {}", word(tensor, "dtype"), counted_words(tensor.at("shape").get<Shape>()));
      if (tensor.contains("strides"))
        lines += fmt::format(" offset {} strides {}", tensor.at("offset").get<Index>(),
                             fmt::join(tensor.at("strides").get<Shape>(), " "));
      lines += '\n';
    }
  }
  return lines + "end\n";
}

[[noreturn]] void refuse_manifest(const std::filesystem::path& file, const std::string& cause) {
  throw InputError(fmt::format("{}: is damaged, or is not opvet's ({})", file.string(), cause));
}

}  // namespace

std::string digest_of(const Tensor& tensor) {
  const std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  return fmt::format("{:016x}", stable_hash(bytes));
}

struct Manifest::Entries {
  std::filesystem::path file;
  std::map<std::string, ManifestJson, decltype(&naturally_before)> by_folder{naturally_before};
};

Manifest::Manifest() : entries_(std::make_unique<Entries>()) {}

Manifest::Manifest(const std::filesystem::path& folder) : Manifest() {
  const std::filesystem::path& path = entries_->file = file_in(folder);
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return;
  const InputFile file(path);
  std::vector<ManifestJson> calls;
  // Taking each call out as it ends keeps the parser's time linear.
  const auto take = [&](int depth, ManifestJson::parse_event_t event, ManifestJson& value) {
    constexpr int kDeepest = 100;  // copying JSON recurses
    if (depth > kDeepest) refuse_manifest(path, "it nests too deeply");
    if (depth != 2 || event != ManifestJson::parse_event_t::object_end) return true;
    calls.push_back(std::move(value));
    return false;
  };
  try {
    const ManifestJson root = ManifestJson::parse(file.head(file.size()), take);
    if (const int version = root.at(kManifestKey); version > kManifestVersion) {
      throw InputError(fmt::format("{}: has format version {}, and this opvet reads up to {}; use a newer opvet",
                                   path.string(), version, kManifestVersion));
    }
    if (!root.at("calls").empty()) refuse_manifest(path, "a call is no object");
    for (ManifestJson& entry : calls) {
      const std::string case_folder = entry.at("folder");
      if (!entries_->by_folder.emplace(case_folder, std::move(entry)).second)
        refuse_manifest(path, case_folder + " comes twice");
    }
  } catch (const ManifestJson::exception& error) {
    refuse_manifest(path, error.what());
  }
}

Manifest::~Manifest() = default;

std::optional<StoredCase> Manifest::find(const std::string& case_folder) const {
  const auto found = entries_->by_folder.find(case_folder);
  if (found == entries_->by_folder.end()) return std::nullopt;
  try {
    const ManifestJson& entry = found->second;
    StoredCase stored{.seed = entry.at("seed").get<std::uint64_t>(),
                      .device = entry.at("device"),
                      .arithmetic = entry.value("arithmetic", ""),
                      .suite = entry.at("suite")};
    entry.at("made_from").get_to(stored.made_from);
    for (const ManifestJson& one : entry.at("failures"))
      stored.failures.push_back({one.at("stage"), one.at("fault"), one.at("message")});
    for (const ManifestJson& one : entry.at("grads")) stored.wanted_grads.push_back(one.at("name"));
    for (const char* part : {"inputs", "outputs", "cotangents", "grads"}) {
      for (const ManifestJson& one : entry.at(part)) {
        // A name may not have survived as JSON, and that of its file has.
        const std::filesystem::path file = one.at("file").get<std::string>();
        const std::string path = fmt::format("{}/{}", part, name_of_file(file.stem().string()));
        if (one.contains("digest")) stored.digests[path] = one.at("digest");
        if (const std::optional<DType> dtype = parse_dtype(one.value("dtype", "")))
          stored.types[path] = {*dtype, one.at("shape").get<Shape>()};
      }
    }
    return stored;
  } catch (const ManifestJson::exception& error) {
    refuse_manifest(entries_->file, error.what());
  }
}

void Manifest::set(const std::string& case_folder, const std::string& id, const StoredCase& stored,
                   const StoredCall& call) {
  ManifestJson entry{
      {"suite", stored.suite}, {"id", id}, {"folder", case_folder}, {"op", call.op}, {"attrs", ManifestJson::object()}};
  for (const auto& [name, value] : call.attrs) entry["attrs"][name] = ManifestJson::parse(value);
  if (!call.graph.empty()) entry["graph"] = ManifestJson::parse(call.graph);
  entry["inputs"] = given_json(case_folder + "/inputs", stored.inputs);
  entry["outputs"] = wanted_json(case_folder + "/outputs", call.outputs);
  entry["cotangents"] = given_json(case_folder + "/cotangents", stored.cotangents);
  entry["grads"] = wanted_json(case_folder + "/grads", call.grads);
  entry["seed"] = stored.seed.value();
  entry["made_from"] = stored.made_from;
  entry["device"] = stored.device;
  if (!stored.arithmetic.empty()) entry["arithmetic"] = stored.arithmetic;
  entry["failures"] = ManifestJson::array();
  for (const auto& [stage, fault, message] : stored.failures)
    entry["failures"].push_back({{"stage", stage}, {"fault", fault}, {"message", message}});
  entries_->by_folder[case_folder] = std::move(entry);
}

void Manifest::take(Manifest& other) {
  std::swap(entries_->by_folder, other.entries_->by_folder);
  entries_->by_folder.merge(other.entries_->by_folder);
}

std::vector<std::string> Manifest::case_folders() const {
  std::vector<std::string> folders;
  for (const auto& entry : entries_->by_folder) folders.push_back(entry.first);
  return folders;
}

void Manifest::write(const std::filesystem::path& folder) const {
  std::vector<std::string> calls;
  std::string text;
  try {
    for (const auto& [case_folder, entry] : entries_->by_folder) {
      calls.push_back(compact(entry));
      text += lines_of(entry);
    }
  } catch (const ManifestJson::exception& error) {
    refuse_manifest(entries_->file, error.what());
  }
  write_file(file_in(folder), fmt::format("{{\"{}\": {}, \"calls\": [\n{}\n]}}\n", kManifestKey, kManifestVersion,
                                          fmt::join(calls, ",\n")));
  write_file(folder / "manifest.txt", text);
}

}  // namespace opvet
