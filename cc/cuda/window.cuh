// What the two correlation kernels share.
//
// Along a row, correlation is a banded matrix product: 8 pixels of one image
// meet a run of 16 * kTiles pixels of the other, and the band holds the
// displacements. Tensor cores compute the whole product. A dilated window is an
// undilated one on each sub-grid of pixels.
#ifndef CC_CUDA_WINDOW_CUH_
#define CC_CUDA_WINDOW_CUH_

#include "cc/cuda/tensor_cores.cuh"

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
// kPieces * 16 bytes a pixel, with zeros outside the image and, if asked, past `channels`.
template <int kColumns, int kPieces, bool kZeroChannels, class T>
WARP_DEVICE void Stage(const WindowParams& p, const T* features, int channels, int y, int x, int rows,
                       bool aligned, uint4* shared) {
  constexpr int N = 16 / sizeof(T);
  if (aligned) {
    // A warp takes a row, so that a copy costs little more than a comparison.
    constexpr int kTogether = 32 / kPieces;
    const int piece = threadIdx.x % kPieces, column = threadIdx.x % 32 / kPieces,
              px = x + column * p.x.dilation;
    const int64_t step = kTogether * p.x.dilation * p.features.pixel;
    if (!kZeroChannels && piece * N >= channels) return;
#pragma unroll 1
    for (int row = threadIdx.x / 32; row < rows; row += kThreads / 32) {
      const int py = y + row * p.y.dilation,
                width = Within(py, p.y.size) && piece * N < channels ? p.x.size : 0;
      const T* from = Pinned(features + ((int64_t{py} * p.x.size + px) * p.features.pixel + piece * N));
      const auto to = static_cast<uint32_t>(
          __cvta_generic_to_shared(shared + row * kColumns * kPieces + Swizzle<kPieces>(column, piece)));
#pragma unroll
      for (int i = 0; i < kColumns; i += kTogether, from += step) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to + i * kPieces * 16), "l"(from),
                     "r"(Within(px + i * p.x.dilation, width) ? 16 : 0)
                     : "memory");
      }
    }
    return;
  }
  for (unsigned pixel = threadIdx.x; pixel < rows * kColumns; pixel += kThreads) {
    const int py = y + pixel / kColumns * p.y.dilation, px = x + pixel % kColumns * p.x.dilation;
    const int wanted = Within(py, p.y.size) && Within(px, p.x.size) ? channels : 0;
    const T* from = Pinned(features + (int64_t{py} * p.x.size + px) * p.features.pixel);
#pragma unroll
    for (int piece = 0; piece < kPieces; ++piece) {
      uint4* to = shared + Swizzle<kPieces>(pixel, piece);
      // Copies of one number still overlap WindowDot's other stage. WindowSum has none, and is faster
      // without.
      if constexpr (sizeof(T) == 4 && kPieces == 4) {
        const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(to));
#pragma unroll
        for (int i = 0; i < N; ++i, from += p.features.channel) {
          asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(address + i * 4), "l"(from),
                       "r"(piece * N + i < wanted ? 4 : 0)
                       : "memory");
        }
      } else {
        Pack<T, N> pack{};
#pragma unroll
        for (int i = 0; i < N; ++i, from += p.features.channel) {
          if (piece * N + i < wanted) pack.at[i] = LoadPack<1>(from).at[0];
        }
        *to = BitCast<uint4>(pack);
      }
    }
  }
}

// Waits until the whole block's staged data has arrived.
WARP_DEVICE void AwaitStaged() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

#endif  // __CUDA_ARCH__ >= 800

}  // namespace warp_ops::cuda

#endif  // CC_CUDA_WINDOW_CUH_
