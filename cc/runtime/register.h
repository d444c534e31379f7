// Hands the registry's ops to TensorFlow.
#ifndef CC_RUNTIME_REGISTER_H_
#define CC_RUNTIME_REGISTER_H_

#include <string>

namespace warp_ops {

// Registers the definitions and the kernels of our own ops, or of Addons'. Returns true.
bool RegisterWithTensorFlow(bool addons);

// Registers our kernels for TensorFlow's own ops, ahead of its own. Returns the names of the ops that were
// taken, with a space after each.
std::string ReplaceStockKernels(bool serves_gpus);

}  // namespace warp_ops

#endif  // CC_RUNTIME_REGISTER_H_
