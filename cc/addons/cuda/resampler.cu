#include "cc/addons/resampler.h"
#include "cc/common/cuda/launch.cuh"

WARP_SPECIALIZE_FUNCTOR(ResamplerFunctor, warp_ops::cuda::Device, Resample<cuda::Device>, Resample)
WARP_SPECIALIZE_FUNCTOR(ResamplerGradFunctor, warp_ops::cuda::Device, ResampleGrad<cuda::Device>,
                        ResampleGrad)
