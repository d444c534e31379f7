// Merging windows. A CUDA warp takes as many whole windows as it has lanes for, and sums them in shared
// memory if they fit there.
#include "cc/ops/lookup/cuda/rounds.cuh"

namespace warp_ops::cuda {
namespace {

// An odd pitch keeps both a row and a column of a window in separate banks.
WARP_INLINE int SharedPitch(const LookupParams& p) { return p.pitch() | 1; }

template <class T, bool kShared, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads, kMergeBlocks)
    MergeKernel(WARP_PARAM MergeWindows<T> merge, const Round round, const Divider by_lanes, int per_warp,
                Frame* __restrict__ frames, A* __restrict__ wide) {
  using Merger = MergeWindows<T>;
  extern __shared__ uint4 shared[];
  if (round.idle()) return;
  const LookupParams& p = merge.p;
  uint32_t slot = threadIdx.x % 32;
  const int lane = by_lanes.Split(slot), lanes = static_cast<int>(by_lanes.divisor());
  const int64_t index = ThreadIndex() / 32 * per_warp + slot;
  const bool exists = slot < per_warp && index < p.windows();
  Placed<A> window(p, exists ? index : 0);
  const auto run = exists ? merge.Find(window) : typename Merger::Run{};
  if (exists && lane == 0) frames[index] = run.frame;
  if (exists && lane == 0 && run.end < p.lookups) *round.last = round.index + 1;

  A* const own = wide + window.index * p.pitch() * p.pitch();
  typename Merger::Sums sums{own, p.pitch(), 1};
  if constexpr (kShared) {
    const int pitch = SharedPitch(p);
    sums = {reinterpret_cast<A*>(shared) + (threadIdx.x / 32 * per_warp + slot) * p.pitch() * pitch,
            p.x_major ? 1 : pitch, p.x_major ? pitch : 1};
  }
  merge.Clear(run, sums, lane, lanes);
#pragma unroll 1
  for (int k = run.begin; __any_sync(kAllLanes, k < run.end); ++k) {
    __syncwarp();
    if (k < run.end) merge.Add(run, k, window, sums, lane, lanes);
  }
  __syncwarp();
  for (int x = lane; kShared && x < run.frame.width; x += lanes) {
#pragma unroll 4
    for (int y = 0; y < run.frame.height; ++y)
      own[y * p.pitch() + x] = sums.at[y * sums.step_y + x * sums.step_x];
  }
}

// A single lookup has nothing to merge, and writes each sum once.
template <class T, class A = Acc<T>>
struct SpreadAlone {
  MergeWindows<T> merge;
  Frame* frames;
  A* wide;

  WARP_DEVICE void operator()(int64_t index, int lane, int lanes) const {
    const LookupParams& p = merge.p;
    Placed<A> window(p, index);
    const Frame frame = window.At(p, merge.coords[0]).frame;
    if (lane == 0) frames[index] = frame;
    merge.template Add<true>({frame, 0, 1}, 0, window, {wide + index * p.pitch() * p.pitch(), p.pitch(), 1},
                             lane, lanes);
  }
};

enum class Method { kAlone, kShared, kDirect };

}  // namespace

template <class T>
Status Merge(const Device& device, const MergeWindows<T>& merge, const WideWindows<T>& windows, Round round) {
  const LookupParams& p = merge.p;
  const int lanes = Min(p.side(), 32), per_warp = 32 / lanes;
  const int64_t bytes = int64_t{kWarps} * per_warp * p.pitch() * SharedPitch(p) * sizeof(Acc<T>);
  const Method method = FirstOf<Method>(
      device, {{Method::kAlone, "lookup's merge: alone", p.lookups == 1},
               {Method::kShared, "lookup's merge: through shared memory", bytes <= kBlendBytes},
               {Method::kDirect, "lookup's merge: direct"}});
  if (method == Method::kAlone)
    return ForEachLane(device, windows.count, p.side(), SpreadAlone<T>{merge, windows.frames, windows.wide});
  const bool through_shared = method == Method::kShared;
  return Launch(device, through_shared ? MergeKernel<T, true> : MergeKernel<T, false>,
                CeilDiv(windows.count, kWarps * per_warp), through_shared ? static_cast<int>(bytes) : 0,
                merge, round, Divider(lanes), per_warp, windows.frames, windows.wide);
}

#define WARP_INSTANTIATE(T) \
  template Status Merge(const Device&, const MergeWindows<T>&, const WideWindows<T>&, Round);
WARP_INSTANTIATE(Half)
WARP_INSTANTIATE(BFloat16)
WARP_INSTANTIATE(float)
WARP_INSTANTIATE(double)

}  // namespace warp_ops::cuda
