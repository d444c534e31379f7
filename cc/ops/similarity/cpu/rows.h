// The scratch memory of the CPU's tiles.
#ifndef CC_OPS_SIMILARITY_CPU_ROWS_H_
#define CC_OPS_SIMILARITY_CPU_ROWS_H_

#include "cc/ops/similarity/states.h"

WARP_BEGIN_DEVICE

// The states of a row of a tile, a field after another.
template <class A, int kFields>
struct StateRow {
  A* first;
  int64_t pitch;

  template <int N>
  WARP_INLINE auto Read(int64_t i) const {
    Fields<Vec<A, N>, kFields> state;
    WARP_FULL_UNROLL
    for (int k = 0; k < kFields; ++k) state[k] = Load<N>(first + k * pitch + i);
    return state;
  }

  template <int N, class State>
  WARP_INLINE void Write(int64_t i, const State& state) const {
    WARP_FULL_UNROLL
    for (int k = 0; k < kFields; ++k) Store<N>(first + k * pitch + i, state[k]);
  }
};

// Each worker takes the memory of a tile, so there are no more workers than tiles.
inline Device WithAtMost(int64_t tiles, Device device) {
  device.workers = static_cast<int>(Clamp<int64_t>(tiles, 1, device.workers));
  return device;
}

WARP_END_DEVICE

#endif  // CC_OPS_SIMILARITY_CPU_ROWS_H_
