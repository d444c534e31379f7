// WeightedGrad. An atomic addition for every tap of every sample would take most of the time, so the samples
// are first sorted by the cell of four pixels that they fall in. A team then walks a run of them with that
// cell's four sums in registers, and sends the sums out only when the cell changes. It holds the cell's
// pixels too, so the products that the other two gradients need cost no further loads.
//
// Runs have one length whatever the cells hold, so full cells cost nothing extra. The order affects only
// speed. It is the same on every run, so with exact sums the result is deterministic.
#include "cc/common/cuda/sort.cuh"
#include "cc/common/cuda/sums.cuh"
#include "cc/ops/weighted/cuda/grad.cuh"

namespace warp_ops::cuda {
namespace {

// Numbers the cells of each slice of each batch element, row by row, with the border's among them. The
// numbers wrap around in an enormous batch, which is harmless.
template <class A>
struct CellKeys {
  WeightedParams p;  // With each level's first cell in place of its first pixel.
  SampleList list;
  uint32_t cells;
  const A* coords;
  uint32_t *keys, *indices;

  CellKeys(const WeightedParams& params, Input tensor)
      : p(params), cells(0), coords(static_cast<const A*>(tensor)) {
    for (int i = 0; i == 0 || p.levels[i - 1].end < p.samples; ++i) {
      p.levels[i].first_pixel = cells;
      cells += (p.levels[i].size[0] + 1u) * (p.levels[i].size[1] + 1u);
    }
  }

  int bits() const { return CeilLog2(p.batch * p.slices * cells + 1); }

  WARP_DEVICE void operator()(int64_t i) const {
    const auto place = list.Find(list.first + i);
    const Level level = LevelOf(p, place.k);
    const Pack<A, 2> xy = LoadCoords(coords, list.first + i);
    int taps[2][2];
    Fractions<A> unused;
    const bool found = LocateTaps(p, level, xy.at[0], xy.at[1], taps, unused);
    keys[i] = found ? (place.item * p.slices + place.slice) * cells + level.first_pixel +
                          (taps[0][0] + 1u) * (level.size[1] + 1u) + taps[1][0] + 1u
                    : UINT32_MAX;
    indices[i] = static_cast<uint32_t>(i);
  }
};

// How a sample's cell stands to that of the one before it in its run.
enum Move : uint32_t { kStays, kStepsRight, kJumps };

// A CUDA warp's samples, as [place in the run][team] so that teams read adjacent entries.
template <class A, bool kDots>
struct Stage {
  struct alignas(8) Source {
    uint32_t row;  // Of the values, or kNoRow if the sample names no pixel.
    uint32_t move : 2, sample : 30;
  };
  TapRows rows[kStagedSamples];
  Pack<A, 4> weights[kStagedSamples];
  Pack<A, 4> dots[kDots ? kStagedSamples : 1];
  Source sources[kStagedSamples];
};

template <class A>
__device__ __noinline__ void AddExactly(const Sums<A>& sums, Pass pass, int64_t at, A term) {
  sums.Add(pass, at, term);
}

// One chunk of the four sums of a cell.
template <class A, class Teams>
class CellSums {
 public:
  static constexpr int N = Teams::kCount;

  WARP_DEVICE CellSums(const Teams& teams, const typename Teams::Chunk& chunk, const Sums<A>& sums, Pass pass)
      : teams_(teams), chunk_(chunk), sums_(sums), pass_(pass) {}

  // Moving right, the left pixels of the new cell are the right ones of the old, and keep their sums.
  WARP_DEVICE void MoveTo(const TapRows& rows, bool right) {
#pragma unroll
    for (int tap = 0; tap < 4; tap += 2) {
      Send(tap);
      if (!right) Send(tap + 1);
#pragma unroll
      for (int i = 0; i < N; ++i) {
        held_[tap][i] = right ? held_[tap + 1][i] : 0;
        held_[tap + 1][i] = 0;
      }
    }
    rows_ = rows;
  }

  WARP_DEVICE void Add(const A (&weights)[4], const A (&value)[N]) {
#pragma unroll
    for (int tap = 0; tap < 4; ++tap) AddScaled(weights[tap], value, held_[tap]);
  }

  WARP_DEVICE void Finish() {
#pragma unroll
    for (int tap = 0; tap < 4; ++tap) Send(tap);
  }

