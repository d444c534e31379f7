// The sampling family: Sample, its adjoint Splat, and CoordGrad. A filter's weights are polynomials in the
// coordinates, and SampleParams::order selects their derivative, so these three close under differentiation.
#ifndef CC_OPS_SAMPLING_SAMPLING_H_
#define CC_OPS_SAMPLING_SAMPLING_H_

#include "cc/common/elements.h"
#include "cc/common/functor.h"
#include "cc/common/sampler.h"

namespace warp_ops {

// The types that Sample reads and writes. Its fill has the second.
WARP_INLINE Element ImageType(const SampleParams& p) { return {p.dtype, p.is_signed}; }
WARP_INLINE Element ValueType(const SampleParams& p) {
  return p.widens ? Element{DType::kFloat32} : ImageType(p);
}

// Addons truncates its integer results. This moves a sum so that rounding it to nearest does the same. It
// stops a little short of half a unit, which keeps a flat 255 from becoming 254 by a rounding error.
template <class A>
WARP_INLINE A TowardZero(A x) {
  constexpr A kRelativeError = sizeof(A) == 4 ? 1e-6 : 1e-14;
  return x - std::copysign(A(0.5) - Clamp<A>(std::fabs(x) * kRelativeError, 1e-3, 0.5), x);
}

// `fill` is the constant beyond the boundary, and zero if it is null.
struct SampleTensors {
  Input images, coords, fill;
  Output values;
};

struct SplatTensors {
  Input values, coords;
  Output images;
};

struct CoordGradTensors {
  Input images, coords, fill, values;
  Output to_coords;
};

struct SampleGradTensors {
  Input images, coords, fill, values;
  OptionalOutput to_images, to_coords;

  SplatTensors ForSplat() const { return {values, coords, to_images.data}; }
  CoordGradTensors ForCoordGrad() const { return {images, coords, fill, values, to_coords.data}; }

  // Whether each gradient is both read and not empty.
  bool NeedsSplat(const SampleParams& p) const { return to_images.needed && p.pixels * p.channels > 0; }
  bool NeedsCoordGrad(const SampleParams& p) const { return to_coords.needed && p.points > 0; }
};

// Reads the images at the points.
template <class Device>
struct SampleFunctor {
  Status operator()(const Device&, const SampleParams&, const SampleTensors&, Scratch&) const;
};

// Adds each point's values to the pixels that Sample reads there, with the same weights.
template <class Device>
struct SplatFunctor {
  Status operator()(const Device&, const SampleParams&, const SplatTensors&, Scratch&) const;
};

// The gradient of sum(values * Sample(images, coords)) in each point's coordinates.
template <class Device>
struct CoordGradFunctor {
  Status operator()(const Device&, const SampleParams&, const CoordGradTensors&, Scratch&) const;
};

// Splat and CoordGrad of the same values, in one pass where that is faster.
template <class Device>
struct SampleGradFunctor {
  Status operator()(const Device&, const SampleParams&, const SampleGradTensors&, Scratch&) const;
};

}  // namespace warp_ops

#endif  // CC_OPS_SAMPLING_SAMPLING_H_
