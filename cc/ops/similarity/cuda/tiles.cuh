// The separable filter on the GPU. A block takes a tile of outputs through all axes, so only its inputs and
// results touch global memory.
//
// The first axis is filtered straight from global memory, where adjacent threads read adjacent elements and
// the states are still small. The others are filtered in place in shared memory. A last phase hands the
// states to the sink, again with adjacent threads on adjacent elements. A thread's unit of work is a run of
// windows.
#ifndef CC_OPS_SIMILARITY_CUDA_TILES_CUH_
#define CC_OPS_SIMILARITY_CUDA_TILES_CUH_

#include "cc/ops/similarity/cuda/global.cuh"
#include "cc/ops/similarity/cuda/tiling.cuh"

namespace warp_ops::cuda {

template <class Kind>
struct alignas(Kind::kFields % 2 ? 4 : 8) SharedState : Fields<float, Kind::kFields> {};

// A block's tile, and its phases. kTaps is the width of the window on all its axes, or 0 for any widths.
template <class Kind, int kTaps>
class Tile {
 public:
  static constexpr int R = kTaps >= kLongRun ? kLongRun : kRun;
  using State = Fields<float, Kind::kFields>;

  // Shared memory holds the planes, the weights of each axis, and the states.
  WARP_INLINE static int WeightsStart(const Filter& f, const Tiles& t) {
    return (t.extent[0] + f.axis[0].taps - 1) * sizeof(Tap);
  }
  WARP_INLINE static int StatesStart(const Filter& f, const Tiles& t) {
    return (WeightsStart(f, t) + 4 * (f.axis[0].taps + f.axis[1].taps + f.axis[2].taps) + 15) & ~15;
  }

  WARP_DEVICE Tile(const Filter& f, const Tiles& t, const float* weights, char* shared)
      : f_(f),
        t_(t),
        planes_(reinterpret_cast<Tap*>(shared)),
        weights_(reinterpret_cast<float*>(shared + WeightsStart(f, t))),
        states_(reinterpret_cast<SharedState<Kind>*>(shared + StatesStart(f, t))) {
    uint32_t index = blockIdx.x;
    first_channel_ = t.counts[3].Split(index) * t.channels;
#pragma unroll
    for (int i = 2; i >= 0; --i) first_[i] = t.counts[i].Split(index) * t.extent[i];
    item_ = index;
    const FilterAxis& axis = f.axis[0];
#pragma unroll 1
    for (int j = threadIdx.x; j < t.extent[0] + axis.taps - 1; j += blockDim.x)
      planes_[j] = Tap::On(f, 0, first_[0] - axis.before + j);
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      if (threadIdx.x < f.axis[i].taps)
        WeightsOf(i)[threadIdx.x] = Weights<float>(f, i, weights)[threadIdx.x];
    }
    __syncthreads();
  }

