#pragma once

#include "explore/schedule/size_plan.hpp"

namespace opvet::explorer {

// A plan with one long axis keeps that for as long as it can. Nothing where no axis can be shorter.
std::optional<ExploredCase> with_an_axis_halved(const ExploredCase& explored, bool keeps_longest);

// Whether its baseline costs no more than this.
bool is_affordable(const ExploredCase& explored, Index limit = kMostCostOfLongCase);

// The case, with shorter axes where its baseline would cost too much. Nothing where the baseline refuses it.
std::optional<ExploredCase> made_affordable(ExploredCase explored, SizePlan plan);

}  // namespace opvet::explorer
