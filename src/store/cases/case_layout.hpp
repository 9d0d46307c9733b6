#pragma once

#include "store/arrays/hdf5.hpp"
#include "store/cases/case_parts.hpp"

// Where cases and their parts lie in a file, for its reader and its writer.
namespace opvet::hdf5 {

inline constexpr const char* kSeedAttribute = "opvet_seed";
inline constexpr const char* kDeviceAttribute = "opvet_device";
inline constexpr const char* kArithmeticAttribute = "opvet_arithmetic";
inline constexpr const char* kSuiteAttribute = "opvet_suite";
inline constexpr const char* kMadeFromAttribute = "opvet_made_from";  // rows of name and value
inline constexpr const char* kFailuresAttribute = "opvet_failures";   // rows of stage, fault and message

// A link's name cannot be "." or hold "/" or a zero. These become %2E, %2F and %00, and a "%" that would read as
// one of them becomes %25.
std::string escape_name(std::string_view name);
std::string unescape_name(std::string_view name);

// Whether this is a group with a part of a case in it.
bool holds_parts(const Object& object);
// The group of a case within one parent: under its escaped id, or where h5py puts an id with "/".
std::optional<Object> find_case_in(const Object& parent, const std::string& id);
// The group at /SUITE/ID or else /ID.
std::optional<Object> find_case(const Object& root, const std::string& suite, const std::string& id);

}  // namespace opvet::hdf5
