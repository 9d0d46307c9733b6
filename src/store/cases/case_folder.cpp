#include "store/cases/case_folder.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/raw_files.hpp"
#include "store/archives/folder_archive.hpp"
#include "store/arrays/raw.hpp"
#include "store/cases/case_parts.hpp"
#include "store/files/file_names.hpp"
#include "store/files/input_file.hpp"

namespace opvet {
namespace {

std::string message_in(const std::filesystem::path& file) {
  constexpr std::size_t kLongest = 1000;
  const std::string text = InputFile(file).head(kLongest);
  const std::string trimmed = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  return trimmed.empty() ? file.string() + " gives no reason" : trimmed;
}

// Results for other inputs than the case's would be judged on those. Empty where all are as opvet wrote them.
std::string first_changed_file(const StoredCase& stored) {
  for (const CasePart& part : kCaseParts) {
    for (const NamedTensor& one : stored.*part.tensors) {
      const auto written = stored.digests.find(fmt::format("{}/{}", part.name, one.name));
      if (written != stored.digests.end() && written->second != digest_of(one.tensor))
        return fmt::format("{}/{}.npy", part.name, file_name_of(one.name));
    }
  }
  return {};
}

// Of a file's path without its extension, as "/outputs/y". Null where it does not lie in the folder of a part.
const CasePart* part_above(const std::string& path) {
  const std::size_t slash = path.find('/', 1);
  return slash == std::string::npos ? nullptr : find_part(path.substr(1, slash - 1));
}

std::string tensor_name_of(const std::string& path) { return name_of_file(path.substr(path.find('/', 1) + 1)); }

// A file that has a .npy file beside it is left alone.
void read_raw_files(const std::filesystem::path& folder, const Archive& archive, StoredCase& stored) {
  for (const auto& [file, error] : archive.other_files()) {
    const std::string path = std::filesystem::path(file).replace_extension();
    const CasePart* part = part_above(path);
    if (part == nullptr || archive.has(path)) continue;
    if (!error.empty()) throw InputError(error);
    if (!is_named_as_raw(file)) continue;
    const auto type = stored.types.find(fmt::format("{}/{}", part->name, tensor_name_of(path)));
    if (type == stored.types.end()) {
      throw InputError(
          fmt::format("{}{}: holds raw entries, and neither the spec nor a manifest has the dtype and the "
                      "shape of such a tensor; check its name, or save it as .npy",
                      folder.string(), file));
    }
    add_tensor(stored, *part, tensor_name_of(path), *open_raw(folder / file.substr(1), type->second), stored.types);
  }
}

void read_case_folder(const std::filesystem::path& folder, StoredCase& stored) {
  const std::unique_ptr<Archive> archive = open_folder(folder);
  for (const std::string& path : archive->paths()) {
    const std::string part_name = path.substr(1, path.find('/', 1) - 1);
    if (find_part(part_name) == nullptr) refuse_unknown_part((folder / part_name).string(), part_name);
    const CasePart* part = part_above(path);
    if (part == nullptr)
      throw InputError(fmt::format("{}{}.npy: should be a folder with one file a tensor", folder.string(), path));
    add_tensor(stored, *part, tensor_name_of(path), *archive->open(path), stored.types);
  }
  read_raw_files(folder, *archive, stored);
  if (const std::string changed = first_changed_file(stored); !changed.empty()) {
    throw InputError(fmt::format("{}: has changed since opvet wrote it; a board must leave its inputs as they are",
                                 (folder / changed).string()));
  }
  if (archive->other_files().contains("/error.txt")) {
    stored.outputs.clear();
    stored.failures.push_back({"output", "exception", message_in(folder / "error.txt")});
  } else if (archive->other_files().contains("/unsupported.txt")) {
    stored.failures.push_back(
        {stored.outputs.empty() ? "output" : "grad", "unsupported", message_in(folder / "unsupported.txt")});
  }
}

}  // namespace

CaseFolder::CaseFolder(const std::filesystem::path& folder) : folder_(folder), manifest_(folder) {
  std::error_code error;
  if (!std::filesystem::is_directory(folder, error))
    throw InputError(fmt::format("{}: cannot read: {}", folder.string(), error ? error.message() : "it is no folder"));
  if (!std::filesystem::exists(Manifest::file_in(folder), error) &&
      !std::filesystem::is_directory(folder / "cases", error)) {
    throw InputError(
        fmt::format("{}: has neither manifest.json nor cases/, as the folders of `opvet record -o DIR/` and "
                    "`opvet explore --export DIR` do",
                    folder.string()));
  }
}

std::optional<StoredCase> CaseFolder::find(const std::string& suite, const std::string& id,
                                           const DeclaredTypes& declared) const {
  const std::string case_folder = case_folder_of(suite, id);
  std::optional<StoredCase> stored = manifest_.find(case_folder);
  std::error_code ignored;
  if (!std::filesystem::exists(folder_ / case_folder, ignored)) return stored;
  if (!stored) stored.emplace();
  stored->types.insert(declared.begin(), declared.end());  // the manifest's are those that the files were written for
  read_case_folder(folder_ / case_folder, *stored);
  return stored;
}

}  // namespace opvet
