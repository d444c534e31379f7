// The lookup's functors, and its kernels for where the tiles of tiles.cuh cannot run: float64, GPUs without
// tensor cores, and pixels that are not whole 16-byte pieces. Here lanes run across channels.
//
// Neighbouring pixels have nearly the same window, so a CUDA warp takes a 2 x 2 quad
// and reads the box around its four windows once, eight pixels at a time.
#include "cc/ops/lookup/cuda/tiles.cuh"

namespace warp_ops::cuda {
namespace {

// Lane l looks after pixel l / 8 of the quad and pixel l % 8 of each batch.
class Quad {
 public:
  // A block's CUDA warps cover 8 x 4 pixels.
  static int64_t Blocks(const LookupParams& p) {
    return p.batch * CeilDiv(p.size[0], 4) * CeilDiv(p.size[1], 8);
  }

  WARP_DEVICE explicit Quad(const LookupParams& params) : p(params) {
    const unsigned across = (p.size[1] + 7) / 8, down = (p.size[0] + 3) / 4, warp = threadIdx.x / 32;
    item = blockIdx.x / across / down;
    y_ = blockIdx.x / across % down * 4 + warp / 4 * 2;
    x_ = blockIdx.x % across * 8 + warp % 4 * 2;
    own_ = Pixel(threadIdx.x % 32 / 8);
  }

  // The index in the batch of the quad's q-th pixel, or -1.
  WARP_DEVICE int64_t Pixel(int q) const {
    const int y = y_ + q / 2, x = x_ + q % 2;
    return y < p.size[0] && x < p.size[1] ? (item * p.size[0] + y) * p.size[1] + x : -1;
  }

  // Calls f(targets, slot) for each batch of eight pixels of a level of `b`. `slot` is the
  // place in the wide windows of this lane's pair of pixels, or -1 if it has none.
  template <class F>
  WARP_DEVICE void ForEachBatch(const Frame* frames, int level, const F& f) const {
    const int64_t window = own_ * p.levels + level;
    const Frame frame = own_ < 0 ? Frame{} : frames[window];
    const int lane = threadIdx.x % 32, pitch = p.pitch();
    const bool present = !frame.absent();
    const int own[4] = {Max(frame.y, 0), Max(frame.x, 0), -Min(frame.y + frame.height, p.target[level][0]),
                        -Min(frame.x + frame.width, p.target[level][1])};
    int all[4];  // The top, left, and negated bottom and right of the four windows.
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      all[i] = present ? own[i] : i < 2 ? kMaxAxis : 0;
      all[i] = Min(all[i], __shfl_xor_sync(kAllLanes, all[i], 8));
      all[i] = Min(all[i], __shfl_xor_sync(kAllLanes, all[i], 16));
    }
    if (all[2] == 0) return;
    const bool together = int64_t{all[2] + all[0]} * (all[3] + all[1]) <= 4 * p.side() * p.side();
    for (int round = 0; round < (together ? 1 : 4); ++round) {
      int box[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        box[i] = together ? all[i] : __shfl_sync(kAllLanes, present ? own[i] : 0, round * 8);
      const int width = -box[3] - box[1], area = width * (-box[2] - box[0]);
      for (int first = 0; first < area; first += 8) {
        const int cell = Min(first + lane % 8, area - 1), y = box[0] + cell / width,
                  x = box[1] + cell % width;
        const unsigned wy = y - frame.y, wx = x - frame.x;
        const bool paired = first + lane % 8 < area && frame.Has(wy, wx) && (together || lane / 8 == round);
        int targets[8];
#pragma unroll
        for (int j = 0; j < 8; ++j) targets[j] = __shfl_sync(kAllLanes, y * p.target[level][1] + x, j);
        f(targets, paired ? (window * pitch + wy) * pitch + wx : -1);
      }
    }
  }

  const LookupParams& p;
  int64_t item;

 private:
  int y_, x_;
  int64_t own_;
};

// Sums each of 32 values over the CUDA warp, leaving sum l in values[0] of lane l.
template <int kStep = 16, class A>
WARP_DEVICE void SumAcrossLanes(A (&values)[32]) {
  const bool upper = threadIdx.x & kStep;
#pragma unroll
  for (int i = 0; i < kStep; ++i) {
    const A kept = upper ? values[i + kStep] : values[i], sent = upper ? values[i] : values[i + kStep];
    values[i] = kept + __shfl_xor_sync(kAllLanes, sent, kStep);
  }
  if constexpr (kStep > 1) SumAcrossLanes<kStep / 2>(values);
}

template <class T, int N, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads)
    DotKernel(WARP_PARAM LookupParams p, const Frame* __restrict__ frames, const T* __restrict__ a,
              const T* __restrict__ b, int level, A* __restrict__ wide) {
  const Quad quad(p);
  b += quad.item * p.target_pixels(level) * p.channels;
  const T* rows[4];
#pragma unroll
  for (int q = 0; q < 4; ++q) rows[q] = a + Max<int64_t>(quad.Pixel(q), 0) * p.channels;
  quad.ForEachBatch(frames, level, [&](const int (&targets)[8], int64_t slot) {
    A dots[32] = {};
#pragma unroll 1
    for (int c = threadIdx.x % 32 * N; c < p.channels; c += 32 * N) {
      A own[4][N], other[8][N];
#pragma unroll
      for (int q = 0; q < 4; ++q) Load(rows[q] + c, own[q]);
#pragma unroll
      for (int j = 0; j < 8; ++j) Load(b + int64_t{targets[j]} * p.channels + c, other[j]);
#pragma unroll
      for (int i = 0; i < 32 * N; ++i) dots[i % 32] += own[i % 32 / 8][i / 32] * other[i % 8][i / 32];
    }
    SumAcrossLanes(dots);
    if (slot >= 0) wide[slot] = dots[0];
  });
}

template <class T, int N, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads)
    GatherKernel(WARP_PARAM LookupParams p, const Frame* __restrict__ frames, const A* __restrict__ wide,
                 WARP_PARAM Pyramid<const T> pyramid, T* __restrict__ a, const Round round) {
  if (round.idle()) return;
  const Quad quad(p);
  for (int first = 0; first < p.channels; first += 32 * N) {
    const int c = first + threadIdx.x % 32 * N;
    A sums[4][N] = {};
    for (int level = 0; level < p.levels; ++level) {
      const T* b = pyramid.Image(p, level, quad.item);
      quad.ForEachBatch(frames, level, [&](const int (&targets)[8], int64_t slot) {
        const A own_weight = slot < 0 ? kUnpaired : wide[slot];
        const unsigned paired = __ballot_sync(kAllLanes, !IsUnpaired(own_weight));
        A other[8][N];
#pragma unroll
        for (int j = 0; j < 8; ++j)
          Load(b + int64_t{targets[j]} * p.channels + Min(c, p.channels - N), other[j]);
#pragma unroll
        for (int i = 0; i < 32; ++i) {
          const A weight = __shfl_sync(kAllLanes, own_weight, i);
          if (paired >> i & 1) AddScaled(weight, other[i % 8], sums[i / 8]);
        }
      });
    }
#pragma unroll
    for (int q = 0; q < 4; ++q) {
      if (quad.Pixel(q) >= 0 && c < p.channels) Deposit(round, a + quad.Pixel(q) * p.channels + c, sums[q]);
    }
  }
}

// A block owns 2 x 4 pixels of `b` and 32 * N channels. Its CUDA warps scan the
// frames for windows that reach them, always in the same order, so there are
// no atomics and the result is deterministic.
template <class T, int N, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads)
    ScatterKernel(WARP_PARAM LookupParams p, const Frame* __restrict__ frames, const A* __restrict__ wide,
                  const T* __restrict__ a, int level, T* __restrict__ b, const Round round) {
  __shared__ A partial[kWarps][8][N][32];
  if (round.idle()) return;
  const unsigned chunks = (p.channels + 32 * N - 1) / (32 * N), across = (p.target[level][1] + 3) / 4,
                 down = (p.target[level][0] + 1) / 2;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, pitch = p.pitch();
  const int c = (blockIdx.x % chunks * 32 + lane) * N, x = blockIdx.x / chunks % across * 4,
            y = blockIdx.x / chunks / across % down * 2;
  const int64_t item = blockIdx.x / chunks / across / down, end = (item + 1) * p.pixels();
  A sums[8][N] = {};
  int held = 0;  // The terms of those. All of `a` may reach a pixel, so they are drained now and then.
  const auto drain = [&] {
#pragma unroll
    for (int i = 0; i < 8 * N; ++i)
      partial[warp][i / N][i % N][lane] += sums[i / N][i % N], sums[i / N][i % N] = 0;
    held = 0;
  };
  for (int i = 0; i < 8 * N; ++i) partial[warp][i / N][i % N][lane] = 0;
  for (int64_t first = item * p.pixels() + warp * 32; first < end; first += kThreads) {
    const int64_t window = (first + lane) * p.levels + level;
    const Frame frame = first + lane < end ? frames[window] : Frame{};
    const int wy = y - frame.y, wx = x - frame.x;
    const bool reaches = wy > -2 && wy < frame.height && wx > -4 && wx < frame.width;
    unsigned hits = __ballot_sync(kAllLanes, reaches);
    if (hits == 0) continue;
    if ((held += __popc(hits)) > kMostFloatTerms) drain();
    A weights[8];
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      const unsigned row = wy + j / 4, column = wx + j % 4;
      weights[j] = frame.Has(row, column) ? wide[(window * pitch + row) * pitch + column] : 0;
    }
    while (hits) {
      int source[kScatterLoads];
      A values[kScatterLoads][N];
#pragma unroll
      for (int i = 0; i < kScatterLoads; ++i, hits &= hits - 1) {
        source[i] = __ffs(hits) - 1;
        if (hits) Load(a + (first + source[i]) * p.channels + Min(c, p.channels - N), values[i]);
      }
#pragma unroll
      for (int i = 0; i < kScatterLoads; ++i) {
        if (source[i] < 0) break;
#pragma unroll
        for (int j = 0; j < 8; ++j) {
          const A weight = __shfl_sync(kAllLanes, weights[j], source[i]);
          if (weight != 0) AddScaled(weight, values[i], sums[j]);
        }
      }
    }
  }
  drain();
  __syncthreads();
  A total[N] = {};
