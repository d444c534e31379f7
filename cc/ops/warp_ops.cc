// The op definitions. Stored models name these, so they only ever grow: a new
// attribute needs a default that keeps the old behaviour. cc/core/plan_*.cc
// validates them, and docs/architecture.md says what they compute.
#include "cc/ops/bridge.h"
#include "tensorflow/core/framework/op.h"

namespace warp_ops {

#define WARP_OP(name) REGISTER_OP(name).SetShapeFn(ShapeFunction(name))

#define FLOATS "half, bfloat16, float, double"
#define INTEGERS "bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64"
#define DATA_FORMAT "data_format: string = 'channels_last'"

// On a GPU TensorFlow keeps int32 tensors in host memory, where these are read; int64 ones cost a wait.
#define HOST_INPUT(name) Input(name ": I").Attr("I: {int32, int64} = DT_INT32")

#define SAMPLING_OP(name, types)                \
  WARP_OP(name)                                 \
      .Attr("T: {" types "}")                   \
      .Attr("C: {float, double}")               \
      .Attr("interpolation: string = 'linear'") \
      .Attr("boundary: string = 'constant'")    \
      .Attr("source: string = 'points'")        \
      .Attr("units: string = 'pixels'")         \
      .Attr("indexing: string = 'xy'")          \
      .Attr(DATA_FORMAT)                        \
      .Attr("order: list(int) = []")

SAMPLING_OP("WarpOpsSample", FLOATS ", " INTEGERS)
    .Input("images: T")
    .Input("coords: C")
    .Input("fill_value: T")
    .HOST_INPUT("size")
    .Attr("mark_missing: bool = true")
    .Output("values: T");
SAMPLING_OP("WarpOpsSplat", FLOATS)
    .Input("values: T")
    .Input("coords: C")
    .HOST_INPUT("size")
    .Output("images: T");

#define GRADIENT_OP(name) \
  SAMPLING_OP(name, FLOATS).Input("images: T").Input("coords: C").Input("fill_value: T").Input("values: T")

GRADIENT_OP("WarpOpsCoordGrad").Output("gradient: C");
GRADIENT_OP("WarpOpsSampleGrad").Output("to_images: T").Output("to_coords: C");

#define WINDOW_OP(name)                   \
  WARP_OP(name)                           \
      .Attr("T: {" FLOATS "}")            \
      .Attr("window: list(int)")          \
      .Attr("dilation: int = 1")          \
      .Attr("groups: int = 1")            \
      .Attr("normalize: string = 'mean'") \
      .Attr("kernel_size: int = 1")       \
      .Attr("stride: int = 1")            \
      .Attr("margin: int = 0")            \
      .Attr(DATA_FORMAT)

WINDOW_OP("WarpOpsWindowDot").Input("a: T").Input("b: T").Output("volume: T");
WINDOW_OP("WarpOpsWindowGather").Input("volume: T").Input("b: T").Output("a: T");
WINDOW_OP("WarpOpsWindowScatter").Input("volume: T").Input("a: T").Output("b: T");

#define LOOKUP_OP(name)                    \
  WARP_OP(name)                            \
      .Attr("T: {" FLOATS "}")             \
      .Attr("C: {float, double}")          \
      .Attr("radius: int")                 \
      .Attr("level: int = 0")              \
      .Attr("window_order: string = 'xy'") \
      .Attr("order: list(int) = []")

LOOKUP_OP("WarpOpsLookupDot").Input("a: T").Input("b: T").Input("coords: C").Output("volume: T");
LOOKUP_OP("WarpOpsLookupGather").Input("volume: T").Input("b: T").Input("coords: C").Output("a: T");
LOOKUP_OP("WarpOpsLookupScatter")
    .Input("volume: T")
    .Input("a: T")
    .Input("coords: C")
    .HOST_INPUT("size")
    .Output("b: T");

#define RESIZE_OP(name, types)                  \
  WARP_OP(name)                                 \
      .Input("images: T")                       \
      .HOST_INPUT("size")                       \
      .Attr("T: {" types "}")                   \
      .Attr("interpolation: string = 'linear'") \
      .Attr("align: string = 'half_pixel'")     \
      .Attr("antialias: bool = false")          \
      .Attr(DATA_FORMAT)

RESIZE_OP("WarpOpsResize", FLOATS ", " INTEGERS)
    .Attr("out_type: {" FLOATS ", " INTEGERS "}")
    .Output("resized: out_type");
RESIZE_OP("WarpOpsResizeAdjoint", FLOATS).Output("resized: T");

#define PAD_OP(name, types) \
  WARP_OP(name).Attr("T: {" types ", complex64, complex128}").Attr("boundary: string = 'constant'")

PAD_OP("WarpOpsPad", FLOATS ", " INTEGERS)
    .Input("x: T")
    .Input("constant_value: T")
    .HOST_INPUT("paddings")
    .Output("padded: T");
PAD_OP("WarpOpsPadAdjoint", FLOATS).Input("padded: T").HOST_INPUT("paddings").Output("x: T");

}  // namespace warp_ops
