#pragma once

#include <functional>

#include "spec/named_sizes.hpp"

namespace opvet::explorer {

// The whole numbers of one example, each as a fixed number, a free name, or a formula of others.
class SizeRelations {
 public:
  // Whether the example is valid with these values in place of its own, in the order in which they were added.
  using Accepts = std::function<bool(const Shape& values)>;

  // All numbers start fixed.
  void add(const std::string& name, Index value) { terms_.push_back({name, value}); }

  // Frees one number after another. Where that alone is not accepted, other numbers may follow it as multiples, sums
  // or equals. The other part of such a formula is a new number, which is freed in its turn.
  void learn(const Accepts& accepts);

  std::string expression_of(std::size_t number) const;
  // With their values in the example.
  std::vector<Dim> free_names() const;

 private:
  enum class Role : std::uint8_t { fixed, free, equal, product, sum };

  struct Term {
    std::string name;
    Index own;
    Role role = Role::fixed;
    std::size_t left = 0;
    std::size_t right = 0;
  };

  struct Follower {
    std::size_t term;
    Role role;
  };

  Index value_of(std::size_t term, std::size_t moved, Index value) const;
  Shape trial_values(Index own) const;
  bool takes_other_values(std::size_t term, const Accepts& accepts) const;
  std::vector<Follower> possible_followers(std::size_t leader) const;
  std::size_t add_part(Index own);
  bool free_with(std::size_t leader, const std::vector<Follower>& followers, const Accepts& accepts);
  bool free_as_multiple(std::size_t term, const Accepts& accepts);
  void try_to_free(std::size_t term, const Accepts& accepts);

  std::vector<Term> terms_;
  std::size_t given_ = 0;  // the terms that were added come first
};

}  // namespace opvet::explorer
