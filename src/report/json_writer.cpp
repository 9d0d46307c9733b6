#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "report/json_report.hpp"

namespace opvet {
namespace {

using Written = nlohmann::ordered_json;

Written real_json(double value) {
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
}

// With a float's digits, and not those of the double that holds it.
Written float_json(float value) {
  const std::string digits = fmt::format("{}", value);
  double shortest = value;
  std::from_chars(digits.data(), digits.data() + digits.size(), shortest);
  return real_json(shortest);
}

void put_text(Written& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text;
}

Written mismatch_json(const Mismatch& entry) {
  Written object;
  object["index"] = entry.index;
  object["actual"] = real_json(entry.actual);
  object["expected"] = real_json(entry.expected);
  object["allowed"] = real_json(entry.allowed);
  return object;
}

void put_evidence(Written& object, const CheckResult& check) {
  if (!check.worst.empty()) object["worst"] = mismatch_json(check.worst[0]);
  for (std::size_t i = 1; i < check.worst.size(); ++i) object["next_worst"].push_back(mismatch_json(check.worst[i]));
  if (!check.histogram.empty()) object["histogram"] = check.histogram;
  if (check.map.ratios.empty()) return;
  Written& map = object["map"];
  map["rows"] = check.map.rows;
  map["columns"] = check.map.columns;
  for (const float ratio : check.map.ratios) map["ratios"].push_back(float_json(ratio));
}

Written check_json(const CheckResult& check) {
  Written object;
  object["check"] = check.check;
  object["status"] = name_of(check.status);
  put_text(object, "tensor", check.tensor);
  put_text(object, "method", check.method);
  put_text(object, "source", check.source);
  object["message"] = check.message;
  put_text(object, "node", check.node);
  if (check.guard != Guard::unknown) object["guard"] = name_of(check.guard);
  if (check.trend) object["trend"] = name_of(*check.trend);
  if (check.entries > 0 || !check.shape.empty()) object["shape"] = check.shape;
  if (check.entries > 0) object["entries"] = check.entries;
  object["mismatches"] = check.mismatches;
  if (check.undecided > 0) object["undecided"] = check.undecided;
  for (std::size_t reason = 0; reason < kUndecidedNames.size(); ++reason) {
    if (const Index count = check.undecided_by.by_reason.at(reason); count > 0)
      object["undecided_by"][std::string(kUndecidedNames.at(reason))] = count;
  }
  if (check.ratio) object["ratio"] = real_json(*check.ratio);
  if (check.ulp) object["ulp"] = real_json(*check.ulp);
  if (check.resolution) object["resolution"] = real_json(*check.resolution);
  put_evidence(object, check);
  return object;
}

Written result_json(const CaseResult& result) {
  Written object;
  object["suite"] = result.suite;
  object["case"] = result.id;
  object["op"] = result.op;
  put_text(object, "dtype", result.dtype);
  object["device"] = result.device;
  object["status"] = name_of(result.status);
  object["seconds"] = real_json(result.seconds);
  put_text(object, "message", result.message);
  if (result.place > 0) object["place"] = result.place;
  if (!result.rerun.empty()) {
    object["rerun"] = shell_command(result.rerun);
    object["rerun_words"] = result.rerun;
  }
  if (!result.choices.empty()) object["choices"] = result.choices;
  put_text(object, "repro", result.repro);
  put_text(object, "smallest", result.smallest);
  if (!result.needs.empty()) object["needs"] = result.needs;
  for (const CheckResult& check : result.as_found) object["as_found"].push_back(check_json(check));
  put_text(object, "duplicate_of", result.duplicate_of);
  if (result.kind) object["kind"] = name_of(*result.kind);
  put_text(object, "matches", result.matches);
  put_text(object, "contract", result.promises);
  put_text(object, "advice", result.advice);
  if (result.is_xfail) object["xfail"] = true;
  Written& checks = object["checks"] = Written::array();
  for (const CheckResult& check : result.checks) checks.push_back(check_json(check));
  return object;
}

Written keys_json(const std::vector<ResultKey>& keys) {
  Written list = Written::array();
  for (const auto& [suite, id, device] : keys) list.push_back({{"suite", suite}, {"case", id}, {"device", device}});
  return list;
}

Written changes_json(const Changes& changes) {
  return {{"new", keys_json(changes.added)},
          {"fixed", keys_json(changes.fixed)},
          {"vanished", keys_json(changes.vanished)},
          {"known", keys_json({changes.known.begin(), changes.known.end()})}};
}

void put_findings(Written& object, const char* key, const std::vector<const CaseResult*>& findings) {
  for (const CaseResult* finding : findings) {
    object[key].push_back({{"kind", name_of(finding->kind.value())},
                           {"suite", finding->suite},
                           {"case", finding->id},
                           {"device", finding->device}});
  }
}

Written heading_json(const Report& report) {
  Written object;
  object["version"] = kReportVersion;
  const Counts counts(report.results);
  for (std::size_t i = 0; i < kStatusNames.size(); ++i) {
    object["summary"][std::string(kStatusNames[i])] = counts.of(static_cast<Status>(i));
  }
  put_findings(object, "findings", findings_of(report));
  put_findings(object, "limits", limits_of(report));
  object["command"] = report.command;
  object["seed"] = report.seed;
  if (report.edition > 0) object["edition"] = report.edition;
  object["strict"] = report.strict;
  object["complete"] = report.complete;
  if (const auto& shard = report.shard) {
    object["shard"] = {{"index", shard->index}, {"count", shard->count}, {"selection", shard->selection}};
  }
  for (const auto& [name, value] : report.made_with) object["made_with"][name] = value;
  for (const auto& [check, count] : skipped_checks(report)) object["skipped_checks"][check] = count;
  object["versions"] = Written::object();
  for (const auto& [name, version] : report.versions) object["versions"][name] = version;
  object["devices"] = Written::array();
  for (const DeviceDescription& device : report.devices) {
    object["devices"].push_back(
        {{"name", device.name}, {"description", device.description}, {"built_in", device.built_in}});
  }
  object["notes"] = report.notes;
  if (!report.never_reached.empty()) object["never_reached"] = report.never_reached;
  if (!report.not_traced.empty()) object["not_traced"] = report.not_traced;
  return object;
}

// ASCII only, so that no control character is raw and no reader has to guess the encoding.
std::string dumped(const Written& value) { return value.dump(-1, ' ', true, Written::error_handler_t::replace); }

}  // namespace

std::string to_json(const Report& report, const Changes& changes) {
  Written heading = heading_json(report);
  if (changes.compared) heading["changes"] = changes_json(changes);
  std::string text = "{\n";
  for (const auto& item : heading.items()) text += fmt::format(" \"{}\": {},\n", item.key(), dumped(item.value()));
  text += " \"results\": [";
  for (const CaseResult& result : report.results) {
    text += &result == report.results.data() ? "\n  " : ",\n  ";
    text += dumped(result_json(result));
  }
  return text + "\n ]\n}\n";
}

}  // namespace opvet
