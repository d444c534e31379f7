// The shape of the GPU's tiles for a separable filter; tiles.cuh has the kernel.
//
// The filtered axes are called first, middle and last. An image has no middle axis, and a signal only a
// first. Shared memory holds the states after the first axis, with the border that the other two need:
//
//   [extent of the first][extent of the middle + its border][pitch]
//
// where a row of `pitch` states holds the last axis and its border, with the tile's channels.
#ifndef CC_OPS_SIMILARITY_CUDA_TILING_CUH_
#define CC_OPS_SIMILARITY_CUDA_TILING_CUH_

#include "cc/ops/similarity/lanes.h"

namespace warp_ops::cuda {

// The number of axes from the first that is filtered. The planner leaves those before it with one pixel.
inline int RankOf(const Filter& f) { return f.axis[0].taps > 1 ? 3 : f.axis[1].taps > 1 ? 2 : 1; }

// The filter with its axes in the order first, middle, last.
inline Filter FirstAxisFirst(Filter f) {
  std::swap(f.axis[0], f.axis[3 - RankOf(f)]);
  return f;
}

// Where a thread's part of shared memory starts. An index runs through `inner` adjacent states, then the
// tile's rows on each of two axes, and slowest of all through the runs along the axis that is filtered.
struct Lines {
  Divider inner, rows, planes;
  int stride, count;  // The step along the filtered axis, and the number of runs in the tile.
};

struct Tiles {
  int extent[3], channels, height, pitch;
  Divider counts[4];  // Of tiles along each axis, and the channels.
  Divider by_channels, read_row, read_rows, written_row, written_rows;
  Lines lines[2];  // For the middle axis and the last.

  int64_t Blocks(const Filter& f) const {
    return f.items * counts[0].divisor() * counts[1].divisor() * counts[2].divisor() * counts[3].divisor();
  }
  int states() const { return extent[0] * height * pitch; }
};

// Finds the tile that costs least, among those of at most `capacity` states.
class TileSearch {
 public:
  TileSearch(const Filter& f, int run, int capacity) : f_(f), run_(run), capacity_(capacity) {
    // Chunks of 8 floats fill the sectors that they read. Smaller ones leave more room for the border.
    const bool signal = f.axis[2].taps == 1;
    for (int64_t most = signal ? 128 : 16; most >= 1; most = signal ? 0 : most / 2) {
      const int channels = static_cast<int>(CeilDiv(f.channels, CeilDiv(f.channels, most)));
      if (most > 1 && f.channels <= most / 2 && !signal) continue;
      if (signal) Try(Balanced(0, capacity / channels), 1, channels);
      for (int runs = 1; runs <= 8 && !signal; ++runs) {
        const int depth = Balanced(0, runs * run);
        if (f.axis[1].taps == 1) Try(depth, 1, channels);
        for (int height = run; f.axis[1].taps > 1 && runs <= 3 && height <= 45; height += run)
          Try(depth, Balanced(1, height), channels);
      }
    }
  }

  bool found() const { return channels_ > 0; }
  // The cost for each run of outputs.
  double cost() const { return cost_ * run_ * f_.items / f_.outputs(); }

  Tiles Best() const {
    Tiles t{
        {extent_[0], extent_[1], extent_[2]}, channels_, Held(1, extent_[1]), Pitch(extent_[2], channels_)};
    for (int i = 0; i < 3; ++i) t.counts[i] = Divider(CeilDiv(f_.axis[i].out, extent_[i]));
    t.counts[3] = Divider(CeilDiv(f_.channels, channels_));
    const int read_row = Held(2, extent_[2]) * channels_;
    t.by_channels = Divider(channels_), t.read_row = Divider(read_row), t.read_rows = Divider(t.height);
    t.written_row = Divider(extent_[2] * channels_), t.written_rows = Divider(extent_[1]);
    const Divider planes(extent_[0]);
    t.lines[0] = {t.read_row, Divider(1), planes, t.pitch, read_row * extent_[0] * (extent_[1] / run_)};
    t.lines[1] = {t.by_channels, t.written_rows, planes, channels_,
                  channels_ * extent_[1] * extent_[0] * (extent_[2] / run_)};
    return t;
  }

 private:
  int Held(int axis, int extent) const { return extent + f_.axis[axis].taps - 1; }

  // Whole runs, at most `most` outputs, and no more than the same number of tiles needs.
  int Balanced(int axis, int most) const {
    const int64_t runs = CeilDiv(f_.axis[axis].out, run_);
    return static_cast<int>(CeilDiv(runs, CeilDiv(runs, Max(most / run_, 1)))) * run_;
  }

  // Along the last axis, a CUDA warp takes the channels of several rows. This puts them in different banks.
  int Pitch(int width, int channels) const {
    const int row = Held(2, width) * channels;
    if (f_.axis[2].taps == 1) return row;
    return channels == 1 || f_.axis[1].taps > 1 ? row | 1 : row + ((channels - row) & 31);
  }

  void Try(int depth, int height, int channels) {
    const int room = capacity_ / (depth * Held(1, height));
    int width = f_.axis[2].taps == 1 ? 1 : (room / channels - f_.axis[2].taps + 1) / run_ * run_;
    while (width > 0 && Pitch(width, channels) > room) width -= run_;
    if (width <= 0) return;
    if (f_.axis[2].taps > 1) width = Balanced(2, width);
    if (Pitch(width, channels) > room) return;
    const double row = Held(2, width) * channels, columns = row * Held(1, height), runs = depth / run_;
    const double waste = channels == f_.channels ? 1 : Max(8.0 / channels, 1.0);
    const double each = columns * (runs + Held(0, depth) * kReadCost * waste) +
                        runs * height * ((f_.axis[1].taps > 1 ? row : 0) + width * channels) + kTileCost;
    const double cost = each * CeilDiv(f_.axis[0].out, depth) * CeilDiv(f_.axis[1].out, height) *
                        CeilDiv(f_.axis[2].out, width) * CeilDiv(f_.channels, channels);
    if (found() && cost >= cost_) return;
    cost_ = cost, channels_ = channels, extent_[0] = depth, extent_[1] = height, extent_[2] = width;
  }

  Filter f_;
  int run_, capacity_, extent_[3] = {}, channels_ = 0;
  double cost_ = 0;
};

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SIMILARITY_CUDA_TILING_CUH_
