#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "result/observer.hpp"
#include "result/result.hpp"
#include "spec/case.hpp"

namespace opvet {

struct DiffOptions {
  // Whether to compare the dataset with this path, as "/layer2/out". Without it, all are compared.
  std::function<bool(const std::string& path)> selects;
  // Without it: exact for integers, and for floats a few roundings of the narrower dtype at the dataset's own scale.
  std::optional<Bound> bound;
};

// Compares two files, folders or single datasets, dataset by dataset; `b` is the reference.
// A result's id is its dataset's path, and the report's notes name the first that differs. The report's `versions`
// are left to the caller. Throws InputError, also where nothing is selected.
Report diff(const std::filesystem::path& a, const std::filesystem::path& b, const DiffOptions& options,
            Observer& observer);

}  // namespace opvet
