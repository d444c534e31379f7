// Deformable convolution on the CPU, by the plain method. A product's vectors run across its columns.
#include "cc/common/cpu/simd.h"
#include "cc/ops/deform/columns.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// M vectors of N lanes in each of a group's rows. A short group repeats its last row.
template <int M, int N, class T, class Out>
WARP_INLINE void MultiplyBlock(const Product<T, Out>& product, const typename Product<T, Out>::Rows& rows,
                               int64_t column) {
  Vec<Acc<T>, N> sums[kProductRows][M] = {};
  for (int64_t k = 0; k < rows.depth; ++k) {
    Acc<T> left[kProductRows];
    WARP_FULL_UNROLL
    for (int i = 0; i < kProductRows; ++i)
      left[i] =
          Load<1>(rows.left + Min<int64_t>(i, rows.count - 1) * product.row_step + k * product.depth_step);
    WARP_FULL_UNROLL
    for (int m = 0; m < M; ++m) {
      const auto right = InRegister(Load<N>(rows.right + k * product.columns + column + m * N));
      WARP_FULL_UNROLL
      for (int i = 0; i < kProductRows; ++i) sums[i][m] += left[i] * right;
    }
  }
  WARP_FULL_UNROLL
  for (int i = 0; i < kProductRows * M; ++i) {
    if (i / M < rows.count)
      Store<N>(rows.out + i / M * product.columns + column + i % M * N, sums[i / M][i % M]);
  }
}

struct Multiply {
  const Device& device;

  template <class T, class Out>
  Status operator()(const Product<T, Out>& product) const {
    const double cycles = 20 + kProductRows * product.part_depth * product.columns / 8.0;
    ParallelFor(device, product.Groups(kProductRows), cycles, [&](int64_t begin, int64_t end, int) {
      for (int64_t group = begin; group < end; ++group) {
        const auto rows = product.Group(group, kProductRows);
        ForBlocks<Acc<T>>(product.columns, [&](int64_t column, auto vectors, auto lanes) WARP_LAMBDA {
          MultiplyBlock<vectors, lanes>(product, rows, column);
        });
      }
    });
    return {};
  }
};

}  // namespace

Status DeformConv(const Device& device, const DeformParams& p, const DeformConvTensors& t, Scratch& scratch) {
  return DispatchFloat(p.dtype(), [&](auto zero) {
    return ConvolvePlainly<decltype(zero)>(device, p, t, scratch, Multiply{device});
  });
}

Status DeformKernelGrad(const Device& device, const DeformParams& p, const DeformKernelGradTensors& t,
                        Scratch& scratch) {
  return DispatchFloat(p.dtype(), [&](auto zero) {
    return KernelGradPlainly<decltype(zero)>(device, p, t, scratch, Multiply{device});
  });
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(DeformConvFunctor, DeformConv)
WARP_CPU_FUNCTOR(DeformKernelGradFunctor, DeformKernelGrad)
