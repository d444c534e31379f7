// Sample: a thread a point for few channels, a group of lanes a point for many.
#include "cc/cuda/points.cuh"

namespace warp_ops::cuda {
namespace {

template <class T, int R, int K, class Lanes, int kPoints, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads)
    SampleKernel(const Sampler<A> s, const Tiling tiling, const Lanes lanes, const T* __restrict__ images,
                 const A* __restrict__ coords, const T* __restrict__ fill, T* __restrict__ values) {
  constexpr int N = Lanes::kCount, kTaps = Footprint<A, R, K>::kTaps;
  const Tile tile = tiling.Find(blockIdx.x);
  images += tile.item * s.images.item;
  values += tile.item * s.values.item;
  Point<A, R> points[kPoints];
#pragma unroll
  for (int i = 0; i < kPoints; ++i) points[i].Read(s, tiling, tile, lanes.Cell(i), coords);
  const A constant = fill ? Load(fill) : 0;
#pragma unroll
  for (int i = 0; i < kPoints; ++i) {
    if (points[i].index < 0) continue;
    Footprint<A, R, K> footprint;
    const bool found = points[i].Locate(s, footprint);
    A start = found ? 0 : s.Missing(constant);
    if (found && constant != 0) {
      A padding = 0;
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap) padding += footprint.Inside(tap) ? 0 : footprint.Weight(s, tap);
      start = s.PaddingTerm(padding, constant);
    }
    lanes.ForEachChunk([&](int c) {
      A sums[N];
#pragma unroll
      for (int k = 0; k < N; ++k) sums[k] = start;
      if (found) {
        A pixels[kTaps][N] = {};
#pragma unroll
        for (int tap = 0; tap < kTaps; ++tap) {
          if (footprint.Inside(tap))
            lanes.Read(lanes.Pixel(images, footprint.Pixel(s, tap), s.images), c, s.images, pixels[tap]);
        }
#pragma unroll
        for (int tap = 0; tap < kTaps; ++tap) AddScaled(footprint.Weight(s, tap), pixels[tap], sums);
      }
      lanes.Write(lanes.Pixel(values, points[i].index, s.values), c, s.values, sums);
    });
  }
}

using CopyLanes = Lanes<Access::kStrided, 4>;

// Nearest sampling copies bits, so that it is exact for every type.
template <class U, class A, int R>
__global__ void __launch_bounds__(kThreads)
    NearestKernel(const Sampler<A> s, const Tiling tiling, const CopyLanes lanes,
                  const U* __restrict__ images, const A* __restrict__ coords, const U* __restrict__ fill,
                  U missing, U* __restrict__ values) {
  const Tile tile = tiling.Find(blockIdx.x);
  Point<A, R> point;
  point.Read(s, tiling, tile, lanes.Cell(0), coords);
  if (point.index < 0) return;
  Footprint<A, R, 1> footprint;
  const bool found = point.Locate(s, footprint);
  if (fill && !found) missing = *fill;
  const U* from =
      lanes.Pixel(images + tile.item * s.images.item, found ? footprint.Pixel(s, 0) : 0, s.images);
  U* to = lanes.Pixel(values + tile.item * s.values.item, point.index, s.values);
  lanes.ForEachChunk([&](int c) {
    U bits[CopyLanes::kCount];
#pragma unroll
    for (int i = 0; i < CopyLanes::kCount; ++i)
      bits[i] = found && lanes.Has(c, i) ? from[lanes.Offset(c, i, s.images)] : missing;
#pragma unroll
    for (int i = 0; i < CopyLanes::kCount; ++i) {
      if (lanes.Has(c, i)) to[lanes.Offset(c, i, s.values)] = bits[i];
    }
  });
}

template <class U, class A>
Status RunNearest(const Device& device, const SampleParams& p, const void* images, const void* coords,
                  const void* fill, void* values) {
  const CopyLanes lanes(p);
  const Tiling tiling = TilePoints(p, lanes.log());
  const bool constant = p.boundary == Boundary::kConstant;
  const auto kernel = p.rank == 1   ? NearestKernel<U, A, 1>
                      : p.rank == 2 ? NearestKernel<U, A, 2>
                                    : NearestKernel<U, A, 3>;
  return Launch(device, kernel, tiling.count(), 0, Sampler<A>(p), tiling, lanes,
                static_cast<const U*>(images), static_cast<const A*>(coords),
                constant ? static_cast<const U*>(fill) : nullptr, static_cast<U>(p.MissingBits()),
                static_cast<U*>(values));
}

template <class T>
Status RunSample(const Device& device, const SampleParams& p, const T* images, const Acc<T>* coords,
                 const T* fill, T* values) {
  return DispatchLanes(p, images, values, [&](auto rank, auto taps, auto lanes, auto points) {
    const Tiling tiling = TilePoints(p, lanes.log(), points);
    const auto kernel = SampleKernel<T, decltype(rank)::value, decltype(taps)::value, decltype(lanes),
                                     decltype(points)::value>;
    return Launch(device, kernel, tiling.count(), 0, Sampler<Acc<T>>(p), tiling, lanes, images, coords, fill,
                  values);
  });
}

}  // namespace

Status Sample(const Device& device, const SampleParams& p, const void* images, const void* coords,
              const void* fill, void* values) {
  if (p.taps() == 1) {
    if (p.dtype == DType::kFloat64)
      return RunNearest<uint64_t, double>(device, p, images, coords, fill, values);
    return DispatchBits(SizeOf(p.dtype), [&](auto zero) {
      return RunNearest<decltype(zero), float>(device, p, images, coords, fill, values);
    });
  }
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    return RunSample(device, p, static_cast<const T*>(images), static_cast<const Acc<T>*>(coords),
                     static_cast<const T*>(fill), static_cast<T*>(values));
  });
}

}  // namespace warp_ops::cuda
