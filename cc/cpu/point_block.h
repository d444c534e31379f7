// Locates points a block at a time, with vectors running across the points.
//
// A point whose taps all lie inside the image is "regular": it needs only its
// first pixel and its weights. The few others go through Footprint one by one,
// so boundaries cost nothing in the interior.
#ifndef CC_CPU_POINT_BLOCK_H_
#define CC_CPU_POINT_BLOCK_H_

#include "cc/cpu/simd.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

inline constexpr int kBlock = 128;
inline constexpr int kMaxTaps = 64;
// How many points ahead pixels of many channels are prefetched; those of few go a block ahead.
inline constexpr int kAhead = 4;

// The taps of one point, with pixel -1 for constant padding.
template <class A>
struct TapList {
  int64_t pixel[kMaxTaps];
  A weight[kMaxTaps];
};

template <class A>
class PointBlock {
 public:
  PointBlock(const Sampler<A>& sampler, const A* coords) : s(sampler), taps(s.taps()), coords_(coords) {
    const int k = TapsPerAxis(s.interpolation);
    for (int tap = 0; tap < taps; ++tap) {
      delta[tap] = 0;
      for (int axis = 0; axis < s.rank; ++axis) {
        delta[tap] = delta[tap] * s.size[axis] + tap / Power(k, s.rank - 1 - axis) % k;
      }
    }
    DispatchFootprint(s, [&](auto r, auto k) {
      locate_ = &PointBlock::LocateAs<r, k>;
      weigh_ = &PointBlock::WeighAs<r, k>;
      list_ = &PointBlock::ListAs<r, k>;
      slopes_ = &PointBlock::SlopesAs<r, k>;
    });
  }

  // Moves to a block of the batch; no block spans two items.
  void Locate(int64_t block) {
    const int64_t per_item = CeilDiv(s.points, kBlock);
    item = block / per_item;
    first = block % per_item * kBlock;
    count = static_cast<int>(Min<int64_t>(kBlock, s.points - first));
    (this->*locate_)();
  }

  // Returns a function that starts loading, for point i, pixels that a later point will read. The
  // processor's prefetcher cannot follow a flow, and drops requests that come in a burst.
  template <int kTaps, int kChannels, class T>
  WARP_INLINE auto Prefetcher(const T* image) const {
    const int64_t bytes = (kChannels ? kChannels : s.images.pixel) * sizeof(T),
                  last = delta[taps - 1] * bytes;
    const bool wide = kChannels == 0 && bytes > 32;
    const int* later = wide ? pixel + kAhead : next->pixel;
    const auto start =
        reinterpret_cast<uintptr_t>(image) + (wide ? 0 : next->item - item) * s.images.item * sizeof(T);
    const int64_t other = kTaps == 8 ? delta[3] * bytes : 0;
    return [=](int i) WARP_LAMBDA {
      const uintptr_t at = start + later[i] * bytes;
      if (!wide) {
        Prefetch(at + last);
        Prefetch(at + other);
        if (kTaps == 8) Prefetch(at);
        if (kTaps == 8) Prefetch(at + last - other);
        return;
      }
      for (int64_t line = 0; line < Min<int64_t>(bytes, 256); line += 64) {
        for (int tap = 0; tap < (kTaps ? kTaps : taps); ++tap) Prefetch(at + delta[tap] * bytes + line);
      }
    };
  }

  // Fills `table` with the weight of each tap of each regular point.
  void Weigh() { (this->*weigh_)(); }

  // Lists the taps of any point. Returns false if it names no pixel.
  bool List(int i, TapList<A>& list) const { return pixel[i] != kOutside && (this->*list_)(i, list); }

  // Given a value for each tap in `table`, finds each point's slope along each axis.
  void Slopes(A (&slopes)[3][kBlock]) const { (this->*slopes_)(slopes); }

  const Sampler<A>& s;
  const int taps;
  int64_t delta[kMaxTaps];  // From a regular point's first pixel to each tap.
  const PointBlock* next = this;
  int64_t item, first;
  int count, irregulars;
  int irregular[kBlock];
  alignas(64) int pixel[kBlock + kAhead] = {};  // Negative unless the point is regular.
  alignas(64) A table[kMaxTaps][kBlock];

 private:
  static constexpr int N = kLanes<A>;
  using Reals = Vec<A, N>;
  using Ints = Vec<int, N>;
  static constexpr int kOutside = -2;  // The `pixel` of a point that is well beyond a constant boundary.

