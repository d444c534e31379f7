// Chooses Splat's method, and holds the most general one, which sends an atomic addition for each term.
// Whichever it is, pixels that very many points crowd on are then summed again, more accurately.
#include "cc/common/crowds/crowds.cuh"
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

template <class A>
Status SplatByAtomics(const Device& device, const SampleParams& p, const SplatTensors& t, const Sums<A>& sums,
                      Pass pass) {
  const ScatterLanes lanes(p);
  const auto tiling = TilePoints(p, lanes);
  return DispatchFootprint(p, [&](auto rank, auto taps) {
    return Launch(device, ScatterKernel<A, decltype(rank)::value, decltype(taps)::value>, tiling.count(), 0,
                  Sampler<A>(p), tiling, lanes, t.values, static_cast<const A*>(t.coords), sums, pass);
  });
}

// The terms of a splat, as crowds.cuh takes them. The sources are the threads of the tiles.
template <int R, int K>
struct SplatTerms {
  static constexpr int kTaps = Power(K, R);
  Sampler<float> s;
  Tiling<int64_t> tiling;
  SplatTensors t;
  int channels;

  struct Source {
    const Sampler<float>& s;
    Footprint<float, R, K> footprint;
    int64_t first_row, key;  // The latter is where the point's values start.

    WARP_DEVICE int64_t Row(int tap) const {
      return footprint.Inside(tap) ? first_row + footprint.Pixel(s, tap) : -1;
    }
    WARP_DEVICE float Weight(int tap) const { return footprint.Weight(s, tap); }
  };

  // A tile beyond the last belongs to no batch element, so its points have no taps.
  WARP_DEVICE Source Locate(int64_t source) const {
    const Points<float, R, K, int64_t> point(s, tiling, source / kThreads, source % kThreads,
                                             static_cast<const float*>(t.coords));
    return {s, point.footprint[0], point.item() * s.pixels,
            point.item() * s.values.item + point.index(0) * s.values.pixel};
  }

  WARP_DEVICE float Value(int64_t key, int c) const {
    return ReadElement<float>({s.dtype}, t.values, key + c * s.values.channel);
  }

  WARP_DEVICE void Write(int64_t row, int c, float sum) const {
    WriteElement({s.dtype}, t.images,
                 row / s.pixels * s.images.item + row % s.pixels * s.images.pixel + c * s.images.channel,
                 sum);
  }
};

Status SumCrowdedPixels(const Device& device, const SampleParams& p, const SplatTensors& t,
                        Scratch& scratch) {
  if (device.deterministic || p.dtype == DType::kFloat64 || p.points < kCrowdedPicks * kAdditionsPerPick)
    return {};
  const auto tiling = TilePoints(p, Lanes<Access::kPixel, 1, int64_t>(p));
  return DispatchFootprint(p, [&](auto rank, auto taps) {
    const SplatTerms<decltype(rank)::value, decltype(taps)::value> terms{Sampler<float>(p), tiling, t,
                                                                         static_cast<int>(p.channels)};
    return SumCrowdsAgain(device, terms, tiling.count() * kThreads, 1, scratch);
  });
}

enum class Method { kCells, kCubicCells, kExactBoxes, kBins, kAtomics };

Method Choose(const Device& device, const SampleParams& p) {
  const bool boxes = p.dtype != DType::kFloat64 && p.channels <= 2 * kImageTileChannels && HasSmallItems(p),
             linear = boxes && p.rank > 1 && p.interpolation == Interpolation::kLinear,
             cubic = boxes && p.rank == 2 && p.taps() == 16, exact = device.deterministic;
  const bool few = p.channels < kChannelsForBins, boxes_repay = few && (cubic || !HasFewPoints(p));
  return FirstOf<Method>(
      device, {{Method::kCells, "splat: cells", linear && !exact, boxes_repay},
               {Method::kCubicCells, "splat: cubic cells", cubic && !exact, boxes_repay},
               {Method::kExactBoxes, "splat: exact boxes", (linear || cubic) && exact, boxes_repay},
               {Method::kBins, "splat: bins", BinCapacity(p) > 0, !few},
               {Method::kAtomics, "splat: atomics"}});
}

// Whether a method can find the coordinate gradient on its way, which saves reading the values again.
bool FindsCoordGrad(const Device& device, const SampleParams& p, Method method) {
  // In 3-D a tile that does both runs out of registers.
  if (method == Method::kCells) return p.rank == 2 && p.channels <= CellChannels(device, p);
  return method == Method::kBins && BinsFindDots(p);
}

// Every method but the bins adds to sums that start at zero.
template <class T>
Status AddToSums(const Device& device, const SampleParams& p, Method method, const SplatTensors& t,
                 const FusedCoordGrad& coord_grad, Scratch& scratch) {
  const int64_t count = p.batch * p.pixels * p.channels;
  T* const images = static_cast<T*>(t.images);
  const auto sums = TakeSums(device, images, count, p.points * p.taps(), scratch);
  if (scratch.measuring()) return {};
  WARP_RETURN_IF_ERROR(ClearSums(device, sums, count));
  WARP_RETURN_IF_ERROR(ForEachPass(sums, [&](Pass pass) {
    if constexpr (sizeof(T) < 8) {
      const float* coords = static_cast<const float*>(t.coords);
      if (method == Method::kCells)
        return SplatThroughCells(device, p, t.values, coords, sums.floats, coord_grad);
      if (method == Method::kCubicCells)
        return SplatThroughCubicCells(device, p, t.values, coords, sums.floats);
      if (method == Method::kExactBoxes) return SplatExactly(device, p, t.values, coords, sums, pass);
    }
    return SplatByAtomics(device, p, t, sums, pass);
  }));
  return RoundSums(device, sums, count, images);
}

Status Run(const Device& device, const SampleParams& p, Method method, const SplatTensors& t,
           const FusedCoordGrad& coord_grad, Scratch& scratch) {
  WARP_RETURN_IF_ERROR(method == Method::kBins
                           ? SplatThroughBins(device, p, t, coord_grad, scratch)
                           : DispatchFloat(p.dtype, [&](auto zero) {
                               return AddToSums<decltype(zero)>(device, p, method, t, coord_grad, scratch);
                             }));
  return SumCrowdedPixels(device, p, t, scratch);
}

}  // namespace

Status Splat(const Device& device, const SampleParams& p, const SplatTensors& t, Scratch& scratch) {
  if (p.points > 0) return Run(device, p, Choose(device, p), t, {}, scratch);
  return scratch.measuring() ? Status{}
                             : Zero(device, t.images, p.batch * p.pixels * p.channels * SizeOf(p.dtype));
}

Status SampleGrad(const Device& device, const SampleParams& p, const SampleGradTensors& t, Scratch& scratch) {
  if (!t.NeedsSplat(p))
    return t.NeedsCoordGrad(p) ? CoordGrad(device, p, t.ForCoordGrad(), scratch) : Status{};
  if (!t.NeedsCoordGrad(p)) return Splat(device, p, t.ForSplat(), scratch);
  const Method method = Choose(device, p);
  if (FindsCoordGrad(device, p, method))
    return Run(device, p, method, t.ForSplat(), {true, t.images, t.fill, t.to_coords.data}, scratch);
  WARP_RETURN_IF_ERROR(CoordGrad(device, p, t.ForCoordGrad(), scratch));
  return Run(device, p, method, t.ForSplat(), {}, scratch);
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(SplatFunctor, Splat)
WARP_GPU_FUNCTOR(SampleGradFunctor, SampleGrad)
