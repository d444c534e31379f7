// The lookup's gather and scatter on tensor cores, in one launch. Both are the product of tile_sums.cuh, and
// differ only in how they list its entries.
#include "cc/ops/lookup/cuda/tile_sums.cuh"

namespace warp_ops::cuda {
namespace {

// A pixel of `a` whose window reaches a tile of `b`, and the place of the tile's corner in that window.
struct alignas(16) Source {
  int pixel;
  int16_t y, x;
  int height, width;  // Of the window.
};

// What a block of the scatter has found and not yet summed.
struct Found {
  Source sources[2 * kThreads];
  int halves[kThreads];
};

#if __CUDA_ARCH__ >= 800

// The lists of a tile of `a`, one level after another.
template <class T>
struct GatherList {
  const LookupParams& p;
  const Tile& tile;
  const TileFrames* held_frames;
  const float* wide;
  const Pyramid<const T>& b;
  TileList list = {};
  int level = -1, first = 0;

  WARP_DEVICE bool Next() {
    for (first += kStageEntries; first >= list.count; first = 0) {
      if (++level == p.levels) return false;
      list = TileList(p, held_frames[level], level);
    }
    return true;
  }

  // A CUDA warp fetches the weights of eight entries for half of the tile, four pixels at a time.
  WARP_DEVICE void Fill(const StageWriter<T>& writer) const {
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, area = p.pitch() * p.pitch();
    const Entry own = list.At(p, held_frames[level], level, first + lane);
    const int own_pixel = own.Pixel(p.target[level][1]);
    const T* image = b.Image(p, level, tile.item);
#pragma unroll
    for (int i = 0, entry = warp * kWarpEntries; i < kWarpEntries; ++i, ++entry)
      writer.Features(entry, image, __shfl_sync(kAllLanes, own_pixel, entry));
    const int entry = warp % 4 * 8 + lane / 4, start = warp / 4 * 32 + lane % 4;
    const Entry listed{__shfl_sync(kAllLanes, own.y, entry), __shfl_sync(kAllLanes, own.x, entry),
                       __shfl_sync(kAllLanes, own.owner, entry)};
    const int64_t across = p.levels * area;
    const float* row = Opaque(wide + (tile.Pixel(start) * p.levels + level) * area);
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      const Frame frame = held_frames[level][start + 4 * j];
      const bool paired = listed.Pairs(start + 4 * j, frame);
      writer.template Weight<false>(entry, start + 4 * j, paired,
                                    row + j % 2 * 4 * across + (paired ? listed.Slot(frame, p.pitch()) : 0));
      if (j % 2) row += tile.width * across;
    }
  }
};

// Appends the `value` of each thread that has one to a ring in shared memory, in the order of the threads,
// and returns the ring's new end. The whole block must call it.
template <class Value, int kLength>
WARP_DEVICE int Append(bool has, Value value, Value (&ring)[kLength], int end) {
  __shared__ int counts[kWarps];
  const unsigned votes = __ballot_sync(kAllLanes, has), lane = threadIdx.x % 32;
  if (lane == 0) counts[threadIdx.x / 32] = __popc(votes);
  __syncthreads();
  const int count = lane < kWarps ? counts[lane] : 0,
            before = __reduce_add_sync(kAllLanes, lane < threadIdx.x / 32 ? count : 0);
  if (has) ring[static_cast<unsigned>(end + before + __popc(votes & ((1u << lane) - 1))) % kLength] = value;
  __syncthreads();
  return end + __reduce_add_sync(kAllLanes, count);
}

// The pixels of `a` whose windows reach a tile of `b`. The block finds the halves of tiles whose boxes do,
// and then tests the pixels of those. It takes every `parts`-th half, from `next` on.
template <class T>
struct ScatterList {
  const LookupParams& p;
  const Tile& tile;
  int level, halves, parts;
  int64_t next;
  const int4* reach;
  const Frame* frames;  // This and `wide` are at the batch element's first window in the level.
  const float* wide;
  const T* a;
  Found& found;
  int tested = 0, reaching = 0;         // Of the halves that were found.
  int begin = -kStageEntries, end = 0;  // Of the sources.

  WARP_DEVICE bool Next() {
    begin += kStageEntries;
#pragma unroll 1
    while (end - begin < kStageEntries && (tested < reaching || next < halves))
      tested < reaching ? Test() : Scan();
    return end > begin;
  }

  // A CUDA warp fetches the weights of one entry at a time, for half of the tile.
  WARP_DEVICE void Fill(const StageWriter<T>& writer) const {
    const unsigned lane = threadIdx.x % 32, pitch = p.pitch();
#pragma unroll
    for (int i = 0, entry = threadIdx.x / 32 * kWarpEntries; i < kWarpEntries; ++i, ++entry) {
      const bool exists = begin + entry < end;
      const Source source = found.sources[static_cast<unsigned>(begin + entry) % (2 * kThreads)];
      writer.Features(entry, a, exists ? source.pixel : -1);
      const float* window = Opaque(wide + int64_t{source.pixel} * (p.levels * pitch * pitch));
      const unsigned x = source.x + lane % kTileSide;
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const unsigned y = source.y + lane / kTileSide + 4 * half;
        writer.template Weight<true>(entry, 32 * half + lane,
                                     exists & (y < source.height) & (x < source.width),
                                     window + (y * pitch + x));
      }
    }
  }

