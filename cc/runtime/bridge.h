// Translates between TensorFlow's types and the planners'.
#ifndef CC_RUNTIME_BRIDGE_H_
#define CC_RUNTIME_BRIDGE_H_

#include "cc/runtime/registry.h"
#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace warp_ops {

Attributes ToAttributes(tensorflow::AttrSlice slice);
DType ToDType(tensorflow::DataType type);
Operand ToOperand(tensorflow::DataType type, const tensorflow::TensorShape& shape);
// The entries of an input that is read on the host.
std::vector<int64_t> ToValues(const tensorflow::Tensor& tensor);

// Plans a call whose sizes are all known, and gives the shape of each output.
absl::Status PlanKnownCall(const OpEntry& entry, const Call& call, Plan* plan,
                           std::vector<tensorflow::TensorShape>* shapes);

// Defines our own ops in TensorFlow, or Addons', each with its shape function.
void RegisterDefinitions(bool addons);

}  // namespace warp_ops

#endif  // CC_RUNTIME_BRIDGE_H_
