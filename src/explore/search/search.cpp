#include "explore/search/search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/thread_pool.hpp"
#include "check/sampling/sampled_checks.hpp"
#include "explore/schedule/affordable.hpp"
#include "explore/search/broadcast_forms.hpp"
#include "explore/shrink/kinds.hpp"
#include "explore/shrink/limits.hpp"
#include "explore/subjects/cost_ladder.hpp"

namespace opvet::explorer {
namespace {

// For each case that was asked for: the work of the glances, which is about that of its verdict, and the verdicts on
// suspects that turn out right and on new branches.
constexpr double kWorkPerCase = 1'600'000;
constexpr double kSuspectsPerCase = 0.3;
constexpr double kBranchFindsPerCase = 0.1;
// The mutants of a batch do not depend on each other, so they run at once.
constexpr Index kMutantsPerBatch = 16;
// Stretches are long and so costly. At this rate a kernel with a few thresholds gets all of its stretches.
constexpr Index kTurnsPerStretch = 6;
// Making a mutant takes about so long, and counts even where it gives no case, so that the search ends.
constexpr Index kWorkOfMutant = 2'000;
// The other forms of a call get up to a quarter of the budget, and none where that is too little for so many glances.
constexpr Index kBudgetsPerForms = 4;
constexpr Index kLeastGlancesOfForms = 4;
// The share of the mutants that come from the user's own case, which every kernel takes.
constexpr double kShareFromOwnCase = 0.35;
// After a suspect has passed, one of its kind must disagree so many times as much.
constexpr double kFactorOverExplained = 5;
// Disagreements over this are all alike far off, and the plainer case is then the better suspect.
constexpr double kFarOff = 1000;
// A judged case with more entries is not glanced at, and a suspect is first cut down by up to so many glances.
constexpr Index kMostEntriesOfPlainCase = 30'000;
constexpr int kMostCuts = 24;
// Tiles judge a large case in a few seconds at this cost of its reference.
constexpr Index kMostCostOfSuspect = 8 * kMostCostOfLongCase;
// An axis past this may make a reference's cost explode, as the square of its length does.
constexpr Index kLongestHarmlessAxis = 512;
constexpr Index kFactorOfTrial = 8;

// By a trial with its longest axis cut, so that no call takes all memory before its cost shows.
bool may_explode(const ExploredCase& explored) {
  std::vector<Choice> axes = explored.choices();
  std::erase_if(axes, [](const Choice& choice) {
    return choice.key.kind != ChoiceKind::size &&
           (choice.key.kind != ChoiceKind::pick || choice.openness == Openness::none);
  });
  const auto longest = std::ranges::max_element(axes, {}, &Choice::value);
  const Reference& reference = *explored.subject().reference;
  if (!reference.is_baseline()) return entries_of(explored.graph()) + work_of(explored.graph()) > kMostCostOfLongCase;
  if (longest == axes.end() ||
      (longest->value <= kLongestHarmlessAxis && explored.entries() <= kMostEntriesOfPlainCase))
    return false;
  if (is_known_to_cost_at_most(explored, kMostCostOfSuspect)) return false;
  constexpr Index kLimit = kMostCostOfSuspect / kFactorOfTrial;
  const auto cost_at = [&](Index length) -> double {
    const std::optional<ExploredCase> trial = explored.with_plain_values().with({{longest->key, length}});
    try {
      return static_cast<double>(trial ? reference.plain_cost(trial->realise("", 0), kLimit).value_or(0) : 0);
    } catch (const InputError&) {
      return 0;
    }
  };
  const double cost = cost_at(longest->value / kFactorOfTrial + 1);
  if (cost > kLimit || cost * kFactorOfTrial * kFactorOfTrial <= kMostCostOfSuspect) return cost > kLimit;
  // It grows with each doubling as it did with the last.
  const double growth = cost / std::max(cost_at(longest->value / (2 * kFactorOfTrial) + 1), 1.0);
  return cost * std::pow(growth, std::log2(kFactorOfTrial)) > kMostCostOfSuspect;
}

}  // namespace

Search::Search(const Subject& subject, std::string id_start, Random random, RunnerOf runner_of)
    : subject_(subject), id_start_(std::move(id_start)), random_(random), runner_of_(std::move(runner_of)) {
  const auto has_every_digit = [](const Choice& choice) {
    return choice.key.kind == ChoiceKind::order || choice.key.kind == ChoiceKind::digits ? choice.options.back()
                                                                                         : choice.simplest();
  };
  Settings own = subject.own_sizes();
  own[{ChoiceKind::dtype}] = static_cast<Index>(subject.given_dtype.value());
  if (std::optional<ExploredCase> given = ExploredCase::make(subject, Chooser(own, has_every_digit)))
    parents_.push_back(std::move(*given));
}

std::vector<Search::Find> Search::run(const std::vector<ExploredCase>& judged, double cases,
                                      std::vector<SearchedDevice> devices) {
  devices_ = std::move(devices);
  std::erase_if(devices_, [&](const SearchedDevice& device) { return failed_devices_.contains(device.number); });
  work_left_ += static_cast<Index>(cases * kWorkPerCase);
  verdicts_left_ += cases * kSuspectsPerCase;
  branch_finds_left_ += cases * kBranchFindsPerCase;
  start_from(judged);
  if (turns_ == 0 && !parents_.empty()) try_other_forms();
  while (!is_over() && !parents_.empty()) run_batch();
  return std::exchange(finds_, {});
}

void Search::tell(Subject& subject) const {
  if (glances_ > 0) subject.remarks.push_back(fmt::format("the search ran {} more variants", glances_));
  const std::vector<std::string> unreached = coverage_.unreached();
  subject.unreached.insert(subject.unreached.begin(), unreached.begin(), unreached.end());
}

bool Search::is_over() const { return work_left_ <= 0 || devices_.empty() || runner_of_(0).should_stop(); }

std::string Search::next_id() { return fmt::format("{}{}", id_start_, ++ids_); }

std::vector<Glance> Search::glances_at(const std::vector<ExploredCase>& cases) {
  std::vector<Glance> glances(cases.size());
  std::vector<std::shared_future<Tensors>> inputs;
  inputs.reserve(cases.size());
  for (const ExploredCase& explored : cases)
    inputs.push_back(std::async(std::launch::deferred, [&explored] { return explored.draw_inputs("", 0); }));
  HelperGroup helpers;  // they draw ahead while a device is busy
  for (std::size_t i = 1; i < inputs.size(); ++i) helpers.offer([ahead = inputs[i]] { ahead.wait(); });
  case_runner().for_each(cases.size(), [&](std::size_t i) {
    if (runner_of_(0).should_stop()) return;
    glances[i] = may_explode(cases[i]) ? Glance{.work = cases[i].entries()}
                                       : glance_at(cases[i], inputs[i], devices_, case_runner(), forecast_);
  });
  for (const Glance& glance : glances) {
    if (!glance.results.empty()) forecast_.learn(glance.inputs, glance.results);
    work_left_ -= glance.work;
    work_spent_ += glance.work;
    glances_ += glance.is_taken ? 1 : 0;
  }
  return glances;
}

// They take up to a third of the budget. Their kernels have been compiled already.
void Search::start_from(const std::vector<ExploredCase>& judged) {
  const Index work_of_mutants = work_left_ * 2 / 3;
  for (const ExploredCase& explored : judged) {
    if (is_over() || work_left_ < work_of_mutants) return;
    if (explored.entries() > kMostEntriesOfPlainCase && !explored.is_as_given()) continue;
    const Glance glance = glances_at({explored}).front();
    if (coverage_.add(glance).has_path) parents_.push_back(explored);
    coverage_.count_as_judged(glance);
  }
}

// A kernel that reads memory itself might write outside a tensor of another shape, so it gets no broadcasts.
std::vector<Settings> Search::other_forms(const ExploredCase& own) {
  std::vector<Settings> forms = subject_.stand_ins;
  const auto is_traced = [&](const SearchedDevice& device) {
    const ExploredCase forward = own.with({{{ChoiceKind::order}, 0}}).value_or(own);
    return subject_.reference->has_traced_kernel(forward.realise("", 0), device.number);
  };
  if (subject_.broadcasts.empty() || !std::ranges::all_of(devices_, is_traced)) return forms;
  const auto reply = [&](const Settings& form) {
    const std::optional<ExploredCase> explored = own.with(form);
    const Glance glance = explored ? glances_at({*explored}).front() : Glance();
    const auto agrees = [](const Glance::OfKernel& kernel) { return kernel.has_answered && kernel.disagreement <= 1; };
    return glance.kernels.empty()                        ? FormReply::reference_refuses
           : std::ranges::all_of(glance.kernels, agrees) ? FormReply::kernels_agree
                                                         : FormReply::kernels_do_not;
  };
  for (const BroadcastInput& input : subject_.broadcasts)
    std::ranges::move(broadcast_forms(input, reply), std::back_inserter(forms));
  return forms;
}

// Each is tried once, at the sizes of the user's case.
void Search::try_other_forms() {
  if (is_over() || coverage_.has_launches() || (subject_.stand_ins.empty() && subject_.broadcasts.empty())) return;
  ExploredCase own = parents_[0].with({{kValueStream, 1}}).value_or(parents_[0]);
  while (own.entries() > kMostEntriesOfPlainCase) {
    std::optional<ExploredCase> smaller = with_an_axis_halved(own, /*keeps_longest=*/false);
    if (!smaller) return;
    own = std::move(*smaller);
  }
  const Index work_of_mutants = work_left_ - work_left_ / kBudgetsPerForms;
  const Glance plain = glances_at({own}).front();
  if (!plain.is_taken || plain.work * kLeastGlancesOfForms > work_left_ - work_of_mutants) return;
  std::vector<Suspect> suspects;
  for (const Settings& form : other_forms(own)) {
    const std::optional<ExploredCase> explored = own.with(form);
    if (!explored || is_over() || work_left_ < work_of_mutants) continue;
    const Glance glance = glances_at({*explored}).front();
    coverage_.add(glance);
    note_suspects(*explored, glance, suspects);
  }
  judge_best(suspects);
}

void Search::run_batch() {
  std::vector<Mutator::Mutant> mutants;
  std::vector<ExploredCase> cases;
  // A kernel whose calls are costly gets smaller batches, so that the last one does not overrun the budget.
  const Index work_of_glance = glances_ > 0 ? std::max<Index>(work_spent_ / glances_, 1) : work_left_;
  for (Index left = std::clamp<Index>(work_left_ / work_of_glance, 1, kMutantsPerBatch); left > 0; --left) {
    Random random = random_.fork(turns_);
    const Index parent = random.uniform() < kShareFromOwnCase ? 0 : random.integer(0, std::ssize(parents_) - 1);
    work_left_ -= kWorkOfMutant;
    std::optional<Mutator::Mutant> mutant;
    if (turns_ % kTurnsPerStretch == 0)
      mutant = mutator_.next_stretch(parents_[0], coverage_.numbers(), random.fork("mutant"));
    if (!mutant) mutant = mutator_.mutate(parents_[parent], coverage_.numbers(), turns_, random.fork("mutant"));
    ++turns_;
    if (mutant) {
      cases.push_back(mutant->explored);
      mutants.push_back(std::move(*mutant));
    }
  }
  const std::vector<Glance> glances = glances_at(cases);
  std::vector<Suspect> suspects;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    mutator_.count_in(mutants[i], glances[i].is_taken);
    const CodeCoverage::News news = coverage_.add(glances[i]);
    work_left_ -= news.work;
    if (news.has_path) parents_.push_back(cases[i]);
    if (news.has_goal && branch_finds_left_ >= 1 && is_affordable(cases[i])) {
      --branch_finds_left_;
      coverage_.count_as_judged(glances[i]);
      finds_.push_back({next_id(), cases[i]});
    }
    note_suspects(cases[i], glances[i], suspects);
  }
  judge_best(suspects);
}

