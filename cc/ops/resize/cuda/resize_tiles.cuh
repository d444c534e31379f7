// What the resize kernels have in common: how blocks share the output, and the steps that resize.cu calls.
#ifndef CC_OPS_RESIZE_CUDA_RESIZE_TILES_CUH_
#define CC_OPS_RESIZE_CUDA_RESIZE_TILES_CUH_

#include "cc/common/cuda/launch.cuh"
#include "cc/ops/resize/tables.h"
#include "cc/ops/resize/tuning.h"

namespace warp_ops::cuda {

// A box of the output: some rows of one slice, and some columns.
struct OutputTile {
  int64_t item;
  int z, y;
  uint32_t column_tile;
};

struct OutputTiling {
  Divider across, down, deep;
  int rows;

  OutputTiling(const ResizeParams& p, int64_t tiles_across, int tile_rows)
      : across(tiles_across), down(CeilDiv(p.to[1], tile_rows)), deep(p.to[0]), rows(tile_rows) {}

  int64_t Count(const ResizeParams& p) const {
    return p.batch * deep.divisor() * down.divisor() * across.divisor();
  }

  WARP_DEVICE OutputTile Find() const {
    uint32_t block = blockIdx.x;
    const uint32_t column = across.Split(block), y = down.Split(block), z = deep.Split(block);
    return {block, static_cast<int>(z), static_cast<int>(y * rows), column};
  }
};

template <class A>
WARP_DEVICE Run RunOf(const AxisTable<A>& table, int output) {
  return LoadPack<1>(table.runs + output).at[0];
}

// Calls f(weight, slice) with the first input row of each slice that a tile reads.
template <class A, class F>
WARP_DEVICE void ForEachSlice(const ResizeTables<A>& t, const OutputTile& tile, const F& f) {
  const bool flat = t.p.from[0] == 1 && t.p.to[0] == 1;
  const Run run = flat ? Run{0, 1} : RunOf(t.axis[0], tile.z);
#pragma unroll 1
  for (int k = 0; k < run.count; ++k)
    f(flat ? 1 : Load(t.axis[0].Weights(tile.z) + k),
      (tile.item * t.p.from[0] + run.first + k) * t.p.from[1]);
}

WARP_DEVICE int64_t OutputRow(const ResizeParams& p, const OutputTile& tile, int y) {
  return (tile.item * p.to[0] + tile.z) * p.to[1] + y;
}

// Whether DispatchCompiledTypes takes a call.
inline bool HasCompiledTypes(const ResizeParams& p) {
  return p.in_type == DType::kUInt8 || Max(p.in_type, p.out_type) <= DType::kFloat32;
}

// Calls f(images, resized) with their types: a float type of at most 32 bits or uint8, and on the other side
// the same or float32.
template <class F>
Status DispatchCompiledTypes(const ResizeParams& p, const ResizeTensors& t, const F& f) {
  const auto call = [&](auto in, auto out) {
    return f(static_cast<const decltype(in)*>(t.images), static_cast<decltype(out)*>(t.resized));
  };
  const auto from = [&](auto in) { return p.out_type == p.in_type ? call(in, in) : call(in, float{}); };
  if (p.in_type == DType::kUInt8) return from(uint8_t{});
  if (p.in_type == DType::kFloat16) return from(Half{});
  if (p.in_type == DType::kBFloat16) return from(BFloat16{});
  if (p.in_type != DType::kFloat32) MissingCase("the type", static_cast<int>(p.in_type));
  if (p.out_type == DType::kFloat16) return call(float{}, Half{});
  return p.out_type == DType::kBFloat16 ? call(float{}, BFloat16{}) : call(float{}, float{});
}

template <class A>
Status Fill(const Device&, const ResizeTables<A>&);

// Fills the tables, and resizes one axis at a time.
template <class A>
Status ResizeByPasses(const Device&, const ResizeTables<A>&, const ResizeTensors&, Scratch&);

// These take any sizes and types, with the tables filled.
Status ResizeDirectly(const Device&, const ResizeTables<float>&, const ResizeTensors&);
Status ResizeDirectly(const Device&, const ResizeTables<double>&, const ResizeTensors&);
Status ResizeNearest(const Device&, ResizeTables<float>, const ResizeTensors&);

}  // namespace warp_ops::cuda

#endif  // CC_OPS_RESIZE_CUDA_RESIZE_TILES_CUH_
