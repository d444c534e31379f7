// Splat for few channels. A tile of points adds into its bounding box in shared
// memory, which then goes out in coalesced atomics: about one for each pixel
// rather than one for each tap. Taps that the box cannot hold go straight out.
//
// A float atomic in shared memory is a retry loop, so most points avoid it. They
// take a rank among the points of their cell; those of one rank then hit
// different pixels with any one tap, and add in turns with plain loads and stores.
#include "cc/cuda/splat.cuh"
#include "cc/cuda/splat_box.cuh"

namespace warp_ops::cuda {
namespace {

#ifndef RANKS
#define RANKS 2
#endif
constexpr int kPoints = 4, kRanks = RANKS;

template <int R>
using TilePointsOf = Points<float, R, 2, uint32_t, kPoints>;

// Calls f(T{}) for the images' type. A run-time choice keeps the build short.
template <class F>
WARP_DEVICE void WithType(DType dtype, const F& f) {
  if (dtype == DType::kFloat32) return f(float{});
  dtype == DType::kFloat16 ? f(Half{}) : f(BFloat16{});
}

// Reads C channels of a pixel, if `wanted`.
template <int C, class T>
WARP_DEVICE void ReadPixel(bool wanted, const T* item, const Strides& strides, uint32_t pixel, float (&out)[C]) {
  const T* at = item + pixel * static_cast<uint32_t>(strides.pixel);
#pragma unroll
  for (int c = 0; c < C; ++c) {
    if (wanted) out[c] = Load(at + c * strides.channel);
  }
}

// CoordGrad, while the points and their values are at hand.
template <int R, int C, class T>
WARP_DEVICE void WriteSlopes(const Sampler<float>& s, const TilePointsOf<R>& points, const float (&value)[kPoints][C],
                             const T* images, const T* fill, float* gradient) {
  const float constant = fill ? s.SlopeFill(Load(fill)) : 0;
  images += points.item() * s.images.item;
  gradient += points.item() * s.coords.item;
#pragma unroll
  for (int i = 0; i < kPoints; ++i) {
    const Footprint<float, R, 2>& footprint = points.footprint[i];
    float dots[1 << R] = {};
#pragma unroll
    for (int tap = 0; tap < 1 << R; ++tap) {
      float pixel[C];
#pragma unroll
      for (int c = 0; c < C; ++c) pixel[c] = constant;
      const uint32_t at = footprint.template Pixel<uint32_t>(s, tap);
      ReadPixel(footprint.Inside(tap), images, Strides{0, C, 1}, at, pixel);
#pragma unroll
      for (int c = 0; c < C; ++c) dots[tap] += value[i][c] * pixel[c];
    }
#pragma unroll
    for (int axis = 0; axis < R; ++axis) {
      const float slope = Slope<R, 2>(s, footprint.t, axis, [&](int tap) { return dots[tap]; });
      if (points.present(i)) gradient[points.CoordinateOffset(s, i, axis)] = points.found(i) ? slope : 0;
    }
  }
}

// Shared memory has native atomics for 32-bit integers only.
WARP_DEVICE void AddWide(unsigned long long* sum, unsigned long long term) {
  auto* halves = reinterpret_cast<unsigned*>(sum);
  const auto low = static_cast<unsigned>(term);
  const bool carry = atomicAdd(halves, low) > ~low;
  atomicAdd(halves + 1, static_cast<unsigned>(term >> 32) + carry);
}

__device__ __noinline__ void AddOutside(const Sums<float>& sums, Pass pass, int64_t at, float term) { sums.Add(pass, at, term); }

// Adds any point.
template <Pass kPass, int R, int C>
WARP_DEVICE void AddAtomically(const Sampler<float>& s, const Box<R, C>& box, const Footprint<float, R, 2>& footprint,
                               const float (&value)[C], Slot<kPass>* slots, const Sums<float>& sums, int64_t start) {
#pragma unroll
  for (int tap = 0; tap < 1 << R; ++tap) {
    const int pixel = box.Pixel(footprint, tap);
    float terms[C] = {};
    AddScaled(footprint.Weight(s, tap), value, terms);
    const auto element = [&](int c) {
      return start + (footprint.template Pixel<uint32_t>(s, tap) * static_cast<uint32_t>(s.images.pixel) + c * static_cast<uint32_t>(s.images.channel));
    };
    if (pixel >= 0) {
#pragma unroll
      for (int c = 0; c < C; ++c) {
        Slot<kPass>* slot = slots + pixel * C + c;
        if constexpr (kPass == Pass::kFloat) {
          atomicAdd(slot, terms[c]);
        } else if constexpr (kPass == Pass::kMeasure) {
          if (!IsFinite(terms[c])) AddOutside(sums, kPass, element(c), terms[c]);
          atomicMax(slot, IsFinite(terms[c]) && terms[c] != 0 ? sums.Exponent(terms[c]) : 0);
        } else {
          AddWide(slot, sums.Fixed(sums.Scaled(element(c), IsFinite(terms[c]) ? terms[c] : 0)));
        }
      }
    } else if (footprint.Inside(tap)) {
#pragma unroll
      for (int c = 0; c < C; ++c) {
        if constexpr (kPass == Pass::kFloat) {
          atomicAdd(sums.floats + element(c), terms[c]);
        } else {
          AddOutside(sums, kPass, element(c), terms[c]);
        }
      }
    }
  }
}

// Adds the points whose rank is below kRanks.
template <int R, int C>
WARP_DEVICE void AddInTurns(const Sampler<float>& s, const Box<R, C>& box, const TilePointsOf<R>& points, const float (&value)[kPoints][C],
                            const int (&corner)[kPoints], const int (&rank)[kPoints], float* slots) {
  struct alignas(C == 3 ? 4 : 4 * C) Pixel {
    float at[C];
  };
  // Unrolled, this loop would keep every weight and address in registers, and spill.
#pragma unroll 1
  for (int step = 0; step < kRanks << R; ++step) {
    const int turn = step >> R, tap = step & ((1 << R) - 1);
    Pixel* pixels = reinterpret_cast<Pixel*>(slots) + box.Delta(tap);
    Pixel sums[kPoints] = {};
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kPoints; ++i) {
      if (rank[i] == turn) sums[i] = pixels[corner[i]];
    }
#pragma unroll
    for (int i = 0; i < kPoints; ++i) {
      AddScaled(points.footprint[i].Weight(s, tap), value[i], sums[i].at);
      if (rank[i] == turn) pixels[corner[i]] = sums[i];
    }
  }
}

// Takes the C channels from `channel` on. Shared memory holds `capacity` pixels, then a 16-bit count for each.
template <int R, int C, Pass kPass>
__global__ void __launch_bounds__(kThreads, R == 2 ? 4 : 3)
    TileKernel(WARP_PARAM Sampler<float> s, const Tiling<uint32_t> tiling, const void* __restrict__ values,
               const float* __restrict__ coords, WARP_PARAM Sums<float> sums, const Slopes slopes, int channel, int capacity) {
  extern __shared__ uint4 storage[];
  auto* slots = reinterpret_cast<Slot<kPass>*>(storage);
  auto* counts = reinterpret_cast<unsigned*>(slots + capacity * C);
  const TilePointsOf<R> points(s, tiling, blockIdx.x, threadIdx.x, coords);
  float value[kPoints][C] = {};
  WithType(s.dtype, [&](auto zero) {
    using T = decltype(zero);
    const T* item = static_cast<const T*>(values) + points.item() * s.values.item + channel * s.values.channel;
#pragma unroll
    for (int i = 0; i < kPoints; ++i) ReadPixel(points.present(i), item, s.values, points.index(i), value[i]);
    if (kPass == Pass::kFloat && slopes.gradient)
      WriteSlopes<R>(s, points, value, static_cast<const T*>(slopes.images), static_cast<const T*>(slopes.fill), static_cast<float*>(slopes.gradient));
  });
  const Box<R, C> box(points.footprint, capacity);
  for (int i = threadIdx.x; i < box.pixels() * C * sizeof(*slots) / 16; i += kThreads) storage[i] = {};
  for (int i = threadIdx.x; kPass == Pass::kFloat && i * 8 < box.pixels(); i += kThreads) reinterpret_cast<uint4*>(counts)[i] = {};
  __syncthreads();

  const int64_t start = points.item() * s.images.item + channel * s.images.channel;
  int corner[kPoints], rank[kPoints];
#pragma unroll
  for (int i = 0; i < kPoints; ++i) {
    corner[i] = kPass == Pass::kFloat ? box.Corner(points.footprint[i]) : -1;
    const int shift = (corner[i] & 1) * 16;
    rank[i] = corner[i] < 0 ? kRanks : atomicAdd(counts + (corner[i] >> 1), 1 << shift) >> shift & 0xffff;
  }
#pragma unroll
  for (int i = 0; i < kPoints; ++i) {
    if (rank[i] >= kRanks && points.found(i)) AddAtomically<kPass>(s, box, points.footprint[i], value[i], slots, sums, start);
  }
  if constexpr (kPass == Pass::kFloat) AddInTurns(s, box, points, value, corner, rank, slots);
  __syncthreads();
  box.template Flush<kPass>(s, slots, sums, start);
}

template <int C, Pass kPass>
Status RunTiles(const Device& device, const SampleParams& p, const void* values, const float* coords, const Sums<float>& sums,
                const Slopes& slopes, int channel, int shared_limit) {
  const Tiling<uint32_t> tiling(p.batch, p.grid, {kLogThreads, Knob("W", 4), p.rank == 2 ? 0 : Knob("D", 3), kPoints, Knob("A", p.rank == 2) != 0});
  constexpr int kBytes = C * sizeof(Slot<kPass>) + (kPass == Pass::kFloat ? 2 : 0);
  // Room for a tile that is turned or sheared.
  const int capacity = Min(p.rank == 2 ? 256 * Knob("Q", 12) : 256 * Knob("Q", 17), (shared_limit - 256) / kBytes / 8 * 8);
  return Launch(device, p.rank == 2 ? TileKernel<2, C, kPass> : TileKernel<3, C, kPass>, tiling.count(), capacity * kBytes,
                Sampler<float>(p), tiling, values, coords, sums, slopes, channel, capacity);
}

}  // namespace

Status SplatThroughTiles(const Device& device, const SampleParams& p, const void* values, const float* coords,
                         const Sums<float>& sums, Pass pass, const Slopes& slopes) {
  int ordinal, shared_limit;
  WARP_RETURN_IF_ERROR(Check(cudaGetDevice(&ordinal)));
  WARP_RETURN_IF_ERROR(Check(cudaDeviceGetAttribute(&shared_limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal)));
  for (int channel = 0; channel < p.channels; channel += kTileChannels) {
    WARP_RETURN_IF_ERROR(DispatchInt<1, 2, 3, kTileChannels>(p.channels - channel, [&](auto count) {
      constexpr int C = decltype(count)::value;
      const auto run = pass == Pass::kFloat ? RunTiles<C, Pass::kFloat> : pass == Pass::kMeasure ? RunTiles<C, Pass::kMeasure> : RunTiles<C, Pass::kFixed>;
      return run(device, p, values, coords, sums, slopes, channel, shared_limit);
    }));
  }
  return {};
}

}  // namespace warp_ops::cuda
