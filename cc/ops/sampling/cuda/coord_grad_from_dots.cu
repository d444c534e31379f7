// The end of CoordGrad, where a splat has found each tap's dot product on its way.
#include "cc/ops/sampling/cuda/splat.cuh"

namespace warp_ops::cuda {
namespace {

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

}  // namespace

template <class A>
Status CoordGradFromDots(const Device& device, const SampleParams& p, const void* values, const A* coords,
                         const A* dots, const FusedCoordGrad& coord_grad) {
  const auto points = TilePoints(p, Lanes<Access::kPixel, 1, uint32_t>(p));
  return DispatchFootprint(p, [&](auto rank, auto taps) -> Status {
    constexpr int R = decltype(rank)::value, K = decltype(taps)::value;
    if constexpr (K == 1) {
      return {"nearest sampling has no weights"};
    } else {
      return Launch(device, FromDotsKernel<A, R, K>, points.count(), 0, Sampler<A>(p), points, values, coords,
                    dots, coord_grad.fill, static_cast<A*>(coord_grad.gradient));
    }
  });
}

template Status CoordGradFromDots(const Device&, const SampleParams&, const void*, const float*, const float*,
                                  const FusedCoordGrad&);
template Status CoordGradFromDots(const Device&, const SampleParams&, const void*, const double*,
                                  const double*, const FusedCoordGrad&);

}  // namespace warp_ops::cuda
