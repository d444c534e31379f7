// Crops a row at a time, from a list of its box's columns. The loops over channels are left to the compiler's
// vectors. In the images' gradient each task owns a band of rows, so it is the same on every run.
#include "cc/stock/crop.h"

#include "cc/common/cpu/runs.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

void ListColumns(const CropParams& p, const CropBox& box, CropTaps* columns) {
  for (int x = 0; x < p.crop[1]; ++x) columns[x] = box.Taps(1, x);
}

// The two rows that a row of points reads.
template <class T>
struct RowPair {
  const T *top, *bottom;

  RowPair(const CropParams& p, const void* images, const CropBox& box, CropTaps down)
      : top(static_cast<const T*>(images) + box.item * p.image_size() + down.low * p.row_size()),
        bottom(top + (down.high - down.low) * p.row_size()) {}

  WARP_INLINE CropCorners At(int64_t left, int64_t right) const {
    return {{{ToSum<float>(top[left]), ToSum<float>(top[right])},
             {ToSum<float>(bottom[left]), ToSum<float>(bottom[right])}}};
  }
};

// kChannels is the number of channels, or 0.
template <int kChannels, class T>
void CropRow(const CropParams& p, const RowPair<T> rows, float down, const CropTaps* columns,
             float* __restrict out) {
  const int64_t channels = kChannels ? kChannels : p.channels;
  const bool nearest = p.nearest;
  for (int x = 0, width = p.crop[1]; x < width; ++x, out += channels) {
    const CropTaps across = columns[x];
    const int64_t left = across.low * channels, right = across.high * channels;
    if (!across.inside()) {
      std::fill_n(out, channels, p.beyond);
    } else if (nearest) {
      for (int64_t c = 0; c < channels; ++c) out[c] = ToSum<float>(rows.top[left + c]);
    } else {
      for (int64_t c = 0; c < channels; ++c) out[c] = rows.At(left + c, right + c).Mix(down, across.fraction);
    }
  }
}

// Adds a row of a crop, times `weight`, to a row of sums.
template <int kChannels, class A>
void SpreadRow(const CropParams& p, const float* __restrict row, float weight, const CropTaps* columns,
               A* __restrict sums) {
  const int64_t channels = kChannels ? kChannels : p.channels;
  for (int x = 0, width = p.crop[1]; x < width; ++x, row += channels) {
    const CropTaps across = columns[x];
    const auto add = [&](int column, float share) WARP_LAMBDA {
      for (int64_t c = 0; c < channels; ++c) sums[column * channels + c] += share * row[c];
    };
    if (across.inside()) add(across.low, weight * (1 - across.fraction));
    if (across.high != across.low) add(across.high, weight * across.fraction);
  }
}

// Sums the rows [first, stop) of one image's gradient.
template <class A>
void SumBand(const CropParams& p, const CropImageGradTensors& t, int64_t item, int64_t first, int64_t stop,
             CropTaps* columns, A* sums) {
  const int64_t crop_row = p.crop[1] * p.channels;
  std::fill_n(sums + first * p.row_size(), (stop - first) * p.row_size(), A{0});
  for (int64_t index = 0; index < p.boxes; ++index) {
    if (static_cast<const int32_t*>(t.indices)[index] != item) continue;
    const CropBox box(p, t.boxes, t.indices, index);
    bool listed = false;
    for (int y = 0; y < p.crop[0]; ++y) {
      const auto add = [&](int row, float weight) {
        if (row < first || row >= stop) return;
        if (!std::exchange(listed, true)) ListColumns(p, box, columns);
        SpecializeInt<1, 3>(p.channels, [&](auto fixed) {
          SpreadRow<fixed>(p, static_cast<const float*>(t.crops) + (index * p.crop[0] + y) * crop_row, weight,
                           columns, sums + row * p.row_size());
        });
      };
      const CropTaps down = box.Taps(0, y);
      add(down.low, 1 - down.fraction);
      if (down.high != down.low) add(down.high, down.fraction);
    }
  }
}

