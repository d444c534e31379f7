// The adjoint of padding, one axis at a time. It takes any borders and any number of axes. A block's threads
// share the copies of an element, and add them in float64.
#ifndef CC_OPS_PAD_CUDA_PAD_PASSES_CUH_
#define CC_OPS_PAD_CUDA_PAD_PASSES_CUH_

#include "cc/common/elements.h"
#include "cc/common/rounding/long_sums.cuh"
#include "cc/ops/pad/pad.h"
#include "cc/ops/pad/tuning.h"

namespace warp_ops::cuda {

// Folds [outer, axis.padded, inner] into [outer, axis.size, inner].
struct FoldAxis {
  PadAxis axis;
  Boundary boundary;
  Divider inner, size;
  Element in_type, out_type;
  const void* in;
  void* out;

  WARP_DEVICE double Part(int64_t result, int lane, int lanes) const {
    const int64_t within = inner.Split(result), index = size.Split(result);
    const Copies copies = axis.Targets(index, boundary);
    double sum = 0;
    for (int64_t k = lane; k < copies.size(); k += lanes)
      sum += ReadElement<double>(in_type, in, (result * axis.padded + copies[k]) * inner.divisor() + within);
    return sum;
  }

  WARP_DEVICE void Finish(int64_t result, double sum) const { WriteElement(out_type, out, result, sum); }
};

// Axes that shrink go first, so no tensor on the way is larger than both ends.
inline Status FoldByPasses(const Device& device, const PadParams& p, const PadAdjointTensors& t,
                           Scratch& scratch) {
  int order[kMaxPadRank], count = 0;
  int64_t sizes[kMaxPadRank];
  for (const bool shrinks : {true, false}) {
    for (int i = 0; i < p.rank; ++i) {
      const PadAxis& axis = p.axis[i];
      sizes[i] = axis.padded;
      const bool changes = axis.before != 0 || axis.padded != axis.size || p.rank == 1;
      if (changes && (axis.size < axis.padded) == shrinks) order[count++] = i;
    }
  }
  const Element ends{p.dtype}, between{AccType(p.dtype)};
  const void* in = t.padded;
  for (int pass = 0; pass < count; ++pass) {
    const int own = order[pass];
    const PadAxis& axis = p.axis[own];
    const bool last = pass + 1 == count;
    sizes[own] = axis.size;
    int64_t elements = p.inner, inner = p.inner;
    for (int i = 0; i < p.rank; ++i) elements *= sizes[i], inner *= i > own ? sizes[i] : 1;
    void* const out = last ? t.x : scratch.Take<char>(elements * between.size());
    if (!scratch.measuring()) {
      WARP_RETURN_IF_ERROR(LongSums(device, elements, kPassTerms, axis.MostCopies(p.boundary), inner,
                                    FoldAxis{axis, p.boundary, Divider(inner), Divider(axis.size),
                                             pass == 0 ? ends : between, last ? ends : between, in, out}));
    }
    in = out;
  }
  return {};
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_PAD_CUDA_PAD_PASSES_CUH_
