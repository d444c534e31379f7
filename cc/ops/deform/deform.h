// Deformable convolution as one op. The weighted samples of a pixel's taps are a row of a matrix, the
// "columns", and the result is that matrix times the kernel. The columns are as many times larger than the
// images as the kernel has taps, so these ops never keep them, and hold only a part of them at a time.
//
//   images   [N, H, W, C]                  kernel   [N or 1, taps, C, filters]
//   coords   [N, H', W', taps, G, 2]       values   [N, H', W', filters]
//   weights  [N, H', W', taps, G]
#ifndef CC_OPS_DEFORM_DEFORM_H_
#define CC_OPS_DEFORM_DEFORM_H_

#include "cc/ops/weighted/weighted.h"

namespace warp_ops {

struct DeformParams {
  WeightedParams columns;  // Its points are the taps of all pixels.
  int size[2];             // Of the result.
  int taps, filters;
  bool shared_kernel;

  WARP_INLINE DType dtype() const { return columns.dtype; }
  DType weight_type() const { return columns.wide_weights ? AccType(dtype()) : dtype(); }
  WARP_INLINE int64_t batch() const { return columns.batch; }
  WARP_INLINE int64_t pixels() const { return int64_t{size[0]} * size[1]; }
  WARP_INLINE int channels() const { return columns.slices * columns.group_channels; }
  WARP_INLINE int depth() const { return taps * channels(); }
  WARP_INLINE int64_t kernel_size() const { return int64_t{depth()} * filters; }
  WARP_INLINE int64_t kernels() const { return shared_kernel ? 1 : batch(); }
};

struct DeformConvTensors {
  Input images, coords, weights, kernel;
  Output values;
};

struct DeformKernelGradTensors {
  Input images, coords, weights, values;
  Output to_kernel;
};

template <class Device>
struct DeformConvFunctor {
  Status operator()(const Device&, const DeformParams&, const DeformConvTensors&, Scratch&) const;
};

// Each batch element's gradient of sum(values * DeformConv) in the kernel, in the type of the coordinates.
template <class Device>
struct DeformKernelGradFunctor {
  Status operator()(const Device&, const DeformParams&, const DeformKernelGradTensors&, Scratch&) const;
};

}  // namespace warp_ops

#endif  // CC_OPS_DEFORM_DEFORM_H_
