// Chooses Sample's method, and holds two of them. In the usual one, a thread takes a few points if the pixels
// have few channels, and otherwise a group of lanes shares each point's channels. Nearest sampling only
// copies.
#include "cc/ops/sampling/cuda/sample.cuh"

namespace warp_ops::cuda {
namespace {

template <class T, int R, int K, class Lanes, int kPoints, class A = Acc<T>, class I = typename Lanes::Index>
__global__ void __launch_bounds__(kThreads, kSampleBlocks<Power(K, R)>)
    SampleKernel(const Sampler<A> s, const Tiling<I> tiling, const Lanes lanes, const T* __restrict__ images,
                 const A* __restrict__ coords, const T* __restrict__ fill, T* __restrict__ values,
                 const Lookaheads ahead) {
  constexpr int N = Lanes::kCount, kTaps = Power(K, R);
  ahead.Fetch();
  const A constant = fill ? Load(fill) : 0;
  const Points<A, R, K, I, kPoints> points(s, tiling, blockIdx.x, lanes.group(), coords);
  images += points.item() * s.images.item;
  values += points.item() * s.values.item;
  // Interleaved images are limited by memory, and are up to 7% slower with opaque pointers.
  if constexpr (!Lanes::kInterleaved || R == 3) {
    images = Opaque(images);
    values = Opaque(values);
  }
  A start[kPoints] = {};
  if (constant != 0 || s.boundary != Boundary::kConstant) {
#pragma unroll
    for (int i = 0; i < kPoints; ++i)
      start[i] = ConstantPart(s, points.footprint[i], points.found(i), constant);
  }
  // Where instructions are the limit, a CUDA warp that is clear of the border saves a test a tap.
  constexpr bool kSkipsTests = Lanes::kVector || (Lanes::kWholePixel && (R == 3 || sizeof(T) == 2));
  const bool all_inside = kSkipsTests && __all_sync(kAllLanes, points.AllInside());
  // No branch parts the taps, so the loads of all its points are in flight together.
  lanes.ForEachChunk([&](int c) {
    A sums[kPoints][N];
    const auto sum_taps = [&](bool inside) {
#pragma unroll
      for (int i = 0; i < kPoints; ++i) {
        const Footprint<A, R, K>& footprint = points.footprint[i];
#pragma unroll
        for (int k = 0; k < N; ++k) sums[i][k] = start[i];
#pragma unroll
        for (int tap = 0; tap < kTaps; ++tap) {
          A pixel[N];
          lanes.Read(inside || footprint.Inside(tap), images, s.images, footprint.template Pixel<I>(s, tap),
                     c, pixel);
          AddScaled(footprint.Weight(s, tap), pixel, sums[i]);
        }
      }
    };
    if (all_inside) {
      sum_taps(true);
    } else {
      sum_taps(false);
    }
    if constexpr (Lanes::kInterleaved) {
      if (s.grid[2] % 4 == 0 && reinterpret_cast<uintptr_t>(values) % (4 * sizeof(T)) == 0) {
#pragma unroll
        for (int i = 0; i < kPoints; ++i)
          StorePacked(points.present(i), values + points.index(i) * N, sums[i]);
        return;
      }
    }
#pragma unroll
    for (int i = 0; i < kPoints; ++i) {
      if (points.present(i)) lanes.Write(values, s.values, points.index(i), c, sums[i]);
    }
  });
}

using CopyLanes = Lanes<Access::kStrided, 4, int64_t>;

// Nearest sampling copies bits, so that it is exact for every type.
template <class U, class A, int R>
__global__ void __launch_bounds__(kThreads)
    NearestKernel(const Sampler<A> s, const Tiling<int64_t> tiling, const CopyLanes lanes,
                  const U* __restrict__ images, const A* __restrict__ coords, const U* __restrict__ fill,
                  U missing, U* __restrict__ values) {
  const Points<A, R, 1, int64_t> point(s, tiling, blockIdx.x, lanes.group(), coords);
  if (!point.present(0)) return;
  const bool found = point.found(0);
  if (fill && !found) missing = *fill;
  const bool own_fills = s.fill_per_channel && !found;
  images += point.item() * s.images.item;
  values += point.item() * s.values.item;
  const int64_t pixel = point.footprint[0].Pixel(s, 0);
  lanes.ForEachChunk([&](int c) {
    U bits[CopyLanes::kCount];
#pragma unroll
    for (int i = 0; i < CopyLanes::kCount; ++i)
      bits[i] = found && lanes.Has(c, i) ? *lanes.At(images, s.images, pixel, c, i) : missing;
#pragma unroll
    for (int i = 0; i < CopyLanes::kCount; ++i) {
      if (lanes.Has(c, i))
        *lanes.At(values, s.values, point.index(0), c, i) =
            own_fills ? fill[c + (i << lanes.log())] : bits[i];
    }
  });
}

template <class U, class A>
Status RunNearest(const Device& device, const SampleParams& p, const void* images, const void* coords,
                  const void* fill, void* values) {
  const CopyLanes lanes(p);
  const auto tiling = TilePoints(p, lanes);
  const bool constant = p.boundary == Boundary::kConstant;
  const auto kernel = p.rank == 1   ? NearestKernel<U, A, 1>
                      : p.rank == 2 ? NearestKernel<U, A, 2>
                                    : NearestKernel<U, A, 3>;
  return Launch(device, kernel, tiling.count(), 0, Sampler<A>(p), tiling, lanes,
                static_cast<const U*>(images), static_cast<const A*>(coords),
                constant ? static_cast<const U*>(fill) : nullptr, static_cast<U>(p.MissingBits()),
                static_cast<U*>(values));
}

Status SampleByLanes(const Device& device, const SampleParams& p, const SampleTensors& t) {
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    const T* images = static_cast<const T*>(t.images);
    T* values = static_cast<T*>(t.values);
    return DispatchLanes(p, images, values, [&](auto rank, auto taps, auto lanes, auto points) {
      const auto tiling = TilePoints(p, lanes, points);
      const auto kernel = SampleKernel<T, decltype(rank)::value, decltype(taps)::value, decltype(lanes),
                                       decltype(points)::value>;
      return Launch(device, kernel, tiling.count(), 0, Sampler<Acc<T>>(p), tiling, lanes, images,
                    static_cast<const Acc<T>*>(t.coords), static_cast<const T*>(t.fill), values,
                    LookAhead(device, p, t.images, t.coords, tiling.count()));
    });
  });
}

enum class Method { kCopies, kRows, kFlat, kSinglePoints, kLanes, kAnyType };

Method Choose(const Device& device, const SampleParams& p) {
  const bool weighs = p.taps() > 1, linear = IsFloat(p.dtype) && p.dtype != DType::kFloat64 &&
                                             p.interpolation == Interpolation::kLinear;
  const bool fills_no_vector =
      p.channels > 4 && p.channels % 4 != 0 && p.channels * SizeOf(p.dtype) <= kMostFlatBytes;
  return FirstOf<Method>(
      device,
      {{Method::kCopies, "sample: copies", !weighs},
       {Method::kRows, "sample: rows of taps", weighs && ReadsRows(p)},
       {Method::kFlat, "sample: flat pixels", linear && p.rank == 2 && !p.channels_first && HasSmallItems(p),
        fills_no_vector && !HasFewPoints(p)},
       {Method::kSinglePoints, "sample: single points",
        linear && p.channels == 1 && p.source == Source::kPoints && p.pixels > 0, HasFewPoints(p)},
       {Method::kLanes, "sample: lanes", weighs && IsFloat(p.dtype)},
       {Method::kAnyType, "sample: any type", weighs}});
}

}  // namespace

Status Sample(const Device& device, const SampleParams& p, const SampleTensors& t, Scratch& scratch) {
  if (scratch.measuring()) return {};
  const Method method = Choose(device, p);
  if (method == Method::kCopies) {
    if (p.dtype == DType::kFloat64)
      return RunNearest<uint64_t, double>(device, p, t.images, t.coords, t.fill, t.values);
    return DispatchBits(SizeOf(p.dtype), [&](auto zero) {
      return RunNearest<decltype(zero), float>(device, p, t.images, t.coords, t.fill, t.values);
    });
  }
  if (method == Method::kRows) return SampleByRows(device, p, t);
  if (method == Method::kAnyType) return SampleAny(device, p, t, false);
  const auto run = method == Method::kLanes  ? SampleByLanes
                   : method == Method::kFlat ? SampleFlat
                                             : SampleSinglePoints;
  WARP_RETURN_IF_ERROR(run(device, p, t));
  // That took the first channel's fill for all.
  return p.fill_per_channel ? SampleAny(device, p, t, true) : Status{};
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(SampleFunctor, Sample)
