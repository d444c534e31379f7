// The OpKernel of every op, templated on the device.
#include "cc/cpu/buffer_pool.h"
#include "cc/kernels/host_pool.h"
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
  static absl::Status FindPool(tf::OpKernelConstruction* context, tf::Allocator** pool) {
    return FindHostPool(context->device()->GetAllocator({}), pool);
  }

  static void Prepare(const tf::Tensor& fresh) { cpu::AskForHugePages(fresh.data(), fresh.TotalBytes()); }

  cpu::Device operator()(tf::OpKernelContext* context) const {
    const auto* threads = context->device()->tensorflow_cpu_worker_threads();
    return {threads->num_threads,
            [pool = threads->workers](std::function<void()> task) { pool->Schedule(std::move(task)); }};
  }
};

#if WARP_CUDA
struct GpuFunctor {
  // TensorFlow pools a GPU's memory itself.
  static absl::Status FindPool(tf::OpKernelConstruction*, tf::Allocator**) { return absl::OkStatus(); }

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
      : OpKernel(context), primitive_(*FindPrimitive(type_string())), attributes_(ToAttributes(def())) {
    OP_REQUIRES_OK(context, Functor::FindPool(context, &pool_));
  }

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
      OP_REQUIRES_OK(context, AllocateOutput(context, i, shapes[i]));
      buffers.out[i] = context->mutable_output(i)->data();
      buffers.unused[i] = !context->output_required(i);
    }
    if (!plan.HasWork()) return;

    const auto device = Functor()(context);
    int64_t bytes;
    Status status = primitive_.Measure(device, plan.params, &bytes);
    OP_REQUIRES(context, status.ok(), absl::InvalidArgumentError(status.error));
    tf::Tensor memory;
    if (bytes > 0) OP_REQUIRES_OK(context, AllocateScratch(context, bytes, &memory));
    Scratch scratch(bytes > 0 ? memory.data() : nullptr);
    status = primitive_.Run(device, plan.params, buffers, scratch);
    OP_REQUIRES(context, status.ok(), absl::InternalError(status.error));
  }

 private:
  // Fails, and leaves the tensor to TensorFlow's allocator, if it is small or there is no memory.
  bool TakeFromPool(tf::DataType type, const tf::TensorShape& shape, tf::Tensor* tensor) const {
    if (!pool_ || shape.num_elements() * tf::DataTypeSize(type) < cpu::BufferPool::kLeastBytes) return false;
    *tensor = tf::Tensor(pool_, type, shape);
    return tensor->IsInitialized();
  }

  absl::Status AllocateOutput(tf::OpKernelContext* context, int i, const tf::TensorShape& shape) const {
    TF_RETURN_IF_ERROR(CheckFits(context, shape.num_elements() * tf::DataTypeSize(output_type(i))));
    // The graph may want the output in opaque memory, or inside a collective op's buffer.
    const tf::AllocatorAttributes wanted = context->output_alloc_attr(i);
    tf::Tensor pooled, *output;
    if (!wanted.gpu_compatible() && wanted.scope_id <= 0 && TakeFromPool(output_type(i), shape, &pooled)) {
      context->set_output(i, pooled);
      return absl::OkStatus();
    }
    TF_RETURN_IF_ERROR(context->allocate_output(i, shape, &output));
    Functor::Prepare(*output);
    return absl::OkStatus();
  }

  absl::Status AllocateScratch(tf::OpKernelContext* context, int64_t bytes, tf::Tensor* memory) const {
    TF_RETURN_IF_ERROR(CheckFits(context, bytes));
    if (TakeFromPool(tf::DT_UINT8, {bytes}, memory)) return absl::OkStatus();
    TF_RETURN_IF_ERROR(context->allocate_temp(tf::DT_UINT8, {bytes}, memory));
    Functor::Prepare(*memory);
    return absl::OkStatus();
  }

  const Primitive& primitive_;
  const Attributes attributes_;
  tf::Allocator* pool_ = nullptr;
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
