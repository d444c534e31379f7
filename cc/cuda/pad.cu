// Padding and its adjoint. A group of lanes takes a segment of a row, so the
// row's place is worked out once for many words, and all of their loads are in
// flight together. Only the words of a border are worked out one by one.
#include "cc/cuda/launch.cuh"

namespace warp_ops::cuda {
namespace {

// The words that a lane has in flight.
template <class U>
constexpr int kEach = sizeof(U) == 16 ? 4 : 8;

#ifndef ADJ
#define ADJ 4
#endif
struct Segment {
  int64_t row, begin;
  int length, lane;

  // A word of the row as a position in the segment, or the nearest end of it.
  WARP_DEVICE int Local(int64_t word) const { return static_cast<int>(Clamp<int64_t>(word - begin, 0, length)); }
};

// The segments of the tensor that a kernel writes.
struct Segments {
  Divider inner, per_row, axis[kMaxPadRank];
  int64_t rows, width;
  int lanes, log_lanes, span;

  Segments(const PadParams& p, bool padded, int each) : inner(p.inner), rows(p.Rows(padded)) {
    for (int i = 0; i < p.rank; ++i) axis[i] = Divider(padded ? p.axis[i].padded : p.axis[i].size);
    width = axis[p.rank - 1].divisor() * p.inner;
    // Short rows share a warp, and so the cost of finding their place.
    const bool short_rows = each == 8 && width <= 1024;
    log_lanes = Clamp(CeilLog2(CeilDiv(width, each)), Min(CeilLog2(width), 2), short_rows ? Knob("P", 4) : 5);
    lanes = 1 << log_lanes;
    span = short_rows ? 1024 : each * lanes;
    per_row = Divider(CeilDiv(width, span));
  }

  int64_t Blocks() const { return CeilDiv(rows * per_row.divisor(), kThreads / lanes); }

  WARP_DEVICE Segment Find() const {
    int64_t row = ThreadIndex() >> log_lanes;
    const int64_t begin = per_row.Split(row) * span;
    return {row, begin, static_cast<int>(Min<int64_t>(width - begin, span)), static_cast<int>(threadIdx.x) & (lanes - 1)};
  }

  // Copies this lane's share of the words [low, high).
  template <class U>
  WARP_DEVICE void Copy(const Segment& segment, int low, int high, const U* from, U* to) const {
#pragma unroll 1
    for (int first = low + segment.lane; first < high; first += kEach<U> * lanes) {
      U words[kEach<U>];
#pragma unroll
      for (int k = 0, i = first; k < kEach<U>; ++k, i += lanes) {
        if (i < high) words[k] = __ldg(from + i);
      }
#pragma unroll
      for (int k = 0, i = first; k < kEach<U>; ++k, i += lanes) {
        if (i < high) to[i] = words[k];
      }
    }
  }

