#include "cc/common/cpu/device.h"
#include "cc/ops/stereo/rows.h"

WARP_SPECIALIZE_FUNCTOR(StereoLookupFunctor, warp_ops::cpu::Device, StereoLookup<cpu::Device>, StereoLookup)
WARP_SPECIALIZE_FUNCTOR(StereoScatterFunctor, warp_ops::cpu::Device, StereoScatter<cpu::Device>,
                        StereoScatter)
