// The deterministic passes of Splat for few channels. A tile of points adds into its box in shared memory,
// which has native integer atomics. The box then goes out with one atomic a sum rather than one a term.
// Taps that the box cannot hold go straight out.
#include "cc/ops/sampling/cuda/splat_box.cuh"

namespace warp_ops::cuda {
namespace {

// One sum in shared memory.
template <Pass kPass>
using Slot = std::conditional_t<kPass == Pass::kMeasure, int, unsigned long long>;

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

// The pixel of the box that a tap falls on, or -1.
template <int R, int K>
WARP_DEVICE int PixelInBox(const Box<R>& box, const Footprint<float, R, K>& footprint, int tap) {
  unsigned pixel = 0;
  bool held = true;
#pragma unroll
  for (int axis = 0; axis < R; ++axis) {
    const unsigned local = footprint.Index(tap, axis) - box.low[axis];
    held &= local < static_cast<unsigned>(box.extent[axis]);
    pixel = pixel * box.extent[axis] + local;
  }
  return held ? static_cast<int>(pixel) : -1;
}

template <Pass kPass, int R, int K, int C>
WARP_DEVICE void AddPoint(const Sampler<float>& s, const Box<R>& box, const Footprint<float, R, K>& footprint,
                          const float (&value)[C], Slot<kPass>* slots, const Sums<float>& sums,
                          int64_t start) {
#pragma unroll(K == 2 ? 1 << R : K)
  for (int tap = 0; tap < Power(K, R); ++tap) {
    const int pixel = PixelInBox(box, footprint, tap);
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
        if constexpr (kPass == Pass::kMeasure) {
          if (!IsFinite(terms[c])) AddOutside(sums, kPass, element(c), terms[c]);
          atomicMax(slot, IsFinite(terms[c]) && terms[c] != 0 ? sums.Exponent(terms[c]) : 0);
        } else {
          AddWide(slot, sums.Fixed(sums.Scaled(element(c), IsFinite(terms[c]) ? terms[c] : 0)));
        }
      }
    } else if (footprint.Inside(tap)) {
#pragma unroll
      for (int c = 0; c < C; ++c) AddOutside(sums, kPass, element(c), terms[c]);
    }
  }
}

// Adds the box to the sums from `start` on, with adjacent lanes on adjacent sums.
template <Pass kPass, int C, int R>
WARP_DEVICE void Flush(const Sampler<float>& s, const Box<R>& box, int rows, const Slot<kPass>* slots,
                       const Sums<float>& sums, int64_t start) {
  const int per_row = box.extent[R - 1] * C;
  for (int i = threadIdx.x; i < rows * per_row; i += kThreads) {
    if (slots[i] == 0) continue;
    const int row = SmallQuotient(i, per_row), z = R == 3 ? SmallQuotient(row, box.extent[1]) : 0;
    const uint32_t k = i - row * per_row,
                   y = R == 3 ? (box.low[0] + z) * s.size[1] + box.low[1] + row - z * box.extent[1]
                              : box.low[0] + row;
    const int64_t at =
        start + ((y * s.size[R - 1] + box.low[R - 1] + k / C) * static_cast<uint32_t>(s.images.pixel) +
                 k % C * static_cast<uint32_t>(s.images.channel));
    if constexpr (kPass == Pass::kMeasure) {
      atomicMax(sums.exponents + at, slots[i]);
    } else {
      atomicAdd(sums.words + at, slots[i]);
    }
  }
}

template <int R, int K, int C, Pass kPass>
__global__ void __launch_bounds__(kThreads, kExactBlocks<Power(K, R)>)
    ExactKernel(WARP_PARAM Sampler<float> s, const Tiling<uint32_t> tiling, const void* __restrict__ values,
                const float* __restrict__ coords, WARP_PARAM Sums<float> sums, int channel, int capacity) {
  extern __shared__ uint4 storage[];
  auto* slots = reinterpret_cast<Slot<kPass>*>(storage);
  const TilePointsOf<R, K> points(s, tiling, blockIdx.x, threadIdx.x, coords);
  float value[kThreadPoints][C] = {};
  WithType<float>(s.dtype, [&](auto zero) {
    ReadValues(s, points, static_cast<const decltype(zero)*>(values), channel, value);
  });
  const Box<R> box(points.footprint, capacity);
  const int rows = box.extent[0] * (R == 3 ? box.extent[1] : 1);
  const int64_t start = points.item() * s.images.item + channel * s.images.channel;
  FillShared(slots, rows * box.extent[R - 1] * C * sizeof(*slots), 0);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kThreadPoints; ++i)
    AddPoint<kPass>(s, box, points.footprint[i], value[i], slots, sums, start);
  __syncthreads();
  Flush<kPass, C>(s, box, rows, slots, sums, start);
}

}  // namespace

Status SplatExactly(const Device& device, const SampleParams& p, const void* values, const float* coords,
                    const Sums<float>& sums, Pass pass) {
  const auto tiling = TileForBoxes(p);
  const int limit = SharedBytes(device);
  return ForEachChannelGroup(p, [&](auto rank, auto count, int channel) {
    constexpr int R = decltype(rank)::value, C = decltype(count)::value;
    const bool measuring = pass == Pass::kMeasure;
    const int bytes = C * (measuring ? sizeof(Slot<Pass::kMeasure>) : sizeof(Slot<Pass::kFixed>));
    const int capacity = Min(kExactBoxPixels[R - 2], (limit - 256) / bytes / 8 * 8);
    auto kernel = measuring ? ExactKernel<R, 2, C, Pass::kMeasure> : ExactKernel<R, 2, C, Pass::kFixed>;
    if (p.taps() == 16)
      kernel = measuring ? ExactKernel<2, 4, C, Pass::kMeasure> : ExactKernel<2, 4, C, Pass::kFixed>;
    return Launch(device, kernel, tiling.count(), capacity * bytes, Sampler<float>(p), tiling, values, coords,
                  sums, channel, capacity);
  });
}

}  // namespace warp_ops::cuda
