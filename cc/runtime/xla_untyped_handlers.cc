// Runs the custom calls of xla_kernel.cc under XLA's untyped convention, for TensorFlow 2.16 to 2.19. A
// handler gets bare pointers and a string of bytes, and neither threads nor an allocator.
#include "cc/runtime/xla_custom_call.h"

#if !WARP_XLA_TYPED
#include <cstring>

#include "cc/runtime/gpu.h"
#include "cc/runtime/registry.h"
#include "tensorflow/core/platform/env.h"
#include "tensorflow/core/platform/threadpool.h"
#include "xla/service/custom_call_status_internal.h"
#include "xla/service/custom_call_target_registry.h"

namespace warp_ops {

// The counts, the op's name with a final zero, and then the parameters.
std::string Encode(const CustomCall& call) {
  std::string bytes(reinterpret_cast<const char*>(&call.counts), sizeof call.counts);
  return bytes.append(call.op).append(1, '\0').append(call.params);
}

namespace {

CustomCall Decode(std::string_view bytes) {
  CustomCall call;
  std::memcpy(&call.counts, bytes.data(), sizeof call.counts);
  bytes.remove_prefix(sizeof call.counts);
  call.op = bytes.substr(0, bytes.find('\0'));
  call.params = bytes.substr(call.op.size() + 1);
  return call;
}

template <class Device>
Status Run(const Device& device, const CustomCall& call, const void* const* inputs, void* const* outputs) {
  if (call.params.empty()) return {};
  const OpEntry* entry = FindOp(call.op);
  if (!entry) return {"tf_warp_ops has no op " + std::string(call.op)};
  Buffers buffers;
  for (int64_t i = 0; i < call.counts.inputs; ++i) buffers.inputs.push_back(inputs[i]);
  for (int64_t i = 0; i < call.counts.outputs; ++i) buffers.outputs.push_back({outputs[i]});
  int64_t bytes;
  WARP_RETURN_IF_ERROR(entry->Measure(device, call.params, &bytes));
  if (bytes > call.counts.scratch_bytes)
    return {"before TensorFlow 2.20, enable_op_determinism() must come before XLA compiles a function"};
  Scratch scratch(outputs[call.counts.outputs]);
  return entry->Run(device, call.params, buffers, scratch);
}

// TensorFlow does not export XlaCustomCallStatusSetFailure, which does just this.
void Report(const Status& status, XlaCustomCallStatus* report) {
  if (!status.ok()) report->message = status.error;
}

// The result is a tuple, which the CPU passes as an array of pointers.
void OnCpu(void* const* outputs, const void* const* inputs, const char* bytes, size_t size,
           XlaCustomCallStatus* report) {
  const CustomCall call = Decode({bytes, size});
  const int workers = static_cast<int>(call.counts.workers);
  // Never destroyed, since a call may outlive static objects.
  static auto* const pool =
      new tensorflow::thread::ThreadPool(tensorflow::Env::Default(), "tf_warp_ops", Max(workers - 1, 1));
  const cpu::Device device{workers, [](std::function<void()> task) { pool->Schedule(std::move(task)); }};
  Report(Run(device, call, inputs, outputs), report);
}

// The GPU passes the operands and the results in one array.
void OnGpu(void* stream, void* const* buffers, const char* bytes, size_t size, XlaCustomCallStatus* report) {
  const CustomCall call = Decode({bytes, size});
  const cuda::Device device = GpuOn(stream);
  Report(Run(device, call, buffers, buffers + call.counts.inputs), report);
}

XLA_REGISTER_CUSTOM_CALL_TARGET_WITH_SYM(kCustomCallTarget, OnCpu, "Host");
XLA_REGISTER_CUSTOM_CALL_TARGET_WITH_SYM(kCustomCallTarget, OnGpu, "CUDA");

}  // namespace
}  // namespace warp_ops
#endif  // !WARP_XLA_TYPED
