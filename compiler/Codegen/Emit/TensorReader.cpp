#include "compiler/Codegen/Emit/TensorReader.h"

#include "compiler/Analysis/Fusion.h"
#include "compiler/Analysis/Pixels.h"
#include "compiler/Arithmetic/Scalar.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace modelc {
namespace {

KernelBuilder::MemoKey getKey(Value tensor, Indices indices, const Condition &mask = {}) {
  llvm::append_range(indices, mask);
  return {tensor.getAsOpaquePointer(), std::move(indices)};
}

Condition getOpenBounds(const Size &index, const Size &extent) {
  Condition bounds = {index, extent - 1 - index};
  std::erase_if(bounds, isNonNegative);
  return bounds;
}

bool neverHolds(const Condition &condition) {
  return llvm::any_of(condition, [](const Size &slack) { return isNonNegative(-slack - 1); });
}

bool isZero(TypedAttr value) {
  return matchPattern(value, m_Zero()) || matchPattern(value, m_PosZeroFloat());
}

/// Whether reading the tensor under a false mask gives zero, as a plain load does.
bool isZeroWhenMasked(Value tensor) {
  auto view = tensor.getDefiningOp<graph::ViewInterface>();
  if (!view)
    return isa<BlockArgument>(tensor);
  return (!view.getPadValue() || isZero(view.getPadValue())) && isZeroWhenMasked(view.getSource());
}

/// Whether the threads of a workgroup may disagree on the value.
bool dependsOnLane(Value value) {
  llvm::SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (!op) {
      auto loop = dyn_cast<scf::ForOp>(Value(sources[i]).getParentBlock()->getParentOp());
      if (loop && loop.getInductionVar() != sources[i])
        return true;
      continue;
    }
    auto load = dyn_cast<kernel::LoadOp>(op);
    if (isa<kernel::LaneIdOp, kernel::ThreadIdOp>(op) || op->getNumRegions() > 0 ||
        (load && load.getLanes()))
      return true;
    sources.insert_range(op->getOperands());
  }
  return false;
}

/// Narrow elements are loaded as words, so the casts to and from them have nothing left to do.
bool isNarrowCast(linalg::GenericOp generic) {
  return llvm::any_of(generic->getOperands(), [](Value operand) {
    return getLoadedType(getElementType(operand)) != getElementType(operand);
  });
}

} // namespace

Value TensorReader::createConstant(TypedAttr value) {
  return arith::ConstantOp::create(kernel.ops, kernel.location, value);
}

Value TensorReader::read(Value tensor, const Indices &indices, const Condition &mask) {
  if (Value known = given.lookup(tensor))
    return known;
  if (auto input = dyn_cast<BlockArgument>(tensor)) {
    if (!loader && kernel.getTexels(input.getArgNumber()))
      return kernel.loadTexel(input.getArgNumber(), indices, mask);
    Shape shape = getShape(tensor);
    Size offset = linearize(indices, shape);
    return loader ? loader(input, offset, mask)
                  : kernel.load(input.getArgNumber(), offset, countElements(shape), mask);
  }
  KernelBuilder::MemoKey key = getKey(tensor, indices, mask);
  if (Value known = kernel.recall(key))
    return known;
  Value value =
      TypeSwitch<Operation *, Value>(tensor.getDefiningOp())
          .Case([&](graph::SplatOp op) { return createConstant(op.getValue()); })
          .Case([&](graph::EmptyOp op) {
            return createConstant(kernel.ops.getZeroAttr(getLoadedType(getElementType(tensor))));
          })
          .Case([&](graph::IndexOp op) { return kernel.emit(op.getMap().apply(indices)[0]); })
          .Case([&](graph::ViewInterface op) { return readView(op, indices, mask); })
          .Case([&](graph::ConcatOp op) { return readConcat(op, indices, mask); })
          .Case([&](graph::GatherOp op) { return readGather(op, indices, mask); })
          .Case([&](linalg::GenericOp) {
            return readGeneric(cast<OpResult>(tensor), indices, mask);
          });
  kernel.remember(key, value);
  return value;
}

