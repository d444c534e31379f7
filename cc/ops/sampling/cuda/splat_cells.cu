// Splat for few channels. A float atomic in shared memory is a retry loop, so a tile of points uses none.
// Each point joins the list of the cell that it lands in, with one integer exchange. A thread then walks
// down a column of cells, sums their lists in registers, and sends out one coalesced atomic a pixel.
#include "cc/ops/sampling/cuda/splat_box.cuh"

namespace warp_ops::cuda {
namespace {

template <int C>
struct alignas(C % 4 == 3 ? 16
               : C % 2    ? 8
                          : 4) Node {
  float value[C];
  int next;
};

// What a tile keeps in shared memory.
template <int R, int C>
struct Lists {
  Pack<float, 4> weights[kTilePoints];  // Of a cell's pixels along the last two axes.
  Node<C> nodes[kTilePoints];
  float depth_weights[R == 3 ? 2 * kTilePoints : 4];

  // The first point of each cell of the box, or -1. They fill the rest of the memory.
  WARP_DEVICE int* heads() { return reinterpret_cast<int*>(this + 1); }
};

// Starts fetching the pixels that WriteCoordGrad will read, which has registers for one point's at a time.
template <int R, class T>
WARP_DEVICE void PrefetchPixels(const Sampler<float>& s, const TilePointsOf<R>& points, const T* images) {
  images = Opaque(images + points.item() * s.images.item);
#pragma unroll
  for (int i = 0; i < kThreadPoints; ++i) {
    const Footprint<float, R, 2>& footprint = points.footprint[i];
    const T* at = images + footprint.template Pixel<uint32_t>(s, 3) * static_cast<uint32_t>(s.images.pixel);
    if (footprint.Inside(3)) Prefetch(at);
  }
}

// CoordGrad, while the points and their values are at hand.
template <int R, int C, class T>
WARP_DEVICE void WriteCoordGrad(const Sampler<float>& s, const TilePointsOf<R>& points,
                                const float (&value)[kThreadPoints][C], const T* images, const T* fill,
                                float* gradient) {
  const float constant = fill ? s.FiniteFill(Load(fill)) : 0;
  images = Opaque(images + points.item() * s.images.item);
  gradient = Opaque(gradient + points.item() * s.coords.item);
#pragma unroll
  for (int i = 0; i < kThreadPoints; ++i) {
    const Footprint<float, R, 2>& footprint = points.footprint[i];
    float dots[1 << R] = {};
#pragma unroll
    for (int tap = 0; tap < 1 << R; ++tap) {
      float pixel[C];
#pragma unroll
      for (int c = 0; c < C; ++c) pixel[c] = constant;
      const uint32_t at = footprint.template Pixel<uint32_t>(s, tap);
      ReadPixel(footprint.Inside(tap), images, s.images, at, pixel);
#pragma unroll
      for (int c = 0; c < C; ++c) dots[tap] += value[i][c] * pixel[c];
    }
#pragma unroll
    for (int axis = 0; axis < R; ++axis) {
      const float partial = PartialDerivative<R, 2>(s, footprint.t, axis, [&](int tap) { return dots[tap]; });
      if (points.present(i)) gradient[points.CoordinateOffset(s, i, axis)] = points.found(i) ? partial : 0;
    }
  }
}

template <int R>
WARP_DEVICE int CopiesOf(const Box<R>& box) {
  return box.pixels() <= kTinyBox ? kTinyBoxCopies : box.pixels() <= kSmallBox ? kSmallBoxCopies : 1;
}

// Lists a point, or returns false. One whose taps a boundary repeats, swaps or drops has its weights moved
// to the two pixels of its cell, and a weight of zero there needs finite values.
template <int R, int C>
WARP_DEVICE bool Enlist(const Sampler<float>& s, const Box<R>& box, const Footprint<float, R, 2>& footprint,
                        const float (&value)[C], int point, Lists<R, C>& lists) {
  float weight[R][2];
  unsigned cell = 0;
  bool plain = true, held = true;
#pragma unroll
  for (int axis = 0; axis < R; ++axis) {
    const unsigned local = footprint.index[axis][0] - box.low[axis];
    plain &= footprint.index[axis][1] == footprint.index[axis][0] + 1 && local < box.extent[axis] - 1u;
    cell = cell * box.extent[axis] + local;
#pragma unroll
    for (int k = 0; k < 2; ++k) weight[axis][k] = s.weight[axis].template At<2>(k, footprint.t[axis]);
  }
  if (!plain) {
    cell = 0;
#pragma unroll
    for (int axis = 0; axis < R; ++axis) {
      const int a = footprint.index[axis][0], b = footprint.index[axis][1];
      const int first = Min<unsigned>(a, b), last = Max(a, b);
      held &= last <= first + 1 && first >= box.low[axis] && last < box.low[axis] + box.extent[axis];
      cell = cell * box.extent[axis] + (first - box.low[axis]);
      const auto on = [&, wa = weight[axis][0], wb = weight[axis][1]](int pixel) {
        return (a == pixel ? wa : 0) + (b == pixel ? wb : 0);
      };
      weight[axis][0] = on(first);
      weight[axis][1] = on(first + 1);
    }
#pragma unroll
    for (int c = 0; c < C; ++c) held &= IsFinite(value[c]);
  }
  if (!held || box.extent[0] == 0) return false;
  const float (&y)[2] = weight[R - 2], (&x)[2] = weight[R - 1];
  lists.weights[point] = {{y[0] * x[0], y[0] * x[1], y[1] * x[0], y[1] * x[1]}};
  if constexpr (R == 3) {
    lists.depth_weights[point] = weight[0][0];
    lists.depth_weights[kTilePoints + point] = weight[0][1];
  }
  Node<C> node;
#pragma unroll
  for (int c = 0; c < C; ++c) node.value[c] = value[c];
  node.next = atomicExch(lists.heads() + cell + (threadIdx.x & (CopiesOf(box) - 1)) * box.pixels(), point);
  lists.nodes[point] = node;
  return true;
}

// Adds the list of a cell. In 3-D, the cell before it along the first axis reaches the same pixels.
template <int R, int C>
WARP_DEVICE void AddLists(const Box<R>& box, Lists<R, C>& lists, bool owned, int cell, int z,
                          float (&sums)[2][2][C]) {
#pragma unroll
  for (int dz = 0; dz < R - 1; ++dz) {
    int point = owned && z >= dz ? lists.heads()[cell - dz * box.extent[R - 2] * box.extent[R - 1]] : -1;
#pragma unroll 1
    while (point >= 0) {
      Node<C> node = lists.nodes[point];
      const Pack<float, 4> weight = lists.weights[point];
#pragma unroll
      for (int c = 0; c < C && R == 3; ++c) node.value[c] *= lists.depth_weights[dz * kTilePoints + point];
#pragma unroll
      for (int tap = 0; tap < 4; ++tap) AddScaled(weight.at[tap], node.value, sums[tap / 2][tap % 2]);
      point = node.next;
    }
  }
}

template <int R, int C>
__global__ void __launch_bounds__(kThreads, kCellBlocks<R, C>)
    CellKernel(WARP_PARAM Sampler<float> s, const Tiling<uint32_t> tiling, const void* __restrict__ values,
               const float* __restrict__ coords, float* sums, const FusedCoordGrad coord_grad, int channel,
               int capacity, bool packed) {
  extern __shared__ uint4 storage[];
  auto& lists = *reinterpret_cast<Lists<R, C>*>(storage);
  const TilePointsOf<R> points(s, tiling, blockIdx.x, threadIdx.x, coords);
  float value[kThreadPoints][C] = {};
  WithType<float>(s.dtype, [&](auto zero) {
    using T = decltype(zero);
    ReadValues(s, points, static_cast<const T*>(values), channel, value);
    if (R == 2 && coord_grad.wanted) PrefetchPixels<R>(s, points, static_cast<const T*>(coord_grad.images));
  });
  FillShared(lists.heads(), capacity * sizeof(int), ~0u);
  const Box<R> box(points.footprint, capacity);
  float* item = Opaque(sums + points.item() * s.images.item + channel * s.images.channel);
#pragma unroll
  for (int i = 0; i < kThreadPoints; ++i) {
    const Footprint<float, R, 2>& footprint = points.footprint[i];
    if (!points.found(i) || Enlist(s, box, footprint, value[i], i * kThreads + threadIdx.x, lists)) continue;
#pragma unroll 1
    for (int tap = 0; tap < 1 << R; ++tap) {
      float terms[C] = {};
      AddScaled(footprint.Weight(s, tap), value[i], terms);
      if (footprint.Inside(tap)) AddPixel(s, item, footprint.template Pixel<int>(s, tap), terms);
    }
  }
  if (R == 2 && coord_grad.wanted) {
    WithType<float>(s.dtype, [&](auto zero) {
      using T = decltype(zero);
      WriteCoordGrad<R>(s, points, value, static_cast<const T*>(coord_grad.images),
                        static_cast<const T*>(coord_grad.fill), static_cast<float*>(coord_grad.gradient));
    });
  }
  __syncthreads();
  if (box.extent[0] == 0) return;
  WalkColumns<2, C>(
      s, box, (R == 3 ? box.extent[0] : 1) * CopiesOf(box), box.extent[R - 2], item, packed,
      [&](bool owned, int cell, int z, auto& sums) { AddLists(box, lists, owned, cell, z, sums); });
}

template <int R, int C>
Status Run(const Device& device, const SampleParams& p, const void* values, const float* coords, float* sums,
           const FusedCoordGrad& coord_grad, int channel) {
  const auto tiling = TileForBoxes(p);
  const int limit = SharedBytes(device);
  const int capacity = Min<int>(kBoxCells[R - 2], (limit - 256 - sizeof(Lists<R, C>)) / 16 * 4);
  return Launch(device, CellKernel<R, C>, tiling.count(), sizeof(Lists<R, C>) + capacity * sizeof(int),
                Sampler<float>(p), tiling, values, coords, sums, coord_grad, channel, capacity,
                PacksSums(p, sums, C));
}

}  // namespace

int CellChannels(const Device& device, const SampleParams& p) {
  const bool fits =
      p.rank == 2 && p.channels > kTileChannels &&
      SharedBytes(device) >= sizeof(Lists<2, kImageTileChannels>) + kBoxCells[0] * sizeof(int) / 2;
  return fits ? kImageTileChannels : kTileChannels;
}

Status SplatThroughCells(const Device& device, const SampleParams& p, const void* values, const float* coords,
                         float* sums, const FusedCoordGrad& coord_grad) {
  if (p.channels > kTileChannels && CellChannels(device, p) > kTileChannels) {
    // Too many for one pass go in two of about equal depth.
    for (int channel = 0, count; channel < p.channels; channel += count) {
      const int left = static_cast<int>(p.channels) - channel;
      count = left <= kImageTileChannels ? left : (left + 1) / 2;
      WARP_RETURN_IF_ERROR(DispatchInt<4, 5, 6, 7, kImageTileChannels>(count, [&](auto fixed) {
        return Run<2, decltype(fixed)::value>(device, p, values, coords, sums, coord_grad, channel);
      }));
    }
    return {};
  }
  return ForEachChannelGroup(p, [&](auto rank, auto count, int channel) {
    return Run<decltype(rank)::value, decltype(count)::value>(device, p, values, coords, sums, coord_grad,
                                                              channel);
  });
}

}  // namespace warp_ops::cuda
