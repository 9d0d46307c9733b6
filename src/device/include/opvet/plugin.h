/* The interface between opvet and a library of kernels: `opvet run SPEC --device mine.so`. C99.
 *
 * A plugin exports one function, opvet_plugin, which describes its kernels. opvet calls them one at a time, from one
 * thread of a worker process.
 *
 * Rules of evolution:
 *  - Fields are added only at the end of a struct. None is removed, moved or given another meaning.
 *  - A struct begins with its size. opvet takes the fields beyond that size as zero, and zero keeps the old behaviour.
 *  - Constants keep their values.
 *  - OPVET_PLUGIN_VERSION grows with each addition. opvet loads a plugin of its own or any earlier version, and refuses
 *    a later one.
 */
#ifndef OPVET_PLUGIN_H
#define OPVET_PLUGIN_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* An installed opvet has a copy beside this header. Include a newer one first to use that. */
#include "dlpack/dlpack.h"

#ifdef __cplusplus
extern "C" {
#endif

#define OPVET_PLUGIN_VERSION 3

/* DLDataType codes of DLPack 1.x, which DLPack 0.6 does not name. */
#define OPVET_DL_BOOL 6
#define OPVET_DL_FLOAT8_E4M3FN 10
#define OPVET_DL_FLOAT8_E4M3FNUZ 11
#define OPVET_DL_FLOAT8_E5M2 12
#define OPVET_DL_FLOAT8_E5M2FNUZ 13
#define OPVET_DL_FLOAT8_E8M0FNU 14
/* These come with `bits` = 8: each code has the low bits of a byte of its own. */
#define OPVET_DL_FLOAT6_E2M3FN 15
#define OPVET_DL_FLOAT6_E3M2FN 16
#define OPVET_DL_FLOAT4_E2M1FN 17

typedef enum OpvetStatus {
  OPVET_OK = 0,
  OPVET_UNSUPPORTED = 1, /* the check is skipped */
  OPVET_ERROR = 2        /* the case is an error */
} OpvetStatus;

typedef enum OpvetAttrKind {
  OPVET_ATTR_NULL = 0,
  OPVET_ATTR_BOOL = 1,     /* in `integer` */
  OPVET_ATTR_INTEGER = 2,  /* in `integer`, and in `real` too */
  OPVET_ATTR_REAL = 3,     /* in `real` */
  OPVET_ATTR_STRING = 4,   /* in `string` */
  OPVET_ATTR_INTEGERS = 5, /* `count` of `integers` */
  OPVET_ATTR_REALS = 6     /* `count` of `reals` */
} OpvetAttrKind;

typedef struct OpvetAttr {
  size_t size;
  const char* name;
  OpvetAttrKind kind;
  int64_t integer;
  double real;
  const char* string;
  const int64_t* integers;
  const double* reals;
  size_t count;
} OpvetAttr;

/* One call of a kernel. All that it points to is opvet's, and valid until the kernel returns.
 * Every tensor has strides, in entries, and a byte_offset of 0. Inputs may have any layout; outputs are packed. */
typedef struct OpvetCall {
  size_t size;
  const char* kernel;
  /* For OP: the op's inputs, null where one is absent.
   * For OP_grad: those, then the op's outputs, then one cotangent an output.
   * For OP_jvp: those, then the op's outputs, then one tangent an input, null where that is absent or no float. */
  const DLTensor* const* inputs;
  size_t input_count;
  /* For OP: the op's outputs. For an op outside the catalogue they are null, until `allocate` makes them.
   * For OP_grad: one gradient for each of the op's inputs, null where that has none.
   * For OP_jvp: one tangent for each of the op's outputs, null where that is no float. */
  DLTensor* const* outputs;
  size_t output_count;
  /* Every attribute of the op, with defaults filled in. */
  const OpvetAttr* const* attrs;
  size_t attr_count;
  /* For OPVET_MEMORY_CUDA, the cudaStream_t to launch on. opvet waits for it. */
  void* stream;
  /* Makes output `index` of an op outside the catalogue. Null where the request is invalid. */
  DLTensor* (*allocate)(struct OpvetCall* call, size_t index, DLDataType dtype, int ndim, const int64_t* shape);
  /* Gives the reason for a status other than OPVET_OK, and returns that status. The message is copied. */
  OpvetStatus (*fail)(struct OpvetCall* call, OpvetStatus status, const char* message);
  void* host; /* opvet's own */
} OpvetCall;

/* Bits of OpvetKernel.dtypes. */
enum { OPVET_FLOAT16 = 1, OPVET_BFLOAT16 = 2, OPVET_FLOAT32 = 4, OPVET_FLOAT64 = 8 };
enum { OPVET_INT8 = 16, OPVET_UINT8 = 32, OPVET_INT16 = 64, OPVET_FLOAT8_E4M3FN = 128, OPVET_FLOAT8_E5M2 = 256 };
/* From version 3. */
enum {
  OPVET_UINT16 = 1 << 9,
  OPVET_FLOAT8_E4M3FNUZ = 1 << 10,
  OPVET_FLOAT8_E5M2FNUZ = 1 << 11,
  OPVET_FLOAT8_E8M0FNU = 1 << 12,
  OPVET_FLOAT6_E2M3FN = 1 << 13,
  OPVET_FLOAT6_E3M2FN = 1 << 14,
  OPVET_FLOAT4_E2M1FN = 1 << 15
};

typedef struct OpvetKernel {
  size_t size;
  const char* name; /* "OP", "OP_grad" or "OP_jvp" */
  OpvetStatus (*run)(OpvetCall* call);
  uint32_t dtypes;  /* of the first float input, or of a quantised one; 0 for all */
  uint64_t mutates; /* bit i: the kernel overwrites input i by design */
} OpvetKernel;

typedef enum OpvetMemory { OPVET_MEMORY_HOST = 0, OPVET_MEMORY_CUDA = 1 } OpvetMemory;

typedef struct OpvetPlugin {
  size_t size;
  uint32_t version; /* OPVET_PLUGIN_VERSION */
  const char* description;
  OpvetMemory memory;
  const OpvetKernel* kernels; /* an array; the size of its first element is its stride */
  size_t kernel_count;
  /* Optional: runs once, before any kernel, with the N of "cuda:N" or else 0.
   * Returns null, or the reason why the plugin cannot work on this machine. */
  const char* (*open)(int ordinal);
  /* Optional, from version 2: what the kernels promise, as JSON such as {"*": {"finite": true}}. */
  const char* contract;
} OpvetPlugin;

/* The function that a plugin defines. */
__attribute__((visibility("default"))) const OpvetPlugin* opvet_plugin(void);

/* The attribute of this name, or null. */
static inline const OpvetAttr* opvet_attr(const OpvetCall* call, const char* name) {
  for (size_t i = 0; i < call->attr_count; ++i) {
    if (strcmp(call->attrs[i]->name, name) == 0) return call->attrs[i];
  }
  return NULL; /* NOLINT(modernize-use-nullptr): this is C */
}

/* The number of entries. */
static inline int64_t opvet_count(const DLTensor* tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor->ndim; ++axis) count *= tensor->shape[axis];
  return count;
}

/* Where entry `index`, counted in row-major order, lies from `data`, in entries. */
static inline int64_t opvet_offset(const DLTensor* tensor, int64_t index) {
  int64_t offset = 0;
  for (int axis = tensor->ndim - 1; axis >= 0; --axis) {
    offset += index % tensor->shape[axis] * tensor->strides[axis];
    index /= tensor->shape[axis];
  }
  return offset;
}

/* 1 where the entries follow each other in row-major order, else 0. */
static inline int opvet_is_packed(const DLTensor* tensor) {
  int64_t stride = 1;
  for (int axis = tensor->ndim - 1; axis >= 0; --axis) {
    if (tensor->shape[axis] > 1 && tensor->strides[axis] != stride) return opvet_count(tensor) == 0;
    stride *= tensor->shape[axis];
  }
  return 1;
}

#ifdef __cplusplus
}
#endif

#endif
