#include "store/arrays/hdf5_dataset.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "store/arrays/hdf5_types.hpp"

namespace opvet::hdf5 {
namespace {

using Extents = std::array<hsize_t, H5S_MAX_RANK>;

Extents extents_of(const Shape& shape) {
  Extents extents{};
  std::ranges::copy(shape, extents.begin());
  return extents;
}

void select_box(hid_t space, const Box& box) {
  if (box.size.empty()) return;
  H5Sselect_hyperslab(space, H5S_SELECT_SET, extents_of(box.start).data(), nullptr, extents_of(box.size).data(),
                      nullptr);
}

template <class Getter>
std::string mapping_name(Getter get, hid_t creation, std::size_t mapping) {
  std::string name(std::max<ssize_t>(get(creation, mapping, nullptr, 0), 0), '\0');
  get(creation, mapping, name.data(), name.size() + 1);
  return name;
}

class Hdf5Dataset : public Dataset {
 public:
  // `depth` counts the virtual datasets that led here.
  Hdf5Dataset(Object object, int depth) : Dataset(object.place()), object_(std::move(object)) {
    if (!object_.is_dataset()) refuse("is a group, not a dataset");
    if (H5Aexists(object_.id(), "MATLAB_class") > 0) {
      refuse("is from MATLAB, which has its dimensions reversed; transpose the array and save it with h5py");
    }
    const Handle type(H5Dget_type(object_.id()), place_);
    Reading reading = reading_of(type, place_);
    contents_ = reading.contents;
    memory_type_ = std::move(reading.memory_type);
    read_shape();
    const Index count = checked_count(shape_, std::max(contents_.size, H5Tget_size(type)), place_);
    // Only a plain, written dataset has an offset, and asking for it is much quicker than for the properties.
    if (count > 0 && H5Dget_offset(object_.id()) == HADDR_UNDEF) {
      require_storage(depth);
    } else if (count > 0 && H5Dget_storage_size(object_.id()) < (contents_.dtype ? count * H5Tget_size(type) : 1)) {
      refuse(kNeverWritten);
    }
  }

  void read(const Box& box, std::span<std::byte> entries) const override {
    const auto held = lock();
    if (!chunked_ && box.size == shape_) {
      checked(H5Dread(object_.id(), memory_type_, H5S_ALL, H5S_ALL, H5P_DEFAULT, entries.data()), place_);
      return;
    }
    const Handle memory(H5Screate_simple(std::ssize(shape_), extents_of(box.size).data(), nullptr), place_);
    const Handle file(H5Dget_space(object_.id()), place_);
    // HDF5 spends kilobytes on each chunk that a read touches.
    constexpr double kMostChunks = 1024;
    double most_entries = chunked_ ? kMostChunks : 0x1p56;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) most_entries *= std::min(grain_[axis], box.size[axis]);
    for_each_box(box.size, grain_, static_cast<Index>(std::min(most_entries, 0x1p56)), [&](Box part) {
      select_box(memory, part);
      for (std::size_t axis = 0; axis < shape_.size(); ++axis) part.start[axis] += box.start[axis];
      select_box(file, part);
      checked(H5Dread(object_.id(), memory_type_, memory, file, H5P_DEFAULT, entries.data()), place_);
      return true;
    });
  }

  std::vector<std::string> read_items(const Box& box) const override {
    const auto held = lock();
    if (H5Tis_variable_str(memory_type_) > 0) {
      std::vector<char*> texts(count_of(box.size));
      read(box, std::as_writable_bytes(std::span(texts)));
      return take_texts(texts);
    }
    std::vector<std::byte> entries(count_of(box.size) * contents_.size);
    read(box, entries);
    return split_items(entries, contents_.size);
  }

 private:
  static constexpr const char* kNeverWritten = "was created but never written, so it holds no values";

  void read_shape() {
    const Handle space(H5Dget_space(object_.id()), place_);
    Extents extents{};
    const int rank = checked(H5Sget_simple_extent_dims(space, extents.data(), nullptr), place_);
    shape_.assign(extents.begin(), extents.begin() + rank);
    if (H5Sget_simple_extent_type(space) == H5S_NULL) {
      shape_ = {0};
      contents_ = {.description = "no array (a null dataspace)", .size = 1};
    }
    grain_.assign(shape_.size(), 1);
  }

  // HDF5 reads whatever is missing as zeros.
  void require_storage(int depth) {
    const Handle creation(H5Dget_create_plist(object_.id()), place_);
    const H5D_layout_t layout = H5Pget_layout(creation);
    if (H5Pget_external_count(creation) > 0)
      refuse("keeps its entries in raw external files; save it as a plain dataset");
    if (layout == H5D_CONTIGUOUS) refuse(kNeverWritten);
    if (layout == H5D_VIRTUAL) require_sources(creation, depth);
    if (layout != H5D_CHUNKED) return;
    is_filtered_ = H5Pget_nfilters(creation) > 0;
    require_filters(creation);
    require_chunks(creation);
  }

