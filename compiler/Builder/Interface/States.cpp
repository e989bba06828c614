// A state with symbolic sizes is a view of memory that is laid out at their upper bounds, so no
// element moves when a size changes. One that grows is laid out at their rooms instead, and only
// the runtime moves it, when it raises those. Its next value is scattered into that memory. Where
// that value is the old one with more at its end, as a KV cache's is, only the new part is written,
// and the graph reads the whole from the state.
#include "compiler/Builder/Interface/States.h"

#include "compiler/Builder/Core/Ops.h"
#include "compiler/Builder/Interface/Ports.h"
#include "compiler/Support/RangeRefusal.h"
#include "compiler/Support/StateStorage.h"
#include "dialects/Base/Rooms.h"

#include "llvm/Support/Regex.h"

#include <numeric>

using namespace mlir;

namespace modelc {
namespace {

constexpr const char *kRunCounter = "random_counter";

/// The name that `to` gives, if `name` matches `from`.
std::optional<std::string> translate(StringRef name, StringRef from, StringRef to) {
  if (name == from)
    return to.str();
  SmallVector<std::string> literals;
  for (StringRef literal : llvm::split(from, '*'))
    literals.push_back(llvm::Regex::escape(literal));
  SmallVector<StringRef> matches;
  if (from.count('*') != to.count('*') ||
      !llvm::Regex("^" + llvm::join(literals, "(.*)") + "$").match(name, &matches))
    return std::nullopt;
  std::string result;
  for (auto [number, literal] : llvm::enumerate(llvm::to_vector(llvm::split(to, '*'))))
    result += (number == 0 ? "" : matches[number].str()) + literal.str();
  return result;
}

/// By input, and empty for a state that runs only read. A name may hold '=', so each place is tried
/// as the one that divides the pair.
std::map<std::string, std::string> expand(StringRef pair, const std::vector<std::string> &inputs) {
  std::map<std::string, std::string> outputs;
  for (size_t at = pair.find('='); at != StringRef::npos && outputs.empty();
       at = pair.find('=', at + 1))
    for (const std::string &input : inputs)
      if (auto output = translate(input, pair.take_front(at), pair.drop_front(at + 1)))
        outputs[input] = *output;
  if (outputs.empty())
    for (const std::string &input : inputs)
      if (translate(input, pair, pair))
        outputs[input] = "";
  return outputs;
}

Shape getCapacity(const Shape &shape) {
  Shape capacity;
  for (const Size &extent : shape)
    capacity.emplace_back(extent.getMax());
  return capacity;
}

/// Nothing unless each extent is a constant or a symbol.
std::optional<Shape> getRooms(Shape shape, const std::set<std::string> &growing) {
  // The runtime keeps a growing symbol's room a multiple of this, or the maximum.
  constexpr int64_t kGranule = 16;
  for (Size &extent : shape) {
    if (extent.isConstant())
      continue;
    if (getSymbolName(extent).empty())
      return std::nullopt;
    int64_t step =
        growing.contains(getSymbolName(extent)) ? std::gcd(extent.getMax(), kGranule) : 1;
    extent = floorDiv(getRoom(*extent.asAtom()), step) * step;
  }
  return shape;
}

Tensor viewPart(const Tensor &memory, const Shape &capacity, const Shape &shape) {
  return view(memory, shape, {linearize(indicesOf(shape), capacity)});
}

std::string describeMismatch(const State &state) {
  return llvm::formatv("state '{0}' is {1}{2}, but its next value '{3}' is {4}{5}", state.input,
                       getName(state.old.getType()), toString(state.old.getShape()), state.output,
                       getName(state.next.getType()), toString(state.next.getShape()));
}

/// What is written to the state's memory for `x`. Halves are rounded as an output's are.
Tensor toStored(const State &state, const Tensor &x) {
  return state.holdsHalves ? fromBits(toBits(x), x.getType()) : toBits(x);
}

/// The memory, with `bits` in it from `start` on.
Tensor writePart(const State &state, const Tensor &bits, const Indices &start) {
  GraphState &graph = bits.getBuilder().getGraph();
  const Shape &shape = bits.getShape();
  Indices indices = indicesOf(shape);
  for (auto [index, first] : llvm::zip(indices, start))
    index = index + first;
  Value offsets = graph::IndexOp::create(
      graph.ops, graph.location, getTensorType(shape, graph.ops.getI32Type()),
      base::IndexMapAttr::get(graph.ops.getContext(), shape, {linearize(indices, state.capacity)}));
  Value memory = materialize(state.memory);
  return wrap(bits.getBuilder(), bits.getType(),
              graph::ScatterOp::create(graph.ops, graph.location, memory.getType(),
                                       materialize(bits), offsets, memory));
}

/// No kernel stores less than a word, so every word of narrow elements is written again.
Tensor rewriteAll(const State &state, const Tensor &bits) {
  const Shape &capacity = state.capacity;
  auto padded = [&](const Tensor &x) { return view(x, capacity, indicesOf(capacity), /*pad=*/0); };
  return where(padded(bits.getBuilder().full(ElementType::Bool, bits.getShape(), 1)), padded(bits),
               reshape(state.memory, capacity));
}

/// Null unless the next value is a concatenation that starts with the old one.
Tensor appendInPlace(const State &state) {
  Builder &builder = state.old.getBuilder();
  GraphState &graph = builder.getGraph();
  ElementType type = state.old.getType();
  auto whole = materialize(state.next).getDefiningOp<graph::ConcatOp>();
  bool isStoredAsComputed =
      isFloat(type) ? type == ElementType::Float32 || state.holdsHalves : getBitWidth(type) >= 32;
  if (!whole || whole.getInputs()[0] != materialize(state.old) || !isStoredAsComputed)
    return {};

  OpBuilder::InsertionGuard restore(graph.ops);
  graph.ops.setInsertionPoint(whole);
  graph.location = whole.getLoc();
  auto axis = static_cast<int64_t>(whole.getAxis());
  std::vector<Tensor> parts;
  for (Value part : whole.getInputs().drop_front())
    parts.push_back(wrap(builder, type, part));
  Indices start(state.old.getRank());
  start[axis] = state.old.getExtent(axis);
  Tensor memory = writePart(state, toStored(state, concat(parts, axis)), start);
  whole.replaceAllUsesWith(materialize(viewPart(memory, state.capacity, state.next.getShape())));
  return memory;
}

class Updater {
public:
  explicit Updater(const std::set<std::string> &growing) : growing(growing) {}

