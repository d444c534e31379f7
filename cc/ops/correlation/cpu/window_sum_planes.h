// WindowGather and WindowScatter with channels first. Vectors run along a row. A tile of a few rows and
// channels loads each weight once for all its channels, and each neighbour once for all its rows.
#ifndef CC_OPS_CORRELATION_CPU_WINDOW_SUM_PLANES_H_
#define CC_OPS_CORRELATION_CPU_WINDOW_SUM_PLANES_H_

#include "cc/ops/correlation/cpu/window.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

// The sums of a strip of R rows of one residue, in C channels. A window must be at least R - 1 high.
template <int R, int C, class T, class A = Acc<T>>
class PlaneTile {
 public:
  PlaneTile(const WindowSumParams& p, int64_t item, int y, int group, int channel, Range strip)
      : p_(p),
        strip_(strip),
        met_(WindowAxis{p.y.size, p.y.low, p.y.count + R - 1, p.y.dilation}.Inside(y)),
        row_step_(int64_t{p.y.dilation} * p.x.size),
        here_(item * p.features.item + channel * p.features.channel + int64_t{y} * p.x.size),
        weights_(p.Weights(item, int64_t{y} * p.x.size, group)) {}

  // A vector of pixels sums in registers the columns of the window that are in the image for all its lanes.
  // That leaves each column the two ends of its run of pixels.
  void Write(const T* volume, const T* features, T* out) {
    constexpr int N = kLanes<A>;
    for (int x = strip_.begin; x < strip_.end; x += N) {
      Vec<A, N> sum[R][C] = {};
      const int end = x + N <= strip_.end ? p_.x.Inside(x + N - 1).end : 0;
      for (int ix = p_.x.Inside(x).begin; ix < end; ++ix) AddVector<N>(ix, x, volume, features, sum);
      WARP_FULL_UNROLL
      for (int i = 0; i < R * C; ++i) StoreRaw<N>(sums_[i] + (x - strip_.begin), sum[i / C][i % C]);
    }
    for (int ix = 0; ix < p_.x.count; ++ix) {
      const Range run = ShiftedStrip(strip_, p_.x.Shift(ix), p_.x.size);
      const int first = Min((run.begin + N - 1) / N * N, run.end), stop = Max(run.end / N * N, first);
      for (const Range end : {Range{run.begin, first}, Range{stop, run.end}}) {
        if (end.size() > 0) AddEnd<N>(ix, end, run, volume, features);
      }
    }
    for (int i = 0; i < R * C; ++i) {
      WeightedSum(strip_.size(), out + here_ + i / C * row_step_ + i % C * p_.features.channel + strip_.begin,
                  1, [&](const auto& add) WARP_LAMBDA { add(static_cast<A>(p_.scale), sums_[i]); });
    }
  }

 private:
  // Adds a column of the window to some pixels of its run, with the widest vectors that fit in the run.
  template <int N>
  void AddEnd(int ix, Range pixels, Range run, const T* volume, const T* features) {
    if constexpr (N > 1) {
      if (run.size() < N) return AddEnd<(N > 4 ? N / 2 : 1)>(ix, pixels, run, volume, features);
    }
    for (int next = pixels.begin; next < pixels.end; next += N) {
      const int x = Min(next, run.end - N);
      Vec<A, N> sum[R][C] = {};
      AddVector<N>(ix, x, volume, features, sum);
      WARP_FULL_UNROLL
      for (int i = 0; i < R * C; ++i) {
        Vec<A, N> term = sum[i / C][i % C];
        if constexpr (N > 1) {
          const auto lane = Convert<A, N>(Iota<N>());
          term = lane < A(next - x) ? Vec<A, N>{} : term;
          term = lane < A(pixels.end - x) ? term : Vec<A, N>{};
        }
        A* total = sums_[i] + (x - strip_.begin);
        StoreRaw<N>(total, LoadRaw<N>(total) + term);
      }
    }
  }

