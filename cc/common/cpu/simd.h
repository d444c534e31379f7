// Vectors of any power-of-two width, and the sums that the kernels are made of.
#ifndef CC_COMMON_CPU_SIMD_H_
#define CC_COMMON_CPU_SIMD_H_

#include "cc/common/cpu/target.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

template <class A>
inline constexpr int kLanes = WARP_VECTOR_BYTES / sizeof(A);

template <class T, int N>
struct VecOf {
  typedef T type __attribute__((vector_size(sizeof(T) * N)));
  typedef T unaligned __attribute__((vector_size(sizeof(T) * N), aligned(1), may_alias));
};
template <class T>
struct VecOf<T, 1> {
  using type = T;
  using unaligned = T;
};
template <class T, int N>
using Vec = typename VecOf<T, N>::type;

template <int N, class T>
WARP_INLINE Vec<T, N> LoadRaw(const T* p) {
  return *reinterpret_cast<const typename VecOf<T, N>::unaligned*>(p);
}

template <int N, class T>
WARP_INLINE void StoreRaw(T* p, Vec<T, N> v) {
  *reinterpret_cast<typename VecOf<T, N>::unaligned*>(p) = v;
}

template <class To, int N, class V>
WARP_INLINE Vec<To, N> Convert(V v) {
  return __builtin_convertvector(v, Vec<To, N>);
}

template <int N>
WARP_INLINE Vec<int, N> Iota() {
  static constexpr int kCount[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return LoadRaw<N>(kCount);
}

// N elements of any type, as sums.
template <int N, class T>
WARP_INLINE Vec<Acc<T>, N> Load(const T* p) {
  if constexpr (std::is_floating_point_v<T>) {
    return LoadRaw<N>(p);
#ifdef WARP_FEATURES
  } else if constexpr (std::is_same_v<T, Half> && N == 1) {
    return _cvtsh_ss(p->bits);
  } else if constexpr (N == 2) {
    return Vec<float, 2>{Load<1>(p), Load<1>(p + 1)};
  } else if constexpr (N >= 4) {
    const auto* at = reinterpret_cast<const __m128i*>(p);
    if constexpr (std::is_same_v<T, Half>) {
      if constexpr (N == 4) return _mm_cvtph_ps(_mm_loadl_epi64(at));
      if constexpr (N == 8) return _mm256_cvtph_ps(_mm_loadu_si128(at));
      if constexpr (N == 16) return _mm512_cvtph_ps(_mm256_loadu_epi16(at));
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      if constexpr (N == 4) return (__m128)_mm_slli_epi32(_mm_cvtepu16_epi32(_mm_loadl_epi64(at)), 16);
      if constexpr (N == 8) return (__m256)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(at)), 16);
      if constexpr (N == 16)
        return (__m512)_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_epi16(at)), 16);
    } else {
      if constexpr (N == 4) return Vec<float, 4>{Load<1>(p), Load<1>(p + 1), Load<1>(p + 2), Load<1>(p + 3)};
      if constexpr (N == 8) return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(at)));
      if constexpr (N == 16) return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(at)));
    }
#endif
  } else if constexpr (N == 1) {
    return Widen(*p);
  } else {
    Vec<float, N> v{};
    for (int i = 0; i < N; ++i) v[i] = Widen(p[i]);
    return v;
  }
}

// For a vector that was loaded for several products. GCC would otherwise load it again for each.
template <class V>
WARP_INLINE V InRegister(V v) {
#ifdef WARP_FEATURES
  if constexpr (sizeof(V) >= 16) asm("" : "+v"(v));
#endif
  return v;
}

template <int N, class T>
WARP_INLINE void Store(T* p, Vec<Acc<T>, N> v) {
  if constexpr (std::is_floating_point_v<T>) {
    StoreRaw<N>(p, v);
#ifdef WARP_FEATURES
  } else if constexpr (std::is_same_v<T, Half> && N != 2) {
    if constexpr (N == 1) p->bits = _cvtss_sh(v, 0);
    if constexpr (N == 4) _mm_storel_epi64(reinterpret_cast<__m128i*>(p), _mm_cvtps_ph(v, 0));
    if constexpr (N == 8) _mm_storeu_si128(reinterpret_cast<__m128i*>(p), _mm256_cvtps_ph(v, 0));
    if constexpr (N == 16) _mm256_storeu_epi16(p, _mm512_cvtps_ph(v, 0));
#endif
  } else if constexpr (N == 1) {
    *p = Narrow<T>(v);
  } else if constexpr (std::is_same_v<T, BFloat16> && N >= 4) {
    const auto bits = (Vec<uint32_t, N>)v;
    const Vec<uint32_t, N> rounded =
        v != v ? Vec<uint32_t, N>{} + 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
    StoreRaw<N>(&p->bits, Convert<uint16_t, N>(rounded));
  } else {
    for (int i = 0; i < N; ++i) Store<1>(p + i, v[i]);
  }
}

// For numbers that an int holds.
template <int N, class A>
WARP_INLINE Vec<A, N> Floor(Vec<A, N> x) {
#ifdef WARP_FEATURES
  if constexpr (std::is_same_v<A, float> && N == 8) return _mm256_floor_ps(x);
  if constexpr (std::is_same_v<A, float> && N == 16) return _mm512_floor_ps(x);
#endif
  const Vec<A, N> whole = Convert<A, N>(Convert<int, N>(x));
  return whole > x ? whole - 1 : whole;
}

