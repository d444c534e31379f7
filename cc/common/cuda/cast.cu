// The GPU's CastTensor, for code that nvcc does not compile.
#include "cc/common/cuda/launch.cuh"

namespace warp_ops::cuda {

Status CastTensor(const Device& device, int64_t count, DType from, const void* in, DType to, void* out) {
  return CastEach(device, count, from, in, to, out);
}

}  // namespace warp_ops::cuda
