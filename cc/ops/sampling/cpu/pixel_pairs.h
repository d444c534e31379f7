// Kernels for the regular points of an image with up to four adjacent channels, or of one plane. Taps come
// in pairs that are adjacent in memory. Reading transposes those, so that vectors run across the points.
#ifndef CC_OPS_SAMPLING_CPU_PIXEL_PAIRS_H_
#define CC_OPS_SAMPLING_CPU_PIXEL_PAIRS_H_

#include "cc/common/cpu/point_block.h"
#include "cc/ops/sampling/tuning.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

// Calls f(Int<adjacent channels>, plane) for each plane of an image that has few of them.
template <class A, class F>
void ForEachPlane(const Sampler<A>& s, const F& f) {
  DispatchInt<1, 2, 3, kPairChannels>(s.images.pixel, [&](auto channels) {
    for (int64_t plane = 0; plane < (s.channels_first ? s.channels : 1); ++plane) f(channels, plane);
  });
}

// Reads a block's pairs of pixels. An irregular point reads the image's first ones instead.
template <int C, class T, class A = Acc<T>>
class PairReader {
 public:
  static constexpr int N = kLanes<A>;

  PairReader(const PointBlock<A>& block, const T* image) : block_(block), image_(image) {
    const Sampler<A>& s = block.s;
    later_ = (block.next->item - block.item) * s.images.item;
    const int64_t reached = s.points == s.pixels ? block.first : 1.0 * block.first / s.points * s.pixels;
    sweep_ = s.points < s.pixels ? 0 : (reached + Quotient(kLead, s.channels)) * C;
  }

  // Points as dense as the pixels will read most of them. Fetching those in order, well ahead, is faster
  // than in the order of a flow.
  WARP_INLINE void Sweep(int i) const {
    for (int c = 0; c < C && sweep_ > 0; ++c)
      Prefetch<2>(reinterpret_cast<uintptr_t>(image_) + (sweep_ + i * C + c * N) * sizeof(T));
  }

  // pair[k * C + c] is channel c of tap `tap + k`, for the points from i on. It also starts loading what the
  // next block will read, since the processor's prefetcher cannot follow a flow.
  WARP_INLINE void Read(int i, int tap, Vec<A, N> (&pair)[2 * C]) const {
    const T* row = image_ + block_.delta[tap] * C;
    const int64_t* offset = block_.offset + i;
    asm("" : "+r"(offset));  // Or the compiler keeps the offsets from row to row, and runs out of registers.
    const int64_t* later = block_.next->offset + i;
    WARP_FULL_UNROLL
    for (int j = 0; j < N; j += 4) PrefetchPast(row + C, later_ + later[j]);
    if constexpr (std::is_same_v<A, float>) {
      LoadTransposed<2 * C>([&](int j) WARP_LAMBDA { return row + offset[j]; }, pair);
    } else {
      for (int k = 0; k < 2 * C; ++k) {
        A each[N];
        for (int j = 0; j < N; ++j) each[j] = row[offset[j] + k];
        pair[k] = LoadRaw<N>(each);
      }
    }
  }

 private:
  const PointBlock<A>& block_;
  const T* image_;
  int64_t later_, sweep_;
  static constexpr int64_t kLead = kImageLeadBytes / sizeof(T);
};

// Writes every point of the block, with `missing` for those that are not regular.
template <int C, class T, class Out, class A = Acc<T>>
void SamplePairs(const PointBlock<A>& block, const T* image, A missing, Out* __restrict out) {
  constexpr int N = kLanes<A>;
  const PairReader<C, T> reader(block, image);
  const int count = block.count, taps = block.taps;
  for (int i = 0; i < count; i += N) {
    reader.Sweep(i);
    const auto regular = block.Regular(i);
    Vec<A, N> sums[C] = {};
    for (int tap = block.HasRegular(i) ? 0 : taps; tap < taps; tap += 2) {
      Vec<A, N> pair[2 * C];
      reader.Read(i, tap, pair);
      WARP_FULL_UNROLL
      for (int k = 0; k < 2 * C; ++k) sums[k % C] += LoadRaw<N>(block.table[tap + k / C] + i) * pair[k];
    }
    WARP_FULL_UNROLL
    for (int c = 0; c < C; ++c) sums[c] = regular ? sums[c] : Broadcast<N>(missing);
    Interleave<N>(sums);
    StoreFirst<N>(out + i * C, sums, (count - i) * C);
  }
}

// Sets, or adds to, the block's table the dot product of each point's values and each of its taps.
template <int C, class T, class A = Acc<T>>
void DotPairs(PointBlock<A>& block, const T* image, const T* values, bool add) {
  constexpr int N = kLanes<A>;
  const PairReader<C, T> reader(block, image);
  const int count = block.count, taps = block.taps;
  for (int i = 0; i < count; i += N) {
    WARP_FULL_UNROLL
    for (int c = 0; c < C; ++c) PrefetchStream(values + i * C + c * N);
    reader.Sweep(i);
    if (!block.HasRegular(i)) continue;
    Vec<A, N> value[C];
    LoadFirst<N>(values + i * C, value, (count - i) * C);
    Deinterleave<N>(value);
    for (int tap = 0; tap < taps; tap += 2) {
      Vec<A, N> pair[2 * C];
      reader.Read(i, tap, pair);
      WARP_FULL_UNROLL
      for (int k = 0; k < 2; ++k) {
        Vec<A, N> dot = add ? LoadRaw<N>(block.table[tap + k] + i) : Vec<A, N>{};
        WARP_FULL_UNROLL
        for (int c = 0; c < C; ++c) dot += value[c] * pair[k * C + c];
        StoreRaw<N>(block.table[tap + k] + i, dot);
      }
    }
  }
}