#pragma unroll
  for (int i = 0; i < kWarps * N; ++i) total[i % N] += partial[i / N][warp][i % N][lane];
  const int py = y + warp / 4, px = x + warp % 4;
  if (py < p.target[level][0] && px < p.target[level][1] && c < p.channels)
    Deposit(round, b + ((item * p.target[level][0] + py) * p.target[level][1] + px) * p.channels + c, total);
}

// A thread takes a column of a window. The volume's windows may be transposed, so they pass through shared
// memory, and reach global memory in whole lines.
template <class T, bool kStored>
__global__ void __launch_bounds__(kThreads)
    BlendKernel(WARP_PARAM BlendWindow<T, kStored> blend, int per_block, const Divider columns) {
  extern __shared__ uint4 shared[];
  const int64_t first = int64_t{blockIdx.x} * per_block;
  const int windows = static_cast<int>(Min<int64_t>(per_block, blend.p.windows() - first));
  T* const out = reinterpret_cast<T*>(shared);
  uint32_t window = threadIdx.x;
  const int x = columns.Split(window);
  if (window < windows) blend.Write(first + window, x, blend.columns(), out + window * blend.outputs());
  __syncthreads();
  T* const to = Opaque(blend.volume + first * blend.outputs());
#pragma unroll 4
  for (int i = threadIdx.x; i < windows * blend.outputs(); i += kThreads) to[i] = out[i];
}

template <class T, bool kStored>
Status Blend(const Device& device, const BlendWindow<T, kStored>& blend) {
  const int per_block = kThreads / blend.columns(), bytes = per_block * blend.outputs() * sizeof(T);
  enum class Route { kShared, kDirect };
  const Route route = FirstOf<Route>(device, {{Route::kShared, "lookup's blend: through shared memory",
                                               per_block > 0 && bytes <= kBlendBytes},
                                              {Route::kDirect, "lookup's blend: direct"}});
  if (route == Route::kDirect) return ForEachRow(device, blend.p.windows(), blend.columns(), blend);
  return Launch(device, BlendKernel<T, kStored>, CeilDiv(blend.p.windows(), per_block), bytes, blend,
                per_block, Divider(blend.columns()));
}

template <class Pointer>
uintptr_t AddressesOf(const void* a, const std::vector<Pointer>& levels) {
  uintptr_t addresses = Addresses(a);
  for (const void* level : levels) addresses |= Addresses(level);
  return addresses;
}

enum class Method { kTiles, kQuadsInFours, kQuads };

Method Choose(const Device& device, const LookupParams& p, uintptr_t addresses) {
  const bool fours =
      p.dtype != DType::kFloat64 && p.channels % 4 == 0 && addresses % (4 * SizeOf(p.dtype)) == 0;
  return FirstOf<Method>(
      device, {{Method::kTiles, "lookup: tiles on tensor cores", HasTiles(device, p) && addresses % 16 == 0},
               {Method::kQuadsInFours, "lookup: quads, four channels a lane", fours, p.channels > 32},
               {Method::kQuads, "lookup: quads, one channel a lane"}});
}

