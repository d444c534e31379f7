// RoIAlign as weighted sampling: a first kernel lists the samples of each bin, and that family does the rest.
#ifndef CC_OPS_BOXES_CUDA_SAMPLES_CUH_
#define CC_OPS_BOXES_CUDA_SAMPLES_CUH_

#include "cc/common/cuda/launch.cuh"
#include "cc/ops/boxes/tables.h"
#include "cc/ops/weighted/weighted.h"

namespace warp_ops::cuda {

// A listed sample's position is float32, which holds one below this to 2e-5 of a pixel.
inline constexpr int kLongestListedSide = 512;
inline constexpr int kLargestListedRatio = 4;

inline bool CanListSamples(const RoiParams& p) {
  const auto fits = [&](int axis) {
    return p.extent[axis] > 0 && p.extent[axis] <= kLongestListedSide && p.order[axis] == 0 &&
           p.order[axis + 2] == 0;
  };
  return fits(kX) && fits(kY) && p.ratio > 1 && p.ratio <= kLargestListedRatio && p.boxes > 0 &&
         p.channels <= kMaxAxis && p.batch * p.boxes * p.bins[kX] * p.bins[kY] < kNoRow &&
         p.batch * p.extent[kX] * p.extent[kY] < kNoRow;
}

// Writes the position and the weight of one sample.
template <class A>
struct ListSample {
  RoiParams p;
  Divider ratio, columns, rows, count;
  const A* boxes;
  A *coords, *weights;

  WARP_DEVICE void operator()(int64_t sample) const {
    int64_t index = sample, x = ratio.Split(index), y = ratio.Split(index);
    x += p.ratio * columns.Split(index);
    y += p.ratio * rows.Split(index);
    const A* const box = boxes + 4 * (p.lists == 1 ? count.Split(index) : index);
    coords[2 * sample + kX] = Place(box, kX, x);
    coords[2 * sample + kY] = Place(box, kY, y);
    weights[sample] = A{1} / (p.ratio * p.ratio);
  }

  WARP_DEVICE A Place(const A* box, int axis, int64_t i) const {
    constexpr A kOutside = -4;
    const RoiSamples samples(p, box, axis);
    if (samples.count == 0) return kOutside;
    const double position = samples.Position(samples.side < 0 ? samples.total - 1 - i : i);
    if (position < -1 || position > p.extent[axis]) return kOutside;
    return static_cast<A>(Clamp(position, 0.0, p.extent[axis] - 1.0));
  }
};

inline Status SumListedSamples(const Device& device, const RoiParams& p, const RoiTensors& t, bool adjoint,
                               Scratch& scratch) {
  WeightedParams w{};
  w.dtype = p.dtype;
  w.boundary = Boundary::kConstant;
  w.wide_weights = AccType(p.dtype) != p.dtype;
  w.reversed = true;
  w.to_images = adjoint;
  w.batch = p.batch;
  w.pixels = int64_t{p.extent[kY]} * p.extent[kX];
  w.points = p.boxes * p.bins[kY] * p.bins[kX];
  w.slices = w.groups = 1;
  w.group_channels = static_cast<int>(p.channels);
  w.samples = p.ratio * p.ratio;
  w.scale = 1;
  w.levels[0] = {{p.extent[kY], p.extent[kX]}, 0, w.samples};
  return DispatchFloat(p.dtype, [&](auto zero) -> Status {
    using A = Acc<decltype(zero)>;
    A *const coords = scratch.Take<A>(2 * w.all_samples()), *const weights = scratch.Take<A>(w.all_samples());
    if (!scratch.measuring()) {
      const ListSample<A> list{p,
                               Divider(p.ratio),
                               Divider(p.bins[kX]),
                               Divider(p.bins[kY]),
                               Divider(p.boxes),
                               static_cast<const A*>(t.boxes),
                               coords,
                               weights};
      WARP_RETURN_IF_ERROR(ForEach(device, w.all_samples(), list));
    }
    if (!adjoint) return WeightedSampleFunctor<Device>()(device, w, {t.from, coords, weights, t.to}, scratch);
    const WeightedGradTensors tensors{t.to,   coords,           weights,         t.from,
                                      {t.to}, {nullptr, false}, {nullptr, false}};
    return WeightedGradFunctor<Device>()(device, w, tensors, scratch);
  });
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_BOXES_CUDA_SAMPLES_CUH_
