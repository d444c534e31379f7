// Weighted sampling and its gradients, with vectors across the channels of a group.
//
// The gradient in the images has no races: a task owns some slices of a batch element, or a band of their
// pixels, visits their samples in order, and adds only the taps that it owns.
#include "cc/common/cpu/dots.h"
#include "cc/common/crowds/crowds.h"
#include "cc/ops/weighted/taps.h"
#include "cc/ops/weighted/tuning.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

double RowCycles(const WeightedParams& p) {
  return 10 + p.samples * (30.0 + p.groups * (4 + p.group_channels / 2.0));
}

// A located sample, with its place in the coordinates and its row of the values.
template <class A>
struct Visit : Located<A> {
  int64_t index, row;
  A weights[4];  // Of the taps, with the form's scale but not the sample's own weight.
};

// Calls f(visits, count) for runs of the samples of the rows `begin`, `begin + step` and so on below `end`.
// The taps of a run are on their way into the cache from `prefetched`, if that is not null.
template <class A, class T, class F>
WARP_INLINE void ForEachRun(const WeightedParams& p, Input coords, int64_t begin, int64_t end, int step,
                            const T* prefetched, const F& f) {
  Visit<A> visits[kLocatedAtOnce];
  int count = 0;
  int64_t item = begin / p.point_rows();
  int slice = static_cast<int>(begin % p.slices);
  for (int64_t row = begin; row < end; row += step) {
    while (row >= (item + 1) * p.point_rows()) ++item;
    const auto first_row = static_cast<uint32_t>(item * p.image_rows() + slice);
    const A* xy = static_cast<const A*>(coords) + 2 * row * p.samples;
    for (int k = 0; k < p.samples; ++k, xy += 2) {
      Visit<A>& visit = visits[count];
      static_cast<Located<A>&>(visit) = LocateSample(p, xy[0], xy[1], k, first_row);
      visit.index = row * p.samples + k;
      visit.row = row;
      visit.fractions.Weigh(p.order, static_cast<A>(p.scale), visit.weights);
      for (int tap = 0; tap < 4 && prefetched; ++tap)
        PrefetchPast(prefetched, uint64_t{visit.rows.at[tap]} * p.row_size());
      if (++count == kLocatedAtOnce) f(visits, std::exchange(count, 0));
    }
    slice += step;
    if (slice >= p.slices) slice -= p.slices;
  }
  if (count > 0) f(visits, count);
}

// Where each tap's channels are. A tap beyond the image reads a row of zeros.
template <class T>
struct TapPixels {
  const T* at[4];

  WARP_INLINE TapPixels(const WeightedParams& p, const TapRows& rows, const T* images, const T* zeros) {
    for (int tap = 0; tap < 4; ++tap)
      at[tap] = rows.at[tap] == kNoRow ? zeros : images + uint64_t{rows.at[tap]} * p.row_size();
  }
};

template <class T>
const T* TakeZeros(const WeightedParams& p, Scratch& scratch) {
  T* zeros = scratch.Take<T>(p.row_size());
  if (zeros) std::fill_n(zeros, p.row_size(), T{});
  return zeros;
}

// The taps of a row's samples, which WeightedSample sums in registers.
template <class T>
struct Term {
  const T* pixels[4];
  Acc<T> weights[4];
};

template <class T, class A = Acc<T>>
void RunSample(const Device& device, const WeightedParams& p, const WeightedSampleTensors& t,
               Scratch& scratch) {
  const int64_t rows = p.batch * p.point_rows();
  const Device crew{static_cast<int>(Min<int64_t>(device.workers, rows)), device.schedule};
  const T *zeros = TakeZeros<T>(p, scratch), *images = static_cast<const T*>(t.images);
  const int64_t pitch = p.samples + 2;  // Keeps the threads' lists in separate cache lines.
  Term<T>* all_terms = scratch.Take<Term<T>>(crew.workers * pitch);
  if (scratch.measuring()) return;
  T* const values = static_cast<T*>(t.values);
  if (p.samples == 0) return void(std::fill_n(values, rows * p.row_size(), T{}));
  ParallelFor(crew, rows, RowCycles(p), [&](int64_t begin, int64_t end, int worker) {
    Term<T>* const terms = all_terms + worker * pitch;
    int k = 0;
    ForEachRun<A>(p, t.coords, begin, end, 1, images, [&](const Visit<A>* visit, int count) {
      for (; count > 0; --count, ++visit) {
        std::copy_n(TapPixels<T>(p, visit->rows, images, zeros).at, 4, terms[k].pixels);
        std::copy_n(visit->weights, 4, terms[k].weights);
        if (!visit->rows.found()) terms[k].weights[0] = MissingSample<A>(p);
        if (++k < p.samples) continue;
        k = 0;
        for (int g = 0; g < p.groups; ++g) {
          const int64_t first = int64_t{g} * p.group_channels,
                        weights = visit->row * p.samples * p.groups + g;
          WeightedSum(p.group_channels, values + visit->row * p.row_size() + first, 1,
                      [&](const auto& add) WARP_LAMBDA {
                        for (int64_t i = 0; i < p.samples; ++i) {
                          const A weight = ReadWeight<T>(p, t.weights, weights + i * p.groups);
                          WARP_FULL_UNROLL
                          for (int tap = 0; tap < 4; ++tap)
                            add(weight * terms[i].weights[tap], terms[i].pixels[tap] + first);
                        }
                      });
        }
      }
    });
  });
}

