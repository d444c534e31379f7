// Chooses the method, and holds the product of the plain one, which serves where tensor cores cannot.
#include "cc/ops/deform/cuda/tiles.cuh"

namespace warp_ops::cuda {
namespace {

// A lane sums 8 x 2 numbers at a time. The CUDA warp shares its loads of the left factor.
template <class T, class Out>
struct MultiplyRows {
  static constexpr int kRows = 8;
  Product<T, Out> product;

  WARP_DEVICE void operator()(int64_t group, int lane, int lanes) const {
    const auto rows = product.Group(group, kRows);
    for (int64_t column = lane; column < product.columns; column += 2 * lanes) {
      const int beside = column + lanes < product.columns ? lanes : 0;
      Acc<T> sums[kRows][2] = {};
#pragma unroll 4
      for (int k = 0; k < rows.depth; ++k) {
        const T* from = rows.right + k * product.columns + column;
        const Acc<T> right[2] = {Load(from), Load(from + beside)};
#pragma unroll
        for (int i = 0; i < kRows; ++i)
          AddScaled(
              Load(rows.left + Min<int64_t>(i, rows.count - 1) * product.row_step + k * product.depth_step),
              right, sums[i]);
      }
#pragma unroll
      for (int i = 0; i < 2 * kRows; ++i) {
        if (i / 2 < rows.count)
          rows.out[i / 2 * product.columns + column + i % 2 * beside] = Narrow<Out>(sums[i / 2][i % 2]);
      }
    }
  }
};

struct Multiply {
  const Device& device;

  template <class T, class Out>
  Status operator()(const Product<T, Out>& product) const {
    using Rows = MultiplyRows<T, Out>;
    return ForEachRow(device, product.Groups(Rows::kRows), CeilDiv(product.columns, 2), Rows{product});
  }
};

enum class Method { kTiles, kColumns };

// The coordinates need only half of the alignment that the others do.
template <class Tensors>
uintptr_t AddressesOf(const Tensors& t) {
  return Addresses(t.images, t.values) | Addresses(t.coords) << 1;
}

Method Choose(const Device& device, const DeformParams& p, uintptr_t addresses) {
  const bool tiles = HasDeformTiles(device, p) && addresses % 16 == 0;
  return FirstOf<Method>(device, {{Method::kTiles, "deformable convolution: tiles on tensor cores", tiles},
                                  {Method::kColumns, "deformable convolution: columns"}});
}

// The choice depends on pointers, so the scratch memory is measured to hold either method.
template <class Tiles, class Plain>
Status Run(const Device& device, const DeformParams& p, uintptr_t addresses, Scratch& scratch,
           const Tiles& tiles, const Plain& plain) {
  const auto plainly = [&](Scratch& own) {
    return DispatchFloat(p.dtype(), [&](auto zero) { return plain(zero, own); });
  };
  if (!scratch.measuring())
    return Choose(device, p, addresses) == Method::kTiles ? tiles(scratch) : plainly(scratch);
  return FitsTiles(p) ? OneAfterAnother(scratch, tiles, plainly) : plainly(scratch);
}

}  // namespace

Status DeformConv(const Device& device, const DeformParams& p, const DeformConvTensors& t, Scratch& scratch) {
  return Run(
      device, p, AddressesOf(t), scratch, [&](Scratch& own) { return ConvolveTiles(device, p, t, own); },
      [&](auto zero, Scratch& own) {
        return ConvolvePlainly<decltype(zero)>(device, p, t, own, Multiply{device});
      });
}

Status DeformKernelGrad(const Device& device, const DeformParams& p, const DeformKernelGradTensors& t,
                        Scratch& scratch) {
  return Run(
      device, p, AddressesOf(t), scratch, [&](Scratch& own) { return KernelGradTiles(device, p, t, own); },
      [&](auto zero, Scratch& own) {
        return KernelGradPlainly<decltype(zero)>(device, p, t, own, Multiply{device});
      });
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(DeformConvFunctor, DeformConv)
WARP_GPU_FUNCTOR(DeformKernelGradFunctor, DeformKernelGrad)
