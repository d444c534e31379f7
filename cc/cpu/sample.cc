// Sample and CoordGrad: the two kernels that read an image at points.
#include "cc/cpu/point_block.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

template <class A, class Body>
void ShareBlocks(const Device& device, const Sampler<A>& s, const void* coords, const Body& body) {
  ParallelFor(device, s.batch * CeilDiv(s.points, kBlock), BlockCycles(s),
              [&](int64_t begin, int64_t end, int) {
                ForEachBlock(s, coords, begin, end, [](int64_t) { return true; }, body);
              });
}

// The block's pixels with 0 for irregular points, so that whole vectors can be gathered.
// Returns false if no point is regular, when even that may be out of bounds.
template <class A>
bool PrepareGathers(const PointBlock<A>& block, int (&pixels)[kBlock]) {
  for (int i = 0; i < kBlock; ++i) pixels[i] = i < block.count ? Max(block.pixel[i], 0) : 0;
  return block.irregulars < block.count;
}

// Regular points whose channels are adjacent: vectors run across the channels.
template <int kTaps, int kChannels, class T>
void SamplePixels(const PointBlock<Acc<T>>& block, const T* __restrict image, T* __restrict out) {
  const int taps = kTaps ? kTaps : block.taps, count = block.count;
  const int64_t channels = kChannels ? kChannels : block.s.channels;
  int64_t delta[kTaps ? kTaps : kMaxTaps];
  for (int tap = 0; tap < taps; ++tap) delta[tap] = block.delta[tap] * channels;
  const auto prefetch = block.template Prefetcher<kTaps, kChannels>(image);
  for (int i = 0; i < count; ++i) {
    prefetch(i);
    if (block.pixel[i] < 0) continue;
    const T* corner = image + block.pixel[i] * channels;
    const auto terms = [&](const auto& add) WARP_LAMBDA {
      for (int tap = 0; tap < taps; ++tap) add(block.table[tap][i], corner + delta[tap]);
    };
    // Three channels go as four; the next point overwrites the spare one.
    if (kChannels == 3 && i + 1 < count) {
      WeightedSum(4, out + i * channels, 1, terms);
    } else {
      WeightedSum(channels, out + i * channels, 1, terms);
    }
  }
}

// Regular points whose channels are planes: vectors run across the points.
template <class T>
void SamplePlanes(PointBlock<Acc<T>>& block, const T* image, T* out) {
  using A = Acc<T>;
  alignas(64) int pixels[kBlock];
  if (!PrepareGathers(block, pixels)) return;
  for (int64_t c = 0; c < block.s.channels; ++c) {
    const T* plane = image + c * block.s.images.channel;
    alignas(64) A sums[kBlock];
    for (int i = 0; i < block.count; i += kLanes<A>) {
      Vec<A, kLanes<A>> sum{};
      for (int tap = 0; tap < block.taps; ++tap)
        sum += Load<kLanes<A>>(block.table[tap] + i) * Gather(plane + block.delta[tap], pixels + i);
      Store<kLanes<A>>(sums + i, sum);
    }
    Copy(block.count, sums, out + c * block.s.values.channel);
  }
}

template <class T>
void SampleIrregular(const PointBlock<Acc<T>>& block, const T* image, Acc<T> fill, T* out) {
  using A = Acc<T>;
  const Sampler<A>& s = block.s;
  TapList<A> list;
  for (int k = 0; k < block.irregulars; ++k) {
    const int i = block.irregular[k];
    if (!block.List(i, list)) {
      const T missing = Narrow<T>(s.Missing(fill));
      for (int64_t c = 0; c < s.channels; ++c) out[i * s.values.pixel + c * s.values.channel] = missing;
      continue;
    }
    const int taps = block.taps;
    A padding = 0;
    for (int tap = 0; tap < taps; ++tap) padding += list.pixel[tap] < 0 ? list.weight[tap] : 0;
    const A constant = s.PaddingTerm(padding, fill);
    const auto channels = [&](int64_t c, auto w) WARP_LAMBDA {
      auto sum = Vec<A, w>{} + constant;
      for (int tap = 0; tap < taps; ++tap) {
        if (list.pixel[tap] >= 0)
          sum += list.weight[tap] * Load<w>(image + list.pixel[tap] * s.images.pixel + c * s.images.channel);
      }
      Store<w>(out + i * s.values.pixel + c * s.values.channel, sum);
    };
    if (s.channels_first) {
      for (int64_t c = 0; c < s.channels; ++c) channels(c, Int<1>{});
    } else {
      ForVectors<A>(0, s.channels, channels);
    }
  }
}

