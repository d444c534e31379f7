// Lets one source file be compiled for each instruction set, named by WARP_ISA.
//
// Code between WARP_BEGIN_ISA and WARP_END_ISA may use that set. Everything
// shared, the standard library included, must be included before it: compiling
// a whole file with -mavx2 would leak AVX into weak symbols that older
// processors then run.
#ifndef CC_CPU_TARGET_H_
#define CC_CPU_TARGET_H_

#include <algorithm>
#include <utility>
#include <vector>

#include "cc/cpu/launchers.h"
#include "cc/cpu/writer.h"

#ifdef __x86_64__
// GCC 12 warns about the deliberately undefined vectors in its own AVX-512 header.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#if WARP_VECTOR_BYTES == 64
#define WARP_FEATURES "avx2,fma,f16c,avx512f,avx512vl,avx512bw,avx512dq"
#elif WARP_VECTOR_BYTES == 32
#define WARP_FEATURES "avx2,fma,f16c"
#endif

#define WARP_PRAGMA_TEXT(text) _Pragma(#text)
#define WARP_PRAGMA(text) WARP_PRAGMA_TEXT(text)

#ifndef WARP_FEATURES
#define WARP_BEGIN_ISA
#define WARP_END_ISA
#elif defined(__clang__)
#define WARP_BEGIN_ISA \
  WARP_PRAGMA(clang attribute push(__attribute__((target(WARP_FEATURES))), apply_to = function))
#define WARP_END_ISA WARP_PRAGMA(clang attribute pop)
#else
#define WARP_BEGIN_ISA WARP_PRAGMA(GCC push_options) WARP_PRAGMA(GCC target WARP_FEATURES)
#define WARP_END_ISA WARP_PRAGMA(GCC pop_options)
#endif

// For lambdas in inner loops, which must not become calls.
#define WARP_LAMBDA WARP_ALWAYS_INLINE
// For loops over arrays that should live in registers.
#define WARP_FULL_UNROLL WARP_PRAGMA(GCC unroll 16)

#endif  // CC_CPU_TARGET_H_
