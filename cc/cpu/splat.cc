// Splat without races: each task owns a band of the image's pixels, visits the
// blocks of points that reach it, in order, and adds only the taps that it owns.
#include "cc/cpu/point_block.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// A half-open range of flat pixel indices.
struct Span {
  int64_t begin, end;
  bool Holds(int64_t pixel) const { return pixel >= begin && pixel < end; }
};

// The first pixels of a block's regular points.
template <class A>
Span Corners(const PointBlock<A>& block) {
  uint32_t low = UINT32_MAX;
  int high = -1;
  for (int i = 0; i < block.count; ++i) {
    low = Min(low, static_cast<uint32_t>(block.pixel[i]));
    high = Max(high, block.pixel[i]);
  }
  return {low, int64_t{high} + 1};
}

// The pixels that a block adds to.
template <class A>
Span Reach(const PointBlock<A>& block) {
  Span reach{block.s.pixels, 0};
  if (block.irregulars < block.count) {
    reach = Corners(block);
    reach.end += block.delta[block.taps - 1];
  }
  TapList<A> list;
  for (int k = 0; k < block.irregulars; ++k) {
    if (!block.List(block.irregular[k], list)) continue;
    for (int tap = 0; tap < block.taps; ++tap) {
      if (list.pixel[tap] >= 0)
        reach = {Min(reach.begin, list.pixel[tap]), Max(reach.end, list.pixel[tap] + 1)};
    }
  }
  return reach;
}

// Regular points, for one run of adjacent channels.
template <int kTaps, int kChannels, class T>
void AddPixels(const PointBlock<Acc<T>>& block, Span band, const T* __restrict values,
               Acc<T>* __restrict sums) {
  const int taps = kTaps ? kTaps : block.taps, count = block.count;
  const int64_t channels = kChannels ? kChannels : block.s.images.pixel;
  int64_t delta[kTaps ? kTaps : kMaxTaps];
  std::copy_n(block.delta, taps, delta);
  const Span whole{band.begin, band.end - block.delta[taps - 1]};
  const auto prefetch = block.template Prefetcher<kTaps, kChannels>(sums);
  for (int i = 0; i < count; ++i) {
    prefetch(i);
    const int64_t corner = block.pixel[i];
    if (whole.Holds(corner)) {
      ForVectors<Acc<T>>(0, channels, [&](int64_t c, auto w) WARP_LAMBDA {
        const auto value = Load<w>(values + i * channels + c);
        for (int tap = 0; tap < taps; ++tap) {
          Acc<T>* sum = sums + (corner + delta[tap]) * channels + c;
          Store<w>(sum, Load<w>(sum) + block.table[tap][i] * value);
        }
      });
    } else if (corner >= 0 && corner < band.end && corner + delta[taps - 1] >= band.begin) {
      for (int tap = 0; tap < taps; ++tap) {
        const int64_t pixel = corner + block.delta[tap];
        if (band.Holds(pixel))
          AddScaled(channels, block.table[tap][i], values + i * channels, sums + pixel * channels);
      }
    }
  }
}

// Blocks that land wholly on one cell are summed apart, in float64. A flow that converges
// then keeps its accuracy, and does not wait on one address.
template <class T, class A = Acc<T>>
class OneCell {
 public:
  OneCell(const Sampler<A>& s, Span band, A* sums) : s_(s), band_(band), sums_(sums) {}

  // Returns false, having added nothing, if the block's points do not share their taps.
  bool Add(PointBlock<A>& block, const T* values) {
    TapList<A> first, other;
    const bool alike = std::count(block.pixel, block.pixel + block.count, block.pixel[0]) == kBlock;
    if (!alike || !block.List(0, first)) return false;
    for (int i = 0; i < block.irregulars; ++i) {
      if (!block.List(i, other) || !std::equal(first.pixel, first.pixel + block.taps, other.pixel))
        return false;
      for (int tap = 0; tap < block.taps; ++tap) block.table[tap][i] = other.weight[tap];
    }
    if (!totals_.empty() && !std::equal(first.pixel, first.pixel + block.taps, pixels_)) Flush();
    std::copy_n(first.pixel, block.taps, pixels_);
    totals_.resize(block.taps * s_.channels);
    for (int tap = 0; tap < block.taps; ++tap) {
      for (int64_t c = 0; c < s_.channels && band_.Holds(pixels_[tap]); ++c) {
        double sum = 0;
        for (int i = 0; i < kBlock; ++i)
          sum += block.table[tap][i] * Load<1>(values + i * s_.values.pixel + c * s_.values.channel);
        totals_[tap * s_.channels + c] += sum;
      }
    }
    return true;
  }