  WARP_DEVICE void Scan() {
    const int64_t half = next + int64_t{threadIdx.x} * parts;
    const int4 box = half < halves ? reach[half] : int4{};
    const bool meets =
        box.x < tile.y + kTileSide && box.z > tile.y && box.y < tile.x + kTileSide && box.w > tile.x;
    reaching = Append(meets, static_cast<int>(half), found.halves, 0);
    tested = 0;
    next += int64_t{kThreads} * parts;
  }

  WARP_DEVICE void Test() {
    const int index = tested + threadIdx.x / 32, half = index < reaching ? found.halves[index] : 0,
              i = half % 2 * 32 + threadIdx.x % 32;
    const Tile from(p.size, half / 2);
    const Frame frame = index < reaching && from.Has(i) ? frames[from.Pixel(i) * p.levels] : Frame{};
    const int y = tile.y - frame.y, x = tile.x - frame.x;
    const Source source{static_cast<int>(from.Pixel(i)), static_cast<int16_t>(y), static_cast<int16_t>(x),
                        frame.height, frame.width};
    end = Append(y > -kTileSide && y < frame.height && x > -kTileSide && x < frame.width, source,
                 found.sources, end);
    tested += kWarps;
  }
};

template <class T, class P>
WARP_DEVICE void GatherTile(const LookupParams& p, const Frame* frames, const float* wide,
                            const Features<T>& maps, const Round& round, Stage<T>* stages) {
  auto* const held_frames = reinterpret_cast<TileFrames*>(stages + 2);
  const Tile tile(p.size, blockIdx.x / ChannelBlocks(p));
  ReadFrames(p, frames, tile, held_frames);
  __syncthreads();
  TileSums<T, P> sums(p, blockIdx.x % ChannelBlocks(p), stages);
  const bool any = sums.template Sum<false>(GatherList<T>{p, tile, held_frames, wide, maps.b});
  if (any || !round.adds()) sums.Write(tile, round, maps.to_a);
}

template <class T, class P>
WARP_DEVICE void ScatterTile(const LookupParams& p, const SumPlan& plan, const Frame* frames,
                             const float* wide, const Features<T>& maps, const Round& round,
                             Stage<T>* stages) {
  int level = 0;
  while (blockIdx.x < plan.levels[level].begin) ++level;
  const uint32_t block = blockIdx.x - plan.levels[level].begin;
  const int parts = plan.levels[level].parts, part = block / ChannelBlocks(p) % parts;
  const Tile tile(p.target[level], block / ChannelBlocks(p) / parts);
  const int64_t first_window = tile.item * p.pixels() * p.levels + level;
  TileSums<T, P> sums(p, block % ChannelBlocks(p), stages);
  const bool any = sums.template Sum<true>(ScatterList<T>{
      p, tile, level, plan.halves, parts, part, plan.reach + (tile.item * p.levels + level) * plan.halves,
      frames + first_window, wide + first_window * p.pitch() * p.pitch(),
      maps.a + tile.item * p.pixels() * p.channels, *reinterpret_cast<Found*>(stages + 2)});
  if (!any && round.adds()) return;
  if (parts == 1) return sums.Write(tile, round, maps.to_b.at[level]);
  sums.Write(tile, round, plan.levels[level].partial + part * p.batch * p.target_pixels(level) * p.channels);
}

#endif  // __CUDA_ARCH__ >= 800

template <class T, class P>
__global__ void __launch_bounds__(kThreads, kTileBlocks)
    SumTilesKernel(WARP_PARAM LookupParams p, WARP_PARAM SumPlan plan, const Frame* __restrict__ frames,
                   const float* __restrict__ wide, WARP_PARAM Features<T> maps, WARP_PARAM Round round) {
#if __CUDA_ARCH__ >= 800
  if (round.idle()) return;
  extern __shared__ uint4 shared[];
  auto* const stages = reinterpret_cast<Stage<T>*>(shared);
  if (blockIdx.x < plan.gather_end) return GatherTile<T, P>(p, frames, wide, maps, round, stages);
  ScatterTile<T, P>(p, plan, frames, wide, maps, round, stages);
#endif
}

