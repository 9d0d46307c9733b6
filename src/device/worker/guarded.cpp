#include "device/worker/guarded.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>

#include "device/wire/roles.hpp"
#include "device/worker/guarded_buffer.hpp"
#include "tensor/convert.hpp"

namespace opvet {
namespace {

constexpr int kMostRank = 64;

std::string type_text(const TensorType& type) { return fmt::format("{} {}", name_of(type.dtype), to_text(type.shape)); }

class GuardedCall;
std::atomic<const GuardedCall*> running_call = nullptr;

// One call of a user's kernel, with its guards.
class GuardedCall {
 public:
  GuardedCall(const Library& library, const Graph& graph, const Node& node, OutputStart start)
      : graph_(graph),
        node_(node),
        start_(start),
        roles_(roles_of(graph, node)),
        kernel_(library.kernel(roles_.kernel)),
        memory_(library.memory()),
        frame_(kernel_, node.attrs),
        inputs_(node.inputs.size()),
        outputs_(node.outputs.size()),
        shared_input_(node.outputs.size()) {
    running_call = this;
  }
  GuardedCall(const GuardedCall&) = delete;
  GuardedCall& operator=(const GuardedCall&) = delete;
  ~GuardedCall() { running_call = nullptr; }

  // `uses` says which outputs anything reads; the others may stay unwritten.
  Tensors run(Tensors arguments, const std::vector<Index>& uses) {
    if (node_.kind == NodeKind::op_grad) match_cotangents(arguments);
    pass_inputs(arguments);
    pass_outputs();
    memory_.finish();  // a kernel may launch on a stream that does not wait for our uploads
    try {
      frame_.call(memory_);
    } catch (const DeviceFailure&) {
      if (!refusal_) throw;
    }
    if (refusal_) std::rethrow_exception(refusal_);
    memory_.finish();
    check_inputs();
    Tensors results(outputs_.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (node_.outputs[i] != kAbsent) results[i] = take_output(i, uses[node_.outputs[i]] >= 0);
    }
    return results;
  }