  void update(const State &state) {
    Builder &builder = state.old.getBuilder();
    GraphState &graph = builder.getGraph();
    builder.setNode(state.input, "state");
    const Shape &before = state.old.getShape(), after = getNextShape(state);
    ElementType type = state.old.getType();
    NamedAttrList port = describePort(graph.ops, state.input, type, before);
    if (state.holdsHalves)
      port.set(kStoredAsHalves, graph.ops.getUnitAttr());
    Tensor memory;
    if (state.output.empty() || state.isReplaced)
      port.set(state.isReplaced ? kStateIsReplaced : kStateIsKept, graph.ops.getUnitAttr());
    if (after != before) {
      port.set("next", base::ShapeAttr::get(graph.ops.getContext(), after));
      if ((memory = appendInPlace(state)))
        port.set("appends", graph.ops.getUnitAttr());
      else if (!state.isReplaced)
        builder.note(llvm::formatv(
            "state '{0}' is copied in each run; only a state of float32, float16 or 32- or 64-bit "
            "integers, whose next value is a concatenation that starts with it, grows in place",
            state.input));
    }
    if (state.output.empty()) {
      graph.outputs.push_back(graph.function.getArgument(state.argument));
    } else if (!memory) {
      memory = toStored(state, view(state.next, after, indicesOf(after)));
      if (before != getCapacity(before))
        memory = getBitWidth(type) < 32 && !state.holdsHalves
                     ? rewriteAll(state, memory)
                     : writePart(state, memory, Indices(after.size()));
    }
    graph.inputPorts[state.argument] = graph.ops.getDictionaryAttr(
        NamedAttribute(graph::kStateAttribute, graph.ops.getDictionaryAttr(port)));
    NamedAttribute link(graph::kNextStateAttribute,
                        graph.ops.getI64IntegerAttr(static_cast<int64_t>(state.argument)));
    if (memory)
      addResult(memory, state.holdsHalves ? ElementType::Float32 : type, link);
    else
      graph.outputPorts.push_back(graph.ops.getDictionaryAttr(link));
  }

private:
  Shape getNextShape(const State &state) {
    Builder &builder = state.old.getBuilder();
    Shape shape = state.old.getShape();
    if (llvm::count_if(shape, [&](const Size &s) { return growing.contains(getSymbolName(s)); }) >
        1)
      refuse("{0}, and only one axis of a state may grow", describeMismatch(state));
    for (auto [extent, next] : llvm::zip(shape, state.next.getShape())) {
      std::string name = getSymbolName(extent), mismatch = describeMismatch(state);
      if (growing.contains(name) || (state.isReplaced && !name.empty())) {
        next.forEachLeaf([&](const Atom &leaf) {
          if (builder.getGraph().symbolNames.contains(leaf.name))
            refuse("{0}, and a state's size cannot depend on data", mismatch);
        });
        if (state.isReplaced)
          builder.require(min(extent.getMax() - next, next - extent.getBounds().min), mismatch);
        extent = lengths.try_emplace(name, next).first->second;
      } else if (extent.isConstant() && isNonNegative(next - extent - 1)) {
        refuse("{0}\n  note: an axis that grows must be symbolic, and --dim gives it a range such "
               "as 0..{1}",
               mismatch, std::max<int64_t>(extent.getMax(), 512));
      }
      builder.requireEqual(next, extent, mismatch);
    }
    return shape;
  }

