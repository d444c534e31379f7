// Hands Addons' ops to TensorFlow. It is a library of its own, so that only tf_warp_ops.addons claims the
// names.
#include "cc/runtime/register.h"

[[maybe_unused]] static const bool kRegistered = warp_ops::RegisterWithTensorFlow(/*addons=*/true);
