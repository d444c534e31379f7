// The OpKernel of every op, templated on the device.
#include "tensorflow/core/framework/op_kernel.h"

#include <future>

#include "cc/common/cpu/buffer_pool.h"
#include "cc/runtime/bridge.h"
#include "cc/runtime/gpu.h"
#include "cc/runtime/host_pool.h"
#include "cc/runtime/register.h"
#include "tensorflow/core/framework/device.h"
#include "tensorflow/core/platform/threadpool.h"
#include "xla/stream_executor/stream.h"

namespace warp_ops {
namespace {

namespace tf = tensorflow;

std::future<absl::Status> Ready(const absl::Status& status) {
  std::promise<absl::Status> done;
  done.set_value(status);
  return done.get_future();
}

// A host gives the functors their view of TensorFlow's device, and their memory.
struct CpuHost {
  static absl::Status FindPool(tf::OpKernelConstruction* context, tf::Allocator** pool) {
    return FindHostPool(context->device()->GetAllocator({}), pool);
  }

  static void Prepare(const tf::Tensor& fresh) { cpu::AskForHugePages(fresh.data(), fresh.TotalBytes()); }

  static std::future<absl::Status> Fetch(tf::OpKernelContext*, const tf::Tensor& input, tf::Tensor* copy) {
    *copy = input;
    return Ready(absl::OkStatus());
  }

  cpu::Device operator()(tf::OpKernelContext* context) const {
    const auto* threads = context->device()->tensorflow_cpu_worker_threads();
    return {threads->num_threads,
            [pool = threads->workers](std::function<void()> task) { pool->Schedule(std::move(task)); }};
  }
};

struct GpuHost {
  // TensorFlow pools a GPU's memory itself.
  static absl::Status FindPool(tf::OpKernelConstruction*, tf::Allocator**) { return absl::OkStatus(); }

  static void Prepare(const tf::Tensor&) {}

  // Starts to copy an input to the host. `copy` must live until the result has arrived.
  static std::future<absl::Status> Fetch(tf::OpKernelContext* context, const tf::Tensor& input,
                                         tf::Tensor* copy) {
    tf::AllocatorAttributes pinned;
    pinned.set_on_host(true);
    pinned.set_gpu_compatible(true);
    const absl::Status status = context->allocate_temp(input.dtype(), input.shape(), copy, pinned);
    if (!status.ok() || input.NumElements() == 0) return Ready(status);
    const auto done = std::make_shared<std::promise<absl::Status>>();
    std::future<absl::Status> arrival = done->get_future();
    context->op_device_context()->CopyDeviceTensorToCPU(
        &input, "checked input", static_cast<tf::Device*>(context->device()), copy,
        [done](const absl::Status& result) { done->set_value(result); });
    return arrival;
  }

  cuda::Device operator()(tf::OpKernelContext* context) const {
    return GpuOn(context->op_device_context()->stream()->platform_specific_handle().stream);
  }
};

// A GPU's allocator waits ten seconds before it gives up, even on more than it could ever hold.
absl::Status CheckFits(tf::OpKernelContext* context, int64_t bytes) {
  if (bytes < int64_t{1} << 30) return absl::OkStatus();
  const auto stats = context->device()->GetAllocator({})->GetStats();
  if (!stats || !stats->bytes_limit || *stats->bytes_limit <= 0 || bytes <= *stats->bytes_limit)
    return absl::OkStatus();
  return absl::ResourceExhaustedError("the result needs " + std::to_string(bytes) +
                                      " bytes, and the device has " + std::to_string(*stats->bytes_limit));
}

template <class Host>
class FunctorKernel : public tf::OpKernel {
 public:
  explicit FunctorKernel(tf::OpKernelConstruction* context)
      : OpKernel(context), entry_(*FindOp(type_string())), attributes_(ToAttributes(def())) {
    OP_REQUIRES_OK(context, Host::FindPool(context, &pool_));
  }

  void Compute(tf::OpKernelContext* context) override {
    Call call{attributes_, {}, {}};
    for (const tf::DataType type : output_types()) call.output_types.push_back(ToDType(type));
    for (int i = 0; i < num_inputs(); ++i) {
      call.inputs.push_back(ToOperand(input_type(i), context->input(i).shape()));
      if (UseOf(i) == Use::kValues) call.inputs.back().values = ToValues(context->input(i));
    }
    if (!entry_.check) return Run(context, call);
    // The checked inputs are on their way to the host while the functor's work is queued and done.
    std::map<int, std::future<absl::Status>> arrivals;
    std::map<int, tf::Tensor> copies;
    for (int i = 0; i < num_inputs(); ++i) {
      if (UseOf(i) == Use::kChecked) arrivals[i] = Host::Fetch(context, context->input(i), &copies[i]);
    }
    Run(context, call);
    for (auto& [i, arrival] : arrivals) {
      if (const absl::Status status = arrival.get(); !status.ok()) context->SetStatus(status);
      if (context->status().ok()) call.inputs[i].values = ToValues(copies[i]);
    }
    Plan unused;
    if (context->status().ok()) OP_REQUIRES_OK(context, TryPlanner(entry_.check, call, &unused));
  }

