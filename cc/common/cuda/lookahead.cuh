// For a tensor that blocks read roughly in order: each fetches into the cache the share of a block that
// starts later, which then does not wait for memory.
#ifndef CC_COMMON_CUDA_LOOKAHEAD_CUH_
#define CC_COMMON_CUDA_LOOKAHEAD_CUH_

#include "cc/common/cuda/launch.cuh"

namespace warp_ops::cuda {

// Each block of lead holds its share in the L2 cache until it is used, beside what the running blocks read
// and write. With one block for this many bytes of cache, about 256 on an H100, lines arrive in time; with a
// much longer lead they are evicted before their use.
inline constexpr int kCacheBytesPerBlockAhead = 200 << 10;

// How many blocks ahead to fetch.
inline int LookaheadDistance(const Device& device) {
  return Min(Query(cudaDevAttrL2CacheSize), device.limits.cache_bytes) / kCacheBytesPerBlockAhead;
}

// It does nothing if a share would take a thread more than one fetch.
class Lookahead {
 public:
  Lookahead(const void* tensor, int64_t bytes, int64_t blocks, int distance)
      : from_(static_cast<const char*>(tensor)) {
    if (blocks <= distance || bytes / blocks > kThreads * kStep) return;
    blocks_ = static_cast<uint32_t>(blocks - distance);
    share_ = static_cast<uint32_t>(bytes / blocks);
    from_ += int64_t{distance} * share_;
  }

  WARP_DEVICE void Fetch() const {
    if (blockIdx.x < blocks_ && threadIdx.x * kStep < share_)
      Prefetch(from_ + int64_t{blockIdx.x} * share_ + threadIdx.x * kStep);
  }

 private:
  static constexpr int kStep = 64;  // The bytes that one prefetch brings in.
  const char* from_;
  uint32_t blocks_ = 0, share_ = 0;
};

// The two inputs of a kernel.
struct Lookaheads {
  Lookahead first, second;

  WARP_DEVICE void Fetch() const {
    first.Fetch();
    second.Fetch();
  }
};

}  // namespace warp_ops::cuda

#endif  // CC_COMMON_CUDA_LOOKAHEAD_CUH_
