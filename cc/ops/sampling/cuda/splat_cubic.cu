// Splat for few channels and four taps along each of two axes, by the method of splat_cells.cu. A point is
// listed under its first pixel with its two fractions, and the thread that walks down a column of lists
// keeps 4 x 4 pixels in registers. Points whose taps a boundary touches add their own terms.
#include "cc/ops/sampling/cuda/splat_box.cuh"

namespace warp_ops::cuda {
namespace {

constexpr int K = 4;

template <int C>
struct CubicLists {
  struct alignas(16) Place {
    float t[2];
    int next;
  };
  Place places[kTilePoints];
  Pack<float, C == 3 ? 4 : C> values[kTilePoints];
  int heads[kBoxCells[0]];  // The first point of each pixel of the box, or -1.
};

template <int C>
WARP_DEVICE void AddList(const Sampler<float>& s, const CubicLists<C>& lists, int point,
                         float (&sums)[K][K][C]) {
#pragma unroll 1
  while (point >= 0) {
    const auto place = lists.places[point];
    const auto value = lists.values[point];
    float down[K];
#pragma unroll
    for (int y = 0; y < K; ++y) down[y] = s.weight[0].At<K>(y, place.t[0]);
#pragma unroll
    for (int x = 0; x < K; ++x) {
      const float across = s.weight[1].At<K>(x, place.t[1]);
#pragma unroll
      for (int i = 0; i < K * C; ++i) sums[i / C][x][i % C] += down[i / C] * (across * value.at[i % C]);
    }
    point = place.next;
  }
}

// Adds one point's terms to the image.
template <int C>
__device__ __noinline__ void AddPoint(const Sampler<float>& s, const Footprint<float, 2, K> footprint,
                                      const Pack<float, C == 3 ? 4 : C> value, float* item) {
#pragma unroll 1
  for (int tap = 0; tap < K * K; ++tap) {
    const float weight = footprint.Weight(s, tap);
    float terms[C];
#pragma unroll
    for (int c = 0; c < C; ++c) terms[c] = weight * value.at[c];
    if (footprint.Inside(tap)) AddPixel(s, item, footprint.Pixel<int>(s, tap), terms);
  }
}

template <int C>
__global__ void __launch_bounds__(kThreads, kCubicCellBlocks<C>)
    CubicCellKernel(WARP_PARAM Sampler<float> s, const Tiling<uint32_t> tiling,
                    const void* __restrict__ values, const float* __restrict__ coords, float* sums,
                    int channel, bool packed) {
  extern __shared__ uint4 storage[];
  auto& lists = *reinterpret_cast<CubicLists<C>*>(storage);
  const TilePointsOf<2, K> points(s, tiling, blockIdx.x, threadIdx.x, coords);
  float value[kThreadPoints][C] = {};
  WithType<float>(s.dtype, [&](auto zero) {
    ReadValues(s, points, static_cast<const decltype(zero)*>(values), channel, value);
  });
  FillShared(lists.heads, sizeof(lists.heads), ~0u);
  Footprint<float, 2, 2>
      ends[kThreadPoints];  // The first and the last tap of each point clear of the border.
#pragma unroll
  for (int i = 0; i < kThreadPoints; ++i) {
    const auto& index = points.footprint[i].index;
    const bool plain = points.footprint[i].IsContiguous();
#pragma unroll
    for (int k = 0; k < 4; ++k) ends[i].index[k / 2][k % 2] = plain ? index[k / 2][k % 2 * (K - 1)] : -1;
  }
  const Box<2> box(ends, kBoxCells[0]);
  float* item = Opaque(sums + points.item() * s.images.item + channel * s.images.channel);
#pragma unroll
  for (int i = 0; i < kThreadPoints; ++i) {
    if (!points.found(i)) continue;
    const int point = i * kThreads + threadIdx.x, y = ends[i].index[0][0] - box.low[0];
    Pack<float, C == 3 ? 4 : C> own{};
#pragma unroll
    for (int c = 0; c < C; ++c) own.at[c] = value[i][c];
    if (ends[i].index[0][0] < 0 || y < 0 || y + K > box.extent[0]) {
      AddPoint<C>(s, points.footprint[i], own, item);
      continue;
    }
    const int next = atomicExch(lists.heads + y * box.extent[1] + (ends[i].index[1][0] - box.low[1]), point);
    lists.places[point] = {{points.footprint[i].t[0], points.footprint[i].t[1]}, next};
    lists.values[point] = own;
  }
  __syncthreads();
  if (box.extent[0] < K) return;
  WalkColumns<K, C>(s, box, 1, box.extent[0] - (K - 1), item, packed,
                    [&](bool owned, int cell, int, auto& sums) {
                      AddList(s, lists, owned ? lists.heads[cell] : -1, sums);
                    });
}

}  // namespace

Status SplatThroughCubicCells(const Device& device, const SampleParams& p, const void* values,
                              const float* coords, float* sums) {
  const auto tiling = TileForBoxes(p);
  return ForEachChannelGroup(p, [&](auto, auto count, int channel) {
    constexpr int C = decltype(count)::value;
    return Launch(device, CubicCellKernel<C>, tiling.count(), sizeof(CubicLists<C>), Sampler<float>(p),
                  tiling, values, coords, sums, channel, PacksSums(p, sums, 3));
  });
}

}  // namespace warp_ops::cuda
