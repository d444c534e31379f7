// How padding and its adjoint walk the rows of their output.
#ifndef CC_OPS_PAD_CPU_PAD_ROWS_H_
#define CC_OPS_PAD_CPU_PAD_ROWS_H_

#include "cc/common/cpu/device.h"
#include "cc/common/cpu/writer.h"
#include "cc/ops/pad/pad.h"
#include "cc/ops/pad/tuning.h"

namespace warp_ops::cpu {

// Covers the rows of the output, in order. `index` holds a row's position along each outer axis.
//
// piece(writer, index, begin, end) writes the pixels [begin, end) of a row. Short rows would spend most of
// their time on that call, so they are first offered to run(writer, index, most). That writes up to `most`
// whole rows, which fit the writer's room and differ only in their last index, and returns how many.
template <class Piece, class Run>
void ForEachPiece(const Device& device, const PadParams& p, bool padded, void* out, const Piece& piece,
                  const Run& run) {
  const auto extent = [&](int i) { return padded ? p.axis[i].padded : p.axis[i].size; };
  const int64_t width = extent(p.rank - 1), pixel = p.inner * SizeOf(p.dtype),
                pixels = p.Rows(padded) * width, fitting = p.rank > 1 ? Writer::kRoom / (width * pixel) : 0;
  ParallelFor(device, pixels, pixel / 4.0, [&](int64_t begin, int64_t end, int) {
    Writer writer(static_cast<char*>(out) + begin * pixel, Writer::ModeFor(pixels * pixel));
    int64_t index[kMaxPadRank];
    for (int64_t i = p.rank - 2, rest = begin / width; i >= 0; rest /= extent(i--))
      index[i] = rest % extent(i);
    for (int64_t start = begin / width * width; start < end; start += width) {
      const bool whole = fitting >= kShortestRun && start >= begin && start + fitting * width <= end;
      const int64_t rows =
          whole ? run(writer, index, Min(fitting, extent(p.rank - 2) - index[p.rank - 2])) : 0;
      if (rows > 0) {
        start += (rows - 1) * width;
        index[p.rank - 2] += rows - 1;
      } else {
        piece(writer, index, Max<int64_t>(begin - start, 0), Min(end - start, width));
      }
      for (int i = p.rank - 2; i >= 0 && ++index[i] == extent(i); --i) index[i] = 0;
    }
  });
}

// Adjacent padded pixels whose sources are `step` apart, which is 1, 0 or -1.
struct Stretch {
  int64_t source, step, length;
};

// The stretch from the padded pixel `first` on, up to `stop`. Under `edge` they must lie within one border.
inline Stretch StretchAt(const PadAxis& axis, Boundary boundary, int64_t first, int64_t stop) {
  const int64_t source = axis.Source(first, boundary);
  if (boundary == Boundary::kEdge || axis.size == 1) return {source, 0, stop - first};
  const int64_t step = boundary == Boundary::kWrap ? 1 : axis.Source(first + 1, boundary) - source;
  return {source, step, Min(step > 0 ? axis.size - source : step < 0 ? source + 1 : 1, stop - first)};
}

// Copies `bytes` from each of `rows` rows. Pitches are in bytes. Long runs prefetch as many rows again.
inline void CopyColumn(int64_t rows, int64_t bytes, const void* from, int64_t from_pitch, void* to,
                       int64_t to_pitch) {
  SpecializeInt<4, 8, 12, 16, 1, 2, 3>(bytes, [&](auto fixed) {
    const char* in = static_cast<const char*>(from);
    char* out = static_cast<char*>(to);
    for (int64_t row = 0; row < rows; ++row, in += from_pitch, out += to_pitch) {
      for (int64_t at = 0; !fixed && at < bytes; at += 64) PrefetchPast(in + at, rows * from_pitch);
      memcpy(out, in, fixed ? fixed : bytes);
    }
  });
}

}  // namespace warp_ops::cpu

#endif  // CC_OPS_PAD_CPU_PAD_ROWS_H_
