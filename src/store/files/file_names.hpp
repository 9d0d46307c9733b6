#pragma once

#include <string>
#include <string_view>

namespace opvet {

// One word of ASCII that any file system takes, a memory card's too. Other bytes become %XX, as in a URL.
std::string file_name_of(std::string_view name);
std::string name_of_file(std::string_view file_name);

// Where a case lies in a folder of cases, as "cases/softmax/rows". A long name is cut, and ends in its hash.
std::string case_folder_of(const std::string& suite, const std::string& id);

}  // namespace opvet
