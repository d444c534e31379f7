// The steps of a projection, which both devices share.
#ifndef CC_OPS_PROJECTION_STEPS_H_
#define CC_OPS_PROJECTION_STEPS_H_

#include "cc/ops/projection/projection.h"
#include "cc/ops/projection/tuning.h"

namespace warp_ops {

// Converts a float32 fill to the images' type as TensorFlow does: an integer is truncated, and wraps around.
struct ConvertFill {
  Element type;
  const float* fill;
  void* converted;

  WARP_INLINE void operator()(int64_t) const {
    WithElement(type, [&](auto zero) {
      using T = decltype(zero);
      if constexpr (std::is_integral_v<T>) {
        using Whole = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;
        constexpr Whole kLowest = std::numeric_limits<Whole>::min();
        const bool fits = fabsf(*fill) < -static_cast<float>(kLowest);
        *static_cast<T*>(converted) = static_cast<T>(fits ? static_cast<Whole>(*fill) : kLowest);
      } else {
        *static_cast<T*>(converted) = Narrow<T>(*fill);
      }
    });
  }
};

// Writes NaN into a row of the result where linear weights would give it and Sample does not: at a position
// that is not finite and, in TensorFlow's op, where a fill that is not finite has a weight of zero. A row
// with an ordinary transform and fill returns at once.
struct MarkUndefined {
  ProjectParams p;
  const float *transforms, *positions;
  Input fill;
  Output values;

  WARP_INLINE void operator()(int64_t row, int lane, int lanes) const {
    const SampleParams& s = p.sample;
    const int64_t placed = s.shared_coords ? row % p.height : row;
    const float* const flat = transforms + placed / p.height * kFlatEntries;
    const bool wild_fill = p.stock && fill && !IsFinite(ReadElement<float>(ImageType(s), fill, 0));
    bool tame = !wild_fill;
    for (int i = 0; i < kFlatEntries; ++i) tame &= fabsf(flat[i]) < 1e18f;
    for (int x = lane; x < p.width && !tame; x += lanes) {
      const float* const at = positions + 2 * (placed * p.width + x);
      if (IsFinite(at[0]) && IsFinite(at[1]) && !(wild_fill && WeighsFillByZero(at))) continue;
      for (int64_t c = 0; c < s.channels; ++c)
        WriteElement(ImageType(s), values, (row * p.width + x) * s.channels + c, static_cast<float>(NAN));
    }
  }

  WARP_INLINE bool WeighsFillByZero(const float* at) const {
    bool whole[2], first_misses[2], second_misses[2];
    for (int k = 0; k < 2; ++k) {
      const float cell = floorf(at[k]), size = static_cast<float>(p.sample.size[1 - k]);
      whole[k] = cell == at[k];
      first_misses[k] = cell < 0 || cell >= size;
      second_misses[k] = cell + 1 < 0 || cell + 1 >= size;
    }
    if (second_misses[0] || second_misses[1]) return whole[0] || whole[1];
    return (whole[0] && first_misses[1]) || (whole[1] && first_misses[0]);
  }
};

// place(transforms, items, positions) writes the positions of that many images.
template <class Device, class Place>
Status ProjectInChunks(const Device& device, const ProjectParams& p, ProjectTensors t, int64_t chunk_points,
                       Scratch& scratch, const Place& place) {
  const SampleParams& s = p.sample;
  const int64_t chunk =
                    s.shared_coords ? s.batch : CeilDiv(s.batch, CeilDiv(s.batch * s.points, chunk_points)),
                numbers = (s.shared_coords ? 1 : chunk) * s.points * 2, size = SizeOf(s.dtype);
  float* const positions = scratch.Take<float>(numbers);
  const DType wanted = p.nearest() ? AccType(s.dtype) : SumType(s.dtype);
  void* const wide = wanted == DType::kFloat32 ? nullptr : scratch.Take<double>(numbers);
  void* const fill = scratch.Take<double>(1);
  SampleParams part = s;
  part.batch = chunk;
  if (scratch.measuring()) return SampleFunctor<Device>()(device, part, {}, scratch);

  if (p.stock && t.fill && s.dtype != DType::kFloat32) {
    WARP_RETURN_IF_ERROR(
        ForEach(device, 1, ConvertFill{ImageType(s), static_cast<const float*>(t.fill), fill}));
    t.fill = fill;
  }
  const bool marks = IsFloat(s.dtype) && !p.nearest() && (p.stock || p.boundary != Boundary::kConstant);
  for (int64_t first = 0; first < s.batch; first += chunk) {
    part.batch = Min(chunk, s.batch - first);
    const int64_t items = s.shared_coords ? 1 : part.batch;
    const float* const transforms = static_cast<const float*>(t.transforms) + first * kFlatEntries;
    const SampleTensors tensors{static_cast<const char*>(t.images) + first * s.pixels * s.channels * size,
                                wide ? wide : positions, t.fill,
                                static_cast<char*>(t.values) + first * s.points * s.channels * size};
    WARP_RETURN_IF_ERROR(place(transforms, items, positions));
    if (wide)
      WARP_RETURN_IF_ERROR(
          CastTensor(device, items * s.points * 2, DType::kFloat32, positions, wanted, wide));
    Scratch shared = scratch;  // The chunks take the same memory, one after the other.
    WARP_RETURN_IF_ERROR(SampleFunctor<Device>()(device, part, tensors, shared));
    if (!marks) continue;
    WARP_RETURN_IF_ERROR(ForEachRow(device, part.batch * p.height, kMarkingLanes,
                                    MarkUndefined{p, transforms, positions, t.fill, tensors.values}));
  }
  return {};
}

}  // namespace warp_ops

#endif  // CC_OPS_PROJECTION_STEPS_H_
