// The three ways to splat, which splat.cu chooses among.
#ifndef CC_CUDA_SPLAT_CUH_
#define CC_CUDA_SPLAT_CUH_

#include "cc/cuda/points.cuh"
#include "cc/cuda/sums.cuh"

namespace warp_ops::cuda {

// For each pixel, the points that add to it. A pixel with more than `capacity`
// is crowded: its list is ignored, and atomics sum it instead.
template <class A>
struct Bins {
  struct alignas(2 * sizeof(A)) Entry {
    int point;
    A weight;
  };
  int* any_crowded;  // Null when there are no bins, and atomics sum every pixel.
  int* counts;
  Entry* entries;
  int capacity;

  WARP_DEVICE bool NeedsAtomics() const { return any_crowded == nullptr || *any_crowded; }
  WARP_DEVICE bool NeedsAtomics(int64_t pixel) const {
    return any_crowded == nullptr || counts[pixel] > capacity;
  }
};

// Many channels: fills the bins, writes each pixel that fits its bin, and clears the sums of the others.
template <class T>
Status SplatThroughBins(const Device&, const SampleParams&, const T* values, const Acc<T>* coords,
                        const Bins<Acc<T>>&, const Sums<Acc<T>>&, T* images);

// Few channels: adds to zeroed sums through shared memory. Linear, 2-D or 3-D.
template <class T>
Status SplatThroughTiles(const Device&, const SampleParams&, const T* values, const float* coords,
                         float* sums);

}  // namespace warp_ops::cuda

#endif  // CC_CUDA_SPLAT_CUH_
