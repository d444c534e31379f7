// Fills the tables, and resizes one axis at a time with float64 sums.
#include "cc/common/cpu/runs.h"
#include "cc/ops/resize/cpu/resize.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// Writes `count` inner elements of one output, from `start` on. kCount is that number, or 0.
template <int kCount, class A>
void SumRun(const AxisPass<A>& pass, int64_t row, int64_t start, int any_count) {
  const int count = kCount ? kCount : any_count, o = static_cast<int>(row % pass.to);
  const Run run = pass.table.runs[o];
  const int together = static_cast<int>(Max<int64_t>(kPassElements / pass.inner, 1));
  double totals[kCount ? kCount : kPassElements];
  A values[kPassElements];
  std::fill_n(totals, count, 0.0);
  for (int first = 0; first < run.count; first += together) {
    const int pixels = Min(together, run.count - first);
    ReadRun(pass.in_type, pass.in, (row / pass.to * pass.from + run.first + first) * pass.inner + start,
            pixels * count, values);
    for (int k = 0; k < pixels; ++k) {
      const double weight = pass.table.Weights(o)[first + k];
      for (int c = 0; c < count; ++c) totals[c] += weight * values[k * count + c];
    }
  }
  for (int c = 0; c < count; ++c) values[c] = static_cast<A>(totals[c]);
  WriteRun(pass.out_type, values, count, pass.out, row * pass.inner + start);
}

template <class A>
Status RunPass(const Device& device, const AxisPass<A>& pass) {
  const int64_t pieces = CeilDiv(pass.inner, kPassElements);
  const double cycles = 50 + pass.table.pitch * (4 + Min<int64_t>(pass.inner, kPassElements) / 2.0);
  ParallelFor(device, pass.outer * pass.to * pieces, cycles, [&](int64_t begin, int64_t end, int) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t start = task % pieces * kPassElements,
                    count = Min<int64_t>(pass.inner - start, kPassElements);
      SpecializeInt<1, 3>(
          count, [&](auto fixed) { SumRun<fixed>(pass, task / pieces, start, static_cast<int>(count)); });
    }
  });
  return {};
}

}  // namespace

void SetTotals(const Device& device, const ResizeFilters& filters) {
  for (const AxisFilter& filter : filters.filter) {
    ParallelFor(device, filter.totals(), 20.0 * filter.MaxRun(false), [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) filter.SetTotal(i, filter.PartOfTotal(i, 0, 1));
    });
  }
}

template <class A>
void Fill(const Device& device, const ResizeTables<A>& t) {
  SetTotals(device, t);
  const int longest = Max(t.axis[0].pitch, Max(t.axis[1].pitch, t.axis[2].pitch));
  ParallelFor(device, t.pieces(), 30 + 10 * Min(longest, kTablePiece), [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) t(i);
  });
}

template void Fill(const Device&, const ResizeTables<float>&);
template void Fill(const Device&, const ResizeTables<double>&);

Status ResizeByPasses(const Device& device, const ResizeFilters& filters, const ResizeTensors& tensors,
                      Scratch& scratch) {
  return DispatchAcc(SumType(filters.p.out_type), [&](auto zero) {
    const ResizeTables<decltype(zero)> t(filters, kTablePiece, scratch);
    if (!scratch.measuring()) Fill(device, t);
    return ForEachPass(t, tensors, scratch, [&](const auto& pass) { return RunPass(device, pass); });
  });
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA
