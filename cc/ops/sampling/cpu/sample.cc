// Sample on the CPU. Threads share out blocks of points. With up to four channels the vectors run across a
// block's points, and with more across each point's channels. Nearest sampling only copies.
#include "cc/ops/sampling/cpu/kernels.h"
#include "cc/ops/sampling/cpu/pixel_pairs.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// Writes any one point.
template <class T, class A = Acc<T>>
void SamplePoint(const PointBlock<A>& block, int i, const T* image, A fill, T* out) {
  const Sampler<A>& s = block.s;
  TapList<A> list;
  const int taps = block.List(i, list) ? block.taps : 0;
  A padding = 0;
  for (int tap = 0; tap < taps; ++tap) padding += list.pixel[tap] < 0 ? list.weight[tap] : 0;
  const A constant = taps > 0 ? s.PaddingTerm(padding, fill) : s.Missing(fill);
  const auto channels = [&](int64_t c, auto w) WARP_LAMBDA {
    auto sum = Broadcast<w>(constant);
    for (int tap = 0; tap < taps; ++tap) {
      if (list.pixel[tap] >= 0)
        sum += list.weight[tap] * Load<w>(image + list.pixel[tap] * s.images.pixel + c * s.images.channel);
    }
    Store<w>(out + c * s.values.channel, sum);
  };
  if (s.channels_first) {
    for (int64_t c = 0; c < s.channels; ++c) channels(c, Int<1>{});
  } else {
    ForVectors<A>(0, s.channels, channels);
  }
}

// Writes a block with many adjacent channels: vectors run across the channels.
template <int kTaps, class T>
void SamplePixels(const PointBlock<Acc<T>>& block, const T* image, Acc<T> fill, Writer& writer) {
  const WideTaps<kTaps, Acc<T>> taps(block);
  const int64_t channels = block.s.channels;
  for (int first = 0; first < block.count; first += taps.run()) {
    const int count = Min(taps.run(), block.count - first);
    T* const out = writer.Next<T>();
    // A point that is not regular reads the image's first pixels, and is then written again.
    ForBlocks<Acc<T>>(block.HasRegular() ? channels : 0,
                      [&](int64_t c, auto vectors, auto lanes) WARP_LAMBDA {
                        T* to = out;
                        for (int i = first; i < first + count; ++i, to += channels) {
                          const T* corner = image + block.offset[i];
                          const int64_t ahead = taps.Ahead(i);
                          WeightedSumBlock<vectors, lanes>(c, to, 1, [&](const auto& add) WARP_LAMBDA {
                            for (int tap = 0; tap < taps.count(); ++tap)
                              add(block.table[tap][i], corner + taps.delta[tap], ahead);
                          });
                        }
                      });
    for (int i = 0; i < count && !block.AllRegular(); ++i) {
      if (block.pixel[first + i] < 0) SamplePoint(block, first + i, image, fill, out + i * channels);
    }
    writer.Advance(count * channels * sizeof(T));
  }
}

// Writes a block with few adjacent channels.
template <class T>
void SamplePlanes(const PointBlock<Acc<T>>& block, const T* image, Acc<T> fill, T* out) {
  const auto& s = block.s;
  ForEachPlane(s, [&](auto channels, int64_t plane) {
    SamplePairs<channels>(block, image + plane * s.pixels, s.Missing(fill), out + plane * s.points);
  });
  SampleFolded(block, image, out);
  for (int k = 0; k < block.irregulars; ++k) {
    const int i = block.irregular[k];
    if (!block.IsFolded(i)) SamplePoint(block, i, image, fill, out + i * s.values.pixel);
  }
}

