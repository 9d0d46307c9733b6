#pragma once

#include <map>

#include "explore/known_cases.hpp"
#include "explore/subjects/scalar_hint.hpp"
#include "run/options/options.hpp"

namespace opvet {

struct ExploreOptions {
  std::vector<std::string> ops;  // empty for all that the device has
  std::vector<DType> dtypes;     // likewise
  int cases = 200;               // for each op
  // By id: the given cases that get so many variants of their own, and no share of `cases`. None is over `cases`.
  std::map<std::string, int> extra_cases;
  KnownCases known;
  // For the one case of `opvet.check`. The remembered cases have failed in an earlier run, and come first.
  std::vector<explorer::ScalarHint> hints;
  std::vector<std::string> unreached;  // the arguments that its caller cannot vary
  std::string stream_name;             // as in Steering
  std::vector<StoredChoices> remembered;
  std::optional<double> seconds;     // for the whole run
  std::optional<Index> max_entries;  // of a case's inputs
  bool varies_scalars = true;        // the attributes of given cases that are no sizes
  bool reports_limits = false;       // they do not fail
  bool is_brief = false;             // one finding of each kind is shrunk, and a limit only by a few calls
  std::optional<Shard> shard;
  std::filesystem::path export_folder;  // where there is one, the cases are written there and not run
};

// Makes hard cases, runs them, and shrinks each failure. With `given` cases, from `explore SPEC`, it varies those
// instead of drawing from the catalogue. Fills in all of the report but `shard` and `versions`. Throws InputError.
Report explore(const std::vector<Case>& given, const RunOptions& run, const ExploreOptions& options,
               Observer& observer);

}  // namespace opvet
