// How kernels share the cells of a grid among blocks and threads, and a cell's channels among lanes.
//
// `I` is the type of offsets within one batch element. These kernels are limited by
// instructions as much as by memory, and 64-bit offsets nearly double their count.
#ifndef CC_COMMON_CUDA_TILING_CUH_
#define CC_COMMON_CUDA_TILING_CUH_

#include "cc/common/cuda/launch.cuh"
#include "cc/common/sampler.h"

namespace warp_ops::cuda {

// A block's threads as a box, and how many such boxes it steps through.
struct TileShape {
  int log_threads, log_width, log_depth, steps;
  bool across;               // Whether the steps go along x rather than y.
  bool spans_items = false;  // Whether threads that a small grid leaves over take further batch elements.
};

// Cuts each batch element's [depth, height, width] grid into compact tiles, so that neighbours share cache
// lines.
template <class I>
class Tiling {
 public:
  // The cells of one thread. The one of step i is at `position + i * advance`.
  struct Cells {
    int64_t item;
    I first;
    int position[3], room;
  };

  Tiling(int64_t batch, const int64_t (&grid)[3], const TileShape& shape) : batch_(batch) {
    log_[0] = Min(shape.log_depth, CeilLog2(grid[0]));
    log_[1] =
        Clamp(shape.log_threads - log_[0] - Min(shape.log_width, CeilLog2(grid[2])), 0, CeilLog2(grid[1]));
    log_[2] = shape.log_threads - log_[0] - log_[1];
    log_items_ = kMaySpanItems && shape.spans_items ? Max(log_[2] - CeilLog2(grid[2]), 0) : 0;
    log_[2] -= log_items_;
    count_ = CeilDiv(batch, int64_t{1} << log_items_);
    const auto fits = [&](int axis) { return grid[axis] >= shape.steps << log_[axis]; };
    across_ = fits(2) && (shape.across || !fits(1));
    stride_ = 1 << log_[across_ ? 2 : 1];
    step_ = static_cast<I>(across_ ? stride_ : stride_ * grid[2]);
    for (int axis = 0; axis < 3; ++axis) {
      const bool stepped = axis == (across_ ? 2 : 1);
      grid_[axis] = static_cast<I>(grid[axis]);
      span_[axis] = (stepped ? shape.steps : 1) << log_[axis];
      advance[axis] = stepped ? stride_ : 0;
      tiles_[axis] = Divider(CeilDiv(grid[axis], span_[axis]));
      count_ *= CeilDiv(grid[axis], span_[axis]);
    }
  }

  WARP_INLINE int64_t count() const { return count_; }

  WARP_DEVICE Cells Find(uint32_t tile, uint32_t thread) const {
    I at[3];
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      at[axis] = static_cast<I>(tiles_[axis].Split(tile)) * span_[axis] + (thread & ((1 << log_[axis]) - 1));
      thread >>= log_[axis];
    }
    const int64_t item = kMaySpanItems ? (int64_t{tile} << log_items_) + thread : tile;
    const bool exists = !kMaySpanItems || item < batch_;
    const bool inside = exists && at[0] < grid_[0] && at[1] < grid_[1] && at[2] < grid_[2];
    return {exists ? item : 0,
            (at[0] * grid_[1] + at[1]) * grid_[2] + at[2],
            {static_cast<int>(at[0]), static_cast<int>(at[1]), static_cast<int>(at[2])},
            inside ? static_cast<int>(Min<I>(across_ ? grid_[2] - at[2] : grid_[1] - at[1], INT32_MAX)) : 0};
  }

  WARP_DEVICE bool Has(const Cells& cells, int step) const { return step * stride_ < cells.room; }
  WARP_DEVICE I Index(const Cells& cells, int step) const { return cells.first + step * step_; }

  int advance[3];

 private:
  // The kernels with 32-bit offsets count on a block's keeping to one batch element.
  static constexpr bool kMaySpanItems = sizeof(I) == 8;
  int64_t batch_, count_;
  I grid_[3], step_;
  int log_[3], log_items_, span_[3], stride_;
  bool across_;
  Divider tiles_[3];
};

enum class Access {
  kVector,   // Each lane moves N adjacent, aligned channels at once.
  kRun,      // Each lane moves up to N adjacent channels one by one.
  kPixel,    // One lane holds a whole pixel of N adjacent channels.
  kPlanes,   // One lane holds a whole pixel of N planes.
  kStrided,  // Each lane moves up to N channels one by one, in any layout.
};

// The 2^log lanes that share one cell's channels.
template <Access kAccess, int N, class I>
struct Lanes {
  using Index = I;
  static constexpr int kCount = N;
  static constexpr bool kWholePixel = kAccess == Access::kPixel || kAccess == Access::kPlanes,
                        kVector = kAccess == Access::kVector;
  static constexpr bool kInterleaved = kAccess == Access::kPixel && N > 1;
  static constexpr bool kAdjacent = kVector || kAccess == Access::kRun;
  int channels, log_lanes;

  // Each lane takes about `chunks` chunks of N channels.
  explicit Lanes(const SampleParams& p, int chunks = 1) : channels(static_cast<int>(p.channels)) {
    const int most = CeilLog2(CeilDiv(channels, N));
    log_lanes = p.channels_first ? 0
                                 : Clamp(most - CeilLog2(chunks), Min(most, 2),
                                         kVector && channels % (8 * N) == 0 ? 3 : 5);
  }

