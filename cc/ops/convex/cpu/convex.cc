// Vectors run across the fine pixels of a coarse one, whose logits are adjacent.
#include "cc/ops/convex/convex.h"

#include <cmath>

#include "cc/common/cpu/simd.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// e^x for x <= 0 or NaN. For floats it is 2^n e^r, with |r| <= ln(2) / 2 and e^r from its Taylor series.
template <int N, class A>
WARP_INLINE Vec<A, N> Exp(Vec<A, N> x) {
  if constexpr (N == 1) {
    return std::exp(x);
  } else if constexpr (std::is_same_v<A, double>) {
    for (int i = 0; i < N; ++i) x[i] = std::exp(x[i]);
    return x;
  } else {
    constexpr float kRounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.
    constexpr float kLogTwo = 0x1.62e4p-1f, kRestOfLogTwo = 0x1.7f7d1cp-20f;
    const Vec<A, N> rounded = x * 0x1.715476p0f + kRounder, n = rounded - kRounder,
                    r = x - n * kLogTwo - n * kRestOfLogTwo;
    Vec<A, N> series = r * (1.0f / 5040) + 1.0f / 720;
    WARP_FULL_UNROLL
    for (const float term : {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) series = series * r + term;
    const auto power = (Vec<A, N>)(((Vec<uint32_t, N>)rounded + 127) << 23);
    return x < -87 ? Vec<A, N>{} : series * power;  // Below that, 2^n is not a normal number.
  }
}

// The weights of N adjacent fine pixels, not yet divided by their total, and their places in the fine tensor.
template <int N, class M, class A = Acc<M>>
struct FinePixels {
  Vec<A, N> weights[kNeighbours], total{};
  const int64_t* steps;

  WARP_INLINE FinePixels(const ConvexParams& p, const M* logits, const int64_t* fine_steps)
      : steps(fine_steps) {
    Vec<A, N> largest = Load<N>(logits);
    WARP_FULL_UNROLL
    for (int k = 0; k < kNeighbours; ++k) {
      weights[k] = Load<N>(logits + k * p.fine_pixels());
      largest = weights[k] > largest ? weights[k] : largest;
    }
    WARP_FULL_UNROLL
    for (int k = 0; k < kNeighbours; ++k) total += weights[k] = Exp<N, A>(weights[k] - largest);
  }

  WARP_INLINE Vec<A, N> Read(const A* fine) const {
    A values[N];
    for (int i = 0; i < N; ++i) values[i] = fine[steps[i]];
    return LoadRaw<N>(values);
  }

  WARP_INLINE void Write(A* fine, Vec<A, N> vector) const {
    A values[N];
    StoreRaw<N>(values, vector);
    for (int i = 0; i < N; ++i) fine[steps[i]] = values[i];
  }
};

// Where a coarse pixel starts in each tensor.
struct CoarsePixel {
  int64_t index, padded, mask, fine;
};

template <class F>
void ForEachPixel(const Device& device, const ConvexParams& p, const F& f) {
  const double cycles = p.fine_pixels() * (20.0 + 4.0 * p.channels);
  ParallelFor(device, p.pixels(), cycles, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i / p.width, x = i % p.width;
      f(CoarsePixel{i, p.Padded(row / p.height, row, x), i * kNeighbours * p.fine_pixels(), p.Fine(row, x)});
    }
  });
}

// The step from a coarse pixel's first fine one to each of them.
const int64_t* FineSteps(const ConvexParams& p, Scratch& scratch) {
  const int count = p.pixels() > 0 ? p.fine_pixels() : 0;
  int64_t* steps = scratch.Take<int64_t>(count);
  for (int i = 0; i < count && !scratch.measuring(); ++i) steps[i] = p.FineStep(i / p.factor, i % p.factor);
  return steps;
}

