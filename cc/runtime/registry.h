// The registry of ops: each one's definition, its planner and its functors. Families fill it when the library
// of kernels loads. Shape functions, OpKernels and XLA are written once over it, and know no family.
#ifndef CC_RUNTIME_REGISTRY_H_
#define CC_RUNTIME_REGISTRY_H_

#include <functional>
#include <map>
#include <string_view>

#include "cc/common/cpu/device.h"
#include "cc/common/cuda/device.h"
#include "cc/common/functor.h"
#include "cc/common/plan.h"

namespace warp_ops {

// The tensors of a call in the op's order, with lists flattened. An input that is read on the host is left
// out.
struct Buffers {
  std::vector<Input> inputs;
  std::vector<OptionalOutput> outputs;
};

// Calls a functor with the bytes of its parameters. The buffers are null when the scratch is measuring.
template <class Device>
using Runner = std::function<Status(const Device&, std::string_view params, const Buffers*, Scratch&)>;

struct OpEntry {
  std::string name;
  std::vector<std::string> inputs, outputs, attributes;  // In the syntax of TensorFlow's REGISTER_OP.
  std::string host_input;  // The name of the last input if it is read on the host, or else empty.
  Planner* planner;
  Runner<cpu::Device> on_cpu;
  Runner<cuda::Device> on_gpu;  // Empty in a build without CUDA.

  bool IsAddons() const { return name.rfind("Addons>", 0) == 0; }
  bool HasHostInput() const { return !host_input.empty(); }

  template <class Device>
  Status Run(const Device& device, std::string_view params, const Buffers& buffers, Scratch& scratch) const {
    return On(device)(device, params, &buffers, scratch);
  }

  template <class Device>
  Status Measure(const Device& device, std::string_view params, int64_t* scratch_bytes) const {
    Scratch scratch;
    const Status status = On(device)(device, params, nullptr, scratch);
    *scratch_bytes = scratch.bytes();
    return status;
  }

 private:
  const Runner<cpu::Device>& On(const cpu::Device&) const { return on_cpu; }
  const Runner<cuda::Device>& On(const cuda::Device&) const { return on_gpu; }
};

using Registry = std::map<std::string, OpEntry, std::less<>>;

const Registry& RegisteredOps();
// Null if there is no such op.
const OpEntry* FindOp(std::string_view name);
// Called while the library of kernels loads, and never later.
void RegisterOp(const OpEntry& op);

}  // namespace warp_ops

#endif  // CC_RUNTIME_REGISTRY_H_
