// LookupDot on tensor cores; see tiles.cuh. The tile waits in shared memory, and each CUDA warp multiplies 32
// entries of a list by all of it. The entries go from memory to
// registers 16 bytes at a time, and the CUDA warps never wait for one another.
#include "cc/ops/lookup/cuda/tiles.cuh"

namespace warp_ops::cuda {
namespace {

// The channels of one launch, in 16-byte pieces.
struct Slab {
  int first, count;

  // Between the tile's pixels in shared memory. An odd number of fours keeps their reads in separate banks.
  WARP_INLINE int pitch() const { return ((count + 3) / 4 | 1) * 4; }
};

#if __CUDA_ARCH__ >= 800
// Lane 4 g + t gives the entries 8 m + g, and `tile` is at its first piece of pixel g. It gets the product of
// entry 8 m + g with pixel 8 j + 2 t + i in sums[m / 2][j][m % 2 * 2 + i].
template <class P>
WARP_DEVICE void MultiplyPixels(const Piece* const (&entries)[4], const Piece* tile, Slab slab,
                                float (&sums)[2][8][4]) {
  const auto read = [&](int first, Piece(&pieces)[4]) {
#pragma unroll
    for (int m = 0; m < 4; ++m) {
      pieces[m] = {};
      if (first + threadIdx.x % 4 < slab.count) pieces[m] = LoadPack<4>(entries[m][first].at);
    }
  };
  Piece next[4];
  read(0, next);
#pragma unroll 1
  for (int first = 0; first < slab.count; first += 4) {
    const PieceRows<P> rows(next);
    read(first + 4, next);
#pragma unroll
    for (int j = 0; j < 8; ++j) rows.Times(tile[8 * j * slab.pitch() + first], sums[0][j], sums[1][j]);
  }
}

// Splitting float32 for the tensor cores turns an infinite operand into NaN, so a NaN is worked out again.
WARP_DEVICE void Mend(const Piece* a, const Piece* b, int pieces, float* dot) {
  if (*dot == *dot) return;
  float sum = 0;
#pragma unroll 1
  for (int c = 0; c < 4 * pieces && sum == sum; ++c)
    sum += __uint_as_float(a[c / 4].at[c % 4]) * __uint_as_float(b[c / 4].at[c % 4]);
  *dot = sum;
}
#endif

// With kAdds, the wide windows hold the products of earlier slabs.
template <class P, bool kAdds>
__global__ void __launch_bounds__(kThreads, kTileBlocks)
    DotTilesKernel(WARP_PARAM LookupParams p, const Frame* __restrict__ frames, const Piece* __restrict__ a,
                   WARP_PARAM Pyramid<const Piece> b, const Slab slab, float* wide) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ Piece held[];
  TileFrames* const held_frames = reinterpret_cast<TileFrames*>(held + kTilePixels * slab.pitch());
  const Tile tile(p.size, blockIdx.x);
  const int lane = threadIdx.x % 32, g = lane / 4, t = lane % 4, pieces = p.channels / (16 / sizeof(P));
  for (int i = threadIdx.x / 32; i < kTilePixels; i += kWarps) {
    const Piece* pixel = a + tile.Pixel(i) * pieces + slab.first;
    for (int c = lane; c < (slab.count + 3) / 4 * 4; c += 32)
      CopyAsync<16>(held + i * slab.pitch() + c, pixel + c, tile.Has(i) && c < slab.count);
  }
  ReadFrames(p, frames, tile, held_frames);
  AwaitCopies();

