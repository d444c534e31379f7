// Element types, conversions between them, and dispatch on a run-time type.
#ifndef CC_COMMON_DTYPE_H_
#define CC_COMMON_DTYPE_H_

#include "cc/common/base.h"

namespace warp_ops {

// Elements other than the floats and uint8 are only ever copied, so their size
// is all that matters. Complex numbers are pairs of floats.
enum class DType {
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kUInt8,
  kBits8,
  kBits16,
  kBits32,
  kBits64
};

constexpr bool IsFloat(DType type) { return type <= DType::kFloat64; }

WARP_INLINE constexpr int SizeOf(DType type) {
  constexpr int kSizes[] = {2, 2, 4, 8, 8, 16, 1, 1, 2, 4, 8};
  return kSizes[static_cast<int>(type)];
}

struct Half {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

// The type of coordinates, weights and sums for elements of type T.
template <class T>
using Acc = std::conditional_t<std::is_same_v<T, double>, double, float>;

constexpr DType AccType(DType type) { return type == DType::kFloat64 ? type : DType::kFloat32; }

WARP_INLINE float Widen(float x) { return x; }
WARP_INLINE double Widen(double x) { return x; }
WARP_INLINE float Widen(uint8_t x) { return x; }
WARP_INLINE float Widen(BFloat16 x) { return BitCast<float>(uint32_t{x.bits} << 16); }

// `first ? a : b`. A compiler would move float arithmetic into that branch, and then not vectorise its loop.
WARP_INLINE uint32_t Choose(bool first, uint32_t a, uint32_t b) { return b ^ ((a ^ b) & -uint32_t{first}); }

WARP_INLINE float Widen(Half x) {
#ifdef __CUDA_ARCH__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
#else
  const uint32_t magnitude = x.bits & 0x7fffu;
  uint32_t bits = (magnitude << 13) + (112u << 23);  // The exponent biases differ by 112.
  if (magnitude >= 0x7c00u) bits |= 0x7f800000u;
  const float subnormal = static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24f;
  bits = Choose(magnitude < 0x0400u, BitCast<uint32_t>(subnormal), bits);
  return BitCast<float>(bits | (x.bits & 0x8000u) << 16);
#endif
}

// The conversions to half types round to nearest, ties to even.
WARP_INLINE Half ToHalf(float x) {
#ifdef __CUDA_ARCH__
  Half narrow;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
  return narrow;
#else
  const uint32_t magnitude = BitCast<uint32_t>(x) & 0x7fffffffu;
  uint32_t bits = (magnitude - (112u << 23) + 0xfffu + (magnitude >> 13 & 1u)) >> 13;
  if (magnitude >= 0x47800000u) bits = magnitude > 0x7f800000u ? 0x7e00u : 0x7c00u;
  // Floats next to 0.5 are spaced like subnormal halves, so the sum rounds for us.
  const uint32_t subnormal = BitCast<uint32_t>(BitCast<float>(magnitude) + 0.5f) - 0x3f000000u;
  bits = Choose(magnitude < 0x38800000u, subnormal, bits);
  return {static_cast<uint16_t>(bits | (BitCast<uint32_t>(x) >> 16 & 0x8000u))};
#endif
}

WARP_INLINE BFloat16 ToBFloat16(float x) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  BFloat16 narrow;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
  return narrow;
#else
  const uint32_t bits = BitCast<uint32_t>(x);
  return {static_cast<uint16_t>(x != x ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16)};
#endif
}

template <class T>
WARP_INLINE T Narrow(Acc<T> x) {
  if constexpr (std::is_same_v<T, Half>) {
    return ToHalf(x);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return ToBFloat16(x);
  } else {
    return x;
  }
}

// Converts element i of an array.
template <class From, class To>
struct Cast {
  const From* in;
  To* out;

  WARP_INLINE void operator()(int64_t i) const { out[i] = Narrow<To>(Widen(in[i])); }
};

template <class A>
WARP_INLINE bool IsFinite(A x) {
  return x - x == 0;
}

// The bits of a NaN, or 0 for a type that has none.
constexpr uint64_t NanBits(DType type) {
  constexpr uint64_t kBits[] = {0x7e00, 0x7fc0, 0x7fc00000, 0x7ff8000000000000};
  return IsFloat(type) ? kBits[static_cast<int>(type)] : 0;
}

// Calls f(T{}) with the C++ type of a float type.
template <class F>
auto DispatchFloat(DType type, F&& f) {
  if (type == DType::kFloat16) return f(Half{});
  if (type == DType::kBFloat16) return f(BFloat16{});
  if (type == DType::kFloat32) return f(float{});
  if (type != DType::kFloat64) MissingCase("the type", static_cast<int>(type));
  return f(double{});
}

// Converts `count` floats to another float type. Each device has this compiled, as its CastTensor.
template <class Device>
Status CastEach(const Device& device, int64_t count, DType from, const void* in, DType to, void* out) {
  return DispatchFloat(from, [&](auto source) {
    return DispatchFloat(to, [&](auto target) {
      using From = decltype(source);
      using To = decltype(target);
      return ForEach(device, count, Cast<From, To>{static_cast<const From*>(in), static_cast<To*>(out)});
    });
  });
}

// A tensor of `count` elements in a type that is at least `wide`: the tensor itself, or a copy in scratch.
class Widened {
 public:
  Widened(DType dtype, int64_t count, Scratch& scratch, DType wide = DType::kFloat32)
      : dtype_(dtype),
        wide_(wide),
        count_(count),
        copy_(scratch.Take<char>(dtype < wide ? count * SizeOf(wide) : 0)) {}

  // What a kernel reads or writes in place of `tensor`.
  const void* Of(const void* tensor) const { return copy_ ? copy_ : tensor; }
  void* Of(void* tensor) const { return copy_ ? copy_ : tensor; }

  // Fills the copy from an input. Like Write, it does nothing if there is no copy, as while measuring.
  template <class Device>
  Status Read(const Device& device, const void* input) const {
    return copy_ ? CastTensor(device, count_, dtype_, input, wide_, copy_) : Status{};
  }

  // Rounds the copy into an output.
  template <class Device>
  Status Write(const Device& device, void* output) const {
    return copy_ ? CastTensor(device, count_, wide_, copy_, dtype_, output) : Status{};
  }

 private:
  DType dtype_, wide_;
  int64_t count_;
  void* copy_;
};

// Calls f(A{}) with the type that sums of `type` are kept in.
template <class F>
auto DispatchAcc(DType type, F&& f) {
  return type == DType::kFloat64 ? f(double{}) : f(float{});
}

// Calls f(U{}) with the unsigned integer type of `size` bytes.
template <class F>
auto DispatchBits(int size, F&& f) {
  if (size == 1) return f(uint8_t{});
  if (size == 2) return f(uint16_t{});
  if (size == 4) return f(uint32_t{});
  if (size != 8) MissingCase("elements of size", size);
  return f(uint64_t{});
}

}  // namespace warp_ops

#endif  // CC_COMMON_DTYPE_H_
