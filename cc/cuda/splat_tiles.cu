// Splat for few channels. A tile of points adds into its bounding box in shared
// memory, which then goes out in coalesced atomics: about one for each pixel
// rather than one for each tap. Taps that the box cannot hold go straight out.
#include "cc/cuda/splat.cuh"

namespace warp_ops::cuda {
namespace {

constexpr int kPoints = 4;

WARP_DEVICE int WarpMin(int x) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(kAllLanes, x);
#else
  for (int step = 1; step < 32; step *= 2) x = min(x, __shfl_xor_sync(kAllLanes, x, step));
  return x;
#endif
}

// The pixels held in shared memory. Rows start on a multiple of four floats.
template <int R, int C>
struct Box {
  int low[R], extent[R], pitch, rows;

  // `bounds` holds each axis's lowest index, then the negated highest.
  WARP_DEVICE Box(const int* bounds, int capacity) {
    float volume = C;
#pragma unroll
    for (int axis = 0; axis < R; ++axis) {
      low[axis] = axis == R - 1 && C != 4 ? bounds[axis] & ~(C == 2 ? 1 : 3) : bounds[axis];
      extent[axis] = bounds[axis] == INT32_MAX ? 0 : 1 - bounds[R + axis] - low[axis];
      volume *= extent[axis];
    }
    if (volume == 0 || volume > 4 * capacity) {
#pragma unroll
      for (int axis = 0; axis < R; ++axis) extent[axis] = 0;
    }
    pitch = Max((extent[R - 1] * C + 3) & ~3, 4);
    const int slice = R == 3 ? Max(extent[1], 1) : 1;
    if (extent[0] * slice * pitch > capacity) {
      const int kept = capacity / (slice * pitch);
      low[0] += (extent[0] - kept) / 2;
      extent[0] = kept;
    }
    rows = extent[0] * slice;
  }

  // The offset of a tap, or -1 if the box does not hold it.
  WARP_DEVICE int Offset(const Footprint<float, R, 2>& footprint, int tap) const {
    unsigned local[R];
    bool held = true;
#pragma unroll
    for (int axis = 0; axis < R; ++axis) {
      local[axis] = footprint.index[axis][footprint.Digit(tap, axis)] - low[axis];
      held &= local[axis] < static_cast<unsigned>(extent[axis]);
    }
    const unsigned row = R == 3 ? local[0] * extent[1] + local[1] : local[0];
    return held ? static_cast<int>(row * pitch + local[R - 1] * C) : -1;
  }
};

template <int C>
WARP_DEVICE void AddToImage(float* pixel, const float (&terms)[C], bool aligned) {
  if (!aligned) {
#pragma unroll
    for (int c = 0; c < C; ++c) atomicAdd(pixel + c, terms[c]);
  } else if constexpr (C == 3) {
    const bool odd = reinterpret_cast<uintptr_t>(pixel) & 4;
    const float pair[2] = {odd ? terms[1] : terms[0], odd ? terms[2] : terms[1]};
    AtomicAddPack<2>(pixel + odd, pair);
    atomicAdd(pixel + (odd ? 0 : 2), odd ? terms[0] : terms[2]);
  } else {
    AtomicAddPack<C>(pixel, terms);
  }
}

// Adds the box to the image and clears it.
template <int R, int C>
WARP_DEVICE void Flush(const Sampler<float>& s, const Box<R, C>& box, float* shared, float* image,
                       bool vectors) {
  const int quads = box.pitch / 4;
  const float per_row = 1.0f / quads, per_slice = R == 3 ? 1.0f / box.extent[1] : 0;
  for (int i = threadIdx.x; i < box.rows * quads; i += kThreads) {
    const float4 quad = reinterpret_cast<float4*>(shared)[i];
    const float terms[4] = {quad.x, quad.y, quad.z, quad.w};
    if (quad.x == 0 && quad.y == 0 && quad.z == 0 && quad.w == 0) continue;
    if (C == 1) reinterpret_cast<float4*>(shared)[i] = {};
    // Exact quotients, for numbers this small.
    const int row = static_cast<int>((i + 0.5f) * per_row), z = static_cast<int>((row + 0.5f) * per_slice);
    const int64_t image_row = R == 3
                                  ? int64_t{box.low[0] + z} * s.size[1] + box.low[1] + row - z * box.extent[1]
                                  : box.low[0] + row;
    float* to = image + (image_row * s.size[R - 1] + box.low[R - 1]) * C + (i - row * quads) * 4;
    if (vectors) {
      AtomicAddPack<4>(to, terms);
    } else {
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        if (terms[k] != 0) atomicAdd(to + k, terms[k]);
      }
    }
  }
}

