// ArrayRef.h says why this is here.
#ifndef CC_RUNTIME_LLVM_STAND_INS_LLVM_ADT_SMALLVECTOR_H_
#define CC_RUNTIME_LLVM_STAND_INS_LLVM_ADT_SMALLVECTOR_H_

#include <vector>

namespace llvm {
template <class T>
using SmallVector = std::vector<T>;
}

#endif  // CC_RUNTIME_LLVM_STAND_INS_LLVM_ADT_SMALLVECTOR_H_
