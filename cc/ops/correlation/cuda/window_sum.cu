// WindowGather and WindowScatter on tensor cores (see window.cuh), and plainly
// for float64 and older GPUs. Here the band is an operand: features[channel,
// neighbour] times band[neighbour, pixel]. The order of a product's rows and
// terms is free, so each lane takes 16 adjacent bytes of channels, in and out.
#include "cc/ops/correlation/cuda/window_staging.cuh"

namespace warp_ops::cuda {
namespace {

// One element of the output.
template <class T>
__device__ __noinline__ Acc<T> PlainSum(const WindowSumParams& p, const T* volume, const T* features,
                                        int64_t item, int y, int x, int channel) {
  const Range rows = p.y.Inside(y), columns = p.x.Inside(x);
  const int64_t weights = p.Weights(item, int64_t{y} * p.x.size + x, channel / p.group_channels);
  features += item * p.features.item + channel * p.features.channel;
  Acc<T> sum = 0;
  for (int iy = rows.begin; iy < rows.end; ++iy) {
    const int64_t row = int64_t{y + p.y.Shift(iy)} * p.x.size + x;
#pragma unroll 3
    for (int ix = columns.begin; ix < columns.end; ++ix) {
      sum += Load(volume + (weights + iy * p.step_y + ix * p.step_x)) *
             Load(features + (row + p.x.Shift(ix)) * p.features.pixel);
    }
  }
  return sum * static_cast<Acc<T>>(p.scale);
}

template <class T>
struct PlainSums {
  WindowSumParams p;
  const T *volume, *features;
  T* out;

  WARP_DEVICE void operator()(int64_t i) const {
    const int64_t pixel = i / p.features.pixel % p.pixels();
    const int channel = i / p.features.channel % (p.groups * p.group_channels);
    out[i] = Narrow<T>(
        PlainSum(p, volume, features, i / p.features.item, pixel / p.x.size, pixel % p.x.size, channel));
  }
};

#if __CUDA_ARCH__ >= 800
// Multiplies 16 neighbours, of which this lane holds every fourth, by their band in each row that uses them.
template <class T, class Band>
WARP_DEVICE void AddNeighbours(const Pack<uint32_t, 4> (&pixels)[4], const Band& for_each_band) {
  if constexpr (sizeof(T) == 4) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      Fragment<T, 4> features[2];
#pragma unroll
      for (int i = 0; i < 8; ++i)
        features[i / 4].Set(i % 4, pixels[2 * half + i % 4 / 2].at[i / 4 * 2 + i % 2]);
      for_each_band([&](const uint32_t (&band)[4], float (&sums)[2][4]) {
        Fragment<T, 2> weights;
        weights.Set(0, band[2 * half]);
        weights.Set(1, band[2 * half + 1]);
        MultiplyAdd(features[0], weights, sums[0]);
        MultiplyAdd(features[1], weights, sums[1]);
      });
    }
  } else {
    Fragment<T, 4> features[4];
#pragma unroll
    for (int i = 0; i < 16; ++i)
      features[i / 4].Set(i % 4, __byte_perm(pixels[i & 2].at[i / 4], pixels[(i & 2) + 1].at[i / 4],
                                             i % 2 ? 0x7632 : 0x5410));
    for_each_band([&](const uint32_t (&band)[2], float (&sums)[4][4]) {
      Fragment<T, 2> weights;
      weights.Set(0, band[0]);
      weights.Set(1, band[1]);
#pragma unroll
      for (int i = 0; i < 4; ++i) MultiplyAdd(features[i], weights, sums[i]);
    });
  }
}
#endif

