// The ways to splat, which splat.cu chooses among.
#ifndef CC_OPS_SAMPLING_CUDA_SPLAT_CUH_
#define CC_OPS_SAMPLING_CUDA_SPLAT_CUH_

#include "cc/common/cuda/points.cuh"
#include "cc/common/cuda/sums.cuh"
#include "cc/ops/sampling/sampling.h"
#include "cc/ops/sampling/tuning.h"

namespace warp_ops::cuda {

// Calls f(T{}) for a type whose sums are A. Choosing inside a kernel keeps the build short.
template <class A, class F>
WARP_DEVICE void WithType(DType dtype, const F& f) {
  if constexpr (std::is_same_v<A, float>) {
    if (dtype == DType::kFloat16) return f(Half{});
    if (dtype == DType::kBFloat16) return f(BFloat16{});
  }
  f(A{});
}

// The other arguments of a CoordGrad on the same points and values, if one is wanted.
struct FusedCoordGrad {
  bool wanted;
  const void *images, *fill;
  void* gradient;
};

// Calls add(pass) once for floating-point sums, and twice for exact ones.
template <class A, class F>
Status ForEachPass(const Sums<A>& sums, const F& add) {
  if (sums.exact()) WARP_RETURN_IF_ERROR(add(Pass::kMeasure));
  return add(sums.exact() ? Pass::kFixed : Pass::kFloat);
}

// For many channels. It needs a BinCapacity above zero, and for the coordinate gradient BinsFindDots.
Status SplatThroughBins(const Device&, const SampleParams&, const SplatTensors&, const FusedCoordGrad&,
                        Scratch&);
int BinCapacity(const SampleParams&);
bool BinsFindDots(const SampleParams&);

Status CoordGrad(const Device&, const SampleParams&, const CoordGradTensors&, Scratch&);

// For few channels and linear interpolation, in 2-D or 3-D. In 2-D it can find the coordinate gradient on the
// way, if one pass takes all the channels.
Status SplatThroughCells(const Device&, const SampleParams&, const void* values, const float* coords,
                         float* sums, const FusedCoordGrad&);

// The most channels that it takes in one pass on the current GPU.
int CellChannels(const Device&, const SampleParams&);

// The same for four taps along each axis, in 2-D.
Status SplatThroughCubicCells(const Device&, const SampleParams&, const void* values, const float* coords,
                              float* sums);

// One deterministic pass over the sums of either.
Status SplatExactly(const Device&, const SampleParams&, const void* values, const float* coords,
                    const Sums<float>&, Pass);

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SAMPLING_CUDA_SPLAT_CUH_
