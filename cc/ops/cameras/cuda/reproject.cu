// A block takes a piece of an item's points. Each thread asks for all of its points before it works on any.
#include "cc/common/cuda/launch.cuh"
#include "cc/ops/cameras/cameras.h"

namespace warp_ops::cuda {
namespace {

constexpr int kPointsEach = kPointsInPiece / kThreads;

struct Pieces {
  ReprojectParams p;
  Divider pieces, depths, width;

  explicit Pieces(const ReprojectParams& given)
      : p(given), pieces(p.pieces()), depths(p.depths), width(p.width) {}

  WARP_DEVICE int64_t item() const {
    uint32_t index = blockIdx.x;
    pieces.Split(index);
    return index;
  }

  // Calls f(i, x, y, read(i)) for each of the thread's points, where i is counted through the batch.
  template <class A, class Read, class F>
  WARP_DEVICE void ForPoints(const Read& read, const F& f) const {
    const int64_t start = item() * p.points();
    const int64_t first = (blockIdx.x - item() * pieces.divisor()) * kPointsInPiece + threadIdx.x;
    decltype(read(0)) given[kPointsEach];
#pragma unroll
    for (int j = 0; j < kPointsEach; ++j) given[j] = read(start + Min(first + j * kThreads, p.points() - 1));
#pragma unroll
    for (int j = 0; j < kPointsEach; ++j) {
      int64_t y = first + j * kThreads;
      if (y >= p.points()) break;
      depths.Split(y);
      const int x = static_cast<int>(width.Split(y));
      f(start + first + j * kThreads, static_cast<A>(x), static_cast<A>(static_cast<int>(y)), given[j]);
    }
  }
};

template <class A>
WARP_DEVICE A SumOverLanes(A x) {
#pragma unroll
  for (int step = 16; step > 0; step /= 2) x += __shfl_xor_sync(kAllLanes, x, step);
  return x;
}

template <class A>
__global__ void __launch_bounds__(kThreads)
    ProjectKernel(WARP_PARAM Pieces all, WARP_PARAM ReprojectTensors t) {
  const Camera<A> camera(all.p, t.matrix, all.item());
  all.ForPoints<A>([&](int64_t i) { return Load(static_cast<const A*>(t.depth) + i); },
                   [&](int64_t i, A x, A y, A depth) {
                     const Seen<A> seen = camera.Project(x, y, depth);
                     A* coords = static_cast<A*>(t.coords) + 2 * i;
                     coords[0] = seen.x, coords[1] = seen.y;
                     if (all.p.return_depth) static_cast<A*>(t.new_depth)[i] = seen.z;
                   });
}

template <class A>
__global__ void __launch_bounds__(kThreads)
    GradKernel(WARP_PARAM Pieces all, WARP_PARAM ReprojectGradTensors t, A* shares) {
  __shared__ A of_warps[kThreads / 32][kMatrixEntries];
  const Camera<A> camera(all.p, t.matrix, all.item());
  A sums[kMatrixEntries] = {};
  struct Given {
    A depth;
    Seen<A> upstream;
  };
  const auto read = [&](int64_t i) {
    const A* coords = static_cast<const A*>(t.coords) + 2 * i;
    const A z = all.p.return_depth ? Load(static_cast<const A*>(t.new_depth) + i) : 0;
    return Given{Load(static_cast<const A*>(t.depth) + i), {Load(coords), Load(coords + 1), z}};
  };
  all.ForPoints<A>(read, [&](int64_t i, A x, A y, const Given& given) {
    static_cast<A*>(t.to_depth)[i] = camera.Differentiate(x, y, given.depth, given.upstream, sums);
  });
#pragma unroll
  for (int k = 0; k < kMatrixEntries; ++k) {
    const A sum = SumOverLanes(sums[k]);
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32][k] = sum;
  }
  __syncthreads();
  if (threadIdx.x >= kMatrixEntries) return;
  A sum = 0;
  for (const auto& each : of_warps) sum += each[threadIdx.x];
  shares[int64_t{blockIdx.x} * kMatrixEntries + threadIdx.x] = sum;
}

// A block takes an item, and a CUDA warp one entry of its matrix.
template <class A>
__global__ void AddSharesKernel(int64_t count, const A* shares, A* to_matrix) {
  double sum = 0;
  for (int64_t k = threadIdx.x % 32; k < count; k += 32)
    sum += shares[(blockIdx.x * count + k) * kMatrixEntries + threadIdx.x / 32];
  sum = SumOverLanes(sum);
  if (threadIdx.x % 32 == 0) to_matrix[int64_t{blockIdx.x} * kMatrixEntries + threadIdx.x / 32] = sum;
}

}  // namespace

Status Reproject(const Device& device, const ReprojectParams& p, const ReprojectTensors& t,
                 Scratch& scratch) {
  if (scratch.measuring()) return {};
  return DispatchAcc(p.dtype, [&](auto zero) {
    return Launch(device, ProjectKernel<decltype(zero)>, p.batch * p.pieces(), 0, Pieces(p), t);
  });
}

Status ReprojectGrad(const Device& device, const ReprojectParams& p, const ReprojectGradTensors& t,
                     Scratch& scratch) {
  return DispatchAcc(p.dtype, [&](auto zero) -> Status {
    using A = decltype(zero);
    A* shares = scratch.Take<A>(p.batch * p.pieces() * kMatrixEntries);
    if (scratch.measuring()) return {};
    WARP_RETURN_IF_ERROR(Launch(device, GradKernel<A>, p.batch * p.pieces(), 0, Pieces(p), t, shares));
    return Launch(device, AddSharesKernel<A>, {p.batch, 32 * kMatrixEntries}, 0, p.pieces(), shares,
                  static_cast<A*>(t.to_matrix));
  });
}

}  // namespace warp_ops::cuda

WARP_GPU_FUNCTOR(ReprojectFunctor, Reproject)
WARP_GPU_FUNCTOR(ReprojectGradFunctor, ReprojectGrad)
