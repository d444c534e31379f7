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

// A lane that samples flat pixels locates this many points, and has the loads of a few rounds of each in
// flight. Of the two counts of rounds, the one that repeats fewer channels is taken.
constexpr int kFlatPoints = 2, kFewFlatRounds = 3, kManyFlatRounds = 5;

// The points of a thread that reads rows of K taps. Either way it has 16 taps in flight.
template <int K>
constexpr int kRowPoints = K == 2 ? 4 : 1;

// Listing a point in the bins of its pixels costs as much as adding this many channels atomically.
constexpr int kChannelsForBins = 11;

// The longest bin. Denser points would need more scratch memory than the values themselves.
constexpr int kMaxBinCapacity = 80;

// The channels that a lane sums from a bin at once, and the sums that a thread rounds at once after a bin has
// overflowed. Both hide the latency of their loads.
constexpr int kBinChannelsInFlight = 8, kFinishLoads = 4;

// For few channels, a thread of Splat holds this many points of up to this many channels in registers.
constexpr int kThreadPoints = 4, kTileChannels = 4;

// Linear splats in 2-D have registers for this many, and so list the points once for all of them.
constexpr int kImageTileChannels = 8;

// The box of pixels that a tile of points may reach in shared memory, in 2-D and in 3-D. It leaves room for a
// tile that is rotated, sheared or rough, and for three or four blocks on a multiprocessor. Deterministic
// sums are wider than list heads, so their box is smaller.
constexpr int kBoxCells[] = {3840, 5120}, kExactBoxPixels[] = {2304, 4096};

// A flow that converges has a small box and long lists, so the points of a box of at most this many pixels
// are spread over this many copies of it.
constexpr int kTinyBox = 24, kTinyBoxCopies = 8, kSmallBox = 96, kSmallBoxCopies = 2;

// The blocks of each kernel that a multiprocessor must hold, which bounds a thread's registers. More taps,
// axes or channels need more registers, and so get fewer blocks.
constexpr int kFlatBlocks = 4, kRowBlocks = 4, kBinBlocks = 4;
template <int kTaps>
constexpr int kSampleBlocks = kTaps <= 8    ? 4
                              : kTaps <= 16 ? 2
                                            : 1;
template <int kTaps>
constexpr int kExactBlocks = kTaps == 4 ? 4 : 3;
template <int R, int C>
constexpr int kCellBlocks = C > 6              ? 2
                            : R == 2 && C <= 4 ? 4
                                               : 3;
template <int C>
constexpr int kCubicCellBlocks = C < 4 ? 3 : 2;

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SAMPLING_TUNING_H_
