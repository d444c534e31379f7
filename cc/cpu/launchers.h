// The CPU's launchers, which run the best instruction set's kernels.
#ifndef CC_CPU_LAUNCHERS_H_
#define CC_CPU_LAUNCHERS_H_

#include "cc/core/lookup.h"
#include "cc/core/pad.h"
#include "cc/core/resize.h"
#include "cc/core/sampling.h"
#include "cc/cpu/device.h"

namespace warp_ops::cpu {

#include "cc/core/launchers.inc"

// Padding moves memory, so the baseline instruction set serves every machine.
Status Pad(const Device&, const PadParams&, const void* in, const void* constant, void* out);

namespace baseline {
#include "cc/core/launchers.inc"
}
namespace avx2 {
#include "cc/core/launchers.inc"
}
namespace avx512 {
#include "cc/core/launchers.inc"
}

}  // namespace warp_ops::cpu

#endif  // CC_CPU_LAUNCHERS_H_