// With C = 1 the kernel goes through the planes of a channels-first image.
template <class T, int R, int C>
__global__ void __launch_bounds__(kThreads, R == 2 ? 4 : 3)
    TileKernel(const Sampler<float> s, const Tiling tiling, const T* __restrict__ values,
               const float* __restrict__ coords, float* sums, int capacity) {
  extern __shared__ float4 storage[];
  __shared__ int bounds[2 * R];
  float* shared = reinterpret_cast<float*>(storage);
  const Tile tile = tiling.Find(blockIdx.x);
  values += tile.item * s.values.item;
  Point<float, R> points[kPoints];
  float value[kPoints][C];
  const auto read_values = [&](int i, int plane) {
#pragma unroll
    for (int c = 0; c < C; ++c) value[i][c] = Load(values + (points[i].index * C + c + plane * s.points));
  };
#pragma unroll
  for (int i = 0; i < kPoints; ++i) {
    points[i].Read(s, tiling, tile, threadIdx.x + i * kThreads, coords);
    if (points[i].index >= 0) read_values(i, 0);
  }
  if (threadIdx.x < 2 * R) bounds[threadIdx.x] = INT32_MAX;
  __syncthreads();

  Footprint<float, R, 2> footprints[kPoints];
  int least[2 * R];
#pragma unroll
  for (int k = 0; k < 2 * R; ++k) least[k] = INT32_MAX;
#pragma unroll
  for (int i = 0; i < kPoints; ++i) {
    if (points[i].index >= 0 && !points[i].Locate(s, footprints[i])) points[i].index = -1;
    if (points[i].index < 0) continue;
#pragma unroll
    for (int axis = 0; axis < R; ++axis) {
      const int (&index)[2] = footprints[i].index[axis];
      // As unsigned numbers, the -1 of constant padding is never the least.
      least[axis] = Min<unsigned>(least[axis], Min<unsigned>(index[0], index[1]));
      least[R + axis] = Min(least[R + axis], -Max(index[0], index[1]));
    }
  }
#pragma unroll
  for (int k = 0; k < 2 * R; ++k) {
    const int bound = WarpMin(least[k]);
    if (threadIdx.x % 32 == 0) atomicMin(bounds + k, bound);
  }
  __syncthreads();
  const Box<R, C> box(bounds, capacity);
  for (int i = threadIdx.x; i < box.rows * box.pitch / 4; i += kThreads) storage[i] = {};

  const bool aligned = reinterpret_cast<uintptr_t>(sums) % 16 == 0;
  const int planes = C == 1 ? static_cast<int>(s.channels) : 1;
  for (int plane = 0; plane < planes; ++plane) {
    float* image = sums + tile.item * s.images.item + plane * s.pixels;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kPoints; ++i) {
      if (points[i].index < 0) continue;
#pragma unroll
      for (int tap = 0; tap < 1 << R; ++tap) {
        float terms[C] = {};
        AddScaled(footprints[i].Weight(s, tap), value[i], terms);
        if (const int offset = box.Offset(footprints[i], tap); offset >= 0) {
#pragma unroll
          for (int c = 0; c < C; ++c) atomicAdd(shared + offset + c, terms[c]);
        } else if (footprints[i].Inside(tap)) {
          AddToImage(image + footprints[i].Pixel(s, tap) * C, terms, aligned);
        }
      }
      if (plane + 1 < planes) read_values(i, plane + 1);
    }
    __syncthreads();
    Flush(s, box, shared, image, aligned && int64_t{s.size[R - 1]} * C % 4 == 0);
  }
}

}  // namespace

template <class T>
Status SplatThroughTiles(const Device& device, const SampleParams& p, const T* values, const float* coords,
                         float* sums) {
  const int log_points = kLogThreads + CeilLog2(kPoints);
  const Tiling tiling =
      p.rank == 2 ? Tiling(p.batch, p.grid, log_points, 5) : Tiling(p.batch, p.grid, log_points, 4, 3);
  return DispatchInt<1, 2, 3, 4>(p.channels_first ? 1 : p.channels, [&](auto channels) {
    constexpr int C = decltype(channels)::value;
    // Room for a tile turned by 45 degrees, within the 48 KB that every GPU has.
    const int capacity = Min((p.rank == 2 ? 2560 : 5120) * C, 12'200);
    return Launch(device, p.rank == 2 ? TileKernel<T, 2, C> : TileKernel<T, 3, C>, tiling.count(),
                  capacity * sizeof(float), Sampler<float>(p), tiling, values, coords, sums, capacity);
  });
}

template Status SplatThroughTiles(const Device&, const SampleParams&, const Half*, const float*, float*);
template Status SplatThroughTiles(const Device&, const SampleParams&, const BFloat16*, const float*, float*);
template Status SplatThroughTiles(const Device&, const SampleParams&, const float*, const float*, float*);

}  // namespace warp_ops::cuda
