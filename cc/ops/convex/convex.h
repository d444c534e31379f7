// RAFT's convex upsampling. A coarse pixel becomes factor x factor fine ones, each a mix of its 3 x 3
// neighbours by a softmax of nine logits. The mask of logits is by far the largest tensor, so the softmax is
// never stored. The values arrive with a border of one pixel, which leaves the boundary to padding.
#ifndef CC_OPS_CONVEX_CONVEX_H_
#define CC_OPS_CONVEX_CONVEX_H_

#include "cc/common/dtype.h"
#include "cc/common/functor.h"

namespace warp_ops {

inline constexpr int kNeighbours = 9;

struct ConvexParams {
  DType mask_type;  // The other tensors have the type of its sums.
  int64_t batch, height, width, channels;
  int factor;

  WARP_INLINE int64_t pixels() const { return batch * height * width; }
  WARP_INLINE int fine_pixels() const { return factor * factor; }  // Of a coarse one.
  int64_t padded_elements() const { return batch * (height + 2) * (width + 2) * channels; }

  // Where the coarse pixel x of a row, counted through the batch, starts in the padded and the fine tensor.
  WARP_INLINE int64_t Padded(int64_t item, int64_t row, int64_t x) const {
    return ((row + 2 * item) * (width + 2) + x) * channels;
  }
  WARP_INLINE int64_t Fine(int64_t row, int64_t x) const { return FineStep(row * factor, x * factor); }

  // From there to neighbour k, and to the fine pixel (y, x).
  WARP_INLINE int64_t NeighbourStep(int k) const { return (k / 3 * (width + 2) + k % 3) * channels; }
  WARP_INLINE int64_t FineStep(int64_t y, int64_t x) const { return (y * width * factor + x) * channels; }
};

struct ConvexUpsampleTensors {
  Input padded, mask;
  Output fine;
};

struct ConvexGradTensors {
  Input padded, mask, fine;
  Output to_padded, to_mask;
};

template <class Device>
struct ConvexUpsampleFunctor {
  Status operator()(const Device&, const ConvexParams&, const ConvexUpsampleTensors&, Scratch&) const;
};

// Both gradients, given that of the fine pixels.
template <class Device>
struct ConvexGradFunctor {
  Status operator()(const Device&, const ConvexParams&, const ConvexGradTensors&, Scratch&) const;
};

// The last step of ConvexGrad on either device. Each coarse pixel has left its share of each neighbour's
// gradient in `shares`, [pixel][neighbour][channel], and an element of the gradient gathers its own.
template <class A>
struct GatherShares {
  ConvexParams p;
  const A* shares;
  A* to_padded;

  WARP_INLINE void operator()(int64_t i) const {
    const int64_t pixel = i / p.channels, row = pixel / (p.width + 2), item = row / (p.height + 2);
    const int64_t channel = i - pixel * p.channels, x = pixel - row * (p.width + 2),
                  y = row - item * (p.height + 2);
    A sum = 0;
    WARP_UNROLL
    for (int k = 0; k < kNeighbours; ++k) {
      const int64_t from_y = y - k / 3, from_x = x - k % 3;
      if (from_y < 0 || from_y >= p.height || from_x < 0 || from_x >= p.width) continue;
      sum +=
          shares[(((item * p.height + from_y) * p.width + from_x) * kNeighbours + k) * p.channels + channel];
    }
    to_padded[i] = sum;
  }
};

}  // namespace warp_ops

#endif  // CC_OPS_CONVEX_CONVEX_H_
