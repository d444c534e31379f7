// What the correlation kernels share.
#ifndef CC_OPS_CORRELATION_CPU_WINDOW_H_
#define CC_OPS_CORRELATION_CPU_WINDOW_H_

#include "cc/common/cpu/shuffles.h"
#include "cc/ops/correlation/patches.h"
#include "cc/ops/correlation/tuning.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

inline double WindowCycles(const WindowParams& p) {
  return 1.0 * p.window() * p.groups * (2 + p.group_channels / 8.0);
}

template <class Row>
void ForEachImageRow(const Device& device, const WindowParams& p, const Row& row) {
  ParallelFor(device, p.batch * p.y.size, p.x.size * WindowCycles(p), [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) row(i / p.y.size, static_cast<int>(i % p.y.size));
  });
}

// The columns of a strip whose neighbour `shift` away is in the image.
inline Range ShiftedStrip(Range strip, int shift, int width) {
  const int begin = Clamp(-shift, strip.begin, strip.end);
  return {begin, Clamp(width - shift, begin, strip.end)};
}

// P pixels in a line have windows `count` long, at least P - 1, which together meet the neighbours `met`.
// Calls add(first, stop) for each of those in turn, with the pixels whose windows hold it.
template <int P, class Add>
WARP_INLINE void ForEachNeighbour(int count, Range met, const Add& add) {
  WARP_FULL_UNROLL
  for (int k = 0; k < P - 1; ++k) {
    if (k >= met.begin && k < met.end) add(0, k + 1);
  }
  for (int left = Min(count, met.end) - Max(P - 1, met.begin); left > 0; --left) add(0, P);
  WARP_FULL_UNROLL
  for (int k = 0; k < P - 1; ++k) {
    if (count + k >= met.begin && count + k < met.end) add(k + 1, P);
  }
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_OPS_CORRELATION_CPU_WINDOW_H_
