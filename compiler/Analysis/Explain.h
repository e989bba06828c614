// Says why the compiler did not do something, for those who work on it:
//
//   MODELC_EXPLAIN=fusion,attention modelc compile model.onnx -o model.mcb
//   fusion: node 'add' (Add, opset 17): stored, because several dispatches read it
#pragma once

#include "mlir/IR/Location.h"
#include "llvm/Support/FormatVariadic.h"

namespace modelc {

enum class Topic : uint8_t { Fusion, Attention, Tiling };

/// Whether MODELC_EXPLAIN names the topic, or is "all".
bool isExplained(Topic topic);
void printExplanation(Topic topic, mlir::Location node, const std::string &text);

template <typename... Args>
void explain(Topic topic, mlir::Location node, const char *format, Args &&...args) {
  if (isExplained(topic))
    printExplanation(topic, node, llvm::formatv(format, std::forward<Args>(args)...));
}

} // namespace modelc