// Nearest sampling copies bits, so that it is exact for every type.
template <class U, class A>
void SampleNearest(const PointBlock<A>& block, const U* image, U missing, U* out) {
  const Sampler<A>& s = block.s;
  int64_t source[kBlock];
  std::copy(block.pixel, block.pixel + block.count, source);
  TapList<A> list;
  for (int k = 0; k < block.irregulars; ++k) {
    if (block.List(block.irregular[k], list)) source[block.irregular[k]] = list.pixel[0];
  }
  if (!s.channels_first && s.channels > 4) {
    for (int i = 0; i < block.count; ++i) {
      if (source[i] < 0) {
        std::fill_n(out + i * s.channels, s.channels, missing);
      } else {
        std::copy_n(image + source[i] * s.channels, s.channels, out + i * s.channels);
      }
    }
    return;
  }
  for (int64_t c = 0; c < s.channels; ++c) {
    for (int i = 0; i < block.count; ++i) {
      out[i * s.values.pixel + c * s.values.channel] =
          source[i] < 0 ? missing : image[source[i] * s.images.pixel + c * s.images.channel];
    }
  }
}

// Fills the block's table with the dot product of each point's values and each of its taps.
template <int kTaps, int kChannels, class T>
void DotPixels(PointBlock<Acc<T>>& block, const T* __restrict image, const T* __restrict values) {
  const int taps = kTaps ? kTaps : block.taps, count = block.count;
  const int64_t channels = kChannels ? kChannels : block.s.channels;
  constexpr int M = kTaps ? 4 : 1;
  int64_t delta[kTaps ? kTaps : kMaxTaps];
  for (int tap = 0; tap < taps; ++tap) delta[tap] = block.delta[tap] * channels;
  const auto prefetch = block.template Prefetcher<kTaps, kChannels>(image);
  for (int i = 0; i < count; ++i) {
    prefetch(i);
    if (block.pixel[i] < 0) continue;
    const T* corner = image + block.pixel[i] * channels;
    for (int tap = 0; tap < taps; tap += M) {
      Acc<T> dots[M];
      Dots<M>(
          channels, values + i * channels, [&](int m) WARP_LAMBDA { return corner + delta[tap + m]; }, dots);
      for (int m = 0; m < M; ++m) block.table[tap + m][i] = dots[m];
    }
  }
}

template <class T>
void DotPlanes(PointBlock<Acc<T>>& block, const T* image, const T* values) {
  using A = Acc<T>;
  constexpr int N = kLanes<A>;
  alignas(64) int pixels[kBlock];
  if (!PrepareGathers(block, pixels)) return;
  memset(block.table, 0, block.taps * sizeof(block.table[0]));
  alignas(64) A row[kBlock] = {};
  for (int64_t c = 0; c < block.s.channels; ++c) {
    Copy(block.count, values + c * block.s.values.channel, row);
    for (int tap = 0; tap < block.taps; ++tap) {
      const T* plane = image + c * block.s.images.channel + block.delta[tap];
      for (int i = 0; i < block.count; i += N) {
        Store<N>(block.table[tap] + i,
                 Load<N>(block.table[tap] + i) + Load<N>(row + i) * Gather(plane, pixels + i));
      }
    }
  }
}

template <class T>
void DotIrregular(PointBlock<Acc<T>>& block, const T* image, Acc<T> fill, const T* values) {
  using A = Acc<T>;
  const Sampler<A>& s = block.s;
  TapList<A> list;
  for (int k = 0; k < block.irregulars; ++k) {
    const int i = block.irregular[k];
    const T* value = values + i * s.values.pixel;
    if (!block.List(i, list)) {
      for (int tap = 0; tap < block.taps; ++tap) block.table[tap][i] = 0;
      continue;
    }
    for (int tap = 0; tap < block.taps; ++tap) {
      A dot[1] = {0};
      if (list.pixel[tap] >= 0) {
        const T* pixel = image + list.pixel[tap] * s.images.pixel;
        if (s.channels_first) {
          for (int64_t c = 0; c < s.channels; ++c)
            dot[0] += Load<1>(value + c * s.values.channel) * Load<1>(pixel + c * s.images.channel);
        } else {
          Dots<1>(s.channels, value, [&](int) WARP_LAMBDA { return pixel; }, dot);
        }
      } else if (fill != 0) {
        for (int64_t c = 0; c < s.channels; ++c) dot[0] += Load<1>(value + c * s.values.channel) * fill;
      }
      block.table[tap][i] = dot[0];
    }
  }
}

