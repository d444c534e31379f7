// The correlation of volumes. A few lanes share the channels of one group of a voxel, and a block takes a
// compact box of voxels, so that the L1 cache serves nearly all reads of the neighbours. A window of 3 x 3 x
// 3 would fill too little of a tensor core's product.
#include "cc/common/cuda/sums.cuh"
#include "cc/common/cuda/tiling.cuh"
#include "cc/ops/correlation/cuda/window.cuh"

namespace warp_ops::cuda {
namespace {

// The voxel and group of a thread. Consecutive blocks take the groups of one box.
struct Voxel {
  bool present;
  int z, y, x;
  int64_t features, costs;  // Where its group starts in each kind of tensor.

  WARP_DEVICE Voxel(const VolumeParams& p, const Tiling<int64_t>& tiling, const Divider& groups,
                    uint32_t thread) {
    uint32_t block = blockIdx.x;
    const uint32_t group = groups.Split(block);
    const auto cell = tiling.Find(block, thread);
    present = tiling.Has(cell, 0);
    z = cell.position[0], y = cell.position[1], x = cell.position[2];
    const int64_t index = p.Voxel(cell.item, z, y, x) * p.groups + group;
    features = index * p.group_channels;
    costs = index * p.window();
  }

  // Calls f(iz, iy, inside, offset) for each row of the window, with the offset of its first neighbour's
  // features.
  template <class F>
  WARP_DEVICE void ForEachRow(const VolumeParams& p, const F& f) const {
#pragma unroll 1
    for (int iz = 0; iz < p.z.count; ++iz) {
      const bool slice = present && Within(z + p.z.Shift(iz), p.z.size);
      int64_t offset = p.Voxel(0, p.z.Shift(iz), p.y.Shift(0), p.x.Shift(0)) * p.channels();
#pragma unroll 1
      for (int iy = 0; iy < p.y.count; ++iy, offset += p.y.dilation * (p.x.size * p.channels()))
        f(iz, iy, slice && Within(y + p.y.Shift(iy), p.y.size), offset);
    }
  }

