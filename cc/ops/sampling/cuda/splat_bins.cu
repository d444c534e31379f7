// Splat for many channels, as a gather. Each tap is first listed in the bin of its pixel, which takes one
// atomic operation for the tap rather than one for each channel. Each pixel then sums its bin and is written
// once, so the image need not be cleared, and half types need no float32 copy.
//
// A pixel that meets a point's value can also multiply the two. CoordGrad needs only those dot products, so
// it reads neither tensor again.
#include "cc/ops/sampling/cuda/splat.cuh"

namespace warp_ops::cuda {
namespace {

// For each pixel, the terms that add to it. A pixel with more than `capacity`
// overflows: its list is ignored, and atomics sum it instead.
template <class A>
struct Bins {
  struct alignas(2 * sizeof(A)) Entry {
    int term;  // One tap of one point of the batch element: point << log_taps | tap.
    A weight;
  };
  int* any_overflow;
  int* counts;
  Entry* entries;  // [capacity / 4][pixels][4], so that the slots most used are dense in memory.
  A* dots;         // [batch][terms]: a point's value times its tap's pixel. Null unless CoordGrad is fused.
  int64_t pixels, terms;
  int capacity, log_taps;

  WARP_DEVICE Entry* Slot(int64_t pixel, int slot) const {
    return entries + ((slot / 4 * pixels + pixel) * 4 + slot % 4);
  }

  WARP_DEVICE bool Overflows(int64_t pixel) const { return counts[pixel] > capacity; }
};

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

// Each lane checks a point, and the CUDA warp then adds the channels of every tap on a pixel that overflows
// its bin.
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
      const bool overflows = footprint.Inside(tap) && bins.Overflows(point.item() * s.pixels + pixel);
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

// The dot product of a point's value with a pixel of the constant. Only points on the border need it.
template <class A>
__device__ __noinline__ A ConstantDot(const Sampler<A>& s, const void* values, int64_t start, A constant) {
  A dot = 0;
  WithType<A>(s.dtype, [&](auto zero) {
    const auto* value = static_cast<const decltype(zero)*>(values) + start;
    for (int c = 0; c < s.channels; ++c) dot += Load(value + c * s.values.channel) * constant;
  });
  return dot;
}

// Finishes CoordGrad from each tap's dot product.
template <class A, int R, int K>
__global__ void __launch_bounds__(kThreads)
    FromDotsKernel(WARP_PARAM Sampler<A> s, const Tiling<uint32_t> tiling, const void* __restrict__ values,
                   const A* __restrict__ coords, const A* __restrict__ dots, const void* __restrict__ fill,
                   A* __restrict__ gradient) {
  constexpr int kTaps = Power(K, R);
  const Points<A, R, K, uint32_t> point(s, tiling, blockIdx.x, threadIdx.x, coords);
  if (!point.present(0)) return;
  const Footprint<A, R, K>& footprint = point.footprint[0];
  bool whole = true;
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) whole &= footprint.Inside(tap);
  A outside = 0;
  if (fill && !whole && point.found(0)) {
    A constant;
    WithType<A>(s.dtype,
                [&](auto zero) { constant = s.FiniteFill(Load(static_cast<const decltype(zero)*>(fill))); });
    if (constant != 0)
      outside =
          ConstantDot(s, values, point.item() * s.values.item + point.index(0) * s.values.pixel, constant);
  }
  dots += (point.item() * s.points + point.index(0)) * kTaps;
  A dot[kTaps];
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) dot[tap] = footprint.Inside(tap) ? __ldg(dots + tap) : outside;
  gradient += point.item() * s.coords.item;
#pragma unroll
  for (int axis = 0; axis < R; ++axis)
    gradient[point.CoordinateOffset(s, 0, axis)] =
        PartialDerivative<R, K>(s, footprint.t, axis, [&](int tap) { return dot[tap]; });
}

// Rounds the sums of the pixels that overflow their bins into the image.
template <class T, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads)
    FinishKernel(const Sampler<A> s, const Bins<A> bins, const Sums<A> sums, T* __restrict__ images) {
  if (!*bins.any_overflow) return;
  const int64_t count = s.batch * s.images.item;
  for (int64_t first = int64_t{blockIdx.x} * kThreads * kFinishLoads + threadIdx.x; first < count;
       first += int64_t{gridDim.x} * kThreads * kFinishLoads) {
    A values[kFinishLoads];
    bool wanted[kFinishLoads];
#pragma unroll
    for (int k = 0; k < kFinishLoads; ++k) {
      const int64_t i = first + k * kThreads;
      wanted[k] = i < count && bins.Overflows(s.channels_first ? i / s.images.item * s.pixels + i % s.pixels
                                                               : i / s.channels);
      if (wanted[k]) values[k] = sums.Read(i);
    }
#pragma unroll
    for (int k = 0; k < kFinishLoads; ++k) {
      if (wanted[k]) images[first + k * kThreads] = Narrow<T>(values[k]);
    }
  }
}

