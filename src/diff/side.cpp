#include "diff/side.hpp"

#include "base/raw_files.hpp"
#include "store/arrays/raw.hpp"

namespace opvet {
namespace {

// Complex numbers as opvet holds them, with a last axis of their real and imaginary part. A box has all of that axis.
class PairsOfReals : public Dataset {
 public:
  explicit PairsOfReals(std::unique_ptr<Dataset> complex) : Dataset(complex->place()), complex_(std::move(complex)) {
    contents_ = numbers_of(complex_->contents().dtype.value());
    is_filtered_ = complex_->is_filtered();
    (shape_ = complex_->shape()).push_back(2);
    (grain_ = complex_->grain()).push_back(2);
  }

  void read(const Box& box, std::span<std::byte> entries) const override {
    complex_->read({{box.start.begin(), box.start.end() - 1}, {box.size.begin(), box.size.end() - 1}}, entries);
  }
  std::vector<std::string> read_items(const Box& /*box*/) const override { refuse("holds numbers"); }

 private:
  std::unique_ptr<Dataset> complex_;
};

void fit_to_other(std::unique_ptr<Dataset>& dataset, const Dataset& other) {
  const Contents& contents = other.contents();
  if (!contents.dtype || contents.is_guessed) return;
  dataset->name_minifloat(*contents.dtype);
  Shape of_pairs = dataset->shape();
  of_pairs.push_back(2);
  if (dataset->contents().is_complex && !contents.is_complex && other.shape() == of_pairs)
    dataset = std::make_unique<PairsOfReals>(std::move(dataset));
}

// In a folder, x.bin is dataset /x where the other side has that.
void find_raw_files(DiffSide& side, const DatasetPlace& place, const DiffSide& other) {
  if (place.is_raw()) side.raw.emplace(side.archive->paths().at(0), place);
  for (const auto& [file, error] : side.archive->other_files()) {
    const std::string path = std::filesystem::path(file).replace_extension();
    if (is_named_as_raw(file) && !side.archive->has(path) && other.archive->has(path))
      side.raw.emplace(path, DatasetPlace(place.file / file.substr(1)));
  }
}

// The side that tells more of its type is opened first.
int what_it_tells(const DiffSide& side, const std::string& path) {
  const auto raw = side.raw.find(path);
  if (raw == side.raw.end()) return 3;
  return raw->second.dataset.ends_with(']') ? 2 : raw->second.dataset.empty() ? 0 : 1;
}

std::unique_ptr<Dataset> open_beside(const DiffSide& side, const std::string& path, const Dataset& other) {
  const auto raw = side.raw.find(path);
  if (raw == side.raw.end()) return side.archive->open(path);
  const DatasetPlace& place = raw->second;
  return place.dataset.empty() ? open_raw_like(place.file, other)
                               : open_raw_as(place.file, place.dataset.substr(1), &other);
}

}  // namespace

std::map<std::string, std::string> DiffSide::unread_files() const {
  std::map<std::string, std::string> files = archive->other_files();
  std::erase_if(files, [&](const auto& file) {
    return is_named_as_raw(file.first) && raw.contains(std::filesystem::path(file.first).replace_extension());
  });
  return files;
}

std::pair<DiffSide, DiffSide> open_sides(const std::filesystem::path& a, const std::filesystem::path& b) {
  const DatasetPlace in_a(a);
  const DatasetPlace in_b(b);
  // Two lone arrays are one dataset, whatever their names.
  DiffSide first{a.string(), open_archive(in_a, in_b.is_one_array() ? in_b : in_a)};
  DiffSide second{b.string(), open_archive(b)};
  find_raw_files(first, in_a, second);
  find_raw_files(second, in_b, first);
  return {std::move(first), std::move(second)};
}

std::pair<std::unique_ptr<Dataset>, std::unique_ptr<Dataset>> open_pair(const DiffSide& a, const DiffSide& b,
                                                                        const std::string& path) {
  const bool a_leads = what_it_tells(a, path) >= what_it_tells(b, path);
  std::unique_ptr<Dataset> first = (a_leads ? a : b).archive->open(path);
  std::unique_ptr<Dataset> second = open_beside(a_leads ? b : a, path, *first);
  fit_to_other(first, *second);
  fit_to_other(second, *first);
  if (!a_leads) std::swap(first, second);
  return {std::move(first), std::move(second)};
}

}  // namespace opvet
