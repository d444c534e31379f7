// Applies resize tables a row at a time. Mixing rows vectorises whatever the
// channel count and mixing columns does not, so columns are mixed on whichever
// side has fewer rows.
#include "cc/cpu/simd.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// Rows that a growing resize keeps; one that needs more mixes rows first.
constexpr int kCachedRows = 8;

template <int kChannels, class A, class In, class Out>
void MixColumnsOf(const ResizeTables<A>& t, const In* __restrict in, Out* __restrict out) {
  const int64_t channels = kChannels ? kChannels : t.p.channels;
  const int64_t next_row = t.p.from[2] * channels;
  const AxisTable<A> table = t.axis[2];
  for (int x = 0, width = t.p.to[2]; x < width; ++x, out += channels) {
    const Run run = table.runs[x];
    const A* weights = table.Weights(x);
    const In* pixel = in + run.first * channels;
    if (run.count == 2) {
      WeightedSum(channels, out, 1, [&](const auto& add) WARP_LAMBDA {
        add(weights[0], pixel);
        add(weights[1], pixel + channels, next_row);
      });
      continue;
    }
    WeightedSum(channels, out, 1, [&](const auto& add) WARP_LAMBDA {
      for (int k = 0; k < run.count; ++k) add(weights[k], pixel + k * channels);
    });
  }
}

template <class A, class In, class Out>
void MixColumns(const ResizeTables<A>& t, const In* in, Out* out) {
  DispatchInt<1, 2, 3, 0>(t.p.channels, [&](auto channels) { MixColumnsOf<channels>(t, in, out); });
}

// Calls f(weight, input row) for each row that output row `row` of the batch reads.
template <class A>
class RowTaps {
 public:
  RowTaps(const ResizeTables<A>& t, int64_t row) : height_(t.p.from[1]) {
    const int y = static_cast<int>(row % t.p.to[1]), z = static_cast<int>(row / t.p.to[1] % t.p.to[0]);
    depth_ = t.axis[0].runs[z];
    rows_ = t.axis[1].runs[y];
    depth_weights_ = t.axis[0].Weights(z);
    row_weights_ = t.axis[1].Weights(y);
    first_ = (row / t.p.to[1] / t.p.to[0] * t.p.from[0] + depth_.first) * height_ + rows_.first;
  }

  template <class F>
  WARP_INLINE void ForEach(const F& f) const {
    for (int i = 0; i < depth_.count; ++i) {
      for (int j = 0; j < rows_.count; ++j) f(depth_weights_[i] * row_weights_[j], first_ + i * height_ + j);
    }
  }

 private:
  int64_t height_, first_;
  Run depth_, rows_;
  const A *depth_weights_, *row_weights_;
};

template <class In, class Out, class A = Acc<Out>>
void RowsThenColumns(const ResizeTables<A>& t, int64_t begin, int64_t end, const In* in, Out* out, A* mixed) {
  const int64_t in_size = t.p.from[2] * t.p.channels, out_size = t.p.to[2] * t.p.channels;
  for (int64_t row = begin; row < end; ++row) {
    const RowTaps<A> taps(t, row);
    WeightedSum(in_size, mixed, 1, [&](const auto& add) WARP_LAMBDA {
      taps.ForEach([&](A weight, int64_t source) WARP_LAMBDA { add(weight, in + source * in_size); });
    });
    MixColumns(t, mixed, out + row * out_size);
  }
}

template <class In, class Out, class A = Acc<Out>>
void ColumnsThenRows(const ResizeTables<A>& t, int64_t begin, int64_t end, const In* in, Out* out, A* cache,
                     int slots) {
  const int64_t in_size = t.p.from[2] * t.p.channels, length = t.p.to[2] * t.p.channels,
                pitch = CeilDiv(length, 16) * 16;
  Writer writer(out + begin * length,
                Writer::Streams(t.p.batch * t.p.to[0] * t.p.to[1] * length * sizeof(Out)));
  int64_t held[kCachedRows], last_use[kCachedRows];
  std::fill_n(held, slots, -1);
  std::fill_n(last_use, slots, -1);
  for (int64_t row = begin; row < end; ++row) {
    A weights[kCachedRows];
    const A* rows[kCachedRows];
    int count = 0;
    RowTaps<A>(t, row).ForEach([&](A weight, int64_t source) {
      int64_t slot = std::find(held, held + slots, source) - held;
      if (slot == slots) {
        slot = std::min_element(last_use, last_use + slots) - last_use;
        held[slot] = source;
        MixColumns(t, in + source * in_size, cache + slot * pitch);
      }
      last_use[slot] = row * kCachedRows + count;
      weights[count] = weight;
      rows[count++] = cache + slot * pitch;
    });
    constexpr int64_t kPiece = 1024 / sizeof(Out);
    DispatchInt<2, 0>(count, [&](auto fixed) {
      for (int64_t at = 0; at < length; at += kPiece) {
        const int64_t piece = Min(kPiece, length - at);
        WeightedSum(piece, writer.Next<Out>(), 1, [&](const auto& add) WARP_LAMBDA {
          for (int k = 0; k < (fixed ? fixed : count); ++k) add(weights[k], rows[k] + at);
        });
        writer.Advance(piece * sizeof(Out));
      }
    });
  }
}