 private:
  WARP_DEVICE void Send(int tap) const {
    if (rows_.at[tap] == kNoRow || chunk_.left <= 0) return;
    const int64_t at = uint64_t{rows_.at[tap]} * teams_.row_size + chunk_.first;
    if constexpr (Teams::kAdjacent) {
      AtomicAddFour(sums_.floats + at, held_[tap]);
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (!teams_.Has(chunk_, i)) break;
        if (pass_ == Pass::kFloat) {
          atomicAdd(sums_.floats + at + teams_.Offset(i), held_[tap][i]);
        } else {
          AddExactly(sums_, pass_, at + teams_.Offset(i), held_[tap][i]);
        }
      }
    }
  }

  const Teams& teams_;
  typename Teams::Chunk chunk_;
  const Sums<A>& sums_;
  Pass pass_;
  TapRows rows_ = {{kNoRow, kNoRow, kNoRow, kNoRow}};
  A held_[4][N] = {};
};

// A team's walk along its run, for one chunk of the channels.
template <class T, bool kDots, class Teams, class A = Acc<T>>
WARP_DEVICE void Walk(const WeightedParams& p, const WeightedGradTensors& t, const Teams& teams,
                      int64_t first_sample, int group, int start, bool splats, const Sums<A>& sums, Pass pass,
                      Stage<A, kDots>& stage) {
  constexpr int N = Teams::kCount, kAhead = Teams::kAdjacent ? kValuesInFlight : 1;
  const auto chunk = teams.ChunkOf(p, group, start);
  const T *values = Opaque(static_cast<const T*>(t.values) + chunk.first),
          *images = Opaque(static_cast<const T*>(t.images) + chunk.first);
  CellSums<A, Teams> cell(teams, chunk, sums, pass);
  A pixels[4][N];
#pragma unroll 1
  for (int first = teams.team(); first < kStagedSamples; first += kAhead * teams.count()) {
    A value[kAhead][N], weight[kAhead];
    uint32_t move[kAhead];
#pragma unroll
    for (int j = 0, slot = first; j < kAhead; ++j, slot += teams.count()) {
      if (slot >= kStagedSamples) break;
      const auto source = stage.sources[slot];
      move[j] = source.move;
      teams.Read(values, source.row, chunk, value[j]);
      const bool weighs = p.groups > 1 && source.row != kNoRow && chunk.left > 0;
      weight[j] = weighs ? ReadWeight<T>(p, t.weights, (first_sample + source.sample) * p.groups + group) : 0;
    }
#pragma unroll
    for (int j = 0, slot = first; j < kAhead; ++j, slot += teams.count()) {
      if (slot >= kStagedSamples) break;
      if (move[j] != kStays) {
        const TapRows rows = stage.rows[slot];
#pragma unroll
        for (int tap = 0; tap < 4 && kDots; ++tap) teams.Read(images, rows.at[tap], chunk, pixels[tap]);
        if (splats) cell.MoveTo(rows, move[j] == kStepsRight);
      }
      if (p.groups > 1) {
#pragma unroll
        for (A& each : value[j]) each *= weight[j];
      }
      const Pack<A, 4> weights = stage.weights[slot];
      cell.Add(weights.at, value[j]);
      if constexpr (kDots) {
        A dots[4] = {};
#pragma unroll
        for (int i = 0; i < 4 * N; ++i) dots[i % 4] += value[j][i / 4] * pixels[i % 4][i / 4];
        SumFour(kAllLanes, teams.log_size, dots, [&](int tap, A dot) { stage.dots[slot].at[tap] += dot; });
      }
    }
  }
  cell.Finish();
}

template <class T, class Teams, bool kDots, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads, kDots ? kGradBlocks : kSplatBlocks)
    GradKernel(WARP_PARAM WeightedParams p, WARP_PARAM SampleList list, const Teams teams,
               const WeightedGradTensors t, const WantedGradients wanted, WARP_PARAM Sums<A> sums,
               Pass pass) {
  constexpr int kEach = kStagedSamples / 32;
  __shared__ Stage<A, kDots> stages[kWarps];
  Stage<A, kDots>& stage = stages[threadIdx.x / 32];
  uint32_t block = blockIdx.x;
  const int begin = list.pieces.Split(block) * list.width, end = Min(begin + list.width, p.group_channels);
  const int64_t first = (int64_t{block} * kWarps + threadIdx.x / 32) * kStagedSamples;
  if (first >= list.count) return;
  const int run = kEach << teams.log_size;
  const auto slot_of = [&](int entry) {
    return (entry & (run - 1)) * teams.count() + (entry / kEach >> teams.log_size);
  };
  const A scale = static_cast<A>(p.scale);

  uint32_t sample[kEach], row[kEach];
  A weight[kEach];
  Fractions<A> fractions[kEach];
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const int entry = i * 32 + threadIdx.x % 32, slot = slot_of(entry);
    const int64_t place = Min(first + entry, list.count - 1);
    sample[i] = list.order ? __ldg(list.order + place) : static_cast<uint32_t>(place);
    const int64_t index = list.first + sample[i];
    const auto at = list.Find(index);
    weight[i] = p.groups > 1 ? scale : scale * ReadWeight<T>(p, t.weights, index);
    const Pack<A, 2> xy = LoadCoords(static_cast<const A*>(t.coords), index);
    Located<A> located =
        LocateSample(p, xy.at[0], xy.at[1], at.k, at.item * static_cast<uint32_t>(p.image_rows()) + at.slice);
    if (first + entry >= list.count) located.rows = {{kNoRow, kNoRow, kNoRow, kNoRow}};
    row[i] = located.rows.found() ? at.row : kNoRow;
    fractions[i] = located.fractions;
    Pack<A, 4> weights;
    fractions[i].Weigh(p.order, weight[i], weights.at);
    stage.rows[slot] = located.rows;
    stage.weights[slot] = weights;
    if constexpr (kDots) stage.dots[slot] = {};
  }
  __syncwarp();
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const int slot = slot_of(i * 32 + threadIdx.x % 32);
    Move move = kJumps;
    if (slot >= teams.count()) {
      const TapRows own = stage.rows[slot], last = stage.rows[slot - teams.count()];
      if (own.at[0] == last.at[1] && own.at[2] == last.at[3]) move = kStepsRight;
      if (own.at[0] == last.at[0] && own.at[1] == last.at[1] && own.at[2] == last.at[2] &&
          own.at[3] == last.at[3])
        move = kStays;
    }
    stage.sources[slot] = {row[i], move, sample[i]};
  }
  __syncwarp();