  // The position in the grid of each point, for flows and matrices.
  template <int R>
  void Positions() {
    int64_t row = first / s.grid[2];
    int column = static_cast<int>(first % s.grid[2]);
    for (int i = 0; i < count; ++row, column = 0) {
      const int end = static_cast<int>(Min<int64_t>(count, i + s.grid[2] - column));
      const int y = static_cast<int>(R == 3 ? row % s.grid[1] : row),
                z = R == 3 ? static_cast<int>(row / s.grid[1]) : 0;
      for (int j = i; j < end; j += N) {
        Store(base_[R - 1] + j, Iota<N>() + (column + j - i));
        if constexpr (R > 1) Store(base_[R - 2] + j, Ints{} + y);
        if constexpr (R > 2) Store(base_[0] + j, Ints{} + z);
      }
      i = end;
    }
  }

  static WARP_INLINE void Store(int* p, Ints v) { StoreRaw<N>(p, v); }

  template <int R>
  void ReadCoordinates() {
    const A* __restrict in = coords_ + item * s.coords_item;
    if (s.source != Source::kPoints) Positions<R>();
    if (s.source == Source::kMatrix) {
      for (int i = 0; i < count; i += N) {
        const auto row = [&](int r) WARP_LAMBDA {
          Reals sum = Reals{} + in[r * (R + 1) + R];
          for (int axis = 0; axis < R; ++axis)
            sum += in[r * (R + 1) + s.component[axis]] * Convert<A, N>(LoadRaw<N>(base_[axis] + i));
          return sum;
        };
        Reals x[R];
        for (int axis = 0; axis < R; ++axis)
          x[axis] = s.projective ? row(s.component[axis]) / row(R) : row(s.component[axis]);
        for (int axis = 0; axis < R; ++axis) {
          StoreRaw<N>(x_[axis] + i, x[axis]);
          Store(base_[axis] + i, Ints{});
        }
      }
      return;
    }
    in += first * s.coords.pixel;
    for (size_t line = 0; line < kBlock * R * sizeof(A); line += 64)
      Prefetch(reinterpret_cast<uintptr_t>(in + count * s.coords.pixel) + line);
    for (int axis = 0; axis < R; ++axis) {
      const A scale = s.axis_scale[axis], offset = s.axis_offset[axis];
      const A* __restrict from = in + s.component[axis] * s.coords.channel;
      A* __restrict to = x_[axis];
      const int n = count;
      if (s.coords.pixel == 1) {
        for (int i = 0; i < n; ++i) to[i] = from[i] * scale + offset;
      } else {
        for (int i = 0; i < n; ++i) to[i] = from[i * R] * scale + offset;
      }
    }
  }

  template <int R, int K>
  void LocateAs() {
    ReadCoordinates<R>();
    // Copies, which the stores below cannot alias.
    const int points = count, beyond = s.boundary == Boundary::kConstant ? -1 : 0;
    int size[R];
    std::copy_n(s.size, R, size);
    // Flat indices are ints here, so a larger image has no regular points. Kernels may read a
    // little past a regular point's last pixel, so the image's last pixel is never one of those.
    const int limit =
        s.pixels <= INT32_MAX ? static_cast<int>(Max<int64_t>(s.pixels - delta[taps - 1] - 1, 0)) : INT32_MIN;
    int found = 0;
    for (int i = 0; i < points; i += N) {
      Vec<uint32_t, N> flat{};
      Ints regular = Ints{} - 1, outside{};
      for (int axis = 0; axis < R; ++axis) {
        Reals x = LoadRaw<N>(x_[axis] + i);
        const auto near = (x >= -kNear) & (x <= kNear);
        x = near ? x : Reals{};
        const Reals whole = Floor<N, A>(x), t = x - whole;
        StoreRaw<N>(t_[axis] + i, t);
        Ints cell = Convert<int, N>(whole) + LoadRaw<N>(base_[axis] + i) - (K == 4);
        if constexpr (K == 1) {
          cell -= Convert<int, N>(t > A(0.5));
          regular &= Convert<int, N>(t != A(0.5));
        }
        regular &= Convert<int, N>(near) & (cell >= 0) & (cell <= size[axis] - K);
        outside |= (cell <= -K - (K == 1)) | (cell > size[axis]);
        flat = flat * static_cast<uint32_t>(size[axis]) + (Vec<uint32_t, N>)cell;
      }
      regular &= (Ints)flat < limit;
      Store(pixel + i, ((Ints)flat | ~regular) + (outside & beyond));
      if (AllSet<N>(regular)) continue;
      for (int j = i; j < Min(i + N, points); ++j) {
        irregular[found] = j;
        found += pixel[j] < 0;
      }
    }
    irregulars = found;
  }

