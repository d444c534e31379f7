// Where a GPU functor runs.
#ifndef CC_COMMON_CUDA_DEVICE_H_
#define CC_COMMON_CUDA_DEVICE_H_

#include "cc/common/dtype.h"
#include "cc/common/methods.h"

namespace warp_ops::cuda {

// The most that kernels may use of what the GPU has. The sweep lowers these to those of smaller GPUs.
struct Limits {
  int shared_bytes = INT32_MAX;  // For one block.
  int cache_bytes = INT32_MAX;
  bool tensor_cores = true;  // Those of sm_80 and later.
};

// The stream's context must be current. Nothing about a device is cached.
struct Device {
  void* stream = nullptr;
  // Whether results must be the same, bit for bit, on every run.
  bool deterministic = false;
  // Whether a matrix product may round its float32 operands to TF32. It must not affect scratch memory.
  bool tf32 = false;
  Limits limits = {};
  Trial* trial = nullptr;
};

Status CastTensor(const Device& device, int64_t count, DType from, const void* in, DType to, void* out);

}  // namespace warp_ops::cuda

#endif  // CC_COMMON_CUDA_DEVICE_H_
