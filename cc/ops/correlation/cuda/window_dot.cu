// WindowDot on the GPU. Tensor cores compute a banded matrix product, which window.cuh draws. For float64 and
// older GPUs, each thread plainly computes one element.
#include "cc/common/cuda/lookahead.cuh"
#include "cc/ops/correlation/cuda/window_staging.cuh"

namespace warp_ops::cuda {
namespace {

// One element of the volume.
template <class T>
__device__ __noinline__ Acc<T> PlainDot(const WindowParams& p, const T* a, const T* b, int64_t item, int y,
                                        int x, int channel) {
  const int by = y + p.y.Shift(channel % p.window() / p.x.count), bx = x + p.x.Shift(channel % p.x.count);
  if (!Within(by, p.y.size) || !Within(bx, p.x.size)) return 0;
  const int64_t start = item * p.features.item + channel / p.window() * p.group_channels * p.features.channel;
  a += start + (int64_t{y} * p.x.size + x) * p.features.pixel;
  b += start + (int64_t{by} * p.x.size + bx) * p.features.pixel;
  Acc<T> sum = 0;
#pragma unroll 4
  for (int c = 0; c < p.group_channels; ++c)
    sum += Load(a + c * p.features.channel) * Load(b + c * p.features.channel);
  return sum * static_cast<Acc<T>>(p.scale);
}

template <class T>
struct PlainDots {
  WindowParams p;
  const T *a, *b;
  T* volume;

  WARP_DEVICE void operator()(int64_t i) const {
    const int channels = p.groups * p.window();
    const int64_t pixel = i / p.volume.pixel % p.pixels();
    volume[i] = Narrow<T>(PlainDot(p, a, b, i / p.volume.item, pixel / p.x.size, pixel % p.x.size,
                                   i / p.volume.channel % channels));
  }
};

template <class Chunk>
struct Layout {
  static constexpr int kHalo = Chunk::kHaloRows * Chunk::kHaloColumns * kDotPieces;
  static constexpr int kStage = kHalo + kTileRows * kTileColumns * kDotPieces;
  static constexpr int kPitch = Chunk::kRows * Chunk::kColumns;  // Of a pixel's results; odd.
  static constexpr int kBytes = Max(2 * kStage * 16, kTileRows * kTileColumns * kPitch * 4);
};

#if __CUDA_ARCH__ >= 800
template <class T, int N>
WARP_DEVICE Fragment<T, N> LoadFragment(const uint4* row) {
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(row));
  uint32_t r[4];
  if constexpr (N == 4) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(r[0]), "=r"(r[1])
                 : "r"(address)
                 : "memory");
  }
  Fragment<T, N> fragment;
#pragma unroll
  for (int i = 0; i < N; ++i) fragment.Set(i, r[i]);
  return fragment;
}

// A CUDA warp writes `count` results, a multiple of four. Returns false to a lane that may have written a
// NaN.
template <int kMost, class T>
WARP_DEVICE bool WriteRun(int count, const float* results, float scale, T* out) {
  float total = 0;
#pragma unroll
  for (int first = 0; first < kMost; first += 4 * 32) {
    const int i = first + threadIdx.x % 32 * 4;
    if (i >= count) break;
    auto four = *reinterpret_cast<const Pack<float, 4>*>(results + i);
#pragma unroll
    for (float& value : four.at) total += value *= scale;
    Store<Reuse::kNever>(out + i, four.at);
  }
  return total == total;
}
#endif

