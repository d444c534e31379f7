// The separable filter on the CPU. A task takes a tile of outputs whose states fit in the cache.
//
// Each row that the tile reads is copied with its border, and filtered along its length into the tile. The
// other axes are then filtered in place. Vectors always run along a row, through pixels and channels alike,
// so the number of channels does not matter.
#ifndef CC_OPS_SIMILARITY_CPU_TILES_H_
#define CC_OPS_SIMILARITY_CPU_TILES_H_

#include "cc/common/cpu/prefetch.h"
#include "cc/ops/similarity/cpu/rows.h"
#include "cc/ops/similarity/measures.h"
#include "cc/ops/similarity/passes.h"

WARP_BEGIN_DEVICE

// Filters a padded row of pixels with `channels` each. Like FilterAcross, it rounds `width` up to vectors.
template <class Kind, class A, int kGiven>
__attribute__((noinline)) void FilterAlong(int taps, const A* weights, int64_t channels, int64_t width,
                                           StateRow<A, kGiven> from, StateRow<A, Kind::kFields> to) {
  constexpr int N = kLanes<A>;
  int64_t i = 0;
  if constexpr (std::is_same_v<Kind, Mean>) {
    // One sum would wait on itself, so four adjacent vectors are taken as the fields of one state.
    struct FourMeans : LinearSums<4>, Unpivoted {};
    for (; i + 4 * N <= width; i += 4 * N) {
      const auto at = [&](int k) WARP_LAMBDA {
        return StateRow<A, 4>{from.first, N}.template Read<N>(i + k * channels);
      };
      StateRow<A, 4>{to.first, N}.template Write<N>(i, SumWindow<FourMeans>(taps, weights, at));
    }
  }
  for (; i < width; i += N) {
    const auto at = [&](int k) WARP_LAMBDA { return from.template Read<N>(i + k * channels); };
    if constexpr (Kind::kOnlyBoxes) {
      // With its one weight applied last, each product is a single multiply-add.
      const auto own = at(taps / 2);
      auto sum = Kind::Start(own), mean = sum;
      for (int k = 0; k < taps; ++k) Kind::Add(sum, A{1}, Kind::Term(at(k), own));
      Kind::Add(mean, weights[0], sum);
      to.template Write<N>(i, Kind::Finish(mean, own));
    } else {
      to.template Write<N>(i, SumWindow<Kind>(taps, weights, at));
    }
  }
}

// Filters in place across rows that are `stride` apart, for the `count` outputs from `first` on.
template <class Kind, class A>
__attribute__((noinline)) void FilterAcross(Ends ends, const FilterAxis& axis, const A* weights, int first,
                                            int count, int64_t stride, int64_t width,
                                            StateRow<A, Kind::kFields> rows) {
  constexpr int N = kLanes<A>;
  for (int o = 0; o < count && axis.taps > 1; o += kRun) {
    for (int64_t i = o * stride; i < o * stride + width; i += N) {
      Fields<Vec<A, N>, Kind::kFields> results[kRun];
      const auto at = [&](int j) WARP_LAMBDA { return rows.template Read<N>(i + j * stride); };
      FilterRun<Kind, 0>(ends, axis, first + o, weights, at, results);
      WARP_FULL_UNROLL
      for (int r = 0; r < kRun; ++r) rows.template Write<N>(i + r * stride, results[r]);
    }
  }
}

// How a filter is cut into tiles.
struct Tiling {
  int extent[3];
  int64_t channels;
  int64_t counts[4];  // Along each axis, and the channels.

  explicit Tiling(const Filter& f) : channels(Min(f.channels, kTileChannels)) {
    const int outer = (f.axis[0].taps > 1) + (f.axis[1].taps > 1);
    for (int i = 0; i < 3; ++i) {
      const FilterAxis& a = f.axis[i];
      const int64_t wanted = i == 2 ? CeilDiv(kTileWidth[outer], channels) : kTileRows[outer];
      counts[i] = CeilDiv(a.out, i < 2 && a.taps == 1 ? 1 : Max<int64_t>(wanted, a.taps));
      extent[i] = static_cast<int>(CeilDiv(a.out, counts[i]));
      // Rows hold whole vectors where they can.
      if (i == 2 && counts[i] > 1) extent[i] = static_cast<int>(CeilDiv(extent[i], 16) * 16);
      counts[i] = CeilDiv(a.out, extent[i]);
    }
    counts[3] = CeilDiv(f.channels, channels);
  }

