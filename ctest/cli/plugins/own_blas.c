/* neg for float32, by a function of its own that has a name of BLAS. It is wrong under -DLEFT_OUT=1. */
#include <opvet/plugin.h>

void cblas_sscal(int count, float factor, float* entries, int stride) {
  for (int64_t i = 0; i < count - LEFT_OUT; ++i) entries[i * stride] *= factor;
}

static OpvetStatus neg(OpvetCall* call) {
  const DLTensor* x = call->inputs[0];
  float* out = call->outputs[0]->data;
  for (int64_t i = 0; i < opvet_count(x); ++i) out[i] = ((const float*)x->data)[opvet_offset(x, i)];
  cblas_sscal((int)opvet_count(x), -1, out, 1);
  return OPVET_OK;
}

const OpvetPlugin* opvet_plugin(void) {
  static const OpvetKernel kernels[] = {{sizeof(OpvetKernel), "neg", neg, OPVET_FLOAT32}};
  static const OpvetPlugin plugin = {sizeof plugin, OPVET_PLUGIN_VERSION, "own", OPVET_MEMORY_HOST, kernels, 1};
  return &plugin;
}
