// The images' gradient as a gather, for long rows and in deterministic mode. The taps of all samples are
// sorted by the row of the images that they fall on. The sort is stable, so a team then sums each row's taps
// in the same order on every run, and writes it once, with no atomics and no zero-fill.
//
// The other methods use the same description of the taps to sum their crowded rows again.
#include "cc/common/crowds/crowds.cuh"
#include "cc/common/cuda/sort.cuh"
#include "cc/ops/weighted/cuda/grad.cuh"

namespace warp_ops::cuda {
namespace {

// The terms of the images' gradient, in the form that cc/common/crowds/crowds.cuh describes.
template <class T, class A = Acc<T>>
struct Terms {
  [[maybe_unused]] static constexpr int kTaps = 4;
  WeightedParams p;
  SampleList list;
  WeightedGradTensors t;
  int channels;

  Terms(const WeightedParams& params, const WeightedGradTensors& tensors)
      : p(params), list(p, 0, p.all_samples(), p.group_channels), t(tensors), channels(p.row_size()) {}

  // The weights leave out the sample's own if each group has another.
  struct Source {
    TapRows rows;
    Pack<A, 4> weights;
    int64_t key;  // The sample's index.

    WARP_DEVICE int64_t Row(int tap) const { return rows.at[tap] == kNoRow ? -1 : int64_t{rows.at[tap]}; }
    WARP_DEVICE A Weight(int tap) const { return weights.at[tap]; }
  };

  WARP_DEVICE Source Locate(int64_t i) const {
    if (i >= list.count) return {{{kNoRow, kNoRow, kNoRow, kNoRow}}, {}, 0};
    const auto at = list.Find(i);
    const Pack<A, 2> xy = LoadCoords(static_cast<const A*>(t.coords), i);
    const Located<A> sample =
        LocateSample(p, xy.at[0], xy.at[1], at.k, at.item * static_cast<uint32_t>(p.image_rows()) + at.slice);
    Pack<A, 4> own;
    sample.fractions.Weigh(
        p.order, static_cast<A>(p.scale) * (p.groups > 1 ? 1 : ReadWeight<T>(p, t.weights, i)), own.at);
    return {sample.rows, own, i};
  }

  WARP_DEVICE A Value(int64_t i, int c) const {
    const A weight = p.groups > 1 ? ReadWeight<T>(p, t.weights, i * p.groups + c / p.group_channels) : 1;
    return weight * Load(static_cast<const T*>(t.values) + int64_t{list.Find(i).row} * channels + c);
  }

  WARP_DEVICE void Write(int64_t row, int c, A sum) const {
    static_cast<T*>(t.to_images.data)[row * channels + c] = Narrow<T>(sum);
  }
};

// Tap i is corner i % 4 of sample i / 4. One on no row has a key that sorts last.
template <class T>
struct ListTaps {
  Terms<T> terms;
  TapRows* keys;
  uint4* taps;
  Pack<Acc<T>, 4>* weights;

  WARP_DEVICE void operator()(int64_t i) const {
    const auto sample = terms.Locate(i);
    const auto first = static_cast<uint32_t>(4 * i);
    keys[i] = sample.rows, taps[i] = {first, first + 1, first + 2, first + 3}, weights[i] = sample.weights;
  }
};

// Finds where each row's taps start in the sorted list.
struct FindStarts {
  const uint32_t* keys;
  uint32_t count, *starts;

