// TensorFlow holds a copy of CUB too, whose symbols must not stand in for these.
#define CUB_WRAPPED_NAMESPACE warp_ops_cub
#define CCCL_DISABLE_NVTX

#include <cub/device/device_radix_sort.cuh>

#include "cc/common/cuda/sort.cuh"

namespace warp_ops::cuda {

using Buffer = warp_ops_cub::cub::DoubleBuffer<uint32_t>;
using RadixSort = warp_ops_cub::cub::DeviceRadixSort;

Status IndexSort::Reserve(int64_t most, int bits, Scratch& scratch) {
  bits_ = Clamp(bits, 1, 32);
  for (uint32_t** array : {&keys, &indices, &spare_keys_, &spare_indices_})
    *array = scratch.Take<uint32_t>(most);
  Buffer none;
  WARP_RETURN_IF_ERROR(
      Check(RadixSort::SortPairs(nullptr, work_bytes_, none, none, static_cast<int>(most), 0, bits_)));
  work_ = scratch.Take<char>(work_bytes_);
  return {};
}

Status IndexSort::Sort(const Device& device, int64_t count) {
  Buffer by(keys, spare_keys_), with(indices, spare_indices_);
  WARP_RETURN_IF_ERROR(Check(RadixSort::SortPairs(work_, work_bytes_, by, with, static_cast<int>(count), 0,
                                                  bits_, static_cast<cudaStream_t>(device.stream))));
  if (by.selector) std::swap(keys, spare_keys_);
  if (with.selector) std::swap(indices, spare_indices_);
  return {};
}

}  // namespace warp_ops::cuda
