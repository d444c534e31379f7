// WindowDot with vectors along a row, which needs no sum across lanes.
#ifndef CC_CPU_WINDOW_PLANES_H_
#define CC_CPU_WINDOW_PLANES_H_

#include "cc/cpu/window.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

// One thread's copies, as planes, of a strip of one row of `a` and of the rows of `b` that it meets. Those
// stay for the next row of the same residue. Beyond the image they hold zeros.
template <class T, class A = Acc<T>>
class Planes {
 public:
  // Takes the memory of `workers` threads.
  Planes(const WindowParams& p, int workers, Scratch& scratch)
      : p_(p),
        channels_(p.groups * p.group_channels),
        slots_(static_cast<int>(Min<int64_t>(p.y.count, CeilDiv(p.y.size, p.y.dilation)))),
        width_(static_cast<int>(CeilDiv(Min(p.x.size, kStrip), N) * N)),
        pitch_(RowPitch(int64_t{width_} + Shift(p.x.count - 1) - Shift(0))),
        size_((slots_ + 1) * pitch_ * Max(channels_, 1)),
        rows_(scratch.Take<A>(workers * size_)),
        offsets_(scratch.Take<int64_t>(workers * Offsets())) {}

  Planes OfWorker(int worker) const {
    Planes own = *this;
    own.rows_ += worker * size_;
    own.offsets_ += worker * Offsets();
    return own;
  }

  // Writes the volume for a strip of row y. `follows` tells that the last call was for the row before.
  void Dot(int y, Range strip, bool follows, const T* a, const T* b, T* volume) const {
    const Range rows = p_.y.Inside(y);
    CopyRow(a, y, strip.begin, width_, Row(slots_));
    for (int iy = rows.begin; iy < rows.end; ++iy) {
      const int there = y + p_.y.Shift(iy);
      A* const row = Row(there / p_.y.dilation % slots_);
      if (!follows || iy + 1 == p_.y.count)
        CopyRow(b, there, int64_t{strip.begin} + Shift(0), int64_t{width_} + Shift(p_.x.count - 1) - Shift(0),
                row);
      for (int ix = 0; ix < p_.x.count; ++ix)
        offsets_[(iy - rows.begin) * p_.x.count + ix] = row - rows_ + Shift(ix) - Shift(0);
    }
    volume += int64_t{y} * p_.x.size * p_.volume.pixel;
    // The volume is filled in the order that it has in memory, as nearly as can be.
    const int count = rows.size() * p_.x.count, span = p_.volume.pixel == 1 ? kStrip : N;
    for (int x = strip.begin; x < strip.end; x += span) {
      for (int g = 0; g < p_.groups; ++g) {
        const Block block{
            Row(0) + g * p_.group_channels * pitch_ + (x - strip.begin), Min(span, strip.end - x),
            volume + x * p_.volume.pixel + (g * p_.y.count + rows.begin) * p_.x.count * p_.volume.channel,
            reinterpret_cast<uintptr_t>(volume) +
                ((x + N) * p_.volume.pixel + int64_t{g} * p_.window() * N) * sizeof(T)};
        int k = 0;
        for (; count >= 8 && count - k > 4; k += 8) DotBlock<8>(block, Min(k, count - 8));
        for (; count >= 4 && k < count; k += 4) DotBlock<4>(block, Min(k, count - 4));
        for (; k < count; ++k) DotBlock<1>(block, k);
      }
    }
    ClearOutside(rows, strip, volume);
  }

 private:
  static constexpr int N = kLanes<A>;

  // Some pixels of one group.
  struct Block {
    const A* rows;
    int pixels;
    T* out;
    uintptr_t later;  // A share, as large as the group's, of the next pixels' part of the volume.
  };

  // Any shift of the image's width or more is outside for every pixel.
  int Shift(int ix) const { return Clamp(p_.x.Shift(ix), -p_.x.size, p_.x.size); }
  int64_t Offsets() const { return RowPitch(int64_t{slots_} * p_.x.count); }
  A* Row(int slot) const { return rows_ + slot * pitch_ * channels_; }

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

  // M displacements from the k-th on, which share each load of `a`.
  template <int M>
  void DotBlock(const Block& block, int k) const {
    const int64_t pitch = pitch_, own = Row(slots_) - rows_, pixel = p_.volume.pixel,
                  channel = p_.volume.channel;
    const A scale = static_cast<A>(p_.scale);
    int64_t other[M];
    std::copy_n(offsets_ + k, M, other);
    for (int x = 0; x < block.pixels; x += N) {
      Vec<A, N> sums[M] = {};
      const A* at = block.rows + x;
      for (int c = p_.group_channels; c > 0; --c, at += pitch) {
        WARP_FULL_UNROLL
        for (int m = 0; m < M; ++m) sums[m] += LoadRaw<N>(at + own) * LoadRaw<N>(at + other[m]);
      }
      WARP_FULL_UNROLL
      for (int m = 0; m < M; ++m) sums[m] *= scale;
      T* const out = block.out + x * pixel + k * channel;
      if (block.pixels - x >= N && pixel == 1) {
        WARP_FULL_UNROLL
        for (int m = 0; m < M; ++m) Store<N>(out + m * channel, sums[m]);
        continue;
      }
      if constexpr (std::is_same_v<A, float> && M >= 4) {
        if (block.pixels - x >= N) {
          WARP_FULL_UNROLL
          for (int m = 0; m < M; ++m) Prefetch(block.later + (k + m) * N * sizeof(T));
          WARP_FULL_UNROLL
          for (int m = 0; m < M; m += 4)
            StoreTransposed([&](int j) WARP_LAMBDA { return out + j * pixel + m; }, sums + m);
          continue;
        }
      }
      A each[M][N];
      WARP_FULL_UNROLL
      for (int m = 0; m < M; ++m) StoreRaw<N>(each[m], sums[m]);
      for (int j = 0; j < Min(N, block.pixels - x); ++j) {
        for (int m = 0; m < M; ++m) Store<1>(out + j * pixel + m * channel, each[m][j]);
      }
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
  int channels_, slots_, width_;
  int64_t pitch_, size_;
  A* rows_;
  int64_t* offsets_;  // From `rows_` to the first pixel's neighbour, for each displacement.
};

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_CPU_WINDOW_PLANES_H_