  WARP_INLINE int log() const { return kWholePixel ? 0 : log_lanes; }
  WARP_DEVICE int lane() const { return threadIdx.x & ((1 << log()) - 1); }
  WARP_DEVICE uint32_t group() const { return threadIdx.x >> log(); }

  // The first channel of this lane's first chunk, and the step to its next.
  WARP_DEVICE int first() const { return kAdjacent ? lane() * N : lane(); }
  WARP_INLINE int step() const { return N << log(); }

  // The channels, and the idle places of the last round.
  int64_t covered() const { return CeilDiv(channels, step()) * step(); }

  template <class F>
  WARP_DEVICE void ForEachChunk(const F& f) const {
    if constexpr (kWholePixel) {
      f(0);
    } else {
#pragma unroll 1
      for (int c = first(); c < channels; c += step()) f(c);
    }
  }

  WARP_DEVICE bool Has(int c, int i) const {
    return kWholePixel || kVector || i == 0 || c + (kAdjacent ? i : i << log()) < channels;
  }

  // Element i of the chunk at channel c of a pixel.
  template <class T>
  WARP_DEVICE T* At(T* item, const Strides& strides, I pixel, int c, int i) const {
    if constexpr (kAccess == Access::kPixel) return item + pixel * N + i;
    if constexpr (kAccess == Access::kPlanes) return item + (pixel + i * static_cast<I>(strides.channel));
    if constexpr (kAdjacent) return item + (pixel * channels + c) + i;
    return item +
           (pixel * static_cast<I>(strides.pixel) + (c + (i << log_lanes)) * static_cast<I>(strides.channel));
  }

  // Gives `otherwise` unless `wanted`, and for channels past the last.
  template <class T>
  WARP_DEVICE void Read(bool wanted, const T* item, const Strides& strides, I pixel, int c,
                        Acc<T> (&values)[N], T otherwise = {}) const {
    if constexpr (kVector) {
#pragma unroll
      for (Acc<T>& value : values) value = Widen(otherwise);
      if (wanted) Load(At(item, strides, pixel, c, 0), values);
    } else if constexpr (kWholePixel) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        values[i] = Widen(otherwise);
        if (wanted) values[i] = Load(At(item, strides, pixel, c, i));
      }
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i)
        values[i] = Widen(LoadIf(wanted & Has(c, i), At(item, strides, pixel, c, i), otherwise));
    }
  }

  template <class T>
  WARP_DEVICE void Write(T* item, const Strides& strides, I pixel, int c, const Acc<T> (&values)[N]) const {
    if constexpr (kVector) {
      Store<Reuse::kNever>(At(item, strides, pixel, c, 0), values);
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (Has(c, i)) *At(item, strides, pixel, c, i) = Narrow<T>(values[i]);
      }
    }
  }
};

// Four numbers from `skip` (below 3) on, of this lane's three and the next lane's. Every lane must call it.
WARP_DEVICE void FourFromThrees(const float (&own)[3], int skip, float (&four)[4]) {
  float six[6];
#pragma unroll
  for (int i = 0; i < 3; ++i) six[3 + i] = __shfl_sync(kAllLanes, six[i] = own[i], threadIdx.x + 1);
#pragma unroll
  for (int i = 0; i < 4; ++i) four[i] = skip == 0 ? six[i] : skip == 1 ? six[i + 1] : six[i + 2];
}

// Calls f(lanes) with the widest access that the layout and the tensors' Addresses allow.
template <class T, class F>
Status DispatchWideLanes(const SampleParams& p, uintptr_t addresses, int chunks, const F& f) {
  if constexpr (sizeof(T) < 8) {
    const auto fits = [&](int n) {
      return !p.channels_first && p.channels % n == 0 && addresses % (n * sizeof(T)) == 0;
    };
    if constexpr (sizeof(T) == 2) {
      if (fits(8)) return f(Lanes<Access::kVector, 8, uint32_t>(p, chunks));
    }
    if (fits(4)) return f(Lanes<Access::kVector, 4, uint32_t>(p, chunks));
    // Lanes come in powers of two, so with runs of five or seven few of them idle, whatever the count.
    const Lanes<Access::kRun, 5, uint32_t> fives(p);
    const Lanes<Access::kRun, 7, uint32_t> sevens(p);
    if (!p.channels_first) return sevens.covered() < fives.covered() ? f(sevens) : f(fives);
  }
  return f(Lanes<Access::kStrided, 4, uint32_t>(p));
}

// Whether 32 bits reach every number of a batch element.
inline bool HasSmallItems(const SampleParams& p) {
  return p.pixels > 0 && Max(p.pixels, p.points) * Max<int64_t>(p.channels, p.rank) <= INT32_MAX;
}

// Whether a batch element has too few points for the tiles of the kernels with 32-bit offsets.
inline bool HasFewPoints(const SampleParams& p) { return p.points * CeilDiv(p.channels, 4) <= kThreads / 2; }

}  // namespace warp_ops::cuda

#endif  // CC_COMMON_CUDA_TILING_CUH_
