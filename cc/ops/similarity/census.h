// The census distance on either device: what a pair of pixels adds, and the steps around the pairs.
//
// The gradient is gathered. A pair's term is the same from both sides, so each pixel of the padded image sums
// the slopes of its own pairs, weighted by the upstream gradients at both ends. The sum is shared
// among the pixel's channels, near the ends after a last step has added up its copies.
#ifndef CC_OPS_SIMILARITY_CENSUS_H_
#define CC_OPS_SIMILARITY_CENSUS_H_

#include "cc/ops/similarity/states.h"

WARP_BEGIN_DEVICE

// The grey values of a and b. For the gradient, the upstream value follows, which is 0 outside the map.
template <class V, bool kGrad>
using Greys = Fields<V, kGrad ? 3 : 2>;

// What a neighbour adds to a pixel's distance, or to its gradient in the grey value of b.
template <class A, class V, int N>
WARP_LANES V PairTerm(const Fields<V, N>& own, const Fields<V, N>& other) {
  constexpr A kSoftSign = 0.81, kSoftCount = 0.1;
  const V a = other[0] - own[0], b = other[1] - own[1];
  const V by_a = InverseRoot(a * a + kSoftSign), by_b = InverseRoot(b * b + kSoftSign);
  const V e = a * by_a - b * by_b, inverse = Inverse(e * e + kSoftCount);
  if constexpr (N == 2) return e * e * inverse;
  const V both = inverse * by_b;
  return (own[N - 1] + other[N - 1]) * (2 * kSoftSign * kSoftCount) * (e * by_b) * (both * both);
}

// The pixels that a kernel sums pairs for: those of the map, or for the gradient those of the padded image.
template <class A, bool kGrad>
struct CensusField {
  CensusParams p;
  const A *a, *b, *upstream;
  A *sums, *to_b;
  A to_grey[3] = {static_cast<A>(p.to_grey[0]), static_cast<A>(p.to_grey[1]), static_cast<A>(p.to_grey[2])};

  WARP_INLINE int height() const { return p.y.out + (kGrad ? p.y.taps - 1 : 0); }
  WARP_INLINE int width() const { return p.x.out + (kGrad ? p.x.taps - 1 : 0); }

  // A row or a column of the field, which may lie beyond it: its index in the images and in the map, or -1
  // for zeros.
  struct Line {
    int image, map;
  };

  WARP_INLINE Line LineAt(const FilterAxis& axis, int i) const {
    const int centred = i - (kGrad ? axis.taps / 2 : 0);
    return {Fold(centred + axis.taps / 2 - axis.before, axis.in, p.boundary),
            centred >= 0 && centred < axis.out ? centred : -1};
  }

  // What a position holds, as it is loaded. A GPU asks for that well before it turns it to grey.
  struct Colours {
    A of[2][3], upstream;
  };

  WARP_LANES Colours Fetch(int64_t item, Line row, Line column) const {
    Colours colours{};
    const int64_t first =
        item * p.strides.item + (int64_t{row.image} * p.x.in + column.image) * p.strides.pixel;
    WARP_FULL_UNROLL
    for (int c = 0; c < 3; ++c) {
      const bool exists = ((row.image | column.image) >= 0) & (c < p.channels);
      colours.of[0][c] = LoadOrZero(exists, a, first + c * p.strides.channel);
      colours.of[1][c] = LoadOrZero(exists, b, first + c * p.strides.channel);
    }
    if constexpr (kGrad)
      colours.upstream = LoadOrZero((row.map | column.map) >= 0, upstream,
                                    (item * p.y.out + row.map) * p.x.out + column.map);
    return colours;
  }

  WARP_LANES Greys<A, kGrad> ToGrey(const Colours& colours) const {
    // Beyond this the square of a difference overflows, which each device's root takes in its own way.
    constexpr A kMost = sizeof(A) == 4 ? 1e18 : 1e150;
    Greys<A, kGrad> greys;
    WARP_FULL_UNROLL
    for (int i = 0; i < 2; ++i) {
      const A grey =
          to_grey[0] * colours.of[i][0] + to_grey[1] * colours.of[i][1] + to_grey[2] * colours.of[i][2];
      greys[i] = IsFinite(grey) ? Clamp(grey, -kMost, kMost) : grey;
    }
    if constexpr (kGrad) greys[2] = colours.upstream;
    return greys;
  }

