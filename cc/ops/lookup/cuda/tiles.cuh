// The lookup on tensor cores. A block takes a tile of 8 x 8 pixels, of `a` or of a level of `b`, and lists
// the pixels of the other tensor that meet any of them. Neighbours have nearly the same window, so that list
// is short, and the tile times the list is a dense matrix product:
//
//   a tile of `a`          its list: the box around its 64 windows in `b`
//   o o o o o o o o        . . . . . . . . . . . . . . . . .
//   o o o o o o o o   ->   . . . . . . . . . . . . . . . . .     (8 + 9) x (8 + 9) pixels
//   :             :        :                               :     for a constant flow
//   o o o o o o o o        . . . . . . . . . . . . . . . . .     and a radius of 4
//
// Where a rough flow makes the box larger than the windows together, the list is those windows, one by one.
#ifndef CC_OPS_LOOKUP_CUDA_TILES_CUH_
#define CC_OPS_LOOKUP_CUDA_TILES_CUH_

#include "cc/common/cuda/tensor_cores.cuh"
#include "cc/ops/lookup/blend.h"
#include "cc/ops/lookup/tuning.h"

namespace warp_ops::cuda {

inline constexpr int kWarps = kThreads / 32;
inline constexpr int kTileSide = 8, kTilePixels = kTileSide * kTileSide;

// Whether the tiles' kernels can run on this GPU, for pixels of whole 16-byte pieces.
bool HasTiles(const Device& device, const LookupParams& p);

// The most shared memory that one of them takes.
int TileBytes(const LookupParams& p);

// The feature maps of LookupGrad, and their gradients.
template <class T>
struct Features {
  const T* a;
  Pyramid<const T> b;
  T* to_a;
  Pyramid<T> to_b;
};

// The scratch memory of SumTiles, and how its blocks divide the work. The gather's go first, and then the
// scatter's from the coarsest level on, so that the shortest are last.
struct SumPlan {
  int64_t gather_end, end;
  struct Level {
    int64_t begin,
        joined_end;  // Of its blocks, and of its packs among those of all levels with several parts.
    int parts;
    float* partial;  // [parts][the level], or null for one part.
  } levels[kMaxLookupLevels];
  int halves;   // Of the tiles in one batch element of `a`, each of 4 x 8 pixels.
  int4* reach;  // [batch][level][half]: the box around a half's windows.

  SumPlan(const LookupParams& p, Scratch& scratch);
};

// Whether SumTiles takes one TF32 product. The wide windows must then hold their weights times kTf32Nudge.
template <class T>
bool SumsInTf32(const Device& device) {
  return sizeof(T) == 2 || device.tf32;
}

// These take tensors that are aligned to 16 bytes.
template <class T>
Status DotTiles(const Device&, const WideWindows<T>&, const T* a, const Pyramid<const T>& b);
template <class T>
Status SumTiles(const Device&, const WideWindows<T>&, const SumPlan&, const Features<T>&);

WARP_INLINE int64_t TileCount(const int (&size)[2]) {
  return CeilDiv(size[0], kTileSide) * CeilDiv(size[1], kTileSide);
}

// Pixel i of a tile is in its row i / 8 and its column i % 8.
struct Tile {
  int64_t item;
  int y, x, height, width;  // The last two are the image's.

  WARP_DEVICE Tile(const int (&size)[2], uint32_t index) : height(size[0]), width(size[1]) {
    const uint32_t across = (width + kTileSide - 1) / kTileSide, down = (height + kTileSide - 1) / kTileSide;
    x = index % across * kTileSide;
    y = index / across % down * kTileSide;
    item = index / across / down;
  }

  WARP_DEVICE bool Has(unsigned i) const { return y + i / kTileSide < height && x + i % kTileSide < width; }

  // Its index in the batch, if it exists.
  WARP_DEVICE int64_t Pixel(unsigned i) const {
    return (item * height + y + i / kTileSide) * width + x + i % kTileSide;
  }
};

// The origins of a tile's windows in one level, in shared memory. A pixel that does not exist is absent.
using TileOrigins = Origin[kTilePixels];

#if __CUDA_ARCH__ >= 800

// Starts to copy kBytes from global to shared memory, or to write zeros if they are not `wanted`.
template <int kBytes>
WARP_DEVICE void CopyAsync(void* to, const void* from, bool wanted) {
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(to));
  if constexpr (kBytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                 "r"(wanted ? 16 : 0));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(address), "l"(from),
                 "r"(wanted ? 4 : 0));
  }
}

