// WeightedSample and WeightedDot: one gather, and a policy for what becomes of the samples.
//
// A CUDA warp takes a few rows. Each of its lanes locates a different sample and leaves the taps in shared
// memory, so that the teams, whose lanes run across channels, spend their instructions on loads and products.
#include "cc/ops/weighted/cuda/teams.cuh"

namespace warp_ops::cuda {
namespace {

// The samples that a CUDA warp stages: one for each lane.
constexpr int kAtOnce = 32;

// Shares the rows among CUDA warps.
struct RowTiling {
  int warp_rows;  // A multiple of the number of teams.
  int staged;     // Of each row's samples at once.
  int step;       // Between the rows of a warp: 1, or the number of slices to keep to one of them.
  int width;      // Of a piece of a group.
  Divider per_row, tiles, pieces, steps, slices;
  int64_t blocks;

  RowTiling(const WeightedParams& p, int teams, int piece_width)
      : width(piece_width), pieces(CeilDiv(p.group_channels, width)), slices(p.slices) {
    step = int64_t{p.row_size()} * SizeOf(p.dtype) >= kSliceApartBytes ? p.slices : 1;
    staged = Clamp(p.samples, 1, kAtOnce / teams);
    const int64_t spare = p.batch * p.point_rows() / (kWantedBlocks * kWarps * teams);
    warp_rows = teams * static_cast<int>(Clamp<int64_t>(spare, 1, kAtOnce / (teams * staged)));
    per_row = Divider(staged);
    steps = Divider(step);
    tiles = Divider(CeilDiv(p.point_rows() / step, kWarps * warp_rows));
    blocks = p.batch * tiles.divisor() * pieces.divisor() * step;
  }
};

// The taps of a CUDA warp's samples, as [k][row] so that teams read adjacent entries.
template <class A>
struct Stage {
  TapRows rows[kAtOnce];
  Pack<A, 4> weights[kAtOnce];
};

// One CUDA warp's rows and their staged samples.
template <class T, class A = Acc<T>>
class WarpSamples {
 public:
  // `weights`, which may be null, are multiplied into the taps' own.
  WARP_DEVICE WarpSamples(const WeightedParams& p, const RowTiling& tiling, const A* coords, Input weights,
                          Stage<A>& stage)
      : p_(p), tiling_(tiling), coords_(coords), weights_(weights), stage_(stage) {
    uint32_t block = blockIdx.x;
    const uint32_t tile = tiling.tiles.Split(block), piece = tiling.pieces.Split(block),
                   slice = tiling.steps.Split(block);
    channels = {static_cast<int>(piece) * tiling.width,
                Min(static_cast<int>(piece + 1) * tiling.width, p.group_channels)};
    const int64_t first = (int64_t{tile} * kWarps + threadIdx.x / 32) * tiling.warp_rows;
    count = static_cast<int>(
        Clamp<int64_t>((tiling.step == 1 ? p.point_rows() : p.points) - first, 0, tiling.warp_rows));
    first_ = static_cast<uint32_t>(block * p.point_rows() + first * tiling.step + slice);
    first_pixel_ = static_cast<uint32_t>(block * p.image_rows() + slice);
  }

  WARP_DEVICE uint32_t Row(int r) const { return r < count ? first_ + r * tiling_.step : kNoRow; }

  // Calls f(k, rows, weights) for each sample of row r. The whole CUDA warp must call it.
  template <class F>
  WARP_DEVICE void ForEachSample(int r, const F& f) {
#pragma unroll 1
    for (int first = 0; first < p_.samples; first += tiling_.staged) {
      if (first != held_) Locate(first);
      const int end = Min(first + tiling_.staged, p_.samples);
#pragma unroll(kSamplesInFlight<T>)
      for (int k = first, slot = r; k < end; ++k, slot += tiling_.warp_rows) {
        const TapRows rows = stage_.rows[slot];
        const Pack<A, 4> weights = stage_.weights[slot];
        f(k, rows, weights.at);
      }
    }
  }

  int count;       // Of the warp's rows that exist.
  Range channels;  // Of each group.

