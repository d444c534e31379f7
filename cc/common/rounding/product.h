// TensorFlow's CPU kernels round each step of a position to float32. Where that decides which pixel is read,
// ours must do the same, though compilers would fuse a product with the sum that follows it.
#ifndef CC_COMMON_ROUNDING_PRODUCT_H_
#define CC_COMMON_ROUNDING_PRODUCT_H_

#include "cc/common/base.h"

namespace warp_ops {

// A product that is rounded on its own.
WARP_INLINE float RoundedProduct(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  const volatile float product = a * b;
  return product;
#endif
}

}  // namespace warp_ops

#endif  // CC_COMMON_ROUNDING_PRODUCT_H_
