// Blur and its adjoint, as the separable filter of filter.cuh.
#include "cc/ops/similarity/cuda/filter.cuh"

WARP_BEGIN_DEVICE

Status Blur(const Device& device, const BlurParams& p, const BlurTensors& t, Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) { return BlurAs<decltype(zero)>(device, p, t, scratch); });
}

WARP_END_DEVICE

WARP_GPU_FUNCTOR(BlurFunctor, Blur)
