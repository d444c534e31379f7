// Applies resize tables: picks a kernel, and holds the general one.
#include "cc/ops/resize/cuda/resize_rows.cuh"

namespace warp_ops::cuda {
namespace {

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
  const int log_width = Min(CeilLog2(columns), 6);
  const OutputTiling tiling(p, CeilDiv(columns, 1 << log_width), kWalkRows * (kThreads >> log_width));
  return Launch(device, WalkKernel<In, Out, N, kWholeVectors>, tiling.Count(p), 0, p, PlainAxis(t, 1),
                PlainAxis(t, 2), tiling, Divider(p.channels), log_width, in, out);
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
    if (flat && !p.adjoint && p.from[0] == 1 && p.to[0] == 1 && t.filter[1].IsPlain() &&
        t.filter[2].IsPlain()) {
      if (vectors) return RunWalk<4, true>(device, t, in, out);
      return wide_out ? RunWalk<4, false>(device, t, in, out) : RunWalk<1, true>(device, t, in, out);
    }
    WARP_RETURN_IF_ERROR(ForEach(device, t.rows(), t));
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
  } else {
    WARP_RETURN_IF_ERROR(ForEach(device, t.rows(), t));
  }
  return RunDirect<1, false>(device, t, in, out);
}

// Nearest resizing copies pixels in the widest words that divide them.
Status RunNearest(const Device& device, ResizeTables<float> t, const void* in, void* out) {
  WARP_RETURN_IF_ERROR(ForEach(device, t.rows(), t));
  const int64_t bytes = t.p.channels * SizeOf(t.p.in_type);
  int size = 16;
  while (bytes % size != 0 || !Aligned(size, in, out)) size /= 2;
  t.p.channels = bytes / size;
  return DispatchInt<16, 8, 4, 2, 1>(size, [&](auto fixed) {
    using U = Word<decltype(fixed)::value>;
    return RunDirect<1, true>(device, t, static_cast<const U*>(in), static_cast<U*>(out));
  });
}

}  // namespace

Status Resize(const Device& device, const ResizeParams& p, const ResizeTensors& t, Scratch& scratch) {
  if (p.nearest && !p.adjoint) {
    const ResizeTables<float> tables(p, scratch);
    return scratch.measuring() ? Status{} : RunNearest(device, tables, t.images, t.resized);
  }
  return DispatchResize(p, [&](auto from, auto to) -> Status {
    using In = decltype(from);
    using Out = decltype(to);
    const ResizeTables<Acc<Out>> tables(p, scratch);
    if (scratch.measuring()) return {};
    return RunSums(device, tables, static_cast<const In*>(t.images), static_cast<Out*>(t.resized));
  });
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(ResizeFunctor, Resize)
