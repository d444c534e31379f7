// LookupGather and LookupScatter on tensor cores; see tiles.cuh. Both are sums[tile][channel] +=
// weights[tile][entry] * features[entry][channel], and differ only in how they list the entries. A block owns
// its sums and takes its list in a fixed order, so there are no atomics and the result is deterministic.
//
// The block gathers the weights of some entries into shared memory. Each CUDA warp then multiplies them by 32
// channels, which go from memory to registers. For lane 4 g + t:
//
//   weights    the tile's pixels 4 g to 4 g + 3, of the entries t and t + 4     two fragments of 16 rows
//   features   the channels 4 g to 4 g + 3, of the entries t and t + 4          four fragments of 8 columns
//   sums       the tile's pixels 4 g to 4 g + 3, channels 8 t to 8 t + 7
//
// Half features are exact in TF32, and take one product. float32 takes three, which keep its accuracy.
#include "cc/ops/lookup/cuda/tiles.cuh"

namespace warp_ops::cuda {
namespace {

constexpr int kBlockChannels = 32 * kWarps;

WARP_INLINE int ChannelBlocks(const LookupParams& p) {
  return (p.channels + kBlockChannels - 1) / kBlockChannels;
}

#if __CUDA_ARCH__ >= 800

// The weight of an entry that does not pair with a pixel. Unlike +0, it ignores a non-finite feature.
constexpr float kUnpaired = -0.0f;

struct Listed {
  Pack<float, 4> weights[kListedAtOnce]
                        [10];  // Eight are used. The rest keep a warp's reads in separate banks.
  int pixels[kListedAtOnce];   // Of the features, or -1.
};

// A tile's sums over the channels of one block. If those are few, the spare CUDA warps share out the entries.
template <class T>
class TileSums {
 public:
  WARP_DEVICE TileSums(const LookupParams& p, int block, Listed& listed)
      : listed_(listed), channels_(p.channels) {
    const int left = p.channels - block * kBlockChannels, warp = threadIdx.x / 32;
    log_across_ = left > 128 ? 3 : left > 64 ? 2 : left > 32;
    first_ = block * kBlockChannels + (warp & ((1 << log_across_) - 1)) * 32;
    share_ = warp >> log_across_;
  }

  // Calls list(add) to fill the shared memory and have add(features, count) sum it, any number of times. Only
  // a list that is `kUnbounded` by the shapes can be too long for float32, and is drained into float64
  // totals.
  template <bool kUnbounded, class List>
  WARP_DEVICE void Sum(const List& list) {
#pragma unroll 1
    for (bool plainly = false;; plainly = true) {
#pragma unroll
      for (int i = 0; i < 32; ++i) Of(i / 8, i % 8) = 0;
      double local[32], *totals = local;
      asm("" : "+l"(totals));  // They are seldom used, and must take no registers.
      int held = 0;
      bool drained = false;
      list([&](const T* features, int count) {
        if (kUnbounded && (held += count) > kMostFloatTerms) {
#pragma unroll
          for (int i = 0; i < 32; ++i)
            totals[i] = (drained ? totals[i] : 0) + Of(i / 8, i % 8), Of(i / 8, i % 8) = 0;
          held = count, drained = true;
        }
        __syncthreads();
        plainly ? AddPlainly(features, count) : Add(features, count);
        __syncthreads();
      });
#pragma unroll
      for (int i = 0; i < 32 && drained; ++i) Of(i / 8, i % 8) += totals[i];
      // In a product, a non-finite number reaches pixels that it does not pair with. That is rare, and
      // redone.
      float total = 0;
#pragma unroll
      for (int i = 0; i < 32; ++i) total += Of(i / 8, i % 8);
      if (plainly || !__syncthreads_or(!IsFinite(total))) break;
    }
    JoinShares();
  }

