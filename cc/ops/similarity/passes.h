// A separable filter, one axis at a time, with the states in memory between. It takes a window of any width.
//
// A box costs the same at every width. Other weights are first folded into a window that is at most twice as
// long as the axis, and gives the same result.
#ifndef CC_OPS_SIMILARITY_PASSES_H_
#define CC_OPS_SIMILARITY_PASSES_H_

#include "cc/ops/similarity/states.h"

WARP_BEGIN_DEVICE

template <class To, class From, int N>
WARP_LANES Fields<To, N> Converted(const Fields<From, N>& from) {
  Fields<To, N> to;
  WARP_FULL_UNROLL
  for (int i = 0; i < N; ++i) to[i] = static_cast<To>(from[i]);
  return to;
}

// A row of a filter's inputs or outputs: the last axis with its channels.
struct FilterRow {
  int64_t item;
  int z, y;
  float factor;

  WARP_LANES FilterRow(const Filter& f, int64_t row, int depth, int height)
      : item(row / height / depth),
        z(static_cast<int>(row / height % depth)),
        y(static_cast<int>(row % height)),
        factor(EndFactor(f, 0, z, depth) * EndFactor(f, 1, y, height)) {}
};

// Steps that take up to kElementsInStep elements of a row, and call f(row, x, channel, offset) for each.
template <class F>
WARP_LANES void ForElements(const Filter& filter, int FilterAxis::* size, int64_t step, int lane, int lanes,
                            const F& f) {
  const int64_t width = filter.axis[2].*size * filter.channels, steps = CeilDiv(width, kElementsInStep);
  const FilterRow row(filter, step / steps, filter.axis[0].*size, filter.axis[1].*size);
  const int64_t begin = step % steps * kElementsInStep, end = Min<int64_t>(begin + kElementsInStep, width);
  int64_t x = (begin + lane) / filter.channels, channel = (begin + lane) % filter.channels;
  const int64_t x_step = lanes / filter.channels, channel_step = lanes % filter.channels;
  for (int64_t i = begin + lane; i < end; i += lanes, x += x_step, channel += channel_step) {
    if (channel >= filter.channels) channel -= filter.channels, ++x;
    f(row, static_cast<int>(x), channel, step / steps * width + i);
  }
}

template <class Step>
Status ForEachElement(const Device& device, const Filter& f, int FilterAxis::* size, const Step& step) {
  const int64_t width = f.axis[2].*size * f.channels, rows = f.items * f.axis[0].*size * f.axis[1].*size;
  return ForEachRow(device, rows * CeilDiv(width, kElementsInStep), Min(width, kElementsInStep), step);
}

// The first step. Fields that the source lacks start at zero.
template <class Kind, class Source, class A>
struct SourceToStates {
  Filter f;
  Source source;
  Planes<A, Kind::kFields> states;

  WARP_STEP void operator()(int64_t step, int lane, int lanes) const {
    ForElements(
        f, &FilterAxis::in, step, lane, lanes, [&](const FilterRow& row, int x, int64_t c, int64_t i) {
          const auto given = source.template Read<1>(InputColumn(f, row.item, row.y, x, c)[row.z]);
          Fields<A, Kind::kFields> state{};
          WARP_FULL_UNROLL
          for (int k = 0; k < Source::kFields; ++k) state[k] = given[k];
          states.template Write<1>({i}, Scaled<Kind>(state, row.factor * EndFactor(f, 2, x, f.axis[2].in)));
        });
  }
};

// The last step.
template <class Kind, class Sink, class A>
struct StatesToSink {
  Filter f;
  Planes<A, Kind::kFields> states;
  Sink sink;

  WARP_STEP void operator()(int64_t step, int lane, int lanes) const {
    ForElements(f, &FilterAxis::out, step, lane, lanes,
                [&](const FilterRow& row, int x, int64_t c, int64_t i) {
                  const float factor = row.factor * EndFactor(f, 2, x, f.axis[2].out);
                  const Place place = OutputColumn(f, row.item, row.y, x, c)[row.z];
                  sink.template Write<1>(place, Scaled<Kind>(states.template Read<1>({i}), 1 / factor),
                                         sink.template Fetch<1>(place));
                });
  }
};

// One pass, as a filter of its last axis alone, and its lines: the elements of one item and channel.
template <class Kind, class A>
struct AxisPass {
  Filter f;
  const A* weights;
  Planes<A, Kind::kFields> from, to;

  struct Line {
    int64_t item, channel;
  };

  int64_t lines() const { return f.items * f.channels; }

