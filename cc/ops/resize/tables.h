// The runs and weights of a resize along each axis, which both devices fill and apply.
#ifndef CC_OPS_RESIZE_TABLES_H_
#define CC_OPS_RESIZE_TABLES_H_

#include "cc/ops/resize/axis_filter.h"

namespace warp_ops {

// The most terms that a kernel adds up in float32. A resize with longer sums goes by ForEachPass.
inline constexpr int kLongestSum = 128;

// The filters of all three axes. Its totals are theirs, one axis after the other.
struct ResizeFilters {
  ResizeParams p;
  AxisFilter filter[3];

  ResizeFilters(const ResizeParams& params, Scratch& scratch)
      : p(params), filter{{p, 0, scratch}, {p, 1, scratch}, {p, 2, scratch}} {}

  // Whether this is linear resizing between adjacent pixels. Kernels then give an output whose inputs are all
  // equal exactly their value, which a weighted sum can miss by a rounding.
  WARP_INLINE bool IsPlain() const {
    return !p.adjoint && filter[0].IsPlain() && filter[1].IsPlain() && filter[2].IsPlain();
  }

  // Kernels sum along a row, and over the rows of all slices at once.
  bool HasLongSums() const {
    return Max(int64_t{filter[0].MaxRun(p.adjoint)} * filter[1].MaxRun(p.adjoint),
               int64_t{filter[2].MaxRun(p.adjoint)}) > kLongestSum;
  }

  int64_t totals() const { return filter[0].totals() + filter[1].totals() + filter[2].totals(); }

  WARP_INLINE double Part(int64_t total, int lane, int lanes) const {
    const AxisFilter& owner = OwnerOf(total);
    return owner.PartOfTotal(total, lane, lanes);
  }

  WARP_INLINE void Finish(int64_t total, double sum) const {
    const AxisFilter& owner = OwnerOf(total);
    owner.SetTotal(total, sum);
  }

 private:
  // Leaves in `total` its number within the filter.
  WARP_INLINE const AxisFilter& OwnerOf(int64_t& total) const {
    int i = 0;
    while (total >= filter[i].totals()) total -= filter[i++].totals();
    return filter[i];
  }
};

template <class A>
struct AxisTable {
  Run* runs;
  A* weights;  // +0 beyond a run's count, and never within it.
  int pitch;   // Between the weights of neighbouring outputs.

  WARP_INLINE const A* Weights(int output) const { return weights + int64_t{output} * pitch; }
};

// The tables of all three axes. Once the totals are set, calling it with each index below pieces() fills
// them. A piece is a run of at most `piece` weights, so that threads share even a single long row.
template <class A>
struct ResizeTables : ResizeFilters {
  AxisTable<A> axis[3];

  ResizeTables(const ResizeFilters& filters, int piece, Scratch& scratch)
      : ResizeFilters(filters), piece_(piece) {
    for (int i = 0; i < 3; ++i) {
      const int pitch = filter[i].MaxRun(p.adjoint);
      axis[i] = {scratch.Take<Run>(p.to[i]), scratch.Take<A>(int64_t{p.to[i]} * pitch), pitch};
      pieces_[i] = p.to[i] * CeilDiv(pitch, piece);
    }
  }

  int64_t pieces() const { return pieces_[0] + pieces_[1] + pieces_[2]; }

  WARP_INLINE void operator()(int64_t index) const {
    int i = 0;
    while (index >= pieces_[i]) index -= pieces_[i++];
    const AxisFilter& own = filter[i];
    const int pitch = axis[i].pitch, round = index < p.to[i] ? 0 : static_cast<int>(index / p.to[i]),
              o = static_cast<int>(index - int64_t{round} * p.to[i]);
    AxisFilter::Window window{};
    if (!p.adjoint) window = own.WindowOf(o);
    Run run = p.adjoint ? own.Outputs(o) : window.run;
    run.count = Min(run.count, pitch);
    if (round == 0) axis[i].runs[o] = run;
    A* const weights = axis[i].weights + int64_t{o} * pitch;
    for (int k = round * piece_, end = Min(k + piece_, pitch); k < end; ++k) {
      if (p.adjoint && k < run.count) window = own.WindowOf(run.first + k);
      const A weight = k < run.count ? static_cast<A>(own.Weight(window, p.adjoint ? o : run.first + k)) : 0;
      weights[k] = k < run.count && weight == 0 ? A(-0.0) : weight;
    }
  }

 private:
  int piece_;
  int64_t pieces_[3];
};

// A resize of one axis, from [outer, from, inner] to [outer, to, inner]. Devices sum it in float64.
template <class A>
struct AxisPass {
  Element in_type, out_type;
  const void* in;
  void* out;
  int64_t outer, inner;
  int from, to;
  AxisTable<A> table;
};

// Calls f(pass) for each axis that changes, unless the scratch is measuring. Axes that shrink go first, so no
// tensor on the way is larger than both ends; and the outer ones of those, whose reads are the longest.
template <class A, class F>
Status ForEachPass(const ResizeTables<A>& t, const ResizeTensors& tensors, Scratch& scratch, const F& f) {
  const ResizeParams& p = t.p;
  int order[3], count = 0;
  for (int i = 0; i < 6; ++i) {
    const int axis = i < 3 ? i : 5 - i;
    if (!t.filter[axis].IsIdentity() && (p.to[axis] < p.from[axis]) == (i < 3)) order[count++] = axis;
  }
  int size[3] = {p.from[0], p.from[1], p.from[2]};
  const Element between{std::is_same_v<A, float> ? DType::kFloat32 : DType::kFloat64, false};
  const void* in = tensors.images;
  for (int i = 0; i < count; ++i) {
    const int axis = order[i];
    const bool last = i + 1 == count;
    int64_t outer = p.batch, inner = p.channels;
    for (int other = 0; other < 3; ++other) (other < axis ? outer : inner) *= other == axis ? 1 : size[other];
    size[axis] = p.to[axis];
    void* out = last ? tensors.resized : scratch.Take<A>(outer * size[axis] * inner);
    if (!scratch.measuring()) {
      WARP_RETURN_IF_ERROR(f(AxisPass<A>{i == 0 ? p.In() : between, last ? p.Out() : between, in, out, outer,
                                         inner, p.from[axis], p.to[axis], t.axis[axis]}));
    }
    in = out;
  }
  return {};
}

}  // namespace warp_ops

#endif  // CC_OPS_RESIZE_TABLES_H_
