// RAFT's lookup on the CPU: the dot products on each wide window, and their two adjoints. Vectors run across
// the channels. In the adjoint for `b`, each task owns a band of rows, so that none races with another.
#include <atomic>

#include "cc/common/cpu/dots.h"
#include "cc/common/crowds/crowds.h"
#include "cc/ops/lookup/merge.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

double PixelCycles(const LookupParams& p) { return 1.0 * p.side() * p.side() * (2 + p.channels / 8.0); }

// The part of one wide window that lies in its level of `b`.
struct Window {
  Window(const LookupParams& params, const Frame* frames, int64_t pixel, int level)
      : p(params),
        target(p.target[level]),
        index(pixel * p.levels + level),
        frame(frames[index]),
        rows(Overlap(frame.y, frame.height, target[0])),
        columns(Overlap(frame.x, frame.width, target[1])),
        item(pixel / p.pixels()) {}

  // Where row y of that part starts, in the wide windows and in the level.
  int64_t Wide(int y) const { return (index * p.pitch() + y) * p.pitch() + columns.begin; }
  int64_t Target(int y) const {
    return ((item * target[0] + frame.y + y) * target[1] + frame.x + columns.begin) * p.channels;
  }

  const LookupParams& p;
  const int* target;
  int64_t index;
  Frame frame;
  Range rows, columns;
  int64_t item;
};

// Runs a blend on every window.
template <class Step>
Status ForEachWindow(const Device& device, const LookupParams& p, const Step& step) {
  return ForEachRow(device, p.windows(), p.side() * p.side() / 4 + 1, step);
}

template <class T>
void RunDot(const Device& device, const LookupParams& p, const WideWindows<T>& windows, const T* a,
            const Pyramid<const T>& b) {
  ParallelFor(device, p.batch * p.pixels(), p.levels * PixelCycles(p), [&](int64_t begin, int64_t end, int) {
    for (int level = 0; level < p.levels; ++level) {
      for (int64_t i = begin; i < end; ++i) {
        const Window window(p, windows.frames, i, level);
        for (int y = window.rows.begin; y < window.rows.end; ++y)
          DotRows<5>(p.channels, a + i * p.channels, b.at[level] + window.Target(y), p.channels,
                     window.columns.size(), 1, windows.wide + window.Wide(y));
      }
    }
  });
}

// Fills the wide windows for one round, and returns whether another must follow.
template <class T>
bool RunMerge(const Device& device, const MergeWindows<T>& merge, const WideWindows<T>& windows) {
  const LookupParams& p = merge.p;
  std::atomic<bool> more = false;
  ParallelFor(
      device, windows.count, 4.0 * p.lookups * p.side() * p.side(), [&](int64_t begin, int64_t end, int) {
        bool left = false;
        for (int64_t i = begin; i < end; ++i) {
          Placed<Acc<T>> window(p, i);
          const auto run = merge.Find(window);
          const typename MergeWindows<T>::Sums sums{windows.wide + i * p.pitch() * p.pitch(), p.pitch(), 1};
          windows.frames[i] = run.frame;
          merge.Clear(run, sums, 0, 1);
          for (int k = run.begin; k < run.end; ++k) merge.Add(run, k, window, sums, 0, 1);
          left |= run.end < p.lookups;
        }
        if (left) more = true;
      });
  return more;
}

// If it `adds`, `a` holds the sums of earlier rounds.
template <class T>
void RunGather(const Device& device, const LookupParams& p, const WideWindows<T>& windows,
               const Pyramid<const T>& b, bool adds, T* a) {
  ParallelFor(device, p.batch * p.pixels(), p.levels * PixelCycles(p), [&](int64_t begin, int64_t end, int) {
    std::vector<T> earlier;
    for (int64_t i = begin; i < end; ++i) {
      if (adds) earlier.assign(a + i * p.channels, a + (i + 1) * p.channels);
      WeightedSum(p.channels, a + i * p.channels, 1, [&](const auto& add) WARP_LAMBDA {
        if (adds) add(1, earlier.data());
        for (int level = 0; level < p.levels; ++level) {
          const Window window(p, windows.frames, i, level);
          for (int y = window.rows.begin; y < window.rows.end; ++y) {
            const Acc<T>* weights = windows.wide + window.Wide(y);
            const T* row = b.at[level] + window.Target(y);
            for (int64_t k = 0; k < window.columns.size(); ++k) {
              if (!IsUnpaired(weights[k])) add(weights[k], row + k * p.channels);
            }
          }
        }
      });
    }
  });
}

