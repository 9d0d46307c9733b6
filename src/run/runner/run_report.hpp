#pragma once

#include "run/runner/case_runner.hpp"

// What a report says of a run, beside its results: the devices and options, notes, and the commands that rerun a case.
namespace opvet {

// With the seed, strictness and devices, and no results.
Report empty_report(const CaseRunner& runner, std::string command);
// For a report that has its results.
void add_notes(const CaseRunner& runner, Report& report);

// The words that rerun case `id` of a spec file on the device.
std::vector<std::string> rerun_words(const CaseRunner& runner, const std::filesystem::path& spec, const std::string& id,
                                     std::size_t device);
// Adds those of the run's options that a rerun of any command needs.
void add_option_words(const CaseRunner& runner, std::vector<std::string>& words, std::size_t device);

}  // namespace opvet
