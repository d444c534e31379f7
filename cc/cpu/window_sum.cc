// WindowGather and WindowScatter, a row of pixels at a time. With channels last the vectors run across
// channels, and with channels first along the row.
#include "cc/cpu/window.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

constexpr int kLeadPixels = 16;

// Some pixels of one row and residue. Their windows together span `columns`, counted from the first's.
struct Tile {
  Range rows, columns;
  int64_t weights, features;  // Where neighbour (0, 0) of the first pixel is, or would be.
};

// M vectors of N channels of P pixels, which share each load of their neighbours. A window must be at least
// P - 1 wide.
template <int P, int M, int N, class T>
WARP_INLINE void SumWindows(const WindowSumParams& p, const Tile& tile, const T* volume, const T* features,
                            T* out) {
  const int64_t step = p.x.dilation * p.features.pixel,
                row_step = p.y.dilation * (p.x.size * p.features.pixel), step_x = p.step_x,
                next_pixel = p.x.dilation * p.volume.pixel - step_x;
  const int count = p.x.count, begin = tile.columns.begin, end = tile.columns.end;
  Vec<Acc<T>, N> sum[P][M] = {};
  for (int iy = tile.rows.begin; iy < tile.rows.end; ++iy) {
    int64_t weight = tile.weights + iy * p.step_y + begin * step_x,
            there = tile.features + iy * row_step + begin * step;
    // The weights come from several rows of the volume by turns, which the processor's prefetcher cannot
    // follow.
    WARP_FULL_UNROLL
    for (int i = 0; i < P; ++i) PrefetchPast(volume, weight + (i + kLeadPixels) * (next_pixel + step_x));
    // Adds the next column to the pixels [first, stop), whose windows hold it.
    const auto add = [&](int first, int stop) WARP_LAMBDA {
      Acc<T> w[P];
      WARP_FULL_UNROLL
      for (int i = first; i < stop; ++i) w[i] = Load<1>(volume + (weight + i * next_pixel));
      WARP_FULL_UNROLL
      for (int m = 0; m < M; ++m) {
        const auto neighbour = InRegister(Load<N>(features + there + m * N));
        WARP_FULL_UNROLL
        for (int i = first; i < stop; ++i) sum[i][m] += w[i] * neighbour;
      }
      weight += step_x;
      there += step;
    };
    WARP_FULL_UNROLL
    for (int k = 0; k < P - 1; ++k) {
      if (k >= begin && k < end) add(0, k + 1);
    }
    for (int left = Min(count, end) - Max(P - 1, begin); left > 0; --left) add(0, P);
    WARP_FULL_UNROLL
    for (int k = 0; k < P - 1; ++k) {
      if (count + k >= begin && count + k < end) add(k + 1, P);
    }
  }
  WARP_FULL_UNROLL
  for (int i = 0; i < P; ++i) {
    WARP_FULL_UNROLL
    for (int m = 0; m < M; ++m) Store<N>(out + i * step + m * N, sum[i][m] * static_cast<Acc<T>>(p.scale));
  }
}

template <int P, class T>
void SumTile(const WindowSumParams& p, int64_t item, int y, int x, const T* volume, const T* features,
             T* out) {
  const int64_t pixel = int64_t{y} * p.x.size + x, channels = p.features.pixel,
                here = item * p.features.item + pixel * channels,
                corner = here + (int64_t{p.y.Shift(0)} * p.x.size + p.x.Shift(0)) * channels;
  const Range rows = p.y.Inside(y),
              columns = WindowAxis{p.x.size, p.x.low, p.x.count + P - 1, p.x.dilation}.Inside(x);
  DispatchInt<1, 2, 3, 0>(p.group_channels, [&](auto few) {  // Those too few for vectors.
    for (int g = 0; g < p.groups; ++g) {
      const auto block = [&](int64_t c, auto vectors, auto lanes) WARP_LAMBDA {
        c += g * p.group_channels;
        SumWindows<P, vectors, lanes>(p, {rows, columns, p.Weights(item, pixel, g), corner + c}, volume,
                                      features, out + here + c);
      };
      if constexpr (few > 0) {
        block(0, few, Int<1>{});
      } else {
        ForBlocks<Acc<T>>(p.group_channels, block);
      }
    }
  });
}

