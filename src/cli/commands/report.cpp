#include "cli/commands/commands.hpp"
#include "cli/output/outcome.hpp"
#include "report/merge.hpp"

namespace opvet {

int report_command(const Arguments& arguments) {
  std::vector<ReportFile> files;
  files.reserve(arguments.paths.size());
  for (const auto& path : arguments.paths) files.push_back({path.string(), read_report(path)});
  const Report merged = merge_reports(std::move(files));
  return Outcome(arguments).conclude(merged);
}

}  // namespace opvet
