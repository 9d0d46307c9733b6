#pragma once

#include <string>
#include <utility>
#include <vector>

namespace opvet {

// opvet and the libraries in this process. Those of a worker are in its device's description.
std::vector<std::pair<std::string, std::string>> library_versions();

}  // namespace opvet
