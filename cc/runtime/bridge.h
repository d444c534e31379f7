// Translates between TensorFlow's types and the planners'.
#ifndef CC_RUNTIME_BRIDGE_H_
#define CC_RUNTIME_BRIDGE_H_

#include "cc/runtime/registry.h"
#include "tensorflow/core/framework/kernel_def_builder.h"
#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace warp_ops {

Attributes ToAttributes(tensorflow::AttrSlice slice);
DType ToDType(tensorflow::DataType type);
Operand ToOperand(tensorflow::DataType type, const tensorflow::TensorShape& shape);
// The entries of an input that is read on the host.
std::vector<int64_t> ToValues(const tensorflow::Tensor& tensor);

// MakePlan, with TensorFlow's errors.
absl::Status TryPlanner(Planner* planner, const Call& call, Plan* plan);

// Plans a call whose sizes are all known, and gives the shape of each output.
absl::Status PlanKnownCall(const OpEntry& entry, const Call& call, Plan* plan,
                           std::vector<tensorflow::TensorShape>* shapes);

// Defines our own ops in TensorFlow, or Addons', each with its shape function.
void RegisterDefinitions(Owner owner);
// Whether that has been done for Addons.
bool DefinesAddons();

std::vector<tensorflow::DataType> OnlyTypes(const OpEntry& entry);

// The definition of an op's kernel on a device. With `first` it wins over those that TensorFlow has.
const tensorflow::KernelDef* DefineKernel(const OpEntry& entry, const char* device, bool first,
                                          bool host_inputs);

}  // namespace warp_ops

#endif  // CC_RUNTIME_BRIDGE_H_