// The product of group g of a sample's values with each of its taps.
template <class T>
WARP_INLINE void DotTaps(const WeightedParams& p, const T* values, const TapPixels<T>& pixels, int g,
                         Acc<T> (&dots)[4]) {
  Dots<4>(
      p.group_channels, values, [&](int tap) WARP_LAMBDA { return pixels.at[tap]; }, dots,
      int64_t{g} * p.group_channels);
}

template <class A>
WARP_INLINE A Interpolate(const Visit<A>& visit, const A (&dots)[4]) {
  return visit.weights[0] * dots[0] + visit.weights[1] * dots[1] + visit.weights[2] * dots[2] +
         visit.weights[3] * dots[3];
}

template <class T, class A = Acc<T>>
void RunDot(const Device& device, const WeightedParams& p, const WeightedDotTensors& t, Scratch& scratch) {
  const T *zeros = TakeZeros<T>(p, scratch), *images = static_cast<const T*>(t.images);
  if (scratch.measuring()) return;
  ParallelFor(device, p.batch * p.point_rows(), RowCycles(p), [&](int64_t begin, int64_t end, int) {
    ForEachRun<A>(p, t.coords, begin, end, 1, images, [&](const Visit<A>* visit, int count) {
      for (; count > 0; --count, ++visit) {
        const TapPixels<T> pixels(p, visit->rows, images, zeros);
        const bool found = visit->rows.found();
        for (int g = 0; g < p.groups; ++g) {
          A dots[4];
          DotTaps(p, static_cast<const T*>(t.values) + visit->row * p.row_size(), pixels, g, dots);
          WriteWeight<T>(p, t.weights, visit->index * p.groups + g,
                         found ? Interpolate(*visit, dots) : MissingSample<A>(p));
        }
      }
    });
  });
}

// A sample's part of the gradients in the coordinates and in the weights.
template <class T, class A = Acc<T>>
WARP_INLINE void WritePointGradients(const WeightedParams& p, const WeightedGradTensors& t,
                                     WantedGradients wanted, const Visit<A>& visit, const T* zeros) {
  const TapPixels<T> pixels(p, visit.rows, static_cast<const T*>(t.images), zeros);
  A dots[4] = {}, weighted[4] = {};
  for (int g = 0; g < p.groups; ++g) {
    DotTaps(p, static_cast<const T*>(t.values) + visit.row * p.row_size(), pixels, g, dots);
    const A weight = ReadWeight<T>(p, t.weights, visit.index * p.groups + g);
    for (int tap = 0; tap < 4; ++tap) weighted[tap] += weight * dots[tap];
  }
  if (wanted.coords)
    CoordGradOf<A>(p, visit, weighted, static_cast<A>(p.scale),
                   static_cast<A*>(t.to_coords.data) + 2 * visit.index);
  if (wanted.weights)
    WriteWeight<T>(p, t.to_weights.data, visit.index, visit.rows.found() ? Interpolate(visit, dots) : 0);
}

// Adds a sample's values to those of its taps that lie in the rows [low, low + count) of the sums.
template <class T, class A = Acc<T>>
WARP_INLINE void SplatSample(const WeightedParams& p, const WeightedGradTensors& t, const Visit<A>& visit,
                             uint32_t low, uint32_t count, A* sums) {
  A* to[4];
  int owned = 0;
  for (int tap = 0; tap < 4; ++tap) {
    const bool owns = visit.rows.at[tap] - low < count;
    to[tap] = owns ? sums + uint64_t{visit.rows.at[tap]} * p.row_size() : nullptr;
    owned += owns;
  }
  const T* values = static_cast<const T*>(t.values) + visit.row * p.row_size();
  for (int g = 0; g < p.groups && owned > 0; ++g) {
    const A weight = ReadWeight<T>(p, t.weights, visit.index * p.groups + g);
    const A weights[4] = {weight * visit.weights[0], weight * visit.weights[1], weight * visit.weights[2],
                          weight * visit.weights[3]};
    ForVectors<A>(int64_t{g} * p.group_channels, int64_t{g + 1} * p.group_channels,
                  [&](int64_t c, auto w) WARP_LAMBDA {
                    const auto value = Load<w>(values + c);
                    WARP_FULL_UNROLL
                    for (int tap = 0; tap < 4; ++tap) {
                      if (to[tap]) Store<w>(to[tap] + c, Load<w>(to[tap] + c) + weights[tap] * value);
                    }
                  });
  }
}

