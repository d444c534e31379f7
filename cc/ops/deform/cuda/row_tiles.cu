// The convolution. A CUDA warp multiplies its tile by 64 filters, 64 bytes of the depth at a time, as
// PieceRows does.
#include "cc/ops/deform/cuda/tiles.cuh"

namespace warp_ops::cuda {
namespace {

// The right factor, [kernel][tile of columns][tap][step][8][lane], in the order in which the lanes read it.
// A tap's channels are padded with zeros to whole steps of four pieces.
template <class T>
struct Packed {
  static constexpr int N = 16 / sizeof(T), kStepPieces = 4 * kTileColumns;
  int taps, channels, steps, columns, tiles;
  int64_t kernel_size, count;
  const T* kernel;
  Piece* pieces;

  Packed(const DeformParams& p, Input given, Scratch& scratch)
      : taps(p.taps),
        channels(p.channels()),
        steps(static_cast<int>(CeilDiv(channels, 4 * N))),
        columns(p.filters),
        tiles(static_cast<int>(CeilDiv(columns, kTileColumns))),
        kernel_size(p.kernel_size()),
        count(p.kernels() * tiles * taps * steps * kStepPieces),
        kernel(static_cast<const T*>(given)),
        pieces(scratch.Take<Piece>(count)) {}

  // Column g of fragment j is placed so that each lane ends with runs of four adjacent sums.
  WARP_DEVICE void operator()(int64_t i) const {
    const int t = i % 4, g = i / 4 % 8, j = i / 32 % 8;
    const int64_t step = i / kStepPieces, tap = step / steps, tile = tap / taps;
    const int64_t column = tile % tiles * kTileColumns + j / 2 * 16 + g / 2 * 4 + j % 2 * 2 + g % 2,
                  first = (step % steps * 4 + t) * N;
    const T* from = kernel + tile / tiles * kernel_size + column + (tap % taps * channels + first) * columns;
    Pack<T, N> piece = {};
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (column < columns && first < channels) piece.at[k] = from[int64_t{k} * columns];
    }
    pieces[i] = BitCast<Piece>(piece);
  }
};

// What one CUDA warp sums.
struct Task {
  PixelTile tile;
  int column_tile;
};

// A block takes 16 x 16 pixels, whose samples share their lines of the cache, and one tile of columns.
struct Squares {
  Divider tiles, across, down;

  Squares(const DeformParams& p, int column_tiles)
      : tiles(column_tiles), across(CeilDiv(p.size[1], 16)), down(CeilDiv(p.size[0], 16)) {}

  int64_t Blocks(const DeformParams& p) const {
    return p.batch() * tiles.divisor() * across.divisor() * down.divisor();
  }

  WARP_DEVICE Task Own() const {
    uint32_t block = blockIdx.x;
    const int warp = threadIdx.x / 32, column_tile = tiles.Split(block), x = across.Split(block),
              y = down.Split(block);
    return {{block, y * 16 + warp / 2 * 4, x * 16 + warp % 2 * 8}, column_tile};
  }
};

#if __CUDA_ARCH__ >= 800
template <class T, class P>
class RowSums {
 public:
  WARP_DEVICE RowSums(const DeformParams& p, const Task& task, const Packed<T>& right)
      : tile(task.tile), column_tile_(task.column_tile) {
    const int64_t first =
        ((p.shared_kernel ? 0 : tile.item) * right.tiles + column_tile_) * right.taps * right.steps;
    right_ = Opaque(right.pieces + first * right.kStepPieces + threadIdx.x % 32);
  }

  // Adds one step of the depth, which is counted through all taps.
  WARP_DEVICE void Add(int step, const Piece (&left)[4]) {
    const PieceRows<P> rows(left);
    const Piece* pieces = right_ + int64_t{step} * Packed<T>::kStepPieces;
#pragma unroll
    for (int j = 0; j < 8; ++j) rows.Times(LoadPack<4>(pieces[32 * j].at), sums_[0][j], sums_[1][j]);
  }

  WARP_DEVICE void Write(const DeformParams& p, int columns, T* out) const {
#pragma unroll
    for (int n = 0; n < 16; ++n) {
      const int m = n / 4, j = n % 4 * 2, pixel = 8 * m + threadIdx.x % 32 / 4,
                column = column_tile_ * kTileColumns + 8 * j + threadIdx.x % 4 * 4;
      const float (&low)[4] = sums_[m / 2][j], (&high)[4] = sums_[m / 2][j + 1];
      const float four[4] = {low[m % 2 * 2], low[m % 2 * 2 + 1], high[m % 2 * 2], high[m % 2 * 2 + 1]};
      if (tile.Has(p, pixel) && column < columns)
        Store<Reuse::kNever>(out + tile.Pixel(p, pixel) * columns + column, four);
    }
  }

