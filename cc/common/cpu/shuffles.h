// Moves numbers among the lanes of vectors.
#ifndef CC_COMMON_CPU_SHUFFLES_H_
#define CC_COMMON_CPU_SHUFFLES_H_

#include "cc/common/cpu/simd.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

template <class Pattern, class V, int... I>
WARP_INLINE V ShuffleLanes(V a, V b, std::integer_sequence<int, I...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pattern::From(I)...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){Int<Pattern::From(I)>::value...});
#endif
}

// Lane i of the result is lane Pattern::From(i) of the 2 N that `a` and `b` have together.
template <int N, class Pattern, class V>
WARP_INLINE V Shuffle(V a, V b) {
  return ShuffleLanes<Pattern>(a, b, std::make_integer_sequence<int, N>{});
}

template <int N, class A>
WARP_INLINE Vec<A, N> Broadcast(A x) {
  return x - Vec<A, N>{};
}

// One step of gathering vector kOut of a permutation of C vectors: it brings in the lanes of vector kIn.
template <int N, class Order, int kOut, int kIn>
struct GatherStep {
  static constexpr int From(int i) {
    const int from = Order::From(kOut * N + i);
    return from / N == kIn ? N + from % N : kIn == 1 ? from % N : i;
  }
};

template <int N, class Order, int kOut = 0, int kIn = 1, int C, class V>
WARP_INLINE void Permute(const V (&in)[C], V (&out)[C]) {
  if constexpr (kOut < C) {
    out[kOut] = Shuffle<N, GatherStep<N, Order, kOut, kIn>>(kIn == 1 ? in[0] : out[kOut], in[kIn]);
    Permute<N, Order, kOut + (kIn + 1 == C), kIn + 1 == C ? 1 : kIn + 1>(in, out);
  }
}

// Reads a matrix of kRows x kColumns by columns.
template <int kRows, int kColumns>
struct ByColumns {
  static constexpr int From(int i) { return i % kRows * kColumns + i / kRows; }
};

template <int N, class Order, int C, class V>
WARP_INLINE void PermuteInPlace(V (&v)[C]) {
  if constexpr (C > 1) {
    V in[C];
    WARP_FULL_UNROLL
    for (int c = 0; c < C; ++c) in[c] = v[c];
    Permute<N, Order>(in, v);
  }
}

// From a vector for each channel to the order of pixels in memory, and back.
template <int N, int C, class V>
WARP_INLINE void Interleave(V (&v)[C]) {
  PermuteInPlace<N, ByColumns<C, N>>(v);
}

template <int N, int C, class V>
WARP_INLINE void Deinterleave(V (&v)[C]) {
  PermuteInPlace<N, ByColumns<N, C>>(v);
}

// Loads C adjacent vectors, with zeros for the elements from `count` on.
template <int N, int C, class T>
WARP_INLINE void LoadFirst(const T* p, Vec<Acc<T>, N> (&v)[C], int count) {
  T padded[N * C];
  if (count < N * C) {
    memset(padded, 0, sizeof(padded));
    p = static_cast<const T*>(memcpy(padded, p, count * sizeof(T)));
  }
  WARP_FULL_UNROLL
  for (int c = 0; c < C; ++c) v[c] = Load<N>(p + c * N);
}

// Stores C adjacent vectors, without the elements from `count` on.
template <int N, int C, class T>
WARP_INLINE void StoreFirst(T* p, const Vec<Acc<T>, N> (&v)[C], int count) {
  T padded[N * C];
  WARP_FULL_UNROLL
  for (int c = 0; c < C; ++c) Store<N>((count < N * C ? padded : p) + c * N, v[c]);
  if (count < N * C) memcpy(p, padded, count * sizeof(T));
}

// The same choice of lanes from each group of four in two vectors, where 4 to 7 are the second's.
template <int N, int... kLane>
struct InFours {
  static constexpr int From(int i) {
    constexpr int kFrom[] = {kLane...};
    return i / 4 * 4 + kFrom[i % 4] % 4 + kFrom[i % 4] / 4 * N;
  }
};

// The two steps of transposing fours: taking lanes from the two vectors in turn, and then pairs of lanes.
template <int N>
using LowLanes = InFours<N, 0, 4, 1, 5>;
template <int N>
using HighLanes = InFours<N, 2, 6, 3, 7>;
template <int N>
using LowPairs = InFours<N, 0, 1, 4, 5>;
template <int N>
using HighPairs = InFours<N, 2, 3, 6, 7>;

// Four elements from each of at(first), at(first + 4), ..., side by side.
template <class At, int N = kLanes<float>>
WARP_INLINE Vec<float, N> LoadFours(const At& at, int first) {
#if WARP_VECTOR_BYTES == 64
  __m512 v = _mm512_castps128_ps512(Load<4>(at(first)));
  v = _mm512_insertf32x4(v, Load<4>(at(first + 4)), 1);
  v = _mm512_insertf32x4(v, Load<4>(at(first + 8)), 2);
  return _mm512_insertf32x4(v, Load<4>(at(first + 12)), 3);
#elif WARP_VECTOR_BYTES == 32
  return _mm256_set_m128(Load<4>(at(first + 4)), Load<4>(at(first)));
#else
  return Load<4>(at(first));
#endif
}

