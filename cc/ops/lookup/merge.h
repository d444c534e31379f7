// The adjoint of the blend, for all the lookups of a model at once. A pixel's window moves little from one
// iteration to the next, so the wide windows of consecutive lookups are added into one that is slightly
// larger, and the products are made once for all of them:
//
//   1 1 1 1 . .
//   1 + + + 2 .      The windows of three lookups, in one frame.
//   1 + + + + 3
//   . 2 + + + 3
//   . . 3 3 3 3
//
// Where a window has moved too far, a new run of lookups starts. The gradient goes in rounds, and round r
// takes run r of each window that has one.
#ifndef CC_OPS_LOOKUP_MERGE_H_
#define CC_OPS_LOOKUP_MERGE_H_

#include "cc/ops/lookup/blend.h"

namespace warp_ops {

// The weight of a pixel that no window covers. Unlike +0, it ignores a non-finite feature.
inline constexpr float kUnpaired = -0.0f;

template <class A>
WARP_INLINE bool IsUnpaired(A weight) {
  using Bits = std::conditional_t<sizeof(A) == 4, uint32_t, uint64_t>;
  return BitCast<Bits>(weight) == BitCast<Bits>(A{kUnpaired});
}

template <class T>
struct MergeWindows {
  using A = Acc<T>;
  LookupParams p;
  const T* volumes[kMaxLookups];
  const A* coords[kMaxLookups];
  int round = 0;

  MergeWindows(const LookupParams& params, const LookupGradTensors& t) : p(params), volumes{}, coords{} {
    for (size_t k = 0; k < t.volumes.size(); ++k)
      volumes[k] = static_cast<const T*>(t.volumes[k]), coords[k] = static_cast<const A*>(t.coords[k]);
  }

  // The lookups [begin, end), and the frame around their windows. Another run follows unless `end` is the
  // last.
  struct Run {
    Frame frame;
    int begin = 0, end = 0;
  };

  WARP_INLINE Run Find(Placed<A>& window) const {
    Run run;
    int before = 0;
    for (; run.end < p.lookups; ++run.end) {
      const Frame own = window.At(p, coords[run.end]).frame, &all = run.frame;
      if (own.absent()) continue;
      if (!all.absent()) {
        const int y = Min(all.y, own.y), x = Min(all.x, own.x);
        const Frame both{y, x, Max(all.y + all.height, own.y + own.height) - y,
                         Max(all.x + all.width, own.x + own.width) - x};
        if (Max(both.height, both.width) <= p.pitch()) {
          run.frame = both;
          continue;
        }
        if (before++ == round) break;
      }
      run.frame = own, run.begin = run.end;
    }
    return before < round ? Run{{}, run.end, run.end} : run;
  }

  // Where the sums of a run are.
  struct Sums {
    A* at;
    int step_y, step_x;
  };

  WARP_INLINE static void Clear(const Run& run, const Sums& sums, int lane, int lanes) {
    for (int x = lane; x < run.frame.width; x += lanes) {
      for (int y = 0; y < run.frame.height; ++y) sums.at[y * sums.step_y + x * sums.step_x] = kUnpaired;
    }
  }

  // Adds lookup k, with adjacent lanes on adjacent points. Lanes must wait for one another between two of
  // these steps. A lookup that is `kAlone` in its run needs no Clear, and has adjacent lanes on adjacent
  // sums.
  template <bool kAlone = false>
  WARP_INLINE void Add(const Run& run, int k, Placed<A>& window, const Sums& sums, int lane,
                       int lanes) const {
    const Frame own = window.At(p, coords[k]).frame;
    if (own.absent()) return;
    const bool transposed = p.x_major && !kAlone, strided = p.x_major && kAlone;
    const int span = p.side() - 1;
    const Blender<A> blender(p, window, transposed);
    const T* points = volumes[k] + window.index * span * span;
    A* const corner = sums.at + (own.y - run.frame.y) * sums.step_y + (own.x - run.frame.x) * sums.step_x;
    const int across = transposed ? sums.step_y : sums.step_x, down = transposed ? sums.step_x : sums.step_y;
    for (int i = lane; i < p.side(); i += lanes)
      blender.template Spread<!kAlone>(i, points, strided ? 1 : span, strided ? span : 1, corner + i * across,
                                       down);
  }
};

}  // namespace warp_ops

#endif  // CC_OPS_LOOKUP_MERGE_H_
