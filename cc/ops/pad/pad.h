// Padding and its adjoint, on a tensor whose unpadded axes are merged.
#ifndef CC_OPS_PAD_PAD_H_
#define CC_OPS_PAD_PAD_H_

#include "cc/common/boundary.h"
#include "cc/common/dtype.h"
#include "cc/common/functor.h"

namespace warp_ops {

// Eight for callers, and room for the axes that vectorisation adds.
inline constexpr int kMaxPadRank = 12;

// The most terms that the adjoint adds one after another in float32.
inline constexpr int kMostFloatCopies = 128;

struct PadAxis {
  int64_t size, before, padded;
  // The indices [single_begin, single_end) appear in the padded axis once, in place.
  int64_t single_begin, single_end;

  static PadAxis Of(int64_t size, int64_t before, int64_t after, Boundary boundary) {
    // How many indices at an end have copies: those that the padding there shows.
    const auto copied = [&](int64_t near, int64_t far) -> int64_t {
      if (boundary == Boundary::kWrap) return far;
      if (boundary == Boundary::kConstant || near <= 0) return 0;
      return boundary == Boundary::kEdge ? 1 : near + (boundary == Boundary::kReflect);
    };
    const int64_t begin = Clamp<int64_t>(Max(copied(before, after), -before), 0, size);
    const int64_t end = Clamp<int64_t>(size - Max(copied(after, before), -after), begin, size);
    return {size, before, size + before + after, begin, end};
  }

  WARP_INLINE bool Single(int64_t index) const { return index >= single_begin && index < single_end; }

  // The index that padded position o shows, or -1 for the constant.
  WARP_INLINE int64_t Source(int64_t o, Boundary boundary) const { return Fold(o - before, size, boundary); }

  // The padded positions that show an index.
  WARP_INLINE Copies Targets(int64_t index, Boundary boundary) const {
    if (Single(index)) return {{index + before, 0}, {1, 0}, 1};
    Copies copies = Unfold(index, size, boundary, -before, padded - before);
    copies.first[0] += before;
    copies.first[1] += before;
    return copies;
  }

  // A bound on how many positions show one index.
  int64_t MostCopies(Boundary boundary) const {
    if (boundary == Boundary::kConstant) return 1;
    if (boundary == Boundary::kEdge)
      return Max(Targets(0, boundary).size(), Targets(size - 1, boundary).size());
    return CeilDiv(padded, Period(size, boundary)) * (boundary == Boundary::kWrap ? 1 : 2);
  }
};

// The tensor is [axis[0], ..., axis[rank - 1], inner], with rank at least 1. A
// "row" is the last axis with its inner elements.
struct PadParams {
  DType dtype;
  Boundary boundary;
  int rank;
  PadAxis axis[kMaxPadRank];
  int64_t inner;

  WARP_INLINE const PadAxis& last() const { return axis[rank - 1]; }

  int64_t Rows(bool padded) const {
    int64_t rows = 1;
    for (int i = 0; i + 1 < rank; ++i) rows *= padded ? axis[i].padded : axis[i].size;
    return rows;
  }

  // A bound on how many padded rows show one row.
  int64_t MostCopiesOfRow() const {
    int64_t copies = 1;
    for (int i = 0; i + 1 < rank; ++i) copies *= axis[i].MostCopies(boundary);
    return copies;
  }
};

// Calls visit(position) with the flat position, in pixels of the padded tensor,
// of each copy of the pixel at `index`, always in the same order.
template <class Visit>
WARP_INLINE void ForEachCopy(const PadParams& p, const int64_t* index, Visit&& visit) {
  for (int64_t copy = 0, copies = 1; copy < copies; ++copy) {
    int64_t position = 0, digits = copy;
    copies = 1;
    for (int i = 0; i < p.rank; ++i) {
      const Copies targets = p.axis[i].Targets(index[i], p.boundary);
      const int64_t count = targets.size();
      if (count == 0) return;
      const int64_t rest = count == 1 ? digits : count == 2 ? digits >> 1 : digits / count;
      position = position * p.axis[i].padded + targets[digits - rest * count];
      digits = rest;
      copies *= count;
    }
    visit(position);
  }
}

struct PadTensors {
  Input x, constant;  // Only the constant boundary reads the latter.
  Output padded;
};

struct PadAdjointTensors {
  Input padded;
  Output x;
};

// Copies elements of any type; negative widths crop.
template <class Device>
struct PadFunctor {
  Status operator()(const Device&, const PadParams&, const PadTensors&, Scratch&) const;
};

// Sums the copies of each element.
template <class Device>
struct PadAdjointFunctor {
  Status operator()(const Device&, const PadParams&, const PadAdjointTensors&, Scratch&) const;
};

}  // namespace warp_ops

#endif  // CC_OPS_PAD_PAD_H_
