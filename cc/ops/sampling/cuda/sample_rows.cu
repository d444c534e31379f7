// Sample and CoordGrad for 2-D images of few adjacent channels, with cubic filters or of uint8. Inside the
// image a row of taps is one run of memory, so it takes one address, and its bytes come four at a time.
#include "cc/ops/sampling/cuda/sample.cuh"

namespace warp_ops::cuda {
namespace {

template <int N, class T>
WARP_DEVICE void LoadRun(const T* from, float (&run)[N]) {
#pragma unroll
  for (int i = 0; i < N; ++i) run[i] = Load(from + i);
}

// It reads up to this many bytes before and after the run.
constexpr int kByteSlack = 8;

template <int N>
WARP_DEVICE void LoadRun(const uint8_t* from, float (&run)[N]) {
  constexpr int kWords = (N + 3) / 4;
  const uint32_t skipped = reinterpret_cast<uintptr_t>(from) % 4;
  const auto* aligned = reinterpret_cast<const uint32_t*>(from - skipped);
  uint32_t words[kWords + 1];
#pragma unroll
  for (int i = 0; i <= kWords; ++i) words[i] = __ldg(aligned + i);
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const uint32_t four = __funnelshift_r(words[i / 4], words[i / 4 + 1], 8 * skipped);
    // As the low bits of 2^23, a byte converts without the slow unit that does so.
    run[i] = __uint_as_float(__byte_perm(four, 0x4b000000u, 0x7440 + i % 4)) - 0x1p23f;
  }
}

template <int K>
WARP_DEVICE void AxisWeights(const TapWeights<float>& polynomials, float t, float (&weights)[K]) {
#pragma unroll
  for (int k = 0; k < K; ++k) weights[k] = polynomials.At<K>(k, t);
}

// Calls f(row, its K pixels) for each row of a footprint, with `constant` for padding. Returns whether the
// footprint lies in the image as it is.
template <int C, int K, class T, class F>
WARP_DEVICE bool ForEachRowOfTaps(const Sampler<float>& s, const Footprint<float, 2, K>& footprint,
                                  const T* image, float constant, const F& f) {
  const int (&y)[K] = footprint.index[0], (&x)[K] = footprint.index[1];
  const uint32_t pitch = s.size[1] * C, corner = y[0] * pitch + x[0] * C;
  bool plain = footprint.IsContiguous();
  if constexpr (sizeof(T) == 1)
    plain &= corner >= kByteSlack && corner + (K - 1) * pitch + K * C + kByteSlack <= s.size[0] * pitch;
  if (plain) {
#pragma unroll
    for (int row = 0; row < K; ++row) {
      float run[K * C];
      LoadRun(image + (corner + row * pitch), run);
      f(row, run);
    }
    return true;
  }
#pragma unroll 1
  for (int row = 0; row < K; ++row) {
    const int own = footprint.Index(row * K, 0);
    float run[K * C];
#pragma unroll
    for (int i = 0; i < K * C; ++i)
      run[i] = (own | x[i / C]) < 0 ? constant : Load(image + (own * pitch + x[i / C] * C) + i % C);
    f(row, run);
  }
  return false;
}

// Adds what a point on the border takes from the constant.
template <int C, int K, class T>
WARP_DEVICE void AddPadding(const Sampler<float>& s, const Footprint<float, 2, K>& footprint, const T* fill,
                            bool found, float (&sums)[C]) {
  float inside[2] = {}, outside[2] = {};
#pragma unroll
  for (int i = 0; i < 2 * K; ++i) {
    const float weight = s.weight[i / K].template At<K>(i % K, footprint.t[i / K]);
    outside[i / K] += footprint.index[i / K][i % K] < 0 ? weight : 0;
    inside[i / K] += footprint.index[i / K][i % K] < 0 ? 0 : weight;
  }
  const float padding = outside[0] * (inside[1] + outside[1]) + inside[0] * outside[1];
#pragma unroll
  for (int c = 0; c < C; ++c) {
    const float constant = fill ? Load(fill + (s.fill_per_channel ? c : 0)) : 0;
    sums[c] += found ? s.PaddingTerm(padding, constant) : s.Missing(constant);
  }
}

// Stores a pixel. With `packs`, lanes hold adjacent pixels in aligned groups of four.
template <int C, class T>
WARP_DEVICE void StorePixel(bool packs, bool present, T* to, const float (&own)[C]) {
  if constexpr (C == 3 && sizeof(T) == 1) {
    if (packs) {
      const uint32_t skip = threadIdx.x % 4,
                     bytes = Narrow<T>(own[0]) | Narrow<T>(own[1]) << 8 | Narrow<T>(own[2]) << 16,
                     next = __shfl_down_sync(kAllLanes, bytes, 1);
      if (present && skip < 3)
        *reinterpret_cast<uint32_t*>(to + skip) = bytes >> 8 * skip | next << (24 - 8 * skip);
      return;
    }
  } else if constexpr (C > 1) {
    if (packs) return StorePacked(present, to, own);
  }
#pragma unroll
  for (int c = 0; c < C && present; ++c) to[c] = Narrow<T>(own[c]);
}

template <class In, class Out, int K, int C, int kPoints>
__global__ void __launch_bounds__(kThreads, kRowBlocks)
    SampleRowsKernel(WARP_PARAM Sampler<float> s, const Tiling<uint32_t> tiling,
                     const In* __restrict__ images, const float* __restrict__ coords,
                     const Out* __restrict__ fill, Out* __restrict__ values, bool packs,
                     const Lookaheads ahead) {
  ahead.Fetch();
  const Points<float, 2, K, uint32_t, kPoints> points(s, tiling, blockIdx.x, threadIdx.x, coords);
  images = Opaque(images + points.item() * s.images.item);
  values = Opaque(values + points.item() * s.values.item);
  float sums[kPoints][C] = {};
#pragma unroll
  for (int i = 0; i < kPoints; ++i) {
    const Footprint<float, 2, K>& footprint = points.footprint[i];
    float across[K];
    AxisWeights(s.weight[1], footprint.t[1], across);
    const bool found = points.found(i);
    const bool plain =
        found && ForEachRowOfTaps<C>(s, footprint, images, 0, [&](int row, const float (&run)[K* C]) {
          float mixed[C] = {};
#pragma unroll
          for (int k = 0; k < K * C; ++k)
            mixed[k % C] = k < C ? across[0] * run[k] : fmaf(across[k / C], run[k], mixed[k % C]);
          AddScaled(s.weight[0].template At<K>(row, footprint.t[0]), mixed, sums[i]);
        });
    if (!plain) AddPadding(s, footprint, fill, found, sums[i]);
  }
  if (sizeof(Out) == 1 && s.truncates) {
#pragma unroll
    for (int i = 0; i < kPoints * C; ++i) sums[i / C][i % C] = TowardZero(sums[i / C][i % C]);
  }
#pragma unroll
  for (int i = 0; i < kPoints; ++i)
    StorePixel(packs, points.present(i), values + points.index(i) * C, sums[i]);
}

template <class T, int C>
__global__ void __launch_bounds__(kThreads, kRowBlocks)
    CoordGradRowsKernel(WARP_PARAM Sampler<float> s, const Tiling<uint32_t> tiling,
                        const T* __restrict__ images, const float* __restrict__ coords,
                        const T* __restrict__ fill, const T* __restrict__ values,
                        float* __restrict__ gradient, const Lookaheads ahead) {
  constexpr int K = 4;
  ahead.Fetch();
  const Points<float, 2, K, uint32_t> point(s, tiling, blockIdx.x, threadIdx.x, coords);
  if (!point.present(0)) return;
  float partials[2] = {};
  if (point.found(0)) {
    const Footprint<float, 2, K>& footprint = point.footprint[0];
    float value[C], across[K], slope[K];
    LoadRun(values + point.item() * s.values.item + point.index(0) * C, value);
    AxisWeights(s.weight[1], footprint.t[1], across);
    AxisWeights(s.weight_derivative[1], footprint.t[1], slope);
    ForEachRowOfTaps<C>(s, footprint, Opaque(images + point.item() * s.images.item),
                        fill ? s.FiniteFill(Load(fill)) : 0, [&](int row, const float (&run)[K* C]) {
                          float mixed = 0, sloped = 0;
#pragma unroll
                          for (int k = 0; k < K; ++k) {
                            float dot = 0;
#pragma unroll
                            for (int c = 0; c < C; ++c) dot += value[c] * run[k * C + c];
                            mixed += across[k] * dot;
                            sloped += slope[k] * dot;
                          }
                          partials[0] += s.weight_derivative[0].template At<K>(row, footprint.t[0]) * mixed;
                          partials[1] += s.weight[0].template At<K>(row, footprint.t[0]) * sloped;
                        });
  }
  gradient += point.item() * s.coords.item;
#pragma unroll
  for (int axis = 0; axis < 2; ++axis) gradient[point.CoordinateOffset(s, 0, axis)] = partials[axis];
}

Tiling<uint32_t> TileRows(const SampleParams& p, int points) {
  return TilePoints(p, Lanes<Access::kPixel, 1, uint32_t>(p), points);
}

template <class In, class Out, int K>
Status RunSample(const Device& device, const SampleParams& p, const SampleTensors& t) {
  constexpr int kPoints = kRowPoints<K>;
  const auto tiling = TileRows(p, kPoints);
  return DispatchInt<1, 2, 3, kTileChannels>(p.channels, [&](auto channels) {
    return Launch(device, SampleRowsKernel<In, Out, K, decltype(channels)::value, kPoints>, tiling.count(), 0,
                  Sampler<float>(p), tiling, static_cast<const In*>(t.images),
                  static_cast<const float*>(t.coords), static_cast<const Out*>(t.fill),
                  static_cast<Out*>(t.values), p.grid[2] % 4 == 0 && Aligned(4 * sizeof(Out), t.values),
                  LookAhead(device, p, t.images, t.coords, tiling.count()));
  });
}

}  // namespace

