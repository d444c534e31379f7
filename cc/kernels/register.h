#ifndef CC_KERNELS_REGISTER_H_
#define CC_KERNELS_REGISTER_H_

namespace warp_ops {

// Registers the CPU and GPU kernels of our own ops, or of Addons'. Returns true.
bool RegisterKernels(bool addons);

}  // namespace warp_ops

#endif  // CC_KERNELS_REGISTER_H_
