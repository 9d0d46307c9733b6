#pragma once

#include "check/trial/trial.hpp"
#include "judge/tiles/doubtful_ties.hpp"

namespace opvet {

// Adds to the verdicts of the gradients, which are those of the inputs `wrt`.
void judge_doubtful_ties(Trial& trial, const Tensors& cotangents, const Places& wrt, const Tensors& gradients,
                         const DoubtfulTies& doubts, Verdicts& verdicts);

}  // namespace opvet