template <class T>
void SumPixelRow(const WindowSumParams& p, int64_t item, int y, const T* volume, const T* features, T* out) {
  constexpr int P = WARP_VECTOR_BYTES == 64 ? 4 : 3;  // Each takes five registers.
  const int dilation = p.x.dilation;
  for (int phase = 0; phase < Min(dilation, p.x.size); ++phase) {
    int x = phase;
    for (; p.x.count >= P - 1 && x + (P - 1) * dilation < p.x.size; x += P * dilation)
      SumTile<P>(p, item, y, x, volume, features, out);
    for (; x < p.x.size; x += dilation) SumTile<1>(p, item, y, x, volume, features, out);
  }
}

// sums[0, n) += the sum over `count` terms of u[0, n) * v[0, n), which step apart as given. The last
// vector overlaps the one before, in the same block, since a narrow one on its own would take as long.
template <class T, int N = kLanes<Acc<T>>>
WARP_INLINE void AddProducts(int n, int count, const T* u, int64_t u_step, const T* v, int64_t v_step,
                             Acc<T>* sums) {
  if constexpr (N > 1) {
    if (n < N) return AddProducts<T, N / 2>(n, count, u, u_step, v, v_step, sums);
  }
  const auto block = [&](int i, auto vectors) WARP_LAMBDA {
    const int last = Min(i + (vectors - 1) * N, n - N);
    const auto at = [&](int m) WARP_LAMBDA { return m + 1 < vectors ? i + m * N : last; };
    Vec<Acc<T>, N> sum[vectors()];
    for (int m = 0; m < vectors; ++m) sum[m] = Load<N>(sums + at(m));
    for (int k = 0; k < count; ++k) {
      for (int m = 0; m < vectors; ++m)
        sum[m] += Load<N>(u + k * u_step + at(m)) * Load<N>(v + k * v_step + at(m));
    }
    for (int m = 0; m < vectors; ++m) Store<N>(sums + at(m), sum[m]);
  };
  if constexpr (N < kLanes<Acc<T>>) {
    block(0, Int<Min(N, 2)>{});
  } else {
    int i = 0;
    for (; n - i >= 5 * N; i += 4 * N) block(i, Int<4>{});
    DispatchInt<1, 2, 3, 4, 5>((n - i + N - 1) / N, [&](auto vectors) { block(i, vectors); });
  }
}

// Writes one row of a plane, strip by strip, from what add(strip, sums) adds up.
template <class T, class Add>
WARP_INLINE void WritePlaneRow(const WindowParams& p, T* out, const Add& add) {
  for (int x = 0; x < p.x.size; x += kStrip) {
    const Range strip{x, Min(x + kStrip, p.x.size)};
    Acc<T> sums[kStrip];
    std::fill_n(sums, strip.size(), 0);
    add(strip, sums);
    WeightedSum(strip.size(), out + x, 1,
                [&](const auto& term) WARP_LAMBDA { term(static_cast<Acc<T>>(p.scale), sums); });
  }
}

template <class T>
void SumPlaneRow(const WindowSumParams& p, int64_t item, int y, const T* volume, const T* features, T* out) {
  const int64_t row = int64_t{y} * p.x.size, row_step = int64_t{p.y.dilation} * p.x.size;
  const Range rows = p.y.Inside(y);
  for (int c = 0; c < p.groups * p.group_channels; ++c) {
    const int64_t here = item * p.features.item + c * p.features.channel + row;
    const int64_t weights = p.Weights(item, row, c / p.group_channels) + rows.begin * p.step_y;
    WritePlaneRow(p, out + here, [&](Range strip, Acc<T>* sums) WARP_LAMBDA {
      for (int ix = 0; ix < p.x.count && rows.size() > 0; ++ix) {
        const Range valid = ShiftedStrip(strip, p.x.Shift(ix), p.x.size);
        if (valid.size() == 0) continue;
        const int64_t there = here + int64_t{p.y.Shift(rows.begin)} * p.x.size + p.x.Shift(ix) + valid.begin;
        AddProducts(valid.size(), rows.size(), volume + (weights + ix * p.step_x + valid.begin), p.step_y,
                    features + there, row_step, sums + (valid.begin - strip.begin));
      }
    });
  }
}

}  // namespace

Status WindowSum(const Device& device, const WindowSumParams& p, const void* volume, const void* features,
                 void* out) {
  DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    const auto row = p.channels_first ? SumPlaneRow<T> : SumPixelRow<T>;
    ForEachImageRow(device, p, [&](int64_t item, int y) {
      row(p, item, y, static_cast<const T*>(volume), static_cast<const T*>(features), static_cast<T*>(out));
    });
  });
  return {};
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA
