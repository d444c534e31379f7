// Translates between TensorFlow's types and the planners'.
#ifndef CC_OPS_BRIDGE_H_
#define CC_OPS_BRIDGE_H_

#include "cc/primitives/primitives.h"
#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace warp_ops {

Attributes ToAttributes(tensorflow::AttrSlice slice);
DType ToDType(tensorflow::DataType type);
Operand ToOperand(tensorflow::DataType type, const tensorflow::TensorShape& shape);
// The entries of an input that is read on the host.
std::vector<int64_t> ToValues(const tensorflow::Tensor& tensor);

// Plans a call whose sizes are all known, and gives the shape of each output.
absl::Status PlanKnownCall(const Primitive& primitive, const Call& call, Plan* plan,
                           std::vector<tensorflow::TensorShape>* shapes);

// The shape function of an op in the table.
std::function<absl::Status(tensorflow::shape_inference::InferenceContext*)> ShapeFunction(const char* op);

}  // namespace warp_ops

#endif  // CC_OPS_BRIDGE_H_
