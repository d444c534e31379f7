// Padding and its adjoint. The middle of a row is one memcpy, in either direction.
#include <algorithm>

#include "cc/cpu/launchers.h"

namespace warp_ops::cpu {
namespace {

// Covers the rows of the output with calls of piece(copy, index, begin, end, to). `index` holds the row's
// position along each outer axis, pixel `begin` of it goes at `to`, and copy(to, from, bytes) writes a long
// run.
template <class Piece>
void ForEachPiece(const Device& device, const PadParams& p, bool padded, void* out, const Piece& piece) {
  constexpr int64_t kShortRow = 4096, kStaged = 4 * kShortRow;
  const auto extent = [&](int i) { return padded ? p.axis[i].padded : p.axis[i].size; };
  const int64_t width = extent(p.rank - 1), pixel = p.inner * SizeOf(p.dtype),
                pixels = p.Rows(padded) * width;
  ParallelFor(device, pixels, pixel / 4.0, [&](int64_t begin, int64_t end, int) {
    const RowWriter writer(pixels * pixel);
    // Short rows are assembled with their borders, and written several at a time.
    const bool staging = writer.streams() && width * pixel <= kShortRow;
    const auto copy = [&](void* to, const void* from, int64_t bytes) {
      staging ? void(memcpy(to, from, bytes)) : writer.Copy(to, from, bytes);
    };
    alignas(64) char staged[kStaged];
    char* to = static_cast<char*>(out) + begin * pixel;
    int64_t index[kMaxPadRank], held = 0;
    for (int64_t i = p.rank - 2, rest = begin / width; i >= 0; rest /= extent(i--))
      index[i] = rest % extent(i);
    for (int64_t start = begin / width * width; start < end; start += width) {
      const int64_t first = Max<int64_t>(begin - start, 0), stop = Min(end - start, width);
      piece(copy, index, first, stop, staging ? staged + held : to);
      held += (stop - first) * pixel;
      if (!staging || held > kStaged - kShortRow || start + width >= end) {
        if (staging) writer.Copy(to, staged, held);
        to += std::exchange(held, 0);
      }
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

// Adds the copies of a border pixel along the one padded row that shows it.
template <class T>
void SumAlongRow(const Copies& columns, int64_t inner, const T* row, T* out) {
  constexpr int64_t kChunk = 64;
  for (int64_t at = 0; at < inner; at += kChunk) {
    const int64_t count = Min(kChunk, inner - at);
    Acc<T> sums[kChunk] = {};
    for (int64_t k = 0; k < columns.size(); ++k) {
      const T* pixel = row + columns[k] * inner + at;
      for (int64_t i = 0; i < count; ++i) sums[i] += Widen(pixel[i]);
    }
    for (int64_t i = 0; i < count; ++i) out[at + i] = Narrow<T>(sums[i]);
  }
}

template <class T>
void RunAdjoint(const Device& device, const PadParams& p, const T* padded, T* out) {
  const PadAxis& last = p.last();
  ForEachPiece(device, p, false, out,
               [&](const auto& copy, int64_t* index, int64_t begin, int64_t end, char* piece) {
                 bool single = true;
                 int64_t in_place = 0;
                 for (int i = 0; i + 1 < p.rank && single; ++i) {
                   single = p.axis[i].Single(index[i]);
                   if (single) in_place = in_place * p.axis[i].padded + index[i] + p.axis[i].before;
                 }
                 const T* from = padded + (single ? in_place * last.padded * p.inner : 0);
                 for (int64_t x = begin, pixels; x < end; x += pixels) {
                   index[p.rank - 1] = x;
                   pixels = last.Single(x) ? Min(end, last.single_end) - x : 1;
                   T* to = reinterpret_cast<T*>(piece) + (x - begin) * p.inner;
                   if (!single) {
                     SumCopies(p, index, pixels * p.inner, padded, to);
                   } else if (last.Single(x)) {
                     copy(to, from + (x + last.before) * p.inner, pixels * p.inner * sizeof(T));
                   } else {
                     SumAlongRow(last.Targets(x, p.boundary), p.inner, from, to);
                   }
                 }
               });
}

}  // namespace

Status Pad(const Device& device, const PadParams& p, const void* in, const void* constant, void* out) {
  const PadAxis& last = p.last();
  const int64_t element = SizeOf(p.dtype), pixel = p.inner * element;
  ForEachPiece(device, p, true, out,
               [&](const auto& copy, const int64_t* index, int64_t begin, int64_t end, char* piece) {
                 const auto to = [&](int64_t x) { return piece + (x - begin) * pixel; };
                 int64_t source_row = 0;
                 for (int i = 0; i + 1 < p.rank; ++i) {
                   const int64_t source = p.axis[i].Source(index[i], p.boundary);
                   if (source < 0) return Fill(piece, (end - begin) * pixel, constant, element);
                   source_row = source_row * p.axis[i].size + source;
                 }
                 const char* from = static_cast<const char*>(in) + source_row * last.size * pixel;
                 const auto border = [&](int64_t first, int64_t stop) {
                   if (p.boundary == Boundary::kConstant)
                     return Fill(to(first), (stop - first) * pixel, constant, element);
                   for (int64_t x = first; x < stop; ++x)
                     memcpy(to(x), from + last.Source(x, p.boundary) * pixel, pixel);
                 };
                 const int64_t left = Clamp(last.before, begin, end),
                               right = Clamp(last.before + last.size, left, end);
                 border(begin, left);
                 if (left < right)
                   copy(to(left), from + (left - last.before) * pixel, (right - left) * pixel);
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
