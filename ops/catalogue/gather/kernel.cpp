#include <numeric>
#include <string>

#include "backend/fold.hpp"
#include "backend/kernel.hpp"

namespace opvet::kernels {
namespace {

// The indices, on the host. Throws for one out of range.
std::vector<Index> checked_indices(const Index* indices, Index count, Index size) {
  std::vector<Index> values = download(indices, count);
  for (const Index value : values) {
    if (value < 0 || value >= size) {
      throw KernelError("index " + std::to_string(value) + " is outside [0, " + std::to_string(size) + ")");
    }
  }
  return values;
}

void gather(const Call& call) {
  const View input = call.input(0);
  const Index axis = call.integer("axis");
  const Index size = input.size(axis);
  const Index inner = input.count_after(axis);
  const Index count = call.input(1).count();
  const auto* indices = read<Index>(call.input(1));
  checked_indices(indices, count, size);
  const double* x = read(input);
  double* out = write(call.output());
  launch(input.count_before(axis) * count, inner, [=] OPVET_SHARED(Index line, Index k) {
    out[line * inner + k] = x[(line / count * size + indices[line % count]) * inner + k];
  });
}

// The places of an index tensor, grouped by the value there.
struct IndexGroups {
  Index count;
  const Index* places;
  const Index* starts;  // of each group in `places`, and the end of the last
};

IndexGroups group_indices(const std::vector<Index>& indices) {
  std::vector<Index> places(indices.size());
  std::iota(places.begin(), places.end(), 0);
  std::stable_sort(places.begin(), places.end(), [&](Index a, Index b) { return indices[a] < indices[b]; });
  std::vector<Index> starts;
  for (std::size_t i = 0; i <= places.size(); ++i) {
    if (i == 0 || i == places.size() || indices[places[i]] != indices[places[i - 1]]) starts.push_back(i);
  }
  return {static_cast<Index>(starts.size()) - 1, upload(places), upload(starts)};
}

// One thread adds up all that lands on one entry. Atomic additions would change their order from run to run.
void scatter_add(const Call& call) {
  const View output = call.output();
  const Index axis = call.integer("axis");
  const Index size = output.size(axis);
  const Index inner = output.count_after(axis);
  const Index count = call.input(1).count();
  const auto* indices = read<Index>(call.input(1));
  const IndexGroups groups = group_indices(checked_indices(indices, count, size));
  const double* values = read(call.input(0));
  double* out = write(output);
  fill(out, output.count(), 0.0);
  launch(output.count_before(axis) * groups.count, inner, [=] OPVET_SHARED(Index line, Index k) {
    const Index outer = line / groups.count;
    const Index* start = groups.starts + line % groups.count;
    Total total;
    for (Index i = start[0]; i < start[1]; ++i) total.add(values[(outer * count + groups.places[i]) * inner + k]);
    out[(outer * size + indices[groups.places[*start]]) * inner + k] = total.over(1);
  });
}

const RegisterKernels kGatherKernels{{"gather", gather}, {"_scatter_add", scatter_add}};

}  // namespace
}  // namespace opvet::kernels
