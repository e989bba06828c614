#include "compiler/Builder/Core/Regions.h"

#include "llvm/ADT/ScopeExit.h"

using namespace mlir;

namespace modelc {
namespace {

using enum ElementType;

Tensor conform(const Tensor &next, const Tensor &before) {
  std::string mismatch =
      "a carried value changes from " + describe(before) + " to " + describe(next);
  if (next.getType() != before.getType() || next.getRank() != before.getRank())
    throw Refusal(mismatch);
  for (auto [extent, expected] : llvm::zip(next.getShape(), before.getShape()))
    next.getBuilder().requireEqual(extent, expected, mismatch);
  return view(next, before.getShape(), indicesOf(before.getShape()));
}

class DeviceLoop {
public:
  DeviceLoop(Builder &builder, const Loop &loop)
      : builder(builder), graph(builder.getGraph()), loop(loop), initial(loop.initial),
        limit(loop.limit ? toScalar(loop.limit, Int64) : builder.full(Int64, {}, INT32_MAX)),
        start(loop.start ? toScalar(loop.start, Bool) : builder.full(Bool, {}, 1)) {
    initial.push_back(builder.full(Int32, {}, 0));
    // Exporters write "no limit" as the largest int64.
    limit = maximum(minimum(limit, like(limit, INT32_MAX)), like(limit, 0));
  }

  Trip build(const LoopBody &body) {
    auto operands = llvm::map_to_vector(initial, materialize);
    std::set<std::string> outerSymbols = graph.symbolNames;
    OpenRegions regions(graph);
    Block &block = regions.enter(0);
    Tensors carried;
    for (auto [tensor, value] : llvm::zip(initial, operands))
      carried.push_back(
          wrap(builder, tensor.getType(), block.addArgument(value.getType(), graph.location)));
    Tensor counter = carried.back();
    carried.pop_back();
    graph.tripCounters.push_back(counter);
    auto leave = llvm::make_scope_exit([&] { graph.tripCounters.pop_back(); });
    Trip trip;
    std::set<Size, SizeOrder> outerChecks = graph.checked;
    try {
      trip = body(castTo(counter, Int64), carried);
    } catch (const BuildAgain &) {
      regions.discard();
      graph.checked = outerChecks;
      graph.symbolNames = outerSymbols;
      throw;
    }
    regions.enter(0);
    refuseVaryingShapes(trip.collected, outerSymbols);

    Size capacity = trip.collected.empty() ? INT32_MAX : getCapacity();
    Tensors next;
    for (auto [value, before] : llvm::zip(trip.carried, carried))
      next.push_back(conform(value, before));
    next.push_back(counter + 1);
    Tensor done = next.back();
    for (const Tensor &value : trip.collected)
      next.push_back(collect(value, counter, capacity));

    bool counted = isKnownAs(trip.goOn, true);
    if (counted && getKnownSize(limit) == Size(INT32_MAX))
      refuse("the loop never ends");
    Size control = counted ? 0 : createSymbol(graph, graph.symbolNames, "again", {0, 1});
    if (!counted)
      readInto(control, toScalar(trip.goOn, Bool) & (castTo(done, Int64) < limit));
    regions.continueWith(next);
    regions.goBefore();
    if (counted)
      control = readSize(where(start, limit, like(limit, 0)), "trips", capacity.getMax());
    else
      readInto(control, start & (limit > 0));
    Tensors results = regions.close<graph::LoopOp>(
        builder, next, base::SizeAttr::get(graph.ops.getContext(), control),
        counted ? UnitAttr() : graph.ops.getUnitAttr(), ValueRange(operands));

    Tensors stacks(results.begin() + std::ssize(initial), results.end());
    Size trips = counted || stacks.empty()
                     ? control
                     : readSize(results[carried.size()], "trips", capacity.getMax());
    for (auto [stack, value] : llvm::zip(stacks, trip.collected)) {
      Shape shape = value.getShape();
      shape.insert(shape.begin(), trips);
      stack = view(stack, shape, {linearize(indicesOf(shape), shape)});
    }
    results.resize(carried.size());
    return {results, stacks};
  }

private:
  Size getCapacity() const {
    std::optional<Size> known = getKnownSize(limit);
    if (known && known->getMax() < INT32_MAX)
      return *known;
    return loop.capacity ? *loop.capacity : getUserBound(builder, "trips");
  }

  void refuseVaryingShapes(const Tensors &collected, const std::set<std::string> &outer) const {
    for (const Tensor &value : collected)
      countElements(value.getShape()).forEachLeaf([&](const Atom &symbol) {
        if (graph.symbolNames.contains(symbol.name) && !outer.contains(symbol.name))
          refuse("it collects {0}, whose shape may differ from trip to trip", describe(value));
      });
  }

  Tensor collect(const Tensor &value, const Tensor &counter, const Size &capacity) {
    const Shape &shape = value.getShape();
    Size count = countElements(shape);
    Tensor offsets = counter * builder.known(Int32, {}, {count}) +
                     builder.fromIndices(Int32, shape, linearize(indicesOf(shape), shape));
    return scatter(value, offsets, capacity * count);
  }

  Builder &builder;
  GraphState &graph;
  const Loop &loop;
  /// Ends with the counter.
  Tensors initial;
  Tensor limit, start;
};

} // namespace

Trip buildLoop(Builder &builder, const Loop &loop, const LoopBody &body) {
  return DeviceLoop(builder, loop).build(body);
}

} // namespace modelc
