// RAFT-Stereo's lookup. Each pixel has a row of correlations in every level of a pyramid, and reads a window
// of each, linearly, about its coordinate. StereoParams::order differentiates that in the coordinate.
//
// A call may hold several lookups in one pyramid, which are stacked along the height of the coordinates and
// the windows. The adjoint then writes the pyramid's gradient once for all of them.
//
// It moves little memory, so one plain form of each kernel serves both devices.
#ifndef CC_OPS_STEREO_STEREO_H_
#define CC_OPS_STEREO_STEREO_H_

#include "cc/common/cuda/device.h"
#include "cc/common/functor.h"
#include "cc/common/interpolation.h"

namespace warp_ops {

inline constexpr int kMaxStereoLevels = 31;

// These change only speed. A lane reads this many levels at once, which has their loads in flight together.
// In the adjoint it writes this many columns of the first level, which repays placing the windows.
inline constexpr int kLevelsAtOnce = 4, kColumnsPerLane = 12;

struct StereoParams {
  DType dtype;
  int64_t batch, pixels;  // The latter are those of one batch element of the pyramid.
  bool shared_coords;
  int lookups, levels, radius, order;
  int length[kMaxStereoLevels + 1];  // Of a row, and 0 beyond the last level.

  WARP_INLINE int span() const { return 2 * radius + 1; }

  // The coordinate of a pixel of the windows.
  WARP_INLINE int64_t Located(int64_t pixel) const {
    return shared_coords ? pixel % (lookups * pixels) : pixel;
  }
};

struct StereoLookupTensors {
  InputList pyramid;
  Input coords;
  Output windows;
};

struct StereoScatterTensors {
  Input windows, coords;
  OutputList pyramid;
};

template <class Device>
struct StereoLookupFunctor {
  Status operator()(const Device&, const StereoParams&, const StereoLookupTensors&, Scratch&) const;
};

// Its adjoint in the pyramid. A row belongs to one pixel, so no two threads add to it.
template <class Device>
struct StereoScatterFunctor {
  Status operator()(const Device&, const StereoParams&, const StereoScatterTensors&, Scratch&) const;
};

// 2^-level, without a division.
WARP_INLINE float StepOf(int level) { return BitCast<float>((127 - level) << 23); }

// One pixel's window in one level. Its point k reads the columns `first + k` and `first + k + 1`.
template <class A>
struct RowWindow {
  int first, lowest;  // The latter is the least first column of a point that counts.
  A weight[2];

  RowWindow() = default;
  WARP_INLINE RowWindow(const StereoParams& p, A coordinate, int level) {
    const A step = StepOf(level), x = coordinate * step, whole = std::floor(x);
    const bool near = std::fabs(whole) <= kNear;
    const A t = near ? x - whole : 0;
    first = near ? static_cast<int>(whole) - p.radius : -kMaxAxis;
    lowest = t == 0 ? 0 : -1;  // A point at exactly -1 is outside, though its second tap is not.
    LinearWeights(t, p.order, step, weight);
  }
};

// Writes points lane, lane + lanes and so on of every window of a pixel.
template <class T, class A = Acc<T>>
struct ReadRows {
  StereoParams p;
  const T* levels[kMaxStereoLevels + 1];
  const A* coords;
  T* windows;

  WARP_INLINE void operator()(int64_t pixel, int lane, int lanes) const {
    const A x = coords[p.Located(pixel)];
    const int64_t row = p.lookups == 1 ? pixel : pixel / (p.lookups * p.pixels) * p.pixels + pixel % p.pixels;
    T* points = windows + pixel * p.levels * p.span();
    for (int first = 0; first < p.levels; first += kLevelsAtOnce) {
      RowWindow<A> window[kLevelsAtOnce];
      WARP_UNROLL
      for (int i = 0; i < kLevelsAtOnce; ++i) window[i] = {p, x, first + i};
      for (int k = lane; k < p.span(); k += lanes) {
        T pair[kLevelsAtOnce][2] = {};
        WARP_UNROLL
        for (int i = 0; i < kLevelsAtOnce; ++i) {
          const int column = window[i].first + k, length = p.length[first + i];
          if (column >= 0 && column < length) pair[i][0] = levels[first + i][row * length + column];
          if (column >= window[i].lowest && column + 1 < length)
            pair[i][1] = levels[first + i][row * length + column + 1];
        }
        WARP_UNROLL
        for (int i = 0; i < kLevelsAtOnce; ++i) {
          const A point = window[i].weight[0] * Widen(pair[i][0]) + window[i].weight[1] * Widen(pair[i][1]);
          if (first + i < p.levels) points[(first + i) * p.span() + k] = Narrow<T>(point);
        }
      }
    }
  }
};

// Writes every row of a pixel. Most of a row is zero, and the lanes then share the columns between the first
// and the last window.
template <class T, class A = Acc<T>>
struct WriteRows {
  StereoParams p;
  T* levels[kMaxStereoLevels];
  const A* coords;
  const T* windows;

