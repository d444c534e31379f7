// Matrix products on the tensor cores of sm_80 and later. float32 takes three TF32 products of split
// operands, which keeps its accuracy, or else one product of rounded operands.
#ifndef CC_COMMON_CUDA_TENSOR_CORES_CUH_
#define CC_COMMON_CUDA_TENSOR_CORES_CUH_

#include "cc/common/cuda/launch.cuh"

namespace warp_ops::cuda {

// Whether the code loaded for `kernel` on this GPU was compiled with tensor cores.
template <class Kernel>
bool HasTensorCores(const Device& device, Kernel kernel) {
  cudaFuncAttributes attributes;
  const bool has = cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess && attributes.ptxVersion >= 80;
  if (device.trial) device.trial->lacks_tensor_cores = !has;
  return has && device.limits.tensor_cores;
}

// Stands for float32 operands that are rounded to TF32.
struct Tf32 {
  float value;
};

// Tensor cores drop the low bits of a float32. This factor first adds about half of the last place that they
// keep, and unlike an integer addition it leaves every NaN a NaN.
inline constexpr float kTf32Nudge = 1 + 0x1.7p-12f;

// Calls f(P{}) with the type that elements of T are multiplied in, by a kernel that follows the TF32 switch.
template <class T, class F>
Status DispatchProduct(const Device& device, const F& f) {
  if constexpr (std::is_same_v<T, float>) {
    if (device.tf32) return f(Tf32{});
  }
  return f(T{});
}

// 16 bytes of an operand.
using Piece = Pack<uint32_t, 4>;

#if __CUDA_ARCH__ >= 800

// An operand of a tensor-core product. For float32, `high` is rounded to TF32 and `low` is the rest.
template <class T, int N>
struct Fragment {
  uint32_t high[N], low[N];

  WARP_DEVICE void Set(int i, uint32_t bits) {
    if constexpr (std::is_same_v<T, Tf32>) {
      high[i] = __float_as_uint(__uint_as_float(bits) * kTf32Nudge);
    } else if constexpr (std::is_same_v<T, float>) {
      high[i] = (bits + 0x1000u) & 0xffffe000u;
      low[i] = __float_as_uint(__uint_as_float(bits) - __uint_as_float(high[i]));
    } else {
      high[i] = bits;
    }
  }
};

#define WARP_MMA(shape, a, b)                                                                          \
  asm("mma.sync.aligned." shape ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                     \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// sums[16 x 8] += a[16 x k] * b[k x 8], for k elements of 32 bytes in all. Lane 4 g + t holds these 32-bit
// words, where a word of `a` or `b` is one float32 or two adjacent halves along k:
//
//   a         word t   word t + 4      b           column g      sums        column 2 t   column 2 t + 1
//   row g      a[0]      a[2]          word t        b[0]        row g        sums[0]       sums[1]
//   row g + 8  a[1]      a[3]          word t + 4    b[1]        row g + 8    sums[2]       sums[3]
template <class T>
WARP_DEVICE void MultiplyAdd(const Fragment<T, 4>& a, const Fragment<T, 2>& b, float (&sums)[4]) {
  if constexpr (std::is_same_v<T, Half>) {
    WARP_MMA("m16n8k16.row.col.f32.f16.f16", a.high, b.high);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    WARP_MMA("m16n8k16.row.col.f32.bf16.bf16", a.high, b.high);
  } else {
    if constexpr (std::is_same_v<T, float>) {
      WARP_MMA("m16n8k8.row.col.f32.tf32.tf32", a.low, b.high);
      WARP_MMA("m16n8k8.row.col.f32.tf32.tf32", a.high, b.low);
    }
    WARP_MMA("m16n8k8.row.col.f32.tf32.tf32", a.high, b.high);
  }
}

// Multiplies 32 rows by eight columns at a time, over 64 bytes of the depth. The order of a product's terms
// is free, so lane 4 g + t gives piece t of those bytes as it lies in memory: for the rows 8 m + g in
// left[m], and for column g.
template <class P>
class PieceRows {
 public:
  WARP_DEVICE explicit PieceRows(const Piece (&left)[4]) {
#pragma unroll
    for (int i = 0; i < 16; ++i)
      rows_[i / 8][i / 4 % 2].Set(i % 4, left[i / 4 % 2 * 2 + i % 2].at[i / 8 * 2 + i % 4 / 2]);
  }

  // The sums of the first 16 rows and of the others are laid out as in MultiplyAdd.
  WARP_DEVICE void Times(const Piece right, float (&upper)[4], float (&lower)[4]) const {
#pragma unroll
    for (int k = 0; k < 2; ++k) {
      Fragment<P, 2> columns;
      columns.Set(0, right.at[2 * k]);
      columns.Set(1, right.at[2 * k + 1]);
      MultiplyAdd(rows_[k][0], columns, upper);
      MultiplyAdd(rows_[k][1], columns, lower);
    }
  }

 private:
  Fragment<P, 4> rows_[2][2];
};

#endif  // __CUDA_ARCH__ >= 800

}  // namespace warp_ops::cuda

#endif  // CC_COMMON_CUDA_TENSOR_CORES_CUH_
