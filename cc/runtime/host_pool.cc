#include "cc/runtime/host_pool.h"

#include <charconv>
#include <cstdlib>
#include <optional>

#include "cc/common/cpu/buffer_pool.h"

namespace warp_ops {
namespace {

constexpr char kVariable[] = "TF_WARP_OPS_CPU_POOL_MB";
constexpr uint32_t kDefaultMegabytes = 1024;

class HostPool : public tensorflow::Allocator {
 public:
  explicit HostPool(int64_t most_idle) : pool_(most_idle) {}

  std::string Name() override { return "tf_warp_ops_cpu"; }

  void* AllocateRaw(size_t alignment, size_t bytes) override {
    return alignment <= cpu::BufferPool::kAlignment ? pool_.Take(bytes) : nullptr;
  }

  void DeallocateRaw(void* buffer) override { pool_.GiveBack(buffer); }

 private:
  cpu::BufferPool pool_;
};

std::optional<uint32_t> Megabytes() {
  const char* text = std::getenv(kVariable);
  if (text == nullptr || *text == '\0') return kDefaultMegabytes;
  uint32_t value;
  const auto [end, error] = std::from_chars(text, text + std::strlen(text), value);
  return error == std::errc() && *end == '\0' ? std::optional(value) : std::nullopt;
}

}  // namespace

absl::Status FindHostPool(tensorflow::Allocator* of_device, tensorflow::Allocator** pool) {
  static const std::optional<uint32_t> megabytes = Megabytes();
  if (!megabytes)
    return absl::InvalidArgumentError(std::string(kVariable) + " must be a whole number of megabytes, or 0");
  // Never destroyed, since tensors may outlive static objects.
  static HostPool* const shared = *megabytes ? new HostPool(int64_t{*megabytes} << 20) : nullptr;
  *pool = of_device->Name() == "cpu" ? shared : nullptr;
  return absl::OkStatus();
}

}  // namespace warp_ops
