#pragma once

#include <mutex>
#include <set>
#include <vector>

#include "tensor/shape.hpp"

// At a kink or a tie, a gradient may differ from the oracle's, and only finite differences say by how much. Those are
// costly at model size, so the tiles pick the few entries that are most in doubt.
namespace opvet {

// One entry of a gradient that lies at a kink or a tie.
struct TiedEntry {
  std::size_t result;
  Index entry;   // in the whole tensor
  double point;  // the input's value there
  double actual;
  double expected;
  double allowed;
};

using TiedEntries = std::vector<TiedEntry>;

// Safe from any thread. What it keeps does not depend on the order of the tiles.
class DoubtfulTies {
 public:
  // All the tied entries of one tile.
  void add(const TiedEntries& entries);

  bool empty() const { return ties_.empty() && entries_.empty(); }
  // The members of the ties whose shares add up to something else than the oracle's.
  std::vector<TiedEntries> with_other_sums() const { return members_of(ties_); }
  // Those that are larger than the oracle's whole tie.
  std::vector<TiedEntries> with_large_shares() const { return members_of(entries_); }

 private:
  struct Doubt {
    double size;
    TiedEntries members;

    bool operator<(const Doubt& other) const;  // the gravest first
  };

  static std::vector<TiedEntries> members_of(const std::set<Doubt>& doubts);
  void keep(std::set<Doubt>& doubts, Doubt doubt);

  std::mutex mutex_;
  std::set<Doubt> ties_;
  std::set<Doubt> entries_;
};

}  // namespace opvet
