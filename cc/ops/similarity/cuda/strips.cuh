// A window of 3 x 3 shares too little with its neighbours to repay shared memory and its barriers. A thread
// takes a short strip of one column. It filters each row that the strip needs straight from the cache, and
// then filters those rows in its registers.
#ifndef CC_OPS_SIMILARITY_CUDA_STRIPS_CUH_
#define CC_OPS_SIMILARITY_CUDA_STRIPS_CUH_

#include "cc/ops/similarity/cuda/global.cuh"

namespace warp_ops::cuda {

struct Strips {
  static constexpr int kRows = kRunsInStrip * kRun;

  Divider channels, width, strips;
  int64_t count;

  explicit Strips(const Filter& f)
      : channels(f.channels),
        width(f.axis[2].out),
        strips(CeilDiv(f.axis[0].out, kRows)),
        count(f.items * strips.divisor() * f.axis[2].out * f.channels) {}

  static bool Fit(const Filter& f) {
    return f.axis[0].taps == 3 && f.axis[2].taps == 3 && f.axis[1].taps == 1 && f.axis[1].in == 1 &&
           f.ends != Ends::kHeld && Strips(f).count <= INT32_MAX;
  }
};

template <class Kind, class Source, class Sink>
__global__ void __launch_bounds__(kThreads, kStripBlocks)
    StripKernel(WARP_PARAM Filter f, WARP_PARAM Strips all, const float* weights, const Source given,
                WARP_PARAM Sink sink) {
  using State = Fields<float, Kind::kFields>;
  if (ThreadIndex() >= all.count) return;
  uint32_t item = static_cast<uint32_t>(ThreadIndex());
  const int c = all.channels.Split(item), x = all.width.Split(item),
            top = all.strips.Split(item) * Strips::kRows;
  const Source source = OfItem(f, given, item);

  Tap columns[3], rows[Strips::kRows + 2];
  float along[3], down[3];
#pragma unroll
  for (int k = 0; k < 3; ++k) {
    columns[k] = Tap::On(f, 2, x - f.axis[2].before + k) + Tap{c, c, 1};
    along[k] = Weights<float>(f, 2, weights)[k], down[k] = Weights<float>(f, 0, weights)[k];
  }
#pragma unroll
  for (int j = 0; j < Strips::kRows + 2; ++j) rows[j] = Tap::On(f, 0, top - f.axis[0].before + j);

  State filtered[Strips::kRows + 2], results[kRunsInStrip][kRun];
#pragma unroll
  for (int j = 0; j < Strips::kRows + 2; ++j) {
    State one[1];
    SumRun<Kind, 3>(3, along, [&](int k) { return ReadTap(source, rows[j] + columns[k]); }, one);
    filtered[j] = one[0];
  }
#pragma unroll
  for (int run = 0; run < kRunsInStrip; ++run)
    SumRun<Kind, 3>(3, down, [&](int j) { return filtered[run * kRun + j]; }, results[run]);
  WriteRun<Kind, Strips::kRows>(f, sink, item, top, 0, x, c,
                                [&](int r) { return results[r / kRun][r % kRun]; });
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SIMILARITY_CUDA_STRIPS_CUH_
