#pragma once

#include "cli/arguments.hpp"

// Each command returns the exit status, or throws InputError.
namespace opvet {

inline constexpr int kExitPassed = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitUnable = 2;
inline constexpr int kExitInterrupted = 130;

int run_command(const Arguments& arguments);
int record_command(const Arguments& arguments);
int diff_command(const Arguments& arguments);
int explore_command(const Arguments& arguments);
int list_command(const Arguments& arguments);
int ops_command(const Arguments& arguments);
int devices_command(const Arguments& arguments);
int report_command(const Arguments& arguments);
int init_command(const Arguments& arguments);
int version_command(const Arguments& arguments);
int help_command(const Arguments& arguments);

// opvet and the libraries in this process. Those of a worker are in its device's description.
std::vector<std::pair<std::string, std::string>> library_versions();

}  // namespace opvet
