// Picks a kernel for a resize.
#include "cc/ops/resize/cuda/resize_rows.cuh"
#include "cc/ops/resize/cuda/resize_walks.cuh"

namespace warp_ops::cuda {
namespace {

enum class Method { kWalk, kSlide, kGrow, kShrink, kDirect, kPasses };

// ShrinkKernel's tiles: the inputs of a row that a block holds, and the most pixels whose inputs fit those,
// evened out over a row. A short row takes a smaller block, whose spare warps would only wait.
struct ShrinkTiles {
  int span, width, inputs, threads = kThreads;

  explicit ShrinkTiles(const ResizeFilters& t)
      : span((WidthFor(t, 4 * kThreads) >= Min(8, t.p.to[2]) ? 4 : 8) * kThreads),
        width(WidthFor(t, span)),
        inputs(t.filter[1].MaxReach(t.p.adjoint, kShrinkRows)) {
    const int64_t warps = CeilDiv(t.p.from[2] * t.p.channels, 4 * 32);
    if (warps >= kThreads / 32) return;
    threads = 32 * Max<int>(warps, 1);
    span = 4 * threads;
  }

  static int WidthFor(const ResizeFilters& t, int span) {
    int width = 0;
    for (int step = span; step > 0; step /= 2) {
      if (width + step <= t.p.to[2] &&
          t.filter[2].MaxReach(t.p.adjoint, width + step) * t.p.channels + 3 <= span)
        width += step;
    }
    return width == 0 ? 0 : static_cast<int>(CeilDiv(t.p.to[2], CeilDiv(t.p.to[2], width)));
  }
};

// Whether reading all of an output's taps at once costs more than a pass for each axis. Passes keep floats on
// the way, which for integers would be several times their size.
template <class A>
bool RepaysPasses(const ResizeTables<A>& t) {
  double read = 1, written = 1, terms = 1;
  for (int axis = 0; axis < 3; ++axis) {
    read *= t.p.from[axis];
    written *= t.p.to[axis];
    terms *= t.filter[axis].IsIdentity() ? 1 : t.axis[axis].pitch;
  }
  return IsFloat(t.p.in_type) && written * terms > kMostDirectTerms * Max(read, written);
}

// Only the walk and the direct kernel keep a flat image exactly flat, as plain linear resizing promises.
template <class A>
Method Choose(const Device& device, const ResizeTables<A>& t) {
  const ResizeParams& p = t.p;
  const AxisFilter(&filter)[3] = t.filter;
  const bool long_sums = t.HasLongSums(), plain = t.IsPlain(), grows = p.to[1] >= p.from[1];
  const bool changes = !(filter[0].IsIdentity() && filter[1].IsIdentity() && filter[2].IsIdentity());
  const bool flat = !long_sums && HasCompiledTypes(p) && Max(p.from[2], p.to[2]) * p.channels <= kMaxAxis &&
                    Max(p.from[1], p.to[1]) >= 4;
  const bool walks = flat && plain && filter[0].IsSingle() && filter[1].IsSingle() && filter[2].IsSingle();
  const bool slides = flat && !plain && p.from[0] == 1 && p.to[0] == 1 && p.from[2] >= kSlideTaps &&
                      Max(t.axis[1].pitch, t.axis[2].pitch) <= kSlideTaps;
  const bool holds_rows = flat && !plain && filter[1].MaxReach(p.adjoint, kGrowRows) <= kGrowMaxInputRows;
  const ShrinkTiles tiles(t);
  const bool holds_span = flat && !plain && tiles.width > 0 && tiles.inputs <= kShrinkMaxInputRows;
  // Without antialiasing, a strong reduction reads few of the columns in a span.
  const bool dense = int64_t{p.to[2]} * t.axis[2].pitch * 2 >= p.from[2];
  return FirstOf<Method>(
      device, {{Method::kWalk, "resize: walk", walks},
               {Method::kSlide, "resize: slide", slides, grows},
               {Method::kGrow, "resize: grow", holds_rows, grows},
               {Method::kShrink, "resize: shrink", holds_span, dense && tiles.width >= Min(4, p.to[2])},
               {Method::kDirect, "resize: direct", !long_sums, plain || !RepaysPasses(t)},
               {Method::kPasses, "resize: passes", changes && !plain}});
}

template <int N, bool kWholeVectors, class In, class Out>
Status RunWalk(const Device& device, const ResizeTables<float>& t, const In* in, Out* out) {
  const ResizeParams& p = t.p;
  const int64_t columns = p.to[2] * p.channels / N;
  const int log_width = Min(CeilLog2(columns), 6);
  const OutputTiling tiling(p, CeilDiv(columns, 1 << log_width), kWalkRows * (kThreads >> log_width));
  const auto kernel = p.from[0] == 1 && p.to[0] == 1 ? WalkKernel<In, Out, N, kWholeVectors, false>
                                                     : WalkKernel<In, Out, N, kWholeVectors, true>;
  return Launch(device, kernel, tiling.Count(p), 0, p, PlainAxis(t, 0), PlainAxis(t, 1), PlainAxis(t, 2),
                tiling, Divider(p.channels), log_width, in, out);
}

template <class In, class Out>
Status RunOnFlatRows(const Device& device, const ResizeTables<float>& t, Method method, const In* in,
                     Out* out) {
  const ResizeParams& p = t.p;
  const int64_t in_size = p.from[2] * p.channels, out_size = p.to[2] * p.channels;
  const bool wide_in = in_size % 4 == 0 && Aligned(4 * sizeof(In), in),
             wide_out = out_size % 4 == 0 && Aligned(4 * sizeof(Out), out);
  const Divider channels(p.channels);
  // Only an adjoint narrows its type, and no adjoint walks.
  if constexpr (sizeof(In) <= sizeof(Out)) {
    if (method == Method::kWalk) {
      if (p.channels % 4 == 0 && wide_in && wide_out) return RunWalk<4, true>(device, t, in, out);
      return wide_out ? RunWalk<4, false>(device, t, in, out) : RunWalk<1, true>(device, t, in, out);
    }
  }
  if (method == Method::kSlide) {
    const int log_width = Clamp(CeilLog2(CeilDiv(out_size, 4)), 5, 6);
    const OutputTiling tiling(p, CeilDiv(out_size, 4 << log_width), kSlideRows * (kThreads >> log_width));
    const int taps = Max(t.axis[1].pitch, t.axis[2].pitch);
    const auto kernel = taps <= 3 ? SlideKernel<In, Out, 3> : SlideKernel<In, Out, kSlideTaps>;
    return Launch(device, kernel, tiling.Count(p), 0, t, tiling, channels, log_width, wide_out, in, out);
  }
  if (method == Method::kGrow) {
    const OutputTiling tiling(p, CeilDiv(out_size, kThreads), kGrowRows);
    return Launch(device, wide_out ? GrowKernel<In, Out, 4> : GrowKernel<In, Out, 1>, tiling.Count(p),
                  t.filter[1].MaxReach(p.adjoint, kGrowRows) * kThreads * sizeof(float), t, tiling, channels,
                  in, out);
  }
  const ShrinkTiles tiles(t);
  const OutputTiling tiling(p, CeilDiv(p.to[2], tiles.width), kShrinkRows);
  const auto kernel = wide_in ? ShrinkKernel<In, Out, true> : ShrinkKernel<In, Out, false>;
  return Launch(device, kernel, {tiling.Count(p), tiles.threads},
                (tiles.span + tiles.inputs) * kShrinkRows * sizeof(float), t, tiling, channels, tiles.width,
                tiles.span, in, out);
}

template <class A>
Status RunSums(const Device& device, const ResizeTables<A>& t, const ResizeTensors& tensors,
               Scratch& scratch) {
  const Method method = Choose(device, t);
  if (method == Method::kPasses) return ResizeByPasses(device, t, tensors, scratch);
  if (scratch.measuring()) return {};
  if (method != Method::kWalk) WARP_RETURN_IF_ERROR(Fill(device, t));
  if constexpr (std::is_same_v<A, float>) {
    if (method != Method::kDirect)
      return DispatchCompiledTypes(
          t.p, tensors, [&](auto* in, auto* out) { return RunOnFlatRows(device, t, method, in, out); });
  }
  return ResizeDirectly(device, t, tensors);
}

}  // namespace

Status Resize(const Device& device, const ResizeParams& p, const ResizeTensors& t, Scratch& scratch) {
  if (p.ReadsNothing()) return scratch.measuring() ? Status{} : Zero(device, t.resized, p.OutputBytes());
  const ResizeFilters filters(p, scratch);
  if (p.Copies()) {
    const ResizeTables<float> tables(filters, kTablePiece, scratch);
    if (scratch.measuring()) return {};
    WARP_RETURN_IF_ERROR(Fill(device, tables));
    return ResizeNearest(device, tables, t);
  }
  return DispatchAcc(SumType(p.out_type), [&](auto zero) {
    return RunSums(device, ResizeTables<decltype(zero)>(filters, kTablePiece, scratch), t, scratch);
  });
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(ResizeFunctor, Resize)
