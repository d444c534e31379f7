// A group of lanes takes a coarse pixel, and each lane some of its fine ones. A lane holds the neighbours of
// a few channels in registers; any further channels take further rounds, which find the logits in the cache.
#include "cc/common/cuda/launch.cuh"
#include "cc/ops/convex/convex.h"
#include "cc/ops/convex/tuning.h"

namespace warp_ops::cuda {
namespace {

constexpr int C = kConvexChannels;

struct ConvexLanes {
  int log;
  Divider width, height, factor;

  explicit ConvexLanes(const ConvexParams& p)
      : log(Min(CeilLog2(p.fine_pixels()), kLogConvexLanes)),
        width(p.width),
        height(p.height),
        factor(p.factor) {}

  int64_t Blocks(const ConvexParams& p) const { return CeilDiv(p.pixels() << log, kThreads); }
};

// A lane's coarse pixel.
template <class M, class A = Acc<M>>
class CoarsePixel {
 public:
  WARP_DEVICE CoarsePixel(const ConvexParams& p, const ConvexLanes& lanes, Input padded, Input mask)
      : index(ThreadIndex() >> lanes.log), lane(threadIdx.x & ((1 << lanes.log) - 1)), p_(p), lanes_(lanes) {
    int64_t row = index;
    const int64_t x = lanes.width.Split(row);
    int64_t item = row;
    lanes.height.Split(item);
    first_logit = index * kNeighbours * p.fine_pixels();
    padded_ = static_cast<const A*>(padded) + p.Padded(item, row, x);
    mask_ = static_cast<const M*>(mask) + first_logit;
    fine_ = p.Fine(row, x);
  }

  WARP_DEVICE A Neighbour(int k, int64_t channel) const {
    return Load(padded_ + p_.NeighbourStep(k) + channel);
  }

  // The neighbours' channels from `first` on, with zeros past the last.
  WARP_DEVICE void ReadNeighbours(int64_t first, A (&neighbours)[kNeighbours][C]) const {
#pragma unroll
    for (int i = 0; i < kNeighbours * C; ++i)
      neighbours[i / C][i % C] = first + i % C < p_.channels ? Neighbour(i / C, first + i % C) : 0;
  }

  // Calls f(i, where it starts in the fine tensor, its weights, their total) for each of the lane's fine
  // pixels i.
  template <class F>
  WARP_DEVICE void ForEachFine(const F& f) const {
#pragma unroll 1
    for (int i = lane; i < p_.fine_pixels(); i += 1 << lanes_.log) {
      A weights[kNeighbours], largest = -INFINITY, total = 0;
#pragma unroll
      for (int k = 0; k < kNeighbours; ++k)
        largest = fmax(largest, weights[k] = Load(mask_ + (k * p_.fine_pixels() + i)));
#pragma unroll
      for (A& weight : weights) total += weight = Exp(weight - largest);
      uint32_t y = i;
      const uint32_t x = lanes_.factor.Split(y);
      f(i, fine_ + p_.FineStep(y, x), weights, total);
    }
  }

  int64_t index, first_logit;
  int lane;

 private:
  // The fast form loses accuracy only where the weight is negligible.
  WARP_DEVICE static float Exp(float x) { return __expf(x); }
  WARP_DEVICE static double Exp(double x) { return exp(x); }