template <class A>
void WriteSlopes(const PointBlock<A>& block, A* gradient) {
  const Sampler<A>& s = block.s;
  alignas(64) A slopes[3][kBlock];
  block.Slopes(slopes);
  A* __restrict out = gradient + block.item * s.coords.item + block.first * s.coords.pixel;
  const int count = block.count;
  if (s.coords.pixel == 1) {
    for (int axis = 0; axis < s.rank; ++axis)
      Copy(count, slopes[axis], out + s.component[axis] * s.coords.channel);
    return;
  }
  DispatchInt<2, 3>(s.rank, [&](auto rank) {
    const A* from[rank()];
    for (int axis = 0; axis < rank; ++axis) from[s.component[axis]] = slopes[axis];
    for (int i = 0; i < count; ++i) {
      for (int component = 0; component < rank; ++component) out[i * rank + component] = from[component][i];
    }
  });
}

template <class U, class A>
void RunNearest(const Device& device, const SampleParams& p, const U* images, const void* coords,
                const U* fill, U* values) {
  const Sampler<A> s(p);
  const U missing = p.boundary == Boundary::kConstant && fill ? *fill : static_cast<U>(p.MissingBits());
  ShareBlocks(device, s, coords, [&](PointBlock<A>& block) {
    SampleNearest(block, images + block.item * s.images.item, missing,
                  values + block.item * s.values.item + block.first * s.values.pixel);
  });
}

template <class T>
void RunSample(const Device& device, const SampleParams& p, const T* images, const void* coords,
               const T* fill, T* values) {
  const Sampler<Acc<T>> s(p);
  ShareBlocks(device, s, coords, [&](PointBlock<Acc<T>>& block) {
    const T* image = images + block.item * s.images.item;
    T* out = values + block.item * s.values.item + block.first * s.values.pixel;
    block.Weigh();
    if (s.channels_first) {
      SamplePlanes(block, image, out);
    } else {
      DispatchSizes(block.taps, s.channels,
                    [&](auto taps, auto channels) { SamplePixels<taps, channels>(block, image, out); });
    }
    SampleIrregular(block, image, fill ? Widen(*fill) : 0, out);
  });
}

template <class T>
void RunCoordGrad(const Device& device, const SampleParams& p, const T* images, const void* coords,
                  const T* fill, const T* values, void* gradient) {
  using A = Acc<T>;
  const Sampler<A> s(p);
  ShareBlocks(device, s, coords, [&](PointBlock<A>& block) {
    const T* image = images + block.item * s.images.item;
    const T* value = values + block.item * s.values.item + block.first * s.values.pixel;
    if (s.channels_first) {
      DotPlanes(block, image, value);
    } else {
      DispatchSizes(block.taps, s.channels,
                    [&](auto taps, auto channels) { DotPixels<taps, channels>(block, image, value); });
    }
    DotIrregular(block, image, fill ? s.SlopeFill(Widen(*fill)) : 0, value);
    WriteSlopes(block, static_cast<A*>(gradient));
  });
}

}  // namespace

Status Sample(const Device& device, const SampleParams& p, const void* images, const void* coords,
              const void* fill, void* values) {
  if (p.taps() > 1) {
    DispatchFloat(p.dtype, [&](auto zero) {
      using T = decltype(zero);
      RunSample(device, p, static_cast<const T*>(images), coords, static_cast<const T*>(fill),
                static_cast<T*>(values));
    });
    return {};
  }
  DispatchBits(SizeOf(p.dtype), [&](auto zero) {
    using U = decltype(zero);
    const auto run = p.dtype == DType::kFloat64
                         ? RunNearest<U, std::conditional_t<sizeof(U) == 8, double, float>>
                         : RunNearest<U, float>;
    run(device, p, static_cast<const U*>(images), coords, static_cast<const U*>(fill),
        static_cast<U*>(values));
  });
  return {};
}

Status CoordGrad(const Device& device, const SampleParams& p, const void* images, const void* coords,
                 const void* fill, const void* values, void* gradient) {
  DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    RunCoordGrad(device, p, static_cast<const T*>(images), coords, static_cast<const T*>(fill),
                 static_cast<const T*>(values), gradient);
  });
  return {};
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA
