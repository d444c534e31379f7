// The census on the GPU. Its time goes to two roots and a quotient for each pair of pixels.
#include <array>

#include "cc/ops/similarity/census.h"
#include "cc/ops/similarity/cuda/walks.cuh"

WARP_BEGIN_DEVICE

constexpr int kCensusRows = kThreads / kCensusColumns * kCensusRowsEach;

// Works out each pair once, for both of its pixels. A lane walks down one column. It pairs the newest row of
// the columns beside it with its own last R rows, and sends those lanes their shares. The R lanes at each end
// of the CUDA warp only serve the others.
template <bool kGrad, int R>
__global__ void __launch_bounds__(32 * kCensusWalkers)
    WalkPairsKernel(WARP_PARAM CensusField<float, kGrad> field, const Divider across, const Divider down,
                    int rows) {
  using Pixel = Greys<float, kGrad>;
  constexpr float kFromOtherEnd = kGrad ? -1 : 1;
  uint32_t item = blockIdx.x * kCensusWalkers + threadIdx.x / 32;
  const int lane = threadIdx.x % 32, x = across.Split(item) * (32 - 2 * R) - R + lane,
            top = down.Split(item) * rows;
  if (item >= field.p.batch) return;
  const bool writes = lane >= R && lane < 32 - R && x < field.width();
  const auto column = field.LineAt(field.p.x, x);
  auto next = field.Fetch(item, field.LineAt(field.p.y, top - R), column);

  Pixel last[R + 1] = {};
  float sums[R + 1] = {};
#pragma unroll 1
  for (int y = top - R; y < Min(top + rows, field.height()) + R; ++y) {
#pragma unroll
    for (int i = 0; i < R; ++i) last[i] = last[i + 1], sums[i] = sums[i + 1];
    last[R] = field.ToGrey(next), sums[R] = 0;
    next = field.Fetch(item, field.LineAt(field.p.y, y + 1), column);
    if (y < top) continue;
#pragma unroll
    for (int shift = -R; shift <= R; ++shift) {
      Pixel other = last[R];
#pragma unroll
      for (float& value : other.at) value = shift ? __shfl_sync(kAllLanes, value, lane + shift) : value;
      float share = 0;
#pragma unroll
      for (int i = 0; i < R + (shift > 0); ++i) {
        const float term = PairTerm<float>(last[i], other);
        sums[i] += term, share = i ? share + term : term;
      }
      sums[R] += kFromOtherEnd * (shift ? __shfl_sync(kAllLanes, share, lane - shift) : share);
    }
    if (writes && y - R >= top) field.Write(item, y - R, x, sums[0]);
  }
}

// For any patch. A block turns a tile of both images and its border to grey in shared memory, and each thread
// sums all pairs of a few pixels of one column. kWide is the width of a patch that is one piece, if that is
// known when compiling, and else 0.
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
      field.Write(item, top + y + r, left + x, totals[r]);
  }
}

template <bool kGrad>
Status WalkPairs(const Device& device, const CensusField<float, kGrad>& field) {
  const int radius = field.p.x.taps / 2;
  const int64_t across = CeilDiv(field.width(), 32 - 2 * radius);
  const int rows =
      RowsOfStrip(field.height(), radius + 1, 1.0 * field.p.batch * across / kCensusWalkers, kCensusBlocks);
  const int64_t down = CeilDiv(field.height(), rows);
  const std::array kernels{WalkPairsKernel<kGrad, 1>, WalkPairsKernel<kGrad, 2>, WalkPairsKernel<kGrad, 3>,
                           WalkPairsKernel<kGrad, 4>};
  return Launch(device, kernels[radius - 1],
                {CeilDiv(field.p.batch * across * down, kCensusWalkers), 32 * kCensusWalkers}, 0, field,
                Divider(across), Divider(down), rows);
}

enum class Method { kWalk, kTiles };

template <bool kGrad>
Method Choose(const Device& device, const CensusField<float, kGrad>& field) {
  const int taps = field.p.x.taps;
  const int64_t pixels = field.p.batch * field.height() * field.width();
  const bool walks = taps == field.p.y.taps && taps >= 3 && taps <= 9 && pixels <= INT32_MAX;
  return FirstOf<Method>(device, {{Method::kWalk, "census: walk", walks, pixels >= kLeastWalkedPixels},
                                  {Method::kTiles, "census: tiles"}});
}

template <class A, bool kGrad>
Status SumPairs(const Device& device, const CensusField<A, kGrad>& field, Scratch& scratch) {
  if (scratch.measuring()) return {};
  if constexpr (sizeof(A) == 4) {
    if (Choose(device, field) == Method::kWalk) return WalkPairs(device, field);
  }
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
