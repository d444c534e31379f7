// Checked launches, fast division and wide loads.
#ifndef CC_COMMON_CUDA_LAUNCH_CUH_
#define CC_COMMON_CUDA_LAUNCH_CUH_

#include <cuda_runtime.h>

#include "cc/common/cuda/device.h"
#include "cc/common/dtype.h"
#include "cc/common/functor.h"

#define WARP_DEVICE __device__ __forceinline__

// A kernel parameter that may be passed by reference without being copied.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define WARP_PARAM const
#else
#define WARP_PARAM const __grid_constant__
#endif

// Specialises Functor for the GPU as the function `kernel` of warp_ops::cuda. It stands outside any
// namespace.
#define WARP_GPU_FUNCTOR(Functor, kernel) \
  WARP_SPECIALIZE_FUNCTOR(Functor, warp_ops::cuda::Device, cuda::kernel, cuda::kernel)

namespace warp_ops::cuda {

inline constexpr int kLogThreads = 8;
inline constexpr int kThreads = 1 << kLogThreads;
inline constexpr unsigned kAllLanes = 0xffffffffu;
// Enough blocks to fill any GPU, for kernels that loop over their work.
inline constexpr int64_t kResidentBlocks = 2048;

inline Status Check(cudaError_t error) {
  if (error == cudaSuccess) return {};
  return {std::string("CUDA failed: ") + cudaGetErrorString(error)};
}

// An attribute of the current GPU. It throws if CUDA fails.
inline int Query(cudaDeviceAttr attribute) {
  int ordinal, value = 0;
  cudaError_t error = cudaGetDevice(&ordinal);
  if (error == cudaSuccess) error = cudaDeviceGetAttribute(&value, attribute, ordinal);
  if (error != cudaSuccess) throw std::runtime_error(Check(error).error);
  return value;
}

// The shared memory that a block may have, static and dynamic together.
inline int SharedBytes(const Device& device) {
  return Min(Query(cudaDevAttrMaxSharedMemoryPerBlockOptin), device.limits.shared_bytes);
}

// Lets a kernel have more than the default 48 KB of shared memory. The limit belongs to the kernel, not to
// one launch, so it is only ever raised to all that the GPU allows: no thread can lower it under another.
inline Status AllowSharedMemory(const Device& device, const void* kernel, int bytes) {
  cudaFuncAttributes attributes;
  WARP_RETURN_IF_ERROR(Check(cudaFuncGetAttributes(&attributes, kernel)));
  const int fixed = static_cast<int>(attributes.sharedSizeBytes);
  if (fixed + bytes > device.limits.shared_bytes) return {"a kernel needs more shared memory than the limit"};
  if (bytes <= attributes.maxDynamicSharedSizeBytes) return {};
  return Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    Query(cudaDevAttrMaxSharedMemoryPerBlockOptin) - fixed));
}

// A count of blocks, each of kThreads threads unless it says otherwise.
struct Grid {
  int64_t blocks;
  int threads;

  Grid(int64_t count, int each = kThreads) : blocks(count), threads(each) {}
};

template <class... Params>
Status Launch(const Device& device, void (*kernel)(Params...), Grid grid, int shared_bytes,
              std::decay_t<Params>... args) {
  if (grid.blocks == 0) return {};
  if (grid.blocks > INT32_MAX) return {"the tensor needs more than 2^31 CUDA blocks"};
  const void* function = reinterpret_cast<const void*>(kernel);
  // Static shared memory counts towards the default too.
  if (shared_bytes > 32 * 1024 || device.trial)
    WARP_RETURN_IF_ERROR(AllowSharedMemory(device, function, shared_bytes));
  void* pointers[] = {&args...};
  return Check(cudaLaunchKernel(function, dim3(static_cast<unsigned>(grid.blocks)), dim3(grid.threads),
                                pointers, shared_bytes, static_cast<cudaStream_t>(device.stream)));
}

