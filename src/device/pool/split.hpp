#pragma once

#include <string>

#include "device/pool/worker_pool.hpp"

namespace opvet {

// Answers the request on `own`, helped by the pool's idle workers where the work is worth it. Directions are
// independent, so the result does not depend on how they were shared out. `graph` is the request's, prepared.
Differences split_differences(WorkerPool& pool, RemoteWorker& own, const DifferenceRequest& request,
                              const std::string& graph, TimeLimits limits);

}  // namespace opvet
