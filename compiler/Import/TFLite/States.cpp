#include "compiler/Import/TFLite/States.h"

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Builder/Ops/Indexing.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::tflite {
namespace {

/// The graph importer refuses anything deeper.
constexpr int kMaxDepth = 64;

std::string getNextName(const std::string &name) { return name + ":next"; }

bool isKnownZero(const Tensor &x) {
  // A large tensor has a known element only if all are equal.
  auto known = x.getKnown() ? x.getKnown() : slice(flatten(x), 0, 0, 1).getKnown();
  return known && llvm::all_of(*known, [](const Scalar &scalar) {
           return scalar == Scalar(Size(0)) || scalar == Scalar(0.0);
         });
}

} // namespace

States::States(GraphImporter &main, std::set<std::string> taken) : context(main.context) {
  if (main.subgraph.operations())
    for (const Operation *operation : *main.subgraph.operations())
      if (const auto *options = operation->options_as<CallOnceOptions>())
        GraphImporter(context, options->subgraph()).call({});
  visit(main, {}, 0);

  auto add = [&](const std::string &wanted, std::optional<int64_t> variable, const Tensor &first) {
    // --state reads '*' as a wildcard.
    std::string base = wanted.empty() ? "variable" : wanted;
    std::ranges::replace(base, '*', '_');
    std::string name = base;
    for (size_t number = states.size(); taken.contains(name) || taken.contains(getNextName(name));)
      name = base + "_" + std::to_string(++number);
    taken.insert({name, getNextName(name)});
    states.push_back({name, variable, first});
  };
  for (int64_t number : changed)
    if (const Variable &variable = context.variables[number];
        variable.value && countElements(variable.value.getShape()) != 0)
      add(variable.name, number, variable.value);
  if (!llvm::all_of(states, [](const State &state) { return isKnownZero(state.first); }))
    add("has_run", std::nullopt, context.builder.full(ElementType::Int32, {}, 0));
}

void States::declareVariable(int64_t variable, const TensorInfo &info) {
  if (context.variables[variable].value)
    return;
  Numbers extents = toIntegers(info.shape());
  Scales scales(info);
  context.variables[variable].value =
      context.builder.full(getElementType(info), {extents.begin(), extents.end()},
                           scales ? static_cast<double>(scales.zeros[0]) : 0);
}

/// `handles` gives the variable that each resource tensor stands for.
void States::visit(const GraphImporter &graph, std::map<int64_t, int64_t> handles, int depth) {
  if (!graph.subgraph.operations() || depth > kMaxDepth)
    return;
  for (const Operation *operation : *graph.subgraph.operations()) {
    Numbers inputs = toIntegers(operation->inputs()), outputs = toIntegers(operation->outputs());
    spendSteps(context.builder, 1 + std::ssize(inputs) + std::ssize(outputs));
    for (int64_t tensor : inputs)
      if (tensor != -1 && graph.getInfo(tensor).is_variable()) {
        int64_t variable = context.variables.identify(graph.getInfo(tensor));
        declareVariable(variable, graph.getInfo(tensor));
        changed.insert(variable);
      }
    Builtin builtin = context.file.getBuiltin(*operation);
    auto handle = inputs.empty() ? handles.end() : handles.find(inputs[0]);
    if (const auto *options = operation->options_as<VarHandleOptions>();
        options && !outputs.empty())
      handles[outputs[0]] = context.variables.identify(*options);
    else if (builtin == Builtin::READ_VARIABLE && handle != handles.end() && !outputs.empty())
      declareVariable(handle->second, graph.getInfo(outputs[0]));
    else if (builtin == Builtin::ASSIGN_VARIABLE && handle != handles.end())
      changed.insert(handle->second);

    if (builtin == Builtin::IF && !inputs.empty())
      inputs.erase(inputs.begin());
    for (int64_t number : getCalledSubgraphs(*operation)) {
      GraphImporter inner(context, number);
      std::map<int64_t, int64_t> passed;
      for (auto [tensor, parameter] : llvm::zip(inputs, toIntegers(inner.subgraph.inputs())))
        if (handles.contains(tensor))
          passed[parameter] = handles[tensor];
      visit(inner, passed, depth + 1);
    }
    if (builtin == Builtin::WHILE)
      for (auto [tensor, result] : llvm::zip(inputs, outputs))
        if (handles.contains(tensor))
          handles[result] = handles[tensor];
  }
}

void States::declare(std::vector<DeclaredInput> &inputs, std::vector<std::string> &outputs,
                     InputOverrides &overrides) const {
  for (const State &state : states) {
    std::vector<DeclaredSize> shape;
    for (const Size &extent : state.first.getShape())
      shape.emplace_back(extent.getMax());
    inputs.push_back({state.name, state.first.getType(), shape});
    outputs.push_back(getNextName(state.name));
    overrides.states.push_back(state.name + "=" + outputs.back());
  }
}

void States::start(std::span<const Tensor> stored) {
  for (auto [state, value] : llvm::zip(states, stored))
    if (state.variable)
      context.variables[*state.variable].value =
          isKnownZero(state.first) ? value : where(stored.back() > 0, value, state.first);
}

void States::finish(std::vector<Tensor> &outputs) const {
  for (const State &state : states)
    outputs.push_back(state.variable ? context.variables[*state.variable].value
                                     : like(state.first, 1));
}

} // namespace modelc::tflite
