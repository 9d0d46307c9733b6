#pragma once

#include <mutex>

#include "store/cases/manifest.hpp"

// Cases as .npy files, for programs that cannot read HDF5. Each case has a folder with the parts of its group in a
// CaseFile. All of it throws InputError and is thread-safe.
namespace opvet {

class CaseFolder final : public CaseSource {
 public:
  explicit CaseFolder(const std::filesystem::path& folder);

 private:
  // Nothing where neither the manifest nor the folder has the case.
  std::optional<StoredCase> find(const std::string& suite, const std::string& id,
                                 const DeclaredTypes& declared) const override;

  std::filesystem::path folder_;
  Manifest manifest_;
};

// Writes into a hidden folder, so that the cases that are there stay as they were until `commit`.
class CaseFolderWriter {
 public:
  // Refuses a folder that holds anything, unless it has a manifest and `may_add` is set.
  CaseFolderWriter(const std::filesystem::path& folder, bool may_add);
  CaseFolderWriter(const CaseFolderWriter&) = delete;
  ~CaseFolderWriter();

  bool has(const std::string& suite, const std::string& id) const;
  // In place of all that the case's folder holds, so that no result outlives its inputs.
  void write(const std::string& id, const StoredCase& stored, const StoredCall& call);
  // Gives the number of cases that were written.
  std::size_t commit();

 private:
  void require_room() const;

  std::filesystem::path folder_;
  bool may_add_;
  bool has_made_folder_ = false;
  std::filesystem::path draft_;
  std::mutex mutex_;
  Manifest added_;
};

}  // namespace opvet
