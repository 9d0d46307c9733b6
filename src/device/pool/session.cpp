// A device for one case, which holds a worker of the pool and counts its time.
#include "device/pool/split.hpp"
#include "device/pool/worker_pool.hpp"

namespace opvet {
namespace {

// Takes the time of one call from what its session has left.
class TimedCall {
 public:
  TimedCall(double& seconds_left, double allowed)
      : seconds_left_(seconds_left), deadline_{monotonic_seconds() + seconds_left, allowed} {}
  TimedCall(const TimedCall&) = delete;
  TimedCall& operator=(const TimedCall&) = delete;
  ~TimedCall() { seconds_left_ = deadline_.at - monotonic_seconds(); }

  Deadline deadline() const { return deadline_; }

 private:
  double& seconds_left_;
  Deadline deadline_;
};

class Session : public Device {
 public:
  Session(WorkerPool& pool, double timeout)
      : pool_(pool), lease_(pool.lease()), timeout_(timeout), seconds_left_(timeout) {}

  Tensors run(const Graph& graph, const Tensors& inputs) override {
    const std::string prepared = pool_.kernels().prepare(graph);
    RemoteWorker& worker = ready_worker();
    const TimedCall call(seconds_left_, timeout_);
    return worker.run(prepared, inputs, call.deadline());
  }

  Differences differences(const DifferenceRequest& request) override {
    const std::string prepared = pool_.kernels().prepare(request.graph);
    RemoteWorker& worker = ready_worker();
    const TimedCall call(seconds_left_, timeout_);
    return split_differences(pool_, worker, request, prepared, call.deadline());
  }

 private:
  RemoteWorker& ready_worker() {
    require_time({monotonic_seconds() + seconds_left_, timeout_});  // before a restart that would be in vain
    return lease_->worker();
  }

  WorkerPool& pool_;
  std::unique_ptr<WorkerLease> lease_;
  double timeout_;
  double seconds_left_;
};

}  // namespace

std::unique_ptr<Device> WorkerPool::session(double timeout) { return std::make_unique<Session>(*this, timeout); }

}  // namespace opvet
