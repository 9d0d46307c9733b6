#pragma once

// Compiles a function for AVX2 and AVX-512 too; the loader picks a version, so one binary runs everywhere.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define OPVET_VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
// The same with fused multiply-adds, for results that need not have the same bits on every machine.
#define OPVET_VECTORIZED_WITH_FMA \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), optimize("fp-contract=fast")))
#else
#define OPVET_VECTORIZED
#define OPVET_VECTORIZED_WITH_FMA
#endif
