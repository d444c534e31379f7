// Which pixels a coordinate reads along one axis, and with what weights.
#ifndef CC_COMMON_INTERPOLATION_H_
#define CC_COMMON_INTERPOLATION_H_

#include <cmath>

#include "cc/common/boundary.h"
#include "cc/common/dtype.h"
#include "cc/common/filters.h"

namespace warp_ops {

// Each tap's weight as a polynomial in the coordinate's fraction t. Derivatives
// are polynomials too, so one kernel computes every order.
template <class A>
struct TapWeights {
  A coefficient[kMaxFilterTaps][kMaxFilterTaps];  // [tap][power of t]

  // The `order`-th derivative in u, for a coordinate `scale * u + offset`.
  template <class Filter>
  static TapWeights Of(Filter, int order, double scale) {
    static_assert(Filter::kTaps <= kMaxFilterTaps);
    TapWeights weights{};
    for (int tap = 0; tap < Filter::kTaps; ++tap) {
      for (int power = order; power < Filter::kTaps; ++power) {
        double c = Filter::kPolynomials[tap][power];
        for (int k = 0; k < order; ++k) c *= (power - k) * scale;
        weights.coefficient[tap][power - order] = static_cast<A>(c);
      }
    }
    return weights;
  }

  template <int K>
  WARP_INLINE A At(int tap, A t) const {
    A weight = coefficient[tap][K - 1];
    WARP_UNROLL
    for (int power = K - 2; power >= 0; --power) weight = weight * t + coefficient[tap][power];
    return weight;
  }
};

// The same for kernels that are only ever linear: the weights of the two taps at the fraction t,
// differentiated `order` times in a coordinate whose unit is `step` pixels.
template <class A>
WARP_INLINE void LinearWeights(A t, int order, A step, A (&weights)[2]) {
  weights[1] = order == 0 ? t : order == 1 ? step : 0;
  weights[0] = (order == 0) - weights[1];
}

// Coordinates up to this magnitude convert to an int, with room to add a position.
inline constexpr float kNear = kMaxAxis + 1024.0f;
inline constexpr int kNoCell = INT32_MIN;

// fmod for a finite whole number. Each step is exact, and takes 52 bits off the quotient.
//
// CUDA's own fmod nests so many branches that ptxas runs out of convergence barriers, and spills one
// inside FarCell while the caller's other threads wait on it. Those threads are then lost.
WARP_INLINE double Remainder(double whole, double period) {
  const double inverse = 1 / period;
  double rest = whole;
  for (int step = 0; step < 21; ++step) rest = std::fma(-std::rint(rest * inverse), period, rest);
  return rest + (whole * rest < 0 ? std::copysign(period, whole) : 0);
}

// A cell that reads the same pixels as the far or non-finite `base + whole`.
WARP_OUTLINE int FarCell(double whole, int base, int size, Boundary boundary) {
  if (boundary == Boundary::kConstant || whole != whole) return kNoCell;
  if (boundary == Boundary::kEdge) return whole < 0 ? -kMaxFilterTaps : size + kMaxFilterTaps;
  if (!IsFinite(whole)) return kNoCell;
  const int64_t period = Period(size, boundary);
  return static_cast<int>((static_cast<int64_t>(Remainder(whole, period)) + base) % period);
}

// Finds the K taps of the coordinate `base + x`. The sum is never formed in
// floating point, so a flow is as exact at the far end of an axis as at its
// start. A tap on constant padding gets index -1. Returns false if the
// coordinate names no pixel.
template <int K, class A>
WARP_INLINE bool LocateAxis(A x, int base, int size, Boundary boundary, bool ties_away, int (&index)[K],
                            A& t) {
  static_assert(K == 1 || K % 2 == 0, "a filter's taps must lie evenly about its cell");
  const A whole = K == 1 ? std::rint(x) : std::floor(x);
  t = x - whole;
  int cell;
  if (std::fabs(whole) <= kNear) {
    cell = static_cast<int>(whole) + base;
  } else {
    cell = FarCell(whole, base, size, boundary);
    if (cell == kNoCell) return false;
    if (boundary == Boundary::kEdge) t = 0;
  }
  if (K == 1 && std::fabs(t) == A(0.5)) {
    cell -= t < 0;
    cell += ties_away ? cell >= 0 : cell & 1;
  }
  const int first = cell - (K - 1) / 2;
  WARP_UNROLL
  for (int k = 0; k < K; ++k) index[k] = first + k;
  if (first >= 0 && first + K <= size) return true;
  if (boundary == Boundary::kConstant &&
      (K == 1 || first >= size || cell < -K / 2 || (cell == -K / 2 && t == 0))) {
    return false;
  }
  WARP_UNROLL
  for (int k = 0; k < K; ++k) index[k] = Fold(index[k], size, boundary);
  return true;
}

}  // namespace warp_ops

#endif  // CC_COMMON_INTERPOLATION_H_
