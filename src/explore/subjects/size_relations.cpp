#include "explore/subjects/size_relations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace opvet::explorer {
namespace {

// Pairs of followers are many, so only the first so many followers are paired.
constexpr std::size_t kMostPairedFollowers = 8;

bool is_prime(Index number) {
  for (Index factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) return false;
  }
  return number > 1;
}

}  // namespace

Index SizeRelations::value_of(std::size_t term, std::size_t moved, Index value) const {
  const Term& own = terms_[term];
  if (term == moved) return value;
  if (own.role <= Role::free) return own.own;
  const Index left = value_of(own.left, moved, value);
  if (own.role == Role::equal) return left;
  const Index right = value_of(own.right, moved, value);
  return own.role == Role::sum ? left + right : left * right;
}

// An odd prime on either side that divides no number of the example, so that nothing fits it by chance. One of the two
// may break a bound, such as k ≤ n.
Shape SizeRelations::trial_values(Index own) const {
  Shape values;
  for (const Index step : {1, -1}) {
    for (Index value = own + step; value >= 3 || step > 0; value += step) {
      const auto divides = [&](const Term& term) { return term.own % value == 0; };
      if (value < 3 || !is_prime(value) || std::ranges::any_of(terms_, divides)) continue;
      values.push_back(value);
      break;
    }
  }
  return values;
}

bool SizeRelations::takes_other_values(std::size_t term, const Accepts& accepts) const {
  return std::ranges::any_of(trial_values(terms_[term].own), [&](Index value) {
    Shape values(given_);
    for (std::size_t i = 0; i < given_; ++i) values[i] = value_of(i, term, value);
    return accepts(values);
  });
}

std::vector<SizeRelations::Follower> SizeRelations::possible_followers(std::size_t leader) const {
  std::vector<Follower> followers;
  const Index own = terms_[leader].own;
  for (const Role role : {Role::equal, Role::product, Role::sum}) {
    for (std::size_t term = 0; term < terms_.size(); ++term) {
      const Index other = terms_[term].own;
      const bool holds = role == Role::equal ? other == own : other > own && (role == Role::sum || other % own == 0);
      if (holds && term != leader && terms_[term].role == Role::fixed) followers.push_back({term, role});
    }
  }
  return followers;
}

std::size_t SizeRelations::add_part(Index own) {
  std::string name = fmt::format("N{}", own);
  while (std::ranges::count(terms_, name, &Term::name) > 0) name += '_';
  terms_.push_back({name, own});
  return terms_.size() - 1;
}

bool SizeRelations::free_with(std::size_t leader, const std::vector<Follower>& followers, const Accepts& accepts) {
  SizeRelations trial = *this;
  const Index own = terms_[leader].own;
  for (const auto [term, role] : followers) {
    if (trial.terms_[term].role != Role::fixed) return false;
    const Index whole = terms_[term].own;
    const std::size_t part = role == Role::equal ? 0 : trial.add_part(role == Role::sum ? whole - own : whole / own);
    trial.terms_[term] = {terms_[term].name, whole, role, leader, part};
  }
  if (!trial.takes_other_values(leader, accepts)) return false;
  trial.terms_[leader].role = Role::free;
  *this = std::move(trial);
  return true;
}

// As an axis that the op splits in halves, or into blocks of a size that it has built in.
bool SizeRelations::free_as_multiple(std::size_t term, const Accepts& accepts) {
  constexpr Index kLargestOddBlock = 9;
  const Index own = terms_[term].own;
  for (Index block = 2; block <= own; ++block) {
    const bool is_likely = (block & (block - 1)) == 0 || block <= kLargestOddBlock || block == own ||
                           std::ranges::count(terms_, block, &Term::own) > 0;
    if (own % block != 0 || !is_likely || (block == own && term >= given_)) continue;
    SizeRelations trial = *this;
    const std::size_t fixed = trial.add_part(block);
    const std::size_t count = trial.add_part(own / block);
    trial.terms_[term] = {terms_[term].name, own, Role::product, fixed, count};
    if (!trial.free_with(count, {}, accepts)) continue;
    *this = std::move(trial);
    return true;
  }
  return false;
}

void SizeRelations::try_to_free(std::size_t term, const Accepts& accepts) {
  if (free_with(term, {}, accepts)) return;
  const std::vector<Follower> followers = possible_followers(term);
  for (const Follower& one : followers) {
    if (free_with(term, {one}, accepts)) return;
  }
  for (std::size_t i = 1; i < std::min(followers.size(), kMostPairedFollowers); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (free_with(term, {followers[j], followers[i]}, accepts)) return;
    }
  }
  std::vector<Follower> multiples = followers;
  std::erase_if(multiples, [](const Follower& one) { return one.role == Role::sum; });
  if (multiples.size() > 2 && free_with(term, multiples, accepts)) return;
  free_as_multiple(term, accepts);
}

void SizeRelations::learn(const Accepts& accepts) {
  given_ = terms_.size();
  // A number can follow only one that is no larger, so the smallest go first.
  for (std::vector<bool> is_tried;;) {
    is_tried.resize(terms_.size());
    std::optional<std::size_t> next;
    for (std::size_t term = 0; term < terms_.size(); ++term) {
      const bool is_open = !is_tried[term] && terms_[term].role == Role::fixed && terms_[term].own > 1;
      if (is_open && (!next || terms_[term].own < terms_[*next].own)) next = term;
    }
    if (!next) return;
    is_tried[*next] = true;
    try_to_free(*next, accepts);
    // The size of a block is what made its number valid.
    if (terms_[*next].role == Role::product) {
      is_tried.resize(terms_.size());
      is_tried[terms_[*next].left] = true;
    }
  }
}

std::string SizeRelations::expression_of(std::size_t number) const {
  const Term& term = terms_[number];
  if (term.role <= Role::free) return term.role == Role::free ? term.name : std::to_string(term.own);
  if (term.role == Role::equal) return expression_of(term.left);
  if (term.role == Role::sum) return expression_of(term.left) + "+" + expression_of(term.right);
  const auto factor = [this](std::size_t part) {
    const std::string text = expression_of(part);
    return text.find('+') == std::string::npos ? text : "(" + text + ")";
  };
  return factor(term.left) + "*" + factor(term.right);
}

std::vector<Dim> SizeRelations::free_names() const {
  std::vector<Dim> dims;
  for (const Term& term : terms_) {
    if (term.role == Role::free) dims.push_back({term.name, term.own});
  }
  return dims;
}

}  // namespace opvet::explorer