  void explain_fault(const void* address) const {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i]) inputs_[i]->explain_fault(address, roles_.inputs[i]);
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (outputs_[i]) outputs_[i]->explain_fault(address, roles_.outputs[i]);
    }
  }

 private:
  bool has_free_outputs() const { return node_.kind == NodeKind::op && !roles_.in_catalogue; }
  bool mutates(std::size_t input) const {
    if (graph_.may_overwrite_in_backward && node_.kind == NodeKind::op_grad) return true;
    return input < 64 && (kernel_.mutates >> input & 1U) != 0;
  }

  // The input's own memory, where the graph asks for that and the input is packed and of this type.
  DLTensor* share_input(std::size_t output, const TensorType& type) {
    const auto pair = graph_.in_place.find(roles_.outputs[output]);
    if (pair == graph_.in_place.end()) return nullptr;
    const std::size_t input = std::ranges::find(roles_.inputs, pair->second) - roles_.inputs.begin();
    if (input == inputs_.size() || !inputs_[input] || inputs_[input]->type() != type || !inputs_[input]->is_packed() ||
        std::ranges::count(shared_input_, input) > 0)
      return nullptr;
    shared_input_[output] = input;
    return inputs_[input]->view();
  }

  DLTensor* make_output(std::size_t output, const TensorType& type) {
    DLTensor* shared = share_input(output, type);
    return shared != nullptr ? shared : outputs_[output].emplace(type, start_, memory_).view();
  }

  std::optional<GuardedBuffer>& buffer_of(std::size_t output) {
    return shared_input_[output] ? inputs_[*shared_input_[output]] : outputs_[output];
  }

  [[noreturn]] void fail(Fault fault, const std::string& what) const {
    throw DeviceFailure(fault, fmt::format("{} {}", roles_.kernel, what));
  }

  void guard(Guard kind, const std::optional<std::string>& complaint) const {
    if (complaint) throw DeviceFailure(kind, fmt::format("{} {}", roles_.kernel, *complaint));
  }

  // A user's own op may have returned another type than the one that its cotangent was made for.
  void match_cotangents(Tensors& arguments) const {
    const std::size_t count = (arguments.size() - outputs_.size()) / 2;
    for (std::size_t i = outputs_.size(); i < outputs_.size() + count; ++i) {
      const Tensor& output = arguments[i];
      Tensor& cotangent = arguments[i + count];
      if (!cotangent) cotangent = Tensor(output.dtype(), output.shape());
      if (!same_shape(output.shape(), cotangent.shape())) {
        throw DeviceFailure(Fault::malformed,
                            fmt::format("{} returned {} in shape {}, not {}", node_.op, roles_.inputs[i],
                                        to_text(output.shape()), to_text(cotangent.shape())));
      }
      cotangent = cotangent.cast(output.dtype()).reshaped(output.shape());
    }
  }

  void pass_inputs(Tensors& arguments) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      Tensor& argument = arguments[i];
      // Entries that share an address cannot be overwritten one by one.
      if (mutates(i) && argument.layout() == Layout::broadcast) argument = argument.with_layout(Layout::contiguous);
      frame_.inputs.push_back(argument ? inputs_[i].emplace(argument, memory_).view() : nullptr);
    }
  }

  void pass_outputs() {
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const bool given = node_.outputs[i] != kAbsent && !has_free_outputs();
      frame_.outputs.push_back(given ? make_output(i, graph_.type_of(node_.outputs[i])) : nullptr);
    }
    frame_.allocate = [this](std::size_t index, DLDataType dtype, int rank, const std::int64_t* shape) -> DLTensor* {
      try {
        return allocate(index, dtype, rank, shape);
      } catch (...) {
        // An exception cannot pass through C. The refusal is also left for a kernel that crashes on the null.
        if (!refusal_) refusal_ = std::current_exception();
        note_running_kernel(roles_.kernel + ", whose call of allocate was refused,");
        return nullptr;
      }
    };
  }

  DLTensor* allocate(std::size_t index, DLDataType dtype, int rank, const std::int64_t* shape) {
    if (index >= outputs_.size() || node_.outputs[index] == kAbsent) {
      fail(Fault::malformed,
           fmt::format("allocated output {}, but its outputs are {}", index, fmt::join(roles_.outputs, ", ")));
    }
    const std::string& name = roles_.outputs[index];
    if (!from_dlpack(dtype)) {
      fail(Fault::malformed, fmt::format("allocated {} in an unknown dtype: code {}, {} bits, {} lanes", name,
                                         dtype.code, dtype.bits, dtype.lanes));
    }
    if (rank < 0 || rank > kMostRank || (rank > 0 && shape == nullptr) ||
        std::any_of(shape, shape + rank, [](Index size) { return size < 0; })) {
      fail(Fault::malformed, fmt::format("allocated {} with an invalid shape", name));
    }
    const TensorType type{*from_dlpack(dtype), Shape(shape, shape + rank)};
    if (!buffer_of(index)) {
      make_output(index, type);
      memory_.finish();
    }
    std::optional<GuardedBuffer>& output = buffer_of(index);
    if (output->type().dtype != type.dtype || !same_shape(output->type().shape, type.shape)) {
      fail(Fault::malformed,
           fmt::format("allocated {} as {}, not {}", name, type_text(type), type_text(output->type())));
    }
    return frame_.outputs[index] = output->view();
  }

  void check_inputs() {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i]) continue;
      inputs_[i]->fetch(memory_);
      guard(Guard::stray_write, inputs_[i]->stray_write(roles_.inputs[i]));
      if (!mutates(i) && std::ranges::count(shared_input_, i) == 0)
        guard(Guard::changed_input, inputs_[i]->change(roles_.inputs[i]));
    }
  }

  Tensor take_output(std::size_t index, bool is_read) {
    const std::string& name = roles_.outputs[index];
    std::optional<GuardedBuffer>& output = buffer_of(index);
    if (!output) fail(Fault::malformed, fmt::format("did not allocate its output {}", name));
    if (output->is_redescribed()) {
      fail(Fault::malformed, fmt::format("changed the address, dtype, shape or strides of {}, which is {}", name,
                                         type_text(output->type())));
    }
    output->fetch(memory_);
    guard(Guard::stray_write, output->stray_write(name));
    if (is_read && start_ == OutputStart::poison && !shared_input_[index] && !is_narrow_code(output->type().dtype))
      guard(Guard::unwritten, output->unwritten(name));
    return output->entries();
  }

  const Graph& graph_;
  const Node& node_;
  OutputStart start_;
  Roles roles_;
  const OpvetKernel& kernel_;
  Memory& memory_;
  Frame frame_;
  std::vector<std::optional<GuardedBuffer>> inputs_;
  std::vector<std::optional<GuardedBuffer>> outputs_;
  std::vector<std::optional<std::size_t>> shared_input_;  // by output
  std::exception_ptr refusal_;                            // of `allocate`
};