template <class M, class A = Acc<M>>
void UpsamplePixel(const ConvexParams& p, const ConvexUpsampleTensors& t, const int64_t* steps,
                   const CoarsePixel& at) {
  const A* padded = static_cast<const A*>(t.padded) + at.padded;
  ForVectors<A>(0, p.fine_pixels(), [&](int64_t i, auto lanes) WARP_LAMBDA {
    constexpr int N = decltype(lanes)::value;
    const FinePixels<N, M> pixels(p, static_cast<const M*>(t.mask) + at.mask + i, steps + i);
    for (int64_t c = 0; c < p.channels; ++c) {
      Vec<A, N> mixed{};
      WARP_FULL_UNROLL
      for (int k = 0; k < kNeighbours; ++k) mixed += pixels.weights[k] * padded[p.NeighbourStep(k) + c];
      pixels.Write(static_cast<A*>(t.fine) + at.fine + c, mixed / pixels.total);
    }
  });
}

template <class M, class A = Acc<M>>
void DifferentiatePixel(const ConvexParams& p, const ConvexGradTensors& t, const int64_t* steps,
                        const CoarsePixel& at, A* shares) {
  const A* padded = static_cast<const A*>(t.padded) + at.padded;
  shares += at.index * kNeighbours * p.channels;
  std::fill_n(shares, kNeighbours * p.channels, 0);
  ForVectors<A>(0, p.fine_pixels(), [&](int64_t i, auto lanes) WARP_LAMBDA {
    constexpr int N = decltype(lanes)::value;
    FinePixels<N, M> pixels(p, static_cast<const M*>(t.mask) + at.mask + i, steps + i);
    const Vec<A, N> scale = 1 / pixels.total;
    WARP_FULL_UNROLL
    for (int k = 0; k < kNeighbours; ++k) pixels.weights[k] *= scale;
    Vec<A, N> dots[kNeighbours] = {}, mean{};
    for (int64_t c = 0; c < p.channels; ++c) {
      const Vec<A, N> upstream = pixels.Read(static_cast<const A*>(t.fine) + at.fine + c);
      WARP_FULL_UNROLL
      for (int k = 0; k < kNeighbours; ++k) {
        dots[k] += upstream * padded[p.NeighbourStep(k) + c];
        shares[k * p.channels + c] += SumLanes<N, A>(upstream * pixels.weights[k]);
      }
    }
    WARP_FULL_UNROLL
    for (int k = 0; k < kNeighbours; ++k) mean += pixels.weights[k] * dots[k];
    M* to_mask = static_cast<M*>(t.to_mask) + at.mask + i;
    WARP_FULL_UNROLL
    for (int k = 0; k < kNeighbours; ++k)
      Store<N>(to_mask + k * p.fine_pixels(), pixels.weights[k] * (dots[k] - mean));
  });
}

}  // namespace

Status ConvexUpsample(const Device& device, const ConvexParams& p, const ConvexUpsampleTensors& t,
                      Scratch& scratch) {
  const int64_t* steps = FineSteps(p, scratch);
  if (scratch.measuring()) return {};
  DispatchFloat(p.mask_type, [&](auto zero) {
    ForEachPixel(device, p, [&](const CoarsePixel& at) { UpsamplePixel<decltype(zero)>(p, t, steps, at); });
  });
  return {};
}

Status ConvexGrad(const Device& device, const ConvexParams& p, const ConvexGradTensors& t, Scratch& scratch) {
  const int64_t* steps = FineSteps(p, scratch);
  return DispatchFloat(p.mask_type, [&](auto zero) -> Status {
    using M = decltype(zero);
    using A = Acc<M>;
    A* shares = scratch.Take<A>(p.pixels() * kNeighbours * p.channels);
    if (scratch.measuring()) return {};
    ForEachPixel(device, p, [&](const CoarsePixel& at) { DifferentiatePixel<M>(p, t, steps, at, shares); });
    return ForEach(device, p.padded_elements(), GatherShares<A>{p, shares, static_cast<A*>(t.to_padded)});
  });
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(ConvexUpsampleFunctor, ConvexUpsample)
WARP_CPU_FUNCTOR(ConvexGradFunctor, ConvexGrad)
