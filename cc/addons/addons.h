// The four ops that models saved with TensorFlow Addons name, as calls of our own functors.
#ifndef CC_ADDONS_ADDONS_H_
#define CC_ADDONS_ADDONS_H_

#include "cc/ops/correlation/correlation.h"
#include "cc/ops/sampling/sampling.h"

namespace warp_ops {

// Addons' coordinates have the images' type, where ours are float32 at least.
struct ResamplerTensors {
  Input data, warp;
  Output output;
};

struct ResamplerGradTensors {
  Input data, warp, grad_output;
  Output grad_data, grad_warp;
};

struct CorrelationCostGradTensors {
  Input a, b, volume;
  Output to_a, to_b;
};

// Sample with its defaults. Half coordinates are widened first.
template <class Device>
struct ResamplerFunctor {
  Status operator()(const Device& device, const SampleParams& p, const ResamplerTensors& t,
                    Scratch& scratch) const {
    const Widened coords(p.dtype, p.batch * p.points * p.rank, scratch);
    WARP_RETURN_IF_ERROR(coords.Read(device, t.warp));
    return SampleFunctor<Device>()(device, p, {t.data, coords.Of(t.warp), nullptr, t.output}, scratch);
  }
};

// SampleGrad likewise.
template <class Device>
struct ResamplerGradFunctor {
  Status operator()(const Device& device, const SampleParams& p, const ResamplerGradTensors& t,
                    Scratch& scratch) const {
    const int64_t count = p.batch * p.points * p.rank;
    const Widened coords(p.dtype, count, scratch), to_coords(p.dtype, count, scratch);
    WARP_RETURN_IF_ERROR(coords.Read(device, t.warp));
    WARP_RETURN_IF_ERROR(SampleGradFunctor<Device>()(
        device, p,
        {t.data, coords.Of(t.warp), nullptr, t.grad_output, {t.grad_data}, {to_coords.Of(t.grad_warp)}},
        scratch));
    return to_coords.Write(device, t.grad_warp);
  }
};

// WindowGather and WindowScatter. Addons' forward op is WindowDotFunctor itself.
template <class Device>
struct CorrelationCostGradFunctor {
  Status operator()(const Device& device, const CorrelationParams& p, const CorrelationCostGradTensors& t,
                    Scratch& scratch) const {
    Scratch shared = scratch;  // The two take the same memory, one after the other.
    WARP_RETURN_IF_ERROR(WindowGatherFunctor<Device>()(device, p, {t.volume, t.b, t.to_a}, shared));
    return WindowScatterFunctor<Device>()(device, p, {t.volume, t.a, t.to_b}, scratch);
  }
};

}  // namespace warp_ops

#endif  // CC_ADDONS_ADDONS_H_
