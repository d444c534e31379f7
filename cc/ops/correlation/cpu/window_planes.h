// WindowDot with vectors along a row, which needs no sum across lanes.
#ifndef CC_OPS_CORRELATION_CPU_WINDOW_PLANES_H_
#define CC_OPS_CORRELATION_CPU_WINDOW_PLANES_H_

#include "cc/ops/correlation/cpu/plane_products.h"
#include "cc/ops/correlation/cpu/window.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

// One thread's copies, as planes, of a strip of a few rows of `a`, all of one residue, and of the rows of `b`
// that they meet. Those stay for the rows that follow. Beyond the image they hold zeros.
template <class T, class A = Acc<T>>
class Planes {
 public:
  // Takes the memory of `workers` threads.
  Planes(const WindowParams& p, int workers, Scratch& scratch)
      : p_(p),
        met_{p.y.size, p.y.low, p.y.count + kTileRows - 1, p.y.dilation},
        planar_(p.volume.pixel == 1),
        channels_(p.groups * p.group_channels),
        slots_(static_cast<int>(Min<int64_t>(met_.count, CeilDiv(p.y.size, p.y.dilation)))),
        width_(static_cast<int>(CeilDiv(Min(p.x.size, kStrip), N) * N)),
        span_(planar_ ? width_ : Clamp(kSumsAtOnce / p.window() / N * N, N, width_)),
        with_halo_(int64_t{width_} + Shift(p.x.count - 1) - Shift(0)),
        pitch_(RowPitch(with_halo_)),
        sums_pitch_(span_ * (planar_ ? kTileShifts : int64_t{slots_} * p.x.count)),
        size_(RowPitch((slots_ + kTileRows) * pitch_ * channels_ + kTileRows * sums_pitch_)),
        rows_(scratch.Take<A>(workers * size_)),
        offsets_(scratch.Take<int64_t>(p.x.count)),
        products_(p, {pitch_, pitch_ * channels_, span_, sums_pitch_}) {
    for (int ix = 0; ix < p.x.count && !scratch.measuring(); ++ix)
      offsets_[ix] = int64_t{Shift(ix)} - Shift(0);
  }

  Planes OfWorker(int worker) const {
    Planes own = *this;
    own.rows_ += worker * size_;
    return own;
  }

  // Writes the volume for a strip of kTileRows rows from y on. `follows` tells that the last call was for
  // the rows before.
  void Dot(int y, Range strip, bool follows, const T* a, const T* b, T* volume) const {
    const int dilation = p_.y.dilation, count = Min(kTileRows, (p_.y.size - 1 - y) / dilation + 1);
    const Range met = met_.Inside(y);
    for (int i = 0; i < count; ++i) CopyRow(a, y + i * dilation, strip.begin, width_, Row(slots_ + i));
    for (int j = follows ? Max(met.begin, met_.count - kTileRows) : met.begin; j < met.end; ++j)
      CopyRow(b, y + met_.Shift(j), int64_t{strip.begin} + Shift(0), with_halo_, Row(Slot(y, j)));
    const int slot = met.size() > 0 ? Slot(y, met.begin) : 0;
    for (int x = strip.begin; x < strip.end; x += span_) {
      for (int g = 0; g < p_.groups; ++g) {
        const Block block{y, count, g, met, {x, Min(x + span_, strip.end)}, slot, x - strip.begin, a, b};
        planar_ ? DotToPlanes(block, volume) : DotToPixels(block, volume);
      }
    }
    for (int i = 0; i < count; ++i) {
      const int row = y + i * dilation;
      ClearOutside(p_.y.Inside(row), strip, volume + int64_t{row} * p_.x.size * p_.volume.pixel);
    }
  }

 private:
  static constexpr int N = kLanes<A>;

  // Some pixels of `count` rows, in one group. Row i of them has row j of `met` as its displacement j - i.
  struct Block {
    int y, count, group;
    Range met, pixels;
    int slot, start;  // Where the first row that they meet is kept, and where they are in a plane.
    const T *a, *b;
  };