  // The rows that `count` outputs read along an outer axis.
  static int Held(const FilterAxis& a, int count) {
    return a.taps == 1 ? count : static_cast<int>(CeilDiv(count, kRun)) * kRun + a.taps - 1;
  }

  int64_t Rows(const Filter& f) const {
    return int64_t{Held(f.axis[0], extent[0])} * Held(f.axis[1], extent[1]);
  }
  int64_t pitch() const { return RowPitch(extent[2] * channels); }
};

// Covers the pixels [begin, end) with calls of f(x, count): as one stretch where they lie within `plain`, and
// elsewhere one at a time.
template <class F>
WARP_INLINE void ForStretches(int begin, int end, Range plain, const F& f) {
  for (int x = begin, count; x < end; x += count) {
    count = x >= plain.begin && x < plain.end ? Min(plain.end, end) - x : 1;
    f(x, count);
  }
}

// Covers [0, n) with calls of f(i, Int<lanes>), of which the last may overlap the one before.
template <class A, class F>
WARP_INLINE void ForLanes(int64_t n, const F& f) {
  if (n < kLanes<A>) {
    for (int64_t i = 0; i < n; ++i) f(i, Int<1>{});
  } else {
    for (int64_t i = 0; i < n; i += kLanes<A>) f(Min<int64_t>(i, n - kLanes<A>), Int<kLanes<A>>{});
  }
}

// Asks for what a source or a sink holds at a place, which may lie beyond its tensors.
template <class T, int N>
WARP_INLINE void PrefetchAt(const Planes<T, N>& planes, const Place& place) {
  WARP_FULL_UNROLL
  for (T* plane : planes.at) PrefetchPast(plane, place.offset);
}

template <class A>
WARP_INLINE void PrefetchAt(const WeightedSlopes<A>& source, const Place& place) {
  PrefetchAt(source.slopes, place);
  PrefetchPast(source.upstream, place.cropped);
}

template <class M, class A>
WARP_INLINE void PrefetchAt(const MeasureSink<M, A>& sink, const Place& place) {
  PrefetchPast(sink.map, place.cropped);
  if (!sink.slopes.at[0]) return;
  PrefetchAt(sink.images, place);
  PrefetchAt(sink.slopes, place);
}

// The same column, some rows further down, along an axis of `size` pixels.
WARP_INLINE Place Below(const Filter& f, const Place& place, int size) {
  const int64_t step = kRowsAhead * f.channels;
  return {place.offset + step * size, place.cropped + step * (size - 2 * f.axis[2].crop)};
}

template <class Kind, class A, class Source, class Sink>
struct Tile {
  const Filter& f;
  const Source& source;
  const Sink& sink;
  const A* const* weights;
  StateRow<A, Source::kFields> padded;
  StateRow<A, Kind::kFields> states;
  int64_t item = 0, first_channel = 0, channels = 0;
  Range range[3] = {};

  void Locate(const Tiling& tiling, int64_t index) {
    first_channel = index % tiling.counts[3] * tiling.channels;
    channels = Min(tiling.channels, f.channels - first_channel);
    index /= tiling.counts[3];
    for (int i = 2; i >= 0; index /= tiling.counts[i--]) {
      const int begin = static_cast<int>(index % tiling.counts[i]) * tiling.extent[i];
      range[i] = {begin, Min(begin + tiling.extent[i], f.axis[i].out)};
    }
    item = index;
  }

  // The pixels of a row that are neither cropped nor ends, if the tile's channels run on from one to the
  // next.
  Range Plain(int size) const {
    const int margin = Max<int>(f.axis[2].crop, f.ends == Ends::kMirrored);
    return channels == f.channels ? Range{margin, size - margin} : Range{0, 0};
  }

