// A stable sort of indices by key, which lets a scatter meet the terms of each sum together and in a fixed
// order.
#ifndef CC_COMMON_CUDA_SORT_CUH_
#define CC_COMMON_CUDA_SORT_CUH_

#include "cc/common/cuda/launch.cuh"

namespace warp_ops::cuda {

class IndexSort {
 public:
  // Takes the memory to sort up to `most` indices, fewer than 2^31, by the low `bits` of their keys.
  Status Reserve(int64_t most, int bits, Scratch& scratch);

  // Sorts the first `count` entries of `keys` and `indices`, which afterwards point to the sorted ones.
  Status Sort(const Device& device, int64_t count);

  uint32_t *keys, *indices;

 private:
  uint32_t *spare_keys_, *spare_indices_;
  void* work_;
  size_t work_bytes_;
  int bits_;
};

}  // namespace warp_ops::cuda

#endif  // CC_COMMON_CUDA_SORT_CUH_
