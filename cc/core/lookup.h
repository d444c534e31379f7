// One level of RAFT's lookup. All points of a pixel's window share one fraction,
// so the window is a bilinear blend of (2r + 2)^2 dot products on whole pixels.
// The devices implement the dot products and their two adjoints on that wider
// window; the blend and its adjoint are here.
#ifndef CC_CORE_LOOKUP_H_
#define CC_CORE_LOOKUP_H_

#include "cc/core/correlation.h"
#include "cc/core/interpolation.h"

namespace warp_ops {

// Per-axis arrays hold (y, x). Tensors are channels-last.
struct LookupParams {
  DType dtype;
  int64_t batch;
  int size[2];    // Of `a` and the coordinates.
  int target[2];  // Of `b`.
  int channels, radius;
  bool x_major, shared_coords;
  int order[2];
  double coord_scale, scale;

  WARP_INLINE int64_t pixels() const { return int64_t{size[0]} * size[1]; }
  WARP_INLINE int64_t target_pixels() const { return int64_t{target[0]} * target[1]; }
  WARP_INLINE int side() const { return 2 * radius + 2; }
};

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

}  // namespace warp_ops

#endif  // CC_CORE_LOOKUP_H_
