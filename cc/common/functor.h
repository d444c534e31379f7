// What the functors of every family have in common.
//
// A functor is a template over the device. Its call takes a parameter struct from the op's planner, a struct
// of named tensors, and scratch memory. It neither allocates nor synchronises, keeps no state about a device,
// and writes every element of its outputs. It is never called if all of those are empty. See Scratch for why
// it is called twice; while it measures, its tensors are null.
#ifndef CC_COMMON_FUNCTOR_H_
#define CC_COMMON_FUNCTOR_H_

#include <vector>

#include "cc/common/base.h"

namespace warp_ops {

// The members of a struct of tensors. The parameters give their types and shapes.
using Input = const void*;
using Output = void*;
using InputList = std::vector<Input>;
using OutputList = std::vector<Output>;

// An output that may be left unwritten if the graph does not read it.
struct OptionalOutput {
  Output data = nullptr;
  bool needed = true;
};

// Calls first(scratch) and then second(scratch), which are like functors and use the same scratch memory.
template <class First, class Second>
Status OneAfterAnother(Scratch& scratch, const First& first, const Second& second) {
  Scratch copy = scratch;
  WARP_RETURN_IF_ERROR(first(copy));
  WARP_RETURN_IF_ERROR(second(scratch));
  if (copy.bytes() > scratch.bytes()) scratch = copy;
  return {};
}

// The types that a kernel with a functor's signature takes.
template <class Kernel>
struct KernelArguments;

template <class Device, class P, class T>
struct KernelArguments<Status(const Device&, const P&, const T&, Scratch&)> {
  using Params = P;
  using Tensors = T;
};

template <class Functor, class Device, class P, class T>
struct KernelArguments<Status (Functor::*)(const Device&, const P&, const T&, Scratch&) const>
    : KernelArguments<Status(const Device&, const P&, const T&, Scratch&)> {};

// Specialises Functor for Device as a call of `chosen`, which has the type of the function `kernel`.
#define WARP_SPECIALIZE_FUNCTOR(Functor, Device, kernel, chosen)                           \
  template <>                                                                              \
  ::warp_ops::Status warp_ops::Functor<Device>::operator()(                                \
      const Device& device, const KernelArguments<decltype(kernel)>::Params& params,       \
      const KernelArguments<decltype(kernel)>::Tensors& tensors, Scratch& scratch) const { \
    return chosen(device, params, tensors, scratch);                                       \
  }

}  // namespace warp_ops

#endif  // CC_COMMON_FUNCTOR_H_
