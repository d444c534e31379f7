// The resize kernels that treat a row as flat. Mixing rows then moves 16 bytes a lane
// whatever the channel count, and columns are mixed on whichever side has fewer rows.
#ifndef CC_OPS_RESIZE_CUDA_RESIZE_ROWS_CUH_
#define CC_OPS_RESIZE_CUDA_RESIZE_ROWS_CUH_

#include "cc/ops/resize/cuda/resize_tiles.cuh"

namespace warp_ops::cuda {

// The one or two inputs of an output of plain linear resizing.
struct TwoTaps {
  int first;
  float fraction;

  WARP_DEVICE bool both() const { return fraction > 0; }
  WARP_DEVICE float Mix(float a, float b) const { return both() ? (1 - fraction) * a + fraction * b : a; }
};

// What a table would hold for a plain filter. Computing it is quicker than launching a kernel to fill one.
struct PlainAxis {
  float half, step, last;

  PlainAxis(const ResizeTables<float>& t, int axis)
      : half(t.filter[axis].half()), step(t.filter[axis].step()), last(t.p.from[axis] - 1) {}

  WARP_DEVICE TwoTaps Taps(int output) const {
    const float centre = Clamp(__fmul_rn(output + half, step) - half, 0.0f, last);
    return {static_cast<int>(centre), centre - floorf(centre)};
  }
};

// Plain linear resizing in 2-D. A thread walks down N flat columns with two mixed
// rows in registers, so it reads an input row once and shares nothing.
template <class In, class Out, int N, bool kWholeVectors>
__global__ void __launch_bounds__(kThreads, 5)
    WalkKernel(const ResizeParams p, const PlainAxis down, const PlainAxis across, const OutputTiling tiling,
               const Divider channels, int log_width, const In* __restrict__ in, Out* __restrict__ out) {
  constexpr int kGroups = kWholeVectors ? 1 : N, kWidth = N / kGroups;
  const OutputTile tile = tiling.Find();
  const uint32_t depth = p.channels, in_size = p.from[2] * depth, out_size = p.to[2] * depth;
  const uint32_t column = ((tile.column_tile << log_width) + (threadIdx.x & ((1 << log_width) - 1))) * N;
  const int rows = tiling.rows >> (kLogThreads - log_width), top = tile.y + (threadIdx.x >> log_width) * rows;
  if (column >= out_size) return;
  TwoTaps columns[kGroups];
#pragma unroll
  for (int g = 0; g < kGroups; ++g) {
    uint32_t x = column + g;
    const uint32_t c = channels.Split(x);
    columns[g] = across.Taps(x);
    columns[g].first = columns[g].first * depth + c;
  }
  in += tile.item * p.from[1] * in_size;
  const auto mix_row = [&](int y, float (&mixed)[N]) {
    const In* row = in + int64_t{Min(y, p.from[1] - 1)} * in_size;
#pragma unroll
    for (int g = 0; g < kGroups; ++g) {
      float left[kWidth], right[kWidth];
      Load(row + columns[g].first, left);
      Load(row + (columns[g].first + (columns[g].both() ? depth : 0)), right);
#pragma unroll
      for (int i = 0; i < kWidth; ++i) mixed[g + i] = columns[g].Mix(left[i], right[i]);
    }
  };
  out += OutputRow(p, tile, top) * out_size + column;
  float upper[N], lower[N];
  int held = -2;
#pragma unroll 1
  for (int y = top; y < Min(top + rows, p.to[1]); ++y, out += out_size) {
    const TwoTaps taps = down.Taps(y);
    if (taps.first == held + 1) {
#pragma unroll
      for (int i = 0; i < N; ++i) upper[i] = lower[i];
      mix_row(taps.first + 1, lower);
    } else if (taps.first != held) {
      mix_row(taps.first, upper);
      mix_row(taps.first + 1, lower);
    }
    held = taps.first;
    float values[N];
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = taps.Mix(upper[i], lower[i]);
    Store<Reuse::kNever>(out, values);
  }
}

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
// Each input row is read once for all of the block's output rows.
template <class In, class Out, int N>
__global__ void __launch_bounds__(kThreads, 4)
    ShrinkKernel(const ResizeTables<float> t, const OutputTiling tiling, const Divider channels, int width,
                 int span, const In* __restrict__ in, Out* __restrict__ out) {
  extern __shared__ float4 storage[];
  float* mixed = reinterpret_cast<float*>(storage);
  auto* weights = reinterpret_cast<Pack<float, kShrinkRows>*>(mixed + kShrinkRows * span);
  const ResizeParams& p = t.p;
  const OutputTile tile = tiling.Find();
  const int depth = p.channels, in_size = p.from[2] * depth, out_size = p.to[2] * depth;
  const int left = tile.column_tile * width, right = Min(left + width, p.to[2]),
            rows = Min(kShrinkRows, p.to[1] - tile.y);
  const int begin = RunOf(t.axis[2], left).first * depth / N * N,
            end = RunOf(t.axis[2], right - 1).end() * depth;
  const int top = RunOf(t.axis[1], tile.y).first, inputs = RunOf(t.axis[1], tile.y + rows - 1).end() - top;
  const int own = Min<int>(threadIdx.x % kShrinkRows, rows - 1);
  const Run own_run = RunOf(t.axis[1], tile.y + own);
  for (int j = threadIdx.x / kShrinkRows; j < inputs; j += kThreads / kShrinkRows) {
    const unsigned k = top + j - own_run.first;
    weights[j].at[threadIdx.x % kShrinkRows] =
        k < own_run.count ? Load(t.axis[1].Weights(tile.y + own) + k) : 0;
  }
  __syncthreads();
  for (int i = threadIdx.x * N; begin + i < end; i += kThreads * N) {
    Pack<float, N> sums[kShrinkRows] = {};
    ForEachSlice(t, tile, [&](float scale, int64_t slice) {
      constexpr int kBatch = N == 1 ? 2 * kShrinkLoads : kShrinkLoads;
      const In* from = in + (slice + top) * in_size + begin + i;
#pragma unroll 1
      for (int first = 0; first < inputs; first += kBatch) {
        Pack<In, N> packs[kBatch];
#pragma unroll
        for (int j = 0; j < kBatch; ++j, from += in_size) {
          if (first + j < inputs) packs[j] = LoadPack<N>(from);
        }
#pragma unroll
        for (int j = 0; j < kBatch; ++j) {
          if (first + j >= inputs) break;
          const Pack<float, kShrinkRows> weight = weights[first + j];
          float values[N];
#pragma unroll
          for (int k = 0; k < N; ++k) values[k] = scale * Widen(packs[j].at[k]);
#pragma unroll
          for (int r = 0; r < kShrinkRows; ++r) {
            if (weight.at[r] != 0) AddScaled(weight.at[r], values, sums[r].at);
          }
        }
      }
    });
#pragma unroll
    for (int r = 0; r < kShrinkRows; ++r) *reinterpret_cast<Pack<float, N>*>(mixed + r * span + i) = sums[r];
  }
  __syncthreads();
  out += OutputRow(p, tile, tile.y) * out_size;
  for (int column = left * depth + threadIdx.x; column < right * depth; column += kThreads) {
    uint32_t x = column;
    const int c = channels.Split(x);
    const Run run = RunOf(t.axis[2], x);
    const float* from = mixed + (run.first * depth + c - begin);
    float sums[kShrinkRows] = {};
#pragma unroll 4
    for (int k = 0; k < run.count; ++k, from += depth) {
      const float weight = Load(t.axis[2].Weights(x) + k);
#pragma unroll
      for (int r = 0; r < kShrinkRows; ++r) sums[r] += weight * from[r * span];
    }
#pragma unroll
    for (int r = 0; r < kShrinkRows; ++r) {
      if (r < rows) out[int64_t{r} * out_size + column] = Narrow<Out>(sums[r]);
    }
  }
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_RESIZE_CUDA_RESIZE_ROWS_CUH_
