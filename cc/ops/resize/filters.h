// The filters of resizing, and how one weighs the pixels along an axis.
#ifndef CC_OPS_RESIZE_FILTERS_H_
#define CC_OPS_RESIZE_FILTERS_H_

#include <cmath>

#include "cc/ops/resize/resize.h"

namespace warp_ops {

struct Filter {
  enum Shape { kTriangle, kNearest, kOverlap, kCubic, kLanczos, kGaussian } shape;
  double radius;        // At is zero from here on.
  bool interpolates;    // Whether it returns a pixel's own value at its centre.
  bool clamps = false;  // Whether taps outside the image read its edge. Otherwise they are dropped.
  double b = 0, c = 0;  // Of a cubic, as Mitchell and Netravali define them. Keys' has b = 0 and c = -a.

  static Filter Of(ResizeInterpolation interpolation, bool antialias) {
    using I = ResizeInterpolation;
    switch (interpolation) {
      case I::kLinear:
        return {kTriangle, 1, true};
      case I::kNearest:
        return {kNearest, 1, false};
      case I::kCubic:
        return {kCubic, 2, true, !antialias, 0, antialias ? 0.5 : 0.75};
      case I::kCatmullRom:
        return {kCubic, 2, true, false, 0, 0.5};
      case I::kLanczos3:
        return {kLanczos, 3, true};
      case I::kLanczos5:
        return {kLanczos, 5, true};
      case I::kGaussian:
        return {kGaussian, 1.5, false};
      case I::kMitchell:
        return {kCubic, 2, false, false, 1.0 / 3, 1.0 / 3};
      case I::kArea:
        return {kOverlap, 0.5, true};
      case I::kBSpline:
        return {kCubic, 2, false, true, 1, 0};
    }
    MissingCase("the filter", static_cast<int>(interpolation));
  }

  // The weight at a distance within the radius, up to a constant factor.
  WARP_INLINE double At(double x) const {
    if (shape == kTriangle) return 1 - x;
    if (shape == kGaussian) return x < radius - 1e-9 ? exp(-2 * x * x) : 0;
    if (shape == kLanczos) {
      const double angle = x * (M_PI / radius), s = sin(angle), ss = s * s;
      // sin(3 angle) or sin(5 angle), over sin(angle).
      const double multiple = radius == 3 ? 3 - 4 * ss : 5 - (20 - 16 * ss) * ss;
      return angle < 1e-9 ? radius : multiple * ss / (angle * angle);
    }
    if (x < 1) return ((12 - 9 * b - 6 * c) * x + (12 * b + 6 * c - 18)) * x * x + (6 - 2 * b);
    return (2 - x) * (2 - x) * (b * (2 - x) + 6 * c * (1 - x));
  }
};

// The inputs [first, first + count) of one output.
struct alignas(8) Run {
  int first, count;
  WARP_INLINE int end() const { return first + count; }
};

// A product rounded to float32 on its own, never fused with a following sum.
WARP_INLINE float RoundedProduct(float a, float b) { return static_cast<float>(static_cast<double>(a) * b); }

// The forward filter along one axis, from `in` pixels to `out`.
class AxisFilter {
 public:
  // What the weights of one output share.
  struct Window {
    int output;
    Run run;
    double centre, normalizer, before, after;  // The last two are the weights that the edges take over.
  };

  AxisFilter() = default;
  AxisFilter(const ResizeParams& p, int axis, Scratch& scratch)
      : filter_(Filter::Of(p.interpolation, p.antialias)),
        in_(p.adjoint ? p.to[axis] : p.from[axis]),
        out_(p.adjoint ? p.from[axis] : p.to[axis]),
        align_(p.align) {
    const bool nearest = filter_.shape == Filter::kNearest;
    identity_ = in_ == out_ && (filter_.interpolates || nearest || in_ == 1);
    if (identity_ && !nearest) filter_ = Filter::Of(ResizeInterpolation::kLinear, false);
    const int inset = align_ == Align::kCorners && out_ > 1;
    step_ = static_cast<double>(in_ - inset) / Max(out_ - inset, 1);
    const double scale = p.antialias ? Max(step_, 1.0) : 1.0;
    radius_ = filter_.shape == Filter::kOverlap ? (step_ + 1) / 2 : filter_.radius * scale;
    inverse_scale_ = 1 / scale;
    // Positions are rounded as TensorFlow rounds them, so that results agree with its ops, on axes short
    // enough for float32 to resolve. Its op for wide filters divides twice.
    const int longest = Max(in_, out_);
    single_ = nearest ? longest <= 1 << 23
                      : longest <= 1 << 14 && SumType(p.out_type) == DType::kFloat32 &&
                            filter_.shape != Filter::kOverlap;
    const bool divides_twice =
        p.antialias || (align_ == Align::kHalfPixel &&
                        (filter_.shape == Filter::kLanczos || filter_.shape == Filter::kGaussian ||
                         p.interpolation == ResizeInterpolation::kMitchell));
    if (single_)
      step_ = divides_twice ? 1 / (static_cast<float>(out_) / static_cast<float>(in_))
                            : static_cast<float>(step_);
    // The Gaussian ends in a jump, so float32's rounding of a distance decides whether a pixel there counts.
    rounds_distance_ = single_ && filter_.shape == Filter::kGaussian;
    if (rounds_distance_) {
      radius_ *= 1 + 1e-6;
      inverse_scale_ = 1 / static_cast<float>(p.antialias ? Max(step_, 1.0) : 1.0);
    }
    parts_ = filter_.shape < Filter::kCubic ? 0 : filter_.clamps ? 3 : 1;
    totals_ = scratch.Take<double>(totals());
  }