  template <int K>
  WARP_INLINE void AxisWeights(const TapWeights<A>& weights, int axis, int i, Reals (&out)[K]) const {
    const Reals t = LoadRaw<N>(t_[axis] + i);
    for (int k = 0; k < K; ++k) {
      out[k] = Reals{} + weights.coefficient[k][K - 1];
      for (int power = K - 2; power >= 0; --power) out[k] = out[k] * t + weights.coefficient[k][power];
    }
  }

  template <int R, int K>
  void WeighAs() {
    for (int i = 0; i < count; i += N) {
      Reals w[R][K];
      for (int axis = 0; axis < R; ++axis) AxisWeights<K>(s.weight[axis], axis, i, w[axis]);
      for (int tap = 0; tap < Power(K, R); ++tap) {
        Reals weight = w[0][Footprint<A, R, K>::Digit(tap, 0)];
        for (int axis = 1; axis < R; ++axis) weight *= w[axis][Footprint<A, R, K>::Digit(tap, axis)];
        StoreRaw<N>(table[tap] + i, weight);
      }
    }
  }

  template <int R, int K>
  bool ListAs(int i, TapList<A>& list) const {
    A x[R];
    int base[R];
    for (int axis = 0; axis < R; ++axis) {
      x[axis] = x_[axis][i];
      base[axis] = base_[axis][i];
    }
    Footprint<A, R, K> footprint;
    if (!footprint.Locate(s, x, base)) return false;
    for (int tap = 0; tap < Power(K, R); ++tap) {
      list.pixel[tap] = footprint.Inside(tap) ? footprint.Pixel(s, tap) : -1;
      list.weight[tap] = footprint.Weight(s, tap);
    }
    for (int axis = 0; axis < R; ++axis) t_[axis][i] = footprint.t[axis];
    return true;
  }

  template <int R, int K>
  void SlopesAs(A (&slopes)[3][kBlock]) const {
    for (int along = 0; along < R; ++along) {
      for (int i = 0; i < count; i += N) {
        Reals w[R][K];
        for (int axis = 0; axis < R; ++axis)
          AxisWeights<K>(axis == along ? s.slope[axis] : s.weight[axis], axis, i, w[axis]);
        StoreRaw<N>(slopes[along] + i, Contract<R, K, 0>(w, i, 0));
      }
    }
  }

  // Slope of cc/core/sampling.h, for a vector of points.
  template <int R, int K, int Axis>
  WARP_INLINE Reals Contract(const Reals (&w)[R][K], int i, int prefix) const {
    if constexpr (Axis == R) {
      return LoadRaw<N>(table[prefix] + i);
    } else {
      Reals sum{};
      for (int k = 0; k < K; ++k) sum += w[Axis][k] * Contract<R, K, Axis + 1>(w, i, prefix * K + k);
      return sum;
    }
  }

  const A* coords_;
  void (PointBlock::*locate_)();
  void (PointBlock::*weigh_)();
  bool (PointBlock::*list_)(int, TapList<A>&) const;
  void (PointBlock::*slopes_)(A (&)[3][kBlock]) const;
  alignas(64) A x_[3][kBlock] = {};
  alignas(64) mutable A t_[3][kBlock];
  alignas(64) int base_[3][kBlock + N] = {};
};

// Calls body(block) for the wanted blocks of [begin, end), each with the next one already located.
template <class A, class Wanted, class Body>
void ForEachBlock(const Sampler<A>& s, const void* coords, int64_t begin, int64_t end, const Wanted& wanted,
                  const Body& body) {
  PointBlock<A> blocks[2] = {{s, static_cast<const A*>(coords)}, {s, static_cast<const A*>(coords)}};
  PointBlock<A>*ready = nullptr, *next = blocks;
  for (int64_t i = begin; i <= end; ++i) {
    if (i < end && !wanted(i)) continue;
    if (i < end) next->Locate(i);
    if (ready) {
      ready->next = i < end ? next : ready;
      body(*ready);
    }
    ready = std::exchange(next, blocks + (next == blocks));
  }
}

// Calls f(Int<taps>, Int<channels>), with 0 for a count left to run time. The
// fixed ones are the linear footprints of grey images, flows and colour images.
template <class F>
void DispatchSizes(int tap_count, int64_t channel_count, const F& f) {
  DispatchInt<4, 8, 0>(tap_count, [&](auto taps) {
    if constexpr (taps == 0) {
      f(taps, Int<0>{});
    } else {
      DispatchInt<1, 2, 3, 0>(channel_count, [&](auto channels) { f(taps, channels); });
    }
  });
}

inline double BlockCycles(const SampleParams& p) { return kBlock * (8 + p.taps() * (1 + p.channels / 4.0)); }

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_CPU_POINT_BLOCK_H_
