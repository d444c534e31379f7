// The pool of buffers, as an allocator for the CPU kernels' large tensors.
#ifndef CC_RUNTIME_HOST_POOL_H_
#define CC_RUNTIME_HOST_POOL_H_

#include "absl/status/status.h"
#include "tensorflow/core/framework/allocator.h"

namespace warp_ops {

// Sets `pool` to the process's, or to null if TF_WARP_OPS_CPU_POOL_MB is 0 or the device's allocator is not
// plain malloc. The others, such as oneDNN's, keep freed memory themselves.
absl::Status FindHostPool(tensorflow::Allocator* of_device, tensorflow::Allocator** pool);

}  // namespace warp_ops

#endif  // CC_RUNTIME_HOST_POOL_H_
