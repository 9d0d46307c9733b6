#include "cli/options/selection.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "base/text.hpp"
#include "cli/terminal/console.hpp"
#include "spec/read/load.hpp"
#include "store/cases/case_file.hpp"

namespace opvet {
namespace {

bool selects_any(const Selection& selection, std::initializer_list<std::string_view> names) {
  const auto matches = [&](const std::string& glob) {
    return std::ranges::any_of(names, [&](std::string_view name) { return matches_glob(glob, name); });
  };
  return (selection.filters.empty() || std::ranges::any_of(selection.filters, matches)) &&
         std::ranges::none_of(selection.excludes, matches);
}

std::string hint_for(const std::string& filter, const std::vector<Case>& cases) {
  std::vector<std::string> globs;
  for (const Case& one : cases) {
    const std::string name = one.id == one.name ? one.name : one.name + "[*";
    if (filter == one.name || filter == one.suite + "/" + one.name) return fmt::format("; try '{}[*'", filter);
    if (filter == one.suite) return fmt::format("; try '{}/*'", filter);
    if (globs.empty() || globs.back() != name) globs.push_back(name);
  }
  return suggestion(filter, globs);
}

// One mistyped filter among several would otherwise drop its cases unseen.
void warn_of_idle_filters(const std::vector<Case>& cases, const Selection& selection) {
  for (const std::string& filter : selection.filters) {
    const Selection alone{{filter}, {}};
    if (std::ranges::none_of(cases, [&](const Case& one) { return alone.has_case(one.suite, one.id); })) {
      complain(fmt::format("--filter {} matches no case{}", shell_command({filter}), hint_for(filter, cases)));
    }
  }
}

TensorType type_in_file(const std::filesystem::path& path, const std::string& dataset) {
  return read_tensor(path, dataset).tensor.type();
}

}  // namespace

bool matches_glob(std::string_view glob, std::string_view text) {
  const auto next_character = [&](std::size_t at) {
    while (++at < text.size() && continues_character(text[at])) {
    }
    return at;
  };
  // Only the latest * ever needs to take more, so there is no exponential search.
  std::size_t after_star = std::string_view::npos;
  std::size_t star_end = 0;
  std::size_t in_glob = 0;
  for (std::size_t in_text = 0; in_text < text.size();) {
    if (in_glob < glob.size() && glob[in_glob] == '*') {
      after_star = ++in_glob;
      star_end = in_text;
    } else if (in_glob < glob.size() && (glob[in_glob] == '?' || glob[in_glob] == text[in_text])) {
      // A stray continuation byte after a ? belongs to that character in both.
      const bool is_any = glob[in_glob++] == '?' && (in_glob == glob.size() || !continues_character(glob[in_glob]));
      in_text = is_any ? next_character(in_text) : in_text + 1;
    } else if (after_star != std::string_view::npos) {
      in_glob = after_star;
      in_text = ++star_end;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', in_glob) == std::string_view::npos;
}

bool Selection::has_case(const std::string& suite, const std::string& id) const {
  return selects_any(*this, {id, suite + "/" + id});
}

bool Selection::has_dataset(std::string_view path) const {
  const std::size_t start = path.starts_with('/') ? 1 : 0;
  const std::string_view file = path.substr(0, path.find(":/"));  // in a folder, "/a.npz" stands for all its arrays
  return selects_any(*this, {path, path.substr(start), file, file.substr(start)});
}

std::vector<Case> select_cases(const std::vector<std::filesystem::path>& specs, const Selection& selection) {
  std::vector<Case> cases = load_specs(specs, type_in_file);
  if (cases.empty()) throw InputError(fmt::format("nothing selected: there are no cases in {}", specs.at(0).string()));
  warn_of_idle_filters(cases, selection);
  const std::size_t dropped =
      std::erase_if(cases, [&](const Case& one) { return !selection.has_case(one.suite, one.id); });
  if (cases.empty()) {
    throw InputError(fmt::format("nothing selected out of {} cases; `opvet list` prints their ids", dropped));
  }
  return cases;
}

}  // namespace opvet
