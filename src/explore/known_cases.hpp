#pragma once

#include <filesystem>
#include <map>

#include "result/result.hpp"

namespace opvet {

// The failing cases that an earlier report has stored. Each runs again in place of the case that now has its id.
struct KnownCases {
  KnownCases() = default;
  KnownCases(std::filesystem::path path, const Report& earlier) : report(std::move(path)) {
    for (const CaseResult& result : earlier.results) {
      if (is_failure(result.status) && !result.choices.empty())
        choices.try_emplace({result.suite, result.id}, result.choices);
    }
  }

  const StoredChoices* find(const std::string& suite, const std::string& id) const {
    const auto found = choices.find({suite, id});
    return found == choices.end() ? nullptr : &found->second;
  }

  std::filesystem::path report;
  std::map<std::pair<std::string, std::string>, StoredChoices> choices;  // by suite and id
};

}  // namespace opvet
