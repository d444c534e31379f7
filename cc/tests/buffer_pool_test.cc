// The pool's promises: it reuses, stays within its limits, and never lends one buffer twice.
#include "cc/common/cpu/buffer_pool.h"

#include <algorithm>
#include <random>

#include "cc/tests/harness.h"

namespace warp_ops::testing {
namespace {

using cpu::BufferPool;

constexpr int64_t kMegabyte = 1 << 20;

void ReusesWhatNearlyFits() {
  BufferPool pool(64 * kMegabyte);
  void* const first = pool.Take(kMegabyte);
  Expect(reinterpret_cast<uintptr_t>(first) % BufferPool::kAlignment == 0, "a buffer is aligned");
  pool.GiveBack(first);
  void *larger = pool.Take(kMegabyte + 1), *half = pool.Take(kMegabyte / 2),
       *near = pool.Take(kMegabyte - 999);
  Expect(larger != first && half != first && near == first, "only a buffer that nearly fits is reused");
  Expect(pool.idle_bytes() == 0, "a buffer in use is not idle");
  for (void* buffer : {larger, half, near}) pool.GiveBack(buffer);
}

void StaysWithinItsLimit() {
  BufferPool pool(3 * kMegabyte);
  std::vector<void*> buffers(5);
  for (void*& buffer : buffers) buffer = pool.Take(kMegabyte);
  for (void* buffer : buffers) pool.GiveBack(buffer);
  Expect(pool.idle_bytes() == 3 * kMegabyte, "the limit holds");
  pool.GiveBack(pool.Take(4 * kMegabyte));
  Expect(pool.idle_bytes() == 3 * kMegabyte, "a buffer beyond the limit displaces none");
}

void KeepsTwiceThePeakAtMost() {
  BufferPool pool(1024 * kMegabyte);
  for (int64_t bytes = kMegabyte; bytes < 2 * kMegabyte; bytes += 4096) {
    pool.GiveBack(pool.Take(bytes));
    Expect(pool.idle_bytes() <= 2 * bytes, "sizes that never repeat do not pile up");
  }
}

void ReclaimableBuffersStillHoldData() {
  BufferPool pool(1024 * kMegabyte);
  for (char value : {1, 2}) {
    char* const buffer = static_cast<char*>(pool.Take(40 * kMegabyte));
    memset(buffer, value, 40 * kMegabyte);
    for (int64_t i = 0; i < 40 * kMegabyte; i += 4096)
      Expect(buffer[i] == value, "a large buffer holds data");
    pool.GiveBack(buffer);
  }
}

void ThreadsNeverShareABuffer() {
  BufferPool pool(40'000);
  std::vector<std::thread> threads;
  for (char mark = 1; mark <= 4; ++mark) {
    threads.emplace_back([&pool, mark] {
      std::mt19937 random(mark);
      for (int i = 0; i < 2000; ++i) {
        const int64_t bytes = 4096 + random() % 4096;
        char* const buffer = static_cast<char*>(memset(pool.Take(bytes), mark, bytes));
        std::this_thread::yield();
        Expect(std::count(buffer, buffer + bytes, mark) == bytes, "no other thread writes to a buffer");
        pool.GiveBack(buffer);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace warp_ops::testing

int main() {
  using namespace warp_ops::testing;
  ReusesWhatNearlyFits();
  StaysWithinItsLimit();
  KeepsTwiceThePeakAtMost();
  ReclaimableBuffersStillHoldData();
  ThreadsNeverShareABuffer();
}
