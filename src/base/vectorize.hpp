#pragma once

// Compiles a function for AVX2 and AVX-512 too; the loader picks a version, so one binary runs everywhere.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define OPVET_VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define OPVET_VECTORIZED
#endif
