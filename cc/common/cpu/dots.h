// Dot products of adjacent channels, several at a time.
#ifndef CC_COMMON_CPU_DOTS_H_
#define CC_COMMON_CPU_DOTS_H_

#include "cc/common/cpu/shuffles.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

// sums[m] = SumLanes(v[m]). Four vectors at a time share their shuffles.
template <int N, int M, class A>
WARP_INLINE void SumEach(const Vec<A, N> (&v)[M], A (&sums)[M]) {
  int m = 0;
  if constexpr (std::is_same_v<A, float> && N >= 4) {
    const auto pair = [](Vec<A, N> a, Vec<A, N> b) WARP_LAMBDA {
      return Shuffle<N, LowLanes<N>>(a, b) + Shuffle<N, HighLanes<N>>(a, b);
    };
    WARP_FULL_UNROLL
    for (; m + 4 <= M; m += 4) {
      const Vec<A, N> low = pair(v[m], v[m + 1]), high = pair(v[m + 2], v[m + 3]);
      StoreRaw<4>(sums + m,
                  Halve<4, N, A>(Shuffle<N, LowPairs<N>>(low, high) + Shuffle<N, HighPairs<N>>(low, high)));
    }
  }
  WARP_FULL_UNROLL
  for (; m < M; ++m) sums[m] = SumLanes<N, A>(v[m]);
}

// dots[m] = a . b(m) over the n elements from `at` on, for each m below M, loading `a` once.
template <int M, int kWidest = 16, class T, class Rows, class... Ahead>
WARP_INLINE void Dots(int64_t n, const T* a, const Rows& b, Acc<T> (&dots)[M], int64_t at = 0,
                      Ahead... ahead) {
  constexpr int N = Min(kWidest, kLanes<Acc<T>>);
  using A = Acc<T>;
  if constexpr (N > 2) {
    if (n < N) return Dots<M, N == 4 ? 1 : N / 2>(n, a, b, dots, at, ahead...);
  } else if constexpr (N == 2) {
    if (n < N) return Dots<M, 1>(n, a, b, dots, at, ahead...);
  }
  Vec<A, N> sum[M] = {};
  int64_t i = at;
  for (n += at; n - i >= N; i += N) {
    const Vec<A, N> x = Load<N>(a + i);
    WARP_FULL_UNROLL
    for (int m = 0; m < M; ++m) {
      PrefetchPast(b(m) + i, ahead...);
      sum[m] += x * Load<N>(b(m) + i);
    }
  }
  if constexpr (N > 1) {
    if (i < n) {  // The last vector overlaps the one before; count only its new lanes.
      const auto fresh = Convert<A, N>(Iota<N>()) >= static_cast<A>(N - (n - i));
      const Vec<A, N> x = Load<N>(a + n - N);
      WARP_FULL_UNROLL
      for (int m = 0; m < M; ++m) sum[m] += fresh ? x * Load<N>(b(m) + n - N) : Vec<A, N>{};
    }
  }
  SumEach<N>(sum, dots);
}

// For each of `repeats` pixels: out[k * out_step] = scale * a . row k for each k below `count`. Rows are
// `step` apart. From one pixel to the next, `a` and the rows advance by that too, and `out` by `pitch`.
template <int M = 9, class T, class Out>
WARP_INLINE void DotRows(int64_t n, const T* a, const T* rows, int64_t step, int count, Acc<T> scale,
                         Out* out, int64_t out_step = 1, int repeats = 1, int64_t pitch = 0, int k = 0) {
  for (; count - k >= M; k += M) {
    const T* from[M];
    for (int m = 0; m < M; ++m) from[m] = rows + (k + m) * step;
    Out* to = out + k * out_step;
    for (int64_t r = 0, at = 0; r < repeats; ++r, at += step, to += pitch) {
      Acc<T> dots[M];
      Dots<M>(n, a, [&](int m) WARP_LAMBDA { return from[m]; }, dots, at);
      if (out_step != 1) {
        WARP_FULL_UNROLL
        for (int m = 0; m < M; ++m) Store<1>(to + m * out_step, dots[m] * scale);
        continue;
      }
      WARP_FULL_UNROLL
      for (int m = 0; m + 4 <= M; m += 4) Store<4>(to + m, Load<4>(dots + m) * scale);
      WARP_FULL_UNROLL
      for (int m = M / 4 * 4; m < M; ++m) Store<1>(to + m, dots[m] * scale);
    }
  }
  if constexpr (M > 1)
    DotRows<M == 9 ? 4 : 1>(n, a, rows, step, count, scale, out, out_step, repeats, pitch, k);
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_COMMON_CPU_DOTS_H_
