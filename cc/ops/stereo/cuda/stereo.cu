#include "cc/common/cuda/launch.cuh"
#include "cc/ops/stereo/rows.h"

WARP_SPECIALIZE_FUNCTOR(StereoLookupFunctor, warp_ops::cuda::Device, StereoLookup<cuda::Device>, StereoLookup)
WARP_SPECIALIZE_FUNCTOR(StereoScatterFunctor, warp_ops::cuda::Device, StereoScatter<cuda::Device>,
                        StereoScatter)
