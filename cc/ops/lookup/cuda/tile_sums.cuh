// The product that both of the lookup's adjoints are: sums[pixel][channel] += weights[pixel][entry] *
// features[entry][channel], for the 64 pixels of a tile and the entries of its list. A block owns its sums
// and takes its list in a fixed order, so there are no atomics and the result is deterministic.
//
// The list goes through shared memory in stages of 32 entries. While the block multiplies one stage, the
// weights and the features of the next are on their way. Each CUDA warp owns 32 channels of the whole tile,
// and takes eight entries at a time. Lane 4 g + t holds:
//
//   weights    the pixels 4 g to 4 g + 3 of each half of the tile, for the entries 2 t and 2 t + 1
//   features   the channels 4 g to 4 g + 3 of those entries
//   sums       the same pixels, for the channels 8 t to 8 t + 7
//
// Half features are exact in TF32, and are multiplied as that.
#ifndef CC_OPS_LOOKUP_CUDA_TILE_SUMS_CUH_
#define CC_OPS_LOOKUP_CUDA_TILE_SUMS_CUH_

#include "cc/ops/lookup/cuda/tiles.cuh"

namespace warp_ops::cuda {

inline constexpr int kBlockChannels = 32 * kWarps, kStageEntries = 32;

// The entries of a stage whose features each CUDA warp fetches.
inline constexpr int kWarpEntries = kStageEntries / kWarps;

WARP_INLINE int ChannelBlocks(const LookupParams& p) {
  return (p.channels + kBlockChannels - 1) / kBlockChannels;
}

// Each row has 16 spare bytes, which keep the reads and the writes of a CUDA warp in separate banks.
template <class T>
struct alignas(16) Stage {
  T features[kStageEntries][kBlockChannels + 16 / sizeof(T)];
  float weights[kStageEntries][kTilePixels + 4];
};

#if __CUDA_ARCH__ >= 800

// What a list fills a stage through.
template <class T>
struct StageWriter {
  Stage<T>& stage;
  int first, channels;  // The block's first channel, and those of a pixel.
  bool plainly;

  // A whole CUDA warp fetches one entry: a pixel of `image`, or zeros for -1.
  WARP_DEVICE void Features(int entry, const T* image, int pixel) const {
    constexpr int N = 16 / sizeof(T);
    const T* row = image + int64_t{Max(pixel, 0)} * channels + first;
#pragma unroll
    for (int i = 0, c = threadIdx.x % 32 * N; i < kBlockChannels / (32 * N); ++i, c += 32 * N) {
      if (first + c / 32 * 32 < channels)
        CopyAsync<16>(stage.features[entry] + c, row + c, pixel >= 0 && first + c < channels);
    }
  }

  // In a plain pass, an entry that does not pair with the pixel is kUnpaired. With kSkipsZero, so is one
  // whose weight is zero.
  template <bool kSkipsZero>
  WARP_DEVICE void Weight(int entry, int pixel, bool paired, const float* weight) const {
    if (!plainly) return CopyAsync<4>(&stage.weights[entry][pixel], weight, paired);
    const float read = LoadIf(paired, weight, kUnpaired);
    stage.weights[entry][pixel] = kSkipsZero && read == 0 ? kUnpaired : read;
  }
};

// A tile's sums over the channels of one block. P is float or Tf32.
template <class T, class P>
class TileSums {
 public:
  WARP_DEVICE TileSums(const LookupParams& p, int block, Stage<T>* stages)
      : stages_(stages), channels_(p.channels), first_(block * kBlockChannels) {}

  // list.Next() moves to a further stage, or returns false. list.Fill(writer) fills it. Only a list that is
  // `kUnbounded` by the shapes can be too long for float32, and is drained into float64 totals. It returns
  // whether the list had any entry.
  template <bool kUnbounded, class List>
  WARP_DEVICE bool Sum(const List& list) {
    if (!Pass<kUnbounded, false>(list)) return false;
    // In a product, a non-finite number reaches pixels that it does not pair with. That is rare, and redone.
    float total = 0;
#pragma unroll
    for (int i = 0; i < 64; ++i) total += Of(i / 8, i % 8);
    if (__syncthreads_or(!IsFinite(total))) Pass<kUnbounded, true>(list);
    return true;
  }

  template <class Out>
  WARP_DEVICE void Write(const Tile& tile, const Round& round, Out* tensor) {
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const int pixel = PixelOf(i / 2), c = first_ + column() + threadIdx.x % 4 * 8 + i % 2 * 4;
      float four[4] = {Of(i / 2, i % 2 * 4), Of(i / 2, i % 2 * 4 + 1), Of(i / 2, i % 2 * 4 + 2),
                       Of(i / 2, i % 2 * 4 + 3)};
      if (tile.Has(pixel) && c < channels_) Deposit(round, tensor + tile.Pixel(pixel) * channels_ + c, four);
    }
  }