  const ConvexParams& p_;
  const ConvexLanes& lanes_;
  const A* padded_;
  const M* mask_;
  int64_t fine_;
};

template <class M, class A = Acc<M>>
__global__ void __launch_bounds__(kThreads)
    UpsampleKernel(WARP_PARAM ConvexParams p, WARP_PARAM ConvexLanes lanes, const ConvexUpsampleTensors t) {
  const CoarsePixel<M> pixel(p, lanes, t.padded, t.mask);
  if (pixel.index >= p.pixels()) return;
#pragma unroll 1
  for (int64_t first = 0; first < p.channels; first += C) {
    A neighbours[kNeighbours][C];
    pixel.ReadNeighbours(first, neighbours);
    pixel.ForEachFine([&](int, int64_t at, const A(&weights)[kNeighbours], A total) {
      A mixed[C] = {};
#pragma unroll
      for (int k = 0; k < kNeighbours; ++k) AddScaled(weights[k], neighbours[k], mixed);
#pragma unroll
      for (int c = 0; c < C; ++c) {
        if (first + c < p.channels) static_cast<A*>(t.fine)[at + first + c] = mixed[c] / total;
      }
    });
  }
}

// The first round also writes the gradient of the mask, which runs over all channels.
template <class M, class A = Acc<M>>
__global__ void __launch_bounds__(kThreads, kConvexGradBlocks<A>)
    GradKernel(WARP_PARAM ConvexParams p, WARP_PARAM ConvexLanes lanes, const ConvexGradTensors t,
               A* __restrict__ all_shares) {
  const CoarsePixel<M> pixel(p, lanes, t.padded, t.mask);
  const unsigned present = __ballot_sync(kAllLanes, pixel.index < p.pixels());
  if (pixel.index >= p.pixels()) return;
  const A* upstream = static_cast<const A*>(t.fine);
  M* to_mask = static_cast<M*>(t.to_mask) + pixel.first_logit;
  A neighbours[kNeighbours][C];
  pixel.ReadNeighbours(0, neighbours);
#pragma unroll 1
  for (int64_t first = 0; first == 0 || first < p.channels; first += C) {
    A shares[kNeighbours][C] = {};
    pixel.ForEachFine([&](int i, int64_t at, A(&weights)[kNeighbours], A total) {
      const A scale = 1 / total;
#pragma unroll
      for (A& weight : weights) weight *= scale;
      A own[C], dots[kNeighbours] = {}, mean = 0;
#pragma unroll
      for (int c = 0; c < C; ++c) own[c] = LoadIf(first + c < p.channels, upstream + at + first + c, A{});
#pragma unroll
      for (int k = 0; k < kNeighbours; ++k) AddScaled(weights[k], own, shares[k]);
      if (first > 0) return;
#pragma unroll
      for (int k = 0; k < kNeighbours * C; ++k) dots[k / C] += own[k % C] * neighbours[k / C][k % C];
#pragma unroll 1
      for (int64_t c = C; c < p.channels; ++c) {
#pragma unroll
        for (int k = 0; k < kNeighbours; ++k) dots[k] += Load(upstream + at + c) * pixel.Neighbour(k, c);
      }
#pragma unroll
      for (int k = 0; k < kNeighbours; ++k) mean += weights[k] * dots[k];
#pragma unroll
      for (int k = 0; k < kNeighbours; ++k)
        to_mask[k * p.fine_pixels() + i] = Narrow<M>(weights[k] * (dots[k] - mean));
    });
#pragma unroll 1
    for (int step = 1; step < 1 << lanes.log; step *= 2) {
#pragma unroll
      for (int k = 0; k < kNeighbours * C; ++k)
        shares[k / C][k % C] += __shfl_xor_sync(present, shares[k / C][k % C], step);
    }
#pragma unroll
    for (int k = 0; k < kNeighbours * C; ++k) {
      if (pixel.lane == 0 && first + k % C < p.channels)
        all_shares[(pixel.index * kNeighbours + k / C) * p.channels + first + k % C] = shares[k / C][k % C];
    }
  }
}

}  // namespace

Status ConvexUpsample(const Device& device, const ConvexParams& p, const ConvexUpsampleTensors& t,
                      Scratch& scratch) {
  if (scratch.measuring()) return {};
  const ConvexLanes lanes(p);
  return DispatchFloat(p.mask_type, [&](auto zero) {
    return Launch(device, UpsampleKernel<decltype(zero)>, lanes.Blocks(p), 0, p, lanes, t);
  });
}

Status ConvexGrad(const Device& device, const ConvexParams& p, const ConvexGradTensors& t, Scratch& scratch) {
  return DispatchFloat(p.mask_type, [&](auto zero) -> Status {
    using A = Acc<decltype(zero)>;
    A* shares = scratch.Take<A>(p.pixels() * kNeighbours * p.channels);
    if (scratch.measuring()) return {};
    const ConvexLanes lanes(p);
    WARP_RETURN_IF_ERROR(Launch(device, GradKernel<decltype(zero)>, lanes.Blocks(p), 0, p, lanes, t, shares));
    return ForEach(device, p.padded_elements(), GatherShares<A>{p, shares, static_cast<A*>(t.to_padded)});
  });
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(ConvexUpsampleFunctor, ConvexUpsample)
WARP_GPU_FUNCTOR(ConvexGradFunctor, ConvexGrad)
