// The choice of method, and the one by tables. In that, adjacent threads share a row of the result. Each
// walks its terms, and sums a few packs of its channels.
#include "cc/common/cuda/launch.cuh"
#include "cc/common/methods.h"
#include "cc/ops/boxes/cuda/samples.cuh"
#include "cc/ops/boxes/terms.h"

namespace warp_ops::cuda {
namespace {

// A thread's packs of N channels. More of them repay its walk through the tables, and cost registers.
template <int N>
constexpr int kPacks = N == 8   ? 1
                       : N == 1 ? 4
                                : 2;

// How a thread's index splits into its lane and its row.
struct RowLayout {
  int64_t threads;
  Divider lanes, width, height, boxes;
};

// Writes a lane's channels, from sums of type S. If those are float32 and there are too many terms, it only
// returns false.
template <class S, int N, class T, class Terms>
WARP_DEVICE bool SumChannels(const Terms& terms, const RoiRow& at, int first, int step, const T* from,
                             T* to) {
  const int channels = static_cast<int>(terms.tables.p.channels);
  S sums[kPacks<N>][N] = {};
  // A term is added only when the next is known, so that the walk goes on while its loads are in flight.
  Acc<T> values[kPacks<N>][N] = {}, pending = 0;
  const auto add_pending = [&] {
#pragma unroll
    for (int k = 0; k < kPacks<N> * N; ++k) sums[k / N][k % N] += pending * values[k / N][k % N];
  };
  int budget = kShortRoiSum;
  const bool finished = terms.ForEachTerm(at, [&](Acc<T> weight, int64_t row) {
    add_pending();
    pending = weight;
    // A pack beyond the row reads the lane's first again, so that no load has a condition.
#pragma unroll
    for (int k = 0; k < kPacks<N>; ++k)
      Load(from + row * channels + (first + k * step < channels ? first + k * step : first), values[k]);
    return std::is_same_v<S, double> || --budget > 0;
  });
  if (!finished) return false;
  add_pending();
#pragma unroll
  for (int k = 0; k < kPacks<N>; ++k) {
    Acc<T> rounded[N];
#pragma unroll
    for (int i = 0; i < N; ++i) rounded[i] = static_cast<Acc<T>>(sums[k][i]);
    if (first + k * step < channels) Store<Reuse::kNever>(to + first + k * step, rounded);
  }
  return true;
}

template <int N, class T, class Terms>
__global__ void __launch_bounds__(kThreads, 4)
    SumRowsKernel(WARP_PARAM Terms terms, WARP_PARAM RowLayout layout, const T* from, T* to) {
  int64_t index = ThreadIndex();
  if (index >= layout.threads) return;
  const int first = N * static_cast<int>(layout.lanes.Split(index)),
            step = N * static_cast<int>(layout.lanes.divisor());
  to += index * terms.tables.p.channels;
  RoiRow at;
  at.x = static_cast<int>(layout.width.Split(index));
  at.y = static_cast<int>(layout.height.Split(index));
  at.box = layout.boxes.Split(index);
  at.item = index;
  if constexpr (!std::is_same_v<T, double>) {
    if (SumChannels<float, N>(terms, at, first, step, from, to)) return;
  }
  SumChannels<double, N>(terms, at, first, step, from, to);
}

template <template <class> class Terms>
Status SumRows(const Device& device, const RoiParams& p, const RoiTensors& t, Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) -> Status {
    using T = decltype(zero);
    using Walk = Terms<Acc<T>>;
    const Walk terms{{p, Walk::kAdjoint, scratch}};
    if (scratch.measuring()) return {};
    WARP_RETURN_IF_ERROR(FillTables(device, terms.tables, t.boxes));
    const std::array<int64_t, 4> sizes = Walk::Sizes(p);
    const auto launch = [&](auto pack) {
      constexpr int N = decltype(pack)::value;
      const int64_t lanes = CeilDiv(p.channels, N * kPacks<N>);
      const RowLayout layout{sizes[0] * sizes[1] * sizes[2] * sizes[3] * lanes, Divider(lanes),
                             Divider(sizes[3]), Divider(sizes[2]), Divider(sizes[1])};
      return Launch(device, SumRowsKernel<N, T, Walk>, CeilDiv(layout.threads, kThreads), 0, terms, layout,
                    static_cast<const T*>(t.from), static_cast<T*>(t.to));
    };
    constexpr int kWidest = 16 / sizeof(T);
    return p.channels % kWidest == 0 && Aligned(16, t.from, t.to) ? launch(Int<kWidest>{}) : launch(Int<1>{});
  });
}

enum class Method { kSamples, kTables };

// The tables give the same bits on every run, where a deterministic splat of the samples has to sort them.
Method Choose(const Device& device, const RoiParams& p, bool adjoint) {
  return FirstOf<Method>(device, {{Method::kSamples, "roi align: listed samples", CanListSamples(p),
                                   !(adjoint && device.deterministic)},
                                  {Method::kTables, "roi align: tables"}});
}

}  // namespace

Status RoiAlign(const Device& device, const RoiParams& p, const RoiTensors& t, Scratch& scratch) {
  if (Choose(device, p, false) == Method::kSamples) return SumListedSamples(device, p, t, false, scratch);
  return SumRows<PixelsOfBin>(device, p, t, scratch);
}

Status RoiAlignAdjoint(const Device& device, const RoiParams& p, const RoiTensors& t, Scratch& scratch) {
  if (Choose(device, p, true) == Method::kSamples) return SumListedSamples(device, p, t, true, scratch);
  return SumRows<BinsOfPixel>(device, p, t, scratch);
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(RoiAlignFunctor, RoiAlign)
WARP_GPU_FUNCTOR(RoiAlignAdjointFunctor, RoiAlignAdjoint)
