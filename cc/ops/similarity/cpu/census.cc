// A task turns a tile of both images and its border to grey, and vectors then run along its rows.
#include "cc/ops/similarity/census.h"

#include "cc/ops/similarity/cpu/rows.h"

WARP_BEGIN_DEVICE

template <class A, bool kGrad>
Status SumPairs(const Device& all, const CensusField<A, kGrad>& field, Scratch& scratch) {
  constexpr int N = kLanes<A>;
  using Row = StateRow<A, kGrad ? 3 : 2>;
  const int tall = field.p.y.taps, wide = field.p.x.taps;
  const int64_t down = CeilDiv(field.height(), kCensusRows), across = CeilDiv(field.width(), kCensusColumns);
  const int64_t tiles = field.p.batch * down * across;
  const int64_t pitch = RowPitch(kCensusColumns + wide - 1), stride = (kGrad ? 3 : 2) * pitch;
  const int64_t each = (kCensusRows + tall - 1) * stride;
  const Device device = WithAtMost(tiles, all);
  A* memory = scratch.Take<A>(device.workers * each);
  if (scratch.measuring()) return {};

  const auto sum_tile = [&](int64_t item, int top, int left, const Row staged) {
    const int rows = Min(kCensusRows, field.height() - top),
              columns = Min(kCensusColumns, field.width() - left);
    for (int y = 0; y < rows + tall - 1; ++y) {
      for (int x = 0; x < CeilDiv(columns, N) * N + wide - 1; ++x)
        staged.template Write<1>(y * stride + x, field.Read(item, top + y - tall / 2, left + x - wide / 2));
    }
    for (int y = 0; y < rows; ++y) {
      A sums[kCensusColumns];
      for (int x = 0; x < columns; x += N) {
        const auto own = staged.template Read<N>((y + tall / 2) * stride + x + wide / 2);
        Vec<A, N> total{};
        for (int i = 0; i < tall; ++i) {
          Vec<A, N> sum{};
          for (int j = 0; j < wide; ++j)
            sum += PairTerm<A>(own, staged.template Read<N>((y + i) * stride + x + j));
          total += sum;
        }
        Store<N>(sums + x, total);
      }
      for (int x = 0; x < columns; ++x) field.Write(item, top + y, left + x, sums[x]);
    }
  };
  const double cycles =
      Min(kCensusRows, field.height()) * Min(kCensusColumns, field.width()) * (10.0 + tall * wide);
  ParallelFor(device, tiles, cycles, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t i = begin; i < end; ++i) {
      sum_tile(i / across / down, static_cast<int>(i / across % down) * kCensusRows,
               static_cast<int>(i % across) * kCensusColumns, Row{memory + worker * each, pitch});
    }
  });
  return {};
}

Status Census(const Device& device, const CensusParams& p, const CensusTensors& t, Scratch& scratch) {
  return DispatchAcc(p.dtype, [&](auto zero) { return CensusAs<decltype(zero)>(device, p, t, scratch); });
}

Status CensusGrad(const Device& device, const CensusParams& p, const CensusGradTensors& t, Scratch& scratch) {
  return DispatchAcc(p.dtype, [&](auto zero) { return CensusGradAs<decltype(zero)>(device, p, t, scratch); });
}

WARP_END_DEVICE

WARP_CPU_FUNCTOR(CensusFunctor, Census)
WARP_CPU_FUNCTOR(CensusGradFunctor, CensusGrad)
