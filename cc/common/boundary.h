// What lies beyond the ends of an axis, for sampling and padding alike.
#ifndef CC_COMMON_BOUNDARY_H_
#define CC_COMMON_BOUNDARY_H_

#include "cc/common/base.h"

namespace warp_ops {

enum class Boundary { kConstant, kEdge, kReflect, kSymmetric, kWrap };

// The distance after which reflect, symmetric or wrap padding repeats.
template <class I>
WARP_INLINE I Period(I size, Boundary boundary) {
  if (boundary == Boundary::kWrap) return size;
  return boundary == Boundary::kSymmetric ? 2 * size : Max<I>(2 * size - 2, 1);
}

template <class I>
WARP_INLINE I Modulo(I i, I period) {
  if (i < 0) i += period;
  if (i >= 0 && i < period) return i;
  i %= period;
  return i < 0 ? i + period : i;
}

// The other place within a period where a mirrored axis shows index i.
template <class I>
WARP_INLINE I Mirror(I i, I period, Boundary boundary) {
  return period - i - (boundary == Boundary::kSymmetric);
}

template <class I>
WARP_OUTLINE I FoldPeriodic(I i, I size, Boundary boundary) {
  const I period = Period(size, boundary);
  i = Modulo(i, period);
  return i < size ? i : Mirror(i, period, boundary);
}

// The index in [0, size) that position i of the endlessly padded axis shows,
// or -1 for the constant.
template <class I>
WARP_INLINE I Fold(I i, I size, Boundary boundary) {
  if (i >= 0 && i < size) return i;
  if (boundary == Boundary::kConstant) return -1;
  if (boundary == Boundary::kEdge) return i < 0 ? 0 : size - 1;
  return FoldPeriodic(i, size, boundary);
}

// The inverse of Fold: the positions in [low, high) that show one index. They
// form at most two runs with the same step.
struct Copies {
  int64_t first[2], count[2], step;

  WARP_INLINE int64_t size() const { return count[0] + count[1]; }
  WARP_INLINE int64_t operator[](int64_t k) const {
    return k < count[0] ? first[0] + k * step : first[1] + (k - count[0]) * step;
  }
};

WARP_INLINE Copies Unfold(int64_t index, int64_t size, Boundary boundary, int64_t low, int64_t high) {
  if (boundary == Boundary::kConstant || boundary == Boundary::kEdge) {
    const bool edge = boundary == Boundary::kEdge;
    const int64_t begin = edge && index == 0 ? low : Max(index, low);
    const int64_t end = edge && index == size - 1 ? high : Min(index + 1, high);
    return {{begin, 0}, {Max<int64_t>(end - begin, 0), 0}, 1};
  }
  Copies copies{{0, 0}, {0, 0}, Period(size, boundary)};
  const int64_t mirror = Mirror(index, copies.step, boundary);
  const bool mirrored = boundary != Boundary::kWrap && mirror != index && mirror != copies.step;
  WARP_UNROLL
  for (int run = 0; run < 2; ++run) {
    if (run == 1 && !mirrored) break;
    copies.first[run] = low + Modulo((run ? mirror : index) - low, copies.step);
    const int64_t room = high - copies.first[run];
    copies.count[run] = room <= copies.step ? room > 0 : CeilDiv(room, copies.step);
  }
  return copies;
}

}  // namespace warp_ops

#endif  // CC_COMMON_BOUNDARY_H_
