// The positions of a projection. A CUDA warp takes a stretch of one image's pixels.
#include "cc/common/cuda/launch.cuh"
#include "cc/common/rounding/product.h"
#include "cc/ops/projection/steps.h"

// It follows projection.h.
#include "cc/ops/projection/positions.h"

namespace warp_ops::cuda {
namespace {

constexpr int kStretch = 32 * kThreadPositions;

struct ScalarMath {
  using V = float;
  WARP_INLINE static float Product(float a, float b) { return RoundedProduct(a, b); }
  WARP_INLINE static float Trunc(float x) { return truncf(x); }
  WARP_INLINE static bool Any(bool condition) { return condition; }
};

struct PlaceStretch {
  ProjectParams p;
  Divider stretches, width;
  const float* transforms;
  float2* positions;

  WARP_DEVICE void operator()(int64_t thread) const {
    int64_t item = thread / 32;
    const int64_t first = stretches.Split(item) * kStretch + thread % 32;
    float flat[kFlatEntries];
#pragma unroll
    for (int i = 0; i < kFlatEntries; ++i) flat[i] = __ldg(transforms + item * kFlatEntries + i);
#pragma unroll
    for (int i = 0; i < kThreadPositions; ++i) {
      const int64_t point = first + 32 * i;
      if (point >= p.sample.points) return;
      int64_t y = point;
      const int x = static_cast<int>(width.Split(y));
      float at[2];
      Projector<ScalarMath>::Place(p, flat, x, static_cast<int>(y), at);
      positions[item * p.sample.points + point] = {at[0], at[1]};
    }
  }
};

}  // namespace

Status Project(const Device& device, const ProjectParams& p, const ProjectTensors& t, Scratch& scratch) {
  const int64_t stretches = CeilDiv(p.sample.points, kStretch);
  const auto place = [&](const float* transforms, int64_t items, float* positions) {
    return ForEach(device, items * stretches * 32,
                   PlaceStretch{p, Divider(stretches), Divider(p.width), transforms,
                                reinterpret_cast<float2*>(positions)});
  };
  return ProjectInChunks(device, p, t, kChunkPoints, scratch, place);
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(ProjectFunctor, Project)
