// A device for one case, which holds a worker of the pool and limits its time.
#include <algorithm>

#include "device/pool/split.hpp"
#include "device/pool/worker_pool.hpp"

namespace opvet {
namespace {

// The time of a shorter call is mostly that of its round trip, which differences in the worker do not pay.
constexpr double kLeastTellingCallSeconds = 0.002;

class Session : public Device {
 public:
  Session(WorkerPool& pool, double timeout)
      : pool_(pool), lease_(pool.lease()), timeout_(timeout), seconds_left_(timeout) {}

  Tensors run(const Graph& graph, const Tensors& inputs) override {
    const std::string prepared = pool_.kernels().prepare(graph);
    RemoteWorker& worker = lease_->worker();
    const double start = monotonic_seconds();
    Tensors results = watched(worker, graph, inputs, [&] { return worker.run(prepared, inputs, timeout_, seed_); });
    const double seconds = monotonic_seconds() - start;
    fastest_call_ = std::min(fastest_call_.value_or(seconds), seconds);
    return results;
  }

  Differences differences(const DifferenceRequest& request) override {
    const std::string prepared = pool_.kernels().prepare(request.graph);
    RemoteWorker& worker = lease_->worker();
    const auto split = [&](TimeLimits limits) {
      return watched(worker, request.graph, request.inputs,
                     [&] { return split_differences(pool_, worker, request, prepared, limits); });
    };
    if (!request.may_give_up) return split({timeout_});
    if (least_seconds_of(request) >= seconds_left_) throw OutOfTime();
    const double give_up_at = monotonic_seconds() + std::exchange(seconds_left_, 0);
    Differences differences = split({timeout_, give_up_at});
    seconds_left_ = give_up_at - monotonic_seconds();
    return differences;
  }

  Trace trace(const Graph& graph, const Tensors& inputs, bool needs_gradient) override {
    RemoteWorker& worker = lease_->worker();
    return watched(worker, graph, inputs,
                   [&] { return worker.trace(pool_.kernels().prepare(graph), inputs, needs_gradient, timeout_); });
  }

  Index cost(const Graph& graph, const Tensors& inputs, Index limit) override {
    RemoteWorker& worker = lease_->worker();
    return watched(worker, graph, inputs,
                   [&] { return worker.cost(pool_.kernels().prepare(graph), inputs, limit, timeout_); });
  }

  Observation observe(const Graph& graph, const Tensors& inputs, Index limit) override {
    RemoteWorker& worker = lease_->worker();
    return watched(worker, graph, inputs,
                   [&] { return worker.observe(pool_.kernels().prepare(graph), inputs, limit, timeout_); });
  }

  void reseed(int seed) override { seed_ = seed; }

  bool restart() override {
    RemoteWorker& worker = lease_->worker();
    if (worker.is_host_itself()) return false;
    worker.kill();
    return true;
  }

 private:
  // A host that lives clears the kernel's name before it replies or leaves.
  template <class Call>
  std::invoke_result_t<Call> watched(const RemoteWorker& worker, const Graph& graph, const Tensors& inputs,
                                     Call call) const {
    try {
      return call();
    } catch (const DeviceFailure&) {
      const std::string kernel = worker.is_host_itself() ? worker.running_kernel() : "";
      if (!kernel.empty()) pool_.address().host->report_death(kernel, graph, inputs);
      throw;
    }
  }

  // 0 where nothing tells.
  double least_seconds_of(const DifferenceRequest& request) const {
    if (pool_.address().is_built_in() || fastest_call_.value_or(0) < kLeastTellingCallSeconds) return 0;
    const auto calls = static_cast<double>(request.directions.size() * (request.extrapolate ? 4 : 2));
    return calls * fastest_call_.value_or(0) / pool_.most_workers();
  }

  WorkerPool& pool_;
  std::unique_ptr<WorkerLease> lease_;
  double timeout_;
  double seconds_left_;  // for differences that may be given up
  std::optional<double> fastest_call_;
  int seed_ = 0;
};

}  // namespace

std::unique_ptr<Device> WorkerPool::session(double timeout) { return std::make_unique<Session>(*this, timeout); }

}  // namespace opvet
