// The box of an image that a block of splat_tiles.cu sums in shared memory.
#ifndef CC_CUDA_SPLAT_BOX_CUH_
#define CC_CUDA_SPLAT_BOX_CUH_

#include "cc/cuda/points.cuh"
#include "cc/cuda/sums.cuh"

namespace warp_ops::cuda {

// One sum in shared memory.
template <Pass kPass>
using Slot = std::conditional_t<kPass == Pass::kFloat, float,
                                std::conditional_t<kPass == Pass::kMeasure, int, unsigned long long>>;

WARP_DEVICE int WarpMin(int x) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(kAllLanes, x);
#else
  for (int step = 1; step < 32; step *= 2) x = min(x, __shfl_xor_sync(kAllLanes, x, step));
  return x;
#endif
}

// Its pixels have C adjacent channels, and its rows start and end on a multiple of four slots.
template <int R, int C>
struct Box {
  int low[R], extent[R], rows;

  // The bounds of the block's taps, cut down along the first axis if they exceed `capacity` pixels a little.
  template <int kPoints>
  WARP_DEVICE Box(const Footprint<float, R, 2> (&footprints)[kPoints], int capacity) {
    __shared__ int bounds[2 * R][kThreads / 32];
#pragma unroll
    for (int axis = 0; axis < R; ++axis) {
      unsigned least = INT32_MAX;  // As unsigned numbers, the -1 of constant padding is never the least.
      int most = -1;
#pragma unroll
      for (int i = 0; i < kPoints; ++i) {
        const auto& index = footprints[i].index;
        if ((index[0][0] & index[0][1]) < 0) continue;
        least = Min(least, Min<unsigned>(index[axis][0], index[axis][1]));
        most = Max(most, Max(index[axis][0], index[axis][1]));
      }
      const int first = WarpMin(least), last = WarpMin(-most);
      if (threadIdx.x % 32 == 0) {
        bounds[axis][threadIdx.x / 32] = first;
        bounds[R + axis][threadIdx.x / 32] = last;
      }
    }
    __syncthreads();
    float volume = 1;
#pragma unroll
    for (int axis = 0; axis < R; ++axis) {
      const int mask = axis < R - 1 || C == 4 ? 0 : C == 2 ? 1 : 3, warp = threadIdx.x % (kThreads / 32);
      low[axis] = WarpMin(bounds[axis][warp]) & ~mask;
      extent[axis] = (Max(1 - WarpMin(bounds[R + axis][warp]) - low[axis], 0) + mask) & ~mask;
      volume *= extent[axis];
    }
    if (volume > capacity) {
      const int kept = volume > 4 * capacity ? 0 : capacity / (width() * (R == 3 ? extent[1] : 1));
      low[0] += (extent[0] - kept) / 2;
      extent[0] = kept;
    }
    rows = extent[0] * (R == 3 ? extent[1] : 1);
  }

  WARP_DEVICE int width() const { return extent[R - 1]; }
  WARP_DEVICE int pixels() const { return rows * width(); }

  // The pixel of the box that a tap falls on, or -1.
  WARP_DEVICE int Pixel(const Footprint<float, R, 2>& footprint, int tap) const {
    unsigned pixel = 0;
    bool held = true;
#pragma unroll
    for (int axis = 0; axis < R; ++axis) {
      const unsigned local = footprint.index[axis][footprint.Digit(tap, axis)] - low[axis];
      held &= local < static_cast<unsigned>(extent[axis]);
      pixel = pixel * extent[axis] + local;
    }
    return held ? static_cast<int>(pixel) : -1;
  }

  // The pixel of tap 0, if the taps are a solid block of pixels in the box; else -1.
  WARP_DEVICE int Corner(const Footprint<float, R, 2>& footprint) const {
    bool solid = true;
#pragma unroll
    for (int axis = 0; axis < R; ++axis) {
      const int next = footprint.index[axis][1];
      solid &= next == footprint.index[axis][0] + 1 && next < low[axis] + extent[axis];
    }
    return solid ? Pixel(footprint, 0) : -1;
  }

  // From the corner of such a block to a tap.
  WARP_DEVICE int Delta(unsigned tap) const {
    return ((R == 3 ? tap / 4 * extent[1] : 0) + tap / 2 % 2) * width() + tap % 2;
  }

  // Calls f(i, pixel, k) for piece k of each row: the i-th of the box, in a row that starts at that pixel of
  // the image.
  template <class F>
  WARP_DEVICE void ForEachPiece(const Sampler<float>& s, int per_row, const F& f) const {
    const float inverse = __fdividef(1, per_row), per_slice = R == 3 ? __fdividef(1, extent[1]) : 0;
    for (int i = threadIdx.x; i < rows * per_row; i += kThreads) {
      // Exact quotients, for numbers this small.
      const int row = static_cast<int>((i + 0.5f) * inverse), z = static_cast<int>((row + 0.5f) * per_slice);
      const uint32_t image_row =
          R == 3 ? (low[0] + z) * s.size[1] + low[1] + row - z * extent[1] : low[0] + row;
      f(i, image_row * s.size[R - 1] + low[R - 1], i - row * per_row);
    }
  }

  // Adds the box to the sums from `start` on. Slots beyond the image are zero, and skipped.
  template <Pass kPass>
  WARP_DEVICE void Flush(const Sampler<float>& s, const Slot<kPass>* slots, const Sums<float>& sums,
                         int64_t start) const {
    const uint32_t pixel_step = s.images.pixel, channel_step = s.images.channel;
    const auto add = [&](uint32_t at, Slot<kPass> slot) {
      if (slot == 0) return;
      if constexpr (kPass == Pass::kFloat) atomicAdd(sums.floats + start + at, slot);
      if constexpr (kPass == Pass::kMeasure) atomicMax(sums.exponents + start + at, slot);
      if constexpr (kPass == Pass::kFixed) atomicAdd(sums.words + start + at, slot);
    };
    if constexpr (kPass == Pass::kFloat && C > 1) {
      if (pixel_step != C && channel_step == 1) {
        return ForEachPiece(s, width(), [&](int i, uint32_t pixel, int x) {
          float terms[C];
          bool any = false;
#pragma unroll
          for (int c = 0; c < C; ++c) any |= (terms[c] = slots[i * C + c]) != 0;
          if (any) AtomicAddRun(sums.floats + start + (pixel + x) * pixel_step, terms);
        });
      }
    }
    if (pixel_step != C) {
      return ForEachPiece(s, width(), [&](int i, uint32_t pixel, int x) {
#pragma unroll
        for (int c = 0; c < C; ++c) add((pixel + x) * pixel_step + c * channel_step, slots[i * C + c]);
      });
    }
    if constexpr (kPass == Pass::kFloat) {
      if (s.size[R - 1] * pixel_step % 4 == 0 && reinterpret_cast<uintptr_t>(sums.floats + start) % 16 == 0) {
        return ForEachPiece(s, width() * C / 4, [&](int i, uint32_t pixel, int k) {
          const Pack<float, 4> four = reinterpret_cast<const Pack<float, 4>*>(slots)[i];
          const uint4 bits = BitCast<uint4>(four);
          if (bits.x | bits.y | bits.z | bits.w)
            AtomicAddFour(sums.floats + start + (pixel * C + 4 * k), four.at);
        });
      }
    }
    ForEachPiece(s, width() * C, [&](int i, uint32_t pixel, int k) { add(pixel * C + k, slots[i]); });
  }
};

}  // namespace warp_ops::cuda

#endif  // CC_CUDA_SPLAT_BOX_CUH_
