// The weights of RoIAlign, on either device.
//
// A bin's samples form a grid, so its weight for a pixel is a weight for the row times one for the column.
// Each axis of each box therefore gets a table, which takes time in step with the box's side and not its
// area.
//
// A table is a list of runs, from left to right. A run is a stretch of adjacent pixels, each with a weight.
// Where a bin's samples are so close that their taps leave no gap, the bin is one run, and a pixel that
// several samples read is read once. Otherwise each sample is a run of its own.
#ifndef CC_OPS_BOXES_TABLES_H_
#define CC_OPS_BOXES_TABLES_H_

#include <cmath>

#include "cc/ops/boxes/boxes.h"

namespace warp_ops {

// How the runs of one axis of one box are laid out.
struct alignas(8) RoiSide {
  int runs_per_bin;  // 0 if the box has no samples.
  int reversed;      // Whether its last bin is leftmost.
};

// A run that has no pixels lies at the end of the image that is nearer to its samples, which keeps the order.
struct alignas(16) RoiRun {
  int first, end, bin;
  int shift;  // From one of its pixels to the place of that pixel's weight.
};

// The samples of a box along one axis. They are placed in float64, so that a long side loses no accuracy.
struct RoiSamples {
  double low, side;
  double count = 0, total = 0;  // In a bin, and in the box.
  bool widened;                 // Whether the legacy alignment has stretched the side to one pixel.

  template <class A>
  WARP_INLINE RoiSamples(const RoiParams& p, const A* box, int axis) {
    // The corners are rounded to A, as in torchvision, since the count of samples jumps with the side.
    A corners[4];
    for (int i = 0; i < 4; ++i) corners[i] = static_cast<A>(box[i] * p.scale) - (p.aligned ? 0.5f : 0);
    const A length = corners[axis + 2] - corners[axis];
    widened = !p.aligned && length < 1;
    low = corners[axis];
    side = widened ? 1 : length;
    if (!IsFinite(corners[2] - corners[0]) || !IsFinite(corners[3] - corners[1]) || p.extent[axis] == 0)
      return;
    const double wanted = p.ratio > 0 ? p.ratio : std::ceil(side / p.bins[axis]);
    // More could not be told apart, and next to none of so many lie in the image.
    if (wanted > 0 && wanted * p.bins[axis] <= 0x1p50) count = wanted;
    total = count * p.bins[axis];
  }

  // Taps leave a gap from two pixels on. The margin is for rounding.
  WARP_INLINE bool HaveGaps() const { return std::fabs(side) > 1.9 * total; }

  // How far along the box the i-th sample from the left is, in samples.
  WARP_INLINE double Progress(double i) const { return side < 0 ? total - i - 0.5 : i + 0.5; }

  // The division comes last, so that a sample that should be on a pixel, or on the border, is exactly there.
  WARP_INLINE double Position(double i) const { return low + side * Progress(i) / total; }

  // How far that sample moves with the box's high end, or else with its low one.
  WARP_INLINE double Slope(double i, bool high) const {
    const double share = widened ? 0 : Progress(i) / total;
    return high ? share : 1 - share;
  }

  // A count of samples from the left that all lie before the image.
  WARP_INLINE double Skipped() const { return side > 0 ? std::floor((-1 - low) * total / side) - 2 : 0; }
};

// The tables of all boxes, which are numbered through all lists.
template <class A>
struct RoiTables {
  RoiParams p;
  int runs_each[2], weights_each[2];
  RoiSide* sides[2];
  RoiRun* runs[2];
  A* weights[2];
  // For the adjoint alone: a bit for each list, each column or row of the images, and each box that reads it.
  int64_t words;
  unsigned long long* marks[2];

  RoiTables(const RoiParams& params, bool adjoint, Scratch& scratch)
      : p(params), words(adjoint ? CeilDiv(p.boxes, 64) : 0) {
    marks[kX] = scratch.Take<unsigned long long>(mark_words());
    marks[kY] = marks[kX] ? marks[kX] + p.lists * p.extent[kX] * words : nullptr;
    for (const int axis : {kX, kY}) {
      runs_each[axis] = p.bins[axis] * Max(p.ratio, 1);
      // Adjacent bins share two pixels at most.
      weights_each[axis] = 2 * runs_each[axis] + (p.ratio > 0 ? 0 : p.extent[axis]);
      sides[axis] = scratch.Take<RoiSide>(p.lists * p.boxes);
      runs[axis] = scratch.Take<RoiRun>(p.lists * p.boxes * runs_each[axis]);
      weights[axis] = scratch.Take<A>(p.lists * p.boxes * weights_each[axis]);
    }
  }

  int64_t mark_words() const { return p.lists * (int64_t{p.extent[kX]} + p.extent[kY]) * words; }

