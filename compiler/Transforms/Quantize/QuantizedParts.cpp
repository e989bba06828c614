// A part's recipe is the weight's, with each `graph.dequantize` replaced by one of its operands.
// Its blocks are then read off the index formulas: an axis has blocks of b if, with its index
// written as b * j + r, no formula uses r.
#include "compiler/Transforms/Quantize/QuantizedParts.h"

#include "compiler/Analysis/Constants.h"
#include "compiler/Transforms/Cleanup.h"

#include <numeric>
#include <set>

using namespace mlir;

namespace modelc {
namespace {

/// The formulas that decide the element at `indices`.
void collectFormulas(Value tensor, const Indices &indices, std::set<Size, SizeOrder> &formulas,
                     DenseMap<Value, std::vector<Indices>> &seen) {
  if (llvm::is_contained(seen[tensor], indices))
    return;
  seen[tensor].push_back(indices);
  Operation *op = tensor.getDefiningOp();
  if (auto view = dyn_cast<graph::ViewInterface>(op)) {
    Indices source = view.mapIndices(indices);
    if (view.getPadValue())
      formulas.insert(source.begin(), source.end());
    collectFormulas(view.getSource(), source, formulas, seen);
  } else if (auto concat = dyn_cast<graph::ConcatOp>(op)) {
    Indices within = indices;
    int64_t granule = 0;
    for (Value input : concat.getInputs()) {
      collectFormulas(input, within, formulas, seen);
      Size extent = getShape(input)[concat.getAxis()];
      within[concat.getAxis()] = within[concat.getAxis()] - extent;
      granule = std::gcd(granule, extent.getMax());
    }
    formulas.insert(floorDiv(indices[concat.getAxis()], granule));
  } else if (isa<graph::WeightOp, graph::IndexOp>(op)) {
    formulas.insert(indices.begin(), indices.end());
  } else {
    for (Value input : op->getOperands())
      collectFormulas(input, indices, formulas, seen);
  }
}

void collectDivisors(const Size &size, std::set<int64_t> &divisors) {
  for (const Term &term : size.getTerms())
    for (const AtomRef &atom : term.factors)
      if (!atom->isLeaf()) {
        if (atom->kind == Atom::Kind::FloorDiv)
          divisors.insert(atom->rhs.getMax());
        collectDivisors(atom->lhs, divisors);
      }
}

std::vector<int64_t> findBlocks(Value tensor) {
  Shape shape = getShape(tensor);
  std::set<Size, SizeOrder> formulas;
  DenseMap<Value, std::vector<Indices>> seen;
  collectFormulas(tensor, indicesOf(shape), formulas, seen);
  std::set<int64_t> divisors = {2, 4, 8, 16, 32, 64, 128, 256};
  for (const Size &formula : formulas)
    collectDivisors(formula, divisors);

  std::vector<int64_t> blocks;
  auto rest = static_cast<int>(shape.size());
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    auto isBlock = [&, axis = axis, extent = extent](int64_t block) {
      Indices indices = indicesOf(shape);
      indices[axis] = Size::index(static_cast<int>(axis), ceilDiv(extent, block)) * block +
                      Size::index(rest, block);
      return block <= extent.getMax() && llvm::none_of(formulas, [&](const Size &formula) {
               return formula.substituteIndices(indices).usesIndex(rest);
             });
    };
    auto found = std::find_if(divisors.rbegin(), divisors.rend(), isBlock);
    blocks.push_back(isBlock(extent.getMax())   ? extent.getMax()
                     : found != divisors.rend() ? *found
                                                : 1);
  }
  return blocks;
}

/// Makes the recipe yield that operand of its dequantisations.
void selectOperand(graph::ConstantOp constant, unsigned operand) {
  ConstantAnalysis recipe = analyzeRecipe(constant);
  Builder builder(constant);
  for (Operation &op : constant.getBody()->without_terminator()) {
    Value result = op.getResult(0);
    if (isa<graph::DequantizeOp>(op)) {
      result.replaceAllUsesWith(op.getOperand(operand));
    } else if (recipe.getQuantized(result)) {
      Type element = getElementType(op.getOperand(0));
      result.setType(getTensorType(getShape(result), element));
      if (auto view = dyn_cast<graph::ViewOp>(op); view && view.getPad())
        view.setPadAttr(builder.getZeroAttr(element));
    }
  }
  eraseDeadOps(constant);
}

/// The value of a recipe that only moves one number about, or null.
TypedAttr findUniformValue(graph::ConstantOp constant) {
  TypedAttr value;
  for (Operation &op : constant.getBody()->without_terminator()) {
    auto splat = dyn_cast<graph::SplatOp>(op);
    auto view = dyn_cast<graph::ViewInterface>(op);
    TypedAttr own = splat ? splat.getValue() : view ? view.getPadValue() : TypedAttr();
    if ((!splat && !view && !isa<graph::ConcatOp>(op)) || (own && value && own != value))
      return {};
    value = own ? own : value;
  }
  return value;
}

graph::DequantizeOp getFormat(graph::ConstantOp weight) {
  return analyzeRecipe(weight).getQuantized(graph::getYielded(*weight.getBody()));
}

} // namespace

bool isQuantized(graph::ConstantOp weight) { return getFormat(weight) != nullptr; }

std::vector<WeightPart> splitQuantized(graph::ConstantOp weight) {
  graph::DequantizeOp format = getFormat(weight);
  std::vector<WeightPart> parts;
  for (unsigned operand = 0; operand < format->getNumOperands(); ++operand) {
    OpBuilder builder(weight.getContext());
    builder.setInsertionPointAfter(weight);
    auto constant = cast<graph::ConstantOp>(builder.clone(*weight));
    constant->removeAttr(graph::kHalfStorageAttribute);
    selectOperand(constant, operand);
    if (TypedAttr uniform = findUniformValue(constant)) {
      parts.push_back({.uniform = uniform});
      constant.erase();
      continue;
    }
    Operation *yield = constant.getBody()->getTerminator();
    Value whole = yield->getOperand(0);
    Shape shape = getShape(whole);
    std::vector<int64_t> blocks = operand == 0 ? Axes(shape.size(), 1) : findBlocks(whole);
    for (auto [extent, block] : llvm::zip(shape, blocks))
      extent = ceilDiv(extent, block);
    Indices firsts = indicesOf(shape);
    for (auto [index, block] : llvm::zip(firsts, blocks))
      index = index * block;
    builder.setInsertionPoint(yield);
    yield->setOperand(0, graph::ViewOp::create(builder, weight.getLoc(), whole, shape, firsts));
    constant.getResult().setType(getTensorType(shape, getElementType(whole)));
    parts.push_back({constant,
                     {},
                     blocks,
                     getElementType(whole).isF32() ? 32 : static_cast<int>(format.getBits()),
                     format.getIsSigned()});
  }
  return parts;
}

} // namespace modelc
