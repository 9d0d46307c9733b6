#include "device/pool/split.hpp"

#include <algorithm>

#include "base/thread_pool.hpp"
#include "device/pool/launch.hpp"
#include "graph/op.hpp"

namespace opvet {
namespace {

constexpr double kLeastChunkSeconds = 0.003;  // several times the cost of a thread and a round trip
constexpr double kMostChunkSeconds = 0.5;     // a case that needs a borrowed worker waits for one chunk
constexpr Index kLeastChunk = 4;              // each chunk also sends the inputs

// One graph on one worker.
class BoundWorker : public Device {
 public:
  BoundWorker(RemoteWorker& worker, const std::string& graph, TimeLimits limits)
      : worker_(worker), graph_(graph), limits_(limits) {}

  Tensors run(const Graph& /*graph*/, const Tensors& inputs) override {
    if (monotonic_seconds() >= limits_.give_up_at) throw OutOfTime();
    return worker_.run(graph_, inputs, limits_.call_seconds);
  }

 private:
  RemoteWorker& worker_;
  const std::string& graph_;
  TimeLimits limits_;
};

// A low guess, until a chunk has been timed.
double guess_direction_seconds(const DifferenceRequest& request, bool in_python) {
  const double arithmetic = std::max(1e-9 * entries_of(request.graph), 5e-11 * work_of(request.graph));
  return (request.extrapolate ? 4 : 2) * (arithmetic + (in_python ? 1e-4 : 1e-6));
}

class SharedRequest {
 public:
  SharedRequest(WorkerPool& pool, const DifferenceRequest& request, const std::string& graph, TimeLimits limits)
      : pool_(pool),
        request_(request),
        graph_(graph),
        limits_(limits),
        count_(std::ssize(request.directions)),
        direction_seconds_(guess_direction_seconds(request, runs_in_python(pool.address().kind))) {}

  Differences run(RemoteWorker& own) {
    // Workers of `cuda` share one GPU.
    if (pool_.most_workers() == 1 || pool_.address().kind == DeviceKind::cuda || chunk_size() >= count_) {
      return evaluate(own, request_.directions);
    }
    differences_.resize(count_ * request_.slot_count);
    {
      HelperGroup helpers;
      for (Chunk chunk = claim(); chunk.size > 0; chunk = claim()) {
        ask_for_help(helpers);
        work_on(own, chunk);
      }
    }
    if (failure_) std::rethrow_exception(failure_);
    return std::move(differences_);
  }

 private:
  struct Chunk {
    Index start;
    Index size;
  };

  Differences evaluate(RemoteWorker& worker, Directions directions) const {
    if (!runs_in_python(pool_.address().kind)) return worker.differences(graph_, request_, directions, limits_);
    BoundWorker device(worker, graph_, limits_);
    if (std::ssize(directions) == count_) return differences_by_loop(device, request_);
    return differences_by_loop(device, {.graph = request_.graph,
                                        .inputs = request_.inputs,
                                        .projections = request_.projections,
                                        .slot_count = request_.slot_count,
                                        .directions = {directions.begin(), directions.end()},
                                        .extrapolate = request_.extrapolate});
  }

  // Chunks shrink towards the end, so that the workers finish together.
  Index chunk_size() const {
    const Index workers = pool_.most_workers();
    const Index least = std::max(std::min(kLeastChunk, (count_ + workers - 1) / workers),
                                 static_cast<Index>(kLeastChunkSeconds / direction_seconds_));
    // The first is short, since its time decides whether more workers are worth starting.
    const Index most = next_ == 0 ? 0 : static_cast<Index>(kMostChunkSeconds / direction_seconds_);
    return std::min(count_ - next_, std::max(least, std::min(most, (count_ - next_) / (2 * workers))));
  }

  Chunk claim() {
    const std::lock_guard lock(mutex_);
    const Chunk chunk{next_, failure_ ? 0 : chunk_size()};
    next_ += chunk.size;
    return chunk;
  }

  void work_on(RemoteWorker& worker, Chunk chunk) {
    try {
      const double start = monotonic_seconds();
      const Differences part = evaluate(worker, Directions(request_.directions).subspan(chunk.start, chunk.size));
      if (std::ssize(part) != chunk.size * request_.slot_count) throw std::logic_error("differences went missing");
      std::ranges::copy(part, differences_.begin() + chunk.start * request_.slot_count);
      const std::lock_guard lock(mutex_);
      direction_seconds_ = std::max(1e-9, (monotonic_seconds() - start) / static_cast<double>(chunk.size));
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (failure_ && failed_start_ < chunk.start) return;
      failure_ = std::current_exception();
      failed_start_ = chunk.start;
    }
  }

  void ask_for_help(HelperGroup& helpers) {
    std::unique_lock lock(mutex_);
    const Index left = count_ - next_;
    const double seconds = static_cast<double>(left) * direction_seconds_;
    lock.unlock();
    const Index most = std::min<Index>(left, pool_.most_workers() - 1);
    for (int asked = helping_; asked < most && seconds > asked * kLeastChunkSeconds; ++asked) {
      // A new worker must get at least twice as much work as its start-up costs.
      const bool repays_start = seconds > 2 * (asked + 1) * pool_.start_up_seconds();
      ++helping_;
      helpers.offer([this, repays_start] {
        if (const auto lease = pool_.try_lease(repays_start && !start_failed_)) help(*lease);
        --helping_;
      });
    }
  }

  void help(WorkerLease& lease) {
    try {
      RemoteWorker& worker = lease.worker();
      while (!pool_.is_awaited()) {
        const Chunk chunk = claim();
        if (chunk.size == 0) return;
        work_on(worker, chunk);
      }
    } catch (const std::exception&) {
      start_failed_ = true;  // the others do its share
    }
  }

  WorkerPool& pool_;
  const DifferenceRequest& request_;
  const std::string& graph_;
  TimeLimits limits_;
  Index count_;
  Differences differences_;
  std::atomic<int> helping_ = 0;
  std::atomic<bool> start_failed_ = false;

  std::mutex mutex_;
  Index next_ = 0;
  double direction_seconds_;
  std::exception_ptr failure_;  // of the earliest chunk that failed
  Index failed_start_ = 0;
};

}  // namespace

Differences split_differences(WorkerPool& pool, RemoteWorker& own, const DifferenceRequest& request,
                              const std::string& graph, TimeLimits limits) {
  return SharedRequest(pool, request, graph, limits).run(own);
}

}  // namespace opvet
