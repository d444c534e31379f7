// SSIM and local NCC, as the separable filter of filter.cuh.
#include "cc/ops/similarity/cuda/filter.cuh"

WARP_BEGIN_DEVICE

Status MeasureMap(const Device& device, const MeasureParams& p, const MeasureTensors& t, Scratch& scratch) {
  return DispatchAcc(p.dtype, [&](auto zero) { return MeasureAs<decltype(zero)>(device, p, t, scratch); });
}

Status MeasureGrad(const Device& device, const MeasureParams& p, const MeasureGradTensors& t,
                   Scratch& scratch) {
  return DispatchAcc(p.dtype,
                     [&](auto zero) { return MeasureGradAs<decltype(zero)>(device, p, t, scratch); });
}

WARP_END_DEVICE

WARP_GPU_FUNCTOR(MeasureFunctor, MeasureMap)
WARP_GPU_FUNCTOR(MeasureGradFunctor, MeasureGrad)