  // Copies the row at (z, y) of the padded source.
  void ReadRow(int z, int y) const {
    z = Fold(z, f.axis[0].in, f.boundary), y = Fold(y, f.axis[1].in, f.boundary);
    const FilterAxis& axis = f.axis[2];
    const int begin = range[2].begin - axis.before, end = begin + range[2].size() + axis.taps - 1;
    const A row_factor = EndFactor(f, 0, z, f.axis[0].in) * EndFactor(f, 1, y, f.axis[1].in);
    const Source from = source;
    const auto to = padded;
    ForStretches(begin, end, Plain(axis.in), [&](int position, int count) WARP_LAMBDA {
      const int x = Fold(position, axis.in, f.boundary);
      const bool inside = (z | y | x) >= 0;
      const Place place = InputColumn(f, item, y, x, first_channel)[z];
      const int64_t first = (position - begin) * channels;
      const A factor = row_factor * EndFactor(f, 2, x, axis.in);
      ForLanes<A>(count * channels, [&](int64_t i, auto n) WARP_LAMBDA {
        if (n > 1) PrefetchAt(from, Below(f, place + i, axis.in));
        using State = decltype(from.template Read<n>(place));
        const State state = inside ? Scaled<Kind>(from.template Read<n>(place + i), factor) : State{};
        to.template Write<n>(first + i, state);
      });
    });
    // The last vector reads past the row.
    to.template Write<kLanes<A>>((end - begin) * channels, Fields<Vec<A, kLanes<A>>, Source::kFields>{});
  }

  void HoldEndsOfRow(const StateRow<A, Kind::kFields>& row) const {
    const int radius = f.axis[2].taps / 2;
    for (const int step : {1, -1}) {
      const int end = (step > 0 ? 0 : f.axis[2].out - 1) - range[2].begin;
      for (int64_t c = 0; c < channels && end >= 0 && end < range[2].size(); ++c) {
        const auto inward = [&](int d) {
          return padded.template Read<1>((end + radius + step * d) * channels + c);
        };
        row.template Write<1>(end * channels + c, SumHeldEnd<Kind>(radius, radius, A{}, weights[2], inward));
      }
    }
  }

  void WriteRow(int z, int y, const StateRow<A, Kind::kFields> row) const {
    const FilterAxis& axis = f.axis[2];
    const A row_factor = EndFactor(f, 0, z, f.axis[0].out) * EndFactor(f, 1, y, f.axis[1].out);
    const Sink to = sink;
    ForStretches(range[2].begin, range[2].end, Plain(axis.out), [&](int x, int count) WARP_LAMBDA {
      const Place place = OutputColumn(f, item, y, x, first_channel)[z];
      const int64_t first = (x - range[2].begin) * channels;
      const A factor = 1 / (row_factor * EndFactor(f, 2, x, axis.out));
      ForLanes<A>(count * channels, [&](int64_t i, auto n) WARP_LAMBDA {
        if (n > 1) PrefetchAt(to, Below(f, place + i, axis.out));
        to.template Write<n>(place + i, Scaled<Kind>(row.template Read<n>(first + i), factor),
                             to.template Fetch<n>(place + i));
      });
    });
  }