#pragma unroll 1
  for (int group = 0; group < p.groups; group += teams.groups_at_once()) {
#pragma unroll 1
    for (int start = begin; start < end; start += teams.step())
      Walk<T>(p, t, teams, list.first, group + teams.group(), start, wanted.images, sums, pass, stage);
  }

  if constexpr (kDots) {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int entry = i * 32 + threadIdx.x % 32, slot = slot_of(entry);
      if (first + entry >= list.count) break;
      const Located<A> located{stage.rows[slot], fractions[i]};
      const Pack<A, 4> dots = stage.dots[slot];
      const int64_t index = list.first + sample[i];
      Pack<A, 2> gradient;
      CoordGradOf(p, located, dots.at, weight[i], gradient.at);
      if (wanted.coords) StoreCoords(static_cast<A*>(t.to_coords.data), index, gradient);
      if (wanted.weights)
        WriteWeight<T>(p, t.to_weights.data, index,
                       located.rows.found() ? scale * fractions[i].Mix(p.order[0], p.order[1], dots.at) : 0);
    }
  }
}

template <class T, class Teams, class A = Acc<T>>
Status Run(const Device& device, const WeightedParams& p, const WeightedGradTensors& t,
           WantedGradients wanted, const Teams& teams, int width, IndexSort* sort, const Sums<A>& sums) {
  CellKeys<A> keys(p, t.coords);
  const bool dots = wanted.coords || wanted.weights;
  const int64_t total = p.all_samples();
  // The largest exponent of each exact sum must be known before any term is added to it.
  for (const Pass pass : {Pass::kMeasure, sums.exact() ? Pass::kFixed : Pass::kFloat}) {
    if (pass == Pass::kMeasure && !sums.exact()) continue;
    for (int64_t first = 0; first < total; first += kMostSorted) {
      SampleList list(p, first, Min(total - first, kMostSorted), width);
      if (sort) {
        if (pass != Pass::kFixed || total > kMostSorted) {
          keys.list = list, keys.keys = sort->keys, keys.indices = sort->indices;
          WARP_RETURN_IF_ERROR(ForEach(device, list.count, keys));
          WARP_RETURN_IF_ERROR(sort->Sort(device, list.count));
        }
        list.order = sort->indices;
      }
      const auto kernel =
          dots && pass != Pass::kMeasure ? GradKernel<T, Teams, true> : GradKernel<T, Teams, false>;
      WARP_RETURN_IF_ERROR(Launch(device, kernel,
                                  CeilDiv(list.count, kWarps * kStagedSamples) * list.pieces.divisor(), 0, p,
                                  list, teams, t, wanted, sums, pass));
    }
  }
  return {};
}

