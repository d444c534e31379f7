// CoordGrad on the CPU. It multiplies each point's values by each of its taps, and differentiates the
// interpolant through those products.
#include "cc/common/cpu/dots.h"
#include "cc/ops/sampling/cpu/kernels.h"
#include "cc/ops/sampling/cpu/pixel_pairs.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// Fills the table for regular points of many adjacent channels: vectors run across the channels.
template <int kTaps, class T>
void DotPixels(PointBlock<Acc<T>>& block, const T* __restrict image, const T* __restrict values) {
  constexpr int M = kTaps ? 4 : 2;
  const WideTaps<kTaps, Acc<T>> taps(block);
  const int64_t channels = block.s.channels;
  for (int i = 0, count = block.count; i < count; ++i) {
    if (block.pixel[i] < 0) continue;
    const T* corner = image + block.offset[i];
    for (int tap = 0; tap < taps.count(); tap += M) {
      Acc<T> dots[M];
      Dots<M>(
          channels, values + i * channels, [&](int m) WARP_LAMBDA { return corner + taps.delta[tap + m]; },
          dots, 0, taps.Ahead(i));
      for (int m = 0; m < M; ++m) block.table[tap + m][i] = dots[m];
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
    if (s.images.pixel <= kPairChannels && block.IsFolded(i)) continue;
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
void WritePartials(const PointBlock<A>& block, A* gradient) {
  constexpr int N = kLanes<A>;
  const Sampler<A>& s = block.s;
  alignas(64) A partials[3][kBlock];
  block.Partials(partials);
  A* __restrict out = gradient + block.item * s.coords.item + block.first * s.coords.pixel;
  const int count = block.count;
  if (s.coords.pixel == 1) {
    for (int axis = 0; axis < s.rank; ++axis)
      Copy(count, partials[axis], out + s.component[axis] * s.coords.channel);
    return;
  }
  DispatchInt<2, 3>(s.rank, [&](auto rank) {
    for (int i = 0; i < count; i += N) {
      Vec<A, N> components[rank()];
      for (int k = 0; k < rank; ++k) {
        components[k] = LoadRaw<N>(partials[s.component[k]] + i);
        PrefetchStream(out + i * rank + k * N);
      }
      Interleave<N>(components);
      StoreFirst<N>(out + i * rank, components, (count - i) * rank);
    }
  });
}

template <class T, class A = Acc<T>>
void WriteCoordGradAs(PointBlock<A>& block, const CoordGradTensors& tensors) {
  const Sampler<A>& s = block.s;
  const T* image = static_cast<const T*>(tensors.images) + block.item * s.images.item;
  const T* values = static_cast<const T*>(tensors.values) + block.ValuesOffset();
  if (s.channels == 0) {
    memset(block.table, 0, block.taps * sizeof(block.table[0]));
  } else if (s.images.pixel <= kPairChannels) {
    ForEachPlane(s, [&](auto channels, int64_t plane) {
      DotPairs<channels>(block, image + plane * s.pixels, values + plane * s.points, plane > 0);
    });
    DotFolded(block, image, values);
  } else {
    SpecializeInt<4, 8>(block.taps, [&](auto taps) { DotPixels<taps>(block, image, values); });
  }
  DotIrregular(block, image, tensors.fill ? s.FiniteFill(Widen(*static_cast<const T*>(tensors.fill))) : 0,
               values);
  WritePartials(block, static_cast<A*>(tensors.to_coords));
}

}  // namespace

void WriteCoordGrad(PointBlock<float>& block, const CoordGradTensors& tensors) {
  if (block.s.dtype == DType::kFloat16) return WriteCoordGradAs<Half>(block, tensors);
  if (block.s.dtype == DType::kBFloat16) return WriteCoordGradAs<BFloat16>(block, tensors);
  WriteCoordGradAs<float>(block, tensors);
}

void WriteCoordGrad(PointBlock<double>& block, const CoordGradTensors& tensors) {
  WriteCoordGradAs<double>(block, tensors);
}

Status CoordGrad(const Device& device, const SampleParams& p, const CoordGradTensors& t, Scratch& scratch) {
  if (Choose(device, p) == Method::kSlabs)
    return RunInSlabs(device, p, SampleJob::kCoordGrad,
                      {t.images, t.coords, t.fill, t.values, nullptr, t.to_coords}, scratch);
  if (scratch.measuring()) return {};
  if (p.taps() == 1) {
    memset(t.to_coords, 0, p.batch * p.points * p.rank * SizeOf(AccType(p.dtype)));
    return {};
  }
  const auto run = [&](const auto& sampler) {
    ShareBlocks(device, sampler, t.coords, [&](auto& block) { WriteCoordGrad(block, t); });
  };
  p.dtype == DType::kFloat64 ? run(Sampler<double>(p)) : run(Sampler<float>(p));
  return {};
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(CoordGradFunctor, CoordGrad)
