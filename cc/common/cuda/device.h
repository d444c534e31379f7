// Where a GPU functor runs.
#ifndef CC_COMMON_CUDA_DEVICE_H_
#define CC_COMMON_CUDA_DEVICE_H_

namespace warp_ops::cuda {

// The stream's context must be current. Nothing about a device is cached.
struct Device {
  void* stream = nullptr;
  // Whether results must be the same, bit for bit, on every run.
  bool deterministic = false;
};

}  // namespace warp_ops::cuda

#endif  // CC_COMMON_CUDA_DEVICE_H_
