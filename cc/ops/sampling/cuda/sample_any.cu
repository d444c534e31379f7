// Sample of any type, with any fill. The type is chosen inside the kernel, once for each row of taps.
#include "cc/ops/sampling/cuda/sample.cuh"

namespace warp_ops::cuda {
namespace {

using AnyLanes = Lanes<Access::kStrided, 1, int64_t>;

template <class A, int R, int K>
__global__ void __launch_bounds__(kThreads)
    AnyKernel(WARP_PARAM Sampler<A> s, const Tiling<int64_t> tiling, const AnyLanes lanes,
              const SampleTensors t, bool only_border) {
  constexpr int kRows = Power(K, R - 1);
  const Points<A, R, K, int64_t> point(s, tiling, blockIdx.x, lanes.group(), static_cast<const A*>(t.coords));
  const bool inside = point.AllInside(), found = point.found(0);
  if (!point.present(0) || (only_border && inside)) return;
  const Footprint<A, R, K>& footprint = point.footprint[0];
  A across[K], padding = 0;
  int64_t columns[K];
#pragma unroll
  for (int k = 0; k < K; ++k) {
    across[k] = s.weight[R - 1].template At<K>(k, footprint.t[R - 1]);
    columns[k] = footprint.index[R - 1][k] * s.images.pixel;
  }
#pragma unroll 1
  for (int tap = 0; tap < kRows * K && found && !inside; ++tap)
    padding += footprint.Inside(tap) ? 0 : footprint.Weight(s, tap);
  lanes.ForEachChunk([&](int c) {
    A sum = 0;
    if (!inside) {
      const A fill = t.fill ? ReadElement<A>(ValueType(s), t.fill, s.fill_per_channel ? c : 0) : 0;
      sum = found ? s.PaddingTerm(padding, fill) : s.Missing(fill);
    }
#pragma unroll 1
    for (int row = 0; row < kRows && found; ++row) {
      A weight = 1, values[K];
      int64_t start = 0;
      int signs = 0;
#pragma unroll
      for (int axis = 0; axis < R - 1; ++axis) {
        const int index = footprint.Index(row * K, axis);
        signs |= index;
        start = (start + index) * s.size[axis + 1];
        weight *= s.weight[axis].template At<K>(footprint.Digit(row * K, axis), footprint.t[axis]);
      }
      if (signs < 0) continue;
      start = point.item() * s.images.item + start * s.images.pixel + c * s.images.channel;
      WithElement(ImageType(s), [&](auto zero) {
        const auto* from = static_cast<const decltype(zero)*>(t.images) + start;
#pragma unroll
        for (int k = 0; k < K; ++k) values[k] = ToSum<A>(columns[k] < 0 ? zero : from[columns[k]]);
      });
#pragma unroll
      for (int k = 0; k < K; ++k) sum += weight * across[k] * values[k];
    }
    WriteElement(ValueType(s), t.values,
                 point.item() * s.values.item + point.index(0) * s.values.pixel + c * s.values.channel,
                 s.truncates ? TowardZero(sum) : sum);
  });
}

}  // namespace

Status SampleAny(const Device& device, const SampleParams& p, const SampleTensors& t, bool only_border) {
  // Each lane takes several channels, which share the work of locating the point.
  AnyLanes lanes(p);
  lanes.log_lanes = Max(lanes.log_lanes - 2, 0);
  const auto tiling = TilePoints(p, lanes);
  return DispatchAcc(SumType(ValueType(p).dtype), [&](auto zero) {
    return DispatchFootprint(p, [&](auto rank, auto taps) -> Status {
      using A = decltype(zero);
      constexpr int R = decltype(rank)::value, K = decltype(taps)::value;
      if constexpr (K == 1) {
        return {"nearest sampling has no weights"};
      } else {
        return Launch(device, AnyKernel<A, R, K>, tiling.count(), 0, Sampler<A>(p), tiling, lanes, t,
                      only_border);
      }
    });
  });
}

}  // namespace warp_ops::cuda
