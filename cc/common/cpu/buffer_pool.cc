#include "cc/common/cpu/buffer_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

namespace warp_ops::cpu {
namespace {

// The system may reclaim an idle buffer of this size when it is short of memory. Telling it so takes a
// system call, which would show in the time of a smaller one.
constexpr int64_t kReclaimable = 32 << 20;

// Bounds the search for a buffer.
constexpr size_t kMostBuffers = 256;

// Advises on the whole huge pages of a buffer. It is only a hint, so failure is no error.
void Advise(void* memory, int64_t bytes, int advice) {
  constexpr uintptr_t kPage = 2 << 20;
  const uintptr_t address = reinterpret_cast<uintptr_t>(memory), begin = (address + kPage - 1) & -kPage,
                  end = (address + bytes) & -kPage;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, advice);
}

}  // namespace

void AskForHugePages(void* memory, int64_t bytes) { Advise(memory, bytes, MADV_HUGEPAGE); }

void* BufferPool::Take(int64_t bytes) {
  Header* header = TakeIdle(bytes);
  if (!header) header = Allocate(bytes);
  if (!header) {
    FreeIdle();
    header = Allocate(bytes);
  }
  if (!header) return nullptr;
  const std::lock_guard lock(mutex_);
  used_bytes_ += header->bytes;
  peak_bytes_ = Max(peak_bytes_, used_bytes_);
  return header + 1;
}

void BufferPool::GiveBack(void* buffer) {
  Header* const header = static_cast<Header*>(buffer) - 1;
  const bool kept = header->bytes <= most_idle_;
  if (kept && header->bytes >= kReclaimable) Advise(buffer, header->bytes, MADV_FREE);
  std::list<Header*> dropped;  // Freed outside the lock, since unmapping is slow.
  {
    const std::lock_guard lock(mutex_);
    used_bytes_ -= header->bytes;
    (kept ? idle_ : dropped).push_front(header);
    if (kept) idle_bytes_ += header->bytes;
    while (idle_bytes_ > Min(most_idle_, 2 * peak_bytes_) || idle_.size() > kMostBuffers) {
      idle_bytes_ -= idle_.back()->bytes;
      dropped.splice(dropped.end(), idle_, std::prev(idle_.end()));
    }
  }
  for (Header* each : dropped) std::free(each);
}

int64_t BufferPool::idle_bytes() const {
  const std::lock_guard lock(mutex_);
  return idle_bytes_;
}

BufferPool::Header* BufferPool::TakeIdle(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  // A tensor may live long, so it wastes an eighth at most.
  const auto found = std::find_if(idle_.begin(), idle_.end(), [&](const Header* header) {
    return header->bytes >= bytes && header->bytes - bytes <= bytes / 8;
  });
  if (found == idle_.end()) return nullptr;
  Header* const header = *found;
  idle_.erase(found);
  idle_bytes_ -= header->bytes;
  return header;
}

BufferPool::Header* BufferPool::Allocate(int64_t bytes) {
  void* memory;
  if (posix_memalign(&memory, kAlignment, sizeof(Header) + bytes) != 0) return nullptr;
  AskForHugePages(memory, sizeof(Header) + bytes);
  return new (memory) Header{bytes};
}

void BufferPool::FreeIdle() {
  const std::lock_guard lock(mutex_);
  for (Header* header : idle_) std::free(header);
  idle_.clear();
  idle_bytes_ = 0;
}

}  // namespace warp_ops::cpu
