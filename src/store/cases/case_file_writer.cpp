#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "store/arrays/hdf5_types.hpp"
#include "store/cases/case_file.hpp"
#include "store/cases/case_layout.hpp"
#include "store/files/atomic_file.hpp"

namespace opvet {

struct PendingCase {
  std::string suite;
  std::string id;
  StoredCase stored;
  bool under_suite;
};

namespace {

using hdf5::checked;
using hdf5::Handle;
using hdf5::Object;

constexpr unsigned kCreationOrder = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;

// Whether there is a file to add to; refuses one that is not HDF5. An empty .h5 file, as mktemp makes, counts as none.
bool has_earlier_file(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::exists(path, error)) return false;
  const std::filesystem::path extension = link_target(path).extension();
  if (std::filesystem::file_size(path, error) == 0 && (extension == ".h5" || extension == ".hdf5")) return false;
  const auto held = hdf5::lock();
  Object::open_file(path);
  return true;
}

// Without times in it, the same cases give the same bytes.
Handle creation_properties(hid_t kind) {
  Handle properties(H5Pcreate(kind), "properties");
  H5Pset_obj_track_times(properties, false);
  if (kind != H5P_DATASET_CREATE) H5Pset_link_creation_order(properties, kCreationOrder);
  return properties;
}

// Writes cases into the draft of the file at `path`.
class CaseEditor {
 public:
  CaseEditor(const DraftFile& draft, const std::filesystem::path& path, bool is_new) : path_(path) {
    H5Pset_char_encoding(link_properties_, H5T_CSET_UTF8);
    // The default driver resolves the file's name, which a draft may not have.
    const Handle access(H5Pcreate(H5P_FILE_ACCESS), path_);
    H5Pset_fapl_stdio(access);
    const std::string name = draft.handle();
    file_ = is_new ? Handle(H5Fcreate(name.c_str(), H5F_ACC_TRUNC, creation_properties(H5P_FILE_CREATE), access), path_)
                   : Handle(H5Fopen(name.c_str(), H5F_ACC_RDWR, access), path_);
  }

  void write_all(const std::vector<PendingCase>& cases) {
    {
      const Object root(H5Oopen(file_, "/", H5P_DEFAULT), path_, "");
      if (!root.number_attribute(hdf5::kFormatAttribute))
        root.set_attribute(hdf5::kFormatAttribute, hdf5::kFormatVersion);
      for (const PendingCase& pending : cases) write_case(empty_group(root, place_of(root, pending)), pending.stored);
    }
    checked(H5Fflush(file_, H5F_SCOPE_LOCAL), path_);
    checked(H5Fclose(file_.release()), path_);
  }

 private:
  static std::filesystem::path place_of(const Object& root, const PendingCase& pending) {
    const std::string suite_name = hdf5::escape_name(pending.suite);
    const std::optional<Object> suite = root.find(suite_name);
    // A case at /ID may serve another suite as well, so with several suites it stays.
    std::optional<Object> stored;
    if (!pending.under_suite) stored = hdf5::find_case(root, pending.suite, pending.id);
    if (pending.under_suite && suite) stored = hdf5::find_case_in(*suite, pending.id);
    if (stored) return stored->path().substr(1);
    const bool under_suite = pending.under_suite || (suite && suite->is_group() && !hdf5::holds_parts(*suite));
    return (under_suite ? suite_name + "/" : "") + hdf5::escape_name(pending.id);
  }

  Object create_group(const Object& parent, const std::string& name) const {
    return {H5Gcreate2(parent.id(), name.c_str(), link_properties_, group_properties_, H5P_DEFAULT), path_,
            parent.path() + "/" + name};
  }

  // The group that `path` lies in, made where it is missing.
  Object parent_of(const Object& top, const std::filesystem::path& path) const {
    Object group(H5Oopen(top.id(), ".", H5P_DEFAULT), path_, top.path());
    for (const std::filesystem::path& name : path.parent_path()) {
      H5L_info_t link{};
      if (group.has(name)) checked(H5Lget_info(group.id(), name.c_str(), &link, H5P_DEFAULT), path_);
      if (link.type == H5L_TYPE_EXTERNAL) {
        throw InputError(fmt::format("{}: {} links to another file; record to that one", group.place(), name.string()));
      }
      group = group.has(name) ? group.child(name) : create_group(group, name);
      if (!group.is_group()) throw InputError(group.place() + ": is a dataset, so cases cannot be stored below it");
    }
    return group;
  }

  // A new group at `path`. Other cases within the one that it replaces move over.
  Object empty_group(const Object& root, const std::filesystem::path& path) const {
    const Object parent = parent_of(root, path);
    const std::string name = path.filename();
    if (!parent.has(name)) return create_group(parent, name);
    const Object earlier = parent.child(name);
    checked(H5Ldelete(parent.id(), name.c_str(), H5P_DEFAULT), path_);
    Object group = create_group(parent, name);
    for (const std::string& member : earlier.is_group() ? earlier.links().names : std::vector<std::string>()) {
      if (find_part(member) != nullptr || !hdf5::holds_parts(earlier.child(member))) continue;
      checked(H5Lcreate_hard(earlier.id(), member.c_str(), group.id(), member.c_str(), link_properties_, H5P_DEFAULT),
              path_);
    }
    return group;
  }