  const std::set<std::string> &growing;
  /// What each growing size becomes. All the states that have it must agree.
  std::map<std::string, Size> lengths;
};

} // namespace

std::vector<State> matchStates(const std::vector<std::string> &pairs,
                               const std::vector<std::string> &inputs,
                               const std::vector<std::string> &outputs, SharedPorts &shared) {
  std::map<std::string, State> matched;
  for (const std::string &pair : pairs) {
    std::map<std::string, std::string> expanded = expand(pair, inputs);
    if (!expanded.empty())
      shared.usedFlags.insert("--state " + pair);
    else if (shared.isAlone)
      refuse("--state {0} matches no input\n  note: the inputs are {1}{2}", pair, listNames(inputs),
             StringRef(pair).contains('*') ? "\n  note: both sides need the same number of '*'"
                                           : "");
    for (const auto &[input, output] : expanded) {
      bool isOwn = output.empty() || llvm::is_contained(outputs, output);
      if (!isOwn && shared.isAlone)
        refuse("--state pairs '{0}' with '{1}', which is not an output\n"
               "  note: the outputs are {2}",
               input, output, listNames(outputs));
      if (!matched.emplace(input, State{input, isOwn ? output : "", isOwn ? "" : output}).second)
        refuse("--state names the input '{0}' twice", input);
    }
  }
  std::vector<State> states;
  for (const std::string &input : inputs)
    if (matched.contains(input))
      states.push_back(matched[input]);
  return states;
}

Tensor addState(Builder &builder, State &state, ElementType type, const Shape &shape,
                const std::set<std::string> &growing) {
  GraphState &graph = builder.getGraph();
  builder.setNode(state.input, "state");
  checkLimits(shape);
  Shape capacity = getCapacity(shape);
  bool isStatic = shape == capacity;
  if (llvm::is_contained(shape, Size(0)))
    refuse("state '{0}' has the shape {1}, which holds nothing\n"
           "  note: an axis that grows must be symbolic, and --dim gives it a range such as 0..512",
           state.input, toString(shape));
  if (countElements(capacity).getMax() > INT32_MAX)
    throw RangeRefusal(
        llvm::formatv("state '{0}' of shape {1} is too large", state.input, toString(capacity)));
  state.argument = graph.inputPorts.size();
  bool grows =
      llvm::any_of(shape, [&](const Size &s) { return growing.contains(getSymbolName(s)); });
  state.holdsHalves = type == ElementType::Float16 && grows;
  if (grows && graph.isGenerous && (state.holdsHalves || getBitWidth(type) >= 32))
    capacity = getRooms(shape, growing).value_or(capacity);
  state.capacity = capacity;
  // `updateStates` describes it.
  state.memory = addArgument(builder, state.holdsHalves ? ElementType::Float32 : type,
                             isStatic ? shape : Shape{countElements(capacity)},
                             {graph::kStateAttribute, graph.ops.getUnitAttr()});
  Tensor part = isStatic ? state.memory : viewPart(state.memory, capacity, shape);
  return state.old =
             state.holdsHalves ? wrap(builder, type, materialize(part)) : fromBits(part, type);
}

Tensor getRunCounter(Builder &builder) {
  GraphState &graph = builder.getGraph();
  if (graph.runCounter)
    return graph.runCounter;
  builder.note(
      llvm::formatv("each run draws new random numbers; to repeat or choose them, reset or "
                    "write the state '{0}'",
                    kRunCounter));
  NamedAttrList port = describePort(graph.ops, kRunCounter, ElementType::UInt32, {});
  return graph.runCounter =
             addArgument(builder, ElementType::UInt32, {},
                         {graph::kStateAttribute, graph.ops.getDictionaryAttr(port)});
}

void checkKind(const State &state) {
  if (state.old.getType() != state.next.getType() || state.old.getRank() != state.next.getRank())
    throw Refusal(describeMismatch(state));
}

std::string getSymbolName(const Size &extent) {
  const Atom *atom = extent.asAtom();
  return atom && atom->kind == Atom::Kind::Symbol ? atom->name : "";
}

void updateStates(Builder &builder, const std::vector<State> &states,
                  const std::set<std::string> &growing) {
  Updater updater(growing);
  for (const State &state : states)
    updater.update(state);
  GraphState &graph = builder.getGraph();
  if (!graph.runCounter)
    return;
  builder.setNode(kRunCounter, "state");
  unsigned argument = cast<BlockArgument>(materialize(graph.runCounter)).getArgNumber();
  addResult(graph.runCounter + 1, ElementType::UInt32,
            {graph::kNextStateAttribute, graph.ops.getI64IntegerAttr(argument)});
}

} // namespace modelc