template <class T>
void RunScatter(const Device& device, const LookupParams& p, const WideWindows<T>& windows, int level,
                const T* a, bool adds, Acc<T>* sums, T* b) {
  const int64_t height = p.target[level][0], row_size = int64_t{p.target[level][1]} * p.channels;
  if (height * row_size == 0) return;
  const double cycles = p.pixels() * PixelCycles(p);
  const Bands bands(device, p.batch, height, cycles * p.batch);
  const auto sum_band = [&](int64_t item, int top, int bottom) {
    const int64_t start = (item * height + top) * row_size, length = (bottom - top) * row_size;
    if (!adds) std::fill_n(sums + start, length, 0);
    Drains<Acc<T>> drains(sums, Strides::Of(0, p.channels, false), p.channels, start / p.channels,
                          (start + length) / p.channels);
    for (int64_t i = item * p.pixels(); i < (item + 1) * p.pixels(); ++i) {
      const Window window(p, windows.frames, i, level);
      const Range rows = Overlap(window.frame.y - top, window.frame.height, bottom - top);
      const bool picked = IsPicked(i);
      for (int y = rows.begin; y < rows.end; ++y) {
        const Acc<T>* weights = windows.wide + window.Wide(y);
        Acc<T>* row = sums + window.Target(y);
        for (int64_t k = 0; k < window.columns.size(); ++k) {
          // As on the GPU, a non-finite feature does not reach a pixel where it has no weight.
          if (weights[k] != 0) AddScaled(p.channels, weights[k], a + i * p.channels, row + k * p.channels);
        }
        for (int k = 0; picked && k < window.columns.size(); ++k)
          drains.Pick(window.Target(y) / p.channels + k);
      }
    }
    drains.Finish();
    if constexpr (!std::is_floating_point_v<T>) Copy(length, sums + start, b + start);
  };
  ParallelFor(device, p.batch * bands.per_item, cycles / bands.per_item,
              [&](int64_t begin, int64_t end, int) {
                for (int64_t task = begin; task < end; ++task) {
                  const int64_t band = task % bands.per_item;
                  sum_band(task / bands.per_item, static_cast<int>(bands.Begin(band)),
                           static_cast<int>(bands.Begin(band + 1)));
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
    RunDot(device, p, windows, static_cast<const T*>(t.a), Pyramid<const T>(t.b));
    return ForEachWindow(device, p, windows.BlendInto(t.coords, t.volume));
  });
}

Status LookupRead(const Device& device, const LookupParams& p, const LookupReadTensors& t, Scratch& scratch) {
  if (scratch.measuring()) return {};
  return DispatchFloat(
      p.dtype, [&](auto zero) { return ForEachWindow(device, p, BlendStored<decltype(zero)>(p, t)); });
}

Status LookupGrad(const Device& device, const LookupParams& p, const LookupGradTensors& t, Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) -> Status {
    using T = decltype(zero);
    const WideWindows<T> windows(p, scratch);
    const Pyramid<T> b(t.to_b);
    Acc<T>* sums[kMaxLookupLevels];
    for (int level = 0; level < p.levels && p.to_b; ++level)
      sums[level] = TakeSums<T>(scratch, b.at[level], p.batch * p.target_pixels(level) * p.channels);
    MergeWindows<T> merge(p, t);
    for (bool more = !scratch.measuring(); more; ++merge.round) {
      more = RunMerge(device, merge, windows);
      const bool adds = merge.round > 0;
      if (p.to_a) RunGather(device, p, windows, Pyramid<const T>(t.b), adds, static_cast<T*>(t.to_a));
      for (int level = 0; level < p.levels && p.to_b; ++level)
        RunScatter(device, p, windows, level, static_cast<const T*>(t.a), adds, sums[level], b.at[level]);
    }
    return {};
  });
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(LookupDotFunctor, LookupDot)
WARP_CPU_FUNCTOR(LookupReadFunctor, LookupRead)
WARP_CPU_FUNCTOR(LookupGradFunctor, LookupGrad)
