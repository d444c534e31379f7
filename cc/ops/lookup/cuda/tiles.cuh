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
#include "cc/ops/lookup/cuda/rounds.cuh"

namespace warp_ops::cuda {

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
Status SumTiles(const Device&, const WideWindows<T>&, const SumPlan&, const Features<T>&, Round);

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

// The frames of a tile's windows in one level, in shared memory. A pixel that does not exist is absent.
using TileFrames = Frame[kTilePixels];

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
WARP_DEVICE void ReadFrames(const LookupParams& p, const Frame* frames, const Tile& tile, TileFrames* held) {
  const int i = threadIdx.x % kTilePixels;
  for (int level = threadIdx.x / kTilePixels; level < p.levels; level += kThreads / kTilePixels)
    held[level][i] = tile.Has(i) ? frames[tile.Pixel(i) * p.levels + level] : Frame{};
}

// The top, left, bottom and right of the windows of a CUDA warp's lanes, within an image. It is empty if all
// are absent.
WARP_DEVICE int4 BoxAround(const Frame& frame, const int (&size)[2]) {
  const bool present = !frame.absent();
  return {__reduce_min_sync(kAllLanes, present ? Max(frame.y, 0) : size[0]),
          __reduce_min_sync(kAllLanes, present ? Max(frame.x, 0) : size[1]),
          __reduce_max_sync(kAllLanes, present ? Min(frame.y + frame.height, size[0]) : 0),
          __reduce_max_sync(kAllLanes, present ? Min(frame.x + frame.width, size[1]) : 0)};
}

// A pixel of `b` in the list of a tile of `a`.
struct Entry {
  int y, x;   // The former is far from every window if the pixel is outside, or beyond the list.
  int owner;  // The only pixel of the tile that it pairs with, or -1 for any.

  static constexpr int kNowhere = 2 * kMaxAxis;

  // Its index in an image of some width, or -1.
  WARP_DEVICE int Pixel(int width) const { return y == kNowhere ? -1 : y * width + x; }

  // Whether it lies in the wide window of the tile's pixel i.
  WARP_DEVICE bool Pairs(int i, const Frame& window) const {
    return window.Has(Row(window), Column(window)) & ((owner < 0) | (owner == i));
  }

  // Its place in that window, if it does.
  WARP_DEVICE unsigned Slot(const Frame& window, unsigned pitch) const {
    return Row(window) * pitch + Column(window);
  }

  WARP_DEVICE unsigned Row(const Frame& window) const { return y - static_cast<unsigned>(window.y); }
  WARP_DEVICE unsigned Column(const Frame& window) const { return x - static_cast<unsigned>(window.x); }
};

// The list of a tile of `a` in one level of `b`.
class TileList {
 public:
  TileList() = default;

  // The whole CUDA warp must call it.
  WARP_DEVICE TileList(const LookupParams& p, const TileFrames& frames, int level) {
    const Frame first = frames[threadIdx.x % 32], second = frames[32 + threadIdx.x % 32];
    const int4 upper = BoxAround(first, p.target[level]), lower = BoxAround(second, p.target[level]);
    const int side =
        __reduce_max_sync(kAllLanes, Max(Max(first.height, first.width), Max(second.height, second.width)));
    top_ = Min(upper.x, lower.x), left_ = Min(upper.y, lower.y);
    const int height = Max(Max(upper.z, lower.z) - top_, 0), width = Max(Max(upper.w, lower.w) - left_, 0);
    count = Min(height * width, kTilePixels * side * side);
    width_ = count < height * width ? -side : width;
  }

  WARP_DEVICE Entry At(const LookupParams& p, const TileFrames& frames, int level, unsigned index) const {
    if (index >= count) return {Entry::kNowhere, 0, -1};
    if (width_ > 0)
      return {top_ + static_cast<int>(index / width_), left_ + static_cast<int>(index % width_), -1};
    const unsigned side = -width_, row = index / side, owner = row / side;
    const unsigned y = frames[owner].y + row % side, x = frames[owner].x + index % side;
    const bool inside = y < p.target[level][0] && x < p.target[level][1];
    return {inside ? static_cast<int>(y) : Entry::kNowhere, static_cast<int>(x), static_cast<int>(owner)};
  }

  int count = 0;

 private:
  int top_, left_;
  int width_;  // Of the box, or for a list of windows minus the side of the largest.
};

#endif  // __CUDA_ARCH__ >= 800

}  // namespace warp_ops::cuda

#endif  // CC_OPS_LOOKUP_CUDA_TILES_CUH_
