#include "run/storing/repro_files.hpp"

#include <fmt/format.h>

#include <cctype>
#include <nlohmann/json.hpp>

#include "spec/build/case_json.hpp"
#include "store/files/atomic_file.hpp"

namespace opvet {
namespace {

// A longer list of values would bury the rest of the spec.
constexpr Index kMostValuesInRepro = 64;

// No name can leave the folder, and the hash keeps apart those that would look alike.
std::string file_stem(const Case& spec, const std::string& device) {
  constexpr std::size_t kLongest = 80;
  const std::string whole = fmt::format("{} {}", spec.full_id(), device);
  std::string stem;
  for (const unsigned char letter : whole) {
    if (std::isalnum(letter) != 0 || letter == '_') {
      stem += static_cast<char>(letter);
    } else if (!stem.empty() && stem.back() != '-') {
      stem += '-';
    }
  }
  return fmt::format("{}_{:08x}", stem.substr(0, kLongest), stable_hash(whole) >> 32);
}

// The HDF5 file has the values, so no other file is needed.
void use_stored_inputs(const Case& spec, SpecJson& written) {
  for (const InputRecipe& recipe : spec.inputs) {
    if (recipe.file.empty() && recipe.values.count() <= kMostValuesInRepro) continue;
    written["inputs"][recipe.name] = outline_json(recipe);
  }
}

void use_bound(Bound bound, SpecJson& written) {
  const SpecJson tolerance{{"rtol", bound.rtol}, {"atol", bound.atol}};
  written["tolerance"].erase("devices");
  written["tolerance"].update(tolerance);
  if (!written.contains("checks")) return;
  for (SpecJson& check : written["checks"]) {
    if (check.is_object()) check.erase("tolerance");
  }
}

std::string earlier_name(std::size_t place) { return fmt::format("earlier call {}", place + 1); }

}  // namespace

std::filesystem::path write_repro_files(const std::vector<ReproCase>& cases, const std::string& device,
                                        const RunOptions& options) {
  const Case& spec = cases.back().spec;
  const std::string stem = file_stem(spec, device);
  SpecJson root{{"version", 1}, {"description", fmt::format("{} on {}", spec.full_id(), device)}};
  std::optional<CaseFileWriter> file;
  if (cases.back().stored) {
    root["reference"] = stem + ".h5";
    file.emplace(options.repro / (stem + ".h5"));
  }
  for (const ReproCase& one : cases) {
    SpecJson written = case_json(one.spec);
    // Without their sweeps, two cases may have one name.
    if (&one != &cases.back()) written["name"] = earlier_name(&one - cases.data());
    for (std::size_t i = 0; &one == &cases.back() && i + 1 < cases.size(); ++i)
      written["after"].push_back(earlier_name(i));
    if (options.bound) {
      if (!written.contains("tolerance")) written["tolerance"] = SpecJson::object();
      use_bound(*options.bound, written);
    }
    if (file && one.stored) {
      use_stored_inputs(one.spec, written);
      file->write(stem, written["name"], *one.stored, false);
    }
    root["cases"].push_back(written);
  }
  if (file) file->commit();
  std::filesystem::path path = options.repro / (stem + ".json");
  // With a line for each entry of its constants, a trace would soon pass the limit on a spec's size.
  write_file(path, root.dump(spec.is_traced ? -1 : 2, ' ', false, SpecJson::error_handler_t::replace) + "\n");
  return path;
}

}  // namespace opvet
