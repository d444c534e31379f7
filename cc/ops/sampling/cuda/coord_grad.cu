// CoordGrad. It reads each point's taps as Sample does, multiplies each by the point's values, and
// differentiates the interpolant through those products. Shuffles add up the lanes that shared the channels.
#include "cc/ops/sampling/cuda/sample.cuh"

namespace warp_ops::cuda {
namespace {

template <class T, int R, int K, class Lanes, int kPoints, class A = Acc<T>, class I = typename Lanes::Index>
__global__ void __launch_bounds__(kThreads, kSampleBlocks<Power(K, R)>)
    CoordGradKernel(const Sampler<A> s, const Tiling<I> tiling, const Lanes lanes,
                    const T* __restrict__ images, const A* __restrict__ coords, const T* __restrict__ fill,
                    const T* __restrict__ values, A* __restrict__ gradient) {
  constexpr int N = Lanes::kCount, kTaps = Power(K, R);
  const T constant = Narrow<T>(fill ? s.FiniteFill(Load(fill)) : 0);
  const Points<A, R, K, I, kPoints> points(s, tiling, blockIdx.x, lanes.group(), coords);
  images = Opaque(images + points.item() * s.images.item);
  values = Opaque(values + points.item() * s.values.item);
  gradient = Opaque(gradient + points.item() * s.coords.item);
  A dots[kPoints][kTaps] = {};
  lanes.ForEachChunk([&](int c) {
#pragma unroll
    for (int i = 0; i < kPoints; ++i) {
      const Footprint<A, R, K>& footprint = points.footprint[i];
      A value[N];
      lanes.Read(points.found(i), values, s.values, points.index(i), c, value);
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap) {
        A pixel[N];
        lanes.Read(footprint.Inside(tap), images, s.images, footprint.template Pixel<I>(s, tap), c, pixel,
                   constant);
#pragma unroll
        for (int k = 0; k < N; ++k) dots[i][tap] += value[k] * pixel[k];
      }
    }
  });
  A partials[kPoints * R];
#pragma unroll
  for (int i = 0; i < kPoints * R; ++i)
    partials[i] = PartialDerivative<R, K>(s, points.footprint[i / R].t, i % R,
                                          [&](int tap) { return dots[i / R][tap]; });
  for (int step = 1; step < 1 << lanes.log(); step *= 2) {
#pragma unroll
    for (int i = 0; i < kPoints * R; ++i) partials[i] += __shfl_xor_sync(kAllLanes, partials[i], step);
  }
#pragma unroll
  for (int i = 0; i < kPoints * R; ++i) {
    if (points.present(i / R) && lanes.lane() == 0)
      gradient[points.CoordinateOffset(s, i / R, i % R)] = partials[i];
  }
}

template <class T, class A = Acc<T>>
Status Run(const Device& device, const SampleParams& p, const T* images, const A* coords, const T* fill,
           const T* values, A* gradient) {
  return DispatchLanes(p, images, values, [&](auto rank, auto taps, auto lanes, auto points) {
    const auto tiling = TilePoints(p, lanes, points);
    const auto kernel = CoordGradKernel<T, decltype(rank)::value, decltype(taps)::value, decltype(lanes),
                                        decltype(points)::value>;
    return Launch(device, kernel, tiling.count(), 0, Sampler<A>(p), tiling, lanes, images, coords, fill,
                  values, gradient);
  });
}

enum class Method { kRows, kLanes };

Method Choose(const Device& device, const SampleParams& p) {
  return FirstOf<Method>(device, {{Method::kRows, "coordinate gradient: rows of taps", ReadsRows(p)},
                                  {Method::kLanes, "coordinate gradient: lanes"}});
}

}  // namespace

Status CoordGrad(const Device& device, const SampleParams& p, const CoordGradTensors& t, Scratch& scratch) {
  if (scratch.measuring()) return {};
  if (p.taps() == 1) return Zero(device, t.to_coords, p.batch * p.points * p.rank * SizeOf(AccType(p.dtype)));
  if (Choose(device, p) == Method::kRows) return CoordGradByRows(device, p, t);
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    return Run(device, p, static_cast<const T*>(t.images), static_cast<const Acc<T>*>(t.coords),
               static_cast<const T*>(t.fill), static_cast<const T*>(t.values),
               static_cast<Acc<T>*>(t.to_coords));
  });
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(CoordGradFunctor, CoordGrad)
