#include "spec/describe/starter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "spec/describe/example.hpp"
#include "spec/read/read_graph.hpp"

namespace opvet {
namespace {

constexpr std::string_view kOwnOp = "own_op";  // the functions of starter_own_op.py

constexpr std::string_view kKernelFileHead = R"("""Kernels for {0}. Put your own code in their place, and check it with

    opvet run {0}.json --device {0}_kernels.py

{0} takes the inputs in order, and every attribute by keyword. {0}_grad takes the inputs, the outputs and
one cotangent an output, and returns one gradient an input.
"""

{1}import numpy as np

DTYPES = ["float32", "float64"]  # cases in other dtypes are skipped
)";

using PythonFunctions = std::map<std::string, std::string>;

// Every outermost function of the starter files, by name. One lasts until the next.
PythonFunctions read_starters(const std::filesystem::path& folder) {
  PythonFunctions functions;
  std::error_code ignored;  // the caller reports what is missing
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    std::ifstream file(entry.path());
    std::string* function = nullptr;
    for (std::string line; entry.path().extension() == ".py" && std::getline(file, line);) {
      if (line.starts_with("def ")) function = &(functions[line.substr(4, line.find('(') - 4)] = "");
      if (function != nullptr) *function += line + '\n';
    }
  }
  for (auto& [name, text] : functions) text.erase(text.find_last_not_of('\n') + 2);
  return functions;
}

bool calls_function(std::string_view text, const std::string& name) {
  for (std::size_t at = text.find(name + '('); at != std::string_view::npos; at = text.find(name + '(', at + 1)) {
    if (at == 0 || std::isalnum(static_cast<unsigned char>(text[at - 1])) == 0) return true;
  }
  return false;
}

// Appends the function, and then the helpers that it calls.
void append_function(const PythonFunctions& functions, const std::string& name, std::set<std::string>& written,
                     std::string& text) {
  if (written.insert(name).second) text += "\n\n" + functions.at(name);
  for (const auto& helper : functions) {
    if (helper.first.starts_with('_') && !written.contains(helper.first) &&
        calls_function(functions.at(name), helper.first)) {
      append_function(functions, helper.first, written, text);
    }
  }
}

std::string kernel_file_text(const std::string& op, const std::string& starter, const std::filesystem::path& folder) {
  const PythonFunctions functions = read_starters(folder);
  const std::string gradient = starter + "_grad";
  if (!functions.contains(starter) || !functions.contains(gradient)) {
    throw InputError(fmt::format("{} has no starter kernels for {}", folder.string(), op));
  }
  const auto renamed = [&](const std::string& name) {
    return "\n\ndef " + op + functions.at(name).substr(std::strlen("def ") + starter.size());
  };
  std::string body = renamed(starter) + renamed(gradient);
  std::set<std::string> written{starter, gradient};
  for (const std::string& name : {starter, gradient}) append_function(functions, name, written, body);
  return fmt::format(kKernelFileHead, op, body.find("math.") == std::string::npos ? "" : "import math\n\n") + body;
}

// The name becomes that of a Python function and of two files.
void check_op_name(const std::string& name) {
  constexpr std::string_view kReserved =
      " False None True and as assert async await break class continue def del elif else except finally for from "
      "global if import in is lambda nonlocal not or pass raise return try while with yield np DTYPES MUTATES "
      "FRAMEWORK ";
  const auto is_word = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  if (name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0 || !std::ranges::all_of(name, is_word)) {
    throw InputError(fmt::format("{:?} cannot name an op: a name has letters, digits and _, and starts with a letter{}",
                                 name, suggestion(name, catalogue_names())));
  }
  if (kReserved.find(' ' + name + ' ') != std::string_view::npos) {
    throw InputError(fmt::format("{:?} cannot name an op, since it is reserved in a Python kernel file", name));
  }
}

std::string file_uri(const std::filesystem::path& path) {
  std::string uri = "file://";
  for (const unsigned char byte : std::filesystem::absolute(path).lexically_normal().string()) {
    const bool plain = std::isalnum(byte) != 0 || std::strchr("/._-~", byte) != nullptr;
    uri += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

// Writes all of the files or none, and never over one that exists.
void write_new_files(const std::vector<std::pair<std::filesystem::path, std::string>>& files) {
  std::vector<std::filesystem::path> made;
  for (const auto& [path, text] : files) {
    std::FILE* file = std::fopen(path.c_str(), "wx");
    if (file != nullptr) {
      made.push_back(path);
      const bool written = std::fputs(text.c_str(), file) >= 0;
      if (std::fclose(file) == 0 && written) continue;
    }
    const std::string cause = errno == EEXIST ? "it exists already; move it away first" : std::strerror(errno);
    for (const std::filesystem::path& partial : made) std::remove(partial.c_str());
    throw InputError(fmt::format("cannot write {}: {}", path.string(), cause));
  }
}

}  // namespace

Starter write_starter(const std::string& op, const std::filesystem::path& folder, const std::filesystem::path& data) {
  check_op_name(op);
  const Op* known = find_op(op);
  const std::string schema = file_uri(data / "spec.schema.json");
  Starter starter{.spec = (folder / (op + ".json")).lexically_normal(),
                  .kernels = (folder / (op + "_kernels.py")).lexically_normal()};
  std::error_code ignored;  // writing the files reports it
  std::filesystem::create_directories(folder, ignored);
  write_new_files(
      {{starter.spec, known != nullptr ? example_spec(*known, schema) : own_op_example_spec(op, schema)},
       {starter.kernels, kernel_file_text(op, known != nullptr ? op : std::string(kOwnOp), data / "starters")}});
  if (known == nullptr) {
    const std::optional<std::string> nearest = nearest_name(op, catalogue_names());
    starter.remark = fmt::format(
        "{} is not in the catalogue{}, so it starts as your own op: the spec's \"definition\" says what it computes.\n",
        op, nearest ? fmt::format(" (which has {})", *nearest) : "");
  }
  return starter;
}

}  // namespace opvet
