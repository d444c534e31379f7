// The inner loop of WindowDot on planes. Adjacent rows of `a` meet the same row of `b`, so a tile of rows by
// displacements needs far fewer loads than products.
#ifndef CC_OPS_CORRELATION_CPU_PLANE_PRODUCTS_H_
#define CC_OPS_CORRELATION_CPU_PLANE_PRODUCTS_H_

#include "cc/common/cpu/simd.h"
#include "cc/ops/correlation/correlation.h"
#include "cc/ops/correlation/tuning.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

// Some rows of `a` and one of `b`, as planes.
template <class A>
struct TileOperands {
  int rows, pixels;
  const A *a, *b;
  const int64_t* offsets;  // Of each of the tile's displacements in `b`.
  uintptr_t later;         // As many pixels of an image, to prefetch meanwhile.
};

template <class A>
class PlaneProducts {
 public:
  // In elements: between the planes and the rows of `a`, and between the sums' displacements and rows.
  struct Pitches {
    int64_t plane, row, sums_shift, sums_row;
  };

  PlaneProducts(const WindowParams& p, const Pitches& pitches)
      : channels_(p.group_channels),
        scale_(static_cast<A>(p.scale)),
        pitches_(pitches),
        later_pixel_(p.features.pixel * SizeOf(p.dtype)),
        later_step_((p.channels_first ? p.features.channel : N) * SizeOf(p.dtype)) {
    Choose<kTileRows>(p.x.count);
  }

  // How many displacements a tile of so many rows covers.
  int shifts(int rows) const { return shifts_[rows - 1]; }

  // Writes whole vectors of scaled dot products.
  void operator()(const TileOperands<A>& tile, A* sums) const { (this->*loops_[tile.rows - 1])(tile, sums); }

 private:
  static constexpr int N = kLanes<A>;

  // Divides the window evenly among the fewest tiles that fit in the registers.
  template <int P>
  void Choose(int count) {
    // Without FMA, each product needs a register of its own.
    constexpr int kRegisters = WARP_VECTOR_BYTES == 64 ? 32 : 16 - (WARP_VECTOR_BYTES == 16),
                  kWidest = Min((kRegisters - P - 1) / P, kTileShifts);
    shifts_[P - 1] = static_cast<int>(CeilDiv(count, CeilDiv(count, kWidest)));
    DispatchInt<1, 2, 3, 4, 5, 6, 7, 8, kTileShifts>(
        shifts_[P - 1], [&](auto m) { loops_[P - 1] = &PlaneProducts::Loop<P, Min<int>(m, kWidest)>; });
    if constexpr (P > 1) Choose<P - 1>(count);
  }

  template <int P, int M>
  void Loop(const TileOperands<A>& tile, A* sums) const {
    const Pitches pitches = pitches_;
    int64_t offset[M];
    for (int m = 0; m < M; ++m) offset[m] = tile.offsets[m] - tile.offsets[0];
    for (int x = 0; x < tile.pixels; x += N) {
      Vec<A, N> sum[P][M] = {};
      const A *a = tile.a + x, *b = tile.b + tile.offsets[0] + x;
      uintptr_t later = tile.later + x * later_pixel_;
      for (int c = channels_; c > 0; --c, a += pitches.plane, b += pitches.plane, later += later_step_) {
        Prefetch<2>(later);
        Vec<A, N> own[P];
        WARP_FULL_UNROLL
        for (int i = 0; i < P; ++i) own[i] = InRegister(LoadRaw<N>(a + i * pitches.row));
        WARP_FULL_UNROLL
        for (int m = 0; m < M; ++m) {
          const Vec<A, N> other = InRegister(LoadRaw<N>(b + offset[m]));
          WARP_FULL_UNROLL
          for (int i = 0; i < P; ++i) sum[i][m] += own[i] * other;
        }
      }
      const A scale = scale_;
      WARP_FULL_UNROLL
      for (int i = 0; i < P; ++i) {
        WARP_FULL_UNROLL
        for (int m = 0; m < M; ++m)
          StoreRaw<N>(sums + i * pitches.sums_row + m * pitches.sums_shift + x, sum[i][m] * scale);
      }
    }
  }

  int channels_;
  A scale_;
  Pitches pitches_;
  int64_t later_pixel_, later_step_;  // In bytes.
  int shifts_[kTileRows];
  void (PlaneProducts::* loops_[kTileRows])(const TileOperands<A>&, A*) const;
};

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_OPS_CORRELATION_CPU_PLANE_PRODUCTS_H_
