#pragma once

#include <functional>

#include "cli/output/report_files.hpp"

namespace opvet {

// Turns a command's results into its reports, its terminal text and its exit status.
class Outcome {
 public:
  // Reads --known and checks the report paths, so that no work is done in vain. Throws InputError.
  explicit Outcome(const Arguments& arguments, const std::vector<Case>& cases = {});

  // Does the work with progress shown and Ctrl-C caught, and then concludes.
  int follow(const std::function<Report(Observer&)>& work) const;
  int conclude(const Report& report) const;
  const std::optional<Report>& known() const { return earlier_; }

 private:
  const Arguments& arguments_;
  std::optional<Report> earlier_;
  ReportFiles files_;
};

}  // namespace opvet
