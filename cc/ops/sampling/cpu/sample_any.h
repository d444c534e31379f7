// Sample of integer images, or with a fill for each channel.
#ifndef CC_OPS_SAMPLING_CPU_SAMPLE_ANY_H_
#define CC_OPS_SAMPLING_CPU_SAMPLE_ANY_H_

#include "cc/common/cpu/target.h"
#include "cc/ops/sampling/sampling.h"

namespace warp_ops::cpu::WARP_ISA {

// For every interpolation but nearest.
Status SampleAny(const Device&, const SampleParams&, const SampleTensors&, Scratch&);

}  // namespace warp_ops::cpu::WARP_ISA

#endif  // CC_OPS_SAMPLING_CPU_SAMPLE_ANY_H_