template <class T, class Chunk, bool kUnits>
__global__ void __launch_bounds__(kThreads, kSumBlocks)
    SumKernel(WARP_PARAM WindowSumParams p, const WindowTiling tiling, const T* __restrict__ volume,
              const T* __restrict__ features, T* __restrict__ out, Move move) {
#if __CUDA_ARCH__ >= 800
  constexpr int N = 16 / sizeof(T);
  extern __shared__ uint4 shared[];
  const WindowTile tile = tiling.Find(blockIdx.x);
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, row = warp / 4 * kWarpRows,
            column = warp % 4 * 8;
  const int g = lane / 4, t = lane % 4;
  const int dilation = p.x.dilation, y = tile.y + row * dilation, x = tile.x + column * dilation;
  const int first_channel = tile.group * p.group_channels + tile.part * kSumPieces * N,
            channels = p.group_channels - tile.part * kSumPieces * N;
  const int64_t start = tile.item * p.features.item + first_channel * p.features.channel;

  float sums[kWarpRows][N / 2][4] = {};
#pragma unroll 1
  for (int iy0 = 0; iy0 < p.y.count; iy0 += Chunk::kRows) {
    const int ny = Min(int{Chunk::kRows}, p.y.count - iy0), top = tile.y + p.y.Shift(iy0);
    if (top >= p.y.size || top + (kTileRows + ny - 2) * dilation < 0) continue;
#pragma unroll 1
    for (int ix0 = 0; ix0 < p.x.count; ix0 += Chunk::kColumns) {
      const int nx = Min(int{Chunk::kColumns}, p.x.count - ix0);
      __syncthreads();
      Stage<Chunk::kHaloColumns, kSumPieces, false, kUnits>(
          p, features + start, channels, top, tile.x + p.x.Shift(ix0), kTileRows + ny - 1, move, shared);

      // The band is read while the features arrive.
      uint32_t band[kWarpRows][Chunk::kRows][Chunk::kTiles][sizeof(T)] = {};
      bool wanted[4 * Chunk::kTiles];
#pragma unroll
      for (int k = 0; k < 4 * Chunk::kTiles; ++k) {
        const int ix = 4 * k + t - g;
        wanted[k] = Within(ix, nx) && x + g * dilation < p.x.size &&
                    Within(x + g * dilation + p.x.Shift(ix0 + ix), p.x.size);
      }
#pragma unroll
      for (int r = 0; r < kWarpRows; ++r) {
        const int py = y + r * dilation;
        const T* weights =
            volume + (p.Weights(tile.item, int64_t{py} * p.x.size + x + g * dilation, tile.group) +
                      iy0 * p.step_y + (ix0 + t - g) * p.step_x);
        unsigned rows = 0;  // A bit for each row of the window that is in the image.
#pragma unroll
        for (int iy = 0; iy < Chunk::kRows; ++iy)
          rows |= (iy < ny && py < p.y.size && Within(py + p.y.Shift(iy0 + iy), p.y.size)) << iy;
#pragma unroll
        for (int k = 0; k < 4 * Chunk::kTiles; ++k, weights += 4 * p.step_x) {
          weights = Opaque(weights);
          const T* weight = weights;
          const unsigned read = wanted[k] ? rows : 0;
#pragma unroll
          for (int iy = 0; iy < Chunk::kRows; ++iy, weight = Opaque(weight + p.step_y)) {
            const uint32_t bits =
                read >> iy & 1 ? __ldg(reinterpret_cast<const Word<sizeof(T)>*>(weight)) : 0;
            band[r][iy][k / 4][k % 4 * sizeof(T) / 4] |= bits << k * sizeof(T) % 4 * 8;
          }
        }
      }
      AwaitStaged();

      const uint4* corner =
          shared + row * Chunk::kHaloColumns * kSumPieces + Swizzle<kSumPieces>(column + t, g);
#pragma unroll
      for (int j = 0; j < Chunk::kRows + kWarpRows - 1; ++j) {
        if (j >= ny + kWarpRows - 1) break;
#pragma unroll
        for (int m = 0; m < Chunk::kTiles; ++m) {
          Pack<uint32_t, 4> pixels[4];
#pragma unroll
          for (int k = 0; k < 4; ++k)
            pixels[k] =
                BitCast<Pack<uint32_t, 4>>(corner[(j * Chunk::kHaloColumns + 16 * m + 4 * k) * kSumPieces]);
          AddNeighbours<T>(pixels, [&](const auto& add) {
#pragma unroll
            for (int r = 0; r < kWarpRows; ++r) {
              if (j - r >= 0 && j - r < Chunk::kRows) add(band[r][j - r][m], sums[r]);
            }
          });
        }
      }
    }
  }

  // This lane's results are units of adjacent channels, dealt as Staging deals them.
  const int unit = !kUnits ? N : move == Move::kEightBytes ? N / 2 : N / 4;
  const auto channel_of = [&](int i, int size) { return (i / size * kSumPieces + g) * size + i % size; };
  if (g * unit >= channels) return;
#pragma unroll
  for (int k = 0; k < 2 * kWarpRows; ++k) {
    const int py = y + k / 2 * dilation, px = x + (2 * t + k % 2) * dilation;
    if (py >= p.y.size || px >= p.x.size) continue;
    T* to = Opaque(out + start + (int64_t{py} * p.x.size + px) * p.features.pixel +
                   g * unit * p.features.channel);
    float values[N], total = 0;
#pragma unroll
    for (int i = 0; i < N; ++i)
      total += values[i] = sums[k / 2][i / 2][i % 2 * 2 + k % 2] * static_cast<float>(p.scale);
    const auto store_units = [&](auto size) {
#pragma unroll
      for (int i = 0; i < N; i += size) {
        float part[decltype(size)::value];
#pragma unroll
        for (int j = 0; j < size; ++j) part[j] = values[i + j];
        if (channel_of(i, size) < channels) Store(to + i * kSumPieces, part);
      }
    };
    if (!IsFinite(total)) {
      // The zeros beside the band would spread a NaN beyond its window.
#pragma unroll 1
      for (int i = 0; i < N; ++i) {
        const int c = channel_of(i, unit);
        if (c < channels)
          to[(c - g * unit) * p.features.channel] =
              Narrow<T>(PlainSum(p, volume, features, tile.item, py, px, first_channel + c));
      }
    } else if (kUnits) {
      move == Move::kEightBytes ? store_units(Int<N / 2>{}) : store_units(Int<N / 4>{});
    } else if (move == Move::kPiece) {
      Store(to, values);
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (g * N + i < channels) to[i * p.features.channel] = Narrow<T>(values[i]);
      }
    }
  }
