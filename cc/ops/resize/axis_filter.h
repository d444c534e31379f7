// How a filter weighs the pixels along one axis.
#ifndef CC_OPS_RESIZE_AXIS_FILTER_H_
#define CC_OPS_RESIZE_AXIS_FILTER_H_

#include "cc/common/rounding/product.h"
#include "cc/ops/resize/filters.h"

namespace warp_ops {

// The inputs [first, first + count) of one output.
struct alignas(8) Run {
  int first, count;
  WARP_INLINE int end() const { return first + count; }
};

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
        align_(p.align),
        habits_(axis == 0 ? Habits::kNone : p.habits) {
    const bool nearest = filter_.shape == Filter::kNearest;
    const bool reads_zeros = Translates() || (habits_ == Habits::kResize && filter_.shape == Filter::kCubic);
    identity_ = in_ == out_ && !reads_zeros && (filter_.interpolates || nearest || in_ == 1);
    if (identity_ && !nearest) filter_ = Filter::Of(ResizeInterpolation::kLinear, false);
    const int inset = Corners() && out_ > 1 && (in_ > 1 || habits_ == Habits::kNone);
    step_ = static_cast<double>(in_ - inset) / Max(out_ - inset, 1);
    if (Translates()) {
      step_ = Min(static_cast<float>(1.0 / p.scale[axis]), 1e30f);
      shift_ = -RoundedProduct(step(), p.translation[axis]);
    }
    const double scale = p.antialias ? Max(step_, 1.0) : 1.0;
    radius_ = filter_.shape == Filter::kOverlap ? (step_ + 1) / 2 : filter_.radius * scale;
    inverse_scale_ = 1 / scale;
    RoundAsTensorFlow(p);
    parts_ = filter_.shape < Filter::kCubic && !Translates() ? 0 : filter_.clamps ? 3 : 1;
    totals_ = scratch.Take<double>(totals());
  }

  // Bounds on the length of a run, and on the inputs that `outputs` neighbours read.
  int MaxRun(bool adjoint) const { return MaxReach(adjoint, 1); }
  int MaxReach(bool adjoint, int outputs) const {
    const bool loose = filter_.shape == Filter::kNearest || outputs > 1;
    const bool exact_width = !loose && !adjoint && (Translates() || radius_ == filter_.radius);
    const double reach = outputs - 1, slack = loose ? 3 : 0;
    const double width = (Translates() && !adjoint ? span_ : 2 * radius_) + (exact_width ? 0 : drift_);
    const double bound = std::ceil(adjoint ? (reach + width) / step_ : reach * step_ + width) + slack;
    const int most = adjoint ? out_ : in_;
    return bound < most ? static_cast<int>(bound) : most;
  }

  bool IsIdentity() const { return identity_; }

  // Whether it is linear and an output mixes at most two inputs; and whether float32 holds its positions.
  WARP_INLINE bool IsPlain() const {
    return filter_.shape == Filter::kTriangle && radius_ == 1 && !Translates();
  }
  bool IsSingle() const { return single_ && Max(in_, out_) <= 1 << 23; }

  // In float32, the position of output i is `(i + half) * step - half`, rounded at each step.
  WARP_INLINE float half() const { return align_ == Align::kHalfPixel || align_ == Align::kBoth ? 0.5f : 0; }
  WARP_INLINE float step() const { return static_cast<float>(step_); }

  // For a plain filter: the position of output i, within the image.
  WARP_INLINE double Position(int i) const { return Clamp<double>(Centre(i), 0, in_ - 1); }

  // The inputs of output i. Both ends never decrease with i.
  WARP_INLINE Run Inputs(int i) const {
    if (Translates()) return Span(i);
    if (habits_ == Habits::kResize && filter_.shape == Filter::kOverlap)
      return Within(floor(Edge(i)), ceil(Edge(i + 1)) - 1);
    if (habits_ == Habits::kResize && filter_.shape == Filter::kCubic) {
      const double cell = floor(Scaled(i) - half());
      return Within(cell - 1, cell + 2);
    }
    if (filter_.shape == Filter::kOverlap) {
      const int64_t first = int64_t{i} * in_ / out_, end = CeilDiv((i + int64_t{1}) * in_, out_);
      return {static_cast<int>(first), static_cast<int>(end - first)};
    }
    const double centre = Centre(i);
    return Within(floor(centre - radius_) + 1, ceil(centre + radius_) - 1);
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
    const Run span = Translates() ? Span(static_cast<int>(total)) : Run{};
    const int64_t low = Translates() ? span.first : static_cast<int64_t>(floor(centre - radius_)) + 1,
                  high = Translates() ? span.end() : static_cast<int64_t>(ceil(centre + radius_));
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
      const double total = own[0] + w.before + w.after;
      w.normalizer = total == 0 ? 0 : 1 / total;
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
    if (habits_ == Habits::kResize && filter_.shape == Filter::kOverlap) return RoundedOverlap(w.output, j);
    if (w.run.count == 1) return 1;
    if (filter_.shape == Filter::kOverlap) {
      const int64_t pixel = int64_t{j} * out_, output = int64_t{w.output} * in_;
      return static_cast<double>(Min(pixel + out_, output + in_) - Max(pixel, output)) / in_;
    }
    return (Term(w.centre, j) + (j == 0 ? w.before : 0) + (j == in_ - 1 ? w.after : 0)) * w.normalizer;
  }