  WARP_DEVICE void operator()(int64_t row) const {
    uint32_t low = 0, high = count;
    while (low < high) {
      const uint32_t middle = (low + high) / 2;
      if (__ldg(keys + middle) < row) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    starts[row] = low;
  }
};

template <class A>
struct SortedTaps {
  const uint32_t *keys, *taps, *starts;
  const A* weights;  // In the order of the taps before sorting.
  A* runs;           // A row of sums for each run of kTapRun taps, written only if they share their key.
  Divider samples;
};

// sums += one chunk of the terms of the sorted taps [begin, end).
template <class T, class Teams, class A, int N>
WARP_DEVICE void AddTaps(const WeightedParams& p, const WeightedGradTensors& t, const SortedTaps<A>& list,
                         const Teams& teams, const typename Teams::Chunk& chunk, int group, uint32_t begin,
                         uint32_t end, A (&sums)[N]) {
#pragma unroll 1
  for (; begin < end; begin += kTapsInFlight) {
    uint32_t taps[kTapsInFlight];
    A weights[kTapsInFlight], values[kTapsInFlight][N];
#pragma unroll
    for (int j = 0; j < kTapsInFlight; ++j) taps[j] = __ldg(list.taps + Min(begin + j, end - 1));
#pragma unroll
    for (int j = 0; j < kTapsInFlight; ++j) {
      uint32_t row = taps[j] / 4;
      list.samples.Split(row);
      teams.Read(static_cast<const T*>(t.values) + chunk.first, begin + j < end ? row : kNoRow, chunk,
                 values[j]);
      weights[j] = __ldg(list.weights + taps[j]);
      if (p.groups > 1) weights[j] *= ReadWeight<T>(p, t.weights, int64_t{taps[j] / 4} * p.groups + group);
    }
#pragma unroll
    for (int j = 0; j < kTapsInFlight; ++j) AddScaled(begin + j < end ? weights[j] : 0, values[j], sums);
  }
}

// A team sums a run of taps if `of_runs`, and otherwise a row of the images, from its runs and loose taps.
template <class T, class Teams, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads)
    SumTapsKernel(WARP_PARAM WeightedParams p, const WeightedGradTensors t, const SortedTaps<A> list,
                  const Teams teams, int64_t count, bool of_runs) {
  const int64_t index = ThreadIndex() >> teams.log_size;
  if (index >= count) return;
  const auto row = static_cast<uint32_t>(index);
  const uint32_t begin = of_runs ? row * kTapRun : __ldg(list.starts + row),
                 end = of_runs ? begin + kTapRun : __ldg(list.starts + row + 1);
  if (of_runs && (list.keys[begin] != list.keys[end - 1] || list.keys[begin] == kNoRow)) return;
  const uint32_t first_run = (begin + kTapRun - 1) / kTapRun, end_run = end / kTapRun;
  const bool has_runs = !of_runs && first_run < end_run;
#pragma unroll 1
  for (int group = teams.group(); group < p.groups; group += teams.groups_at_once()) {
#pragma unroll 1
    for (int start = 0; start < p.group_channels; start += teams.step()) {
      const auto chunk = teams.ChunkOf(p, group, start);
      A sums[Teams::kCount] = {};
      AddTaps<T>(p, t, list, teams, chunk, group, begin, has_runs ? first_run * kTapRun : end, sums);
      if (has_runs) {
        double totals[Teams::kCount] = {};  // There may be any number of runs.
#pragma unroll(kTapsInFlight)
        for (uint32_t run = first_run; run < end_run; ++run) {
          A partial[Teams::kCount];
          teams.Read(static_cast<const A*>(list.runs) + chunk.first, run, chunk, partial);
          for (int i = 0; i < Teams::kCount; ++i) totals[i] += partial[i];
        }
        for (int i = 0; i < Teams::kCount; ++i) sums[i] += totals[i];
        AddTaps<T>(p, t, list, teams, chunk, group, end_run * kTapRun, end, sums);
      }
      if (of_runs) {
        teams.Write(list.runs + chunk.first, row, chunk, sums);
      } else {
        teams.Write(static_cast<T*>(t.to_images.data) + chunk.first, row, chunk, sums);
      }
    }
  }
}

template <class T, class A = Acc<T>>
Status Run(const Device& device, const WeightedParams& p, const WeightedGradTensors& t, Scratch& scratch) {
  const int64_t samples = p.all_samples(), taps = 4 * samples, rows = p.batch * p.image_rows();
  IndexSort sort;
  WARP_RETURN_IF_ERROR(sort.Reserve(taps, CeilLog2(rows + 1), scratch));
  auto* weights = scratch.Take<Pack<A, 4>>(samples);
  auto* starts = scratch.Take<uint32_t>(rows + 1);
  A* runs = scratch.Take<A>(taps / kTapRun * p.row_size());
  if (scratch.measuring()) return {};

  WARP_RETURN_IF_ERROR(ForEach(
      device, samples,
      ListTaps<T>{
          {p, t}, reinterpret_cast<TapRows*>(sort.keys), reinterpret_cast<uint4*>(sort.indices), weights}));
  WARP_RETURN_IF_ERROR(sort.Sort(device, taps));
  WARP_RETURN_IF_ERROR(ForEach(device, rows + 1, FindStarts{sort.keys, static_cast<uint32_t>(taps), starts}));
  const SortedTaps<A> sorted{sort.keys, sort.indices, starts, weights->at, runs, Divider(p.samples)};
  return DispatchTeams<T, 8>(p, p.group_channels, Addresses(t.values, t.to_images.data), [&](auto teams) {
    const auto sum = [&](int64_t count, bool of_runs) {
      return Launch(device, SumTapsKernel<T, decltype(teams)>, CeilDiv(count << teams.log_size, kThreads), 0,
                    p, t, sorted, teams, count, of_runs);
    };
    WARP_RETURN_IF_ERROR(sum(taps / kTapRun, true));
    return sum(rows, false);
  });
}

}  // namespace

Status SplatListedTaps(const Device& device, const WeightedParams& p, const WeightedGradTensors& t,
                       Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) { return Run<decltype(zero)>(device, p, t, scratch); });
}

Status SumCrowdedRows(const Device& device, const WeightedParams& p, const WeightedGradTensors& t, int merged,
                      Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) -> Status {
    if constexpr (sizeof(zero) < 8)
      return SumCrowdsAgain(device, Terms<decltype(zero)>(p, t), p.all_samples(), merged, scratch);
    return {};
  });
}

}  // namespace warp_ops::cuda