  // Splits the index of a step, of which each line has `count`, into a line and the step within it.
  WARP_LANES Line Split(int64_t& i, int64_t count) const {
    const Line line{i / f.channels / count, i % f.channels};
    i = i / f.channels % count;
    return line;
  }

  // The element at a position of the endlessly padded line.
  WARP_LANES Fields<A, Kind::kFields> Read(const Line& line, int position) const {
    const int i = Fold(position, f.axis[2].in, f.boundary);
    if (i < 0) return {};
    return from.template Read<1>({(line.item * f.axis[2].in + i) * f.channels + line.channel});
  }

  WARP_LANES Place Output(const Line& line, int o) const {
    return {(line.item * f.axis[2].out + o) * f.channels + line.channel};
  }
};

// A box, in runs of as many outputs as it has taps. The windows of a run have at least one element in common.
// Each is that common part, plus a running sum to its left and one to its right. Nothing is subtracted, so a
// NaN or a huge value stays within its own windows. The running sums are float64.
template <class Kind, class A>
struct SlideBox : AxisPass<Kind, A> {
  WARP_INLINE int64_t runs() const { return CeilDiv(this->f.axis[2].out, this->f.axis[2].taps); }

  WARP_STEP void operator()(int64_t run) const {
    const FilterAxis& axis = this->f.axis[2];
    const auto line = this->Split(run, runs());
    const int first = static_cast<int>(run) * axis.taps, last = Min(first + axis.taps, axis.out) - 1;
    const int begin = last - axis.before, end = first - axis.before + axis.taps;  // The common part.
    const auto at = [&](int position) { return Converted<double>(this->Read(line, position)); };
    const auto pivot = at(Clamp((first + last) / 2, begin, end - 1));
    const auto start = [&](int o) { return Kind::Start(at(o - axis.before + axis.taps / 2)); };
    const auto write = [&](int o, const auto& sum) {
      auto state = Kind::Finish(sum, pivot);
      if constexpr (Kind::kScaled == 0) {
        for (int k = 0; k < 2; ++k) state[2 + k] += state[k] - static_cast<A>(state[k]);  // See Moments.
      }
      this->to.template Write<1>(this->Output(line, o), Converted<A>(state));
    };

    auto left = Kind::Start(pivot), right = left;
    if (end - begin <= axis.in) {
      for (int i = begin; i < end; ++i) Kind::Add(left, 1.0, Kind::Term(at(i), pivot));
    } else {
      int64_t zeros = end - begin;
      for (int i = 0; i < axis.in; ++i) {
        const int64_t copies = Unfold(i, axis.in, this->f.boundary, begin, end).size();
        if (copies > 0) Kind::Add(left, static_cast<double>(copies), Kind::Term(at(i), pivot));
        zeros -= copies;
      }
      if (zeros > 0) Kind::Add(left, static_cast<double>(zeros), Kind::Term(decltype(pivot){}, pivot));
    }
    // Leftwards, each output holds the mean of its window up to `end`. Rightwards, it takes in the rest.
    for (int o = last; o >= first; --o) {
      if (o < last) Kind::Add(left, 1.0, Kind::Term(at(o - axis.before), pivot));
      auto mean = start(o);
      Kind::Add(mean, 1.0 / (axis.taps - (o - first)), left);
      write(o, mean);
    }
    const double share = 1.0 / axis.taps;
    for (int o = first + 1; o <= last; ++o) {
      Kind::Add(right, share, Kind::Term(at(end + (o - first) - 1), pivot));
      Fields<double, Kind::kFields> held;
      WARP_FULL_UNROLL
      for (int k = 0; k < Kind::kFields; ++k) held[k] = this->to.at[k][this->Output(line, o).offset];
      auto mean = start(o);
      Kind::Add(mean, share * (axis.taps - (o - first)), Kind::Term(held, pivot));
      Kind::Add(mean, 1.0, right);
      write(o, mean);
    }
  }
};

// Overwrites the two ends of each line, where they are Ends::kHeld.
template <class Kind, class A>
struct HoldEnds : AxisPass<Kind, A> {
  WARP_STEP void operator()(int64_t side) const {
    const FilterAxis& axis = this->f.axis[2];
    const auto line = this->Split(side, 2);
    const int end = side ? axis.in - 1 : 0, radius = axis.taps / 2;
    const int reach = this->f.box ? Min(radius, axis.in - 1) : radius;
    const auto state = SumHeldEnd<Kind>(
        radius, reach, static_cast<double>(radius - reach) / axis.taps, Weights<A>(this->f, 2, this->weights),
        [&](int d) { return Converted<double>(this->Read(line, side ? end - d : d)); });
    this->to.template Write<1>(this->Output(line, end), Converted<A>(state));
  }
};

