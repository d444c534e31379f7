// How the correlation kernels bring a tile of a feature map, in any layout, to shared memory.
#ifndef CC_OPS_CORRELATION_CUDA_WINDOW_STAGING_CUH_
#define CC_OPS_CORRELATION_CUDA_WINDOW_STAGING_CUH_

#include "cc/ops/correlation/cuda/window.cuh"

namespace warp_ops::cuda {

// What one access to a feature map moves.
enum class Move {
  kPiece,       // 16 bytes of a pixel's channels.
  kEightBytes,  // The same where pixels are aligned to less.
  kFourBytes,
  kFour,  // Four pixels of a plane. Only half types gain by it.
  kElement,
};

template <class T, class... Pointers>
Move WidestMove(const WindowParams& p, const Pointers*... pointers) {
  const uintptr_t alignment = p.channels_first | p.group_channels * sizeof(T) | Addresses(pointers...);
  if (alignment % 4 == 0)
    return alignment % 16 == 0 ? Move::kPiece : alignment % 8 == 0 ? Move::kEightBytes : Move::kFourBytes;
  const bool whole_fours = p.channels_first && p.x.size % 4 == 0 && Aligned(4 * sizeof(T), pointers...);
  return whole_fours && sizeof(T) == 2 && p.x.dilation <= 2 ? Move::kFour : Move::kElement;
}

WARP_INLINE bool InUnits(Move move) { return move == Move::kEightBytes || move == Move::kFourBytes; }

#if __CUDA_ARCH__ >= 800

// Where a pixel's 16-byte piece goes, so that the kernels' reads spread over the banks.
template <int kPieces>
WARP_DEVICE int Swizzle(int pixel, int piece) {
  return pixel * kPieces + (piece ^ (kPieces == 4 ? pixel >> 1 & 3 : (pixel & 3) * 2));
}

// `rows` rows of a sub-grid, from pixel (y, x) on, bound for shared memory: kPieces * 16 bytes a pixel, with
// zeros outside the image and, if asked, past `channels`.
template <int kColumns, int kPieces, bool kZeroChannels, class T>
struct Staging {
  static constexpr int N = 16 / sizeof(T);
  const WindowParams& p;
  const T* features;
  int channels, y, x, rows;
  uint4* shared;

