/* neg in float32, which promises to work in place. With $PLANTED as "clears", it clears its output first. */
#include <opvet/plugin.h>
#include <stdlib.h>

static OpvetStatus neg(OpvetCall* call) {
  const DLTensor* x = call->inputs[0];
  float* out = call->outputs[0]->data;
  if (strcmp(getenv("PLANTED"), "clears") == 0) memset(out, 0, opvet_count(x) * sizeof *out);
  for (int64_t i = 0; i < opvet_count(x); ++i) out[i] = -((const float*)x->data)[opvet_offset(x, i)];
  return OPVET_OK;
}

const OpvetPlugin* opvet_plugin(void) {
  static const OpvetKernel kernels[] = {{sizeof(OpvetKernel), "neg", neg, OPVET_FLOAT32}};
  static const OpvetPlugin plugin = {sizeof plugin,
                                     OPVET_PLUGIN_VERSION,
                                     "",
                                     OPVET_MEMORY_HOST,
                                     kernels,
                                     1,
                                     NULL,
                                     "{\"neg\": {\"in_place\": {\"out\": \"x\"}}}"};
  return &plugin;
}
