// Hands the registry's ops to TensorFlow.
#ifndef CC_RUNTIME_REGISTER_H_
#define CC_RUNTIME_REGISTER_H_

namespace warp_ops {

// Registers the definitions and the kernels of our own ops, or of Addons'. Returns true.
bool RegisterWithTensorFlow(bool addons);

}  // namespace warp_ops

#endif  // CC_RUNTIME_REGISTER_H_
