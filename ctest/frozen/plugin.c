/* A plugin as built against version 1 of the header, whose copy lies beside it. Neither file may change.
 * It reads every field of a call, so that one which moves is noticed. */
#include "opvet/plugin.h"

static int has_every_kind_of_attribute(const OpvetCall* call) {
  const OpvetAttr* counts = opvet_attr(call, "counts");
  const OpvetAttr* weights = opvet_attr(call, "weights");
  return opvet_attr(call, "nothing")->kind == OPVET_ATTR_NULL && opvet_attr(call, "flag")->kind == OPVET_ATTR_BOOL &&
         opvet_attr(call, "flag")->integer == 1 && opvet_attr(call, "count")->kind == OPVET_ATTR_INTEGER &&
         opvet_attr(call, "count")->real == 3 && opvet_attr(call, "weight")->kind == OPVET_ATTR_REAL &&
         opvet_attr(call, "weight")->real == 0.5 && opvet_attr(call, "mode")->kind == OPVET_ATTR_STRING &&
         strcmp(opvet_attr(call, "mode")->string, "fast") == 0 && counts->kind == OPVET_ATTR_INTEGERS &&
         counts->count == 2 && counts->integers[1] == 5 && weights->kind == OPVET_ATTR_REALS &&
         weights->reals[1] == 2.5;
}

/* x + x, which leaves zeros in x. */
static OpvetStatus twice(OpvetCall* call) {
  const DLTensor* x = call->inputs[0];
  if (call->size < sizeof *call || call->stream != NULL || call->input_count != 1 || call->output_count != 1 ||
      strcmp(call->kernel, "twice") != 0 || !has_every_kind_of_attribute(call)) {
    return call->fail(call, OPVET_ERROR, "the call is not as version 1 describes it");
  }
  if (!opvet_is_packed(x)) return call->fail(call, OPVET_UNSUPPORTED, "only packed tensors");
  double* entries = x->data;
  double* out = call->allocate(call, 0, x->dtype, x->ndim, x->shape)->data;
  for (int64_t i = 0; i < opvet_count(x); ++i) {
    out[i] = 2 * entries[i];
    entries[i] = 0;
  }
  return OPVET_OK;
}

static OpvetStatus twice_grad(OpvetCall* call) {
  const DLTensor* d_out = call->inputs[2];
  double* d_x = call->outputs[0]->data;
  for (int64_t i = 0; i < opvet_count(d_out); ++i) d_x[i] = 2 * ((const double*)d_out->data)[opvet_offset(d_out, i)];
  return OPVET_OK;
}

static const char* open_plugin(int ordinal) { return ordinal == 0 ? NULL : "it has one device"; }

const OpvetPlugin* opvet_plugin(void) {
  static const OpvetKernel kernels[] = {{sizeof(OpvetKernel), "twice", twice, OPVET_FLOAT64, 1},
                                        {sizeof(OpvetKernel), "twice_grad", twice_grad, OPVET_FLOAT64, 0}};
  static const OpvetPlugin plugin = {sizeof plugin, 1, "frozen", OPVET_MEMORY_HOST, kernels, 2, open_plugin};
  return &plugin;
}