  WARP_INLINE RoiRun* Runs(int axis, int64_t box) const { return runs[axis] + box * runs_each[axis]; }
  WARP_INLINE A* Weights(int axis, int64_t box) const { return weights[axis] + box * weights_each[axis]; }
  WARP_INLINE unsigned long long* Marks(int axis, int64_t list, int pixel) const {
    return marks[axis] + (list * p.extent[axis] + pixel) * words;
  }
};

struct ClearMarks {
  unsigned long long* marks;

  WARP_INLINE void operator()(int64_t i) const { marks[i] = 0; }
};

// Writes the runs of one bin along one axis of one box.
template <class A>
struct WriteRuns {
  RoiTables<A> tables;
  const A* boxes;

  WARP_INLINE void operator()(int64_t i) const {
    const RoiParams& p = tables.p;
    const int both = p.bins[kX] + p.bins[kY], index = static_cast<int>(i % both);
    // The axis is a constant in each call, so that a GPU keeps the arrays that it indexes in registers.
    if (index < p.bins[kX]) return WriteBin<kX>(i / both, index);
    WriteBin<kY>(i / both, index - p.bins[kX]);
  }

  // `place` counts bins from the left.
  template <int kAxis>
  WARP_INLINE void WriteBin(int64_t box, int place) const {
    const RoiParams& p = tables.p;
    const RoiSamples samples(p, boxes + 4 * box, kAxis);
    const RoiSide side{samples.count == 0 ? 0 : samples.HaveGaps() ? p.ratio : 1, samples.side < 0};
    if (place == 0) tables.sides[kAxis][box] = side;
    for (int k = 0; k < side.runs_per_bin; ++k) {
      const double begin = place * samples.count + k, end = begin + samples.count / side.runs_per_bin;
      RoiRun run = WriteWeights<kAxis>(box, samples, begin, end, 2 * (place * Max(p.ratio, 1) + k));
      run.bin = side.reversed ? p.bins[kAxis] - 1 - place : place;
      tables.Runs(kAxis, box)[place * side.runs_per_bin + k] = run;
      for (int pixel = run.first; pixel < run.end && tables.words > 0; ++pixel)
        Mark(tables.Marks(kAxis, box / p.boxes, pixel), box % p.boxes);
    }
  }

  // The run of the samples [begin, end). Its weights start at `slot`; with an adaptive ratio, where the runs
  // differ in length, they start that far past its first pixel.
  template <int kAxis>
  WARP_INLINE RoiRun WriteWeights(int64_t box, const RoiSamples& samples, double begin, double end,
                                  int slot) const {
    const RoiParams& p = tables.p;
    const int extent = p.extent[kAxis], order = p.order[kAxis] + p.order[kAxis + 2];
    A* const weights = tables.Weights(kAxis, box);
    const double each = (order == 0 ? 1 : p.scale) / samples.count;
    RoiRun run{};
    int cell = -1;
    double left = 0, right = 0;  // The weights so far of the pixels `cell` and `cell + 1`.
    for (double i = p.ratio > 0 ? begin : Max(begin, samples.Skipped()); i < end; ++i) {
      const double position = samples.Position(i);
      if (position < -1) continue;
      if (position > extent) {
        if (cell < 0) run.first = run.end = extent;
        break;
      }
      const double clamped = Clamp(position, 0.0, extent - 1.0);
      const int whole = static_cast<int>(clamped);
      if (cell < 0) {
        run.first = cell = whole;
        run.shift = p.ratio > 0 ? slot - whole : slot;
      }
      for (; cell < whole; ++cell) {
        weights[run.shift + cell] = static_cast<A>(left * each);
        left = right;
        right = 0;
      }
      const bool moves = order == 1 && position >= 0 && position < extent - 1;
      const double share = order == 0 ? clamped - whole
                           : moves    ? samples.Slope(i, p.order[kAxis + 2] > 0)
                                      : 0;
      left += (order == 0) - share;
      right += share;
    }
    if (cell < 0) return run;
    run.end = Min(cell + 2, extent);
    weights[run.shift + cell] = static_cast<A>(left * each);
    if (cell + 1 < extent) weights[run.shift + cell + 1] = static_cast<A>(right * each);
    return run;
  }

  WARP_INLINE static void Mark(unsigned long long* words, int64_t bit) {
#ifdef __CUDA_ARCH__
    atomicOr(words + bit / 64, 1ull << bit % 64);
#else
    __atomic_fetch_or(words + bit / 64, 1ull << bit % 64, __ATOMIC_RELAXED);
#endif
  }
};

template <class Device, class A>
Status FillTables(const Device& device, const RoiTables<A>& tables, Input boxes) {
  const RoiParams& p = tables.p;
  WARP_RETURN_IF_ERROR(ForEach(device, tables.mark_words(), ClearMarks{tables.marks[kX]}));
  return ForEach(device, p.lists * p.boxes * (p.bins[kX] + p.bins[kY]),
                 WriteRuns<A>{tables, static_cast<const A*>(boxes)});
}

}  // namespace warp_ops

#endif  // CC_OPS_BOXES_TABLES_H_
