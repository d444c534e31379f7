// What a separable filter carries from one axis to the next, and how windows along one axis are summed.
//
// A kind of state says how to take a weighted mean of its elements, in four steps:
//
//   term = Term(element, pivot)   The pivot is any element that lies in the window.
//   sum = Start(own)              `own` is the element at the output's own position.
//   Add(sum, weight, term)        A sum is itself a term, so sums can be merged.
//   state = Finish(sum, pivot)    The weights must have added up to 1.
#ifndef CC_OPS_SIMILARITY_STATES_H_
#define CC_OPS_SIMILARITY_STATES_H_

#include "cc/ops/similarity/lanes.h"

WARP_BEGIN_DEVICE

template <class V, int N>
struct Fields {
  V at[N];

  WARP_LANES V& operator[](int i) { return at[i]; }
  WARP_LANES const V& operator[](int i) const { return at[i]; }
};

// The first N fields are added as they are.
template <int N>
struct LinearSums {
  template <class In>
  WARP_LANES static auto Start(const In& own) {
    return Fields<std::decay_t<decltype(own[0])>, N>{};
  }

  template <class V, class A>
  WARP_LANES static void Add(Fields<V, N>& sum, A weight, const Fields<V, N>& term) {
    WARP_FULL_UNROLL
    for (int i = 0; i < N; ++i) sum[i] += weight * term[i];
  }
};

// A state that needs no pivot.
struct Unpivoted {
  template <class State>
  WARP_LANES static State Term(const State& element, const State&) {
    return element;
  }

  template <class State>
  WARP_LANES static State Finish(const State& sum, const State&) {
    return sum;
  }
};

// Blur's state is the value.
struct Mean : LinearSums<1>, Unpivoted {
  static constexpr int kFields = 1;
  static constexpr int kScaled = 1;  // The leading fields that a factor multiplies, if there is an adjoint.
  static constexpr bool kOnlyBoxes = false;
};

// The means, variances and covariance of two images a and b.
//
// E[x^2] - E[x]^2 loses every digit where an image is bright and nearly flat, so all sums are of differences
// from the pivot. A mean that was rounded to the images' precision would lose them too, so it is kept as two
// numbers: the rounded mean, and what rounding left over. The fields are:
//
//   0, 1   the rounded means of a and b; at first the pixels, which are then the only fields
//   2, 3   the remainders
//   4      the covariance
//   5, 6   the variances of a and b; or if they are pooled, their sum in field 5
template <bool kPooled, bool kBoxes>
struct Moments : LinearSums<kPooled ? 4 : 5> {
  static constexpr int kFields = kPooled ? 6 : 7;
  static constexpr int kScaled = 0;
  static constexpr bool kOnlyBoxes = kBoxes;

  template <class V, int N>
  WARP_LANES static Fields<V, kFields - 2> Term(const Fields<V, N>& element, const Fields<V, N>& pivot) {
    V a = element[0] - pivot[0], b = element[1] - pivot[1];
    if constexpr (N == 2) {
      if constexpr (kPooled) return {a, b, a * b, a * a + b * b};
      if constexpr (!kPooled) return {a, b, a * b, a * a, b * b};
    } else {
      a += element[2], b += element[3];
      if constexpr (kPooled) return {a, b, element[4] + a * b, element[5] + a * a + b * b};
      if constexpr (!kPooled) return {a, b, element[4] + a * b, element[5] + a * a, element[6] + b * b};
    }
    __builtin_unreachable();
  }

  template <class V, int N>
  WARP_LANES static Fields<V, kFields> Finish(const Fields<V, kFields - 2>& sum, const Fields<V, N>& pivot) {
    const V a = sum[0], b = sum[1], mean_a = pivot[0] + a, mean_b = pivot[1] + b;
    Fields<V, kFields> state{mean_a, mean_b, a - (mean_a - pivot[0]), b - (mean_b - pivot[1]),
                             sum[2] - a * b};
    state[5] = sum[3] - a * a;
    if constexpr (kPooled) state[5] -= b * b;
    if constexpr (!kPooled) state[6] = sum[4] - b * b;
    return state;
  }
};

// The gradient of one window's measure in a pixel (a, b) of that window is the pixel's weight times a linear
// function of the pixel. So the whole gradient is the adjoint filter of those functions. Each is kept as its
// value at the pixel where it now stands, and its two slopes, so that nothing large cancels:
//
//   0      the value, which after the last axis is the gradient
//   1, 2   the slopes in a and b
//   3, 4   the pixel
struct Slopes : Unpivoted {
  static constexpr int kFields = 5;
  static constexpr int kScaled = 3;
  static constexpr bool kOnlyBoxes = false;

  template <class V>
  WARP_LANES static Fields<V, 5> Start(const Fields<V, 5>& own) {
    return {V{}, V{}, V{}, own[3], own[4]};
  }

