// The OpKernel of every op, templated on the device.
#include "cc/kernels/register.h"
#include "cc/ops/bridge.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/platform/threadpool.h"
#include "tensorflow/core/util/determinism.h"
#if WARP_CUDA
#include "xla/stream_executor/stream.h"
#endif

namespace warp_ops {
namespace {

namespace tf = tensorflow;

// A functor gives the launchers their view of TensorFlow's device.
struct CpuFunctor {
  static void Prepare(const tf::Tensor& fresh) { cpu::AvoidPageFaults(fresh.data(), fresh.TotalBytes()); }

  cpu::Device operator()(tf::OpKernelContext* context) const {
    const auto* threads = context->device()->tensorflow_cpu_worker_threads();
    return {threads->num_threads,
            [pool = threads->workers](std::function<void()> task) { pool->Schedule(std::move(task)); }};
  }
};

#if WARP_CUDA
struct GpuFunctor {
  static void Prepare(const tf::Tensor&) {}

  cuda::Device operator()(tf::OpKernelContext* context) const {
    return {context->op_device_context()->stream()->platform_specific_handle().stream,
            tf::OpDeterminismRequired()};
  }
};
#endif

// A GPU's allocator waits ten seconds before it gives up, even on more than it could ever hold.
absl::Status CheckFits(tf::OpKernelContext* context, int64_t bytes) {
  if (bytes < int64_t{1} << 30) return absl::OkStatus();
  const auto stats = context->device()->GetAllocator({})->GetStats();
  if (!stats || !stats->bytes_limit || *stats->bytes_limit <= 0 || bytes <= *stats->bytes_limit)
    return absl::OkStatus();
  return absl::ResourceExhaustedError("the result needs " + std::to_string(bytes) +
                                      " bytes, and the device has " + std::to_string(*stats->bytes_limit));
}

template <class Functor>
class PrimitiveKernel : public tf::OpKernel {
 public:
  explicit PrimitiveKernel(tf::OpKernelConstruction* context)
      : OpKernel(context), primitive_(*FindPrimitive(type_string())), attributes_(ToAttributes(def())) {}

  void Compute(tf::OpKernelContext* context) override {
    Call call{attributes_, {}, ToDType(output_type(0))};
    Buffers buffers;
    for (int i = 0; i < num_inputs(); ++i) {
      call.inputs.push_back(ToOperand(input_type(i), context->input(i).shape()));
      buffers.in[i] = context->input(i).data();
    }
    if (primitive_.host_input) call.inputs.back().values = ToValues(context->input(num_inputs() - 1));
    Plan plan;
    std::vector<tf::TensorShape> shapes;
    OP_REQUIRES_OK(context, PlanKnownCall(primitive_, call, &plan, &shapes));
    for (int i = 0; i < num_outputs(); ++i) {
      tf::Tensor* output;
      OP_REQUIRES_OK(context,
                     CheckFits(context, shapes[i].num_elements() * tf::DataTypeSize(output_type(i))));
      OP_REQUIRES_OK(context, context->allocate_output(i, shapes[i], &output));
      buffers.out[i] = output->data();
      Functor::Prepare(*output);
      buffers.unused[i] = !context->output_required(i);
    }
    if (!plan.HasWork()) return;

    const auto device = Functor()(context);
    int64_t bytes;
    Status status = primitive_.Measure(device, plan.params, &bytes);
    OP_REQUIRES(context, status.ok(), absl::InvalidArgumentError(status.error));
    tf::Tensor memory;
    if (bytes > 0) {
      OP_REQUIRES_OK(context, CheckFits(context, bytes));
      OP_REQUIRES_OK(context, context->allocate_temp(tf::DT_UINT8, {bytes}, &memory));
      Functor::Prepare(memory);
    }
    Scratch scratch(bytes > 0 ? memory.data() : nullptr);
    status = primitive_.Run(device, plan.params, buffers, scratch);
    OP_REQUIRES(context, status.ok(), absl::InternalError(status.error));
  }

 private:
  const Primitive& primitive_;
  const Attributes attributes_;
};

template <class Functor>
void Register(const Primitive& primitive, const char* device) {
  tf::KernelDefBuilder builder(primitive.op);
  builder.Device(device);
  if (primitive.host_input) builder.HostMemory(primitive.host_input);
  tf::kernel_factory::OpKernelRegistrar(builder.Build(), "PrimitiveKernel",
                                        [](tf::OpKernelConstruction* context) -> tf::OpKernel* {
                                          return new PrimitiveKernel<Functor>(context);
                                        });
}

[[maybe_unused]] const bool kRegistered = RegisterKernels(/*addons=*/false);

}  // namespace

bool RegisterKernels(bool addons) {
  for (const Primitive& primitive : Primitives()) {
    if (primitive.IsAddons() != addons) continue;
    Register<CpuFunctor>(primitive, tf::DEVICE_CPU);
#if WARP_CUDA
    Register<GpuFunctor>(primitive, tf::DEVICE_GPU);
#endif
  }
  return true;
}

// For tf_warp_ops.build_info().
extern "C" const char* WarpOpsActiveIsa() {
  static const std::string* const name = new std::string(cpu::ActiveIsa());
  return name->c_str();
}

extern "C" const char* WarpOpsSupportedIsas() {
  static const std::string* const names = new std::string(cpu::SupportedIsas());
  return names->c_str();
}

}  // namespace warp_ops
