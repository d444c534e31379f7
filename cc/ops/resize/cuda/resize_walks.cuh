// The resize kernels in which a thread walks down a few columns of flat rows. It keeps the last rows that it
// has mixed in registers, so it reads an input row once and shares nothing.
#ifndef CC_OPS_RESIZE_CUDA_RESIZE_WALKS_CUH_
#define CC_OPS_RESIZE_CUDA_RESIZE_WALKS_CUH_

#include "cc/ops/resize/cuda/resize_tiles.cuh"

namespace warp_ops::cuda {

// The one or two inputs of an output of plain linear resizing.
struct TwoTaps {
  int first;
  float fraction;

  WARP_DEVICE bool both() const { return fraction > 0; }
  WARP_DEVICE float Mix(float a, float b) const {
    return both() && a != b ? (1 - fraction) * a + fraction * b : a;
  }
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

// Plain linear resizing, N columns to a thread. In a volume, each row is first mixed from two slices.
template <class In, class Out, int N, bool kWholeVectors, bool kVolume>
__global__ void __launch_bounds__(kThreads, kWalkBlocks)
    WalkKernel(const ResizeParams p, const PlainAxis deep, const PlainAxis down, const PlainAxis across,
               const OutputTiling tiling, const Divider channels, int log_width, const In* __restrict__ in,
               Out* __restrict__ out) {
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
  const TwoTaps slices = deep.Taps(tile.z);
  in += (kVolume ? tile.item * p.from[0] + slices.first : tile.item) * p.from[1] * in_size;
  const auto mix_columns = [&](const In* row, float (&mixed)[N]) {
#pragma unroll
    for (int g = 0; g < kGroups; ++g) {
      float left[kWidth], right[kWidth];
      Load(row + columns[g].first, left);
      Load(row + (columns[g].first + (columns[g].both() ? depth : 0)), right);
#pragma unroll
      for (int i = 0; i < kWidth; ++i) mixed[g + i] = columns[g].Mix(left[i], right[i]);
    }
  };
  const auto mix_row = [&](int y, float (&mixed)[N]) {
    const In* row = in + int64_t{Min(y, p.from[1] - 1)} * in_size;
    mix_columns(row, mixed);
    if constexpr (kVolume) {
      float behind[N];
      mix_columns(row + (slices.both() ? int64_t{p.from[1]} * in_size : 0), behind);
#pragma unroll
      for (int i = 0; i < N; ++i) mixed[i] = slices.Mix(mixed[i], behind[i]);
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

// More rows out than in, in 2-D, with at most K taps along each axis. A thread's four columns are `adjacent`
// where rows are aligned to that, and otherwise a warp apart, so that its stores still coalesce.
template <class In, class Out, int K>
__global__ void __launch_bounds__(kThreads, kSlideBlocks<K>)
    SlideKernel(const ResizeTables<float> t, const OutputTiling tiling, const Divider channels, int log_width,
                bool adjacent, const In* __restrict__ in, Out* __restrict__ out) {
  const ResizeParams& p = t.p;
  const OutputTile tile = tiling.Find();
  const uint32_t depth = p.channels, in_size = p.from[2] * depth, out_size = p.to[2] * depth;
  const uint32_t thread = (tile.column_tile << log_width) + (threadIdx.x & ((1 << log_width) - 1)),
                 column = adjacent ? 4 * thread : 4 * thread - 3 * (thread % 32), spacing = adjacent ? 1 : 32;
  const int rows = tiling.rows >> (kLogThreads - log_width), top = tile.y + (threadIdx.x >> log_width) * rows;
  if (column >= out_size || top >= p.to[1]) return;
  // Each column reads K pixels that lie in the row, so that no branch parts the loads. `taken` marks its own.
  uint32_t first[4], taken = 0;
  float across[4][K];
#pragma unroll
  for (int g = 0; g < 4; ++g) {
    uint32_t x = Min(column + g * spacing, out_size - 1);
    const uint32_t c = channels.Split(x);
    const Run run = RunOf(t.axis[2], x);
    const int start = Min(run.first, p.from[2] - K);
    first[g] = start * depth + c;
#pragma unroll
    for (int k = 0; k < K; ++k) {
      const unsigned tap = start + k - run.first;
      taken |= (tap < run.count) << (g * K + k);
      across[g][k] = LoadIf(tap < run.count, t.axis[2].Weights(x) + static_cast<int>(tap), 0.0f);
    }
  }
  in += tile.item * p.from[1] * in_size;
  out += OutputRow(p, tile, top) * out_size + column;
  float mixed[K][4] = {};  // The input rows from `held` on.
  int held = RunOf(t.axis[1], top).first - K;
  const float* weights = t.axis[1].Weights(top);
#pragma unroll 1
  for (int y = top; y < Min(top + rows, p.to[1]); ++y, out += out_size, weights += t.axis[1].pitch) {
    const Run run = RunOf(t.axis[1], y);
    float down[K];
#pragma unroll
    for (int k = 0; k < K; ++k) down[k] = LoadIf(k < t.axis[1].pitch, weights + k, 0.0f);
#pragma unroll 1
    for (; held < run.first; ++held) {
      const In* row = Opaque(in + int64_t{Min(held + K, p.from[1] - 1)} * in_size);
      float values[4][K];
#pragma unroll
      for (int i = 0; i < 4 * K; ++i) values[i / K][i % K] = Load(row + (first[i / K] + i % K * depth));
#pragma unroll
      for (int g = 0; g < 4; ++g) {
        float sum = 0;
#pragma unroll
        for (int k = 0; k < K; ++k) {
          if (k + 1 < K) mixed[k][g] = mixed[k + 1][g];
          sum += across[g][k] * (taken >> (g * K + k) & 1 ? values[g][k] : 0);
        }
        mixed[K - 1][g] = sum;
      }
    }
    float sums[4] = {};
#pragma unroll
    for (int k = 0; k < K; ++k) {
      if (k < run.count) AddScaled(down[k], mixed[k], sums);
    }
    if (adjacent) {
      Store<Reuse::kNever>(out, sums);
      continue;
    }
#pragma unroll
    for (int g = 0; g < 4; ++g) {
      if (column + g * 32 < out_size) out[g * 32] = Narrow<Out>(sums[g]);
    }
  }
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_RESIZE_CUDA_RESIZE_WALKS_CUH_
