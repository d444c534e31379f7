// The dot products of RAFT's lookup and their adjoints, with vectors across channels.
#include "cc/common/cpu/dots.h"
#include "cc/ops/lookup/blend.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

double PixelCycles(const LookupParams& p) { return 1.0 * p.side() * p.side() * (2 + p.channels / 8.0); }

// The part of one pixel's wide window that lies in `b`.
struct Window {
  Window(const LookupParams& params, const Origin* origins, int64_t pixel)
      : p(params),
        index(pixel),
        origin(origins[pixel]),
        rows(Overlap(origin.y, p.side(), p.target[0])),
        columns(Overlap(origin.x, p.side(), p.target[1])),
        item(pixel / p.pixels()) {}

  // Where row y of that part starts, in the wide windows and in `b`.
  int64_t Wide(int y) const { return (index * p.side() + y) * p.side() + columns.begin; }
  int64_t Target(int y) const {
    return ((item * p.target[0] + origin.y + y) * p.target[1] + origin.x + columns.begin) * p.channels;
  }

  const LookupParams& p;
  int64_t index;
  Origin origin;
  Range rows, columns;
  int64_t item;
};

template <class T>
void RunDot(const Device& device, const LookupParams& p, const Origin* origins, const T* a, const T* b,
            Acc<T>* wide) {
  ParallelFor(device, p.batch * p.pixels(), PixelCycles(p), [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) {
      const Window window(p, origins, i);
      for (int y = window.rows.begin; y < window.rows.end; ++y) {
        DotRows<5>(p.channels, a + i * p.channels, b + window.Target(y), p.channels, window.columns.size(), 1,
                   wide + window.Wide(y));
      }
    }
  });
}

template <class T>
void RunGather(const Device& device, const LookupParams& p, const Origin* origins, const Acc<T>* wide,
               const T* b, T* a) {
  ParallelFor(device, p.batch * p.pixels(), PixelCycles(p), [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) {
      const Window window(p, origins, i);
      WeightedSum(p.channels, a + i * p.channels, 1, [&](const auto& add) WARP_LAMBDA {
        for (int y = window.rows.begin; y < window.rows.end; ++y) {
          const Acc<T>* weights = wide + window.Wide(y);
          const T* row = b + window.Target(y);
          for (int64_t k = 0; k < window.columns.size(); ++k) add(weights[k], row + k * p.channels);
        }
      });
    }
  });
}

template <class T>
void RunScatter(const Device& device, const LookupParams& p, const Origin* origins, const Acc<T>* wide,
                const T* a, T* b, Scratch& scratch) {
  const int64_t row_size = int64_t{p.target[1]} * p.channels;
  Acc<T>* sums = TakeSums<T>(scratch, b, p.batch * p.target[0] * row_size);
  if (scratch.measuring()) return;
  const double cycles = p.pixels() * PixelCycles(p);
  const Bands bands(device, p.batch, p.target[0], cycles * p.batch);
  ParallelFor(
      device, p.batch * bands.per_item, cycles / bands.per_item, [&](int64_t begin, int64_t end, int) {
        for (int64_t task = begin; task < end; ++task) {
          const int64_t item = task / bands.per_item;
          const int top = static_cast<int>(bands.Begin(task % bands.per_item)),
                    bottom = static_cast<int>(bands.Begin(task % bands.per_item + 1));
          const int64_t start = (item * p.target[0] + top) * row_size, length = (bottom - top) * row_size;
          std::fill_n(sums + start, length, 0);
          for (int64_t i = item * p.pixels(); i < (item + 1) * p.pixels(); ++i) {
            const Window window(p, origins, i);
            const Range rows = Overlap(window.origin.y - top, p.side(), bottom - top);
            for (int y = rows.begin; y < rows.end; ++y) {
              const Acc<T>* weights = wide + window.Wide(y);
              Acc<T>* row = sums + window.Target(y);
              for (int64_t k = 0; k < window.columns.size(); ++k) {
                // As on the GPU, a non-finite feature does not reach a pixel where it has no weight.
                if (weights[k] != 0)
                  AddScaled(p.channels, weights[k], a + i * p.channels, row + k * p.channels);
              }
            }
          }
          if constexpr (!std::is_floating_point_v<T>) Copy(length, sums + start, b + start);
        }
      });
}

}  // namespace

Status LookupDot(const Device& device, const LookupParams& p, const LookupDotTensors& t, Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) -> Status {
    using T = decltype(zero);
    const WideWindows<T> windows(p, scratch);
    if (scratch.measuring()) return {};
    WARP_RETURN_IF_ERROR(windows.Locate(device, t.coords));
    RunDot(device, p, windows.origins, static_cast<const T*>(t.a), static_cast<const T*>(t.b), windows.wide);
    return windows.Blend(device, static_cast<T*>(t.volume));
  });
}

Status LookupGather(const Device& device, const LookupParams& p, const LookupSumTensors& t,
                    Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) -> Status {
    using T = decltype(zero);
    const WideWindows<T> windows(p, scratch);
    if (scratch.measuring()) return {};
    WARP_RETURN_IF_ERROR(windows.Spread(device, t));
    RunGather(device, p, windows.origins, windows.wide, static_cast<const T*>(t.features),
              static_cast<T*>(t.sums));
    return {};
  });
}

Status LookupScatter(const Device& device, const LookupParams& p, const LookupSumTensors& t,
                     Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) -> Status {
    using T = decltype(zero);
    const WideWindows<T> windows(p, scratch);
    if (!scratch.measuring()) WARP_RETURN_IF_ERROR(windows.Spread(device, t));
    RunScatter(device, p, windows.origins, windows.wide, static_cast<const T*>(t.features),
               static_cast<T*>(t.sums), scratch);
    return {};
  });
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(LookupDotFunctor, LookupDot)
WARP_CPU_FUNCTOR(LookupGatherFunctor, LookupGather)
WARP_CPU_FUNCTOR(LookupScatterFunctor, LookupScatter)
