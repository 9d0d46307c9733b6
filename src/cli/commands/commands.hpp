#pragma once

#include <functional>

#include "cli/options/arguments.hpp"
#include "cli/terminal/exit_status.hpp"

// Each command returns the exit status, or throws InputError.
namespace opvet {

int run_command(const Arguments& arguments);
int record_command(const Arguments& arguments);
int diff_command(const Arguments& arguments);
int explore_command(const Arguments& arguments);
int kernelbench_command(const Arguments& arguments);
int onnx_command(const Arguments& arguments);
int serve_command(const Arguments& arguments);
int list_command(const Arguments& arguments);
int ops_command(const Arguments& arguments);
int devices_command(const Arguments& arguments);
int report_command(const Arguments& arguments);
int init_command(const Arguments& arguments);
int version_command(const Arguments& arguments);
int help_command(const Arguments& arguments);

// `explore`, with a change to its report before that is written.
int explore_and_amend(const Arguments& arguments, const std::function<void(Report&)>& amend);

}  // namespace opvet
