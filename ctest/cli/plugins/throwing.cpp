// neg in float32, which throws on tensors of 7 and of 8 entries.
#include <opvet/plugin.h>

#include <stdexcept>

static OpvetStatus neg(OpvetCall* call) {
  const int64_t count = opvet_count(call->inputs[0]);
  if (count == 7) throw std::out_of_range("seven is unlucky");
  if (count == 8) throw 8;
  for (int64_t i = 0; i < count; ++i) {
    static_cast<float*>(call->outputs[0]->data)[i] = -static_cast<const float*>(call->inputs[0]->data)[i];
  }
  return OPVET_OK;
}

const OpvetPlugin* opvet_plugin() {
  static const OpvetKernel kernel{sizeof kernel, "neg", neg, OPVET_FLOAT32};
  static const OpvetPlugin plugin{sizeof plugin, OPVET_PLUGIN_VERSION, nullptr, OPVET_MEMORY_HOST, &kernel, 1};
  return &plugin;
}
