// Padding and its adjoint. The middle of a row is one copy, in either direction.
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
    Writer writer(static_cast<char*>(out) + begin * pixel, Writer::Streams(pixels * pixel));
    int64_t index[kMaxPadRank];
    for (int64_t i = p.rank - 2, rest = begin / width; i >= 0; rest /= extent(i--))
      index[i] = rest % extent(i);
    for (int64_t start = begin / width * width; start < end; start += width) {
      piece(writer, index, Max<int64_t>(begin - start, 0), Min(end - start, width));
      for (int i = p.rank - 2; i >= 0 && ++index[i] == extent(i); --i) index[i] = 0;
    }
  });
}

// Writes the sums of `length` elements over the runs that for_each_run(add) gives to add(run).
template <class T, class Runs>
void WriteSums(Writer& writer, int64_t length, const Runs& for_each_run) {
  constexpr int64_t kChunk = Writer::kRoom / sizeof(T);
  for (int64_t at = 0; at < length; at += kChunk) {
    const int64_t count = Min(kChunk, length - at);
    Acc<T> sums[kChunk];
    bool first = true;
    for_each_run([&](const T* run) {
      for (int64_t i = 0; i < count; ++i) sums[i] = (first ? 0 : sums[i]) + Widen(run[at + i]);
      first = false;
    });
    T* out = writer.Next<T>();
    for (int64_t i = 0; i < count; ++i) out[i] = Narrow<T>(first ? 0 : sums[i]);
    writer.Advance(count * sizeof(T));
  }
}

// The copies of the pixels at the ends of a row. Finding them divides, so the outermost are kept.
class BorderCopies {
 public:
  explicit BorderCopies(const PadParams& p) : axis_(p.last()), boundary_(p.boundary) {
    for (int64_t i = 0; i < Min(kKept, axis_.size); ++i) {
      kept_[0][i] = axis_.Targets(i, boundary_);
      kept_[1][i] = axis_.Targets(axis_.size - 1 - i, boundary_);
    }
  }

  Copies operator()(int64_t x) const {
    const int64_t back = axis_.size - 1 - x;
    return x < kKept ? kept_[0][x] : back < kKept ? kept_[1][back] : axis_.Targets(x, boundary_);
  }

 private:
  static constexpr int64_t kKept = 8;
  const PadAxis& axis_;
  Boundary boundary_;
  Copies kept_[2][kKept];
};

template <class T>
void RunAdjoint(const Device& device, const PadParams& p, const T* padded, T* out) {
  const PadAxis& last = p.last();
  const BorderCopies border(p);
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
    for (int64_t x = begin, pixels; x < end; x += pixels) {
      pixels = last.Single(x) ? Min(end, last.single_end) - x : 1;
      if (single && last.Single(x)) {
        writer.Copy(padded + in_place * pitch + (x + last.before) * p.inner, pixels * p.inner * sizeof(T));
        continue;
      }
      const Copies columns = border(x);
      WriteSums<T>(writer, pixels * p.inner, [&](const auto& add) {
        const auto add_row = [&](int64_t row) {
          for (int64_t k = 0; k < columns.size(); ++k) add(padded + row * pitch + columns[k] * p.inner);
        };
        single ? add_row(in_place) : ForEachCopy(outer, index, add_row);
      });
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
    const auto border = [&](int64_t first, int64_t stop) {
      if (p.boundary == Boundary::kConstant) return fill(stop - first);
      for (int64_t x = first; x < stop; ++x) writer.Copy(from + last.Source(x, p.boundary) * pixel, pixel);
    };
    const int64_t left = Clamp(last.before, begin, end), right = Clamp(last.before + last.size, left, end);
    border(begin, left);
    if (left < right) writer.Copy(from + (left - last.before) * pixel, (right - left) * pixel);
    border(right, end);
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
