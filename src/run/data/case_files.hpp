#pragma once

#include <map>
#include <mutex>

#include "run/data/provenance.hpp"
#include "spec/case.hpp"
#include "store/cases/case_file.hpp"

namespace opvet {

// Reference files and recordings, each opened once. Safe from any thread; all of it throws InputError.
class CaseFiles {
 public:
  // The case's group, whose names are all the case's own; nothing where the file has none.
  std::optional<StoredCase> read(const std::filesystem::path& path, const Case& spec, FileUse use);

  // What the spec's reference file has for the case. A case that `is_run` and compares values needs a group there.
  std::optional<StoredCase> reference_of(const Case& spec, bool is_run);

  void open(const std::filesystem::path& path) { file(path); }

 private:
  std::shared_ptr<const CaseSource> file(const std::filesystem::path& path);

  std::mutex mutex_;
  std::map<std::filesystem::path, std::shared_ptr<const CaseSource>> files_;
};

// As "specs/loss.json: /cases/2/attrs: MESSAGE (case wide[dtype=float16])".
[[noreturn]] void refuse_case(const Case& spec, const std::string& place, const std::string& message);

}  // namespace opvet
