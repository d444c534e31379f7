// Keeps the sums of a scatter accurate. A scatter adds each of its sources, such as a point, to a few rows of
// sums, such as the channels of a pixel. Only the coordinates decide how many terms a row gets, and a float32
// sum of a million equal terms is off by a percent. Counting them all would cost as much as adding them, so
// both devices pick a few sources and look only at those. A row is "crowded" if it is picked again and again,
// and its sums are then kept in float64. This file has the picks and the CPU's way; crowds.cuh has the GPU's.
#ifndef CC_COMMON_CROWDS_CROWDS_H_
#define CC_COMMON_CROWDS_CROWDS_H_

#include <unordered_map>
#include <vector>

#include "cc/common/base.h"

namespace warp_ops {

// Scrambles a number, so that no regular pattern of sources or rows shows in the result.
WARP_INLINE uint32_t Scrambled(uint64_t n) {
  n = (n + 1) * 0x9e3779b97f4a7c15u;
  return static_cast<uint32_t>((n ^ n >> 32) * 0xd6e8feb86659fd93u >> 32);
}

// The source that is picked from the n-th run of `run` sources. It is the same in every call.
WARP_INLINE int64_t PickOfRun(int64_t n, int run) { return n * run + Scrambled(n) % run; }

namespace cpu {

// One source in this many is picked, so a crowded row is drained after about as many terms.
inline constexpr int kSourcesPerPick = 128;

inline bool IsPicked(int64_t source) {
  return PickOfRun(source / kSourcesPerPick, kSourcesPerPick) == source;
}

// The rows [begin, end) of the sums that one task owns. From its second pick on, each pick drains a row: its
// sums move into float64 totals and start again from zero. Sums that are float64 already are left alone.
template <class A>
class Drains {
 public:
  Drains(A* sums, const Strides& strides, int64_t channels, int64_t begin, int64_t end)
      : sums_(sums), strides_(strides), channels_(channels), begin_(begin), end_(end) {}

  // Takes any row that a picked source has added to, and ignores those of other tasks.
  void Pick(int64_t row) {
    if (sizeof(A) == 8 || row < begin_ || row >= end_) return;
    picked_.resize(end_ - begin_);
    if (!picked_[row - begin_]) return picked_[row - begin_].flip();
    double* const totals = totals_.try_emplace(row, channels_).first->second.data();
    for (int64_t c = 0; c < channels_; ++c) totals[c] += std::exchange(At(row, c), 0);
  }

  // Adds the totals back to the sums.
  void Finish() {
    for (const auto& [row, totals] : totals_) {
      for (int64_t c = 0; c < channels_; ++c) At(row, c) = static_cast<A>(At(row, c) + totals[c]);
    }
  }

 private:
  A& At(int64_t row, int64_t c) const { return sums_[row * strides_.pixel + c * strides_.channel]; }

  A* sums_;
  Strides strides_;
  int64_t channels_, begin_, end_;
  std::vector<bool> picked_;
  std::unordered_map<int64_t, std::vector<double>> totals_;
};

}  // namespace cpu
}  // namespace warp_ops

#endif  // CC_COMMON_CROWDS_CROWDS_H_