  const int area = p.side() * p.side();
  const int64_t across = p.levels * area;
  int first = threadIdx.x / 32 * 32;  // The CUDA warps go on taking turns from one level's list to the next.
#pragma unroll 1
  for (int level = 0; level < p.levels; ++level) {
    const TileList list(p, held_frames[level], level);
    const Piece* image = b.at[level] + tile.item * p.target_pixels(level) * pieces + slab.first;
#pragma unroll 1
    for (; first < list.count; first += kThreads) {
      const Entry own = list.At(p, held_frames[level], level, first + lane);
      const int own_pixel = Max(own.Pixel(p.target[level][1]), 0);
      const Piece* entries[4];
#pragma unroll
      for (int m = 0; m < 4; ++m)
        entries[m] = Opaque(image + int64_t{__shfl_sync(kAllLanes, own_pixel, 8 * m + g)} * pieces + t);
      float sums[2][8][4] = {};
      MultiplyPixels<P>(entries, held + g * slab.pitch() + t, slab, sums);
      Entry listed[4];
#pragma unroll
      for (int m = 0; m < 4; ++m) {
        listed[m] = {__shfl_sync(kAllLanes, own.y, 8 * m + g), __shfl_sync(kAllLanes, own.x, 8 * m + g),
                     __shfl_sync(kAllLanes, own.owner, 8 * m + g)};
      }
      float total = 0, *row = wide + (tile.Pixel(2 * t) * p.levels + level) * area;
      asm volatile("" : "+l"(row));  // The 16 addresses would otherwise be held throughout, and spill.
#pragma unroll
      for (int n = 0; n < 16; ++n) {
        const int i = n / 2 * 8 + 2 * t + n % 2;
        const int2 corner = reinterpret_cast<const int2&>(held_frames[level][i]);
        const Frame frame{corner.x, corner.y, p.side(), p.side()};
        float* window = Opaque(row + n % 2 * across);
        if (n % 2) row += tile.width * across;
#pragma unroll
        for (int m = 0; m < 4; ++m) {
          const bool paired = listed[m].Pairs(i, frame);
          float *const slot = window + listed[m].Slot(frame, p.side()),
                       dot = sums[m / 2][n / 2][m % 2 * 2 + n % 2];
          if (kAdds && paired) dot += *slot;
          if (paired) *slot = dot;
          total += dot;
        }
      }
      if (!std::is_same_v<P, float> || !__any_sync(kAllLanes, total != total)) continue;
      __syncwarp();
#pragma unroll 1
      for (int i = 0; i < kTilePixels; ++i) {
        if (const Frame frame = held_frames[level][i]; own.Pairs(i, frame))
          Mend(a + tile.Pixel(i) * pieces, image - slab.first + int64_t{own_pixel} * pieces,
               slab.first + slab.count,
               wide + (tile.Pixel(i) * p.levels + level) * area + own.Slot(frame, p.side()));
      }
    }
    first -= (list.count + 31) / 32 * 32;
  }
#endif
}

}  // namespace

bool HasTiles(const Device& device, const LookupParams& p) {
  return p.dtype != DType::kFloat64 && p.channels > 0 && int64_t{p.channels} * SizeOf(p.dtype) % 16 == 0 &&
         p.pixels() <= INT32_MAX && HasTensorCores(device, DotTilesKernel<float, false>) &&
         TileBytes(p) <= SharedBytes(device);
}

template <class T>
Status DotTiles(const Device& device, const WideWindows<T>& windows, const T* a, const Pyramid<const T>& b) {
  const LookupParams& p = windows.p;
  const int pieces = p.channels / (16 / sizeof(T));
  return DispatchProduct<T>(device, [&](auto product) -> Status {
    for (Slab slab{0, 0}; slab.first < pieces; slab.first += slab.count) {
      slab.count = Min(pieces - slab.first, kSlabBytes / 16);
      const int bytes = kTilePixels * slab.pitch() * sizeof(Piece) + p.levels * sizeof(TileFrames);
      using P = decltype(product);
      WARP_RETURN_IF_ERROR(Launch(device, slab.first > 0 ? DotTilesKernel<P, true> : DotTilesKernel<P, false>,
                                  p.batch * TileCount(p.size), bytes, p, windows.frames,
                                  reinterpret_cast<const Piece*>(a), BitCast<Pyramid<const Piece>>(b), slab,
                                  windows.wide));
    }
    return {};
  });
}

#define WARP_INSTANTIATE(T) \
  template Status DotTiles(const Device&, const WideWindows<T>&, const T*, const Pyramid<const T>&);
WARP_INSTANTIATE(Half)
WARP_INSTANTIATE(BFloat16)
WARP_INSTANTIATE(float)

}  // namespace warp_ops::cuda