#endif
}

template <class T>
Status Run(const Device& device, const WindowSumParams& p, const T* volume, const T* features, T* out) {
  const WindowMethod method = Choose(device, p);
  if constexpr (sizeof(T) < 8) {
    if (method == WindowMethod::kTensorCores) {
      const WindowTiling tiling(p, CeilDiv(p.group_channels * sizeof(T), kSumPieces * 16));
      return DispatchChunk<WindowChunk<2, 3>>(p, [&](auto chunk) {
        using Chunk = decltype(chunk);
        const Move move = WidestMove<T>(p, features, out);
        return Launch(device, InUnits(move) ? SumKernel<T, Chunk, true> : SumKernel<T, Chunk, false>,
                      tiling.count(), Chunk::kHaloRows * Chunk::kHaloColumns * kSumPieces * 16, p, tiling,
                      volume, features, out, move);
      });
    }
  }
  return ForEach(device, p.batch * p.features.item, PlainSums<T>{p, volume, features, out});
}

Status DenseSum(const Device& device, const WindowSumParams& p, const WindowSumTensors& t) {
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    return Run(device, p, static_cast<const T*>(t.volume), static_cast<const T*>(t.features),
               static_cast<T*>(t.sums));
  });
}

}  // namespace

Status WindowGather(const Device& device, const CorrelationParams& p, const WindowSumTensors& t,
                    Scratch& scratch) {
  return PatchesThenSum(device, p, WindowSumParams::Gather, t, scratch, DenseSum, SumPatches);
}

Status WindowScatter(const Device& device, const CorrelationParams& p, const WindowSumTensors& t,
                     Scratch& scratch) {
  return PatchesThenSum(device, p, WindowSumParams::Scatter, t, scratch, DenseSum, SumPatches);
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(WindowGatherFunctor, WindowGather)
WARP_GPU_FUNCTOR(WindowScatterFunctor, WindowScatter)
