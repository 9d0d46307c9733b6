#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"
#include "report/json_report.hpp"

namespace opvet {
namespace {

// A value of the document that knows its place. An absent or null one reads as empty, zero or the given default.
class ReportField {
 public:
  ReportField(const nlohmann::json* value, std::string place) : value_(value), place_(std::move(place)) {}

  bool is_present() const { return value_ != nullptr && !value_->is_null(); }

  [[noreturn]] void refuse(std::string_view wanted) const {
    const std::string found = value_ == nullptr         ? "nothing"
                              : value_->is_structured() ? fmt::format("an {}", value_->type_name())
                                                        : clipped(value_->dump(), 60);
    throw InputError(fmt::format("{}: expected {}, found {}", place_, wanted, found));
  }

  ReportField operator[](const std::string& key) const {
    if (is_present() && !value_->is_object()) refuse("an object");
    return {is_present() && value_->contains(key) ? &(*value_)[key] : nullptr, place_ + "/" + key};
  }

  const ReportField& required(std::string_view wanted) const {
    if (!is_present()) refuse(wanted);
    return *this;
  }

  std::vector<std::string> keys() const {
    std::vector<std::string> keys;
    if (!is_present()) return keys;
    if (!value_->is_object()) refuse("an object");
    for (const auto& item : value_->items()) keys.push_back(item.key());
    return keys;
  }

  template <class Read>
  auto list(Read read) const {
    std::vector<std::invoke_result_t<Read, ReportField>> items;
    if (!is_present()) return items;
    if (!value_->is_array()) refuse("a list");
    for (const nlohmann::json& item : *value_) {
      items.push_back(
          std::invoke(read, ReportField(&item, fmt::format("{}/{}", place_, items.size())).required("a value")));
    }
    return items;
  }

  std::string text() const {
    if (is_present() && !value_->is_string()) refuse("a string");
    return is_present() ? value_->get<std::string>() : "";
  }

  bool flag(bool fallback) const {
    if (is_present() && !value_->is_boolean()) refuse("true or false");
    return is_present() ? value_->get<bool>() : fallback;
  }

  std::uint64_t whole(std::uint64_t least, std::uint64_t most) const {
    if (!is_present() && least == 0) return 0;
    if (!is_present() || !value_->is_number_unsigned() || value_->get<std::uint64_t>() < least ||
        value_->get<std::uint64_t>() > most) {
      refuse(fmt::format("a whole number from {} to {}", least, most));
    }
    return value_->get<std::uint64_t>();
  }

  Index count() const { return static_cast<Index>(whole(0, std::numeric_limits<Index>::max())); }
  Index dimension() const { return value_->is_number_integer() && value_->dump() == "-1" ? kUnknown : count(); }

  Index integer() const {
    if (!value_->is_number_integer()) refuse("an integer");
    return value_->get<Index>();
  }

  double real() const {
    if (!is_present()) return 0;
    if (value_->is_number()) return value_->get<double>();
    if (*value_ == "nan") return NAN;
    if (*value_ == "inf") return HUGE_VAL;
    if (*value_ != "-inf") refuse(R"(a number, "nan", "inf" or "-inf")");
    return -HUGE_VAL;
  }

  std::optional<double> optional_real() const { return is_present() ? std::optional(real()) : std::nullopt; }

  Index choice(std::span<const std::string_view> names) const {
    const auto name = std::ranges::find(names, text());
    if (name == names.end()) refuse(fmt::format("one of {}", fmt::join(names, ", ")));
    return name - names.begin();
  }

  Status status() const { return static_cast<Status>(choice(kStatusNames)); }

 private:
  const nlohmann::json* value_;
  std::string place_;
};

// Before parsing, which would spend memory on every level.
void refuse_deep_nesting(std::string_view text, const std::string& path) {
  constexpr int kMostDepth = 32;
  Index depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') in_string = !in_string;
    if (!in_string) depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    if (depth > kMostDepth) throw InputError(fmt::format("{}: nested over {} deep, as no report is", path, kMostDepth));
  }
}

nlohmann::json parse_document(std::string_view text, const std::string& path) {
  refuse_deep_nesting(text, path);
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();  // as "[json.exception.parse_error.101] parse error at line 1..."
    throw InputError(
        fmt::format("{}: not a JSON report: {}", path, clipped(printable(message.substr(message.find(' ') + 1)), 300)));
  }
}

Mismatch read_mismatch(const ReportField& field) {
  return {field["index"].list(&ReportField::dimension), field["actual"].real(), field["expected"].real(),
          field["allowed"].real()};
}

ErrorMap read_map(const ReportField& field) {
  constexpr std::uint64_t kMostCells = 1 << 24;
  if (!field.is_present()) return {};
  ErrorMap map{static_cast<Index>(field["rows"].whole(1, kMostCells)),
               static_cast<Index>(field["columns"].whole(1, kMostCells)),
               field["ratios"].list([](const ReportField& ratio) { return static_cast<float>(ratio.real()); })};
  if (std::ssize(map.ratios) != map.rows * map.columns) field["ratios"].refuse("rows × columns numbers");
  return map;
}

// Reports without the key "guard" have only these words for it.
Guard guard_in_words(std::string_view message) {
  constexpr std::array<std::pair<std::string_view, Guard>, 7> kWords{{{"stale", Guard::stale},
                                                                      {"unrepeatable: ", Guard::unrepeatable},
                                                                      {"layout: ", Guard::layout},
                                                                      {" changed its input ", Guard::changed_input},
                                                                      {" before it wrote them", Guard::read_output},
                                                                      {" unwritten", Guard::unwritten},
                                                                      {" wrote ", Guard::stray_write}}};
  for (const auto& [words, guard] : kWords) {
    if (message.find(words) != std::string_view::npos) return guard;
  }
  return Guard::unknown;
}

