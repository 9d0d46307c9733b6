#include "explore/schedule/catalogue_families.hpp"

#include <algorithm>

#include "graph/draw.hpp"

namespace opvet::explorer {
namespace {

// A count of so many ones is past float16's largest number, 65,504, and so is a sum of values near 1.
constexpr Index kPastHalfRange = 70'001;
// In budgets of a small case, whose other axes have at least 2 entries while they fit. One class has no loss to sum.
constexpr double kRoomOfLongAxis = 300;
// A shape of any rank names its axes from the end. To a kernel, this one is like the one after it.
constexpr std::string_view kFourthLastAxis = ".-4";
// Among so many indices, some name the last entry. A case with a row for each gets as many as it can afford.
constexpr Index kIndicesOfLongAxis = 32;
// Rows that are too few for that may all miss it, so it has a second case.
constexpr int kCasesOfLargestIndex = 2;
// The budget for an axis of hundreds has room for several rows up to this width.
constexpr double kWidthWithinBudget = 1024;

struct MatrixStack {
  Profile profile;
  Index order;
  Index count;
};

// A fault of deflation shows on about one patterned matrix in ten. These orders are divided two and three times.
constexpr std::array<MatrixStack, 3> kMatrixStacks{
    {{Profile::banded, 33, 24}, {Profile::sparse, 33, 16}, {Profile::banded, 65, 4}}};
// In budgets of a small case. Every size of a stack is set, so this only has to hold it.
constexpr double kRoomOfStack = 1000;

struct WindowGrid {
  Index window;  // among the large ones, from 1
  Index height;
  Index width;
  Profile profile;
};

// So many windows that over 512 share an entry, since a sum of values near 1 stops growing there in bfloat16. A spike
// is the maximum of all its windows.
constexpr std::array<WindowGrid, 2> kWindowGrids{{{1, 24, 24, Profile::positive}, {3, 1, 601, Profile::spikes}}};
// In budgets of a small case. It holds one plane of a pool.
constexpr double kRoomOfWindows = 120;

const ChoiceKey kWindows{ChoiceKind::family, kLargeWindows};
const ChoiceKey kDType{ChoiceKind::dtype};
const ChoiceKey kOneSign{ChoiceKind::cotangent};

const Shape& first_shape(const ExploredCase& explored) {
  return explored.graph().type_of(explored.graph().inputs[0]).shape;
}

// The greatest index that an input of several entries may hold, or 0.
double largest_index(const ExploredCase& explored) {
  const Graph& graph = explored.graph();
  const Node& node = graph.nodes[0];
  double largest = 0;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kAbsent) continue;
    const TensorType& type = graph.type_of(node.inputs[i]);
    if (is_float(type.dtype) || count_of(type.shape) < 2) continue;
    for (const double index : op_of(node)->needs_of(signature_of(graph, node), i).landmarks)
      largest = std::max(largest, index);
  }
  return largest;
}

// Those along which the op, or its backward, may combine all entries. A pool combines only those of a window.
std::vector<ChoiceKey> combined_axes(const Subject& subject, const Choices& choices) {
  const Op& op = *find_op(subject.op);
  const bool is_local = op.is_entrywise || choices.contains(kWindows);
  if ((is_local && op.inputs.size() == 1) || holds(choices, Profile::sparse)) return {};
  std::vector<ChoiceKey> axes = keys_of_kind(choices, ChoiceKind::size);
  std::erase_if(axes, [](const ChoiceKey& axis) { return axis.name.ends_with(kFourthLastAxis); });
  return axes;
}

// A count or a sum overflows only along an axis that is combined. Attributes keep their defaults, since others may
// leave most of the axis out, or not reduce it.
Family along_each_axis(std::string name, Profile profile, DType dtype, const std::vector<ChoiceKey>& axes,
                       const Choices& choices) {
  Settings forced{{kDType, static_cast<Index>(dtype)}, {kOneSign, 1}, {{ChoiceKind::pick, "ignore_index"}, 0}};
  for (const ChoiceKey& attribute : keys_of_kind(choices, ChoiceKind::attribute)) forced[attribute] = 0;
  for (const ChoiceKey& input : keys_of_kind(choices, ChoiceKind::presence)) forced[input] = 1;
  return {std::move(name), static_cast<int>(axes.size()), [=](Index turn, Random&) {
            const ChoiceKey& axis = axes[turn % std::ssize(axes)];
            CasePlan plan{.sizes = {.room = kRoomOfLongAxis},
                          .profile = profile,
                          .forced = forced,
                          .fits = [axis](const ExploredCase& explored) {
                            return explored.value_of(axis) &&
                                   std::max(explored.longest_reduction(), explored.fan_out()) >= kPastHalfRange / 2;
                          }};
            plan.forced[axis] = kPastHalfRange;
            return plan;
          }};
}

// A kernel that splits a long row among blocks meets blocks that hold nothing but −∞.
Family masked_blocks(const Subject& subject, const Choices& choices) {
  const bool applies = holds(choices, Profile::masked) && !find_op(subject.op)->is_entrywise;
  return {"masked blocks", applies ? 1 : 0, [dtypes = subject.dtypes](Index, Random& random) {
            const DType dtype = dtypes[random.integer(0, std::ssize(dtypes) - 1)];
            return CasePlan{.sizes = {SizePlan::very_long},
                            .long_axis = LongAxis::only_reduced,
                            .profile = Profile::masked,
                            .is_about_values = true,
                            .forced = {{kDType, static_cast<Index>(dtype)}},
                            .fits = [](const ExploredCase& explored) {
                              return std::min(explored.longest_reduction(), explored.unusual_entries()) >=
                                     kPastHalfRange / 2;
                            }};
          }};
}