// Only the best of a batch is judged, so that early suspects leave verdicts for later ones.
void Search::judge_best(const std::vector<Suspect>& suspects) {
  const auto best = std::ranges::max_element(suspects, {}, &Suspect::weight);
  if (best == suspects.end()) return;
  const bool is_surely_wrong = is_random_ ? std::isinf(best->seen.disagreement) : best->weight >= kFarOff;
  if (verdicts_left_ >= 1 || is_surely_wrong) judge(*best);
}

Search::SuspectKind Search::kind_of(const Suspect& suspect) {
  Settings values = suspect.explored.settings();
  std::erase_if(values, [](const auto& setting) { return setting.first.kind != ChoiceKind::values; });
  return {suspect.device, suspect.seen.result, values};
}

void Search::note_suspects(const ExploredCase& explored, const Glance& glance, std::vector<Suspect>& suspects) const {
  for (std::size_t i = 0; i < glance.kernels.size(); ++i) {
    Suspect suspect{explored, devices_[i].number, glance.kernels[i]};
    const SuspectKind kind = kind_of(suspect);
    const double apart = suspect.seen.disagreement;
    if (apart <= 1 || (explained_.contains(kind) && apart <= kFactorOverExplained * explained_.at(kind))) continue;
    // Right kernels disagree where terms cancel, which unusual values bring about and few entries do not even out.
    const auto unusual =
        std::ranges::count_if(std::get<Settings>(kind), [](const auto& one) { return one.second != 0; });
    suspect.weight = std::min(apart, kFarOff) / std::pow(kFactorOverExplained, std::min<Index>(unusual, 2));
    suspects.push_back(std::move(suspect));
  }
}

