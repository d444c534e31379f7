// Padding and its adjoint. A thread writes 16 aligned bytes of the flat output,
// whatever the shape. Nearly all such pieces are plain copies of adjacent
// elements; only those on a border are worked out element by element.
#include "cc/cuda/launch.cuh"

namespace warp_ops::cuda {
namespace {

// Finds the position of an element in the tensor that a kernel writes.
struct Decoder {
  Divider inner, axis[kMaxPadRank];
  int64_t count;

  Decoder(const PadParams& p, bool padded) : inner(p.inner), count(p.inner) {
    for (int i = 0; i < p.rank; ++i) {
      axis[i] = Divider(padded ? p.axis[i].padded : p.axis[i].size);
      count *= axis[i].divisor();
    }
  }
};

// N adjacent elements, from an address with any alignment.
template <int N, class T>
WARP_DEVICE Pack<T, N> LoadAnywhere(const T* p) {
  const auto address = reinterpret_cast<uintptr_t>(p);
  if (address % sizeof(Pack<T, N>) == 0) return LoadPack<N>(p);
  if constexpr (sizeof(T) < 4 && sizeof(T) * N == 16) {
    if (address % 4 == 0) return BitCast<Pack<T, N>>(LoadAnywhere<4>(reinterpret_cast<const uint32_t*>(p)));
  }
  Pack<T, N> pack;
#pragma unroll
  for (int i = 0; i < N; ++i) pack.at[i] = LoadPack<1>(p + i).at[0];
  return pack;
}

// The input element that an output shows, or -1, and for how many outputs the two advance together.
struct Stretch {
  int64_t source, length;
};

WARP_DEVICE Stretch FindSource(const PadParams& p, const Decoder& decoder, int64_t i) {
  const int64_t within = decoder.inner.Split(i);
  Stretch stretch{within, p.inner - within};
  int64_t stride = p.inner;
  bool constant = false;
  for (int k = p.rank - 1; k >= 0; --k) {
    const PadAxis& axis = p.axis[k];
    const int64_t o = k > 0 ? decoder.axis[k].Split(i) : i, source = axis.Source(o, p.boundary);
    if (k == p.rank - 1 && source >= 0 && source == o - axis.before)
      stretch.length += (Min(axis.size - source, axis.padded - o) - 1) * p.inner;
    constant |= source < 0;
    stretch.source += source * stride;
    stride *= axis.size;
  }
  if (constant) stretch.source = -1;
  return stretch;
}

template <class U>
__device__ __noinline__ U PadElement(const PadParams& p, const Decoder& decoder, int64_t i, const U* in,
                                     const U* constant, int parts) {
  const int64_t source = FindSource(p, decoder, i).source;
  return source < 0 ? constant[i & (parts - 1)] : in[source];
}

// An element is `parts` words of type U.
template <class U, int N>
__global__ void __launch_bounds__(kThreads)
    PadKernel(WARP_PARAM PadParams p, WARP_PARAM Decoder decoder, const U* __restrict__ in,
              const U* __restrict__ constant, int parts, U* __restrict__ out) {
  const int64_t first = ThreadIndex() * N;
  if (first >= decoder.count) return;
  const Stretch stretch = FindSource(p, decoder, first);
  if (stretch.length < N) {
    for (int64_t i = first; i < Min(first + N, decoder.count); ++i)
      out[i] = PadElement(p, decoder, i, in, constant, parts);
  } else if (stretch.source >= 0) {
    StorePack(out + first, LoadAnywhere<N>(in + stretch.source));
  } else {
    Pack<U, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack.at[i] = constant[(first + i) & (parts - 1)];
    StorePack(out + first, pack);
  }
}

// Sums the copies of N elements that lie in one pixel, or in pixels of a row that are not repeated along it.
template <int N, class T>
__device__ __noinline__ void SumCopies(const PadParams& p, const Decoder& decoder, int64_t first,
                                       const T* padded, T* out) {
  int64_t index[kMaxPadRank], rest = first;
  const int64_t within = decoder.inner.Split(rest);
  for (int k = p.rank - 1; k >= 0; --k) index[k] = decoder.axis[k].Split(rest);
  Acc<T> sums[N] = {};
  ForEachCopy(p, index, [&](int64_t position) {
    const Pack<T, N> pack = LoadAnywhere<N>(padded + position * p.inner + within);
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] += Widen(pack.at[i]);
  });
  Store(out + first, sums);
}

template <class T, int N>
__global__ void __launch_bounds__(kThreads, 8)
    AdjointKernel(WARP_PARAM PadParams p, WARP_PARAM Decoder decoder, const T* __restrict__ padded,
                  T* __restrict__ out) {
  const int64_t first = ThreadIndex() * N;
  if (first >= decoder.count) return;
  int64_t rest = first, source = decoder.inner.Split(rest), length = p.inner - source, stride = p.inner;
  bool single = true;
  for (int k = p.rank - 1; k >= 0; --k) {
    const PadAxis& axis = p.axis[k];
    const int64_t index = k > 0 ? decoder.axis[k].Split(rest) : rest;
    if (k == p.rank - 1 && axis.Single(index)) length += (axis.single_end - index - 1) * p.inner;
    single &= axis.Single(index);
    source += (index + axis.before) * stride;
    stride *= axis.padded;
  }
  if (length < N) {
    for (int64_t i = first; i < Min(first + N, decoder.count); ++i) SumCopies<1>(p, decoder, i, padded, out);
  } else if (single) {
    StorePack(out + first, LoadAnywhere<N>(padded + source));
  } else {
    SumCopies<N>(p, decoder, first, padded, out);
  }
}

}  // namespace

Status Pad(const Device& device, const PadParams& params, const void* in, const void* constant, void* out) {
  const int size = Min(SizeOf(params.dtype), 4), parts = SizeOf(params.dtype) / size;
  PadParams p = params;
  p.inner *= parts;
  const Decoder decoder(p, true);
  return DispatchInt<1, 2, 4>(size, [&](auto fixed) {
    using U = Word<decltype(fixed)::value>;
    constexpr int N = 16 / sizeof(U);
    const bool wide = Aligned(16, out);
    return Launch(device, wide ? PadKernel<U, N> : PadKernel<U, 1>,
                  CeilDiv(decoder.count, kThreads * (wide ? N : 1)), 0, p, decoder, static_cast<const U*>(in),
                  static_cast<const U*>(constant), parts, static_cast<U*>(out));
  });
}

Status PadAdjoint(const Device& device, const PadParams& p, const void* padded, void* out) {
  const Decoder decoder(p, false);
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    constexpr int N = 16 / sizeof(T);
    const bool wide = Aligned(16, out);
    return Launch(device, wide ? AdjointKernel<T, N> : AdjointKernel<T, 1>,
                  CeilDiv(decoder.count, kThreads * (wide ? N : 1)), 0, p, decoder,
                  static_cast<const T*>(padded), static_cast<T*>(out));
  });
}

}  // namespace warp_ops::cuda
