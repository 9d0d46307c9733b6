#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/options/selection.hpp"
#include "explore/explore.hpp"
#include "run/storing/record.hpp"

namespace opvet {

enum class Format : std::uint8_t { json, junit, html, markdown };

struct OnnxOptions {
  std::filesystem::path values;
  std::filesystem::path inputs;
  std::string provider = "CPUExecutionProvider";
};

// The command line, with every value checked. Each command has only some of the options.
struct Arguments {
  // Whether cases are written for another program, and none is judged.
  bool exports() const { return record.only_inputs || !explore.export_folder.empty(); }

  int (*command)(const Arguments&) = nullptr;
  std::vector<std::filesystem::path> paths;  // specs, reports, or the two sides of a diff
  std::string op;                            // of `ops` and `init`
  bool primitives = false;                   // of `ops`
  bool full_size = false;                    // of `kernelbench`
  std::vector<std::string> rerun;            // of that and `onnx`: its words, without those that write a file
  std::string help;

  Selection selection;
  RunOptions run;
  RecordOptions record;
  ExploreOptions explore;
  OnnxOptions onnx;
  std::filesystem::path written_contract;
  std::optional<Shard> shard;
  bool shard_is_automatic = false;

  std::map<Format, std::string> reports;
  std::filesystem::path known;
  bool verbose = false;
  bool shows_progress = true;
};

// Throws InputError.
Arguments parse_arguments(int count, const char* const* words);

std::string argument_parser_version();

}  // namespace opvet
