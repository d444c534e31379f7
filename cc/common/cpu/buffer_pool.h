// Keeps freed buffers for reuse. malloc returns large ones to the system, and faulting them in again takes
// longer than most kernels take to run.
#ifndef CC_COMMON_CPU_BUFFER_POOL_H_
#define CC_COMMON_CPU_BUFFER_POOL_H_

#include <list>
#include <mutex>

#include "cc/common/base.h"

namespace warp_ops::cpu {

// Any thread may call it.
class BufferPool {
 public:
  static constexpr int64_t kAlignment = 64;
  // malloc reuses smaller buffers itself.
  static constexpr int64_t kLeastBytes = 128 << 10;

  // Idle buffers hold at most `most_idle` bytes, and at most twice what has been in use at once.
  explicit BufferPool(int64_t most_idle) : most_idle_(most_idle) {}
  BufferPool(const BufferPool&) = delete;
  ~BufferPool() { FreeIdle(); }

  // Null if there is no memory.
  void* Take(int64_t bytes);
  void GiveBack(void* buffer);

  int64_t idle_bytes() const;

 private:
  // Precedes each buffer.
  struct alignas(kAlignment) Header {
    int64_t bytes;
  };

  Header* TakeIdle(int64_t bytes);
  static Header* Allocate(int64_t bytes);
  void FreeIdle();

  const int64_t most_idle_;
  mutable std::mutex mutex_;
  std::list<Header*> idle_;  // The latest first, as it is the likeliest to be in a cache.
  int64_t idle_bytes_ = 0, used_bytes_ = 0, peak_bytes_ = 0;
};

// For a buffer that is about to be written for the first time. Huge pages take far fewer faults.
void AskForHugePages(void* memory, int64_t bytes);

}  // namespace warp_ops::cpu

#endif  // CC_COMMON_CPU_BUFFER_POOL_H_
