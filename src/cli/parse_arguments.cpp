#include "cli/options/arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <limits>
#include <set>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "base/paths.hpp"
#include "cli/commands/commands.hpp"
#include "cli/help_text.hpp"
#include "cli/options/numbers.hpp"
#include "cli/options/shard_option.hpp"
#include "run/options/rerun_words.hpp"
#include "spec/read/read_contract.hpp"

namespace opvet {
namespace {

using Take = std::function<void(const std::string&)>;

DType dtype_named(const std::string& text) {
  if (const auto dtype = parse_dtype(text)) return *dtype;

  throw InputError(fmt::format("--dtype must be one of {}, not \"{}\"", fmt::join(dtype_names(), ", "), text));
}

Compute compute_named(const std::string& text) {
  try {
    return contract_of_compute(text).precision.compute.value();
  } catch (const SpecFault&) {
    throw InputError(fmt::format("--compute must be one of {}, not \"{}\"", fmt::join(kComputeNames, ", "), text));
  }
}

std::vector<std::string> check_names_in(const std::string& list) {
  std::vector<std::string> names = CLI::detail::split(list, ',');
  for (std::string& name : names) {
    if (std::ranges::count(kCheckNames, CLI::detail::trim(name)) > 0) continue;
    throw InputError(fmt::format("--checks takes some of {}, not \"{}\"{}", fmt::join(kCheckNames, ", "), name,
                                 suggestion(name, {kCheckNames.begin(), kCheckNames.end()})));
  }
  return names;
}

template <class Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (std::ranges::count(items, item) == 0) items.push_back(item);
}

// Declares one command. Values reach `Arguments` as text, since CLI11 would read 010 as 8 and wrap -1 around.
class Command {
 public:
  Command(CLI::App& program, Arguments& arguments, const char* name, int (*function)(const Arguments&),
          const char* summary, const char* examples)
      : app_(program.add_subcommand(name, summary)), to_(arguments) {
    app_->footer(examples)->callback([&arguments, function] { arguments.command = function; });
  }

  CLI::Option* value(const std::string& name, const char* shown, const char* description, Take take) {
    const auto take_each = [name, take = std::move(take)](const CLI::results_t& texts) {
      for (const std::string& text : texts) {
        if (text.empty()) throw InputError(name + " has an empty value");
        take(text);
      }
      return true;
    };
    return app_->add_option(name, CLI::callback_t(take_each), description)->option_text(shown);
  }

  void flag(const char* name, const char* description, bool& target) {
    app_->add_flag_callback(
        name, [&target] { target = true; }, description);
  }

  CLI::Option* path(const char* name, const char* description) {
    return value(name, " ", description, [&to = to_](const std::string& text) { to.paths.emplace_back(text); });
  }

  // Not CLI11's "extra arguments", which would take a folder named [a,b] for a list.
  CLI::Option* paths(const char* name, const char* description) {
    constexpr int kAny = CLI::detail::expected_max_vector_size;
    return path(name, description)->expected(kAny, kAny)->allow_extra_args(false)->take_all();
  }

  void specs() { paths("SPEC", "Spec files, or folders for every spec below them")->required(); }

  CLI::Option* op(const char* description) {
    return value("OP", " ", description, [&to = to_](const std::string& text) { to.op = text; });
  }

  CLI::Option* device(const char* description) {
    return value("--device", "[NAME=]D", description,
                 [&to = to_](const std::string& text) { to.run.devices.push_back(text); });
  }

  void compared_devices() {
    device("What to test: cpu (default), cuda, torch, PATH.so, PATH.py, PATH.h5, DIR/...; repeatable")->take_all();
    value("--baseline", "D", "Take expected values from this device",
          [&to = to_](const std::string& text) { to.run.baseline = text; });
    flag("--no-trace", "Measure a PyTorch baseline, and do not trace it", to_.run.no_trace);
  }

  void compute() {
    value("--compute", "T", "The kernels may work in tf32, float16 or bfloat16, or only in native precision",
          [&to = to_](const std::string& text) { to.run.compute = compute_named(text); });
  }

  void strict() { flag("--strict", "Count skipped and inconclusive as failures", to_.run.strict); }

  void contract() {
    value("--contract", "FILE", "What the kernels promise", [&to = to_](const std::string& text) {
      to.run.contract_file = text;
      to.run.contracts = load_contracts(text);
    });
  }

  void promises() {
    contract();
    compute();
    value("--checks", "LIST", "Run just these checks, as output,grad",
          [&to = to_](const std::string& text) { to.run.checks = check_names_in(text); });
  }

