// Applies resize tables. With few or odd channels a row is treated as flat:
// mixing rows then moves 16 bytes a lane whatever the channel count, and columns
// are mixed through shared memory on whichever side has fewer rows.
#include "cc/cuda/launch.cuh"

namespace warp_ops::cuda {
namespace {

// A box of the output: some rows of one slice, and some columns.
struct OutputTile {
  int64_t item;
  int z, y;
  uint32_t column_tile;
};

struct OutputTiling {
  Divider across, down, deep;
  int rows;

  OutputTiling(const ResizeParams& p, int64_t tiles_across, int tile_rows)
      : across(tiles_across), down(CeilDiv(p.to[1], tile_rows)), deep(p.to[0]), rows(tile_rows) {}

  int64_t Count(const ResizeParams& p) const {
    return p.batch * deep.divisor() * down.divisor() * across.divisor();
  }

  WARP_DEVICE OutputTile Find() const {
    uint32_t block = blockIdx.x;
    const uint32_t column = across.Split(block), y = down.Split(block), z = deep.Split(block);
    return {block, static_cast<int>(z), static_cast<int>(y * rows), column};
  }
};

template <class A>
WARP_DEVICE Run RunOf(const AxisTable<A>& table, int output) {
  return LoadPack<1>(table.runs + output).at[0];
}

// Calls f(weight, slice) with the first input row of each slice that a tile reads.
template <class A, class F>
WARP_DEVICE void ForEachSlice(const ResizeTables<A>& t, const OutputTile& tile, const F& f) {
  const bool flat = t.p.from[0] == 1 && t.p.to[0] == 1;
  const Run run = flat ? Run{0, 1} : RunOf(t.axis[0], tile.z);
#pragma unroll 1
  for (int k = 0; k < run.count; ++k)
    f(flat ? 1 : Load(t.axis[0].Weights(tile.z) + k),
      (tile.item * t.p.from[0] + run.first + k) * t.p.from[1]);
}

WARP_DEVICE int64_t OutputRow(const ResizeParams& p, const OutputTile& tile, int y) {
  return (tile.item * p.to[0] + tile.z) * p.to[1] + y;
}

// sums += scale * the sum of weights[k] * in[k * step], with four loads in flight.
template <int N, class In, class A>
WARP_DEVICE void AddRun(const In* in, int64_t step, const A* weights, int count, A scale, A (&sums)[N]) {
#pragma unroll 1
  for (int first = 0; first < count; first += 4, in += 4 * step) {
    A weight[4] = {}, values[4][N] = {};
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (first + k >= count) continue;
      weight[k] = Load(weights + first + k);
      Load(in + k * step, values[k]);
    }
#pragma unroll
    for (int k = 0; k < 4; ++k) AddScaled(weight[k] * scale, values[k], sums);
  }
}

// Any resize: a thread reads all the taps of N adjacent channels. With kCopy it moves the bits of its one
// tap.
template <class In, class Out, int N, bool kCopy, class A = Acc<Out>>
__global__ void __launch_bounds__(kThreads)
    DirectKernel(const ResizeTables<A> t, const OutputTiling tiling, const Divider vectors, int log_width,
                 const In* __restrict__ in, Out* __restrict__ out) {
  const ResizeParams& p = t.p;
  const OutputTile tile = tiling.Find();
  int64_t x = (int64_t{tile.column_tile} << log_width) + (threadIdx.x & ((1 << log_width) - 1));
  const int64_t c = vectors.Split(x) * N, row_size = p.from[2] * p.channels;
  if (x >= p.to[2]) return;
  const Run columns = RunOf(t.axis[2], x);
  in += columns.first * p.channels + c;
  for (int y = tile.y + (threadIdx.x >> log_width); y < Min(tile.y + tiling.rows, p.to[1]);
       y += kThreads >> log_width) {
    const Run rows = RunOf(t.axis[1], y);
    Out* to = out + (OutputRow(p, tile, y) * p.to[2] + x) * p.channels + c;
    if constexpr (kCopy) {
      ForEachSlice(t, tile, [&](A, int64_t slice) { *to = in[(slice + rows.first) * row_size]; });
    } else {
      A sums[N] = {};
      ForEachSlice(t, tile, [&](A weight, int64_t slice) {
        for (int k = 0; k < rows.count; ++k) {
          AddRun(in + (slice + rows.first + k) * row_size, p.channels, t.axis[2].Weights(x), columns.count,
                 weight * Load(t.axis[1].Weights(y) + k), sums);
        }
      });
      Store(to, sums);
    }
  }
}

// The one or two inputs of an output of plain linear resizing.
struct TwoTaps {
  int first;
  bool both;
  float weight[2];

