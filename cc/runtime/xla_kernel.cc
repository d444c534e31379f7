// Compiles every op to a custom call, which the handlers run.
#include "cc/runtime/bridge.h"
#include "cc/runtime/gpu.h"
#include "cc/runtime/xla_custom_call.h"
#include "cc/runtime/xla_resize.h"
#include "tensorflow/compiler/tf2xla/literal_util.h"
#include "tensorflow/compiler/tf2xla/shape_util.h"
#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/compiler/tf2xla/xla_op_registry.h"

namespace warp_ops {
namespace {

namespace tf = tensorflow;

constexpr auto kConvention = WARP_XLA_TYPED ? xla::CustomCallApiVersion::API_VERSION_TYPED_FFI
                                            : xla::CustomCallApiVersion::API_VERSION_STATUS_RETURNING_UNIFIED;

class CustomCallKernel : public tf::XlaOpKernel {
 public:
  explicit CustomCallKernel(tf::OpKernelConstruction* context)
      : XlaOpKernel(context),
        entry_(*FindOp(type_string())),
        attributes_(ToAttributes(def())),
        gpu_(context->device_type().type_string() == tf::DEVICE_GPU_XLA_JIT) {}

  void Compile(tf::XlaOpKernelContext* context) override {
    OP_REQUIRES(
        context, !gpu_ || entry_.on_gpu,
        absl::UnimplementedError(
            "tf_warp_ops was built without GPU kernels; `python -m tf_warp_ops` says how to get them"));
    Call call{attributes_, {}, {}};
    for (const tf::DataType type : output_types()) call.output_types.push_back(ToDType(type));
    DynamicAxes dynamic;
    for (int i = 0; i < num_inputs(); ++i) OP_REQUIRES_OK(context, AddInput(context, i, &call, &dynamic));
    Plan plan;
    std::vector<tf::TensorShape> shapes;
    OP_REQUIRES_OK(context, PlanKnownCall(entry_, call, &plan, &shapes));
    if (plan.HasWork() && LowerResize(context, call, plan.outputs[0], dynamic)) return;
    OP_REQUIRES(context, !dynamic.others && (!dynamic.batch || KeepsBatch(call, plan)),
                absl::UnimplementedError("under XLA, tf_warp_ops cannot take a tensor whose shape depends on "
                                         "data (as after boolean_mask); " +
                                         std::string(entry_.owner == Owner::kTensorFlow
                                                         ? "run this op outside jit_compile"
                                                         : "trace that call inside tf_warp_ops.portable()")));
    std::vector<xla::XlaOp> operands;
    std::vector<xla::Shape> operand_shapes;
    for (int i = 0; i < num_inputs(); ++i) {
      if (!ReachesFunctor(entry_.UseOf(i, num_inputs()))) continue;
      const bool padded = context->InputXlaShape(i)->is_dynamic();
      operands.push_back(padded ? xla::RemoveDynamicDimension(context->Input(i), 0) : context->Input(i));
      OP_REQUIRES_OK(context, tf::TensorShapeToXLAShape(input_type(i), tf::TensorShape(call.inputs[i].shape),
                                                        &operand_shapes.emplace_back()));
    }

    const int workers = context->op_kernel_context()->device()->tensorflow_cpu_worker_threads()->num_threads;
    int64_t bytes = 0;
    if (plan.HasWork()) {
      const Status status = gpu_ ? entry_.Measure(GpuOn(nullptr), plan.params, &bytes)
                                 : entry_.Measure(cpu::Device{workers, {}}, plan.params, &bytes);
      OP_REQUIRES(context, status.ok(), absl::InvalidArgumentError(status.error));
    }
    std::vector<xla::Shape> results(num_outputs() + 1);
    for (int i = 0; i < num_outputs(); ++i)
      OP_REQUIRES_OK(context, tf::TensorShapeToXLAShape(output_type(i), shapes[i], &results[i]));
    OP_REQUIRES_OK(context, tf::TensorShapeToXLAShape(tf::DT_UINT8, tf::TensorShape({Max<int64_t>(bytes, 1)}),
                                                      &results.back()));

    const std::string config =
        Encode({entry_.name,
                plan.HasWork() ? plan.params : std::string_view(),
                {static_cast<int64_t>(operands.size()), num_outputs(), bytes, workers}});
    const xla::XlaOp tuple =
        xla::CustomCallWithLayout(context->builder(), kCustomCallTarget, operands,
                                  xla::ShapeUtil::MakeTupleShape(results), operand_shapes, config,
                                  /*has_side_effect=*/false, /*output_operand_aliasing=*/{},
                                  /*literal=*/nullptr, xla::CustomCallSchedule::SCHEDULE_NONE, kConvention);
    for (int i = 0; i < num_outputs(); ++i) {
      const xla::XlaOp result = xla::GetTupleElement(tuple, i);
      context->SetOutput(
          i, dynamic.batch ? xla::SetDimensionSize(result, xla::GetDimensionSize(context->Input(0), 0), 0)
                           : result);
    }
  }