template <class T>
void SumBox(const CropParams& p, const CropBoxGradTensors& t, int64_t index) {
  const CropBox box(p, t.boxes, t.indices, index, true);
  double ends[4] = {};
  for (int y = 0; y < p.crop[0]; ++y) {
    const CropTaps down = box.Taps(0, y);
    for (int x = 0; x < p.crop[1] && down.inside(); ++x) {
      const CropTaps across = box.Taps(1, x);
      if (!across.inside()) continue;
      const RowPair<T> rows(p, t.images, box, down);
      const float* upstream =
          static_cast<const float*>(t.crops) + ((index * p.crop[0] + y) * p.crop[1] + x) * p.channels;
      double slope_down = 0, slope_across = 0;
      for (int64_t c = 0; c < p.channels; ++c) {
        const CropCorners corners = rows.At(across.low * p.channels + c, across.high * p.channels + c);
        slope_down += upstream[c] * corners.SlopeDown(across.fraction);
        slope_across += upstream[c] * corners.SlopeAcross(down.fraction);
      }
      AddToEnds(p, 0, y, slope_down, ends);
      AddToEnds(p, 1, x, slope_across, ends);
    }
  }
  for (int i = 0; i < 4; ++i) static_cast<float*>(t.to_boxes)[4 * index + i] = box.valid ? ends[i] : NAN;
}

double RowCycles(const CropParams& p) { return p.crop[1] * (8.0 + p.channels); }

}  // namespace

Status Crop(const Device& device, const CropParams& p, const CropTensors& t, Scratch& scratch) {
  CropTaps* const lists = scratch.Take<CropTaps>(int64_t{device.workers} * p.crop[1]);
  if (scratch.measuring()) return {};
  const int64_t crop_row = p.crop[1] * p.channels;
  ParallelFor(device, p.boxes * p.crop[0], RowCycles(p), [&](int64_t begin, int64_t end, int worker) {
    CropTaps* const columns = lists + int64_t{worker} * p.crop[1];
    for (int64_t row = begin; row < end; ++row) {
      const CropBox box(p, t.boxes, t.indices, row / p.crop[0]);
      const int y = static_cast<int>(row % p.crop[0]);
      if (row == begin || y == 0) ListColumns(p, box, columns);
      const CropTaps down = box.Taps(0, y);
      float* const out = static_cast<float*>(t.crops) + row * crop_row;
      if (!down.inside()) {
        std::fill_n(out, crop_row, box.valid ? p.beyond : NAN);
        continue;
      }
      WithElement(p.type, [&](auto zero) {
        SpecializeInt<1, 3>(p.channels, [&](auto fixed) {
          CropRow<fixed>(p, RowPair<decltype(zero)>(p, t.images, box, down), down.fraction, columns, out);
        });
      });
    }
  });
  return {};
}

Status CropImageGrad(const Device& device, const CropParams& p, const CropImageGradTensors& t,
                     Scratch& scratch) {
  CropTaps* const lists = scratch.Take<CropTaps>(int64_t{device.workers} * p.crop[1]);
  const double cycles = 2.0 * p.boxes * p.crop[0] * RowCycles(p) + p.batch * p.image_size();
  const Bands bands(device, p.batch, p.size[0], cycles);
  DispatchFloat(p.type.dtype, [&](auto zero) {
    using T = decltype(zero);
    Acc<T>* const all_sums = TakeSums<T>(scratch, t.images, p.batch * p.image_size());
    if (scratch.measuring()) return;
    const int64_t tasks = p.batch * bands.per_item;
    ParallelFor(device, tasks, cycles / tasks, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t item = task / bands.per_item, first = bands.Begin(task % bands.per_item),
                      stop = bands.Begin(task % bands.per_item + 1),
                      start = item * p.image_size() + first * p.row_size();
        SumBand(p, t, item, first, stop, lists + int64_t{worker} * p.crop[1],
                all_sums + item * p.image_size());
        if constexpr (sizeof(T) == 2)
          Copy((stop - first) * p.row_size(), all_sums + start, static_cast<T*>(t.images) + start);
      }
    });
  });
  return {};
}

Status CropBoxGrad(const Device& device, const CropParams& p, const CropBoxGradTensors& t, Scratch& scratch) {
  if (scratch.measuring()) return {};
  ParallelFor(device, p.boxes, 4.0 * p.crop[0] * RowCycles(p), [&](int64_t begin, int64_t end, int) {
    for (int64_t index = begin; index < end; ++index)
      WithElement(p.type, [&](auto zero) { SumBox<decltype(zero)>(p, t, index); });
  });
  return {};
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(CropFunctor, Crop)
WARP_CPU_FUNCTOR(CropImageGradFunctor, CropImageGrad)
WARP_CPU_FUNCTOR(CropBoxGradFunctor, CropBoxGrad)
