#pragma once

#include "cli/serve/caller.hpp"
#include "result/result.hpp"

namespace opvet {

// Hands the caller a channel, and answers the requests of one `opvet.watch` on it until the caller closes it. See
// src/python/opvet/_watch/judge.py.
Message serve_watch(const Facts& versions);

}  // namespace opvet