inline Status Zero(const Device& device, void* memory, int64_t bytes) {
  return bytes == 0 ? Status{}
                    : Check(cudaMemsetAsync(memory, 0, bytes, static_cast<cudaStream_t>(device.stream)));
}

// A number as aligned as the least aligned of the pointers.
template <class... Pointers>
uintptr_t Addresses(const Pointers*... pointers) {
  return (... | reinterpret_cast<uintptr_t>(pointers));
}

template <class... Pointers>
bool Aligned(int bytes, const Pointers*... pointers) {
  return Addresses(pointers...) % bytes == 0;
}

WARP_DEVICE int64_t ThreadIndex() { return int64_t{blockIdx.x} * kThreads + threadIdx.x; }

// A pointer to global memory whose origin the compiler cannot see. It would otherwise work the 64-bit offset
// out again for every access, in five instructions where adding a 32-bit index takes one.
template <class T>
WARP_DEVICE T* Opaque(T* pointer) {
  asm("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

WARP_DEVICE void Prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// Divides by a fixed positive number, with a multiplication if the dividend is below 2^31.
class Divider {
 public:
  Divider() = default;
  explicit Divider(int64_t divisor)
      : divisor_(Max<int64_t>(divisor, 1)), shift_(Min(CeilLog2(divisor_), 31)) {
    const bool small = divisor_ <= INT32_MAX;
    magic_ = small ? static_cast<uint32_t>((((int64_t{1} << shift_) - divisor_) << 32) / divisor_ + 1) : 0;
  }

  WARP_INLINE int64_t divisor() const { return divisor_; }

  // Replaces n by the quotient and returns the remainder.
  WARP_DEVICE uint32_t Split(uint32_t& n) const {
    const uint32_t dividend = n;
    n = (__umulhi(n, magic_) + n) >> shift_;
    return dividend - n * static_cast<uint32_t>(divisor_);
  }

  WARP_DEVICE int64_t Split(int64_t& n) const {
    const int64_t dividend = n;
    uint32_t low = static_cast<uint32_t>(n);
    const uint32_t remainder = Split(low);
    n = low;
    if (dividend <= INT32_MAX) return remainder;
    n = dividend / divisor_;
    return dividend - n * divisor_;
  }

 private:
  int64_t divisor_;
  int shift_;
  uint32_t magic_;
};

// N adjacent elements that move in one instruction.
template <class T, int N>
struct alignas(sizeof(T) * N) Pack {
  T at[N];
};

template <int kBytes>
using Word = std::conditional_t<
    kBytes == 16, uint4,
    std::conditional_t<
        kBytes == 8, uint2,
        std::conditional_t<kBytes == 4, uint32_t, std::conditional_t<kBytes == 2, uint16_t, uint8_t>>>>;

template <int N, class T>
WARP_DEVICE Pack<T, N> LoadPack(const T* p) {
  return BitCast<Pack<T, N>>(__ldg(reinterpret_cast<const Word<sizeof(T) * N>*>(p)));
}

template <class T>
WARP_DEVICE Acc<T> Load(const T* p) {
  return Widen(LoadPack<1>(p).at[0]);
}

template <int N, class T>
WARP_DEVICE void Load(const T* p, Acc<T> (&values)[N]) {
  const Pack<T, N> pack = LoadPack<N>(p);
#pragma unroll
  for (int i = 0; i < N; ++i) values[i] = Widen(pack.at[i]);
}

// `wanted ? *p : otherwise`, always as a predicated load. When each of many loads has its own condition,
// the compiler branches instead, and few of them are in flight at once.
template <class T>
WARP_DEVICE T LoadIf(bool wanted, const T* p, T otherwise) {
#define WARP_LOAD_IF(type, constraint)                                             \
  asm("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.nc." type " %0, [%1]; }" \
      : constraint                                                                 \
      : "l"(p), "r"(int{wanted}))
  if constexpr (sizeof(T) == 2) WARP_LOAD_IF("b16", "+h"(otherwise.bits));
  if constexpr (sizeof(T) == 4) WARP_LOAD_IF("f32", "+f"(otherwise));
  if constexpr (sizeof(T) == 8) WARP_LOAD_IF("f64", "+d"(otherwise));
#undef WARP_LOAD_IF
  return otherwise;
}

// From sm_80 on, one instruction rounds two numbers to a half type.
template <class T, int N>
WARP_DEVICE Pack<T, N> NarrowPack(const Acc<T> (&values)[N]) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(T) == 2 && N % 2 == 0) {
    Pack<uint32_t, N / 2> pairs;
#pragma unroll
    for (int i = 0; i < N; i += 2) {
      if constexpr (std::is_same_v<T, Half>) {
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pairs.at[i / 2]) : "f"(values[i + 1]), "f"(values[i]));
      } else {
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pairs.at[i / 2]) : "f"(values[i + 1]), "f"(values[i]));
      }
    }
    return BitCast<Pack<T, N>>(pairs);
  } else