  // A CUDA warp takes a row, so that a copy costs little more than a comparison.
  WARP_DEVICE void ByPieces() const {
    constexpr int kTogether = 32 / kPieces;
    const int piece = threadIdx.x % kPieces, column = threadIdx.x % 32 / kPieces,
              px = x + column * p.x.dilation;
    const int64_t step = kTogether * p.x.dilation * p.features.pixel;
    if (!kZeroChannels && piece * N >= channels) return;
#pragma unroll 1
    for (int row = threadIdx.x / 32; row < rows; row += kThreads / 32) {
      const int py = y + row * p.y.dilation,
                width = Within(py, p.y.size) && piece * N < channels ? p.x.size : 0;
      const T* from = Opaque(features + ((int64_t{py} * p.x.size + px) * p.features.pixel + piece * N));
      const auto to = static_cast<uint32_t>(
          __cvta_generic_to_shared(shared + row * kColumns * kPieces + Swizzle<kPieces>(column, piece)));
#pragma unroll
      for (int i = 0; i < kColumns; i += kTogether, from += step) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to + i * kPieces * 16), "l"(from),
                     "r"(Within(px + i * p.x.dilation, width) ? 16 : 0)
                     : "memory");
      }
    }
  }

  // Lanes run along a pixel's channels, in units of kBytes. WindowSum deals adjacent units to different
  // pieces, which are those of different lanes, so that its results leave in adjacent units too.
  template <int kBytes>
  WARP_DEVICE void ByUnits() const {
    constexpr int kUnit = kBytes / sizeof(T), kPerPiece = 16 / kBytes, kUnits = kPieces * kPerPiece,
                  kTogether = 32 / kUnits;
    constexpr bool kDealt = kPieces == kSumPieces;
    const int unit = threadIdx.x % kUnits, column = threadIdx.x % 32 / kUnits, px = x + column * p.x.dilation;
    const int piece = kDealt ? unit % kPieces : unit / kPerPiece,
              place = kDealt ? unit / kPieces : unit % kPerPiece;
    const int64_t step = kTogether * p.x.dilation * p.features.pixel;
#pragma unroll 1
    for (int row = threadIdx.x / 32; row < rows; row += kThreads / 32) {
      const int py = y + row * p.y.dilation,
                width = Within(py, p.y.size) && unit * kUnit < channels ? p.x.size : 0;
      const T* from = Opaque(features + ((int64_t{py} * p.x.size + px) * p.features.pixel + unit * kUnit));
      auto to =
          static_cast<uint32_t>(__cvta_generic_to_shared(shared + row * kColumns * kPieces)) + place * kBytes;
      // The swizzle repeats every eight columns.
#pragma unroll 1
      for (int first = 0; first < kColumns; first += 8, to += 8 * kPieces * 16) {
#pragma unroll
        for (int i = 0; i < 8; i += kTogether, from += step) {
          asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(
                           to + Swizzle<kPieces>(column + i, piece) * 16),
                       "l"(from), "n"(kBytes),
                       "r"(Within(px + (first + i) * p.x.dilation, width) ? kBytes : 0)
                       : "memory");
        }
      }
    }
  }

  // A thread loads four pixels from each plane of a piece, and transposes them in registers.
  WARP_DEVICE void ByFours() const {
    constexpr int kSharing = kThreads / kPieces;
    const int piece = threadIdx.x / kSharing, log_dilation = p.x.dilation - 1, left = x & ~3;
    const int fours = (x - left + (kColumns - 1) * p.x.dilation) / 4 + 1;
    const float per_row = 1.0f / fours;
    if (!kZeroChannels && piece * N >= channels) return;
#pragma unroll 1
    for (int four = threadIdx.x % kSharing; four < rows * fours; four += kSharing) {
      const int row = static_cast<int>((four + 0.5f) * per_row);
      const int py = y + row * p.y.dilation, px = left + (four - row * fours) * 4;
      const int wanted = Within(py, p.y.size) && Within(px, p.x.size) ? channels - piece * N : 0;
      const T* from = Opaque(features + (piece * N * p.features.channel + int64_t{py} * p.x.size + px));
      uint2 planes[N];
#pragma unroll
      for (int i = 0; i < N; ++i, from += p.features.channel)
        planes[i] = i < wanted ? __ldg(reinterpret_cast<const uint2*>(from)) : uint2{};
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const int offset = px + j - x, column = offset >> log_dilation;
        Pack<T, N> pack;
#pragma unroll
        for (int i = 0; i < N; ++i) pack.at[i] = BitCast<Pack<T, 4>>(planes[i]).at[j];
        if ((offset & log_dilation) == 0 && Within(column, kColumns))
          shared[Swizzle<kPieces>(row * kColumns + column, piece)] = BitCast<uint4>(pack);
      }
    }
  }

  WARP_DEVICE void ByElements() const {
    for (unsigned pixel = threadIdx.x; pixel < rows * kColumns; pixel += kThreads) {
      const int py = y + pixel / kColumns * p.y.dilation, px = x + pixel % kColumns * p.x.dilation;
      const int wanted = Within(py, p.y.size) && Within(px, p.x.size) ? channels : 0;
      const T* from = Opaque(features + (int64_t{py} * p.x.size + px) * p.features.pixel);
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
          // WindowDot has registers for the loads of one piece only, and a branch keeps the next ones back.
          if (kPieces > 4 || piece * N < wanted) {
#pragma unroll
            for (int i = 0; i < N; ++i, from += p.features.channel)
              pack.at[i] = LoadIf(piece * N + i < wanted, from, T{});
          }
          *to = BitCast<uint4>(pack);
        }
      }
    }
  }
};

// Starts the copy that Staging describes. kUnits is whether `move` is in units, which have kernels of their
// own so that they take no registers from the others.
template <int kColumns, int kPieces, bool kZeroChannels, bool kUnits, class T>
WARP_DEVICE void Stage(const WindowParams& p, const T* features, int channels, int y, int x, int rows,
                       Move move, uint4* shared) {
  const Staging<kColumns, kPieces, kZeroChannels, T> staging{p, features, channels, y, x, rows, shared};
  if constexpr (kUnits)
    return move == Move::kEightBytes ? staging.template ByUnits<8>() : staging.template ByUnits<4>();
  if (move == Move::kPiece) return staging.ByPieces();
  if constexpr (sizeof(T) == 2) {
    if (move == Move::kFour) return staging.ByFours();
  }
  staging.ByElements();
}

// Waits until the whole block's staged data has arrived.
WARP_DEVICE void AwaitStaged() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

#endif  // __CUDA_ARCH__ >= 800

}  // namespace warp_ops::cuda

#endif  // CC_OPS_CORRELATION_CUDA_WINDOW_STAGING_CUH_
