// WindowGather and WindowScatter, a row of pixels at a time. With channels last the vectors run across
// channels; window_sum_planes.h has channels first.
#include "cc/ops/correlation/cpu/patches.h"
#include "cc/ops/correlation/cpu/window_sum_planes.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// Some pixels of one row and residue. Their windows together span `columns`, counted from the first's.
struct Tile {
  Range rows, columns;
  int64_t weights, features;  // Where neighbour (0, 0) of the first pixel is, or would be.
};

// M vectors of N channels of P pixels, which share each load of their neighbours. A window must be at least
// P - 1 wide.
template <int P, int M, int N, class T>
WARP_INLINE void SumWindows(const WindowSumParams& p, const Tile& tile, const T* volume, const T* features,
                            T* out) {
  const int64_t step = p.x.dilation * p.features.pixel,
                row_step = p.y.dilation * (p.x.size * p.features.pixel), step_x = p.step_x,
                next_pixel = p.x.dilation * p.volume.pixel - step_x;
  const int count = p.x.count, begin = tile.columns.begin, end = tile.columns.end;
  Vec<Acc<T>, N> sum[P][M] = {};
  for (int iy = tile.rows.begin; iy < tile.rows.end; ++iy) {
    int64_t weight = tile.weights + iy * p.step_y + begin * step_x,
            there = tile.features + iy * row_step + begin * step;
    // The weights come from several rows of the volume by turns, which the processor's prefetcher cannot
    // follow.
    WARP_FULL_UNROLL
    for (int i = 0; i < P; ++i) PrefetchPast(volume, weight + (i + kLeadPixels) * (next_pixel + step_x));
    // Adds the next column to the pixels [first, stop), whose windows hold it.
    const auto add = [&](int first, int stop) WARP_LAMBDA {
      Acc<T> w[P];
      WARP_FULL_UNROLL
      for (int i = first; i < stop; ++i) w[i] = Load<1>(volume + (weight + i * next_pixel));
      WARP_FULL_UNROLL
      for (int m = 0; m < M; ++m) {
        const auto neighbour = InRegister(Load<N>(features + there + m * N));
        WARP_FULL_UNROLL
        for (int i = first; i < stop; ++i) sum[i][m] += w[i] * neighbour;
      }
      weight += step_x;
      there += step;
    };
    ForEachNeighbour<P>(count, {begin, end}, add);
  }
  WARP_FULL_UNROLL
  for (int i = 0; i < P; ++i) {
    WARP_FULL_UNROLL
    for (int m = 0; m < M; ++m) Store<N>(out + i * step + m * N, sum[i][m] * static_cast<Acc<T>>(p.scale));
  }
}

template <int P, class T>
void SumTile(const WindowSumParams& p, int64_t item, int y, int x, const T* volume, const T* features,
             T* out) {
  const int64_t pixel = int64_t{y} * p.x.size + x, channels = p.features.pixel,
                here = item * p.features.item + pixel * channels,
                corner = here + (int64_t{p.y.Shift(0)} * p.x.size + p.x.Shift(0)) * channels;
  const Range rows = p.y.Inside(y),
              columns = WindowAxis{p.x.size, p.x.low, p.x.count + P - 1, p.x.dilation}.Inside(x);
  SpecializeInt<1, 2, 3>(p.group_channels, [&](auto few) {  // Those too few for vectors.
    for (int g = 0; g < p.groups; ++g) {
      const auto block = [&](int64_t c, auto vectors, auto lanes) WARP_LAMBDA {
        c += g * p.group_channels;
        SumWindows<P, vectors, lanes>(p, {rows, columns, p.Weights(item, pixel, g), corner + c}, volume,
                                      features, out + here + c);
      };
      if constexpr (few > 0) {
        block(0, few, Int<1>{});
      } else {
        ForBlocks<Acc<T>>(p.group_channels, block);
      }
    }
  });
}

template <class T>
void SumPixelRow(const WindowSumParams& p, int64_t item, int y, const T* volume, const T* features, T* out) {
  constexpr int P = WARP_VECTOR_BYTES == 64 ? 4 : 3;  // Each takes five registers.
  const int dilation = p.x.dilation;
  for (int phase = 0; phase < Min(dilation, p.x.size); ++phase) {
    int x = phase;
    for (; p.x.count >= P - 1 && x + (P - 1) * dilation < p.x.size; x += P * dilation)
      SumTile<P>(p, item, y, x, volume, features, out);
    for (; x < p.x.size; x += dilation) SumTile<1>(p, item, y, x, volume, features, out);
  }
}

Status DenseSum(const Device& device, const WindowSumParams& p, const WindowSumTensors& t) {
  DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    const T *weights = static_cast<const T*>(t.volume), *neighbours = static_cast<const T*>(t.features);
    if (p.channels_first) return SumPlanes(device, p, weights, neighbours, static_cast<T*>(t.sums));
    ForEachImageRow(device, p, [&](int64_t item, int y) {
      SumPixelRow(p, item, y, weights, neighbours, static_cast<T*>(t.sums));
    });
  });
  return {};
}

}  // namespace

Status WindowGather(const Device& device, const CorrelationParams& p, const WindowSumTensors& t,
                    Scratch& scratch) {
  return PatchesThenSum(device, p, WindowSumParams::Gather, t, scratch, DenseSum, SumPatches);
}

Status WindowScatter(const Device& device, const CorrelationParams& p, const WindowSumTensors& t,
                     Scratch& scratch) {
  return PatchesThenSum(device, p, WindowSumParams::Scatter, t, scratch, DenseSum, SumPatches);
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(WindowGatherFunctor, WindowGather)
WARP_CPU_FUNCTOR(WindowScatterFunctor, WindowScatter)