// Adds the halves of a vector until it has `kTo` lanes.
template <int kTo, int N, class A>
WARP_INLINE Vec<A, kTo> Halve(Vec<A, N> v) {
  if constexpr (N == kTo) {
    return v;
  } else if constexpr (N == 2) {
    return v[0] + v[1];
  } else {
    Vec<A, N / 2> halves[2];
    memcpy(halves, &v, sizeof(v));
    return Halve<kTo, N / 2, A>(halves[0] + halves[1]);
  }
}

template <int N, class A>
WARP_INLINE A SumLanes(Vec<A, N> v) {
  return Halve<1, N, A>(v);
}

// A bit for each lane that is negative.
template <int N>
WARP_INLINE unsigned SignBits(Vec<int, N> v) {
#ifdef WARP_FEATURES
  if constexpr (N == 8) return _mm256_movemask_ps((__m256)v);
  if constexpr (N == 16) return _mm512_movepi32_mask((__m512i)v);
#endif
  return SumLanes<N, int>((v >> 31) & (Vec<int, N>{} + 1) << Iota<N>());
}

template <int N, class F>
WARP_INLINE void ForTail(int64_t i, int64_t n, const F& f) {
  if constexpr (N >= 1) {
    if (n - i >= N) {
      f(i, Int<N>{});
      i += N;
    }
    ForTail<N / 2>(i, n, f);
  }
}

// Covers [begin, n) with calls of f(i, Int<width>): full vectors, then halving ones.
template <class A, class F>
WARP_INLINE void ForVectors(int64_t begin, int64_t n, const F& f) {
  for (; n - begin >= kLanes<A>; begin += kLanes<A>) f(begin, Int<kLanes<A>>{});
  ForTail<kLanes<A> / 2>(begin, n, f);
}

// out[0, n) = in[0, n), converting.
template <class In, class Out>
WARP_INLINE void Copy(int64_t n, const In* in, Out* out) {
  ForVectors<Acc<Out>>(0, n, [&](int64_t i, auto w) WARP_LAMBDA { Store<w>(out + i, Load<w>(in + i)); });
}

// sums[0, n) += weight * in[0, n).
template <class T>
WARP_INLINE void AddScaled(int64_t n, Acc<T> weight, const T* in, Acc<T>* sums) {
  ForVectors<Acc<T>>(0, n, [&](int64_t i, auto w) WARP_LAMBDA {
    Store<w>(sums + i, Load<w>(sums + i) + weight * Load<w>(in + i));
  });
}

// WeightedSum over the M vectors of N lanes from element i on, held in registers.
template <int M, int N, class Out, class Terms>
WARP_INLINE void WeightedSumBlock(int64_t i, Out* out, Acc<Out> scale, const Terms& terms) {
  Vec<Acc<Out>, N> sum[M] = {};
  terms([&](Acc<Out> weight, const auto* in, auto... ahead) WARP_LAMBDA {
    WARP_FULL_UNROLL
    for (int m = 0; m < M; ++m) {
      if (m * N * sizeof(*in) % 64 == 0) PrefetchPast(in + i + m * N, ahead...);
      sum[m] += weight * Load<N>(in + i + m * N);
    }
  });
  WARP_FULL_UNROLL
  for (int m = 0; m < M; ++m) Store<N>(out + i + m * N, sum[m] * scale);
}

// Covers [i, n), under two vectors of N, with the widest vectors that fit in n.
template <int N, class Block>
WARP_INLINE void ForLastBlocks(int64_t i, int64_t n, const Block& block) {
  if constexpr (N > 1) {
    if (n < N) return ForLastBlocks<N / 2>(i, n, block);
  }
  for (; i < n; i += N) block(Min(i, n - N), Int<1>{}, Int<N>{});
}

// Covers [0, n) with calls of block(i, Int<vectors>, Int<lanes>). The last may overlap the one before.
template <class A, class Block>
WARP_INLINE void ForBlocks(int64_t n, const Block& block) {
  constexpr int N = kLanes<A>;
  int64_t i = 0;
  for (; n - i >= 4 * N; i += 4 * N) block(i, Int<4>{}, Int<N>{});
  if (n - i >= 2 * N) block(std::exchange(i, i + 2 * N), Int<2>{}, Int<N>{});
  ForLastBlocks<N>(i, n, block);
}

// out[0, n) = scale * the sum of weight * in[0, n) over the calls that
// terms(add) makes of add(weight, in) or add(weight, in, ahead), which prefetches. No input may overlap
// `out`.
template <class Out, class Terms>
WARP_INLINE void WeightedSum(int64_t n, Out* out, Acc<Out> scale, const Terms& terms) {
  ForBlocks<Acc<Out>>(n, [&](int64_t i, auto vectors, auto lanes)
                             WARP_LAMBDA { WeightedSumBlock<vectors, lanes>(i, out, scale, terms); });
}

// The distance between rows of `length` sums in scratch memory: whole cache lines, and an odd number of
// them, so that neighbouring rows do not compete for the same cache sets.
inline int64_t RowPitch(int64_t length) { return (CeilDiv(length, 16) | 1) * 16; }

// Where sums of an output are kept: in the output itself, or for half types in scratch.
template <class T>
Acc<T>* TakeSums(Scratch& scratch, void* out, int64_t count) {
  return std::is_floating_point_v<T> ? static_cast<Acc<T>*>(out) : scratch.Take<Acc<T>>(count);
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_COMMON_CPU_SIMD_H_
