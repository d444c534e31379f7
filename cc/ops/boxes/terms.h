// The terms of each sum, read from the tables, on either device.
//
// Both ops gather: each row of channels in the result is a weighted sum of rows of the source, in a fixed
// order. So neither needs atomics on floats, and both give the same bits on every run.
//
// A row of the result is found from four indices, whose sizes `Sizes` gives: the batch element, the box (0
// for a pixel), y and x. `ForEachTerm` calls `add(weight, row of the source)` until that returns false, and
// returns whether it came to the end.
#ifndef CC_OPS_BOXES_TERMS_H_
#define CC_OPS_BOXES_TERMS_H_

#include <array>

#include "cc/ops/boxes/tables.h"

namespace warp_ops {

// A float32 sum takes at most this many terms, which keeps its error under 4e-6. Longer ones are float64.
inline constexpr int kShortRoiSum = 256;

struct RoiRow {
  int64_t item, box;
  int y, x;
};

// The pixels that a bin reads.
template <class A>
struct PixelsOfBin {
  static constexpr bool kAdjoint = false;
  RoiTables<A> tables;

  static std::array<int64_t, 4> Sizes(const RoiParams& p) {
    return {p.batch, p.boxes, p.bins[kY], p.bins[kX]};
  }

  template <class Add>
  WARP_INLINE bool ForEachTerm(const RoiRow& at, const Add& add) const {
    const RoiParams& p = tables.p;
    const int64_t box = (p.lists == 1 ? 0 : at.item * p.boxes) + at.box;
    const RoiSide down = tables.sides[kY][box], across = tables.sides[kX][box];
    const RoiRun* rows = tables.Runs(kY, box) + FirstRun(down, p.bins[kY], at.y);
    const RoiRun* columns = tables.Runs(kX, box) + FirstRun(across, p.bins[kX], at.x);
    const A *y_weights = tables.Weights(kY, box), *x_weights = tables.Weights(kX, box);
    for (int i = 0; i < down.runs_per_bin; ++i) {
      const RoiRun row = rows[i];
      for (int y = row.first; y < row.end; ++y) {
        const A weight = y_weights[row.shift + y];
        const int64_t start = (at.item * p.extent[kY] + y) * p.extent[kX];
        for (int j = 0; j < across.runs_per_bin; ++j) {
          const RoiRun column = columns[j];
          for (int x = column.first; x < column.end; ++x) {
            if (!add(weight * x_weights[column.shift + x], start + x)) return false;
          }
        }
      }
    }
    return true;
  }

  WARP_INLINE static int FirstRun(RoiSide side, int bins, int bin) {
    return (side.reversed ? bins - 1 - bin : bin) * side.runs_per_bin;
  }
};

// The bins that read a pixel. They are of the boxes that have marked both its row and its column.
template <class A>
struct BinsOfPixel {
  static constexpr bool kAdjoint = true;
  RoiTables<A> tables;

  static std::array<int64_t, 4> Sizes(const RoiParams& p) { return {p.batch, 1, p.extent[kY], p.extent[kX]}; }

  template <class Add>
  WARP_INLINE bool ForEachTerm(const RoiRow& at, const Add& add) const {
    const int64_t list = tables.p.lists == 1 ? 0 : at.item;
    const unsigned long long *in_row = tables.Marks(kY, list, at.y),
                             *in_column = tables.Marks(kX, list, at.x);
    for (int64_t word = 0; word < tables.words; ++word) {
      for (unsigned long long bits = in_row[word] & in_column[word]; bits; bits &= bits - 1) {
        if (!ForEachTermOfBox(at, list, 64 * word + LowestBit(bits), add)) return false;
      }
    }
    return true;
  }

  template <class Add>
  WARP_INLINE bool ForEachTermOfBox(const RoiRow& at, int64_t list, int64_t listed, const Add& add) const {
    const RoiParams& p = tables.p;
    const int64_t box = list * p.boxes + listed;
    const RoiRun *rows = tables.Runs(kY, box), *columns = tables.Runs(kX, box);
    const int row_count = p.bins[kY] * tables.sides[kY][box].runs_per_bin,
              column_count = p.bins[kX] * tables.sides[kX][box].runs_per_bin,
              first_column = FirstEndingAfter(at.x, columns, column_count);
    const A *y_weights = tables.Weights(kY, box), *x_weights = tables.Weights(kX, box);
    for (int i = FirstEndingAfter(at.y, rows, row_count); i < row_count; ++i) {
      const RoiRun row = rows[i];
      if (row.first > at.y) break;
      const A weight = y_weights[row.shift + at.y];
      const int64_t start = ((at.item * p.boxes + listed) * p.bins[kY] + row.bin) * p.bins[kX];
      for (int j = first_column; j < column_count; ++j) {
        const RoiRun column = columns[j];
        if (column.first > at.x) break;
        if (!add(weight * x_weights[column.shift + at.x], start + column.bin)) return false;
      }
    }
    return true;
  }

  // A binary search. The box has marked the pixel, so there is such a run.
  WARP_INLINE static int FirstEndingAfter(int pixel, const RoiRun* runs, int count) {
    int first = 0;
    for (; count > 1; count -= count / 2) first += runs[first + count / 2 - 1].end <= pixel ? count / 2 : 0;
    return first;
  }

  WARP_INLINE static int LowestBit(unsigned long long bits) {
#ifdef __CUDA_ARCH__
    return __ffsll(static_cast<long long>(bits)) - 1;
#else
    return __builtin_ctzll(bits);
#endif
  }
};

}  // namespace warp_ops

#endif  // CC_OPS_BOXES_TERMS_H_
