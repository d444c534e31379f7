// What the two correlation kernels share.
//
// Along a row, correlation is a banded matrix product: 8 pixels of one image
// meet a run of 16 * kTiles pixels of the other, and the band holds the
// displacements. Tensor cores compute the whole product. A dilated window is an
// undilated one on each sub-grid of pixels.
//
//                    pixels of b, the 16 rows of a fragment
//                    0 1 2 3 4 5 6 7 8 9 . . . . . 15
//   pixels of a,  0  x x x x x x x x x
//   its 8         1    x x x x x x x x x                  x: the 9 displacements
//   columns       .        .  .  .  .  .  .                  that are kept
//                 7                x x x x x x x x x
#ifndef CC_OPS_CORRELATION_CUDA_WINDOW_CUH_
#define CC_OPS_CORRELATION_CUDA_WINDOW_CUH_

#include "cc/common/cuda/tensor_cores.cuh"
#include "cc/ops/correlation/patches.h"
#include "cc/ops/correlation/tuning.h"

namespace warp_ops::cuda {

enum class WindowMethod { kTensorCores, kPlain };
WindowMethod Choose(const Device&, const WindowParams&);

// The part of the window that a block holds at once.
template <int kTileCount, int kRowCount>
struct WindowChunk {
  static constexpr int kTiles = kTileCount, kRows = kRowCount, kColumns = 16 * kTiles - 7;
  static constexpr int kHaloRows = kTileRows + kRows - 1, kHaloColumns = kTileColumns + kColumns - 1;
};

// Calls f(chunk) for a narrow window, for one long row, or else with `Wide`.
template <class Wide, class F>
Status DispatchChunk(const WindowParams& p, const F& f) {
  if (p.x.count <= 9) return f(WindowChunk<1, 9>{});
  return p.y.count == 1 && p.x.count > Wide::kColumns ? f(WindowChunk<4, 1>{}) : f(Wide{});
}

struct WindowTile {
  int64_t item;
  int y, x, group, part;
};

// Numbers the blocks. Each tile and group is shared among `parts` of them.
class WindowTiling {
 public:
  WindowTiling(const WindowParams& p, int64_t parts) : dilation_(p.x.dilation), count_(p.batch) {
    const int64_t extents[] = {parts,
                               p.groups,
                               Min(dilation_, p.x.size),
                               CeilDiv(p.x.size, kTileColumns * dilation_),
                               CeilDiv(p.y.size, kTileRows * dilation_),
                               Min(dilation_, p.y.size)};
    for (int i = 0; i < 6; ++i) {
      extents_[i] = Divider(extents[i]);
      count_ *= extents[i];
    }
  }

  int64_t count() const { return count_; }

  WARP_DEVICE WindowTile Find(uint32_t block) const {
    int digit[6];
#pragma unroll
    for (int i = 0; i < 6; ++i) digit[i] = extents_[i].Split(block);
    return {block, digit[5] + digit[4] * kTileRows * dilation_,
            digit[2] + digit[3] * kTileColumns * dilation_, digit[1], digit[0]};
  }

 private:
  int dilation_;
  int64_t count_;
  Divider extents_[6];
};

WARP_DEVICE bool Within(int i, int size) { return static_cast<unsigned>(i) < static_cast<unsigned>(size); }

// FlowNet's patch sum, or its adjoint.
Status SumPatches(const Device&, DType, const PatchParams&, Input in, Output out, Scratch&);

}  // namespace warp_ops::cuda

#endif  // CC_OPS_CORRELATION_CUDA_WINDOW_CUH_
