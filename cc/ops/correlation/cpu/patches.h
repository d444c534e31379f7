// FlowNet's patch sum. For each output row, the rows of its patches are added up, and then the columns of
// that sum.
#ifndef CC_OPS_CORRELATION_CPU_PATCHES_H_
#define CC_OPS_CORRELATION_CPU_PATCHES_H_

#include "cc/ops/correlation/cpu/window.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {

template <class A>
void SumPatchColumns(const PatchParams& p, const A* row, A* sums) {
  const int64_t depth = p.depth();
  if (p.stride == 1) {  // Each column of the patch then adds one shifted row.
    const int64_t least = p.adjoint ? 1 - p.start - p.kernel : p.start;
    for (int64_t shift = Max(least, 1 - p.to[1]); shift < Min(least + p.kernel, p.from[1]); ++shift) {
      const int64_t begin = Max<int64_t>(-shift, 0), end = Min(p.to[1], p.from[1] - shift);
      AddScaled((end - begin) * depth, 1, row + (begin + shift) * depth, sums + begin * depth);
    }
    return;
  }
  for (int64_t x = 0; x < p.to[1]; ++x) {
    const Range columns = p.Sources(x, 1);
    for (int i = columns.begin; i < columns.end; ++i) AddScaled(depth, 1, row + i * depth, sums + x * depth);
  }
}

inline Status SumPatches(const Device& device, DType dtype, const PatchParams& p, Input in, Output out,
                         Scratch& scratch) {
  const int64_t depth = p.depth(), from_size = p.from[1] * depth, to_size = p.to[1] * depth,
                rows = p.batch * p.channels / Max<int64_t>(depth, 1) * p.to[0],
                pitch = RowPitch(from_size + to_size);
  const Device crew{static_cast<int>(Clamp<int64_t>(rows, 1, device.workers)), device.schedule};
  DispatchFloat(dtype, [&](auto zero) {
    using T = decltype(zero);
    Acc<T>* const buffers = scratch.Take<Acc<T>>(crew.workers * pitch);
    if (scratch.measuring()) return;
    ParallelFor(crew, rows, pitch * (2.0 + p.kernel) / 8, [&](int64_t begin, int64_t end, int worker) {
      Acc<T>*const row = buffers + worker * pitch, *const sums = row + from_size;
      for (int64_t i = begin; i < end; ++i) {
        const T* image = static_cast<const T*>(in) + i / p.to[0] * p.from[0] * from_size;
        const Range sources = p.Sources(i % p.to[0], 0);
        std::fill_n(row, from_size + to_size, 0);
        for (int y = sources.begin; y < sources.end; ++y) AddScaled(from_size, 1, image + y * from_size, row);
        SumPatchColumns(p, row, sums);
        Copy(to_size, sums, static_cast<T*>(out) + i * to_size);
      }
    });
  });
  return {};
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

#endif  // CC_OPS_CORRELATION_CPU_PATCHES_H_
