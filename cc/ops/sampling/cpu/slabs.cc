// Sampling of many channels_first planes. Each channel of a point would be a load from another cache line. So
// 16 or 32 planes, a "slab", are transposed to adjacent float32 channels, sampled while they are in the
// cache, and transposed back.
#include "cc/common/cpu/shuffles.h"
#include "cc/ops/sampling/cpu/kernels.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

constexpr int N = kLanes<float>;

// `count` planes of `length` numbers, as pixels of `width` channels. The channels to spare are zero.
struct Slab {
  int64_t length, count, width;
  float* numbers;

  template <class T>
  void Read(const Device& device, const T* planes) const {
    ForEachSquare(device, [*this, planes](int64_t plane, int64_t i, int rows, int pixels) WARP_LAMBDA {
      Vec<float, N> square[N];
      WARP_FULL_UNROLL
      for (int k = 0; k < N; ++k) {
        Vec<float, N> row[1] = {};
        if (k < rows) LoadFirst<N>(planes + (plane + k) * length + i, row, pixels);
        square[k] = row[0];
      }
      Transpose(square);
      WARP_FULL_UNROLL
      for (int k = 0; k < N; ++k) {
        if (k < pixels) StoreRaw<N>(numbers + (i + k) * width + plane, square[k]);
      }
    });
  }

  template <class T>
  void Write(const Device& device, T* planes) const {
    ForEachSquare(device, [*this, planes](int64_t plane, int64_t i, int rows, int pixels) WARP_LAMBDA {
      Vec<float, N> square[N];
      WARP_FULL_UNROLL
      for (int k = 0; k < N; ++k)
        square[k] = k < pixels ? LoadRaw<N>(numbers + (i + k) * width + plane) : Vec<float, N>{};
      Transpose(square);
      WARP_FULL_UNROLL
      for (int k = 0; k < N; ++k) {
        const Vec<float, N> row[1] = {square[k]};
        if (k < rows) StoreFirst<N>(planes + (plane + k) * length + i, row, pixels);
      }
    });
  }

 private:
  // Calls move(plane, i, planes, pixels) for each square of N planes and N pixels, or what exists of it.
  template <class Move>
  void ForEachSquare(const Device& device, const Move& move) const {
    ParallelFor(device, CeilDiv(length, kSlabRun), kSlabRun * width, [&](int64_t begin, int64_t end, int) {
      for (int64_t run = begin; run < end; ++run) {
        for (int64_t plane = 0; plane < width; plane += N) {
          for (int64_t i = run * kSlabRun; i < Min(run * kSlabRun + kSlabRun, length); i += N) {
            if (plane + N <= count && i + N <= length) {
              move(plane, i, N, N);
            } else {
              move(plane, i, Min<int64_t>(count - plane, N), Min<int64_t>(length - i, N));
            }
          }
        }
      }
    });
  }
};

// A flow in planes, as one with adjacent components.
void InterleaveFlow(const Device& device, const Sampler<float>& s, const float* flow, float* out) {
  ParallelFor(device, s.points, 2.0 * s.batch * s.rank, [&](int64_t begin, int64_t end, int) {
    DispatchInt<1, 2, 3>(s.rank, [&](auto rank) {
      for (int64_t item = 0; item < (s.shared_coords ? 1 : s.batch); ++item) {
        const int64_t start = item * s.coords.item;
        for (int64_t i = begin; i < end; ++i) {
          for (int k = 0; k < rank; ++k) out[start + i * rank + k] = flow[start + k * s.points + i];
        }
      }
    });
  });
}

// Adds up the coordinate gradients of each batch element's slabs, in order, into the layout of the
// coordinates.
void SumPartials(const Device& device, const Sampler<float>& s, int64_t slabs, float* partials,
                 float* gradient) {
  ParallelFor(device, s.points, (2.0 + slabs) * s.batch * s.rank, [&](int64_t begin, int64_t end, int) {
    for (int64_t item = 0; item < s.batch; ++item) {
      float* sums = partials + item * slabs * s.coords.item;
      for (int64_t slab = 1; slab < slabs; ++slab)
        AddScaled((end - begin) * s.rank, 1, sums + slab * s.coords.item + begin * s.rank,
                  sums + begin * s.rank);
      for (int k = 0; k < s.rank; ++k) {
        float* out = gradient + item * s.coords.item + k * s.coords.channel;
        for (int64_t i = begin; i < end; ++i) out[i * s.coords.pixel] = sums[i * s.rank + k];
      }
    }
  });
}

// Runs `job` on adjacent channels.
Status Launch(const Device& device, const SampleParams& p, SampleJob job, const JobTensors& t,
              Scratch& scratch) {
  switch (job) {
    case SampleJob::kSample:
      return Sample(device, p, {t.images, t.coords, t.fill, t.out}, scratch);
    case SampleJob::kSplat:
      return Splat(device, p, {t.values, t.coords, t.out}, scratch);
    case SampleJob::kCoordGrad:
      return CoordGrad(device, p, {t.images, t.coords, t.fill, t.values, t.to_coords}, scratch);
    default:
      return SampleGrad(device, p, {t.images, t.coords, t.fill, t.values, {t.out}, {t.to_coords}}, scratch);
  }
}