template <class T, class Chunk, bool kUnits>
__global__ void __launch_bounds__(kThreads, kDotBlocks<Chunk::kTiles * Chunk::kRows>)
    DotKernel(WARP_PARAM WindowParams p, const WindowTiling tiling, const T* __restrict__ a,
              const T* __restrict__ b, T* __restrict__ volume, Move move, bool in_runs, bool in_fours,
              const Lookaheads ahead) {
#if __CUDA_ARCH__ >= 800
  using L = Layout<Chunk>;
  constexpr int kStep = kDotPieces * 16 / sizeof(T);
  extern __shared__ uint4 shared[];
  const WindowTile tile = tiling.Find(blockIdx.x);
  const int column_chunks = (p.x.count + Chunk::kColumns - 1) / Chunk::kColumns;
  const int iy0 = tile.part / column_chunks * Chunk::kRows, ix0 = tile.part % column_chunks * Chunk::kColumns;
  const int ny = Min(int{Chunk::kRows}, p.y.count - iy0), nx = Min(int{Chunk::kColumns}, p.x.count - ix0);
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, row = warp / 4 * kWarpRows,
            column = warp % 4 * 8;
  const int dilation = p.x.dilation, y = tile.y + row * dilation;
  int x = tile.x + column * dilation;
  const int64_t start = tile.item * p.features.item + tile.group * p.group_channels * p.features.channel;

  const auto stage = [&](int c) {
    uint4* to = shared + c / kStep % 2 * L::kStage;
    const int64_t at = start + c * p.features.channel;
    Stage<Chunk::kHaloColumns, kDotPieces, true, kUnits>(p, b + at, p.group_channels - c,
                                                         tile.y + p.y.Shift(iy0), tile.x + p.x.Shift(ix0),
                                                         kTileRows + ny - 1, move, to);
    Stage<kTileColumns, kDotPieces, true, kUnits>(p, a + at, p.group_channels - c, tile.y, tile.x, kTileRows,
                                                  move, to + L::kHalo);
  };
  float sums[kWarpRows][Chunk::kRows][Chunk::kTiles][4] = {};
#pragma unroll 1
  for (int c = -kStep; c < p.group_channels; c += kStep) {
    if (c >= 0) AwaitStaged();
    if (c + kStep < p.group_channels) stage(c + kStep);
    if (c < 0) {
      ahead.Fetch();
      continue;
    }
    const uint4* halo = shared + c / kStep % 2 * L::kStage;
#pragma unroll 1
    for (int piece = 0; piece < kDotPieces && c + piece * (kStep / kDotPieces) < p.group_channels;
         piece += 2) {
      Fragment<T, 2> own[kWarpRows];
#pragma unroll
      for (int r = 0; r < kWarpRows; ++r) {
        own[r] = LoadFragment<T, 2>(halo + L::kHalo + (row + r) * kTileColumns * kDotPieces +
                                    Swizzle<kDotPieces>(column + lane % 8, piece + lane / 8 % 2));
      }
      const uint4* corner = halo + row * Chunk::kHaloColumns * kDotPieces +
                            Swizzle<kDotPieces>(column + lane % 16, piece + lane / 16);
#pragma unroll
      for (int j = 0; j < Chunk::kRows + kWarpRows - 1; ++j) {
        if (j >= ny + kWarpRows - 1) break;
#pragma unroll
        for (int m = 0; m < Chunk::kTiles; ++m) {
          const auto other = LoadFragment<T, 4>(corner + (j * Chunk::kHaloColumns + 16 * m) * kDotPieces);
#pragma unroll
          for (int r = 0; r < kWarpRows; ++r) {
            if (j - r >= 0 && j - r < Chunk::kRows) MultiplyAdd(other, own[r], sums[r][j - r][m]);
          }
        }
      }
    }
  }

  // The band goes through shared memory, so that it leaves in coalesced runs.
  __syncthreads();
  float* results = reinterpret_cast<float*>(shared) + warp * kWarpRows * 8 * L::kPitch;
  const int pitch = in_runs ? ny * nx : L::kPitch;
#pragma unroll
  for (int k = 0; k < 4 * Chunk::kTiles; ++k) {
    const int pixel = lane % 4 * 2 + k % 2, ix = k / 2 * 8 + lane / 4 - pixel;
    if (!Within(ix, nx)) continue;
    const bool inside = Within(x + pixel * dilation + p.x.Shift(ix0 + ix), p.x.size);
#pragma unroll
    for (int r = 0; r < kWarpRows; ++r) {
#pragma unroll
      for (int iy = 0; iy < Chunk::kRows; ++iy) {
        if (iy < ny) results[(r * 8 + pixel) * pitch + iy * nx + ix] = inside ? sums[r][iy][k / 4][k % 4] : 0;
      }
    }
  }
  // Eight pixels of a plane are a short run, so there the four CUDA warps of a row take turns at each
  // other's.
  const int peer = in_fours ? lane / 2 % 4 - warp % 4 : 0;
  results += peer * kWarpRows * 8 * L::kPitch;
  x += peer * 8;
  if (in_fours) __syncthreads();
  __syncwarp();
  const bool planes = p.volume.pixel == 1;
  const float scale = static_cast<float>(p.scale), per_row = 1.0f / nx;
  const int pixels = Min(8, (p.x.size - x + dilation - 1) / dilation);
  if (in_runs) {
    bool valid = true;
#pragma unroll
    for (int r = 0; r < kWarpRows; ++r) {
      T* out = volume + tile.item * p.volume.item + (int64_t{y + r} * p.x.size + x) * pitch;
      valid &=
          WriteRun<8 * L::kPitch>(y + r < p.y.size ? pixels * pitch : 0, results + r * 8 * pitch, scale, out);
    }
    // A NaN may come of splitting, or of the zeros beyond the image. The general way below sorts those out.
    if (__all_sync(kAllLanes, valid)) return;
    __syncwarp();
  }
  const int64_t pixel_step = dilation * p.volume.pixel;
  // In a plane, lanes share a run of eight pixels; this one takes `owned` of them from `own` on.
  const int log_sharing = in_fours ? 1 : planes ? 3 : 0, owned = 8 >> log_sharing, own = lane * owned % 8;
  // Calls write(inside, from, out, y, channel) for each of this lane's runs.
  const auto for_each_result = [&](const auto& write) {
#pragma unroll 1
    for (int e = in_fours ? warp % 4 * 4 + lane / 8 : lane >> log_sharing; e < ny * nx;
         e += 32 >> log_sharing) {
      const int iy = static_cast<int>((e + 0.5f) * per_row);
      const int channel = (tile.group * p.y.count + iy0 + iy) * p.x.count + ix0 + e - iy * nx;
#pragma unroll
      for (int r = 0; r < kWarpRows; ++r) {
        const int py = y + r * dilation;
        if (py >= p.y.size) break;
        const bool inside = Within(py + p.y.Shift(iy0 + iy), p.y.size);
        const float* from = results + r * 8 * pitch + e;
        T* out = volume + tile.item * p.volume.item + (int64_t{py} * p.x.size + x) * p.volume.pixel +
                 channel * p.volume.channel;
        write(inside, from, out, py, channel);
      }
    }
  };
  float total = 0;
  for_each_result([&](bool inside, const float* from, T* out, int, int) {
    const auto result = [&](int pixel) {
      const float value = inside ? from[pixel * pitch] * scale : 0;
      total += value;
      return value;
    };
    const auto write = [&](int pixel, T* to) {
      const float value = result(pixel);
      if (pixel < pixels) *to = Narrow<T>(value);
    };
    if (in_fours) {
      const float four[4] = {result(own), result(own + 1), result(own + 2), result(own + 3)};
      if (own < pixels) Store(out + own, four);
      return;
    }
    if (planes) return write(own, out + own * pixel_step);
#pragma unroll
    for (int pixel = 0; pixel < 8; ++pixel, out += pixel_step) write(pixel, out);
  });
  if (sizeof(T) < 4 || total == total) return;
  // Splitting turns an infinite operand into NaN.
  for_each_result([&](bool, const float*, T* out, int py, int channel) {
#pragma unroll 1
    for (int pixel = own; pixel < Min(own + owned, pixels); ++pixel)
      out[pixel * pixel_step] = Narrow<T>(PlainDot(p, a, b, tile.item, py, x + pixel * dilation, channel));
  });
#endif
}

