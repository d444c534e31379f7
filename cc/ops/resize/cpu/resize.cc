// Applies resize tables to whole rows. Mixing rows is cheap whatever the channel count and mixing columns is
// not, so columns are mixed on whichever side has fewer rows.
#include "cc/ops/resize/cpu/resize_columns.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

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
void RowsThenColumns(const ResizeTables<A>& t, const ColumnMixer<A>& mixer, int64_t begin, int64_t end,
                     const In* in, Out* out, A* work) {
  const int64_t in_size = t.p.from[2] * t.p.channels, out_size = t.p.to[2] * t.p.channels,
                pitch = RowPitch(in_size);
  A* const mixed = work + mixer.work_size();
  for (int64_t row = begin; row < end; row += mixer.group()) {
    const int count = static_cast<int>(Min<int64_t>(mixer.group(), end - row));
    for (int i = 0; i < count; ++i) {
      const RowTaps<A> taps(t, row + i);
      WeightedSum(in_size, mixed + i * pitch, 1, [&](const auto& add) WARP_LAMBDA {
        taps.ForEach([&](A weight, int64_t source) WARP_LAMBDA { add(weight, in + source * in_size); });
      });
    }
    mixer(count, mixed, pitch, out + row * out_size, out_size, work);
  }
}

template <class In, class Out, class A = Acc<Out>>
void ColumnsThenRows(const ResizeTables<A>& t, const ColumnMixer<A>& mixer, int64_t begin, int64_t end,
                     const In* in, Out* out, A* work, int slots) {
  const int64_t in_size = t.p.from[2] * t.p.channels, length = t.p.to[2] * t.p.channels,
                pitch = RowPitch(length), group = mixer.group(),
                sources = t.p.batch * t.p.from[0] * t.p.from[1];
  A* const cache = work + mixer.work_size();
  Writer writer(out + begin * length,
                Writer::ModeFor(t.p.batch * t.p.to[0] * t.p.to[1] * length * sizeof(Out)));
  int64_t held[kCachedRows], last_use[kCachedRows];  // Each slot's first row, and its last use.
  std::fill_n(held, slots, -group);
  std::fill_n(last_use, slots, -1);
  for (int64_t row = begin; row < end; ++row) {
    A weights[kCachedRows];
    const A* rows[kCachedRows];
    int count = 0;
    RowTaps<A>(t, row).ForEach([&](A weight, int64_t source) {
      int64_t slot = 0;
      while (slot < slots && (source < held[slot] || source >= held[slot] + group)) ++slot;
      if (slot == slots) {
        slot = std::min_element(last_use, last_use + slots) - last_use;
        held[slot] = source;
        mixer(static_cast<int>(Min(group, sources - source)), in + source * in_size, in_size,
              cache + slot * group * pitch, pitch, work);
      }
      last_use[slot] = row * kCachedRows + count;
      weights[count] = weight;
      rows[count++] = cache + (slot * group + source - held[slot]) * pitch;
    });
    constexpr int64_t kPiece = kPieceBytes / sizeof(Out);
    SpecializeInt<2>(count, [&](auto fixed) {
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
  const ColumnMixer<A> mixer(t, grows ? p.batch * p.from[0] * p.from[1] : rows);
  const int64_t group = mixer.group(), groups = CeilDiv(rows, group),
                buffer = mixer.work_size() + group * (grows ? taps * RowPitch(p.to[2] * p.channels)
                                                            : RowPitch(p.from[2] * p.channels));
  const Device crew{static_cast<int>(Min<int64_t>(device.workers, groups)), device.schedule};
  A* buffers = scratch.Take<A>(buffer * crew.workers);
  if (scratch.measuring()) return {};
  Fill(device, t);
  const double cycles = (1.0 * p.to[2] + 1.0 * p.from[2] * p.from[1] / p.to[1]) * (2 + group * p.channels);
  ParallelFor(crew, groups, cycles, [&](int64_t first, int64_t stop, int worker) {
    const int64_t begin = first * group, end = Min(stop * group, rows);
    A* const work = buffers + worker * buffer;
    if (!grows) return RowsThenColumns(t, mixer, begin, end, in, out, work);
    ColumnsThenRows(t, mixer, begin, end, in, out, work, static_cast<int>(taps));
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
                  SpecializeInt<1, 2, 3, 4, 8, 12, 16>(pixel_bytes, [&](auto fixed) {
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

Status Resize(const Device& device, const ResizeParams& p, const ResizeTensors& t, Scratch& scratch) {
  if (p.nearest && !p.adjoint)
    return RunNearest(device, p, static_cast<const char*>(t.images), static_cast<char*>(t.resized), scratch);
  return DispatchResize(p, [&](auto from, auto to) {
    return RunSums(device, p, static_cast<const decltype(from)*>(t.images),
                   static_cast<decltype(to)*>(t.resized), scratch);
  });
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(ResizeFunctor, Resize)