#endif
  {
    Pack<T, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack.at[i] = Narrow<T>(values[i]);
    return pack;
  }
}

// Whether what a store writes should stay in the cache, at the cost of what the kernel reads.
enum class Reuse { kLikely, kNever };

template <Reuse kReuse = Reuse::kLikely, int N, class T>
WARP_DEVICE void Store(T* p, const Acc<T> (&values)[N]) {
  using W = Word<sizeof(T) * N>;
  const Pack<T, N> pack = NarrowPack<T>(values);
  if constexpr (kReuse == Reuse::kNever) {
    __stcs(reinterpret_cast<W*>(p), BitCast<W>(pack));
  } else {
    *reinterpret_cast<W*>(p) = BitCast<W>(pack);
  }
}

template <int N, class A>
WARP_DEVICE void AddScaled(A weight, const A (&values)[N], A (&sums)[N]) {
#pragma unroll
  for (int i = 0; i < N; ++i) sums[i] += weight * values[i];
}

template <class F>
__global__ void __launch_bounds__(kThreads) ForEachKernel(int64_t count, WARP_PARAM F f) {
  if (ThreadIndex() < count) f(ThreadIndex());
}

// As in cc/common/cpu/device.h, so that a step which both devices share is written once.
template <class F>
Status ForEach(const Device& device, int64_t count, const F& f) {
  return Launch(device, ForEachKernel<F>, CeilDiv(count, kThreads), 0, count, f);
}

template <class F>
__global__ void __launch_bounds__(kThreads) ForEachRowKernel(int64_t count, int log_lanes, WARP_PARAM F f) {
  const int64_t row = ThreadIndex() >> log_lanes;
  if (row < count) f(row, threadIdx.x & ((1 << log_lanes) - 1), 1 << log_lanes);
}

template <class F>
Status ForEachRow(const Device& device, int64_t count, int64_t width, const F& f) {
  const int log_lanes = Min(CeilLog2(width), 5);
  return Launch(device, ForEachRowKernel<F>, CeilDiv(count << log_lanes, kThreads), 0, count, log_lanes, f);
}

template <class F>
__global__ void __launch_bounds__(kThreads)
    ForEachLaneKernel(int64_t count, const Divider lanes, WARP_PARAM F f) {
  int64_t row = ThreadIndex();
  const int lane = static_cast<int>(lanes.Split(row));
  if (row < count) f(row, lane, static_cast<int>(lanes.divisor()));
}

// As ForEachRow, with exactly `width` lanes a row. None idles, but they may span CUDA warps.
template <class F>
Status ForEachLane(const Device& device, int64_t count, int64_t width, const F& f) {
  return Launch(device, ForEachLaneKernel<F>, CeilDiv(count * width, kThreads), 0, count, Divider(width), f);
}

}  // namespace warp_ops::cuda

#endif  // CC_COMMON_CUDA_LAUNCH_CUH_
