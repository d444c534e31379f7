// The sampling family on many planes, by way of its kernels for adjacent channels.
#ifndef CC_OPS_SAMPLING_CPU_SLABS_H_
#define CC_OPS_SAMPLING_CPU_SLABS_H_

#include "cc/common/cpu/target.h"
#include "cc/ops/sampling/sampling.h"
#include "cc/ops/sampling/tuning.h"

namespace warp_ops::cpu::WARP_ISA {

// The kernels, which hand NCHW images to RunInSlabs and are called back with each slab.
Status Sample(const Device&, const SampleParams&, const SampleTensors&, Scratch&);
Status Splat(const Device&, const SampleParams&, const SplatTensors&, Scratch&);
Status CoordGrad(const Device&, const SampleParams&, const CoordGradTensors&, Scratch&);
Status SampleGrad(const Device&, const SampleParams&, const SampleGradTensors&, Scratch&);

enum class SampleJob { kSample, kSplat, kCoordGrad, kSampleGrad };

// Those that a job's kernel takes. `out` is Sample's values, or the gradient in the images.
struct JobTensors {
  const void *images, *coords, *fill, *values;
  void *out, *to_coords;
};

// Whether RunInSlabs can take the place of a kernel, and is faster.
bool PrefersSlabs(const SampleParams&);
Status RunInSlabs(const Device&, const SampleParams&, SampleJob, const JobTensors&, Scratch&);

}  // namespace warp_ops::cpu::WARP_ISA

#endif  // CC_OPS_SAMPLING_CPU_SLABS_H_
