/* softmax over the last axis, and its gradient, in float32 on the host. */
#include <math.h>
#include <opvet/plugin.h>

static float entry(const DLTensor* tensor, int64_t i) { return ((const float*)tensor->data)[opvet_offset(tensor, i)]; }

static int is_over_last_axis(const OpvetCall* call) {
  const int64_t axis = opvet_attr(call, "axis")->integer;
  return axis == -1 || axis == call->inputs[0]->ndim - 1;
}

static OpvetStatus softmax(OpvetCall* call) {
  if (!is_over_last_axis(call)) return call->fail(call, OPVET_UNSUPPORTED, "only the last axis");
  const DLTensor* x = call->inputs[0];
  float* out = call->outputs[0]->data;
  const int64_t length = x->shape[x->ndim - 1];
  for (int64_t start = 0; start < opvet_count(x); start += length) {
    float peak = -INFINITY;
    double total = 0;
    for (int64_t i = start; i < start + length; ++i) peak = fmaxf(peak, entry(x, i));
    for (int64_t i = start; i < start + length; ++i) total += out[i] = expf(entry(x, i) - peak);
    for (int64_t i = start; i < start + length; ++i) out[i] /= (float)total;
  }
  return OPVET_OK;
}

/* Its inputs are x, out and d_out. */
static OpvetStatus softmax_grad(OpvetCall* call) {
  const DLTensor* out = call->inputs[1];
  const DLTensor* d_out = call->inputs[2];
  float* d_x = call->outputs[0]->data;
  const int64_t length = out->shape[out->ndim - 1];
  for (int64_t start = 0; start < opvet_count(out); start += length) {
    double mean = 0;
    for (int64_t i = start; i < start + length; ++i) mean += entry(out, i) * entry(d_out, i);
    for (int64_t i = start; i < start + length; ++i) d_x[i] = entry(out, i) * (entry(d_out, i) - (float)mean);
  }
  return OPVET_OK;
}

const OpvetPlugin* opvet_plugin(void) {
  static const OpvetKernel kernels[] = {{sizeof(OpvetKernel), "softmax", softmax, OPVET_FLOAT32},
                                        {sizeof(OpvetKernel), "softmax_grad", softmax_grad, OPVET_FLOAT32}};
  static const OpvetPlugin plugin = {
      sizeof(OpvetPlugin), OPVET_PLUGIN_VERSION, "softmax in C", OPVET_MEMORY_HOST, kernels, 2};
  return &plugin;
}