  void filters() {
    value("--filter", "GLOB", "Only what matches; * and ? are special; repeatable",
          [&to = to_](const std::string& text) { to.selection.filters.push_back(text); })
        ->take_all();
    value("--exclude", "GLOB", "Leave out what matches; repeatable", [&to = to_](const std::string& text) {
      to.selection.excludes.push_back(text);
    })->take_all();
  }

  void seed() {
    value("--seed", "N", "Of the generated values (default 0)", [&to = to_](const std::string& text) {
      to.run.seed = parse_whole("--seed", text, 0, std::numeric_limits<std::uint64_t>::max());
    });
  }

  void execution() {
    seed();
    value(
        "-j,--jobs", "N",
        "Threads, and workers a device (default: all cores; 1 worker for other devices than cpu and reference)",
        [&to = to_](const std::string& text) { to.run.jobs = static_cast<int>(parse_whole("--jobs", text, 1, 4096)); });
    value("--timeout", "SECONDS", "For one call of a kernel (default 60)",
          [&to = to_](const std::string& text) { to.run.timeout = parse_real("--timeout", text, 1e-6, 1e9); });
  }

  void shard_and_repro() {
    value("--shard", "I/N|auto", "Run part I of N; auto asks Slurm, Open MPI or GitLab",
          [&to = to_](const std::string& text) {
            to.shard = parse_shard(text);
            to.shard_is_automatic = text == "auto";
          });
    value("--repro", "DIR", "For each failure, write a spec and data that replay it anywhere",
          [&to = to_](const std::string& text) { to.run.repro = text; });
  }

  void tolerances() {
    const auto add = [this](const char* name, const char* description, double Bound::*part) {
      value(name, "X", description, [&to = to_, name, part](const std::string& text) {
        Bound bound = to.run.bound.value_or(Bound{});
        bound.*part = parse_real(name, text, 0, 1e308);
        to.run.bound = bound;
      });
    };
    add("--rtol", "Allow |actual - expected| <= atol + rtol * |expected| instead", &Bound::rtol);
    add("--atol", "See --rtol; the one that is left out is 0", &Bound::atol);
  }

  void known() {
    value("--known", "R.json", "What failed in this earlier report does not fail the run",
          [&to = to_](const std::string& text) { to.known = text; });
  }

  void reports() {
    const auto add = [this](const char* name, const char* description, Format format) {
      value(name, "FILE", description, [&to = to_, format](const std::string& text) { to.reports[format] = text; });
    };
    add("--json", "Write a JSON report; in all report paths, - is standard output", Format::json);
    add("--junit", "Write JUnit XML", Format::junit);
    add("--html", "Write one self-contained web page", Format::html);
    add("--markdown", "Write Markdown that fits a GitHub comment", Format::markdown);
    flag("-v,--verbose", "List every case", to_.verbose);
  }