  void Flush() {
    for (size_t i = 0; i < totals_.size(); ++i) {
      const int64_t pixel = pixels_[i / s_.channels];
      if (band_.Holds(pixel))
        sums_[pixel * s_.images.pixel + i % s_.channels * s_.images.channel] += static_cast<A>(totals_[i]);
    }
    totals_.clear();
  }

 private:
  const Sampler<A>& s_;
  Span band_;
  A* sums_;
  int64_t pixels_[kMaxTaps];
  std::vector<double> totals_;
};

template <class T>
void AddBlock(PointBlock<Acc<T>>& block, Span band, const T* values, Acc<T>* sums) {
  const auto& s = block.s;
  const int64_t planes = s.channels_first ? s.channels : 1;
  DispatchSizes(s.taps(), s.images.pixel, [&](auto taps, auto channels) {
    for (int64_t c = 0; c < planes; ++c)
      AddPixels<taps, channels>(block, band, values + c * s.points, sums + c * s.pixels);
  });
  TapList<Acc<T>> list;
  for (int k = 0; k < block.irregulars; ++k) {
    const int i = block.irregular[k];
    if (!block.List(i, list)) continue;
    for (int tap = 0; tap < block.taps; ++tap) {
      if (!band.Holds(list.pixel[tap])) continue;
      for (int64_t c = 0; c < planes; ++c) {
        AddScaled(s.images.pixel, list.weight[tap], values + c * s.points + i * s.values.pixel,
                  sums + c * s.pixels + list.pixel[tap] * s.images.pixel);
      }
    }
  }
}

template <class T>
void RunSplat(const Device& device, const SampleParams& p, const T* values, const Acc<T>* coords, T* images,
              Scratch& scratch) {
  using A = Acc<T>;
  const Sampler<A> s(p);
  const int64_t blocks = CeilDiv(s.points, kBlock), planes = s.channels_first ? s.channels : 1;
  const double cycles = blocks * BlockCycles(s) + s.images.item;
  const Bands bands(device, s.batch, s.pixels, cycles * s.batch);
  A* all_sums = TakeSums<T>(scratch, images, s.batch * s.images.item);
  Span* reach = scratch.Take<Span>(bands.per_item > 1 ? s.batch * blocks : 0);
  if (scratch.measuring()) return;

  ParallelFor(device, reach ? s.batch * blocks : 0, kBlock * 4, [&](int64_t begin, int64_t end, int) {
    PointBlock<A> block(s, coords);
    for (int64_t i = begin; i < end; ++i) {
      block.Locate(i);
      reach[i] = Reach(block);
    }
  });
  const auto sum_band = [&](int64_t item, Span band) {
    const int64_t start = item * s.images.item + band.begin * s.images.pixel,
                  length = (band.end - band.begin) * s.images.pixel;
    for (int64_t c = 0; c < planes; ++c) memset(all_sums + start + c * s.pixels, 0, length * sizeof(A));
    A* sums = all_sums + item * s.images.item;
    OneCell<T> one_cell(s, band, sums);
    const auto reaches = [&](int64_t i) {
      return !reach || (reach[i].end > band.begin && reach[i].begin < band.end);
    };
    ForEachBlock(s, coords, item * blocks, (item + 1) * blocks, reaches, [&](PointBlock<A>& block) {
      const T* own = values + item * s.values.item + block.first * s.values.pixel;
      block.Weigh();
      if (!one_cell.Add(block, own)) AddBlock(block, band, own, sums);
    });
    one_cell.Flush();
    if constexpr (!std::is_same_v<T, A>) {
      for (int64_t c = 0; c < planes; ++c)
        Copy(length, all_sums + start + c * s.pixels, images + start + c * s.pixels);
    }
  };
  ParallelFor(device, s.batch * bands.per_item, cycles / bands.per_item,
              [&](int64_t begin, int64_t end, int) {
                for (int64_t task = begin; task < end; ++task)
                  sum_band(task / bands.per_item,
                           {bands.Begin(task % bands.per_item), bands.Begin(task % bands.per_item + 1)});
              });
}

}  // namespace

Status Splat(const Device& device, const SampleParams& p, const void* values, const void* coords,
             void* images, Scratch& scratch) {
  DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    RunSplat(device, p, static_cast<const T*>(values), static_cast<const Acc<T>*>(coords),
             static_cast<T*>(images), scratch);
  });
  return {};
}

Status SampleGrad(const Device& device, const SampleParams& p, const void* images, const void* coords,
                  const void* fill, const void* values, void* to_images, void* to_coords, Scratch& scratch) {
  WARP_RETURN_IF_ERROR(WARP_ISA::Splat(device, p, values, coords, to_images, scratch));
  return scratch.measuring() ? Status{}
                             : WARP_ISA::CoordGrad(device, p, images, coords, fill, values, to_coords);
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA
