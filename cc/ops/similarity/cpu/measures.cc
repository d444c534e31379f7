// SSIM and local NCC, as the separable filter of tiles.h.
#include "cc/ops/similarity/cpu/tiles.h"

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

WARP_CPU_FUNCTOR(MeasureFunctor, MeasureMap)
WARP_CPU_FUNCTOR(MeasureGradFunctor, MeasureGrad)
