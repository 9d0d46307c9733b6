#include "run/runner/results_in_order.hpp"

#include <mutex>

namespace opvet {

void add_results(Report& report, const CaseRunner& runner, Observer& observer, std::size_t count,
                 const std::function<CaseResult(std::size_t)>& result) {
  std::vector<std::optional<CaseResult>> results(count);
  std::mutex observing;
  observer.started(count);
  report.complete = runner.for_each(count, [&](std::size_t number) {
    CaseResult made = result(number);
    if (observer.interrupted()) return;
    const std::scoped_lock lock(observing);
    observer.finished(results[number].emplace(std::move(made)));
  });
  for (std::optional<CaseResult>& made : results) {
    if (made) report.results.push_back(std::move(*made));
  }
}

}  // namespace opvet
