// Where points fall in an image, and which pixels they read with what weights.
#ifndef CC_COMMON_SAMPLER_H_
#define CC_COMMON_SAMPLER_H_

#include "cc/common/interpolation.h"

namespace warp_ops {

// Where the coordinates come from: a list, offsets from each pixel's own
// position, or a matrix applied to that position.
enum class Source { kPoints, kFlow, kMatrix };

// Per-axis arrays are in array order and use their first `rank` entries.
struct SampleParams {
  DType dtype;
  int rank;
  Interpolation interpolation;
  Boundary boundary;
  Source source;
  bool channels_first;
  bool reversed;       // Components are (x, y, z) rather than in array order.
  bool projective;     // The matrix has a row for the denominator.
  bool shared_coords;  // One set of coordinates serves the whole batch.
  bool mark_missing;   // A point that names no pixel gives NaN rather than 0.
  // Only Sample takes these four.
  bool is_signed;         // The images hold signed integers.
  bool widens;            // Integer images give float32 values, rather than their own type.
  bool truncates;         // Integer results are rounded toward zero, as Addons rounds them.
  bool fill_per_channel;  // The constant holds a value for each channel.
  int64_t batch, channels, pixels, points;
  int size[3];
  int64_t grid[3];  // The points as [depth, height, width], at any rank.
  double scale[3], offset[3];
  int order[3];  // Of the derivative along each axis.

  uint64_t MissingBits() const {
    return mark_missing && boundary != Boundary::kConstant ? NanBits(dtype) : 0;
  }
  int taps() const { return Power(TapsPerAxis(interpolation), rank); }
};

// SampleParams in the form that kernels read, with A the type of coordinates.
template <class A>
struct Sampler : SampleParams {
  Strides images, values;
  Strides coords;       // Also of their gradient, where `channel` steps a component.
  int64_t coords_item;  // 0 when they are shared.
  int component[3];     // The component that addresses each axis.
  A axis_scale[3], axis_offset[3];
  TapWeights<A> weight[3], weight_derivative[3];
  bool derivative;

  explicit Sampler(const SampleParams& p)
      : SampleParams(p),
        images(Strides::Of(pixels, channels, channels_first)),
        values(Strides::Of(points, channels, channels_first)),
        coords(Strides::Of(points, rank, channels_first && source == Source::kFlow)),
        coords_item(shared_coords               ? 0
                    : source == Source::kMatrix ? (rank + projective) * (rank + 1)
                                                : coords.item),
        derivative(order[0] + order[1] + order[2] > 0) {
    for (int axis = 0; axis < 3; ++axis) {
      component[axis] = reversed ? rank - 1 - axis : axis;
      axis_scale[axis] = static_cast<A>(scale[axis]);
      axis_offset[axis] = static_cast<A>(offset[axis]);
      DispatchFilter(interpolation, [&](auto filter) {
        weight[axis] = TapWeights<A>::Of(filter, order[axis], scale[axis]);
        weight_derivative[axis] = TapWeights<A>::Of(filter, order[axis] + 1, scale[axis]);
      });
    }
  }

  // Row `row` of a matrix times the homogeneous position of a point.
  template <int R>
  WARP_INLINE A MatrixRow(const A* matrix, int row, const int (&position)[R]) const {
    const A* entries = matrix + row * (R + 1);
    A sum = entries[R];
    WARP_UNROLL
    for (int axis = 0; axis < R; ++axis) sum += entries[component[axis]] * static_cast<A>(position[axis]);
    return sum;
  }

  // The constant as a derivative sees it: a non-finite one counts as zero.
  WARP_INLINE static A FiniteFill(A fill) { return IsFinite(fill) ? fill : 0; }

  // What `padding` weight on the constant adds to a result. It is selected
  // rather than multiplied, so that a constant of -inf or NaN does not spread.
  WARP_INLINE A PaddingTerm(A padding, A fill) const {
    return padding == 0 ? 0 : padding * (derivative ? FiniteFill(fill) : fill);
  }

  // The result at a point that names no pixel.
  WARP_INLINE A Missing(A fill) const {
    if (derivative) return 0;
    return boundary == Boundary::kConstant ? fill : mark_missing ? static_cast<A>(NAN) : 0;
  }
};

// The K^R pixels that one point reads, numbered with the last axis fastest.
template <class A, int R, int K>
struct Footprint {
  static constexpr int kTaps = Power(K, R), kLogTaps = CeilLog2(K);
  int index[R][K];
  A t[R];

