#include "cc/common/cpu/device.h"

#include <atomic>
#include <cfenv>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

namespace warp_ops::cpu {
namespace {

// Less work than this does not repay waking a thread.
constexpr double kCyclesPerTask = 60'000;

// Outlives ParallelFor: a helper may start after all the work is done.
struct Job {
  const std::function<void(int64_t, int64_t, int)>* body;
  int64_t count, grain, workers;
  std::fenv_t environment;
  std::atomic<int64_t> next{0}, finished{0};
  std::mutex mutex;
  std::condition_variable done;
  std::exception_ptr failure;  // Of any range, for the caller to throw.

  // Ranges start long, because each begins with cold caches, and end short, so that threads finish together.
  void Work(int worker) {
    for (int64_t begin = next; begin < count;) {
      const int64_t left = count - begin, size = Min(Max(left / (2 * workers), grain), left);
      if (!next.compare_exchange_weak(begin, begin + size)) continue;
      try {
        (*body)(begin, begin + size, worker);
      } catch (...) {
        std::lock_guard<std::mutex> lock(mutex);
        failure = std::current_exception();
      }
      if (finished.fetch_add(size) + size == count) {
        std::lock_guard<std::mutex> lock(mutex);
        done.notify_one();
      }
      begin = next;
    }
  }

  // Rounding and denormal flushing follow the caller, so that a result does
  // not depend on which thread computed it.
  void Help(int worker) {
    std::fenv_t own;
    std::fegetenv(&own);
    std::fesetenv(&environment);
    Work(worker);
    std::fesetenv(&own);
  }

  void Wait() {
    for (int spin = 0; spin < 200 && finished < count; ++spin) std::this_thread::yield();
    std::unique_lock<std::mutex> lock(mutex);
    done.wait(lock, [&] { return finished == count; });
    if (failure) std::rethrow_exception(failure);
  }
};

}  // namespace

int UsefulWorkers(const Device& device, double cycles) {
  return static_cast<int>(Clamp<double>(cycles / kCyclesPerTask, 1, device.workers));
}

void ParallelFor(const Device& device, int64_t count, double cycles_each,
                 const std::function<void(int64_t, int64_t, int)>& body) {
  if (count == 0) return;
  const double cycles = cycles_each * count;
  const int workers = static_cast<int>(Min<int64_t>(UsefulWorkers(device, cycles), count));
  if (workers == 1 || !device.schedule) return body(0, count, 0);
  const auto job = std::make_shared<Job>();
  job->body = &body;
  job->count = count;
  job->workers = workers;
  job->grain = CeilDiv(count, static_cast<int64_t>(Min(cycles / kCyclesPerTask, 32.0 * workers)));
  std::fegetenv(&job->environment);
  for (int worker = 1; worker < workers; ++worker) device.schedule([job, worker] { job->Help(worker); });
  job->Work(0);
  job->Wait();
}

Status CastTensor(const Device& device, int64_t count, DType from, const void* in, DType to, void* out) {
  return CastEach(device, count, from, in, to, out);
}

}  // namespace warp_ops::cpu
