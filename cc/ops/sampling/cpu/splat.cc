// Splat without races: each task owns a band of the image's pixels, visits the
// blocks of points that reach it, in order, and adds only the taps that it owns.
#include "cc/common/crowds/crowds.h"
#include "cc/ops/sampling/cpu/kernels.h"
#include "cc/ops/sampling/cpu/pixel_pairs.h"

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
  if (block.HasRegular()) {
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

// The pixels of one batch element that a task owns. They are cleared as points come to reach them, and so are
// still in the cache when they are added to.
template <class A>
class Band : public Span {
 public:
  Band(const Sampler<A>& s, Span span, A* item_sums)
      : Span(span), sums(item_sums), s_(s), cleared_(span.begin) {}

  // Makes the pixels below `pixel` ready.
  WARP_INLINE void ClearTo(int64_t pixel) {
    if (pixel > cleared_ && cleared_ != end) Clear(pixel);
  }

  A* const sums;

 private:
  void Clear(int64_t pixel) {
    const int64_t stop = Min(pixel + kClearedAtOnce / s_.images.pixel, end);
    for (int64_t c = 0; c < (s_.channels_first ? s_.channels : 1); ++c)
      memset(sums + c * s_.pixels + cleared_ * s_.images.pixel, 0,
             (stop - cleared_) * s_.images.pixel * sizeof(A));
    cleared_ = stop;
  }

  const Sampler<A>& s_;
  int64_t cleared_;
};

// Adds the taps that the band owns of a regular point on its edge.
template <class T, class A>
void AddPartly(const PointBlock<A>& block, int i, Span band, const T* value, A* sums) {
  const int64_t corner = block.pixel[i], channels = block.s.images.pixel;
  if (corner < 0 || corner >= band.end || corner + block.delta[block.taps - 1] < band.begin) return;
  for (int tap = 0; tap < block.taps; ++tap) {
    const int64_t pixel = corner + block.delta[tap];
    if (band.Holds(pixel)) AddScaled(channels, block.table[tap][i], value, sums + pixel * channels);
  }
}

// Regular points with few adjacent channels. Neighbours' stores overlap, and a load waits for a store that
// overlaps it in part, so the points go in an order that keeps neighbours apart.
template <int kTaps, int C, class T, class A = Acc<T>>
void AddPairs(const PointBlock<A>& block, Span corners, Span band, const T* values, A* __restrict sums) {
  const int taps = kTaps ? kTaps : block.taps, count = block.count;
  alignas(64) A padded[kBlock * C + 8];
  Copy(count * C, values, padded);
  std::fill_n(padded + count * C, 8, 0);
  A* rows[(kTaps ? kTaps : kMaxTaps) / 2];
  for (int tap = 0; tap < taps; tap += 2) rows[tap / 2] = sums + block.delta[tap] * C;
  // How many first pixels leave room in the band for all the pairs. A nearest point has none.
  const uint64_t whole = taps > 1 ? Max<int64_t>(band.end - band.begin - block.delta[taps - 1] - 1, 0) : 0;
  const auto fits = [&](int64_t pixel) { return static_cast<uint64_t>(pixel - band.begin) < whole; };
  const int64_t* const later = block.next->offset;
  const auto sweep = [&](int first, bool checks, bool prefetches) WARP_LAMBDA {
    for (int64_t i = first; i < count; i += kSplatSpacing) {
      if (checks && !fits(block.pixel[i])) {
        if (block.pixel[i] >= 0) AddPartly(block, i, band, padded + i * C, sums);
        continue;
      }
      for (int tap = 0; tap < taps && prefetches; tap += 2) PrefetchPast(rows[tap / 2] + C, later[i]);
      if (prefetches) PrefetchPast(values + i * C, 2 * kBlock * C);
      const PairAdder<C, A> adder(padded + i * C);
      const int64_t offset = block.offset[i];
      for (int tap = 0; tap < taps; tap += 2)
        adder.Add(block.table[tap][i], block.table[tap + 1][i], rows[tap / 2] + offset);
    }
  };
  sweep(0, true, true);
  const bool all_fit = kTaps && block.AllRegular() && fits(corners.begin) && fits(corners.end - 1);
  for (int first = 1; first < kSplatSpacing; ++first)
    all_fit ? sweep(first, false, false) : sweep(first, true, false);
}

// Regular points with many: vectors run across the channels.
template <int kTaps, class T, class A = Acc<T>>
void AddPixels(const PointBlock<A>& block, Span band, const T* __restrict values, A* __restrict sums) {
  const WideTaps<kTaps, A> taps(block);
  const int64_t channels = block.s.channels;
  const Span whole{band.begin, band.end - block.delta[block.taps - 1]};
  for (int i = 0, count = block.count; i < count; ++i, values += channels) {
    if (!whole.Holds(block.pixel[i])) {
      AddPartly(block, i, band, values, sums);
      continue;
    }
    A* corner = sums + block.offset[i];
    const int64_t ahead = taps.Ahead(i);
    ForVectors<A>(0, channels, [&](int64_t c, auto w) WARP_LAMBDA {
      const auto value = Load<w>(values + c);
      for (int tap = 0; tap < taps.count(); ++tap) {
        A* sum = corner + taps.delta[tap] + c;
        PrefetchPast(sum, ahead);
        Store<w>(sum, Load<w>(sum) + block.table[tap][i] * value);
      }
    });
  }
}

// Drains the pixels of one point of a block that has been added.
template <class A>
void Pick(const PointBlock<A>& block, Drains<A>& drains) {
  const int i = static_cast<int>(PickOfRun(block.first / kBlock, kBlock) - block.first);
  TapList<A> list;
  if (block.s.points <= kBlock || i >= block.count || !block.List(i, list)) return;
  for (int tap = 0; tap < block.taps; ++tap) drains.Pick(list.pixel[tap]);
}

// Folded points with few adjacent channels.
template <class Channels, class T, class A = Acc<T>>
void AddFolded(const PointBlock<A>& block, Channels channels, Band<A>& band, const T* values,
               A* __restrict sums) {
  constexpr int C = Channels::kCount;
  const Span span = band;
  // Many folds may land anywhere, while a few are worth looking at, so that the rest is cleared as it is
  // reached.
  if (channels.first == 0) band.ClearTo(2 * block.irregulars > kBlock ? span.end : Reach(block).end);
  const auto add = [&](int64_t pixel, A weight, const A(&value)[C]) WARP_LAMBDA {
    for (int c = 0; c < C && span.Holds(pixel); ++c) sums[channels.OfPixel(pixel, c)] += weight * value[c];
  };
  // Beyond an edge, taps repeat one pixel. Their weights are joined, as each addition would wait for the
  // last.
  const bool joins = block.s.boundary == Boundary::kEdge && block.taps == 4;
  ForEachFolded(block, [&](int i, const auto& for_each_tap) WARP_LAMBDA {
    A value[C];
    for (int c = 0; c < C; ++c) value[c] = Load<1>(values + channels.OfPoint(i, c));
    if (!joins)
      return for_each_tap([&](int tap, int64_t pixel)
                              WARP_LAMBDA { add(pixel, block.table[tap][i], value); });
    const auto pixel = [&](int tap) WARP_LAMBDA { return block.FoldedPixel(i, tap); };
    const auto weight = [&](int tap) WARP_LAMBDA { return block.table[tap][i]; };
    const auto add_two = [&](int first, int second, A near, A far) WARP_LAMBDA {
      if (pixel(first) == pixel(second)) return add(pixel(first), near + far, value);
      add(pixel(first), near, value), add(pixel(second), far, value);
    };
    if (pixel(0) == pixel(2) && pixel(1) == pixel(3))
      return add_two(0, 1, weight(0) + weight(2), weight(1) + weight(3));
    add_two(0, 1, weight(0), weight(1)), add_two(2, 3, weight(2), weight(3));
  });
}

template <class T>
void AddBlock(PointBlock<Acc<T>>& block, Band<Acc<T>>& band, const T* values) {
  const auto& s = block.s;
  const int64_t planes = s.channels_first ? s.channels : 1;
  Acc<T>* sums = band.sums;
  if (block.HasRegular()) {
    const Span corners = Corners(block);
    band.ClearTo(corners.end + block.delta[block.taps - 1] + 1);
    SpecializeInt<4, 8>(block.taps, [&](auto taps) {
      if (s.images.pixel > kPairChannels) return AddPixels<taps>(block, band, values, sums);
      ForEachPlane(s, [&](auto channels, int64_t plane) {
        AddPairs<taps, channels>(block, corners, band, values + plane * s.points, sums + plane * s.pixels);
      });
    });
  }
  const bool few = s.images.pixel <= kPairChannels;
  if (few) ForFoldedChannels(block, [&](auto channels) { AddFolded(block, channels, band, values, sums); });
  TapList<Acc<T>> list;
  for (int k = 0; k < block.irregulars; ++k) {
    const int i = block.irregular[k];
    if ((few && block.IsFolded(i)) || !block.List(i, list)) continue;
    for (int tap = 0; tap < block.taps; ++tap) {
      if (!band.Holds(list.pixel[tap])) continue;
      band.ClearTo(list.pixel[tap] + 1);
      for (int64_t c = 0; c < planes; ++c) {
        AddScaled(s.images.pixel, list.weight[tap], values + c * s.points + i * s.values.pixel,
                  sums + c * s.pixels + list.pixel[tap] * s.images.pixel);
      }
    }
  }
}

// With `coord_grad`, each block also does its CoordGrad, in the band where its reach begins.
template <class T>
void RunSplat(const Device& device, const SampleParams& p, const SplatTensors& t,
              const CoordGradTensors* coord_grad, Scratch& scratch) {
  using A = Acc<T>;
  const T* const values = static_cast<const T*>(t.values);
  const A* const coords = static_cast<const A*>(t.coords);
  T* const images = static_cast<T*>(t.images);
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
  const auto sum_band = [&](int64_t item, Span span) {
    Band<A> band(s, span, all_sums + item * s.images.item);
    Drains<A> drains(band.sums, s.images, s.channels, band.begin, band.end);
    const auto begins = [&](int64_t i) { return !reach || band.Holds(Min(reach[i].begin, s.pixels - 1)); };
    const auto reaches = [&](int64_t i) {
      return begins(i) || (reach[i].end > band.begin && reach[i].begin < band.end);
    };
    ForEachBlock(s, coords, item * blocks, (item + 1) * blocks, reaches, [&](PointBlock<A>& block) {
      if (coord_grad && begins(item * blocks + block.first / kBlock)) WriteCoordGrad(block, *coord_grad);
      block.Weigh();
      AddBlock(block, band, values + block.ValuesOffset());
      Pick(block, drains);
    });
    drains.Finish();
    band.ClearTo(band.end);
    if constexpr (!std::is_same_v<T, A>) {
      const int64_t start = item * s.images.item + band.begin * s.images.pixel,
                    length = (band.end - band.begin) * s.images.pixel;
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

Status Splat(const Device& device, const SampleParams& p, const SplatTensors& t, Scratch& scratch) {
  if (Choose(device, p) == Method::kSlabs)
    return RunInSlabs(device, p, SampleJob::kSplat, {nullptr, t.coords, nullptr, t.values, t.images, nullptr},
                      scratch);
  DispatchFloat(p.dtype, [&](auto zero) { RunSplat<decltype(zero)>(device, p, t, nullptr, scratch); });
  return {};
}

Status SampleGrad(const Device& device, const SampleParams& p, const SampleGradTensors& t, Scratch& scratch) {
  if (!t.NeedsSplat(p))
    return t.NeedsCoordGrad(p) ? CoordGrad(device, p, t.ForCoordGrad(), scratch) : Status{};
  if (!t.NeedsCoordGrad(p)) return Splat(device, p, t.ForSplat(), scratch);
  if (Choose(device, p) == Method::kSlabs)
    return RunInSlabs(device, p, SampleJob::kSampleGrad,
                      {t.images, t.coords, t.fill, t.values, t.to_images.data, t.to_coords.data}, scratch);
  const CoordGradTensors coord_grad = t.ForCoordGrad();
  const bool fused = p.taps() > 1;
  DispatchFloat(p.dtype, [&](auto zero) {
    RunSplat<decltype(zero)>(device, p, t.ForSplat(), fused ? &coord_grad : nullptr, scratch);
  });
  return fused ? Status{} : CoordGrad(device, p, t.ForCoordGrad(), scratch);
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(SplatFunctor, Splat)
WARP_CPU_FUNCTOR(SampleGradFunctor, SampleGrad)
