#include "explore/search/broadcast_forms.hpp"

namespace opvet::explorer {

std::vector<Settings> broadcast_forms(const BroadcastInput& input,
                                      const std::function<FormReply(const Settings&)>& reply) {
  using Axes = BroadcastInput::Axes;
  Axes most = input.own_ones;
  // A reference may broadcast only the leading axes, as a product of matrices does.
  for (Axes axes = input.long_axes & ~input.own_ones; axes != 0; axes &= axes - 1) {
    const FormReply replied = reply(input.with_ones(input.own_ones | axes, false));
    if (replied == FormReply::kernels_agree) most |= axes;
    if (replied != FormReply::reference_refuses) break;
  }
  const bool takes_longer = input.own_ones != 0 && reply(input.with_ones(0, false)) == FormReply::kernels_agree;
  const Axes least = takes_longer ? 0 : input.own_ones;
  std::vector<Settings> forms;
  for (Axes ones = least; ones <= most && least != most; ++ones) {
    if ((ones & ~most) != 0 || (least & ~ones) != 0) continue;
    forms.push_back(input.with_ones(ones, false));
    if ((ones >> (input.rank - 1)) != 0 && input.rank > 1) forms.push_back(input.with_ones(ones, true));
  }
  return forms;
}

}  // namespace opvet::explorer
