// Small pieces that every kernel uses, on the host and on the device.
//
// "Terms" in docs/kernels.md defines the words that the kernels share, such as item, plane, tap and
// lane.
#ifndef CC_COMMON_BASE_H_
#define CC_COMMON_BASE_H_

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

// The sanitizers define this as nothing, which halves their build.
#ifndef WARP_ALWAYS_INLINE
#define WARP_ALWAYS_INLINE __attribute__((always_inline))
#endif

#ifdef __CUDACC__
#define WARP_INLINE __host__ __device__ __forceinline__
#define WARP_OUTLINE inline __host__ __device__ __noinline__
#else
#define WARP_INLINE inline WARP_ALWAYS_INLINE
#define WARP_OUTLINE inline
#endif

#ifdef __CUDA_ARCH__
#define WARP_UNROLL _Pragma("unroll")
#else
#define WARP_UNROLL
#endif

#define WARP_RETURN_IF_ERROR(...)                                   \
  do {                                                              \
    if (::warp_ops::Status s_ = (__VA_ARGS__); !s_.ok()) return s_; \
  } while (false)

namespace warp_ops {

// The longest axis that sampling, correlation and resizing take. Twice this
// fits an int, so positions along one axis are ints; offsets are 64-bit.
inline constexpr int kMaxAxis = 1'000'000'000;

// Success, or what went wrong.
struct [[nodiscard]] Status {
  std::string error;
  bool ok() const { return error.empty(); }
};

template <int N>
using Int = std::integral_constant<int, N>;

// Thrown by a dispatch that has no kernel for a case. Planners refuse such calls, so it is a fault of ours,
// which the registry reports as an internal error.
[[noreturn]] inline void MissingCase(const char* what, int64_t value) {
  throw std::logic_error(std::string("tf_warp_ops has no kernel for ") + what + " " + std::to_string(value));
}

// Calls f(Int<value>) for the listed constant that equals `value`, and fails if there is none.
template <int First, int... Rest, class F>
auto DispatchInt(int64_t value, F&& f) {
  if (value != First) {
    if constexpr (sizeof...(Rest) > 0) return DispatchInt<Rest...>(value, f);
    MissingCase("the case", value);
  }
  return f(Int<First>{});
}

// For a kernel that takes any value, and is faster when it knows one of those listed. It calls f(Int<value>)
// for those, and f(Int<0>) for all others.
template <int... Values, class F>
auto SpecializeInt(int64_t value, F&& f) {
  return DispatchInt<Values..., 0>((... || (value == Values)) ? value : 0, f);
}

template <class T>
WARP_INLINE constexpr T Min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
WARP_INLINE constexpr T Max(T a, T b) {
  return a < b ? b : a;
}

template <class T>
WARP_INLINE constexpr T Clamp(T x, T low, T high) {
  return Min(Max(x, low), high);
}

// Quotients rounded down and up, for any `a` and a positive `b`.
WARP_INLINE constexpr int64_t FloorDiv(int64_t a, int64_t b) { return (a >= 0 ? a : a - b + 1) / b; }
WARP_INLINE constexpr int64_t CeilDiv(int64_t a, int64_t b) { return -FloorDiv(-a, b); }

WARP_INLINE constexpr int Power(int base, int exponent) {
  int result = 1;
  for (int i = 0; i < exponent; ++i) result *= base;
  return result;
}

// The smallest k with 2^k >= n.
constexpr int CeilLog2(int64_t n) {
  int k = 0;
  while (k < 62 && (int64_t{1} << k) < n) ++k;
  return k;
}

template <class To, class From>
WARP_INLINE To BitCast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// A half-open range of indices.
struct Range {
  int begin, end;
  WARP_INLINE int size() const { return end - begin; }
};

// Steps, in elements, through a [batch, pixels, channels] tensor in either layout.
struct Strides {
  int64_t item, pixel, channel;

  static Strides Of(int64_t pixels, int64_t channels, bool channels_first) {
    return {pixels * channels, channels_first ? 1 : channels, channels_first ? pixels : 1};
  }
};

// Hands out pieces of memory that the caller owns. A functor is called twice:
// first with a measuring Scratch, when it takes its pieces and returns, then
// with that many bytes. What it takes may not depend on its pointers.
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(void* memory) : memory_(static_cast<char*>(memory)), measuring_(false) {}

  bool measuring() const { return measuring_; }
  int64_t bytes() const { return used_; }

  template <class T>
  T* Take(int64_t count) {
    T* piece = measuring_ || count == 0 ? nullptr : reinterpret_cast<T*>(memory_ + used_);
    used_ += CeilDiv(count * static_cast<int64_t>(sizeof(T)), kAlignment) * kAlignment;
    return piece;
  }

 private:
  static constexpr int64_t kAlignment = 256;
  char* memory_ = nullptr;
  int64_t used_ = 0;
  bool measuring_ = true;
};

}  // namespace warp_ops

#endif  // CC_COMMON_BASE_H_
