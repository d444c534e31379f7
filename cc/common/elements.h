// Elements whose type is known only at run time. One kernel reads and writes every integer type through
// these, where a kernel for each would multiply the build.
#ifndef CC_COMMON_ELEMENTS_H_
#define CC_COMMON_ELEMENTS_H_

#include <cmath>
#include <limits>

#include "cc/common/dtype.h"

namespace warp_ops {

// A real type. A DType gives only the size of most integers, and bool counts as unsigned.
struct Element {
  DType dtype;
  bool is_signed;

  WARP_INLINE int size() const { return SizeOf(dtype); }
};

// The type that sums are kept in on their way to `result`. float32 holds only integers of up to 16 bits.
constexpr DType SumType(DType result) {
  return result != DType::kFloat32 && SizeOf(result) >= 4 ? DType::kFloat64 : DType::kFloat32;
}

// Calls f(T{}) with the C++ type of an element.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class F>
WARP_INLINE void WithElement(Element type, const F& f) {
  switch (type.dtype) {
    case DType::kFloat16:
      return f(Half{});
    case DType::kBFloat16:
      return f(BFloat16{});
    case DType::kFloat32:
      return f(float{});
    case DType::kFloat64:
      return f(double{});
    case DType::kBits16:
      return type.is_signed ? f(int16_t{}) : f(uint16_t{});
    case DType::kBits32:
      return type.is_signed ? f(int32_t{}) : f(uint32_t{});
    case DType::kBits64:
      return type.is_signed ? f(int64_t{}) : f(uint64_t{});
    default:
      return type.is_signed ? f(int8_t{}) : f(uint8_t{});
  }
}

template <class A, class T>
WARP_INLINE A ToSum(T x) {
  if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<A>(x);
  } else {
    return Widen(x);
  }
}

// An integer is rounded to nearest, ties to even, and saturated. NaN becomes 0.
template <class T, class A>
WARP_INLINE T FromSum(A x) {
  if constexpr (std::is_integral_v<T>) {
    constexpr T kLow = std::numeric_limits<T>::min(), kHigh = std::numeric_limits<T>::max();
    if (x >= static_cast<A>(kHigh)) return kHigh;
    return x > static_cast<A>(kLow) ? static_cast<T>(std::rint(x)) : x == x ? kLow : 0;
  } else {
    return Narrow<T>(static_cast<Acc<T>>(x));
  }
}

// Kernels that are compiled for uint8 round with Narrow, as they do for half types.
template <>
WARP_INLINE uint8_t Narrow<uint8_t>(float x) {
#ifdef __CUDA_ARCH__
  uint32_t byte;
  asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(byte) : "f"(x));
  return static_cast<uint8_t>(byte);
#else
  return FromSum<uint8_t>(x);
#endif
}

// Element i of an array.
template <class A>
WARP_INLINE A ReadElement(Element type, const void* array, int64_t i) {
  A x = 0;
  WithElement(type, [&](auto zero) { x = ToSum<A>(static_cast<const decltype(zero)*>(array)[i]); });
  return x;
}

template <class A>
WARP_INLINE void WriteElement(Element type, void* array, int64_t i, A x) {
  WithElement(type, [&](auto zero) { static_cast<decltype(zero)*>(array)[i] = FromSum<decltype(zero)>(x); });
}

}  // namespace warp_ops

#endif  // CC_COMMON_ELEMENTS_H_
