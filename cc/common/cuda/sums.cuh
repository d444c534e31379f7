// Sums that many threads add to at once.
#ifndef CC_COMMON_CUDA_SUMS_CUH_
#define CC_COMMON_CUDA_SUMS_CUH_

#include "cc/common/cuda/launch.cuh"

namespace warp_ops::cuda {

enum class Pass {
  kFloat,    // Floating-point atomics, whose order changes the rounding.
  kMeasure,  // The first deterministic pass: finds each sum's largest exponent.
  kFixed,    // The second: adds integers scaled by that exponent, in any order.
};

// Each sum has a scale of its own, so a small one keeps its accuracy beside a
// large one. A fixed-point term is a multiple of 4, which leaves the two low
// bits to record +inf and -inf (both for NaN). float64 takes a second word for
// what the first rounds away.
template <class A>
struct Sums {
  static constexpr int kWords = sizeof(A) / 4;
  static constexpr int kBias = 2048;  // Keeps exponents above 0, which means no term.
  A* floats;
  int* exponents;
  unsigned long long* words;
  int bits;  // Of the largest term, leaving room for all the others.

  WARP_INLINE bool exact() const { return words != nullptr; }

  bool InPlace(const void* tensor) const { return floats == tensor; }

  WARP_DEVICE void Clear(int64_t i) const {
    if (!exact()) {
      floats[i] = 0;
      return;
    }
    exponents[i] = 0;
    for (int k = 0; k < kWords; ++k) words[i * kWords + k] = 0;
  }

  // A power of two above a finite term, with a bias.
  WARP_DEVICE static int Exponent(A term) {
    if constexpr (kWords == 1) return (__float_as_int(term) >> 23 & 0xff) - 126 + kBias;
    return ilogb(term) + 1 + kBias;
  }

  // x * 2^power. For floats, two factors reach every power that matters, and are much faster than scalbn.
  WARP_DEVICE static A Scale(A x, int power) {
    if constexpr (kWords == 2) return scalbn(x, power);
    const int half = Clamp(power, -252, 252) >> 1;
    return x * __int_as_float((half + 127) << 23) * __int_as_float((half + (power & 1) + 127) << 23);
  }

  // What a term adds to sum i in the second pass, before rounding.
  WARP_DEVICE A Scaled(int64_t i, A term) const { return Scale(term, bits + kBias - __ldg(exponents + i)); }
  WARP_DEVICE static unsigned long long Fixed(A scaled) {
    return static_cast<unsigned long long>(llrint(scaled)) * 4;
  }

  WARP_DEVICE void Add(Pass pass, int64_t i, A term) const {
    if (pass == Pass::kFloat) {
      atomicAdd(floats + i, term);
    } else if (!IsFinite(term)) {
      atomicOr(words + i * kWords, term > 0 ? 1ull : term < 0 ? 2ull : 3ull);
    } else if (term != 0 && pass == Pass::kMeasure) {
      atomicMax(exponents + i, Exponent(term));
    } else if (term != 0) {
      const A scaled = Scaled(i, term);
      atomicAdd(words + i * kWords, Fixed(scaled));
      if constexpr (kWords == 2)
        atomicAdd(words + i * kWords + 1,
                  static_cast<unsigned long long>(llrint(scalbn(scaled - rint(scaled), bits))));
    }
  }

  WARP_DEVICE A Read(int64_t i) const {
    if (!exact()) return floats[i];
    const auto word = static_cast<long long>(words[i * kWords]);
    const int exponent = exponents[i];
    if (word & 3) return (word & 3) == 1 ? INFINITY : (word & 3) == 2 ? -INFINITY : NAN;
    A sum = static_cast<A>(word >> 2);
    if constexpr (kWords == 2)
      sum += scalbn(static_cast<A>(static_cast<long long>(words[i * kWords + 1])), -bits);
    return Scale(sum, exponent - kBias - bits);
  }
};

// The sums of a tensor of `count` elements, each of `terms` terms at most. They are the tensor itself unless
// they must be exact, or wider than it.
template <class T, class A = Acc<T>>
Sums<A> TakeSums(const Device& device, T* tensor, int64_t count, int64_t terms, Scratch& scratch) {
  if (device.deterministic)
    return {nullptr, scratch.Take<int>(count), scratch.Take<unsigned long long>(count * Sums<A>::kWords),
            60 - CeilLog2(terms)};
  return {std::is_same_v<T, A> ? reinterpret_cast<A*>(tensor) : scratch.Take<A>(count), nullptr, nullptr, 0};
}

template <class A>
Status ClearSums(const Device& device, const Sums<A>& sums, int64_t count) {
  if (!sums.exact()) return Zero(device, sums.floats, count * sizeof(A));
  WARP_RETURN_IF_ERROR(Zero(device, sums.exponents, count * sizeof(int)));
  return Zero(device, sums.words, count * Sums<A>::kWords * sizeof(*sums.words));
}

// Rounds four adjacent float sums, at the speed of a copy.
template <class T>
struct RoundFour {
  const float* sums;
  T* tensor;

