#include "cc/runtime/bridge.h"

#include "absl/strings/str_split.h"
#include "tensorflow/core/framework/attr_value.pb.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/tensor.h"

namespace warp_ops {
namespace {

namespace tf = tensorflow;
using tf::shape_inference::InferenceContext;

bool defines_addons = false;

void Add(const std::string& name, const tf::AttrValue& value, Attributes& attributes) {
  if (value.value_case() == tf::AttrValue::kS) attributes.strings[name] = value.s();
  if (value.value_case() == tf::AttrValue::kType) attributes.strings[name] = tf::DataTypeString(value.type());
  if (value.value_case() == tf::AttrValue::kI) attributes.numbers[name] = {value.i()};
  if (value.value_case() == tf::AttrValue::kB) attributes.numbers[name] = {value.b()};
  if (value.value_case() == tf::AttrValue::kF) attributes.reals[name] = {value.f()};
  if (value.has_list() || value.value_case() == tf::AttrValue::VALUE_NOT_SET) {
    attributes.numbers[name].assign(value.list().i().begin(), value.list().i().end());
    attributes.reals[name].assign(value.list().f().begin(), value.list().f().end());
  }
}

Shape KnownPart(InferenceContext* c, tf::shape_inference::ShapeHandle handle) {
  Shape shape;
  for (int i = 0; i < c->Rank(handle); ++i)
    shape.push_back(c->ValueKnown(c->Dim(handle, i)) ? c->Value(c->Dim(handle, i)) : kUnknown);
  return shape;
}

std::vector<int64_t> HostValues(InferenceContext* c, int input) {
  if (const tf::Tensor* tensor = c->input_tensor(input)) return ToValues(*tensor);
  // A size that is stacked from constants and tensors is known in part.
  tf::shape_inference::ShapeHandle size;
  if (c->Rank(c->input(input)) != 1 || !c->MakeShapeFromShapeTensor(input, &size).ok()) return {};
  return c->Rank(size) == c->Value(c->Dim(c->input(input), 0)) ? KnownPart(c, size) : Shape{};
}

absl::Status InferShapes(const OpEntry& entry, InferenceContext* c) {
  for (int i = 0; i < c->num_outputs(); ++i) c->set_output(i, c->UnknownShape());
  const tf::OpDef* definition;
  TF_RETURN_IF_ERROR(tf::OpRegistry::Global()->LookUpOpDef(entry.name, &definition));
  Attributes attributes;
  for (const auto& attribute : definition->attr()) {
    if (const tf::AttrValue* value = c->GetAttr(attribute.name())) Add(attribute.name(), *value, attributes);
  }
  Call call{attributes, {}, std::vector<DType>(c->num_outputs(), DType::kFloat32)};
  for (int i = 0; i < c->num_inputs(); ++i) {
    if (!c->RankKnown(c->input(i))) return absl::OkStatus();
    call.inputs.push_back({DType::kFloat32, KnownPart(c, c->input(i)), {}});  // Kernels check the types.
  }
  if (entry.uses.back() == Use::kValues) call.inputs.back().values = HostValues(c, c->num_inputs() - 1);
  Plan plan;
  TF_RETURN_IF_ERROR(TryPlanner(entry.planner, call, &plan));
  for (size_t i = 0; i < plan.outputs.size(); ++i) {
    std::vector<tf::shape_inference::DimensionHandle> dims;
    for (const int64_t size : plan.outputs[i])
      dims.push_back(size == kUnknown ? c->UnknownDim() : c->MakeDim(size));
    c->set_output(i, c->MakeShape(dims));
  }
  return absl::OkStatus();
}

}  // namespace

Attributes ToAttributes(tf::AttrSlice slice) {
  Attributes attributes;
  for (const auto& entry : slice) Add(entry.first, entry.second, attributes);
  return attributes;
}

DType ToDType(tf::DataType type) {
  switch (type) {
    case tf::DT_HALF:
      return DType::kFloat16;
    case tf::DT_BFLOAT16:
      return DType::kBFloat16;
    case tf::DT_FLOAT:
      return DType::kFloat32;
    case tf::DT_DOUBLE:
      return DType::kFloat64;
    case tf::DT_COMPLEX64:
      return DType::kComplex64;
    case tf::DT_COMPLEX128:
      return DType::kComplex128;
    case tf::DT_UINT8:
      return DType::kUInt8;
    default:
      const int size = tf::DataTypeSize(type);
      return size == 1   ? DType::kBits8
             : size == 2 ? DType::kBits16
             : size == 4 ? DType::kBits32
                         : DType::kBits64;
  }
}

Operand ToOperand(tf::DataType type, const tf::TensorShape& shape) {
  const auto sizes = shape.dim_sizes();
  return {ToDType(type), Shape(sizes.begin(), sizes.end()), {}};
}

std::vector<int64_t> ToValues(const tf::Tensor& tensor) {
  const auto read = [&](const auto* values) {
    return std::vector<int64_t>(values, values + tensor.NumElements());
  };
  if (tensor.dtype() == tf::DT_INT32 || tensor.dtype() == tf::DT_FLOAT)
    return read(static_cast<const int32_t*>(tensor.data()));
  return tensor.dtype() == tf::DT_INT64 ? read(static_cast<const int64_t*>(tensor.data()))
                                        : std::vector<int64_t>{};
}

absl::Status TryPlanner(Planner* planner, const Call& call, Plan* plan) {
  try {
    const Status status = MakePlan(planner, call, plan);
    return status.ok() ? absl::OkStatus() : absl::InvalidArgumentError(status.error);
  } catch (const Refusal& refusal) {
    return refusal.kind == Refusal::kOutOfRange ? absl::OutOfRangeError(refusal.message)
                                                : absl::UnimplementedError(refusal.message);
  }
}

absl::Status PlanKnownCall(const OpEntry& entry, const Call& call, Plan* plan,
                           std::vector<tf::TensorShape>* shapes) {
  if (!Known(call.inputs.back().values))
    return absl::InvalidArgumentError(entry.HostInputs().back() +
                                      " has an entry of -2^63, which is out of range");
  TF_RETURN_IF_ERROR(TryPlanner(entry.planner, call, plan));
  shapes->resize(plan->outputs.size());
  for (size_t i = 0; i < shapes->size(); ++i) {
    if (const absl::Status status = tf::TensorShape::BuildTensorShape(plan->outputs[i], &(*shapes)[i]);
        !status.ok())
      return status;
  }
  return absl::OkStatus();
}

bool DefinesAddons() { return defines_addons; }

void RegisterDefinitions(Owner owner) {
  defines_addons |= owner == Owner::kAddons;
  for (const auto& [name, entry] : RegisteredOps()) {
    if (entry.owner != owner) continue;
    tf::OpDefBuilder builder(name);
    for (const std::string& spec : entry.attributes) builder.Attr(spec);
    for (const std::string& spec : entry.inputs) builder.Input(spec);
    for (const std::string& spec : entry.outputs) builder.Output(spec);
    builder.SetShapeFn([op = &entry](InferenceContext* c) { return InferShapes(*op, c); });
    tf::OpRegistry::Global()->Register(
        [builder](tf::OpRegistrationData* data) { return builder.Finalize(data); });
  }
}

std::vector<tf::DataType> OnlyTypes(const OpEntry& entry) {
  std::vector<tf::DataType> types;
  for (const auto name : absl::StrSplit(entry.only_types, ", ", absl::SkipEmpty()))
    tf::DataTypeFromString(name, &types.emplace_back());
  return types;
}

const tf::KernelDef* DefineKernel(const OpEntry& entry, const char* device, bool first, bool host_inputs) {
  tf::KernelDefBuilder builder(entry.name.c_str());
  builder.Device(device).Priority(first);
  for (const std::string& name : host_inputs ? entry.HostInputs() : std::vector<std::string>{})
    builder.HostMemory(name.c_str());
  if (!entry.only_types.empty()) builder.TypeConstraint("T", OnlyTypes(entry));
  return builder.Build();
}

}  // namespace warp_ops
