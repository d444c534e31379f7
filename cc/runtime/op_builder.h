// Defines an op, in the manner of TensorFlow's REGISTER_OP but without its headers. Each input and output
// names the member of the functor's tensors that receives it.
//
// Stored models name ops and their attributes, so both only grow: a new attribute needs a default that keeps
// the old behaviour.
#ifndef CC_RUNTIME_OP_BUILDER_H_
#define CC_RUNTIME_OP_BUILDER_H_

#include <variant>

#include "cc/runtime/registry.h"

#define WARP_FLOAT_TYPES "half, bfloat16, float, double"
#define WARP_INTEGER_TYPES "bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64"
#define WARP_DATA_FORMAT "data_format: string = 'channels_last'"

namespace warp_ops {

// Calls run(buffers) on float64 copies of the tensors, which `originals` describes; see Plan::longest_sum.
template <class Device>
Status RunInFloat64(const Device& device, std::string_view originals, const Buffers* buffers,
                    Scratch& scratch, const std::function<Status(const Buffers*)>& run) {
  std::vector<Widened> copies;
  for (Plan::Original each; originals.size() >= sizeof(each); originals.remove_prefix(sizeof(each))) {
    memcpy(&each, originals.data(), sizeof(each));
    copies.emplace_back(static_cast<DType>(each.dtype), each.elements, scratch, DType::kFloat64);
  }
  if (!buffers) return run(nullptr);
  Buffers wide = *buffers;
  const auto output = [&](size_t i) { return copies.at(copies.size() - wide.outputs.size() + i); };
  for (size_t i = 0; i < wide.inputs.size(); ++i) {
    WARP_RETURN_IF_ERROR(copies.at(i).Read(device, wide.inputs[i]));
    wide.inputs[i] = copies[i].Of(wide.inputs[i]);
  }
  for (size_t i = 0; i < wide.outputs.size(); ++i) wide.outputs[i].data = output(i).Of(wide.outputs[i].data);
  WARP_RETURN_IF_ERROR(run(&wide));
  for (size_t i = 0; i < wide.outputs.size(); ++i) {
    if (wide.outputs[i].needed) WARP_RETURN_IF_ERROR(output(i).Write(device, buffers->outputs[i].data));
  }
  return {};
}

// The parameters that another planner has set.
template <class Params>
Params ParamsOf(const Plan& plan) {
  Params params;
  plan.params.copy(reinterpret_cast<char*>(&params), sizeof(params));
  return params;
}

template <template <class> class Functor>
class Op {
  using Arguments = KernelArguments<decltype(&Functor<cpu::Device>::operator())>;
  using Params = typename Arguments::Params;
  using Tensors = typename Arguments::Tensors;

 public:
  // A list of inputs whose length is one of the parameters.
  struct Counted {
    InputList Tensors::* list;
    int Params::* length;
  };

 private:
  using InputMember = std::variant<warp_ops::Input Tensors::*, InputList Tensors::*, Counted>;
  using OutputMember =
      std::variant<warp_ops::Output Tensors::*, OptionalOutput Tensors::*, OutputList Tensors::*>;

 public:
  Op(const char* name, Planner* planner) {
    entry_.name = name;
    entry_.planner = planner;
    entry_.owner = entry_.name.rfind("Addons>", 0) == 0 ? Owner::kAddons : Owner::kUs;
  }

  // Says that TensorFlow defines the op. Its inputs and outputs then need only their names.
  Op& Stock() {
    entry_.owner = Owner::kTensorFlow;
    return *this;
  }

  // Leaves the other values of T to TensorFlow's kernels.
  Op& OnlyTypes(const char* types) {
    entry_.only_types = types;
    return *this;
  }

  Op& CheckedBy(Planner* check) {
    entry_.check = check;
    return *this;
  }

  // Lists among the inputs must all have one length, unless they are Counted. So must those among the
  // outputs.
  Op& Input(const char* spec, InputMember member, Use use = Use::kData) {
    inputs_.push_back(member);
    return Planned(spec, use);
  }

