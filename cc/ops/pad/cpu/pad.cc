// Padding. The middle of a row is one copy. It only moves memory, so the baseline instruction set serves
// every machine.
#include "cc/ops/pad/cpu/pad_rows.h"

namespace warp_ops::cpu {
namespace {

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
    if (!listed_) return WriteStretches(writer, row, first, stop);
    SpecializeInt<4, 8, 12, 16, 1, 2, 3>(pixel_, [&](auto fixed) {
      const int64_t bytes = fixed ? fixed : pixel_;
      char* out = writer.Next<char>();
      for (int64_t x = first; x < stop; ++x, out += bytes) memcpy(out, row + offset_[x - begin_], bytes);
    });
    writer.Advance((stop - first) * pixel_);
  }

 private:
  void WriteStretches(Writer& writer, const char* row, int64_t first, int64_t stop) const {
    for (int64_t x = first, pixels; x < stop; x += pixels) {
      const Stretch stretch = StretchAt(p_.last(), p_.boundary, x, stop);
      const char* const in = row + stretch.source * pixel_;
      pixels = stretch.step > 0 ? stretch.length : Clamp<int64_t>(Writer::kRoom / pixel_, 1, stretch.length);
      if (stretch.step > 0 || pixels == 1) {
        writer.Copy(in, pixels * pixel_);
        continue;
      }
      SpecializeInt<4, 8, 12, 16, 1, 2, 3>(pixel_, [&, count = pixels](auto fixed) {
        const int64_t bytes = fixed ? fixed : pixel_;
        char* __restrict const out = writer.Next<char>();
        if (stretch.step == 0) {
          for (int64_t i = 0; i < count; ++i) memcpy(out + i * bytes, in, bytes);
        } else {
          for (int64_t i = 0; i < count; ++i) memcpy(out + i * bytes, in - i * bytes, bytes);
        }
      });
      writer.Advance(pixels * pixel_);
    }
  }

  int64_t Offset(int64_t x) const { return p_.last().Source(x, p_.boundary) * pixel_; }

  const PadParams& p_;
  int64_t begin_, pixel_, offset_[kListed];
  bool listed_;
};

// The row that a padded row shows, or -1 for the constant.
WARP_INLINE int64_t SourceRow(const PadParams& p, const int64_t* index) {
  int64_t row = 0;
  for (int i = 0; i + 1 < p.rank; ++i) {
    const int64_t source = p.axis[i].Source(index[i], p.boundary);
    if (source < 0) return -1;
    row = row * p.axis[i].size + source;
  }
  return row;
}

// Pads adjacent rows: their middles, and then each column of the borders. `constants` holds a pixel.
void PadRows(const PadParams& p, int64_t rows, const char* from, const char* constants, char* to) {
  const PadAxis& last = p.last();
  const int64_t pixel = p.inner * SizeOf(p.dtype), left = Clamp<int64_t>(last.before, 0, last.padded),
                right = Clamp(last.before + last.size, left, last.padded);
  for (int64_t x = 0, pixels; x < last.padded; x += pixels) {
    pixels = x == left ? Max<int64_t>(right - left, 1) : 1;
    const int64_t source = last.Source(x, p.boundary);
    CopyColumn(rows, pixels * pixel, source < 0 ? constants : from + source * pixel,
               source < 0 ? 0 : last.size * pixel, to + x * pixel, last.padded * pixel);
  }
}

}  // namespace

Status Pad(const Device& device, const PadParams& p, const PadTensors& t, Scratch& scratch) {
  if (scratch.measuring()) return {};
  const PadAxis& last = p.last();
  const int64_t element = SizeOf(p.dtype), pixel = p.inner * element;
  char constants[Writer::kRoom];
  if (p.boundary == Boundary::kConstant) {
    memcpy(constants, t.constant, element);
    for (size_t done = element; done < sizeof(constants); done *= 2)
      memcpy(constants + done, constants, done);
  }
  const Shown before(p, 0, Min(last.before, last.padded)),
      after(p, Max<int64_t>(last.before + last.size, 0), last.padded);
  const auto piece = [&](Writer& writer, const int64_t* index, int64_t begin, int64_t end) {
    const auto fill = [&](int64_t pixels) {
      for (int64_t left = pixels * pixel; left > 0; left -= sizeof(constants))
        writer.Copy(constants, Min<int64_t>(left, sizeof(constants)));
    };
    const int64_t source_row = SourceRow(p, index);
    if (source_row < 0) return fill(end - begin);
    const char* from = static_cast<const char*>(t.x) + source_row * last.size * pixel;
    const auto border = [&](const Shown& shown, int64_t first, int64_t stop) {
      p.boundary == Boundary::kConstant ? fill(stop - first) : shown.Write(writer, from, first, stop);
    };
    const int64_t left = Clamp(last.before, begin, end), right = Clamp(last.before + last.size, left, end);
    border(before, begin, left);
    if (left < right) writer.Copy(from + (left - last.before) * pixel, (right - left) * pixel);
    border(after, right, end);
  };
  const auto run = [&](Writer& writer, const int64_t* index, int64_t most) -> int64_t {
    const PadAxis& down = p.axis[p.rank - 2];
    const int64_t y = index[p.rank - 2] - down.before, source_row = SourceRow(p, index);
    if (source_row < 0) return 0;
    const int64_t rows = y < 0 ? 1 : Clamp<int64_t>(down.size - y, 1, most);
    PadRows(p, rows, static_cast<const char*>(t.x) + source_row * last.size * pixel, constants,
            writer.Next<char>());
    writer.Advance(rows * last.padded * pixel);
    return rows;
  };
  ForEachPiece(device, p, true, t.padded, piece, run);
  return {};
}

}  // namespace warp_ops::cpu

WARP_SPECIALIZE_FUNCTOR(PadFunctor, warp_ops::cpu::Device, cpu::Pad, cpu::Pad)
