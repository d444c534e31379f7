// The ways to splat, which splat.cu chooses among.
#ifndef CC_OPS_SAMPLING_CUDA_SPLAT_CUH_
#define CC_OPS_SAMPLING_CUDA_SPLAT_CUH_

#include "cc/common/cuda/points.cuh"
#include "cc/common/cuda/sums.cuh"
#include "cc/ops/sampling/sampling.h"
#include "cc/ops/sampling/tuning.h"

namespace warp_ops::cuda {

// For each pixel, the terms that add to it. A pixel with more than `capacity`
// overflows: its list is ignored, and atomics sum it instead.
template <class A>
struct Bins {
  struct alignas(2 * sizeof(A)) Entry {
    int term;  // One tap of one point of the batch element: point << log_taps | tap.
    A weight;
  };
  int* any_overflow;  // Null when there are no bins, and atomics sum every pixel.
  int* counts;
  Entry* entries;  // [capacity / 4][pixels][4], so that the slots most used are dense in memory.
  A* dots;         // [batch][terms]: a point's value times its tap's pixel. Null unless CoordGrad is fused.
  int64_t pixels, terms;
  int capacity, log_taps;

  WARP_DEVICE Entry* Slot(int64_t pixel, int slot) const {
    return entries + ((slot / 4 * pixels + pixel) * 4 + slot % 4);
  }

  WARP_DEVICE bool NeedsAtomics() const { return any_overflow == nullptr || *any_overflow; }
  WARP_DEVICE bool NeedsAtomics(int64_t pixel) const {
    return any_overflow == nullptr || counts[pixel] > capacity;
  }
};

// Calls f(T{}) for a type whose sums are A. Choosing inside a kernel keeps the build short.
template <class A, class F>
WARP_DEVICE void WithType(DType dtype, const F& f) {
  if constexpr (std::is_same_v<A, float>) {
    if (dtype == DType::kFloat16) return f(Half{});
    if (dtype == DType::kBFloat16) return f(BFloat16{});
  }
  f(A{});
}

// The other arguments of a CoordGrad on the same points and values; none if `gradient` is null.
struct FusedCoordGrad {
  const void *images, *fill;
  void* gradient;
};

// Many channels: fills the bins, writes each pixel that fits its bin and the dots of its terms, and clears
// the sums of the others.
template <class T>
Status SplatThroughBins(const Device&, const SampleParams&, const T* values, const Acc<T>* coords,
                        const Bins<Acc<T>>&, const Sums<Acc<T>>&, const FusedCoordGrad&, T* images);

// Whether a block has room for the partial dots of bins so large.
bool BinsFindDots(const SampleParams&, int capacity);

// One pass over the sums of the pixels that overflow their bins, which also writes their dots.
template <class A>
Status SplatOverflow(const Device&, const SampleParams&, const void* values, const A* coords, const Bins<A>&,
                     const Sums<A>&, Pass, const FusedCoordGrad&);

Status CoordGrad(const Device&, const SampleParams&, const CoordGradTensors&, Scratch&);

// Finishes CoordGrad from the dots of the bins.
template <class A>
Status CoordGradFromDots(const Device&, const SampleParams&, const void* values, const A* coords,
                         const A* dots, const FusedCoordGrad&);

// Few channels: linear, 2-D or 3-D, with small images. In 2-D, whole pixels can find the coordinate gradient
// on the way.
Status SplatThroughCells(const Device&, const SampleParams&, const void* values, const float* coords,
                         float* sums, const FusedCoordGrad&);

// The most channels that it takes in one pass on the current GPU.
int CellChannels(const Device&, const SampleParams&);

// The same for four taps along each axis, in 2-D.
Status SplatThroughCubicCells(const Device&, const SampleParams&, const void* values, const float* coords,
                              float* sums);

// One deterministic pass over the sums of either.
Status SplatExactly(const Device&, const SampleParams&, const void* values, const float* coords,
                    const Sums<float>&, Pass);

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SAMPLING_CUDA_SPLAT_CUH_
