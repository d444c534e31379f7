#include "cc/primitives/primitives.h"

#include <algorithm>

#include "cc/cpu/launchers.h"
#include "cc/cuda/launchers.h"

namespace warp_ops {
namespace {

// Each Run below serves both devices: its launchers are found in the namespace of `device`.

struct SampleOp {
  using Params = SampleParams;
  template <class D>
  static Status Run(const D& device, const Params& p, const Buffers& b, Scratch& scratch) {
    return Sample(device, p, b.in[0], b.in[1], b.in[2], b.out[0], scratch);
  }
};

struct SplatOp {
  using Params = SampleParams;
  template <class D>
  static Status Run(const D& device, const Params& p, const Buffers& b, Scratch& scratch) {
    return Splat(device, p, b.in[0], b.in[1], b.out[0], scratch);
  }
};

struct CoordGradOp {
  using Params = SampleParams;
  template <class D>
  static Status Run(const D& device, const Params& p, const Buffers& b, Scratch& scratch) {
    return CoordGrad(device, p, b.in[0], b.in[1], b.in[2], b.in[3], b.out[0], scratch);
  }
};

// Both gradients, or the one that is neither empty nor unused.
struct SampleGradOp {
  using Params = SampleParams;
  template <class D>
  static Status Run(const D& device, const Params& p, const Buffers& b, Scratch& scratch) {
    const bool to_images = p.pixels * p.channels > 0 && !b.unused[0],
               to_coords = p.points > 0 && !b.unused[1];
    if (to_images && to_coords)
      return SampleGrad(device, p, b.in[0], b.in[1], b.in[2], b.in[3], b.out[0], b.out[1], scratch);
    if (to_images) return Splat(device, p, b.in[3], b.in[1], b.out[0], scratch);
    return to_coords ? CoordGrad(device, p, b.in[0], b.in[1], b.in[2], b.in[3], b.out[1], scratch) : Status{};
  }
};

// Addons' resampler, or its gradients. Half coordinates are widened first.
template <bool kGradient>
struct ResamplerOp {
  using Params = SampleParams;
  template <class D>
  static Status Run(const D& device, const Params& p, const Buffers& b, Scratch& scratch) {
    return DispatchFloat(p.dtype, [&](auto zero) -> Status {
      using T = decltype(zero);
      constexpr bool kHalf = sizeof(T) == 2;
      const int64_t count = p.batch * p.points * p.rank;
      float* wide = scratch.Take<float>(kHalf ? count * (1 + kGradient) : 0);
      const void* coords = kHalf ? wide : b.in[1];
      if constexpr (kHalf) {
        if (!scratch.measuring())
          WARP_RETURN_IF_ERROR(ForEach(device, count, Cast<T, float>{static_cast<const T*>(b.in[1]), wide}));
      }
      if (!kGradient) return Sample(device, p, b.in[0], coords, nullptr, b.out[0], scratch);
      void* coord_grad = kHalf && wide ? wide + count : b.out[1];
      WARP_RETURN_IF_ERROR(SampleGradOp::Run(
          device, p, {{b.in[0], coords, nullptr, b.in[2]}, {b.out[0], coord_grad}}, scratch));
      if constexpr (kHalf) {
        if (!scratch.measuring())
          return ForEach(device, count, Cast<float, T>{wide + count, static_cast<T*>(b.out[1])});
      }
      return {};
    });
  }
};

// The volume before its patch sum, if it has one.
char* TakeDenseVolume(const CorrelationParams& p, Scratch& scratch) {
  return scratch.Take<char>(p.has_patch ? p.window.batch * p.window.volume.item * SizeOf(p.window.dtype) : 0);
}

template <class D>
Status SumPatches(const D& device, DType dtype, const PatchParams& p, const void* in, void* out) {
  return DispatchFloat(dtype, [&](auto zero) {
    using T = decltype(zero);
    return ForEachRow(device, p.batch * p.to[0] * p.to[1], p.channels,
                      PatchSum<T>{p, static_cast<const T*>(in), static_cast<T*>(out)});
  });
}

struct WindowDotOp {
  using Params = CorrelationParams;
  template <class D>
  static Status Run(const D& device, const Params& p, const Buffers& b, Scratch& scratch) {
    char* dense = TakeDenseVolume(p, scratch);
    if (p.window.pixels() > 0)
      WARP_RETURN_IF_ERROR(
          WindowDot(device, p.window, b.in[0], b.in[1], p.has_patch ? dense : b.out[0], scratch));
    return p.has_patch && !scratch.measuring() ? SumPatches(device, p.window.dtype, p.patch, dense, b.out[0])
                                               : Status{};
  }
};

// The gradient in `a`, the one in `b`, or with Addons' arguments both.
template <bool kGather, bool kScatter>
struct WindowSumOp {
  using Params = CorrelationParams;
  template <class D>
  static Status Run(const D& device, const Params& p, const Buffers& b, Scratch& scratch) {
    constexpr bool kBoth = kGather && kScatter;
    const void* volume = b.in[kBoth ? 2 : 0];
    char* dense = TakeDenseVolume(p, scratch);
    if (scratch.measuring()) return {};
    if (p.has_patch)
      WARP_RETURN_IF_ERROR(
          SumPatches(device, p.window.dtype, p.patch.Adjoint(), std::exchange(volume, dense), dense));
    if (kGather)
      WARP_RETURN_IF_ERROR(WindowSum(device, WindowSumParams::Gather(p.window), volume, b.in[1], b.out[0]));
    if (kScatter)
      WARP_RETURN_IF_ERROR(
          WindowSum(device, WindowSumParams::Scatter(p.window), volume, b.in[kBoth ? 0 : 1], b.out[kBoth]));
    return {};
  }
};

enum class Lookup { kDot, kGather, kScatter };

template <Lookup kKind>
struct LookupOp {
  using Params = LookupParams;
  template <class D>
  static Status Run(const D& device, const Params& p, const Buffers& b, Scratch& scratch) {
    return DispatchFloat(p.dtype, [&](auto zero) -> Status {
      using T = decltype(zero);
      using A = Acc<T>;
      const int64_t pixels = p.batch * p.pixels(), area = p.side() * p.side();
      Origin* origins = scratch.Take<Origin>(pixels);
      A* fractions = scratch.Take<A>(2 * pixels);
      A* wide = scratch.Take<A>(pixels * area);
      const auto blend = [&](auto* volume) {
        const auto weights = [&](int axis) {
          return TapWeights<A>::Of(LinearFilter{}, p.order[axis], p.coord_scale);
        };
        return ForEachRow(device, pixels, area,
                          BlendWindow<T, kKind != Lookup::kDot>{
                              p, {weights(0), weights(1)}, origins, fractions, wide, volume});
      };
      if (!scratch.measuring()) {
        WARP_RETURN_IF_ERROR(
            ForEach(device, pixels, LocateWindows<A>{p, static_cast<const A*>(b.in[2]), origins, fractions}));
        if constexpr (kKind == Lookup::kDot) {
          WARP_RETURN_IF_ERROR(LookupDot(device, p, origins, b.in[0], b.in[1], wide));
          return blend(static_cast<T*>(b.out[0]));
        } else {
          WARP_RETURN_IF_ERROR(blend(static_cast<const T*>(b.in[0])));
          if (kKind == Lookup::kGather) return LookupGather(device, p, origins, wide, b.in[1], b.out[0]);
        }
      }
      return kKind == Lookup::kScatter ? LookupScatter(device, p, origins, wide, b.in[1], b.out[0], scratch)
                                       : Status{};
    });
  }
};

struct ResizeOp {
  using Params = ResizeParams;
  template <class D>
  static Status Run(const D& device, const Params& p, const Buffers& b, Scratch& scratch) {
    return Resize(device, p, b.in[0], b.out[0], scratch);
  }
};

template <bool kAdjoint>
struct PadOp {
  using Params = PadParams;
  template <class D>
  static Status Run(const D& device, const Params& p, const Buffers& b, Scratch& scratch) {
    if (scratch.measuring()) return {};
    return kAdjoint ? PadAdjoint(device, p, b.in[0], b.out[0]) : Pad(device, p, b.in[0], b.in[1], b.out[0]);
  }
};

template <class Op, class D>
Status Unpack(const D& device, std::string_view bytes, const Buffers& buffers, Scratch& scratch) {
  typename Op::Params params;
  if (bytes.size() != sizeof(params)) return {"a size or padding is out of range"};
  memcpy(&params, bytes.data(), sizeof(params));
  try {
    return Op::Run(device, params, buffers, scratch);
  } catch (const std::exception& error) {
    return {error.what()};
  }
}

template <class Op>
Primitive Entry(const char* op, Planner* planner, const char* host_input = nullptr) {
#if WARP_CUDA
  return {op, host_input, planner, Unpack<Op, cpu::Device>, Unpack<Op, cuda::Device>};
#else
  return {op, host_input, planner, Unpack<Op, cpu::Device>, nullptr};
#endif
}

}  // namespace

const std::vector<Primitive>& Primitives() {
  static const auto* const table = new std::vector<Primitive>{
      Entry<SampleOp>("WarpOpsSample", PlanSample, "size"),
      Entry<SplatOp>("WarpOpsSplat", PlanSplat, "size"),
      Entry<CoordGradOp>("WarpOpsCoordGrad", PlanCoordGrad),
      Entry<SampleGradOp>("WarpOpsSampleGrad", PlanSampleGrad),
      Entry<WindowDotOp>("WarpOpsWindowDot", PlanWindowDot),
      Entry<WindowSumOp<true, false>>("WarpOpsWindowGather", PlanWindowSum),
      Entry<WindowSumOp<false, true>>("WarpOpsWindowScatter", PlanWindowSum),
      Entry<LookupOp<Lookup::kDot>>("WarpOpsLookupDot", PlanLookupDot),
      Entry<LookupOp<Lookup::kGather>>("WarpOpsLookupGather", PlanLookupGather),
      Entry<LookupOp<Lookup::kScatter>>("WarpOpsLookupScatter", PlanLookupScatter, "size"),
      Entry<ResizeOp>("WarpOpsResize", PlanResize, "size"),
      Entry<ResizeOp>("WarpOpsResizeAdjoint", PlanResizeAdjoint, "size"),
      Entry<PadOp<false>>("WarpOpsPad", PlanPad, "paddings"),
      Entry<PadOp<true>>("WarpOpsPadAdjoint", PlanPadAdjoint, "paddings"),
      Entry<ResamplerOp<false>>("Addons>Resampler", PlanResampler),
      Entry<ResamplerOp<true>>("Addons>ResamplerGrad", PlanResamplerGrad),
      Entry<WindowDotOp>("Addons>CorrelationCost", PlanCorrelationCost),
      Entry<WindowSumOp<true, true>>("Addons>CorrelationCostGrad", PlanCorrelationCostGrad),
  };
  return *table;
}

const Primitive* FindPrimitive(std::string_view op) {
  const auto found =
      std::find_if(Primitives().begin(), Primitives().end(), [&](const Primitive& p) { return op == p.op; });
  return found == Primitives().end() ? nullptr : &*found;
}

}  // namespace warp_ops