Family largest_indices(const Choices& choices) {
  return {"largest index", holds(choices, Profile::skewed) ? kCasesOfLargestIndex : 0, [](Index, Random&) {
            return CasePlan{
                .sizes = {.plan = SizePlan::very_long, .lengths = {kPastHalfRange, kIndicesOfLongAxis}},
                .profile = Profile::edges,
                .is_about_values = true,
                .fits = [](const ExploredCase& explored) { return largest_index(explored) >= kPastHalfRange - 1; }};
          }};
}

// A fast path for whole vectors may take its rows to be packed. Neighbours get different layouts.
Family layouts_at_widths(const Choices& choices) {
  const std::vector<ChoiceKey> tensors = keys_of_kind(choices, ChoiceKind::layout);
  std::set<Index> found;
  for (const ChoiceKey& tensor : tensors) {
    if (tensor.name != kCotangentName) found.insert(choices.at(tensor).begin(), choices.at(tensor).end());
  }
  found.erase(static_cast<Index>(Layout::contiguous));
  const std::vector<Index> layouts(found.begin(), found.end());
  return {"layouts at widths", static_cast<int>(layouts.size()), [=](Index turn, Random& random) {
            const Index width = kModelWidths.at(random.integer(0, std::ssize(kModelWidths) - 1));
            CasePlan plan{.sizes = {.plan = SizePlan::hundreds, .lengths = {width}}};
            plan.sizes.room = std::max(1.0, static_cast<double>(width) / kWidthWithinBudget);
            for (const ChoiceKey& tensor : tensors) plan.forced[tensor] = layouts[turn++ % std::ssize(layouts)];
            plan.fits = [width, forced = plan.forced](const ExploredCase& explored) {
              const ChoiceKey first{ChoiceKind::layout, explored.graph().name_of(explored.graph().inputs[0])};
              const Shape& shape = first_shape(explored);
              // The width of an image is its number of channels.
              const bool is_image = explored.value_of({ChoiceKind::size, "channels"}).has_value();
              return explored.value_of(first) == forced.at(first) && count_of(shape) > width &&
                     (is_image ? shape[1] : shape.back()) == width;
            };
            return plan;
          }};
}

// Only results that are judged up to rotation come from methods that deflate.
Family matrix_stacks(const Subject& subject, const Choices& choices) {
  const bool applies = holds(choices, Profile::sparse) && find_op(subject.op)->align_subspaces;
  return {"stacks of patterns", applies ? static_cast<int>(kMatrixStacks.size()) : 0,
          [axes = keys_of_kind(choices, ChoiceKind::size)](Index turn, Random&) {
            const MatrixStack& stack = kMatrixStacks.at(turn % kMatrixStacks.size());
            CasePlan plan{.sizes = {.room = kRoomOfStack},
                          .profile = stack.profile,
                          .is_about_values = true,
                          .forced = {{{ChoiceKind::pick, "batch.rank"}, 1}, {{ChoiceKind::order}, 0}}};
            for (const ChoiceKey& axis : axes) plan.forced[axis] = axis.name == "batch.-1" ? stack.count : stack.order;
            return plan;
          }};
}

// A backward that adds in its own dtype loses most where that is narrow. So the narrowest dtype has each kind.
Family large_windows(const Subject& subject, const Choices& choices) {
  constexpr Index kKinds = kWindowGrids.size();
  std::vector<DType> dtypes = subject.dtypes;
  std::ranges::sort(dtypes, std::greater(), unit_roundoff);
  return {kLargeWindows, choices.contains(kWindows) ? 2 * int{kKinds} : 0, [=](Index turn, Random&) {
            const WindowGrid& grid = kWindowGrids.at(turn % kKinds);
            const DType dtype = dtypes[std::max<Index>(turn - kKinds + 1, 0) % std::ssize(dtypes)];
            return CasePlan{.sizes = {.room = kRoomOfWindows},
                            .profile = grid.profile,
                            .forced = {{kWindows, grid.window},
                                       {{ChoiceKind::size, "height"}, grid.height},
                                       {{ChoiceKind::size, "width"}, grid.width},
                                       {{ChoiceKind::pick, "square"}, 0},
                                       {kDType, static_cast<Index>(dtype)},
                                       {kOneSign, 1}}};
          }};
}

}  // namespace

std::vector<Family> catalogue_families(const Subject& subject, const Choices& choices) {
  const std::vector<ChoiceKey> axes = combined_axes(subject, choices);
  const DType shortest_range = std::ranges::min(subject.dtypes, {}, largest_finite);
  std::vector<Family> families{along_each_axis("all ties", Profile::constant, shortest_range, axes, choices),
                               masked_blocks(subject, choices),
                               largest_indices(choices),
                               matrix_stacks(subject, choices),
                               large_windows(subject, choices),
                               layouts_at_widths(choices)};
  if (shortest_range == DType::float16)
    families.push_back(along_each_axis("half range", Profile::positive, DType::float16, axes, choices));
  return families;
}

}  // namespace opvet::explorer
