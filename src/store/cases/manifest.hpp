#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "store/cases/case_file.hpp"

namespace opvet {

// What another program is to compute for a case, from the inputs and cotangents beside it.
struct StoredCall {
  struct Result {
    std::string name;
    std::optional<TensorType> type;  // unknown where only a kernel could tell
  };

  std::string op;
  std::vector<std::pair<std::string, std::string>> attrs;  // each value as JSON
  std::string graph;                                       // its nodes as JSON; empty for a single op
  std::vector<Result> outputs;
  std::vector<Result> grads;
};

// Of a tensor's entries, so that it shows whether a file still holds them.
std::string digest_of(const Tensor& tensor);

// The list of a folder's cases: manifest.json, and manifest.txt for programs without a JSON parser. Throws InputError.
class Manifest {
 public:
  Manifest();
  // Empty where the folder has none.
  explicit Manifest(const std::filesystem::path& folder);
  ~Manifest();

  static std::filesystem::path file_in(const std::filesystem::path& folder) { return folder / "manifest.json"; }

  // Cases go by their folders, as "cases/softmax/rows". Gives a case's attributes, and none of its tensors.
  std::optional<StoredCase> find(const std::string& case_folder) const;
  void set(const std::string& case_folder, const std::string& id, const StoredCase& stored, const StoredCall& call);
  // Adds the cases of the other, in place of those of the same folder.
  void take(Manifest& other);
  std::vector<std::string> case_folders() const;
  void write(const std::filesystem::path& folder) const;

 private:
  struct Entries;
  std::unique_ptr<Entries> entries_;
};

}  // namespace opvet
