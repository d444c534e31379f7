// The fixed-window correlation family. Its three kernels are the partial
// derivatives of one trilinear form, the sum of volume[p, d] * a[p] . b[p + d]:
//
//   WindowDot      volume[p, d] = a[p] . b[p + d]
//   WindowGather   a[p] = sum over d of volume[p, d] * b[p + d]
//   WindowScatter  b[q] = sum over d of volume[q - d, d] * a[q - d]
#ifndef CC_OPS_CORRELATION_CORRELATION_H_
#define CC_OPS_CORRELATION_CORRELATION_H_

#include "cc/common/dtype.h"
#include "cc/common/functor.h"

namespace warp_ops {

// The displacements along one axis: (low + i) * dilation for i in [0, count).
struct WindowAxis {
  int size, low, count, dilation;

  WARP_INLINE int Shift(int i) const { return (low + i) * dilation; }

  // The i for which position + Shift(i) lies in the image.
  WARP_INLINE Range Inside(int position) const {
    const int begin = Clamp(-(position / dilation) - low, 0, count);
    return {begin, Clamp((size - 1 - position) / dilation - low + 1, begin, count)};
  }

  // The opposite displacements, in reverse order.
  WindowAxis Mirrored() const { return {size, -(low + count - 1), count, dilation}; }
};

struct WindowParams {
  DType dtype;
  int64_t batch;
  WindowAxis y, x;
  int groups, group_channels;
  bool channels_first;
  Strides features, volume;
  double scale;

  WARP_INLINE int64_t pixels() const { return int64_t{y.size} * x.size; }
  WARP_INLINE int window() const { return y.count * x.count; }
};

// WindowGather and WindowScatter as one sum over the neighbours of an output
// pixel, so that neither needs atomics. The weight of neighbour (iy, ix) is at
// `origin + iy * step_y + ix * step_x` from the output pixel's place in the volume.
struct WindowSumParams : WindowParams {
  int64_t origin, step_y, step_x;

  static WindowSumParams Gather(const WindowParams& p) {
    return {p, 0, p.x.count * p.volume.channel, p.volume.channel};
  }

  static WindowSumParams Scatter(WindowParams p) {
    p.y = p.y.Mirrored();
    p.x = p.x.Mirrored();
    const int64_t row = p.x.size * p.volume.pixel;
    return {p, p.y.Shift(0) * row + p.x.Shift(0) * p.volume.pixel + (p.window() - 1) * p.volume.channel,
            p.y.dilation * row - p.x.count * p.volume.channel,
            p.x.dilation * p.volume.pixel - p.volume.channel};
  }

  // Where the weights of an output pixel start; only neighbours in the image have one.
  WARP_INLINE int64_t Weights(int64_t item, int64_t pixel, int group) const {
    return item * volume.item + pixel * volume.pixel + group * window() * volume.channel + origin;
  }
};

// FlowNet's patch sum over a cost volume, or its adjoint: output o of an axis
// adds the `kernel` inputs from o * stride + start on.
struct PatchParams {
  bool adjoint;
  int64_t batch, channels;
  int64_t from[2], to[2];
  int64_t kernel, stride, start;
  Strides in, out;

  PatchParams Adjoint() const {
    return {!adjoint, batch, channels, {to[0], to[1]}, {from[0], from[1]}, kernel, stride, start, out, in};
  }

  // The adjacent numbers of a pixel: all its channels, or one if they are planes.
  int64_t depth() const { return Max(in.pixel, out.pixel); }

  WARP_INLINE Range Sources(int64_t o, int axis) const {
    const int64_t begin = adjoint ? CeilDiv(o - start - kernel + 1, stride) : o * stride + start;
    const int64_t end = adjoint ? FloorDiv(o - start, stride) + 1 : begin + kernel;
    return {static_cast<int>(Clamp<int64_t>(begin, 0, from[axis])),
            static_cast<int>(Clamp<int64_t>(end, 0, from[axis]))};
  }
};

struct CorrelationParams {
  WindowParams window;
  bool has_patch;
  PatchParams patch;
};

struct WindowDotTensors {
  Input a, b;
  Output volume;
};

// `features` is `b` for WindowGather and `a` for WindowScatter, and `sums` is the other.
struct WindowSumTensors {
  Input volume, features;
  Output sums;
};

// The cost volume.
template <class Device>
struct WindowDotFunctor {
  Status operator()(const Device&, const CorrelationParams&, const WindowDotTensors&, Scratch&) const;
};

// Its adjoint in `a`.
template <class Device>
struct WindowGatherFunctor {
  Status operator()(const Device&, const CorrelationParams&, const WindowSumTensors&, Scratch&) const;
};

// Its adjoint in `b`.
template <class Device>
struct WindowScatterFunctor {
  Status operator()(const Device&, const CorrelationParams&, const WindowSumTensors&, Scratch&) const;
};

// The same three for NDHWC volumes, whose windows are small, so that they have kernels of their own.
struct VolumeParams {
  DType dtype;
  int64_t batch;
  WindowAxis z, y, x;
  int groups, group_channels;
  double scale;

  WARP_INLINE int window() const { return z.count * y.count * x.count; }
  WARP_INLINE int64_t channels() const { return int64_t{groups} * group_channels; }
  WARP_INLINE int64_t costs() const { return int64_t{groups} * window(); }
  WARP_INLINE int64_t Voxel(int64_t item, int at_z, int at_y, int at_x) const {
    return ((item * z.size + at_z) * y.size + at_y) * x.size + at_x;
  }
};

// VolumeGather and VolumeScatter as one sum over the neighbours of an output voxel, as in WindowSumParams.
struct VolumeSumParams : VolumeParams {
  int64_t origin, step_z, step_y, step_x;

  static VolumeSumParams Gather(const VolumeParams& p) { return {p, 0, p.y.count * p.x.count, p.x.count, 1}; }

  static VolumeSumParams Scatter(VolumeParams p) {
    p.z = p.z.Mirrored(), p.y = p.y.Mirrored(), p.x = p.x.Mirrored();
    const int64_t voxel = p.costs(), row = p.x.size * voxel, slice = p.y.size * row;
    return {p, p.z.Shift(0) * slice + p.y.Shift(0) * row + p.x.Shift(0) * voxel + p.window() - 1,
            p.z.dilation * slice - p.y.count * p.x.count, p.y.dilation * row - p.x.count,
            p.x.dilation * voxel - 1};
  }
};

template <class Device>
struct VolumeDotFunctor {
  Status operator()(const Device&, const VolumeParams&, const WindowDotTensors&, Scratch&) const;
};

template <class Device>
struct VolumeGatherFunctor {
  Status operator()(const Device&, const VolumeParams&, const WindowSumTensors&, Scratch&) const;
};

template <class Device>
struct VolumeScatterFunctor {
  Status operator()(const Device&, const VolumeParams&, const WindowSumTensors&, Scratch&) const;
};

}  // namespace warp_ops

#endif  // CC_OPS_CORRELATION_CORRELATION_H_