template <class T, class A = Acc<T>>
void RunGrad(const Device& device, const WeightedParams& p, const WeightedGradTensors& t,
             WantedGradients wanted, Scratch& scratch) {
  const T* zeros = TakeZeros<T>(p, scratch);
  A* sums = wanted.images ? TakeSums<T>(scratch, t.to_images.data, p.image_elements()) : nullptr;
  if (scratch.measuring()) return;
  const bool dots = wanted.coords || wanted.weights;
  const T* read = dots ? static_cast<const T*>(t.images) : nullptr;
  if (!wanted.images) {
    return ParallelFor(device, p.batch * p.point_rows(), RowCycles(p), [&](int64_t begin, int64_t end, int) {
      ForEachRun<A>(p, t.coords, begin, end, 1, read, [&](const Visit<A>* visits, int count) {
        for (int i = 0; i < count; ++i) WritePointGradients(p, t, wanted, visits[i], zeros);
      });
    });
  }
  const int parts = p.row_size() * sizeof(A) >= kOwnedSliceBytes ? p.slices : 1;
  const double cycles = (2 * p.point_rows() * RowCycles(p) + p.image_rows() * p.row_size() / 4.0) / parts;
  const Bands bands(device, p.batch * parts, p.pixels, cycles * p.batch * parts);
  const auto run = [&](int64_t item, int part, int64_t band) {
    const int64_t low = item * p.image_rows() + bands.Begin(band) * p.slices,
                  high = item * p.image_rows() + bands.Begin(band + 1) * p.slices;
    // Calls f(start, length) for each stretch of the sums that the task owns.
    const auto for_own = [&](const auto& f) {
      if (parts == 1) return f(low * p.row_size(), (high - low) * p.row_size());
      for (int64_t row = low + part; row < high; row += parts) f(row * p.row_size(), int64_t{p.row_size()});
    };
    for_own([&](int64_t start, int64_t length) { std::fill_n(sums + start, length, 0); });
    // Each band also finds the other gradients for its share of the points.
    const int64_t first = item * p.point_rows(), own_begin = first + p.point_rows() * band / bands.per_item,
                  own_end = first + p.point_rows() * (band + 1) / bands.per_item;
    Drains<A> drains(sums, Strides::Of(0, p.row_size(), false), p.row_size(), low, high);
    if (p.points > 0) {
      ForEachRun<A>(p, t.coords, first + part, first + p.point_rows(), parts,
                    bands.per_item == 1 ? read : nullptr, [&](const Visit<A>* visit, int count) {
                      for (; count > 0; --count, ++visit) {
                        if (dots && visit->row >= own_begin && visit->row < own_end)
                          WritePointGradients(p, t, wanted, *visit, zeros);
                        SplatSample<T>(p, t, *visit, static_cast<uint32_t>(low),
                                       static_cast<uint32_t>(high - low), sums);
                        if (!IsPicked(visit->index)) continue;
                        for (const uint32_t row : visit->rows.at) drains.Pick(row);
                      }
                    });
    }
    drains.Finish();
    if constexpr (!std::is_same_v<T, A>)
      for_own([&](int64_t start, int64_t length) {
        Copy(length, sums + start, static_cast<T*>(t.to_images.data) + start);
      });
  };
  ParallelFor(device, p.batch * parts * bands.per_item, cycles / bands.per_item,
              [&](int64_t begin, int64_t end, int) {
                for (int64_t task = begin; task < end; ++task)
                  run(task / bands.per_item / parts, task / bands.per_item % parts, task % bands.per_item);
              });
}

Status FusedGradients(const Device& device, const WeightedParams& p, const WeightedGradTensors& t,
                      WantedGradients wanted, Scratch& scratch) {
  DispatchFloat(p.dtype, [&](auto zero) { RunGrad<decltype(zero)>(device, p, t, wanted, scratch); });
  return {};
}

}  // namespace

Status WeightedSample(const Device& device, const WeightedParams& p, const WeightedSampleTensors& t,
                      Scratch& scratch) {
  DispatchFloat(p.dtype, [&](auto zero) { RunSample<decltype(zero)>(device, p, t, scratch); });
  return {};
}

Status WeightedDot(const Device& device, const WeightedParams& p, const WeightedDotTensors& t,
                   Scratch& scratch) {
  DispatchFloat(p.dtype, [&](auto zero) { RunDot<decltype(zero)>(device, p, t, scratch); });
  return {};
}

Status WeightedGrad(const Device& device, const WeightedParams& p, const WeightedGradTensors& t,
                    Scratch& scratch) {
  return WeightedGradients(device, p, t, scratch, FusedGradients);
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(WeightedSampleFunctor, WeightedSample)
WARP_CPU_FUNCTOR(WeightedDotFunctor, WeightedDot)
WARP_CPU_FUNCTOR(WeightedGradFunctor, WeightedGrad)
