#pragma once

#include "cli/serve/caller.hpp"
#include "explore/explore.hpp"

namespace opvet {

// The caller learns from the loader which of its cases a worker is for, and whether that is only tried out.
RunOptions options_for(std::size_t number, RunOptions options, bool is_trial = false);

// Those that the stage has with the caller's own strides.
void mark_placed_inputs(Case& spec, const Message& stage);

inline bool fails_check(const CaseResult& result) { return result.kind && !is_limit(*result.kind); }

// The variants of a check. The first case has the caller's arguments. Each further one has something that the caller
// has left out, and is tried once to see whether the kernel answers for that.
Report judge_variants(std::vector<Case> cases, const Message& request, const RunOptions& run,
                      const ExploreOptions& options, Observer& observer);

}  // namespace opvet