template <class T>
Status Run(const Device& device, const SampleParams& p, SampleJob job, const JobTensors& t,
           Scratch& scratch) {
  const Sampler<float> s(p);
  const bool reads_images = job != SampleJob::kSplat,
             splats = job == SampleJob::kSplat || job == SampleJob::kSampleGrad,
             has_coord_grad = job == SampleJob::kCoordGrad || job == SampleJob::kSampleGrad;
  SampleParams one = p;
  one.dtype = DType::kFloat32;
  one.channels_first = false;
  one.batch = 1;
  one.channels = CeilDiv(p.channels, 16) % 2 ? 16 : 32;
  const int64_t width = one.channels, slabs = CeilDiv(p.channels, width), tasks = p.batch * slabs;
  const int64_t image_size = p.pixels * width, values_size = p.points * width,
                own_size = (reads_images + splats) * image_size + values_size;
  // Each thread takes whole slabs, unless sharing every slab would keep half as many again busy. The choice
  // is the same for every job, so SampleGrad's scratch is enough for either half of it.
  const bool apart = 3 * tasks >= 2 * CeilDiv(tasks, device.workers) *
                                      UsefulWorkers(device, 2.0 * (image_size + values_size));
  const Device alone, &outer = apart ? device : alone, &inner = apart ? alone : device;
  const int64_t workers = Min<int64_t>(outer.workers, tasks);

  Scratch measured;
  WARP_RETURN_IF_ERROR(Launch(inner, one, job, {}, measured));
  float* numbers = scratch.Take<float>(workers * own_size);
  char* bytes = scratch.Take<char>(workers * measured.bytes());
  float* flow = scratch.Take<float>(p.source == Source::kFlow ? p.batch * s.coords.item : 0);
  float* partials = scratch.Take<float>(has_coord_grad ? tasks * s.coords.item : 0);
  if (scratch.measuring()) return {};

  if (flow) InterleaveFlow(device, s, static_cast<const float*>(t.coords), flow);
  const float* coords = flow ? flow : static_cast<const float*>(t.coords);
  const float fill = t.fill ? Widen(*static_cast<const T*>(t.fill)) : 0;
  ParallelFor(outer, tasks, own_size, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t item = task / slabs, first = task % slabs * width, count = Min(width, p.channels - first),
                    plane = item * p.channels + first;
      const Slab values{p.points, count, width, numbers + worker * own_size},
          images{p.pixels, count, width, values.numbers + values_size},
          out = job == SampleJob::kSample
                    ? values
                    : Slab{p.pixels, count, width, images.numbers + reads_images * image_size};
      if (reads_images) images.Read(inner, static_cast<const T*>(t.images) + plane * p.pixels);
      if (job != SampleJob::kSample) values.Read(inner, static_cast<const T*>(t.values) + plane * p.points);
      Scratch own(bytes + worker * measured.bytes());
      // The CPU's kernels cannot fail.
      (void)Launch(inner, one, job,
                   {images.numbers, coords + item * s.coords_item, &fill, values.numbers, out.numbers,
                    has_coord_grad ? partials + task * s.coords.item : nullptr},
                   own);
      if (job != SampleJob::kCoordGrad) out.Write(inner, static_cast<T*>(t.out) + plane * out.length);
    }
  });
  if (has_coord_grad) SumPartials(device, s, slabs, partials, static_cast<float*>(t.to_coords));
  return {};
}

}  // namespace

Method Choose(const Device& device, const SampleParams& p) {
  const bool repays = p.channels >= kSlabMinChannels && p.points >= kSlabMinPoints &&
                      kSlabMaxPixelsPerPoint * p.points >= p.pixels;
  // A grid of points reads planes nearly in order, which beats slabs that outgrow the cache.
  const bool outgrows = p.grid[1] > 1 && p.pixels + p.points > kSlabMaxGrid;
  const bool fits = IsFloat(p.dtype) && p.dtype != DType::kFloat64 && p.taps() > 1 && !p.fill_per_channel &&
                    p.channels_first && p.pixels > 0 && p.points > 0 && p.channels > 0;
  return FirstOf<Method>(device, {{Method::kSlabs, "sampling on the CPU: slabs", fits, repays && !outgrows},
                                  {Method::kInPlace, "sampling on the CPU: in place"}});
}

Status RunInSlabs(const Device& device, const SampleParams& p, SampleJob job, const JobTensors& tensors,
                  Scratch& scratch) {
  const auto run = p.dtype == DType::kFloat16    ? Run<Half>
                   : p.dtype == DType::kBFloat16 ? Run<BFloat16>
                                                 : Run<float>;
  return run(device, p, job, tensors, scratch);
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA
