// How the sampling kernels share points among blocks, and channels among lanes.
#ifndef CC_CUDA_POINTS_CUH_
#define CC_CUDA_POINTS_CUH_

#include "cc/cuda/launch.cuh"

namespace warp_ops::cuda {

// A box of one item's [depth, height, width] grid.
struct Tile {
  int64_t item, first;
  int origin[3], room[3];
};

// Cuts a grid into compact boxes, so that neighbouring points share cache lines.
class Tiling {
 public:
  // Boxes of 2^log_size cells, 2^log_width wide and 2^log_depth deep where the grid allows.
  Tiling(int64_t batch, const int64_t (&grid)[3], int log_size, int log_width, int log_depth = 0) {
    log_[0] = Min(log_depth, CeilLog2(grid[0]));
    log_[1] = Clamp(log_size - log_[0] - Min(log_width, CeilLog2(grid[2])), 0, CeilLog2(grid[1]));
    log_[2] = log_size - log_[0] - log_[1];
    count_ = batch;
    for (int i = 0; i < 3; ++i) {
      grid_[i] = grid[i];
      tiles_[i] = Divider(CeilDiv(grid[i], 1 << log_[i]));
      count_ *= CeilDiv(grid[i], 1 << log_[i]);
    }
  }

  WARP_INLINE int64_t count() const { return count_; }

  WARP_DEVICE Tile Find(uint32_t index) const {
    Tile tile;
    int64_t origin[3];
#pragma unroll
    for (int i = 2; i >= 0; --i) {
      origin[i] = int64_t{tiles_[i].Split(index)} << log_[i];
      tile.origin[i] = static_cast<int>(origin[i]);
      tile.room[i] = static_cast<int>(Min<int64_t>(grid_[i] - origin[i], INT32_MAX));
    }
    tile.item = index;
    tile.first = (origin[0] * grid_[1] + origin[1]) * grid_[2] + origin[2];
    return tile;
  }

  // The flat index in its item of a tile's cell, or -1 beyond the grid, and
  // its position along the last R axes.
  template <int R>
  WARP_DEVICE int64_t Cell(const Tile& tile, int cell, int (&position)[R]) const {
    const int local[3] = {cell >> (log_[2] + log_[1]), cell >> log_[2] & ((1 << log_[1]) - 1),
                          cell & ((1 << log_[2]) - 1)};
#pragma unroll
    for (int axis = 0; axis < R; ++axis) position[axis] = tile.origin[3 - R + axis] + local[3 - R + axis];
    const bool inside = local[0] < tile.room[0] && local[1] < tile.room[1] && local[2] < tile.room[2];
    const int64_t row = R == 3 ? local[0] * grid_[1] + local[1] : local[1];
    return inside ? tile.first + row * grid_[2] + local[2] : -1;
  }

 private:
  int64_t count_, grid_[3];
  int log_[3];
  Divider tiles_[3];
};

// A point as read from memory. Reading several before locating any keeps their loads in flight together.
template <class A, int R>
struct Point {
  int64_t index;
  A x[R];
  int position[R];

  WARP_DEVICE void Read(const Sampler<A>& s, const Tiling& tiling, const Tile& tile, int cell,
                        const A* coords) {
    index = tiling.Cell(tile, cell, position);
    if (index < 0) return;
    coords += tile.item * s.coords_item;
    if (s.source == Source::kMatrix) {
      const A denominator = s.projective ? s.MatrixRow(coords, R, position) : 1;
#pragma unroll
      for (int axis = 0; axis < R; ++axis) {
        x[axis] = s.MatrixRow(coords, s.component[axis], position);
        if (s.projective) x[axis] /= denominator;
      }
      return;
    }
    coords += index * s.coords.pixel;
#pragma unroll
    for (int axis = 0; axis < R; ++axis) x[axis] = __ldg(coords + s.component[axis] * s.coords.channel);
  }

  template <int K>
  WARP_DEVICE bool Locate(const Sampler<A>& s, Footprint<A, R, K>& footprint) const {
    A scaled[R];
    int base[R];
#pragma unroll
    for (int axis = 0; axis < R; ++axis) {
      scaled[axis] = x[axis] * s.axis_scale[axis] + s.axis_offset[axis];
      base[axis] = s.source == Source::kFlow ? position[axis] : 0;
    }
    return footprint.Locate(s, scaled, base);
  }
};

enum class Access {
  kVector,   // Each lane moves N adjacent, aligned channels at once.
  kPixel,    // One lane holds a whole pixel of N adjacent channels.
  kStrided,  // Each lane moves up to N channels one by one, in any layout.
};

// The 2^log lanes that share one point's channels.
template <Access kAccess, int N>
struct Lanes {
  static constexpr int kCount = N;
  static constexpr bool kWholePixel = kAccess == Access::kPixel;
  int channels, log_lanes;

