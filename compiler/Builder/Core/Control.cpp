#include "compiler/Builder/Core/Control.h"

#include "compiler/Builder/Core/Regions.h"
#include "compiler/Builder/Sizes/LooseSizes.h"
#include "compiler/Support/ShapeRefusal.h"

#include "ShellWord.h"

using namespace mlir;

namespace modelc {
namespace {

using enum ElementType;
constexpr int64_t kDefaultBound = 1024;
/// That of a length, which for speech is 47 seconds in frames of 256 samples.
constexpr int64_t kGenerousBound = 4096;
std::string qualify(GraphState &graph, const std::string &name) {
  return getNodeName(graph.location).str() + ":" + name;
}

graph::ScatterOp createScatter(const Tensor &values, const Tensor &offsets, const Size &extent) {
  GraphState &graph = values.getBuilder().getGraph();
  checkLimits({extent});
  Value source = materialize(values), places = materialize(broadcastTo(offsets, values.getShape()));
  return graph::ScatterOp::create(graph.ops, graph.location,
                                  getTensorType({extent}, getElementType(source)), source, places);
}

} // namespace

Size createSymbol(GraphState &graph, std::set<std::string> &names, const std::string &name,
                  Interval range) {
  std::string base = qualify(graph, name), unique = base;
  for (int number = 2; graph.symbolNames.contains(unique) || graph.hostSymbolNames.contains(unique);
       ++number)
    unique = base + std::to_string(number);
  names.insert(unique);
  return Size::symbol(unique, range.min, range.max);
}

void readInto(const Size &symbol, const Tensor &value) {
  GraphState &graph = value.getBuilder().getGraph();
  Tensor wide = toScalar(value, Int64);
  Tensor word = castTo(maximum(minimum(wide, like(wide, INT32_MAX)), like(wide, INT32_MIN)), Int32);
  graph::ReadOp::create(graph.ops, graph.location, materialize(word),
                        base::SizeAttr::get(graph.ops.getContext(), symbol), UnitAttr(),
                        UnitAttr());
}

Size readSize(const Tensor &value, const std::string &name, int64_t most) {
  return readSize(value, name, Interval{0, most});
}

Size readSize(const Tensor &value, const std::string &name, Interval range) {
  if (std::optional<Size> known = getKnownSize(toScalar(value, Int64)))
    return *known;
  GraphState &graph = value.getBuilder().getGraph();
  Size symbol = createSymbol(graph, graph.symbolNames, name, range);
  if (!symbol.isConstant())
    readInto(symbol, value);
  return symbol;
}

int64_t getUserBound(Builder &builder, const std::string &name, std::optional<int64_t> fallback) {
  GraphState &graph = builder.getGraph();
  std::string symbol = qualify(graph, name);
  graph.boundedNames.insert(symbol);
  if (auto given = graph.userRanges.find(symbol); given != graph.userRanges.end())
    return given->second.max;
  bool isGenerous = graph.isGenerous && !fallback && name == "length";
  graph.hasDefaultLength = graph.hasDefaultLength || isGenerous;
  int64_t bound = fallback.value_or(isGenerous ? kGenerousBound : kDefaultBound);
  builder.note(llvm::formatv(
      "the computed size '{0}' gets the default range 0..{1}; change it with --dim {2}=0..MAX",
      symbol, bound, format::toShellWord(symbol)));
  return bound;
}

Tensors branch(const Tensor &condition, const std::function<Tensors()> &ifTrue,
               const std::function<Tensors()> &ifFalse) {
  Builder &builder = condition.getBuilder();
  Size taken = readSize(toScalar(condition, Bool), "taken", 1);
  if (taken.isConstant())
    return taken != 0 ? ifTrue() : ifFalse();
  OpenRegions regions(builder.getGraph());
  auto serveOnly = [&](bool holds, const std::string &message) {
    regions.discard();
    if (!builder.getGraph().servesOneElsewhere)
      builder.note(describeNode(builder.getGraph().location) + ": " + message);
    builder.require(holds ? taken - 1 : -taken, message);
    return holds ? ifTrue() : ifFalse();
  };
  Tensors first, second;
  for (bool side : {true, false}) {
    regions.enter(side ? 0 : 1, side ? taken : 1 - taken);
    try {
      (side ? first : second) = side ? ifTrue() : ifFalse();
    } catch (const ShapeRefusal &refusal) {
      return serveOnly(!side, llvm::formatv("its condition must be {0}, as the other branch cannot "
                                            "take these sizes: {1}",
                                            !side, refusal.what()));
    }
  }
  if (first.size() != second.size())
    refuse("its branches give {0} and {1} results", first.size(), second.size());

  bool ranksAgree =
      llvm::all_of_zip(first, second, [](auto &a, auto &b) { return a.getRank() == b.getRank(); });
  // PyTorch exports `squeeze` of a symbolic axis in this way.
  if (!ranksAgree && getKnownSize(toScalar(condition, Bool))) {
    bool holds = true;
    taken.forEachLeaf([&](const Atom &leaf) {
      auto at = [&](int64_t value) {
        return taken.substitute([&](const Atom &) { return Size(value); });
      };
      if (at(1) != at(2) &&
          noteRankDecider(builder, Size::symbol(leaf.name, leaf.bounds.min, leaf.bounds.max)))
        holds = at(2) != 0;
    });
    return serveOnly(holds,
                     llvm::formatv("its branches differ in rank, so only sizes that make its "
                                   "condition {0} are served",
                                   holds));
  }

  std::vector<Shape> shapes;
  for (auto [a, b] : llvm::zip(first, second)) {
    if (a.getType() != b.getType() || a.getRank() != b.getRank())
      refuse("its branches give {0} and {1}, and the condition is known only at run time\n"
             "  note: fix what decides it with --const or --dim",
             describe(a), describe(b));
    Shape &shape = shapes.emplace_back();
    for (auto [x, y] : llvm::zip(a.getShape(), b.getShape()))
      shape.push_back(x == y ? x : max(taken * x, max(1 - taken, 0) * y));
  }
  for (unsigned side : {0U, 1U}) {
    regions.enter(side);
    Tensors values;
    for (auto [value, shape] : llvm::zip(side == 0 ? first : second, shapes))
      values.push_back(view(value, shape, indicesOf(shape)));
    regions.continueWith(values);
  }
  return regions.close<graph::IfOp>(
      builder, first, base::SizeAttr::get(builder.getGraph().ops.getContext(), taken));
}

Tensor scatter(const Tensor &values, const Tensor &offsets, const Size &extent) {
  return wrap(values.getBuilder(), values.getType(), createScatter(values, offsets, extent));
}

Tensor findLastPositions(const Tensor &offsets, const Size &extent) {
  Builder &builder = offsets.getBuilder();
  const Shape &shape = offsets.getShape();
  graph::ScatterOp op =
      createScatter(builder.fromIndices(Int32, shape, indicesOf(shape)[0]), offsets, extent);
  op.setLargest(true);
  return wrap(builder, Int32, op);
}

} // namespace modelc