  template <class Out>
  WARP_DEVICE void Write(const Tile& tile, Out* tensor) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int pixel = threadIdx.x % 32 / 4 * 4 + i / 2, c = first_ + threadIdx.x % 4 * 8 + i % 2 * 4;
      const float four[4] = {Of(i / 2, i % 2 * 4), Of(i / 2, i % 2 * 4 + 1), Of(i / 2, i % 2 * 4 + 2),
                             Of(i / 2, i % 2 * 4 + 3)};
      if (share_ == 0 && tile.Has(pixel) && c < channels_)
        Store(tensor + tile.Pixel(pixel) * channels_ + c, four);
    }
  }

 private:
  // The sum of this lane's pixel and channel.
  WARP_DEVICE float& Of(int pixel, int channel) {
    return sums_[pixel / 2][channel % 4][pixel % 2 * 2 + channel / 4];
  }

  WARP_DEVICE int shares() const { return kWarps >> log_across_; }

  WARP_DEVICE static void Multiply(const Fragment<float, 4>& a, const Fragment<float, 2>& b,
                                   float (&sums)[4]) {
    if constexpr (sizeof(T) == 4) {
      MultiplyAdd(a, b, sums);
    } else {
      WARP_MMA("m16n8k8.row.col.f32.tf32.tf32", a.high, b.high);
    }
  }

  // Entries past `count` have been listed as unpaired, up to a multiple of 16.
  WARP_DEVICE void Add(const T* features, int count) {
    const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    if (first_ >= channels_) return;
    const T* column = Opaque(features + Min(first_ + 4 * g, channels_ - 4));
    const auto read = [&](int first, Pack<T, 4>(&packs)[4]) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int pixel = first < count ? listed_.pixels[first + 4 * i + t] : -1;
        packs[i] = {};
        if (pixel >= 0) packs[i] = LoadPack<4>(column + int64_t{pixel} * channels_);
      }
    };
    Pack<T, 4> next[4];
    read(16 * share_, next);
#pragma unroll 1
    for (int first = 16 * share_; first < count; first += 16 * shares()) {
      const Pack<T, 4> packs[4] = {next[0], next[1], next[2], next[3]};
      read(first + 16 * shares(), next);
#pragma unroll
      for (int k = 0; k < 4; k += 2) {
        const Pack<float, 4> weights[2] = {listed_.weights[first + 4 * k + t][g],
                                           listed_.weights[first + 4 * k + 4 + t][g]};
        Fragment<float, 4> rows[2];
#pragma unroll
        for (int i = 0; i < 8; ++i)
          rows[i / 4].Set(i % 4, __float_as_uint(weights[i % 4 / 2].at[i / 4 * 2 + i % 2]));
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          Fragment<float, 2> columns;
#pragma unroll
          for (int i = 0; i < 2; ++i) {
            columns.high[i] = __float_as_uint(Widen(packs[k + i].at[j]));
            if (sizeof(T) == 4) columns.Set(i, columns.high[i]);
          }
          Multiply(rows[0], columns, sums_[0][j]);
          Multiply(rows[1], columns, sums_[1][j]);
        }
      }
    }
  }

  WARP_DEVICE void AddPlainly(const T* features, int count) {
#pragma unroll 1
    for (int entry = share_; entry < count; entry += shares()) {
      const int pixel = listed_.pixels[entry];
      const Pack<float, 4> weights = listed_.weights[entry][threadIdx.x % 32 / 4];
#pragma unroll
      for (int half = 0; half < 8; half += 4) {
        const int c = first_ + threadIdx.x % 4 * 8 + half;
        if (pixel < 0 || c >= channels_) continue;
        float values[4];
        Load(features + int64_t{pixel} * channels_ + c, values);
#pragma unroll
        for (int i = 0; i < 16; ++i) {
          if (__float_as_uint(weights.at[i / 4]) != __float_as_uint(kUnpaired))
            Of(i / 4, half + i % 4) += weights.at[i / 4] * values[i % 4];
        }
      }
    }
  }

  // Adds up the CUDA warps that shared the entries, in a tree.
  WARP_DEVICE void JoinShares() {
    static_assert(sizeof(Listed::weights) >= kThreads / 2 * 32 * sizeof(float));
    float* const exchange = reinterpret_cast<float*>(listed_.weights);
#pragma unroll 1
    for (int half = kThreads / 2; half >= 32 << log_across_; half /= 2) {
      __syncthreads();
#pragma unroll
      for (int i = 0; i < 32; ++i) {
        if (threadIdx.x >= half && threadIdx.x < 2 * half)
          exchange[i * half + threadIdx.x - half] = Of(i / 8, i % 8);
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < 32; ++i) {
        if (threadIdx.x < half) Of(i / 8, i % 8) += exchange[i * half + threadIdx.x];
      }
    }
  }

  Listed& listed_;
  int channels_, first_, log_across_, share_;
  float sums_[2][4][4];
};

