// What the XLA kernel tells its handlers. Planning happens at compile time, so a call carries the op's name
// and its parameter struct. Its last result is its scratch.
//
// XLA has two conventions for custom calls, and each has a file of handlers. The typed one is the future, but
// TensorFlow ships its headers only from 2.20 on.
#ifndef CC_RUNTIME_XLA_CUSTOM_CALL_H_
#define CC_RUNTIME_XLA_CUSTOM_CALL_H_

#include <cstdint>
#include <string>
#include <string_view>

#ifndef WARP_XLA_TYPED
#if __has_include("xla/ffi/api/ffi.h")
#define WARP_XLA_TYPED 1
#else
#define WARP_XLA_TYPED 0
#endif
#endif

namespace warp_ops {

inline constexpr char kCustomCallTarget[] = "tf_warp_ops";

struct CustomCall {
  std::string_view op;
  std::string_view params;  // Empty if there is no work.
  struct Counts {
    int64_t inputs, outputs;  // The scratch is not among them.
    int64_t scratch_bytes;
    int64_t workers;  // How many threads the scratch was sized for.
  } counts;
};

// The call's configuration, in the form that the handlers read.
std::string Encode(const CustomCall& call);

}  // namespace warp_ops

#endif  // CC_RUNTIME_XLA_CUSTOM_CALL_H_
