// Applies resize tables to whole rows. Mixing rows is cheap whatever the channel count and mixing columns is
// not, so columns are mixed on whichever side has fewer rows. A tensor of a type that the kernel is not
// compiled for passes through buffers of a few rows.
#include "cc/common/cpu/runs.h"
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

// out[0, n) = the weighted sum of `count` rows, from their element `at` on.
template <class A, class In, class Out>
void MixRows(bool plain, int count, const A* weights, const In* const* rows, int64_t at, int64_t n,
             Out* out) {
  if (plain && count == 2) return Blend<2>(n, weights, rows, at, out);
  if (plain && count == 4) return Blend<4>(n, weights, rows, at, out);
  WeightedSum(n, out, 1, [&](const auto& add) WARP_LAMBDA {
    for (int k = 0; k < count; ++k) add(weights[k], rows[k] + at);
  });
}

// Whether a tensor of a type has elements T.
template <class T>
bool Holds(DType type) {
  if (!IsFloat(type)) return type == DType::kUInt8 && std::is_same_v<T, uint8_t>;
  return DispatchFloat(type, [](auto zero) { return std::is_same_v<decltype(zero), T>; });
}

// Writes ranges of output rows. In and Out are the tensors' types, or A for those that are converted.
template <class In, class Out, class A = Acc<Out>>
class RowResizer {
 public:
  RowResizer(const ResizeTables<A>& t, const ResizeTensors& tensors)
      : t_(t),
        p_(t.p),
        tensors_(tensors),
        in_size_(p_.from[2] * p_.channels),
        out_size_(p_.to[2] * p_.channels),
        sources_(p_.batch * p_.from[0] * p_.from[1]),
        taps_(t.axis[0].pitch * t.axis[1].pitch),
        grows_(int64_t{p_.to[0]} * p_.to[1] > int64_t{p_.from[0]} * p_.from[1] && taps_ <= kCachedRows),
        converts_in_(!Holds<In>(p_.in_type)),
        converts_out_(!Holds<Out>(p_.out_type)),
        mixer_(t, grows_ ? sources_ : rows()),
        // An image's rows are read in order, so groups never overlap and few of them cover a run.
        slots_(p_.from[0] == 1 && p_.to[0] == 1 ? static_cast<int>(CeilDiv(taps_ - 1, group())) + 1 : taps_) {
  }

  int64_t rows() const { return p_.batch * p_.to[0] * p_.to[1]; }

  // Ranges should start at multiples of this.
  int64_t group() const { return mixer_.group(); }

  // The length of the `work` that a call needs.
  int64_t work_size() const { return mixer_.work_size() + mixed_size() + read_size() + written_size(); }

  void operator()(int64_t begin, int64_t end, A* work) const {
    A *const mixed = work + mixer_.work_size(), *const read = mixed + mixed_size();
    if (grows_) return ColumnsThenRows(begin, end, work, mixed, read);
    RowsThenColumns(begin, end, work, mixed, read, read + read_size());
  }

 private:
  int64_t mixed_size() const {
    return group() * (grows_ ? slots_ * RowPitch(out_size_) : RowPitch(in_size_));
  }
  int64_t read_size() const { return converts_in_ ? RowPitch((grows_ ? group() : taps_) * in_size_) : 0; }
  int64_t written_size() const { return converts_out_ && !grows_ ? RowPitch(group() * out_size_) : 0; }

  // `count` input rows: the tensor's own, or converted into `buffer` unless that `holds` them already.
  const In* Read(int64_t source, int64_t count, A* buffer, bool holds = false) const {
    if (!converts_in_) return static_cast<const In*>(tensors_.images) + source * in_size_;
    if (!holds) ReadRun(p_.In(), tensors_.images, source * in_size_, count * in_size_, buffer);
    return reinterpret_cast<const In*>(buffer);
  }

  void RowsThenColumns(int64_t begin, int64_t end, A* work, A* mixed, A* read, A* written) const {
    const int64_t pitch = RowPitch(in_size_), down = t_.axis[1].pitch;
    int64_t held[kLongestSum];  // The row in each slot of `read`. Those of one output never share a slot.
    std::fill_n(held, taps_, -1);
    for (int64_t row = begin; row < end; row += group()) {
      const int together = static_cast<int>(Min(group(), end - row));
      for (int i = 0; i < together; ++i) {
        A weights[kLongestSum];
        const In* rows[kLongestSum];
        int count = 0;
        RowTaps<A>(t_, row + i).ForEach([&](A weight, int64_t source) {
          const int64_t slot =
              converts_in_ ? source / p_.from[1] % t_.axis[0].pitch * down + source % p_.from[1] % down : 0;
          weights[count] = weight;
          rows[count++] =
              Read(source, 1, read + slot * in_size_, std::exchange(held[slot], source) == source);
        });
        MixRows(t_.IsPlain(), count, weights, rows, 0, in_size_, mixed + i * pitch);
      }
      Out* out = converts_out_ ? reinterpret_cast<Out*>(written)
                               : static_cast<Out*>(tensors_.resized) + row * out_size_;
      mixer_(together, mixed, pitch, out, out_size_, work);
      if (converts_out_) WriteRun(p_.Out(), written, together * out_size_, tensors_.resized, row * out_size_);
    }
  }

