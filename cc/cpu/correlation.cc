// Fixed-window correlation, a row of pixels at a time. With channels last the
// vectors run across channels, and with channels first along the row.
#include "cc/cpu/simd.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// Columns of a row that are summed together when channels are planes.
constexpr int kStrip = 256;

template <class Row>
void ForEachImageRow(const Device& device, const WindowParams& p, const Row& row) {
  const double cycles = 1.0 * p.x.size * p.window() * p.groups * (2 + p.group_channels / 8.0);
  ParallelFor(device, p.batch * p.y.size, cycles, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) row(i / p.y.size, static_cast<int>(i % p.y.size));
  });
}

// Visits columns one residue of the dilation at a time: those share their neighbours.
template <class Column>
WARP_INLINE void ForEachColumn(const WindowAxis& axis, const Column& column) {
  for (int phase = 0; phase < Min(axis.dilation, axis.size); ++phase) {
    for (int x = phase; x < axis.size; x += axis.dilation) column(x, axis.Inside(x));
  }
}

// Calls f(Int<channels of a group>) if those are too few for vectors, or else f(Int<0>).
template <class F>
WARP_INLINE void DispatchFew(const WindowParams& p, const F& f) {
  DispatchInt<1, 2, 3, 0>(p.group_channels, f);
}

// The columns of a strip whose neighbour `shift` away is in the image.
inline Range ShiftedStrip(Range strip, int shift, int width) {
  const int begin = Clamp(-shift, strip.begin, strip.end);
  return {begin, Clamp(width - shift, begin, strip.end)};
}

// DotRows for the C channels of pixels that cannot fill a vector.
template <int C, class T>
void DotFew(const T* a, const T* rows, int64_t step, int count, Acc<T> scale, T* out, int64_t out_step,
            int repeats, int64_t pitch) {
  for (; repeats > 0; --repeats, a += step, rows += step, out += pitch) {
    Acc<T> own[C];
    for (int c = 0; c < C; ++c) own[c] = Load<1>(a + c);
    const T* row = rows;
    T* to = out;
    for (int k = count; k > 0; --k, row += step, to += out_step) {
      Acc<T> dot = own[0] * Load<1>(row);
      for (int c = 1; c < C; ++c) dot += own[c] * Load<1>(row + c);
      Store<1>(to, dot * scale);
    }
  }
}

// Columns of one residue that see the same displacements, from x on.
template <int kFew, class T>
void DotColumns(const WindowParams& p, int64_t item, int y, int x, int columns, Range inside, const T* a,
                const T* b, T* volume) {
  const int64_t pixel = int64_t{y} * p.x.size + x, channels = p.features.pixel,
                step = p.x.dilation * channels, pitch = p.x.dilation * p.volume.pixel;
  const auto scale = static_cast<Acc<T>>(p.scale);
  const int64_t out_step = p.volume.channel;  // Addons' op writes planes from interleaved features.
  const Range rows = p.y.Inside(y);
  T* out = volume + item * p.volume.item + pixel * p.volume.pixel;
  if (inside.size() < p.x.count || rows.size() < p.y.count) {
    for (int i = 0; i < columns; ++i) {
      for (int c = 0; c < p.groups * p.window(); ++c) out[i * pitch + c * out_step] = T{};
    }
  }
  for (int g = 0; g < p.groups && inside.size() > 0; ++g) {
    const int64_t here = item * p.features.item + pixel * channels + g * p.group_channels;
    for (int iy = rows.begin; iy < rows.end; ++iy) {
      const int64_t there = here + (int64_t{p.y.Shift(iy)} * p.x.size + p.x.Shift(inside.begin)) * channels;
      T* const to = out + ((g * p.y.count + iy) * p.x.count + inside.begin) * out_step;
      if constexpr (kFew > 0) {
        DotFew<kFew>(a + here, b + there, step, inside.size(), scale, to, out_step, columns, pitch);
      } else {
        DotRows(p.group_channels, a + here, b + there, step, inside.size(), scale, to, out_step, columns,
                pitch);
      }
    }
  }
}

// Columns go a few at a time, so that their part of the volume stays in the first cache while it is filled.
template <class T>
void DotPixelRow(const WindowParams& p, int64_t item, int y, const T* a, const T* b, T* volume) {
  constexpr int kColumns = 32;
  const int dilation = p.x.dilation;
  for (int phase = 0; phase < Min(dilation, p.x.size); ++phase) {
    for (int x = phase, columns; x < p.x.size; x += columns * dilation) {
      const Range inside = p.x.Inside(x);
      const int room = p.x.size - Max(p.x.Shift(p.x.count - 1), 0) - x;
      columns = inside.size() < p.x.count ? 1 : Min((room + dilation - 1) / dilation, kColumns);
      DispatchFew(p, [&](auto few) { DotColumns<few>(p, item, y, x, columns, inside, a, b, volume); });
    }
  }
}