// Calls tiled(T{}) for the tiles, and plain(Int<channels a lane>) for the quads.
template <class T, class Tiled, class Plain>
Status Dispatch(Method method, const Tiled& tiled, const Plain& plain) {
  if constexpr (sizeof(T) < 8) {
    if (method == Method::kTiles) return tiled(T{});
    if (method == Method::kQuadsInFours) return plain(Int<4>{});
  }
  return plain(Int<1>{});
}

template <class T>
Status RunDot(const Device& device, const LookupParams& p, const LookupDotTensors& t, Scratch& scratch) {
  const WideWindows<T> windows(p, scratch);
  if (scratch.measuring()) return {};
  const T* a = static_cast<const T*>(t.a);
  const Pyramid<const T> b(t.b);
  const auto tiled = [&](auto zero) { return DotTiles<decltype(zero)>(device, windows, a, b); };
  const auto plain = [&](auto width) -> Status {
    for (int level = 0; level < p.levels; ++level)
      WARP_RETURN_IF_ERROR(Launch(device, DotKernel<T, decltype(width)::value>, Quad::Blocks(p), 0, p,
                                  windows.frames, a, b.at[level], level, windows.wide));
    return {};
  };
  WARP_RETURN_IF_ERROR(windows.Locate(device, t.coords));
  WARP_RETURN_IF_ERROR(Dispatch<T>(Choose(device, p, AddressesOf(a, t.b)), tiled, plain));
  return Blend(device, windows.BlendInto(t.coords, t.volume));
}

template <class T>
Status RunGrad(const Device& device, const LookupParams& p, const LookupGradTensors& t, Scratch& scratch) {
  const WideWindows<T> windows(p, scratch);
  const SumPlan plan(p, scratch);
  Round round{0, scratch.Take<int>(1)};
  if (scratch.measuring()) return {};
  const Features<T> maps{static_cast<const T*>(t.a), Pyramid<const T>(t.b), static_cast<T*>(t.to_a),
                         Pyramid<T>(t.to_b)};
  const Method method = Choose(device, p, AddressesOf(t.a, t.b) | AddressesOf(t.to_a, t.to_b));
  MergeWindows<T> merge(p, t);
  if (method == Method::kTiles && SumsInTf32<T>(device)) merge.p.scale *= kTf32Nudge;
  const auto tiled = [&](auto zero) { return SumTiles<decltype(zero)>(device, windows, plan, maps, round); };
  const auto plain = [&](auto width) -> Status {
    constexpr int N = decltype(width)::value;
    WARP_RETURN_IF_ERROR(Launch(device, GatherKernel<T, N>, p.to_a * Quad::Blocks(p), 0, p, windows.frames,
                                windows.wide, maps.b, maps.to_a, round));
    for (int level = 0; level < p.levels && p.to_b; ++level) {
      const int64_t blocks = p.batch * CeilDiv(p.target[level][0], 2) * CeilDiv(p.target[level][1], 4) *
                             CeilDiv(p.channels, 32 * N);
      WARP_RETURN_IF_ERROR(Launch(device, ScatterKernel<T, N>, blocks, 0, p, windows.frames, windows.wide,
                                  maps.a, level, maps.to_b.at[level], round));
    }
    return {};
  };
  if (p.lookups > 1) WARP_RETURN_IF_ERROR(Zero(device, round.last, sizeof(int)));
  for (; round.index < p.lookups; merge.round = ++round.index) {
    WARP_RETURN_IF_ERROR(Merge(device, merge, windows, round));
    WARP_RETURN_IF_ERROR(Dispatch<T>(method, tiled, plain));
  }
  return {};
}

}  // namespace

Status LookupDot(const Device& device, const LookupParams& p, const LookupDotTensors& t, Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) { return RunDot<decltype(zero)>(device, p, t, scratch); });
}

Status LookupRead(const Device& device, const LookupParams& p, const LookupReadTensors& t, Scratch& scratch) {
  if (scratch.measuring()) return {};
  return DispatchFloat(p.dtype, [&](auto zero) { return Blend(device, BlendStored<decltype(zero)>(p, t)); });
}

Status LookupGrad(const Device& device, const LookupParams& p, const LookupGradTensors& t, Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) { return RunGrad<decltype(zero)>(device, p, t, scratch); });
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(LookupDotFunctor, LookupDot)
WARP_GPU_FUNCTOR(LookupReadFunctor, LookupRead)
WARP_GPU_FUNCTOR(LookupGradFunctor, LookupGrad)
