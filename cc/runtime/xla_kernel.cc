// Compiles every op to a custom call, which the handlers run.
#include "cc/runtime/bridge.h"
#include "cc/runtime/xla_custom_call.h"
#include "tensorflow/compiler/tf2xla/shape_util.h"
#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/compiler/tf2xla/xla_op_registry.h"
#include "tensorflow/core/util/determinism.h"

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
    std::vector<xla::XlaOp> operands;
    std::vector<xla::Shape> operand_shapes;
    for (int i = 0; i < num_inputs(); ++i) {
      const auto given = context->InputXlaShape(i);
      OP_REQUIRES_OK(context, given.status());
      OP_REQUIRES(
          context, given->is_static(),
          absl::UnimplementedError("under XLA, tf_warp_ops cannot take a tensor whose shape depends on data "
                                   "(as after boolean_mask); trace that call inside tf_warp_ops.portable()"));
      const tf::TensorShape shape(given->dimensions());
      call.inputs.push_back(ToOperand(input_type(i), shape));
      if (entry_.HasHostInput() && i + 1 == num_inputs()) {
        OP_REQUIRES_OK(context, context->ConstantInputReshapedToIntVector(i, &call.inputs.back().values));
      } else {
        operands.push_back(context->Input(i));
        OP_REQUIRES_OK(context,
                       tf::TensorShapeToXLAShape(input_type(i), shape, &operand_shapes.emplace_back()));
      }
    }
    Plan plan;
    std::vector<tf::TensorShape> shapes;
    OP_REQUIRES_OK(context, PlanKnownCall(entry_, call, &plan, &shapes));

    const int workers = context->op_kernel_context()->device()->tensorflow_cpu_worker_threads()->num_threads;
    int64_t bytes = 0;
    if (plan.HasWork()) {
      const Status status =
          gpu_ ? entry_.Measure(cuda::Device{nullptr, tf::OpDeterminismRequired()}, plan.params, &bytes)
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
    for (int i = 0; i < num_outputs(); ++i) context->SetOutput(i, xla::GetTupleElement(tuple, i));
  }

 private:
  const OpEntry& entry_;
  const Attributes attributes_;
  const bool gpu_;
};

tf::OpKernel* Create(tf::OpKernelConstruction* context) { return new CustomCallKernel(context); }

bool Register(bool addons) {
  for (const auto& [name, entry] : RegisteredOps()) {
    if (entry.IsAddons() != addons) continue;
    auto registration = tf::XlaOpRegistrationBuilder::Name(entry.name);
    if (entry.HasHostInput()) registration.CompileTimeConstantInput(entry.host_input);
    tf::XlaOpRegistrar registrar(registration.Build(Create));
    // TensorFlow turns the registrations above into kernels only once, when it
    // first runs anything. These serve an import that comes later; the one above
    // still says which input is a compile-time constant.
    for (const char* device : {tf::DEVICE_CPU_XLA_JIT, tf::DEVICE_GPU_XLA_JIT}) {
      tf::kernel_factory::OpKernelRegistrar(
          tf::KernelDefBuilder(name.c_str()).Device(device).Priority(1).Build(), "CustomCallKernel", Create);
    }
  }
  return true;
}

[[maybe_unused]] const bool kRegistered = Register(/*addons=*/false);

}  // namespace

// Called once Addons' ops are defined: XLA aborts on a kernel for an unknown op.
extern "C" void WarpOpsRegisterAddonsWithXla() { Register(/*addons=*/true); }

}  // namespace warp_ops
