// Sums of any length, which a block's threads share in float64 and add up in a fixed order.
#ifndef CC_COMMON_ROUNDING_LONG_SUMS_CUH_
#define CC_COMMON_ROUNDING_LONG_SUMS_CUH_

#include "cc/common/cuda/launch.cuh"

namespace warp_ops::cuda {

// A block takes 2^log_results adjacent results.
template <class F>
__global__ void __launch_bounds__(kThreads) LongSumKernel(int64_t count, int log_results, WARP_PARAM F f) {
  __shared__ double parts[kThreads];
  const int64_t result = (int64_t{blockIdx.x} << log_results) + (threadIdx.x & ((1 << log_results) - 1));
  const int lane = threadIdx.x >> log_results;
  parts[threadIdx.x] = result < count ? f.Part(result, lane, kThreads >> log_results) : 0;
  for (int half = kThreads / 2; half >> log_results > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
  }
  if (lane == 0 && result < count) f.Finish(result, parts[threadIdx.x]);
}

// For each of `count` results, adds up f.Part(result, lane, lanes) over its lanes and calls
// f.Finish(result, sum). The `longest` sum gets a lane for each `terms_a_lane` of its terms, as far as a
// block goes. `adjacent` results read adjacent memory, and so stay in one CUDA warp.
template <class F>
Status LongSums(const Device& device, int64_t count, int64_t terms_a_lane, int64_t longest, int64_t adjacent,
                const F& f) {
  const int log_results =
      Max(kLogThreads - CeilLog2(CeilDiv(longest, terms_a_lane)), Min(CeilLog2(adjacent), 5));
  return Launch(device, LongSumKernel<F>, CeilDiv(count, 1 << log_results), 0, count, log_results, f);
}

}  // namespace warp_ops::cuda

#endif  // CC_COMMON_ROUNDING_LONG_SUMS_CUH_
