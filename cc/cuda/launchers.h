// The GPU's launchers. This header needs neither CUDA nor nvcc.
#ifndef CC_CUDA_LAUNCHERS_H_
#define CC_CUDA_LAUNCHERS_H_

#include "cc/core/lookup.h"
#include "cc/core/pad.h"
#include "cc/core/resize.h"
#include "cc/core/sampling.h"
#include "cc/cuda/device.h"

namespace warp_ops::cuda {

#include "cc/core/launchers.inc"

Status Pad(const Device&, const PadParams&, const void* in, const void* constant, void* out);

// As in cc/cpu/device.h, for the functors of cc/core that for_each.cu lists.
template <class F>
Status ForEach(const Device&, int64_t count, const F& f);
template <class F>
Status ForEachRow(const Device&, int64_t count, int64_t width, const F& f);

}  // namespace warp_ops::cuda

#endif  // CC_CUDA_LAUNCHERS_H_
