// The deformable convolution's tuning constants. They change speed and memory, and results by rounding at
// most.
#ifndef CC_OPS_DEFORM_TUNING_H_
#define CC_OPS_DEFORM_TUNING_H_

#include <cstdint>

namespace warp_ops {

// The columns that the plain method holds at once for the kernel's gradient, unless those of one batch
// element are more.
constexpr int64_t kChunkBytes = 256 << 20;

// The columns that the plain method's forward pass holds at once. They can stay in the last cache.
constexpr int64_t kForwardChunkBytes = 16 << 20;

// The pixels whose share of the kernel's gradient a plain product adds in one sum. Their rows stay in the
// cache.
constexpr int kPlainPartPixels = 1024;

}  // namespace warp_ops

namespace warp_ops::cpu {

// The rows of a product that share their loads of its right factor. With four vectors each they fill AVX2.
constexpr int kProductRows = 3;

}  // namespace warp_ops::cpu

namespace warp_ops::cuda {

// The kernel's gradient is cut into parts until there are this many CUDA warps, which fill a large GPU once.
// A part has these many tiles of 32 pixels: enough to repay writing it, and few enough for float32.
constexpr int64_t kWantedWarps = 2048, kLeastPartTiles = 4, kMostPartTiles = 64;

// The blocks that a multiprocessor must hold. With more, a thread's 64 sums would spill.
constexpr int kDeformBlocks = 2;

}  // namespace warp_ops::cuda

#endif  // CC_OPS_DEFORM_TUNING_H_
