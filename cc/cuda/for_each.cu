// Runs the functors of cc/core that both devices share.
#include "cc/cuda/launch.cuh"

namespace warp_ops::cuda {

template <class F>
__global__ void __launch_bounds__(kThreads) ForEachRowKernel(int64_t count, int log_lanes, WARP_PARAM F f) {
  const int64_t row = ThreadIndex() >> log_lanes;
  if (row < count) f(row, threadIdx.x & ((1 << log_lanes) - 1), 1 << log_lanes);
}

template <class F>
Status ForEachRow(const Device& device, int64_t count, int64_t width, const F& f) {
  const int log_lanes = Min(CeilLog2(width), 5);
  return Launch(device, ForEachRowKernel<F>, CeilDiv(count << log_lanes, kThreads), 0, count, log_lanes, f);
}

#define WARP_INSTANTIATE(T)                                                                  \
  template Status ForEachRow(const Device&, int64_t, int64_t, const PatchSum<T>&);           \
  template Status ForEachRow(const Device&, int64_t, int64_t, const BlendWindow<T, false>&); \
  template Status ForEachRow(const Device&, int64_t, int64_t, const BlendWindow<T, true>&);
WARP_INSTANTIATE(Half)
WARP_INSTANTIATE(BFloat16)
WARP_INSTANTIATE(float)
WARP_INSTANTIATE(double)

template Status ForEach(const Device&, int64_t, const LocateWindows<float>&);
template Status ForEach(const Device&, int64_t, const LocateWindows<double>&);
template Status ForEach(const Device&, int64_t, const Cast<Half, float>&);
template Status ForEach(const Device&, int64_t, const Cast<float, Half>&);
template Status ForEach(const Device&, int64_t, const Cast<BFloat16, float>&);
template Status ForEach(const Device&, int64_t, const Cast<float, BFloat16>&);

}  // namespace warp_ops::cuda