// Appends the `value` of each thread that has one to a ring in shared memory, in the order of the threads,
// and returns the ring's new end. The whole block must call it.
template <int kLength>
WARP_DEVICE int Append(bool has, int value, int (&ring)[kLength], int end) {
  __shared__ int counts[kWarps];
  const unsigned votes = __ballot_sync(kAllLanes, has), lane = threadIdx.x % 32;
  if (lane == 0) counts[threadIdx.x / 32] = __popc(votes);
  __syncthreads();
  const int count = lane < kWarps ? counts[lane] : 0,
            before = __reduce_add_sync(kAllLanes, lane < threadIdx.x / 32 ? count : 0);
  if (has) ring[(end + before + __popc(votes & ((1u << lane) - 1))) % kLength] = value;
  __syncthreads();
  return end + __reduce_add_sync(kAllLanes, count);
}

#endif  // __CUDA_ARCH__ >= 800

template <class T>
__global__ void __launch_bounds__(kThreads, kGatherTileBlocks)
    GatherTilesKernel(WARP_PARAM LookupParams p, const Origin* __restrict__ origins,
                      const float* __restrict__ wide, WARP_PARAM Pyramid<const T> b, T* __restrict__ a) {
#if __CUDA_ARCH__ >= 800
  static_assert(kThreads == 2 * kListedAtOnce, "a thread gathers one entry's weights for half of the tile");
  __shared__ Listed listed;
  const Tile tile(p.size, blockIdx.x / ChannelBlocks(p));
  TileSums<T> sums(p, blockIdx.x % ChannelBlocks(p), listed);
  const int own = threadIdx.x % kListedAtOnce, area = p.side() * p.side();
  sums.template Sum<false>([&](const auto& add) {
#pragma unroll 1
    for (int level = 0; level < p.levels; ++level) {
      const TileList list(p, origins, tile, level);
#pragma unroll 1
      for (int first = 0; first < list.count; first += kListedAtOnce) {
        const TileList::Entry entry = list[first + own];
        if (threadIdx.x < kListedAtOnce) listed.pixels[own] = entry.pixel;
#pragma unroll 1
        for (int row = threadIdx.x / kListedAtOnce; row < 4; row += 2) {
          const float* window = wide + (tile.Pixel(8 * row) * p.levels + level) * area;
          Pack<float, 4> weights[2];
#pragma unroll
          for (int column = 0; column < 8; ++column, window += p.levels * area) {
            const int slot = list.Slot(entry, 8 * row + column, list.OriginOf(8 * row + column));
            weights[column / 4].at[column % 4] = LoadIf(slot >= 0, window + slot, kUnpaired);
          }
          listed.weights[own][2 * row] = weights[0];
          listed.weights[own][2 * row + 1] = weights[1];
        }
        add(b.Image(p, level, tile.item), Min(list.count - first, kListedAtOnce));
      }
    }
  });
  sums.Write(tile, a);
#endif
}

// A CUDA warp finds the box of one run in every level.
__global__ void __launch_bounds__(kThreads)
    ReachKernel(WARP_PARAM LookupParams p, const Origin* __restrict__ origins, int64_t runs,
                int4* __restrict__ reach) {
#if __CUDA_ARCH__ >= 800
  const int64_t item = ThreadIndex() / 32 / runs, run = ThreadIndex() / 32 % runs,
                pixel = 32 * run + threadIdx.x % 32;
  if (item >= p.batch) return;
  for (int level = 0; level < p.levels; ++level) {
    const Origin origin = pixel < p.pixels() ? origins[(item * p.pixels() + pixel) * p.levels + level]
                                             : Origin{kAbsent, kAbsent};
    const int4 box = BoxAround(origin, p.side(), p.target[level]);
    if (threadIdx.x % 32 == 0) reach[(item * p.levels + level) * runs + run] = box;
  }
#endif
}

