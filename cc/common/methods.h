// How a kernel with several methods chooses one. It names them in an `enum class Method`, and has one
// function, Choose, that lists them for FirstOf. Through that list the sweep forces each method that can run
// a case, and learns of any that never ran.
#ifndef CC_COMMON_METHODS_H_
#define CC_COMMON_METHODS_H_

#include <set>

#include "cc/common/base.h"

namespace warp_ops {

template <class Method>
struct Candidate {
  Method method;
  const char* name;     // Such as "splat: bins". It says "tensor cores" if the method needs those.
  bool can_run = true;  // Whether it gives the right result for the call.
  bool repays = true;   // Whether it is then faster than the candidates after it.
};

// What the sweep asks of one run, and learns from it. Outside the sweep a device has none.
struct Trial {
  std::set<std::string> forced, listed, eligible, chosen;
  bool lacks_tensor_cores = false;
};

// The first method that can run and repays. A choice that affects scratch memory may depend on no pointer.
template <class Method, class Device>
Method FirstOf(const Device& device, std::initializer_list<Candidate<Method>> candidates) {
  Trial* const trial = device.trial;
  const Candidate<Method>* best = nullptr;
  for (const Candidate<Method>& each : candidates) {
    if (trial) trial->listed.insert(each.name);
    if (!each.can_run) continue;
    if (trial) trial->eligible.insert(each.name);
    if ((!best && each.repays) || (trial && trial->forced.count(each.name))) best = &each;
  }
  if (!best) throw std::logic_error(std::string("no method takes the place of ") + candidates.begin()->name);
  if (trial) trial->chosen.insert(best->name);
  return best->method;
}

}  // namespace warp_ops

#endif  // CC_COMMON_METHODS_H_
