#pragma once

#include <filesystem>

#include "cli/options/arguments.hpp"
#include "report/known.hpp"

// All of it throws InputError.
namespace opvet {

Report read_report(const std::filesystem::path& path);

// For a command that ends without reports. Those that an earlier run left at its paths would look like its own, so
// each is renamed to PATH.stale. It throws nothing.
void set_earlier_reports_aside(const Arguments& arguments);

// The files that --json, --junit, --html and --markdown name.
class ReportFiles {
 public:
  // Makes their folders, and refuses a path that cannot be written, or whose report would replace an input or another.
  ReportFiles(const Arguments& arguments, const std::vector<Case>& cases);

  bool uses_standard_output() const;
  // Writes all that it can, complains of the others, and says whether there were none.
  bool write(const Report& report, const Changes& changes) const;

 private:
  std::map<Format, std::string> paths_;
};

}  // namespace opvet
