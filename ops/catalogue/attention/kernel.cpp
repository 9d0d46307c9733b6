#include "backend/matrices.hpp"
#include "backend/rows.hpp"

namespace opvet::kernels {
namespace {

void attention(const Call& call) {
  const View q = call.input(0);
  const View k = call.input(1);
  const View out = call.output();
  const Index queries = q.size(-2);
  const Index keys = k.size(-2);
  const Index rows = out.count_before(-1);
  double* scores = scratch(rows * keys);
  const View score_view = View::packed(scores, batch_like(out, queries, keys));
  multiply(q, false, k, true, score_view);

  // Without features every score is 0, which an infinite scale would make NaN.
  const auto features = static_cast<double>(std::max(q.size(-1), Index{1}));
  const double scale = call.is_null("scale") ? 1 / std::sqrt(features) : call.real("scale");
  const bool causal = call.flag("causal");
  const double* mask = call.has(3) ? read(call.input(3).broadcast_to(score_view.shape)) : nullptr;
  launch(rows, keys, [=] OPVET_SHARED(Index row, Index key) {
    const Index i = row * keys + key;
    const double score = scale * scores[i] + (mask == nullptr ? 0 : mask[i]);
    scores[i] = causal && key > row % queries ? -kInfinity : score;
  });

  softmax_of({scores, rows, keys}, scores);
  multiply(score_view, false, call.input(2), false, out);
}

const RegisterKernels kAttentionKernels{{"attention", attention}};

}  // namespace
}  // namespace opvet::kernels
