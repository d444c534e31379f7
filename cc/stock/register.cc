// Puts our kernels behind TensorFlow's own ops. It is a library of its own, which only tf_warp_ops.accelerate
// loads.
#include "cc/runtime/register.h"

// To be called once. Returns the names of the ops, with a space after each.
extern "C" const char* WarpOpsAccelerate(bool serves_gpus) {
  static const std::string names = warp_ops::ReplaceStockKernels(serves_gpus);
  return names.c_str();
}