  WARP_DEVICE void operator()(int64_t i) const {
    float four[4];
    Load(sums + 4 * i, four);
    Store(tensor + 4 * i, four);
  }
};

// Rounds four sums of any kind, a block's width apart.
template <class T>
struct RoundAny {
  Sums<Acc<T>> sums;
  int64_t count;
  T* tensor;

  WARP_DEVICE void operator()(int64_t i) const {
    const int64_t first = 4 * (i - threadIdx.x) + threadIdx.x;
    Acc<T> four[4];
#pragma unroll
    for (int k = 0; k < 4; ++k) four[k] = sums.Read(Min(first + k * kThreads, count - 1));
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (first + k * kThreads < count) tensor[first + k * kThreads] = Narrow<T>(four[k]);
    }
  }
};

// Writes finished sums into their tensor, unless they are there already.
template <class T>
Status RoundSums(const Device& device, const Sums<Acc<T>>& sums, int64_t count, T* tensor) {
  if (sums.InPlace(tensor)) return {};
  if constexpr (sizeof(T) == 2) {
    if (!sums.exact() && count % 4 == 0 && Aligned(8, tensor))
      return ForEach(device, count / 4, RoundFour<T>{sums.floats, tensor});
  }
  return ForEach(device, CeilDiv(count, 4 * kThreads) * kThreads, RoundAny<T>{sums, count, tensor});
}

// Sums each of four numbers over a group's 2^log lanes, and calls f(i, sum) in one of them. Lanes trade
// numbers as they add, which takes three shuffles for the first two steps instead of eight. `group` is the
// mask of the lanes that call it together.
template <class A, class F>
WARP_DEVICE void SumFour(unsigned group, int log, const A (&x)[4], const F& f) {
  const int size = 1 << log, lane = threadIdx.x & (size - 1);
  if (log < 2) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const A sum = log == 0 ? x[i] : x[i] + __shfl_xor_sync(group, x[i], 1);
      if (lane == 0) f(i, sum);
    }
    return;
  }
  const auto trade = [&](A low, A high, int step) {
    return (lane & step ? high : low) + __shfl_xor_sync(group, lane & step ? low : high, step);
  };
  const A first = trade(x[0], x[1], 1), second = trade(x[2], x[3], 1);
  A sum = trade(first, second, 2);
#pragma unroll 1
  for (int step = 4; step < size; step *= 2) sum += __shfl_xor_sync(group, sum, step);
  if (lane < 4) f(lane, sum);
}

// Adds four floats at an address aligned to them: one request on sm_90 and later.
WARP_DEVICE void AtomicAddFour(float* to, const float (&terms)[4]) {
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
  atomicAdd(reinterpret_cast<float4*>(to), make_float4(terms[0], terms[1], terms[2], terms[3]));
#else
#pragma unroll
  for (int i = 0; i < 4; ++i) atomicAdd(to + i, terms[i]);
#endif
}

// Adds N adjacent floats at any address, in as few requests as the GPU allows.
template <int N>
WARP_DEVICE void AtomicAddRun(float* to, const float (&terms)[N]) {
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
  if constexpr (N == 4) {
    if (reinterpret_cast<uintptr_t>(to) % 16 == 0) return AtomicAddFour(to, terms);
  }
  const bool odd = reinterpret_cast<uintptr_t>(to) & 4;
  if (odd) atomicAdd(to, terms[0]);
#pragma unroll
  for (int i = 0; i + 1 < N; i += 2) {
    if (i + odd + 1 < N) {
      atomicAdd(reinterpret_cast<float2*>(to + i + odd),
                odd ? make_float2(terms[i + 1], terms[(i + 2) % N]) : make_float2(terms[i], terms[i + 1]));
    }
  }
  if (odd != N % 2) atomicAdd(to + N - 1, terms[N - 1]);
#else
#pragma unroll
  for (int i = 0; i < N; ++i) atomicAdd(to + i, terms[i]);
#endif
}

}  // namespace warp_ops::cuda

#endif  // CC_COMMON_CUDA_SUMS_CUH_
