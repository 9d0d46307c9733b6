/* int8 codes of float32 entries, with a uint8 zero point. With $PLANTED as "last", the last code is one too large. */
#include <math.h>
#include <opvet/plugin.h>
#include <stdlib.h>

static OpvetStatus quantise(OpvetCall* call) {
  const DLTensor* x = call->inputs[0];
  const DLTensor* zero = call->inputs[1];
  if (zero->dtype.code != kDLUInt || zero->dtype.bits != 8) return call->fail(call, OPVET_ERROR, "zero is no uint8");
  const DLDataType int8 = {kDLInt, 8, 1};
  int8_t* codes = call->allocate(call, 0, int8, x->ndim, x->shape)->data;
  for (int64_t i = 0; i < opvet_count(x); ++i) {
    const float steps = fmaf(((const float*)x->data)[opvet_offset(x, i)], 20, *(const uint8_t*)zero->data);
    codes[i] = (int8_t)fminf(fmaxf(rintf(steps), -128), 127);
  }
  if (strcmp(getenv("PLANTED"), "last") == 0) ++codes[opvet_count(x) - 1];
  return OPVET_OK;
}

const OpvetPlugin* opvet_plugin(void) {
  static const OpvetKernel kernels[] = {{sizeof(OpvetKernel), "quantise", quantise, OPVET_FLOAT32}};
  static const OpvetPlugin plugin = {sizeof plugin, OPVET_PLUGIN_VERSION, "", OPVET_MEMORY_HOST, kernels, 1};
  return &plugin;
}
