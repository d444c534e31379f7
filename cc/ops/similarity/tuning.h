// The similarity family's tuning constants. They change speed, and results by rounding at most.
#ifndef CC_OPS_SIMILARITY_TUNING_H_
#define CC_OPS_SIMILARITY_TUNING_H_

#include <cstdint>

namespace warp_ops {

// The adjacent windows that are summed together. No more fit the narrowest window, as they share a pivot.
constexpr int kRun = 3;

// A float32 sum of this many terms is right to about 1e-6. Longer windows are summed in such pieces.
constexpr int kTapsInPiece = 128;

// Beyond this, the border of a tile outweighs the tile.
constexpr int kMostTapsInTile = 129;

// The elements that one step copies, before and after the passes. It pays for the step's divisions.
constexpr int64_t kElementsInStep = 512;

}  // namespace warp_ops

namespace warp_ops::cpu {

// A tile's elements along a row, and its rows along each other axis, by the number of those other axes. The
// states of the usual windows then fit a core's second cache.
constexpr int64_t kTileWidth[] = {4096, 384, 64};
constexpr int64_t kTileRows[] = {1, 48, 24};

// A tile's rows are too short for the processor to see a stream in them, so each asks for one that far below.
constexpr int kRowsAhead = 2;

// A tile takes this many channels at most, which leaves it some pixels to share its border.
constexpr int64_t kTileChannels = 64;

// Passes are faster than a tile that needs more memory than this, or reads more rows for each of its own.
constexpr int64_t kMostTileBytes = 8 << 20;
constexpr int64_t kMostRowsForEach = 16;

// A tile of the census, whose grey values fit the first cache.
constexpr int kCensusRows = 16, kCensusColumns = 128;

}  // namespace warp_ops::cpu

namespace warp_ops::cuda {

// The run of a kernel that knows its window's width. It reads fewer elements for each output than kRun does,
// and a longer one would not fit a thread's registers.
constexpr int kLongRun = 5;

// The runs of a strip, which share two of their rows, and the blocks of strips that a multiprocessor must
// hold.
constexpr int kRunsInStrip = 2, kStripBlocks = 3;

// The blocks of a measure's walk that a multiprocessor must hold, and the rows of the longest strip of any
// walk.
constexpr int kWalkBlocks = 3, kMostWalkedRows = 96;

// A block of the walk for a measure takes whole pixels of up to this many channels, and cuts
// longer ones into pieces of half that. Its two outer pixels give no results.
constexpr int kWalkedChannels = 32;

// The most threads of a tile. Two such blocks leave a thread 80 registers.
constexpr int kTileThreads = 384;
constexpr int kThreadsOfTile[] = {256, 256, kTileThreads};  // By the number of filtered axes less one.

// The shared memory of a tile, by the number of filtered axes less one. Three tiles of an image fit an H100's
// multiprocessor, and hide one another's barriers. A volume's tile has a border on two axes, so it takes half
// of that memory.
constexpr int kTileBytes[] = {48 << 10, 72 << 10, 110 << 10};

// A tile has at most this many states, even if they are small.
constexpr int kTileStates[] = {4096, 8192, 12288};

// What a tile costs, in units of one run of windows in shared memory: each element
// that it reads from global memory, and the tile's own set-up and barriers.
constexpr double kReadCost = 0.03, kTileCost = 150;

// Passes are faster than tiles that cost this many runs for each run of outputs.
constexpr double kMostTileCost = 60;
// With fewer outputs than this, launches take the time, and tiles need only one.
constexpr int64_t kFewOutputs = 1 << 14;

// A block of the census's walk has a CUDA warp for each of a multiprocessor's schedulers, and this many
// blocks keep those busy.
constexpr int kCensusWalkers = 4, kCensusBlocks = 6;

// With fewer pixels, the strips of that walk are so short that tiles are faster.
constexpr int64_t kLeastWalkedPixels = 1 << 18;

// A tile of the census is a CUDA warp wide. A thread takes several rows, which share their loads.
constexpr int kCensusColumns = 32, kCensusRowsEach = 2;

// The census stages a patch in pieces of this side, so that any patch fits shared memory.
constexpr int kCensusPiece = 11;

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SIMILARITY_TUNING_H_
