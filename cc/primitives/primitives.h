// The table of ops: each one's planner and the launchers that run it. OpKernels,
// shape functions and XLA are written once, over this table.
#ifndef CC_PRIMITIVES_PRIMITIVES_H_
#define CC_PRIMITIVES_PRIMITIVES_H_

#include <string_view>

#include "cc/core/plan.h"
#include "cc/cpu/device.h"
#include "cc/cuda/device.h"

namespace warp_ops {

struct Buffers {
  const void* in[4] = {};
  void* out[2] = {};
  bool unused[2] = {};  // Outputs that nothing will read, which may be left unwritten.
};

template <class Device>
using Runner = Status (*)(const Device&, std::string_view params, const Buffers&, Scratch&);

struct Primitive {
  const char* op;
  const char* host_input;  // The name of the last input if it is read on the host, else null.
  Planner* planner;
  Runner<cpu::Device> on_cpu;
  Runner<cuda::Device> on_gpu;  // Null in a build without CUDA.

  bool IsAddons() const { return std::string_view(op).substr(0, 7) == "Addons>"; }

  Status Run(const cpu::Device& device, std::string_view params, const Buffers& buffers,
             Scratch& scratch) const {
    return on_cpu(device, params, buffers, scratch);
  }
  Status Run(const cuda::Device& device, std::string_view params, const Buffers& buffers,
             Scratch& scratch) const {
    return on_gpu(device, params, buffers, scratch);
  }

  template <class Device>
  Status Measure(const Device& device, std::string_view params, int64_t* scratch_bytes) const {
    Scratch scratch;
    const Status status = Run(device, params, {}, scratch);
    *scratch_bytes = scratch.bytes();
    return status;
  }
};

const std::vector<Primitive>& Primitives();
// Null if there is no such op.
const Primitive* FindPrimitive(std::string_view op);

}  // namespace warp_ops

#endif  // CC_PRIMITIVES_PRIMITIVES_H_
