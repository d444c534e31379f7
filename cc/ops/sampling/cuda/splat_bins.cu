// Splat for many channels, as a gather. Listing the points of each pixel takes
// one atomic a tap rather than one a channel; each pixel is then written once,
// with no zero-fill, and half types need no float32 copy.
//
// A pixel that meets a point's value can also multiply the two. CoordGrad needs
// only those dots (coord_grad_from_dots.cu), so it reads neither tensor again.
#include "cc/ops/sampling/cuda/splat.cuh"

namespace warp_ops::cuda {
namespace {

template <class A, int R, int K>
__global__ void __launch_bounds__(kThreads)
    FillBinsKernel(WARP_PARAM Sampler<A> s, const Tiling<uint32_t> tiling, const A* __restrict__ coords,
                   const Bins<A> bins) {
  const Points<A, R, K, uint32_t> point(s, tiling, blockIdx.x, threadIdx.x, coords);
  if (!point.found(0)) return;
  const Footprint<A, R, K>& footprint = point.footprint[0];
  constexpr int kBatch = K == 2 ? Power(K, R) : K;  // Slots requested before any is used.
#pragma unroll 1
  for (int first = 0; first < Power(K, R); first += kBatch) {
    int64_t pixel[kBatch];
    int slot[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      pixel[i] = point.item() * s.pixels + footprint.template Pixel<uint32_t>(s, first + i);
      slot[i] = footprint.Inside(first + i) ? atomicAdd(bins.counts + pixel[i], 1) : -1;
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (slot[i] == bins.capacity) *bins.any_overflow = 1;
      if (slot[i] < 0 || slot[i] >= bins.capacity) continue;
      const int term = static_cast<int>(point.index(0)) * Power(K, R) + first + i;
      *bins.Slot(pixel[i], slot[i]) = {term, footprint.Weight(s, first + i)};
    }
  }
}

// Puts a bin in a fixed order, which makes its sum deterministic.
template <class A>
struct SortBin {
  Bins<A> bins;

  WARP_DEVICE void operator()(int64_t pixel) const {
    const int count = bins.counts[pixel];
    for (int i = 1; i < count && count <= bins.capacity; ++i) {
      const auto entry = *bins.Slot(pixel, i);
      int j = i;
      for (; j > 0; --j) {
        const auto other = *bins.Slot(pixel, j - 1);
        if (other.term < entry.term) break;
        *bins.Slot(pixel, j) = other;
      }
      if (j != i) *bins.Slot(pixel, j) = entry;
    }
  }
};

// A count leads to entries, which lead to values. To hide that wait, a lane sums several chunks at once.
template <class Lanes>
constexpr int kChunksAtOnce = Lanes::kVector ? kBinChannelsInFlight / Lanes::kCount : 1;

// Where the lanes take several rounds to cover the channels, the dots wait in shared memory: [slot][group].
template <class T, class Lanes, bool kDots, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads, kBinBlocks)
    GatherBinsKernel(const Sampler<A> s, const Tiling<uint32_t> tiling, const Lanes lanes,
                     const T* __restrict__ values, const T* __restrict__ sampled, const Bins<A> bins,
                     const Sums<A> sums, T* images) {
  constexpr int N = Lanes::kCount, kChunks = kChunksAtOnce<Lanes>;
  extern __shared__ uint4 shared[];
  const auto cell = tiling.Find(blockIdx.x, lanes.group());
  if (!tiling.Has(cell, 0)) return;
  const int64_t bin = cell.item * s.pixels + cell.first;
  asm volatile("prefetch.global.L1 [%0];" ::"l"(bins.Slot(bin, 0)));
  const int count = __ldg(bins.counts + bin);
  if (count > bins.capacity) {
    for (int c = lanes.lane(); c < lanes.channels; c += 1 << lanes.log())
      sums.Clear(cell.item * s.images.item + cell.first * s.images.pixel + c * s.images.channel);
    return;
  }
  if (count > 4) asm volatile("prefetch.global.L1 [%0];" ::"l"(bins.Slot(bin, 4)));
  values = Opaque(values + cell.item * s.values.item);
  images = Opaque(images + cell.item * s.images.item);
  if constexpr (kDots) sampled = Opaque(sampled + cell.item * s.images.item);
#pragma unroll 1
  for (int start = 0; start < lanes.channels; start += kChunks * lanes.step()) {
    const int first = start + lanes.first();
    A total[kChunks][N] = {}, pixel[kChunks][N] = {};
    if constexpr (kDots) {
#pragma unroll
      for (int k = 0, c = first; k < kChunks; ++k, c += lanes.step()) {
        lanes.Read(count > 0 && c < lanes.channels, sampled, s.images, cell.first, c, pixel[k]);
      }
    }
    const auto* entries = bins.Slot(bin, 0);
#pragma unroll 1
    for (int left = count; left > 0; left -= 4, entries += 4 * bins.pixels) {
      A dots[4] = {};
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const auto entry = i < left ? LoadPack<1>(entries + i).at[0] : typename Bins<A>::Entry{};
#pragma unroll
        for (int k = 0, c = first; k < kChunks; ++k, c += lanes.step()) {
          A value[N];
          lanes.Read(i < left && c < lanes.channels, values, s.values, entry.term >> bins.log_taps, c, value);
          AddScaled(entry.weight, value, total[k]);
#pragma unroll
          for (int j = 0; j < N; ++j) dots[i] += value[j] * pixel[k][j];
        }
      }
      if constexpr (kDots) {
        const unsigned group = kAllLanes >> (32 - (1 << lanes.log())) << (threadIdx.x % 32 - lanes.lane());
        SumFour(group, lanes.log(), dots, [&](int i, A dot) {
          if (i >= left) return;
          A* partial =
              reinterpret_cast<A*>(shared) + ((count - left + i) * kThreads >> lanes.log()) + lanes.group();
          if (start > 0) dot += *partial;
          if (lanes.channels - start > kChunks * lanes.step()) {
            *partial = dot;
          } else {
            bins.dots[cell.item * bins.terms + __ldg(&entries[i].term)] = dot;
          }
        });
      }
    }
#pragma unroll
    for (int k = 0, c = first; k < kChunks; ++k, c += lanes.step()) {
      if (c < lanes.channels) lanes.Write(images, s.images, cell.first, c, total[k]);
    }
  }
}

