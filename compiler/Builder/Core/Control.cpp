#include "compiler/Builder/Core/Control.h"

#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Support/ShapeRefusal.h"

#include "ShellWord.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;

namespace modelc {
namespace {

using enum ElementType;
using Body = std::function<Trip(const Tensor &, const Tensors &)>;

/// Each unrolled trip may need kernels of its own, but its number is known, so it can decide
/// shapes.
constexpr int64_t kMaxUnrolledTrips = 8;
/// A loop that carries a list can only be unrolled.
constexpr int64_t kMaxListTrips = 1024;
constexpr int64_t kDefaultBound = 1024;
/// That of a length, which for speech is 47 seconds in frames of 256 samples.
constexpr int64_t kGenerousBound = 4096;
/// The runtime's limit.
constexpr int kMaxNesting = 32;

std::optional<Size> getKnownSize(const Tensor &scalar) {
  std::optional<std::vector<Scalar>> known = scalar.getKnown();
  return known ? std::optional(std::get<Size>(known->front())) : std::nullopt;
}

Tensor toScalar(const Tensor &value, ElementType type) { return castTo(reshape(value, {}), type); }

std::string qualify(GraphState &graph, const std::string &name) {
  return getNodeName(graph.location).str() + ":" + name;
}

Size createSymbol(GraphState &graph, const std::string &name, int64_t most) {
  std::string base = qualify(graph, name), unique = base;
  for (int number = 2; !graph.symbolNames.insert(unique).second; ++number)
    unique = base + std::to_string(number);
  return Size::symbol(unique, 0, most);
}

void readInto(const Size &symbol, const Tensor &value) {
  GraphState &graph = value.getBuilder().getGraph();
  Tensor wide = toScalar(value, Int64);
  Tensor word = castTo(maximum(minimum(wide, like(wide, INT32_MAX)), like(wide, INT32_MIN)), Int32);
  graph::ReadOp::create(graph.ops, graph.location, materialize(word),
                        base::SizeAttr::get(graph.ops.getContext(), symbol), UnitAttr(),
                        UnitAttr());
}

/// Holds regions while they are built, since an op's results must be known when it is made.
class OpenRegions {
public:
  explicit OpenRegions(GraphState &graph)
      : graph(graph), location(graph.location), reached(graph.reached),
        holder(graph::IfOp::create(graph.ops, location, TypeRange(),
                                   base::SizeAttr::get(graph.ops.getContext(), 0))) {
    int depth = 0;
    for (Operation *op = holder; op != graph.function; op = op->getParentOp())
      ++depth;
    if (depth > kMaxNesting)
      refuse("branches and loops are nested more than {0} deep", kMaxNesting);
  }
  OpenRegions(const OpenRegions &) = delete;
  OpenRegions &operator=(const OpenRegions &) = delete;

  /// After a refusal the holder stays, and the module is thrown away.
  ~OpenRegions() {
    graph.reached = reached;
    graph.location = location;
    if (holder)
      graph.ops.setInsertionPointAfter(holder);
  }

  Block &enter(unsigned number, const Size &taken = 1) {
    Region &region = holder->getRegion(number);
    Block &block = region.empty() ? region.emplaceBlock() : region.front();
    graph.ops.setInsertionPointToEnd(&block);
    graph.reached = min(reached, taken);
    graph.location = location;
    return block;
  }

  void goBefore() {
    graph.ops.setInsertionPoint(holder);
    graph.reached = reached;
  }

  void discard() {
    graph.ops.setInsertionPointAfter(holder);
    graph.reached = reached;
    graph.location = location;
    std::exchange(holder, nullptr)->erase();
  }

  void continueWith(const Tensors &values) {
    graph::ContinueOp::create(graph.ops, location, llvm::map_to_vector(values, materialize));
  }

