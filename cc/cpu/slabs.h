// The sampling family on many planes, by way of its kernels for adjacent channels.
#ifndef CC_CPU_SLABS_H_
#define CC_CPU_SLABS_H_

#include "cc/cpu/target.h"

namespace warp_ops::cpu::WARP_ISA {

enum class SampleJob { kSample, kSplat, kCoordGrad, kSampleGrad };

// Those that a job's launcher takes. `out` is Sample's values, or the gradient in the images.
struct SampleTensors {
  const void *images, *coords, *fill, *values;
  void *out, *to_coords;
};

// Whether RunInSlabs can take the place of a launcher, and is faster.
bool PrefersSlabs(const SampleParams&);
Status RunInSlabs(const Device&, const SampleParams&, SampleJob, const SampleTensors&, Scratch&);

}  // namespace warp_ops::cpu::WARP_ISA

#endif  // CC_CPU_SLABS_H_
