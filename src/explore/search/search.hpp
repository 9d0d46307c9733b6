#pragma once

#include "explore/search/code_coverage.hpp"
#include "explore/search/mutator.hpp"
#include "explore/shrink/prober.hpp"

namespace opvet::explorer {

// Looks at many more variants of a user's case than can be judged, and gives those that are worth a verdict: where a
// kernel disagrees with the reference and then fails, and where the code takes a branch that no judged case has taken.
// It counts work and not time, so the same seed and code give the same cases.
class Search {
 public:
  struct Find {
    std::string id;
    ExploredCase explored;
  };
  using RunnerOf = std::function<DeviceRunner(std::size_t device)>;

  // The ids of its finds are `id_start` and a number.
  Search(const Subject& subject, std::string id_start, Random random, RunnerOf runner_of);

  // It goes on from where it was, with a budget for so many further `cases`. `judged` are those of them that passed.
  std::vector<Find> run(const std::vector<ExploredCase>& judged, double cases, std::vector<SearchedDevice> devices);

  // Adds how far it has looked, and the code that it never reached.
  void tell(Subject& subject) const;

 private:
  struct Suspect {
    ExploredCase explored;
    std::size_t device;
    Glance::OfKernel seen;
    double weight;
  };
  // Disagreements of one kind have one cause as a rule, such as a reference that rounds too often.
  using SuspectKind = std::tuple<std::size_t, std::size_t, Settings>;
  static SuspectKind kind_of(const Suspect& suspect);

  const CaseRunner& case_runner() const { return runner_of_(0).case_runner; }
  bool is_over() const;
  std::string next_id();
  std::vector<Glance> glances_at(const std::vector<ExploredCase>& cases);
  void start_from(const std::vector<ExploredCase>& judged);
  std::vector<Settings> other_forms(const ExploredCase& own);
  void try_other_forms();
  void judge_best(const std::vector<Suspect>& suspects);
  void run_batch();
  void note_suspects(const ExploredCase& explored, const Glance& glance, std::vector<Suspect>& suspects) const;
  ExploredCase cut_down(const Suspect& suspect);
  void judge(const Suspect& suspect);

  const Subject& subject_;
  std::string id_start_;
  Random random_;
  RunnerOf runner_of_;
  std::vector<SearchedDevice> devices_;
  std::set<std::size_t> failed_devices_;
  std::set<std::pair<std::size_t, FailureKind>> found_kinds_;  // by device
  CodeCoverage coverage_;
  Mutator mutator_;
  ResultForecast forecast_;
  std::vector<ExploredCase> parents_;        // each has reached something new; the user's own first
  std::map<SuspectKind, double> explained_;  // the largest disagreement of each kind that was no failure
  std::vector<Find> finds_;
  Index work_left_ = 0;
  Index work_spent_ = 0;
  double verdicts_left_ = 0;  // for suspects that pass
  bool is_random_ = false;    // a kernel draws its own numbers, so its results are always far from the reference's
  double branch_finds_left_ = 0;
  Index turns_ = 0;
  Index glances_ = 0;
  int ids_ = 0;
};

}  // namespace opvet::explorer
