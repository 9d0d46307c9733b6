#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensor/tensor.hpp"

// HDF5 files with one group a case: references and recordings. All of it throws InputError and is thread-safe.
namespace opvet {

// A call that gave no value when it was recorded.
struct StoredFailure {
  std::string stage;  // "output", "grad", "jvp", "hessian" or "third_order"
  std::string fault;  // "unsupported", "exception", "crash", "timeout", "malformed" or "guard"
  std::string message;
};

// Every part may be empty. Tensors have the dtype of their datasets.
struct StoredCase {
  NamedTensors inputs;
  NamedTensors outputs;
  NamedTensors cotangents;
  NamedTensors grads;
  NamedTensors hessians;  // named "A/B"
  NamedTensors products;  // a recording's further derivatives, named by their path below products/

  // A recording's attributes.
  std::optional<std::uint64_t> seed;
  std::string device;      // its description
  std::string arithmetic;  // of its matrix units; empty without any
  std::vector<StoredFailure> failures;
  std::string suite;
  std::map<std::string, std::string> made_from;  // see run/data/provenance.hpp; empty in other files
  // From a folder's manifest.
  std::vector<std::string> wanted_grads;       // the inputs whose gradients it asks for
  std::map<std::string, std::string> digests;  // of the inputs and cotangents that opvet wrote, by path, as "inputs/x"
};

// A file or a folder of cases.
class CaseSource {
 public:
  virtual ~CaseSource() = default;
  virtual std::optional<StoredCase> read(const std::string& suite, const std::string& id) const = 0;
};

class CaseFile final : public CaseSource {
 public:
  explicit CaseFile(const std::filesystem::path& path);
  ~CaseFile() override;

  // The group at /SUITE/ID or else /ID, if there is one.
  std::optional<StoredCase> read(const std::string& suite, const std::string& id) const override;

 private:
  class State;
  std::unique_ptr<State> state_;
};

// Adds cases to a file, or makes it. The file stays as it was until `commit` replaces it in one step.
class CaseFileWriter {
 public:
  // Refuses an existing file that is not HDF5.
  explicit CaseFileWriter(const std::filesystem::path& path);
  ~CaseFileWriter();

  // Replaces the case where `CaseFile` would find it. A new case goes to /SUITE/ID if `under_suite` is set or the
  // file has a group for the suite, and else to /ID.
  void write(const std::string& suite, const std::string& id, const StoredCase& stored, bool under_suite);
  void commit();

 private:
  class State;
  std::unique_ptr<State> state_;
};

// One dataset of a file; `dataset` is empty for .npy. It is named for messages.
NamedTensor read_tensor(const std::filesystem::path& path, const std::string& dataset);

// Throws where a stored tensor is to be of a half type, and it is not clear whether it holds values or their bits.
void refuse_half_bits(const NamedTensor& stored, DType wanted, const std::string& place);

}  // namespace opvet