  // Any shift of the image's width or more is outside for every pixel.
  int Shift(int ix) const { return Clamp(p_.x.Shift(ix), -p_.x.size, p_.x.size); }
  int Slot(int y, int j) const { return (y / p_.y.dilation + met_.low + j) % slots_; }
  A* Row(int slot) const { return rows_ + slot * pitch_ * channels_; }
  A* Sums(int i) const { return Row(slots_ + kTileRows) + i * sums_pitch_; }

  // Where the volume has row i of a block, and where among its channels displacement (iy, ix) is.
  T* Out(const Block& block, int i, T* volume) const {
    return volume + (int64_t{block.y + i * p_.y.dilation} * p_.x.size + block.pixels.begin) * p_.volume.pixel;
  }
  int64_t Channel(const Block& block, int iy, int ix) const {
    return (block.group * p_.y.count + iy) * p_.x.count + ix;
  }

  // A block's share of the next call's new rows, which its first tiles take turns to prefetch.
  uintptr_t Later(const Block& block, int round) const {
    const bool of_a = round < kTileRows;
    const int64_t rows = of_a ? kTileRows + round
                              : met_.low + met_.count + Min(round - kTileRows, kTileRows - 1),
                  y = Min<int64_t>(block.y + rows * p_.y.dilation, p_.y.size - 1),
                  group = block.group * (p_.group_channels * (p_.channels_first ? p_.features.channel : N));
    return reinterpret_cast<uintptr_t>(of_a ? block.a : block.b) +
           ((Max<int64_t>(y, 0) * p_.x.size + block.pixels.begin) * p_.features.pixel + group) * sizeof(T);
  }

  // Covers a block's products with calls of f(tile, its first row, j, its first ix). Tiles may overlap.
  template <class F>
  WARP_INLINE void ForEachTile(const Block& block, const F& f) const {
    const int64_t start = block.group * p_.group_channels * pitch_ + block.start;
    const int end = Min(block.met.end, p_.y.count + block.count - 1);
    for (int j = block.met.begin, slot = block.slot, round = 0; j < end; ++j) {
      const int first = Max(j - p_.y.count + 1, 0), rows = Min(j + 1, block.count) - first,
                shifts = products_.shifts(rows);
      for (int next = 0; next < p_.x.count; next += shifts) {
        const int ix = Min(next, p_.x.count - shifts);
        f({rows, block.pixels.size(), Row(slots_ + first) + start, Row(slot) + start, offsets_ + ix,
           Later(block, round++)},
          first, j, ix);
      }
      slot = slot + 1 == slots_ ? 0 : slot + 1;
    }
  }

  // For a volume of planes, which takes each tile's sums as they are.
  void DotToPlanes(const Block& block, T* volume) const {
    ForEachTile(block, [&](const TileOperands<A>& tile, int first, int j, int ix) WARP_LAMBDA {
      products_(tile, Sums(first));
      for (int i = first; i < first + tile.rows; ++i) {
        for (int m = 0; m < products_.shifts(tile.rows); ++m)
          Copy(tile.pixels, Sums(i) + m * span_,
               Out(block, i, volume) + Channel(block, j - i, ix + m) * p_.volume.channel);
      }
    });
  }

  // For a volume of pixels, which takes all the block's sums at once, transposed.
  void DotToPixels(const Block& block, T* volume) const {
    const auto sums = [&](int i, int j, int ix) {
      return Sums(i) + (int64_t{j - block.met.begin} * p_.x.count + ix) * span_;
    };
    ForEachTile(block, [&](const TileOperands<A>& tile, int first, int j, int ix) WARP_LAMBDA {
      // The tiles share the prefetching of the next block's volume, so that arithmetic hides it.
      for (int i = first; i < first + tile.rows; ++i) {
        const uintptr_t share = reinterpret_cast<uintptr_t>(Out(block, i, volume)) +
                                (span_ * p_.volume.pixel + Channel(block, j - i, ix) * span_) * sizeof(T);
        for (size_t at = 0; at < products_.shifts(tile.rows) * span_ * sizeof(T); at += 64)
          Prefetch<2>(share + at);
      }
      products_(tile, sums(first, j, ix));
    });
    for (int i = 0; i < block.count; ++i) {
      const Range met{Max(block.met.begin, i), Min(block.met.end, i + p_.y.count)};
      if (met.size() <= 0) continue;
      WritePixels(sums(i, met.begin, 0), met.size() * p_.x.count, block.pixels.size(),
                  Out(block, i, volume) + Channel(block, met.begin - i, 0));
    }
  }

