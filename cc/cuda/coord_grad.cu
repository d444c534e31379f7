// CoordGrad: Sample's reads, a dot product a tap, and shuffles to sum the channels.
#include "cc/cuda/points.cuh"

namespace warp_ops::cuda {
namespace {

template <class T, int R, int K, class Lanes, int kPoints, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads)
    CoordGradKernel(const Sampler<A> s, const Tiling tiling, const Lanes lanes, const T* __restrict__ images,
                    const A* __restrict__ coords, const T* __restrict__ fill, const T* __restrict__ values,
                    A* __restrict__ gradient) {
  constexpr int N = Lanes::kCount, kTaps = Footprint<A, R, K>::kTaps;
  const Tile tile = tiling.Find(blockIdx.x);
  images += tile.item * s.images.item;
  values += tile.item * s.values.item;
  gradient += tile.item * s.coords.item;
  Point<A, R> points[kPoints];
#pragma unroll
  for (int i = 0; i < kPoints; ++i) points[i].Read(s, tiling, tile, lanes.Cell(i), coords);
  const A constant = fill ? s.SlopeFill(Load(fill)) : 0;
#pragma unroll
  for (int i = 0; i < kPoints; ++i) {
    Footprint<A, R, K> footprint;
    A slopes[R] = {};
    if (points[i].index >= 0 && points[i].Locate(s, footprint)) {
      A dots[kTaps] = {};
      lanes.ForEachChunk([&](int c) {
        A value[N], pixels[kTaps][N];
        lanes.Read(lanes.Pixel(values, points[i].index, s.values), c, s.values, value);
#pragma unroll
        for (int tap = 0; tap < kTaps; ++tap) {
#pragma unroll
          for (int k = 0; k < N; ++k) pixels[tap][k] = constant;
          if (footprint.Inside(tap))
            lanes.Read(lanes.Pixel(images, footprint.Pixel(s, tap), s.images), c, s.images, pixels[tap]);
        }
#pragma unroll
        for (int tap = 0; tap < kTaps; ++tap) {
#pragma unroll
          for (int k = 0; k < N; ++k) dots[tap] += value[k] * pixels[tap][k];
        }
      });
#pragma unroll
      for (int axis = 0; axis < R; ++axis)
        slopes[axis] = Slope<R, K>(s, footprint.t, axis, [&](int tap) { return dots[tap]; });
    }
    for (int step = 1; step < 1 << lanes.log(); step *= 2) {
#pragma unroll
      for (int axis = 0; axis < R; ++axis) slopes[axis] += __shfl_xor_sync(kAllLanes, slopes[axis], step);
    }
    if (points[i].index < 0 || lanes.lane() != 0) continue;
#pragma unroll
    for (int axis = 0; axis < R; ++axis)
      gradient[points[i].index * s.coords.pixel + s.component[axis] * s.coords.channel] = slopes[axis];
  }
}

template <class T, class A = Acc<T>>
Status Run(const Device& device, const SampleParams& p, const T* images, const A* coords, const T* fill,
           const T* values, A* gradient) {
  return DispatchLanes(p, images, values, [&](auto rank, auto taps, auto lanes, auto points) {
    const Tiling tiling = TilePoints(p, lanes.log(), points);
    const auto kernel = CoordGradKernel<T, decltype(rank)::value, decltype(taps)::value, decltype(lanes),
                                        decltype(points)::value>;
    return Launch(device, kernel, tiling.count(), 0, Sampler<A>(p), tiling, lanes, images, coords, fill,
                  values, gradient);
  });
}

}  // namespace

Status CoordGrad(const Device& device, const SampleParams& p, const void* images, const void* coords,
                 const void* fill, const void* values, void* gradient) {
  if (p.taps() == 1) return Zero(device, gradient, p.batch * p.points * p.rank * SizeOf(AccType(p.dtype)));
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    return Run(device, p, static_cast<const T*>(images), static_cast<const Acc<T>*>(coords),
               static_cast<const T*>(fill), static_cast<const T*>(values), static_cast<Acc<T>*>(gradient));
  });
}

}  // namespace warp_ops::cuda
