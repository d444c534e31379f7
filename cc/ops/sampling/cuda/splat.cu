// Splat: picks a method, and holds the general one, an atomic addition a term.
#include "cc/ops/sampling/cuda/splat.cuh"

namespace warp_ops::cuda {
namespace {

using ScatterLanes = Lanes<Access::kStrided, 1, int64_t>;

template <class A, int R, int K>
__global__ void __launch_bounds__(kThreads)
    ScatterKernel(WARP_PARAM Sampler<A> s, const Tiling<int64_t> tiling, const ScatterLanes lanes,
                  const void* __restrict__ values, const A* __restrict__ coords, const Sums<A> sums,
                  Pass pass) {
  const Points<A, R, K, int64_t> point(s, tiling, blockIdx.x, lanes.group(), coords);
  if (!point.found(0)) return;
  const Footprint<A, R, K>& footprint = point.footprint[0];
  lanes.ForEachChunk([&](int c) {
    A value;
    WithType<A>(s.dtype, [&](auto zero) {
      value = Load(lanes.At(static_cast<const decltype(zero)*>(values) + point.item() * s.values.item,
                            s.values, point.index(0), c, 0));
    });
    const int64_t start = point.item() * s.images.item + c * s.images.channel;
    const auto for_each_tap = [&](auto unroll, const auto& add) {
#pragma unroll(decltype(unroll)::value)
      for (int tap = 0; tap < Power(K, R); ++tap) {
        if (footprint.Inside(tap))
          add(start + footprint.Pixel(s, tap) * s.images.pixel, footprint.Weight(s, tap) * value);
      }
    };
    if (pass == Pass::kFloat)
      return for_each_tap(Int<16>{}, [&](int64_t at, A term) { atomicAdd(sums.floats + at, term); });
    for_each_tap(Int<1>{}, [&](int64_t at, A term) { sums.Add(pass, at, term); });
  });
}

// Rounds the sums of the pixels that overflow their bins into the image.
template <class T, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads)
    FinishKernel(const Sampler<A> s, const Bins<A> bins, const Sums<A> sums, T* __restrict__ images) {
  if (!bins.NeedsAtomics()) return;
  const int64_t count = s.batch * s.images.item;
  for (int64_t first = int64_t{blockIdx.x} * kThreads * kFinishLoads + threadIdx.x; first < count;
       first += int64_t{gridDim.x} * kThreads * kFinishLoads) {
    A values[kFinishLoads];
    bool wanted[kFinishLoads];
#pragma unroll
    for (int k = 0; k < kFinishLoads; ++k) {
      const int64_t i = first + k * kThreads;
      wanted[k] =
          i < count &&
          bins.NeedsAtomics(s.channels_first ? i / s.images.item * s.pixels + i % s.pixels : i / s.channels);
      if (wanted[k]) values[k] = sums.Read(i);
    }
#pragma unroll
    for (int k = 0; k < kFinishLoads; ++k) {
      if (wanted[k]) images[first + k * kThreads] = Narrow<T>(values[k]);
    }
  }
}

bool UsesTiles(const SampleParams& p) {
  return p.dtype != DType::kFloat64 && p.rank > 1 && p.interpolation == Interpolation::kLinear &&
         p.channels < kChannelsForBins && HasSmallItems(p) && !HasFewPoints(p);
}

template <class T, class A = Acc<T>>
Status Scatter(const Device& device, const SampleParams& p, const T* values, const A* coords,
               const Bins<A>& bins, const Sums<A>& sums, Pass pass, const FusedCoordGrad& coord_grad) {
  if constexpr (sizeof(T) < 8) {
    if (UsesTiles(p)) {
      return sums.exact() ? SplatExactly(device, p, values, coords, sums, pass)
                          : SplatThroughCells(device, p, values, coords, sums.floats, coord_grad);
    }
    if (p.rank == 2 && p.taps() == 16 && p.channels < kChannelsForBins && HasSmallItems(p)) {
      return sums.exact() ? SplatExactly(device, p, values, coords, sums, pass)
                          : SplatThroughCubicCells(device, p, values, coords, sums.floats);
    }
  }
  if (bins.any_overflow) return SplatOverflow(device, p, values, coords, bins, sums, pass, coord_grad);
  const ScatterLanes lanes(p);
  const auto tiling = TilePoints(p, lanes);
  return DispatchFootprint(p, [&](auto rank, auto taps) {
    return Launch(device, ScatterKernel<A, decltype(rank)::value, decltype(taps)::value>, tiling.count(), 0,
                  Sampler<A>(p), tiling, lanes, values, coords, sums, pass);
  });
}

// Zero if the case gets no bins.
int BinCapacity(const SampleParams& p) {
  const int64_t terms = p.points * p.taps();
  const bool taps_fill_bits = p.taps() == 1 << CeilLog2(p.taps());  // See Bins::Entry.
  if (p.channels < kChannelsForBins || !taps_fill_bits || terms > INT32_MAX || !HasSmallItems(p)) return 0;
  // Room for twice the mean number of terms, and for chance on top of that.
  const int64_t capacity = 4 * CeilDiv(terms, 2 * p.pixels) + (terms < p.pixels        ? 4
                                                               : terms <= 4 * p.pixels ? 8
                                                                                       : 16);
  return capacity > kMaxBinCapacity ? 0 : static_cast<int>(capacity);
}

template <class A>
Bins<A> TakeBins(const SampleParams& p, bool with_dots, Scratch& scratch) {
  Bins<A> bins{};
  bins.capacity = BinCapacity(p);
  if (bins.capacity == 0) return bins;
  bins.pixels = p.batch * p.pixels;
  bins.terms = p.points * p.taps();
  bins.log_taps = CeilLog2(p.taps());
  bins.counts = scratch.Take<int>(bins.pixels + 1);
  bins.any_overflow = bins.counts ? bins.counts + bins.pixels : nullptr;
  bins.entries = scratch.Take<typename Bins<A>::Entry>(bins.pixels * bins.capacity);
  if (with_dots) bins.dots = scratch.Take<A>(p.batch * bins.terms);
  return bins;
}

// Whether the splat's method can find the coordinate gradient on its way, which saves reading the values
// again.
bool FusesCoordGrad(const Device& device, const SampleParams& p) {
  // In 3-D a tile that does both runs out of registers.
  if (UsesTiles(p)) return !device.deterministic && p.channels <= CellChannels(device, p) && p.rank == 2;
  const int capacity = BinCapacity(p);
  return capacity > 0 && p.taps() > 1 && BinsFindDots(p, capacity);
}

template <class T, class A = Acc<T>>
Status Run(const Device& device, const SampleParams& p, const T* values, const A* coords, T* images,
           bool with_coord_grad, const FusedCoordGrad& coord_grad, Scratch& scratch) {
  const int64_t count = p.batch * p.pixels * p.channels;
  if (p.points == 0) return scratch.measuring() ? Status{} : Zero(device, images, count * sizeof(T));
  const Bins<A> bins = TakeBins<A>(p, with_coord_grad, scratch);
  const Sums<A> sums = TakeSums(device, images, count, p.points * p.taps(), scratch);
  if (scratch.measuring()) return {};

  if (bins.any_overflow) {
    WARP_RETURN_IF_ERROR(SplatThroughBins(device, p, values, coords, bins, sums, coord_grad, images));
  } else {
    WARP_RETURN_IF_ERROR(ClearSums(device, sums, count));
  }
  if (sums.exact())
    WARP_RETURN_IF_ERROR(Scatter(device, p, values, coords, bins, sums, Pass::kMeasure, coord_grad));
  WARP_RETURN_IF_ERROR(
      Scatter(device, p, values, coords, bins, sums, sums.exact() ? Pass::kFixed : Pass::kFloat, coord_grad));
  if (bins.dots) WARP_RETURN_IF_ERROR(CoordGradFromDots(device, p, values, coords, bins.dots, coord_grad));
  if (!bins.any_overflow || sums.InPlace(images)) return RoundSums(device, sums, count, images);
  return Launch(device, FinishKernel<T>, Min(CeilDiv(count, kFinishLoads * kThreads), kResidentBlocks), 0,
                Sampler<A>(p), bins, sums, images);
}

Status RunAnyType(const Device& device, const SampleParams& p, const void* values, const void* coords,
                  void* images, bool with_coord_grad, const FusedCoordGrad& coord_grad, Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    return Run(device, p, static_cast<const T*>(values), static_cast<const Acc<T>*>(coords),
               static_cast<T*>(images), with_coord_grad, coord_grad, scratch);
  });
}

}  // namespace

Status Splat(const Device& device, const SampleParams& p, const SplatTensors& t, Scratch& scratch) {
  return RunAnyType(device, p, t.values, t.coords, t.images, false, {}, scratch);
}

Status SampleGrad(const Device& device, const SampleParams& p, const SampleGradTensors& t, Scratch& scratch) {
  if (!t.NeedsSplat(p))
    return t.NeedsCoordGrad(p) ? CoordGrad(device, p, t.ForCoordGrad(), scratch) : Status{};
  if (!t.NeedsCoordGrad(p)) return Splat(device, p, t.ForSplat(), scratch);
  if (FusesCoordGrad(device, p))
    return RunAnyType(device, p, t.values, t.coords, t.to_images.data, true,
                      {t.images, t.fill, t.to_coords.data}, scratch);
  WARP_RETURN_IF_ERROR(CoordGrad(device, p, t.ForCoordGrad(), scratch));
  return Splat(device, p, t.ForSplat(), scratch);
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(SplatFunctor, Splat)
WARP_GPU_FUNCTOR(SampleGradFunctor, SampleGrad)