 private:
  WARP_DEVICE void Locate(int first) {
    held_ = first;
    uint32_t r = threadIdx.x % 32;
    const int i = tiling_.per_row.Split(r), k = first + i;
    // No branch parts the two loads, as each waits for main memory. A spare lane repeats another's.
    int64_t row = Row(Min<int>(r, count - 1));
    const int64_t index = row * p_.samples + Min(k, p_.samples - 1);
    const Pack<A, 2> xy = LoadCoords(coords_, index);
    const A scale = (weights_ ? ReadWeight<T>(p_, weights_, index) : 1) * static_cast<A>(p_.scale);
    const uint32_t slice = tiling_.step < p_.slices ? tiling_.slices.Split(row) : 0;
    Located<A> sample = LocateSample(p_, xy.at[0], xy.at[1], Min(k, p_.samples - 1), first_pixel_ + slice);
    if (r >= count) sample.rows = {{kNoRow, kNoRow, kNoRow, kNoRow}};
    Pack<A, 4> weights;
    sample.fractions.Weigh(p_.order, scale, weights.at);
    if (!sample.rows.found()) weights.at[0] = scale * MissingSample<A>(p_);
    __syncwarp();
    if (r < tiling_.warp_rows) {
      stage_.rows[i * tiling_.warp_rows + r] = sample.rows;
      stage_.weights[i * tiling_.warp_rows + r] = weights;
    }
    __syncwarp();
  }

  const WeightedParams& p_;
  const RowTiling& tiling_;
  const A* coords_;
  Input weights_;
  Stage<A>& stage_;
  uint32_t first_,
      first_pixel_;  // The first row of the points and of the images, in the warp's slice if it has one.
  int held_ = -1;
};

// sums += scale * one chunk of a sample. No branch parts the taps, so their loads are in flight together.
template <class Teams, class T, class A, int N>
WARP_DEVICE void AddSample(const Teams& teams, const T* column, const typename Teams::Chunk& chunk,
                           const TapRows& rows, const A (&weights)[4], A scale, A (&sums)[N]) {
  A pixels[4][N];
#pragma unroll
  for (int tap = 0; tap < 4; ++tap) teams.Read(column, rows.at[tap], chunk, pixels[tap]);
#pragma unroll
  for (int tap = 0; tap < 4; ++tap) AddScaled(scale * weights[tap], pixels[tap], sums);
}

// WeightedSample's policy: a row's samples are summed. With kShared each lane reads its own group's weights.
template <class T, bool kShared>
struct SumSamples {
  using A = Acc<T>;
  WeightedSampleTensors t;

  WARP_DEVICE Input StagedWeights() const { return kShared ? nullptr : t.weights; }

  template <class Teams>
  WARP_DEVICE void operator()(const WeightedParams& p, const Teams& teams, WarpSamples<T>& samples, int r,
                              int group) const {
    const uint32_t row = samples.Row(r);
    const int64_t first_weight = int64_t{row} * p.samples * p.groups + group;
#pragma unroll 1
    for (int start = samples.channels.begin; start < samples.channels.end; start += teams.step()) {
      const auto chunk = teams.ChunkOf(p, group, start);
      const T* column = Opaque(static_cast<const T*>(t.images) + chunk.first);
      A sums[Teams::kCount] = {};
      samples.ForEachSample(r, [&](int k, const TapRows& rows, const A(&weights)[4]) {
        A weight = 1;
        if (kShared && row != kNoRow && chunk.left > 0)
          weight = ReadWeight<T>(p, t.weights, first_weight + int64_t{k} * p.groups);
        AddSample(teams, column, chunk, rows, weights, weight, sums);
      });
      if (row != kNoRow) teams.Write(static_cast<T*>(t.values) + chunk.first, row, chunk, sums);
    }
  }
};

// WeightedDot's policy: each sample is multiplied by its row's values, of which the first chunk stays in
// registers. With kParts above 1, a "group" is one chunk, which holds that many of the true ones.
template <class T, int kParts = 1>
struct DotSamples {
  using A = Acc<T>;
  WeightedDotTensors t;

  WARP_DEVICE Input StagedWeights() const { return nullptr; }