Value TensorReader::readView(graph::ViewInterface view, const Indices &indices, Condition mask) {
  Indices source = view.mapIndices(indices);
  TypedAttr pad = view.getPadValue();
  Condition inside;
  if (pad)
    for (auto [index, extent] : llvm::zip(source, getShape(view.getSource())))
      llvm::append_range(inside, getOpenBounds(index, extent));
  if (neverHolds(inside))
    return createConstant(pad);
  llvm::append_range(mask, inside);
  Value value = read(view.getSource(), source, mask);
  if (inside.empty() || isZeroWhenMasked(view->getResult(0)))
    return value;
  Value holds = kernel.emitCondition(inside);
  return arith::SelectOp::create(kernel.ops, kernel.location, holds, value, createConstant(pad));
}

Value TensorReader::readConcat(graph::ConcatOp concat, Indices indices, const Condition &mask) {
  Value value;
  Size &position = indices[concat.getAxis()];
  Size whole = position, start;
  // Formulas that grew with every part would take cubic time to simplify.
  bool hidesStarts = hasManyUnknownParts(concat);
  for (Value input : concat.getInputs()) {
    Size extent = getShape(input)[concat.getAxis()];
    if (hidesStarts)
      start = kernel.rename(start, start.getMax() + 1);
    position = whole - start;
    Condition inside = getOpenBounds(position, extent);
    if (!neverHolds(inside)) {
      Condition both = mask;
      llvm::append_range(both, inside);
      Value part = read(input, indices, both), holds = kernel.emitCondition(inside);
      value = value && holds
                  ? arith::SelectOp::create(kernel.ops, kernel.location, holds, part, value)
                  : part;
    }
    start = start + extent;
  }
  return value ? value : createConstant(kernel.ops.getZeroAttr(getElementType(concat)));
}

Value TensorReader::readGather(graph::GatherOp gather, const Indices &indices,
                               const Condition &mask) {
  Indices all = indices;
  for (Value positions : gather.getPositions()) {
    const Size &count = gather.getMap().getDomain()[all.size()];
    Value listed = read(positions, indices, mask);
    ScalarValue position(kernel.ops, listed), extent(kernel.ops, kernel.emit(count));
    ScalarValue wrapped = select(position < 0, position + extent, position);
    ScalarValue valid = wrapped.isBelowUnsigned(extent);
    // Neighbouring elements often share a position. Then they share its check and its index, so
    // that their loads are seen to be neighbours too.
    Condition used = mask;
    bool differsByLane = dependsOnLane(listed);
    if (differsByLane)
      llvm::append_range(used, active);
    if (gather.getChecked() && !kernel.recall(getKey(listed, {count}, used))) {
      Value matters = kernel.emitCondition(used);
      kernel.failIf(matters ? ScalarValue(kernel.ops, matters) & !valid : !valid, gather.getLoc(),
                    "an index is out of range for an axis of size " + count.str());
      kernel.remember(getKey(listed, {count}, used), valid);
    }
    Value safe = kernel.recall(getKey(listed, {-1, count}));
    if (!safe)
      kernel.remember(getKey(listed, {-1, count}),
                      safe = select(valid, wrapped, extent.constant(0)));
    all.push_back(kernel.bind(safe, count, differsByLane));
  }
  return read(gather.getInput(), gather.getMap().apply(all), mask);
}

void scatter(KernelBuilder &kernel, Value value, unsigned result, Value offset, const Size &extent,
             Condition inside, bool keepsLargest) {
  // A negative offset is huge without its sign, so both ends land one past the last element.
  Size place =
      kernel.bind(ScalarValue(kernel.ops, offset).apply<arith::MinUIOp>(kernel.getScalar(extent)),
                  extent + 1, /*differsByLane=*/true);
  inside.push_back(extent - 1 - place);
  kernel.guard(inside, [&] {
    if (keepsLargest)
      kernel.storeIfLarger(value, result, place);
    else
      kernel.store(value, result, place);
  });
}

Values TensorReader::step(linalg::GenericOp generic, const Indices &loops, const Values &partial,
                          const Condition &mask) {
  Values arguments;
  for (OpOperand *input : generic.getDpsInputOperands())
    arguments.push_back(read(input->get(), graph::getOperandIndices(generic, input, loops), mask));
  if (isNarrowCast(generic))
    return arguments;
  llvm::append_range(arguments, partial);
  // Drivers are not allowed to fuse the body's product and sum themselves.
  if (graph::isContraction(generic) && !graph::isScaledByBlocks(generic) &&
      partial[0].getType().isF32())
    return {
        math::FmaOp::create(kernel.ops, kernel.location, arguments[0], arguments[1], partial[0])};
  return graph::inlineBody(kernel.ops, generic, arguments);
}

