// What the files of the CPU's sampling kernels call in one another.
#ifndef CC_OPS_SAMPLING_CPU_KERNELS_H_
#define CC_OPS_SAMPLING_CPU_KERNELS_H_

#include "cc/common/cpu/point_block.h"
#include "cc/ops/sampling/sampling.h"
#include "cc/ops/sampling/tuning.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

// The kernels, which hand NCHW images to RunInSlabs and are called back with each slab.
Status Sample(const Device&, const SampleParams&, const SampleTensors&, Scratch&);
Status Splat(const Device&, const SampleParams&, const SplatTensors&, Scratch&);
Status CoordGrad(const Device&, const SampleParams&, const CoordGradTensors&, Scratch&);
Status SampleGrad(const Device&, const SampleParams&, const SampleGradTensors&, Scratch&);

// Sample of integer images, or with a fill for each channel, for every interpolation but nearest.
Status SampleAny(const Device&, const SampleParams&, const SampleTensors&, Scratch&);

// CoordGrad's work on one block, which SampleGrad also does. It overwrites the block's table.
void WriteCoordGrad(PointBlock<float>& block, const CoordGradTensors& tensors);
void WriteCoordGrad(PointBlock<double>& block, const CoordGradTensors& tensors);

enum class SampleJob { kSample, kSplat, kCoordGrad, kSampleGrad };

// Those that a job's kernel takes. `out` is Sample's values, or the gradient in the images.
struct JobTensors {
  const void *images, *coords, *fill, *values;
  void *out, *to_coords;
};

// Whether RunInSlabs takes the place of a kernel, or that reads the tensors as they are.
enum class Method { kSlabs, kInPlace };
Method Choose(const Device&, const SampleParams&);

Status RunInSlabs(const Device&, const SampleParams&, SampleJob, const JobTensors&, Scratch&);

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_OPS_SAMPLING_CPU_KERNELS_H_