  /// Makes the real op, and gives its results the element types of `like`.
  template <typename Op, typename... Args>
  Tensors close(Builder &builder, const Tensors &like, Args... args) {
    goBefore();
    Operation *end = &holder->getRegion(0).front().back();
    Operation *op = Op::create(graph.ops, location, end->getOperandTypes(), args...);
    for (auto [region, built] : llvm::zip(op->getRegions(), holder->getRegions()))
      region.takeBody(built);
    graph.ops.setInsertionPointAfter(holder);
    std::exchange(holder, nullptr)->erase();
    Tensors results;
    for (auto [tensor, result] : llvm::zip(like, op->getResults()))
      results.push_back(wrap(builder, tensor.getType(), result));
    return results;
  }

private:
  GraphState &graph;
  Location location;
  Size reached;
  Operation *holder;
};

std::string describe(const Tensor &tensor) {
  return std::string(getName(tensor.getType())) + toString(tensor.getShape());
}

Tensor conform(const Tensor &next, const Tensor &before) {
  std::string mismatch =
      "a carried value changes from " + describe(before) + " to " + describe(next);
  if (next.getType() != before.getType() || next.getRank() != before.getRank())
    throw Refusal(mismatch);
  for (auto [extent, expected] : llvm::zip(next.getShape(), before.getShape()))
    next.getBuilder().requireEqual(extent, expected, mismatch);
  return view(next, before.getShape(), indicesOf(before.getShape()));
}

bool isKnownAs(const Tensor &condition, bool value) {
  return condition ? getKnownSize(toScalar(condition, Bool)) == Size(value) : value;
}

/// Nothing if the loop turns out not to end soon, or to depend on data.
std::optional<Trip> unroll(Builder &builder, const Loop &loop, const Body &body) {
  std::optional<Size> limit = loop.limit ? getKnownSize(toScalar(loop.limit, Int64)) : std::nullopt;
  bool carriesList = llvm::any_of(loop.initial, [](const Tensor &value) { return value.asList(); });
  if (!limit || !limit->isConstant() ||
      limit->getMax() > (carriesList ? kMaxListTrips : kMaxUnrolledTrips) || limit->getMax() < 1)
    return std::nullopt;
  Trip state{loop.initial, {}, loop.start};
  std::vector<Tensors> stacks;
  for (int64_t trip = 0; trip < limit->getMax() && (trip == 0 || !isKnownAs(state.goOn, false));
       ++trip) {
    if (!isKnownAs(state.goOn, true))
      return std::nullopt;
    state = body(builder.known(Int64, {}, {Size(trip)}), state.carried);
    stacks.resize(state.collected.size());
    for (auto [stack, value] : llvm::zip(stacks, state.collected))
      stack.push_back(unsqueeze(value, {0}));
  }
  for (auto [stack, value] : llvm::zip(stacks, state.collected))
    value = concat(stack, 0);
  return state;
}

graph::ScatterOp createScatter(const Tensor &values, const Tensor &offsets, const Size &extent) {
  GraphState &graph = values.getBuilder().getGraph();
  checkLimits({extent});
  Value source = materialize(values), places = materialize(broadcastTo(offsets, values.getShape()));
  return graph::ScatterOp::create(graph.ops, graph.location,
                                  getTensorType({extent}, getElementType(source)), source, places);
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

  Trip build(const Body &body) {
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
    Trip trip = body(castTo(counter, Int64), carried);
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
    Size control = counted ? 0 : createSymbol(graph, "again", 1);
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

Size readSize(const Tensor &value, const std::string &name, int64_t most) {
  if (std::optional<Size> known = getKnownSize(toScalar(value, Int64)))
    return *known;
  Size symbol = createSymbol(value.getBuilder().getGraph(), name, most);
  if (!symbol.isConstant())
    readInto(symbol, value);
  return symbol;
}

int64_t getUserBound(Builder &builder, const std::string &name) {
  GraphState &graph = builder.getGraph();
  std::string symbol = qualify(graph, name);
  graph.boundedNames.insert(symbol);
  if (auto given = graph.userRanges.find(symbol); given != graph.userRanges.end())
    return given->second.max;
  bool isGenerous = graph.isGenerous && name == "length";
  graph.hasDefaultLength = graph.hasDefaultLength || isGenerous;
  int64_t bound = isGenerous ? kGenerousBound : kDefaultBound;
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
  if (!ranksAgree && getKnownSize(toScalar(condition, Bool)))
    return serveOnly(
        true, "its branches differ in rank, so only sizes that make its condition true are served");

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

Trip repeat(Builder &builder, const Loop &loop, const Body &body) {
  if (std::optional<Trip> unrolled = unroll(builder, loop, body))
    return *unrolled;
  return DeviceLoop(builder, loop).build(body);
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