// Nearest sampling copies bits, so that it is exact for every type. `missing` is laid out as a fill is.
template <class U, class A>
void SampleNearest(const PointBlock<A>& block, const U* image, const U* missing, U* out) {
  const Sampler<A>& s = block.s;
  int64_t source[kBlock];
  std::copy(block.pixel, block.pixel + block.count, source);
  TapList<A> list;
  for (int k = 0; k < block.irregulars; ++k) {
    if (block.List(block.irregular[k], list)) source[block.irregular[k]] = list.pixel[0];
  }
  if (!s.channels_first && s.channels > 4) {
    for (int i = 0; i < block.count; ++i) {
      if (source[i] < 0 && !s.fill_per_channel) {
        std::fill_n(out + i * s.channels, s.channels, *missing);
      } else {
        std::copy_n(source[i] < 0 ? missing : image + source[i] * s.channels, s.channels,
                    out + i * s.channels);
      }
    }
    return;
  }
  for (int64_t c = 0; c < s.channels; ++c) {
    const U own = missing[s.fill_per_channel ? c : 0];
    for (int i = 0; i < block.count; ++i) {
      out[i * s.values.pixel + c * s.values.channel] =
          source[i] < 0 ? own : image[source[i] * s.images.pixel + c * s.images.channel];
    }
  }
}

template <class U, class A>
void RunNearest(const Device& device, const SampleParams& p, const U* images, const void* coords,
                const U* fill, U* values) {
  const Sampler<A> s(p);
  const U marker = static_cast<U>(p.MissingBits());
  const U* missing = p.boundary == Boundary::kConstant && fill ? fill : &marker;
  ShareBlocks(device, s, coords, [&](PointBlock<A>& block) {
    SampleNearest(block, images + block.item * s.images.item, missing, values + block.ValuesOffset());
  });
}

template <class T>
void RunSample(const Device& device, const SampleParams& p, const T* images, const void* coords,
               const T* fill, T* values) {
  const Sampler<Acc<T>> s(p);
  const Acc<T> constant = fill && p.boundary == Boundary::kConstant ? Widen(*fill) : 0;
  const int64_t blocks = CeilDiv(s.points, kBlock), pixel_bytes = s.channels * sizeof(T);
  static_assert(kBlock * kPairChannels * sizeof(T) <= Writer::kRoom);
  const Writer::Mode mode = s.channels_first || pixel_bytes > Writer::kRoom
                                ? Writer::kPlain
                                : Writer::ModeFor(s.batch * s.points * pixel_bytes);
  ParallelFor(device, s.batch * blocks, BlockCycles(s), [&](int64_t begin, int64_t end, int) {
    Writer writer(values + begin / blocks * s.values.item + begin % blocks * kBlock * s.values.pixel, mode);
    ForEachBlock(
        s, coords, begin, end, [](int64_t) { return true; },
        [&](PointBlock<Acc<T>>& block) {
          const T* image = images + block.item * s.images.item;
          block.Weigh();
          if (s.channels_first) return SamplePlanes(block, image, constant, values + block.ValuesOffset());
          if (s.channels > kPairChannels)
            return SpecializeInt<4, 8>(
                block.taps, [&](auto taps) { SamplePixels<taps>(block, image, constant, writer); });
          SamplePlanes(block, image, constant, writer.Next<T>());
          writer.Advance(block.count * pixel_bytes);
        });
  });
}

}  // namespace

Status Sample(const Device& device, const SampleParams& p, const SampleTensors& t, Scratch& scratch) {
  if (Choose(device, p) == Method::kSlabs)
    return RunInSlabs(device, p, SampleJob::kSample, {t.images, t.coords, t.fill, nullptr, t.values, nullptr},
                      scratch);
  if (p.taps() > 1 && (!IsFloat(p.dtype) || p.fill_per_channel)) return SampleAny(device, p, t, scratch);
  if (scratch.measuring()) return {};
  if (p.taps() > 1) {
    DispatchFloat(p.dtype, [&](auto zero) {
      using T = decltype(zero);
      RunSample(device, p, static_cast<const T*>(t.images), t.coords, static_cast<const T*>(t.fill),
                static_cast<T*>(t.values));
    });
    return {};
  }
  DispatchBits(SizeOf(p.dtype), [&](auto zero) {
    using U = decltype(zero);
    const auto run = p.dtype == DType::kFloat64
                         ? RunNearest<U, std::conditional_t<sizeof(U) == 8, double, float>>
                         : RunNearest<U, float>;
    run(device, p, static_cast<const U*>(t.images), t.coords, static_cast<const U*>(t.fill),
        static_cast<U*>(t.values));
  });
  return {};
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(SampleFunctor, Sample)
