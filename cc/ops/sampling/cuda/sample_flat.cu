// Linear Sample for the two shapes that would leave the lanes of sample.cu idle or their accesses scattered.
//
// Pixels of a few channels that fill no vector are treated as flat. Each lane locates a point, and the CUDA
// warp then goes through its points' channels in the order of memory, fetching each point's place by
// shuffles:
//
//   5 channels    round 0: lanes 0 1 2 3 4 | 5 6 7 8 9 | ... | 30 31     round 1: lanes 0 1 2 | 3 ...
//                                point 0   | point 1   |     | point 6                point 6 | point 7
//
// One-channel images with a few points each get a thread a point, wherever a batch element ends.
#include "cc/ops/sampling/cuda/sample.cuh"

namespace warp_ops::cuda {
namespace {

template <class X>
WARP_DEVICE X FromLane(X own, uint32_t lane) {
  return __shfl_sync(kAllLanes, own, lane);
}

// The loads of kRounds rounds are in flight together. Rounds past the last repeat it.
template <class T, int kRounds>
__global__ void __launch_bounds__(kThreads, kFlatBlocks)
    FlatKernel(WARP_PARAM Sampler<float> s, const Tiling<uint32_t> tiling, const Divider channels,
               const T* __restrict__ images, const float* __restrict__ coords, const T* __restrict__ fill,
               T* __restrict__ values, const Lookaheads ahead) {
  ahead.Fetch();
  const Points<float, 2, 2, uint32_t, kFlatPoints> points(s, tiling, blockIdx.x, threadIdx.x, coords);
  images = Opaque(images + points.item() * s.images.item);
  values = Opaque(values + points.item() * s.values.item);
  const uint32_t depth = s.channels, pitch = s.size[1] * depth;
  bool plain = !s.derivative;
#pragma unroll
  for (const auto& footprint : points.footprint) plain &= footprint.IsContiguous();
  if (__all_sync(kAllLanes, plain)) {
#pragma unroll 1
    for (uint32_t first = 0; first < depth; first += kRounds) {
      float sums[kRounds][kFlatPoints];
#pragma unroll
      for (int k = 0; k < kRounds * kFlatPoints; ++k) {
        const auto& own = points.footprint[k % kFlatPoints];
        uint32_t lane = 32 * Min(first + k / kFlatPoints, depth - 1) + threadIdx.x % 32;
        const uint32_t c = channels.Split(lane), at = FromLane(own.Pixel<uint32_t>(s, 0) * depth, lane) + c;
        const float y = FromLane(own.t[0], lane), x = FromLane(own.t[1], lane);
        const auto row = [&](uint32_t left) {
          return (1 - x) * Load(images + left) + x * Load(images + (left + depth));
        };
        sums[k / kFlatPoints][k % kFlatPoints] = (1 - y) * row(at) + y * row(at + pitch);
      }
#pragma unroll
      for (int k = 0; k < kRounds * kFlatPoints; ++k) {
        uint32_t lane = 32 * Min(first + k / kFlatPoints, depth - 1) + threadIdx.x % 32;
        const uint32_t c = channels.Split(lane);
        values[FromLane(points.index(k % kFlatPoints) * depth, lane) + c] =
            Narrow<T>(sums[k / kFlatPoints][k % kFlatPoints]);
      }
    }
    return;
  }
  // At a border, each tap has a place and a weight of its own.
  constexpr uint32_t kNowhere = UINT32_MAX;
#pragma unroll
  for (int i = 0; i < kFlatPoints; ++i) {
    const auto& own = points.footprint[i];
    const float start = ConstantPart(s, own, points.found(i), fill ? Load(fill) : 0);
    const uint32_t place = points.present(i) ? points.index(i) * depth : kNowhere;
    uint32_t taps[4];
    float weights[4];
#pragma unroll
    for (int tap = 0; tap < 4; ++tap) {
      taps[tap] = own.Inside(tap) ? own.Pixel<uint32_t>(s, tap) * depth : kNowhere;
      weights[tap] = own.Weight(s, tap);
    }
#pragma unroll 3
    for (uint32_t round = 0; round < depth; ++round) {
      uint32_t lane = 32 * round + threadIdx.x % 32;
      const uint32_t c = channels.Split(lane), to = FromLane(place, lane);
      float sum = FromLane(start, lane);
#pragma unroll
      for (int tap = 0; tap < 4; ++tap) {
        const uint32_t at = FromLane(taps[tap], lane);
        sum += FromLane(weights[tap], lane) * Widen(LoadIf(at != kNowhere, images + (at + c), T{}));
      }
      if (to != kNowhere) values[to + c] = Narrow<T>(sum);
    }
  }
}

template <class T, int R>
struct SampleOnePoint {
  Sampler<float> s;
  Divider points;
  const T *images, *fill;
  const float* coords;
  T* values;

  WARP_DEVICE void operator()(int64_t index) const {
    int64_t item = index;
    const int64_t point = points.Split(item);
    const float* own = coords + item * s.coords_item + point * R;
    float x[R];
#pragma unroll
    for (int axis = 0; axis < R; ++axis)
      x[axis] = __ldg(own + s.component[axis]) * s.axis_scale[axis] + s.axis_offset[axis];
    const int origin[R] = {};
    Footprint<float, R, 2> footprint;
    const bool found = LocateLinear(s, x, origin, footprint);
    float sum = ConstantPart(s, footprint, found, fill ? Load(fill) : 0);
    if (found) {
      const T* image = images + item * s.images.item;
#pragma unroll
      for (int tap = 0; tap < 1 << R; ++tap) {
        sum += footprint.Weight(s, tap) *
               Widen(LoadIf(footprint.Inside(tap), image + footprint.Pixel(s, tap), T{}));
      }
    }
    values[index] = Narrow<T>(sum);
  }
};

}  // namespace

Status SampleFlat(const Device& device, const SampleParams& p, const SampleTensors& t) {
  const auto tiling = TilePoints(p, Lanes<Access::kPixel, 1, uint32_t>(p), kFlatPoints);
  const auto repeated = [&](int rounds) { return CeilDiv(p.channels, rounds) * rounds; };
  return DispatchNarrowFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    const auto kernel = repeated(kManyFlatRounds) <= repeated(kFewFlatRounds) ? FlatKernel<T, kManyFlatRounds>
                                                                              : FlatKernel<T, kFewFlatRounds>;
    return Launch(device, kernel, tiling.count(), 0, Sampler<float>(p), tiling, Divider(p.channels),
                  static_cast<const T*>(t.images), static_cast<const float*>(t.coords),
                  static_cast<const T*>(t.fill), static_cast<T*>(t.values),
                  LookAhead(device, p, t.images, t.coords, tiling.count()));
  });
}

Status SampleSinglePoints(const Device& device, const SampleParams& p, const SampleTensors& t) {
  return DispatchNarrowFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    return DispatchInt<1, 2, 3>(p.rank, [&](auto rank) {
      const SampleOnePoint<T, decltype(rank)::value> sample{Sampler<float>(p),
                                                            Divider(p.points),
                                                            static_cast<const T*>(t.images),
                                                            static_cast<const T*>(t.fill),
                                                            static_cast<const float*>(t.coords),
                                                            static_cast<T*>(t.values)};
      return ForEach(device, p.batch * p.points, sample);
    });
  });
}

}  // namespace warp_ops::cuda
