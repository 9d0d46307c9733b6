/* An op of the user's own that sums float64 entries, and takes a millisecond for each call. */
#include <opvet/plugin.h>
#include <time.h>

static OpvetStatus slow_sum(OpvetCall* call) {
  const DLTensor* x = call->inputs[0];
  DLTensor* out = call->allocate(call, 0, x->dtype, 0, NULL);
  double sum = 0;
  for (int64_t i = 0; i < opvet_count(x); ++i) sum += ((const double*)x->data)[opvet_offset(x, i)];
  for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 1000;) continue;
  *(double*)out->data = sum;
  return OPVET_OK;
}

static OpvetStatus slow_sum_grad(OpvetCall* call) {
  DLTensor* d_x = call->outputs[0];
  for (int64_t i = 0; i < opvet_count(d_x); ++i) ((double*)d_x->data)[i] = *(const double*)call->inputs[2]->data;
  return OPVET_OK;
}

const OpvetPlugin* opvet_plugin(void) {
  static const OpvetKernel kernels[] = {{sizeof(OpvetKernel), "slow_sum", slow_sum, OPVET_FLOAT64},
                                        {sizeof(OpvetKernel), "slow_sum_grad", slow_sum_grad, OPVET_FLOAT64}};
  static const OpvetPlugin plugin = {sizeof plugin, OPVET_PLUGIN_VERSION, "slow", OPVET_MEMORY_HOST, kernels, 2};
  return &plugin;
}
