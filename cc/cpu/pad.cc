// Padding and its adjoint. The middle of a row is one copy, in either direction.
#include <algorithm>

#include "cc/cpu/launchers.h"
#include "cc/cpu/writer.h"

namespace warp_ops::cpu {
namespace {

// Covers the rows of the output, in order, with calls of piece(writer, index, begin, end). `index` holds the
// row's position along each outer axis, and the piece writes its pixels [begin, end).
template <class Piece>
void ForEachPiece(const Device& device, const PadParams& p, bool padded, void* out, const Piece& piece) {
  const auto extent = [&](int i) { return padded ? p.axis[i].padded : p.axis[i].size; };
  const int64_t width = extent(p.rank - 1), pixel = p.inner * SizeOf(p.dtype),
                pixels = p.Rows(padded) * width;
  ParallelFor(device, pixels, pixel / 4.0, [&](int64_t begin, int64_t end, int) {
    Writer writer(static_cast<char*>(out) + begin * pixel, Writer::ModeFor(pixels * pixel));
    int64_t index[kMaxPadRank];
    for (int64_t i = p.rank - 2, rest = begin / width; i >= 0; rest /= extent(i--))
      index[i] = rest % extent(i);
    for (int64_t start = begin / width * width; start < end; start += width) {
      piece(writer, index, Max<int64_t>(begin - start, 0), Min(end - start, width));
      for (int i = p.rank - 2; i >= 0 && ++index[i] == extent(i); --i) index[i] = 0;
    }
  });
}

// The most pixels of a border that are looked up once, for all rows. Finding one may divide.
constexpr int kListed = 256;

// The padded pixels [begin, end) at one end of a row, and the pixels that they show. Small ones are listed.
class Shown {
 public:
  Shown(const PadParams& p, int64_t begin, int64_t end)
      : p_(p),
        begin_(begin),
        pixel_(p.inner * SizeOf(p.dtype)),
        listed_(p.boundary != Boundary::kConstant && end - begin <= kListed &&
                pixel_ <= Writer::kRoom / kListed) {
    for (int64_t x = begin; x < end && listed_; ++x) offset_[x - begin] = Offset(x);
  }

  WARP_INLINE void Write(Writer& writer, const char* row, int64_t first, int64_t stop) const {
    if (!listed_) {
      for (int64_t x = first; x < stop; ++x) writer.Copy(row + Offset(x), pixel_);
      return;
    }
    DispatchInt<4, 8, 12, 16, 1, 2, 3, 0>(pixel_, [&](auto fixed) {
      const int64_t bytes = fixed ? fixed : pixel_;
      char* out = writer.Next<char>();
      for (int64_t x = first; x < stop; ++x, out += bytes) memcpy(out, row + offset_[x - begin_], bytes);
    });
    writer.Advance((stop - first) * pixel_);
  }

 private:
  int64_t Offset(int64_t x) const { return p_.last().Source(x, p_.boundary) * pixel_; }

  const PadParams& p_;
  int64_t begin_, pixel_, offset_[kListed];
  bool listed_;
};

// Writes `count` sums, of at most kRoom bytes, that add(sums) adds up.
template <class T, class Add>
WARP_INLINE void WriteSums(Writer& writer, int64_t count, const Add& add) {
  Acc<T> sums[Writer::kRoom / sizeof(T)];
  std::fill_n(sums, count, 0);
  add(sums);
  T* out = writer.Next<T>();
  for (int64_t i = 0; i < count; ++i) out[i] = Narrow<T>(sums[i]);
  writer.Advance(count * sizeof(T));
}

template <class T>
WARP_INLINE void AddRun(int64_t count, const T* __restrict run, Acc<T>* __restrict sums) {
  for (int64_t i = 0; i < count; ++i) sums[i] += Widen(run[i]);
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

  template <class T>
  void Add(const T* row, Acc<T>* sums) const {
    DispatchInt<1, 2, 3, 4, 0>(inner_, [&](auto fixed) {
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

template <class T>
void RunAdjoint(const Device& device, const PadParams& p, const T* padded, T* out) {
  const PadAxis& last = p.last();
  const Copied left(p, 0, last.single_begin), right(p, last.single_end, last.size);
  PadParams outer = p;
  --outer.rank;
  const int64_t pitch = last.padded * p.inner;
  ForEachPiece(device, p, false, out, [&](Writer& writer, const int64_t* index, int64_t begin, int64_t end) {
    bool single = true;
    int64_t in_place = 0;
    for (int i = 0; i < outer.rank && single; ++i) {
      single = p.axis[i].Single(index[i]);
      if (single) in_place = in_place * p.axis[i].padded + index[i] + p.axis[i].before;
    }
    // Writes `count` sums, to which add(row, sums) adds what one copy of the row has.
    const auto write = [&](int64_t count, const auto& add) {
      WriteSums<T>(writer, count, [&](Acc<T>* sums) {
        const auto add_row = [&](int64_t row) { add(padded + row * pitch, sums); };
        single ? add_row(in_place) : ForEachCopy(outer, index, add_row);
      });
    };
    for (int64_t x = begin, pixels; x < end; x += pixels) {
      const Copied& border = x < last.single_begin ? left : right;
      if ((pixels = border.Covers(x, end)) > 0) {
        write(pixels * p.inner, [&](const T* row, Acc<T>* sums) { border.Add(row, sums); });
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
        write(count, [&](const T* row, Acc<T>* sums) {
          for (int64_t k = 0; k < columns.size(); ++k) AddRun(count, row + columns[k] * p.inner + at, sums);
        });
      }
    }
  });
}

}  // namespace

Status Pad(const Device& device, const PadParams& p, const void* in, const void* constant, void* out) {
  const PadAxis& last = p.last();
  const int64_t element = SizeOf(p.dtype), pixel = p.inner * element;
  char constants[4096];
  memcpy(constants, constant, element);
  for (size_t done = element; done < sizeof(constants); done *= 2) memcpy(constants + done, constants, done);
  const Shown before(p, 0, Min(last.before, last.padded)),
      after(p, Max<int64_t>(last.before + last.size, 0), last.padded);
  ForEachPiece(device, p, true, out, [&](Writer& writer, const int64_t* index, int64_t begin, int64_t end) {
    const auto fill = [&](int64_t pixels) {
      for (int64_t left = pixels * pixel; left > 0; left -= sizeof(constants))
        writer.Copy(constants, Min<int64_t>(left, sizeof(constants)));
    };
    int64_t source_row = 0;
    for (int i = 0; i + 1 < p.rank; ++i) {
      const int64_t source = p.axis[i].Source(index[i], p.boundary);
      if (source < 0) return fill(end - begin);
      source_row = source_row * p.axis[i].size + source;
    }
    const char* from = static_cast<const char*>(in) + source_row * last.size * pixel;
    const auto border = [&](const Shown& shown, int64_t first, int64_t stop) {
      p.boundary == Boundary::kConstant ? fill(stop - first) : shown.Write(writer, from, first, stop);
    };
    const int64_t left = Clamp(last.before, begin, end), right = Clamp(last.before + last.size, left, end);
    border(before, begin, left);
    if (left < right) writer.Copy(from + (left - last.before) * pixel, (right - left) * pixel);
    border(after, right, end);
  });
  return {};
}

Status PadAdjoint(const Device& device, const PadParams& p, const void* padded, void* out) {
  DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    RunAdjoint(device, p, static_cast<const T*>(padded), static_cast<T*>(out));
  });
  return {};
}

}  // namespace warp_ops::cpu
