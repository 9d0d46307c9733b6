#include "spec/read/load.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>
#include <unordered_map>

#include "base/error.hpp"
#include "spec/json/json_text.hpp"
#include "spec/json/limits.hpp"

namespace opvet {
namespace {

namespace fs = std::filesystem;

// Hidden files and folders are passed over: editors and operating systems keep JSON of their own there.
std::vector<fs::path> specs_below(const fs::path& folder) {
  std::vector<fs::path> files;
  std::set<fs::path> entered{fs::canonical(folder)};  // links may make a cycle
  for (auto entry = fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink);
       entry != fs::end(entry); ++entry) {
    const fs::path& path = entry->path();
    if (path.filename().native().starts_with('.') ||
        (entry->is_directory() && !entered.insert(fs::canonical(path)).second)) {
      entry.disable_recursion_pending();
    } else if ((path.extension() == ".json" || path.extension() == ".JSON") && !entry->is_directory() &&
               !entry->is_other()) {
      std::ifstream stream(path, std::ios::binary);
      if (!is_other_json(stream)) files.push_back(path);
    }
  }
  std::ranges::sort(files);
  return files;
}

std::vector<fs::path> spec_files(const std::vector<fs::path>& paths) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  try {
    for (const fs::path& path : paths) {
      for (const fs::path& file : fs::is_directory(path) ? specs_below(path) : std::vector{path}) {
        if (seen.insert(fs::is_regular_file(file) ? fs::canonical(file) : file).second) files.push_back(file);
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError(error.path1().empty() ? error.what() : error.path1().string() + ": " + error.code().message());
  }
  return files;
}

// Each file has refused its own duplicates, so only files of one name can clash.
void refuse_shared_ids(const std::vector<Case>& earlier, const std::vector<Case>& added) {
  std::unordered_map<std::string_view, const Case*> owners;
  for (const Case& one : earlier) {
    if (!added.empty() && one.suite == added[0].suite) owners.emplace(one.id, &one);
  }
  for (const Case& one : added) {
    const auto other = owners.find(one.id);
    if (other == owners.end()) continue;
    throw InputError(fmt::format("{}: {}: duplicate case id {:?}: {} has it too, at {}; rename a case or a file",
                                 one.spec.string(), one.pointer, one.full_id(), other->second->spec.string(),
                                 other->second->pointer));
  }
}

}  // namespace

std::string read_spec_text(const fs::path& path) {
  std::ifstream stream(path, std::ios::binary);
  std::string text;
  std::vector<char> chunk(1 << 16);
  while (stream && text.size() <= kMostSpecBytes) {
    stream.read(chunk.data(), std::ssize(chunk));
    text.append(chunk.data(), stream.gcount());
  }
  if (!stream && !stream.eof()) throw InputError(fmt::format("{}: {}", path.string(), std::strerror(errno)));
  return text;
}

std::vector<Case> load_specs(const std::vector<fs::path>& paths, const StoredTypeReader& stored_type) {
  std::vector<Case> cases;
  std::set<fs::path> suites;
  for (const fs::path& file : spec_files(paths)) {
    std::vector<Case> loaded = parse_spec(read_spec_text(file), file, stored_type);
    if (!suites.insert(file.stem()).second) refuse_shared_ids(cases, loaded);
    if (cases.empty()) std::swap(cases, loaded);
    cases.insert(cases.end(), std::move_iterator(loaded.begin()), std::move_iterator(loaded.end()));
  }
  return cases;
}

}  // namespace opvet