template <class A>
Bins<A> TakeBins(const SampleParams& p, bool with_dots, Scratch& scratch) {
  Bins<A> bins{};
  bins.capacity = BinCapacity(p);
  bins.pixels = p.batch * p.pixels;
  bins.terms = p.points * p.taps();
  bins.log_taps = CeilLog2(p.taps());
  bins.counts = scratch.Take<int>(bins.pixels + 1);
  bins.any_overflow = bins.counts ? bins.counts + bins.pixels : nullptr;
  bins.entries = scratch.Take<typename Bins<A>::Entry>(bins.pixels * bins.capacity);
  if (with_dots) bins.dots = scratch.Take<A>(p.batch * bins.terms);
  return bins;
}

template <class T, class A = Acc<T>>
Status Run(const Device& device, const SampleParams& p, const T* values, const A* coords, T* images,
           const FusedCoordGrad& coord_grad, Scratch& scratch) {
  const int64_t count = p.batch * p.pixels * p.channels;
  const Bins<A> bins = TakeBins<A>(p, coord_grad.wanted, scratch);
  const Sums<A> sums = TakeSums(device, images, count, bins.terms, scratch);
  if (scratch.measuring()) return {};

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
  WARP_RETURN_IF_ERROR(
      DispatchWideLanes<T>(p, Addresses(images, values, sampled), sizeof(T) / 2, [&](auto lanes) {
        using L = decltype(lanes);
        const Tiling<uint32_t> pixels(p.batch, grid,
                                      {kLogThreads - lanes.log(), lanes.log() == 0 ? 5 : 3, 0, 1, false});
        const bool partial_dots = bins.dots && p.channels > kChunksAtOnce<L> * lanes.step();
        return Launch(device, bins.dots ? GatherBinsKernel<T, L, true> : GatherBinsKernel<T, L, false>,
                      pixels.count(), partial_dots * bins.capacity * (kThreads >> lanes.log()) * sizeof(A), s,
                      pixels, lanes, values, sampled, bins, sums, images);
      }));
  WARP_RETURN_IF_ERROR(ForEachPass(sums, [&](Pass pass) {
    return DispatchFootprint(p, [&](auto rank, auto taps) {
      return Launch(device, OverflowKernel<A, decltype(rank)::value, decltype(taps)::value>,
                    Min(points.count(), kResidentBlocks / 4), 0, s, points, values,
                    pass == Pass::kMeasure ? nullptr : sampled, coords, bins, sums, pass);
    });
  }));
  WARP_RETURN_IF_ERROR(DispatchFootprint(p, [&](auto rank, auto taps) -> Status {
    constexpr int R = decltype(rank)::value, K = decltype(taps)::value;
    if constexpr (K > 1) {
      if (bins.dots)
        return Launch(device, FromDotsKernel<A, R, K>, points.count(), 0, s, points, values, coords,
                      bins.dots, coord_grad.fill, static_cast<A*>(coord_grad.gradient));
    }
    return {};
  }));
  if (sums.InPlace(images)) return {};
  return Launch(device, FinishKernel<T>, Min(CeilDiv(count, kFinishLoads * kThreads), kResidentBlocks), 0, s,
                bins, sums, images);
}

}  // namespace

// Zero if the case gets no bins.
int BinCapacity(const SampleParams& p) {
  const int64_t terms = p.points * p.taps();
  const bool taps_fill_bits = p.taps() == 1 << CeilLog2(p.taps());  // See Bins::Entry.
  if (!taps_fill_bits || terms > INT32_MAX || !HasSmallItems(p)) return 0;
  // Room for twice the mean number of terms, and for chance on top of that.
  const int64_t capacity = 4 * CeilDiv(terms, 2 * p.pixels) + (terms < p.pixels        ? 4
                                                               : terms <= 4 * p.pixels ? 8
                                                                                       : 16);
  return capacity > kMaxBinCapacity ? 0 : static_cast<int>(capacity);
}

bool BinsFindDots(const SampleParams& p) {
  constexpr int kSharedBytes = 48 * 1024;  // What every GPU gives a block.
  // Planes take a lane a pixel. Other pixels take four or more, unless one round covers them.
  const int pixels = p.channels_first ? kThreads : kThreads / 4;
  return p.taps() > 1 && BinCapacity(p) * SizeOf(AccType(p.dtype)) * pixels <= kSharedBytes;
}

Status SplatThroughBins(const Device& device, const SampleParams& p, const SplatTensors& t,
                        const FusedCoordGrad& coord_grad, Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    return Run(device, p, static_cast<const T*>(t.values), static_cast<const Acc<T>*>(t.coords),
               static_cast<T*>(t.images), coord_grad, scratch);
  });
}

}  // namespace warp_ops::cuda
