// SSIM and local NCC, as the separable filter of filter.cuh, or by the walk of measure_walk.cuh.
#include "cc/ops/similarity/cuda/filter.cuh"
#include "cc/ops/similarity/cuda/measure_walk.cuh"

WARP_BEGIN_DEVICE

bool Walks(const Device& device, const MeasureParams& p) {
  return FirstOf<bool>(device, {{true, "measure: walk", FitsWalk(p)}, {false, "measure: filter"}});
}

Status MeasureMap(const Device& device, const MeasureParams& p, const MeasureTensors& t, Scratch& scratch) {
  if (Walks(device, p)) return scratch.measuring() ? Status{} : RunWalk<false>(device, p, t, nullptr, t.map);
  return DispatchAcc(p.dtype, [&](auto zero) { return MeasureAs<decltype(zero)>(device, p, t, scratch); });
}

Status MeasureGrad(const Device& device, const MeasureParams& p, const MeasureGradTensors& t,
                   Scratch& scratch) {
  if (Walks(device, p))
    return scratch.measuring() ? Status{} : RunWalk<true>(device, p, t, t.upstream, t.to_b);
  return DispatchAcc(p.dtype,
                     [&](auto zero) { return MeasureGradAs<decltype(zero)>(device, p, t, scratch); });
}

WARP_END_DEVICE

WARP_GPU_FUNCTOR(MeasureFunctor, MeasureMap)
WARP_GPU_FUNCTOR(MeasureGradFunctor, MeasureGrad)
