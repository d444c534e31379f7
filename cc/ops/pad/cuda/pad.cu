// Padding and its adjoint. A group of lanes takes a segment of a row, so the
// row's place is worked out once for many words, and all of their loads are in
// flight together. Only the words of a border are worked out one by one.
//
// That needs borders which do not repeat, and few axes. Other tensors are padded word by word. Their adjoint
// goes by passes, as does one whose elements have many copies.
#include "cc/ops/pad/cuda/pad_passes.cuh"

namespace warp_ops::cuda {
namespace {

enum class Method { kRows, kWords, kPasses };

// An axis whose borders each show the index `shown + slope * position`.
struct Axis {
  int size = 1, before = 0, padded = 1, slope = 0, shown[2] = {-1, -1};
  Range single{0, 1};

  static bool Fits(const PadAxis& a, Boundary boundary) {
    const int64_t widest = Max(a.before, a.padded - a.size - a.before);
    return Max(Max(a.size, a.padded), std::abs(a.before)) <= kMaxAxis / 2 &&
           (boundary <= Boundary::kEdge || widest <= a.size - (boundary == Boundary::kReflect));
  }

  static Axis Of(const PadAxis& a, Boundary boundary) {
    const int slope = boundary <= Boundary::kEdge ? 0 : boundary == Boundary::kWrap ? 1 : -1;
    const auto shown = [&](int64_t position) {
      return static_cast<int>(a.Source(position, boundary) - slope * position);
    };
    return {static_cast<int>(a.size),
            static_cast<int>(a.before),
            static_cast<int>(a.padded),
            slope,
            {shown(a.before - 1), shown(a.before + a.size)},
            {static_cast<int>(a.single_begin), static_cast<int>(a.single_end)}};
  }

  WARP_DEVICE bool Single(int index) const { return index >= single.begin && index < single.end; }

  // The index at a padded position, or -1 for the constant.
  WARP_DEVICE int Source(int position) const {
    if (position >= before && position < before + size) return position - before;
    return (position < before ? shown[0] : shown[1]) + slope * position;
  }

  // Calls f(position) for each position that shows an index, in order.
  template <class F>
  WARP_DEVICE void ForEachCopy(int index, const F& f) const {
#pragma unroll 1
    for (int once = Single(index), part = once; part < 3 - once; ++part) {
      int begin = Max(part == 0 ? 0 : part == 1 ? before : before + size, 0);
      int end = Min(part == 0 ? before : part == 1 ? before + size : padded, padded);
      const int step = part == 1 ? 1 : slope, offset = index - (part == 0   ? shown[0]
                                                                : part == 1 ? -before
                                                                            : shown[1]);
      if (step != 0) {
        begin = Max(begin, offset * step);
        end = Min(end, offset * step + 1);
      } else if (offset != 0) {
        continue;
      }
#pragma unroll 1
      for (int position = begin; position < end; ++position) f(position);
    }
  }
};

// The segments of the tensor that a kernel writes, and the axes that place them.
struct Rows {
  Axis outer[kOuterAxes], last;
  Divider per_row, extent[kOuterAxes], pixels;
  int inner, width, span;
  int64_t count;

  static bool Fit(const PadParams& p) {
    bool fit = p.rank <= kOuterAxes + 1;
    for (int i = 0; i < p.rank; ++i) fit &= Axis::Fits(p.axis[i], p.boundary);
    double rows = 1;
    for (int i = 0; i + 1 < p.rank; ++i) rows *= Max(p.axis[i].size, p.axis[i].padded);
    const double width = 1.0 * p.inner * (Max(p.last().size, p.last().padded) + std::abs(p.last().before));
    return fit && width <= kMaxAxis && rows * (width / 128 + 1) <= kMaxAxis;
  }

  Rows(const PadParams& p, bool padded)
      : last(Axis::Of(p.last(), p.boundary)),
        pixels(p.inner),
        inner(static_cast<int>(p.inner)),
        count(p.Rows(padded)) {
    for (int k = 0; k < kOuterAxes; ++k) {
      if (const int i = k + p.rank - 1 - kOuterAxes; i >= 0) outer[k] = Axis::Of(p.axis[i], p.boundary);
      extent[k] = Divider(padded ? outer[k].padded : outer[k].size);
    }
    width = (padded ? last.padded : last.size) * inner;
  }
};

// One group's part of a row.
template <int kLanes>
struct Segment {
  int begin, end, index[kOuterAxes];
  uint32_t row;

