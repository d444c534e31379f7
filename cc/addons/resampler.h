// Addons' resampler on either device. Half coordinates are widened first.
#ifndef CC_ADDONS_RESAMPLER_H_
#define CC_ADDONS_RESAMPLER_H_

#include "cc/addons/addons.h"

namespace warp_ops {

template <class Device>
Status Resample(const Device& device, const SampleParams& p, const ResamplerTensors& t, Scratch& scratch) {
  const Widened coords(p.dtype, p.batch * p.points * p.rank, scratch);
  WARP_RETURN_IF_ERROR(coords.Read(device, t.warp));
  return SampleFunctor<Device>()(device, p, {t.data, coords.Of(t.warp), nullptr, t.output}, scratch);
}

template <class Device>
Status ResampleGrad(const Device& device, const SampleParams& p, const ResamplerGradTensors& t,
                    Scratch& scratch) {
  const int64_t count = p.batch * p.points * p.rank;
  const Widened coords(p.dtype, count, scratch), to_coords(p.dtype, count, scratch);
  WARP_RETURN_IF_ERROR(coords.Read(device, t.warp));
  WARP_RETURN_IF_ERROR(SampleGradFunctor<Device>()(
      device, p,
      {t.data, coords.Of(t.warp), nullptr, t.grad_output, {t.grad_data}, {to_coords.Of(t.grad_warp)}},
      scratch));
  return to_coords.Write(device, t.grad_warp);
}

}  // namespace warp_ops

#endif  // CC_ADDONS_RESAMPLER_H_
