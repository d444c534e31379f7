// Sample of integer images, or with a fill for each channel. A block of points is summed in a buffer, a few
// adjacent channels or one plane at a time, and then rounded into the result. So only the reading is compiled
// for each type.
#include "cc/common/cpu/runs.h"
#include "cc/ops/sampling/cpu/kernels.h"
#include "cc/ops/sampling/cpu/pixel_pairs.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// Sets sums[point][count] for the regular points, from `count` adjacent channels. kCount is that, or 0.
template <int kCount, class T, class A>
void SumRegular(const PointBlock<A>& block, const T* image, int any_count, A* __restrict sums) {
  const int count = kCount ? kCount : any_count, taps = block.taps;
  const int64_t step = block.s.images.pixel;
  for (int i = 0; i < block.count; ++i, sums += count) {
    if (block.pixel[i] < 0) continue;
    A own[kCount ? kCount : kAnyChannels];
    for (int c = 0; c < count; ++c) own[c] = 0;
    for (int tap = 0; tap < taps; ++tap) {
      const T* pixel = image + block.offset[i] + block.delta[tap] * step;
      for (int c = 0; c < count; ++c) own[c] += block.table[tap][i] * ToSum<A>(pixel[c]);
    }
    for (int c = 0; c < count; ++c) sums[c] = own[c];
  }
}

// The same for all the other points.
template <class T, class A>
void SumOthers(const PointBlock<A>& block, const T* image, int count, const A* fill, A* __restrict sums) {
  const Sampler<A>& s = block.s;
  TapList<A> list;
  A missing[kAnyChannels];
  for (int c = 0; c < count; ++c) missing[c] = s.Missing(fill[c]);
  for (int i = 0; i < block.count; ++i, sums += count) {
    if (block.pixel[i] >= 0) continue;
    const int taps = block.List(i, list) ? block.taps : 0;
    A padding = 0;
    for (int tap = 0; tap < taps; ++tap) padding += list.pixel[tap] < 0 ? list.weight[tap] : 0;
#pragma GCC unroll 1
    for (int c = 0; c < count; ++c) {
      A sum = taps > 0 ? s.PaddingTerm(padding, fill[c]) : missing[c];
      for (int tap = 0; tap < taps; ++tap) {
        if (list.pixel[tap] >= 0)
          sum += list.weight[tap] * ToSum<A>(image[list.pixel[tap] * s.images.pixel + c]);
      }
      sums[c] = sum;
    }
  }
}

template <class T, class A>
void SumChannels(const PointBlock<A>& block, const T* image, int count, const A* fill, A* sums) {
  if constexpr (std::is_same_v<T, uint8_t> || std::is_same_v<T, float>) {
    if constexpr (std::is_same_v<A, float>) {
      if (count == block.s.images.pixel && count <= kPairChannels) {
        DispatchInt<1, 2, 3, kPairChannels>(
            count, [&](auto fixed) { SamplePairs<fixed>(block, image, 0.0f, sums); });
        if (!block.AllRegular()) SumOthers(block, image, count, fill, sums);
        return;
      }
    }
  }
  SpecializeInt<1, 3>(count, [&](auto fixed) { SumRegular<fixed>(block, image, count, sums); });
  if (!block.AllRegular()) SumOthers(block, image, count, fill, sums);
}

template <class A>
void WriteBlock(PointBlock<A>& block, const SampleTensors& t) {
  const Sampler<A>& s = block.s;
  const Element result = ValueType(s);
  alignas(64) A sums[kBlock * kAnyChannels];
  A fill[kAnyChannels];
  block.Weigh();
  const int64_t most = s.channels_first ? 1 : kAnyChannels;
  for (int64_t first = 0; first < s.channels; first += most) {
    const int count = static_cast<int>(Min(most, s.channels - first));
    for (int c = 0; c < count; ++c)
      fill[c] = t.fill ? ReadElement<A>(result, t.fill, s.fill_per_channel ? first + c : 0) : 0;
    WithElement(ImageType(s), [&](auto zero) {
      using T = decltype(zero);
      // Sums are float64 only for float64 images, and for results of wide integers.
      if constexpr (std::is_same_v<A, Acc<T>> || (std::is_integral_v<T> && sizeof(T) >= 4)) {
        const T* image = static_cast<const T*>(t.images) + block.item * s.images.item;
        SumChannels(block, image + first * s.images.channel, count, fill, sums);
      }
    });
    if (s.truncates) std::transform(sums, sums + block.count * count, sums, TowardZero<A>);
    const int64_t start = block.ValuesOffset() + first * s.values.channel;
    if (count == s.values.pixel) {
      WriteRun(result, sums, block.count * count, t.values, start);
      continue;
    }
    for (int i = 0; i < block.count; ++i)
      WriteRun(result, sums + i * count, count, t.values, start + i * s.channels);
  }
}

}  // namespace

Status SampleAny(const Device& device, const SampleParams& p, const SampleTensors& t, Scratch& scratch) {
  if (scratch.measuring()) return {};
  DispatchAcc(SumType(ValueType(p).dtype), [&](auto zero) {
    ShareBlocks(device, Sampler<decltype(zero)>(p), t.coords, [&](auto& block) { WriteBlock(block, t); });
  });
  return {};
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA
