// Locates points a block at a time, with vectors running across the points.
//
// A point whose taps all lie inside the image is "regular": it needs only its
// first pixel and its weights. One well beyond a constant boundary is "outside".
// The others are "irregular", and list their taps one by one: from a table if
// vectors can fold them all inside, or else through Footprint.
#ifndef CC_COMMON_CPU_POINT_BLOCK_H_
#define CC_COMMON_CPU_POINT_BLOCK_H_

#include "cc/common/cpu/shuffles.h"
#include "cc/common/sampler.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

inline constexpr int kBlock = 128;
inline constexpr int kMaxTaps = Power(kMaxFilterTaps, 3);

// The taps of one point, with pixel -1 for constant padding.
template <class A>
struct TapList {
  int64_t pixel[kMaxTaps];
  A weight[kMaxTaps];
};

// Many processors divide 32 bits several times faster than 64. Neither number may be negative.
WARP_INLINE int64_t Quotient(int64_t a, int64_t b) {
  return (a | b) >> 32 ? a / b : static_cast<uint32_t>(a) / static_cast<uint32_t>(b);
}

template <class A>
class PointBlock {
 public:
  PointBlock(const Sampler<A>& sampler, const A* coords) : s(sampler), taps(s.taps()), coords_(coords) {
    memset(table, 0, taps * sizeof(table[0]));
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
      partials_ = &PointBlock::PartialsAs<r, k>;
    });
  }

  // Moves to a block of the batch; no block spans two batch elements.
  void Locate(int64_t block) {
    const int64_t per_item = CeilDiv(s.points, kBlock);
    item = Quotient(block, per_item);
    first = (block - item * per_item) * kBlock;
    count = static_cast<int>(Min<int64_t>(kBlock, s.points - first));
    (this->*locate_)();
  }

  // Where the block's values start.
  int64_t ValuesOffset() const { return item * s.values.item + first * s.values.pixel; }

  // Which of the vector of points from i on are regular, and whether any is.
  WARP_INLINE auto Regular(int i) const { return Convert<A, N>(LoadRaw<N>(pixel + i)) >= 0; }
  WARP_INLINE bool HasRegular(int i) const { return has_regular_ >> i / N & 1; }
  bool HasRegular() const { return has_regular_; }
  bool AllRegular() const { return all_regular_; }

  // Fills `table` with the weight of each tap of each regular or folded point.
  void Weigh() { (this->*weigh_)(); }

  // Lists the taps of any point; its weights are right only after Weigh. Returns false if it names no pixel.
  WARP_INLINE bool List(int i, TapList<A>& list) const {
    if (pixel[i] != kFolded) return pixel[i] != kOutside && (this->*list_)(i, list);
    const auto copy = [&](int tap) WARP_LAMBDA {
      list.pixel[tap] = folded_[tap][i];
      list.weight[tap] = table[tap][i];
    };
    for (int tap = 0; tap < taps; tap += 2) copy(tap), copy(tap + 1);
    return true;
  }

  // Whether a point's taps have all been folded onto pixels, which FoldedPixel then gives.
  WARP_INLINE bool IsFolded(int i) const { return pixel[i] == kFolded && s.boundary != Boundary::kConstant; }
  WARP_INLINE int64_t FoldedPixel(int i, int tap) const { return folded_[tap][i]; }

  // Given a value for each tap in `table`, finds each point's derivative along each axis.
  void Partials(A (&partials)[3][kBlock]) const { (this->*partials_)(partials); }

  const Sampler<A>& s;
  const int taps;
  int64_t delta[kMaxTaps];  // From a regular point's first pixel to each tap.
  const PointBlock* next = this;
  int64_t item, first;
  int count, irregulars;
  int irregular[kBlock];
  alignas(64) int pixel[kBlock] = {};       // Negative unless the point is regular.
  alignas(64) int64_t offset[kBlock] = {};  // Of that pixel in the image, or 0.
  alignas(64) A table[kMaxTaps][kBlock];

 private:
  static constexpr int N = kLanes<A>;
  using Reals = Vec<A, N>;
  using Ints = Vec<int, N>;
  static constexpr int kOutside = -2;  // The `pixel` of a point that is well beyond a constant boundary.
  static constexpr int kFolded = -3;   // And of one whose taps are in `folded_`.

  // The position in the grid of each point, for flows and matrices.
  template <int R>
  void Positions() {
    const int64_t row = Quotient(first, s.grid[2]);
    int column = static_cast<int>(first - row * s.grid[2]),
        z = R == 3 ? static_cast<int>(Quotient(row, s.grid[1])) : 0,
        y = static_cast<int>(row - z * s.grid[1]);
    for (int i = 0; i < count; ++y, column = 0) {
      if (R == 3 && y == s.grid[1]) y = 0, ++z;
      const int end = static_cast<int>(Min<int64_t>(count, i + s.grid[2] - column));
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
    if (s.coords.pixel > 1) return ReadComponents<R>(in, 0);
    for (int k = 0; k < R; ++k) ReadComponents<1>(in + k * s.coords.channel, k);
  }

  // Reads C interleaved components, from component `from` on.
  template <int C>
  void ReadComponents(const A* in, int from) {
    A *to[C], scale[C], shift[C];
    for (int k = 0; k < C; ++k) {
      const int axis = s.component[from + k];  // The order of components is its own inverse.
      to[k] = x_[axis], scale[k] = s.axis_scale[axis], shift[k] = s.axis_offset[axis];
    }
    const auto read = [&](int i, int points) WARP_LAMBDA {
      Reals x[C];
      LoadFirst<N>(in + i * C, x, points * C);
      Deinterleave<N>(x);
      WARP_FULL_UNROLL
      for (int k = 0; k < C; ++k) {
        PrefetchStream(in + i * C + k * N);
        StoreRaw<N>(to[k] + i, x[k] * scale[k] + shift[k]);
      }
    };
    const int whole = count / N * N;
    for (int i = 0; i < whole; i += N) read(i, N);
    if (whole < count) read(whole, count - whole);
  }

  template <int R, int K>
  void LocateAs() {
    ReadCoordinates<R>();
    // Copies, which the stores below cannot alias.
    const int points = count, beyond = s.boundary == Boundary::kConstant ? -1 : 0;
    const int64_t step = s.images.pixel;
    int size[R];
    std::copy_n(s.size, R, size);
    // Flat indices are ints here, so a larger image has no regular points. Kernels may read a
    // little past a regular point's last pixel, so the image's last two are never among those.
    const int limit =
        s.pixels <= INT32_MAX ? static_cast<int>(Max<int64_t>(s.pixels - delta[taps - 1] - 2, 0)) : INT32_MIN;
    int found = 0;
    uint64_t has_regular = 0;
    all_regular_ = true;
    for (int i = 0; i < points; i += N) {
      Vec<uint32_t, N> flat{};
      Ints cell[R], signs{};  // `signs` is negative where a point is not regular.
      for (int axis = 0; axis < R; ++axis) {
        Reals x = LoadRaw<N>(x_[axis] + i);
        // Clamping leaves a far point, or NaN, beyond any image, wherever a flow starts it.
        x = x > -kNear ? x : Reals{} - kNear;
        x = x < kNear ? x : Reals{} + kNear;
        const Reals whole = Floor<N, A>(x), t = x - whole;
        StoreRaw<N>(t_[axis] + i, t);
        cell[axis] = Convert<int, N>(whole) + LoadRaw<N>(base_[axis] + i) - (K - 1) / 2;
        if constexpr (K == 1) {
          cell[axis] -= Convert<int, N>(t > A(0.5));
          signs |= Convert<int, N>(t == A(0.5));
        }
        const auto unsigned_cell = (Vec<uint32_t, N>)cell[axis];
        signs |= cell[axis] | (Ints)(static_cast<uint32_t>(size[axis] - K) - unsigned_cell);
        flat = flat * static_cast<uint32_t>(size[axis]) + unsigned_cell;
      }
      Ints own = (Ints)flat | signs >> 31 | ((Ints)flat >= limit);
      StoreOffsets(i, own & ~(own >> 31), step);
      if (const unsigned others = SignBits<N>(own); others == 0) {
        has_regular |= uint64_t{1} << i / N;
      } else {
        all_regular_ = false;
        has_regular |= uint64_t{others + 1 != 1u << N} << i / N;
        Ints outside{}, unsure{};  // Footprint decides on far points, and on those at the very rim.
        for (int axis = 0; axis < R; ++axis) {
          const Reals x = LoadRaw<N>(x_[axis] + i);
          outside |= (cell[axis] <= -K - (K == 1)) | (cell[axis] >= size[axis] + (K == 1));
          unsure |= ~Convert<int, N>((x > -kNear) & (x < kNear)) |
                    (beyond & (cell[axis] == 1 - K) & Convert<int, N>(LoadRaw<N>(t_[axis] + i) == 0));
        }
        outside &= beyond;
        own += outside;
        if constexpr (K > 1) {
          if (limit >= 0 && others != SignBits<N>(outside))
            own = (own & ~outside & ~unsure & FoldTaps<R, K>(i, cell)) < 0 ? kFolded : own;
        }
        for (unsigned left = others & ~SignBits<N>(outside); left != 0; left &= left - 1) {
          irregular[found] = i + __builtin_ctz(left);
          found += irregular[found] < points;
        }
      }
      Store(pixel + i, own);
    }
    irregulars = found;
    has_regular_ = has_regular;
  }

  // Fills `folded_` for a vector of points. The result is negative where that succeeded.
  template <int R, int K>
  WARP_INLINE Ints FoldTaps(int i, const Ints (&cell)[R]) {
    using Unsigned = Vec<uint32_t, N>;
    const bool constant = s.boundary == Boundary::kConstant, edge = s.boundary == Boundary::kEdge,
               wrap = s.boundary == Boundary::kWrap;
    const uint32_t repeated = s.boundary == Boundary::kSymmetric;
    Unsigned index[R][K];
    Ints inside = ~Ints{};
    for (int axis = 0; axis < R; ++axis) {
      const uint32_t size = s.size[axis];
      Unsigned near = (Unsigned)cell[axis];
      if (!constant && !edge) {  // Without its whole periods, a cell is one fold from the image.
        const uint32_t period = Period<int64_t>(size, s.boundary);
        const Reals periods = Floor<N, A>(Convert<A, N>(cell[axis]) * (A(1) / period) + A(0.5));
        near -= (Unsigned)Convert<int, N>(periods) * period;
      }
      for (int k = 0; k < K; ++k) {
        const Unsigned at = index[axis][k] = near + k;
        if (constant) continue;
        const Unsigned before = edge   ? Unsigned{}
                                : wrap ? at + size
                                       : -at - repeated,
                       after = edge   ? Unsigned{} + (size - 1)
                               : wrap ? at - size
                                      : 2 * size - 2 + repeated - at;
        index[axis][k] = (Ints)at < 0 ? before : at >= size ? after : at;
        inside &= index[axis][k] < size;
      }
    }
    for (int tap = 0; tap < Power(K, R); ++tap) {
      Unsigned flat{};
      Ints padding{};
      for (int axis = 0; axis < R; ++axis) {
        const Unsigned at = index[axis][Footprint<A, R, K>::Digit(tap, axis)];
        flat = flat * static_cast<uint32_t>(s.size[axis]) + at;
        padding |= at >= static_cast<uint32_t>(s.size[axis]);
      }
      Store(folded_[tap] + i, (Ints)flat | padding);
    }
    return inside;
  }

  WARP_INLINE void StoreOffsets(int i, Ints pixels, int64_t step) {
    int each[N];
    Store(each, pixels);
    for (int j = 0; j < N; ++j)
      offset[i + j] = uint64_t{static_cast<uint32_t>(each[j])} * static_cast<uint32_t>(step);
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
    for (int i = 0, points = count; i < points; i += N) {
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
  void PartialsAs(A (&partials)[3][kBlock]) const {
    for (int i = 0, points = count; i < points; i += N) {
      Reals w[2][R][K], partial[R];
      WARP_FULL_UNROLL
      for (int axis = 0; axis < R; ++axis) {
        AxisWeights<K>(s.weight[axis], axis, i, w[0][axis]);
        AxisWeights<K>(s.weight_derivative[axis], axis, i, w[1][axis]);
      }
      const auto outside = Convert<A, N>(LoadRaw<N>(pixel + i)) == kOutside;
      WARP_FULL_UNROLL
      for (int along = 0; along < R; ++along) partial[along] = Contract<R, K, 0>(w, along, i, 0);
      WARP_FULL_UNROLL
      for (int along = 0; along < R; ++along)
        StoreRaw<N>(partials[along] + i, outside ? Reals{} : partial[along]);
    }
  }

  // PartialDerivative of cc/common/sampler.h, for a vector of points.
  template <int R, int K, int Axis>
  WARP_INLINE Reals Contract(const Reals (&w)[2][R][K], int along, int i, int prefix) const {
    if constexpr (Axis == R) {
      return LoadRaw<N>(table[prefix] + i);
    } else {
      Reals sum{};
      WARP_FULL_UNROLL
      for (int k = 0; k < K; ++k)
        sum += w[Axis == along][Axis][k] * Contract<R, K, Axis + 1>(w, along, i, prefix * K + k);
      return sum;
    }
  }

  const A* coords_;
  void (PointBlock::*locate_)();
  void (PointBlock::*weigh_)();
  bool (PointBlock::*list_)(int, TapList<A>&) const;
  void (PointBlock::*partials_)(A (&)[3][kBlock]) const;
  uint64_t has_regular_;  // A bit for each vector of points.
  bool all_regular_;
  alignas(64) A x_[3][kBlock] = {};
  alignas(64) mutable A t_[3][kBlock];
  alignas(64) int folded_[kMaxTaps][kBlock];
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

// The taps of regular points with many adjacent channels. kTaps is 0 for a count left to run time.
template <int kTaps, class A>
class WideTaps {
 public:
  WARP_INLINE explicit WideTaps(const PointBlock<A>& block)
      : count_(block.taps),
        run_(static_cast<int>(Max<int64_t>(Quotient(kRunElements, block.s.channels), 1))) {
    for (int tap = 0; tap < count(); ++tap) delta[tap] = block.delta[tap] * block.s.channels;
    const int lead = Min(2 * run_, 16);
    for (int i = 0; i < kBlock - lead; ++i) ahead_[i] = block.offset[i + lead] - block.offset[i];
    for (int i = kBlock - lead; i < kBlock; ++i)
      ahead_[i] = block.next->offset[i + lead - kBlock] - block.offset[i];
  }

  WARP_INLINE int count() const { return kTaps ? kTaps : count_; }

  // How many points to take together, so that they share the work of dividing channels into vectors.
  WARP_INLINE int run() const { return run_; }

  // From the pixels of point i to those of a later one, which are worth prefetching as these are read.
  WARP_INLINE int64_t Ahead(int i) const { return ahead_[i]; }

  int64_t delta[kTaps ? kTaps : kMaxTaps];  // In elements.

 private:
  static constexpr int kRunElements = 256;
  static_assert(kRunElements * sizeof(A) <= Writer::kRoom);
  int count_, run_;
  int64_t ahead_[kBlock];
};

inline double BlockCycles(const SampleParams& p) { return kBlock * (8 + p.taps() * (1 + p.channels / 4.0)); }

// Calls body(block) for every block of the batch, on several threads.
template <class A, class Body>
void ShareBlocks(const Device& device, const Sampler<A>& s, const void* coords, const Body& body) {
  ParallelFor(device, s.batch * CeilDiv(s.points, kBlock), BlockCycles(s),
              [&](int64_t begin, int64_t end, int) {
                ForEachBlock(s, coords, begin, end, [](int64_t) { return true; }, body);
              });
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_COMMON_CPU_POINT_BLOCK_H_