Values TensorReader::sumTogether(linalg::GenericOp generic, ArrayRef<Indices> elements,
                                 const Condition &mask) {
  constexpr int64_t kUnroll = 4;
  Axes reduced = graph::getReductionLoops(generic);
  Shape extents = pick(graph::getLoopExtents(generic), reduced);
  auto addStep = [&](const Size &index, Values sums) {
    for (auto [element, sum] : llvm::zip(elements, sums)) {
      Indices loops = graph::getLoopIndices(generic, generic.getDpsInitOperand(0), element);
      place(loops, reduced, delinearize(index, extents));
      sum = step(generic, loops, {sum}, mask)[0];
    }
    return sums;
  };
  Values starts = llvm::map_to_vector(elements, [&](const Indices &element) {
    return read(generic.getOutputs()[0], element, mask);
  });
  // This step is dropped again. It leaves what all steps need outside the loop.
  addStep(0, {starts[0]});
  return kernel.loop(countElements(extents), kUnroll, starts, addStep);
}

Value TensorReader::readChannel(linalg::GenericOp generic, const Indices &indices, Condition mask) {
  ArrayRef<int64_t> axes = getAxesSummedTogether(generic);
  Value tensor = generic.getResult(0);
  Shape extents = pick(getShape(tensor), axes);
  std::vector<Indices> elements(countElements(extents).getMax(), indices);
  for (auto [channel, element] : llvm::enumerate(elements))
    place(element, axes, delinearize(static_cast<int64_t>(channel), extents));
  // What a concatenation asks of the channel does not hold the others back.
  std::erase_if(mask, [&](const Size &slack) {
    bool isOfChannel = false;
    slack.forEachLeaf([&](const Atom &leaf) {
      auto isUsed = [&](const Size &index) { return index.usesIndex(leaf.id); };
      isOfChannel = isOfChannel || (leaf.hasIndex && llvm::none_of(elements[0], isUsed));
    });
    return isOfChannel;
  });
  if (!kernel.recall(getKey(tensor, elements[0], mask)))
    for (auto [element, sum] : llvm::zip(elements, sumTogether(generic, elements, mask)))
      kernel.remember(getKey(tensor, element, mask), sum);
  Size wanted = linearize(pick(indices, axes), extents);
  Value value;
  for (auto [channel, element] : llvm::enumerate(elements)) {
    Condition isReached = {wanted - static_cast<int64_t>(channel)};
    if (value && neverHolds(isReached))
      break;
    Value own = kernel.recall(getKey(tensor, element, mask));
    Value holds = value ? kernel.emitCondition(isReached) : Value();
    value = holds ? arith::SelectOp::create(kernel.ops, kernel.location, holds, own, value) : own;
  }
  return value;
}

Value TensorReader::readGeneric(OpResult result, const Indices &indices, const Condition &mask) {
  auto generic = cast<linalg::GenericOp>(result.getOwner());
  if (getAxesSummedTogether(generic))
    return readChannel(generic, indices, mask);
  Indices loops =
      graph::getLoopIndices(generic, generic.getDpsInitOperand(result.getResultNumber()), indices);
  Values partial;
  for (OpOperand &start : generic.getDpsInitsMutable())
    partial.push_back(read(start.get(), graph::getOperandIndices(generic, &start, loops), mask));
  if (!graph::isReduction(generic))
    return step(generic, loops, partial, mask)[result.getResultNumber()];

  Axes reduced = graph::getReductionLoops(generic);
  Shape extents = pick(graph::getLoopExtents(generic), reduced);
  Size count = countElements(extents);
  bool isShort = count.isConstant() && count.getMax() <= graph::kMaxUnrolledSteps;
  partial = kernel.loop(count, isShort ? graph::kMaxUnrolledSteps : kernel.unroll, partial,
                        [&](const Size &index, const Values &values) {
                          place(loops, reduced, delinearize(index, extents));
                          return step(generic, loops, values, mask);
                        });
  return partial[result.getResultNumber()];
}

} // namespace modelc
