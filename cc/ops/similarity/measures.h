// Blur, SSIM and local NCC on either device, as calls of its separable filter.
//
// Beside a measure's map, the filter of the moments can write its slopes: three maps, of the images' size,
// with the first three fields of each window's Slopes. The gradient in b is the adjoint filter of those,
// times the upstream gradient. If it is not given the slopes, it works them out.
#ifndef CC_OPS_SIMILARITY_MEASURES_H_
#define CC_OPS_SIMILARITY_MEASURES_H_

#include "cc/ops/similarity/states.h"

WARP_BEGIN_DEVICE

// Whether tiles can take a filter. They sum runs of windows, and do not split long sums.
inline bool FitsRuns(const Filter& f) {
  return Max(Max(f.axis[0].taps, f.axis[1].taps), f.axis[2].taps) <= kMostTapsInTile;
}

// Filters the states of `source` into `sink`. Each device defines it.
template <class Kind, class A, class Source, class Sink>
Status RunFilter(const Device& device, const Filter& f, const A* weights, const Source& source,
                 const Sink& sink, Scratch& scratch);

// A window's measure, and the linear function that gives its gradient in b: its value at the window's
// means, and its slopes.
template <class V>
struct Measured {
  V value, at_means, in_a, in_b;
};

struct Ssim {
  using Kind = Moments</*kPooled=*/true, /*kBoxes=*/false>;

  template <class V, class A>
  WARP_LANES static Measured<V> Of(const Fields<V, 6>& m, const A (&c)[2]) {
    const V a = m[0], b = m[1], by_squares = Inverse(a * a + b * b + c[0]), by_spread = Inverse(m[5] + c[1]);
    // The luminance is 1 less a small term, whose slope keeps its digits where the images are bright.
    const V gap = (a - b) + (m[2] - m[3]), loss = gap * gap * by_squares, luminance = 1 - loss;
    const V structure = (2 * m[4] + c[1]) * by_spread, in_a = 2 * luminance * by_spread;
    return {luminance * structure, 2 * structure * (gap + loss * b) * by_squares, in_a, -in_a * structure};
  }
};

struct Ncc {
  using Kind = Moments</*kPooled=*/false, /*kBoxes=*/true>;

  template <class V, class A>
  WARP_LANES static Measured<V> Of(const Fields<V, 7>& m, const A (&c)[2]) {
    const V zero{}, least = zero + c[0], one = zero + 1;
    const V by_a = InverseRoot(m[5] < least ? least : m[5]), by_b = InverseRoot(m[6] < least ? least : m[6]);
    const V ncc = m[4] * by_a * by_b, below = ncc > one ? one : ncc;
    return {below < -one ? -one : below, zero, by_a * by_b, m[6] < least ? zero : -ncc * by_b * by_b};
  }
};

// The slopes of the window whose moments are `m`, at one of its pixels.
template <class V, class State>
WARP_LANES Fields<V, 3> SlopesAt(const Measured<V>& d, const State& m, const Fields<V, 2>& pixel) {
  return {d.at_means + d.in_a * (pixel[0] - m[0] - m[2]) + d.in_b * (pixel[1] - m[1] - m[3]), d.in_a, d.in_b};
}

template <class M, class A>
struct MeasureSink {
  A constants[2];
  Planes<const A, 2> images;
  A* map;
  Planes<A, 3> slopes;  // Null if they are not wanted.

  template <int N>
  WARP_LANES auto Fetch(const Place& place) const {
    return slopes.at[0] ? images.template Read<N>(place) : Fields<Vec<A, N>, 2>{};
  }

  template <int N, class State, class V>
  WARP_LANES void Write(const Place& place, const State& m, const Fields<V, 2>& pixel) const {
    if (!slopes.at[0]) return StoreLanes<N>(map + place.offset, M::Of(m, constants).value);
    if (!place.kept) return slopes.template Write<N>(place, Fields<V, 3>{});
    const Measured<V> d = M::Of(m, constants);
    StoreLanes<N>(map + place.cropped, d.value);
    slopes.template Write<N>(place, SlopesAt(d, m, pixel));
  }
};

template <class T>
Status BlurAs(const Device& device, const BlurParams& p, const BlurTensors& t, Scratch& scratch) {
  return RunFilter<Mean>(device, p.filter, static_cast<const Acc<T>*>(t.weights),
                         Planes<const T, 1>{static_cast<const T*>(t.images)},
                         Planes<T, 1>{static_cast<T*>(t.blurred)}, scratch);
}

template <class A>
Status MeasureAs(const Device& device, const MeasureParams& p, const MeasureTensors& t, Scratch& scratch) {
  const Planes<const A, 2> images{static_cast<const A*>(t.a), static_cast<const A*>(t.b)};
  const Planes<A, 3> slopes{static_cast<A*>(t.at_pixel), static_cast<A*>(t.in_a), static_cast<A*>(t.in_b)};
  const auto run = [&](auto measure) {
    using M = decltype(measure);
    const MeasureSink<M, A> sink{{static_cast<A>(p.constants[0]), static_cast<A>(p.constants[1])},
                                 images,
                                 static_cast<A*>(t.map),
                                 p.with_slopes ? slopes : Planes<A, 3>{}};
    return RunFilter<typename M::Kind>(device, p.with_slopes ? p.filter.Uncropped() : p.filter,
                                       static_cast<const A*>(t.weights), images, sink, scratch);
  };
  return p.measure == Measure::kSsim ? run(Ssim{}) : run(Ncc{});
}

template <class A>
Status FilterSlopes(const Device& device, const MeasureParams& p, const MeasureGradTensors& t,
                    Scratch& scratch) {
  const auto of = [](Input tensor) { return static_cast<const A*>(tensor); };
  const WeightedSlopes<A> source{{of(t.at_pixel), of(t.in_a), of(t.in_b), of(t.a), of(t.b)}, of(t.upstream)};
  return RunFilter<Slopes>(device, p.filter.Uncropped().Adjoint(), of(t.weights), source,
                           Planes<A, 1>{static_cast<A*>(t.to_b)}, scratch);
}

template <class A>
Status MeasureGradAs(const Device& device, MeasureParams p, const MeasureGradTensors& t, Scratch& scratch) {
  if (p.with_slopes) return FilterSlopes<A>(device, p, t, scratch);
  p.with_slopes = true;
  const auto take = [&] { return scratch.Take<A>(p.filter.inputs()); };
  // Nothing reads the map, and the result overwrites it.
  const MeasureTensors found{t.a, t.b, t.weights, t.to_b, take(), take(), take()};
  const MeasureGradTensors given{t.a,        t.b,        t.weights,  found.at_pixel,
                                 found.in_a, found.in_b, t.upstream, t.to_b};
  return OneAfterAnother(
      scratch, [&](Scratch& own) { return MeasureAs<A>(device, p, found, own); },
      [&](Scratch& own) { return FilterSlopes<A>(device, p, given, own); });
}

WARP_END_DEVICE

#endif  // CC_OPS_SIMILARITY_MEASURES_H_