// M vectors of N channels of one pixel. Each row of the window has its own sums, so that the processor can
// work on several rows at once rather than wait on one long chain of additions.
template <int M, int N, class T>
WARP_INLINE void SumWindow(const WindowSumParams& p, int rows, int columns, const T* weights,
                           const T* features, T* out) {
  const int64_t step = p.x.dilation * p.features.pixel,
                row_step = p.y.dilation * (p.x.size * p.features.pixel), step_x = p.step_x, step_y = p.step_y;
  Vec<Acc<T>, N> total[M] = {};
  for (int iy = 0; iy < rows; ++iy) {
    Vec<Acc<T>, N> sum[M] = {};
    const T *weight = weights + iy * step_y, *there = features + iy * row_step;
    for (int ix = 0; ix < columns; ++ix) {
      const Acc<T> w = Load<1>(weight + ix * step_x);
      WARP_FULL_UNROLL
      for (int m = 0; m < M; ++m) sum[m] += w * Load<N>(there + ix * step + m * N);
    }
    WARP_FULL_UNROLL
    for (int m = 0; m < M; ++m) total[m] += sum[m];
  }
  WARP_FULL_UNROLL
  for (int m = 0; m < M; ++m) Store<N>(out + m * N, total[m] * static_cast<Acc<T>>(p.scale));
}

template <class T>
void SumPixelRow(const WindowSumParams& p, int64_t item, int y, const T* volume, const T* features, T* out) {
  const int64_t row = int64_t{y} * p.x.size, channels = p.features.pixel;
  const Range rows = p.y.Inside(y);
  DispatchFew(p, [&](auto few) {
    ForEachColumn(p.x, [&](int x, Range columns) WARP_LAMBDA {
      const int height = columns.size() > 0 ? rows.size() : 0;
      for (int g = 0; g < p.groups; ++g) {
        const int64_t here = item * p.features.item + (row + x) * channels + g * p.group_channels;
        const T *weights = volume, *there = features;
        if (height > 0) {
          weights += p.Weights(item, row + x, g) + rows.begin * p.step_y + columns.begin * p.step_x;
          there += here + (int64_t{p.y.Shift(rows.begin)} * p.x.size + p.x.Shift(columns.begin)) * channels;
        }
        const auto block = [&](int64_t c, auto vectors, auto lanes) WARP_LAMBDA {
          SumWindow<vectors, lanes>(p, height, columns.size(), weights, there + c, out + here + c);
        };
        if constexpr (few > 0) {
          block(0, few, Int<1>{});
        } else {
          ForBlocks<Acc<T>>(p.group_channels, block);
        }
      }
    });
  });
}

// sums[0, n) += the sum over `count` terms of u[0, n) * v[0, n), which step apart as given.
template <class T>
WARP_INLINE void AddProducts(int n, int count, const T* u, int64_t u_step, const T* v, int64_t v_step,
                             Acc<T>* sums) {
  const auto block = [&](int64_t i, auto w, auto vectors) WARP_LAMBDA {
    Vec<Acc<T>, w> sum[vectors()];
    for (int m = 0; m < vectors; ++m) sum[m] = Load<w>(sums + i + m * w);
    for (int k = 0; k < count; ++k) {
      for (int m = 0; m < vectors; ++m)
        sum[m] += Load<w>(u + k * u_step + i + m * w) * Load<w>(v + k * v_step + i + m * w);
    }
    for (int m = 0; m < vectors; ++m) Store<w>(sums + i + m * w, sum[m]);
  };
  constexpr int N = kLanes<Acc<T>>;
  int i = 0;
  for (; n - i >= 4 * N; i += 4 * N) block(i, Int<N>{}, Int<4>{});
  ForVectors<Acc<T>>(i, n, [&](int64_t at, auto w) WARP_LAMBDA { block(at, w, Int<1>{}); });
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
void DotPlaneRow(const WindowParams& p, int64_t item, int y, const T* a, const T* b, T* volume) {
  const int64_t row = int64_t{y} * p.x.size, plane = p.features.channel;
  const Range rows = p.y.Inside(y);
  for (int channel = 0; channel < p.groups * p.window(); ++channel) {
    const int g = channel / p.window(), iy = channel % p.window() / p.x.count,
              shift = p.x.Shift(channel % p.x.count);
    WritePlaneRow(
        p, volume + item * p.volume.item + channel * plane + row, [&](Range strip, Acc<T>* sums) WARP_LAMBDA {
          const Range valid = ShiftedStrip(strip, shift, p.x.size);
          if (iy < rows.begin || iy >= rows.end || valid.size() == 0 || p.group_channels == 0) return;
          const int64_t here = item * p.features.item + g * p.group_channels * plane + row + valid.begin;
          AddProducts(valid.size(), p.group_channels, a + here, plane,
                      b + (here + int64_t{p.y.Shift(iy)} * p.x.size + shift), plane,
                      sums + (valid.begin - strip.begin));
        });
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

Status WindowDot(const Device& device, const WindowParams& p, const void* a, const void* b, void* volume) {
  DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    const auto row = p.channels_first ? DotPlaneRow<T> : DotPixelRow<T>;
    ForEachImageRow(device, p, [&](int64_t item, int y) {
      row(p, item, y, static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(volume));
    });
  });
  return {};
}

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
