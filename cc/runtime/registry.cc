#include "cc/runtime/registry.h"

namespace warp_ops {
namespace {

Registry& MutableRegistry() {
  static Registry* const registry = new Registry;
  return *registry;
}

}  // namespace

const Registry& RegisteredOps() { return MutableRegistry(); }

const OpEntry* FindOp(std::string_view name) {
  const auto found = RegisteredOps().find(name);
  return found == RegisteredOps().end() ? nullptr : &found->second;
}

void RegisterOp(const OpEntry& op) {
  if (!MutableRegistry().emplace(op.name, op).second) throw std::logic_error(op.name + " is defined twice");
}

}  // namespace warp_ops
