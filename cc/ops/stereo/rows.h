// The stereo lookup on either device. It moves little memory, so one plain form serves both.
#ifndef CC_OPS_STEREO_ROWS_H_
#define CC_OPS_STEREO_ROWS_H_

#include "cc/common/interpolation.h"
#include "cc/ops/stereo/stereo.h"
#include "cc/ops/stereo/tuning.h"

namespace warp_ops {

// One pixel's window in one level. Its point k reads the columns `first + k` and `first + k + 1`.
template <class A>
struct RowWindow {
  int first, lowest;  // The latter is the least first column of a point that counts.
  A weight[2];

  WARP_INLINE RowWindow(const StereoParams& p, const A* coords, int64_t pixel, int level) {
    const A step = A(1) / (1 << level), x = coords[pixel < p.located ? pixel : pixel % p.located] * step,
            whole = std::floor(x);
    const bool near = std::fabs(whole) <= kNear;
    const A t = near ? x - whole : 0;
    first = near ? static_cast<int>(whole) - p.radius : -kMaxAxis;
    lowest = t == 0 ? 0 : -1;  // A point at exactly -1 is outside, though its second tap is not.
    weight[1] = p.order == 0 ? t : p.order == 1 ? step : 0;
    weight[0] = (p.order == 0) - weight[1];
  }
};

// Writes points lane, lane + lanes and so on of every window of a pixel.
template <class T, class A = Acc<T>>
struct ReadRows {
  StereoParams p;
  const T* levels[kMaxStereoLevels];
  const A* coords;
  T* windows;

  WARP_INLINE void operator()(int64_t pixel, int lane, int lanes) const {
    for (int level = 0; level < p.levels; ++level) {
      const RowWindow<A> window(p, coords, pixel, level);
      const int length = p.length[level];
      const T* row = levels[level] + pixel * length;
      for (int k = lane; k < p.span(); k += lanes) {
        const int column = window.first + k;
        const A left = column >= 0 && column < length ? window.weight[0] * Widen(row[column]) : 0,
                right = column >= window.lowest && column + 1 < length
                            ? window.weight[1] * Widen(row[column + 1])
                            : 0;
        windows[(pixel * p.levels + level) * p.span() + k] = Narrow<T>(left + right);
      }
    }
  }
};

// Writes columns lane, lane + lanes and so on of every row of a pixel, most of them zero.
template <class T, class A = Acc<T>>
struct WriteRows {
  StereoParams p;
  T* levels[kMaxStereoLevels];
  const A* coords;
  const T* windows;

  WARP_INLINE void operator()(int64_t pixel, int lane, int lanes) const {
    for (int level = 0; level < p.levels; ++level) {
      const RowWindow<A> window(p, coords, pixel, level);
      const T* points = windows + (pixel * p.levels + level) * p.span();
      T* row = levels[level] + pixel * p.length[level];
      for (int column = lane; column < p.length[level]; column += lanes) {
        const auto k = static_cast<unsigned>(column - window.first), span = static_cast<unsigned>(p.span());
        A sum = k < span ? window.weight[0] * Widen(points[k]) : 0;
        if (k - 1 < span && column > window.lowest) sum += window.weight[1] * Widen(points[k - 1]);
        row[column] = Narrow<T>(sum);
      }
    }
  }
};

template <class Device>
Status StereoLookup(const Device& device, const StereoParams& p, const StereoLookupTensors& t,
                    Scratch& scratch) {
  if (scratch.measuring()) return {};
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    ReadRows<T> read{p, {}, static_cast<const Acc<T>*>(t.coords), static_cast<T*>(t.windows)};
    for (int i = 0; i < p.levels; ++i) read.levels[i] = static_cast<const T*>(t.pyramid[i]);
    return ForEachRow(device, p.pixels, p.span(), read);
  });
}

template <class Device>
Status StereoScatter(const Device& device, const StereoParams& p, const StereoScatterTensors& t,
                     Scratch& scratch) {
  if (scratch.measuring()) return {};
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    WriteRows<T> write{p, {}, static_cast<const Acc<T>*>(t.coords), static_cast<const T*>(t.windows)};
    for (int i = 0; i < p.levels; ++i) write.levels[i] = static_cast<T*>(t.pyramid[i]);
    return ForEachRow(device, p.pixels, CeilDiv(Max(p.length[0], 1), kColumnsPerLane), write);
  });
}

}  // namespace warp_ops

#endif  // CC_OPS_STEREO_ROWS_H_
