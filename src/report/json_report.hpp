#pragma once

#include <string>
#include <string_view>

#include "report/known.hpp"

namespace opvet {

inline constexpr int kReportVersion = 1;
inline constexpr int kMostShards = 1'000'000;

// One line a result, so that an edit or a diff of the file is by case.
std::string to_json(const Report& report, const Changes& changes = {});

// Keys that it does not know are passed over. Throws InputError, as "PATH: /json/pointer: what is wrong".
Report parse_report(std::string_view text, const std::string& path);

}  // namespace opvet