  WARP_DEVICE bool HasColumn(const VolumeParams& p, int ix) const {
    return ix < p.x.count && Within(x + p.x.Shift(ix), p.x.size);
  }
};

template <class T, class Lanes, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads, kVolumeBlocks)
    VolumeDotKernel(const VolumeParams p, const Tiling<int64_t> tiling, const Divider groups,
                    const Lanes lanes, const T* __restrict__ a, const T* __restrict__ b,
                    T* __restrict__ volume) {
  constexpr int N = Lanes::kCount;
  const Voxel v(p, tiling, groups, lanes.group());
  a += v.features, b += v.features, volume += v.costs;
  const int64_t step = p.x.dilation * p.channels();
  A held[N];
  lanes.Read(v.present && lanes.first() < lanes.channels, a, {}, 0, lanes.first(), held);
  v.ForEachRow(p, [&](int, int, bool row, int64_t offset) {
#pragma unroll 1
    for (int first = 0; first < p.x.count; first += kVolumeColumns) {
      A dots[4] = {};
      bool inside[kVolumeColumns];
#pragma unroll
      for (int i = 0; i < kVolumeColumns; ++i) inside[i] = row && v.HasColumn(p, first + i);
      const auto add = [&](int c, const A(&own)[N]) {
#pragma unroll
        for (int i = 0; i < kVolumeColumns; ++i) {
          A other[N];
          lanes.Read(inside[i] && c < lanes.channels, b + offset + (first + i) * step, {}, 0, c, other);
#pragma unroll
          for (int k = 0; k < N; ++k) dots[i] += inside[i] ? own[k] * other[k] : 0;
        }
      };
      add(lanes.first(), held);
#pragma unroll 1
      for (int c = lanes.first() + lanes.step(); c < lanes.channels; c += lanes.step()) {
        A own[N];
        lanes.Read(row, a, {}, 0, c, own);
        add(c, own);
      }
      SumFour(kAllLanes, lanes.log(), dots, [&](int i, A dot) {
        if (v.present && i < Min(kVolumeColumns, p.x.count - first))
          volume[first + i] = Narrow<T>(dot * static_cast<A>(p.scale));
      });
    }
    volume += p.x.count;
  });
}

template <class T, class Lanes, class A = Acc<T>>
__global__ void __launch_bounds__(kThreads, kVolumeBlocks)
    VolumeSumKernel(const VolumeSumParams p, const Tiling<int64_t> tiling, const Divider groups,
                    const Lanes lanes, const T* __restrict__ volume, const T* __restrict__ features,
                    T* __restrict__ sums) {
  constexpr int N = Lanes::kCount;
  const Voxel v(p, tiling, groups, lanes.group());
  if (!v.present) return;
  const int64_t step = p.x.dilation * p.channels();
  lanes.ForEachChunk([&](int c) {
    A total[N] = {};
    v.ForEachRow(p, [&](int iz, int iy, bool row, int64_t offset) {
      const T *weights = volume + v.costs + p.origin + iz * p.step_z + iy * p.step_y,
              *neighbours = features + v.features + offset;
#pragma unroll 1
      for (int first = 0; first < p.x.count; first += kVolumeColumns) {
#pragma unroll
        for (int i = 0; i < kVolumeColumns; ++i, weights += p.step_x, neighbours += step) {
          const bool inside = row && v.HasColumn(p, first + i);
          A other[N];
          lanes.Read(inside, neighbours, {}, 0, c, other);
          AddScaled(Widen(LoadIf(inside, weights, T{})), other, total);
        }
      }
    });
#pragma unroll
    for (A& each : total) each *= static_cast<A>(p.scale);
    lanes.Write(sums + v.features, {}, 0, c, total);
  });
}

// Calls launch(lanes, tiling) with the widest access that the groups and the tensors' Addresses allow.
template <class T, class F>
Status Dispatch(const VolumeParams& p, uintptr_t addresses, const F& launch) {
  SampleParams layout{};
  layout.channels = p.group_channels;
  const auto run = [&](auto lanes) {
    const int64_t grid[3] = {p.z.size, p.y.size, p.x.size};
    const int log_voxels = kLogThreads - lanes.log();
    return launch(lanes,
                  Tiling<int64_t>(p.batch, grid,
                                  {log_voxels, Min(log_voxels - 2, 3), log_voxels > 6 ? 2 : 1, 1, false}));
  };
  if constexpr (sizeof(T) < 8) {
    if (p.group_channels % 4 == 0 && addresses % (4 * sizeof(T)) == 0)
      return run(Lanes<Access::kVector, 4, int64_t>(layout));
  }
  return run(Lanes<Access::kRun, 3, int64_t>(layout));
}

Status Sum(const Device& device, const VolumeSumParams& p, const WindowSumTensors& t) {
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    return Dispatch<T>(p, Addresses(t.features, t.sums), [&](auto lanes, const auto& tiling) {
      return Launch(device, VolumeSumKernel<T, decltype(lanes)>, tiling.count() * p.groups, 0, p, tiling,
                    Divider(p.groups), lanes, static_cast<const T*>(t.volume),
                    static_cast<const T*>(t.features), static_cast<T*>(t.sums));
    });
  });
}

}  // namespace

Status VolumeDot(const Device& device, const VolumeParams& p, const WindowDotTensors& t, Scratch& scratch) {
  if (scratch.measuring()) return {};
  return DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    return Dispatch<T>(p, Addresses(t.a, t.b), [&](auto lanes, const auto& tiling) {
      return Launch(device, VolumeDotKernel<T, decltype(lanes)>, tiling.count() * p.groups, 0, p, tiling,
                    Divider(p.groups), lanes, static_cast<const T*>(t.a), static_cast<const T*>(t.b),
                    static_cast<T*>(t.volume));
    });
  });
}

Status VolumeGather(const Device& device, const VolumeParams& p, const WindowSumTensors& t,
                    Scratch& scratch) {
  return scratch.measuring() ? Status{} : Sum(device, VolumeSumParams::Gather(p), t);
}

Status VolumeScatter(const Device& device, const VolumeParams& p, const WindowSumTensors& t,
                     Scratch& scratch) {
  return scratch.measuring() ? Status{} : Sum(device, VolumeSumParams::Scatter(p), t);
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(VolumeDotFunctor, VolumeDot)
WARP_GPU_FUNCTOR(VolumeGatherFunctor, VolumeGather)
WARP_GPU_FUNCTOR(VolumeScatterFunctor, VolumeScatter)
