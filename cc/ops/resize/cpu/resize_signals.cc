// Resizes signals. A table for a whole long row would cost more than applying it, so weights are found for a
// piece of the result at a time and used from the cache. The adjoint scatters with the forward weights, which
// need no search.
#include "cc/common/cpu/runs.h"
#include "cc/ops/resize/cpu/resize.h"

WARP_BEGIN_ISA
namespace warp_ops::cpu::WARP_ISA {
namespace {

// The forward weights that bear on a piece of the result.
template <class A>
struct Piece {
  Run* runs;   // For each of `outputs`, cut to `inputs` and counted from there.
  A* weights;  // One run's after another's.
  Range inputs, outputs;

  void Find(const ResizeFilters& filters, Range written) {
    const AxisFilter filter = filters.filter[2];
    if (filters.p.adjoint) {
      inputs = written;
      outputs = {filter.Outputs(written.begin).first, filter.Outputs(written.end - 1).end()};
    } else {
      inputs = {filter.Inputs(written.begin).first, filter.Inputs(written.end - 1).end()};
      outputs = written;
    }
    const Range cut = inputs, all = outputs;
    A* __restrict next = weights;
    Run* __restrict run = runs;
    for (int i = all.begin; i < all.end; ++i) {
      if (filter.IsPlain()) {
        const double position = filter.Position(i);
        const int first = static_cast<int>(position);
        if (first >= cut.begin && first + 1 < cut.end && position > first) {
          *next++ = static_cast<A>(1 - (position - first));
          *next++ = static_cast<A>(position - first);
          *run++ = {first - cut.begin, 2};
          continue;
        }
      }
      const AxisFilter::Window window = filter.WindowOf(i);
      const int first = Max(window.run.first, cut.begin), end = Min(window.run.end(), cut.end);
      for (int j = first; j < end; ++j) *next++ = static_cast<A>(filter.Weight(window, j));
      *run++ = {first - cut.begin, end - first};
    }
  }

  // kChannels is the number of channels, or 0.
  template <int kChannels>
  void Gather(int any_channels, bool plain, const A* __restrict in, A* __restrict out) const {
    const int channels = kChannels ? kChannels : any_channels;
    const A* weight = weights;
    for (int i = 0, count = outputs.size(); i < count; weight += runs[i++].count, out += channels) {
      const A* pixel = in + runs[i].first * channels;
      if (plain && runs[i].count == 2) {
        for (int c = 0; c < channels; ++c) {
          const A left = pixel[c], right = pixel[channels + c], mixed = weight[0] * left + weight[1] * right;
          out[c] = left == right ? left : mixed;
        }
        continue;
      }
      A sums[kChannels ? kChannels : kSignalChannels];
      for (int c = 0; c < channels; ++c) sums[c] = 0;
      for (int k = 0; k < runs[i].count; ++k) {
        for (int c = 0; c < channels; ++c) sums[c] += weight[k] * pixel[k * channels + c];
      }
      for (int c = 0; c < channels; ++c) out[c] = sums[c];
    }
  }

  template <int kChannels>
  void Scatter(int any_channels, const A* __restrict in, A* __restrict out) const {
    const int channels = kChannels ? kChannels : any_channels;
    std::fill_n(out, inputs.size() * channels, A{0});
    const A* weight = weights;
    for (int i = 0, count = outputs.size(); i < count; weight += runs[i++].count, in += channels) {
      A* pixel = out + runs[i].first * channels;
      const auto add = [&](int count) WARP_LAMBDA {
        for (int k = 0; k < count; ++k) {
          for (int c = 0; c < channels; ++c) pixel[k * channels + c] += weight[k] * in[c];
        }
      };
      runs[i].count == 2 ? add(2) : add(runs[i].count);
    }
  }
};

int64_t RowsOf(const ResizeParams& p) { return p.batch * p.to[0] * p.to[1]; }

template <class A>
void RunSignals(const Device& device, const ResizeFilters& filters, const ResizeTensors& t,
                Scratch& scratch) {
  const ResizeParams& p = filters.p;
  const AxisFilter& filter = filters.filter[2];
  const int channels = static_cast<int>(p.channels);
  int length = Min(kSignalElements / 8, p.to[2]);
  while (length > 1 && (int64_t{length} + filter.MaxReach(p.adjoint, length)) * channels > kSignalElements)
    length /= 2;
  const int64_t reach = filter.MaxReach(p.adjoint, length), pieces = CeilDiv(p.to[2], length),
                terms = int64_t{length} * filter.MaxRun(p.adjoint), most_runs = p.adjoint ? reach : length,
                numbers = RowPitch(terms + (reach + length) * channels);
  const Device crew{static_cast<int>(Min<int64_t>(device.workers, pieces)), device.schedule};
  Run* runs = scratch.Take<Run>(crew.workers * most_runs);
  A* buffers = scratch.Take<A>(crew.workers * numbers);
  if (scratch.measuring()) return;
  SetTotals(device, filters);
  const auto holds_sums = [](DType type) { return IsFloat(type) && SizeOf(type) == sizeof(A); };
  ParallelFor(crew, pieces, terms * (5.0 + RowsOf(p) * channels),
              [&](int64_t begin, int64_t end, int worker) {
                Piece<A> piece{runs + worker * most_runs, buffers + worker * numbers};
                A *const read = piece.weights + terms, *const sums = read + reach * channels;
                for (int64_t index = begin; index < end; ++index) {
                  const Range to{static_cast<int>(index * length),
                                 static_cast<int>(Min<int64_t>((index + 1) * length, p.to[2]))};
                  piece.Find(filters, to);
                  const Range from = p.adjoint ? piece.outputs : piece.inputs;
                  for (int64_t row = 0; row < RowsOf(p); ++row) {
                    const int64_t source = (row * p.from[2] + from.begin) * channels,
                                  target = (row * p.to[2] + to.begin) * channels;
                    const A* in = holds_sums(p.in_type) ? static_cast<const A*>(t.images) + source : read;
                    A* out = holds_sums(p.out_type) ? static_cast<A*>(t.resized) + target : sums;
                    if (in == read) ReadRun(p.In(), t.images, source, from.size() * channels, read);
                    SpecializeInt<1, 2>(channels, [&](auto fixed) {
                      if (p.adjoint) return piece.template Scatter<fixed>(channels, in, out);
                      piece.template Gather<fixed>(channels, filters.IsPlain(), in, out);
                    });
                    if (out == sums) WriteRun(p.Out(), sums, to.size() * channels, t.resized, target);
                  }
                }
              });
}

}  // namespace

bool IsSignals(const ResizeFilters& filters) {
  const ResizeParams& p = filters.p;
  const bool repays_table =
      RowsOf(p) * p.channels >= kSignalChannels &&
      (p.channels > kMostTransposedChannels || Max(p.from[2], p.to[2]) * p.channels <= kLongestRow);
  return filters.filter[0].IsIdentity() && filters.filter[1].IsIdentity() && !repays_table;
}

Status ResizeSignals(const Device& device, const ResizeFilters& filters, const ResizeTensors& t,
                     Scratch& scratch) {
  DispatchAcc(SumType(filters.p.out_type),
              [&](auto zero) { RunSignals<decltype(zero)>(device, filters, t, scratch); });
  return {};
}

}  // namespace warp_ops::cpu::WARP_ISA
WARP_END_ISA
