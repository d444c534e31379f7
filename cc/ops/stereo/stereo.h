// RAFT-Stereo's lookup. Each pixel has a row of correlations in every level of a pyramid, and reads a window
// of each, linearly, about its coordinate. StereoParams::order differentiates that in the coordinate.
//
// It moves little memory, so one plain form of each kernel serves both devices.
#ifndef CC_OPS_STEREO_STEREO_H_
#define CC_OPS_STEREO_STEREO_H_

#include "cc/common/cuda/device.h"
#include "cc/common/functor.h"
#include "cc/common/interpolation.h"

namespace warp_ops {

inline constexpr int kMaxStereoLevels = 31;

// The columns of the first level that a lane of the adjoint writes, which repays placing the windows. It
// changes only speed.
inline constexpr int kColumnsPerLane = 12;

struct StereoParams {
  DType dtype;
  int64_t pixels;   // Of the whole batch.
  int64_t located;  // The pixels that have coordinates: those of one batch element, if it serves all.
  int levels, radius, order;
  int length[kMaxStereoLevels];  // Of a row.

  WARP_INLINE int span() const { return 2 * radius + 1; }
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

// Its adjoint in the pyramid. A row belongs to one pixel, so nothing is added twice.
template <class Device>
struct StereoScatterFunctor {
  Status operator()(const Device&, const StereoParams&, const StereoScatterTensors&, Scratch&) const;
};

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
    LinearWeights(t, p.order, step, weight);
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
Status StereoLookupFunctor<Device>::operator()(const Device& device, const StereoParams& p,
                                               const StereoLookupTensors& t, Scratch& scratch) const {
  if (scratch.measuring()) return {};
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    ReadRows<T> read{p, {}, static_cast<const Acc<T>*>(t.coords), static_cast<T*>(t.windows)};
    for (int i = 0; i < p.levels; ++i) read.levels[i] = static_cast<const T*>(t.pyramid[i]);
    return ForEachRow(device, p.pixels, p.span(), read);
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
    return ForEachRow(device, p.pixels, CeilDiv(Max(p.length[0], 1), kColumnsPerLane), write);
  });
}

// cuda/stereo.cu compiles these. The CPU's gain nothing from wider vectors, and are compiled with ops.cc.
extern template struct StereoLookupFunctor<cuda::Device>;
extern template struct StereoScatterFunctor<cuda::Device>;

}  // namespace warp_ops

#endif  // CC_OPS_STEREO_STEREO_H_
