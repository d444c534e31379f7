// Blur and its adjoint, as the separable filter of tiles.h.
#include "cc/ops/similarity/cpu/tiles.h"

WARP_BEGIN_DEVICE

Status Blur(const Device& device, const BlurParams& p, const BlurTensors& t, Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) { return BlurAs<decltype(zero)>(device, p, t, scratch); });
}

WARP_END_DEVICE

WARP_CPU_FUNCTOR(BlurFunctor, Blur)
