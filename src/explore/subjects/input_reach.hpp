#pragma once

#include "explore/subjects/index_bound.hpp"
#include "explore/values/profile.hpp"

namespace opvet::explorer {

// How far one input of a user's case may go beyond the values that it has there.
class InputReach {
 public:
  // `stated` is the range of those values.
  static InputReach learn(const ValueProber& prober, std::size_t input, Interval stated, const Meaning& meaning);

  bool varies() const { return !beyond_.empty(); }
  Reach choose(const std::string& name, Chooser& chooser) const;
  // `traits` are those that the user's values hint at. `attrs` are the variant's.
  void widen(InputTraits& traits, Reach reach, const Sizes& sizes, const Attrs& attrs) const;
  // The values that no variant has, if that is worth telling.
  std::string unreached(const std::string& name) const;

 private:
  // The plain values of a reach, and the range of all its values.
  struct Extent {
    Interval domain;
    Tensor sample;
  };

  void learn_floats(const ValueProber& prober, std::size_t input);
  void learn_integers(const ValueProber& prober, std::size_t input, const Meaning& meaning);
  bool learn_counts(const ValueProber& prober, std::size_t input);
  void try_extent(const ValueProber& prober, std::size_t input, Reach reach, Extent extent);
  void widen_integers(InputTraits& traits, Reach reach, const Sizes& sizes, const Attrs& attrs) const;

  bool is_learned_ = false;
  bool is_only_searched_ = false;  // its results may be too large for the drawn cases
  DType dtype_ = DType::float32;
  Interval stated_;
  std::map<Reach, Extent> beyond_;
  std::optional<IndexBound> bound_;
};

}  // namespace opvet::explorer
