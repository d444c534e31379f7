// A task takes pieces of an item's points, one point at a time.
#include "cc/common/cpu/target.h"
#include "cc/ops/cameras/cameras.h"

namespace warp_ops::cpu {
namespace {

// Calls f(i, x, y) for each point of a piece, where both are counted through the batch.
template <class A, class F>
WARP_INLINE void ForPoints(const ReprojectParams& p, int64_t piece, const F& f) {
  const int64_t first = piece % p.pieces() * kPointsInPiece, start = piece / p.pieces() * p.points();
  int64_t k = first % p.depths, x = first / p.depths % p.width, y = first / p.depths / p.width;
  for (int64_t i = first; i < Min(first + kPointsInPiece, p.points()); ++i) {
    f(start + i, static_cast<A>(x), static_cast<A>(y));
    if (++k < p.depths) continue;
    k = 0;
    if (++x == p.width) x = 0, ++y;
  }
}

template <class F>
Status ForPieces(const Device& device, const ReprojectParams& p, const F& f) {
  return ForEachRow(device, p.batch * p.pieces(), Min<int64_t>(p.points(), kPointsInPiece),
                    [&](int64_t piece, int, int) { f(piece); });
}

}  // namespace

Status Reproject(const Device& device, const ReprojectParams& p, const ReprojectTensors& t,
                 Scratch& scratch) {
  if (scratch.measuring()) return {};
  return DispatchAcc(p.dtype, [&](auto zero) {
    using A = decltype(zero);
    return ForPieces(device, p, [&](int64_t piece) {
      const Camera<A> camera(p, t.matrix, piece / p.pieces());
      ForPoints<A>(p, piece, [&](int64_t i, A x, A y) {
        camera.Project(t, i, x, y, static_cast<const A*>(t.depth)[i]);
      });
    });
  });
}

Status ReprojectGrad(const Device& device, const ReprojectParams& p, const ReprojectGradTensors& t,
                     Scratch& scratch) {
  return DispatchAcc(p.dtype, [&](auto zero) -> Status {
    using A = decltype(zero);
    A* shares = scratch.Take<A>(p.batch * p.pieces() * kMatrixEntries);
    if (scratch.measuring()) return {};
    WARP_RETURN_IF_ERROR(ForPieces(device, p, [&](int64_t piece) {
      const Camera<A> camera(p, t.matrix, piece / p.pieces());
      A sums[kMatrixEntries] = {};
      ForPoints<A>(p, piece, [&](int64_t i, A x, A y) {
        static_cast<A*>(t.to_depth)[i] = camera.Differentiate(x, y, camera.Read(t, i), sums);
      });
      std::copy_n(sums, kMatrixEntries, shares + piece * kMatrixEntries);
    }));
    return ForEach(device, p.batch * kMatrixEntries, [&](int64_t i) {
      const int64_t count = p.pieces(), first = i / kMatrixEntries * count;
      double sum = 0;
      for (int64_t k = first; k < first + count; ++k) sum += shares[k * kMatrixEntries + i % kMatrixEntries];
      static_cast<A*>(t.to_matrix)[i] = static_cast<A>(sum);
    });
  });
}

}  // namespace warp_ops::cpu

WARP_SPECIALIZE_FUNCTOR(ReprojectFunctor, warp_ops::cpu::Device, cpu::Reproject, cpu::Reproject)
WARP_SPECIALIZE_FUNCTOR(ReprojectGradFunctor, warp_ops::cpu::Device, cpu::ReprojectGrad, cpu::ReprojectGrad)
