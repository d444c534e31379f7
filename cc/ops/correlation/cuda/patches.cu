// FlowNet's patch sum, along one axis and then the other.
#include "cc/ops/correlation/cuda/window.cuh"

namespace warp_ops::cuda {
namespace {

// Sums along the middle axis of [outer][length][inner].
template <class T>
struct AxisSum {
  PatchParams p;
  int axis;
  Divider inner, length;
  const T* in;
  T* out;

  WARP_DEVICE void operator()(int64_t index) const {
    int64_t outer = index;
    const int64_t at = inner.Split(outer);
    const Range sources = p.Sources(length.Split(outer), axis);
    const T* first = in + outer * p.from[axis] * inner.divisor() + at;
    Acc<T> sum = 0;
#pragma unroll 4
    for (int i = sources.begin; i < sources.end; ++i) sum += Load(first + i * inner.divisor());
    out[index] = Narrow<T>(sum);
  }
};

}  // namespace

Status SumPatches(const Device& device, DType dtype, const PatchParams& p, Input in, Output out,
                  Scratch& scratch) {
  // The axis that leaves the smaller tensor goes first.
  const int first = p.to[0] * p.from[1] <= p.from[0] * p.to[1] ? 0 : 1;
  const int64_t depth = p.depth(), between = p.batch * p.channels * p.to[first] * p.from[1 - first];
  return DispatchFloat(dtype, [&](auto zero) -> Status {
    using T = decltype(zero);
    T* const partial = scratch.Take<T>(between);
    if (scratch.measuring()) return {};
    const auto along = [&](int axis, int64_t width, int64_t count, const T* from, T* to) {
      return ForEach(
          device, count,
          AxisSum<T>{p, axis, Divider(axis == 0 ? width * depth : depth), Divider(p.to[axis]), from, to});
    };
    WARP_RETURN_IF_ERROR(along(first, p.from[1], between, static_cast<const T*>(in), partial));
    return along(1 - first, p.to[1], p.batch * p.out.item, partial, static_cast<T*>(out));
  });
}

}  // namespace warp_ops::cuda
