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

// The corner of a window that misses the image.
inline constexpr int kAbsent = -kMaxAxis;

// The pixels of a level of `b` that a wide window covers. It may overhang the image.
struct alignas(16) Frame {
  int y = kAbsent, x = kAbsent, height = 0, width = 0;

  WARP_INLINE bool absent() const { return y == kAbsent; }
  WARP_INLINE bool Has(unsigned row, unsigned column) const {
    return (row < static_cast<unsigned>(height)) & (column < static_cast<unsigned>(width));
  }
};

// The offsets of a window from `first` on that fall in an axis of `size` pixels.
WARP_INLINE Range Overlap(int first, int side, int size) {
  const int begin = Clamp(-first, 0, side);
  return {begin, Clamp(size - first, begin, side)};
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
  Frame frame;
  A step, fraction[2];  // The former is from the coordinates to the level.

  WARP_INLINE Placed(const LookupParams& p, int64_t window)
      : index(window),
        pixel(index / p.levels),
        level(static_cast<int>(index - pixel * p.levels)),
        step(static_cast<A>(p.coord_scale) / (1 << level)),
        point_(p.shared_coords && p.batch > 1 ? pixel % p.pixels() : pixel) {}

  WARP_INLINE Placed& At(const LookupParams& p, const A* coords) {
    const A* xy = coords + 2 * point_;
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
    frame = absent ? Frame{} : Frame{corner[0], corner[1], p.side(), p.side()};
    return *this;
  }

 private:
  int64_t point_;  // In the coordinates.
};

template <class A>
struct FindFrame {
  LookupParams p;
  const A* coords;
  Frame* frames;

  WARP_INLINE void operator()(int64_t index) const {
    frames[index] = Placed<A>(p, index).At(p, coords).frame;
  }
};

// The two ways between the points of a window and the whole pixels of its wide window, a column at a time.
template <class A>
class Blender {
 public:
  // If it is `transposed`, its columns are the window's rows.
  WARP_INLINE Blender(const LookupParams& p, const Placed<A>& window, bool transposed = false)
      : side_(p.side()),
        scale_(static_cast<A>(p.scale)),
        down_(p, window, transposed),
        across_(p, window, !transposed) {}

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

  // The adjoint: writes or adds to column x of the wide window, whose rows are `step` apart, from points that
  // are `step_y` and `step_x` apart. It leaves no -0 there.
  template <bool kAdds, class In>
  WARP_INLINE void Spread(int x, const In* __restrict__ points, int step_y, int step_x, A* __restrict__ to,
                          int step) const {
    A last = 0;
    ForEachRow</*kAdjoint=*/true>(x, points, x * step_x, step_y, -step_x, [&](int y, A first, A second) {
      const A term = scale_ * (first + last) + A{0};
      to[y * step] = kAdds ? to[y * step] + term : term;
      last = second;
    });
  }

 private:
  // One axis of a window. Point i reads the offsets i and i + 1.
  struct Axis {
    Range points[2];  // Those for which each of the two taps counts.
    A weight[2];

    WARP_INLINE Axis(const LookupParams& p, const Placed<A>& window, int axis) {
      const A t = axis == 0 ? window.fraction[0] : window.fraction[1];
      const int first = axis == 0 ? window.frame.y : window.frame.x;
      const Range inside = Overlap(first, p.side(), p.target[window.level][axis]);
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
    const Placed<A> window = Placed<A>(p, index).At(p, coords);
    const Blender<A> blender(p, window);
    const int step_y = p.x_major ? 1 : columns(), step_x = p.x_major ? columns() : 1;
    for (int x = lane; x < columns(); x += lanes) {
      if constexpr (kStored) {
        const int width = p.target[window.level][1];
        const int64_t row = window.pixel * p.target[window.level][0] + window.frame.y;
        blender.Blend(x, dots.at[window.level], row * width + window.frame.x, width, points + x * step_x,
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

// The scratch memory of a lookup. `wide` holds pitch^2 sums a window, of which those outside its frame or
// outside `b` are never read.
template <class T>
struct WideWindows {
  using A = Acc<T>;
  const LookupParams& p;
  int64_t count;
  Frame* frames;
  A* wide;

  WideWindows(const LookupParams& params, Scratch& scratch)
      : p(params),
        count(p.windows()),
        frames(scratch.Take<Frame>(count)),
        wide(scratch.Take<A>(count * p.pitch() * p.pitch())) {}

  template <class Device>
  Status Locate(const Device& device, Input coords) const {
    return ForEach(device, count, FindFrame<A>{p, static_cast<const A*>(coords), frames});
  }

  BlendWindow<T, false> BlendInto(Input coords, Output volume) const {
    return {p, static_cast<const A*>(coords), wide, static_cast<T*>(volume)};
  }
};

template <class T>
BlendWindow<T, true> BlendStored(const LookupParams& p, const LookupReadTensors& t) {
  return {p, static_cast<const Acc<T>*>(t.coords), Pyramid<const T>(t.pyramid), static_cast<T*>(t.volume)};
}

}  // namespace warp_ops

#endif  // CC_OPS_LOOKUP_BLEND_H_
