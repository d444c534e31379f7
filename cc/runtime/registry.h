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

// The tensors of a call in the op's order, with lists flattened. An input that only the planner reads is
// left out.
struct Buffers {
  std::vector<Input> inputs;
  std::vector<OptionalOutput> outputs;
};

// Calls a functor with the bytes of its parameters. The buffers are null when the scratch is measuring.
template <class Device>
using Runner = std::function<Status(const Device&, std::string_view params, const Buffers*, Scratch&)>;

// Who defines an op. For TensorFlow's own we only have kernels.
enum class Owner { kUs, kAddons, kTensorFlow };

// Who reads an input.
enum class Use {
  kData,     // The functor.
  kChecked,  // The functor, and the op's check.
  kValues,   // The planner, on the host. Under XLA it must be a constant.
  kShape     // Nobody: the planner needs only its shape.
};

inline bool ReachesFunctor(Use use) { return use <= Use::kChecked; }

// Among an operand's values, a float32 stands as its bits.
inline float RealOf(int64_t value) { return BitCast<float>(static_cast<int32_t>(value)); }

// Thrown by a planner for a call that TensorFlow's own op refuses with another error than InvalidArgument.
struct Refusal {
  enum Kind { kOutOfRange, kUnimplemented } kind;
  std::string message;
};

struct OpEntry {
  std::string name;
  std::vector<std::string> inputs, outputs, attributes;  // In the syntax of TensorFlow's REGISTER_OP.
  std::vector<Use> uses;  // Of each of `inputs`. Those up to a list are all kData.
  Owner owner;
  std::string only_types;  // If not empty, the values of T that our kernels take over.
  Planner* planner;
  // Refuses a call for what its kChecked inputs hold. XLA cannot wait for that, so the functor takes
  // anything.
  Planner* check = nullptr;
  Runner<cpu::Device> on_cpu;
  Runner<cuda::Device> on_gpu;  // Empty in a build without CUDA.

  // The use of one of a call's `count` inputs, among which lists are flattened.
  Use UseOf(int input, int count) const {
    const int declared = static_cast<int>(uses.size()) - count + input;
    return declared < 0 ? Use::kData : uses[declared];
  }

  // The names of the inputs that the planner reads.
  std::vector<std::string> HostInputs() const {
    std::vector<std::string> names;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (uses[i] == Use::kValues) names.push_back(inputs[i].substr(0, inputs[i].find(':')));
    }
    return names;
  }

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