  // Bounds on the length of a run, and on the inputs that `outputs` neighbours read.
  int MaxRun(bool adjoint) const { return MaxReach(adjoint, 1); }
  int MaxReach(bool adjoint, int outputs) const {
    const bool loose = filter_.shape == Filter::kNearest || outputs > 1;
    const double reach = outputs - 1, slack = loose ? 3 : 0;
    // Rounding moves a position by less than the hundredth that is added here.
    const double width = 2 * radius_ + (!loose && (adjoint || radius_ != filter_.radius) ? 0.01 : 0);
    if (!adjoint) return static_cast<int>(Min<double>(in_, std::ceil(reach * step_ + width) + slack));
    return step_ == 0 ? out_
                      : static_cast<int>(Min<double>(out_, std::ceil((reach + width) / step_) + slack));
  }

  bool IsIdentity() const { return identity_; }

  // Whether it is linear and an output mixes at most two inputs; and whether float32 holds its positions.
  WARP_INLINE bool IsPlain() const { return filter_.shape == Filter::kTriangle && radius_ == 1; }
  bool IsSingle() const { return single_; }

  // In float32, the position of output i is `(i + half) * step - half`, rounded at each step.
  float half() const { return align_ == Align::kHalfPixel ? 0.5f : 0; }
  float step() const { return static_cast<float>(step_); }

  // For a plain filter: the position of output i, within the image.
  WARP_INLINE double Position(int i) const { return Clamp<double>(Centre(i), 0, in_ - 1); }

  // The inputs of output i. Both ends never decrease with i.
  WARP_INLINE Run Inputs(int i) const {
    if (filter_.shape == Filter::kOverlap) {
      const int64_t first = int64_t{i} * in_ / out_, end = CeilDiv((i + int64_t{1}) * in_, out_);
      return {static_cast<int>(first), static_cast<int>(end - first)};
    }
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

  // A filter with no closed form for the sum of its weights keeps totals for each output: of the taps in the
  // image and, if it clamps, of those before and after it. They must be set before any Window is made.
  WARP_INLINE int64_t totals() const { return int64_t{out_} * parts_; }
  WARP_INLINE void SetTotal(int64_t total, double sum) const { totals_[total] = sum; }

  // The sum of every `lanes`-th term of a total, from term `lane` on.
  WARP_INLINE double PartOfTotal(int64_t total, int lane, int lanes) const {
    const int part = parts_ == 3 ? total % 3 : 0;
    const double centre = Centre(static_cast<int>(parts_ == 3 ? total / 3 : total));
    const auto low = static_cast<int64_t>(floor(centre - radius_)) + 1,
               high = static_cast<int64_t>(ceil(centre + radius_));
    const int64_t begin = part == 1 ? low : Max<int64_t>(low, part == 0 ? 0 : in_),
                  end = part == 2 ? high : Min<int64_t>(high, part == 0 ? in_ : 0);
    double sum = 0;
    for (int64_t j = begin + lane; j < end; j += lanes) sum += Term(centre, j);
    return sum;
  }

  WARP_INLINE Window WindowOf(int i) const {
    Window w{i, Inputs(i), Centre(i), 1, 0, 0};
    if (parts_ > 0) {
      const double* own = totals_ + int64_t{i} * parts_;
      if (parts_ == 3) w.before = own[1], w.after = own[2];
      w.normalizer = 1 / (own[0] + w.before + w.after);
    } else if (filter_.shape == Filter::kTriangle && w.run.count > 1) {
      const double left = Clamp<double>(floor(w.centre) + 1 - w.run.first, 0, w.run.count),
                   right = w.run.count - left;
      const double distances = left * (w.centre - w.run.first - (left - 1) / 2) +
                               right * (w.run.end() - 1 - w.centre - (right - 1) / 2);
      w.normalizer = 1 / (w.run.count - distances * inverse_scale_);
    }
    return w;
  }

  // The weight of input j of a window's run.
  WARP_INLINE double Weight(const Window& w, int j) const {
    if (w.run.count == 1) return 1;
    if (filter_.shape == Filter::kOverlap) {
      const int64_t pixel = int64_t{j} * out_, output = int64_t{w.output} * in_;
      return static_cast<double>(Min(pixel + out_, output + in_) - Max(pixel, output)) / in_;
    }
    return (Term(w.centre, j) + (j == 0 ? w.before : 0) + (j == in_ - 1 ? w.after : 0)) * w.normalizer;
  }

 private:
  WARP_INLINE double Centre(int i) const {
    const double half = align_ == Align::kHalfPixel ? 0.5 : 0;
    const double scaled = single_ ? RoundedProduct(static_cast<float>(i + half), static_cast<float>(step_))
                                  : (i + half) * step_;
    if (filter_.shape == Filter::kNearest) return floor(align_ == Align::kCorners ? scaled + 0.5 : scaled);
    return scaled - half;
  }

  WARP_INLINE double Term(double centre, int64_t j) const {
    const double distance = fabs(static_cast<double>(j) - centre);
    return filter_.At(rounds_distance_
                          ? RoundedProduct(static_cast<float>(distance), static_cast<float>(inverse_scale_))
                          : distance * inverse_scale_);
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

  Filter filter_;
  int in_, out_, parts_;
  bool identity_, single_, rounds_distance_;
  Align align_;
  double step_, radius_, inverse_scale_;
  double* totals_;
};

}  // namespace warp_ops

#endif  // CC_OPS_RESIZE_FILTERS_H_
