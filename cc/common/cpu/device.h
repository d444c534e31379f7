// The threads that a CPU functor may use.
#ifndef CC_COMMON_CPU_DEVICE_H_
#define CC_COMMON_CPU_DEVICE_H_

#include <functional>

#include "cc/common/dtype.h"
#include "cc/common/methods.h"

namespace warp_ops::cpu {

struct Device {
  // How many threads may work at once, the caller's included.
  int workers = 1;
  // Runs a closure on another thread, at any later time.
  std::function<void(std::function<void()>)> schedule;
  Trial* trial = nullptr;
};

Status CastTensor(const Device& device, int64_t count, DType from, const void* in, DType to, void* out);

// How many threads a job of roughly `cycles` is worth.
int UsefulWorkers(const Device& device, double cycles);

// Covers [0, count) with calls of body(begin, end, worker), where `worker` is
// below device.workers and no two concurrent calls share one. The caller works
// too and waits only for ranges that were begun, so a busy pool cannot stall it.
void ParallelFor(const Device& device, int64_t count, double cycles_each,
                 const std::function<void(int64_t, int64_t, int)>& body);

// Calls f(i) for each i below `count`.
template <class F>
Status ForEach(const Device& device, int64_t count, const F& f) {
  ParallelFor(device, count, 50, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) f(i);
  });
  return {};
}

// Calls f(i, lane, lanes) for each i below `count`, for work of about `width`
// elements that a GPU would share among lanes.
template <class F>
Status ForEachRow(const Device& device, int64_t count, int64_t width, const F& f) {
  ParallelFor(device, count, 20.0 * width, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) f(i, 0, 1);
  });
  return {};
}

// Splits each batch element into bands that one task each owns, which is how
// scatters avoid races. Every band reads all of its batch element's sources, so there
// are only as many as the threads need.
struct Bands {
  int64_t per_item, length;

  Bands(const Device& device, int64_t batch, int64_t extent, double cycles) : length(extent) {
    const int workers = UsefulWorkers(device, cycles);
    per_item = batch % workers == 0 || batch >= 4 * workers
                   ? 1
                   : Min(CeilDiv(workers * (batch == 1 ? 1 : 2), batch), extent);
  }

  int64_t Begin(int64_t band) const { return band * (length / per_item) + Min(band, length % per_item); }
};

}  // namespace warp_ops::cpu

#endif  // CC_COMMON_CPU_DEVICE_H_
