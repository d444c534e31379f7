// The filters that sampling interpolates with. A filter is a type: `kTaps` pixels along an axis, and for each
// the coefficients of its weight as a polynomial in the coordinate's fraction t, lowest power first.
//
// Kernels are compiled for each count of taps and read the polynomials at run time, so filters with the same
// count share their machine code.
#ifndef CC_COMMON_FILTERS_H_
#define CC_COMMON_FILTERS_H_

#include "cc/common/base.h"

namespace warp_ops {

struct NearestFilter {
  static constexpr int kTaps = 1;
  static constexpr double kPolynomials[kTaps][kTaps] = {{1}};
};

struct LinearFilter {
  static constexpr int kTaps = 2;
  static constexpr double kPolynomials[kTaps][kTaps] = {{1, -1}, {0, 1}};
};

// Keys' cubic convolution, with the parameter that PyTorch and OpenCV use.
struct CubicFilter {
  static constexpr int kTaps = 4;
  static constexpr double a = -0.75;
  static constexpr double kPolynomials[kTaps][kTaps] = {
      {0, a, -2 * a, a}, {1, 0, -a - 3, a + 2}, {0, -a, 2 * a + 3, -a - 2}, {0, 0, a, -a}};
};

// The cubic B-spline. It smooths the pixels, unless they are the coefficients that a prefilter has found.
struct BSplineFilter {
  static constexpr int kTaps = 4;
  static constexpr double kPolynomials[kTaps][kTaps] = {
      {1.0 / 6, -0.5, 0.5, -1.0 / 6}, {4.0 / 6, 0, -1, 0.5}, {1.0 / 6, 0.5, 0.5, -0.5}, {0, 0, 0, 1.0 / 6}};
};

// The taps of the widest filter, which sizes every table of weights.
inline constexpr int kMaxFilterTaps = CubicFilter::kTaps;

enum class Interpolation { kNearest, kNearestAway, kLinear, kCubic, kBSpline };

// Calls f(Filter{}).
template <class F>
auto DispatchFilter(Interpolation interpolation, F&& f) {
  switch (interpolation) {
    case Interpolation::kNearest:
    case Interpolation::kNearestAway:
      return f(NearestFilter{});
    case Interpolation::kLinear:
      return f(LinearFilter{});
    case Interpolation::kCubic:
      return f(CubicFilter{});
    case Interpolation::kBSpline:
      return f(BSplineFilter{});
  }
  MissingCase("the interpolation", static_cast<int>(interpolation));
}

inline int TapsPerAxis(Interpolation interpolation) {
  return DispatchFilter(interpolation, [](auto filter) { return decltype(filter)::kTaps; });
}

}  // namespace warp_ops

#endif  // CC_COMMON_FILTERS_H_