 private:
  Use UseOf(int input) const { return entry_.UseOf(input, num_inputs()); }

  void Run(tf::OpKernelContext* context, const Call& call) const {
    Buffers buffers;
    for (int i = 0; i < num_inputs(); ++i) {
      if (ReachesFunctor(UseOf(i))) buffers.inputs.push_back(context->input(i).data());
    }
    Plan plan;
    std::vector<tf::TensorShape> shapes;
    OP_REQUIRES_OK(context, PlanKnownCall(entry_, call, &plan, &shapes));
    for (int i = 0; i < num_outputs(); ++i) {
      OP_REQUIRES_OK(context, AllocateOutput(context, i, shapes[i]));
      buffers.outputs.push_back({context->mutable_output(i)->data(), context->output_required(i)});
    }
    if (!plan.HasWork()) return;

    const auto device = Host()(context);
    int64_t bytes;
    Status status = entry_.Measure(device, plan.params, &bytes);
    OP_REQUIRES(context, status.ok(), absl::InvalidArgumentError(status.error));
    tf::Tensor memory;
    if (bytes > 0) OP_REQUIRES_OK(context, AllocateScratch(context, bytes, &memory));
    Scratch scratch(bytes > 0 ? memory.data() : nullptr);
    status = entry_.Run(device, plan.params, buffers, scratch);
    OP_REQUIRES(context, status.ok(), absl::InternalError(status.error));
  }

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
    Host::Prepare(*output);
    return absl::OkStatus();
  }

  absl::Status AllocateScratch(tf::OpKernelContext* context, int64_t bytes, tf::Tensor* memory) const {
    TF_RETURN_IF_ERROR(CheckFits(context, bytes));
    if (TakeFromPool(tf::DT_UINT8, {bytes}, memory)) return absl::OkStatus();
    TF_RETURN_IF_ERROR(context->allocate_temp(tf::DT_UINT8, {bytes}, memory));
    Host::Prepare(*memory);
    return absl::OkStatus();
  }

  const OpEntry& entry_;
  const Attributes attributes_;
  tf::Allocator* pool_ = nullptr;
};

template <class Host>
void Register(const OpEntry& entry, const char* device) {
  tf::kernel_factory::OpKernelRegistrar(
      DefineKernel(entry, device, /*first=*/entry.owner == Owner::kTensorFlow, /*host_inputs=*/true),
      "FunctorKernel",
      [](tf::OpKernelConstruction* context) -> tf::OpKernel* { return new FunctorKernel<Host>(context); });
}

bool HasGpuKernel(const std::string& op) {
  const tf::KernelList kernels = tf::GetRegisteredKernelsForOp(op);
  return std::any_of(kernels.kernel().begin(), kernels.kernel().end(),
                     [](const tf::KernelDef& kernel) { return kernel.device_type() == tf::DEVICE_GPU; });
}

[[maybe_unused]] const bool kRegistered = RegisterWithTensorFlow(/*addons=*/false);

}  // namespace

bool RegisterWithTensorFlow(bool addons) {
  const Owner owner = addons ? Owner::kAddons : Owner::kUs;
  RegisterDefinitions(owner);
  for (const auto& [name, entry] : RegisteredOps()) {
    if (entry.owner != owner) continue;
    Register<CpuHost>(entry, tf::DEVICE_CPU);
    if (entry.on_gpu) Register<GpuHost>(entry, tf::DEVICE_GPU);
  }
  return true;
}

// TensorFlow places an op where its kernel has the highest priority. So the GPU's kernel comes first, and an
// op that stays with TensorFlow on a GPU must stay with it on the CPU too, or it would leave the GPU.
std::string ReplaceStockKernels(bool serves_gpus) {
  std::string names;
  for (const auto& [name, entry] : RegisteredOps()) {
    if (entry.owner != Owner::kTensorFlow || (!serves_gpus && HasGpuKernel(name))) continue;
    if (serves_gpus && entry.on_gpu) Register<GpuHost>(entry, tf::DEVICE_GPU);
    Register<CpuHost>(entry, tf::DEVICE_CPU);
    names += name + " ";
  }
  return names;
}

}  // namespace warp_ops
