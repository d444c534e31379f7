// Chooses among the GPU's methods for a separable filter, and launches it.
#ifndef CC_OPS_SIMILARITY_CUDA_FILTER_CUH_
#define CC_OPS_SIMILARITY_CUDA_FILTER_CUH_

#include "cc/ops/similarity/cuda/strips.cuh"
#include "cc/ops/similarity/cuda/tiles.cuh"
#include "cc/ops/similarity/measures.h"
#include "cc/ops/similarity/passes.h"

namespace warp_ops::cuda {

// In a pass whose weights differ, a thread takes one window.
template <class Kind, class A>
struct SumEachWindow : AxisPass<Kind, A> {
  WARP_DEVICE void operator()(int64_t index) const {
    const FilterAxis& axis = this->f.axis[2];
    const auto line = this->Split(index, axis.out);
    const int o = static_cast<int>(index);
    const auto at = [&](int k) { return this->Read(line, o - axis.before + k); };
    this->to.template Write<1>(this->Output(line, o),
                               SumWindow<Kind>(axis.taps, Weights<A>(this->f, 2, this->weights), at));
  }
};

template <class Kind, class A>
Status Convolve(const Device& device, const AxisPass<Kind, A>& pass, Scratch& scratch) {
  return scratch.measuring() ? Status{} : ForEach(device, pass.f.outputs(), SumEachWindow<Kind, A>{pass});
}

enum class Method { kStrips, kTiles, kPasses };

// Strips and tiles sum in float32, and count the elements of an item in an int.
inline Method Choose(const Device& device, const Filter& f, const TileSearch& search, bool in_float32) {
  const bool fits = in_float32 && Max(f.inputs(), f.outputs()) / f.items <= INT32_MAX / 2;
  const bool tiles = fits && f.axis[0].taps > 1 && search.found();
  const bool repay = search.cost() <= kMostTileCost || f.outputs() < kFewOutputs;
  return FirstOf<Method>(device, {{Method::kStrips, "window: strips", fits && Strips::Fit(f)},
                                  {Method::kTiles, "window: tiles", tiles, repay},
                                  {Method::kPasses, "window: passes"}});
}

template <class Kind, class A, class Source, class Sink>
Status RunFilter(const Device& device, const Filter& given, const A* weights, const Source& source,
                 const Sink& sink, Scratch& scratch) {
  const Filter f = FirstAxisFirst(given);
  const int rank = RankOf(given), taps = f.axis[0].taps;
  const auto same = [&](int i) { return f.axis[i].taps == taps || f.axis[i].taps == 1; };
  return SpecializeInt<3, 5, 7, 9, 11>(same(1) && same(2) ? taps : 0, [&](auto known) -> Status {
    using Block = Tile<Kind, known>;
    constexpr int kStateBytes = sizeof(SharedState<Kind>);
    // Of the planes and the weights, only a signal's planes take more than this margin.
    const int bytes = Min(kTileBytes[rank - 1], SharedBytes(device) / (rank < 3 ? 2 : 1) - 4608);
    const int capacity =
        Min(bytes / (kStateBytes + (rank == 1 ? int{sizeof(Tap)} : 0)), kTileStates[rank - 1]);
    const TileSearch search(f, Block::R, FitsRuns(f) ? capacity : 0);
    const Method method = Choose(device, f, search, std::is_same_v<A, float>);
    if (method == Method::kPasses) return FilterInPasses<Kind>(device, given, weights, source, sink, scratch);
    if constexpr (std::is_same_v<A, float>) {
      if (scratch.measuring()) return {};
      if (method == Method::kStrips) {
        const Strips strips(f);
        return Launch(device, StripKernel<Kind, Source, Sink>, CeilDiv(strips.count, kThreads), 0, f, strips,
                      weights, source, sink);
      }
      const Tiles t = search.Best();
      return Launch(device, TileKernel<Kind, known, Source, Sink>, {t.Blocks(f), kThreadsOfTile[rank - 1]},
                    Block::StatesStart(f, t) + t.states() * kStateBytes, f, t, weights, source, sink);
    }
    return {};
  });
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SIMILARITY_CUDA_FILTER_CUH_
