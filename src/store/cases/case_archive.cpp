#include "store/cases/case_archive.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "store/archives/file_format.hpp"
#include "store/cases/case_folder.hpp"
#include "store/cases/case_parts.hpp"

namespace opvet {
namespace {

std::string first_name_of(const std::string& path) { return path.substr(0, path.find('/')); }

// As "outputs/y".
bool starts_with_part(const std::string& path) {
  return path.find('/') != std::string::npos && find_part(first_name_of(path)) != nullptr;
}

// As "3x3/outputs/y", which belongs to the case "conv/3x3" and not to "conv".
bool leads_to_other_case(const std::string& path) {
  for (std::size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    if (starts_with_part(path.substr(slash + 1))) return true;
  }
  return false;
}

}  // namespace

std::optional<StoredCase> CaseArchive::find(const std::string& suite, const std::string& id,
                                            const DeclaredTypes& declared) const {
  const std::scoped_lock held(mutex_);
  for (const std::string& prefix : {fmt::format("/{}/{}/", suite, id), fmt::format("/{}/", id), std::string("/")}) {
    std::optional<StoredCase> stored;
    for (const std::string& full_path : archive_->paths()) {
      if (!full_path.starts_with(prefix)) continue;
      std::string path = full_path.substr(prefix.size());
      if (!starts_with_part(path) && leads_to_other_case(path)) continue;
      if (path.find('/') == std::string::npos)
        path.insert(0, declared.contains("inputs/" + path) ? "inputs/" : "outputs/");
      const std::unique_ptr<Dataset> dataset = archive_->open(full_path);
      const CasePart* part = find_part(first_name_of(path));
      if (part == nullptr) refuse_unknown_part(dataset->place(), first_name_of(path));
      add_tensor(stored ? *stored : stored.emplace(), *part, path.substr(path.find('/') + 1), *dataset, declared);
    }
    if (stored) return stored;
  }
  return std::nullopt;
}

std::unique_ptr<CaseSource> open_cases(const std::filesystem::path& path) {
  if (names_a_folder(path)) return std::make_unique<CaseFolder>(path);
  const FileFormat format = format_of(path);
  if (holds_one_array(format)) {
    throw InputError(
        fmt::format("{}: holds one array without a name; expected an HDF5, .npz or safetensors file of "
                    "arrays by name, or a folder of cases",
                    path.string()));
  }
  if (format == FileFormat::hdf5) return std::make_unique<CaseFile>(path);
  return std::make_unique<CaseArchive>(path);
}

}  // namespace opvet