  template <class V, class A>
  WARP_LANES static void Add(Fields<V, 5>& sum, A weight, const Fields<V, 5>& term) {
    sum[0] += weight * (term[0] + term[1] * (sum[3] - term[3]) + term[2] * (sum[4] - term[4]));
    sum[1] += weight * term[1];
    sum[2] += weight * term[2];
  }
};

template <class Kind, class State, class A>
WARP_LANES State Scaled(State state, A factor) {
  WARP_FULL_UNROLL
  for (int i = 0; i < Kind::kScaled; ++i) state[i] *= factor;
  return state;
}

// How much pixel i of an axis of `size` counts as an input; as an output it counts the inverse.
WARP_INLINE float EndFactor(const Filter& f, int axis, int i, int size) {
  return f.ends == Ends::kMirrored && f.axis[axis].taps > 1 && (i == 0 || i == size - 1) ? 2 : 1;
}

// The weights of one axis.
template <class A>
struct Weights {
  const A* first;  // Null for a box.
  int step;
  A uniform;

  WARP_INLINE Weights(const Filter& f, int axis, const A* all)
      : first(nullptr), step(f.reversed ? -1 : 1), uniform(A{1} / f.axis[axis].taps) {
    const FilterAxis& a = f.axis[axis];
    if (!f.box && a.taps > 1) first = all + a.first_weight + (f.reversed ? a.taps - 1 : 0);
  }

  WARP_INLINE A operator[](int k) const { return first ? first[k * step] : uniform; }
};

// The window over at(0) to at(taps - 1). A long one is summed in pieces, which keeps its accuracy.
template <class Kind, class W, class At>
WARP_LANES auto SumWindow(int taps, const W& weights, const At& at) {
  const auto own = at(taps / 2);
  auto total = Kind::Start(own);
  for (int first = 0; first < taps; first += kTapsInPiece) {
    auto piece = Kind::Start(own);
    const int end = Min(first + kTapsInPiece, taps);
    for (int k = first; k < end; ++k) Kind::Add(piece, weights[k], Kind::Term(at(k), own));
    if (first == 0) {
      total = piece;
    } else {
      Kind::Add(total, 1.0f, piece);
    }
  }
  return Kind::Finish(total, own);
}

// A run of R adjacent windows, over at(0) to at(taps + R - 2). They read each element once and share one
// pivot, which needs taps >= R, or R - 1 for a state that has no pivot. kTaps is `taps`, if that is known
// when compiling, and else 0.
template <class Kind, int kTaps, int R, class W, class At, class State>
WARP_LANES void SumRun(int taps, const W& weights, const At& at, State (&results)[R]) {
  if (kTaps > 0) taps = kTaps;
  const auto pivot = at((taps + R - 2) / 2);
  const auto term = [&](int j) WARP_LAMBDA { return Kind::Term(at(j), pivot); };
  // Calls f(j) for the elements that lie in all R windows.
  const auto for_common = [&](const auto& f) WARP_LAMBDA {
    if constexpr (kTaps > 0) {
      WARP_FULL_UNROLL
      for (int j = R - 1; j < kTaps; ++j) f(j);
    } else {
      for (int j = R - 1; j < taps; ++j) f(j);
    }
  };
  decltype(term(0)) sums[R];
  WARP_FULL_UNROLL
  for (int r = 0; r < R; ++r) sums[r] = Kind::Start(at(r + taps / 2));

  if constexpr (Kind::kOnlyBoxes) {
    // Each window is the common part, plus a running sum to its left and one to its right.
    const auto weight = weights[0];
    auto right = sums[0];
    for_common([&](int j) WARP_LAMBDA { Kind::Add(sums[R - 1], weight, term(j)); });
    WARP_FULL_UNROLL
    for (int r = R - 2; r >= 0; --r) Kind::Add(sums[r] = sums[r + 1], weight, term(r));
    WARP_FULL_UNROLL
    for (int r = 1; r < R; ++r) {
      Kind::Add(right, weight, term(taps - 1 + r));
      Kind::Add(sums[r], 1.0f, right);
    }
  } else {
    const auto add = [&](int j, int first, int last) WARP_LAMBDA {
      const auto t = term(j);
      WARP_FULL_UNROLL
      for (int r = 0; r < R; ++r) {
        if (r >= first && r <= last) Kind::Add(sums[r], weights[j - r], t);
      }
    };
    WARP_FULL_UNROLL
    for (int j = 0; j < R - 1; ++j) add(j, 0, j);
    for_common([&](int j) WARP_LAMBDA { add(j, 0, R - 1); });
    WARP_FULL_UNROLL
    for (int r = 1; r < R; ++r) add(taps - 1 + r, r, R - 1);
  }
  WARP_FULL_UNROLL
  for (int r = 0; r < R; ++r) results[r] = Kind::Finish(sums[r], pivot);
}

