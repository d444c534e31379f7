// Hints that start loading memory. Their addresses need not be valid.
#ifndef CC_COMMON_CPU_PREFETCH_H_
#define CC_COMMON_CPU_PREFETCH_H_

#include "cc/common/base.h"

namespace warp_ops::cpu {

// How many bytes ahead to prefetch a tensor that is read or written in order.
inline constexpr int kStreamLead = 2048;

template <int kCacheLevel = 1>
WARP_INLINE void Prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 4 - kCacheLevel);
}

// Prefetches `ahead` elements past p, if that is given.
template <class T, class... Ahead>
WARP_INLINE void PrefetchPast([[maybe_unused]] const T* p, Ahead... ahead) {
  (Prefetch(reinterpret_cast<uintptr_t>(p) + ahead * sizeof(T)), ...);
}

// For a tensor that is read or written in order, and has reached p.
WARP_INLINE void PrefetchStream(const void* p) { Prefetch(reinterpret_cast<uintptr_t>(p) + kStreamLead); }

}  // namespace warp_ops::cpu

#endif  // CC_COMMON_CPU_PREFETCH_H_
