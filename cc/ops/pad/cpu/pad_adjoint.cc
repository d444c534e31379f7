// The adjoint of padding. The middle of a row that is shown once is one copy. The rest is summed in the type
// A, which is float64 where an element has many copies.
#include "cc/common/cpu/simd.h"
#include "cc/ops/pad/cpu/pad_rows.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

template <class T, class A>
WARP_INLINE void AddRun(int64_t count, const T* run, A* sums) {
  if constexpr (std::is_same_v<A, Acc<T>>) {
    AddScaled(count, 1, run, sums);
  } else {
    for (int64_t i = 0; i < count; ++i) sums[i] += Widen(run[i]);
  }
}

template <class T, class A>
WARP_INLINE void RoundRun(int64_t count, const A* sums, T* run) {
  if constexpr (std::is_same_v<A, Acc<T>>) {
    Copy(count, sums, run);
  } else {
    for (int64_t i = 0; i < count; ++i) run[i] = Narrow<T>(static_cast<float>(sums[i]));
  }
}

// Writes `count` sums, of at most kRoom bytes, that add(sums) adds up.
template <class T, class A, class Add>
WARP_INLINE void WriteSums(Writer& writer, int64_t count, const Add& add) {
  A sums[Writer::kRoom / sizeof(T)];
  std::fill_n(sums, count, 0);
  add(sums);
  RoundRun(count, sums, writer.Next<T>());
  writer.Advance(count * sizeof(T));
}

// The pixels [begin, end) at one end of an unpadded row, with a list of their copies if that is short.
class Copied {
 public:
  Copied(const PadParams& p, int64_t begin, int64_t end) : begin_(begin), end_(end), inner_(p.inner) {
    listed_ = (end - begin) * inner_ * SizeOf(p.dtype) <= Writer::kRoom;
    for (int64_t x = begin; x < end && listed_; ++x) {
      const Copies copies = p.last().Targets(x, p.boundary);
      listed_ = count_ + copies.size() <= kListed;
      for (int64_t k = 0; k < copies.size() && listed_; ++k)
        terms_[count_++] = {(x - begin) * inner_, copies[k] * inner_};
    }
  }

  // How many pixels Add covers, if they are the first of [x, end); otherwise 0.
  int64_t Covers(int64_t x, int64_t end) const {
    return listed_ && x == begin_ && end_ <= end ? end_ - x : 0;
  }

  bool listed() const { return listed_; }

  template <class T, class A>
  void Add(const T* row, A* sums) const {
    SpecializeInt<1, 2, 3, 4>(inner_, [&](auto fixed) {
      for (int k = 0; k < count_; ++k)
        AddRun(fixed ? fixed : inner_, row + terms_[k].from, sums + terms_[k].to);
    });
  }

 private:
  struct Term {
    int64_t to, from;
  };
  int64_t begin_, end_, inner_;
  Term terms_[kListed];
  int count_ = 0;
  bool listed_;
};

// Adds every copy, in a padded row, of the pixels [begin, end).
template <class T, class A>
void AddStretches(const PadParams& p, const T* row, int64_t begin, int64_t end, A* __restrict sums) {
  for (int64_t x = 0, padded = p.last().padded; x < padded;) {
    const auto [source, step, length] = StretchAt(p.last(), p.boundary, x, padded);
    const int64_t lowest = step < 0 ? source - length + 1 : source, first = Max(lowest, begin),
                  count = Min(lowest + length, end) - first;
    const bool reversed = step < 0;
    if (count > 0) {
      const T* const from = row + (x + (reversed ? source - first : first - source)) * p.inner;
      A* const to = sums + (first - begin) * p.inner;
      if (!reversed) AddRun(count * p.inner, from, to);
      if (reversed) {
        SpecializeInt<1, 2, 3, 4>(p.inner, [&](auto fixed) {
          const int64_t inner = fixed ? fixed : p.inner;
          for (int64_t i = 0; i < count; ++i) {
            for (int64_t c = 0; c < inner; ++c) to[i * inner + c] += Widen(from[c - i * inner]);
          }
        });
      }
    }
    x += length;
  }
}

// The one padded row that shows a row, or -1 if there is not just one, in place.
WARP_INLINE int64_t InPlace(const PadParams& p, const int64_t* index) {
  int64_t row = 0;
  for (int i = 0; i + 1 < p.rank; ++i) {
    if (!p.axis[i].Single(index[i])) return -1;
    row = row * p.axis[i].padded + index[i] + p.axis[i].before;
  }
  return row;
}

// Folds adjacent padded rows: their middles, and each column of the borders. A column's pixels are put side
// by side, so that vectors convert them.
template <class A, class T>
void FoldRows(const PadParams& p, int64_t rows, const T* from, T* to) {
  const PadAxis& last = p.last();
  const int64_t pixel = p.inner * sizeof(T), from_pitch = last.padded * pixel, to_pitch = last.size * pixel,
                count = rows * p.inner;
  for (int64_t x = 0, pixels; x < last.size; x += pixels) {
    pixels = last.Single(x) ? last.single_end - x : 1;
    if (last.Single(x)) {
      CopyColumn(rows, pixels * pixel, from + (x + last.before) * p.inner, from_pitch, to + x * p.inner,
                 to_pitch);
      continue;
    }
    const Copies columns = last.Targets(x, p.boundary);
    T column[Writer::kRoom / sizeof(T)];
    A sums[Writer::kRoom / sizeof(T)];
    std::fill_n(sums, count, 0);
    for (int64_t k = 0; k < columns.size(); ++k) {
      CopyColumn(rows, pixel, from + columns[k] * p.inner, from_pitch, column, pixel);
      AddRun(count, column, sums);
    }
    RoundRun(count, sums, column);
    CopyColumn(rows, pixel, column, pixel, to + x * p.inner, to_pitch);
  }
}