  void require_filters(hid_t creation) const {
    for (int index = 0; index < H5Pget_nfilters(creation); ++index) {
      std::array<char, 64> name{};
      const H5Z_filter_t filter =
          H5Pget_filter2(creation, index, nullptr, nullptr, nullptr, name.size() - 1, name.data(), nullptr);
      if (H5Zfilter_avail(filter) > 0) continue;
      refuse(
          fmt::format("needs filter {} ({}), which this HDF5 lacks; save it again plain or with compression=\"gzip\"",
                      filter, name[0] != '\0' ? name.data() : "unnamed"));
    }
  }

  void require_chunks(hid_t creation) {
    Extents chunk{};
    checked(H5Pget_chunk(creation, std::ssize(chunk), chunk.data()), place_);
    hsize_t needed = 1;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      grain_[axis] = std::clamp<Index>(chunk.at(axis), 1, shape_[axis]);
      needed *= (shape_[axis] + grain_[axis] - 1) / grain_[axis];
    }
    chunked_ = true;
    hsize_t written = 0;
    const Handle space(H5Dget_space(object_.id()), place_);
    checked(H5Dget_num_chunks(object_.id(), space, &written), place_);
    if (written == 0) refuse(kNeverWritten);
    if (written < needed) {
      refuse(fmt::format("is only partly written: {} of its {} chunks were never written", needed - written, needed));
    }
  }

  void require_sources(hid_t creation, int depth) const {
    constexpr int kDeepestSource = 4;
    if (depth == kDeepestSource) refuse("is a virtual dataset whose sources lead back to it, or nest too deeply");
    const Handle covered(H5Dget_space(object_.id()), place_);
    H5Sselect_none(covered);
    std::size_t mappings = 0;
    checked(H5Pget_virtual_count(creation, &mappings), place_);
    bool complete = false;
    for (std::size_t mapping = 0; mapping < mappings; ++mapping) {
      const Handle part(H5Pget_virtual_vspace(creation, mapping), place_);
      const hssize_t mapped = H5Sget_select_npoints(part);
      require_source(creation, mapping, mapped, depth);
      complete |= mapped == count_of(shape_);
      if (complete || H5Sget_select_type(part) != H5S_SEL_HYPERSLABS) continue;
      const bool first = H5Sget_select_type(covered) == H5S_SEL_NONE;
      checked(first ? H5Sselect_copy(covered, part) : H5Smodify_select(covered, H5S_SELECT_OR, part), place_);
    }
    if (!complete && H5Sget_select_npoints(covered) < count_of(shape_)) {
      refuse("is a virtual dataset, and some of its entries have no source");
    }
  }

  void require_source(hid_t creation, std::size_t mapping, hssize_t mapped, int depth) const {
    const std::string name = mapping_name(H5Pget_virtual_filename, creation, mapping);
    const std::string path = mapping_name(H5Pget_virtual_dsetname, creation, mapping);
    Shape shape;
    try {
      auto source = Object::open_file(source_file(name)).find(path);
      if (!source) throw InputError(fmt::format("{} has no dataset {}", name, path));
      shape = Hdf5Dataset(std::move(*source), depth + 1).shape();
    } catch (const InputError& error) {
      refuse(fmt::format("is a virtual dataset without its source: {}", error.what()));
    }
    const Handle wanted(H5Pget_virtual_srcspace(creation, mapping), place_);
    Extents first{};
    Extents last{};
    bool fits = mapped <= count_of(shape);
    if (H5Sget_select_type(wanted) == H5S_SEL_HYPERSLABS &&
        H5Sget_select_bounds(wanted, first.data(), last.data()) >= 0) {
      for (std::size_t axis = 0; axis < shape.size(); ++axis) fits &= last.at(axis) < static_cast<hsize_t>(shape[axis]);
    }
    if (!fits) refuse(fmt::format("is a virtual dataset whose source {}:{} is too small", name, path));
  }

  // Where HDF5 looks: at an absolute path, beside the virtual dataset's file, and in the working folder.
  std::filesystem::path source_file(const std::filesystem::path& name) const {
    if (name == ".") return object_.file();
    const std::filesystem::path relative = name.is_absolute() ? name.filename() : name;
    const std::filesystem::path folder = object_.file().parent_path();
    std::error_code ignored;
    for (const std::filesystem::path& candidate : {folder / name, folder / relative, relative}) {
      if (std::filesystem::exists(candidate, ignored)) return candidate;
    }
    return folder / name;
  }

  Object object_;
  Handle memory_type_;
  bool chunked_ = false;
};

}  // namespace

std::unique_ptr<Dataset> open_dataset(Object object) { return std::make_unique<Hdf5Dataset>(std::move(object), 0); }

std::unique_ptr<Dataset> open_dataset(const Object& root, const std::string& path) {
  if (std::optional<Object> found = root.find(path)) return open_dataset(std::move(*found));
  std::vector<std::string> paths;
  walk(root, [&](const Object& parent, const auto& names) { paths.push_back(parent.path() + "/" + names.back()); });
  throw InputError(fmt::format("{}: has no dataset {}{}", root.place(), path, suggestion(path, paths)));
}

}  // namespace opvet::hdf5
