// Runs the custom calls of xla_kernel.cc under XLA's typed convention, on the OpKernels' own functors.
#include "cc/runtime/xla_custom_call.h"

#if WARP_XLA_TYPED
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "cc/common/cpu/buffer_pool.h"
#include "cc/runtime/gpu.h"
#include "cc/runtime/registry.h"
#include "xla/ffi/api/ffi.h"

// Its C name, XLA_FFI_GetApi, is exported only from TensorFlow 2.22 on.
namespace xla::ffi {
const XLA_FFI_Api* GetXlaFfiApi();
}

struct CUstream_st;

namespace warp_ops {

std::string Encode(const CustomCall& call) {
  return absl::StrCat("{op = \"", call.op, "\", params = \"", absl::BytesToHexString(call.params),
                      "\", workers = ", call.counts.workers, " : i64}");
}

namespace {

namespace ffi = xla::ffi;

std::string FromHex(std::string_view hex) {
  const auto digit = [](char c) { return c <= '9' ? c - '0' : c - 'a' + 10; };
  std::string bytes(hex.size() / 2, '\0');
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<char>(digit(hex[2 * i]) * 16 + digit(hex[2 * i + 1]));
  return bytes;
}

// `allocate(bytes)` gives more scratch than was planned, or null.
template <class Device, class Allocate>
ffi::Error Run(const Device& device, ffi::RemainingArgs args, ffi::RemainingRets rets, std::string_view op,
               std::string_view hex, const Allocate& allocate) {
  if (hex.empty()) return ffi::Error::Success();
  const OpEntry* entry = FindOp(op);
  if (!entry) return ffi::Error::Internal("tf_warp_ops has no op " + std::string(op));
  Buffers buffers;
  for (size_t i = 0; i < args.size(); ++i)
    buffers.inputs.push_back(args.get<ffi::AnyBuffer>(i)->untyped_data());
  for (size_t i = 0; i + 1 < rets.size(); ++i)
    buffers.outputs.push_back({(*rets.get<ffi::AnyBuffer>(i))->untyped_data()});
  const ffi::AnyBuffer planned = **rets.get<ffi::AnyBuffer>(rets.size() - 1);

  const std::string params = FromHex(hex);
  int64_t bytes;
  Status status = entry->Measure(device, params, &bytes);
  if (status.ok()) {
    void* memory =
        static_cast<size_t>(bytes) <= planned.size_bytes() ? planned.untyped_data() : allocate(bytes);
    if (!memory)
      return ffi::Error(ffi::ErrorCode::kResourceExhausted,
                        "no memory for " + std::to_string(bytes) + " bytes of scratch");
    Scratch scratch(memory);
    status = entry->Run(device, params, buffers, scratch);
  }
  return status.ok() ? ffi::Error::Success() : ffi::Error::Internal(status.error);
}

ffi::Error OnCpu(ffi::ThreadPool pool, ffi::RemainingArgs args, ffi::RemainingRets rets, std::string_view op,
                 std::string_view params, int64_t workers) {
  for (size_t i = 0; i < rets.size(); ++i) {
    const ffi::AnyBuffer result = **rets.get<ffi::AnyBuffer>(i);
    cpu::AskForHugePages(result.untyped_data(), result.size_bytes());
  }
  const int64_t helpers = pool.num_threads();
  const cpu::Device device{static_cast<int>(workers),
                           helpers <= 1 ? nullptr : std::function([&](std::function<void()> task) {
                             pool.Schedule(std::move(task));
                           })};
  return Run(device, args, rets, op, params, [](int64_t) { return nullptr; });
}

// Determinism may be switched on after compiling, and then needs more scratch.
ffi::Error OnGpu(CUstream_st* stream, ffi::ScratchAllocator allocator, ffi::RemainingArgs args,
                 ffi::RemainingRets rets, std::string_view op, std::string_view params, int64_t) {
  const cuda::Device device = GpuOn(stream);
  return Run(device, args, rets, op, params,
             [&](int64_t bytes) { return allocator.Allocate(bytes, 256).value_or(nullptr); });
}

template <class Binding>
auto WithCall(Binding binding) {
  return std::move(binding)
      .RemainingArgs()
      .RemainingRets()
      .template Attr<std::string_view>("op")
      .template Attr<std::string_view>("params")
      .template Attr<int64_t>("workers");
}

XLA_FFI_DEFINE_HANDLER(kCpuHandler, OnCpu, WithCall(ffi::Ffi::Bind().Ctx<ffi::ThreadPool>()));
XLA_FFI_DEFINE_HANDLER(
    kGpuHandler, OnGpu,
    WithCall(ffi::Ffi::Bind().Ctx<ffi::PlatformStream<CUstream_st*>>().Ctx<ffi::ScratchAllocator>()));
XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kCustomCallTarget, "Host", kCpuHandler);
XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kCustomCallTarget, "CUDA", kGpuHandler);

}  // namespace
}  // namespace warp_ops
#endif  // WARP_XLA_TYPED
