// The census distance on either device: what a pair of pixels adds, and the steps around the pairs.
//
// The gradient is gathered. A pair's term is the same from both sides, so each pixel of the padded image sums
// the slopes of its own pairs, weighted by the upstream gradients at both ends. A last step adds up the
// copies of each pixel and shares the result among the channels.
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
  A* sums;

  WARP_INLINE int height() const { return p.y.out + (kGrad ? p.y.taps - 1 : 0); }
  WARP_INLINE int width() const { return p.x.out + (kGrad ? p.x.taps - 1 : 0); }

  // From a position in the field to that in the image.
  WARP_INLINE static int Shift(const FilterAxis& axis) { return (kGrad ? 0 : axis.taps / 2) - axis.before; }

  // The values at a position of the field, which may lie beyond it.
  WARP_LANES Greys<A, kGrad> Read(int64_t item, int y, int x) const {
    Greys<A, kGrad> greys{};
    const int row = Fold(y + Shift(p.y), p.y.in, p.boundary),
              column = Fold(x + Shift(p.x), p.x.in, p.boundary);
    if ((row | column) >= 0) {
      const int64_t first = item * p.strides.item + (int64_t{row} * p.x.in + column) * p.strides.pixel;
      WARP_FULL_UNROLL
      for (int c = 0; c < 3; ++c) {
        if (c >= p.channels) break;
        greys[0] += static_cast<A>(p.to_grey[c]) * LoadLanes<1>(a + first + c * p.strides.channel);
        greys[1] += static_cast<A>(p.to_grey[c]) * LoadLanes<1>(b + first + c * p.strides.channel);
      }
    }
    // Beyond this the square of a difference overflows, which each device's root takes in its own way.
    constexpr A kMost = sizeof(A) == 4 ? 1e18 : 1e150;
    for (int i = 0; i < 2; ++i) greys[i] = IsFinite(greys[i]) ? Clamp(greys[i], -kMost, kMost) : greys[i];
    if constexpr (kGrad) {
      y -= p.y.taps / 2, x -= p.x.taps / 2;
      if (y >= 0 && y < p.y.out && x >= 0 && x < p.x.out)
        greys[2] = LoadLanes<1>(upstream + (item * p.y.out + y) * p.x.out + x);
    }
    return greys;
  }
};

// Sums the pairs of each pixel of a field. Each device defines it.
template <class A, bool kGrad>
Status SumPairs(const Device& device, const CensusField<A, kGrad>& field, Scratch& scratch);

// The last step of the gradient, for a piece of a row.
template <class A>
struct ShareAmongChannels {
  CensusField<A, true> field;
  A* to_b;

  WARP_INLINE int pieces() const { return static_cast<int>(CeilDiv(field.p.x.in, kCensusStep)); }

  WARP_STEP void operator()(int64_t step, int lane, int lanes) const {
    const CensusParams& p = field.p;
    const int64_t row = step / pieces(), item = row / p.y.in, y = row - item * p.y.in;
    const int first = static_cast<int>(step - row * pieces()) * kCensusStep;
    const A* sums = field.sums + (item * field.height() + p.y.before) * field.width() + p.x.before;
    const auto plain = [](const FilterAxis& axis, int64_t i) {
      return i > axis.before && i < axis.in - 1 - axis.before;
    };
    for (int x = first + lane; x < Min(first + kCensusStep, p.x.in); x += lanes) {
      const A sum = plain(p.y, y) && plain(p.x, x) ? sums[y * field.width() + x] : SumCopies(sums, y, x);
      WARP_FULL_UNROLL
      for (int c = 0; c < 3; ++c) {
        if (c >= p.channels) break;
        to_b[item * p.strides.item + (y * p.x.in + x) * p.strides.pixel + c * p.strides.channel] =
            static_cast<A>(p.to_grey[c]) * sum;
      }
    }
  }

  WARP_STEP A SumCopies(const A* sums, int64_t y, int64_t x) const {
    const CensusParams& p = field.p;
    const Copies rows = Unfold(y, p.y.in, p.boundary, -p.y.before, p.y.in + p.y.before);
    const Copies columns = Unfold(x, p.x.in, p.boundary, -p.x.before, p.x.in + p.x.before);
    A total = 0;
    for (int64_t i = 0; i < rows.size(); ++i) {
      A sum = 0;
      for (int64_t j = 0; j < columns.size(); ++j) sum += sums[rows[i] * field.width() + columns[j]];
      total += sum;
    }
    return total;
  }
};

template <class A>
Status CensusAs(const Device& device, const CensusParams& p, const CensusTensors& t, Scratch& scratch) {
  const CensusField<A, false> field{p, static_cast<const A*>(t.a), static_cast<const A*>(t.b), nullptr,
                                    static_cast<A*>(t.map)};
  return SumPairs(device, field, scratch);
}

template <class A>
Status CensusGradAs(const Device& device, const CensusParams& p, const CensusGradTensors& t,
                    Scratch& scratch) {
  CensusField<A, true> field{p, static_cast<const A*>(t.a), static_cast<const A*>(t.b),
                             static_cast<const A*>(t.upstream), nullptr};
  field.sums = scratch.Take<A>(p.batch * field.height() * field.width());
  WARP_RETURN_IF_ERROR(SumPairs(device, field, scratch));
  if (scratch.measuring()) return {};
  const ShareAmongChannels<A> share{field, static_cast<A*>(t.to_b)};
  return ForEachRow(device, p.batch * p.y.in * share.pieces(), Min(p.x.in, kCensusStep), share);
}

WARP_END_DEVICE

#endif  // CC_OPS_SIMILARITY_CENSUS_H_