// An output at an end that is Ends::kHeld. inward(d) is the element d pixels from that end, which weighs as
// much as all taps from d on. Those past `reach` lie beyond the other end, and together weigh `rest`.
template <class Kind, class W, class Inward, class A>
WARP_LANES auto SumHeldEnd(int radius, int reach, A rest, const W& weights, const Inward& inward) {
  const auto own = inward(0);
  auto sum = Kind::Start(own);
  for (int d = reach; d >= 0; --d) Kind::Add(sum, rest += weights[radius + d], Kind::Term(inward(d), own));
  return Kind::Finish(sum, own);
}

// SumRun for the outputs of an axis from `first` on, of which some may be its ends.
template <class Kind, int kTaps, int R, class W, class At, class State>
WARP_LANES void FilterRun(Ends ends, const FilterAxis& axis, int first, const W& weights, const At& at,
                          State (&results)[R]) {
  SumRun<Kind, kTaps>(axis.taps, weights, at, results);
  if constexpr (Kind::kScaled > 0) {
    if (ends != Ends::kHeld) return;
    const int radius = axis.taps / 2;
    for (int step = 1; step >= -1; step -= 2) {
      const int end = (step > 0 ? 0 : axis.out - 1) - first;
      if (end < 0 || end >= R) continue;
      const State held = SumHeldEnd<Kind>(radius, radius, weights[0] * 0, weights,
                                          [&](int d) WARP_LAMBDA { return at(end + radius + step * d); });
      WARP_FULL_UNROLL
      for (int r = 0; r < R; ++r) {
        if (r == end) results[r] = held;
      }
    }
  }
}

// Where an element of a source or a sink lies.
struct Place {
  int64_t offset;
  int64_t cropped = 0;  // Its offset once the axes are cropped, if it is then kept.
  bool kept = true;

  WARP_INLINE Place operator+(int64_t step) const { return {offset + step, cropped + step, kept}; }
};

// The places along axis 0 of a filter's inputs or outputs, whose axes have the given `size`. Offsets within
// an item have the integer type I.
template <class I, int FilterAxis::* size>
class Column {
 public:
  WARP_INLINE Column(const Filter& f, int64_t item, int y, int x, I channel)
      : axis_(f.axis[0]), kept_(Kept(f.axis[1], y) && Kept(f.axis[2], x)) {
    const I channels = static_cast<I>(f.channels);
    WARP_UNROLL
    for (int cropped = 0; cropped < 2; ++cropped) {
      const int front = cropped * axis_.crop, top = cropped * f.axis[1].crop, left = cropped * f.axis[2].crop;
      const I row = (f.axis[2].*size - 2 * left) * channels;
      plane_[cropped] = (f.axis[1].*size - 2 * top) * row;
      start_[cropped] = item * ((axis_.*size - 2 * front) * plane_[cropped]) +
                        ((y - top) * row + (x - left) * channels + channel - front * plane_[cropped]);
    }
  }

  WARP_INLINE Place operator[](int z) const {
    return {start_[0] + int64_t{z} * plane_[0], start_[1] + int64_t{z} * plane_[1], kept_ && Kept(axis_, z)};
  }

 private:
  WARP_INLINE static bool Kept(const FilterAxis& a, int i) { return i >= a.crop && i < a.*size - a.crop; }

  const FilterAxis& axis_;
  bool kept_;
  I plane_[2];
  int64_t start_[2];
};

using InputColumn = Column<int64_t, &FilterAxis::in>;
using OutputColumn = Column<int64_t, &FilterAxis::out>;

// A tensor for each of the first N fields of a state. It is a filter's source, or its sink if T is not const.
template <class T, int N>
struct Planes {
  using Element = std::remove_const_t<T>;
  static constexpr int kFields = N;

  T* at[N];

  template <int kLanes>
  WARP_LANES auto Read(const Place& place) const {
    Fields<Vec<Acc<Element>, kLanes>, N> fields;
    WARP_FULL_UNROLL
    for (int i = 0; i < N; ++i) fields[i] = LoadLanes<kLanes>(at[i] + place.offset);
    return fields;
  }

  // A sink may read something of its own for each output, and gets it back to write with.
  template <int kLanes>
  WARP_LANES int Fetch(const Place&) const {
    return 0;
  }

  template <int kLanes, class State>
  WARP_LANES void Write(const Place& place, const State& state, int = 0) const {
    WARP_FULL_UNROLL
    for (int i = 0; i < N; ++i) StoreLanes<kLanes>(at[i] + place.offset, state[i]);
  }
};

// The source of a measure's gradient: each window's Slopes, times its upstream gradient.
template <class A>
struct WeightedSlopes {
  static constexpr int kFields = Slopes::kFields;

  Planes<const A, kFields> slopes;
  const A* upstream;

  template <int kLanes>
  WARP_LANES auto Read(const Place& place) const {
    const auto weight = place.kept ? LoadLanes<kLanes>(upstream + place.cropped) : Vec<A, kLanes>{};
    return Scaled<Slopes>(slopes.template Read<kLanes>(place), weight);
  }
};

WARP_END_DEVICE

#endif  // CC_OPS_SIMILARITY_STATES_H_
