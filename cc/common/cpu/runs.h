// Converts runs of elements of any real type to sums and back.
#ifndef CC_COMMON_CPU_RUNS_H_
#define CC_COMMON_CPU_RUNS_H_

#include "cc/common/cpu/simd.h"
#include "cc/common/elements.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

// Rounds n sums to integers of at most 16 bits, as FromSum does but with vectors.
template <class T>
WARP_INLINE void RoundToSmallIntegers(int64_t n, const float* sums, T* __restrict out) {
  constexpr int kPiece = 256;
  constexpr float kLow = std::numeric_limits<T>::min(), kHigh = std::numeric_limits<T>::max();
  for (int64_t first = 0; first < n; first += kPiece) {
    const int count = static_cast<int>(Min<int64_t>(kPiece, n - first));
    float shifted[kPiece];
    ForVectors<float>(0, count, [&](int64_t i, auto w) WARP_LAMBDA {
      constexpr Vec<float, decltype(w)::value> kZeros{};
      auto x = LoadRaw<w>(sums + first + i);
      x = x == x ? x : kZeros;
      x = x > kLow ? x : kZeros + kLow;
      x = x < kHigh ? x : kZeros + kHigh;
      // Floats of this size are whole, so the sum rounds, and its low bits are the integer's.
      StoreRaw<w>(shifted + i, x + 0x1.8p23f);
    });
    for (int i = 0; i < count; ++i) out[first + i] = static_cast<T>(BitCast<uint32_t>(shifted[i]));
  }
}

// sums[0, n) = array[first, first + n).
template <class A>
void ReadRun(Element type, const void* array, int64_t first, int64_t n, A* __restrict sums) {
  WithElement(type, [=](auto zero) {
    using T = decltype(zero);
    const T* in = static_cast<const T*>(array) + first;
    if constexpr (std::is_class_v<T> && std::is_same_v<A, float>) {
      Copy(n, in, sums);
    } else {
      for (int64_t i = 0; i < n; ++i) sums[i] = ToSum<A>(in[i]);
    }
  });
}

// array[first, first + n) = sums[0, n).
template <class A>
void WriteRun(Element type, const A* sums, int64_t n, void* array, int64_t first) {
  WithElement(type, [=](auto zero) {
    using T = decltype(zero);
    T* __restrict out = static_cast<T*>(array) + first;
    if constexpr (std::is_same_v<A, float> && std::is_class_v<T>) {
      Copy(n, sums, out);
    } else if constexpr (std::is_same_v<A, float> && sizeof(T) <= 2) {
      RoundToSmallIntegers(n, sums, out);
    } else {
      for (int64_t i = 0; i < n; ++i) out[i] = FromSum<T>(sums[i]);
    }
  });
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_COMMON_CPU_RUNS_H_
