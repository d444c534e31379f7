// A task takes pieces of an item's points, a vector at a time. It is compiled for the baseline alone.
#include "cc/common/cpu/simd.h"
#include "cc/ops/cameras/cameras.h"

namespace warp_ops::cpu {
namespace {

using baseline::kLanes;

template <class A>
using Lanes = baseline::Vec<A, kLanes<A>>;

// Adjacent points, counted through the batch. Those that a piece's last vector lacks read as 0, which is a
// hole.
template <class A, class Count>
struct Points {
  int64_t first;
  Count count;

  // Of a tensor with `stride` numbers for each point.
  WARP_INLINE Lanes<A> Read(Input tensor, int stride = 1, int offset = 0) const {
    Lanes<A> values{};
    for (int i = 0; i < count; ++i) values[i] = static_cast<const A*>(tensor)[(first + i) * stride + offset];
    return values;
  }

  WARP_INLINE void Write(Lanes<A> values, Output tensor, int stride = 1, int offset = 0) const {
    for (int i = 0; i < count; ++i) static_cast<A*>(tensor)[(first + i) * stride + offset] = values[i];
  }
};

// Calls f(points, x, y) for each vector of a piece.
template <class A, class F>
WARP_INLINE void ForPoints(const ReprojectParams& p, int64_t piece, const F& f) {
  constexpr int N = kLanes<A>;
  const int64_t first = piece % p.pieces() * kPointsInPiece, start = piece / p.pieces() * p.points() + first;
  const int count = static_cast<int>(Min<int64_t>(kPointsInPiece, p.points() - first));
  const int width = static_cast<int>(p.width), depths = static_cast<int>(p.depths);
  A xs[kPointsInPiece + N], ys[kPointsInPiece + N];
  int k = first % depths, x = first / depths % width, y = first / depths / width;
  for (int i = 0; i < count + N; ++i) {
    xs[i] = static_cast<A>(x), ys[i] = static_cast<A>(y);
    if (++k < depths) continue;
    k = 0;
    if (++x == width) x = 0, ++y;
  }
  int i = 0;
  for (; i + N <= count; i += N)
    f(Points<A, Int<N>>{start + i, {}}, baseline::Load<N>(xs + i), baseline::Load<N>(ys + i));
  if (i < count)
    f(Points<A, int>{start + i, count - i}, baseline::Load<N>(xs + i), baseline::Load<N>(ys + i));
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
      ForPoints<A>(p, piece, [&, t](auto points, Lanes<A> x, Lanes<A> y) WARP_LAMBDA {
        const Seen<Lanes<A>> seen = camera.Project(x, y, points.Read(t.depth));
        points.Write(seen.x, t.coords, 2), points.Write(seen.y, t.coords, 2, 1);
        if (p.return_depth) points.Write(seen.z, t.new_depth);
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
      Lanes<A> sums[kMatrixEntries] = {};
      ForPoints<A>(p, piece, [&, t](auto points, Lanes<A> x, Lanes<A> y) WARP_LAMBDA {
        const Seen<Lanes<A>> upstream{points.Read(t.coords, 2), points.Read(t.coords, 2, 1),
                                      p.return_depth ? points.Read(t.new_depth) : Lanes<A>{}};
        points.Write(camera.Differentiate(x, y, points.Read(t.depth), upstream, sums), t.to_depth);
      });
      for (int k = 0; k < kMatrixEntries; ++k)
        shares[piece * kMatrixEntries + k] = baseline::SumLanes<kLanes<A>, A>(sums[k]);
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
