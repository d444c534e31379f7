// A measure with a window of 3 x 3, or its gradient straight from the images. Such a window is so cheap that
// working its slopes out again takes less time than storing them. A thread walks down one column, and at each
// row finds the moments of one window. For the gradient it trades their slopes with its two neighbours
// through shared memory, and filters those in its registers.
#ifndef CC_OPS_SIMILARITY_CUDA_MEASURE_WALK_CUH_
#define CC_OPS_SIMILARITY_CUDA_MEASURE_WALK_CUH_

#include "cc/ops/similarity/cuda/global.cuh"
#include "cc/ops/similarity/cuda/tiling.cuh"
#include "cc/ops/similarity/cuda/walks.cuh"
#include "cc/ops/similarity/measures.h"

namespace warp_ops::cuda {

// A block keeps to one strip of rows. Its threads are some of [item][piece of the channels][column][channel
// of the piece]. The gradient has one more window on each side of the image and of a strip, and adjacent
// blocks share two pixels.
template <bool kGrad>
struct Walk {
  Filter f;  // The adjoint, with its first axis first.
  Divider channels, columns, pieces, blocks;
  int threads, rows;

  explicit Walk(Filter given) {
    // The two agree for one pixel, and beyond an end a symmetric image has the windows of the pixels that it
    // shows.
    if (given.boundary == Boundary::kEdge) given.boundary = Boundary::kSymmetric;
    f = FirstAxisFirst(given.Uncropped().Adjoint());
    pieces = Divider(f.channels <= kWalkedChannels || !kGrad ? 1 : CeilDiv(f.channels, kWalkedChannels / 2));
    channels = Divider(CeilDiv(f.channels, pieces.divisor()));
    columns = Divider(f.axis[2].in + 2 * kGrad);
    threads = static_cast<int>(f.items * pieces.divisor() * columns.divisor() * channels.divisor());
    blocks = Divider(CeilDiv(threads, kThreads - 2 * border()));
    rows = RowsOfStrip(f.axis[0].in, 2 + 2 * kGrad, blocks.divisor(), kWalkBlocks);
  }

  // The threads at each end of a block that only serve the others.
  WARP_INLINE int border() const { return kGrad ? static_cast<int>(channels.divisor()) : 0; }

  // A row or a column of the padded images, which is also the centre of windows.
  struct alignas(16) Line {
    int offset, cropped;  // As in Tap.
    float pixel, window;  // How much each counts.
  };