  // Writes element x of each of `count` rows of sums to pixel x.
  void WritePixels(const A* sums, int count, int pixels, T* out) const {
    const int64_t pixel = p_.volume.pixel, span = span_;
    int x = 0;
    if constexpr (std::is_same_v<A, float>) {
      for (; count >= 4 && pixels - x >= N; x += N) {
        for (int next = 0; next < count; next += 4) {
          const int k = Min(next, count - 4);
          Vec<A, N> four[4];
          for (int m = 0; m < 4; ++m) four[m] = LoadRaw<N>(sums + (k + m) * span + x);
          StoreTransposed([&](int j) WARP_LAMBDA { return out + (x + j) * pixel + k; }, four);
        }
      }
    }
    for (int k = 0; k < count; ++k) {
      for (int j = x; j < pixels; ++j) Store<1>(out + j * pixel + k, sums[k * span + j]);
    }
  }

  // Copies `count` pixels of row y, from x on.
  void CopyRow(const T* image, int y, int64_t x, int64_t count, A* to) const {
    const int64_t begin = Clamp<int64_t>(-x, 0, count), end = Clamp<int64_t>(p_.x.size - x, begin, count),
                  step = p_.features.pixel, pitch = pitch_, channels = channels_;
    for (int64_t c = 0; c < channels; ++c) {
      std::fill(to + c * pitch, to + c * pitch + begin, 0);
      std::fill(to + c * pitch + end, to + c * pitch + count, 0);
    }
    if (begin == end) return;
    image += (int64_t{y} * p_.x.size + x + begin) * step;
    to += begin;
    count = end - begin;
    if constexpr (std::is_same_v<A, float>) {
      if (step >= 4 && count >= N) {
        for (int64_t next = 0; next < count; next += N) {
          for (int64_t i = Min(next, count - N), four = 0; four < channels; four += 4) {
            const int64_t c = Min(four, channels - 4);
            for (int at = 0; at < 4 * N; at += 64 / sizeof(T))  // The next pixels, in the order of memory.
              PrefetchPast(image, (next + N) * step + four * N + at + kStreamLead / sizeof(T));
            Vec<A, N> planes[4];
            LoadTransposed<4>([&](int j) WARP_LAMBDA { return image + (i + j) * step + c; }, planes);
            for (int k = 0; k < 4; ++k) StoreRaw<N>(to + (c + k) * pitch + i, planes[k]);
          }
        }
        return;
      }
    }
    for (int64_t c = 0; c < channels; ++c, image += p_.features.channel, to += pitch) {
      if (step == 1) Copy(count, image, to);
      for (int64_t i = 0; i < count && step > 1; ++i) to[i] = Load<1>(image + i * step);
    }
  }

  // Neighbours beyond the image give zero even to a pixel that is not finite.
  void ClearOutside(Range rows, Range strip, T* volume) const {
    const int64_t pixel = p_.volume.pixel, channel = p_.volume.channel;
    for (int ix = 0; ix < p_.x.count; ++ix) {
      const Range valid = ShiftedStrip(strip, Shift(ix), p_.x.size);
      for (int g = 0; g < p_.groups; ++g) {
        for (int iy = 0; iy < p_.y.count; ++iy) {
          T* const out = volume + ((g * p_.y.count + iy) * p_.x.count + ix) * channel;
          const Range kept = iy >= rows.begin && iy < rows.end ? valid : Range{strip.end, strip.end};
          for (int x = strip.begin; x < kept.begin; ++x) out[x * pixel] = T{};
          for (int x = kept.end; x < strip.end; ++x) out[x * pixel] = T{};
        }
      }
    }
  }

  const WindowParams& p_;
  WindowAxis met_;  // The rows of `b` that a tile of rows meets.
  bool planar_;     // Whether the volume is.
  int channels_, slots_, width_;
  int span_;  // The pixels of a block.
  int64_t with_halo_, pitch_, sums_pitch_, size_;
  A* rows_;
  int64_t* offsets_;  // Of each displacement in a row of `b`.
  PlaneProducts<A> products_;
};

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_OPS_CORRELATION_CPU_WINDOW_PLANES_H_
