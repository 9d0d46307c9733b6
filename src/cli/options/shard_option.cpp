#include "cli/options/shard_option.hpp"

#include <fmt/format.h>

#include <climits>
#include <cstdlib>

#include "base/error.hpp"
#include "base/random.hpp"
#include "cli/options/numbers.hpp"
#include "report/json_report.hpp"

namespace opvet {
namespace {

// One of `count` workers.
struct Place {
  Index rank = 0;
  Index count = 1;
};

std::string_view variable(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? "" : text;
}

bool is_set(const char* name) { return !variable(name).empty(); }

Index number_in(const char* name, Index least, Index most) {
  if (!is_set(name)) throw InputError(fmt::format("--shard auto needs {}, which is not set", name));
  return static_cast<Index>(parse_whole(fmt::format("--shard auto: {}", name), variable(name), least, most));
}

Place place_in(const char* index_name, const char* count_name, Index first) {
  const Index count = number_in(count_name, 1, kMostShards);
  return {number_in(index_name, first, first + count - 1) - first, count};
}

std::optional<Place> gitlab_job() {
  if (is_set("CI_NODE_INDEX")) return place_in("CI_NODE_INDEX", "CI_NODE_TOTAL", 1);
  if (variable("CI_NODE_TOTAL") == "1") return Place{};  // a job without `parallel`
  return std::nullopt;
}

std::optional<Place> slurm_array_job() {
  if (!is_set("SLURM_ARRAY_TASK_ID")) return std::nullopt;
  const Index first = is_set("SLURM_ARRAY_TASK_MIN") ? number_in("SLURM_ARRAY_TASK_MIN", 0, INT_MAX) : 0;
  const Index step = is_set("SLURM_ARRAY_TASK_STEP") ? number_in("SLURM_ARRAY_TASK_STEP", 1, INT_MAX) : 1;
  const Index count = number_in("SLURM_ARRAY_TASK_COUNT", 1, kMostShards);
  const Index last = first + (count - 1) * step;
  const bool has_gaps = is_set("SLURM_ARRAY_TASK_MAX") && number_in("SLURM_ARRAY_TASK_MAX", 0, INT_MAX) != last;
  if (has_gaps || (number_in("SLURM_ARRAY_TASK_ID", first, last) - first) % step != 0) {
    throw InputError("--shard auto needs a Slurm array of evenly spaced indices, as --array=1-8; or give --shard I/N");
  }
  return Place{(number_in("SLURM_ARRAY_TASK_ID", first, last) - first) / step, count};
}

// Inside an allocation, mpirun's ranks inherit Slurm's variables, which describe other processes.
std::optional<Place> launched_task() {
  if (is_set("OMPI_COMM_WORLD_RANK")) return place_in("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", 0);
  if (!is_set("SLURM_PROCID")) return std::nullopt;
  // A batch script calls itself task 0 of all, yet runs alone until it calls srun.
  if (variable("ENVIRONMENT") == "BATCH" && !is_set("SLURM_STEP_ID")) return Place{};
  return place_in("SLURM_PROCID", is_set("SLURM_STEP_NUM_TASKS") ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS", 0);
}

// Each level splits the share of the one around it.
Shard shard_from_environment() {
  Place whole;
  bool found = false;
  for (const std::optional<Place>& level : {gitlab_job(), slurm_array_job(), launched_task()}) {
    if (!level) continue;
    whole = {whole.rank * level->count + level->rank, whole.count * level->count};
    found = true;
  }
  if (!found) {
    throw InputError(
        "--shard auto found no scheduler: none of SLURM_PROCID, SLURM_ARRAY_TASK_ID, OMPI_COMM_WORLD_RANK and "
        "CI_NODE_INDEX is set; give --shard I/N");
  }
  if (whole.count > kMostShards) throw InputError(fmt::format("--shard auto: over {} shards", kMostShards));
  return {static_cast<int>(whole.rank + 1), static_cast<int>(whole.count)};
}

}  // namespace

Shard parse_shard(std::string_view text) {
  if (text == "auto") return shard_from_environment();
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) {
    throw InputError(fmt::format("--shard must be I/N, as 1/4, or auto, not \"{}\"", text));
  }
  const auto count = parse_whole("N of --shard I/N", text.substr(slash + 1), 1, kMostShards);
  return {static_cast<int>(parse_whole("I of --shard I/N", text.substr(0, slash), 1, count)), static_cast<int>(count)};
}

std::string with_shard(std::string path, const std::optional<Shard>& shard) {
  constexpr std::string_view kMark = "{shard}";
  for (std::size_t at = path.find(kMark); at != std::string::npos; at = path.find(kMark, at)) {
    path.replace(at, kMark.size(), std::to_string(shard.value_or(Shard{}).index));
  }
  return path;
}

std::string selection_digest(const std::vector<std::string>& names) {
  std::uint64_t sum = 0;
  for (const std::string& name : names) sum += stable_hash(name);
  return fmt::format("{:016x}", sum);
}

Facts::value_type specs_digest(const std::vector<Case>& cases) {
  std::vector<std::string> texts;
  texts.reserve(cases.size());
  for (const Case& one : cases) texts.push_back(one.full_id() + one.json);
  return {"the specs", selection_digest(texts)};
}

}  // namespace opvet
