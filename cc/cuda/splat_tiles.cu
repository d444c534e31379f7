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

constexpr int kPoints = 4, kRanks = 6;

template <int R>
using TilePointsOf = Points<float, R, 2, uint32_t, kPoints>;

// Reads C channels of a pixel, if `wanted`.
template <int C, class T>
WARP_DEVICE void ReadPixel(bool wanted, const T* item, const Strides& strides, uint32_t pixel,
                           float (&out)[C]) {
  const T* at = item + pixel * static_cast<uint32_t>(strides.pixel);
#pragma unroll
  for (int c = 0; c < C; ++c) {
    if (wanted) out[c] = Load(at + c * strides.channel);
  }
}

// CoordGrad, while the points and their values are at hand.
template <int R, int C, class T>
WARP_DEVICE void WriteSlopes(const Sampler<float>& s, const TilePointsOf<R>& points,
                             const float (&value)[kPoints][C], const T* images, const T* fill,
                             float* gradient) {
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
      ReadPixel(footprint.Inside(tap), images, s.images, at, pixel);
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

WARP_DEVICE void Clear(void* shared, int bytes) {
  for (int i = threadIdx.x; i * 16 < bytes; i += kThreads) static_cast<uint4*>(shared)[i] = {};
}

// Shared memory has native atomics for 32-bit integers only.
WARP_DEVICE void AddWide(unsigned long long* sum, unsigned long long term) {
  auto* halves = reinterpret_cast<unsigned*>(sum);
  const auto low = static_cast<unsigned>(term);
  const bool carry = atomicAdd(halves, low) > ~low;
  atomicAdd(halves + 1, static_cast<unsigned>(term >> 32) + carry);
}

__device__ __noinline__ void AddOutside(const Sums<float>& sums, Pass pass, int64_t at, float term) {
  sums.Add(pass, at, term);
}

// Adds any point.
template <Pass kPass, int R, int C>
WARP_DEVICE void AddAtomically(const Sampler<float>& s, const Box<R, C>& box,
                               const Footprint<float, R, 2>& footprint, const float (&value)[C],
                               Slot<kPass>* slots, const Sums<float>& sums, int64_t start) {
#pragma unroll
  for (int tap = 0; tap < 1 << R; ++tap) {
    const int pixel = box.Pixel(footprint, tap);
    float terms[C] = {};
    AddScaled(footprint.Weight(s, tap), value, terms);
    const auto element = [&](int c) {
      return start + (footprint.template Pixel<uint32_t>(s, tap) * static_cast<uint32_t>(s.images.pixel) +
                      c * static_cast<uint32_t>(s.images.channel));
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
    } else if (kPass == Pass::kFloat && C > 1 && footprint.Inside(tap) && s.images.channel == 1) {
      AtomicAddRun(sums.floats + element(0), terms);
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

// Adds the points rank by rank. A claim is a rank above 16 bits of corner, in one register, or else -1.
template <int R, int C>
WARP_DEVICE void AddInTurns(const Sampler<float>& s, const Box<R, C>& box, const TilePointsOf<R>& points,
                            const float (&value)[kPoints][C], const int (&claim)[kPoints], float* slots) {
  struct alignas(C == 3 ? 4 : 4 * C) Pixel {
    float at[C];
  };
  for (int turn = 0;; ++turn) {
    bool active[kPoints], any = false;
#pragma unroll
    for (int i = 0; i < kPoints; ++i) any |= active[i] = claim[i] >> 16 == turn;
    if (!__syncthreads_or(any)) return;
    // Unrolled, this loop would keep every weight and address in registers, and spill.
#pragma unroll 1
    for (int tap = 0; tap < 1 << R; ++tap) {
      if (tap > 0) __syncthreads();
      if (!any) continue;
      Pixel* pixels = reinterpret_cast<Pixel*>(slots) + box.Delta(tap);
      Pixel sums[kPoints];
#pragma unroll
      for (int i = 0; i < kPoints; ++i) {
        if (active[i]) sums[i] = pixels[claim[i] & 0xffff];
      }
#pragma unroll
      for (int i = 0; i < kPoints; ++i) {
        AddScaled(points.footprint[i].Weight(s, tap), value[i], sums[i].at);
        if (active[i]) pixels[claim[i] & 0xffff] = sums[i];
      }
    }
  }
}

// Sums a float pass into the box, which is not yet cleared. A flow that converges has a small box, and
// would queue for its few pixels, so the threads then spread over copies of it.
template <int R, int C>
WARP_DEVICE void AddFloats(const Sampler<float>& s, const Box<R, C>& box, const TilePointsOf<R>& points,
                           const float (&value)[kPoints][C], float* slots, int capacity,
                           const Sums<float>& sums, int64_t start) {
  auto* counts = reinterpret_cast<unsigned*>(slots + capacity * C);
  const int pixels = box.pixels();
  int copies = 1;
  while (pixels <= 2 * kThreads && copies < kThreads && 2 * copies * pixels <= capacity) copies *= 2;
  Clear(slots, copies * pixels * C * sizeof(float));
  Clear(counts, copies * pixels * 2);
  __syncthreads();

  const int copy = (threadIdx.x & (copies - 1)) * pixels;
  int claim[kPoints];
#pragma unroll
  for (int i = 0; i < kPoints; ++i) {
    const int own = box.Corner(points.footprint[i]), corner = own + copy, shift = (corner & 1) * 16;
    const int rank = own < 0 ? kRanks : atomicAdd(counts + (corner >> 1), 1 << shift) >> shift & 0xffff;
    claim[i] = rank < kRanks ? rank << 16 | corner : -1;
  }
#pragma unroll
  for (int i = 0; i < kPoints; ++i) {
    if (claim[i] < 0 && points.found(i))
      AddAtomically<Pass::kFloat>(s, box, points.footprint[i], value[i], slots + copy * C, sums, start);
  }
  AddInTurns(s, box, points, value, claim, slots);
  for (int half = copies / 2 * pixels * C; copies > 1; copies /= 2, half /= 2) {
    __syncthreads();
    for (int i = threadIdx.x; i < half; i += kThreads) slots[i] += slots[half + i];
  }
}

// Shared memory holds the box, then in a float pass a 16-bit count for each of its pixels.
template <int R, int C, Pass kPass>
__global__ void __launch_bounds__(kThreads, R == 2 ? 4 : 3)
    TileKernel(WARP_PARAM Sampler<float> s, const Tiling<uint32_t> tiling, const void* __restrict__ values,
               const float* __restrict__ coords, WARP_PARAM Sums<float> sums, const Slopes slopes,
               int channel, int capacity) {
  extern __shared__ uint4 storage[];
  auto* slots = reinterpret_cast<Slot<kPass>*>(storage);
  const TilePointsOf<R> points(s, tiling, blockIdx.x, threadIdx.x, coords);
  float value[kPoints][C] = {};
  WithType<float>(s.dtype, [&](auto zero) {
    using T = decltype(zero);
    const T* item =
        static_cast<const T*>(values) + points.item() * s.values.item + channel * s.values.channel;
#pragma unroll
    for (int i = 0; i < kPoints; ++i) ReadPixel(points.present(i), item, s.values, points.index(i), value[i]);
    if (R == 2 && kPass == Pass::kFloat && slopes.gradient)
      WriteSlopes<R>(s, points, value, static_cast<const T*>(slopes.images),
                     static_cast<const T*>(slopes.fill), static_cast<float*>(slopes.gradient));
  });
  const Box<R, C> box(points.footprint, capacity);
  const int64_t start = points.item() * s.images.item + channel * s.images.channel;
  if constexpr (kPass == Pass::kFloat) {
    AddFloats(s, box, points, value, slots, capacity, sums, start);
  } else {
    Clear(slots, box.pixels() * C * sizeof(*slots));
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kPoints; ++i)
      AddAtomically<kPass>(s, box, points.footprint[i], value[i], slots, sums, start);
  }
  __syncthreads();
  box.template Flush<kPass>(s, slots, sums, start);
}

template <int C, Pass kPass>
Status RunTiles(const Device& device, const SampleParams& p, const void* values, const float* coords,
                const Sums<float>& sums, const Slopes& slopes, int channel) {
  const Tiling<uint32_t> tiling(p.batch, p.grid,
                                {kLogThreads, p.rank == 2 ? 5 : 4, p.rank == 2 ? 0 : 3, kPoints, false});
  int ordinal, limit;
  WARP_RETURN_IF_ERROR(Check(cudaGetDevice(&ordinal)));
  WARP_RETURN_IF_ERROR(
      Check(cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal)));
  constexpr int kBytes = C * sizeof(Slot<kPass>) + (kPass == Pass::kFloat ? 2 : 0);
  // Room for a tile that is turned or sheared.
  const int capacity = Min(p.rank == 2 ? 2304 : 4096, (limit - 256) / kBytes / 8 * 8);
  return Launch(device, p.rank == 2 ? TileKernel<2, C, kPass> : TileKernel<3, C, kPass>, tiling.count(),
                capacity * kBytes, Sampler<float>(p), tiling, values, coords, sums, slopes, channel,
                capacity);
}

}  // namespace

Status SplatThroughTiles(const Device& device, const SampleParams& p, const void* values, const float* coords,
                         const Sums<float>& sums, Pass pass, const Slopes& slopes) {
  for (int channel = 0; channel < p.channels; channel += kTileChannels) {
    WARP_RETURN_IF_ERROR(DispatchInt<1, 2, 3, kTileChannels>(p.channels - channel, [&](auto count) {
      constexpr int C = decltype(count)::value;
      const auto run = pass == Pass::kFloat     ? RunTiles<C, Pass::kFloat>
                       : pass == Pass::kMeasure ? RunTiles<C, Pass::kMeasure>
                                                : RunTiles<C, Pass::kFixed>;
      return run(device, p, values, coords, sums, slopes, channel);
    }));
  }
  return {};
}

}  // namespace warp_ops::cuda
