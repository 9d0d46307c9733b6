/* neg and its gradient in float32. On a tensor of 7 entries, the kernel $PLANTED_IN has the fault $PLANTED. */
#define _GNU_SOURCE
#include <opvet/plugin.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int planted(const OpvetCall* call, const char* fault) {
  return opvet_count(call->inputs[0]) == 7 && strcmp(getenv("PLANTED_IN"), call->kernel) == 0 &&
         strcmp(getenv("PLANTED"), fault) == 0;
}

static int recurse(volatile int depth) { return depth < 0 ? 0 : recurse(depth + 1) + depth; }

/* Leaves a child behind too, and the numbers of both in the file "pids". */
static void hang_with_child(void) {
  const pid_t child = fork();
  if (child != 0) {
    FILE* file = fopen("pids.part", "w");
    fprintf(file, "%d %d", getpid(), child);
    fclose(file);
    rename("pids.part", "pids");
  }
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  for (;;) pause();
}

static void crash(const OpvetCall* call) {
  if (planted(call, "segfault")) *(volatile int*)NULL = 1;
  if (planted(call, "raise")) raise(SIGSEGV);
  if (planted(call, "overflow")) recurse(0);
  if (planted(call, "abort")) {
    fputs("the last words\n", stderr);
    abort();
  }
  if (planted(call, "exit")) exit(3);
  if (planted(call, "exit_zero")) exit(0);
  if (planted(call, "killed")) raise(SIGKILL);
  if (planted(call, "hang")) hang_with_child();
  while (planted(call, "wait") && access("go", F_OK) != 0) {
    fclose(fopen("waiting", "w"));
    usleep(1000);
  }
  while (planted(call, "flood")) puts("still here");
  if (planted(call, "close_files")) closefrom(3);
}

static void trespass(const OpvetCall* call, float* x, float* out) {
  static int calls = 0;
  if (planted(call, "after")) out[7] = 0;
  if (planted(call, "before")) out[-1] = 0;
  if (planted(call, "add_after")) out[7] += 1;
  if (planted(call, "page_end")) out[2047] = 0;
  if (planted(call, "far_after")) out[2048] = 0;
  if (planted(call, "far_before")) out[-100000] = 0;
  if (planted(call, "after_input")) x[7] = 0;
  if (planted(call, "gap")) x[1] = 0;
  if (planted(call, "read_after")) out[6] += 0 * x[7];
  if (planted(call, "change")) x[2] = 99;
  if (planted(call, "unrepeatable")) out[3] += (float)calls++;
  if (planted(call, "wrong")) out[3] *= 1.01F;
  if (planted(call, "reshape")) call->outputs[0]->shape[0] = 6;
  if (planted(call, "retype")) call->outputs[0]->dtype.bits = 64;
}

/* The last input is x for neg, and d_out for neg_grad. */
static OpvetStatus negate(OpvetCall* call) {
  const DLTensor* input = call->inputs[call->input_count - 1];
  float* x = input->data;
  float* out = call->outputs[0]->data;
  crash(call);
  if (planted(call, "print")) puts("{\"not\": \"a report\"");
  if (planted(call, "error")) return call->fail(call, OPVET_ERROR, "the <reason>");
  if (planted(call, "status")) return (OpvetStatus)42;
  if (planted(call, "unsupported")) return call->fail(call, OPVET_UNSUPPORTED, "odd sizes");
  for (int64_t i = 0; i < opvet_count(input); ++i) {
    if (i >= 5 && planted(call, "unwritten")) break;
    out[i] = (planted(call, "accumulate") ? out[i] : 0) - x[opvet_offset(input, i)];
  }
  trespass(call, x, out);
  return OPVET_OK;
}

const OpvetPlugin* opvet_plugin(void) {
  static OpvetKernel kernels[] = {{sizeof(OpvetKernel), "neg", negate, OPVET_FLOAT32},
                                  {sizeof(OpvetKernel), "neg_grad", negate, OPVET_FLOAT32}};
  static const OpvetPlugin plugin = {sizeof plugin, OPVET_PLUGIN_VERSION, "faults", OPVET_MEMORY_HOST, kernels, 2};
  kernels[0].mutates = getenv("MUTATES") != NULL;
  return &plugin;
}