// Waits for the copies of the whole block.
WARP_DEVICE void AwaitCopies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

// The block fills these for every level, and must then synchronise.
WARP_DEVICE void ReadOrigins(const LookupParams& p, const Origin* origins, const Tile& tile,
                             TileOrigins* held) {
  const int i = threadIdx.x % kTilePixels;
  for (int level = threadIdx.x / kTilePixels; level < p.levels; level += kThreads / kTilePixels)
    held[level][i] = tile.Has(i) ? origins[tile.Pixel(i) * p.levels + level] : Origin{kAbsent, kAbsent};
}

// The top, left, bottom and right of the windows of a CUDA warp's lanes, within an image. It is empty if all
// are absent.
WARP_DEVICE int4 BoxAround(Origin origin, int side, const int (&size)[2]) {
  const bool present = origin.y != kAbsent;
  return {__reduce_min_sync(kAllLanes, present ? Max(origin.y, 0) : size[0]),
          __reduce_min_sync(kAllLanes, present ? Max(origin.x, 0) : size[1]),
          __reduce_max_sync(kAllLanes, present ? Min(origin.y + side, size[0]) : 0),
          __reduce_max_sync(kAllLanes, present ? Min(origin.x + side, size[1]) : 0)};
}

// A pixel of `b` in the list of a tile of `a`.
struct Entry {
  int y, x;   // The former is far from every window if the pixel is outside, or beyond the list.
  int owner;  // The only pixel of the tile that it pairs with, or -1 for any.

  static constexpr int kNowhere = 2 * kMaxAxis;

  // Its index in an image of some width, or -1.
  WARP_DEVICE int Pixel(int width) const { return y == kNowhere ? -1 : y * width + x; }

  // Where it lies in the wide window of the tile's pixel i, or -1.
  WARP_DEVICE int Slot(int i, Origin window, unsigned side) const {
    const unsigned row = y - static_cast<unsigned>(window.y), column = x - static_cast<unsigned>(window.x);
    return (row < side) & (column < side) & ((owner < 0) | (owner == i))
               ? static_cast<int>(row * side + column)
               : -1;
  }
};

// The list of a tile of `a` in one level of `b`.
class TileList {
 public:
  TileList() = default;

  // The whole CUDA warp must call it.
  WARP_DEVICE TileList(const LookupParams& p, const TileOrigins& origins, int level) {
    const int side = p.side(), lane = threadIdx.x % 32;
    const int4 upper = BoxAround(origins[lane], side, p.target[level]),
               lower = BoxAround(origins[32 + lane], side, p.target[level]);
    corner_ = {Min(upper.x, lower.x), Min(upper.y, lower.y)};
    const int height = Max(Max(upper.z, lower.z) - corner_.y, 0),
              width = Max(Max(upper.w, lower.w) - corner_.x, 0);
    count = Min(height * width, kTilePixels * side * side);
    width_ = count < height * width ? 0 : width;
  }

  WARP_DEVICE Entry At(const LookupParams& p, const TileOrigins& origins, int level, unsigned index) const {
    if (index >= count) return {Entry::kNowhere, 0, -1};
    if (width_ > 0)
      return {corner_.y + static_cast<int>(index / width_), corner_.x + static_cast<int>(index % width_), -1};
    const unsigned side = p.side(), row = index / side, owner = row / side;
    const unsigned y = origins[owner].y + row % side, x = origins[owner].x + index % side;
    const bool inside = y < p.target[level][0] && x < p.target[level][1];
    return {inside ? static_cast<int>(y) : Entry::kNowhere, static_cast<int>(x), static_cast<int>(owner)};
  }

  int count = 0;

 private:
  Origin corner_;
  unsigned width_;  // Of the box, or 0 for a list of windows.
};

#endif  // __CUDA_ARCH__ >= 800

}  // namespace warp_ops::cuda

#endif  // CC_OPS_LOOKUP_CUDA_TILES_CUH_