 private:
  CLI::App* app_;
  Arguments& to_;
};

void declare_run(CLI::App& program, Arguments& to) {
  Command run(program, to, "run", run_command, "Run the cases of specs, and check outputs and derivatives", help::kRun);
  run.specs();
  run.compared_devices();
  run.promises();
  run.filters();
  run.execution();
  run.strict();
  run.tolerances();
  run.shard_and_repro();
  run.known();
  run.reports();
}

// The options that `explore` and `kernelbench` share.
void declare_exploring(Command& explore, Arguments& to) {
  explore.promises();
  explore.value("--write-contract", "FILE", "Write the contract that accepts all findings but the wrong ones",
                [&to](const std::string& text) { to.written_contract = text; });
  explore.value("--limits", "fail|report", "Whether a kernel's limits fail the run, as they do by default",
                [&to](const std::string& text) {
                  if (text != "fail" && text != "report")
                    throw InputError(fmt::format("--limits must be fail or report, not {:?}", text));
                  to.explore.reports_limits = text == "report";
                });
  explore.value("--cases", "N", "For each op (default 200)", [&to](const std::string& text) {
    to.explore.cases = static_cast<int>(parse_whole("--cases", text, 1, 1'000'000));
  });
  explore.value("--time", "SECONDS", "Stop in time to shrink and report",
                [&to](const std::string& text) { to.explore.seconds = parse_real("--time", text, 1e-3, 1e9); });
  explore.value("--max-entries", "N", "Of a case's inputs, for slow kernels", [&to](const std::string& text) {
    to.explore.max_entries =
        static_cast<Index>(parse_whole("--max-entries", text, 1, std::numeric_limits<Index>::max()));
  });
  explore.execution();
  explore.shard_and_repro();
  explore.known();
  explore.reports();
}

void declare_explore(CLI::App& program, Arguments& to) {
  Command explore(program, to, "explore", explore_command, "Make hard cases for a device, and shrink each failure",
                  help::kExplore);
  explore.paths("SPEC", "Vary these cases, instead of drawing from the catalogue");
  explore.compared_devices();
  explore
      .value("--op", "NAME", "Default: all that the device has; repeatable",
             [&to](const std::string& text) { add_once(to.explore.ops, text); })
      ->take_all();
  explore
      .value("--dtype", "T", "Default: all that the device has; repeatable",
             [&to](const std::string& text) { add_once(to.explore.dtypes, dtype_named(text)); })
      ->take_all();
  explore.value("--export", "DIR", "Write the cases as specs and .npy files, and run none",
                [&to](const std::string& text) { to.explore.export_folder = text; });
  declare_exploring(explore, to);
}

void declare_kernelbench(CLI::App& program, Arguments& to) {
  Command bench(program, to, "kernelbench", kernelbench_command, "Explore a candidate for a KernelBench problem",
                help::kKernelBench);
  bench.path("PROBLEM.py", "With Model, get_inputs and get_init_inputs")->required();
  bench.path("CANDIDATE.py", "With ModelNew")->required();
  bench.flag("--full-size", "Keep the problem's own sizes", to.full_size);
  bench.flag("--no-trace", "Measure Model, and do not trace it", to.run.no_trace);
  declare_exploring(bench, to);
}

void declare_onnx(CLI::App& program, Arguments& to) {
  Command onnx(program, to, "onnx", onnx_command, "Find the nodes of an ONNX model that a runtime computes wrongly",
               help::kOnnx);
  onnx.path("MODEL", "MODEL.onnx, or a folder with model.onnx and test_data_set_*")->required();
  CLI::Option* values = onnx.value("--values", "DUMP", "Tensors that a runtime dumped, under the model's names",
                                   [&to](const std::string& text) { to.onnx.values = text; });
  CLI::Option* inputs = onnx.value("--inputs", "FILE", "The model's inputs; without --values, ONNX Runtime runs them",
                                   [&to](const std::string& text) { to.onnx.inputs = text; });
  onnx.value("--provider", "P", "Of ONNX Runtime (default CPUExecutionProvider)",
             [&to](const std::string& text) { to.onnx.provider = text; })
      ->needs(inputs)
      ->excludes(values);
  onnx.contract();
  onnx.compute();
  onnx.filters();
  onnx.execution();
  onnx.strict();
  onnx.tolerances();
  onnx.known();
  onnx.reports();
}

void declare_record(CLI::App& program, Arguments& to) {
  Command record(program, to, "record", record_command, "Store one device's inputs and results, or inputs for a board",
                 help::kRecord);
  record.specs();
  record.device("The one device to record (default: cpu into a file, and none into a folder)");
  record.value("--baseline", "D", "Where no device is recorded: gives the shapes of your own op's outputs",
               [&to](const std::string& text) { to.run.baseline = text; });
  record.value("-o,--output", "FILE|DIR/", "HDF5, or a folder of .npy (default: each spec's reference file)",
               [&to](const std::string& text) { to.record.output = text; });
  record.flag("--force", "Replace cases that the file already has", to.record.force);
  record.filters();
  record.execution();
}

void declare_diff(CLI::App& program, Arguments& to) {
  Command diff(program, to, "diff", diff_command,
               "Compare two files or folders of tensors: HDF5, .npy, .npz or .safetensors", help::kDiff);
  diff.path("A", "What to judge")->required();
  diff.path("B", "The reference")->required();
  diff.filters();
  diff.tolerances();
  diff.reports();
}

void declare_others(CLI::App& program, Arguments& to) {
  Command report(program, to, "report", report_command, "Merge JSON reports, and write them in any format",
                 help::kReport);
  report.paths("R.json", "Reports, such as all shards of a run")->required();
  report.known();
  report.reports();

  Command list(program, to, "list", list_command, "Validate specs and print their case ids", help::kList);
  list.specs();
  list.filters();
  list.seed();

  Command ops(program, to, "ops", ops_command, "Show the catalogue, or one op", help::kOps);
  ops.op("Show only this op, in full");
  ops.flag("--primitives", "List the primitives, which definitions and graphs may use too", to.primitives);
  const Command devices(program, to, "devices", devices_command, "Show which devices work here, and why others do not",
                        help::kDevices);

  Command init(program, to, "init", init_command, "Write a starter spec and kernel file", help::kInit);
  init.op("An op of the catalogue, or a name for your own")->required();
  init.path("DIR", "Where to write them (default: here)");

  // Only the Python package runs it, so the help leaves it out.
  program.add_subcommand("serve")->group("")->callback([&to] { to.command = serve_command; });
}

// The command again, with the options that decide its cases and verdicts.
std::vector<std::string> words_that_repeat(const CLI::App& command) {
  const std::set<std::string> only_reporting{"--json",    "--junit",  "--html",           "--markdown",
                                             "--verbose", "--repro",  "--write-contract", "--known",
                                             "--shard",   "--filter", "--exclude"};
  std::vector<std::string> words{"opvet", command.get_name()};
  for (const CLI::Option* option : command.get_options()) {
    if (option->count() == 0 || only_reporting.contains(option->get_name())) continue;
    if (option->get_positional()) {
      words.push_back(path_word(option->results().back()));
    } else if (option->get_expected_max() == 0) {
      words.push_back(option->get_name());
    } else {
      add_option(words, option->get_name(), option->results().back());
    }
  }
  return words;
}

// Later versions of CLI11 would reflow the examples as one paragraph, so they are added here.
std::string help_of(CLI::App& program) {
  CLI::App& shown = program.get_subcommands().empty() ? program : *program.get_subcommands()[0];
  const std::string examples = shown.get_footer();
  shown.footer("");
  const std::string options = program.help();
  return fmt::format("{}\n\n{}\n", options.substr(0, options.find_last_not_of('\n') + 1), examples);
}

// Results that the user did not ask for could later pass for the board's, so a folder gets them only from a named
// device.
void settle_exports(Arguments& arguments) {
  RecordOptions& record = arguments.record;
  record.specs = arguments.paths;
  record.only_inputs = names_a_folder(record.output) && arguments.run.devices.empty();
  if (arguments.command == record_command && arguments.run.baseline && !record.only_inputs)
    throw InputError("record takes --baseline only with -o DIR/ and without --device");
  if (arguments.explore.export_folder.empty()) return;
  if (arguments.run.devices.size() > 1)
    throw InputError("--export takes one --device, for its ops, dtypes and contract");
  if (!arguments.written_contract.empty())
    throw InputError("--export runs no case, so --write-contract has no findings");
}

// Names the first word that the command does not know, and what it is nearest to.
void refuse_unknown_words(const CLI::App& program) {
  const std::vector<std::string> words = program.remaining(true);
  const auto word = std::ranges::find_if(words, [](const std::string& text) { return text != "--"; });
  if (word == words.end()) return;
  const bool in_command = !program.get_subcommands().empty() && program.remaining().empty();
  const CLI::App& app = in_command ? *program.get_subcommands()[0] : program;
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  for (const CLI::Option* option : app.get_options()) names.push_back(option->get_name());
  const char* kind = word->starts_with('-') ? "option" : program.get_subcommands().empty() ? "command" : "argument";
  const std::string name = in_command ? "opvet " + app.get_name() : "opvet";
  throw InputError(fmt::format("unknown {} \"{}\"{}\nsee `{} --help`", kind, *word,
                               suggestion(word->substr(0, word->find('=')), names), name));
}

}  // namespace