  void Run() const {
    const int depth = Tiling::Held(f.axis[0], range[0].size());
    const int height = Tiling::Held(f.axis[1], range[1].size());
    const int64_t width = range[2].size() * channels, stride = Kind::kFields * states.pitch;
    const auto row = [&](int z, int y) {
      return StateRow<A, Kind::kFields>{states.first + (int64_t{z} * height + y) * stride, states.pitch};
    };
    for (int z = 0; z < depth; ++z) {
      if (Fold(range[0].begin - f.axis[0].before + z, f.axis[0].in, f.boundary) < 0) {
        std::fill_n(row(z, 0).first, range[1].size() * stride, A{});  // A plane of zeros needs no filter.
        continue;
      }
      for (int y = 0; y < height; ++y) {
        ReadRow(range[0].begin - f.axis[0].before + z, range[1].begin - f.axis[1].before + y);
        FilterAlong<Kind>(f.axis[2].taps, weights[2], channels, width, padded, row(z, y));
        if constexpr (Kind::kScaled > 0) {
          if (f.ends == Ends::kHeld) HoldEndsOfRow(row(z, y));
        }
      }
      FilterAcross<Kind>(f.ends, f.axis[1], weights[1], range[1].begin, range[1].size(), stride, width,
                         row(z, 0));
    }
    for (int y = 0; y < range[1].size(); ++y) {
      FilterAcross<Kind>(f.ends, f.axis[0], weights[0], range[0].begin, range[0].size(), height * stride,
                         width, row(0, y));
      for (int z = 0; z < range[0].size(); ++z) WriteRow(range[0].begin + z, range[1].begin + y, row(z, y));
    }
  }
};

template <class Kind, class A, class Source, class Sink>
Status FilterInTiles(const Device& all, const Filter& f, const A* all_weights, const Source& source,
                     const Sink& sink, Scratch& scratch) {
  const Tiling tiling(f);
  const int64_t tiles = f.items * tiling.counts[0] * tiling.counts[1] * tiling.counts[2] * tiling.counts[3];
  const int64_t padded_pitch =
      RowPitch((tiling.extent[2] + f.axis[2].taps - 1) * tiling.channels + kLanes<A>);
  const int64_t states = tiling.Rows(f) * Kind::kFields * tiling.pitch();
  const int64_t each = states + Source::kFields * padded_pitch;
  const Device device = WithAtMost(tiles, all);
  A* memory = scratch.Take<A>(device.workers * each);
  A* weights[3];
  for (int i = 0; i < 3; ++i) weights[i] = scratch.Take<A>(f.axis[i].taps);
  if (scratch.measuring()) return {};
  for (int i = 0; i < 3; ++i) {
    const Weights<A> given(f, i, all_weights);
    for (int k = 0; k < f.axis[i].taps; ++k) weights[i][k] = given[k];
  }
  const double taps = f.axis[0].taps + f.axis[1].taps + f.axis[2].taps;
  ParallelFor(device, tiles, states * (1 + taps / kLanes<A>), [&](int64_t begin, int64_t end, int worker) {
    A* own = memory + worker * each;
    Tile<Kind, A, Source, Sink> tile{
        f, source, sink, weights, {own + states, padded_pitch}, {own, tiling.pitch()}};
    for (int64_t i = begin; i < end; ++i) {
      tile.Locate(tiling, i);
      tile.Run();
    }
  });
  return {};
}

template <class Kind, class A>
Status Convolve(const Device& device, const AxisPass<Kind, A>& pass, Scratch& scratch) {
  return FilterInTiles<Kind>(device, pass.f, pass.weights, pass.from, pass.to, scratch);
}

enum class Method { kTiles, kPasses };

inline Method Choose(const Device& device, const Filter& f, int state_bytes) {
  const Tiling tiling(f);
  const bool repays = FitsRuns(f) && tiling.Rows(f) * tiling.pitch() * state_bytes <= kMostTileBytes &&
                      tiling.Rows(f) <= kMostRowsForEach * tiling.extent[0] * tiling.extent[1];
  return FirstOf<Method>(device, {{Method::kTiles, "CPU window: tiles", FitsRuns(f), repays},
                                  {Method::kPasses, "CPU window: passes"}});
}

template <class Kind, class A, class Source, class Sink>
Status RunFilter(const Device& device, const Filter& f, const A* weights, const Source& source,
                 const Sink& sink, Scratch& scratch) {
  if (Choose(device, f, Kind::kFields * sizeof(A)) == Method::kTiles)
    return FilterInTiles<Kind>(device, f, weights, source, sink, scratch);
  return FilterInPasses<Kind>(device, f, weights, source, sink, scratch);
}

WARP_END_DEVICE

#endif  // CC_OPS_SIMILARITY_CPU_TILES_H_
