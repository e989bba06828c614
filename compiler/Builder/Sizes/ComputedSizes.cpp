#include "compiler/Builder/Sizes/ComputedSizes.h"

#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Sizes/Tracer.h"

#include "Arithmetic.h"

#include <cmath>

using namespace mlir;

namespace modelc {
namespace {

using Op = schema::Operator;

constexpr double kMostTrials = 300'000;
constexpr size_t kMostChecks = 16;
constexpr int64_t kLeastDefault = 16, kMostDefault = 4096;
constexpr double kModerateElements = 1 << 26;

/// What a program of sizes alone gives over the ranges of those.
struct Survey {
  Interval range = {INT64_MAX, INT64_MIN};
  /// A symbol that it always equals.
  std::optional<Size> symbol;
};

void evaluate(const HostProgram &program, std::vector<int64_t> &values) {
  for (auto [node, value] : llvm::zip(program.nodes, values))
    if (node.op != Op::Symbol)
      value = node.op == Op::Constant ? node.leaf.getConstantTerm()
                                      : format::apply(node.op, values[node.lhs], values[node.rhs]);
}

/// Appends the checks that test nothing but the program's own symbols.
Axes appendChecks(const GraphState &graph, const Tracer &tracer, HostProgram &program) {
  Axes checks;
  for (const Size &slack : graph.checked) {
    bool isOwn = checks.size() < kMostChecks;
    slack.forEachLeaf([&](const Atom &leaf) {
      isOwn = isOwn &&
              program.numbers.contains(Size::symbol(leaf.name, leaf.bounds.min, leaf.bounds.max));
    });
    if (isOwn)
      checks.push_back(tracer.append(slack, program));
  }
  return checks;
}

/// Tries every combination of sizes or, if those are too many, a grid of them.
Survey survey(const GraphState &graph, const Tracer &tracer, HostProgram program) {
  int64_t result = std::ssize(program.nodes) - 1;
  Axes symbols;
  double trials = 1;
  for (auto [number, node] : llvm::enumerate(program.nodes))
    if (node.op == Op::Symbol) {
      symbols.push_back(static_cast<int64_t>(number));
      trials *= static_cast<double>(node.leaf.getMax() - node.leaf.getBounds().min + 1);
    }
  bool isComplete = trials <= kMostTrials;
  Axes checks = isComplete && graph.reached == 1 ? appendChecks(graph, tracer, program) : Axes();
  auto points =
      static_cast<int64_t>(std::pow(kMostTrials, 1.0 / static_cast<double>(symbols.size())));
  std::vector<Interval> ranges;
  for (int64_t symbol : symbols)
    ranges.push_back(program.nodes[symbol].leaf.getBounds());

  Survey found;
  Axes equal = isComplete ? symbols : Axes();
  std::vector<int64_t> values(program.nodes.size());
  for (int64_t trial = 0, rest = 0; rest == 0; ++trial) {
    rest = trial;
    for (auto [symbol, range] : llvm::zip(symbols, ranges)) {
      int64_t width = range.max - range.min;
      int64_t gaps = isComplete ? width : std::clamp<int64_t>(points - 1, 1, width);
      values[symbol] = range.min + rest % (gaps + 1) * width / gaps;
      rest /= gaps + 1;
    }
    evaluate(program, values);
    // A division by an empty size gives no size.
    if (llvm::any_of(checks, [&](int64_t check) { return values[check] < 0; }) ||
        std::abs(values[result]) > INT32_MAX)
      continue;
    found.range = {std::min(found.range.min, values[result]),
                   std::max(found.range.max, values[result])};
    std::erase_if(equal, [&](int64_t symbol) { return values[symbol] != values[result]; });
  }
  if (found.range.min > found.range.max)
    refuse("a computed size is out of range for all sizes of the inputs");
  if (!equal.empty())
    found.symbol = program.nodes[equal[0]].leaf;
  if (!isComplete)
    found.range = {std::min(found.range.min, (found.range.min + 1) / 2),
                   found.range.max + std::abs(found.range.max) / 32 + 2};
  return found;
}

Size addHostSize(GraphState &graph, const HostProgram &program, const std::string &name,
                 Interval range) {
  // A symbol has at least two values, and the host must still test the one.
  Size symbol = createSymbol(graph, graph.hostSymbolNames, name,
                             {range.min, std::max(range.max, range.min + 1)});
  MLIRContext *context = graph.ops.getContext();
  SmallVector<Attribute> parts = {base::SizeAttr::get(context, symbol)};
  for (const HostProgram::Node &node : program.nodes)
    if (node.op == Op::Constant || node.op == Op::Symbol)
      parts.push_back(base::SizeAttr::get(context, node.leaf));
    else
      parts.push_back(
          graph.ops.getDenseI64ArrayAttr({static_cast<int64_t>(node.op), node.lhs, node.rhs}));
  graph.hostSizes.push_back(graph.ops.getArrayAttr(parts));
  return symbol;
}

Shape traceAll(Tracer &tracer, const Tensor &values) {
  if (isFloat(values.getType()))
    refuse("a size is {0}, but an integer is needed", getName(values.getType()));
  Shape traced;
  if (std::optional<std::vector<Scalar>> known = values.getKnown()) {
    for (const Scalar &scalar : *known)
      traced.push_back(std::get<Size>(scalar));
    return traced;
  }
  std::optional<int64_t> count = countIfSmall(values.getShape());
  if (!count)
    refuse("a list of sizes needs a small and fixed length, but this one has the shape {0}",
           toString(values.getShape()));
  for (int64_t offset = 0; offset < *count; ++offset)
    traced.push_back(tracer.trace(materialize(values), offset));
  return traced;
}

int64_t chooseDefault(const Shape &traced, const Tracer &tracer, const SizeLimits &limits) {
  auto countAsShape = [&](double bound) {
    double count = 1;
    for (const Size &size : traced)
      count *=
          tracer.hasSteps(size) ? bound : std::max<double>(static_cast<double>(size.getMax()), 1);
    return count;
  };
  int64_t bound = kMostDefault;
  while (bound > kLeastDefault &&
         (limits.countElements ? limits.countElements(static_cast<double>(bound))
                               : countAsShape(static_cast<double>(bound))) > kModerateElements)
    bound /= 2;
  return bound;
}

} // namespace

std::vector<std::optional<Size>> findKnownSizes(const Tensor &values) {
  Tracer tracer(values.getBuilder().getGraph());
  std::vector<std::optional<Size>> known;
  for (const Size &size : traceAll(tracer, values))
    known.push_back(tracer.hasSteps(size) ? std::nullopt : std::optional(size));
  return known;
}

bool isAllOnes(const Tensor &values) {
  return values.getState().known == std::vector<Scalar>{Size(1)};
}

bool followsFromSizes(const Tensor &values) {
  Tracer tracer(values.getBuilder().getGraph());
  HostProgram program;
  for (const Size &size : traceAll(tracer, values))
    tracer.append(size, program);
  return !program.needsDevice && !program.readsInputs;
}

Shape computeSizes(const Tensor &values, const std::string &name, const SizeLimits &limits) {
  Builder &builder = values.getBuilder();
  GraphState &graph = builder.getGraph();
  Tracer tracer(graph);
  Shape sizes = traceAll(tracer, values);
  int64_t fallback = chooseDefault(sizes, tracer, limits);
  for (auto [offset, size] : llvm::enumerate(sizes)) {
    if (!tracer.hasSteps(size))
      continue;
    std::string key = size.str(), own = sizes.size() == 1 ? name : name + std::to_string(offset);
    if (auto found = graph.sizesOfValues.find(key); found != graph.sizesOfValues.end()) {
      size = found->second;
      continue;
    }
    HostProgram program;
    tracer.append(size, program);
    Interval range = size.getBounds();
    // The host would test an input's value even if the branch that uses it is not taken.
    bool isOnHost = !program.needsDevice && (!program.readsInputs || graph.reached == 1);
    std::optional<Size> same;
    if (isOnHost && !program.readsInputs) {
      Survey found = survey(graph, tracer, program);
      range = found.range;
      same = range.min == range.max ? range.min : found.symbol;
    }
    range.min = std::max(range.min, limits.least);
    range.max = std::min(range.max, limits.most.value_or(range.max));
    if (!same && range.max >= INT32_MAX)
      range.max = getUserBound(builder, own, fallback);
    range.max = std::max(range.max, range.min);
    if (same)
      size = *same;
    else if (isOnHost)
      size = addHostSize(graph, program, own, range);
    else
      size =
          readSize(view(reshape(values, {std::ssize(sizes)}), {}, {static_cast<int64_t>(offset)}),
                   own, range);
    if (isOnHost || graph.ops.getInsertionBlock() == &graph.function.front())
      graph.sizesOfValues[key] = size;
  }
  return sizes;
}

} // namespace modelc
