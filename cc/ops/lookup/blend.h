// The steps of the lookup that both devices share: placing the wide windows, and blending them. Windows are
// numbered [batch][pixel][level], as they stand in the result.
#ifndef CC_OPS_LOOKUP_BLEND_H_
#define CC_OPS_LOOKUP_BLEND_H_

#include "cc/common/interpolation.h"
#include "cc/ops/lookup/lookup.h"
#include "cc/ops/lookup/tuning.h"

#ifdef __CUDACC__
#include "cc/common/cuda/launch.cuh"
#endif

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

  Pyramid() = default;
  template <class Pointer>
  explicit Pyramid(const std::vector<Pointer>& levels) : at{} {
    for (size_t i = 0; i < levels.size(); ++i) at[i] = static_cast<T*>(levels[i]);
  }

  // The first pixel of one batch element.
  WARP_INLINE T* Image(const LookupParams& p, int level, int64_t item) const {
    return at[level] + item * p.target_pixels(level) * p.channels;
  }
};

// One window: its pixel's coordinates in its level, split into a corner and a fraction.
template <class A>
struct Placed {
  int64_t index, pixel;
  int level;
  Origin origin;
  A step, fraction[2];  // The former is from the coordinates to the level.

  WARP_INLINE Placed(const LookupParams& p, const A* coords, int64_t window)
      : index(window),
        pixel(index / p.levels),
        level(static_cast<int>(index - pixel * p.levels)),
        step(static_cast<A>(p.coord_scale) / (1 << level)) {
    const A* xy = coords + 2 * (p.shared_coords && p.batch > 1 ? pixel % p.pixels() : pixel);
    int corner[2];
    bool absent = p.target_pixels(level) == 0;
    WARP_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const A position = xy[1 - axis] * step, whole = std::floor(position);
      const bool near = std::fabs(whole) <= kNear;
      corner[axis] = near ? static_cast<int>(whole) - p.radius : kAbsent;
      fraction[axis] = near ? position - whole : 0;
      absent |= corner[axis] <= -p.side() || corner[axis] >= p.target[level][axis];
    }
    origin = absent ? Origin{kAbsent, kAbsent} : Origin{corner[0], corner[1]};
  }
};

template <class A>
struct FindOrigin {
  LookupParams p;
  const A* coords;
  Origin* origins;

  WARP_INLINE void operator()(int64_t index) const { origins[index] = Placed<A>(p, coords, index).origin; }
};

// The two ways between the points of a window and the whole pixels of its wide window, a column at a time.
template <class A>
class Blender {
 public:
  WARP_INLINE Blender(const LookupParams& p, const Placed<A>& window)
      : side_(p.side()), scale_(static_cast<A>(p.scale)), down_(p, window, 0), across_(p, window, 1) {}

  // Writes column x of the points, whose rows are `step` apart, from the pixels at `from[at]` on.
  template <class In, class Out>
  WARP_INLINE void Blend(int x, const In* __restrict__ from, int64_t at, int pitch, Out* __restrict__ to,
                         int step) const {
    A last = 0;
    ForEachRow</*kAdjoint=*/false>(x, from, at + x, pitch, 1, [&](int y, A first, A second) {
      if (y > 0) to[(y - 1) * step] = Narrow<Out>(scale_ * (last + second));
      last = first;
    });
  }

  // The adjoint: writes column x of the wide window from the points, which are `step_y` and `step_x` apart.
  template <class In>
  WARP_INLINE void Spread(int x, const In* __restrict__ from, int step_y, int step_x,
                          A* __restrict__ to) const {
    A last = 0;
    ForEachRow</*kAdjoint=*/true>(x, from, x * step_x, step_y, -step_x, [&](int y, A first, A second) {
      to[y * side_] = scale_ * (first + last);
      last = second;
    });
  }

 private:
  // One axis of a window. Point i reads the offsets i and i + 1.
  struct Axis {
    Range points[2];  // Those for which each of the two taps counts.
    A weight[2];

    WARP_INLINE Axis(const LookupParams& p, const Placed<A>& window, int axis) {
      const A t = window.fraction[axis];
      const int origin = axis == 0 ? window.origin.y : window.origin.x;
      const Range inside = Overlap(origin, p.side(), p.target[window.level][axis]);
      points[0] = {inside.begin, Min(inside.end, p.side() - 1)};
      // A point at exactly -1 is outside, though its second tap is not.
      points[1] = {t == 0 ? inside.begin : Max(inside.begin - 1, 0), inside.end - 1};
      LinearWeights(t, p.order[axis], window.step, weight);
    }

    WARP_INLINE bool Counts(int tap, int point) const {
      return (point >= points[tap].begin) & (point < points[tap].end);
    }
  };

