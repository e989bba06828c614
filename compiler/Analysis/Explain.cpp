#include "compiler/Analysis/Explain.h"

#include "dialects/Base/Base.h"

#include "llvm/ADT/StringExtras.h"

namespace modelc {

static llvm::StringRef getName(Topic topic) {
  constexpr llvm::StringLiteral kNames[] = {"fusion", "attention", "tiling"};
  return kNames[static_cast<int>(topic)];
}

bool isExplained(Topic topic) {
  llvm::StringRef wanted = std::getenv("MODELC_EXPLAIN");
  return wanted == "all" || llvm::is_contained(llvm::split(wanted, ','), getName(topic));
}

void printExplanation(Topic topic, mlir::Location node, const std::string &text) {
  std::string name = describeNode(node);
  // One write, because passes run on several threads.
  llvm::errs() << getName(topic).str() + ": " + name + (name.empty() ? "" : ": ") + text + "\n";
}

} // namespace modelc
