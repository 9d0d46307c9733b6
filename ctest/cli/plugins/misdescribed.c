/* A plugin whose description of itself has the fault $PLANTED. */
#include <opvet/plugin.h>
#include <stdlib.h>

static int planted(const char* fault) { return strcmp(getenv("PLANTED"), fault) == 0; }

static OpvetStatus refuse(OpvetCall* call) { return call->fail(call, OPVET_ERROR, "it ran"); }

static const char* open_plugin(int ordinal) {
  if (planted("crash")) abort();
  return ordinal == 0 && planted("refusal") ? "no accelerator answers" : NULL;
}

const OpvetPlugin* opvet_plugin(void) {
  static OpvetKernel kernels[] = {{sizeof(OpvetKernel), "neg", refuse}, {sizeof(OpvetKernel), "abs", refuse}};
  static OpvetPlugin plugin = {sizeof plugin, OPVET_PLUGIN_VERSION, "", OPVET_MEMORY_HOST, kernels, 2, open_plugin};
  if (planted("newer")) plugin.version += 1;
  if (planted("size")) plugin.size = 0;
  if (planted("memory")) plugin.memory = (OpvetMemory)9;
  if (planted("empty")) plugin.kernel_count = 0;
  if (planted("kernel_size")) kernels[0].size = 0;
  if (planted("nameless")) kernels[1].name = NULL;
  if (planted("idle")) kernels[1].run = NULL;
  if (planted("twice")) kernels[1].name = "neg";
  return planted("null") ? NULL : &plugin;
}