// The samples of a team's run, for whole groups.
int RunLength(const WeightedParams& p) {
  return kStagedSamples / Teams<4, true>(p, p.group_channels).count();
}

// The ways to find the images' gradient. The other two gradients come from a walk, sorted or not.
enum class Method { kListedTaps, kSortedWalk, kWalk };

Method Choose(const Device& device, const WeightedParams& p, bool splats) {
  // A listed tap has two keys, two indices and a weight; an exact sum has an exponent and a 64-bit word.
  constexpr int kTapBytes = 20, kSumBytes = 12;
  const int64_t taps = splats ? 4 * p.all_samples() : 0;
  const bool list_is_smaller = taps * kTapBytes <= p.image_elements() * kSumBytes;
  // Sparse samples share few cells, and then gain from their order only if the images outgrow the cache.
  const bool sparse =
      p.points * p.samples < p.pixels && p.image_rows() * p.row_size() * SizeOf(p.dtype) <= kCachedImageBytes;
  // Long rows repay the list, unless a walk must be made anyway for the other two gradients.
  const bool long_rows = p.row_size() >= kLeastListedRow && !p.to_coords && !p.to_weights;
  return FirstOf<Method>(
      device, {{Method::kListedTaps, "weighted gradient: listed taps", taps > 0 && taps <= kMostSorted,
                (device.deterministic || long_rows) && list_is_smaller},
               {Method::kSortedWalk, "weighted gradient: sorted walk", taps > 0,
                p.all_samples() >= kSortedSamples && !sparse && RunLength(p) >= kLeastSortedRun},
               {Method::kWalk, "weighted gradient: walk"}});
}

Status FusedGradients(const Device& device, const WeightedParams& p, const WeightedGradTensors& t,
                      WantedGradients wanted, Scratch& scratch) {
  const Method method = Choose(device, p, wanted.images);
  const bool sorts = method == Method::kSortedWalk;
  if (method == Method::kListedTaps) {
    WARP_RETURN_IF_ERROR(SplatListedTaps(device, p, t, scratch));
    wanted.images = false;
    if (!wanted.coords && !wanted.weights) return {};
  }
  WARP_RETURN_IF_ERROR(DispatchFloat(p.dtype, [&](auto zero) -> Status {
    using T = decltype(zero);
    T* const to_images = static_cast<T*>(t.to_images.data);
    const int64_t count = wanted.images ? p.image_elements() : 0;
    const auto sums = TakeSums(device, to_images, count, 4 * p.points * p.samples, scratch);
    IndexSort sort;
    if (sorts)
      WARP_RETURN_IF_ERROR(
          sort.Reserve(Min(p.all_samples(), kMostSorted), CellKeys<Acc<T>>(p, nullptr).bits(), scratch));
    if (scratch.measuring()) return {};
    WARP_RETURN_IF_ERROR(ClearSums(device, sums, count));
    // Exact sums are added one by one, so they count as unaligned: adjacent lanes then take adjacent
    // channels.
    const uintptr_t addresses =
        Addresses(t.images, t.values, wanted.images ? to_images : nullptr) | sums.exact();
    // The products with the taps run over whole groups.
    const int width = wanted.coords || wanted.weights ? Max(p.group_channels, 1) : PieceChannels(p);
    const auto run = [&](auto teams) {
      return Run<T>(device, p, t, wanted, teams, width, sorts ? &sort : nullptr, sums);
    };
    WARP_RETURN_IF_ERROR(DispatchTeams<T, 4>(p, width, addresses, run));
    return RoundSums(device, sums, count, to_images);
  }));
  if (!wanted.images || device.deterministic) return {};
  return SumCrowdedRows(device, p, t, sorts ? Min(RunLength(p), kSureRun) : 1, scratch);
}

}  // namespace

Status WeightedGrad(const Device& device, const WeightedParams& p, const WeightedGradTensors& t,
                    Scratch& scratch) {
  return WeightedGradients(device, p, t, scratch, FusedGradients);
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(WeightedGradFunctor, WeightedGrad)