 private:
  WARP_INLINE bool Translates() const { return habits_ == Habits::kScaleAndTranslate; }
  WARP_INLINE bool Corners() const { return align_ == Align::kCorners || align_ == Align::kBoth; }

  // Without its habits too, positions are rounded as TensorFlow rounds them, so that results agree with its
  // ops, on axes short enough for float32 to resolve. Its op for wide filters divides twice.
  void RoundAsTensorFlow(const ResizeParams& p) {
    const int longest = Max(in_, out_);
    const bool resolves = filter_.shape == Filter::kNearest
                              ? longest <= 1 << 23
                              : longest <= 1 << 14 && SumType(p.out_type) == DType::kFloat32 &&
                                    filter_.shape != Filter::kOverlap;
    single_ = resolves || habits_ != Habits::kNone;
    const bool divides_twice =
        p.antialias || (align_ == Align::kHalfPixel &&
                        (filter_.shape == Filter::kLanczos || filter_.shape == Filter::kGaussian ||
                         p.interpolation == ResizeInterpolation::kMitchell));
    if (single_ && !Translates())
      step_ = divides_twice ? 1 / (static_cast<float>(out_) / static_cast<float>(in_))
                            : static_cast<float>(step_);
    // The Gaussian and the box end in a jump, so the rounding of a distance decides whether a pixel counts.
    rounds_distance_ = Translates() || (single_ && filter_.shape == Filter::kGaussian);
    if (rounds_distance_) inverse_scale_ = 1 / (p.antialias ? Max(step(), 1.0f) : 1.0f);
    if (Translates()) {
      radius_ = static_cast<float>(radius_);
      span_ = static_cast<int>(Min<double>(2 * std::ceil(radius_) + 1, in_));
    } else if (rounds_distance_) {
      radius_ *= 1 + 1e-6;
    }
    drift_ = 0.01 + (habits_ == Habits::kNone ? 0 : (in_ + radius_ + std::fabs(shift_)) * 0x1p-20);
    adjoint_ = p.adjoint;
  }

  // The inputs from `first` to `last` that the image has, or else the nearest one.
  WARP_INLINE Run Within(double first, double last) const {
    const int low = static_cast<int>(Clamp<double>(first, 0, in_ - 1));
    return {low, static_cast<int>(Clamp<double>(last, low, in_ - 1)) - low + 1};
  }

  // Where output i lies in float32, measured from the image's edge if `half` is not 0.
  WARP_INLINE float Scaled(int i) const {
    return RoundedProduct(static_cast<float>(i) + half(), step()) + shift_;
  }

  WARP_INLINE double Centre(int i) const {
    const double scaled = single_ ? Scaled(i) : (i + double{half()}) * step_;
    if (filter_.shape == Filter::kNearest) return floor(Corners() ? scaled + 0.5 : scaled);
    if (habits_ != Habits::kResize) return scaled - half();
    const float centre = static_cast<float>(scaled) - half(), cell = floorf(centre);
    // ResizeBicubic looks its weights up in a table with this many steps to a pixel.
    constexpr float kSteps = 1024;
    return filter_.shape == Filter::kCubic ? double{cell} + rintf((centre - cell) * kSteps) / kSteps : centre;
  }

  WARP_INLINE double Term(double centre, int64_t j) const {
    const double exact = fabs(static_cast<double>(j) - centre);
    const double distance =
        rounds_distance_ ? RoundedProduct(static_cast<float>(exact), static_cast<float>(inverse_scale_))
                         : exact * inverse_scale_;
    return habits_ != Habits::kNone && distance >= filter_.radius ? 0 : filter_.At(distance);
  }

  // ResizeArea's output i covers [Edge(i), Edge(i + 1)).
  WARP_INLINE float Edge(int i) const { return RoundedProduct(static_cast<float>(i), step()); }

  // The last pixel also takes what an output covers beyond the image.
  WARP_INLINE double RoundedOverlap(int i, int j) const {
    const double low = Edge(i), high = Edge(i + 1);
    if (floor(low) < low && floor(low) + 1 > high) return 1;
    return ((j == in_ - 1 ? high : Min<double>(high, j + 1)) - Max<double>(low, j)) / step_;
  }

  // ScaleAndTranslate's inputs of output i, which are none beyond the image. Going forward it reads the same
  // number for every output, whatever their weights.
  WARP_INLINE Run Span(int i) const {
    const float at = Scaled(i), radius = static_cast<float>(radius_);
    if (!(at >= 0 && at <= static_cast<float>(in_))) return {at > 0 ? in_ : 0, 0};
    const Run reached = Within(ceilf(at - radius - 0.5f), floorf(at + radius - 0.5f));
    return {reached.first, adjoint_ ? reached.count : Min(span_, in_ - reached.first)};
  }

  // The first output whose run ends (or starts) beyond input j.
  WARP_INLINE int Search(int j, bool by_end) const {
    int low = 0, high = out_;
    if (step_ > 0 && !Translates()) {
      const double edge = by_end ? j - radius_ : j + radius_, margin = (2 + drift_) / step_ + 4;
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
  bool identity_, single_, rounds_distance_, adjoint_;
  Align align_;
  Habits habits_;
  float shift_ = 0;  // Of ScaleAndTranslate's positions.
  int span_ = 0;     // The most pixels that one of its outputs reads.
  double step_, radius_, inverse_scale_;
  double drift_;  // A bound on how far rounding moves two positions apart.
  double* totals_;
};

}  // namespace warp_ops

#endif  // CC_OPS_RESIZE_AXIS_FILTER_H_
