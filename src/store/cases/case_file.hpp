#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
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

// By path, as "inputs/x"; nothing for a tensor whose type only a kernel can tell.
using DeclaredTypes = std::map<std::string, TensorType>;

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
  DeclaredTypes types;

  std::set<std::string> unnamed;  // the paths of minifloats whose dtype nothing has told; they are float8_e4m3fn so far
};

// A stored output, for a kernel that gives this dtype. Absent where there is none.
Tensor stored_output(const StoredCase& stored, const std::string& name, DType dtype);

// A file or a folder of cases.
class CaseSource {
 public:
  virtual ~CaseSource() = default;
  // `declared` tells what a file does not: the types of raw entries, and of minifloats that NumPy has stored.
  std::optional<StoredCase> read(const std::string& suite, const std::string& id,
                                 const DeclaredTypes& declared = {}) const {
    return find(suite, id, declared);
  }

 private:
  virtual std::optional<StoredCase> find(const std::string& suite, const std::string& id,
                                         const DeclaredTypes& declared) const = 0;
};

class CaseFile final : public CaseSource {
 public:
  explicit CaseFile(const std::filesystem::path& path);
  ~CaseFile() override;

 private:
  // The group at /SUITE/ID or else /ID, if there is one.
  std::optional<StoredCase> find(const std::string& suite, const std::string& id,
                                 const DeclaredTypes& declared) const override;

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

// One dataset of a file; `dataset` is empty for a file of one array. It is named for messages.
NamedTensor read_tensor(const std::filesystem::path& path, const std::string& dataset,
                        const std::optional<TensorType>& declared = std::nullopt);

// Throws where a stored tensor is to be of a half type, and it is not clear whether it holds values or their bits.
void refuse_half_bits(const NamedTensor& stored, DType wanted, const std::string& place);

}  // namespace opvet
