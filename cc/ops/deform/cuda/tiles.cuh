// Deformable convolution on tensor cores. A CUDA warp takes a tile of 4 x 8 pixels of the result. Each lane
// locates one pixel's sample and leaves it in shared memory, and the lanes then blend the samples straight
// into the operands of a product. No columns are written, and the CUDA warps never wait for one another.
#ifndef CC_OPS_DEFORM_CUDA_TILES_CUH_
#define CC_OPS_DEFORM_CUDA_TILES_CUH_

#include "cc/common/cuda/tensor_cores.cuh"
#include "cc/ops/deform/columns.h"
#include "cc/ops/weighted/taps.h"

namespace warp_ops::cuda {

inline constexpr int kWarps = kThreads / 32;

// The columns of a product that one CUDA warp sums.
inline constexpr int kTileColumns = 64;

// Whether a call has work, and groups and filters of whole 16-byte pieces in a type that tensor cores take.
inline bool FitsTiles(const DeformParams& p) {
  const int n = 16 / SizeOf(p.dtype());
  return n > 2 && p.pixels() > 0 && p.kernel_size() > 0 && p.columns.group_channels % n == 0 &&
         p.filters % n == 0;
}

// Whether they can also run on this GPU.
bool HasDeformTiles(const Device&, const DeformParams&);

// Each is like a functor, and takes tensors that are aligned to 16 bytes.
Status ConvolveTiles(const Device&, const DeformParams&, const DeformConvTensors&, Scratch&);
Status KernelGradTiles(const Device&, const DeformParams&, const DeformKernelGradTensors&, Scratch&);

// Calls f(T{}) for a type that tensor cores take.
template <class F>
Status DispatchTileType(const DeformParams& p, const F& f) {
  return p.dtype() == DType::kFloat16    ? f(Half{})
         : p.dtype() == DType::kBFloat16 ? f(BFloat16{})
                                         : f(float{});
}

// The samples of one tap and one group, for the pixels of a tile.
struct Located32 {
  TapRows rows[32];
  Pack<float, 4> weights[32];
};

// The most groups that `width` channels meet, from a multiple of that on.
inline int GroupsWithin(const DeformParams& p, int width) {
  const int each = p.columns.group_channels;
  const int64_t most = each % width == 0 ? 1 : CeilDiv(width, each) + (width % each != 0);
  return static_cast<int>(Min<int64_t>(most, p.columns.slices));
}

// Pixel i of a tile is in its row i / 8 and its column i % 8.
struct PixelTile {
  int64_t item;
  int y, x;

  WARP_DEVICE bool Has(const DeformParams& p, int i) const {
    return y + i / 8 < p.size[0] && x + i % 8 < p.size[1];
  }

  // Its index in the batch, if it exists.
  WARP_DEVICE int64_t Pixel(const DeformParams& p, int i) const {
    return (item * p.size[0] + y + i / 8) * p.size[1] + x + i % 8;
  }
};

// Leaves the samples of one tap, for the groups [first, end), in `located`. The whole CUDA warp must call it.
template <class T, class Tensors>
WARP_DEVICE void LocateTile(const DeformParams& p, const Tensors& t, const PixelTile& tile, int tap,
                            int first, int end, Located32* located) {
  const int lane = threadIdx.x % 32;
  const bool exists = tile.Has(p, lane);
  const int64_t start = exists ? (tile.Pixel(p, lane) * p.taps + tap) * p.columns.slices : 0;
  __syncwarp();
#pragma unroll 1
  for (int group = first; group < end; ++group, ++located) {
    const Pack<float, 2> yx = LoadPack<2>(static_cast<const float*>(t.coords) + 2 * (start + group));
    const float weight = ReadWeight<T>(p.columns, t.weights, start + group);
    int y[2], x[2];
    float down, across;
    const int (&size)[2] = p.columns.levels[0].size;
    const bool found =
        exists & LocateInZeros(yx.at[0], size[0], y, down) & LocateInZeros(yx.at[1], size[1], x, across);
    const auto corner = static_cast<uint32_t>(tile.item * p.columns.image_rows()) + group;
    TapRows rows;
    Pack<float, 4> weights;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint32_t pixel = static_cast<uint32_t>(y[i / 2]) * size[1] + x[i % 2];
      rows.at[i] = found && (y[i / 2] | x[i % 2]) >= 0 ? corner + pixel * p.columns.slices : kNoRow;
      const float share = found ? (i / 2 ? down : 1 - down) * (i % 2 ? across : 1 - across) : 0;
      weights.at[i] = exists ? weight * share : 0;
    }
    located->rows[lane] = rows;
    located->weights[lane] = weights;
  }
  __syncwarp();
}

// N channels of one sample, or zeros unless it is `wanted`. `column` is at those channels in row 0 of the
// images.
template <int N, class T>
struct Sample {
  Pack<T, N> taps[4];
  Pack<float, 4> weights;

  Sample() = default;
  WARP_DEVICE Sample(const DeformParams& p, const T* column, const Located32& located, int pixel, bool wanted)
      : weights(located.weights[pixel]) {
    const TapRows rows = located.rows[pixel];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      taps[i] = {};
      if (wanted && rows.at[i] != kNoRow)
        taps[i] =
            LoadPack<N>(column + uint64_t{rows.at[i]} * static_cast<uint32_t>(p.columns.group_channels));
    }
  }

  WARP_DEVICE void Blend(float (&sums)[N]) const {
#pragma unroll
    for (int c = 0; c < N; ++c) {
      sums[c] = weights.at[0] * Widen(taps[0].at[c]);
#pragma unroll
      for (int i = 1; i < 4; ++i) sums[c] += weights.at[i] * Widen(taps[i].at[c]);
    }
  }
};

}  // namespace warp_ops::cuda

#endif  // CC_OPS_DEFORM_CUDA_TILES_CUH_