// Here rather than through ForEach, so that it rounds with this instruction set.
template <class A>
void Fill(const Device& device, const ResizeTables<A>& t) {
  ParallelFor(device, t.rows(), 50, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) t(i);
  });
}

template <class In, class Out, class A = Acc<Out>>
Status RunSums(const Device& device, const ResizeParams& p, const In* in, Out* out, Scratch& scratch) {
  const ResizeTables<A> t(p, scratch);
  const int64_t rows = p.batch * p.to[0] * p.to[1], taps = int64_t{t.axis[0].pitch} * t.axis[1].pitch;
  const bool grows = int64_t{p.to[0]} * p.to[1] > int64_t{p.from[0]} * p.from[1] && taps <= kCachedRows;
  const int64_t buffer = (grows ? taps : 1) * CeilDiv((grows ? p.to[2] : p.from[2]) * p.channels, 16) * 16;
  const Device crew{static_cast<int>(Min<int64_t>(device.workers, rows)), device.schedule};
  A* buffers = scratch.Take<A>(buffer * crew.workers);
  if (scratch.measuring()) return {};
  Fill(device, t);
  const double cycles = (1.0 * p.to[2] + 1.0 * p.from[2] * p.from[1] / p.to[1]) * (2 + p.channels);
  ParallelFor(crew, rows, cycles, [&](int64_t begin, int64_t end, int worker) {
    if (!grows) return RowsThenColumns(t, begin, end, in, out, buffers + worker * buffer);
    ColumnsThenRows(t, begin, end, in, out, buffers + worker * buffer, static_cast<int>(taps));
  });
  return {};
}

// Nearest resizing copies whole pixels, so that it is exact for every type.
Status RunNearest(const Device& device, const ResizeParams& p, const char* in, char* out, Scratch& scratch) {
  const ResizeTables<float> t(p, scratch);
  if (scratch.measuring()) return {};
  Fill(device, t);
  const int64_t pixel_bytes = p.channels * SizeOf(p.in_type), row_bytes = p.to[2] * pixel_bytes;
  ParallelFor(device, p.batch * p.to[0] * p.to[1], p.to[2] * (2 + pixel_bytes / 8.0),
              [&](int64_t begin, int64_t end, int) {
                for (int64_t row = begin, previous = -1; row < end; ++row) {
                  int64_t source = 0;
                  RowTaps<float>(t, row).ForEach([&](float, int64_t only) { source = only; });
                  char* to = out + row * row_bytes;
                  if (source == std::exchange(previous, source)) {
                    memcpy(to, to - row_bytes, row_bytes);
                    continue;
                  }
                  DispatchInt<1, 2, 3, 4, 8, 12, 16, 0>(pixel_bytes, [&](auto fixed) {
                    const int64_t bytes = fixed ? fixed : pixel_bytes, width = p.to[2];
                    const char* from = in + source * p.from[2] * bytes;
                    const Run* runs = t.axis[2].runs;
                    for (int64_t x = 0; x < width; ++x)
                      memcpy(to + x * bytes, from + runs[x].first * bytes, bytes);
                  });
                }
              });
  return {};
}

}  // namespace

Status Resize(const Device& device, const ResizeParams& p, const void* in, void* out, Scratch& scratch) {
  if (p.nearest && !p.adjoint)
    return RunNearest(device, p, static_cast<const char*>(in), static_cast<char*>(out), scratch);
  return DispatchResize(p, [&](auto from, auto to) {
    return RunSums(device, p, static_cast<const decltype(from)*>(in), static_cast<decltype(to)*>(out),
                   scratch);
  });
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA
