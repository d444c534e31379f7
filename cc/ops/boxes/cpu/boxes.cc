// The terms of a row are listed first, and then summed with vectors across channels, in registers.
#include "cc/ops/boxes/terms.h"
// The shared code above must precede all that is compiled for one instruction set.
#include "cc/common/cpu/simd.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// One thread's sum of rows. Whenever its list is full, the list's sum joins a total in float64.
template <class T, class A = Acc<T>>
class RowSum {
 public:
  RowSum(int64_t channels, A* part, double* total) : channels_(channels), part_(part), total_(total) {}

  WARP_INLINE void Add(A weight, const T* row) {
    if (count_ == kShortRoiSum) Flush();
    weights_[count_] = weight;
    rows_[count_++] = row;
  }

  // Writes the sum, and starts the next.
  WARP_INLINE void Finish(T* out) {
    if (!has_total_) return SumList(out);
    Flush();
    for (int64_t c = 0; c < channels_; ++c) out[c] = Narrow<T>(static_cast<A>(total_[c]));
    has_total_ = false;
  }

 private:
  template <class Out>
  WARP_INLINE void SumList(Out* out) {
    const int count = std::exchange(count_, 0);
    WeightedSum(channels_, out, 1, [&](const auto& add) WARP_LAMBDA {
      for (int i = 0; i < count; ++i) add(weights_[i], rows_[i]);
    });
  }

  __attribute__((noinline)) void Flush() {
    SumList(part_);
    for (int64_t c = 0; c < channels_; ++c) total_[c] = (has_total_ ? total_[c] : 0) + part_[c];
    has_total_ = true;
  }

  const int64_t channels_;
  A* const part_;
  double* const total_;
  bool has_total_ = false;
  int count_ = 0;
  A weights_[kShortRoiSum];
  const T* rows_[kShortRoiSum];
};

template <class T, class Terms>
void SumLine(const Terms& terms, RoiRow at, int width, const T* from, T* to, RowSum<T>& sum) {
  const int64_t channels = terms.tables.p.channels;
  for (at.x = 0; at.x < width; ++at.x) {
    terms.ForEachTerm(at, [&](Acc<T> weight, int64_t row) {
      sum.Add(weight, from + row * channels);
      return true;
    });
    sum.Finish(to + at.x * channels);
  }
}

template <template <class> class Terms>
Status SumRows(const Device& device, const RoiParams& p, const RoiTensors& t, Scratch& scratch) {
  return DispatchFloat(p.dtype, [&](auto zero) -> Status {
    using T = decltype(zero);
    using A = Acc<T>;
    const Terms<A> terms{{p, Terms<A>::kAdjoint, scratch}};
    const int64_t pitch = RowPitch(p.channels);
    A* parts = scratch.Take<A>(device.workers * pitch);
    double* totals = scratch.Take<double>(device.workers * pitch);
    if (scratch.measuring()) return {};
    WARP_RETURN_IF_ERROR(FillTables(device, terms.tables, t.boxes));
    const std::array<int64_t, 4> sizes = Terms<A>::Sizes(p);
    const int64_t boxes = sizes[1], height = sizes[2], width = sizes[3];
    const double cycles = width * (100.0 + 2.0 * p.channels);
    ParallelFor(device, p.batch * boxes * height, cycles, [&](int64_t begin, int64_t end, int worker) {
      RowSum<T> sum(p.channels, parts + worker * pitch, totals + worker * pitch);
      for (int64_t i = begin; i < end; ++i) {
        const RoiRow at{i / height / boxes, i / height % boxes, static_cast<int>(i % height), 0};
        SumLine(terms, at, static_cast<int>(width), static_cast<const T*>(t.from),
                static_cast<T*>(t.to) + i * width * p.channels, sum);
      }
    });
    return {};
  });
}

}  // namespace

Status RoiAlign(const Device& device, const RoiParams& p, const RoiTensors& t, Scratch& scratch) {
  return SumRows<PixelsOfBin>(device, p, t, scratch);
}

Status RoiAlignAdjoint(const Device& device, const RoiParams& p, const RoiTensors& t, Scratch& scratch) {
  return SumRows<BinsOfPixel>(device, p, t, scratch);
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA

WARP_CPU_FUNCTOR(RoiAlignFunctor, RoiAlign)
WARP_CPU_FUNCTOR(RoiAlignAdjointFunctor, RoiAlignAdjoint)
