// WindowDot. Vectors run across the channels of a group if those are adjacent, and many for the window.
// Otherwise rows are copied into planes, and vectors run along them.
#include "cc/common/cpu/dots.h"
#include "cc/ops/correlation/cpu/patches.h"
#include "cc/ops/correlation/cpu/window_planes.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// Columns of one residue that see the same displacements, from x on.
template <class T>
void DotColumns(const WindowParams& p, int64_t item, int y, int x, int columns, Range inside, const T* a,
                const T* b, T* volume) {
  const int64_t pixel = int64_t{y} * p.x.size + x, channels = p.features.pixel,
                step = p.x.dilation * channels, pitch = p.x.dilation * p.volume.pixel;
  const auto scale = static_cast<Acc<T>>(p.scale);
  const int64_t out_step = p.volume.channel;  // Addons' op writes planes from interleaved features.
  const Range rows = p.y.Inside(y);
  T* out = volume + item * p.volume.item + pixel * p.volume.pixel;
  if (inside.size() < p.x.count || rows.size() < p.y.count) {
    for (int i = 0; i < columns; ++i) {
      for (int c = 0; c < p.groups * p.window(); ++c) out[i * pitch + c * out_step] = T{};
    }
  }
  for (int g = 0; g < p.groups && inside.size() > 0; ++g) {
    const int64_t here = item * p.features.item + pixel * channels + g * p.group_channels;
    for (int iy = rows.begin; iy < rows.end; ++iy) {
      const int64_t there = here + (int64_t{p.y.Shift(iy)} * p.x.size + p.x.Shift(inside.begin)) * channels;
      T* const to = out + ((g * p.y.count + iy) * p.x.count + inside.begin) * out_step;
      DotRows(p.group_channels, a + here, b + there, step, inside.size(), scale, to, out_step, columns,
              pitch);
    }
  }
}

// Columns go a few at a time, so that their part of the volume stays in the first cache while it is filled.
template <class T>
void DotPixelRow(const WindowParams& p, int64_t item, int y, const T* a, const T* b, T* volume) {
  const int dilation = p.x.dilation;
  for (int phase = 0; phase < Min(dilation, p.x.size); ++phase) {
    for (int x = phase, columns; x < p.x.size; x += columns * dilation) {
      const Range inside = p.x.Inside(x);
      const int room = p.x.size - Max(p.x.Shift(p.x.count - 1), 0) - x;
      columns = inside.size() < p.x.count ? 1 : Min((room + dilation - 1) / dilation, kDotColumns);
      DotColumns(p, item, y, x, columns, inside, a, b, volume);
    }
  }
}

template <class T>
void DotAlongRows(const Device& device, const WindowParams& p, const T* a, const T* b, T* volume,
                  Scratch& scratch) {
  const int64_t strips = CeilDiv(p.x.size, kStrip), residues = Min(p.y.dilation, p.y.size),
                height = CeilDiv(p.y.size, int64_t{kTileRows} * p.y.dilation),
                tasks = p.batch * strips * residues * height;
  const double cycles = kTileRows * Min(p.x.size, kStrip) * WindowCycles(p) / 2;
  const Device crew{static_cast<int>(Min<int64_t>(UsefulWorkers(device, cycles * tasks), tasks)),
                    device.schedule};
  const Planes<T> all(p, crew.workers, scratch);
  if (scratch.measuring()) return;
  // A range of tasks begins by copying a whole window of rows, so there are few.
  const int64_t ranges = Min<int64_t>(tasks, 2 * crew.workers);
  ParallelFor(crew, ranges, cycles * tasks / ranges, [&](int64_t first, int64_t stop, int worker) {
    const int64_t begin = first * tasks / ranges, end = stop * tasks / ranges;
    const Planes<T> planes = all.OfWorker(worker);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task / height, strip = column / residues, item = strip / strips;
      const int64_t y = task % height * kTileRows * p.y.dilation + column % residues;
      const int x = static_cast<int>(strip % strips * kStrip);
      if (y >= p.y.size) continue;
      planes.Dot(static_cast<int>(y), {x, Min(x + kStrip, p.x.size)}, task > begin && task % height > 0,
                 a + item * p.features.item, b + item * p.features.item, volume + item * p.volume.item);
    }
  });
}

enum class Method { kAcrossChannels, kAlongRows };

// A wide window repays the copy into planes, and many channels repay the sum across lanes. Channels that do
// not fill whole vectors are slower to run across. The planes of very many would not stay in the caches.
Method Choose(const Device& device, const WindowParams& p, int lanes) {
  const int vectors = p.y.count > 1 ? Clamp(p.window() / 12 + 1, 2, 17) : 2;
  const bool many = p.group_channels >= (p.group_channels % lanes ? 2 : 1) * vectors * lanes;
  return FirstOf<Method>(
      device, {{Method::kAcrossChannels, "correlation on the CPU: across channels", !p.channels_first, many},
               {Method::kAlongRows, "correlation on the CPU: along rows"}});
}

Status DenseDot(const Device& device, const WindowParams& p, const WindowDotTensors& t, Scratch& scratch) {
  DispatchFloat(p.dtype, [&](auto zero) {
    using T = decltype(zero);
    const T *first = static_cast<const T*>(t.a), *second = static_cast<const T*>(t.b);
    if (Choose(device, p, kLanes<Acc<T>>) == Method::kAlongRows)
      return DotAlongRows(device, p, first, second, static_cast<T*>(t.volume), scratch);
    if (scratch.measuring()) return;
    ForEachImageRow(device, p, [&](int64_t item, int y) {
      DotPixelRow(p, item, y, first, second, static_cast<T*>(t.volume));
    });
  });
  return {};
}

}  // namespace

Status WindowDot(const Device& device, const CorrelationParams& p, const WindowDotTensors& t,
                 Scratch& scratch) {
  return DotThenPatches(device, p, t, scratch, DenseDot, SumPatches);
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(WindowDotFunctor, WindowDot)