// The list of a tile of `b` is the pixels of `a` whose windows reach it. The block finds the runs whose boxes
// do, and then tests the pixels of those.
template <class T>
__global__ void __launch_bounds__(kThreads, kScatterTileBlocks)
    ScatterTilesKernel(WARP_PARAM LookupParams p, WARP_PARAM ScatterPlan plan,
                       const Origin* __restrict__ origins, const float* __restrict__ wide,
                       const T* __restrict__ a, WARP_PARAM Pyramid<T> b) {
#if __CUDA_ARCH__ >= 800
  __shared__ Listed listed;
  __shared__ int runs[kThreads], sources[2 * kThreads];
  int level = p.levels - 1;
  uint32_t block = blockIdx.x;
  for (; blockIdx.x >= plan.levels[level].end; --level) block = blockIdx.x - plan.levels[level].end;
  const int parts = plan.levels[level].parts, part = block / ChannelBlocks(p) % parts, side = p.side();
  const Tile tile(p.target[level], block / ChannelBlocks(p) / parts);
  TileSums<T> sums(p, block % ChannelBlocks(p), listed);
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int64_t first_window = tile.item * p.pixels() * p.levels + level;
  const int4* reach = plan.reach + (tile.item * p.levels + level) * plan.runs;

  // Lists `count` of the sources, from `begin` on. A CUDA warp takes an entry at a time, and a lane a pixel
  // of the tile.
  const auto gather_weights = [&](int begin, int count) {
    constexpr int kEach = kListedAtOnce / kWarps;
    const int own = lane % kEach * kWarps + warp,
              source = own < count ? sources[(begin + own) % (2 * kThreads)] : -1;
    const Origin origin =
        source >= 0 ? origins[first_window + int64_t{source} * p.levels] : Origin{kAbsent, kAbsent};
    if (lane < kEach) listed.pixels[own] = source;
#pragma unroll 8
    for (int i = 0; i < kEach; ++i) {
      const unsigned y = tile.y + lane / 8 - __shfl_sync(kAllLanes, origin.y, i),
                     x = tile.x + lane % 8 - __shfl_sync(kAllLanes, origin.x, i);
      const float* window =
          wide + (first_window + int64_t{__shfl_sync(kAllLanes, source, i)} * p.levels) * (side * side);
      const float weight = LoadIf(y < side && x < side && tile.Has(lane), window + (y * side + x), 0.0f);
      listed.weights[i * kWarps + warp][lane / 4].at[lane % 4] = weight == 0 ? kUnpaired : weight;
    }
  };
  sums.template Sum<true>([&](const auto& add) {
    int64_t scanned = 0;
    int tested = 0, found = 0, begin = 0, end = 0;
#pragma unroll 1
    for (;;) {
      if (end - begin < kListedAtOnce && tested < found) {
        const int64_t source = tested + warp < found ? int64_t{32} * runs[tested + warp] + lane : p.pixels();
        const Origin origin =
            source < p.pixels() ? origins[first_window + source * p.levels] : Origin{kAbsent, kAbsent};
        const int y = tile.y - origin.y, x = tile.x - origin.x;
        end = Append(y > -4 && y < side && x > -8 && x < side, static_cast<int>(source), sources, end);
        tested += kWarps;
      } else if (end - begin < kListedAtOnce && scanned * parts + part < plan.runs) {
        const int64_t run = (scanned + threadIdx.x) * parts + part;
        const int4 box = run < plan.runs ? reach[run] : int4{};
        found = Append(box.x < tile.y + 4 && box.z > tile.y && box.y < tile.x + 8 && box.w > tile.x,
                       static_cast<int>(run), runs, 0);
        tested = 0;
        scanned += kThreads;
      } else if (end > begin) {
        const int count = Min(end - begin, kListedAtOnce);
        gather_weights(begin, count);
        add(a + tile.item * p.pixels() * p.channels, count);
        begin += count;
      } else {
        return;
      }
    }
  });
  if (parts == 1) return sums.Write(tile, b.at[level]);
  sums.Write(tile, plan.levels[level].partial + part * p.batch * p.target_pixels(level) * p.channels);
#endif
}

