// The general resize kernel, in which a thread reads all the taps of its outputs.
#include "cc/ops/resize/cuda/resize_tiles.cuh"

namespace warp_ops::cuda {
namespace {

// Stands in for a pointer, where the type of the elements is known only at run time.
struct AnyPointer {
  Element type;
  const void* array;
  int64_t index;

  WARP_DEVICE AnyPointer operator+(int64_t step) const { return {type, array, index + step}; }
};

template <class A>
WARP_DEVICE void Read(AnyPointer from, A (&values)[1]) {
  values[0] = ReadElement<A>(from.type, from.array, from.index);
}

template <class T, int N>
WARP_DEVICE void Read(const T* from, Acc<T> (&values)[N]) {
  Load(from, values);
}

template <class A>
WARP_DEVICE void Write(AnyPointer to, const A (&values)[1]) {
  WriteElement(to.type, const_cast<void*>(to.array), to.index, values[0]);
}

template <class T, int N>
WARP_DEVICE void Write(T* to, const Acc<T> (&values)[N]) {
  Store(to, values);
}

// Stands in for a pointer to four channels that cannot be one vector. They lie a quarter of the pixel apart,
// so that a warp's accesses coalesce. The last quarter may overlap the third.
template <class T>
struct Quarters {
  T* first;
  int quarter, last;

  WARP_DEVICE Quarters operator+(int64_t step) const { return {first + step, quarter, last}; }
  WARP_DEVICE T* operator[](int i) const { return first + (i < 3 ? i * quarter : last); }
};

template <class T>
WARP_DEVICE void Read(Quarters<const T> from, float (&values)[4]) {
#pragma unroll
  for (int i = 0; i < 4; ++i) values[i] = Load(from[i]);
}

template <class T>
WARP_DEVICE void Write(Quarters<T> to, const float (&values)[4]) {
#pragma unroll
  for (int i = 0; i < 4; ++i) *to[i] = Narrow<T>(values[i]);
}

// sums += scale * the sum of weights[k] * in[k * step], with four loads in flight. Clears the bits of `flat`
// for the channels in which a value differs from `level`.
template <int N, class In, class A>
WARP_DEVICE void AddRun(In in, int64_t step, const A* weights, int count, A scale, A (&sums)[N],
                        const A (&level)[N], int& flat) {
  A own[N] = {};
#pragma unroll 1
  for (int first = 0; first < count; first += 4, in = in + 4 * step) {
    A weight[4] = {}, values[4][N] = {};
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (first + k >= count) continue;
      weight[k] = Load(weights + first + k);
      Read(in + k * step, values[k]);
    }
#pragma unroll
    for (int k = 0; k < 4; ++k) AddScaled(weight[k], values[k], own);
    if (flat == 0) continue;
#pragma unroll
    for (int i = 0; i < N; ++i) {  // A plain run has one or two values.
      if (values[0][i] != level[i] || (count > 1 && values[1][i] != level[i])) flat &= ~(1 << i);
    }
  }
  AddScaled(scale, own, sums);
}

// A thread takes N channels. With kCopy it moves the bits of its one tap.
template <class A, class In, class Out, int N, bool kCopy>
__global__ void __launch_bounds__(kThreads)
    DirectKernel(const ResizeTables<A> t, const OutputTiling tiling, const Divider vectors, int log_width,
                 bool plain, In in, const Out out) {
  const ResizeParams& p = t.p;
  const OutputTile tile = tiling.Find();
  int64_t x = (int64_t{tile.column_tile} << log_width) + (threadIdx.x & ((1 << log_width) - 1));
  const int64_t c = vectors.Split(x) * (std::is_pointer_v<In> ? N : 1), row_size = p.from[2] * p.channels;
  if (x >= p.to[2]) return;
  const Run columns = RunOf(t.axis[2], x);
  in = in + (columns.first * p.channels + c);
  for (int y = tile.y + (threadIdx.x >> log_width); y < Min(tile.y + tiling.rows, p.to[1]);
       y += kThreads >> log_width) {
    const Run rows = RunOf(t.axis[1], y);
    const Out to = out + ((OutputRow(p, tile, y) * p.to[2] + x) * p.channels + c);
    if constexpr (kCopy) {
      ForEachSlice(t, tile, [&](A, int64_t slice) { *to = __ldg(in + (slice + rows.first) * row_size); });
    } else {
      A sums[N] = {}, level[N] = {};
      int flat = plain ? (1 << N) - 1 : 0;
      bool needs_level = plain;
      ForEachSlice(t, tile, [&](A weight, int64_t slice) {
        if (needs_level) Read(in + (slice + rows.first) * row_size, level);
        needs_level = false;
#pragma unroll 1
        for (int k = 0; k < rows.count; ++k) {
          AddRun(in + (slice + rows.first + k) * row_size, p.channels, t.axis[2].Weights(x), columns.count,
                 weight * Load(t.axis[1].Weights(y) + k), sums, level, flat);
        }
      });
#pragma unroll
      for (int i = 0; i < N; ++i) sums[i] = flat >> i & 1 ? level[i] : sums[i];
      Write(to, sums);
    }
  }
}

template <int N, bool kCopy, class A, class In, class Out>
Status RunDirect(const Device& device, const ResizeTables<A>& t, In in, Out out) {
  const ResizeParams& p = t.p;
  const int64_t columns = p.to[2] * CeilDiv(p.channels, N);
  const int log_width = Max(Min(CeilLog2(columns), 6), kLogThreads - CeilLog2(p.to[1]));
  const OutputTiling tiling(p, CeilDiv(columns, 1 << log_width), 4 * (kThreads >> log_width));
  return Launch(device, DirectKernel<A, In, Out, N, kCopy>, tiling.Count(p), 0, t, tiling,
                Divider(CeilDiv(p.channels, N)), log_width, t.IsPlain(), in, out);
}

template <class A>
Status RunAnyType(const Device& device, const ResizeTables<A>& t, const ResizeTensors& tensors) {
  return RunDirect<1, false>(device, t, AnyPointer{t.p.In(), tensors.images, 0},
                             AnyPointer{t.p.Out(), tensors.resized, 0});
}

}  // namespace