  void write_case(const Object& group, const StoredCase& stored) const {
    for (const CasePart& part : kCaseParts) {
      const NamedTensors& tensors = stored.*part.tensors;
      // An empty inputs/ still marks the group as a case.
      if (tensors.empty() && part.tensors != &StoredCase::inputs) continue;
      const Object folder = create_group(group, part.name);
      for (const NamedTensor& one : tensors) {
        if (one.tensor)
          write_tensor(folder, part.nests ? nested_path(one.name, tensors) : hdf5::escape_name(one.name), one.tensor);
      }
    }
    if (stored.seed) group.set_attribute(hdf5::kSeedAttribute, *stored.seed);
    if (!stored.device.empty()) group.set_attribute(hdf5::kDeviceAttribute, {stored.device}, {});
    if (!stored.arithmetic.empty()) group.set_attribute(hdf5::kArithmeticAttribute, {stored.arithmetic}, {});
    if (!stored.suite.empty()) group.set_attribute(hdf5::kSuiteAttribute, {stored.suite}, {});
    std::vector<std::string> facts;
    for (const auto& [name, value] : stored.made_from) facts.insert(facts.end(), {name, value});
    if (!facts.empty()) group.set_attribute(hdf5::kMadeFromAttribute, facts, {stored.made_from.size(), 2});
    std::vector<std::string> texts;
    for (const auto& [stage, fault, message] : stored.failures) texts.insert(texts.end(), {stage, fault, message});
    if (!texts.empty()) group.set_attribute(hdf5::kFailuresAttribute, texts, {stored.failures.size(), 3});
  }

  // "A/B" as dataset B in group A, unless a step would have no name or be another tensor.
  static std::string nested_path(const std::string& name, const NamedTensors& tensors) {
    const auto is_above = [&](const NamedTensor& other) { return name.starts_with(other.name + "/"); };
    if (("/" + name + "/").find("//") != std::string::npos || std::ranges::any_of(tensors, is_above)) {
      return hdf5::escape_name(name);
    }
    std::filesystem::path path;
    for (const std::filesystem::path& step : std::filesystem::path(name)) path /= hdf5::escape_name(step.string());
    return path;
  }

  void write_tensor(const Object& folder, const std::filesystem::path& path, const Tensor& tensor) const {
    const Object parent = parent_of(folder, path);
    const std::vector<hsize_t> extents(tensor.shape().begin(), tensor.shape().end());
    const Handle space(H5Screate_simple(std::ssize(extents), extents.data(), nullptr), path_);
    const Handle type = hdf5::type_of(tensor.dtype());
    Handle dataset(H5Dcreate2(parent.id(), path.filename().c_str(), type, space, link_properties_, dataset_properties_,
                              H5P_DEFAULT),
                   path_);
    if (tensor.count() > 0)
      checked(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, tensor.bytes().data()), path_);
    checked(H5Dclose(dataset.release()), path_);  // small data reaches the file only now
  }

  std::string path_;
  Handle link_properties_{H5Pcreate(H5P_LINK_CREATE), path_};
  Handle group_properties_ = creation_properties(H5P_GROUP_CREATE);
  Handle dataset_properties_ = creation_properties(H5P_DATASET_CREATE);
  Handle file_;
};

}  // namespace

class CaseFileWriter::State {
 public:
  std::filesystem::path path;
  std::vector<PendingCase> cases;
};

CaseFileWriter::CaseFileWriter(const std::filesystem::path& path) : state_(std::make_unique<State>(State{path, {}})) {
  require_writable(path);
  has_earlier_file(path);
}

CaseFileWriter::~CaseFileWriter() = default;

void CaseFileWriter::write(const std::string& suite, const std::string& id, const StoredCase& stored,
                           bool under_suite) {
  const auto held = hdf5::lock();
  state_->cases.push_back({suite, id, stored, under_suite});
}

void CaseFileWriter::commit() {
  const auto held = hdf5::lock();
  const std::filesystem::path& path = state_->path;
  // Writers take turns from reading the file to replacing it. They lock its folder, which outlives the file.
  const OpenFile turn = lock_folder(link_target(path).parent_path());

  DraftFile draft(path);
  const bool is_new = !has_earlier_file(path);
  if (!is_new) draft.append_file(path);
  try {
    errno = 0;
    CaseEditor(draft, path, is_new).write_all(state_->cases);
  } catch (const InputError&) {
    // HDF5's own messages hide these causes.
    if (errno != ENOSPC && errno != EDQUOT && errno != EFBIG && errno != EIO) throw;
    throw InputError(fmt::format("{}: cannot write: {}", path.string(), std::strerror(errno)));
  }
  draft.commit();
  state_->cases.clear();
}

}  // namespace opvet