  WARP_LANES Greys<A, kGrad> Read(int64_t item, int y, int x) const {
    return ToGrey(Fetch(item, LineAt(p.y, y), LineAt(p.x, x)));
  }

  // Whether the padded image shows pixel i of an axis only once.
  WARP_INLINE static bool IsInner(const FilterAxis& axis, int i) {
    return i > axis.before && i < axis.in - 1 - axis.before;
  }

  // Takes the sum at a position. The gradient's goes straight to the channels of an inner pixel.
  WARP_LANES void Write(int64_t item, int y, int x, A sum) const {
    if (kGrad && IsInner(p.y, y - p.y.before) && IsInner(p.x, x - p.x.before))
      return Share(item, y - p.y.before, x - p.x.before, sum);
    sums[(item * height() + y) * width() + x] = sum;
  }

  WARP_LANES void Share(int64_t item, int64_t y, int x, A sum) const {
    A* const pixel = to_b + item * p.strides.item + (y * p.x.in + x) * p.strides.pixel;
    WARP_FULL_UNROLL
    for (int c = 0; c < 3; ++c) {
      if (c < p.channels) pixel[c * p.strides.channel] = to_grey[c] * sum;
    }
  }
};

// Sums the pairs of each pixel of a field. Each device defines it.
template <class A, bool kGrad>
Status SumPairs(const Device& device, const CensusField<A, kGrad>& field, Scratch& scratch);

// The last step of the gradient, for a pixel that is not inner. Those of the top and the bottom rows are
// counted first.
template <class A>
struct SumCopies {
  CensusField<A, true> field;

  // The outer pixels of an axis, and the i-th of them.
  WARP_INLINE static int Outer(const FilterAxis& axis) { return Min(2 * axis.before + 2, axis.in); }
  WARP_INLINE static int Outer(const FilterAxis& axis, int64_t i) {
    return static_cast<int>(i <= axis.before ? i : axis.in - Outer(axis) + i);
  }

  WARP_INLINE int64_t in_rows() const { return int64_t{Outer(field.p.y)} * field.p.x.in; }
  WARP_INLINE int64_t each() const {
    return in_rows() + int64_t{field.p.y.in - Outer(field.p.y)} * Outer(field.p.x);
  }

  WARP_STEP void operator()(int64_t index) const {
    const CensusParams& p = field.p;
    const int64_t item = index / each(), i = index % each(), rest = i - in_rows();
    const int y = rest < 0 ? Outer(p.y, i / p.x.in) : p.y.before + 1 + static_cast<int>(rest / Outer(p.x)),
              x = rest < 0 ? static_cast<int>(i % p.x.in) : Outer(p.x, rest % Outer(p.x));
    const A* sums = field.sums + (item * field.height() + p.y.before) * field.width() + p.x.before;
    const Copies rows = Unfold(y, p.y.in, p.boundary, -p.y.before, p.y.in + p.y.before);
    const Copies columns = Unfold(x, p.x.in, p.boundary, -p.x.before, p.x.in + p.x.before);
    A total = 0;
    for (int64_t k = 0; k < rows.size(); ++k) {
      A sum = 0;
      for (int64_t j = 0; j < columns.size(); ++j) sum += sums[rows[k] * field.width() + columns[j]];
      total += sum;
    }
    field.Share(item, y, x, total);
  }
};

template <class A>
Status CensusAs(const Device& device, const CensusParams& p, const CensusTensors& t, Scratch& scratch) {
  const CensusField<A, false> field{p,       static_cast<const A*>(t.a), static_cast<const A*>(t.b),
                                    nullptr, static_cast<A*>(t.map),     nullptr};
  return SumPairs(device, field, scratch);
}

template <class A>
Status CensusGradAs(const Device& device, const CensusParams& p, const CensusGradTensors& t,
                    Scratch& scratch) {
  CensusField<A, true> field{
      p,       static_cast<const A*>(t.a), static_cast<const A*>(t.b), static_cast<const A*>(t.upstream),
      nullptr, static_cast<A*>(t.to_b)};
  field.sums = scratch.Take<A>(p.batch * field.height() * field.width());
  WARP_RETURN_IF_ERROR(SumPairs(device, field, scratch));
  if (scratch.measuring()) return {};
  const SumCopies<A> outer{field};
  return ForEachLong(device, p.batch * outer.each(), p.y.taps, outer);
}

WARP_END_DEVICE

#endif  // CC_OPS_SIMILARITY_CENSUS_H_
