// The positions of a projection, with vectors running along the rows of the result.
#include "cc/common/cpu/shuffles.h"
#include "cc/ops/projection/steps.h"

WARP_BEGIN_ISA
#include "cc/ops/projection/positions.h"

namespace warp_ops::cpu::WARP_ISA {
namespace {

constexpr int N = kLanes<float>;

struct VectorMath {
  using V = Vec<float, N>;

  WARP_INLINE static V Product(V a, float b) {
    V product = a * b;
#ifdef __aarch64__
    asm("" : "+w"(product));
#endif
    return InRegister(product);
  }

  // Floats from 2^23 on are whole.
  WARP_INLINE static V Trunc(V x) {
    const auto small = x * x < 0x1p46f;
    return small ? Convert<float, N>(Convert<int, N>(small ? x : V{})) : x;
  }

  WARP_INLINE static bool Any(Vec<int, N> condition) { return SignBits<N>(condition) != 0; }
};

void PlaceRow(const ProjectParams& p, const float* transform, int y, float* positions) {
  float flat[kFlatEntries];
  std::copy_n(transform, kFlatEntries, flat);
  for (int x = 0; x < p.width; x += N) {
    VectorMath::V at[2];
    Projector<VectorMath>::Place(p, flat, Convert<float, N>(Iota<N>() + x),
                                 VectorMath::V{} + static_cast<float>(y), at);
    Interleave<N>(at);
    StoreFirst<N>(positions + int64_t{2} * x, at, 2 * Min(p.width - x, N));
  }
}

}  // namespace

Status Project(const Device& device, const ProjectParams& p, const ProjectTensors& t, Scratch& scratch) {
  const auto place = [&](const float* transforms, int64_t items, float* positions) {
    ParallelFor(device, items * p.height, 20 + 4.0 * p.width, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row)
        PlaceRow(p, transforms + row / p.height * kFlatEntries, row % p.height,
                 positions + 2 * row * p.width);
    });
    return Status{};
  };
  return ProjectInChunks(device, p, t, kChunkPoints, scratch, place);
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(ProjectFunctor, Project)
