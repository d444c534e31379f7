// The steps of the lookup that both devices share: placing each pixel's wide window, and blending it.
#ifndef CC_OPS_LOOKUP_BLEND_H_
#define CC_OPS_LOOKUP_BLEND_H_

#include "cc/ops/lookup/lookup.h"

namespace warp_ops {

// The corner in `b` of a pixel's wide window.
struct alignas(8) Origin {
  int y, x;
};

// The corner of a window that misses the image.
inline constexpr int kAbsent = -kMaxAxis;

// The offsets of a window at `origin` that fall in an axis of `size` pixels.
WARP_INLINE Range Overlap(int origin, int side, int size) {
  const int begin = Clamp(-origin, 0, side);
  return {begin, Clamp(size - origin, begin, side)};
}

// Splits each pixel's coordinates into a window corner and a fraction.
template <class A>
struct LocateWindows {
  LookupParams p;
  const A* coords;
  Origin* origins;
  A* fractions;

  WARP_INLINE void operator()(int64_t index) const {
    const A* xy = coords + 2 * (p.shared_coords ? index % p.pixels() : index);
    int corner[2];
    bool absent = false;
    WARP_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const A position = xy[1 - axis] * static_cast<A>(p.coord_scale), whole = std::floor(position);
      const bool near = std::fabs(whole) <= kNear;
      corner[axis] = near ? static_cast<int>(whole) - p.radius : kAbsent;
      fractions[2 * index + axis] = near ? position - whole : 0;
      absent |= corner[axis] <= -p.side() || corner[axis] >= p.target[axis];
    }
    origins[index] = absent ? Origin{kAbsent, kAbsent} : Origin{corner[0], corner[1]};
  }
};

// Blends a pixel's wide window into its result, or spreads a result over the wide window.
template <class T, bool kAdjoint>
struct BlendWindow {
  using A = Acc<T>;
  LookupParams p;
  TapWeights<A> weight[2];
  const Origin* origins;
  const A* fractions;
  std::conditional_t<kAdjoint, A*, const A*> wide;
  std::conditional_t<kAdjoint, const T*, T*> volume;

  WARP_INLINE void operator()(int64_t index, int lane, int lanes) const {
    const int side = p.side(), span = side - 1, extent = kAdjoint ? side : span;
    const Origin origin = origins[index];
    const A ty = fractions[2 * index], tx = fractions[2 * index + 1];
    const Range rows = Overlap(origin.y, side, p.target[0]), columns = Overlap(origin.x, side, p.target[1]);
    // A point at exactly -1 is outside, though its second tap is not.
    const int first_y = ty == 0 ? rows.begin : 0, first_x = tx == 0 ? columns.begin : 0;
    const auto window = wide + index * side * side;
    const auto result = volume + index * span * span;
    for (int e = lane; e < extent * extent; e += lanes) {
      const int ey = e / extent, ex = e % extent;
      A sum = 0;
      WARP_UNROLL
      for (int tap = 0; tap < 4; ++tap) {
        const int ky = tap / 2, kx = tap % 2;
        const int y = kAdjoint ? ey - ky : ey, x = kAdjoint ? ex - kx : ex;
        if (y < first_y || y >= span || y + ky < rows.begin || y + ky >= rows.end) continue;
        if (x < first_x || x >= span || x + kx < columns.begin || x + kx >= columns.end) continue;
        const A w = weight[0].template At<2>(ky, ty) * weight[1].template At<2>(kx, tx);
        if constexpr (kAdjoint) {
          sum += w * Widen(result[p.x_major ? x * span + y : y * span + x]);
        } else {
          sum += w * window[(y + ky) * side + x + kx];
        }
      }
      sum *= static_cast<A>(p.scale);
      if constexpr (kAdjoint) {
        window[e] = sum;
      } else {
        result[p.x_major ? ex * span + ey : e] = Narrow<T>(sum);
      }
    }
  }
};

// The scratch memory of a lookup. `wide` holds side^2 sums a pixel, of which those that fall outside `b` are
// neither written nor read.
template <class T>
struct WideWindows {
  using A = Acc<T>;
  const LookupParams& p;
  int64_t pixels, area;
  Origin* origins;
  A *fractions, *wide;

  WideWindows(const LookupParams& params, Scratch& scratch)
      : p(params),
        pixels(p.batch * p.pixels()),
        area(p.side() * p.side()),
        origins(scratch.Take<Origin>(pixels)),
        fractions(scratch.Take<A>(2 * pixels)),
        wide(scratch.Take<A>(pixels * area)) {}

  template <class Device>
  Status Locate(const Device& device, Input coords) const {
    return ForEach(device, pixels, LocateWindows<A>{p, static_cast<const A*>(coords), origins, fractions});
  }

  // Blends the wide windows into `volume`, or spreads it over them if it is constant.
  template <class Device, class V>
  Status Blend(const Device& device, V* volume) const {
    const auto weights = [&](int axis) {
      return TapWeights<A>::Of(LinearFilter{}, p.order[axis], p.coord_scale);
    };
    return ForEachRow(
        device, pixels, area,
        BlendWindow<T, std::is_const_v<V>>{p, {weights(0), weights(1)}, origins, fractions, wide, volume});
  }

  // The first steps of both adjoints.
  template <class Device>
  Status Spread(const Device& device, const LookupSumTensors& t) const {
    WARP_RETURN_IF_ERROR(Locate(device, t.coords));
    return Blend(device, static_cast<const T*>(t.volume));
  }
};

}  // namespace warp_ops

#endif  // CC_OPS_LOOKUP_BLEND_H_
