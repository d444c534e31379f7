// LookupDot on tensor cores. A warp multiplies 4 x 2 pixels of `a` by the whole box
// around their windows. The order of a product's terms is free, so operands go
// from memory to registers 16 bytes at a time, with no shared memory.
#ifndef CC_OPS_LOOKUP_CUDA_LOOKUP_MMA_CUH_
#define CC_OPS_LOOKUP_CUDA_LOOKUP_MMA_CUH_

#include "cc/common/cuda/tensor_cores.cuh"
#include "cc/ops/lookup/blend.h"
#include "cc/ops/lookup/tuning.h"

namespace warp_ops::cuda {

#if __CUDA_ARCH__ >= 800
// sums[m / 2][m % 2 * 2 + j] = the dot product of targets[m] with the `own` of lane group 2 * (lane % 4) + j.
template <class T>
WARP_DEVICE void MultiplyPixels(const T* own, const T* const (&targets)[4], int channels,
                                float (&sums)[2][4]) {
  constexpr int N = 16 / sizeof(T);
#pragma unroll 2
  for (int first = 0; first < channels; first += 4 * N) {
    const int c = first + threadIdx.x % 4 * N;
    Pack<uint32_t, 4> words[5] = {};
#pragma unroll
    for (int m = 0; m < 5; ++m) {
      if (c < channels)
        words[m] = BitCast<Pack<uint32_t, 4>>(LoadPack<N>((m < 4 ? targets[m % 4] : own) + c));
    }
#pragma unroll
    for (int k = 0; k < 4; k += 2) {
      Fragment<T, 2> columns;
      columns.Set(0, words[4].at[k]);
      columns.Set(1, words[4].at[k + 1]);
#pragma unroll
      for (int tile = 0; tile < 2; ++tile) {
        Fragment<T, 4> rows;
#pragma unroll
        for (int i = 0; i < 4; ++i) rows.Set(i, words[2 * tile + i % 2].at[k + i / 2]);
        MultiplyAdd(rows, columns, sums[tile]);
      }
    }
  }
}

// Splitting float32 for the tensor cores turns an infinite operand into NaN, so a NaN is worked out again.
template <class T>
__device__ __noinline__ float PlainDot(const T* a, const T* b, int channels) {
  float sum = 0;
  for (int c = 0; c < channels; ++c) sum += Load(a + c) * Load(b + c);
  return sum;
}
#endif

// A block covers 8 x 8 pixels.
template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    BoxDotKernel(const LookupParams p, const Origin* __restrict__ origins, const T* __restrict__ a,
                 const T* __restrict__ b, float* __restrict__ wide) {
#if __CUDA_ARCH__ >= 800
  const unsigned across = (p.size[1] + 7) / 8, down = (p.size[0] + 7) / 8, warp = threadIdx.x / 32;
  const int group = threadIdx.x % 32 / 4, side = p.side();
  const int64_t item = blockIdx.x / across / down;
  const int y = blockIdx.x / across % down * 8 + warp / 2 * 2 + group / 4,
            x = blockIdx.x % across * 8 + warp % 2 * 4 + group % 4;
  const int64_t pixel = (item * p.size[0] + Min(y, p.size[0] - 1)) * p.size[1] + Min(x, p.size[1] - 1);
  const Origin origin = y < p.size[0] && x < p.size[1] ? origins[pixel] : Origin{kAbsent, kAbsent};
  b += item * p.target_pixels() * p.channels;

  // The top, left, and negated bottom and right: of this window, and of all eight.
  const int own[4] = {Max(origin.y, 0), Max(origin.x, 0), -Min(origin.y + side, p.target[0]),
                      -Min(origin.x + side, p.target[1])};
  int all[4];
#pragma unroll
  for (int i = 0; i < 4; ++i)
    all[i] = __reduce_min_sync(kAllLanes, origin.y != kAbsent ? own[i] : i < 2 ? kMaxAxis : 0);
  if (all[2] == 0) return;
  const bool together = int64_t{all[2] + all[0]} * (all[3] + all[1]) <= 8 * side * side;
  for (int round = 0; round < (together ? 1 : 8); ++round) {
    int box[4];
#pragma unroll
    for (int i = 0; i < 4; ++i)
      box[i] = together ? all[i] : __shfl_sync(kAllLanes, origin.y != kAbsent ? own[i] : 0, round * 4);
    const int width = -box[3] - box[1], area = width * (-box[2] - box[0]);
    for (int first = 0; first < area; first += 32) {
      Origin at[4];
      const T* targets[4];
#pragma unroll
      for (int m = 0; m < 4; ++m) {
        const int cell = Min(first + 8 * m + group, area - 1);
        at[m] = {box[0] + cell / width, box[1] + cell % width};
        targets[m] = b + (int64_t{at[m].y} * p.target[1] + at[m].x) * p.channels;
      }
      float sums[2][4] = {};
      MultiplyPixels(a + pixel * p.channels, targets, p.channels, sums);
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        const int owner = threadIdx.x % 4 * 2 + j;
        const int top = __shfl_sync(kAllLanes, origin.y, owner * 4),
                  left = __shfl_sync(kAllLanes, origin.x, owner * 4);
        const int64_t source = __shfl_sync(kAllLanes, pixel, owner * 4);
        float* window = wide + source * side * side;
#pragma unroll
        for (int m = 0; m < 4; ++m) {
          const unsigned row = at[m].y - top, column = at[m].x - left;
          if (first + 8 * m + group >= area || row >= side || column >= side || !(together || owner == round))
            continue;
          const float dot = sums[m / 2][m % 2 * 2 + j];
          window[row * side + column] =
              sizeof(T) < 4 || dot == dot ? dot : PlainDot(a + source * p.channels, targets[m], p.channels);
        }
      }
    }
  }
#endif
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_LOOKUP_CUDA_LOOKUP_MMA_CUH_
