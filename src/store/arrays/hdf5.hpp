#pragma once

#include <hdf5.h>

#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// The HDF5 library behind owning handles and InputError. Private to this folder.
namespace opvet::hdf5 {

// The layout of case files. A root without the attribute has version 1.
inline constexpr std::uint64_t kFormatVersion = 1;
inline constexpr const char* kFormatAttribute = "opvet_format";

// HDF5 need not be thread-safe, so every call into it holds this. Only handles take it by themselves.
std::unique_lock<std::recursive_mutex> lock();

// Its signature may follow a block of the user's.
bool has_signature(const std::filesystem::path& path);

// See prepare_hdf5.
void work_without_locks();

// Turns HDF5's latest error into a message about `place`.
[[noreturn]] void fail(const std::string& place);

template <class Result>
Result checked(Result result, const std::string& place) {
  if (result < 0) fail(place);
  return result;
}

class Handle {
 public:
  Handle() = default;
  Handle(hid_t id, const std::string& place) : id_(checked(id, place)) {}
  Handle(Handle&& other) noexcept : id_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  operator hid_t() const { return id_; }
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

// The type of UTF-8 strings of any length.
Handle text_type();

struct Links {
  std::vector<std::string> names;  // in creation order where the group tracks it, else in natural order
  bool in_creation_order = false;
};

// An open group or dataset.
class Object {
 public:
  // The root group. Refuses what is not HDF5, is MATLAB's, or has a later format.
  static Object open_file(const std::filesystem::path& path);
  Object(hid_t id, std::filesystem::path file, std::string path);

  hid_t id() const { return handle_; }
  const std::filesystem::path& file() const { return file_; }
  const std::string& path() const { return path_; }  // empty for the root
  const std::string& place() const { return place_; }
  bool is_group() const { return H5Iget_type(id()) == H5I_GROUP; }
  bool is_dataset() const { return H5Iget_type(id()) == H5I_DATASET; }

  Links links() const;
  bool has(const std::string& name) const;
  // Refuses a link that leads nowhere.
  Object child(const std::string& name) const;
  // What a path of several names leads to, read as h5py reads it.
  std::optional<Object> find(const std::string& path) const;

  std::optional<std::uint64_t> number_attribute(const char* name) const;
  std::vector<std::string> text_attribute(const char* name) const;
  void set_attribute(const char* name, std::uint64_t number) const;
  // `shape` is empty for one text.
  void set_attribute(const char* name, const std::vector<std::string>& texts, const std::vector<hsize_t>& shape) const;

 private:
  std::filesystem::path file_;
  std::string path_;
  std::string place_;
  Handle handle_;
};

// Copies and frees the strings that HDF5 allocated in a read.
std::vector<std::string> take_texts(const std::vector<char*>& texts);

// Calls `visit` with the names that lead to each link below `group` that is not a group, in the order of `links`.
// `visit` opens it through its parent. Returns whether some group tracks creation order.
bool walk(const Object& group, const std::function<void(const Object& parent, const std::vector<std::string>&)>& visit);

}  // namespace opvet::hdf5