// Writes the fours of `v` to at(first), at(first + 4), ... Without intrinsics, GCC moves single lanes.
template <class At, int N = kLanes<float>>
WARP_INLINE void StoreFours(const At& at, int first, Vec<float, N> v) {
#if WARP_VECTOR_BYTES == 64
  Store<4>(at(first), _mm512_castps512_ps128(v));
  Store<4>(at(first + 4), _mm512_extractf32x4_ps(v, 1));
  Store<4>(at(first + 8), _mm512_extractf32x4_ps(v, 2));
  Store<4>(at(first + 12), _mm512_extractf32x4_ps(v, 3));
#elif WARP_VECTOR_BYTES == 32
  Store<4>(at(first), _mm256_castps256_ps128(v));
  Store<4>(at(first + 4), _mm256_extractf128_ps(v, 1));
#else
  Store<4>(at(first), v);
#endif
}

// Transposes each group of four lanes among four vectors, and keeps the first kCount of the results.
template <int kCount, class V, int N = kLanes<float>>
WARP_INLINE void TransposeFours(V a, V b, V c, V d, V* out) {
  const auto finish = [](V ab, V cd, V* two) WARP_LAMBDA {
    two[0] = Shuffle<N, LowPairs<N>>(ab, cd);
    two[1] = Shuffle<N, HighPairs<N>>(ab, cd);
  };
  finish(Shuffle<N, LowLanes<N>>(a, b), Shuffle<N, LowLanes<N>>(c, d), out);
  if constexpr (kCount > 2) finish(Shuffle<N, HighLanes<N>>(a, b), Shuffle<N, HighLanes<N>>(c, d), out + 2);
}

// The even or the odd groups of four lanes of two vectors.
template <int kOdd>
struct AlternateFours {
  static constexpr int From(int i) { return (i / 4 * 2 + kOdd) * 4 + i % 4; }
};

// Transposes as many vectors as each has lanes.
template <class V, int N>
WARP_INLINE void Transpose(V (&v)[N]) {
  WARP_FULL_UNROLL
  for (int i = 0; i < N; i += 4) TransposeFours<4>(v[i], v[i + 1], v[i + 2], v[i + 3], v + i);
  WARP_FULL_UNROLL
  for (int groups = N / 4; groups > 1; groups /= 2) {
    V in[N];
    WARP_FULL_UNROLL
    for (int i = 0; i < N; ++i) in[i] = v[i];
    WARP_FULL_UNROLL
    for (int i = 0; i < N / 2; ++i) {
      const int from = i / 4 * 8 + i % 4;
      v[i] = Shuffle<N, AlternateFours<0>>(in[from], in[from + 4]);
      v[i + N / 2] = Shuffle<N, AlternateFours<1>>(in[from], in[from + 4]);
    }
  }
}

// Lane j of out[k] is at(j)[k], for k below kCount. It reads four elements at each address, or else eight.
template <int kCount, class At, int N = kLanes<float>>
WARP_INLINE void LoadTransposed(const At& at, Vec<float, N>* out) {
  if constexpr (kCount <= 4) {
    TransposeFours<kCount>(LoadFours(at, 0), LoadFours(at, 1), LoadFours(at, 2), LoadFours(at, 3), out);
  } else {
#if WARP_VECTOR_BYTES == 64
    const auto two = [&](int j) WARP_LAMBDA -> Vec<float, N> {
      return _mm512_insertf32x8(_mm512_castps256_ps512(Load<8>(at(j))), Load<8>(at(j + 4)), 1);
    };
    Vec<float, N> low[4], high[4];
    WARP_FULL_UNROLL
    for (int j = 0; j < 4; ++j) {
      const Vec<float, N> first = two(j), second = two(j + 8);
      low[j] = Shuffle<N, AlternateFours<0>>(first, second);
      high[j] = Shuffle<N, AlternateFours<1>>(first, second);
    }
    TransposeFours<4>(low[0], low[1], low[2], low[3], out);
    TransposeFours<kCount - 4>(high[0], high[1], high[2], high[3], out + 4);
#else
    LoadTransposed<4>(at, out);
    LoadTransposed<kCount - 4>([&](int j) WARP_LAMBDA { return at(j) + 4; }, out + 4);
#endif
  }
}

// Writes lane j of in[k] to at(j)[k], for k below four.
template <class At, int N = kLanes<float>>
WARP_INLINE void StoreTransposed(const At& at, const Vec<float, N>* in) {
  Vec<float, N> rows[4];
  TransposeFours<4>(in[0], in[1], in[2], in[3], rows);
  WARP_FULL_UNROLL
  for (int j = 0; j < 4; ++j) StoreFours(at, j, rows[j]);
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_COMMON_CPU_SHUFFLES_H_
