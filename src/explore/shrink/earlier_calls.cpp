#include "explore/shrink/earlier_calls.hpp"

namespace opvet::explorer {

Case in_new_worker(Case spec, std::vector<Case> earlier) {
  spec.after = std::make_shared<std::vector<Case>>(std::move(earlier));
  return spec;
}

std::vector<Case> calls_needed_before(const Case& failing, const Symptom& symptom, std::span<const RunCase> earlier,
                                      const DeviceRunner& runner) {
  const auto realised = [&](std::span<const RunCase> part) {
    std::vector<Case> cases;
    for (const RunCase& one : part) cases.push_back(one.make().realise(one.id, runner.options.seed));
    return cases;
  };
  const auto fails_after = [&](std::span<const RunCase> part) {
    if (runner.should_stop()) return false;
    const CaseResult result = runner.case_runner.judge(in_new_worker(failing, realised(part)), runner.device);
    return symptom_of(result, runner.options.timeout) == symptom;
  };
  if (earlier.empty() || !fails_after(earlier)) return {};
  // Where neither half is enough, the state takes calls of both, and all stay.
  while (earlier.size() > 1) {
    const std::span first = earlier.first(earlier.size() / 2);
    const std::span second = earlier.subspan(first.size());
    if (fails_after(second)) {
      earlier = second;
    } else if (fails_after(first)) {
      earlier = first;
    } else {
      break;
    }
  }
  return realised(earlier);
}

}  // namespace opvet::explorer
