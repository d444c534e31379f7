// What the methods of WeightedGrad share.
#ifndef CC_OPS_WEIGHTED_CUDA_GRAD_CUH_
#define CC_OPS_WEIGHTED_CUDA_GRAD_CUH_

#include "cc/ops/weighted/cuda/teams.cuh"

namespace warp_ops::cuda {

// Some consecutive samples, and the order to take them in.
struct SampleList {
  int64_t first, count;
  const uint32_t* order = nullptr;  // Counted from `first`. Null for their own order.
  Divider samples, slices, points;
  int width;  // Of the pieces of a group, which consecutive blocks take.
  Divider pieces;

  SampleList() = default;
  SampleList(const WeightedParams& p, int64_t first_sample, int64_t sample_count, int piece_width)
      : first(first_sample),
        count(sample_count),
        samples(p.samples),
        slices(p.slices),
        points(p.points),
        width(piece_width),
        pieces(CeilDiv(p.group_channels, width)) {}

  // The parts of a sample's index.
  struct Place {
    uint32_t row, item, slice;
    int k;
  };

  template <class I>
  WARP_DEVICE Place Split(I index) const {
    const int k = static_cast<int>(samples.Split(index));
    const auto row = static_cast<uint32_t>(index), slice = static_cast<uint32_t>(slices.Split(index));
    points.Split(index);
    return {row, static_cast<uint32_t>(index), slice, k};
  }

  WARP_DEVICE Place Find(int64_t index) const {
    return first + count <= INT32_MAX ? Split(static_cast<uint32_t>(index)) : Split(index);
  }
};

// Writes the gradient of the images from a sorted list of all taps, deterministically.
Status SplatListedTaps(const Device&, const WeightedParams&, const WeightedGradTensors&, Scratch&);

// After atomics have written that gradient, sums its crowded rows again; see cc/common/crowds/crowds.cuh.
Status SumCrowdedRows(const Device&, const WeightedParams&, const WeightedGradTensors&, int merged, Scratch&);

}  // namespace warp_ops::cuda

#endif  // CC_OPS_WEIGHTED_CUDA_GRAD_CUH_
