// LookupDot on tensor cores; see tiles.cuh. A CUDA warp multiplies 32 entries of a list by the whole tile.
// The order of a product's terms is free, so operands go from memory to registers 16 bytes at a time, with no
// shared memory.
#include "cc/ops/lookup/cuda/tiles.cuh"

namespace warp_ops::cuda {
namespace {

#if __CUDA_ARCH__ >= 800
// Lane 4 g + t gives the entries 8 m + g and the tile's pixels 8 j + g. It gets the product of entry 8 m + g
// with pixel 8 j + 2 t + i in sums[m / 2][j][m % 2 * 2 + i].
template <class T>
WARP_DEVICE void MultiplyPixels(const T* const (&entries)[4], const T* const (&own)[4], int channels,
                                float (&sums)[2][4][4]) {
  constexpr int N = 16 / sizeof(T);
#pragma unroll(sizeof(T) == 2 ? 2 : 1)
  for (int first = 0; first < channels; first += 4 * N) {
    const int c = first + threadIdx.x % 4 * N;
    Pack<uint32_t, 4> listed[4] = {}, tiled[4] = {};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (c >= channels) continue;
      listed[i] = BitCast<Pack<uint32_t, 4>>(LoadPack<N>(entries[i] + c));
      tiled[i] = BitCast<Pack<uint32_t, 4>>(LoadPack<N>(own[i] + c));
    }
#pragma unroll
    for (int k = 0; k < 4; k += 2) {
      Fragment<T, 4> rows[2];
#pragma unroll
      for (int i = 0; i < 8; ++i) rows[i / 4].Set(i % 4, listed[i / 4 * 2 + i % 2].at[k + i % 4 / 2]);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        Fragment<T, 2> columns;
        columns.Set(0, tiled[j].at[k]);
        columns.Set(1, tiled[j].at[k + 1]);
        MultiplyAdd(rows[0], columns, sums[0][j]);
        MultiplyAdd(rows[1], columns, sums[1][j]);
      }
    }
  }
}

// Splitting float32 for the tensor cores turns an infinite operand into NaN, so a NaN is worked out again.
template <class T>
__device__ __noinline__ float PlainDot(const T* a, const T* b, int channels) {
  float sum = 0;
  for (int c = 0; c < channels && sum == sum; ++c) sum += Load(a + c) * Load(b + c);
  return sum;
}
#endif

template <class T>
__global__ void __launch_bounds__(kThreads, kDotTileBlocks)
    DotTilesKernel(WARP_PARAM LookupParams p, const Origin* __restrict__ origins, const T* __restrict__ a,
                   WARP_PARAM Pyramid<const T> b, float* __restrict__ wide) {
#if __CUDA_ARCH__ >= 800
  const Tile tile(p.size, blockIdx.x);
  const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4, area = p.side() * p.side();
  const T* own[4];
#pragma unroll
  for (int j = 0; j < 4; ++j) own[j] = a + tile.Pixel(8 * j + g) * p.channels;
  int first = threadIdx.x / 32 * 32;  // The warps go on taking turns from one level's list to the next.
#pragma unroll 1
  for (int level = 0; level < p.levels; ++level) {
    const TileList list(p, origins, tile, level);
    const T* image = b.Image(p, level, tile.item);
#pragma unroll 1
    for (; first < list.count; first += kThreads) {
      const T* entries[4];
#pragma unroll
      for (int m = 0; m < 4; ++m)
        entries[m] = image + int64_t{Max(list[first + 8 * m + g].pixel, 0)} * p.channels;
      float sums[2][4][4] = {};
      MultiplyPixels(entries, own, p.channels, sums);
      TileList::Entry listed[4];
#pragma unroll
      for (int m = 0; m < 4; ++m) listed[m] = list[first + 8 * m + g];
#pragma unroll
      for (int n = 0; n < 8; ++n) {
        const int i = n / 2 * 8 + 2 * t + n % 2;
        const Origin origin = list.OriginOf(i);
        float* window = wide + (tile.Pixel(i) * p.levels + level) * area;
#pragma unroll
        for (int m = 0; m < 4; ++m) {
          const int slot = list.Slot(listed[m], i, origin);
          const float dot = sums[m / 2][n / 2][m % 2 * 2 + n % 2];
          if (slot >= 0)
            window[slot] = sizeof(T) < 4 || dot == dot
                               ? dot
                               : PlainDot(a + tile.Pixel(i) * p.channels, entries[m], p.channels);
        }
      }
    }
    first -= (list.count + 31) / 32 * 32;
  }
#endif
}

}  // namespace

bool HasTiles(const Device& device, const LookupParams& p) {
  return p.dtype != DType::kFloat64 && p.channels > 0 && int64_t{p.channels} * SizeOf(p.dtype) % 16 == 0 &&
         p.pixels() <= INT32_MAX && HasTensorCores(device, DotTilesKernel<float>);
}

template <class T>
Status DotTiles(const Device& device, const WideWindows<T>& windows, const T* a, const Pyramid<const T>& b) {
  const LookupParams& p = windows.p;
  return Launch(device, DotTilesKernel<T>, p.batch * TileCount(p.size), 0, p, windows.origins, a, b,
                windows.wide);
}

#define WARP_INSTANTIATE(T) \
  template Status DotTiles(const Device&, const WideWindows<T>&, const T*, const Pyramid<const T>&);
WARP_INSTANTIATE(Half)
WARP_INSTANTIATE(BFloat16)
WARP_INSTANTIATE(float)

}  // namespace warp_ops::cuda