// Each lane checks a point, and the warp then adds the channels of every tap on a pixel that overflows its
// bin.
template <class A, int R, int K>
__global__ void __launch_bounds__(kThreads)
    OverflowKernel(WARP_PARAM Sampler<A> s, const Tiling<uint32_t> tiling, const void* __restrict__ values,
                   const void* __restrict__ sampled, const A* __restrict__ coords, const Bins<A> bins,
                   const Sums<A> sums, Pass pass) {
  if (!*bins.any_overflow) return;
  for (uint32_t tile = blockIdx.x; tile < tiling.count(); tile += gridDim.x) {
    const Points<A, R, K, uint32_t> point(s, tiling, tile, threadIdx.x, coords);
    const Footprint<A, R, K>& footprint = point.footprint[0];
#pragma unroll 1
    for (int tap = 0; tap < Power(K, R); ++tap) {
      const uint32_t pixel = footprint.template Pixel<uint32_t>(s, tap);
      const A own_weight = footprint.Weight(s, tap);
      const bool overflows = footprint.Inside(tap) && bins.NeedsAtomics(point.item() * s.pixels + pixel);
      for (unsigned lanes = __ballot_sync(kAllLanes, overflows); lanes; lanes &= lanes - 1) {
        const int lane = __ffs(lanes) - 1;
        const int64_t from =
            point.item() * s.values.item + __shfl_sync(kAllLanes, point.index(0), lane) * s.values.pixel;
        const int64_t to =
            point.item() * s.images.item + __shfl_sync(kAllLanes, pixel, lane) * s.images.pixel;
        const A weight = __shfl_sync(kAllLanes, own_weight, lane);
        A dot = 0;
        for (int c = threadIdx.x % 32; c < s.channels; c += 32) {
          A value, read = 0;
          WithType<A>(s.dtype, [&](auto zero) {
            using T = decltype(zero);
            value = Load(static_cast<const T*>(values) + from + c * s.values.channel);
            if (sampled) read = Load(static_cast<const T*>(sampled) + to + c * s.images.channel);
          });
          sums.Add(pass, to + c * s.images.channel, weight * value);
          dot += value * read;
        }
        if (!sampled) continue;
#pragma unroll
        for (int step = 1; step < 32; step *= 2) dot += __shfl_xor_sync(kAllLanes, dot, step);
        if (threadIdx.x % 32 == lane)
          bins.dots[point.item() * bins.terms + point.index(0) * Power(K, R) + tap] = dot;
      }
    }
  }
}

}  // namespace