  WARP_DEVICE explicit Segment(const Rows& rows)
      : row(blockIdx.x * (kThreads / kLanes) + threadIdx.x / kLanes) {
    begin = rows.per_row.Split(row) * rows.span;
    end = Min(begin + rows.span, rows.width);
    uint32_t rest = row;
#pragma unroll
    for (int k = kOuterAxes - 1; k >= 0; --k) index[k] = k > 0 ? rows.extent[k].Split(rest) : rest;
  }

  // Copies the words of the row's `middle`, and calls other(word) for the rest.
  template <class U, class F>
  WARP_DEVICE void Write(Range middle, const U* from, U* to, const F& other) const {
    const int lane = threadIdx.x % kLanes, low = Clamp(middle.begin, begin, end),
              high = Clamp(middle.end, low, end);
#pragma unroll 1
    for (int first = low + lane; first < high; first += kEach<U> * kLanes) {
      U words[kEach<U>];
#pragma unroll
      for (int k = 0; k < kEach<U>; ++k) {
        if (first + k * kLanes < high) words[k] = __ldg(from + first + k * kLanes);
      }
#pragma unroll
      for (int k = 0; k < kEach<U>; ++k) {
        if (first + k * kLanes < high) (to + first)[k * kLanes] = words[k];
      }
    }
#pragma unroll 1
    for (int i = begin + lane; i < end - (high - low); i += kLanes) other(i < low ? i : i + (high - low));
  }
};

// A word of a run of constants of `size` bytes each.
template <class U>
WARP_DEVICE U ConstantWord(const uint8_t* constant, int size, int word) {
  Pack<uint8_t, sizeof(U)> bytes;
#pragma unroll
  for (int i = 0; i < sizeof(U); ++i) bytes.at[i] = __ldg(constant + ((word * sizeof(U) + i) & (size - 1)));
  return BitCast<U>(bytes);
}

template <class U, int kLanes>
__global__ void __launch_bounds__(kThreads)
    PadKernel(const Rows rows, const U* __restrict__ in, const uint8_t* __restrict__ constant, int size,
              U* __restrict__ out) {
  const Segment<kLanes> segment(rows);
  if (segment.row >= rows.count) return;
  const Axis& last = rows.last;
  int source = 0, signs = 0;
#pragma unroll
  for (int k = 0; k < kOuterAxes; ++k) {
    const int index = rows.outer[k].Source(segment.index[k]);
    source = source * rows.outer[k].size + index;
    signs |= index;
  }
  in += int64_t{source} * (last.size * rows.inner);
  out += int64_t{segment.row} * rows.width;
  const Range middle{last.before * rows.inner, signs < 0 ? 0 : (last.before + last.size) * rows.inner};
  segment.Write(middle, in - middle.begin, out, [&](int word) {
    uint32_t pixel = word;
    const int within = rows.pixels.Split(pixel), index = last.Source(pixel);
    out[word] = (signs | index) < 0 ? ConstantWord<U>(constant, size, within)
                                    : __ldg(in + index * rows.inner + within);
  });
}

// A word is N elements.
template <class T, int N, int kLanes>
__global__ void __launch_bounds__(kThreads, kAdjointBlocks<N>)
    AdjointKernel(const Rows rows, const T* __restrict__ padded, T* __restrict__ out) {
  using U = Word<sizeof(T) * N>;
  const Segment<kLanes> segment(rows);
  if (segment.row >= rows.count) return;
  const Axis &last = rows.last, (&outer)[kOuterAxes] = rows.outer;
  int in_place = 0;
  bool single = true;
#pragma unroll
  for (int k = 0; k < kOuterAxes; ++k) {
    in_place = in_place * outer[k].padded + segment.index[k] + outer[k].before;
    single &= outer[k].Single(segment.index[k]);
  }
  const int64_t pitch = last.padded * rows.inner;
  out += int64_t{segment.row} * rows.width * N;
  const Range middle{last.single.begin * rows.inner, single ? last.single.end * rows.inner : 0};
  const U* from = reinterpret_cast<const U*>(padded) + (in_place * pitch + last.before * rows.inner);
  segment.Write(middle, from, reinterpret_cast<U*>(out), [&](int word) {
    uint32_t pixel = word;
    const int within = rows.pixels.Split(pixel);
    Acc<T> sums[N] = {};
    const auto add_row = [&](int row) {
      Acc<T> along_row[N] = {};
      last.ForEachCopy(pixel, [&](int x) {
        Acc<T> values[N];
        Load(padded + (row * pitch + (x * rows.inner + within)) * N, values);
        AddScaled<N, Acc<T>>(1, values, along_row);
      });
      AddScaled<N, Acc<T>>(1, along_row, sums);
    };
    const auto add_rows = [&](int i) {
      outer[1].ForEachCopy(segment.index[1], [&](int j) {
        outer[2].ForEachCopy(segment.index[2],
                             [&](int k) { add_row((i * outer[1].padded + j) * outer[2].padded + k); });
      });
    };
    single ? add_row(in_place) : outer[0].ForEachCopy(segment.index[0], add_rows);
    Store(out + int64_t{word} * N, sums);
  });
}

template <class U>
struct PadWord {
  PadParams p;
  const U* in;
  const uint8_t* constant;
  U* out;

