#pragma once

#include "backend/memory.hpp"
#include "backend/scalars.hpp"

namespace opvet::kernels {

// A sum that overflows only where its quotient does.
struct Total {
  OPVET_SHARED void add(double term) { add(Total{term, term * 0x1p-64}); }
  OPVET_SHARED void add(const Total& other) {
    plain += other.plain;
    shrunk += other.shrunk;
  }
  OPVET_SHARED double over(double divisor) const {
    return std::isfinite(plain) ? plain / divisor : shrunk / divisor * 0x1p64;
  }

  double plain = 0;
  double shrunk = 0;
};

// The largest term, or NaN if there is one.
struct Peak {
  OPVET_SHARED void add(double term) { value = larger(value, term); }
  OPVET_SHARED void add(const Peak& other) { add(other.value); }

  double value = -kInfinity;
};

// The terms of a packed array's rows.
template <class Entry>
struct RowEntries {
  OPVET_SHARED Entry operator()(Index row, Index k) const { return entries[row * length + k]; }

  const Entry* entries;
  Index length;
};

// For each row, a State to which term(row, k) was added for every k below `length`. The order is a fixed tree: it
// spreads a long row over threads, keeps rounding errors small, and gives the same bits on every run.
template <class State, class Term>
const State* fold(Index rows, Index length, Term term) {
  constexpr Index kBlock = 64;
  const Index blocks = std::max((length + kBlock - 1) / kBlock, Index{1});
  auto* states = scratch<State>(rows * blocks);
  launch(rows, blocks, [=] OPVET_SHARED(Index row, Index block) {
    State state;
    const Index end = block + 1 < blocks ? (block + 1) * kBlock : length;
    for (Index k = block * kBlock; k < end; ++k) state.add(term(row, k));
    states[row * blocks + block] = state;
  });
  return blocks == 1 ? states : fold<State>(rows, blocks, RowEntries<State>{states, blocks});
}

}  // namespace opvet::kernels
