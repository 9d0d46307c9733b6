#pragma once

#include <set>

#include "explore/schedule/case_plan.hpp"

// Cases that aim at one kind of fault. Each family has a name, and from it a random stream of its own.
namespace opvet::explorer {

struct Family {
  std::string name;
  int count;  // of its cases among 200
  std::function<CasePlan(Index turn, Random& random)> plan;
};

// The choices that a subject's cases have, each with its options.
using Choices = std::map<ChoiceKey, std::set<Index>>;

std::vector<ChoiceKey> keys_of_kind(const Choices& choices, ChoiceKind kind);
// Whether some input can hold it.
bool holds(const Choices& choices, Profile profile);

// Those that apply to a subject whose cases have these choices.
std::vector<Family> families_of(const Subject& subject, const Choices& choices);

// Some families need no cases of their own: further layouts, third derivatives, and results in place. They change a
// few choices of another case.
ExploredCase with_overlaid_families(const ExploredCase& explored, const Random& random);

}  // namespace opvet::explorer