template <class A, class T>
void RunAdjoint(const Device& device, const PadParams& p, const T* padded, T* out) {
  const PadAxis& last = p.last();
  const Copied left(p, 0, last.single_begin), right(p, last.single_end, last.size);
  PadParams outer = p;
  --outer.rank;
  const int64_t pitch = last.padded * p.inner;
  const bool stretches =
      p.boundary != Boundary::kConstant && p.boundary != Boundary::kEdge && last.size >= kShortestStretch;
  const int64_t fitting = stretches ? Writer::kRoom / (p.inner * sizeof(T)) : 0;
  const auto piece = [&](Writer& writer, const int64_t* index, int64_t begin, int64_t end) {
    const int64_t in_place = InPlace(p, index);
    const bool single = in_place >= 0;
    // Writes `count` sums, to which add(row, sums) adds what one copy of the row has.
    const auto write = [&](int64_t count, const auto& add) {
      WriteSums<T, A>(writer, count, [&](A* sums) {
        const auto add_row = [&](int64_t row) { add(padded + row * pitch, sums); };
        single ? add_row(in_place) : ForEachCopy(outer, index, add_row);
      });
    };
    for (int64_t x = begin, pixels; x < end; x += pixels) {
      const Copied& border = x < last.single_begin ? left : right;
      if ((pixels = border.Covers(x, end)) > 0) {
        write(pixels * p.inner, [&](const T* row, A* sums) { border.Add(row, sums); });
        continue;
      }
      if (fitting > 1 && !last.Single(x) && !border.listed()) {
        pixels = Min(fitting, Min(end, x < last.single_begin ? last.single_begin : last.size) - x);
        write(pixels * p.inner, [&](const T* row, A* sums) { AddStretches(p, row, x, x + pixels, sums); });
        continue;
      }
      pixels = last.Single(x) ? Min(end, last.single_end) - x : 1;
      if (single && last.Single(x)) {
        writer.Copy(padded + in_place * pitch + (x + last.before) * p.inner, pixels * p.inner * sizeof(T));
        continue;
      }
      const Copies columns = last.Targets(x, p.boundary);
      for (int64_t at = 0, count; at < pixels * p.inner; at += count) {
        count = Min<int64_t>(Writer::kRoom / sizeof(T), pixels * p.inner - at);
        write(count, [&](const T* row, A* sums) {
          for (int64_t k = 0; k < columns.size(); ++k) AddRun(count, row + columns[k] * p.inner + at, sums);
        });
      }
    }
  };
  const auto run = [&](Writer& writer, const int64_t* index, int64_t most) -> int64_t {
    const PadAxis& down = p.axis[p.rank - 2];
    const int64_t y = index[p.rank - 2], in_place = InPlace(p, index), length = last.size * p.inner;
    const int64_t end = y < down.single_begin ? down.single_begin
                        : down.Single(y)      ? down.single_end
                                              : down.size;
    int64_t rows = Min(most, end - y);
    if (in_place >= 0) {
      FoldRows<A>(p, rows, padded + in_place * pitch, writer.Next<T>());
      writer.Advance(rows * length * sizeof(T));
      return rows;
    }
    constexpr int64_t kHeld = Writer::kRoom / sizeof(A);
    rows = Min(rows, kHeld / Max(pitch, length));
    if (rows == 0) return 0;
    A copies[kHeld];
    std::fill_n(copies, rows * pitch, 0);
    int64_t at[kMaxPadRank];
    std::copy_n(index, outer.rank, at);
    // Rows between the borders of their axis have adjacent copies.
    for (int64_t row = 0, together = down.Single(y) ? rows : 1; row < rows; row += together) {
      at[outer.rank - 1] = y + row;
      ForEachCopy(outer, at, [&](int64_t copy) {
        AddRun(together * pitch, padded + copy * pitch, copies + row * pitch);
      });
    }
    WriteSums<T, A>(writer, rows * length, [&](A* sums) { FoldRows<A>(p, rows, copies, sums); });
    return rows;
  };
  ForEachPiece(device, p, false, out, piece, run);
}

}  // namespace

Status PadAdjoint(const Device& device, const PadParams& p, const PadAdjointTensors& t, Scratch& scratch) {
  if (scratch.measuring()) return {};
  const bool long_sums = p.MostCopiesOfRow() * p.last().MostCopies(p.boundary) > kMostFloatCopies;
  DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    const auto run = long_sums ? RunAdjoint<double, T> : RunAdjoint<Acc<T>, T>;
    run(device, p, static_cast<const T*>(t.padded), static_cast<T*>(t.x));
  });
  return {};
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(PadAdjointFunctor, PadAdjoint)
