// The CPU's ways to resize besides that of resize.cc. They take any type, by converting short runs of it.
#ifndef CC_OPS_RESIZE_CPU_RESIZE_H_
#define CC_OPS_RESIZE_CPU_RESIZE_H_

#include "cc/common/cpu/target.h"
#include "cc/ops/resize/tables.h"
#include "cc/ops/resize/tuning.h"

namespace warp_ops::cpu::WARP_ISA {

// These are compiled for each instruction set rather than run by ForEach, so that all steps round alike.
void SetTotals(const Device&, const ResizeFilters&);
template <class A>
void Fill(const Device&, const ResizeTables<A>&);

// One axis at a time, for long sums.
Status ResizeByPasses(const Device&, const ResizeFilters&, const ResizeTensors&, Scratch&);

// Whether only the last axis changes, in rows too few or too long to repay a table; and the kernel for that.
bool IsSignals(const ResizeFilters&);
Status ResizeSignals(const Device&, const ResizeFilters&, const ResizeTensors&, Scratch&);

}  // namespace warp_ops::cpu::WARP_ISA

#endif  // CC_OPS_RESIZE_CPU_RESIZE_H_