// Shrinking judges each case that it tries, and so gets through few large ones.
ExploredCase Search::cut_down(const Suspect& suspect) {
  ExploredCase best = suspect.explored;
  const auto place = std::ranges::find(devices_, suspect.device, &SearchedDevice::number) - devices_.begin();
  std::vector<Choice> axes = best.choices();
  std::erase_if(axes, [](const Choice& choice) { return choice.key.kind != ChoiceKind::size; });
  int cuts = 0;
  for (const Choice& axis : axes) {
    for (Index length = axis.value; length > 1 && best.entries() > kMostEntriesOfPlainCase && cuts++ < kMostCuts;) {
      length = (length + 1) / 2;
      const std::optional<ExploredCase> shorter = best.with({{axis.key, length}});
      const Glance glance = shorter ? glances_at({*shorter}).front() : Glance();
      if (glance.kernels.empty() ||
          glance.kernels[place].disagreement < std::max(1.0, std::min(suspect.seen.disagreement, kFarOff) / 2))
        break;
      best = shorter.value();
    }
  }
  return best;
}

void Search::judge(const Suspect& suspect) {
  const DeviceRunner runner = runner_of_(suspect.device);
  const ExploredCase explored = suspect.seen.has_ended_call ? suspect.explored : cut_down(suspect);
  explained_[kind_of(suspect)] = suspect.seen.disagreement;
  if (!is_affordable(explored, kMostCostOfSuspect) || runner.should_stop()) return;
  --verdicts_left_;
  const std::string id = next_id();
  const CaseResult result = runner.judge(explored, id, runner.options.timeout);
  is_random_ |= is_sampled(result.checks);
  if (!fails_beyond_limits(result)) return;
  const FailureKind kind = diagnose(explored, result, runner).kind;
  if (found_kinds_.emplace(suspect.device, kind).second) finds_.push_back({id, explored});
  if (is_limit(kind)) return;
  // Nearly every further suspect would be the same fault.
  failed_devices_.insert(suspect.device);
  std::erase_if(devices_, [&](const SearchedDevice& device) { return device.number == suspect.device; });
}

}  // namespace opvet::explorer