Status SampleByRows(const Device& device, const SampleParams& p, const SampleTensors& t) {
  if (p.dtype != DType::kUInt8)
    return DispatchNarrowFloat(
        p.dtype, [&](auto zero) { return RunSample<decltype(zero), decltype(zero), 4>(device, p, t); });
  return DispatchInt<2, 4>(TapsPerAxis(p.interpolation), [&](auto taps) {
    constexpr int K = decltype(taps)::value;
    return p.widens ? RunSample<uint8_t, float, K>(device, p, t)
                    : RunSample<uint8_t, uint8_t, K>(device, p, t);
  });
}

Status CoordGradByRows(const Device& device, const SampleParams& p, const CoordGradTensors& t) {
  const auto tiling = TileRows(p, 1);
  return DispatchNarrowFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    return DispatchInt<1, 2, 3, kTileChannels>(p.channels, [&](auto channels) {
      return Launch(device, CoordGradRowsKernel<T, decltype(channels)::value>, tiling.count(), 0,
                    Sampler<float>(p), tiling, static_cast<const T*>(t.images),
                    static_cast<const float*>(t.coords), static_cast<const T*>(t.fill),
                    static_cast<const T*>(t.values), static_cast<float*>(t.to_coords),
                    LookAhead(device, p, t.images, t.coords, tiling.count()));
    });
  });
}

}  // namespace warp_ops::cuda
