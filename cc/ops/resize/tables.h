// The runs and weights of a resize along each axis, which both devices fill and apply.
#ifndef CC_OPS_RESIZE_TABLES_H_
#define CC_OPS_RESIZE_TABLES_H_

#include <cmath>

#include "cc/ops/resize/resize.h"

namespace warp_ops {

// The inputs [first, first + count) of one output.
struct alignas(8) Run {
  int first, count;
  WARP_INLINE int end() const { return first + count; }
};

// A product rounded to float32 on its own, never fused with a following sum.
WARP_INLINE float RoundedProduct(float a, float b) { return static_cast<float>(static_cast<double>(a) * b); }

// A resize filter is a type. Pixel j weighs At(|j - centre| / scale), which is zero from kRadius on.
struct Triangle {
  static constexpr double kRadius = 1;
  WARP_INLINE static double At(double distance) { return 1 - distance; }

  // The sum of a run's weights, in closed form.
  WARP_INLINE static double Total(Run run, double centre, double scale) {
    const double left = Clamp<double>(floor(centre) + 1 - run.first, 0, run.count), right = run.count - left;
    const double distances =
        left * (centre - run.first - (left - 1) / 2) + right * (run.end() - 1 - centre - (right - 1) / 2);
    return run.count - distances / scale;
  }
};

// The forward filter along one axis, from `in` pixels to `out`.
template <class Filter>
class AxisFilter {
 public:
  AxisFilter() = default;
  AxisFilter(const ResizeParams& p, int axis)
      : in_(p.adjoint ? p.to[axis] : p.from[axis]),
        out_(p.adjoint ? p.from[axis] : p.to[axis]),
        nearest_(p.nearest),
        align_(p.align) {
    const int inset = align_ == Align::kCorners && out_ > 1;
    step_ = static_cast<double>(in_ - inset) / Max(out_ - inset, 1);
    radius_ = Filter::kRadius * (p.antialias ? Max(step_, 1.0) : 1.0);
    // Positions are rounded as TensorFlow rounds them, so that results agree
    // with its ops, on axes short enough for float32 to resolve.
    const int longest = Max(in_, out_);
    single_ = nearest_ ? longest <= 1 << 23 : longest <= 1 << 14 && p.out_type != DType::kFloat64;
    if (single_)
      step_ =
          p.antialias ? 1 / (static_cast<float>(out_) / static_cast<float>(in_)) : static_cast<float>(step_);
  }

  // Bounds on the length of a run, and on the inputs that `outputs` neighbours read.
  int MaxRun(bool adjoint) const { return MaxReach(adjoint, 1); }
  int MaxReach(bool adjoint, int outputs) const {
    const double reach = outputs - 1, slack = nearest_ || outputs > 1 || adjoint ? 3 : radius_ > 1;
    if (!adjoint) return static_cast<int>(Min<double>(in_, std::ceil(reach * step_ + 2 * radius_) + slack));
    return step_ == 0 ? out_
                      : static_cast<int>(Min<double>(out_, std::ceil((reach + 2 * radius_) / step_) + slack));
  }

  // Whether an output mixes at most two inputs, at a position that float32 holds.
  bool IsPlain() const { return !nearest_ && single_ && radius_ == 1; }

  // For a plain filter: the position of output i is `(i + half) * step - half`, rounded at each step.
  float half() const { return align_ == Align::kHalfPixel ? 0.5f : 0; }
  float step() const { return static_cast<float>(step_); }

  // The inputs of output i. Both ends never decrease with i.
  WARP_INLINE Run Inputs(int i) const {
    const double centre = Centre(i);
    const int first = static_cast<int>(Clamp<double>(floor(centre - radius_) + 1, 0, in_ - 1));
    const int last = static_cast<int>(Clamp<double>(ceil(centre + radius_) - 1, first, in_ - 1));
    return {first, last - first + 1};
  }

  // The outputs that read input j.
  WARP_INLINE Run Outputs(int j) const {
    const int first = Search(j, true);
    return {first, Search(j, false) - first};
  }

  // The weight of input j in output i, normalised over the run.
  WARP_INLINE double Weight(int i, int j) const {
    const Run run = Inputs(i);
    if (run.count == 1) return 1;
    const double centre = Centre(i), scale = radius_ / Filter::kRadius;
    return Filter::At(fabs(j - centre) / scale) / Filter::Total(run, centre, scale);
  }

 private:
  WARP_INLINE double Centre(int i) const {
    const double half = align_ == Align::kHalfPixel ? 0.5 : 0;
    const double scaled = single_ ? RoundedProduct(static_cast<float>(i + half), static_cast<float>(step_))
                                  : (i + half) * step_;
    if (nearest_) return floor(align_ == Align::kCorners ? scaled + 0.5 : scaled);
    return scaled - half;
  }

  // The first output whose run ends (or starts) beyond input j.
  WARP_INLINE int Search(int j, bool by_end) const {
    int low = 0, high = out_;
    if (step_ > 0) {
      const double edge = by_end ? j - radius_ : j + radius_, margin = 2 / step_ + 4;
      low = static_cast<int>(Clamp<double>(edge / step_ - margin, 0, out_));
      high = static_cast<int>(Clamp<double>(edge / step_ + margin, low, out_));
    }
    while (low < high) {
      const int middle = low + (high - low) / 2;
      const Run run = Inputs(middle);
      if ((by_end ? run.end() : run.first) > j) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  int in_, out_;
  bool nearest_, single_;
  Align align_;
  double step_, radius_;
};

template <class A>
struct AxisTable {
  Run* runs;
  A* weights;
  int pitch;  // Between the weights of neighbouring outputs.

  WARP_INLINE const A* Weights(int output) const { return weights + int64_t{output} * pitch; }
};

// The tables of all three axes. Calling it with each index below rows() fills them.
template <class A>
struct ResizeTables {
  ResizeParams p;
  AxisFilter<Triangle> filter[3];
  AxisTable<A> axis[3];

  ResizeTables(const ResizeParams& params, Scratch& scratch) : p(params) {
    for (int i = 0; i < 3; ++i) {
      filter[i] = {p, i};
      const int pitch = filter[i].MaxRun(p.adjoint);
      axis[i] = {scratch.Take<Run>(p.to[i]), scratch.Take<A>(int64_t{p.to[i]} * pitch), pitch};
    }
  }

  int64_t rows() const { return int64_t{p.to[0]} + p.to[1] + p.to[2]; }

  WARP_INLINE void operator()(int64_t row) const {
    int i = 0;
    while (row >= p.to[i]) row -= p.to[i++];
    const int o = static_cast<int>(row);
    Run run = p.adjoint ? filter[i].Outputs(o) : filter[i].Inputs(o);
    run.count = Min(run.count, axis[i].pitch);
    axis[i].runs[o] = run;
    for (int k = 0; k < axis[i].pitch; ++k) {
      const int j = run.first + k;
      axis[i].weights[row * axis[i].pitch + k] =
          k < run.count ? static_cast<A>(p.adjoint ? filter[i].Weight(j, o) : filter[i].Weight(o, j)) : 0;
    }
  }
};

// Calls f(In{}, Out{}) for a resize that sums.
template <class F>
auto DispatchResize(const ResizeParams& p, F&& f) {
  if (p.in_type == DType::kUInt8) return f(uint8_t{}, float{});
  return DispatchFloat(p.in_type, [&](auto zero) { return f(zero, zero); });
}

}  // namespace warp_ops

#endif  // CC_OPS_RESIZE_TABLES_H_