CheckResult read_check(const ReportField& field) {
  CheckResult check{.check = field["check"].required("a string").text(),
                    .status = field["status"].status(),
                    .tensor = field["tensor"].text(),
                    .method = field["method"].text(),
                    .source = field["source"].text(),
                    .message = field["message"].text(),
                    .node = field["node"].text(),
                    .shape = field["shape"].list(&ReportField::dimension),
                    .entries = field["entries"].count(),
                    .mismatches = field["mismatches"].count(),
                    .undecided = field["undecided"].count(),
                    .ratio = field["ratio"].optional_real(),
                    .resolution = field["resolution"].optional_real(),
                    .ulp = field["ulp"].optional_real()};
  for (std::size_t reason = 0; field["undecided_by"].is_present() && reason < kUndecidedNames.size(); ++reason)
    check.undecided_by.by_reason.at(reason) = field["undecided_by"][std::string(kUndecidedNames.at(reason))].count();
  if (check.check == "guard")
    check.guard = field["guard"].is_present() ? static_cast<Guard>(field["guard"].choice(kGuardNames))
                                              : guard_in_words(check.message);
  if (field["trend"].is_present()) check.trend = static_cast<Trend>(field["trend"].choice(kTrendNames));
  check.worst = field["next_worst"].list(read_mismatch);
  if (field["worst"].is_present()) check.worst.insert(check.worst.begin(), read_mismatch(field["worst"]));
  check.map = read_map(field["map"]);
  check.histogram = field["histogram"].list(&ReportField::count);
  if (!check.histogram.empty() && check.histogram.size() != kHistogramEdges.size() + 1) {
    field["histogram"].refuse(fmt::format("{} counts", kHistogramEdges.size() + 1));
  }
  return check;
}

// From the quoted line, since only that keeps bytes that are not UTF-8.
std::vector<std::string> read_rerun(const ReportField& field) {
  auto words = shell_words(field.text());
  if (!words) field.refuse("one command of plain or single-quoted words");
  return std::move(*words);
}

CaseResult read_result(const ReportField& field) {
  CaseResult result;
  result.suite = field["suite"].required("a string").text();
  result.id = field["case"].required("a string").text();
  result.op = field["op"].text();
  result.dtype = field["dtype"].text();
  result.device = field["device"].required("a string").text();
  result.status = field["status"].status();
  result.seconds = field["seconds"].real();
  result.message = field["message"].text();
  result.checks = field["checks"].list(read_check);
  result.place = field["place"].count();
  result.rerun = read_rerun(field["rerun"]);
  for (const std::string& name : field["choices"].keys()) result.choices[name] = field["choices"][name].integer();
  result.repro = field["repro"].text();
  result.smallest = field["smallest"].text();
  result.needs = field["needs"].list(&ReportField::text);
  result.as_found = field["as_found"].list(read_check);
  result.duplicate_of = field["duplicate_of"].text();
  if (field["kind"].is_present()) result.kind = static_cast<FailureKind>(field["kind"].choice(kFailureKindNames));
  result.matches = field["matches"].text();
  result.promises = field["contract"].text();
  result.advice = field["advice"].text();
  result.is_xfail = field["xfail"].flag(false);
  return result;
}

DeviceDescription read_device(const ReportField& field) {
  DeviceDescription device;
  device.name = field["name"].required("a string").text();
  device.description = field["description"].text();
  device.built_in = field["built_in"].flag(false);
  return device;
}

Shard read_shard(const ReportField& field) {
  const std::uint64_t count = field["count"].whole(1, kMostShards);
  return {static_cast<int>(field["index"].whole(1, count)), static_cast<int>(count), field["selection"].text()};
}

void require_version(const ReportField& root, const std::string& path) {
  if (!root["version"].is_present() && !root["results"].is_present()) return;
  if (const Index version = root["version"].count(); version > kReportVersion) {
    throw InputError(fmt::format("{}: this report has version {} and this opvet reads version {}; use a later opvet",
                                 path, version, kReportVersion));
  }
  if (root["version"].count() == 0) root["version"].refuse(std::to_string(kReportVersion));
}

}  // namespace

Report parse_report(std::string_view text, const std::string& path) {
  const nlohmann::json document = parse_document(text, path);
  const ReportField root(&document, path + ": ");
  if (document.is_object()) require_version(root, path);
  if (!document.contains("results")) {
    throw InputError(fmt::format("{}: not a report: it has no \"results\"; --json writes reports", path));
  }
  Report report;
  report.command = root["command"].is_present() ? root["command"].text() : "run";
  report.seed = root["seed"].whole(0, std::numeric_limits<std::uint64_t>::max());
  report.edition = root["edition"].count();
  report.strict = root["strict"].flag(false);
  report.complete = root["complete"].flag(true);
  if (root["shard"].is_present()) report.shard = read_shard(root["shard"]);
  for (const auto& name : root["made_with"].keys()) report.made_with.emplace_back(name, root["made_with"][name].text());
  for (const auto& name : root["versions"].keys()) report.versions.emplace_back(name, root["versions"][name].text());
  std::stable_partition(report.versions.begin(), report.versions.end(),
                        [](const auto& version) { return version.first == "opvet"; });
  report.devices = root["devices"].list(read_device);
  report.notes = root["notes"].list(&ReportField::text);
  report.never_reached = root["never_reached"].list(&ReportField::text);
  report.not_traced = root["not_traced"].list(&ReportField::text);
  report.results = root["results"].required("a list").list(read_result);
  return report;
}

}  // namespace opvet
