#include "store/arrays/hdf5.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "store/files/input_file.hpp"
#include "store/files/natural_order.hpp"

namespace opvet::hdf5 {
namespace {

constexpr const char* kOpenForWriting =
    "is open for writing in another program, or was never closed (then run h5clear -s on it)";

// Set where opvet has switched HDF5's own locks off, and so must look for a writer itself.
bool refuses_locked_files = false;

// The descriptions on HDF5's error stack, one a line, the innermost first.
std::string error_lines() {
  std::string lines;
  const auto append = [](unsigned, const H5E_error2_t* error, void* text) -> herr_t {
    std::string description = error->desc != nullptr ? error->desc : "";
    std::ranges::replace(description, '\n', ' ');
    *static_cast<std::string*>(text) += description + '\n';
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, append, &lines);
  return lines;
}

std::string explain_error(const std::string& lines) {
  const auto says = [&](std::string_view words) { return lines.find(words) != std::string::npos; };
  if (says("signature not found")) return "is not an HDF5 file";
  if (says("truncated file") || says("addr overflow")) return "is truncated: the file ends before its data does";
  if (says("unable to lock") || says("already open for write")) return kOpenForWriting;
  if (says("checksum")) return "is damaged: a checksum does not match";
  // HDF5 1.14 does not say which filter it was.
  if (says("filter returned failure")) return "is damaged: a chunk fails its checksum, or cannot be unpacked";
  if (says("bad version") || says("wrong version") || says("version out of bounds")) {
    return fmt::format(
        "is damaged, or in a format version too new for HDF5 {}.{}; save it again without libver=\"latest\"",
        H5_VERS_MAJOR, H5_VERS_MINOR);
  }
  return fmt::format("is damaged, or cannot be read ({})", lines.substr(0, lines.find('\n')));
}

// Where a soft or external link points; nothing for a hard link.
std::optional<std::string> link_value(hid_t group, const std::string& name) {
  H5L_info_t link{};
  if (H5Lget_info(group, name.c_str(), &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_HARD) return std::nullopt;
  std::string value(link.u.val_size + 1, '\0');
  H5Lget_val(group, name.c_str(), value.data(), link.u.val_size, H5P_DEFAULT);
  const char* file = nullptr;
  const char* path = nullptr;
  if (link.type != H5L_TYPE_EXTERNAL) return value.substr(0, value.find('\0'));
  if (H5Lunpack_elink_val(value.data(), link.u.val_size, nullptr, &file, &path) < 0) return "another file";
  return fmt::format("{}:{}", file, path);
}

class GroupWalk {
 public:
  using Visit = std::function<void(const Object&, const std::vector<std::string>&)>;

  explicit GroupWalk(const Visit& visit) : visit_(visit) {}

  bool enter(const Object& group) {
    constexpr std::size_t kDeepest = 100;
    constexpr std::size_t kMostLinks = 2'000'000;  // groups that share subgroups can have exponentially many paths
    const Links links = group.links();
    links_ += links.names.size();
    if (names_.size() > kDeepest || links_ > kMostLinks) {
      throw InputError(fmt::format("{}: groups are over the limit of {} deep or {} members", group.place(), kDeepest,
                                   fmt::group_digits(kMostLinks)));
    }
    bool in_creation_order = links.in_creation_order;
    ancestors_.push_back(identity(status_of(group, ".")));
    for (const std::string& name : links.names) {
      names_.push_back(name);
      const H5G_stat_t status = status_of(group, name);
      if (status.type != H5G_GROUP && status.type != H5G_TYPE) visit_(group, names_);
      if (status.type == H5G_GROUP && std::ranges::count(ancestors_, identity(status)) == 0) {
        in_creation_order |= enter(group.child(name));
      }
      names_.pop_back();
    }
    ancestors_.pop_back();
    return in_creation_order;
  }

 private:
  using Identity = std::array<unsigned long, 4>;

  static Identity identity(const H5G_stat_t& status) {
    return {status.fileno[0], status.fileno[1], status.objno[0], status.objno[1]};
  }

  // What cannot be examined counts as a dataset, so that opening it gives the cause.
  static H5G_stat_t status_of(const Object& group, const std::string& name) {
    H5G_stat_t status{};
    if (H5Gget_objinfo(group.id(), name.c_str(), true, &status) < 0) status.type = H5G_DATASET;
    return status;
  }

  const Visit& visit_;
  std::vector<std::string> names_;
  std::vector<Identity> ancestors_;
  std::size_t links_ = 0;
};

}  // namespace

std::unique_lock<std::recursive_mutex> lock() {
  static std::recursive_mutex mutex;
  std::unique_lock held(mutex);
  // HDF5's clean-up at exit crashes on a file that it failed to close, as on a full disk.
  [[maybe_unused]] static const herr_t no_clean_up = H5dont_atexit();
  [[maybe_unused]] thread_local const herr_t quiet = H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return held;
}

// Only this variable also reaches the files that HDF5 opens by itself, for external links and virtual datasets.
void work_without_locks() {
  constexpr const char* kVariable = "HDF5_USE_FILE_LOCKING";
  refuses_locked_files = std::getenv(kVariable) == nullptr;
  ::setenv(kVariable, "FALSE", 0);
}

bool has_signature(const std::filesystem::path& path) {
  const auto held = lock();
  return H5Fis_hdf5(path.c_str()) > 0;
}

void fail(const std::string& place) { throw InputError(place + ": " + explain_error(error_lines())); }

Handle::~Handle() {
  if (id_ < 0) return;
  const auto held = lock();
  H5Idec_ref(id_);
}

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1), "text");
  H5Tset_size(type, H5T_VARIABLE);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