template <class T>
Status Run(const Device& device, const WindowParams& p, const T* a, const T* b, T* volume) {
  const WindowMethod method = Choose(device, p);
  if constexpr (sizeof(T) < 8) {
    if (method == WindowMethod::kTensorCores) {
      const int distance = LookaheadDistance(device);
      const bool in_order = !p.channels_first && p.volume.channel == 1 && p.x.dilation == 1;
      // More channels keep both stages busy, and gain nothing from looking ahead.
      const bool shallow = in_order && p.group_channels * sizeof(T) <= 2 * kDotPieces * 16;
      const int64_t bytes = shallow * p.batch * p.features.item * sizeof(T);
      return DispatchChunk<WindowChunk<2, 7>>(p, [&](auto chunk) {
        using Chunk = decltype(chunk);
        const int64_t parts = CeilDiv(p.y.count, Chunk::kRows) * CeilDiv(p.x.count, Chunk::kColumns);
        const WindowTiling tiling(p, parts);
        const bool whole_fours = p.x.size % 4 == 0 && Aligned(4 * sizeof(T), volume);
        // Whether each of a CUDA warp's rows of results is one aligned run of the volume.
        const bool in_runs = in_order && parts * p.groups == 1 && whole_fours;
        // Whether four pixels of a plane can leave in one store.
        const bool in_fours = !in_runs && p.volume.pixel == 1 && p.x.dilation == 1 && whole_fours;
        const Move move = WidestMove<T>(p, a, b);
        return Launch(device, InUnits(move) ? DotKernel<T, Chunk, true> : DotKernel<T, Chunk, false>,
                      tiling.count(), Layout<Chunk>::kBytes, p, tiling, a, b, volume, move, in_runs, in_fours,
                      {{a, bytes, tiling.count(), distance / kFeatureLeadDivisor},
                       {b, bytes, tiling.count(), distance / kFeatureLeadDivisor}});
      });
    }
  }
  return ForEach(device, p.batch * p.volume.item, PlainDots<T>{p, a, b, volume});
}

Status DenseDot(const Device& device, const WindowParams& p, const WindowDotTensors& t, Scratch& scratch) {
  if (scratch.measuring()) return {};
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    return Run(device, p, static_cast<const T*>(t.a), static_cast<const T*>(t.b), static_cast<T*>(t.volume));
  });
}

}  // namespace

WindowMethod Choose(const Device& device, const WindowParams& p) {
  const bool cores = HasTensorCores(device, DotKernel<float, WindowChunk<1, 9>, false>);
  return FirstOf<WindowMethod>(
      device, {{WindowMethod::kTensorCores, "correlation: tensor cores", cores && p.dtype != DType::kFloat64},
               {WindowMethod::kPlain, "correlation: plain"}});
}

Status WindowDot(const Device& device, const CorrelationParams& p, const WindowDotTensors& t,
                 Scratch& scratch) {
  return DotThenPatches(device, p, t, scratch, DenseDot, SumPatches);
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(WindowDotFunctor, WindowDot)
