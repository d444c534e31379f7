// The functors' view of a GPU, with TensorFlow's global switches as they stand now.
#ifndef CC_RUNTIME_GPU_H_
#define CC_RUNTIME_GPU_H_

#include "cc/common/cuda/device.h"
#include "tensorflow/core/platform/tensor_float_32_utils.h"
#include "tensorflow/core/util/determinism.h"

namespace warp_ops {

inline cuda::Device GpuOn(void* stream) {
  return {stream, tensorflow::OpDeterminismRequired(), tensorflow::tensor_float_32_execution_enabled()};
}

}  // namespace warp_ops

#endif  // CC_RUNTIME_GPU_H_
