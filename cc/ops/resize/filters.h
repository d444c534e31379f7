// The filters of resizing.
#ifndef CC_OPS_RESIZE_FILTERS_H_
#define CC_OPS_RESIZE_FILTERS_H_

#include <cmath>

#include "cc/ops/resize/resize.h"

namespace warp_ops {

struct Filter {
  enum Shape { kTriangle, kNearest, kOverlap, kCubic, kLanczos, kGaussian, kBox } shape;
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
      case I::kLanczos1:
        return {kLanczos, 1, true};
      case I::kBox:
        return {kBox, 1, true};
    }
    MissingCase("the filter", static_cast<int>(interpolation));
  }

  // The weight at a distance within the radius, up to a constant factor.
  WARP_INLINE double At(double x) const {
    if (shape == kTriangle) return 1 - x;
    if (shape == kBox) return x < 0.5 ? 1 : x == 0.5 ? 0.5 : 0;
    if (shape == kGaussian) return x < radius - 1e-9 ? exp(-2 * x * x) : 0;
    if (shape == kLanczos) {
      const double angle = x * (M_PI / radius), s = sin(angle), ss = s * s;
      // sin(radius * angle) over sin(angle).
      const double multiple = radius == 1 ? 1 : radius == 3 ? 3 - 4 * ss : 5 - (20 - 16 * ss) * ss;
      return angle < 1e-9 ? radius : multiple * ss / (angle * angle);
    }
    if (x < 1) return ((12 - 9 * b - 6 * c) * x + (12 * b + 6 * c - 18)) * x * x + (6 - 2 * b);
    return (2 - x) * (2 - x) * (b * (2 - x) + 6 * c * (1 - x));
  }
};

}  // namespace warp_ops

#endif  // CC_OPS_RESIZE_FILTERS_H_