// The weights of a centred window that reaches further than its axis is long. Taps that always read the same
// pixel are added together: those past the other end, or those that lie whole periods apart.
template <class A>
struct FoldWeights {
  const A* given;
  A* folded;
  int given_radius, radius, period;  // The period is 0 if the axis does not repeat.

  FoldWeights(const FilterAxis& axis, Boundary boundary) : given_radius(axis.taps / 2) {
    period = boundary == Boundary::kConstant || boundary == Boundary::kEdge ? 0 : Period(axis.in, boundary);
    radius = period ? period / 2 : axis.in;
  }

  WARP_STEP void operator()(int64_t k) const {
    const int d = std::abs(static_cast<int>(k) - radius);
    const int first = period ? d - (d + given_radius) / period * period : d;
    const int last = period || d == radius ? given_radius : d;
    double sum = 0;
    for (int i = first; i <= last; i += Max(period, 1)) sum += given[given_radius + i];
    folded[k] = static_cast<A>(2 * d == period && period ? sum / 2 : sum);  // Both ends show that one pixel.
  }
};

// A pass whose weights differ. Each device defines it.
template <class Kind, class A>
Status Convolve(const Device& device, const AxisPass<Kind, A>& pass, Scratch& scratch);

template <class Kind, class A>
Status RunPass(const Device& device, AxisPass<Kind, A> pass, Scratch& scratch) {
  FilterAxis& axis = pass.f.axis[2];
  const bool held = std::exchange(pass.f.ends, Ends::kPlain) == Ends::kHeld;
  if constexpr (!Kind::kOnlyBoxes) {
    if (!pass.f.box && axis.in == axis.out && axis.taps / 2 > axis.in) {
      FoldWeights<A> fold(axis, pass.f.boundary);
      fold.folded = scratch.Take<A>(2 * fold.radius + 1);
      if (!scratch.measuring()) {
        fold.given = pass.weights + axis.first_weight;
        WARP_RETURN_IF_ERROR(ForEach(device, 2 * fold.radius + 1, fold));
      }
      axis = {axis.in, axis.out, 2 * fold.radius + 1, fold.radius};
      pass.weights = fold.folded;
    }
    if (!pass.f.box) WARP_RETURN_IF_ERROR(Convolve(device, pass, scratch));
  }
  if (scratch.measuring()) return {};
  // These steps are long, and one lane takes each.
  const auto for_each = [&](int64_t count, const auto& step) {
    return ForEachLong(device, pass.lines() * count, Min(axis.taps, axis.in), step);
  };
  const SlideBox<Kind, A> slide{pass};
  if (pass.f.box) WARP_RETURN_IF_ERROR(for_each(slide.runs(), slide));
  if constexpr (Kind::kScaled > 0) {
    if (held) return for_each(2, HoldEnds<Kind, A>{pass});
  }
  return {};
}

template <class Kind, class A, class Source, class Sink>
Status FilterInPasses(const Device& device, const Filter& f, const A* weights, const Source& source,
                      const Sink& sink, Scratch& scratch) {
  Planes<A, Kind::kFields> from, to;
  for (A*& plane : from.at) plane = scratch.Take<A>(Max(f.inputs(), f.outputs()));
  for (A*& plane : to.at) plane = scratch.Take<A>(Max(f.inputs(), f.outputs()));
  if (!scratch.measuring()) {
    WARP_RETURN_IF_ERROR(
        ForEachElement(device, f, &FilterAxis::in, SourceToStates<Kind, Source, A>{f, source, from}));
  }
  for (int i = 0; i < 3; ++i) {
    if (f.axis[i].taps == 1) continue;
    Filter single = f;
    for (int k = 0; k < i; ++k) single.items *= f.axis[k].out;
    for (int k = i + 1; k < 3; ++k) single.channels *= f.axis[k].in;
    single.axis[0] = single.axis[1] = {};
    single.axis[2] = f.axis[i];
    WARP_RETURN_IF_ERROR(RunPass(device, AxisPass<Kind, A>{single, weights, from, to}, scratch));
    std::swap(from, to);
  }
  if (scratch.measuring()) return {};
  return ForEachElement(device, f, &FilterAxis::out, StatesToSink<Kind, Sink, A>{f, from, sink});
}

WARP_END_DEVICE

#endif  // CC_OPS_SIMILARITY_PASSES_H_
