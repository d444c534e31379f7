// The steps of the lookup that both devices share: placing the wide windows, and blending them. Windows are
// numbered [batch][pixel][level], as they stand in the result.
#ifndef CC_OPS_LOOKUP_BLEND_H_
#define CC_OPS_LOOKUP_BLEND_H_

#include "cc/common/interpolation.h"
#include "cc/ops/lookup/lookup.h"

namespace warp_ops {

// The corner in `b` of a wide window.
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

// The levels of a pyramid, in a form that a GPU's kernel can take.
template <class T>
struct Pyramid {
  T* at[kMaxLookupLevels];

  template <class Pointer>
  explicit Pyramid(const std::vector<Pointer>& levels) : at{} {
    for (size_t i = 0; i < levels.size(); ++i) at[i] = static_cast<T*>(levels[i]);
  }

  // The first pixel of one batch element.
  WARP_INLINE T* Image(const LookupParams& p, int level, int64_t item) const {
    return at[level] + item * p.target_pixels(level) * p.channels;
  }
};

// Splits each pixel's coordinates into a corner and a fraction for each level.
template <class A>
struct LocateWindows {
  LookupParams p;
  const A* coords;
  Origin* origins;
  A* fractions;

  WARP_INLINE void operator()(int64_t index) const {
    const int64_t pixel = index / p.levels;
    const int level = static_cast<int>(index - pixel * p.levels);
    const A* xy = coords + 2 * (p.shared_coords ? pixel % p.pixels() : pixel);
    int corner[2];
    bool absent = p.target_pixels(level) == 0;
    WARP_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const A position = xy[1 - axis] * (static_cast<A>(p.coord_scale) / (1 << level)),
              whole = std::floor(position);
      const bool near = std::fabs(whole) <= kNear;
      corner[axis] = near ? static_cast<int>(whole) - p.radius : kAbsent;
      fractions[2 * index + axis] = near ? position - whole : 0;
      absent |= corner[axis] <= -p.side() || corner[axis] >= p.target[level][axis];
    }
    origins[index] = absent ? Origin{kAbsent, kAbsent} : Origin{corner[0], corner[1]};
  }
};

// Blends a wide window into its result, or spreads a result over the wide window.
template <class T, bool kAdjoint>
struct BlendWindow {
  using A = Acc<T>;
  using In = std::conditional_t<kAdjoint, T, A>;
  using Out = std::conditional_t<kAdjoint, A, T>;
  LookupParams p;
  const Origin* origins;
  const A* fractions;
  const In* in;
  Out* out;

  WARP_INLINE static bool Holds(Range range, int i) { return (i >= range.begin) & (i < range.end); }

  // One axis of a window. Point i reads the offsets i and i + 1.
  struct Axis {
    Range points[2];  // Those for which each of the two taps counts.
    A weight[2];
  };

  WARP_INLINE Axis Along(int axis, int64_t index, int level, int origin) const {
    const A t = fractions[2 * index + axis], step = static_cast<A>(p.coord_scale) / (1 << level);
    const Range inside = Overlap(origin, p.side(), p.target[level][axis]);
    // A point at exactly -1 is outside, though its second tap is not.
    const int first = t == 0 ? inside.begin : Max(inside.begin - 1, 0);
    Axis along{{{inside.begin, Min(inside.end, p.side() - 1)}, {first, inside.end - 1}}, {}};
    LinearWeights(t, p.order[axis], step, along.weight);
    return along;
  }

  // The numbers that a window reads and writes, and the columns that it writes.
  WARP_INLINE int inputs() const { return (p.side() - kAdjoint) * (p.side() - kAdjoint); }
  WARP_INLINE int columns() const { return p.side() - !kAdjoint; }
  WARP_INLINE int outputs() const { return columns() * columns(); }

  // Writes column x of a window, from and to that window's numbers wherever they are.
  WARP_INLINE void Column(int64_t index, int x, const In* __restrict__ from, Out* __restrict__ to) const {
    const int side = p.side(), span = side - 1, level = static_cast<int>(index % p.levels);
    const Origin origin = origins[index];
    const Axis down = Along(0, index, level, origin.y), across = Along(1, index, level, origin.x);
    const int step_y = p.x_major ? 1 : span, step_x = p.x_major ? span : 1;  // In the result.
    const bool left = Holds(across.points[0], x), right = Holds(across.points[1], x - kAdjoint);
    const A scale = static_cast<A>(p.scale);
    from += kAdjoint ? x * step_x : x;
    to += kAdjoint ? x : x * step_x;
    A last = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 5
#endif
    for (int y = 0; y < side; ++y, from += kAdjoint ? step_y : side) {
      const bool upper = Holds(down.points[0], y), lower = Holds(down.points[1], kAdjoint ? y : y - 1);
      A mixed = 0;
      if (left & (upper | lower)) mixed = across.weight[0] * Widen(from[0]);
      if (right & (upper | lower)) mixed += across.weight[1] * Widen(from[kAdjoint ? -step_x : 1]);
      const A first = upper ? down.weight[0] * mixed : 0, second = lower ? down.weight[1] * mixed : 0;
      if constexpr (kAdjoint) {
        to[y * side] = scale * (first + last);
      } else if (y > 0) {
        to[(y - 1) * step_y] = Narrow<T>(scale * (last + second));
      }
      last = kAdjoint ? second : first;
    }
  }

  WARP_INLINE void operator()(int64_t index, int lane, int lanes) const {
    for (int x = lane; x < columns(); x += lanes)
      Column(index, x, in + index * inputs(), out + index * outputs());
  }
};

// The scratch memory of a lookup. `wide` holds side^2 sums a window, of which those that fall outside `b` are
// never read.
template <class T>
struct WideWindows {
  using A = Acc<T>;
  const LookupParams& p;
  int64_t count, area;
  Origin* origins;
  A *fractions, *wide;

  WideWindows(const LookupParams& params, Scratch& scratch)
      : p(params),
        count(p.batch * p.pixels() * p.levels),
        area(p.side() * p.side()),
        origins(scratch.Take<Origin>(count)),
        fractions(scratch.Take<A>(2 * count)),
        wide(scratch.Take<A>(count * area)) {}

  template <class Device>
  Status Locate(const Device& device, Input coords) const {
    return ForEach(device, count, LocateWindows<A>{p, static_cast<const A*>(coords), origins, fractions});
  }

  BlendWindow<T, false> BlendInto(Output volume) const {
    return {p, origins, fractions, wide, static_cast<T*>(volume)};
  }
  BlendWindow<T, true> SpreadFrom(Input volume) const {
    return {p, origins, fractions, static_cast<const T*>(volume), wide};
  }
};

}  // namespace warp_ops

#endif  // CC_OPS_LOOKUP_BLEND_H_