// Adds up the parts of four sums, in order.
template <class T>
struct JoinParts {
  const float* partial;
  int parts;
  int64_t count;
  T* level;

  WARP_DEVICE void operator()(int64_t i) const {
    double totals[4] = {};
    float four[4];
#pragma unroll 4
    for (int part = 0; part < parts; ++part) {
      Load(partial + part * count + 4 * i, four);
      for (int k = 0; k < 4; ++k) totals[k] += four[k];
    }
    for (int k = 0; k < 4; ++k) four[k] = static_cast<float>(totals[k]);
    Store(level + 4 * i, four);
  }
};

}  // namespace

ScatterPlan::ScatterPlan(const LookupParams& p, Scratch& scratch)
    : levels{}, runs(CeilDiv(p.pixels(), 32)), reach(scratch.Take<int4>(p.batch * p.levels * runs)) {
  int64_t blocks = 0;
  for (int level = p.levels - 1; level >= 0; --level) {
    // The sources of a tile, were they spread evenly over the level.
    const double share =
        Min(1.0, (p.side() + 3.0) * (p.side() + 7) / Max<int64_t>(p.target_pixels(level), 1));
    // A wide window makes every list long. Then the blocks are even, and parts would only take memory.
    const int64_t most = Max<int64_t>(p.pixels() / Max<int64_t>(p.target_pixels(level), 1), 1);
    const auto parts = static_cast<int>(
        Clamp<int64_t>(CeilDiv(static_cast<int64_t>(share * p.pixels()), kSourcesPerPart), 1, most));
    blocks += p.batch * TileCount(p.target[level]) * parts * ChannelBlocks(p);
    levels[level] = {
        blocks, parts,
        scratch.Take<float>(parts > 1 ? parts * p.batch * p.target_pixels(level) * p.channels : 0)};
  }
}

template <class T>
Status GatherTiles(const Device& device, const WideWindows<T>& windows, const Pyramid<const T>& b, T* a) {
  const LookupParams& p = windows.p;
  return Launch(device, GatherTilesKernel<T>, p.batch * TileCount(p.size) * ChannelBlocks(p), 0, p,
                windows.origins, windows.wide, b, a);
}

template <class T>
Status ScatterTiles(const Device& device, const WideWindows<T>& windows, const ScatterPlan& plan, const T* a,
                    const Pyramid<T>& b) {
  const LookupParams& p = windows.p;
  WARP_RETURN_IF_ERROR(Launch(device, ReachKernel, CeilDiv(p.batch * plan.runs, kWarps), 0, p,
                              windows.origins, plan.runs, plan.reach));
  WARP_RETURN_IF_ERROR(Launch(device, ScatterTilesKernel<T>, plan.levels[0].end, 0, p, plan, windows.origins,
                              windows.wide, a, b));
  for (int level = 0; level < p.levels; ++level) {
    const int64_t count = p.batch * p.target_pixels(level) * p.channels;
    const JoinParts<T> join{plan.levels[level].partial, plan.levels[level].parts, count, b.at[level]};
    if (join.parts > 1) WARP_RETURN_IF_ERROR(ForEach(device, count / 4, join));
  }
  return {};
}

#define WARP_INSTANTIATE(T)                                                                        \
  template Status GatherTiles(const Device&, const WideWindows<T>&, const Pyramid<const T>&, T*);  \
  template Status ScatterTiles(const Device&, const WideWindows<T>&, const ScatterPlan&, const T*, \
                               const Pyramid<T>&);
WARP_INSTANTIATE(Half)
WARP_INSTANTIATE(BFloat16)
WARP_INSTANTIATE(float)

}  // namespace warp_ops::cuda
