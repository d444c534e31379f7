// Fills the tables, and resizes one axis at a time. Both have sums of any length, which a block's threads
// share in float64.
#include "cc/common/rounding/long_sums.cuh"
#include "cc/ops/resize/cuda/resize_tiles.cuh"

namespace warp_ops::cuda {
namespace {

template <class A>
struct PassSums {
  AxisPass<A> pass;
  Divider inner, to;

  WARP_DEVICE double Part(int64_t result, int lane, int lanes) const {
    const int64_t c = inner.Split(result), o = to.Split(result);
    const Run run = RunOf(pass.table, o);
    const A* weights = pass.table.Weights(o);
    double sum = 0;
    WithElement(pass.in_type, [&](auto zero) {
      const auto* in =
          static_cast<const decltype(zero)*>(pass.in) + (result * pass.from + run.first) * pass.inner + c;
#pragma unroll 4
      for (int k = lane; k < run.count; k += lanes)
        sum += double{Load(weights + k)} * ToSum<A>(in[k * pass.inner]);
    });
    return sum;
  }

  WARP_DEVICE void Finish(int64_t result, double sum) const {
    WriteElement(pass.out_type, pass.out, result, static_cast<A>(sum));
  }
};

}  // namespace

template <class A>
Status Fill(const Device& device, const ResizeTables<A>& t) {
  const int longest =
      Max(t.filter[0].MaxRun(false), Max(t.filter[1].MaxRun(false), t.filter[2].MaxRun(false)));
  WARP_RETURN_IF_ERROR(LongSums<ResizeFilters>(device, t.totals(), kTablePiece, longest, 1, t));
  return ForEach(device, t.pieces(), t);
}

template <class A>
Status ResizeByPasses(const Device& device, const ResizeTables<A>& t, const ResizeTensors& tensors,
                      Scratch& scratch) {
  if (!scratch.measuring()) WARP_RETURN_IF_ERROR(Fill(device, t));
  return ForEachPass(t, tensors, scratch, [&](const AxisPass<A>& pass) {
    return LongSums(device, pass.outer * pass.to * pass.inner, kPassTerms, pass.table.pitch, pass.inner,
                    PassSums<A>{pass, Divider(pass.inner), Divider(pass.to)});
  });
}

template Status Fill(const Device&, const ResizeTables<float>&);
template Status Fill(const Device&, const ResizeTables<double>&);
template Status ResizeByPasses(const Device&, const ResizeTables<float>&, const ResizeTensors&, Scratch&);
template Status ResizeByPasses(const Device&, const ResizeTables<double>&, const ResizeTensors&, Scratch&);

}  // namespace warp_ops::cuda
