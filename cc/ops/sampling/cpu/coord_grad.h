// CoordGrad's work on one block, which SampleGrad also does.
#ifndef CC_OPS_SAMPLING_CPU_COORD_GRAD_H_
#define CC_OPS_SAMPLING_CPU_COORD_GRAD_H_

#include "cc/common/cpu/point_block.h"
#include "cc/ops/sampling/sampling.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

// Writes the gradient of a block's points, using its table.
void WriteCoordGrad(PointBlock<float>& block, const CoordGradTensors& tensors);
void WriteCoordGrad(PointBlock<double>& block, const CoordGradTensors& tensors);

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_OPS_SAMPLING_CPU_COORD_GRAD_H_
