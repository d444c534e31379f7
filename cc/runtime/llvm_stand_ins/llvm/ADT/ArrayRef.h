// TensorFlow 2.19's headers include two of LLVM's, which its wheel lacks. Only the declaration of
// TmaDescriptor needs them, and we never make one, so any similar type will do.
#ifndef CC_RUNTIME_LLVM_STAND_INS_LLVM_ADT_ARRAYREF_H_
#define CC_RUNTIME_LLVM_STAND_INS_LLVM_ADT_ARRAYREF_H_

#include "absl/types/span.h"

namespace llvm {
template <class T>
using ArrayRef = absl::Span<const T>;
}

#endif  // CC_RUNTIME_LLVM_STAND_INS_LLVM_ADT_ARRAYREF_H_