 private:
  // Whether the first axis of some input, or any other, has a size that is known only at run time. The plan
  // then sees its bound.
  struct DynamicAxes {
    bool batch = false, others = false;
  };

  absl::Status AddInput(tf::XlaOpKernelContext* context, int i, Call* call, DynamicAxes* dynamic) const {
    const auto given = context->InputXlaShape(i);
    TF_RETURN_IF_ERROR(given.status());
    const tf::TensorShape shape(given->dimensions());
    for (int axis = 0; axis < shape.dims(); ++axis)
      (axis == 0 ? dynamic->batch : dynamic->others) |= given->is_dynamic_dimension(axis);
    call->inputs.push_back(ToOperand(input_type(i), shape));
    if (entry_.UseOf(i, num_inputs()) != Use::kValues) return absl::OkStatus();
    xla::Literal literal;
    tf::Tensor values;
    TF_RETURN_IF_ERROR(context->ConstantInput(i, &literal));
    TF_RETURN_IF_ERROR(tf::LiteralToHostTensor(literal, input_type(i), &values));
    call->inputs.back().values = ToValues(values);
    return absl::OkStatus();
  }

  // Whether each image of the result comes from its own image alone, so that those beyond a batch's run-time
  // size do no harm. A crop names its image, and has a check for that.
  bool KeepsBatch(const Call& call, const Plan& plan) const {
    return entry_.owner == Owner::kTensorFlow && !entry_.check &&
           plan.outputs[0][0] == call.inputs[0].shape[0];
  }

  // Sets the output and returns true, for the calls that xla_resize.h serves. On a GPU its ResizeBilinear is
  // also as fast as ours, and XLA fuses it with what follows.
  bool LowerResize(tf::XlaOpKernelContext* context, const Call& call, const Shape& result,
                   DynamicAxes dynamic) const {
    const auto forward = [&] {
      return XlaResize(attributes_, context->Input(0), call.inputs[0].shape, result);
    };
    if (entry_.name == "ResizeBilinear" && (dynamic.others || gpu_)) {
      context->SetOutput(0, forward().Bilinear());
    } else if (entry_.name == "ResizeNearestNeighbor" && dynamic.others) {
      context->SetOutput(0, forward().Nearest());
    } else if (entry_.name == "ResizeBilinearGrad" && dynamic.others) {
      const XlaResize resize(attributes_, context->Input(1), result, call.inputs[0].shape);
      context->SetOutput(
          0, xla::ConvertElementType(resize.BilinearAdjoint(context->Input(0)), context->input_xla_type(1)));
    } else {
      return false;
    }
    return true;
  }

  const OpEntry& entry_;
  const Attributes attributes_;
  const bool gpu_;
};

tf::OpKernel* Create(tf::OpKernelConstruction* context) { return new CustomCallKernel(context); }

bool Register(Owner owner, bool on_gpus = true) {
  const std::vector<std::string> lowered = tf::XlaOpRegistry::GetAllRegisteredOps();
  std::vector<const char*> devices{tf::DEVICE_CPU_XLA_JIT};
  if (on_gpus) devices.push_back(tf::DEVICE_GPU_XLA_JIT);
  for (const auto& [name, entry] : RegisteredOps()) {
    if (entry.owner != owner) continue;
    // This says which inputs are compile-time constants, unless TensorFlow has a lowering that does.
    if (std::find(lowered.begin(), lowered.end(), name) == lowered.end()) {
      auto registration = tf::XlaOpRegistrationBuilder::Name(name);
      for (const char* device : devices) registration.Device(device);
      for (const std::string& input : entry.HostInputs()) registration.CompileTimeConstantInput(input);
      for (const tf::DataType type : OnlyTypes(entry)) registration.TypeConstraint("T", type);
      tf::XlaOpRegistrar registrar(registration.Build(Create));
    }
    // TensorFlow turns such registrations into kernels only once, when it first runs anything. These serve a
    // program that comes later, and win over its own lowerings.
    for (const char* device : devices) {
      tf::kernel_factory::OpKernelRegistrar(
          DefineKernel(entry, device, /*first=*/true, /*host_inputs=*/false), "CustomCallKernel", Create);
    }
  }
  return true;
}

// Addons' ops get their kernels once libwarp_addons.so has defined them: XLA aborts on one for an unknown op.
// A C host loads that library before this one, and Python after it.
[[maybe_unused]] const bool kRegistered = Register(Owner::kUs) && DefinesAddons() && Register(Owner::kAddons);

}  // namespace

extern "C" void WarpOpsRegisterAddonsWithXla() { Register(Owner::kAddons); }

// Called once, by tf_warp_ops.accelerate.
extern "C" void WarpOpsAccelerateXla(bool serves_gpus) { Register(Owner::kTensorFlow, serves_gpus); }

}  // namespace warp_ops
