// Padding and its adjoint. The middle of a row is one memcpy, in either direction.
#include <algorithm>

#include "cc/cpu/launchers.h"

namespace warp_ops::cpu {
namespace {

// Covers `rows` rows of `width` pixels with calls of piece(index, row, begin,
// end), where `index` holds the row's position along each outer axis.
template <class Piece>
void ForEachPiece(const Device& device, const PadParams& p, bool padded, const Piece& piece) {
  const auto extent = [&](int i) { return padded ? p.axis[i].padded : p.axis[i].size; };
  const int64_t width = extent(p.rank - 1);
  ParallelFor(device, p.Rows(padded) * width, p.inner * SizeOf(p.dtype) / 4.0,
              [&](int64_t begin, int64_t end, int) {
                int64_t index[kMaxPadRank];
                for (int64_t i = p.rank - 2, rest = begin / width; i >= 0; rest /= extent(i--))
                  index[i] = rest % extent(i);
                for (int64_t row = begin / width; row * width < end; ++row) {
                  piece(index, row, Max<int64_t>(begin - row * width, 0), Min(end - row * width, width));
                  for (int i = p.rank - 2; i >= 0 && ++index[i] == extent(i); --i) index[i] = 0;
                }
              });
}

// Repeats the `size` bytes of `value` over [out, out + bytes).
void Fill(char* out, int64_t bytes, const void* value, int64_t size) {
  if (bytes == 0) return;
  memcpy(out, value, size);
  for (int64_t done = size; done < bytes;) {
    const int64_t next = Min(Min(done, size * 4096), bytes - done);
    memcpy(out + done, out, next);
    done += next;
  }
}

// Adds the copies of `length` elements, starting with those of the pixel at `index`.
template <class T>
void SumCopies(const PadParams& p, const int64_t* index, int64_t length, const T* padded, T* out) {
  constexpr int64_t kChunk = 1024;
  for (int64_t at = 0; at < length; at += kChunk) {
    const int64_t count = Min(kChunk, length - at);
    Acc<T> sums[kChunk];
    std::fill_n(sums, count, 0);
    ForEachCopy(p, index, [&](int64_t position) {
      for (int64_t i = 0; i < count; ++i) sums[i] += Widen(padded[position * p.inner + at + i]);
    });
    for (int64_t i = 0; i < count; ++i) out[at + i] = Narrow<T>(sums[i]);
  }
}

template <class T>
void RunAdjoint(const Device& device, const PadParams& p, const T* padded, T* out) {
  const PadAxis& last = p.last();
  ForEachPiece(device, p, false, [&](int64_t* index, int64_t row, int64_t begin, int64_t end) {
    bool single = true;
    for (int i = 0; i + 1 < p.rank; ++i) single &= p.axis[i].Single(index[i]);
    for (int64_t x = begin, pixels; x < end; x += pixels) {
      index[p.rank - 1] = x;
      pixels = last.Single(x) ? Min(end, last.single_end) - x : 1;
      T* to = out + (row * last.size + x) * p.inner;
      if (single && last.Single(x)) {
        ForEachCopy(p, index, [&](int64_t position) {
          std::copy_n(padded + position * p.inner, pixels * p.inner, to);
        });
      } else {
        SumCopies(p, index, pixels * p.inner, padded, to);
      }
    }
  });
}

}  // namespace

Status Pad(const Device& device, const PadParams& p, const void* in, const void* constant, void* out) {
  const PadAxis& last = p.last();
  const int64_t element = SizeOf(p.dtype), pixel = p.inner * element;
  ForEachPiece(device, p, true, [&](const int64_t* index, int64_t row, int64_t begin, int64_t end) {
    char* to = static_cast<char*>(out) + row * last.padded * pixel;
    int64_t source_row = 0;
    for (int i = 0; i + 1 < p.rank; ++i) {
      const int64_t source = p.axis[i].Source(index[i], p.boundary);
      if (source < 0) return Fill(to + begin * pixel, (end - begin) * pixel, constant, element);
      source_row = source_row * p.axis[i].size + source;
    }
    const char* from = static_cast<const char*>(in) + source_row * last.size * pixel;
    const auto border = [&](int64_t first, int64_t stop) {
      if (p.boundary == Boundary::kConstant)
        return Fill(to + first * pixel, (stop - first) * pixel, constant, element);
      for (int64_t x = first; x < stop; ++x)
        memcpy(to + x * pixel, from + last.Source(x, p.boundary) * pixel, pixel);
    };
    const int64_t left = Clamp(last.before, begin, end), right = Clamp(last.before + last.size, left, end);
    border(begin, left);
    if (left < right) memcpy(to + left * pixel, from + (left - last.before) * pixel, (right - left) * pixel);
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