 private:
  static constexpr bool kSplits = std::is_same_v<P, float>;

  // The sum of one of this lane's eight pixels and eight channels.
  WARP_DEVICE float& Of(int pixel, int channel) {
    return sums_[pixel / 2][channel % 4][pixel % 2 * 2 + channel / 4];
  }
  WARP_DEVICE static int PixelOf(int i) { return i / 4 * 32 + threadIdx.x % 32 / 4 * 4 + i % 4; }

  // This CUDA warp's first channel in a stage.
  WARP_DEVICE static int column() { return threadIdx.x / 32 * 32; }

  template <bool kUnbounded, bool kPlainly, class List>
  WARP_DEVICE bool Pass(List list) {
#pragma unroll
    for (int i = 0; i < 64; ++i) Of(i / 8, i % 8) = 0;
    double local[64], *totals = local;
    asm("" : "+l"(totals));  // They are seldom used, and must take no registers.
    constexpr int kDrainedStages = kMostFloatTerms / kStageEntries;
    int filled = 0;
#pragma unroll 1
    for (bool more = true; more; ++filled) {
      more = list.Next();
      AwaitCopies();
      if (more) list.Fill(StageWriter<T>{stages_[filled % 2], first_, channels_, kPlainly});
      if (filled == 0 || first_ + column() >= channels_) continue;
      kPlainly ? AddPlainly(stages_[1 - filled % 2]) : Add(stages_[1 - filled % 2]);
      if (kUnbounded && filled % kDrainedStages == 0) Drain(totals, filled > kDrainedStages);
    }
    const bool drained = kUnbounded && filled > kDrainedStages && first_ + column() < channels_;
#pragma unroll
    for (int i = 0; i < 64 && drained; ++i) Of(i / 8, i % 8) += totals[i];
    return filled > 1;
  }

  WARP_DEVICE void Drain(double* totals, bool again) {
#pragma unroll
    for (int i = 0; i < 64; ++i) totals[i] = (again ? totals[i] : 0) + Of(i / 8, i % 8), Of(i / 8, i % 8) = 0;
  }

  WARP_DEVICE void Add(const Stage<T>& stage) {
    const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
#pragma unroll(kSplits ? 1 : kStageEntries / 8)
    for (int first = 0; first < kStageEntries; first += 8) {
      Fragment<P, 2> columns[4];
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        const auto four =
            *reinterpret_cast<const Pack<T, 4>*>(stage.features[first + 2 * t + e] + column() + 4 * g);
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          columns[j].high[e] = __float_as_uint(Widen(four.at[j]));
          if (sizeof(T) == 4) columns[j].Set(e, columns[j].high[e]);
        }
      }
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        Fragment<P, 4> rows[2];
#pragma unroll
        for (int e = 0; e < 2; ++e) {
          const auto four = *reinterpret_cast<const Pack<uint32_t, 4>*>(stage.weights[first + 2 * t + e] +
                                                                        PixelOf(4 * half));
#pragma unroll
          for (int i = 0; i < 4; ++i) {
            rows[i / 2].high[2 * e + i % 2] = four.at[i];
            if (kSplits) rows[i / 2].Set(2 * e + i % 2, four.at[i]);
          }
        }
#pragma unroll
        for (int i = 0; i < 8; ++i) MultiplyAdd(rows[i / 4], columns[i % 4], sums_[2 * half + i / 4][i % 4]);
      }
    }
  }

  WARP_DEVICE void AddPlainly(const Stage<T>& stage) {
#pragma unroll 1
    for (int entry = 0; entry < kStageEntries; ++entry) {
#pragma unroll
      for (int i = 0; i < 64; ++i) {
        const uint32_t bits = __float_as_uint(stage.weights[entry][PixelOf(i / 8)]);
        const float weight =
            __uint_as_float(kSplits ? bits : bits & 0xffffe000u);  // As a tensor core cuts it.
        if (bits != __float_as_uint(kUnpaired))
          Of(i / 8, i % 8) += weight * Widen(stage.features[entry][column() + threadIdx.x % 4 * 8 + i % 8]);
      }
    }
  }

  Stage<T>* stages_;
  int channels_, first_;
  float sums_[4][4][4];
};

#endif  // __CUDA_ARCH__ >= 800

}  // namespace warp_ops::cuda

#endif  // CC_OPS_LOOKUP_CUDA_TILE_SUMS_CUH_
