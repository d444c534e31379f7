// How the lanes of a CUDA warp share a row's channels. A "team" of lanes takes one row at a time. It covers
// several groups at once if they are short, and each group in as many rounds as it needs.
//
//   a warp, for rows of 2 groups of 16 floats:   | team 0            | team 1            | team 2 ...
//                                                | group 0 | group 1 | group 0 | group 1 |
//                                        lanes:    0 1 2 3   4 5 6 7   8 ...
#ifndef CC_OPS_WEIGHTED_CUDA_TEAMS_CUH_
#define CC_OPS_WEIGHTED_CUDA_TEAMS_CUH_

#include "cc/common/cuda/launch.cuh"
#include "cc/ops/weighted/taps.h"
#include "cc/ops/weighted/tuning.h"

namespace warp_ops::cuda {

inline constexpr int kWarps = kThreads / 32;

// A lane moves N channels a round: adjacent ones in one instruction if kVector, or else one by one.
template <int N, bool kVector>
struct Teams {
  static constexpr int kCount = N;
  static constexpr bool kAdjacent = kVector;
  // Float sums of as many channels as a half type moves take two instructions.
  template <class T>
  static constexpr int kPack = Min<int>(N, 16 / sizeof(T));
  int log_lanes, log_size;  // Of the lanes that share a group, and of a team.
  int group_channels;
  uint32_t row_size;

  // A team covers `width` channels of a group.
  Teams(const WeightedParams& p, int width) : group_channels(p.group_channels), row_size(p.row_size()) {
    // Fewer lanes in more rounds, where a quarter of the lanes would otherwise idle.
    const int64_t chunks = CeilDiv(width, N);
    log_lanes = Min(CeilLog2(chunks), 5);
    while (log_lanes > 2 && 4 * chunks < 3 * (CeilDiv(chunks, 1 << log_lanes) << log_lanes)) --log_lanes;
    log_size = Min(log_lanes + CeilLog2(p.groups), 5);
  }

  WARP_INLINE int count() const { return 32 >> log_size; }
  WARP_INLINE int groups_at_once() const { return 1 << (log_size - log_lanes); }
  WARP_INLINE int step() const { return N << log_lanes; }
  WARP_DEVICE int team() const { return threadIdx.x % 32 >> log_size; }
  WARP_DEVICE int group() const { return threadIdx.x >> log_lanes & (groups_at_once() - 1); }
  WARP_DEVICE int lane() const { return threadIdx.x & ((1 << log_lanes) - 1); }

  // This lane's channels in one round.
  struct Chunk {
    int first;  // In the row.
    int left;   // Of the group's channels, from that one on. A lane beyond the row has none, at its start.
  };

  WARP_DEVICE Chunk ChunkOf(const WeightedParams& p, int group, int start) const {
    const int c = start + lane() * (kVector ? N : 1);
    return group < p.groups && c < group_channels ? Chunk{group * group_channels + c, group_channels - c}
                                                  : Chunk{};
  }

  WARP_DEVICE int Offset(int i) const { return kVector ? i : i << log_lanes; }
  WARP_DEVICE bool Has(const Chunk& chunk, int i) const { return (kVector ? 0 : Offset(i)) < chunk.left; }

  // `column` is the chunk's first channel in row 0. What does not exist reads as zero.
  template <class T>
  WARP_DEVICE void Read(const T* column, uint32_t row, const Chunk& chunk, Acc<T> (&values)[N]) const {
    const T* at = column + uint64_t{row} * row_size;
    if constexpr (kVector) {
      constexpr int M = kPack<T>;
#pragma unroll
      for (int first = 0; first < N; first += M) {
        Pack<T, M> pack = {};
        if (row != kNoRow && chunk.left > 0) pack = LoadPack<M>(at + first);
#pragma unroll
        for (int i = 0; i < M; ++i) values[first + i] = Widen(pack.at[i]);
      }
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i)
        values[i] = Widen(LoadIf((row != kNoRow) & Has(chunk, i), at + Offset(i), T{}));
    }
  }

  template <class T>
  WARP_DEVICE void Write(T* column, uint32_t row, const Chunk& chunk, const Acc<T> (&values)[N]) const {
    T* at = column + uint64_t{row} * row_size;
    if constexpr (kVector) {
      constexpr int M = kPack<T>;
#pragma unroll
      for (int first = 0; first < N; first += M) {
        Acc<T> some[M];
#pragma unroll
        for (int i = 0; i < M; ++i) some[i] = values[first + i];
        if (chunk.left > 0) Store<Reuse::kNever>(at + first, some);
      }
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (Has(chunk, i)) at[Offset(i)] = Narrow<T>(values[i]);
      }
    }
  }
};

// Calls f(teams) with the widest access, of kWidest elements at most, that the groups and the tensors'
// Addresses allow.
template <class T, int kWidest, class F>
Status DispatchTeams(const WeightedParams& p, int width, uintptr_t addresses, const F& f) {
  const auto fits = [&](int n) { return p.group_channels % n == 0 && addresses % (n * sizeof(T)) == 0; };
  if constexpr (sizeof(T) == 2 && kWidest == 8) {
    if (fits(8)) return f(Teams<8, true>(p, width));
  }
  if constexpr (sizeof(T) < 8) {
    if (fits(4)) return f(Teams<4, true>(p, width));
  }
  return f(Teams<sizeof(T) < 8 ? 4 : 2, false>(p, width));
}

// Scattered reads of an image that outgrows the L2 cache would each go to memory. So if its rows are long,
// they are cut into pieces, which separate blocks take one after another. This is the width of those.
inline int PieceChannels(const WeightedParams& p) {
  const int least = kLeastPieceBytes / SizeOf(p.dtype);
  const bool outgrows = p.pixels * p.row_size() * SizeOf(p.dtype) > kCachedImageBytes;
  return p.groups == 1 && outgrows && p.group_channels >= 2 * least ? least : Max(p.group_channels, 1);
}

// The two coordinates of a sample, in one load if their tensor is aligned for it.
template <class A>
WARP_DEVICE Pack<A, 2> LoadCoords(const A* coords, int64_t index) {
  if (reinterpret_cast<uintptr_t>(coords) % sizeof(Pack<A, 2>) == 0) return LoadPack<2>(coords + 2 * index);
  return {{__ldg(coords + 2 * index), __ldg(coords + 2 * index + 1)}};
}

template <class A>
WARP_DEVICE void StoreCoords(A* coords, int64_t index, const Pack<A, 2>& xy) {
  if (reinterpret_cast<uintptr_t>(coords) % sizeof(Pack<A, 2>) == 0) return Store(coords + 2 * index, xy.at);
  coords[2 * index] = xy.at[0], coords[2 * index + 1] = xy.at[1];
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_WEIGHTED_CUDA_TEAMS_CUH_
