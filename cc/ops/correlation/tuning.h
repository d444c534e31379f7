// The correlation family's tuning constants. They change speed, and results by rounding at most.
#ifndef CC_OPS_CORRELATION_TUNING_H_
#define CC_OPS_CORRELATION_TUNING_H_

#include <cstdint>

namespace warp_ops::cpu {

// The columns of a row that are worked on together when vectors run along it, so that the rows of a window
// stay in the L2 cache.
constexpr int kStrip = 256;

// A tile of rows by displacements, whose 27 sums and shared loads just fit the 32 registers of AVX-512.
constexpr int kTileRows = 3, kTileShifts = 9;

// The sums of each row that wait in the first cache to be transposed into an NHWC volume.
constexpr int kSumsAtOnce = 2048;

// The columns whose part of the volume stays in the first cache while vectors across channels fill it.
constexpr int kDotColumns = 32;

// How many pixels ahead the gradients prefetch the volume, in NHWC and in NCHW. A row of planes does little
// with each weight, so it needs the longer lead.
constexpr int kLeadPixels = 16, kPlaneLeadPixels = 64;

}  // namespace warp_ops::cpu

namespace warp_ops::cuda {

// A block covers this tile of a sub-grid, and each of its eight CUDA warps 8 x kWarpRows pixels. Two rows
// share their loads of the other image, and more would spill the sums from registers.
constexpr int kWarpRows = 2, kTileRows = 4, kTileColumns = 32;

// The 16-byte pieces of each pixel's channels that a block holds in shared memory. WindowDot keeps two stages
// of them, so its stages are half as deep.
constexpr int kDotPieces = 4, kSumPieces = 8;

// WindowDot's blocks are long, so it prefetches this many times fewer of them ahead than sampling does.
constexpr int kFeatureLeadDivisor = 3;

// The displacements along x that a lane has in flight for a volume: a whole row of the usual radius of 1.
constexpr int kVolumeColumns = 3;

// The blocks of each kernel that a multiprocessor must hold, which bounds a thread's registers. WindowDot
// keeps its tiles of sums in them.
constexpr int kVolumeBlocks = 4, kSumBlocks = 2;
template <int kTilesOfSums>
constexpr int kDotBlocks = kTilesOfSums > 9 ? 1 : 2;

}  // namespace warp_ops::cuda

#endif  // CC_OPS_CORRELATION_TUNING_H_