Arguments parse_arguments(int count, const char* const* words) {
  Arguments arguments;
  const std::vector<std::string> default_devices = std::exchange(arguments.run.devices, {});
  CLI::App program("opvet checks the outputs, gradients and Hessians of numeric operators.", "opvet");
  program.require_subcommand(0, 1)->footer(help::kProgram);
  program.get_formatter()->column_width(26);
  program.set_version_flag("--version", "", "Print the versions of opvet and its libraries");
  for (const auto declare : {declare_run, declare_explore, declare_kernelbench, declare_onnx, declare_record,
                             declare_diff, declare_others}) {
    declare(program, arguments);
  }
  try {
    program.parse(count, words);
  } catch (const CLI::CallForHelp&) {
    return {.command = help_command, .help = help_of(program)};
  } catch (const CLI::CallForVersion&) {
    return {.command = version_command};
  } catch (const CLI::ParseError& error) {
    refuse_unknown_words(program);
    const auto commands = program.get_subcommands();
    throw InputError(
        fmt::format("{}\nsee `opvet {}--help`", error.what(), commands.empty() ? "" : commands[0]->get_name() + " "));
  }
  if (arguments.command == nullptr) throw InputError("a command is needed\n" + help_of(program));
  if (arguments.command == kernelbench_command || arguments.command == onnx_command)
    arguments.rerun = words_that_repeat(*program.get_subcommands()[0]);
  settle_exports(arguments);
  if (arguments.run.devices.empty()) arguments.run.devices = default_devices;
  arguments.run.repro = with_shard(arguments.run.repro, arguments.shard);
  return arguments;
}

std::string argument_parser_version() { return CLI11_VERSION; }

}  // namespace opvet