  WARP_DEVICE Line LineAt(int axis, int i) const {
    const Tap tap = Tap::On(f, axis, i);
    const bool kept = f.axis[axis].crop == 0 || (i > 0 && i < f.axis[axis].in - 1);
    return {tap.offset, tap.cropped, Min(tap.factor, 1.0f), kept ? tap.factor : 0};
  }
};

inline bool FitsWalk(const MeasureParams& p) {
  const Filter& f = p.filter;
  return !p.with_slopes && p.dtype == DType::kFloat32 && f.axis[0].taps == 1 && f.axis[1].taps == 3 &&
         f.axis[2].taps == 3 && f.inputs() <= INT32_MAX / 4;
}

// `out` is the map, or the gradient.
template <class M, bool kGrad>
__global__ void __launch_bounds__(kThreads, kWalkBlocks)
    WalkKernel(WARP_PARAM Walk<kGrad> walk, const Planes<const float, 2> images, const float* weights,
               const Fields<float, 2> constants, const float* upstream, float* __restrict__ out) {
  using Kind = typename M::Kind;
  using Line = typename Walk<kGrad>::Line;
  static_assert(kMostWalkedRows + 8 <= kThreads);
  __shared__ Line lines[kMostWalkedRows + 8];  // From the first row that the strip reads.
  __shared__ Pack<float, 4> traded[2][kGrad ? kThreads : 1];
  const Filter& f = walk.f;
  uint32_t strip = blockIdx.x;
  const int index = walk.blocks.Split(strip) * (kThreads - 2 * walk.border()) + threadIdx.x,
            top = strip * walk.rows;
  if (threadIdx.x < walk.rows + 8)
    lines[threadIdx.x] = walk.LineAt(0, top - 1 - kGrad + static_cast<int>(threadIdx.x));
  uint32_t item = Min(index, walk.threads - 1);
  const int own = walk.channels.Split(item), x = static_cast<int>(walk.columns.Split(item)) - kGrad,
            channel = walk.pieces.Split(item) * static_cast<int>(walk.channels.divisor()) + own,
            c = Min<int>(channel, f.channels - 1);
  Line columns[3];
  float along[3], down[3];
#pragma unroll
  for (int k = 0; k < 3; ++k) {
    columns[k] = walk.LineAt(2, x - 1 + k);
    columns[k].offset += item * Tap::Stride(f, -1, false) + c;
    along[2 - k] = Weights<float>(f, 2, weights)[k], down[2 - k] = Weights<float>(f, 0, weights)[k];
  }
  const Line& column = columns[1];
  const int in_map = column.cropped + item * Tap::Stride(f, -1, true) + c;
  const bool writes = index < walk.threads && threadIdx.x >= walk.border() &&
                      threadIdx.x < kThreads - walk.border() && x >= 0 && x < f.axis[2].in &&
                      channel < f.channels && (kGrad || column.window > 0);
  const int steps = Min(walk.rows, f.axis[0].in - top) + 2 + 2 * kGrad;
  __syncthreads();

  // Row j is at j % 3 in each of these. It is asked for one step before it is needed.
  Fields<float, 2> pixels[3][3];
  Fields<float, Kind::kFields> moments[3], window[1];
  Fields<float, 5> slopes[3], sum[1];
  const auto fetch = [&](int j, auto& row) {
#pragma unroll
    for (int k = 0; k < 3; ++k) row[k] = images.Read<1>({lines[j].offset + columns[k].offset});
  };
  const auto step = [&](int j, auto place) {
    constexpr int kNow = place, kNext = (kNow + 1) % 3;
    [[maybe_unused]] constexpr int kLast = (kNow + 2) % 3;
    const Line centre = lines[Max(j - 1, 0)];
    [[maybe_unused]] const float given = kGrad ? Load(upstream + (centre.cropped + in_map)) : 0;
    fetch(j + 1, pixels[kNext]);
    if (f.boundary == Boundary::kConstant) {
#pragma unroll
      for (int i = 0; i < 6; ++i) pixels[kNow][i / 2][i % 2] *= lines[j].pixel * columns[i / 2].pixel;
    }
    SumRun<Kind, 3>(3, along, [&](int k) { return pixels[kNow][k]; }, window);
    moments[kNow] = window[0];
    if (j < 2) return;
    SumRun<Kind, 3>(3, down, [&](int k) { return moments[(kNext + k) % 3]; }, window);
    const Measured<float> measured = M::Of(window[0], constants.at);
    if constexpr (!kGrad) {
      if (writes && centre.window > 0) out[centre.cropped + in_map] = measured.value;
    } else {
      const Fields<float, 3> found = SlopesAt(measured, window[0], pixels[kLast][1]);
      const float factor = centre.window * column.window;
      Pack<float, 4> three[3] = {};
#pragma unroll
      for (int i = 0; i < 3; ++i) three[1].at[i] = factor == 0 ? 0 : found[i] * (factor * given);
      traded[j % 2][threadIdx.x] = three[1];
      __syncthreads();
      three[0] = traded[j % 2][(threadIdx.x - walk.border()) % kThreads];
      three[2] = traded[j % 2][(threadIdx.x + walk.border()) % kThreads];
      const auto beside = [&](int k) {
        return Fields<float, 5>{three[k].at[0], three[k].at[1], three[k].at[2], pixels[kLast][k][0],
                                pixels[kLast][k][1]};
      };
      // The adjoint takes the same weights from last to first.
      SumRun<Slopes, 3>(3, along, [&](int k) { return beside(2 - k); }, sum);
      slopes[kLast] = sum[0];
      if (j < 4 || !writes) return;
      SumRun<Slopes, 3>(3, down, [&](int k) { return slopes[(kLast + 3 - k) % 3]; }, sum);
      const Line row = lines[j - 2];
      out[row.offset + column.offset] =
          sum[0][0] * (row.window > 1 ? 0.5f : 1) * (column.window > 1 ? 0.5f : 1);
    }
  };
  fetch(0, pixels[0]);
#pragma unroll 1
  for (int j = 0; j < steps; j += 3) {
    step(j, Int<0>{});
    if (j + 1 < steps) step(j + 1, Int<1>{});
    if (j + 2 < steps) step(j + 2, Int<2>{});
  }
}

template <bool kGrad, class Tensors>
Status RunWalk(const Device& device, const MeasureParams& p, const Tensors& t, Input upstream, Output out) {
  const Walk<kGrad> walk(p.filter);
  const auto of = [](Input tensor) { return static_cast<const float*>(tensor); };
  return Launch(device, p.measure == Measure::kSsim ? WalkKernel<Ssim, kGrad> : WalkKernel<Ncc, kGrad>,
                walk.blocks.divisor() * CeilDiv(walk.f.axis[0].in, walk.rows), 0, walk, {of(t.a), of(t.b)},
                of(t.weights), {static_cast<float>(p.constants[0]), static_cast<float>(p.constants[1])},
                of(upstream), static_cast<float*>(out));
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SIMILARITY_CUDA_MEASURE_WALK_CUH_