  void ColumnsThenRows(int64_t begin, int64_t end, A* work, A* cache, A* read) const {
    constexpr int64_t kPiece = kPieceBytes / sizeof(Out);
    const int64_t pitch = RowPitch(out_size_), size = SizeOf(p_.out_type), group = mixer_.group();
    const bool plain = t_.IsPlain();
    Writer writer(static_cast<char*>(tensors_.resized) + begin * out_size_ * size,
                  Writer::ModeFor(rows() * out_size_ * size));
    int64_t held[kCachedRows], last_use[kCachedRows];  // Each slot's first row, and its last use.
    std::fill_n(held, slots_, -group);
    std::fill_n(last_use, slots_, -1);
    for (int64_t row = begin; row < end; ++row) {
      A weights[kCachedRows], sums[kPiece];
      const A* rows[kCachedRows];
      int count = 0;
      RowTaps<A>(t_, row).ForEach([&](A weight, int64_t source) {
        int64_t slot = 0;
        while (slot < slots_ && (source < held[slot] || source >= held[slot] + group)) ++slot;
        if (slot == slots_) {
          slot = std::min_element(last_use, last_use + slots_) - last_use;
          held[slot] = source;
          const int together = static_cast<int>(Min(group, sources_ - source));
          mixer_(together, Read(source, together, read), in_size_, cache + slot * group * pitch, pitch, work);
        }
        last_use[slot] = row * kCachedRows + count;
        weights[count] = weight;
        rows[count++] = cache + (slot * group + source - held[slot]) * pitch;
      });
      for (int64_t at = 0; at < out_size_; at += kPiece) {
        const int64_t piece = Min(kPiece, out_size_ - at);
        MixRows(plain, count, weights, rows, at, piece,
                converts_out_ ? reinterpret_cast<Out*>(sums) : writer.Next<Out>());
        if (converts_out_) WriteRun(p_.Out(), sums, piece, writer.Next<char>(), 0);
        writer.Advance(piece * size);
      }
    }
  }

  const ResizeTables<A>& t_;
  const ResizeParams& p_;
  const ResizeTensors& tensors_;
  const int64_t in_size_, out_size_, sources_;
  const int taps_;
  const bool grows_, converts_in_, converts_out_;
  const ColumnMixer<A> mixer_;
  const int slots_;
};

template <class In, class Out, class A = Acc<Out>>
Status RunSums(const Device& device, const ResizeFilters& filters, const ResizeTensors& tensors,
               Scratch& scratch) {
  const ResizeParams& p = filters.p;
  const ResizeTables<A> t(filters, kTablePiece, scratch);
  const RowResizer<In, Out> resizer(t, tensors);
  const int64_t group = resizer.group(), groups = CeilDiv(resizer.rows(), group);
  const Device crew{static_cast<int>(Min<int64_t>(device.workers, groups)), device.schedule};
  A* buffers = scratch.Take<A>(resizer.work_size() * crew.workers);
  if (scratch.measuring()) return {};
  Fill(device, t);
  const double cycles = (1.0 * p.to[2] + 1.0 * p.from[2] * p.from[1] / p.to[1]) * (2 + group * p.channels);
  ParallelFor(crew, groups, cycles, [&](int64_t first, int64_t stop, int worker) {
    resizer(first * group, Min(stop * group, resizer.rows()), buffers + worker * resizer.work_size());
  });
  return {};
}

// Nearest resizing copies whole pixels, so that it is exact for every type.
Status RunNearest(const Device& device, const ResizeFilters& filters, const char* in, char* out,
                  Scratch& scratch) {
  const ResizeParams& p = filters.p;
  const ResizeTables<float> t(filters, kTablePiece, scratch);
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
  if (p.ReadsNothing()) {
    if (!scratch.measuring()) memset(t.resized, 0, p.OutputBytes());
    return {};
  }
  const ResizeFilters filters(p, scratch);
  if (p.Copies())
    return RunNearest(device, filters, static_cast<const char*>(t.images), static_cast<char*>(t.resized),
                      scratch);
  if (filters.HasLongSums()) return ResizeByPasses(device, filters, t, scratch);
  if (IsSignals(filters)) return ResizeSignals(device, filters, t, scratch);
  if (p.in_type == DType::kUInt8) return RunSums<uint8_t, float>(device, filters, t, scratch);
  return DispatchFloat(
      IsFloat(p.in_type) && p.in_type == p.out_type ? p.in_type : SumType(p.out_type),
      [&](auto zero) { return RunSums<decltype(zero), decltype(zero)>(device, filters, t, scratch); });
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(ResizeFunctor, Resize)