  // Returns false if the point at `base + x` names no pixel.
  WARP_INLINE bool Locate(const Sampler<A>& s, const A (&x)[R], const int (&base)[R]) {
    bool found = true;
    WARP_UNROLL
    for (int axis = 0; axis < R; ++axis) {
      found &= LocateAxis(x[axis], base[axis], s.size[axis], s.boundary,
                          s.interpolation == Interpolation::kNearestAway, index[axis], t[axis]);
    }
    return found;
  }

  WARP_INLINE static constexpr int Digit(int tap, int axis) {
    if constexpr ((K & (K - 1)) == 0) return tap >> (R - 1 - axis) * kLogTaps & (K - 1);
    return tap / Power(K, R - 1 - axis) % K;
  }

  // Selected rather than subscripted, so that a loop over taps leaves a GPU's indices in registers.
  WARP_INLINE int Index(int tap, int axis) const {
    int chosen = index[axis][0];
    WARP_UNROLL
    for (int k = 1; k < K; ++k) {
      const int other = index[axis][k];
      chosen = Digit(tap, axis) == k ? other : chosen;
    }
    return chosen;
  }

  WARP_INLINE bool Inside(int tap) const {
    int signs = 0;
    WARP_UNROLL
    for (int axis = 0; axis < R; ++axis) signs |= Index(tap, axis);
    return signs >= 0;
  }

  // Whether the taps are a rectangle of the image's pixels, in order: no boundary drops, repeats or swaps
  // any.
  WARP_INLINE bool IsContiguous() const {
    static_assert(R == 2);
    return (index[0][0] | index[1][0]) >= 0 && index[0][K - 1] == index[0][0] + K - 1 &&
           index[1][K - 1] == index[1][0] + K - 1;
  }

  // The flat index of a tap that is inside.
  template <class I = int64_t>
  WARP_INLINE I Pixel(const Sampler<A>& s, int tap) const {
    std::make_unsigned_t<I> pixel = static_cast<uint32_t>(Index(tap, 0));
    WARP_UNROLL
    for (int axis = 1; axis < R; ++axis) {
      pixel = pixel * static_cast<uint32_t>(s.size[axis]) + static_cast<uint32_t>(Index(tap, axis));
    }
    return static_cast<I>(pixel);
  }

  WARP_INLINE A Weight(const Sampler<A>& s, int tap) const {
    A weight = s.weight[0].template At<K>(Digit(tap, 0), t[0]);
    WARP_UNROLL
    for (int axis = 1; axis < R; ++axis) weight *= s.weight[axis].template At<K>(Digit(tap, axis), t[axis]);
    return weight;
  }
};

// The derivative along `along` of the interpolant through dot(0) ... dot(K^R - 1).
// Summing one axis at a time makes a flat neighbourhood's derivative exactly zero.
template <int R, int K, int Axis = 0, class A, class Dot>
WARP_INLINE A PartialDerivative(const Sampler<A>& s, const A (&t)[R], int along, const Dot& dot,
                                int prefix = 0) {
  if constexpr (Axis == R) {
    return dot(prefix);
  } else {
    const TapWeights<A>& weights = Axis == along ? s.weight_derivative[Axis] : s.weight[Axis];
    A sum =
        weights.template At<K>(0, t[Axis]) * PartialDerivative<R, K, Axis + 1>(s, t, along, dot, prefix * K);
    WARP_UNROLL
    for (int k = 1; k < K; ++k) {
      sum += weights.template At<K>(k, t[Axis]) *
             PartialDerivative<R, K, Axis + 1>(s, t, along, dot, prefix * K + k);
    }
    return sum;
  }
}

// Calls f(Int<rank>, Int<taps per axis>).
template <class F>
auto DispatchFootprint(const SampleParams& p, F&& f) {
  return DispatchInt<1, 2, 3>(p.rank, [&](auto rank) {
    return DispatchFilter(p.interpolation,
                          [&](auto filter) { return f(rank, Int<decltype(filter)::kTaps>{}); });
  });
}

}  // namespace warp_ops

#endif  // CC_COMMON_SAMPLER_H_
