// A group of lanes takes a point of a crop, and runs across its channels: four at a time where they are
// aligned floats, and otherwise one. For the images' gradient, each pixel lists the points that reach it in
// a bin, and sums those. What overflows a bin, and everything where there are no bins, is added atomically.
#include <optional>

#include "cc/common/cuda/sums.cuh"
#include "cc/common/rounding/long_sums.cuh"
#include "cc/stock/crop.h"

namespace warp_ops::cuda {
namespace {

enum class Method { kBins, kVectors, kElements };

// The chunks of channels that a lane takes, which share the work of placing their point.
constexpr int kLaneChunks = 4;

// Listing a point costs as much as adding this many channels atomically.
constexpr int kChannelsForBins = 32;

// A bin has room for this many times a pixel's mean number of terms, as boxes crowd, and for this many at
// most.
constexpr int kBinRoom = 4, kLongestBin = 64;

// A point of a crop, and the offsets of its four pixels.
struct CropPoint {
  CropTaps down, across;
  int64_t corner[2][2];
  bool valid;

  WARP_DEVICE bool inside() const { return down.inside() && across.inside(); }

  // Whether the gradient reaches pixel i of the four, and with what weight.
  WARP_DEVICE bool Reaches(int i) const {
    return inside() && (i / 2 == 0 || down.fraction != 0) && (i % 2 == 0 || across.fraction != 0);
  }
  WARP_DEVICE float Weight(int i) const {
    return (i / 2 ? down.fraction : 1 - down.fraction) * (i % 2 ? across.fraction : 1 - across.fraction);
  }
};

struct CropPoints {
  CropParams p;
  Input boxes, indices;
  Divider height, width;

  CropPoints(const CropParams& params, Input all_boxes, Input all_indices)
      : p(params), boxes(all_boxes), indices(all_indices), height(p.crop[0]), width(p.crop[1]) {}

  int64_t count() const { return p.boxes * p.crop[0] * p.crop[1]; }

  WARP_DEVICE CropPoint Find(int64_t point, bool divides_first = false) const {
    const int x = static_cast<int>(width.Split(point)), y = static_cast<int>(height.Split(point));
    const CropBox box(p, boxes, indices, point, divides_first);
    CropPoint found{box.Taps(0, y), box.Taps(1, x), {}, box.valid};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      found.corner[i / 2][i % 2] = box.item * p.image_size() +
                                   (i / 2 ? found.down.high : found.down.low) * p.row_size() +
                                   (i % 2 ? found.across.high : found.across.low) * p.channels;
    }
    return found;
  }
};

// Reads N channels of a point's pixels. T is void for a type that is known only at run time.
template <class T, int N>
WARP_DEVICE void ReadCorners(Element type, Input images, const CropPoint& point, int64_t c,
                             CropCorners (&corners)[N]) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int64_t at = point.corner[i / 2][i % 2] + c;
    float values[N];
    if constexpr (std::is_void_v<T>) {
      values[0] = ReadElement<float>(type, images, at);
    } else {
      Load(static_cast<const T*>(images) + at, values);
    }
#pragma unroll
    for (int k = 0; k < N; ++k) corners[k].at[i / 2][i % 2] = values[k];
  }
}

template <class T, int N>
struct ReadPoint {
  CropPoints points;
  Input images;
  float* crops;

  WARP_DEVICE void operator()(int64_t index, int lane, int lanes) const {
    const CropParams& p = points.p;
    const CropPoint point = points.Find(index);
#pragma unroll 2
    for (int c = lane * N; c < p.channels; c += lanes * N) {
      CropCorners corners[N] = {};
      if (point.inside()) ReadCorners<T>(p.type, images, point, c, corners);
      float values[N];
#pragma unroll
      for (int k = 0; k < N; ++k) {
        values[k] = !point.inside() ? (point.valid ? p.beyond : NAN)
                    : p.nearest     ? corners[k].at[0][0]
                                    : corners[k].Mix(point.down.fraction, point.across.fraction);
      }
      Store<Reuse::kNever>(crops + index * p.channels + c, values);
    }
  }
};

struct Bins {
  struct alignas(8) Term {
    int point;
    float weight;
  };
  int capacity;
  int* counts;
  Term* terms;    // [pixel][capacity]
  uint8_t* left;  // For each point, a bit for each of its pixels whose bin was full.

  Bins(const CropPoints& points, int64_t pixels, Scratch& scratch)
      : capacity(
            static_cast<int>(Clamp<int64_t>(4 * CeilDiv(kBinRoom * points.count(), pixels), 8, kLongestBin))),
        counts(scratch.Take<int>(pixels)),
        terms(scratch.Take<Term>(pixels * capacity)),
        left(scratch.Take<uint8_t>(points.count())) {}
};

// `points` must have one channel, so that their offsets are pixels.
struct ListPoint {
  CropPoints points;
  Bins bins;

  WARP_DEVICE void operator()(int64_t index) const {
    const CropPoint point = points.Find(index);
    int slot[4], left = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i)
      slot[i] = point.Reaches(i) ? atomicAdd(bins.counts + point.corner[i / 2][i % 2], 1) : -1;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      left |= (slot[i] >= bins.capacity) << i;
      if (slot[i] >= 0 && slot[i] < bins.capacity)
        bins.terms[point.corner[i / 2][i % 2] * bins.capacity + slot[i]] = {static_cast<int>(index),
                                                                            point.Weight(i)};
    }
    bins.left[index] = left;
  }
};

// A lane has four terms of two chunks in flight.
struct SumBin {
  Bins bins;
  int channels;
  const float* crops;
  float* sums;

  WARP_DEVICE void operator()(int64_t pixel, int lane, int lanes) const {
    const int count = Min(__ldg(bins.counts + pixel), bins.capacity);
    for (int start = 4 * lane; start < channels; start += 8 * lanes) {
      float total[2][4] = {};
      for (int first = 0; first < count; first += 4) {
        Bins::Term terms[4] = {};
        float values[4][2][4] = {};
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (first + i < count) terms[i] = LoadPack<1>(bins.terms + pixel * bins.capacity + first + i).at[0];
        }
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          const int c = start + i % 2 * 4 * lanes;
          if (first + i / 2 < count && c < channels)
            Load(crops + int64_t{terms[i / 2].point} * channels + c, values[i / 2][i % 2]);
        }
#pragma unroll
        for (int i = 0; i < 8; ++i) AddScaled(terms[i / 2].weight, values[i / 2][i % 2], total[i % 2]);
      }
      Store<Reuse::kNever>(sums + pixel * channels + start, total[0]);
      if (start + 4 * lanes < channels)
        Store<Reuse::kNever>(sums + pixel * channels + start + 4 * lanes, total[1]);
    }
  }
};

template <class A, int N>
struct SpreadPoint {
  CropPoints points;
  const float* crops;
  Sums<A> sums;
  Pass pass;
  const uint8_t* left = nullptr;  // As in Bins, or null if every term is left.

  WARP_DEVICE void operator()(int64_t index, int lane, int lanes) const {
    const int wanted = left ? left[index] : 15;
    if (wanted == 0) return;
    const CropPoint point = points.Find(index);
    if (!point.inside()) return;
    for (int c = lane * N; c < points.p.channels; c += lanes * N) {
      float values[N];
      Load(crops + index * points.p.channels + c, values);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (!point.Reaches(i) || !(wanted >> i & 1)) continue;
        float terms[N] = {};
        AddScaled(point.Weight(i), values, terms);
        if constexpr (N == 4) {
          AtomicAddFour(sums.floats + point.corner[i / 2][i % 2] + c, terms);
        } else {
          sums.Add(pass, point.corner[i / 2][i % 2] + c, terms[0]);
        }
      }
    }
  }
};

// The sums, over one row of a crop, of what its points add to each of the box's four numbers.
struct RowSlopes {
  CropPoints points;
  Input images;
  const float* crops;
  int log_channel_lanes;
  double* totals;

  WARP_DEVICE void operator()(int64_t row, int lane, int lanes) const {
    const CropParams& p = points.p;
    const int channel_lanes = 1 << log_channel_lanes;
    double ends[4] = {};
    for (int x = lane >> log_channel_lanes; x < p.crop[1]; x += lanes >> log_channel_lanes) {
      const int64_t index = row * p.crop[1] + x;
      const CropPoint point = points.Find(index, true);
      float down = point.valid ? 0 : NAN, across = down;
      for (int c = lane % channel_lanes; c < p.channels && point.inside(); c += channel_lanes) {
        CropCorners corners[1];
        ReadCorners<void>(p.type, images, point, c, corners);
        const float upstream = Load(crops + index * p.channels + c);
        down += upstream * corners[0].SlopeDown(point.across.fraction);
        across += upstream * corners[0].SlopeAcross(point.down.fraction);
      }
      AddToEnds(p, 0, static_cast<int>(row % p.crop[0]), down, ends);
      AddToEnds(p, 1, x, across, ends);
    }
    SumFour(kAllLanes, 5, ends, [&](int i, double sum) { totals[4 * row + i] = sum; });
  }
};

struct BoxSlopes {
  const double* totals;
  int rows;
  float* to_boxes;

  WARP_DEVICE double Part(int64_t result, int lane, int lanes) const {
    double sum = 0;
    for (int y = lane; y < rows; y += lanes) sum += totals[4 * (result / 4 * rows + y) + result % 4];
    return sum;
  }

  WARP_DEVICE void Finish(int64_t result, double sum) const { to_boxes[result] = static_cast<float>(sum); }
};

// It depends on no pointer, as the bins take scratch memory.
bool HasBins(const Device& device, const CropParams& p) {
  return !device.deterministic && p.type.dtype != DType::kFloat64 && p.channels >= kChannelsForBins &&
         p.channels <= kMaxAxis && p.boxes * p.crop[0] * p.crop[1] <= INT32_MAX;
}

Method Choose(const Device& device, const CropParams& p, bool gradient, Input images, Input crops) {
  const bool vectors = (p.type.dtype == DType::kFloat16 || p.type.dtype == DType::kFloat32) &&
                       p.channels % 4 == 0 && Aligned(16, images, crops);
  if (!gradient)
    return FirstOf<Method>(
        device, {{Method::kVectors, "crop: vectors", vectors}, {Method::kElements, "crop: elements"}});
  const bool bins = HasBins(device, p) && vectors;
  return FirstOf<Method>(device,
                         {{Method::kBins, "crop gradient: bins", bins},
                          {Method::kVectors, "crop gradient: vectors", vectors && !device.deterministic},
                          {Method::kElements, "crop gradient: elements"}});
}

// Calls f(point, lane, lanes) for each point, with lanes that take N channels at a time.
template <int N, class F>
Status ForEachPoint(const Device& device, const CropPoints& points, const F& f) {
  const int64_t chunks = points.p.channels / N;
  return ForEachRow(device, points.count(), Max(CeilDiv(chunks, kLaneChunks), Min<int64_t>(chunks, 8)), f);
}

Status SpreadThroughBins(const Device& device, const CropPoints& points, const Bins& bins, const float* crops,
                         const Sums<float>& sums) {
  const CropParams& p = points.p;
  const int64_t pixels = p.batch * p.size[0] * p.size[1];
  ListPoint list{points, bins};
  list.points.p.channels = 1;
  WARP_RETURN_IF_ERROR(Zero(device, bins.counts, pixels * sizeof(int)));
  WARP_RETURN_IF_ERROR(ForEach(device, points.count(), list));
  WARP_RETURN_IF_ERROR(ForEachRow(device, pixels, CeilDiv(p.channels, 8),
                                  SumBin{bins, static_cast<int>(p.channels), crops, sums.floats}));
  return ForEachRow(device, points.count(), 8,
                    SpreadPoint<float, 4>{points, crops, sums, Pass::kFloat, bins.left});
}

}  // namespace

