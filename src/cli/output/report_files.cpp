#include "cli/output/report_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "cli/options/shard_option.hpp"
#include "cli/terminal/console.hpp"
#include "device/address.hpp"
#include "report/html.hpp"
#include "report/json_report.hpp"
#include "report/junit.hpp"
#include "report/markdown.hpp"
#include "store/archives/archive.hpp"
#include "store/cases/manifest.hpp"
#include "store/files/atomic_file.hpp"

namespace opvet {
namespace {

namespace fs = std::filesystem;

struct Writer {
  const char* option;
  std::string (*render)(const Report&, const Changes&);
  const char* mark;  // near the start of each such report
};

const Writer& writer_of(Format format) {
  static constexpr std::array<Writer, 4> kWriters{{{"--json", to_json, R"("summary": {"passed":)"},
                                                   {"--junit", to_junit, R"(<testsuites name="opvet")"},
                                                   {"--html", to_html, "<title>opvet: "},
                                                   {"--markdown", to_markdown, "## opvet: "}}};
  return kWriters.at(static_cast<std::size_t>(format));
}

std::string contents_of(const fs::path& path) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream || fs::is_directory(path)) {
    throw InputError(fmt::format("{}: cannot read: {}", path.string(), std::strerror(stream ? EISDIR : errno)));
  }
  std::ostringstream text;
  text << stream.rdbuf();
  return std::move(text).str();
}

std::set<fs::path> input_files(const Arguments& arguments, const std::vector<Case>& cases) {
  std::set<fs::path> files;
  for (const fs::path& path : arguments.paths) files.insert(DatasetPlace(path).file);
  files.insert({arguments.known, arguments.run.contract_file, arguments.written_contract});
  std::vector<std::string> devices = arguments.run.devices;
  if (arguments.run.baseline) devices.push_back(*arguments.run.baseline);
  for (const std::string& device : devices) {
    const DeviceAddress address = parse_device_address(device);
    if (!address.is_built_in() && address.kind != DeviceKind::framework)
      files.insert({address.target, Manifest::file_in(address.target)});
  }
  for (const Case& one : cases) {
    files.insert({one.spec, one.reference});
    for (const InputRecipe& input : one.inputs) files.insert(input.file);
  }
  return files;
}

bool holds_a_report(const fs::path& path, Format format) {
  constexpr std::size_t kHeadBytes = 1024;
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  std::string head(kHeadBytes, '\0');
  std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
  return head.find(writer_of(format).mark) != std::string::npos;
}

// A JSON report may have been formatted anew.
bool holds_any_report(const fs::path& path) {
  const auto has_format = [&](Format format) { return holds_a_report(path, format); };
  if (std::ranges::any_of(std::array{Format::json, Format::junit, Format::html, Format::markdown}, has_format))
    return true;
  if (path.extension() != ".json") return false;
  try {
    read_report(path);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

bool is_one_destination(const std::string& a, const std::string& b) {
  if (a == "-" || b == "-") return a == b;
  std::error_code ignored;
  if (fs::is_other(a, ignored)) return false;  // as /dev/null
  return fs::weakly_canonical(link_target(a), ignored) == fs::weakly_canonical(link_target(b), ignored);
}

void prepare_path(const char* option, const fs::path& path, const std::set<fs::path>& inputs) {
  std::error_code error;
  if (path.has_filename() && path.has_parent_path() && !fs::create_directories(path.parent_path(), error) && error) {
    throw InputError(fmt::format("{} {}: cannot make its folder: {}", option, path.string(), error.message()));
  }
  require_writable(path);
  const auto is_path = [&](const fs::path& input) { return fs::equivalent(input, path, error); };
  if (std::ranges::any_of(inputs, is_path)) {
    throw InputError(
        fmt::format("{} {}: that is an input of this command; give the report another name", option, path.string()));
  }
  // As in `opvet run --json a.json b.json`, typed in the belief that --json takes no value.
  if (would_lose_contents(path) && !holds_any_report(path)) {
    throw InputError(fmt::format("{} {}: that file is no report of opvet; remove it, or give the report another name",
                                 option, path.string()));
  }
}

}  // namespace

void set_earlier_reports_aside(const Arguments& arguments) {
  for (const auto& [format, typed] : arguments.reports) {
    const fs::path path = with_shard(typed, arguments.shard);
    std::error_code error;
    const auto is_path = [&](const fs::path& input) { return fs::equivalent(input, path, error); };
    if (typed == "-" || typed.starts_with("/dev/") || is_path(arguments.known) ||
        std::ranges::any_of(arguments.paths, is_path) || !holds_a_report(path, format))
      continue;
    const fs::path file = fs::canonical(path, error);
    const fs::path aside = file.string() + ".stale";
    fs::rename(file, aside, error);
    complain(error ? fmt::format("{} is the report of an earlier run", path.string())
                   : fmt::format("{} was the report of an earlier run, and is now {}", path.string(),
                                 aside.filename().string()));
  }
}

Report read_report(const fs::path& path) { return parse_report(contents_of(path), path.string()); }

ReportFiles::ReportFiles(const Arguments& arguments, const std::vector<Case>& cases) {
  if (arguments.reports.empty()) return;
  const std::set<fs::path> inputs = input_files(arguments, cases);
  for (const auto& [format, typed] : arguments.reports) {
    const char* option = writer_of(format).option;
    const std::string path = typed == "/dev/stdout" ? "-" : with_shard(typed, arguments.shard);
    if (path != "-") prepare_path(option, path, inputs);
    for (const auto& [other, other_path] : paths_) {
      if (!is_one_destination(path, other_path)) continue;
      throw InputError(fmt::format("{} and {} both write to {}", writer_of(other).option, option,
                                   path == "-" ? "standard output" : path));
    }
    if (arguments.shard_is_automatic && arguments.shard->count > 1 && path == typed && path != "-") {
      complain(
          fmt::format("{} {} has no {{shard}}: shards that share a folder will replace each other's", option, path));
    }
    paths_.emplace(format, path);
  }
}

bool ReportFiles::uses_standard_output() const {
  return std::ranges::any_of(paths_, [](const auto& item) { return item.second == "-"; });
}

bool ReportFiles::write(const Report& report, const Changes& changes) const {
  bool all_written = true;
  for (const auto& [format, path] : paths_) {
    try {
      const std::string text = writer_of(format).render(report, changes);
      path == "-" ? print(Stream::out, text) : write_file(path, text);
    } catch (const InputError& error) {
      complain(error.what());
      all_written = false;
    }
  }
  return all_written;
}

}  // namespace opvet
