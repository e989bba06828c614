#include "compiler/Weights/Recipes.h"

using namespace mlir;

namespace modelc {
namespace {

/// Attributes and types are unique in their context, so their addresses tell them apart.
class Describer {
public:
  size_t add(Value value) {
    if (auto found = numbers.find(value); found != numbers.end())
      return found->second;
    Operation *op = value.getDefiningOp();
    if (!op)
      return numbers[value] = ++count;
    std::string own;
    llvm::raw_string_ostream stream(own);
    stream << op->getName() << op->getAttrDictionary().getAsOpaquePointer()
           << value.getType().getAsOpaquePointer();
    for (Value operand : op->getOperands())
      stream << " " << add(operand);
    for (Region &region : op->getRegions()) {
      for (Value argument : region.getArguments())
        add(argument);
      stream << " {" << add(region.front().getTerminator()->getOperand(0));
    }
    // Two equal ops count as one, as they would after a search for common subexpressions.
    auto [place, isNew] = lines.try_emplace(own, count + 1);
    if (isNew)
      text += std::to_string(++count) + own + "\n";
    return numbers[value] = place->second;
  }

  std::string text;

private:
  DenseMap<Value, size_t> numbers;
  llvm::StringMap<size_t> lines;
  size_t count = 0;
};

} // namespace

std::string describeRecipe(Value tensor) {
  Describer describer;
  describer.add(tensor);
  return describer.text;
}

Value cloneWithProducers(OpBuilder &builder, Value value, IRMapping &clones) {
  if (!clones.contains(value)) {
    for (Value operand : value.getDefiningOp()->getOperands())
      cloneWithProducers(builder, operand, clones);
    builder.clone(*value.getDefiningOp(), clones);
  }
  return clones.lookup(value);
}

} // namespace modelc
