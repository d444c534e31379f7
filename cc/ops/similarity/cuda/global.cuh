// How the GPU's tiles and strips read their source and write to their sink. Both count the elements of an
// item in an int, and take the filter with its first axis first; see tiling.cuh.
#ifndef CC_OPS_SIMILARITY_CUDA_GLOBAL_CUH_
#define CC_OPS_SIMILARITY_CUDA_GLOBAL_CUH_

#include "cc/ops/similarity/states.h"

namespace warp_ops::cuda {

// A position of the padded source, on one axis or on several: its offsets, as in Place, and how much it
// counts. One that shows zeros counts for nothing, and points to the nearest pixel, so that no load needs a
// condition. One that is cropped off has slopes of zero, and points to the nearest upstream gradient.
struct alignas(16) Tap {
  int offset, cropped;
  float factor;

  WARP_DEVICE static Tap On(const Filter& f, int axis, int position) {
    const FilterAxis& a = f.axis[axis];
    const int shown = Fold(position, a.in, f.boundary), i = shown >= 0 ? shown : position < 0 ? 0 : a.in - 1;
    const int kept = Clamp(i, a.crop, a.in - 1 - a.crop) - a.crop;
    return {i * Stride(f, axis, false), kept * Stride(f, axis, true),
            shown < 0 ? 0 : EndFactor(f, axis, i, a.in)};
  }

  // The elements from one position of an axis to the next, where axis -1 is that of the items.
  WARP_DEVICE static int Stride(const Filter& f, int axis, bool cropped) {
    int stride = static_cast<int>(f.channels);
#pragma unroll
    for (int i = 2; i > axis; --i) stride *= f.axis[i].in - 2 * cropped * f.axis[i].crop;
    return stride;
  }

  WARP_DEVICE Tap operator+(const Tap& other) const {
    return {offset + other.offset, cropped + other.cropped, factor * other.factor};
  }
};

// The source from one item on.
template <class T, int N>
WARP_DEVICE Planes<const T, N> OfItem(const Filter& f, Planes<const T, N> source, uint32_t item) {
#pragma unroll
  for (const T*& start : source.at) start = Opaque(start + int64_t{item} * Tap::Stride(f, -1, false));
  return source;
}

WARP_DEVICE WeightedSlopes<float> OfItem(const Filter& f, const WeightedSlopes<float>& source,
                                         uint32_t item) {
  return {OfItem(f, source.slopes, item), Opaque(source.upstream + int64_t{item} * Tap::Stride(f, -1, true))};
}

// The nearest pixel lies in every window that sees the zeros, so if it is not finite, a measure is NaN
// anyway. Only a mean could tell infinity from NaN.
template <class T, int N>
WARP_DEVICE Fields<float, N> ReadTap(const Planes<const T, N>& source, const Tap& tap) {
  Fields<float, N> element = source.template Read<1>({tap.offset});
  if (N == 1 && tap.factor == 0) element[0] = 0;
#pragma unroll
  for (float& field : element.at) field *= tap.factor;
  return element;
}

WARP_DEVICE Fields<float, 5> ReadTap(const WeightedSlopes<float>& source, const Tap& tap) {
  return Scaled<Slopes>(source.slopes.Read<1>({tap.offset}),
                        Load(source.upstream + tap.cropped) * tap.factor);
}

// Writes state(0) to state(R - 1) along the first axis from `first` on, as far as that reaches. All that the
// sink reads is asked for before anything is written.
template <class Kind, int R, class Sink, class State>
WARP_DEVICE void WriteRun(const Filter& f, const Sink& sink, uint32_t item, int first, int y, int x, int c,
                          const State& state) {
  const Column<int, &FilterAxis::out> places(f, item, y, x, c);
  const float factor = EndFactor(f, 1, y, f.axis[1].out) * EndFactor(f, 2, x, f.axis[2].out);
  decltype(sink.template Fetch<1>(Place{})) fetched[R];
#pragma unroll
  for (int r = 0; r < R; ++r) fetched[r] = sink.template Fetch<1>(places[Min(first + r, f.axis[0].out - 1)]);
#pragma unroll
  for (int r = 0; r < R; ++r) {
    if (first + r >= f.axis[0].out) break;
    const float scale = Inverse(factor * EndFactor(f, 0, first + r, f.axis[0].out));
    sink.template Write<1>(places[first + r], Scaled<Kind>(state(r), scale), fetched[r]);
  }
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SIMILARITY_CUDA_GLOBAL_CUH_
