#include "device/worker/built_in.hpp"

#include <algorithm>

#include "device/wire/roles.hpp"
#include "device/worker/frame.hpp"
#include "graph/lower.hpp"

namespace opvet {
namespace {

constexpr std::size_t kMostPrograms = 4;  // a check alternates between a few graphs

bool same_graph(const Graph& a, const Graph& b) {
  const auto same_node = [](const Node& x, const Node& y) {
    return x.kind == y.kind && x.op == y.op && x.inputs == y.inputs && x.outputs == y.outputs &&
           x.attrs.items() == y.attrs.items() && x.constant.same_bits(y.constant);
  };
  return a.inputs == b.inputs && a.results == b.results &&
         std::ranges::equal(a.values, b.values, {}, &Value::type, &Value::type) &&
         std::ranges::equal(a.nodes, b.nodes, same_node);
}

}  // namespace

// A lowered graph with all its calls laid out, so that a run only fills in addresses.
class Program {
 public:
  Program(const Graph& source, const Library& library)
      : source_(source), graph_(lower_to_rules(source)), memory_(library.memory()), slots_(graph_.values.size()) {
    const std::vector<Index> uses = last_uses(graph_);
    for (const ValueId input : graph_.inputs) declare(input);
    for (Index place = 0; place < std::ssize(graph_.nodes); ++place) {
      const Node& node = graph_.nodes[place];
      for (const ValueId output : node.outputs) declare(output).is_result = uses[output] == std::ssize(graph_.nodes);
      if (node.kind == NodeKind::constant) {
        add_constant(node);
      } else {
        add_step(node, library.kernel(node.op), [&](ValueId value) { return uses[value] <= place; });
      }
    }
  }

  const Graph& source() const { return source_; }

  Tensors run(const Tensors& inputs) {
    // However the run ends, it keeps nothing but the constants.
    const auto clear = [](Program* self) { std::ranges::for_each(self->slots_, &Slot::release); };
    const std::unique_ptr<Program, decltype(clear)> cleanup(this, clear);
    if (inputs.size() != graph_.inputs.size()) throw std::logic_error("a graph got the wrong number of inputs");
    for (std::size_t i = 0; i < inputs.size(); ++i) load(graph_.inputs[i], inputs[i]);
    for (Step& step : steps_) {
      for (const ValueId output : step.node.outputs) allocate(output);
      step.frame.call(memory_);
      for (const ValueId value : step.released) slots_[value].release();
    }
    Tensors results(graph_.results.size());
    std::ranges::transform(graph_.results, results.begin(), [this](ValueId value) { return fetch(value); });
    return results;
  }

 private:
  struct Slot {
    View view;
    std::size_t bytes = 0;
    bool is_result = false;
    bool is_constant = false;
    Tensor given;  // an input or a constant
    Tensor made;   // a result on the host, which kernels write in place
    Block block;

    void release() {
      if (is_constant) return;
      if (given) given = {};
      if (made) made = {};
      block.reset();
    }
  };

  struct Step {
    const Node& node;
    Frame frame;
    ValueIds released;
  };

  Slot& declare(ValueId value) {
    const TensorType& type = graph_.type_of(value);
    slots_[value].view = View(type, packed_strides(type.shape), memory_.device());
    slots_[value].bytes = count_of(type.shape) * size_of(type.dtype);
    return slots_[value];
  }

  void add_constant(const Node& node) {
    const TensorType& type = graph_.type_of(node.outputs[0]);
    load(node.outputs[0], node.constant.cast(type.dtype).reshaped(type.shape));
    slots_[node.outputs[0]].is_constant = true;
  }

  void add_step(const Node& node, const OpvetKernel& kernel, const std::function<bool(ValueId)>& is_done) {
    Step& step = steps_.emplace_back(Step{node, Frame(kernel, node.attrs)});
    for (const ValueId input : node.inputs) {
      step.frame.inputs.push_back(input == kAbsent ? nullptr : slots_[input].view.get());
      if (input != kAbsent && is_done(input)) step.released.push_back(input);
    }
    for (const ValueId output : node.outputs) {
      step.frame.outputs.push_back(slots_[output].view.get());
      if (is_done(output)) step.released.push_back(output);
    }
  }

  void load(ValueId value, const Tensor& tensor) {
    const TensorType& type = graph_.type_of(value);
    if (tensor.dtype() != type.dtype || !same_shape(tensor.shape(), type.shape)) {
      throw std::logic_error("the input " + graph_.name_of(value) + " is not of its declared type");
    }
    Slot& slot = slots_[value];
    DLTensor& view = *slot.view.get();
    const Placement placement = place(type.shape, tensor.layout());
    std::ranges::copy(placement.strides, view.strides);
    Tensor buffer = slot.given = tensor;
    if (tensor.layout() != Layout::contiguous) {
      buffer = Tensor(type.dtype, {placement.extent});
      scatter(tensor.reshaped(type.shape), placement, buffer.bytes().data());
    }
    if (memory_.is_host() && tensor.layout() == Layout::contiguous && tensor.count() > 0) {
      view.data = slot.given.bytes().data();
      return;
    }
    slot.block = memory_.allocate(buffer.bytes().size());
    memory_.upload(buffer.bytes(), slot.block.get());
    view.data = slot.block.get() + placement.offset * size_of(type.dtype);
  }

  void allocate(ValueId value) {
    Slot& slot = slots_[value];
    if (slot.is_result && slot.bytes > 0 && memory_.is_host()) {
      slot.made = Tensor(graph_.type_of(value).dtype, graph_.type_of(value).shape);
      slot.view.get()->data = slot.made.bytes().data();
    } else {
      slot.block = memory_.allocate(slot.bytes);
      slot.view.get()->data = slot.block.get();
    }
  }

  Tensor fetch(ValueId value) {
    const Slot& slot = slots_[value];
    if (slot.made) return slot.made;
    const TensorType& type = graph_.type_of(value);
    // A copy, since the caller may go on to change its input.
    if (slot.given) return slot.given.clone().reshaped(type.shape).with_layout(Layout::contiguous);
    Tensor result(type.dtype, type.shape);
    memory_.download(slot.block.get(), result.bytes());
    return result;
  }

  Graph source_;
  Graph graph_;
  Memory& memory_;
  std::vector<Slot> slots_;  // by value
  std::vector<Step> steps_;
};

BuiltInDevice::BuiltInDevice(const Library& library) : library_(library) {}

BuiltInDevice::~BuiltInDevice() = default;

Tensors BuiltInDevice::run(const Graph& graph, const Tensors& inputs) {
  const auto found =
      std::ranges::find_if(programs_, [&](const Program& program) { return same_graph(program.source(), graph); });
  if (found != programs_.end()) {
    programs_.splice(programs_.begin(), programs_, found);
  } else {
    if (programs_.size() == kMostPrograms) programs_.pop_back();
    programs_.emplace_front(graph, library_);
  }
  return programs_.front().run(inputs);
}

// On the host a call costs little, and one moved copy at a time stays in the cache.
Differences BuiltInDevice::differences(const DifferenceRequest& request) {
  return library_.memory().is_host() ? differences_by_loop(*this, request) : differences_in_batches(*this, request);
}

}  // namespace opvet