// A GPU's arithmetic, and most roundings to bfloat16, drop the poison's payload, and in a narrow integer the poison is
// a value like any other. So a kernel that gives NaN or that value is called again on outputs of zeros. If the entry
// then changes, it came from the poison.
Tensors call_guarded(const Library& library, const Graph& graph, const Node& node, const Tensors& arguments,
                     const std::vector<Index>& uses) {
  const auto call = [&](OutputStart start) { return GuardedCall(library, graph, node, start).run(arguments, uses); };
  Tensors results = call(OutputStart::poison);
  Tensors from_zeros;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i] || uses[node.outputs[i]] < 0) continue;
    const DType dtype = results[i].dtype();
    if (!is_float(dtype) && !is_narrow_code(dtype)) continue;
    double poison = 0;
    widen(dtype, reinterpret_cast<const std::byte*>(&traits_of(dtype).unwritten_bits), {&poison, 1});
    const auto is_poison = [&](double value) { return std::isnan(value) || value == poison; };
    if (!results[i].any_run([&](auto values, Index /*first*/) { return std::ranges::any_of(values, is_poison); }))
      continue;
    if (from_zeros.empty()) from_zeros = call(OutputStart::zeros);
    if (from_zeros[i].count() != results[i].count()) continue;
    std::vector<Index> read;
    results[i].any_run([&](std::span<const double> values, Index first) {
      std::vector<double> second(values.size());
      from_zeros[i].read(first, second);
      for (Index entry = 0; entry < std::ssize(values); ++entry) {
        if (is_poison(values[entry]) && !is_poison(second[entry])) read.push_back(first + entry);
      }
      return false;
    });
    if (read.empty()) continue;
    const Roles roles = roles_of(graph, node);
    throw DeviceFailure(Guard::read_output,
                        fmt::format("{} read {} of {} entries of {} before it wrote them (or added to "
                                    "them without clearing them), the first at {}",
                                    roles.kernel, read.size(), results[i].count(), roles.outputs[i],
                                    to_text(unravel(read[0], results[i].shape()))));
  }
  return results;
}

// Absent where there is no type to make zeros of.
Tensor sum_on_host(const Tensors& terms, const std::optional<TensorType>& type) {
  if (!type) return {};
  std::vector<double> total(count_of(type->shape));
  for (const Tensor& term : terms) std::ranges::transform(total, term.values(), total.begin(), std::plus());
  return Tensor::from_values(type->dtype, type->shape, total);
}

}  // namespace

void explain_segmentation_faults() {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO | SA_RESETHAND;
  action.sa_sigaction = [](int signal, siginfo_t* info, void* /*context*/) {
    if (const GuardedCall* call = running_call) call->explain_fault(info->si_addr);
    std::raise(signal);
  };
  sigaction(SIGSEGV, &action, nullptr);
}

Tensors GuardedDevice::run(const Graph& graph, const Tensors& inputs) {
  const std::vector<Index> uses = last_uses(graph);
  Tensors values(graph.values.size());
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) values[graph.inputs[i]] = inputs.at(i);
  for (Index place = 0; place < std::ssize(graph.nodes); ++place) {
    const Node& node = graph.nodes[place];
    Tensors arguments;
    for (const ValueId input : node.inputs) arguments.push_back(input == kAbsent ? Tensor() : values[input]);
    for (const ValueId input : node.inputs) {
      if (input != kAbsent && uses[input] == place) values[input] = {};
    }
    const Tensors results =
        node.kind == NodeKind::constant     ? Tensors{node.constant.cast(graph.type_of(node.outputs[0]).dtype)}
        : node.kind == NodeKind::accumulate ? Tensors{sum_on_host(arguments, graph.values[node.outputs[0]].type)}
                                            : call_guarded(library_, graph, node, arguments, uses);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (node.outputs[i] != kAbsent) values[node.outputs[i]] = results[i];
    }
  }
  Tensors results;
  for (const ValueId result : graph.results) {
    // Finite differences go on to change their inputs.
    const bool is_input = std::ranges::count(graph.inputs, result) > 0;
    results.push_back((is_input ? values[result].clone() : values[result]).with_layout(Layout::contiguous));
  }
  return results;
}

}  // namespace opvet
