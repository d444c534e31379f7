// The resize kernels that treat a row as flat. Mixing rows then moves 16 bytes a lane
// whatever the channel count, and columns are mixed on whichever side has fewer rows.
#ifndef CC_OPS_RESIZE_CUDA_RESIZE_ROWS_CUH_
#define CC_OPS_RESIZE_CUDA_RESIZE_ROWS_CUH_

#include "cc/ops/resize/cuda/resize_tiles.cuh"

namespace warp_ops::cuda {

// More rows out than in: a thread mixes one flat column of each input row, then the block mixes rows.
template <class In, class Out, int N>
__global__ void __launch_bounds__(kThreads)
    GrowKernel(const ResizeTables<float> t, const OutputTiling tiling, const Divider channels,
               const In* __restrict__ in, Out* __restrict__ out) {
  extern __shared__ float4 storage[];
  float* mixed = reinterpret_cast<float*>(storage);
  const ResizeParams& p = t.p;
  const OutputTile tile = tiling.Find();
  const int in_size = p.from[2] * p.channels, out_size = p.to[2] * p.channels,
            left = tile.column_tile * kThreads;
  const int bottom = Min(tile.y + kGrowRows, p.to[1]), top = RunOf(t.axis[1], tile.y).first,
            rows = RunOf(t.axis[1], bottom - 1).end() - top;
  if (uint32_t x = left + threadIdx.x; x < out_size) {
    const int c = channels.Split(x);
    const Run run = RunOf(t.axis[2], x);
    constexpr int kBatch = kGrowLoads;
    for (int first = 0; first < rows; first += kBatch) {
      float sums[kBatch] = {};
      ForEachSlice(t, tile, [&](float scale, int64_t slice) {
        const In* from = in + (slice + top + first) * in_size + run.first * p.channels + c;
#pragma unroll 2
        for (int k = 0; k < run.count; ++k, from += p.channels) {
          const float weight = scale * Load(t.axis[2].Weights(x) + k);
#pragma unroll
          for (int r = 0; r < kBatch; ++r)
            sums[r] += weight * Load(from + int64_t{Min(r, rows - first - 1)} * in_size);
        }
      });
#pragma unroll
      for (int r = 0; r < kBatch; ++r) {
        if (first + r < rows) mixed[(first + r) * kThreads + threadIdx.x] = sums[r];
      }
    }
  }
  __syncthreads();
  const int column = threadIdx.x % (kThreads / N) * N;
  if (left + column >= out_size) return;
  out += OutputRow(p, tile, 0) * out_size + left + column;
#pragma unroll 2
  for (int y = tile.y + threadIdx.x / (kThreads / N); y < bottom; y += N) {
    const Run run = RunOf(t.axis[1], y);
    float sums[N] = {};
#pragma unroll 1
    for (int k = 0; k < run.count; ++k) {
      AddScaled(
          Load(t.axis[1].Weights(y) + k),
          reinterpret_cast<const Pack<float, N>*>(mixed + (run.first - top + k) * kThreads + column)->at,
          sums);
    }
    Store(out + int64_t{y} * out_size, sums);
  }
}

// Fewer rows out than in: the block mixes rows over the `span` that `width` output pixels read, then columns.
// Each input row is read once for all of the block's output rows. A thread's four columns are
// kAdjacent where rows are aligned to that, and otherwise a warp apart.
template <class In, class Out, bool kAdjacent>
__global__ void __launch_bounds__(kThreads, kShrinkBlocks)
    ShrinkKernel(const ResizeTables<float> t, const OutputTiling tiling, const Divider channels, int width,
                 int span, const In* __restrict__ in, Out* __restrict__ out) {
  constexpr int N = 4, kRows = kShrinkRows;
  extern __shared__ float4 storage[];
  float* mixed = reinterpret_cast<float*>(storage);
  auto* weights = reinterpret_cast<Pack<float, kRows>*>(mixed + kRows * span);
  const ResizeParams& p = t.p;
  const OutputTile tile = tiling.Find();
  const int depth = p.channels, in_size = p.from[2] * depth, out_size = p.to[2] * depth;
  const int left = tile.column_tile * width, right = Min(left + width, p.to[2]),
            rows = Min(kRows, p.to[1] - tile.y);
  const int begin = RunOf(t.axis[2], left).first * depth / N * N,
            end = RunOf(t.axis[2], right - 1).end() * depth;
  const int top = RunOf(t.axis[1], tile.y).first, inputs = RunOf(t.axis[1], tile.y + rows - 1).end() - top;
  const int own = Min<int>(threadIdx.x % kRows, rows - 1);
  const Run own_run = RunOf(t.axis[1], tile.y + own);
  for (int j = threadIdx.x / kRows; j < inputs; j += blockDim.x / kRows) {
    const unsigned k = top + j - own_run.first;
    weights[j].at[threadIdx.x % kRows] = k < own_run.count ? Load(t.axis[1].Weights(tile.y + own) + k) : 0;
  }
  __syncthreads();
  for (int i = threadIdx.x * N - (kAdjacent ? 0 : 3 * (threadIdx.x % 32)); begin + i < end;
       i += blockDim.x * N) {
    Pack<float, N> sums[kRows] = {};
    ForEachSlice(t, tile, [&](float scale, int64_t slice) {
      constexpr int kBatch = kShrinkLoads;
      const In* from = in + (slice + top) * in_size + begin + i;
#pragma unroll 1
      for (int first = 0; first < inputs; first += kBatch) {
        Pack<In, N> packs[kBatch];
        In singles[kBatch][N] = {};
#pragma unroll
        for (int j = 0; j < kBatch; ++j, from += in_size) {
          if (kAdjacent && first + j < inputs) packs[j] = LoadPack<N>(from);
#pragma unroll
          for (int k = 0; k < N && !kAdjacent; ++k) {
            if (first + j < inputs && begin + i + 32 * k < end)
              singles[j][k] = LoadPack<1>(from + 32 * k).at[0];
          }
        }
#pragma unroll
        for (int j = 0; j < kBatch; ++j) {
          if (first + j >= inputs) break;
          const Pack<float, kRows> weight = weights[first + j];
          float values[N];
#pragma unroll
          for (int k = 0; k < N; ++k) values[k] = scale * Widen(kAdjacent ? packs[j].at[k] : singles[j][k]);
#pragma unroll
          for (int r = 0; r < kRows; ++r) {
            if (__float_as_int(weight.at[r]) != 0) AddScaled(weight.at[r], values, sums[r].at);
          }
        }
      }
    });
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (kAdjacent) *reinterpret_cast<Pack<float, N>*>(mixed + r * span + i) = sums[r];
#pragma unroll
      for (int k = 0; k < N && !kAdjacent; ++k) mixed[r * span + i + 32 * k] = sums[r].at[k];
    }
  }
  __syncthreads();
  out += OutputRow(p, tile, tile.y) * out_size;
  for (int column = left * depth + threadIdx.x; column < right * depth; column += blockDim.x) {
    uint32_t x = column;
    const int c = channels.Split(x);
    const Run run = RunOf(t.axis[2], x);
    const float* from = mixed + (run.first * depth + c - begin);
    float sums[kRows] = {};
#pragma unroll 4
    for (int k = 0; k < run.count; ++k, from += depth) {
      const float weight = Load(t.axis[2].Weights(x) + k);
#pragma unroll
      for (int r = 0; r < kRows; ++r) sums[r] += weight * from[r * span];
    }
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (r < rows) out[int64_t{r} * out_size + column] = Narrow<Out>(sums[r]);
    }
  }
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_RESIZE_CUDA_RESIZE_ROWS_CUH_
