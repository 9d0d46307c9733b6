#include "report/html.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "report/json_report.hpp"
#include "report/terminal.hpp"
#include "tensor/dtype.hpp"

namespace opvet {
namespace {

constexpr std::string_view kPage =
#include "page.inc"
    ;

// Each cell takes the worst of the 2 × 2 cells that it replaces.
ErrorMap halved(const ErrorMap& map) {
  ErrorMap half{(map.rows + 1) / 2, (map.columns + 1) / 2};
  half.ratios.resize(half.rows * half.columns);
  for (Index cell = 0; cell < std::ssize(map.ratios); ++cell) {
    float& worst = half.ratios[cell / map.columns / 2 * half.columns + cell % map.columns / 2];
    if (std::isnan(map.ratios[cell]) || map.ratios[cell] > worst) worst = map.ratios[cell];
  }
  return half;
}

// Thousands of full heat maps would make the page slow to open, so all but the first share a budget of cells.
Report with_smaller_maps(Report report) {
  constexpr std::size_t kFullMaps = 100;
  constexpr std::size_t kSharedCells = 1'000'000;
  constexpr std::size_t kLeastCells = 48;
  std::vector<ErrorMap*> maps;
  for (CaseResult& result : report.results) {
    for (CheckResult& check : result.checks) {
      if (!check.map.ratios.empty()) maps.push_back(&check.map);
    }
  }
  for (std::size_t i = kFullMaps; i < maps.size(); ++i) {
    while (maps[i]->ratios.size() > std::max(kLeastCells, kSharedCells / maps.size())) *maps[i] = halved(*maps[i]);
  }
  return report;
}

// Without a "<", nothing in it can end the script element.
std::string script_data(const std::string& json) {
  std::string data;
  for (const char& c : json) data += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  return data;
}

}  // namespace

std::string to_html(const Report& report, const Changes& changes) {
  constexpr std::size_t kMostPlainBytes = 200'000;
  const std::string counts = Counts(report.results).line();
  const std::pair<std::string_view, std::string> slots[] = {
      {"{{counts}}", counts},
      {"{{plain}}", with_entities(counts + "\n\n" + clipped(to_terminal(report, changes, {}), kMostPlainBytes))},
      {"{{data}}", script_data(to_json(with_smaller_maps(report), changes))},
      {"{{dtypes}}", fmt::format("{}", fmt::join(dtype_names(), " "))}};
  std::string page;
  std::string_view rest = kPage;
  for (const auto& [mark, text] : slots) {
    const std::size_t at = rest.find(mark);
    page.append(rest.substr(0, at)).append(text);
    rest.remove_prefix(at + mark.size());
  }
  return page.append(rest);
}

}  // namespace opvet
