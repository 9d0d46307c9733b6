/* An op outside the catalogue in float64: scaled_product(x, y) = (factor x y, x + y). The attribute `fault` plants one.
 */
#include <opvet/plugin.h>

static int planted(const OpvetCall* call, const char* fault) {
  const OpvetAttr* attr = opvet_attr(call, "fault");
  return attr != NULL && strcmp(attr->string, fault) == 0;
}

static double input(const OpvetCall* call, int which, int64_t i) {
  return ((const double*)call->inputs[which]->data)[opvet_offset(call->inputs[which], i)];
}

static OpvetStatus forward(OpvetCall* call) {
  const DLTensor* x = call->inputs[0];
  const int64_t count = opvet_count(x);
  const int64_t negative = -1;
  DLDataType dtype = x->dtype;
  if (planted(call, "too_many")) call->allocate(call, 2, dtype, x->ndim, x->shape);
  if (planted(call, "negative")) call->allocate(call, 0, dtype, 1, &negative);
  if (planted(call, "dtype")) dtype.code = kDLInt;
  if (planted(call, "complex")) dtype.code = kDLComplex;
  DLTensor* product = planted(call, "shape") ? call->allocate(call, 0, dtype, 1, &count)
                                             : call->allocate(call, 0, dtype, x->ndim, x->shape);
  if (product == NULL) return OPVET_ERROR;
  const double factor = opvet_attr(call, "factor")->real;
  for (int64_t i = 0; i < count; ++i) ((double*)product->data)[i] = factor * input(call, 0, i) * input(call, 1, i);
  if (planted(call, "too_few")) return OPVET_OK;
  double* sum = call->allocate(call, 1, x->dtype, x->ndim, x->shape)->data;
  for (int64_t i = 0; i < count; ++i) sum[i] = input(call, 0, i) + input(call, 1, i);
  return OPVET_OK;
}

/* Its inputs are x, y, product, sum, d_product and d_sum. */
static OpvetStatus backward(OpvetCall* call) {
  const double factor = opvet_attr(call, "factor")->real;
  for (int which = 0; which < 2; ++which) {
    double* gradient = call->outputs[which]->data;
    for (int64_t i = 0; i < opvet_count(call->inputs[0]); ++i) {
      gradient[i] = factor * input(call, 1 - which, i) * input(call, 4, i) + input(call, 5, i);
    }
    if (which == 1 && planted(call, "gradient")) gradient[9] *= 1.001;
  }
  return OPVET_OK;
}

const OpvetPlugin* opvet_plugin(void) {
  static const OpvetKernel kernels[] = {{sizeof(OpvetKernel), "scaled_product", forward, OPVET_FLOAT64},
                                        {sizeof(OpvetKernel), "scaled_product_grad", backward, OPVET_FLOAT64}};
  static const OpvetPlugin plugin = {sizeof plugin, OPVET_PLUGIN_VERSION, "own", OPVET_MEMORY_HOST, kernels, 2};
  return &plugin;
}
