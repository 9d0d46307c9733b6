/* neg in float32 on the memory of mock_driver.c. The number of entries plants a fault. */
#include <opvet/plugin.h>

#include "mock_driver.h"

enum { kFaults = 7, kOverruns = 8, kStopsShort = 9, kChangesInput = 10, kNeverClears = 11 };

static OpvetStatus negate(OpvetCall* call) {
  const DLTensor* input = call->inputs[call->input_count - 1];
  if (input->device.device_type != kDLCUDA) return call->fail(call, OPVET_ERROR, "its input is not on the GPU");
  float* x = input->data;
  float* out = call->outputs[0]->data;
  const int64_t count = opvet_count(input);
  if (count == kFaults) out = NULL;
  if (count == kNeverClears) {
    for (int64_t i = 0; i < count; ++i) mock_subtract(call->stream, out + i, x + i);
  } else if (opvet_is_packed(input)) {
    mock_negate(call->stream, out, x, count + (count == kOverruns) - (count == kStopsShort));
  } else {
    for (int64_t i = 0; i < count; ++i) mock_negate(call->stream, out + i, x + opvet_offset(input, i), 1);
  }
  if (count == kChangesInput) mock_negate(call->stream, x + 4, out + 5, 1);
  return OPVET_OK;
}

const OpvetPlugin* opvet_plugin(void) {
  static const OpvetKernel kernels[] = {{sizeof(OpvetKernel), "neg", negate, OPVET_FLOAT32},
                                        {sizeof(OpvetKernel), "neg_grad", negate, OPVET_FLOAT32}};
  static const OpvetPlugin plugin = {sizeof plugin, OPVET_PLUGIN_VERSION, "mock", OPVET_MEMORY_CUDA, kernels, 2};
  return &plugin;
}