  template <class Source>
  WARP_DEVICE void FilterFirst(const Source& all) const {
    const Source source = OfItem(f_, all, item_);
    const int count = static_cast<int>(t_.read_row.divisor()) * t_.height * (t_.extent[0] / R);
#pragma unroll 1
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
      uint32_t run = i;
      const uint32_t column = t_.read_row.Split(run), row = t_.read_rows.Split(run);
      uint32_t pixel = column;
      const int c = Min<int>(first_channel_ + t_.by_channels.Split(pixel), channels() - 1);
      const Tap line = Tap::On(f_, 1, first_[1] - f_.axis[1].before + row) +
                       Tap::On(f_, 2, first_[2] - f_.axis[2].before + pixel) + Tap{c, c, 1};
      const auto at = [&](int j) { return ReadTap(source, planes_[run * R + j] + line); };
      State results[R];
      FilterRun<Kind, kTaps>(f_.ends, f_.axis[0], first_[0] + run * R, WeightsOf(0), at, results);
#pragma unroll
      for (int r = 0; r < R; ++r)
        states_[((run * R + r) * t_.height + row) * t_.pitch + column] = {results[r]};
    }
    __syncthreads();
  }

  // A run overwrites states that only it and earlier runs of its line read. Runs are taken in order, so one
  // barrier in each round is enough. With kFirstField, the other fields are not worked out.
  template <bool kFirstField = false>
  WARP_DEVICE void FilterInPlace(int axis) const {
    const Lines& lines = t_.lines[axis - 1];
    const int first = axis == 1 ? first_[1] : first_[2];
#pragma unroll 1
    for (int round = 0; round < lines.count; round += blockDim.x) {
      uint32_t run = round + threadIdx.x;
      const bool active = run < lines.count;
      const uint32_t inner = lines.inner.Split(run), y = lines.rows.Split(run), z = lines.planes.Split(run);
      SharedState<Kind>* start = states_ + (z * t_.height + y) * t_.pitch + inner + run * R * lines.stride;
      const auto at = [&](int j) -> State { return SharedState<Kind>(start[j * lines.stride]); };
      State results[R];
      if (active)
        FilterRun<Kind, kTaps>(f_.ends, f_.axis[axis], first + run * R, WeightsOf(axis), at, results);
      __syncthreads();
#pragma unroll
      for (int r = 0; r < R; ++r) {
        if (active && kFirstField) start[r * lines.stride][0] = results[r][0];
        if (active && !kFirstField) start[r * lines.stride] = {results[r]};
      }
    }
    __syncthreads();
  }

  template <class Sink>
  WARP_DEVICE void Write(const Sink& sink) const {
    const int count = static_cast<int>(t_.written_row.divisor()) * t_.extent[1] * (t_.extent[0] / R);
#pragma unroll 1
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
      uint32_t run = i;
      const uint32_t column = t_.written_row.Split(run), row = t_.written_rows.Split(run);
      uint32_t pixel = column;
      const int c = first_channel_ + t_.by_channels.Split(pixel), y = first_[1] + row, x = first_[2] + pixel;
      if (c >= channels() || y >= f_.axis[1].out || x >= f_.axis[2].out) continue;
      WriteRun<Kind, R>(f_, sink, item_, first_[0] + run * R, y, x, c, [&](int r) -> State {
        return SharedState<Kind>(states_[((run * R + r) * t_.height + row) * t_.pitch + column]);
      });
    }
  }

 private:
  WARP_DEVICE int channels() const { return static_cast<int>(f_.channels); }
  WARP_DEVICE float* WeightsOf(int axis) const {
    return weights_ + (axis > 0 ? f_.axis[0].taps : 0) + (axis > 1 ? f_.axis[1].taps : 0);
  }

  const Filter& f_;
  const Tiles& t_;
  Tap* planes_;
  float* weights_;
  SharedState<Kind>* states_;
  uint32_t item_;
  int first_[3], first_channel_;
};

template <class Kind, int kTaps, class Source, class Sink>
__global__ void __launch_bounds__(kTileThreads, 2)
    TileKernel(WARP_PARAM Filter f, WARP_PARAM Tiles t, const float* weights, const Source source,
               WARP_PARAM Sink sink) {
  extern __shared__ uint4 shared[];
  const Tile<Kind, kTaps> tile(f, t, weights, reinterpret_cast<char*>(shared));
  tile.FilterFirst(source);
  constexpr bool kGradient = std::is_same_v<Kind, Slopes>;  // Its sink takes only the first field.
#pragma unroll 1
  for (int axis = 1; axis < 3 - kGradient; ++axis) {
    if (f.axis[axis].taps > 1) tile.FilterInPlace(axis);
  }
  if (kGradient && f.axis[2].taps > 1) tile.template FilterInPlace<kGradient>(2);
  tile.Write(sink);
}

}  // namespace warp_ops::cuda

#endif  // CC_OPS_SIMILARITY_CUDA_TILES_CUH_