  // Calls f(position) for this lane's share of a segment's words outside [low, high).
  template <class F>
  WARP_DEVICE void ForEachOutside(const Segment& segment, int low, int high, const F& f) const {
#pragma unroll 1
    for (int i = segment.lane; i < segment.length - (high - low); i += lanes) f(i < low ? i : i + (high - low));
  }
};

// The word of a run of constants that starts at an offset, in words.
template <class U>
WARP_DEVICE U ConstantWord(const uint8_t* constant, int size, int64_t offset) {
  Pack<uint8_t, sizeof(U)> bytes;
#pragma unroll
  for (int i = 0; i < sizeof(U); ++i) bytes.at[i] = __ldg(constant + ((offset * sizeof(U) + i) & (size - 1)));
  return BitCast<U>(bytes);
}

// p.inner counts words of type U, and the constant has `size` bytes.
template <class U>
__global__ void __launch_bounds__(kThreads, sizeof(U) > 4 ? 5 : 6)
    PadKernel(WARP_PARAM PadParams p, WARP_PARAM Segments segments, const U* __restrict__ in,
              const uint8_t* __restrict__ constant, int size, U* __restrict__ out) {
  const Segment segment = segments.Find();
  if (segment.row >= segments.rows) return;
  const PadAxis& last = p.last();
  int64_t rest = segment.row, stride = last.size * p.inner, start = 0;
  bool blank = false;
#pragma unroll 1
  for (int k = p.rank - 2; k >= 0; stride *= p.axis[k--].size) {
    const int64_t source = p.axis[k].Source(segments.axis[k].Split(rest), p.boundary);
    blank |= source < 0;
    start += source * stride;
  }
  out += segment.row * segments.width + segment.begin;
  const int low = segment.Local(last.before * p.inner), high = blank ? low : segment.Local((last.before + last.size) * p.inner);
  segments.Copy(segment, low, high, in + (start + segment.begin - last.before * p.inner), out);
  segments.ForEachOutside(segment, low, high, [&](int i) {
    int64_t pixel = segment.begin + i;
    const int64_t within = segments.inner.Split(pixel);
    out[i] = p.boundary == Boundary::kConstant ? ConstantWord<U>(constant, size, within)
                                               : __ldg(in + start + last.Source(pixel, p.boundary) * p.inner + within);
  });
}

// Calls f(row) with each row of the padded tensor that shows a row of the original, always in the same order.
template <class F>
WARP_DEVICE void ForEachRowCopy(const PadParams& p, const Segments& segments, int64_t row, const F& f) {
#pragma unroll 1
  for (int64_t copy = 0, copies = 1; copy < copies; ++copy) {
    int64_t rest = row, digits = copy, position = 0, stride = 1;
    copies = 1;
#pragma unroll 1
    for (int k = p.rank - 2; k >= 0; stride *= p.axis[k--].padded) {
      const int64_t index = segments.axis[k].Split(rest);
      if (p.axis[k].Single(index)) {
        position += (index + p.axis[k].before) * stride;
        continue;
      }
      const Copies targets = p.axis[k].Targets(index, p.boundary);
      if (targets.size() == 0) return;
      position += targets[digits % targets.size()] * stride;
      digits /= targets.size();
      copies *= targets.size();
    }
    f(position);
  }
}

// Sums the copies of one pack of a row. `only` is the padded row that shows it, if just one does.
template <int N, class T>
WARP_DEVICE void SumCopies(const PadParams& p, const Segments& segments, int64_t row, int64_t only, int64_t pack, const T* padded, T* out) {
  const int64_t within = segments.inner.Split(pack);
  const Copies columns = p.last().Targets(pack, p.boundary);
  Acc<T> sums[N] = {};
  const auto add_row = [&](int64_t from) {
#pragma unroll 1
    for (int64_t k = 0; k < columns.size(); ++k) {
      Acc<T> values[N];
      Load(padded + ((from * p.last().padded + columns[k]) * p.inner + within) * N, values);
      AddScaled<N, Acc<T>>(1, values, sums);
    }
  };
  only >= 0 ? add_row(only) : ForEachRowCopy(p, segments, row, add_row);
  Store(out, sums);
}

// p.inner counts packs of N elements.
template <class T, int N>
__global__ void __launch_bounds__(kThreads, ADJ)
    AdjointKernel(WARP_PARAM PadParams p, WARP_PARAM Segments segments, const T* __restrict__ padded, T* __restrict__ out) {
  using U = Word<sizeof(T) * N>;
  const Segment segment = segments.Find();
  if (segment.row >= segments.rows) return;
  const PadAxis& last = p.last();
  int64_t rest = segment.row, stride = 1, row = 0;
  bool single = true;
#pragma unroll 1
  for (int k = p.rank - 2; k >= 0; stride *= p.axis[k--].padded) {
    const int64_t index = segments.axis[k].Split(rest);
    single &= p.axis[k].Single(index);
    row += (index + p.axis[k].before) * stride;
  }
  out += (segment.row * segments.width + segment.begin) * N;
  const int low = segment.Local(last.single_begin * p.inner), high = single ? segment.Local(last.single_end * p.inner) : low;
  segments.Copy(segment, low, high, reinterpret_cast<const U*>(padded) + ((row * last.padded + last.before) * p.inner + segment.begin), reinterpret_cast<U*>(out));
  segments.ForEachOutside(segment, low, high, [&](int i) {
    SumCopies<N>(p, segments, segment.row, single ? row : -1, segment.begin + i, padded, out + i * N);
  });
}

// The widest word that keeps whole pixels aligned.
int WordSize(const PadParams& p, const void* in, const void* out) {
  int size = 16;
  while (p.inner * SizeOf(p.dtype) % size != 0 || !Aligned(size, in, out)) size /= 2;
  return size;
}

}  // namespace

Status Pad(const Device& device, const PadParams& params, const void* in, const void* constant, void* out) {
  return DispatchInt<16, 8, 4, 2, 1>(WordSize(params, in, out), [&](auto size) {
    using U = Word<decltype(size)::value>;
    PadParams p = params;
    p.inner = p.inner * SizeOf(p.dtype) / size;
    const Segments segments(p, true, kEach<U>);
    return Launch(device, PadKernel<U>, segments.Blocks(), 0, p, segments, static_cast<const U*>(in),
                  static_cast<const uint8_t*>(constant), SizeOf(p.dtype), static_cast<U*>(out));
  });
}

Status PadAdjoint(const Device& device, const PadParams& params, const void* padded, void* out) {
  return DispatchFloat(params.dtype, [&](auto zero) {
    using T = decltype(zero);
    return DispatchInt<16 / sizeof(T), 1>(WordSize(params, padded, out) / sizeof(T), [&](auto count) {
      constexpr int N = decltype(count)::value;
      PadParams p = params;
      p.inner /= N;
      const Segments segments(p, false, kEach<Pack<T, N>>);
      return Launch(device, AdjointKernel<T, N>, segments.Blocks(), 0, p, segments, static_cast<const T*>(padded),
                    static_cast<T*>(out));
    });
  });
}

}  // namespace warp_ops::cuda