  // Adds a column of the window to the N pixels from x on.
  template <int N>
  WARP_INLINE void AddVector(int ix, int x, const T* volume, const T* features,
                             Vec<A, N> (&sum)[R][C]) const {
    const int64_t step_y = p_.step_y, next_row = row_step_ - step_y, plane = p_.features.channel;
    int64_t weight = weights_ + met_.begin * step_y + ix * p_.step_x + x,
            there = here_ + (p_.y.low + met_.begin) * row_step_ + p_.x.Shift(ix) + x;
    // Adds the next row of neighbours to the rows [first, stop), whose windows hold it.
    const auto add = [&](int first, int stop) WARP_LAMBDA {
      Vec<A, N> w[R];
      WARP_FULL_UNROLL
      for (int r = first; r < stop; ++r) {
        if constexpr (R == 1) PrefetchPast(volume, weight + kPlaneLeadPixels);
        w[r] = InRegister(Load<N>(volume + (weight + r * next_row)));
      }
      WARP_FULL_UNROLL
      for (int c = 0; c < C; ++c) {
        const auto neighbour = InRegister(Load<N>(features + (there + c * plane)));
        WARP_FULL_UNROLL
        for (int r = first; r < stop; ++r) sum[r][c] += w[r] * neighbour;
      }
      weight += step_y;
      there += row_step_;
    };
    ForEachNeighbour<R>(p_.y.count, met_, add);
  }

  const WindowSumParams& p_;
  const Range strip_, met_;  // `met_` is the rows of neighbours, counted from the first row's.
  const int64_t row_step_, here_, weights_;
  alignas(64) A sums_[R * C][kStrip];
};

// Covers R rows with tiles. A group's last one may overlap the one before.
template <int R, int C, class T>
void SumPlaneRows(const WindowSumParams& p, int64_t item, int y, const T* volume, const T* features, T* out) {
  for (int x = 0; x < p.x.size; x += kStrip) {
    for (int g = 0; g < p.groups; ++g) {
      for (int c = 0; c < p.group_channels; c += C) {
        const int channel = g * p.group_channels + Min(c, p.group_channels - C);
        PlaneTile<R, C, T>(p, item, y, g, channel, {x, Min(x + kStrip, p.x.size)})
            .Write(volume, features, out);
      }
    }
  }
}

template <class T>
void SumPlanes(const Device& device, const WindowSumParams& p, const T* volume, const T* features, T* out) {
  constexpr int R = WARP_VECTOR_BYTES == 64 ? 4 : 3, C = 4;
  // With few channels the volume is the limit, and is read faster a row at a time.
  const int rows = p.y.count >= R - 1 && p.group_channels >= 2 * C ? R : 1;
  const auto sum_row = p.group_channels >= C ? SumPlaneRows<1, C, T> : SumPlaneRows<1, 1, T>;
  const int64_t dilation = p.y.dilation, residues = Min<int64_t>(dilation, p.y.size),
                height = CeilDiv(p.y.size, rows * dilation);
  const auto sum_rows = [&](int64_t item, int64_t top) {
    const int64_t last = top + (rows - 1) * dilation;
    if (rows == R && last < p.y.size)
      return SumPlaneRows<R, C>(p, item, static_cast<int>(top), volume, features, out);
    for (int64_t y = top; y <= last && y < p.y.size; y += dilation)
      sum_row(p, item, static_cast<int>(y), volume, features, out);
  };
  ParallelFor(device, p.batch * residues * height, WindowCycles(p) * rows * p.x.size,
              [&](int64_t begin, int64_t end, int) {
                for (int64_t task = begin; task < end; ++task) {
                  const int64_t column = task / height;
                  sum_rows(column / residues, task % height * rows * dilation + column % residues);
                }
              });
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_OPS_CORRELATION_CPU_WINDOW_SUM_PLANES_H_