  PixelTile tile;

 private:
  int column_tile_;
  const Piece* right_;
  float sums_[2][8][4] = {};
};
#endif

// All taps read one line of each pixel, which is two steps, before any reads the next. That keeps a block's
// pixels in the L1 cache.
constexpr int kSlabBytes = 128;

template <class T, class P>
__global__ void __launch_bounds__(kThreads, kDeformBlocks)
    ConvolveKernel(WARP_PARAM DeformParams p, WARP_PARAM Squares squares, WARP_PARAM Packed<T> kernel,
                   const DeformConvTensors t, const Divider group_channels, int held_groups) {
#if __CUDA_ARCH__ >= 800
  constexpr int N = Packed<T>::N, kSlabSteps = kSlabBytes / 64;
  // With TF32 the L1 cache is the limit. There both steps are read together, and odd pixels take them in the
  // other order, so that their loads meet other banks.
  constexpr int kTurns = std::is_same_v<P, Tf32> ? 2 : 1;
  const int g = threadIdx.x % 32 / 4, odd = g % kTurns;
  extern __shared__ Located32 all_located[];
  Located32* const located = all_located + threadIdx.x / 32 * held_groups;
  RowSums<T, P> sums(p, squares.Own(), kernel);
  if (!sums.tile.Has(p, 0)) return;
  const auto group_of = [&](uint32_t c) { return group_channels.Split(c), static_cast<int>(c); };
#pragma unroll 1
  for (int slab = 0; slab < kernel.steps; slab += kSlabSteps) {
    const int end = Min(slab + kSlabSteps, kernel.steps), first_group = group_of(slab * 4 * N),
              last_group = group_of(Min(end * 4 * N, p.channels()) - 1);
#pragma unroll 1
    for (int tap = 0; tap < p.taps; ++tap) {
      LocateTile<T>(p, t, sums.tile, tap, first_group, last_group + 1, located);
#pragma unroll 1
      for (int step = slab; step < end; step += kTurns) {
        Piece left[kTurns][4];
#pragma unroll
        for (int turn = 0; turn < kTurns; ++turn) {
          const int c = (4 * (step + (turn ^ odd)) + threadIdx.x % 4) * N,
                    group = Min(group_of(c), last_group);
          const T* column = Opaque(static_cast<const T*>(t.images) + (c - group * p.columns.group_channels));
#pragma unroll
          for (int i = 0; i < 4; ++i) {
            float blended[N];
            Sample<N, T>(p, column, located[group - first_group], 8 * i + g, c < p.channels()).Blend(blended);
            left[turn][i] = BitCast<Piece>(NarrowPack<T>(blended));
          }
        }
#pragma unroll
        for (int turn = 0; turn < kTurns; ++turn) {
          Piece own[4];
#pragma unroll
          for (int i = 0; i < 16; ++i)
            own[i / 4].at[i % 4] =
                odd ? left[kTurns - 1 - turn][i / 4].at[i % 4] : left[turn][i / 4].at[i % 4];
          if (step + turn < end) sums.Add(tap * kernel.steps + step + turn, own);
        }
      }
    }
  }
  sums.Write(p, p.filters, static_cast<T*>(t.values));
#endif
}

}  // namespace

bool HasDeformTiles(const Device& device, const DeformParams& p) {
  return FitsTiles(p) && HasTensorCores(device, ConvolveKernel<float, float>);
}

Status ConvolveTiles(const Device& device, const DeformParams& p, const DeformConvTensors& t,
                     Scratch& scratch) {
  return DispatchTileType(p, [&](auto zero) -> Status {
    using T = decltype(zero);
    const Packed<T> kernel(p, t.kernel, scratch);
    if (scratch.measuring()) return {};
    WARP_RETURN_IF_ERROR(ForEach(device, kernel.count, kernel));
    const Squares squares(p, kernel.tiles);
    const int groups = GroupsWithin(p, kSlabBytes / sizeof(T));
    return DispatchProduct<T>(device, [&](auto product) {
      return Launch(device, ConvolveKernel<T, decltype(product)>, squares.Blocks(p),
                    kWarps * groups * sizeof(Located32), p, squares, kernel, t,
                    Divider(p.columns.group_channels), groups);
    });
  });
}

}  // namespace warp_ops::cuda
