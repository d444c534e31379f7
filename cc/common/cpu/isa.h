// Chooses among the instruction sets that the CPU kernels are compiled for.
#ifndef CC_COMMON_CPU_ISA_H_
#define CC_COMMON_CPU_ISA_H_

#include "cc/common/base.h"

namespace warp_ops::cpu {

// The instruction sets that this machine runs, separated by spaces, best last.
std::string SupportedIsas();

// The one in use: the best, or that of TF_WARP_OPS_CPU_ISA. It is empty if the
// variable names one that the machine lacks, and every functor then fails.
std::string ActiveIsa();

// The position of the one in use among baseline, AVX2 and AVX-512. It throws if there is none.
int ActiveIsaLevel();

// The version of a kernel for the instruction set in use, given those that were compiled.
template <class Kernel, class... Wider>
Kernel* ForActiveIsa(Kernel* baseline, Wider*... wider) {
  Kernel* const versions[] = {baseline, wider...};
  return versions[ActiveIsaLevel()];
}

}  // namespace warp_ops::cpu

#endif  // CC_COMMON_CPU_ISA_H_
