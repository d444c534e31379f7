// Splat for many channels, as a gather. Listing the points of each pixel takes
// one atomic a tap rather than one a channel; each pixel is then written once,
// with no zero-fill, and half types need no float32 copy.
#include "cc/cuda/splat.cuh"

namespace warp_ops::cuda {
namespace {

template <class A, int R, int K>
__global__ void __launch_bounds__(kThreads) FillBinsKernel(const Sampler<A> s, const Tiling tiling,
                                                           const A* __restrict__ coords, const Bins<A> bins) {
  const Tile tile = tiling.Find(blockIdx.x);
  Point<A, R> point;
  point.Read(s, tiling, tile, threadIdx.x, coords);
  Footprint<A, R, K> footprint;
  if (point.index < 0 || !point.Locate(s, footprint)) return;
  constexpr int kBatch = K == 2 ? Power(K, R) : K;  // Slots requested before any is used.
#pragma unroll 1
  for (int first = 0; first < Power(K, R); first += kBatch) {
    int64_t pixel[kBatch];
    int slot[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      pixel[i] = tile.item * s.pixels + footprint.Pixel(s, first + i);
      slot[i] = footprint.Inside(first + i) ? atomicAdd(bins.counts + pixel[i], 1) : -1;
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (slot[i] == bins.capacity) *bins.any_crowded = 1;
      if (slot[i] < 0 || slot[i] >= bins.capacity) continue;
      bins.entries[pixel[i] * bins.capacity + slot[i]] = {static_cast<int>(point.index),
                                                          footprint.Weight(s, first + i)};
    }
  }
}

// Puts a bin in a fixed order, which makes its sum deterministic.
template <class A>
struct SortBin {
  Bins<A> bins;

  WARP_DEVICE void operator()(int64_t pixel) const {
    const int count = bins.counts[pixel];
    auto* entries = bins.entries + pixel * bins.capacity;
    for (int i = 1; i < count && count <= bins.capacity; ++i) {
      const auto entry = entries[i];
      int j = i;
      for (; j > 0; --j) {
        const auto other = entries[j - 1];
        if (other.point < entry.point || (other.point == entry.point && other.weight <= entry.weight)) break;
        entries[j] = other;
      }
      if (j != i) entries[j] = entry;
    }
  }
};

template <class T, class Lanes, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads)
    GatherBinsKernel(const Sampler<A> s, const Tiling tiling, const Lanes lanes, const T* __restrict__ values,
                     const Bins<A> bins, const Sums<A> sums, T* images) {
  constexpr int N = Lanes::kCount, kBatch = 4;
  const Tile tile = tiling.Find(blockIdx.x);
  int position[1];
  const int64_t pixel = tiling.Cell(tile, lanes.Cell(0), position);
  if (pixel < 0) return;
  const int64_t bin = tile.item * s.pixels + pixel;
  const int count = __ldg(bins.counts + bin);
  if (count > bins.capacity) {
    for (int c = lanes.lane(); c < lanes.channels; c += 1 << lanes.log())
      sums.Clear(tile.item * s.images.item + pixel * s.images.pixel + c * s.images.channel);
    return;
  }
  const auto* entries = bins.entries + bin * bins.capacity;
  values += tile.item * s.values.item;
  lanes.ForEachChunk([&](int c) {
    A total[N] = {};
#pragma unroll 1
    for (int first = 0; first < count; first += kBatch) {
      A weight[kBatch] = {}, value[kBatch][N] = {};
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (first + i >= count) continue;
        const auto entry = LoadPack<1>(entries + first + i).at[0];
        weight[i] = entry.weight;
        lanes.Read(lanes.Pixel(values, entry.point, s.values), c, s.values, value[i]);
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) AddScaled(weight[i], value[i], total);
    }
    lanes.Write(lanes.Pixel(images + tile.item * s.images.item, pixel, s.images), c, s.images, total);
  });
}

}  // namespace

template <class T>
Status SplatThroughBins(const Device& device, const SampleParams& p, const T* values, const Acc<T>* coords,
                        const Bins<Acc<T>>& bins, const Sums<Acc<T>>& sums, T* images) {
  using A = Acc<T>;
  const Sampler<A> s(p);
  WARP_RETURN_IF_ERROR(Zero(device, bins.counts, (p.batch * p.pixels + 1) * sizeof(int)));
  const Tiling points = TilePoints(p, 0);
  WARP_RETURN_IF_ERROR(DispatchFootprint(p, [&](auto rank, auto taps) {
    return Launch(device, FillBinsKernel<A, decltype(rank)::value, decltype(taps)::value>, points.count(), 0,
                  s, points, coords, bins);
  }));
  if (device.deterministic) WARP_RETURN_IF_ERROR(ForEach(device, p.batch * p.pixels, SortBin<A>{bins}));
  const int64_t width = p.size[p.rank - 1], grid[3] = {1, p.pixels / width, width};
  return DispatchWideLanes(p, images, values, [&](auto lanes) {
    const Tiling pixels(p.batch, grid, kLogThreads - lanes.log(), lanes.log() == 0 ? 5 : 3);
    return Launch(device, GatherBinsKernel<T, decltype(lanes)>, pixels.count(), 0, s, pixels, lanes, values,
                  bins, sums, images);
  });
}

#define WARP_INSTANTIATE(T)                                                                     \
  template Status SplatThroughBins(const Device&, const SampleParams&, const T*, const Acc<T>*, \
                                   const Bins<Acc<T>>&, const Sums<Acc<T>>&, T*);
WARP_INSTANTIATE(Half)
WARP_INSTANTIATE(BFloat16)
WARP_INSTANTIATE(float)
WARP_INSTANTIATE(double)

}  // namespace warp_ops::cuda
