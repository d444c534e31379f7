// What the splats for few channels share: a block's tile of points, and the box of pixels that it
// reaches.
#ifndef CC_OPS_SAMPLING_CUDA_SPLAT_BOX_CUH_
#define CC_OPS_SAMPLING_CUDA_SPLAT_BOX_CUH_

#include "cc/ops/sampling/cuda/splat.cuh"

namespace warp_ops::cuda {

constexpr int kTilePoints = kThreadPoints * kThreads;

template <int R, int K = 2>
using TilePointsOf = Points<float, R, K, uint32_t, kThreadPoints>;

inline Tiling<uint32_t> TileForBoxes(const SampleParams& p) {
  return {p.batch, p.grid, {kLogThreads, p.rank == 2 ? 5 : 4, p.rank == 2 ? 0 : 3, kThreadPoints, false}};
}

// Calls f(Int<rank>, Int<count>, first) for each group of up to kTileChannels channels.
template <class F>
Status ForEachChannelGroup(const SampleParams& p, const F& f) {
  for (int channel = 0; channel < p.channels; channel += kTileChannels) {
    const int64_t channels = Min<int64_t>(p.channels - channel, kTileChannels);
    WARP_RETURN_IF_ERROR(DispatchInt<1, 2, 3, kTileChannels>(channels, [&](auto count) {
      return p.rank == 2 ? f(Int<2>{}, count, channel) : f(Int<3>{}, count, channel);
    }));
  }
  return {};
}

// Reads C channels of a pixel, if `wanted`.
template <int C, class T>
WARP_DEVICE void ReadPixel(bool wanted, const T* item, const Strides& strides, uint32_t pixel,
                           float (&out)[C]) {
  const T* at = item + pixel * static_cast<uint32_t>(strides.pixel);
  if constexpr (C > 4 && C % 2 == 0) {
    constexpr int N = C % 4 == 0 ? 4 : 2;
    if (strides.channel == 1 && strides.pixel == C &&
        reinterpret_cast<uintptr_t>(item) % (N * sizeof(T)) == 0) {
#pragma unroll
      for (int c = 0; c < C && wanted; c += N) {
        const Pack<T, N> pack = LoadPack<N>(at + c);
#pragma unroll
        for (int i = 0; i < N; ++i) out[c + i] = Widen(pack.at[i]);
      }
      return;
    }
  }
#pragma unroll
  for (int c = 0; c < C; ++c) {
    if (wanted) out[c] = Load(at + c * strides.channel);
  }
}

template <int R, int K, int C, class T>
WARP_DEVICE void ReadValues(const Sampler<float>& s, const TilePointsOf<R, K>& points, const T* values,
                            int channel, float (&value)[kThreadPoints][C]) {
  values = Opaque(values + points.item() * s.values.item + channel * s.values.channel);
#pragma unroll
  for (int i = 0; i < kThreadPoints; ++i)
    ReadPixel(points.present(i), values, s.values, points.index(i), value[i]);
}

template <int N>
WARP_DEVICE bool AnyNonzero(const float (&terms)[N]) {
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < N; ++i) bits |= __float_as_uint(terms[i]);
  return bits << 1;
}

template <int C>
WARP_DEVICE void AddPixel(const Sampler<float>& s, float* item, int pixel, const float (&terms)[C]) {
  float* to = item + pixel * static_cast<int>(s.images.pixel);
  if (C > 1 && s.images.channel == 1) return AtomicAddRun(to, terms);
#pragma unroll
  for (int c = 0; c < C; ++c) atomicAdd(to + c * s.images.channel, terms[c]);
}

// Three or more channels leave as aligned groups of four: each lane sends the groups that start in its pixel,
// with what they hold of the next lane's. Every lane must call it.
template <int C>
WARP_DEVICE void AddPacked(float* to, const float (&own)[C]) {
  constexpr int kGroups = (C + 3) / 4;
  const int skip = -static_cast<unsigned>(reinterpret_cast<uintptr_t>(to) / 4) % 4;
  float run[4 * kGroups + 3] = {};
#pragma unroll
  for (int i = 0; i < C + 3; ++i)
    run[i] = i < C ? own[i] : __shfl_sync(kAllLanes, own[i - C], threadIdx.x + 1);
#pragma unroll
  for (int first = 0; first < C; first += 4) {
    float four[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float* at = run + first + i;
      four[i] = skip == 0 ? at[0] : skip == 1 ? at[1] : skip == 2 || C == 3 ? at[2] : at[3];
    }
    if (first + skip < C && AnyNonzero(four)) AtomicAddFour(to + first + skip, four);
  }
}

// Whether a splat that takes `channels` at once may use AddPacked.
inline bool PacksSums(const SampleParams& p, const float* sums, int channels) {
  return p.channels == channels && !p.channels_first && p.batch * p.pixels * channels % 4 == 0 &&
         Aligned(16, sums);
}

WARP_DEVICE void FillShared(void* shared, int bytes, unsigned word) {
  for (int i = threadIdx.x; i * 16 < bytes; i += kThreads)
    static_cast<uint4*>(shared)[i] = {word, word, word, word};
}

