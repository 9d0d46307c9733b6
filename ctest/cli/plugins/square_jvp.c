/* A user's op with a forward-mode kernel, which is right where FACTOR is 2. */
#include "opvet/plugin.h"

static OpvetStatus square(OpvetCall* call) {
  const DLTensor* input = call->inputs[0];
  const double* x = input->data;
  double* out = call->allocate(call, 0, input->dtype, input->ndim, input->shape)->data;
  for (int64_t i = 0; i < opvet_count(input); ++i) out[i] = x[i] * x[i];
  return OPVET_OK;
}

static OpvetStatus square_jvp(OpvetCall* call) {
  const double* x = call->inputs[0]->data;
  const double* d_x = call->inputs[2]->data;
  double* d_out = call->outputs[0]->data;
  for (int64_t i = 0; i < opvet_count(call->inputs[0]); ++i) d_out[i] = FACTOR * x[i] * d_x[i];
  return OPVET_OK;
}

const OpvetPlugin* opvet_plugin(void) {
  static const OpvetKernel kernels[] = {{sizeof(OpvetKernel), "square", square, OPVET_FLOAT64},
                                        {sizeof(OpvetKernel), "square_jvp", square_jvp, OPVET_FLOAT64}};
  static const OpvetPlugin plugin = {
      sizeof(OpvetPlugin), OPVET_PLUGIN_VERSION, "square", OPVET_MEMORY_HOST, kernels, 2};
  return &plugin;
}
