#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensor/box.hpp"
#include "tensor/tensor.hpp"

// Arrays in files, read a box at a time. All of it throws InputError.
namespace opvet {

// What the entries of a dataset are, once read.
struct Contents {
  std::string description;        // as the file has it: "float32", "uint8", "text"
  std::optional<DType> dtype;     // for numbers; other widths are read as the next dtype that holds them
  bool is_uint64 = false;         // the bits of this int64 are unsigned
  bool is_complex = false;        // an entry is two numbers
  bool is_guessed = false;        // the file does not name this dtype, and others are stored in the same way
  std::size_t size = 0;           // bytes of an entry; 0 where entries cannot be read
  std::size_t integer_bytes = 0;  // of an integer, as the file has it
  std::optional<DType> narrow;    // of a tensor made of integers that are read as another dtype
};

Contents numbers_of(DType dtype);
Contents integers_of(std::size_t size, bool is_signed);
Contents complex_of(DType part);
// Of NumPy's code for a dtype that opvet has. NumPy stores most one-byte types of ml_dtypes under one code.
Contents numbers_stored_by_numpy(DType dtype);

class Dataset {
 public:
  virtual ~Dataset() = default;

  // For messages, as "a.h5:/x".
  const std::string& place() const { return place_; }
  const Shape& shape() const { return shape_; }
  const Contents& contents() const { return contents_; }
  // The least box that is cheap to read alone.
  const Shape& grain() const { return grain_; }
  // Whether reading any part of a grain costs as much as reading all of it.
  bool is_filtered() const { return is_filtered_; }

  // Numbers, packed in row-major order.
  virtual void read(const Box& box, std::span<std::byte> entries) const = 0;
  // Other entries, each as bytes that are equal where the entries are.
  virtual std::vector<std::string> read_items(const Box& box) const = 0;

  // Where the file does not name its minifloat, takes it to be this one, if NumPy stores that without a name too.
  void name_minifloat(DType dtype);

  // Refuses what is not numbers, or too large. Complex numbers get a last axis of their real and imaginary part.
  Tensor to_tensor() const;

 protected:
  explicit Dataset(std::string place) : place_(std::move(place)) {}
  [[noreturn]] void refuse(const std::string& cause) const;
  // Splits entries of a fixed size. Without their trailing zeros, texts padded to different lengths are equal.
  static std::vector<std::string> split_items(std::span<const std::byte> entries, std::size_t size);

  std::string place_;
  Shape shape_;
  Contents contents_;
  Shape grain_;
  bool is_filtered_ = false;
};

// Whether NumPy stores it under the code that most one-byte types of ml_dtypes share.
bool is_stored_without_name(DType dtype);

// The same bytes in another dtype of their size.
Tensor with_same_bytes(const Tensor& tensor, DType dtype);

// The number of entries. Refuses negative sizes, and a shape whose bytes would overflow.
Index checked_count(const Shape& shape, std::size_t entry_size, const std::string& place);

}  // namespace opvet
