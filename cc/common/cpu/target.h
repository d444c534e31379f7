// Lets one source file be compiled for each instruction set, named by WARP_ISA.
//
// Code between WARP_BEGIN_ISA and WARP_END_ISA may use that set. Everything
// shared, the standard library included, must be included before it: compiling
// a whole file with -mavx2 would leak AVX into weak symbols that older
// processors then run.
#ifndef CC_COMMON_CPU_TARGET_H_
#define CC_COMMON_CPU_TARGET_H_

#include <algorithm>
#include <utility>
#include <vector>

#include "cc/common/cpu/device.h"
#include "cc/common/cpu/isa.h"
#include "cc/common/cpu/writer.h"
#include "cc/common/dtype.h"
#include "cc/common/functor.h"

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

// Specialises Functor for the CPU as the function `kernel` of the best instruction set. It follows the file's
// WARP_END_ISA, outside any namespace, and takes effect in the baseline's compilation.
#ifdef WARP_FEATURES
#define WARP_CPU_FUNCTOR(Functor, kernel)
#elif defined(WARP_AVX)
#define WARP_CPU_FUNCTOR(Functor, kernel)                                        \
  namespace warp_ops::cpu::avx2 {                                                \
  decltype(baseline::kernel) kernel;                                             \
  }                                                                              \
  namespace warp_ops::cpu::avx512 {                                              \
  decltype(baseline::kernel) kernel;                                             \
  }                                                                              \
  WARP_SPECIALIZE_FUNCTOR(Functor, warp_ops::cpu::Device, cpu::baseline::kernel, \
                          cpu::ForActiveIsa(cpu::baseline::kernel, cpu::avx2::kernel, cpu::avx512::kernel))
#else
#define WARP_CPU_FUNCTOR(Functor, kernel)                                        \
  WARP_SPECIALIZE_FUNCTOR(Functor, warp_ops::cpu::Device, cpu::baseline::kernel, \
                          cpu::ForActiveIsa(cpu::baseline::kernel))
#endif

// For lambdas in inner loops, which must not become calls.
#define WARP_LAMBDA WARP_ALWAYS_INLINE
// For loops over arrays that should live in registers.
#define WARP_FULL_UNROLL WARP_PRAGMA(GCC unroll 16)

#endif  // CC_COMMON_CPU_TARGET_H_
