#include <fmt/format.h>

#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "store/arrays/npy.hpp"
#include "store/cases/case_folder.hpp"
#include "store/cases/case_parts.hpp"
#include "store/files/atomic_file.hpp"
#include "store/files/file_names.hpp"

namespace opvet {
namespace {

template <class Work>
void writing_in(const std::filesystem::path& folder, Work work) {
  try {
    work();
  } catch (const std::filesystem::filesystem_error& error) {
    throw InputError(fmt::format("{}: cannot write: {}", folder.string(), error.code().message()));
  }
}

}  // namespace

CaseFolderWriter::CaseFolderWriter(const std::filesystem::path& folder, bool may_add)
    : folder_(folder), may_add_(may_add) {
  std::signal(SIGXFSZ, SIG_IGN);  // so that a limit on file size is an error like a full disk
  writing_in(folder_, [&] {
    has_made_folder_ = std::filesystem::create_directories(folder);
    require_room();
  });
  std::string draft = folder / ".opvet-XXXXXX";
  if (::mkdtemp(draft.data()) == nullptr)
    throw InputError(fmt::format("{}: cannot write: {}", folder.string(), std::strerror(errno)));
  draft_ = draft;
}

CaseFolderWriter::~CaseFolderWriter() {
  std::error_code ignored;
  std::filesystem::remove_all(draft_, ignored);
  if (has_made_folder_) std::filesystem::remove(folder_, ignored);  // only while it is empty
}

void CaseFolderWriter::require_room() const {
  if (may_add_ && !Manifest(folder_).case_folders().empty()) return;
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.')) continue;
    throw InputError(fmt::format("{}: holds {} already; name a folder that is new or empty", folder_.string(), name));
  }
}

bool CaseFolderWriter::has(const std::string& suite, const std::string& id) const {
  std::error_code ignored;
  return std::filesystem::exists(folder_ / case_folder_of(suite, id), ignored);
}

void CaseFolderWriter::write(const std::string& id, const StoredCase& stored, const StoredCall& call) {
  const std::string case_folder = case_folder_of(stored.suite, id);
  const std::filesystem::path place = draft_ / case_folder;
  writing_in(folder_, [&] {
    // Standard C can make a file, and no folder.
    std::filesystem::create_directories(place / "outputs");
    if (!call.grads.empty()) std::filesystem::create_directory(place / "grads");
    for (const CasePart& part : kCaseParts) {
      for (const NamedTensor& one : stored.*part.tensors) {
        std::filesystem::create_directory(place / part.name);
        if (one.tensor) write_npy(place / part.name / (file_name_of(one.name) + ".npy"), one.tensor);
      }
    }
  });
  const std::scoped_lock held(mutex_);
  added_.set(case_folder, id, stored, call);
}

std::size_t CaseFolderWriter::commit() {
  const std::vector<std::string> case_folders = added_.case_folders();
  if (case_folders.empty()) return 0;
  const OpenFile turn = lock_folder(folder_);
  writing_in(folder_, [&] {
    require_room();
    Manifest all(folder_);
    all.take(added_);
    all.write(draft_);
    for (const std::string& case_folder : case_folders) {
      std::filesystem::create_directories((folder_ / case_folder).parent_path());
      std::filesystem::remove_all(folder_ / case_folder);
      std::filesystem::rename(draft_ / case_folder, folder_ / case_folder);
    }
    for (const auto& file : std::filesystem::directory_iterator(draft_)) {
      if (file.is_regular_file()) std::filesystem::rename(file, folder_ / file.path().filename());
    }
  });
  return case_folders.size();
}

}  // namespace opvet
