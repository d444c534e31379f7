// Compiles the stereo kernels for the GPU.
#include "cc/common/cuda/launch.cuh"
#include "cc/ops/stereo/stereo.h"

template struct warp_ops::StereoLookupFunctor<warp_ops::cuda::Device>;
template struct warp_ops::StereoScatterFunctor<warp_ops::cuda::Device>;
