// What the XLA kernel tells its handlers. Planning happens at compile time, so a
// call carries the op's name, its parameter struct in hexadecimal, and how many
// threads its scratch was sized for. Its last result is that scratch.
#ifndef CC_RUNTIME_XLA_CUSTOM_CALL_H_
#define CC_RUNTIME_XLA_CUSTOM_CALL_H_

namespace warp_ops {

inline constexpr char kCustomCallTarget[] = "tf_warp_ops";

}  // namespace warp_ops

#endif  // CC_RUNTIME_XLA_CUSTOM_CALL_H_