  WARP_DEVICE void operator()(int64_t word) const {
    int64_t rest = word / p.inner, stride = p.inner, source = word % p.inner, signs = 0;
    for (int k = p.rank - 1; k >= 0; rest /= p.axis[k].padded, stride *= p.axis[k--].size) {
      const int64_t index = p.axis[k].Source(rest % p.axis[k].padded, p.boundary);
      source += index * stride;
      signs |= index;
    }
    out[word] = signs < 0 ? ConstantWord<U>(constant, SizeOf(p.dtype), word % 16) : in[source];
  }
};

// For padding, `p` counts in words.
Method Choose(const Device& device, const PadParams& p, bool adjoint) {
  const bool fit = Rows::Fit(p);
  if (!adjoint)
    return FirstOf<Method>(device, {{Method::kRows, "pad: rows", fit}, {Method::kWords, "pad: words"}});
  const bool short_sums = Max(p.MostCopiesOfRow(), p.last().MostCopies(p.boundary)) <= kMostFloatCopies;
  return FirstOf<Method>(device, {{Method::kRows, "pad adjoint: rows", fit && short_sums},
                                  {Method::kPasses, "pad adjoint: passes"}});
}

// The widest word that keeps whole pixels aligned.
int WordSize(const PadParams& p, const void* in, const void* out) {
  int size = 16;
  while (p.inner * SizeOf(p.dtype) % size != 0 || !Aligned(size, in, out)) size /= 2;
  return size;
}

PadParams InWords(PadParams p, int size) {
  p.inner = p.inner * SizeOf(p.dtype) / size;
  return p;
}

// Calls launch(rows, blocks, Int<lanes>). Short rows share a warp, and so the cost of finding their place.
template <class U, class F>
Status LaunchRows(Rows rows, const F& launch) {
  const bool whole = rows.width < kShortestSplitRow<U>;
  rows.span = whole ? rows.width : 32 * kEach<U>;
  rows.per_row = Divider(CeilDiv(rows.width, rows.span));
  return DispatchInt<4, 16, 32>(
      rows.width <= kShortRow       ? 4
      : rows.width <= kMediumRow<U> ? 16
                                    : 32,
      [&](auto lanes) {
        return launch(rows, CeilDiv(rows.count * rows.per_row.divisor(), kThreads / lanes), lanes);
      });
}

}  // namespace

Status Pad(const Device& device, const PadParams& p, const PadTensors& t, Scratch& scratch) {
  if (scratch.measuring()) return {};
  return DispatchInt<16, 8, 4, 2, 1>(WordSize(p, t.x, t.padded), [&](auto size) {
    using U = Word<decltype(size)::value>;
    const PadParams words = InWords(p, size);
    const PadWord<U> word{words, static_cast<const U*>(t.x), static_cast<const uint8_t*>(t.constant),
                          static_cast<U*>(t.padded)};
    if (Choose(device, words, false) == Method::kWords)
      return ForEach(device, words.Rows(true) * words.last().padded * words.inner, word);
    return LaunchRows<U>(Rows(words, true), [&](const Rows& rows, int64_t blocks, auto lanes) {
      return Launch(device, PadKernel<U, decltype(lanes)::value>, blocks, 0, rows, word.in, word.constant,
                    SizeOf(words.dtype), word.out);
    });
  });
}

Status PadAdjoint(const Device& device, const PadParams& p, const PadAdjointTensors& t, Scratch& scratch) {
  if (Choose(device, p, true) == Method::kPasses) return FoldByPasses(device, p, t, scratch);
  if (scratch.measuring()) return {};
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    return DispatchInt<16 / sizeof(T), 1>(
        WordSize(p, t.padded, t.x) == 16 ? 16 / sizeof(T) : 1, [&](auto count) {
          constexpr int N = decltype(count)::value;
          return LaunchRows<Pack<T, N>>(
              Rows(InWords(p, N * sizeof(T)), false), [&](const Rows& rows, int64_t blocks, auto lanes) {
                return Launch(device, AdjointKernel<T, N, decltype(lanes)::value>, blocks, 0, rows,
                              static_cast<const T*>(t.padded), static_cast<T*>(t.x));
              });
        });
  });
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(PadFunctor, Pad)
WARP_GPU_FUNCTOR(PadAdjointFunctor, PadAdjoint)