  // An input that the functor does not get.
  Op& Planned(const std::string& spec, Use use) {
    entry_.inputs.push_back(spec);
    entry_.uses.push_back(use);
    return *this;
  }

  Op& Output(const char* spec, OutputMember member) {
    entry_.outputs.push_back(spec);
    outputs_.push_back(member);
    return *this;
  }

  // The last input, of integers that the planner reads. On a GPU TensorFlow keeps int32 tensors in host
  // memory, while int64 ones cost a wait.
  Op& HostInput(const std::string& name) {
    return Planned(name + ": I", Use::kValues).Attr("I: {int32, int64} = DT_INT32");
  }

  Op& Attr(const char* spec) {
    entry_.attributes.push_back(spec);
    return *this;
  }

  Op& Attrs(const std::vector<const char*>& specs) {
    for (const char* spec : specs) Attr(spec);
    return *this;
  }

  // Returns true, to initialise a constant with.
  bool Register() const {
    OpEntry entry = entry_;
    entry.on_cpu = RunnerOn<cpu::Device>();
#if WARP_CUDA
    entry.on_gpu = RunnerOn<cuda::Device>();
#endif
    RegisterOp(entry);
    return true;
  }

 private:
  static void Assign(warp_ops::Input& to, warp_ops::Input from) { to = from; }
  static void Assign(warp_ops::Output& to, OptionalOutput from) { to = from.data; }
  static void Assign(OptionalOutput& to, OptionalOutput from) { to = from; }

  // Hands the buffers to the members in order. The plain lists share all those that the others leave.
  template <class List, class Member, class Buffer>
  static void Bind(const std::vector<Member>& members, const std::vector<Buffer>& buffers,
                   const Params& params, Tensors& tensors) {
    size_t next = 0, lists = 0, least = members.size();
    const auto count = [&](auto member) {
      lists += std::is_same_v<decltype(member), List Tensors::*>;
      if constexpr (std::is_same_v<decltype(member), Counted>) least += params.*member.length - 1;
    };
    for (const Member& member : members) std::visit(count, member);
    const auto bind = [&](auto member) {
      if constexpr (std::is_same_v<decltype(member), List Tensors::*>) {
        for (size_t i = least; i <= buffers.size(); i += lists)
          Assign((tensors.*member).emplace_back(), buffers.at(next++));
      } else if constexpr (std::is_same_v<decltype(member), Counted>) {
        for (int i = 0; i < params.*member.length; ++i)
          Assign((tensors.*member.list).emplace_back(), buffers.at(next++));
      } else {
        Assign(tensors.*member, buffers.at(next++));
      }
    };
    for (const Member& member : members) std::visit(bind, member);
    if (next != buffers.size()) throw std::logic_error("an op has more tensors than its functor");
  }

  template <class Device>
  Runner<Device> RunnerOn() const {
    return [inputs = inputs_, outputs = outputs_](const Device& device, std::string_view bytes,
                                                  const Buffers* buffers, Scratch& scratch) -> Status {
      Params params;
      if (bytes.size() < sizeof(params)) return {"a size or padding is out of range"};
      memcpy(&params, bytes.data(), sizeof(params));
      const auto run = [&](const Buffers* given) {
        Tensors tensors{};
        if (given) {
          Bind<InputList>(inputs, given->inputs, params, tensors);
          Bind<OutputList>(outputs, given->outputs, params, tensors);
        }
        return Functor<Device>()(device, params, tensors, scratch);
      };
      const std::string_view originals = bytes.substr(sizeof(params));
      try {
        return originals.empty() ? run(buffers) : RunInFloat64(device, originals, buffers, scratch, run);
      } catch (const std::exception& error) {
        return {error.what()};
      }
    };
  }

  OpEntry entry_;
  std::vector<InputMember> inputs_;
  std::vector<OutputMember> outputs_;
};

}  // namespace warp_ops

#endif  // CC_RUNTIME_OP_BUILDER_H_
