// The gradient of the kernel, whose sums run over the pixels. A CUDA warp owns 32 channels of one tap and 64
// filters, and walks through one part of a batch element's tiles, a row of eight pixels at a time. Lane 4 g +
// t holds:
//
//   samples   the channels 4 g to 4 g + 3, of the pixels t and t + 4
//   values    the filters 4 g to 4 g + 3 of each 32, of those pixels
//   sums      the same channels, for the filters 8 t to 8 t + 7 of each 32
//
// Eight adjacent lanes must read one line of the cache, or each load costs four times as much. So lane 8 t +
// g reads those numbers, and a shuffle hands them over.
//
// Half types are multiplied as TF32, in which their values are exact.
#include "cc/ops/deform/cuda/tiles.cuh"

namespace warp_ops::cuda {
namespace {

constexpr int kWarpChannels = 32;

// How the CUDA warps share the work. Those of a block differ first in their taps, and so read the same
// pixels.
struct Shares {
  Divider taps, slabs, filter_tiles, across, parts;
  int64_t tiles, part_tiles, count;

  explicit Shares(const DeformParams& p)
      : taps(p.taps),
        slabs(CeilDiv(p.channels(), kWarpChannels)),
        filter_tiles(CeilDiv(p.filters, kTileColumns)),
        across(CeilDiv(p.size[1], 8)),
        tiles(CeilDiv(p.size[0], 4) * across.divisor()) {
    const int64_t each = p.batch() * p.taps * slabs.divisor() * filter_tiles.divisor();
    part_tiles = Clamp(CeilDiv(tiles, Max<int64_t>(kWantedWarps / each, 1)), kLeastPartTiles, kMostPartTiles);
    parts = Divider(CeilDiv(tiles, part_tiles));
    count = each * parts.divisor();
  }
};

[[maybe_unused]] WARP_DEVICE uint32_t HandOver(uint32_t word) {
  return __shfl_sync(kAllLanes, word, threadIdx.x % 4 * 8 + threadIdx.x % 32 / 4);
}

template <class T, class P>
__global__ void __launch_bounds__(kThreads, kDeformBlocks)
    KernelGradKernel(WARP_PARAM DeformParams p, WARP_PARAM Shares shares,
                     WARP_PARAM DeformKernelGradTensors t, int held_groups, float* __restrict__ partial) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ Located32 all_located[];
  Located32* const located = all_located + threadIdx.x / 32 * held_groups;
  int64_t index = ThreadIndex() / 32;
  if (index >= shares.count) return;
  const int lane = threadIdx.x % 32, g = lane / 4, own = lane % 4, each = p.columns.group_channels;
  const int tap = shares.taps.Split(index), first = shares.slabs.Split(index) * kWarpChannels,
            filter = shares.filter_tiles.Split(index) * kTileColumns, c = first + 4 * (lane % 8);
  partial +=
      index * p.kernel_size() + (int64_t{tap} * p.channels() + first + 4 * g) * p.filters + filter + 8 * own;
  int64_t row = shares.parts.Split(index) * shares.part_tiles;
  int left = static_cast<int>(Min(shares.tiles - row, shares.part_tiles));
  PixelTile tile{index, 0, static_cast<int>(shares.across.Split(row)) * 8};
  tile.y = static_cast<int>(row) * 4;
  const int first_group = first / each, last_group = (Min(first + kWarpChannels, p.channels()) - 1) / each,
            group = Min(c / each, last_group);
  const T* column = Opaque(static_cast<const T*>(t.images) + (c - group * each));

  float sums[2][8][4] = {};
#pragma unroll 1
  for (; left > 0; --left) {
    LocateTile<T>(p, t, tile, tap, first_group, last_group + 1, located);
#pragma unroll 1
    for (int pixel = lane / 8; pixel < 32; pixel += 8) {
      Sample<4, T> samples[2];
      Pack<T, 4> values[2][2] = {};
      const T* from =
          Opaque(static_cast<const T*>(t.values) + tile.Pixel(p, pixel) * p.filters + filter + lane % 8 * 4);
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        samples[e] = {p, column, located[group - first_group], pixel + 4 * e, c < p.channels()};
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          if (tile.Has(p, pixel + 4 * e) && filter + 32 * half + lane % 8 * 4 < p.filters)
            values[e][half] = LoadPack<4>(from + int64_t{4 * e} * p.filters + 32 * half);
        }
      }
      Fragment<P, 4> rows[2];
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        float four[4];
        samples[e].Blend(four);
#pragma unroll
        for (int i = 0; i < 4; ++i) rows[i / 2].Set(2 * e + i % 2, HandOver(__float_as_uint(four[i])));
#pragma unroll
        for (Pack<T, 4>& pack : values[e]) {
          auto words = BitCast<Pack<uint32_t, sizeof(T)>>(pack);
#pragma unroll
          for (uint32_t& word : words.at) word = HandOver(word);
          pack = BitCast<Pack<T, 4>>(words);
        }
      }
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        Fragment<P, 2> columns;
#pragma unroll
        for (int e = 0; e < 2; ++e) {
          columns.high[e] = __float_as_uint(Widen(values[e][j / 4].at[j % 4]));
          if (sizeof(T) == 4) columns.Set(e, columns.high[e]);
        }
        MultiplyAdd(rows[0], columns, sums[0][j]);
        MultiplyAdd(rows[1], columns, sums[1][j]);
      }
    }
    tile.x += 8;
    if (tile.x >= p.size[1]) tile.x = 0, tile.y += 4;
  }
#pragma unroll
  for (int n = 0; n < 16; ++n) {
    const int k = n / 4, half = n / 2 % 2, at = k % 2 * 2 + n % 2, offset = 32 * half + n % 2 * 4;
    const float (&own_sums)[8][4] = sums[k / 2];
    const float four[4] = {own_sums[4 * half][at], own_sums[4 * half + 1][at], own_sums[4 * half + 2][at],
                           own_sums[4 * half + 3][at]};
    if (first + 4 * g < p.channels() && filter + 8 * own + offset < p.filters)
      Store(partial + int64_t{k} * p.filters + offset, four);
  }
#endif
}

}  // namespace

Status KernelGradTiles(const Device& device, const DeformParams& p, const DeformKernelGradTensors& t,
                       Scratch& scratch) {
  const Shares shares(p);
  float* const partial = scratch.Take<float>(p.batch() * shares.parts.divisor() * p.kernel_size());
  if (scratch.measuring()) return {};
  const int groups = GroupsWithin(p, kWarpChannels);
  WARP_RETURN_IF_ERROR(DispatchTileType(p, [&](auto zero) {
    using T = decltype(zero);
    auto kernel = KernelGradKernel<T, Tf32>;
    if constexpr (sizeof(T) == 4) kernel = device.tf32 ? kernel : KernelGradKernel<T, float>;
    return Launch(device, kernel, CeilDiv(shares.count, kWarps), kWarps * groups * sizeof(Located32), p,
                  shares, t, groups, partial);
  }));
  return ForEach(device, p.batch() * p.kernel_size(),
                 JoinKernelParts<float>{shares.parts.divisor(), p.kernel_size(), partial,
                                        static_cast<float*>(t.to_kernel)});
}

}  // namespace warp_ops::cuda
