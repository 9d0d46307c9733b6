#pragma once

#include <mutex>

#include "store/archives/archive.hpp"
#include "store/cases/case_file.hpp"

namespace opvet {

// Cases in an .npz or in safetensors files, whose arrays are named as the datasets of a CaseFile. A file of one case
// may leave out the case, and "inputs/" and "outputs/" too.
class CaseArchive final : public CaseSource {
 public:
  explicit CaseArchive(const std::filesystem::path& path) : archive_(open_archive(path)) {}

 private:
  std::optional<StoredCase> find(const std::string& suite, const std::string& id,
                                 const DeclaredTypes& declared) const override;

  mutable std::mutex mutex_;
  std::unique_ptr<Archive> archive_;
};

// A folder, or a file of any format that holds arrays by name.
std::unique_ptr<CaseSource> open_cases(const std::filesystem::path& path);

}  // namespace opvet