std::vector<std::string> take_texts(const std::vector<char*>& texts) {
  std::vector<std::string> copies;
  for (char* text : texts) {
    copies.emplace_back(text != nullptr ? text : "");
    H5free_memory(text);
  }
  return copies;
}

Object::Object(hid_t id, std::filesystem::path file, std::string path)
    : file_(std::move(file)),
      path_(std::move(path)),
      place_(path_.empty() ? file_.string() : file_.string() + ":" + path_),
      handle_(id, place_) {}

Object Object::open_file(const std::filesystem::path& path) {
  const InputFile plain(path);
  const std::string head = plain.head(8);
  const auto refusal = [&](const std::string& cause) { return InputError(path.string() + ": " + cause); };
  if (head.empty()) throw refusal("is empty, not an HDF5 file");
  if (head.starts_with("MATLAB")) {
    throw refusal("is a MATLAB file, which has its dimensions reversed; transpose the arrays and save them with h5py");
  }
  if (refuses_locked_files && plain.is_locked_by_writer()) throw refusal(kOpenForWriting);
  // The file stays open as long as an object in it.
  const Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), path.string());
  Object root(H5Oopen(file, "/", H5P_DEFAULT), path, "");
  if (const std::uint64_t version = root.number_attribute(kFormatAttribute).value_or(1); version > kFormatVersion) {
    throw refusal(fmt::format("has format version {}, and this opvet reads up to {}; use a newer opvet", version,
                              kFormatVersion));
  }
  return root;
}

Links Object::links() const {
  using Found = std::vector<std::pair<std::int64_t, std::string>>;  // creation order or -1, and name
  Found found;
  const auto append = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    static_cast<Found*>(list)->emplace_back(link->corder_valid ? link->corder : -1, name);
    return 0;
  };
  checked(H5Literate(id(), H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, append, &found), place_);
  std::ranges::sort(found, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : naturally_before(a.second, b.second);
  });
  Links links{.in_creation_order = !found.empty() && found.front().first >= 0};
  for (auto& link : found) links.names.push_back(std::move(link.second));
  return links;
}

bool Object::has(const std::string& name) const {
  return is_group() && checked(H5Lexists(id(), name.c_str(), H5P_DEFAULT), place_) > 0;
}

Object Object::child(const std::string& name) const {
  const std::string path = path_ + "/" + name;
  const hid_t opened = H5Oopen(id(), name.c_str(), H5P_DEFAULT);
  if (opened >= 0) return {opened, file_, path};
  std::string cause = explain_error(error_lines());
  if (const auto target = link_value(id(), name))
    cause = fmt::format("is a link to {}, which cannot be opened", *target);
  throw InputError(fmt::format("{}:{}: {}", file_.string(), path, cause));
}

std::optional<Object> Object::find(const std::string& path) const {
  if (path.find('\0') != std::string::npos) return std::nullopt;
  std::optional<Object> found;
  for (const std::filesystem::path& name : std::filesystem::path(path).relative_path()) {
    if (name.empty() || name == ".") continue;
    const Object& parent = found ? *found : *this;
    if (!parent.has(name)) return std::nullopt;
    found = parent.child(name);
  }
  return found;
}

std::optional<std::uint64_t> Object::number_attribute(const char* name) const {
  if (checked(H5Aexists(id(), name), place_) == 0) return std::nullopt;
  const Handle attribute(H5Aopen(id(), name, H5P_DEFAULT), place_);
  std::uint64_t number = 0;
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute), place_)) != 1 ||
      H5Aread(attribute, H5T_NATIVE_UINT64, &number) < 0) {
    throw InputError(fmt::format("{}: attribute {} is not one number", place_, name));
  }
  return number;
}

std::vector<std::string> Object::text_attribute(const char* name) const {
  if (checked(H5Aexists(id(), name), place_) == 0) return {};
  const Handle attribute(H5Aopen(id(), name, H5P_DEFAULT), place_);
  const hssize_t count = H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute), place_));
  constexpr hssize_t kMostTexts = 1 << 20;
  std::vector<char*> texts(count <= kMostTexts ? std::max<hssize_t>(count, 0) : 0);
  if (texts.empty() || H5Aread(attribute, text_type(), texts.data()) < 0) {
    throw InputError(fmt::format("{}: attribute {} is not UTF-8 text", place_, name));
  }
  return take_texts(texts);
}

void Object::set_attribute(const char* name, std::uint64_t number) const {
  const Handle space(H5Screate(H5S_SCALAR), place_);
  const Handle attribute(H5Acreate2(id(), name, H5T_STD_U64LE, space, H5P_DEFAULT, H5P_DEFAULT), place_);
  checked(H5Awrite(attribute, H5T_NATIVE_UINT64, &number), place_);
}

void Object::set_attribute(const char* name, const std::vector<std::string>& texts,
                           const std::vector<hsize_t>& shape) const {
  std::vector<std::string> kept = texts;
  std::vector<const char*> pointers;
  for (std::string& text : kept) {
    std::ranges::replace(text, '\0', ' ');  // a zero would end it
    pointers.push_back(text.c_str());
  }
  const Handle type = text_type();
  const Handle space(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr), place_);
  const Handle attribute(H5Acreate2(id(), name, type, space, H5P_DEFAULT, H5P_DEFAULT), place_);
  checked(H5Awrite(attribute, type, pointers.data()), place_);
}

bool walk(const Object& group, const GroupWalk::Visit& visit) { return GroupWalk(visit).enter(group); }

}  // namespace opvet::hdf5
