/* A libcuda.so.1 without a GPU, which is strict where the real one is: the host cannot touch the device's addresses,
 * queued work runs only at a wait, and a fault is sticky. It has $MOCK_GPUS devices. */
#include "mock_driver.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kOutOfMemory = 2, kNoDevice = 100, kIllegalAddress = 700, kArenaBytes = 64 << 20 };

static const uintptr_t kDeviceBase = (uintptr_t)1 << 62; /* no host has memory there */
static char arena[kArenaBytes];
static size_t used = 0;
static int fault = 0;
static int context, stream, has_context;

typedef struct Work {
  void* to;
  const void* from;
  size_t bytes;
  enum { kUpload, kDownload, kNegate, kSubtract } kind;
} Work;

static Work queue[1024];
static size_t queued = 0;

static void* in_arena(const void* address, size_t bytes) {
  const uintptr_t offset = (uintptr_t)address - kDeviceBase;
  if (offset < used && bytes <= used - offset) return arena + offset;
  fault = kIllegalAddress;
  return NULL;
}

static int enqueue(void* on_stream, Work work) {
  assert(has_context && on_stream == &stream && queued < sizeof queue / sizeof *queue);
  queue[queued++] = work;
  return fault;
}

static void carry_out(Work work) {
  void* to = work.kind == kDownload ? work.to : in_arena(work.to, work.bytes);
  const void* from = work.kind == kUpload ? work.from : in_arena(work.from, work.bytes);
  if (fault == 0 && work.kind == kSubtract) {
    const float difference = *(float*)to - *(const float*)from;
    *(float*)to = isnan(difference) ? NAN : difference; /* a GPU's arithmetic drops a NaN's payload */
    return;
  }
  if (fault == 0) memcpy(to, from, work.bytes);

  for (size_t i = 0; fault == 0 && work.kind == kNegate && i < work.bytes / sizeof(float); ++i) ((float*)to)[i] *= -1;
}

void mock_negate(void* on_stream, float* to, const float* from, int64_t count) {
  enqueue(on_stream, (Work){to, from, count * sizeof(float), kNegate});
}

void mock_subtract(void* on_stream, float* to, const float* from) {
  enqueue(on_stream, (Work){to, from, sizeof(float), kSubtract});
}

int cuGetErrorName(int error, const char** name) {
  *name = error == kNoDevice ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_ILLEGAL_ADDRESS";
  return 0;
}

int cuGetErrorString(int error, const char** text) {
  *text = error == kNoDevice ? "no CUDA-capable device is detected" : "an illegal memory access was encountered";
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = atoi(getenv("MOCK_GPUS"));
  return 0;
}

int cuInit(unsigned flags) { return flags == 0 && atoi(getenv("MOCK_GPUS")) > 0 ? 0 : kNoDevice; }

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDeviceGetName(char* name, int length, int device) { return snprintf(name, length, "Mock GPU %d", device) < 0; }

/* The major and the minor part of $MOCK_CAPABILITY. */
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  const char* given = getenv("MOCK_CAPABILITY");
  const int capability = given != NULL ? atoi(given) : 90;
  *value = attribute == 75 ? capability / 10 : capability % 10;
  return device < 0 || (attribute != 75 && attribute != 76);
}

int cuDevicePrimaryCtxRetain(void** retained, int device) {
  *retained = &context;
  return device < 0;
}

int cuCtxSetCurrent(void* current) {
  has_context = current == &context;
  return 0;
}

int cuStreamCreate(void** created, unsigned flags) {
  *created = &stream;
  return flags != 0;
}

int cuCtxSynchronize(void) {
  for (size_t i = 0; i < queued; ++i) carry_out(queue[i]);
  queued = 0;
  return fault;
}

int cuMemAlloc_v2(uintptr_t* block, size_t bytes) {
  assert(has_context && bytes > 0);
  if (bytes > kArenaBytes - used) return kOutOfMemory;
  *block = kDeviceBase + used;
  used += (bytes + 255) / 256 * 256;
  return fault;
}

int cuMemFree_v2(void* block) {
  in_arena(block, 0);
  return fault;
}

/* It reads the host's bytes only at the next wait, as the real one may. */
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, void* on_stream) {
  return enqueue(on_stream, (Work){to, from, bytes, kUpload});
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, void* on_stream) {
  return enqueue(on_stream, (Work){to, from, bytes, kDownload});
}