  // Mixes two numbers of each row, and calls f(y, first, second) with that times the row's two weights. The
  // loads of several rows come first, so that a GPU has them in flight together.
  template <bool kAdjoint, class In, class F>
  WARP_INLINE void ForEachRow(int x, const In* __restrict__ from, int64_t at, int pitch, int beside,
                              const F& f) const {
    const bool left = across_.Counts(0, x), right = across_.Counts(1, x - kAdjoint);
    for (int top = 0; top < side_; top += kBlendRows) {
      A pair[kBlendRows][2];
      WARP_UNROLL
      for (int i = 0; i < kBlendRows; ++i, at += pitch) {
        const bool used = down_.Counts(0, top + i) | down_.Counts(1, top + i - !kAdjoint);
        pair[i][0] = ReadIf(left & used, from, at);
        pair[i][1] = ReadIf(right & used, from, at + beside);
      }
      WARP_UNROLL
      for (int i = 0; i < kBlendRows; ++i) {
        const int y = top + i;
        const A mixed = across_.weight[0] * pair[i][0] + across_.weight[1] * pair[i][1];
        if (y < side_)
          f(y, down_.Counts(0, y) ? down_.weight[0] * mixed : 0,
            down_.Counts(1, y - !kAdjoint) ? down_.weight[1] * mixed : 0);
      }
    }
  }

  template <class In>
  WARP_INLINE static A ReadIf(bool wanted, const In* from, int64_t at) {
#ifdef __CUDA_ARCH__
    return Widen(cuda::LoadIf(wanted, from + at, In{}));
#else
    return wanted ? Widen(from[at]) : 0;
#endif
  }

  int side_;
  A scale_;
  Axis down_, across_;
};

// Blends windows into the result. They are those of `wide`, or else are read from a stored pyramid.
template <class T, bool kStored>
struct BlendWindow {
  using A = Acc<T>;
  LookupParams p;
  const A* coords;
  std::conditional_t<kStored, Pyramid<const T>, const A*> dots;
  T* volume;

  WARP_INLINE int columns() const { return p.side() - 1; }
  WARP_INLINE int outputs() const { return columns() * columns(); }

  // Writes the columns lane, lane + lanes and so on of a window's points, which may be anywhere.
  WARP_INLINE void Write(int64_t index, int lane, int lanes, T* points) const {
    const Placed<A> window(p, coords, index);
    const Blender<A> blender(p, window);
    const int step_y = p.x_major ? 1 : columns(), step_x = p.x_major ? columns() : 1;
    for (int x = lane; x < columns(); x += lanes) {
      if constexpr (kStored) {
        const int width = p.target[window.level][1];
        const int64_t row = window.pixel * p.target[window.level][0] + window.origin.y;
        blender.Blend(x, dots.at[window.level], row * width + window.origin.x, width, points + x * step_x,
                      step_y);
      } else {
        blender.Blend(x, dots, index * p.side() * p.side(), p.side(), points + x * step_x, step_y);
      }
    }
  }

  WARP_INLINE void operator()(int64_t index, int lane, int lanes) const {
    Write(index, lane, lanes, volume + index * outputs());
  }
};

// Spreads the result's windows over the wide ones, and notes their origins.
template <class T>
struct SpreadWindow {
  using A = Acc<T>;
  LookupParams p;
  const A* coords;
  const T* volume;
  Origin* origins;
  A* wide;

  WARP_INLINE void operator()(int64_t index, int lane, int lanes) const {
    const Placed<A> window(p, coords, index);
    const Blender<A> blender(p, window);
    const int side = p.side(), span = side - 1;
    if (lane == 0) origins[index] = window.origin;
    for (int x = lane; x < side; x += lanes)
      blender.Spread(x, volume + index * span * span, p.x_major ? 1 : span, p.x_major ? span : 1,
                     wide + index * side * side + x);
  }
};

// The scratch memory of a lookup. `wide` holds side^2 sums a window, of which those that fall outside `b` are
// never read.
template <class T>
struct WideWindows {
  using A = Acc<T>;
  const LookupParams& p;
  int64_t count;
  Origin* origins;
  A* wide;

  WideWindows(const LookupParams& params, Scratch& scratch)
      : p(params),
        count(p.windows()),
        origins(scratch.Take<Origin>(count)),
        wide(scratch.Take<A>(count * p.side() * p.side())) {}

  template <class Device>
  Status Locate(const Device& device, Input coords) const {
    return ForEach(device, count, FindOrigin<A>{p, static_cast<const A*>(coords), origins});
  }

  BlendWindow<T, false> BlendInto(Input coords, Output volume) const {
    return {p, static_cast<const A*>(coords), wide, static_cast<T*>(volume)};
  }
  SpreadWindow<T> SpreadFrom(Input coords, Input volume) const {
    return {p, static_cast<const A*>(coords), static_cast<const T*>(volume), origins, wide};
  }
};

template <class T>
BlendWindow<T, true> BlendStored(const LookupParams& p, const LookupReadTensors& t) {
  return {p, static_cast<const Acc<T>*>(t.coords), Pyramid<const T>(t.pyramid), static_cast<T*>(t.volume)};
}

}  // namespace warp_ops

#endif  // CC_OPS_LOOKUP_BLEND_H_