// Calls f(i, for_each_tap) for each folded point, where for_each_tap(g) calls g(tap, pixel). A view from far
// beyond an image has few others.
template <class A, class F>
WARP_INLINE void ForEachFolded(const PointBlock<A>& block, const F& f) {
  for (int k = 0, count = block.irregulars, taps = block.taps; k < count; ++k) {
    const int i = block.irregular[k];
    if (!block.IsFolded(i)) continue;
    f(i, [&](const auto& g) WARP_LAMBDA {
      for (int tap = 0; tap < taps; tap += 2) {
        g(tap, block.FoldedPixel(i, tap));
        g(tap + 1, block.FoldedPixel(i, tap + 1));
      }
    });
  }
}

// C channels from `first` on, which folded points take together: adjacent ones, or planes.
template <int C, bool kPlanes>
struct FewChannels {
  static constexpr int kCount = C;
  int64_t first, pixels, points;

  WARP_INLINE int64_t OfPixel(int64_t pixel, int c) const {
    return kPlanes ? (first + c) * pixels + pixel : pixel * C + c;
  }
  WARP_INLINE int64_t OfPoint(int i, int c) const { return kPlanes ? (first + c) * points + i : i * C + c; }
};

// Covers the channels of images with few adjacent ones by calls of f(FewChannels), if a block may have folded
// points.
template <class A, class F>
void ForFoldedChannels(const PointBlock<A>& block, const F& f) {
  const Sampler<A>& s = block.s;
  if (block.irregulars == 0 || s.boundary == Boundary::kConstant) return;
  for (int64_t first = 0; first < s.channels; first += kPairChannels) {
    DispatchInt<1, 2, 3, kPairChannels>(Min<int64_t>(s.channels - first, kPairChannels), [&](auto count) {
      constexpr int C = decltype(count)::value;
      if (s.channels_first || C == 1) return f(FewChannels<C, true>{first, s.pixels, s.points});
      f(FewChannels<C, C == 1>{first, s.pixels, s.points});
    });
  }
}

template <class T, class A = Acc<T>>
void SampleFolded(const PointBlock<A>& block, const T* image, T* __restrict out) {
  ForFoldedChannels(block, [&](auto channels) {
    constexpr int C = decltype(channels)::kCount;
    ForEachFolded(block, [&](int i, const auto& for_each_tap) WARP_LAMBDA {
      A sums[C] = {};
      for_each_tap([&](int tap, int64_t pixel) WARP_LAMBDA {
        for (int c = 0; c < C; ++c)
          sums[c] += block.table[tap][i] * Load<1>(image + channels.OfPixel(pixel, c));
      });
      for (int c = 0; c < C; ++c) Store<1>(out + channels.OfPoint(i, c), sums[c]);
    });
  });
}

// DotPairs for the folded points.
template <class T, class A = Acc<T>>
void DotFolded(PointBlock<A>& block, const T* __restrict image, const T* __restrict values) {
  ForFoldedChannels(block, [&](auto channels) {
    constexpr int C = decltype(channels)::kCount;
    ForEachFolded(block, [&](int i, const auto& for_each_tap) WARP_LAMBDA {
      A value[C];
      for (int c = 0; c < C; ++c) value[c] = Load<1>(values + channels.OfPoint(i, c));
      for_each_tap([&](int tap, int64_t pixel) WARP_LAMBDA {
        A dot = channels.first > 0 ? block.table[tap][i] : 0;
        for (int c = 0; c < C; ++c) dot += value[c] * Load<1>(image + channels.OfPixel(pixel, c));
        block.table[tap][i] = dot;
      });
    });
  });
}

// Adds a value, by two weights, to two adjacent pixels. Three channels also add zeros to the pixel after.
template <int C, class A>
class PairAdder {
 public:
  // Reads up to 8 elements.
  WARP_INLINE explicit PairAdder(const A* value) {
    if constexpr (kTogether) {
      on_left_ = Shuffle<W, Placed<0>>(LoadRaw<W>(value), Vec<A, W>{});
      on_right_ = Shuffle<W, Placed<C>>(LoadRaw<W>(value), Vec<A, W>{});
    } else {
      value_ = value;
    }
  }

  WARP_INLINE void Add(A left, A right, A* sums) const {
    if constexpr (kTogether) {
      StoreRaw<W>(sums, LoadRaw<W>(sums) + left * on_left_ + right * on_right_);
    } else {
      AddScaled(C, left, value_, sums);
      AddScaled(C, right, value_, sums + C);
    }
  }

 private:
  // Whether a pair is added as one vector. One channel is not: a vector load waits for an earlier store that
  // overlaps it in part, and a single number never does.
  static constexpr bool kTogether = C > 1 && 2 * C <= kLanes<A>;
  static constexpr int W = !kTogether ? 1 : C == 3 ? 8 : 2 * C;
  // The value from lane kFirst on, among zeros.
  template <int kFirst>
  struct Placed {
    static constexpr int From(int i) { return i >= kFirst && i < kFirst + C ? i - kFirst : W + i; }
  };
  Vec<A, W> on_left_, on_right_;
  const A* value_;
};

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_OPS_SAMPLING_CPU_PIXEL_PAIRS_H_