  WARP_INLINE void operator()(int64_t pixel, int lane, int lanes) const {
    const int64_t first = p.lookups == 1 ? pixel : pixel + pixel / p.pixels * (p.lookups - 1) * p.pixels;
    const A* xs = coords + p.Located(first);
    A least = INFINITY, most = -INFINITY;
    for (int i = 0; i < p.lookups; ++i)
      least = Min(least, xs[i * p.pixels]), most = Max(most, xs[i * p.pixels]);
    for (int level = 0; level < p.levels; ++level) {
      const int length = p.length[level];
      const auto column_of = [&](A x, int shift) {
        return static_cast<int>(
            Clamp<double>(std::floor(x * StepOf(level)) + static_cast<double>(shift), 0, length));
      };
      const int begin = column_of(least, -p.radius), end = column_of(most, p.radius + 2);
      T* row = levels[level] + pixel * length;
      for (int column = lane; column < length; column += lanes) {
        if (column < begin || column >= end) row[column] = {};
      }
      for (int column = begin + lane; column < end; column += lanes)
        row[column] = Narrow<T>(Sum(xs, windows + (first * p.levels + level) * p.span(), level, column));
    }
  }

  WARP_INLINE A Sum(const A* xs, const T* points, int level, int column) const {
    const auto span = static_cast<unsigned>(p.span());
    A sum = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
    for (int64_t i = 0; i < p.lookups * p.pixels; i += p.pixels) {
      const RowWindow<A> window(p, xs[i], level);
      const auto k = static_cast<unsigned>(column - window.first);
      const T* own = points + i * (p.levels * p.span());
      const T left = k < span ? own[k] : T{},
              right = k - 1 < span && column > window.lowest ? own[k - 1] : T{};
      sum += window.weight[0] * Widen(left) + window.weight[1] * Widen(right);
    }
    return sum;
  }
};

template <class Device>
Status StereoLookupFunctor<Device>::operator()(const Device& device, const StereoParams& p,
                                               const StereoLookupTensors& t, Scratch& scratch) const {
  if (scratch.measuring()) return {};
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    ReadRows<T> read{p, {}, static_cast<const Acc<T>*>(t.coords), static_cast<T*>(t.windows)};
    for (int i = 0; i < p.levels; ++i) read.levels[i] = static_cast<const T*>(t.pyramid[i]);
    if constexpr (std::is_same_v<Device, cuda::Device>) {
      return ForEachLane(device, p.batch * p.lookups * p.pixels, p.span(), read);
    } else {
      return ForEachRow(device, p.batch * p.lookups * p.pixels, p.span(), read);
    }
  });
}

template <class Device>
Status StereoScatterFunctor<Device>::operator()(const Device& device, const StereoParams& p,
                                                const StereoScatterTensors& t, Scratch& scratch) const {
  if (scratch.measuring()) return {};
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    WriteRows<T> write{p, {}, static_cast<const Acc<T>*>(t.coords), static_cast<const T*>(t.windows)};
    for (int i = 0; i < p.levels; ++i) write.levels[i] = static_cast<T*>(t.pyramid[i]);
    return ForEachRow(device, p.batch * p.pixels, CeilDiv(Max(p.length[0], 1), kColumnsPerLane), write);
  });
}

// cuda/stereo.cu compiles these. The CPU's gain nothing from wider vectors, and are compiled with ops.cc.
extern template struct StereoLookupFunctor<cuda::Device>;
extern template struct StereoScatterFunctor<cuda::Device>;

}  // namespace warp_ops

#endif  // CC_OPS_STEREO_STEREO_H_
