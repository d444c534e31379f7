// The rounds of merge.h on the GPU. The host cannot wait to learn how many the coordinates need, so it
// launches one for each lookup, and the kernels of those that are not needed end at once.
#ifndef CC_OPS_LOOKUP_CUDA_ROUNDS_CUH_
#define CC_OPS_LOOKUP_CUDA_ROUNDS_CUH_

#include "cc/common/cuda/launch.cuh"
#include "cc/ops/lookup/merge.h"

namespace warp_ops::cuda {

inline constexpr int kWarps = kThreads / 32;

struct Round {
  int index;
  int* last;  // The last round that is needed, as far as those before this one have found.

  // Whether the results already hold sums, which this round adds to.
  WARP_INLINE bool adds() const { return index > 0; }
  WARP_DEVICE bool idle() const { return adds() && *last < index; }
};

// Writes N sums, or adds them to those of earlier rounds.
template <class T, int N>
WARP_DEVICE void Deposit(const Round& round, T* to, Acc<T> (&sums)[N]) {
  if (round.adds()) {
    const auto earlier = *reinterpret_cast<const Pack<T, N>*>(to);
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] += Widen(earlier.at[i]);
  }
  Store(to, sums);
}

// Fills the wide windows for one round.
template <class T>
Status Merge(const Device&, const MergeWindows<T>&, const WideWindows<T>&, Round);

}  // namespace warp_ops::cuda

#endif  // CC_OPS_LOOKUP_CUDA_ROUNDS_CUH_
