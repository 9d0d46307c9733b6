#include "store/cases/case_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "store/archives/archive.hpp"
#include "store/arrays/hdf5_dataset.hpp"
#include "store/cases/case_layout.hpp"

namespace opvet {
namespace {

void read_part(const hdf5::Object& group, const CasePart& part, const DeclaredTypes& declared, StoredCase& stored) {
  if (!group.is_group())
    throw InputError(group.place() + ": is a dataset; it must be a group with one dataset a tensor");
  hdf5::walk(group, [&](const hdf5::Object& parent, const std::vector<std::string>& names) {
    add_tensor(stored, part, hdf5::unescape_name(fmt::format("{}", fmt::join(names, "/"))),
               *hdf5::open_dataset(parent.child(names.back())), declared);
  });
}

void read_attributes(const hdf5::Object& group, StoredCase& stored) {
  stored.seed = group.number_attribute(hdf5::kSeedAttribute);
  for (const std::string& device : group.text_attribute(hdf5::kDeviceAttribute)) stored.device = device;
  for (const std::string& units : group.text_attribute(hdf5::kArithmeticAttribute)) stored.arithmetic = units;
  for (const std::string& suite : group.text_attribute(hdf5::kSuiteAttribute)) stored.suite = suite;
  const std::vector<std::string> facts = group.text_attribute(hdf5::kMadeFromAttribute);
  for (std::size_t i = 0; i + 1 < facts.size(); i += 2) stored.made_from[facts[i]] = facts[i + 1];
  const std::vector<std::string> texts = group.text_attribute(hdf5::kFailuresAttribute);
  if (texts.size() % 3 != 0) {
    throw InputError(fmt::format("{}: attribute {} needs three columns", group.place(), hdf5::kFailuresAttribute));
  }
  for (std::size_t i = 0; i < texts.size(); i += 3) stored.failures.push_back({texts[i], texts[i + 1], texts[i + 2]});
}

}  // namespace

class CaseFile::State {
 public:
  hdf5::Object root;
};

CaseFile::CaseFile(const std::filesystem::path& path) {
  const auto held = hdf5::lock();
  state_ = std::make_unique<State>(State{hdf5::Object::open_file(path)});
}

CaseFile::~CaseFile() = default;

std::optional<StoredCase> CaseFile::find(const std::string& suite, const std::string& id,
                                         const DeclaredTypes& declared) const {
  const auto held = hdf5::lock();
  const std::optional<hdf5::Object> group = hdf5::find_case(state_->root, suite, id);
  if (!group) return std::nullopt;
  if (!group->is_group()) {
    throw InputError(group->place() + ": is a dataset; a case is a group, with datasets such as outputs/NAME in it");
  }
  StoredCase stored;
  for (const std::string& name : group->links().names) {
    const hdf5::Object member = group->child(name);
    if (const CasePart* part = find_part(name)) {
      read_part(member, *part, declared, stored);
    } else if (!hdf5::holds_parts(member)) {  // else another case, whose id or suite starts with this id
      refuse_unknown_part(member.place(), name);
    }
  }
  read_attributes(*group, stored);
  return stored;
}

Tensor stored_output(const StoredCase& stored, const std::string& name, DType dtype) {
  const Tensor output = find_tensor(stored.outputs, name);
  if (stored.unnamed.contains("outputs/" + name) && is_stored_without_name(dtype))
    return with_same_bytes(output, dtype);
  return as_declared_integers(output, dtype);
}

NamedTensor read_tensor(const std::filesystem::path& path, const std::string& dataset,
                        const std::optional<TensorType>& declared) {
  NamedTensor read = read_named(dataset.empty() ? path.string() : path.string() + ":" + dataset,
                                *open_dataset(path, dataset, declared));
  if (declared) read.tensor = as_declared_integers(read.tensor, declared->dtype);
  return read;
}

void refuse_half_bits(const NamedTensor& stored, DType wanted, const std::string& place) {
  if (!stored.may_be_half_bits || !is_half(wanted)) return;
  throw InputError(
      fmt::format("{0}: holds 16-bit integers, which may be the raw bits of {1} or its values. Save bits with "
                  ".view({2}{1}), and values with .astype(\"float32\")",
                  place, name_of(wanted), wanted == DType::bfloat16 ? "ml_dtypes." : "numpy."));
}

}  // namespace opvet
