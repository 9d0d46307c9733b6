#pragma once

#include "explore/shrink/prober.hpp"
#include "store/cases/case_folder.hpp"

namespace opvet::explorer {

// Writes cases into a folder in place of running them: their inputs, and specs that refer to those. Throws InputError.
class Exporter {
 public:
  explicit Exporter(const std::filesystem::path& folder) : folder_(folder), writer_(folder, false) {}

  // The case is skipped, as exported or as one that its op refuses. Safe from any thread.
  CaseResult add(const ExploredCase& explored, const std::string& id, Index place, const DeviceRunner& runner);
  // Gives a note for the report.
  std::string commit(RunOptions run);

 private:
  std::filesystem::path folder_;
  CaseFolderWriter writer_;
  std::mutex mutex_;
  std::map<std::string, std::map<Index, std::string>> cases_;  // as JSON, by suite and place
};

}  // namespace opvet::explorer
