#include "compiler/Builder/Sizes/Tracer.h"

#include "Arithmetic.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/xxhash.h"

#include <cstring>

using namespace mlir;

namespace modelc {
namespace {

using Op = schema::Operator;

/// Exporters write "to the end" as the largest int64, which formulas could not add to.
constexpr int64_t kHuge = int64_t{1} << 40;
constexpr Interval kAnyInteger = {-kHuge, kHuge}, kAnyFloat = {INT64_MIN, INT64_MAX};
constexpr int kMaxDepth = 256;
constexpr size_t kMaxElements = 4096;
/// A longer formula is given a name, so that chains of choices do not double it again and again.
constexpr int64_t kMaxLength = 48;

Size fromFloat(double value) { return std::bit_cast<int64_t>(value); }

Size fromAttribute(Attribute value) {
  if (auto number = dyn_cast<FloatAttr>(value))
    return fromFloat(number.getValueAsDouble());
  APInt bits = cast<IntegerAttr>(value).getValue();
  return bits.getBitWidth() == 1 ? int64_t{bits.getBoolValue()}
                                 : std::clamp(bits.getSExtValue(), -kHuge, kHuge);
}

std::optional<Size> readWeight(std::string_view bytes, Type type, int64_t offset) {
  auto read = [&](auto number) {
    std::memcpy(&number, bytes.data() + offset * sizeof(number), sizeof(number));
    return number;
  };
  if (type.isF32() || type.isF64())
    return fromFloat(type.isF32() ? read(float{}) : read(double{}));
  if (type.isInteger(32) || type.isInteger(64))
    return std::clamp(type.isInteger(32) ? read(int32_t{}) : read(int64_t{}), -kHuge, kHuge);
  return std::nullopt;
}

Size isLess(const Size &lhs, const Size &rhs) { return min(max(rhs - lhs, 0), 1); }

Size getSign(const Size &x) { return 1 - 2 * isLess(x, 0); }

Size divideTowardZero(const Size &lhs, const Size &rhs) {
  return getSign(lhs) * getSign(rhs) * floorDiv(max(lhs, -lhs), max(rhs, -rhs));
}

} // namespace

Size Tracer::addStep(const Step &step, Interval bounds) {
  // Equal steps get one name, so a size that is asked for twice is one symbol.
  std::string text = llvm::formatv("{0} {1} {2}", step.op ? static_cast<int>(*step.op) : -1,
                                   step.lhs.str(), step.rhs.str());
  std::string name = "#" + llvm::utohexstr(llvm::xxh3_64bits(text));
  steps.try_emplace(name, step);
  return Size::symbol(name, bounds.min, bounds.max);
}

Size Tracer::apply(Op op, const Size &lhs, const Size &rhs) {
  if (lhs.isConstant() && rhs.isConstant())
    return format::apply(op, lhs.getConstantTerm(), rhs.getConstantTerm());
  return addStep({op, lhs, rhs}, op == Op::FloatLess   ? Interval{0, 1}
                                 : op == Op::ToInteger ? kAnyInteger
                                                       : kAnyFloat);
}

Size Tracer::select(const Size &condition, const Size &ifTrue, const Size &ifFalse, bool isFloat) {
  if (condition.isConstant())
    return condition != 0 ? ifTrue : ifFalse;
  if (!isFloat)
    return ifFalse + condition * (ifTrue - ifFalse);
  return apply(Op::Add, apply(Op::Multiply, condition, ifTrue),
               apply(Op::Multiply, 1 - condition, ifFalse));
}

Size Tracer::trace(Value tensor, int64_t offset) {
  if (auto found = traced.find({tensor, offset}); found != traced.end())
    return found->second;
  std::optional<Size> value;
  if (++depth < kMaxDepth && traced.size() < kMaxElements)
    value = isa<BlockArgument>(tensor)
                ? traceInput(cast<BlockArgument>(tensor), offset)
                : traceOp(tensor.getDefiningOp(), delinearize(offset, getShape(tensor)));
  --depth;
  Type type = getElementType(tensor);
  if (!value)
    value = addStep({std::nullopt, reinterpret_cast<intptr_t>(tensor.getAsOpaquePointer()), offset},
                    type.isInteger(1)  ? Interval{0, 1}
                    : type.isInteger() ? kAnyInteger
                                       : kAnyFloat);
  return traced[{tensor, offset}] = *value;
}

Size Tracer::traceAt(Value tensor, const Indices &indices) {
  Shape shape = getShape(tensor);
  Size offset = linearize(indices, shape);
  if (offset.isConstant() && isNonNegative(offset) &&
      offset.getMax() < countElements(shape).getMax())
    return trace(tensor, offset.getConstantTerm());
  return addStep({std::nullopt, reinterpret_cast<intptr_t>(tensor.getAsOpaquePointer()), offset},
                 getElementType(tensor).isInteger() ? kAnyInteger : kAnyFloat);
}

std::optional<Size> Tracer::traceInput(BlockArgument input, int64_t offset) {
  if (input.getOwner() != &graph.function.front() ||
      countElements(getShape(input)).getMax() > kMaxKnownElements)
    return std::nullopt;
  auto getPort = [](DictionaryAttr argument) {
    return argument.getAs<DictionaryAttr>(graph::kPortAttribute);
  };
  DictionaryAttr port = getPort(graph.inputPorts[input.getArgNumber()]);
  if (!port || !llvm::is_contained({"float32", "int32", "int64", "uint8", "bool"},
                                   port.getAs<StringAttr>("type").getValue()))
    return std::nullopt;
  if (graph.decidingInputs)
    graph.decidingInputs->insert(port.getAs<StringAttr>("name").str());
  int64_t number = llvm::count_if(ArrayRef(graph.inputPorts).take_front(input.getArgNumber()),
                                  [&](DictionaryAttr each) { return bool(getPort(each)); });
  return addStep({Op::Element, number, offset},
                 getElementType(input).isF32() ? kAnyFloat : kAnyInteger);
}

std::optional<Size> Tracer::traceOp(Operation *op, const Indices &indices) {
  if (!llvm::all_of(indices, std::mem_fn(&Size::isConstant)) && !isa<graph::ReshapeOp>(op))
    return std::nullopt;
  Shape shape = getShape(op->getResult(0));
  if (auto splat = dyn_cast<graph::SplatOp>(op))
    return fromAttribute(splat.getValue());
  if (auto index = dyn_cast<graph::IndexOp>(op))
    return index.getMap().getResults()[0].substituteIndices(indices);
  if (auto weight = dyn_cast<graph::WeightOp>(op))
    return readWeight(graph.weights.get(static_cast<int64_t>(weight.getKey())),
                      getElementType(weight), linearize(indices, shape).getConstantTerm());
  if (auto view = dyn_cast<graph::ViewInterface>(op); view && !view.getPadValue())
    return traceAt(view.getSource(), view.mapIndices(indices));
  if (auto concat = dyn_cast<graph::ConcatOp>(op)) {
    Indices within = indices;
    Size &place = within[concat.getAxis()];
    for (Value part : concat.getInputs()) {
      Size extent = getShape(part)[concat.getAxis()];
      if (isNonNegative(extent - 1 - place))
        return traceAt(part, within);
      if (!extent.isConstant())
        break;
      place = place - extent;
    }
  }
  if (auto gather = dyn_cast<graph::GatherOp>(op)) {
    Indices all = indices;
    for (Value positions : gather.getPositions()) {
      Size position = traceAt(positions, indices), extent = gather.getMap().getDomain()[all.size()];
      position = position + isLess(position, 0) * extent;
      if (!position.isConstant() || !isNonNegative(min(position, extent - 1 - position)))
        return std::nullopt;
      all.push_back(position);
    }
    Indices source = gather.getMap().getResults();
    for (Size &index : source)
      index = index.substituteIndices(all);
    return traceAt(gather.getInput(), source);
  }
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic && op->getNumResults() == 1 ? traceGeneric(generic, indices) : std::nullopt;
}

std::optional<Size> Tracer::traceGeneric(linalg::GenericOp generic, const Indices &indices) {
  OpOperand *start = generic.getDpsInitOperand(0);
  Axes reduced = graph::getReductionLoops(generic);
  Shape extents = pick(graph::getLoopExtents(generic), reduced), most;
  for (const Size &extent : extents)
    most.emplace_back(extent.getMax());
  if (countElements(most).getMax() > kMaxKnownElements)
    return std::nullopt;
  Size result = reduced.empty() ? 0 : traceAt(start->get(), indices);
  for (int64_t step = 0; step < countElements(most).getMax(); ++step) {
    Indices loops = graph::getLoopIndices(generic, start, indices), at = delinearize(step, most);
    place(loops, reduced, at);
    Shape arguments;
    for (OpOperand *input : generic.getDpsInputOperands())
      arguments.push_back(traceAt(input->get(), graph::getOperandIndices(generic, input, loops)));
    arguments.push_back(result);
    std::optional<Size> next = traceBody(*generic.getBody(), arguments);
    if (!next)
      return std::nullopt;
    Size exists = 1;
    for (auto [index, extent] : llvm::zip(at, extents))
      exists = min(exists, isLess(index, extent));
    result = select(exists, *next, result, !getElementType(start->get()).isInteger());
  }
  return result;
}

std::optional<Size> Tracer::traceBody(Block &body, const Shape &arguments) {
  DenseMap<Value, Size> values;
  auto keep = [&](Value value, const Size &size) {
    values[value] = measureFormula(size).value_or(INT64_MAX) > kMaxLength
                        ? addStep({Op::Add, size, 0}, size.getBounds())
                        : size;
  };
  for (auto [argument, size] : llvm::zip(body.getArguments(), arguments))
    keep(argument, size);
  for (Operation &op : body.without_terminator()) {
    Shape x;
    for (Value operand : op.getOperands())
      x.push_back(values[operand]);
    std::optional<Size> result;
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      result = fromAttribute(constant.getValue());
    else if (isa<arith::SelectOp>(op))
      result = select(x[0], x[1], x[2], !op.getResult(0).getType().isInteger());
    else if (!(result = traceIntegers(&op, x)) && (result = traceFloats(&op, x)) &&
             op.getResult(0).getType().isF32())
      result = apply(Op::Narrow, *result);
    if (!result)
      return std::nullopt;
    keep(op.getResult(0), *result);
  }
  return values[body.getTerminator()->getOperand(0)];
}

std::optional<Size> Tracer::traceIntegers(Operation *op, const Shape &x) {
  using namespace arith;
  if (auto compare = dyn_cast<CmpIOp>(op)) {
    Size less = isLess(x[0], x[1]), greater = isLess(x[1], x[0]);
    const std::map<CmpIPredicate, Size> results = {{CmpIPredicate::eq, 1 - max(less, greater)},
                                                   {CmpIPredicate::ne, max(less, greater)},
                                                   {CmpIPredicate::slt, less},
                                                   {CmpIPredicate::sle, 1 - greater}};
    auto found = results.find(compare.getPredicate());
    return found == results.end() ? std::nullopt : std::optional(found->second);
  }
  bool isBool = op->getResult(0).getType().isInteger(1);
  if (isa<AddIOp, SubIOp, MulIOp>(op))
    return isa<MulIOp>(op) ? x[0] * x[1] : isa<AddIOp>(op) ? x[0] + x[1] : x[0] - x[1];
  if (isa<MinSIOp>(op) || (isBool && isa<AndIOp>(op)))
    return min(x[0], x[1]);
  if (isa<MaxSIOp>(op) || (isBool && isa<OrIOp>(op)))
    return max(x[0], x[1]);
  if (isBool && isa<XOrIOp>(op))
    return max(x[0] - x[1], x[1] - x[0]);
  if (isa<DivSIOp, RemSIOp>(op))
    return isa<DivSIOp>(op) ? divideTowardZero(x[0], x[1])
                            : x[0] - divideTowardZero(x[0], x[1]) * x[1];
  if (isa<math::AbsIOp>(op))
    return max(x[0], -x[0]);
  // A size that wraps around in 32 bits is out of any range, and so fails the run.
  if (isa<ExtSIOp>(op) || (isa<TruncIOp>(op) && op->getResult(0).getType().isInteger(32)) ||
      (isa<ExtUIOp>(op) && op->getOperand(0).getType().getIntOrFloatBitWidth() <= 8))
    return x[0];
  return std::nullopt;
}

std::optional<Size> Tracer::traceFloats(Operation *op, const Shape &x) {
  using namespace arith;
  auto negate = [&](const Size &value) { return apply(Op::FloatMultiply, value, fromFloat(-1)); };
  auto less = [&](int lhs, int rhs) { return apply(Op::FloatLess, x[lhs], x[rhs]); };
  if (auto compare = dyn_cast<CmpFOp>(op)) {
    const std::map<CmpFPredicate, Size> results = {
        {CmpFPredicate::OEQ, 1 - max(less(0, 1), less(1, 0))},
        {CmpFPredicate::OLT, less(0, 1)},
        {CmpFPredicate::OLE, 1 - less(1, 0)}};
    auto found = results.find(compare.getPredicate());
    return found == results.end() ? std::nullopt : std::optional(found->second);
  }
  if (isa<AddFOp, SubFOp>(op))
    return apply(Op::FloatAdd, x[0], isa<AddFOp>(op) ? x[1] : negate(x[1]));
  if (isa<MulFOp, DivFOp>(op))
    return apply(isa<MulFOp>(op) ? Op::FloatMultiply : Op::FloatDivide, x[0], x[1]);
  if (isa<MinimumFOp, MaximumFOp>(op))
    return select(isa<MinimumFOp>(op) ? less(0, 1) : less(1, 0), x[0], x[1], true);
  if (isa<NegFOp>(op))
    return negate(x[0]);
  if (isa<math::AbsFOp>(op))
    return select(apply(Op::FloatLess, x[0], fromFloat(0)), negate(x[0]), x[0], true);
  if (isa<math::FloorOp, math::CeilOp>(op))
    return isa<math::FloorOp>(op) ? apply(Op::Floor, x[0]) : negate(apply(Op::Floor, negate(x[0])));
  if (isa<math::RoundEvenOp, math::SqrtOp>(op))
    return apply(isa<math::SqrtOp>(op) ? Op::SquareRoot : Op::RoundEven, x[0]);
  if (auto exponent = isa<math::PowFOp>(op) ? x[1] : Size(); exponent == fromFloat(0.5))
    return apply(Op::SquareRoot, x[0]);
  if (isa<SIToFPOp>(op) || (isa<UIToFPOp>(op) && isNonNegative(x[0])))
    return apply(Op::ToFloat, x[0]);
  if (isa<FPToSIOp>(op))
    return apply(Op::ToInteger, x[0]);
  return isa<ExtFOp, TruncFOp>(op) ? std::optional(x[0]) : std::nullopt;
}

bool Tracer::hasSteps(const Size &size) const {
  bool found = false;
  size.forEachLeaf([&](const Atom &leaf) { found = found || steps.contains(leaf.name); });
  return found;
}

int64_t Tracer::append(const Size &size, HostProgram &program) const {
  if (auto found = program.numbers.find(size); found != program.numbers.end())
    return found->second;
  auto combine = [&](Op op, const Size &lhs, const Size &rhs) {
    return HostProgram::Node{op, 0, append(lhs, program), append(rhs, program)};
  };
  HostProgram::Node node{Op::Constant, size};
  const Atom *atom = size.asAtom();
  if (atom && steps.contains(atom->name)) {
    const Step &step = steps.at(atom->name);
    program.needsDevice = program.needsDevice || !step.op;
    program.readsInputs = program.readsInputs || step.op == Op::Element;
    if (step.op == Op::Element)
      node = {Op::Element, 0, step.lhs.getConstantTerm(), step.rhs.getConstantTerm()};
    else if (step.op)
      node = combine(*step.op, step.lhs, step.rhs);
  } else if (atom && atom->isLeaf()) {
    node.op = Op::Symbol;
    program.needsDevice = program.needsDevice || graph.symbolNames.contains(atom->name);
  } else if (atom) {
    node = combine(atom->kind == Atom::Kind::FloorDiv ? Op::FloorDivide
                   : atom->kind == Atom::Kind::Mod    ? Op::Modulo
                   : atom->kind == Atom::Kind::Min    ? Op::Min
                                                      : Op::Max,
                   atom->lhs, atom->rhs);
  } else if (!size.isConstant()) {
    Term first = size.getTerms()[0];
    Size product = Size::fromTerms({first}), last = Size::fromAtom(first.factors.back());
    first.factors.pop_back();
    node = product != size ? combine(Op::Add, product, size - product)
                           : combine(Op::Multiply, last, Size::fromTerms({first}));
  }
  program.nodes.push_back(node);
  return program.numbers[size] = std::ssize(program.nodes) - 1;
}

} // namespace modelc
