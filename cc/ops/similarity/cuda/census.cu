// A block turns a tile of both images and its border to grey in shared memory, and each thread sums the pairs
// of a few pixels of one column. The time goes to two roots and a quotient for each pair.
#include "cc/ops/similarity/census.h"

WARP_BEGIN_DEVICE

constexpr int kCensusRows = kThreads / kCensusColumns * kCensusRowsEach;

// kWide is the width of a patch that is one piece, if that is known when compiling, and else 0.
template <class A, bool kGrad, int kWide>
__global__ void __launch_bounds__(kThreads)
    SumPairsKernel(WARP_PARAM CensusField<A, kGrad> field, const Divider across, const Divider down) {
  constexpr int R = kCensusRowsEach;
  __shared__ Greys<A, kGrad> staged[kCensusRows + kCensusPiece - 1][kCensusColumns + kCensusPiece - 1];
  uint32_t item = blockIdx.x;
  const int left = across.Split(item) * kCensusColumns, top = down.Split(item) * kCensusRows;
  const int x = threadIdx.x % kCensusColumns, y = threadIdx.x / kCensusColumns * R;
  const int tall = field.p.y.taps, wide = kWide ? kWide : field.p.x.taps;
  const bool whole = tall <= kCensusPiece && wide <= kCensusPiece;

  Greys<A, kGrad> own[R];
  A totals[R] = {};
  for (int first_i = 0; first_i < tall; first_i += kCensusPiece) {
    for (int first_j = 0; first_j < wide; first_j += kCensusPiece) {
      const int rows = Min(+kCensusPiece, tall - first_i), columns = Min(+kCensusPiece, wide - first_j);
      const int width = kCensusColumns + columns - 1;
      if (!whole) __syncthreads();
      for (int i = threadIdx.x; i < (kCensusRows + rows - 1) * width; i += kThreads) {
        staged[i / width][i % width] =
            field.Read(item, top + first_i - tall / 2 + i / width, left + first_j - wide / 2 + i % width);
      }
      __syncthreads();
#pragma unroll
      for (int r = 0; r < R; ++r) {
        if (first_i + first_j == 0)
          own[r] = whole ? staged[y + r + tall / 2][x + wide / 2] : field.Read(item, top + y + r, left + x);
      }
      if (top + y >= field.height()) continue;
      A sums[R] = {};
#pragma unroll 1
      for (int i = 0; i < rows; ++i) {
#pragma unroll
        for (int j = 0; j < (kWide ? kWide : kCensusPiece); ++j) {
          if (j >= columns) break;
#pragma unroll
          for (int r = 0; r < R; ++r) sums[r] += PairTerm<A>(own[r], staged[y + r + i][x + j]);
        }
      }
#pragma unroll
      for (int r = 0; r < R; ++r) totals[r] += sums[r];
    }
  }
#pragma unroll
  for (int r = 0; r < R; ++r) {
    if (top + y + r < field.height() && left + x < field.width())
      field.sums[(int64_t{item} * field.height() + top + y + r) * field.width() + left + x] = totals[r];
  }
}

template <class A, bool kGrad>
Status SumPairs(const Device& device, const CensusField<A, kGrad>& field, Scratch& scratch) {
  if (scratch.measuring()) return {};
  const int64_t across = CeilDiv(field.width(), kCensusColumns), down = CeilDiv(field.height(), kCensusRows);
  return SpecializeInt<3, 5, 7, 9>(sizeof(A) == 4 ? field.p.x.taps : 0, [&](auto wide) {
    return Launch(device, SumPairsKernel < A, kGrad, sizeof(A) == 4 ? +wide : 0 >,
                  field.p.batch * across * down, 0, field, Divider(across), Divider(down));
  });
}

Status Census(const Device& device, const CensusParams& p, const CensusTensors& t, Scratch& scratch) {
  return DispatchAcc(p.dtype, [&](auto zero) { return CensusAs<decltype(zero)>(device, p, t, scratch); });
}

Status CensusGrad(const Device& device, const CensusParams& p, const CensusGradTensors& t, Scratch& scratch) {
  return DispatchAcc(p.dtype, [&](auto zero) { return CensusGradAs<decltype(zero)>(device, p, t, scratch); });
}

WARP_END_DEVICE

WARP_GPU_FUNCTOR(CensusFunctor, Census)
WARP_GPU_FUNCTOR(CensusGradFunctor, CensusGrad)