  WARP_DEVICE static TwoTaps Of(const AxisTable<float>& table, int output) {
    const Run run = RunOf(table, output);
    const float* weights = table.Weights(output);
    return {run.first, run.count > 1, {Load(weights), Load(weights + table.pitch - 1)}};
  }

  WARP_DEVICE float Mix(float a, float b) const { return both ? weight[0] * a + weight[1] * b : a; }
};

// Plain linear resizing in 2-D. A thread walks down N flat columns with two mixed
// rows in registers, so it reads an input row once and shares nothing.
template <class In, class Out, int N, bool kWholeVectors>
__global__ void __launch_bounds__(kThreads, 5)
    WalkKernel(const ResizeTables<float> t, const OutputTiling tiling, const Divider channels, int log_width,
               const In* __restrict__ in, Out* __restrict__ out) {
  constexpr int kGroups = kWholeVectors ? 1 : N, kWidth = N / kGroups;
  const ResizeParams& p = t.p;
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
    columns[g] = TwoTaps::Of(t.axis[2], x);
    columns[g].first = columns[g].first * depth + c;
  }
  in += tile.item * p.from[1] * in_size;
  const auto mix_row = [&](int y, float (&mixed)[N]) {
    const In* row = in + int64_t{Min(y, p.from[1] - 1)} * in_size;
#pragma unroll
    for (int g = 0; g < kGroups; ++g) {
      float left[kWidth], right[kWidth];
      Load(row + columns[g].first, left);
      Load(row + (columns[g].first + (columns[g].both ? depth : 0)), right);
#pragma unroll
      for (int i = 0; i < kWidth; ++i) mixed[g + i] = columns[g].Mix(left[i], right[i]);
    }
  };
  out += OutputRow(p, tile, top) * out_size + column;
  float upper[N], lower[N];
  int held = -2;
#pragma unroll 1
  for (int y = top; y < Min(top + rows, p.to[1]); ++y, out += out_size) {
    const TwoTaps taps = TwoTaps::Of(t.axis[1], y);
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

constexpr int kGrowRows = 32, kGrowMaxInputRows = 40;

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
    constexpr int kBatch = 6;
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

constexpr int kShrinkRows = 4, kShrinkMaxInputRows = 512;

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
      constexpr int kBatch = N == 1 ? 10 : 5;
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

template <int N, bool kCopy, class In, class Out>
Status RunDirect(const Device& device, const ResizeTables<Acc<Out>>& t, const In* in, Out* out) {
  const ResizeParams& p = t.p;
  const int64_t columns = p.to[2] * p.channels / N;
  const int log_width = Max(Min(CeilLog2(columns), 6), kLogThreads - CeilLog2(p.to[1]));
  const OutputTiling tiling(p, CeilDiv(columns, 1 << log_width), 4 * (kThreads >> log_width));
  return Launch(device, DirectKernel<In, Out, N, kCopy>, tiling.Count(p), 0, t, tiling,
                Divider(p.channels / N), log_width, in, out);
}

template <int N, bool kWholeVectors, class In, class Out>
Status RunWalk(const Device& device, const ResizeTables<float>& t, const In* in, Out* out) {
  const ResizeParams& p = t.p;
  const int64_t columns = p.to[2] * p.channels / N;
  const int log_width = Min(CeilLog2(columns), 6), rows = 6;
  const OutputTiling tiling(p, CeilDiv(columns, 1 << log_width), rows * (kThreads >> log_width));
  return Launch(device, WalkKernel<In, Out, N, kWholeVectors>, tiling.Count(p), 0, t, tiling,
                Divider(p.channels), log_width, in, out);
}

// The width of ShrinkKernel's tiles: the most pixels whose inputs fit the span, evened out over a row.
int ShrinkWidth(const ResizeTables<float>& t, int span) {
  int width = 0;
  for (int step = span; step > 0; step /= 2) {
    if (width + step <= t.p.to[2] &&
        t.filter[2].MaxReach(t.p.adjoint, width + step) * t.p.channels + 3 <= span)
      width += step;
  }
  return width == 0 ? 0 : static_cast<int>(CeilDiv(t.p.to[2], CeilDiv(t.p.to[2], width)));
}

template <class In, class Out>
Status RunSums(const Device& device, const ResizeTables<Acc<Out>>& t, const In* in, Out* out) {
  const ResizeParams& p = t.p;
  if constexpr (sizeof(Out) < 8) {
    const int64_t in_size = p.from[2] * p.channels, out_size = p.to[2] * p.channels;
    const bool wide_in = in_size % 4 == 0 && Aligned(4 * sizeof(In), in),
               wide_out = out_size % 4 == 0 && Aligned(4 * sizeof(Out), out),
               vectors = p.channels % 4 == 0 && wide_in && wide_out;
    const bool flat = Max(in_size, out_size) <= kMaxAxis && Max(p.from[1], p.to[1]) >= 4;
    if (flat && !p.adjoint && p.from[0] == 1 && p.to[0] == 1 && Max(t.axis[1].pitch, t.axis[2].pitch) <= 2) {
      if (vectors) return RunWalk<4, true>(device, t, in, out);
      return wide_out ? RunWalk<4, false>(device, t, in, out) : RunWalk<1, true>(device, t, in, out);
    }
    if (const int rows = t.filter[1].MaxReach(p.adjoint, kGrowRows);
        flat && p.to[1] >= p.from[1] && rows <= kGrowMaxInputRows) {
      const OutputTiling tiling(p, CeilDiv(out_size, kThreads), kGrowRows);
      return Launch(device, wide_out ? GrowKernel<In, Out, 4> : GrowKernel<In, Out, 1>, tiling.Count(p),
                    rows * kThreads * sizeof(float), t, tiling, Divider(p.channels), in, out);
    }
    // Without antialiasing, a strong reduction reads few of the columns in a span.
    const bool dense = p.adjoint || p.antialias || p.from[2] <= 4 * int64_t{p.to[2]};
    const int span = (ShrinkWidth(t, 4 * kThreads) >= Min(8, p.to[2]) ? 4 : 8) * kThreads;
    const int width = ShrinkWidth(t, span), rows = t.filter[1].MaxReach(p.adjoint, kShrinkRows);
    if (flat && dense && width >= Min(4, p.to[2]) && rows <= kShrinkMaxInputRows) {
      const OutputTiling tiling(p, CeilDiv(p.to[2], width), kShrinkRows);
      return Launch(device, wide_in ? ShrinkKernel<In, Out, 4> : ShrinkKernel<In, Out, 1>, tiling.Count(p),
                    (span + rows) * kShrinkRows * sizeof(float), t, tiling, Divider(p.channels), width, span,
                    in, out);
    }
    if (vectors) return RunDirect<4, false>(device, t, in, out);
  }
  return RunDirect<1, false>(device, t, in, out);
}

// Nearest resizing copies pixels in the widest words that divide them.
Status RunNearest(const Device& device, ResizeTables<float> t, const void* in, void* out) {
  const int64_t bytes = t.p.channels * SizeOf(t.p.in_type);
  int size = 16;
  while (bytes % size != 0 || !Aligned(size, in, out)) size /= 2;
  t.p.channels = bytes / size;
  return DispatchInt<16, 8, 4, 2, 1>(size, [&](auto fixed) {
    using U = Word<decltype(fixed)::value>;
    return RunDirect<1, true>(device, t, static_cast<const U*>(in), static_cast<U*>(out));
  });
}

template <class A, class Apply>
Status WithTables(const Device& device, const ResizeParams& p, Scratch& scratch, const Apply& apply) {
  const ResizeTables<A> tables(p, scratch);
  if (scratch.measuring()) return {};
  WARP_RETURN_IF_ERROR(ForEach(device, tables.rows(), tables));
  return apply(tables);
}

}  // namespace

Status Resize(const Device& device, const ResizeParams& p, const void* in, void* out, Scratch& scratch) {
  if (p.nearest && !p.adjoint)
    return WithTables<float>(device, p, scratch,
                             [&](const auto& t) { return RunNearest(device, t, in, out); });
  return DispatchResize(p, [&](auto from, auto to) {
    using In = decltype(from);
    using Out = decltype(to);
    return WithTables<Acc<Out>>(device, p, scratch, [&](const auto& t) {
      return RunSums(device, t, static_cast<const In*>(in), static_cast<Out*>(out));
    });
  });
}

}  // namespace warp_ops::cuda
