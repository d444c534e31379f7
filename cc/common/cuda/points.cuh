// Reads and locates the points of one thread.
#ifndef CC_COMMON_CUDA_POINTS_CUH_
#define CC_COMMON_CUDA_POINTS_CUH_

#include "cc/common/cuda/tiling.cuh"

namespace warp_ops::cuda {

// The two taps of a coordinate along one axis; both are -1 if it names no pixel.
template <class A>
struct Pair {
  int index[2];
  A t;
};

template <class A>
__device__ __noinline__ Pair<A> LocateBeyondEdge(A x, int base, int size, Boundary boundary) {
  Pair<A> pair;
  if (!LocateAxis(x, base, size, boundary, false, pair.index, pair.t)) pair.index[0] = pair.index[1] = -1;
  return pair;
}

// Footprint::Locate for linear taps, with no branch but for points that a boundary folds.
template <class A, int R>
WARP_DEVICE bool LocateLinear(const Sampler<A>& s, const A (&x)[R], const int (&base)[R],
                              Footprint<A, R, 2>& f) {
  bool found = true;
  int signs = 0;
#pragma unroll
  for (int axis = 0; axis < R; ++axis) {
    const A whole = floor(x[axis]), t = f.t[axis] = x[axis] - whole;
    // The conversion saturates, and a far cell wraps around to another far one. NaN fails on t.
    const unsigned high = static_cast<int>(whole) + static_cast<unsigned>(base[axis]) + 1,
                   size = s.size[axis];
    found &= high <= size && (t > 0 || (t == 0 && high > 0));
    f.index[axis][0] = high - 1;
    f.index[axis][1] = high < size ? static_cast<int>(high) : -1;
    signs |= f.index[axis][0] | f.index[axis][1];
  }
  if (s.boundary == Boundary::kConstant || (found && signs >= 0)) return found;
  found = true;
#pragma unroll
  for (int axis = 0; axis < R; ++axis) {
    const Pair<A> pair = LocateBeyondEdge(x[axis], base[axis], s.size[axis], s.boundary);
    f.index[axis][0] = pair.index[0];
    f.index[axis][1] = pair.index[1];
    f.t[axis] = pair.t;
    found &= pair.index[0] >= 0;
  }
  return found;
}

// A point that is beyond the grid, or names no pixel, has no tap inside and a finite fraction.
template <class A, int R, int K, class I, int kPoints = 1>
class Points {
 public:
  WARP_DEVICE Points(const Sampler<A>& s, const Tiling<I>& tiling, uint32_t tile, uint32_t thread,
                     const A* coords)
      : tiling_(tiling), cells_(tiling.Find(tile, thread)) {
    coords = Opaque(coords + item() * s.coords_item);
    A x[kPoints][R];
    int position[kPoints][R];
#pragma unroll
    for (int i = 0; i < kPoints * R; ++i)
      position[i / R][i % R] = cells_.position[3 - R + i % R] + i / R * tiling.advance[3 - R + i % R];
    if (s.source == Source::kMatrix) {
      Place(s, coords, position, x);
    } else {
#pragma unroll
      for (int i = 0; i < kPoints * R; ++i) {
        const A* at = coords + CoordinateOffset(s, i / R, i % R);
        x[i / R][i % R] = (present(i / R) ? __ldg(at) : 0) * s.axis_scale[i % R] + s.axis_offset[i % R];
      }
    }
#pragma unroll
    for (int i = 0; i < kPoints; ++i) {
      int base[R];
#pragma unroll
      for (int axis = 0; axis < R; ++axis) base[axis] = s.source == Source::kFlow ? position[i][axis] : 0;
      bool found;
      if constexpr (K == 2) {
        found = LocateLinear(s, x[i], base, footprint[i]);
      } else {
        found = footprint[i].Locate(s, x[i], base);
      }
      if (found && present(i)) continue;
#pragma unroll
      for (int k = 0; k < K; ++k) footprint[i].index[0][k] = -1;
#pragma unroll
      for (int axis = 0; axis < R; ++axis) footprint[i].t[axis] = 0;
    }
  }

  WARP_DEVICE int64_t item() const { return cells_.item; }
  WARP_DEVICE bool present(int i) const { return tiling_.Has(cells_, i); }
  WARP_DEVICE I index(int i) const { return tiling_.Index(cells_, i); }