Status Crop(const Device& device, const CropParams& p, const CropTensors& t, Scratch& scratch) {
  if (scratch.measuring()) return {};
  const CropPoints points(p, t.boxes, t.indices);
  float* const crops = static_cast<float*>(t.crops);
  if (Choose(device, p, false, t.images, crops) == Method::kElements)
    return ForEachPoint<1>(device, points, ReadPoint<void, 1>{points, t.images, crops});
  if (p.type.dtype == DType::kFloat16)
    return ForEachPoint<4>(device, points, ReadPoint<Half, 4>{points, t.images, crops});
  return ForEachPoint<4>(device, points, ReadPoint<float, 4>{points, t.images, crops});
}

Status CropImageGrad(const Device& device, const CropParams& p, const CropImageGradTensors& t,
                     Scratch& scratch) {
  return DispatchFloat(p.type.dtype, [&](auto zero) -> Status {
    using T = decltype(zero);
    const CropPoints points(p, t.boxes, t.indices);
    const int64_t count = p.batch * p.image_size();
    T* const images = static_cast<T*>(t.images);
    const auto sums = TakeSums(device, images, count, points.count(), scratch);
    std::optional<Bins> bins;
    if (HasBins(device, p)) bins.emplace(points, count / p.channels, scratch);
    if (scratch.measuring()) return {};
    const float* const crops = static_cast<const float*>(t.crops);
    const Method method = Choose(device, p, true, sums.floats, crops);
    if constexpr (sizeof(T) < 8) {
      if (method == Method::kBins) {
        WARP_RETURN_IF_ERROR(SpreadThroughBins(device, points, *bins, crops, sums));
        return RoundSums(device, sums, count, images);
      }
    }
    const auto spread = [&](Pass pass) {
      if constexpr (sizeof(T) < 8) {
        if (method == Method::kVectors)
          return ForEachPoint<4>(device, points, SpreadPoint<float, 4>{points, crops, sums, pass});
      }
      return ForEachPoint<1>(device, points, SpreadPoint<Acc<T>, 1>{points, crops, sums, pass});
    };
    WARP_RETURN_IF_ERROR(ClearSums(device, sums, count));
    if (sums.exact()) WARP_RETURN_IF_ERROR(spread(Pass::kMeasure));
    WARP_RETURN_IF_ERROR(spread(sums.exact() ? Pass::kFixed : Pass::kFloat));
    return RoundSums(device, sums, count, images);
  });
}

Status CropBoxGrad(const Device& device, const CropParams& p, const CropBoxGradTensors& t, Scratch& scratch) {
  double* const totals = scratch.Take<double>(4 * p.boxes * p.crop[0]);
  if (scratch.measuring()) return {};
  WARP_RETURN_IF_ERROR(ForEachRow(device, p.boxes * p.crop[0], 32,
                                  RowSlopes{{p, t.boxes, t.indices},
                                            t.images,
                                            static_cast<const float*>(t.crops),
                                            Min(CeilLog2(CeilDiv(p.channels, kLaneChunks)), 5),
                                            totals}));
  return LongSums(device, 4 * p.boxes, 32, p.crop[0], 4,
                  BoxSlopes{totals, p.crop[0], static_cast<float*>(t.to_boxes)});
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(CropFunctor, Crop)
WARP_GPU_FUNCTOR(CropImageGradFunctor, CropImageGrad)
WARP_GPU_FUNCTOR(CropBoxGradFunctor, CropBoxGrad)
