// What the kernels share whose threads walk down a strip of rows, with the last few rows in their registers.
#ifndef CC_OPS_SIMILARITY_CUDA_WALKS_CUH_
#define CC_OPS_SIMILARITY_CUDA_WALKS_CUH_

#include "cc/ops/similarity/lanes.h"

namespace warp_ops::cuda {

// The rows of a strip. Each strip takes `border` steps beyond its rows, so long ones waste less, but they may
// leave some of the GPU idle. `abreast` blocks cover one strip of all images, and a multiprocessor is busy
// with `enough`.
inline int RowsOfStrip(int height, int border, double abreast, int enough) {
  const int processors = Query(cudaDevAttrMultiProcessorCount);
  int best = 1;
  double least = INFINITY;
  for (int rows = Min(height, kMostWalkedRows); rows > 0; --rows) {
    const double turns = std::ceil(std::ceil(abreast * CeilDiv(height, rows)) / processors),
                 cost = Max<double>(turns, enough) * (rows + border);
    if (cost < least) least = cost, best = rows;
  }
  return best;
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SIMILARITY_CUDA_WALKS_CUH_