// Exact for numbers as small as a box's.
WARP_DEVICE int SmallQuotient(int a, int b) { return static_cast<int>(__fdividef(a + 0.5f, b)); }

WARP_DEVICE int WarpMin(int x) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(kAllLanes, x);
#else
  for (int step = 1; step < 32; step *= 2) x = min(x, __shfl_xor_sync(kAllLanes, x, step));
  return x;
#endif
}

template <int R>
struct Box {
  int low[R], extent[R];

  WARP_DEVICE int pixels() const { return extent[0] * extent[1] * (R == 3 ? extent[R - 1] : 1); }

  // The bounds of the block's first and last taps, cut down along the first axis if they exceed `capacity`
  // pixels a little, and to nothing if by much. It synchronises the block.
  template <int K>
  WARP_DEVICE Box(const Footprint<float, R, K> (&footprints)[kThreadPoints], int capacity) {
    __shared__ int bounds[2 * R][kThreads / 32];
#pragma unroll
    for (int axis = 0; axis < R; ++axis) {
      unsigned least = INT32_MAX;  // As unsigned numbers, the -1 of constant padding is never the least.
      int most = -1;
#pragma unroll
      for (int i = 0; i < kThreadPoints; ++i) {
        const auto& index = footprints[i].index;
        if ((index[0][0] & index[0][K - 1]) < 0) continue;
        least = Min(least, Min<unsigned>(index[axis][0], index[axis][K - 1]));
        most = Max(most, Max(index[axis][0], index[axis][K - 1]));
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
      const int warp = threadIdx.x % (kThreads / 32);
      low[axis] = WarpMin(bounds[axis][warp]);
      extent[axis] = Max(1 - WarpMin(bounds[R + axis][warp]) - low[axis], 0);
      volume *= extent[axis];
    }
    if (volume > capacity) {
      const int kept =
          volume > 4 * capacity ? 0 : SmallQuotient(capacity, extent[1] * (R == 3 ? extent[R - 1] : 1));
      low[0] += (extent[0] - kept) / 2;
      extent[0] = kept;
    }
  }
};

// Sums the lists of a box's cells, whose points have K x K taps along the last two axes, and adds the sums to
// the image. The cells are `slices` layers of `height` rows. Each thread walks down a column of them with K x
// K pixels in registers, and add(owned, cell, z, sums) adds a cell's points to those. At each step the top
// row is complete: lanes pass its right pixels to their neighbours, and each sends one pixel.
//
// To give all threads work, the layers are cut into strips of rows, which are laid side by side with an empty
// column before each. A CUDA warp owns 32 - K of those columns. Its first lane and its last K - 1 own none,
// and send what spills over. Only sums that are not zero are sent, so none goes beyond the image.
template <int K, int C, int R, class Add>
WARP_DEVICE void WalkColumns(const Sampler<float>& s, const Box<R>& box, int slices, int height, float* item,
                             bool packed, const Add& add) {
  constexpr int kOwned = 32 - K, kColumns = kOwned * kThreads / 32;
  const int width = box.extent[R - 1], depth = box.extent[0], lane = threadIdx.x % 32;
  const int parts = Clamp(SmallQuotient(kColumns, (width + 1) * slices), 1, height),
            rows = SmallQuotient(height + parts - 1, parts);
#pragma unroll 1
  for (int first = threadIdx.x / 32 * kOwned; first + 1 < (width + 1) * slices * parts; first += kColumns) {
    const int strip = SmallQuotient(first + lane, width + 1), x = first + lane - strip * (width + 1) - 1;
    const int slice = SmallQuotient(strip, parts), top = (strip - slice * parts) * rows;
    const int z = R == 3 ? slice - SmallQuotient(slice, depth) * depth : 0;
    const bool owns = lane > 0 && lane <= kOwned && x >= 0 && slice < slices;
    const int own_rows = owns ? Min(rows, height - top) : 0;
    int cell = (slice * height + top) * width + x;
    unsigned pixel = ((R == 3 ? box.low[0] + z : 0u) * s.size[R - 2] + box.low[R - 2] + top) * s.size[R - 1] +
                     box.low[R - 1] + x;
    float sums[K][K][C] = {};
#pragma unroll 1
    for (int y = 0; y < rows + K - 1; ++y, cell += width, pixel += s.size[R - 1]) {
      add(y < own_rows, cell, z, sums);
      float total[C];
#pragma unroll
      for (int c = 0; c < C; ++c) {
        total[c] = sums[0][0][c];
#pragma unroll
        for (int k = 1; k < K; ++k) total[c] += __shfl_sync(kAllLanes, sums[0][k][c], lane + 32 - k);
#pragma unroll
        for (int i = 0; i < K * K; ++i)
          sums[i / K][i % K][c] = i / K + 1 < K ? sums[(i / K + 1) % K][i % K][c] : 0;
      }
      if constexpr (C == 3 || C > 4) {
        if (packed) {
          AddPacked(item + static_cast<int>(pixel * C), total);
          continue;
        }
      }
      if (AnyNonzero(total)) AddPixel(s, item, pixel, total);
    }
  }
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SAMPLING_CUDA_SPLAT_BOX_CUH_
