// Lets this family's arithmetic be written once: on a vector for each of the CPU's instruction sets, and on
// one number in a GPU's thread. Such code stands between WARP_BEGIN_DEVICE and WARP_END_DEVICE, which put it
// in the namespace of the device that is being compiled for.
#ifndef CC_OPS_SIMILARITY_LANES_H_
#define CC_OPS_SIMILARITY_LANES_H_

#include <cmath>

#include "cc/ops/similarity/similarity.h"
#include "cc/ops/similarity/tuning.h"

#ifdef __CUDACC__

#include "cc/common/cuda/launch.cuh"

#define WARP_BEGIN_DEVICE namespace warp_ops::cuda {
#define WARP_END_DEVICE }
#define WARP_LANES WARP_DEVICE
// The body of a ForEach. The CPU's loop is compiled for the baseline, and cannot inline it.
#define WARP_STEP WARP_DEVICE
#define WARP_FULL_UNROLL _Pragma("unroll")
#define WARP_LAMBDA

WARP_BEGIN_DEVICE

template <class A, int N>
using Vec = A;

template <int N, class T>
WARP_LANES Acc<T> LoadLanes(const T* p) {
  return Load(p);
}

template <int N, class T>
WARP_LANES void StoreLanes(T* p, Acc<T> value) {
  *p = Narrow<T>(value);
}

template <class A>
WARP_LANES A LoadOrZero(bool wanted, const A* from, int64_t at) {
  return LoadIf(wanted, from + at, A{0});
}

// These two take normal numbers, and are right to about one unit in the last place.
WARP_LANES float InverseRoot(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
WARP_LANES float Inverse(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
WARP_LANES double InverseRoot(double x) { return rsqrt(x); }
WARP_LANES double Inverse(double x) { return 1 / x; }

// ForEach, for steps that each take about `length` elements.
template <class F>
Status ForEachLong(const Device& device, int64_t count, int64_t, const F& f) {
  return ForEach(device, count, f);
}

WARP_END_DEVICE

#else

#include "cc/common/cpu/simd.h"

#define WARP_BEGIN_DEVICE \
  WARP_BEGIN_ISA          \
  namespace warp_ops::cpu::WARP_ISA {
#define WARP_END_DEVICE \
  }                     \
  WARP_END_ISA
#define WARP_LANES WARP_INLINE
#define WARP_STEP

WARP_BEGIN_DEVICE

template <int N, class T>
WARP_LANES Vec<Acc<T>, N> LoadLanes(const T* p) {
  return Load<N>(p);
}

template <int N, class T>
WARP_LANES void StoreLanes(T* p, Vec<Acc<T>, N> values) {
  Store<N>(p, values);
}

template <class A>
WARP_LANES A LoadOrZero(bool wanted, const A* from, int64_t at) {
  return wanted ? from[at] : 0;
}

template <class V>
WARP_LANES V Inverse(V x) {
  return 1 / x;
}

// For normal numbers. One step of Newton's method takes x86's estimate to about the precision of a float.
template <class V>
WARP_LANES V InverseRoot(V x) {
  if constexpr (std::is_floating_point_v<V>) {
    return 1 / std::sqrt(x);
#ifdef __x86_64__
  } else if constexpr (sizeof(x[0]) == 4) {
    V estimate;
    if constexpr (sizeof(V) == 16) estimate = _mm_rsqrt_ps(x);
    if constexpr (sizeof(V) == 32) estimate = _mm256_rsqrt_ps(x);
    if constexpr (sizeof(V) == 64) estimate = _mm512_maskz_rsqrt14_ps(0xffff, x);
    return estimate + estimate * 0.5f * (1 - x * estimate * estimate);
#endif
  } else {
    for (size_t i = 0; i < sizeof(V) / sizeof(x[0]); ++i) x[i] = std::sqrt(x[i]);
    return 1 / x;
  }
}

template <class F>
Status ForEachLong(const Device& device, int64_t count, int64_t length, const F& f) {
  return ForEachRow(device, count, length, [&](int64_t i, int, int) { f(i); });
}

WARP_END_DEVICE

#endif

#endif  // CC_OPS_SIMILARITY_LANES_H_