  WARP_DEVICE bool found(int i) const {
    int signs = -1;
#pragma unroll
    for (int k = 0; k < K; ++k) signs &= footprint[i].index[0][k];
    return signs >= 0;
  }

  WARP_DEVICE bool AllInside() const {
    int signs = 0;
#pragma unroll
    for (int i = 0; i < kPoints * R * K; ++i) signs |= footprint[i / (R * K)].index[i / K % R][i % K];
    return signs >= 0;
  }

  WARP_DEVICE I CoordinateOffset(const Sampler<A>& s, int i, int axis) const {
    return index(i) * static_cast<I>(s.coords.pixel) + s.component[axis] * static_cast<I>(s.coords.channel);
  }

  Footprint<A, R, K> footprint[kPoints];

 private:
  WARP_DEVICE static void Place(const Sampler<A>& s, const A* matrix, const int (&position)[kPoints][R],
                                A (&x)[kPoints][R]) {
#pragma unroll
    for (int i = 0; i < kPoints * R; ++i)
      x[i / R][i % R] = s.MatrixRow(matrix, s.component[i % R], position[i / R]);
    if (!s.projective) return;
#pragma unroll
    for (int i = 0; i < kPoints * R; ++i) x[i / R][i % R] /= s.MatrixRow(matrix, R, position[i / R]);
  }

  const Tiling<I>& tiling_;
  typename Tiling<I>::Cells cells_;
};

// Calls f(Int<rank>, Int<taps>, lanes, Int<points a thread>) for linear or cubic sampling. Only
// linear sampling of images and volumes gets specialised lanes, which keeps the build short.
template <class T, class F>
Status DispatchLanes(const SampleParams& p, const T* images, const T* values, const F& f) {
  return DispatchFootprint(p, [&](auto rank, auto taps) -> Status {
    constexpr int R = decltype(rank)::value, K = decltype(taps)::value;
    if constexpr (K == 2 && R > 1 && sizeof(T) < 8) {
      const bool specialised = HasSmallItems(p) && !HasFewPoints(p);
      if (specialised && (p.channels == 1 || (!p.channels_first && (p.channels == 2 || p.channels == 3)))) {
        return DispatchInt<1, 2, 3>(p.channels, [&](auto channels) {
          return f(rank, taps, Lanes<Access::kPixel, decltype(channels)::value, uint32_t>(p),
                   Int<R == 2 ? 4 : 2>{});
        });
      }
      if (specialised && p.channels == 3)
        return f(rank, taps, Lanes<Access::kPlanes, 3, uint32_t>(p), Int<R == 2 ? 4 : 2>{});
      if (specialised) {
        return DispatchWideLanes<T>(p, Addresses(images, values), 2, [&](auto lanes) {
          return f(rank, taps, lanes, Int < R == 2 && decltype(lanes)::kCount != 7 ? 2 : 1 > {});
        });
      }
    }
    if constexpr (K == 1) {
      return {"nearest sampling has no weights"};
    } else {
      return f(rank, taps, Lanes<Access::kStrided, (Power(K, R) > 16 || sizeof(T) == 8 ? 1 : 4), int64_t>(p),
               Int<1>{});
    }
  });
}

// Tiles for blocks whose threads each take `points` points. A warp two rows high reads fewer
// cache lines of a turned image than one in a row, and as few of an upright one.
template <class Lanes>
Tiling<typename Lanes::Index> TilePoints(const SampleParams& p, const Lanes& lanes, int points = 1) {
  const int64_t row[3] = {1, 1, p.points};
  // Points that are listed need no place in their grid, and a few of them fill a tile better as one row.
  const auto& grid = p.source == Source::kPoints && HasFewPoints(p) ? row : p.grid;
  if (lanes.log() > 0) return {p.batch, grid, {kLogThreads - lanes.log(), 3, 0, points, false, true}};
  const bool rows = p.rank == 3;
  return {p.batch, grid, {kLogThreads, rows ? 5 : 4, p.rank == 3, points, !rows, true}};
}

}  // namespace warp_ops::cuda

#endif  // CC_COMMON_CUDA_POINTS_CUH_