Status ResizeDirectly(const Device& device, const ResizeTables<float>& t, const ResizeTensors& tensors) {
  if (!IsFloat(t.p.in_type) || !HasCompiledTypes(t.p)) return RunAnyType(device, t, tensors);
  return DispatchCompiledTypes(t.p, tensors, [&](auto* in, auto* out) -> Status {
    if constexpr (sizeof(*in) == 1) {
      return {"integers have a kernel of their own"};
    } else {
      const bool vectors =
          t.p.channels % 4 == 0 && Aligned(4 * sizeof(*in), in) && Aligned(4 * sizeof(*out), out);
      if (vectors) return RunDirect<4, false>(device, t, in, out);
      if (t.p.channels < kQuarteredChannels) return RunDirect<1, false>(device, t, in, out);
      using In = std::remove_pointer_t<decltype(in)>;
      using Out = std::remove_pointer_t<decltype(out)>;
      const int quarter = static_cast<int>(CeilDiv(t.p.channels, 4)),
                last = static_cast<int>(t.p.channels) - quarter;
      return RunDirect<4, false>(device, t, Quarters<In>{in, quarter, last},
                                 Quarters<Out>{out, quarter, last});
    }
  });
}

Status ResizeDirectly(const Device& device, const ResizeTables<double>& t, const ResizeTensors& tensors) {
  if (t.p.in_type != DType::kFloat64) return RunAnyType(device, t, tensors);
  return RunDirect<1, false>(device, t, static_cast<const double*>(tensors.images),
                             static_cast<double*>(tensors.resized));
}

// It copies pixels in the widest words that divide them.
Status ResizeNearest(const Device& device, ResizeTables<float> t, const ResizeTensors& tensors) {
  const int64_t bytes = t.p.channels * SizeOf(t.p.in_type);
  int size = 16;
  while (bytes % size != 0 || !Aligned(size, tensors.images, tensors.resized)) size /= 2;
  t.p.channels = bytes / size;
  return DispatchInt<16, 8, 4, 2, 1>(size, [&](auto fixed) {
    using U = Word<decltype(fixed)::value>;
    return RunDirect<1, true>(device, t, static_cast<const U*>(tensors.images),
                              static_cast<U*>(tensors.resized));
  });
}

}  // namespace warp_ops::cuda