  template <class Teams>
  WARP_DEVICE void operator()(const WeightedParams& p, const Teams& teams, WarpSamples<T>& samples, int r,
                              int group) const {
    constexpr int N = Teams::kCount;
    const uint32_t row = samples.Row(r);
    const auto first = teams.ChunkOf(p, group, 0);
    const T *images = Opaque(static_cast<const T*>(t.images) + first.first),
            *values = static_cast<const T*>(t.values) + first.first;
    const int64_t first_weight = int64_t{row} * p.samples * p.groups + group;
    const bool writes = row != kNoRow && group < p.groups && teams.lane() == 0;
    A held[N];
    teams.Read(values, row, first, held);
    samples.ForEachSample(r, [&](int k, const TapRows& rows, const A(&weights)[4]) {
      A dots[kParts] = {};
      const auto add = [&](int start, const A(&value)[N]) {
        A sample[N] = {};
        AddSample(teams, images + start, {0, first.left - start}, rows, weights, A(1), sample);
#pragma unroll
        for (int i = 0; i < N; ++i) dots[i / (N / kParts)] += value[i] * sample[i];
      };
      add(0, held);
      if constexpr (kParts == 1) {
#pragma unroll 1
        for (int start = teams.step(); start < p.group_channels; start += teams.step()) {
          A value[N];
          teams.Read(values + start, row, {0, first.left - start}, value);
          add(start, value);
        }
#pragma unroll 1
        for (int step = 1; step < 1 << teams.log_lanes; step *= 2)
          dots[0] += __shfl_xor_sync(kAllLanes, dots[0], step);
      }
#pragma unroll
      for (A& dot : dots) dot = rows.found() ? dot : weights[0];
      const int64_t at = (first_weight + int64_t{k} * p.groups) * kParts;
      if constexpr (kParts == 1) {
        if (writes) WriteWeight<T>(p, t.weights, at, dots[0]);
      } else {
        if (writes) Store(static_cast<T*>(t.weights) + at, dots);
      }
    });
  }
};

template <class T, class Teams, class Policy>
__global__ void __launch_bounds__(kThreads, kGatherBlocks)
    GatherKernel(WARP_PARAM WeightedParams p, WARP_PARAM RowTiling tiling, const Teams teams,
                 const Policy policy) {
  __shared__ Stage<Acc<T>> stages[kWarps];
  WarpSamples<T> samples(p, tiling, static_cast<const Acc<T>*>(policy.t.coords), policy.StagedWeights(),
                         stages[threadIdx.x / 32]);
#pragma unroll 1
  for (int first = 0; first < samples.count; first += teams.count()) {
#pragma unroll 1
    for (int group = 0; group < p.groups; group += teams.groups_at_once())
      policy(p, teams, samples, first + teams.team(), group + teams.group());
  }
}

template <class T, class Policy, class Teams>
Status LaunchGather(const Device& device, const WeightedParams& p, const Policy& policy, const Teams& teams,
                    int width) {
  const RowTiling tiling(p, teams.count(), width);
  return Launch(device, GatherKernel<T, Teams, Policy>, tiling.blocks, 0, p, tiling, teams, policy);
}

template <class T, class Policy>
Status Gather(const Device& device, const WeightedParams& p, const Policy& policy, int width) {
  return DispatchTeams<T, 8>(p, width, Addresses(policy.t.images, policy.t.values),
                             [&](auto teams) { return LaunchGather<T>(device, p, policy, teams, width); });
}

// Where several whole groups fit 16 bytes, a lane of WeightedDot can take them together.
enum class Method { kPackedGroups, kTeams };

Method Choose(const Device& device, const WeightedParams& p, const WeightedDotTensors& t) {
  const int n = 16 / SizeOf(p.dtype);
  const bool packs = n > 2 && p.group_channels > 0 && p.group_channels < n && n % p.group_channels == 0 &&
                     p.row_size() % n == 0 && !p.wide_weights && Aligned(16, t.images, t.values, t.weights);
  return FirstOf<Method>(device, {{Method::kPackedGroups, "weighted dot: packed groups", packs},
                                  {Method::kTeams, "weighted dot: teams"}});
}

template <class T>
Status Dot(const Device& device, const WeightedParams& p, const WeightedDotTensors& t) {
  constexpr int N = 16 / sizeof(T);
  if constexpr (N > 2) {
    if (Choose(device, p, t) == Method::kPackedGroups) {
      WeightedParams chunks = p;
      chunks.groups = p.row_size() / N, chunks.group_channels = N;
      const Teams<N, true> teams(chunks, N);
      return DispatchInt<2, 4, N>(N / p.group_channels, [&](auto parts) {
        return LaunchGather<T>(device, chunks, DotSamples<T, decltype(parts)::value>{t}, teams, N);
      });
    }
  }
  return Gather<T>(device, p, DotSamples<T>{t}, Max(p.group_channels, 1));
}

}  // namespace

Status WeightedSample(const Device& device, const WeightedParams& p, const WeightedSampleTensors& t,
                      Scratch& scratch) {
  if (scratch.measuring()) return {};
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    return p.groups > 1 ? Gather<T>(device, p, SumSamples<T, true>{t}, PieceChannels(p))
                        : Gather<T>(device, p, SumSamples<T, false>{t}, PieceChannels(p));
  });
}

Status WeightedDot(const Device& device, const WeightedParams& p, const WeightedDotTensors& t,
                   Scratch& scratch) {
  if (scratch.measuring()) return {};
  return DispatchFloat(p.dtype, [&](auto zero) { return Dot<decltype(zero)>(device, p, t); });
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(WeightedSampleFunctor, WeightedSample)
WARP_GPU_FUNCTOR(WeightedDotFunctor, WeightedDot)
