// The sampling family's tuning constants. They change speed, and results by rounding at most.
#ifndef CC_OPS_SAMPLING_TUNING_H_
#define CC_OPS_SAMPLING_TUNING_H_

#include <cstdint>

namespace warp_ops::cpu {

// Up to this many NHWC channels, two adjacent pixels fit a vector, and vectors run across points. With more
// they run across the channels.
constexpr int kPairChannels = 4;

// How far ahead of a warp's reads its image is swept into the L2 cache: several rows of a large frame.
constexpr int64_t kImageLeadBytes = 128 << 10;

// Splat takes every fourth point in turn, so that a load does not wait for a store that overlaps it in part.
constexpr int kSplatSpacing = 4;

// Splat clears this many sums ahead of its points: enough to repay a call, and few enough to stay in the
// cache.
constexpr int64_t kClearedAtOnce = 16384;

// Sample of any type sums this many channels of a block of points at a time, which stay in the first cache.
constexpr int64_t kAnyChannels = 32;

// Transposing NCHW images in slabs repays itself from these sizes on. A slab is 16 channels wide, so fewer
// waste too much of it, and sparse points read too little of what is transposed.
constexpr int64_t kSlabMinChannels = 12, kSlabMinPoints = 64, kSlabMaxPixelsPerPoint = 16;

// The most pixels and points of a regular grid whose slab stays in the last cache.
constexpr int64_t kSlabMaxGrid = 1 << 19;

// The pixels that are transposed together, so that their part of the slab stays in the first cache.
constexpr int64_t kSlabRun = 256;

}  // namespace warp_ops::cpu

namespace warp_ops::cuda {

// Images are prefetched this many times less far ahead than coordinates, as a block's share of them is
// larger.
constexpr int kImageLeadDivisor = 4;

// Pixels of up to this many bytes that fill no vector are sampled as flat. Larger ones fill a group of lanes
// well enough.
constexpr int kMostFlatBytes = 128;

// Listing a point in the bins of its pixels costs as much as adding this many channels atomically.
constexpr int kChannelsForBins = 11;

// The longest bin. Denser points would need more scratch memory than the values themselves.
constexpr int kMaxBinCapacity = 80;

// For few channels, a thread of Splat holds this many points of up to this many channels in registers.
constexpr int kThreadPoints = 4, kTileChannels = 4;

// Linear splats in 2-D have registers for this many, and so list the points once for all of them.
constexpr int kImageTileChannels = 8;

// The box of pixels that a tile of points may reach in shared memory, in 2-D and in 3-D. It leaves room for a
// tile that is rotated, sheared or rough, and for three or four blocks on a multiprocessor. Deterministic
// sums are wider than list heads, so their box is smaller.
constexpr int kBoxCells[] = {3840, 5120}, kExactBoxPixels[] = {2304, 4096};

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SAMPLING_TUNING_H_
