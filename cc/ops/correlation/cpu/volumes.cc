// The correlation of volumes, a row of voxels at a time, with vectors across the channels of a group.
#include "cc/common/cpu/dots.h"
#include "cc/ops/correlation/correlation.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// A voxel, and the displacements along each axis that keep its neighbours in the volume.
struct Voxel {
  int64_t index;
  Range z, y, x;
};

template <class F>
void ForEachVoxel(const Device& device, const VolumeParams& p, const F& f) {
  const double cycles = 1.0 * p.x.size * p.costs() * (2 + p.group_channels / 8.0);
  ParallelFor(device, p.batch * p.z.size * p.y.size, cycles, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) {
      const Range z = p.z.Inside(static_cast<int>(row / p.y.size % p.z.size)),
                  y = p.y.Inside(static_cast<int>(row % p.y.size));
      for (int x = 0; x < p.x.size; ++x) {
        const bool whole = x + p.x.Shift(0) >= 0 && x + p.x.Shift(p.x.count - 1) < p.x.size;
        f(Voxel{row * p.x.size + x, z, y, whole ? Range{0, p.x.count} : p.x.Inside(x)});
      }
    }
  });
}

// From a voxel to a neighbour, in elements.
WARP_INLINE int64_t ToNeighbour(const VolumeParams& p, int iz, int iy, int ix) {
  return p.Voxel(0, p.z.Shift(iz), p.y.Shift(iy), p.x.Shift(ix)) * p.channels();
}

template <class T>
void Dot(const Device& device, const VolumeParams& p, const T* a, const T* b, T* volume) {
  ForEachVoxel(device, p, [&](const Voxel& v) {
    T* const costs = volume + v.index * p.costs();
    if (v.z.size() * v.y.size() * v.x.size() < p.window()) std::fill_n(costs, p.costs(), T{});
    for (int g = 0; g < p.groups && v.x.size() > 0; ++g) {
      const int64_t here = v.index * p.channels() + int64_t{g} * p.group_channels;
      for (int iz = v.z.begin; iz < v.z.end; ++iz) {
        for (int iy = v.y.begin; iy < v.y.end; ++iy) {
          DotRows<3>(p.group_channels, a + here, b + here + ToNeighbour(p, iz, iy, v.x.begin),
                     p.x.dilation * p.channels(), v.x.size(), static_cast<Acc<T>>(p.scale),
                     costs + ((g * p.z.count + iz) * p.y.count + iy) * p.x.count + v.x.begin);
        }
      }
    }
  });
}

template <class T>
void SumAs(const Device& device, const VolumeSumParams& p, const T* volume, const T* features, T* sums) {
  ForEachVoxel(device, p, [&](const Voxel& v) {
    for (int g = 0; g < p.groups; ++g) {
      const int64_t here = v.index * p.channels() + int64_t{g} * p.group_channels,
                    weights = v.index * p.costs() + g * p.window() + p.origin;
      WeightedSum(p.group_channels, sums + here, static_cast<Acc<T>>(p.scale),
                  [&](const auto& add) WARP_LAMBDA {
                    for (int iz = v.z.begin; iz < v.z.end; ++iz) {
                      for (int iy = v.y.begin; iy < v.y.end; ++iy) {
                        int64_t weight = weights + iz * p.step_z + iy * p.step_y + v.x.begin * p.step_x,
                                there = here + ToNeighbour(p, iz, iy, v.x.begin);
                        for (int left = v.x.size(); left > 0;
                             --left, weight += p.step_x, there += p.x.dilation * p.channels())
                          add(Load<1>(volume + weight), features + there);
                      }
                    }
                  });
    }
  });
}

Status Sum(const Device& device, const VolumeSumParams& p, const WindowSumTensors& t) {
  DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    SumAs(device, p, static_cast<const T*>(t.volume), static_cast<const T*>(t.features),
          static_cast<T*>(t.sums));
  });
  return {};
}

}  // namespace

Status VolumeDot(const Device& device, const VolumeParams& p, const WindowDotTensors& t, Scratch& scratch) {
  if (scratch.measuring()) return {};
  DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    Dot(device, p, static_cast<const T*>(t.a), static_cast<const T*>(t.b), static_cast<T*>(t.volume));
  });
  return {};
}

Status VolumeGather(const Device& device, const VolumeParams& p, const WindowSumTensors& t,
                    Scratch& scratch) {
  return scratch.measuring() ? Status{} : Sum(device, VolumeSumParams::Gather(p), t);
}

Status VolumeScatter(const Device& device, const VolumeParams& p, const WindowSumTensors& t,
                     Scratch& scratch) {
  return scratch.measuring() ? Status{} : Sum(device, VolumeSumParams::Scatter(p), t);
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(VolumeDotFunctor, VolumeDot)
WARP_CPU_FUNCTOR(VolumeGatherFunctor, VolumeGather)
WARP_CPU_FUNCTOR(VolumeScatterFunctor, VolumeScatter)
