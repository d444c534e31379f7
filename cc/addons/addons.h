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

// Sample with its defaults.
template <class Device>
struct ResamplerFunctor {
  Status operator()(const Device&, const SampleParams&, const ResamplerTensors&, Scratch&) const;
};

// SampleGrad likewise.
template <class Device>
struct ResamplerGradFunctor {
  Status operator()(const Device&, const SampleParams&, const ResamplerGradTensors&, Scratch&) const;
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
