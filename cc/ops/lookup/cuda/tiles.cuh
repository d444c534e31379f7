// The lookup on tensor cores. A block takes a tile of 4 x 8 pixels, of `a` or of a level of `b`, and lists
// the pixels of the other tensor that meet any of them. Neighbours have nearly the same window, so that list
// is short, and the tile times the list is a dense matrix product:
//
//   a tile of `a`          its list: the box around its 32 windows in `b`
//   o o o o o o o o        . . . . . . . . . . . . . . . . .
//   o o o o o o o o   ->   . . . . . . . . . . . . . . . . .     (4 + 9) x (8 + 9) pixels
//   o o o o o o o o        :                               :     for a constant flow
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

// Whether the tiles' kernels can run on this GPU, for pixels of whole 16-byte pieces.
bool HasTiles(const Device& device, const LookupParams& p);

// These take tensors that are aligned to 16 bytes.
template <class T>
Status DotTiles(const Device&, const WideWindows<T>&, const T* a, const Pyramid<const T>& b);
template <class T>
Status GatherTiles(const Device&, const WideWindows<T>&, const Pyramid<const T>& b, T* a);

// The scratch memory of ScatterTiles, and how its blocks divide the levels.
struct ScatterPlan {
  struct Level {
    int64_t end;  // Of the blocks of this level and the coarser ones, which go first as they take longest.
    int parts;
    float* partial;  // [parts][the level], or null for one part.
  } levels[kMaxLookupLevels];
  int64_t runs;  // Of 32 consecutive pixels, in one batch element of `a`.
  int4* reach;   // [batch][level][run]: the box around a run's windows.

  ScatterPlan(const LookupParams& p, Scratch& scratch);
};

template <class T>
Status ScatterTiles(const Device&, const WideWindows<T>&, const ScatterPlan&, const T* a,
                    const Pyramid<T>& b);

WARP_INLINE int64_t TileCount(const int (&size)[2]) {
  return int64_t{(size[0] + 3) / 4} * ((size[1] + 7) / 8);
}

// Pixel i of a tile is in its row i / 8 and its column i % 8.
struct Tile {
  int64_t item;
  int y, x, height, width;  // The last two are the image's.

  WARP_DEVICE Tile(const int (&size)[2], uint32_t index) : height(size[0]), width(size[1]) {
    const uint32_t across = (width + 7) / 8, down = (height + 3) / 4;
    x = index % across * 8;
    y = index / across % down * 4;
    item = index / across / down;
  }

  WARP_DEVICE bool Has(int i) const { return y + i / 8 < height && x + i % 8 < width; }

  // Its index in the batch, or that of the nearest pixel that exists.
  WARP_DEVICE int64_t Pixel(int i) const {
    return (item * height + Min(y + i / 8, height - 1)) * width + Min(x + i % 8, width - 1);
  }
};

#if __CUDA_ARCH__ >= 800

// The top, left, bottom and right of the windows of a CUDA warp's lanes, within an image. It is empty if all
// are absent.
WARP_DEVICE int4 BoxAround(Origin origin, int side, const int (&size)[2]) {
  const bool present = origin.y != kAbsent;
  return {__reduce_min_sync(kAllLanes, present ? Max(origin.y, 0) : size[0]),
          __reduce_min_sync(kAllLanes, present ? Max(origin.x, 0) : size[1]),
          __reduce_max_sync(kAllLanes, present ? Min(origin.y + side, size[0]) : 0),
          __reduce_max_sync(kAllLanes, present ? Min(origin.x + side, size[1]) : 0)};
}

// The list of a tile of `a` in one level of `b`. Every lane of a CUDA warp must call its functions.
class TileList {
 public:
  struct Entry {
    int y, x;
    int pixel;  // In its image, or -1 if it is outside or beyond the list.
    int owner;  // The only pixel of the tile that it pairs with, or -1 for any.
  };

  WARP_DEVICE TileList(const LookupParams& p, const Origin* origins, const Tile& tile, int level)
      : size_(p.target[level]), side_(p.side()) {
    const int lane = threadIdx.x % 32;
    origin = tile.Has(lane) ? origins[tile.Pixel(lane) * p.levels + level] : Origin{kAbsent, kAbsent};
    const int4 box = BoxAround(origin, side_, size_);
    corner_ = {box.x, box.y};
    const int area = Max(box.z - box.x, 0) * Max(box.w - box.y, 0);
    const unsigned present = __ballot_sync(kAllLanes, origin.y != kAbsent);
    const int windows = __popc(present) * side_ * side_;
    apart_ = area > windows;
    count = Min(area, windows);
    if (apart_) owner_ = __fns(present, 0, lane + 1);
    width_ = apart_ ? side_ : Max(box.w - box.y, 1);
  }

  WARP_DEVICE Entry operator[](int index) const {
    const unsigned listed = Min(index, count - 1), row = listed / width_;
    Entry entry{corner_.y + static_cast<int>(row), corner_.x + static_cast<int>(listed - row * width_), 0,
                -1};
    if (apart_) {
      const int window = row / side_;
      entry.owner = __shfl_sync(kAllLanes, owner_, window);
      entry.y += __shfl_sync(kAllLanes, origin.y, entry.owner) - corner_.y - window * side_;
      entry.x += __shfl_sync(kAllLanes, origin.x, entry.owner) - corner_.x;
    }
    const bool inside = index < count && static_cast<unsigned>(entry.y) < size_[0] &&
                        static_cast<unsigned>(entry.x) < size_[1];
    entry.pixel = inside ? entry.y * size_[1] + entry.x : -1;
    return entry;
  }

  // The origin of the tile's pixel i.
  WARP_DEVICE Origin OriginOf(int i) const {
    return {__shfl_sync(kAllLanes, origin.y, i), __shfl_sync(kAllLanes, origin.x, i)};
  }

  // Where an entry lies in the wide window of the tile's pixel i, or -1.
  WARP_DEVICE int Slot(const Entry& entry, int i, Origin window) const {
    const unsigned y = entry.y - window.y, x = entry.x - window.x;
    return entry.pixel >= 0 && y < side_ && x < side_ && (entry.owner < 0 || entry.owner == i)
               ? static_cast<int>(y * side_ + x)
               : -1;
  }

  Origin origin;  // Of this lane's pixel.
  int count;

 private:
  const int (&size_)[2];
  int side_, width_;
  int owner_ = 0;  // In lane i, the pixel whose window is the i-th of a list of windows.
  Origin corner_;
  bool apart_;
};

#endif  // __CUDA_ARCH__ >= 800

}  // namespace warp_ops::cuda

#endif  // CC_OPS_LOOKUP_CUDA_TILES_CUH_
