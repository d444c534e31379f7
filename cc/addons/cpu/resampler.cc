#include "cc/addons/resampler.h"

#include "cc/common/cpu/device.h"

WARP_SPECIALIZE_FUNCTOR(ResamplerFunctor, warp_ops::cpu::Device, Resample<cpu::Device>, Resample)
WARP_SPECIALIZE_FUNCTOR(ResamplerGradFunctor, warp_ops::cpu::Device, ResampleGrad<cpu::Device>, ResampleGrad)