bool BinsFindDots(const SampleParams& p, int capacity) {
  constexpr int kSharedBytes = 48 * 1024;  // What every GPU gives a block.
  // Planes take a lane a pixel. Other pixels take four or more, unless one round covers them.
  return capacity * SizeOf(AccType(p.dtype)) * (p.channels_first ? kThreads : kThreads / 4) <= kSharedBytes;
}

template <class A>
Status SplatOverflow(const Device& device, const SampleParams& p, const void* values, const A* coords,
                     const Bins<A>& bins, const Sums<A>& sums, Pass pass, const FusedCoordGrad& coord_grad) {
  const auto points = TilePoints(p, Lanes<Access::kPixel, 1, uint32_t>(p));
  const void* sampled = bins.dots && pass != Pass::kMeasure ? coord_grad.images : nullptr;
  return DispatchFootprint(p, [&](auto rank, auto taps) {
    return Launch(device, OverflowKernel<A, decltype(rank)::value, decltype(taps)::value>,
                  Min(points.count(), kResidentBlocks / 4), 0, Sampler<A>(p), points, values, sampled, coords,
                  bins, sums, pass);
  });
}

template Status SplatOverflow(const Device&, const SampleParams&, const void*, const float*,
                              const Bins<float>&, const Sums<float>&, Pass, const FusedCoordGrad&);
template Status SplatOverflow(const Device&, const SampleParams&, const void*, const double*,
                              const Bins<double>&, const Sums<double>&, Pass, const FusedCoordGrad&);

template <class T>
Status SplatThroughBins(const Device& device, const SampleParams& p, const T* values, const Acc<T>* coords,
                        const Bins<Acc<T>>& bins, const Sums<Acc<T>>& sums, const FusedCoordGrad& coord_grad,
                        T* images) {
  using A = Acc<T>;
  const Sampler<A> s(p);
  WARP_RETURN_IF_ERROR(Zero(device, bins.counts, (bins.pixels + 1) * sizeof(int)));
  const auto points = TilePoints(p, Lanes<Access::kPixel, 1, uint32_t>(p));
  WARP_RETURN_IF_ERROR(DispatchFootprint(p, [&](auto rank, auto taps) {
    return Launch(device, FillBinsKernel<A, decltype(rank)::value, decltype(taps)::value>, points.count(), 0,
                  s, points, coords, bins);
  }));
  if (device.deterministic) WARP_RETURN_IF_ERROR(ForEach(device, bins.pixels, SortBin<A>{bins}));
  const int64_t width = p.size[p.rank - 1], grid[3] = {1, p.pixels / width, width};
  const T* sampled = static_cast<const T*>(coord_grad.images);
  return DispatchWideLanes<T>(p, Addresses(images, values, sampled), sizeof(T) / 2, [&](auto lanes) {
    using L = decltype(lanes);
    const Tiling<uint32_t> pixels(p.batch, grid,
                                  {kLogThreads - lanes.log(), lanes.log() == 0 ? 5 : 3, 0, 1, false});
    const bool partial_dots = bins.dots && p.channels > kChunksAtOnce<L> * lanes.step();
    return Launch(device, bins.dots ? GatherBinsKernel<T, L, true> : GatherBinsKernel<T, L, false>,
                  pixels.count(), partial_dots * bins.capacity * (kThreads >> lanes.log()) * sizeof(A), s,
                  pixels, lanes, values, sampled, bins, sums, images);
  });
}

#define WARP_INSTANTIATE(T)                                                                     \
  template Status SplatThroughBins(const Device&, const SampleParams&, const T*, const Acc<T>*, \
                                   const Bins<Acc<T>>&, const Sums<Acc<T>>&, const FusedCoordGrad&, T*);
WARP_INSTANTIATE(Half)
WARP_INSTANTIATE(BFloat16)
WARP_INSTANTIATE(float)
WARP_INSTANTIATE(double)

}  // namespace warp_ops::cuda
