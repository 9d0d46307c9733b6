/* Negates float16 rows. The offset of the row that it reads keeps only OFFSET_BITS, as an int keeps 31. */
#include "opvet/plugin.h"

static OpvetStatus neg(OpvetCall* call) {
  const uint16_t* x = call->inputs[0]->data;
  uint16_t* out = call->outputs[0]->data;
  const int64_t width = call->inputs[0]->shape[1];
  for (int64_t row = 0; row < call->inputs[0]->shape[0]; ++row) {
    const uint16_t* from = x + (row * width & (((int64_t)1 << OFFSET_BITS) - 1));
    for (int64_t i = 0; i < width; ++i) out[row * width + i] = from[i] ^ 0x8000;
  }
  return OPVET_OK;
}

const OpvetPlugin* opvet_plugin(void) {
  static const OpvetKernel kernels[] = {{sizeof(OpvetKernel), "neg", neg, OPVET_FLOAT16}};
  static const OpvetPlugin plugin = {sizeof(OpvetPlugin), OPVET_PLUGIN_VERSION, "rows", OPVET_MEMORY_HOST, kernels, 1};
  return &plugin;
}
