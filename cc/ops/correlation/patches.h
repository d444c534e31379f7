// FlowNet's patch sum, which both devices put around their kernels for the dense volume.
#ifndef CC_OPS_CORRELATION_PATCHES_H_
#define CC_OPS_CORRELATION_PATCHES_H_

#include "cc/ops/correlation/correlation.h"

namespace warp_ops {

// The volume before its patch sum.
inline Output TakeDenseVolume(const WindowParams& p, Scratch& scratch) {
  return scratch.Take<char>(p.batch * p.volume.item * SizeOf(p.dtype));
}

// A patch's sum may fit a half type while its terms overflow or underflow it, and the other way round. So a
// kernel wider than one pixel works on float32 copies of half tensors. Its parameters and copies are here.
struct WidePatches {
  DType stored;  // The type to widen from: float32, which needs no copies, if the kernel is one pixel.
  WindowParams window;
  Widened volume, features, other;

  WidePatches(const CorrelationParams& p, Scratch& scratch)
      : stored(p.patch.kernel > 1 ? p.window.dtype : DType::kFloat32),
        window(p.window),
        volume(stored, p.patch.batch * p.patch.out.item, scratch),
        features(stored, window.batch * window.features.item, scratch),
        other(stored, window.batch * window.features.item, scratch) {
    if (p.patch.kernel > 1) window.dtype = AccType(window.dtype);
  }
};

// A device's patch sum, or its adjoint, from `in` to `out`.
template <class Device>
using PatchSummer = Status (*)(const Device&, DType, const PatchParams&, Input in, Output out, Scratch&);

// WindowDot, given the device's dot(device, window, tensors, scratch) for a dense volume.
template <class Device, class Dot>
Status DotThenPatches(const Device& device, const CorrelationParams& p, const WindowDotTensors& t,
                      Scratch& scratch, Dot dot, PatchSummer<Device> sum_patches) {
  if (!p.has_patch) return dot(device, p.window, t, scratch);
  const WidePatches wide(p, scratch);
  const Output dense = TakeDenseVolume(wide.window, scratch);
  WARP_RETURN_IF_ERROR(wide.features.Read(device, t.a));
  WARP_RETURN_IF_ERROR(wide.other.Read(device, t.b));
  if (p.window.pixels() > 0)
    WARP_RETURN_IF_ERROR(
        dot(device, wide.window, {wide.features.Of(t.a), wide.other.Of(t.b), dense}, scratch));
  WARP_RETURN_IF_ERROR(
      sum_patches(device, wide.window.dtype, p.patch, dense, wide.volume.Of(t.volume), scratch));
  if (scratch.measuring()) return {};
  return wide.volume.Write(device, t.volume);
}

// WindowGather or WindowScatter, given the `form` of its parameters and the device's sum(device, window,
// tensors) for a dense volume.
template <class Device, class Form, class Sum>
Status PatchesThenSum(const Device& device, const CorrelationParams& p, Form form, const WindowSumTensors& t,
                      Scratch& scratch, Sum sum, PatchSummer<Device> sum_patches) {
  if (!p.has_patch) return scratch.measuring() ? Status{} : sum(device, form(p.window), t);
  const WidePatches wide(p, scratch);
  const Output dense = TakeDenseVolume(wide.window, scratch);
  if (scratch.measuring())
    return sum_patches(device, wide.window.dtype, p.patch.Adjoint(), nullptr, nullptr, scratch);
  WARP_RETURN_IF_ERROR(wide.volume.Read(device, t.volume));
  WARP_RETURN_IF_ERROR(wide.features.Read(device, t.features));
  WARP_RETURN_IF_ERROR(
      sum_patches(device, wide.window.dtype, p.patch.Adjoint(), wide.volume.Of(t.volume), dense, scratch));
  WARP_RETURN_IF_ERROR(
      sum(device, form(wide.window), {dense, wide.features.Of(t.features), wide.other.Of(t.sums)}));
  return wide.other.Write(device, t.sums);
}

}  // namespace warp_ops

#endif  // CC_OPS_CORRELATION_PATCHES_H_
