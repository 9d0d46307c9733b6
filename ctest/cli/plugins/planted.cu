// neg in float32 on a GPU. The number of entries plants a fault.
#include <cuda_runtime.h>
#include <opvet/plugin.h>

namespace {

enum { kFaults = 7, kOverruns, kStopsShort, kChangesInput, kNeverClears, kOneWrong, kOwnStream, kSlow };

__device__ void wait_cycles(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) continue;
}

__global__ void negate_entries(int64_t count, float* x, float* out) {
  const int64_t i = threadIdx.x;
  if (count == kOwnStream) wait_cycles(1 << 22);
  if (count == kSlow) wait_cycles(1LL << 33);  // several seconds
  if (i >= count + (count == kOverruns) - (count == kStopsShort)) return;
  if (count == kNeverClears) {
    atomicAdd(&out[i], -x[i]);
  } else {
    out[i] = count == kOneWrong && i == 3 ? -1.001F * x[i] : -x[i];
  }
  if (count == kChangesInput && i == 4) x[i] += 1;
}

OpvetStatus negate(OpvetCall* call) {
  const DLTensor* input = call->inputs[call->input_count - 1];
  const int64_t count = opvet_count(input);
  auto stream = static_cast<cudaStream_t>(call->stream);
  if (count == kOwnStream) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  auto* out = count == kFaults ? nullptr : static_cast<float*>(call->outputs[0]->data);
  negate_entries<<<1, 32, 0, stream>>>(count, static_cast<float*>(input->data), out);
  const cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? OPVET_OK : call->fail(call, OPVET_ERROR, cudaGetErrorString(status));
}

}  // namespace

const OpvetPlugin* opvet_plugin() {
  static const OpvetKernel kernels[] = {{sizeof(OpvetKernel), "neg", negate, OPVET_FLOAT32},
                                        {sizeof(OpvetKernel), "neg_grad", negate, OPVET_FLOAT32}};
  static const OpvetPlugin plugin = {sizeof plugin, OPVET_PLUGIN_VERSION, "planted", OPVET_MEMORY_CUDA, kernels, 2};
  return &plugin;
}
