// What the two correlation kernels share.
//
// Along a row, correlation is a banded matrix product: 8 pixels of one image
// meet a run of 16 * kTiles pixels of the other, and the band holds the
// displacements. Tensor cores compute the whole product. A dilated window is an
// undilated one on each sub-grid of pixels. float32 takes three TF32 products
// of split operands, which keeps its accuracy.
#ifndef CC_CUDA_WINDOW_CUH_
#define CC_CUDA_WINDOW_CUH_

#include "cc/cuda/launch.cuh"

namespace warp_ops::cuda {

// A block's eight warps each take 8 x kWarpRows pixels of a sub-grid.
inline constexpr int kWarpRows = 2, kTileRows = 4, kTileColumns = 32;

// The part of the window that a block holds at once.
template <int kTileCount, int kRowCount>
struct WindowChunk {
  static constexpr int kTiles = kTileCount, kRows = kRowCount, kColumns = 16 * kTiles - 7;
  static constexpr int kHaloRows = kTileRows + kRows - 1, kHaloColumns = kTileColumns + kColumns - 1;
};

// Calls f(chunk) for a narrow window, for one long row, or else with `Wide`.
template <class Wide, class F>
Status DispatchChunk(const WindowParams& p, const F& f) {
  if (p.x.count <= 9) return f(WindowChunk<1, 9>{});
  return p.y.count == 1 && p.x.count > Wide::kColumns ? f(WindowChunk<4, 1>{}) : f(Wide{});
}

struct WindowTile {
  int64_t item;
  int y, x, group, part;
};

// Numbers the blocks. Each tile and group is shared among `parts` of them.
class WindowTiling {
 public:
  WindowTiling(const WindowParams& p, int64_t parts) : dilation_(p.x.dilation), count_(p.batch) {
    const int64_t extents[] = {parts,
                               p.groups,
                               Min(dilation_, p.x.size),
                               CeilDiv(p.x.size, kTileColumns * dilation_),
                               CeilDiv(p.y.size, kTileRows * dilation_),
                               Min(dilation_, p.y.size)};
    for (int i = 0; i < 6; ++i) {
      extents_[i] = Divider(extents[i]);
      count_ *= extents[i];
    }
  }

  int64_t count() const { return count_; }

  WARP_DEVICE WindowTile Find(uint32_t block) const {
    int digit[6];
#pragma unroll
    for (int i = 0; i < 6; ++i) digit[i] = extents_[i].Split(block);
    return {block, digit[5] + digit[4] * kTileRows * dilation_,
            digit[2] + digit[3] * kTileColumns * dilation_, digit[1], digit[0]};
  }

 private:
  int dilation_;
  int64_t count_;
  Divider extents_[6];
};

WARP_DEVICE bool Within(int i, int size) { return static_cast<unsigned>(i) < static_cast<unsigned>(size); }

// Whether the code loaded for `kernel` on this GPU was compiled with tensor cores.
template <class Kernel>
bool HasTensorCores(Kernel kernel) {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess && attributes.ptxVersion >= 80;
}

// Whether every group of every pixel starts on 16 bytes.
template <class T, class... Pointers>
bool AlignedGroups(const WindowParams& p, const Pointers*... pointers) {
  return !p.channels_first && p.group_channels * sizeof(T) % 16 == 0 && Aligned(16, pointers...);
}

#if __CUDA_ARCH__ >= 800

// Where a pixel's 16-byte piece goes, so that the kernels' reads spread over the banks.
template <int kPieces>
WARP_DEVICE int Swizzle(int pixel, int piece) {
  return pixel * kPieces + (piece ^ (kPieces == 4 ? pixel >> 1 & 3 : (pixel & 3) * 2));
}

// Starts copying `rows` rows of a sub-grid, from pixel (y, x) on, to shared memory:
// kPieces * 16 bytes a pixel, with zeros outside the image and past `channels`.
template <int kColumns, int kPieces, class T>
WARP_DEVICE void Stage(const WindowParams& p, const T* features, int channels, int y, int x, int rows,
                       bool aligned, uint4* shared) {
  constexpr int N = 16 / sizeof(T);
  const auto locate = [&](int pixel, int piece) {
    const int py = y + pixel / kColumns * p.y.dilation, px = x + pixel % kColumns * p.x.dilation;
    const bool inside = Within(py, p.y.size) && Within(px, p.x.size) && piece * N < channels;
    return inside ? int64_t{py} * p.x.size + px : -1;
  };
  if (aligned) {
    const unsigned piece = threadIdx.x % kPieces;
    for (unsigned pixel = threadIdx.x / kPieces; pixel < rows * kColumns; pixel += kThreads / kPieces) {
      const int64_t at = locate(pixel, piece);
      const auto to =
          static_cast<uint32_t>(__cvta_generic_to_shared(shared + Swizzle<kPieces>(pixel, piece)));
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to),
                   "l"(at < 0 ? features : features + at * p.features.pixel + piece * N), "r"(at < 0 ? 0 : 16)
                   : "memory");
    }
    return;
  }
  for (unsigned pixel = threadIdx.x; pixel < rows * kColumns; pixel += kThreads) {
    const int64_t at = locate(pixel, 0);
    const T* from = features + at * p.features.pixel;
#pragma unroll 4
    for (int piece = 0; piece < kPieces; ++piece) {
      Pack<T, N> pack{};
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (at >= 0 && piece * N + i < channels)
          pack.at[i] = LoadPack<1>(from + (piece * N + i) * p.features.channel).at[0];
      }
      shared[Swizzle<kPieces>(pixel, piece)] = BitCast<uint4>(pack);
    }
  }
}

// Waits until the whole block's staged data has arrived.
WARP_DEVICE void AwaitStaged() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

// An operand of a tensor-core product. For float32, `high` is rounded to TF32 and `low` is the rest.
template <class T, int N>
struct Fragment {
  uint32_t high[N], low[N];

  WARP_DEVICE void Set(int i, uint32_t bits) {
    high[i] = sizeof(T) == 4 ? (bits + 0x1000u) & 0xffffe000u : bits;
    if (sizeof(T) == 4) low[i] = __float_as_uint(__uint_as_float(bits) - __uint_as_float(high[i]));
  }
};

#define WARP_MMA(shape, a, b)                                                                          \
  asm("mma.sync.aligned." shape ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                     \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// sums[16 x 8] += a[16 x k] * b[k x 8], for k elements of 32 bytes in all.
template <class T>
WARP_DEVICE void MultiplyAdd(const Fragment<T, 4>& a, const Fragment<T, 2>& b, float (&sums)[4]) {
  if constexpr (std::is_same_v<T, Half>) {
    WARP_MMA("m16n8k16.row.col.f32.f16.f16", a.high, b.high);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    WARP_MMA("m16n8k16.row.col.f32.bf16.bf16", a.high, b.high);
  } else {
    WARP_MMA("m16n8k8.row.col.f32.tf32.tf32", a.low, b.high);
    WARP_MMA("m16n8k8.row.col.f32.tf32.tf32", a.high, b.low);
    WARP_MMA("m16n8k8.row.col.f32.tf32.tf32", a.high, b.high);
  }
}

#endif  // __CUDA_ARCH__ >= 800

}  // namespace warp_ops::cuda

#endif  // CC_CUDA_WINDOW_CUH_
