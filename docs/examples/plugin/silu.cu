// silu and its gradient, in float32 on the GPU.
#include <cuda_runtime.h>
#include <opvet/plugin.h>

namespace {

__device__ float sigmoid(float x) { return 1 / (1 + expf(-x)); }

__global__ void forward(int64_t count, const float* x, float* out) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) out[i] = x[i] * sigmoid(x[i]);
}

__global__ void backward(int64_t count, const float* x, const float* d_out, float* d_x) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) d_x[i] = d_out[i] * sigmoid(x[i]) * (1 + x[i] * sigmoid(-x[i]));
}

// A tensor's data is on the GPU; its shape and strides are on the host.
template <class Kernel, class... Tensors>
OpvetStatus launch(OpvetCall* call, Kernel kernel, const Tensors*... tensors) {
  if (!(opvet_is_packed(tensors) && ...)) return call->fail(call, OPVET_UNSUPPORTED, "only packed tensors");
  const int64_t count = opvet_count(call->inputs[0]);
  const auto stream = static_cast<cudaStream_t>(call->stream);
  kernel<<<count / 256 + 1, 256, 0, stream>>>(count, static_cast<float*>(tensors->data)...);
  // Only the plugin sees a launch that was refused. opvet sees a fault in one that ran.
  const cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? OPVET_OK : call->fail(call, OPVET_ERROR, cudaGetErrorString(status));
}

OpvetStatus silu(OpvetCall* call) { return launch(call, forward, call->inputs[0], call->outputs[0]); }

// Its inputs are x, out and d_out.
OpvetStatus silu_grad(OpvetCall* call) {
  return launch(call, backward, call->inputs[0], call->inputs[2], call->outputs[0]);
}

}  // namespace

const OpvetPlugin* opvet_plugin() {
  static const OpvetKernel kernels[] = {{sizeof(OpvetKernel), "silu", silu, OPVET_FLOAT32},
                                        {sizeof(OpvetKernel), "silu_grad", silu_grad, OPVET_FLOAT32}};
  static const OpvetPlugin plugin = {
      sizeof(OpvetPlugin), OPVET_PLUGIN_VERSION, "silu in CUDA", OPVET_MEMORY_CUDA, kernels, 2};
  return &plugin;
}