  explicit Lanes(const SampleParams& p) : channels(static_cast<int>(p.channels)) {
    // Eight vectors are a cache line; more lanes would only repeat the locating.
    const int wanted =
        kAccess == Access::kVector ? Min(CeilLog2(channels / N), 3) : Min(CeilLog2(CeilDiv(channels, N)), 5);
    log_lanes = p.channels_first ? 0 : wanted;
  }

  WARP_INLINE int log() const { return kWholePixel ? 0 : log_lanes; }
  WARP_DEVICE int lane() const { return threadIdx.x & ((1 << log()) - 1); }
  // The tile's cell that this thread works on in its i-th turn.
  WARP_DEVICE int Cell(int i) const { return (threadIdx.x + i * kThreads) >> log(); }

  template <class T>
  WARP_DEVICE T* Pixel(T* item, int64_t pixel, const Strides& strides) const {
    return item + pixel * (kWholePixel ? N : kAccess == Access::kVector ? channels : strides.pixel);
  }

  // Calls f(c) for the first channel of each chunk that this lane holds.
  template <class F>
  WARP_DEVICE void ForEachChunk(const F& f) const {
    if constexpr (kWholePixel) {
      f(0);
    } else {
#pragma unroll(kAccess == Access::kVector ? 2 : 1)
      for (int c = kAccess == Access::kVector ? lane() * N : lane(); c < channels; c += N << log_lanes) f(c);
    }
  }

  template <class T>
  WARP_DEVICE void Read(const T* pixel, int c, const Strides& strides, Acc<T> (&values)[N]) const {
    if constexpr (kAccess == Access::kVector) {
      Load(pixel + c, values);
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) values[i] = Has(c, i) ? Load(pixel + Offset(c, i, strides)) : 0;
    }
  }

  template <class T>
  WARP_DEVICE void Write(T* pixel, int c, const Strides& strides, const Acc<T> (&values)[N]) const {
    if constexpr (kAccess == Access::kVector) {
      Store(pixel + c, values);
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (Has(c, i)) pixel[Offset(c, i, strides)] = Narrow<T>(values[i]);
      }
    }
  }

  WARP_DEVICE bool Has(int c, int i) const {
    return kAccess != Access::kStrided || i == 0 || c + (i << log_lanes) < channels;
  }

  WARP_DEVICE int64_t Offset(int c, int i, const Strides& strides) const {
    return kAccess == Access::kStrided ? (c + (i << log_lanes)) * strides.channel : c + i;
  }
};

// Calls f(lanes) with the widest access that the layout and the pointers allow.
template <class T, class F>
Status DispatchWideLanes(const SampleParams& p, const T* images, const T* values, const F& f) {
  if constexpr (sizeof(T) < 8) {
    const auto fits = [&](int n) {
      return !p.channels_first && p.channels % n == 0 && Aligned(n * sizeof(T), images, values);
    };
    if constexpr (sizeof(T) == 2) {
      if (fits(8)) return f(Lanes<Access::kVector, 8>(p));
    }
    if (fits(4)) return f(Lanes<Access::kVector, 4>(p));
  }
  return f(Lanes<Access::kStrided, 4>(p));
}

// Calls f(Int<rank>, Int<taps>, lanes, Int<points a thread>) for linear or cubic
// sampling. Only linear sampling of images and volumes gets specialised lanes,
// which keeps the build short.
template <class T, class F>
Status DispatchLanes(const SampleParams& p, const T* images, const T* values, const F& f) {
  return DispatchFootprint(p, [&](auto rank, auto taps) -> Status {
    constexpr int R = decltype(rank)::value, K = decltype(taps)::value;
    if constexpr (K == 1) {
      return {"nearest sampling has no weights"};
    } else if constexpr (K == 2 && R > 1 && sizeof(T) < 8) {
      if (p.channels == 1 || (!p.channels_first && (p.channels == 2 || p.channels == 3))) {
        return DispatchInt<1, 2, 3>(p.channels, [&](auto channels) {
          return f(rank, taps, Lanes<Access::kPixel, decltype(channels)::value>(p), Int<R == 2 ? 4 : 2>{});
        });
      }
      return DispatchWideLanes(p, images, values,
                               [&](auto lanes) { return f(rank, taps, lanes, Int<R == 2 ? 2 : 1>{}); });
    } else {
      return f(rank, taps, Lanes<Access::kStrided, (Power(K, R) > 16 || sizeof(T) == 8 ? 1 : 4)>(p),
               Int<1>{});
    }
  });
}

// Tiles for blocks whose threads each take `points` points, 2^log_lanes to a point.
inline Tiling TilePoints(const SampleParams& p, int log_lanes, int points = 1) {
  return Tiling(p.batch, p.grid, kLogThreads - log_lanes + CeilLog2(points), log_lanes == 0 ? 5 : 3);
}

}  // namespace warp_ops::cuda

#endif  // CC_CUDA_POINTS_CUH_