// A CUDA warp finds the box of one half of a tile in every level.
__global__ void __launch_bounds__(kThreads)
    ReachKernel(WARP_PARAM LookupParams p, const Frame* __restrict__ frames, int halves,
                int4* __restrict__ reach, const Round round) {
#if __CUDA_ARCH__ >= 800
  const int64_t half = ThreadIndex() / 32;
  const Tile tile(p.size, static_cast<uint32_t>(half / 2));
  const int i = threadIdx.x % kTilePixels;
  if (tile.item >= p.batch || round.idle()) return;
  for (int level = 0; level < p.levels; ++level) {
    const Frame frame = tile.Has(i) ? frames[tile.Pixel(i) * p.levels + level] : Frame{};
    const int4 box = BoxAround(frame, p.target[level]);
    if (threadIdx.x % 32 == 0) reach[(tile.item * (p.levels - 1) + level) * halves + half] = box;
  }
#endif
}

// Adds up the parts of a pack of four sums, in order.
template <class T>
struct JoinParts {
  SumPlan plan;
  Pyramid<T> to_b;

  WARP_DEVICE void operator()(int64_t i) const {
    int level = 0;
    int64_t begin = 0;
    while (i >= plan.levels[level].joined_end) begin = plan.levels[level++].joined_end;
    const SumPlan::Level& own = plan.levels[level];
    double totals[4] = {};
    float four[4];
#pragma unroll 8
    for (int part = 0; part < own.parts; ++part) {
      Load(own.partial + 4 * (part * (own.joined_end - begin) + i - begin), four);
      for (int k = 0; k < 4; ++k) totals[k] += four[k];
    }
    for (int k = 0; k < 4; ++k) four[k] = static_cast<float>(totals[k]);
    Store(to_b.at[level] + 4 * (i - begin), four);
  }
};

template <class T>
int SumBytes(const LookupParams& p) {
  return 2 * sizeof(Stage<T>) + Max(p.levels * sizeof(TileFrames), sizeof(Found));
}

// The sources of a level's tile are cut into this many parts.
int PartsOf(const LookupParams& p, int level) {
  const int64_t pixels = Max<int64_t>(p.target_pixels(level), 1);
  // The share of them that reach it, were they spread evenly over the level.
  const double share = Min(1.0, (p.side() + kTileSide - 1.0) * (p.side() + kTileSide - 1) / pixels);
  // A wide window makes every list long. Then the blocks are even, and parts would only take memory.
  const int64_t most = Max<int64_t>(p.pixels() / pixels, 1);
  return static_cast<int>(
      Clamp<int64_t>(CeilDiv(static_cast<int64_t>(share * p.pixels()), kSourcesPerPart), 1, most));
}

}  // namespace

int TileBytes(const LookupParams& p) {
  static_assert(2 * sizeof(Stage<float>) >= kTilePixels * (kSlabBytes + 64), "LookupDot takes less");
  constexpr int kStaticBytes = 256;
  return SumBytes<float>(p) + kStaticBytes;
}

SumPlan::SumPlan(const LookupParams& p, Scratch& scratch)
    : gather_end(p.to_a * p.batch * TileCount(p.size) * ChannelBlocks(p)),
      end(gather_end),
      levels{},
      halves(static_cast<int>(Min<int64_t>(p.to_b * 2 * TileCount(p.size), INT32_MAX))),
      reach(scratch.Take<int4>(p.batch * p.levels * halves)) {
  int64_t joined = 0;
  for (int level = 0; level < p.levels && p.to_b; ++level) {
    const int parts = PartsOf(p, level);
    const int64_t elements = parts > 1 ? p.batch * p.target_pixels(level) * p.channels : 0;
    joined += elements / 4;
    levels[level] = {0, joined, parts, scratch.Take<float>(parts * elements)};
  }
  for (int level = p.levels - 1; level >= 0; --level) {
    levels[level].begin = end;
    end += p.batch * TileCount(p.target[level]) * levels[level].parts * ChannelBlocks(p);
  }
}

template <class T>
Status SumTiles(const Device& device, const WideWindows<T>& windows, const SumPlan& plan,
                const Features<T>& maps, Round round) {
  const LookupParams& p = windows.p;
  WARP_RETURN_IF_ERROR(Launch(device, ReachKernel, CeilDiv(p.batch * plan.halves, kWarps), 0, p,
                              windows.frames, plan.halves, plan.reach, round));
  auto kernel = SumTilesKernel<T, Tf32>;
  if constexpr (sizeof(T) == 4) kernel = SumsInTf32<T>(device) ? kernel : SumTilesKernel<T, float>;
  WARP_RETURN_IF_ERROR(
      Launch(device, kernel, plan.end, SumBytes<T>(p), p, plan, windows.frames, windows.wide, maps, round));
  if (round.index + 1 < p.lookups) return {};
  return ForEach(device, plan.levels[p.levels - 1].joined_end, JoinParts<T>{plan, maps.to_b});
}

#define WARP_INSTANTIATE(T) \
  template Status SumTiles(const Device&, const WideWindows<T>&, const SumPlan&, const Features<T>&, Round);
WARP_INSTANTIATE(Half)
WARP_INSTANTIATE(BFloat16)
WARP_INSTANTIATE(float)

}  // namespace warp_ops::cuda
