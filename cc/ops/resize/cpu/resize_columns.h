// Resizes rows along their length. A pixel of few channels cannot fill a vector, so such rows are taken a
// vector's width at a time and transposed into one row of that many times the channels.
#ifndef CC_OPS_RESIZE_CPU_RESIZE_COLUMNS_H_
#define CC_OPS_RESIZE_CPU_RESIZE_COLUMNS_H_

#include "cc/common/cpu/shuffles.h"
#include "cc/ops/resize/cpu/resize.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

// WeightedSum of K rows whose weights add up to one. Where they are all equal, it gives exactly their value.
template <int K, class A, class In, class Out, class... Ahead>
WARP_INLINE void Blend(int64_t n, const A* weights, const In* const* rows, int64_t at, Out* out,
                       Ahead... ahead) {
  A weight[K];
  const In* row[K];
  for (int k = 0; k < K; ++k) weight[k] = weights[k], row[k] = rows[k] + at;
  ForBlocks<A>(n, [&](int64_t start, auto vectors, auto lanes) WARP_LAMBDA {
    WARP_FULL_UNROLL
    for (int m = 0; m < decltype(vectors)::value; ++m) {
      const int64_t i = start + m * lanes;
      if (m * lanes * sizeof(In) % 64 == 0) PrefetchPast(row[K - 1] + i, ahead...);
      Vec<A, decltype(lanes)::value> x[K], sum{};
      WARP_FULL_UNROLL
      for (int k = 0; k < K; ++k) sum += weight[k] * (x[k] = Load<lanes>(row[k] + i));
      auto result = x[0];
      WARP_FULL_UNROLL
      for (int k = 1; k < K; ++k) result = x[k] == x[0] ? result : sum;
      Store<lanes>(out + i, result);
    }
  });
}

// One row. It prefetches `ahead` elements past what it reads, if that is given.
template <int kChannels, class A, class In, class Out, class... Ahead>
void MixRow(const ResizeTables<A>& t, int64_t any_channels, const In* __restrict in, Out* __restrict out,
            Ahead... ahead) {
  const int64_t channels = kChannels ? kChannels : any_channels;
  const AxisTable<A> table = t.axis[2];
  const bool plain = t.IsPlain();
  for (int x = 0, width = t.p.to[2]; x < width; ++x, out += channels) {
    const Run run = table.runs[x];
    const A* weights = table.Weights(x);
    const In* pixel = in + run.first * channels;
    if (run.count == 2 && plain) {
      const In* const pair[] = {pixel, pixel + channels};
      Blend<2>(channels, weights, pair, 0, out, ahead...);
      continue;
    }
    if (run.count == 2) {
      WeightedSum(channels, out, 1, [&](const auto& add) WARP_LAMBDA {
        add(weights[0], pixel);
        add(weights[1], pixel + channels, ahead...);
      });
      continue;
    }
    WeightedSum(channels, out, 1, [&](const auto& add) WARP_LAMBDA {
      for (int k = 0; k < run.count; ++k) add(weights[k], pixel + k * channels);
    });
  }
}

template <class A>
class ColumnMixer {
 public:
  // `rows` is how many rows there are to mix in all.
  ColumnMixer(const ResizeTables<A>& t, int64_t rows)
      : t_(t), in_size_(t.p.from[2] * t.p.channels), out_size_(t.p.to[2] * t.p.channels) {
    const bool transposes = std::is_same_v<A, float> && t.p.channels <= kFewChannels && rows >= kGroup &&
                            Min(in_size_, out_size_) >= 4 && Max(in_size_, out_size_) <= kLongestRow;
    group_ = transposes ? kGroup : 1;
  }

  // The most rows that one call takes.
  int group() const { return group_; }

  // The length of the `work` that a call needs.
  int64_t work_size() const { return group_ == 1 ? 0 : RowPitch(group_ * (in_size_ + out_size_)); }

  template <class In, class Out>
  void operator()(int count, const In* in, int64_t in_pitch, Out* out, int64_t out_pitch, A* work) const {
    const int64_t channels = t_.p.channels;
    if (group_ == 1)
      return SpecializeInt<1, 2, 3>(channels, [&](auto c) { MixRow<c>(t_, channels, in, out, in_size_); });
    if constexpr (std::is_same_v<A, float>) {
      float* const mixed = work + kGroup * in_size_;
      Vec<float, kGroup> four[4];
      int64_t offset[kGroup];  // Lanes beyond `count` repeat the last row.
      for (int j = 0; j < kGroup; ++j) offset[j] = Min(j, count - 1) * in_pitch;
      for (int64_t i = 0; i < in_size_; i += 4) {
        const int64_t at = Min(i, in_size_ - 4);
        LoadTransposed<4>([&](int j) WARP_LAMBDA { return in + at + offset[j]; }, four);
        for (int k = 0; k < 4; ++k) StoreRaw<kGroup>(work + (at + k) * kGroup, four[k]);
      }
      SpecializeInt<1, 2, 3>(channels,
                             [&](auto c) { MixRow<c * kGroup>(t_, channels * kGroup, work, mixed); });
      for (int j = 0; j < kGroup; ++j) offset[j] = Min(j, count - 1) * out_pitch;
      for (int64_t i = 0; i < out_size_; i += 4) {
        const int64_t at = Min(i, out_size_ - 4);
        for (int k = 0; k < 4; ++k) four[k] = LoadRaw<kGroup>(mixed + (at + k) * kGroup);
        StoreTransposed([&](int j) WARP_LAMBDA { return out + at + offset[j]; }, four);
      }
    }
  }

 private:
  static constexpr int kGroup = kLanes<float>, kFewChannels = Min(kMostTransposedChannels, kGroup - 1);

  const ResizeTables<A>& t_;
  int64_t in_size_, out_size_;
  int group_;
};

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_OPS_RESIZE_CPU_RESIZE_COLUMNS_H_
