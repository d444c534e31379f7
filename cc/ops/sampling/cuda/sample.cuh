// The ways to sample, which sample.cu and coord_grad.cu choose among.
#ifndef CC_OPS_SAMPLING_CUDA_SAMPLE_CUH_
#define CC_OPS_SAMPLING_CUDA_SAMPLE_CUH_

#include "cc/common/cuda/lookahead.cuh"
#include "cc/common/cuda/points.cuh"
#include "cc/ops/sampling/sampling.h"
#include "cc/ops/sampling/tuning.h"

namespace warp_ops::cuda {

// An image of few channels that is warped to its own size is usually read whole.
inline Lookaheads LookAhead(const Device& device, const SampleParams& p, Input images, Input coords,
                            int64_t blocks) {
  const int distance = LookaheadDistance(device);
  const bool coords_in_order =
      !p.shared_coords && (p.source == Source::kPoints || (p.source == Source::kFlow && !p.channels_first));
  const bool images_in_order =
      p.rank == 2 && p.channels <= 3 && !p.channels_first && p.grid[1] == p.size[0] && p.grid[2] == p.size[1];
  return {
      {coords, coords_in_order * p.batch * p.points * p.rank * SizeOf(AccType(p.dtype)), blocks, distance},
      {images, images_in_order * p.batch * p.pixels * p.channels * SizeOf(p.dtype), blocks,
       distance / kImageLeadDivisor}};
}

template <class F>
Status DispatchNarrowFloat(DType dtype, const F& f) {
  return dtype == DType::kFloat16 ? f(Half{}) : dtype == DType::kBFloat16 ? f(BFloat16{}) : f(float{});
}

// What a point's result holds besides its pixels.
template <class A, int R, int K>
WARP_DEVICE A ConstantPart(const Sampler<A>& s, const Footprint<A, R, K>& footprint, bool found, A constant) {
  if (!found) return s.Missing(constant);
  A padding = 0;
#pragma unroll
  for (int tap = 0; tap < Power(K, R); ++tap) padding += footprint.Inside(tap) ? 0 : footprint.Weight(s, tap);
  return s.PaddingTerm(padding, constant);
}

// Stored one by one, a pixel's channels would each be a partial write of every sector of the cache. Here
// four lanes with adjacent pixels, from an aligned address, store three channels as three packs of four.
template <int N, class T>
WARP_DEVICE void StorePacked(bool present, T* to, const float (&own)[N]) {
  if constexpr (N == 3) {
    const int skip = threadIdx.x % 4;
    float four[4];
    FourFromThrees(own, skip, four);
    if (present && skip < 3) Store(to + skip, four);
  } else {
    if (present) Store(to, own);
  }
}

// Whether the kernels that read a footprint row by row serve a call: 2-D images of few adjacent channels,
// with four taps along an axis, or of uint8.
inline bool ReadsRows(const SampleParams& p) {
  const bool types =
      p.dtype == DType::kUInt8 || (IsFloat(p.dtype) && p.dtype != DType::kFloat64 && p.taps() == 16);
  return types && p.rank == 2 && p.channels > 0 && p.channels <= (p.channels_first ? 1 : kTileChannels) &&
         HasSmallItems(p);
}

Status SampleByRows(const Device&, const SampleParams&, const SampleTensors&);
Status CoordGradByRows(const Device&, const SampleParams&, const CoordGradTensors&);

Status SampleFlat(const Device&, const SampleParams&, const SampleTensors&);
Status SampleSinglePoints(const Device&, const SampleParams&, const SampleTensors&);

// Any type, layout and fill. With `only_border` it writes only the points that read the constant.
Status SampleAny(const Device&, const SampleParams&, const SampleTensors&, bool only_border);

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SAMPLING_CUDA_SAMPLE_CUH_
