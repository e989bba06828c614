#include "compiler/Import/TFLite/GraphImporter.h"

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Import/TFLite/Operators.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"

namespace modelc::tflite {
namespace {

constexpr int kMaxDepth = 64;

/// Gives a result the type that the file declares. A complex one is a list of its two parts.
Tensor conform(const Tensor &result, const TensorInfo &info) {
  if (info.type() == TensorType::RESOURCE || info.type() == TensorType::COMPLEX64)
    return result;
  ElementType type = getElementType(info);
  if (Scales scales(info); scales && isFloat(result.getType()))
    return toCodes(result, scales, type);
  return castTo(result, type);
}

} // namespace

Numbers getCalledSubgraphs(const Operation &operation) {
  if (const auto *options = operation.options_as<IfOptions>())
    return {options->if_true(), options->if_false()};
  if (const auto *options = operation.options_as<WhileOptions>())
    return {options->condition(), options->body()};
  if (const CompositeOptions *options = operation.more_options_as_CompositeOptions())
    return {options->subgraph()};
  return {};
}

Tensor GraphImporter::lookUp(int64_t tensor) {
  if (auto found = values.find(tensor); found != values.end())
    return found->second;
  const TensorInfo &info = getInfo(tensor);
  if (info.is_variable())
    if (Tensor value = context.variables[context.variables.identify(info)].value)
      return value;
  if (auto found = context.constants.find(&info); found != context.constants.end())
    return found->second;
  if (!context.file.isConstant(info) && !info.sparsity() &&
      !llvm::is_contained(toIntegers(info.shape()), 0))
    refuse("nothing defines '{0}'", toText(info.name()));
  try {
    Tensor value = context.file.readConstant(context.builder, info);
    return context.constants[&info] = value;
  } catch (const Refusal &refusal) {
    refuse("weight '{0}': {1}", toText(info.name()), refusal.what());
  }
}

bool GraphImporter::hasEffect(const Operation &operation) const {
  if (context.file.getBuiltin(operation) == Builtin::ASSIGN_VARIABLE)
    return true;
  return !getCalledSubgraphs(operation).empty() && !context.variables.all.empty();
}

std::vector<const Operation *> GraphImporter::select(std::set<int64_t> &needed,
                                                     bool withEffects) const {
  std::vector<const Operation *> selected;
  if (!subgraph.operations())
    return selected;
  for (uint32_t number = subgraph.operations()->size(); number-- > 0;) {
    const Operation &operation = *subgraph.operations()->Get(number);
    Numbers inputs = toIntegers(operation.inputs()), outputs = toIntegers(operation.outputs());
    spendSteps(context.builder, 1 + std::ssize(inputs) + std::ssize(outputs));
    if (llvm::any_of(outputs, [&](int64_t tensor) { return needed.contains(tensor); }) ||
        (withEffects && hasEffect(operation))) {
      needed.insert(inputs.begin(), inputs.end());
      selected.push_back(&operation);
    }
  }
  std::ranges::reverse(selected);
  return selected;
}

std::set<int64_t> GraphImporter::findNeeded(const Numbers &outputs, bool withEffects) const {
  std::set<int64_t> needed(outputs.begin(), outputs.end());
  select(needed, withEffects);
  return needed;
}

std::vector<Tensor> GraphImporter::build(const Numbers &outputs, bool withEffects) {
  std::set<int64_t> needed(outputs.begin(), outputs.end());
  for (const Operation *operation : select(needed, withEffects)) {
    importOperation(*operation);
    // The node that passed the limit has been noted, and every later one would say the same.
    if (isOutOfSteps(context.builder))
      return std::vector<Tensor>(outputs.size());
  }
  std::vector<Tensor> results;
  for (int64_t tensor : outputs)
    results.push_back(lookUp(tensor));
  return results;
}

std::vector<Tensor> GraphImporter::enter(const std::vector<Tensor> &arguments,
                                         const Numbers &outputs, bool withEffects) {
  Numbers inputs = toIntegers(subgraph.inputs());
  spendSteps(context.builder, kStepsPerTensor + std::ssize(inputs) + std::ssize(outputs));
  if (inputs.size() != arguments.size())
    refuse("its subgraph takes {0} inputs, not {1}", inputs.size(), arguments.size());
  auto leave = llvm::make_scope_exit([&] { --context.depth; });
  if (++context.depth > kMaxDepth)
    refuse("subgraphs are nested more than {0} deep", kMaxDepth);
  values.clear();
  for (auto [tensor, argument] : llvm::zip(inputs, arguments))
    if (argument)
      define(tensor, argument);
  size_t before = context.problems.size();
  std::vector<Tensor> results = build(outputs, withEffects);
  if (context.problems.size() > before || llvm::any_of(results, std::logical_not()))
    throw AlreadyNoted();
  return results;
}

std::vector<Tensor> GraphImporter::call(const std::vector<Tensor> &arguments) {
  return enter(arguments, toIntegers(subgraph.outputs()), /*withEffects=*/true);
}

std::vector<Tensor> GraphImporter::evaluate(const std::vector<Tensor> &arguments,
                                            const Numbers &positions) {
  Numbers all = toIntegers(subgraph.outputs()), outputs;
  for (int64_t position : positions) {
    if (position >= std::ssize(all))
      refuse("its subgraph gives only {0} results", all.size());
    outputs.push_back(all[position]);
  }
  auto restore = llvm::make_scope_exit([&, saved = context.variables.all] {
    for (auto [number, variable] : llvm::enumerate(context.variables.all))
      variable.value = number < saved.size() ? saved[number].value : Tensor();
  });
  return enter(arguments, outputs, /*withEffects=*/false);
}

std::vector<Tensor> GraphImporter::buildOperation(const Operation &operation,
                                                  const std::string &kind) {
  auto handler = getAllOperators().find(kind);
  if (handler == getAllOperators().end())
    throw Refusal(explainMissing(context.file.getBuiltin(operation), kind));
  std::vector<Tensor> inputs;
  for (int64_t tensor : toIntegers(operation.inputs()))
    if (!inputs.emplace_back(tensor == -1 ? Tensor() : lookUp(tensor)) && tensor != -1)
      throw AlreadyNoted();
  Node node(*this, operation, std::move(inputs));
  std::vector<Tensor> results = handler->second(node);
  if (results.size() != node.countOutputs())
    refuse("it has {0} outputs, but gives {1}", node.countOutputs(), results.size());
  for (auto [position, result] : llvm::enumerate(results))
    result = conform(result, node.getOutputInfo(position));
  return results;
}

void GraphImporter::importOperation(const Operation &operation) {
  Numbers outputs = toIntegers(operation.outputs());
  // An operation has no name of its own.
  std::string kind = context.file.getKind(operation);
  std::string name = outputs.empty() ? kind : toText(getInfo(outputs[0]).name());
  if (name.empty() && !outputs.empty())
    name = "tensor " + std::to_string(outputs[0]);
  context.builder.setNode(name, kind);
  std::vector<Tensor> results;
  try {
    spendSteps(context.builder, kStepsPerTensor);
    results = buildOperation(operation, kind);
  } catch (const Refusal &refusal) {
    context.problems.push_back(llvm::formatv("node '{0}' ({1}): {2}", name, kind, refusal.what()));
  } catch (const AlreadyNoted &) {
    results.clear();
  }
  results.resize(outputs.size());
  for (auto [tensor, result] : llvm::zip(outputs, results))
    define(tensor, result);
}

} // namespace modelc::tflite
