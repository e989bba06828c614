// The part of KernelBuilder that turns index formulas into instructions.
#include "compiler/Codegen/Emit/KernelBuilder.h"

#include "compiler/Codegen/Emit/Atoms.h"

using namespace mlir;

namespace modelc {

bool KernelBuilder::KeyOrder::operator()(const MemoKey &lhs, const MemoKey &rhs) const {
  if (lhs.first != rhs.first)
    return std::less<>()(lhs.first, rhs.first);
  return std::ranges::lexicographical_compare(lhs.second, rhs.second, SizeOrder());
}

Value KernelBuilder::recall(const MemoKey &key) const {
  for (const Scope &scope : llvm::reverse(scopes))
    if (auto found = scope.values.find(key); found != scope.values.end())
      return found->second;
  return {};
}

void KernelBuilder::remember(const MemoKey &key, Value value) { scopes.back().values[key] = value; }

Size KernelBuilder::bind(Value value, const Size &extent, bool differsByLane) {
  auto known = llvm::find_if(indices, [&](const Index &index) { return index.value == value; });
  if (known != indices.end())
    return Size::index(static_cast<int>(known - indices.begin()), extent);
  auto scope = llvm::find_if(scopes, [&](Scope &s) { return s.block == value.getParentBlock(); });
  indices.push_back({value, static_cast<size_t>(scope - scopes.begin()), differsByLane});
  return Size::index(static_cast<int>(indices.size()) - 1, extent);
}

Size KernelBuilder::rename(const Size &size, const Size &extent) {
  return size.isConstant() ? size : bind(emit(size), extent, differsByLane(size));
}

Size KernelBuilder::clamp(const Size &size, const Size &extent) {
  return isNonNegative(extent - 1 - size) ? size : rename(min(size, extent - 1), extent);
}

bool KernelBuilder::differsByLane(const Size &size) const {
  bool differs = false;
  size.forEachLeaf([&](const Atom &leaf) {
    differs = differs || (leaf.hasIndex && indices[leaf.id].differsByLane);
  });
  return differs;
}

size_t KernelBuilder::getDepth(const Size &size) const {
  size_t depth = 0;
  size.forEachLeaf([&](const Atom &leaf) {
    depth = leaf.hasIndex ? std::max(depth, indices[leaf.id].depth) : depth;
  });
  return depth;
}

Value KernelBuilder::emitAt(size_t depth, const MemoKey &key,
                            function_ref<Value(OpBuilder &)> create) {
  if (llvm::any_of(key.second, std::mem_fn(&Size::hasIndex)))
    depth = std::max(depth, leastDepth);
  if (auto found = scopes[depth].values.find(key); found != scopes[depth].values.end())
    return found->second;
  OpBuilder at = ops;
  if (depth + 1 < scopes.size())
    at.setInsertionPoint(scopes[depth + 1].block->getParentOp());
  Value value = create(at);
  return scopes[depth].values[key] = value;
}

Value KernelBuilder::emit(const Size &size) {
  return emitAt(getDepth(size), {nullptr, {size}},
                [&](OpBuilder &at) { return emitNew(size, at); });
}

Value KernelBuilder::emitNew(const Size &size, OpBuilder &at) {
  if (size.isConstant())
    return arith::ConstantOp::create(
        at, location, at.getI32IntegerAttr(static_cast<int32_t>(size.getConstantTerm())));
  // The host computes whatever depends on sizes alone.
  if (!size.hasIndex()) {
    Block *body = function.getBody();
    sizes.push_back(size);
    return body->insertArgument(body->getNumArguments() - (firstFailure ? 1 : 0), at.getI32Type(),
                                location);
  }
  if (const Atom *atom = size.asAtom())
    return emitAtom(*atom, at);

  // The part that changes most often is added last, so the rest is shared and leaves the loop.
  std::vector<IndexGroup> groups = groupByIndices(size);
  auto getProduct = [](const IndexGroup &group) { return Size::fromTerms({{1, group.indices}}); };
  const IndexGroup &last =
      *std::ranges::max_element(std::span(groups).subspan(1), {}, [&](const IndexGroup &group) {
        Size product = getProduct(group);
        return std::pair(differsByLane(product), getDepth(product));
      });
  Size term = getProduct(last) * last.coefficient;
  if (term != size) {
    Size part = size.getConstantTerm() != 0 ? Size(size.getConstantTerm()) : term;
    Value rest = emit(size - part);
    return arith::AddIOp::create(at, location, rest, emit(part));
  }
  Size factor = last.coefficient != 1 ? last.coefficient : Size::fromAtom(last.indices.back());
  Value rest = emit(last.coefficient != 1
                        ? getProduct(last)
                        : Size::fromTerms({{1, {last.indices.begin(), last.indices.end() - 1}}}));
  return arith::MulIOp::create(at, location, rest, emit(factor));
}

Value KernelBuilder::emitAtom(const Atom &atom, OpBuilder &at) {
  if (atom.isLeaf())
    return indices[atom.id].value;
  if (fitsInWord(atom.lhs) && fitsInWord(atom.rhs)) {
    ScalarValue lhs(at, emit(atom.lhs)), rhs(at, emit(atom.rhs));
    return applyAtom(atom, lhs, rhs);
  }
  ScalarValue lhs = emitWide(atom.lhs, at), rhs = emitWide(atom.rhs, at);
  return applyAtom(atom, lhs, rhs).convert<arith::TruncIOp>(at.getI32Type());
}

ScalarValue KernelBuilder::emitWide(const Size &size, OpBuilder &at) {
  auto constant = [&](int64_t value) {
    return ScalarValue(at, arith::ConstantOp::create(at, location, at.getI64IntegerAttr(value)));
  };
  auto widen = [&](const Size &word) {
    return ScalarValue(at, emit(word)).convert<arith::ExtSIOp>(at.getI64Type());
  };
  if (size.isConstant())
    return constant(size.getConstantTerm());
  // An index is a word, whatever its extent.
  const Atom *atom = size.asAtom();
  if (fitsInWord(size) || (atom && atom->isLeaf()))
    return widen(size);
  if (!size.hasIndex()) {
    constexpr int kLowBits = 31;
    ScalarValue high = widen(floorDiv(size, int64_t{1} << kLowBits)) << kLowBits;
    return high + widen(mod(size, int64_t{1} << kLowBits));
  }
  if (atom) {
    ScalarValue lhs = emitWide(atom->lhs, at), rhs = emitWide(atom->rhs, at);
    return applyAtom(*atom, lhs, rhs);
  }
  ScalarValue sum = constant(0);
  for (const IndexGroup &group : groupByIndices(size)) {
    ScalarValue product = emitWide(group.coefficient, at);
    for (const AtomRef &index : group.indices)
      product = product * emitWide(Size::fromAtom(index), at);
    sum = sum + product;
  }
  return sum;
}

/// `8 * i + lane - 16 >= 0` is the same as `i - 2 >= 0`, in which all lanes agree.
Size KernelBuilder::normalize(const Size &slack) const {
  if (!simd || !differsByLane(slack))
    return slack;
  Size coarse = floorDiv(slack, workgroup);
  return differsByLane(coarse) ? slack : coarse;
}

Value KernelBuilder::emitCondition(const Condition &condition) {
  std::vector<Size> open;
  for (const Size &slack : condition)
    if (!isNonNegative(slack))
      open.push_back(normalize(slack));
  if (open.empty())
    return {};
  llvm::stable_sort(open, [&](const Size &a, const Size &b) { return getDepth(a) < getDepth(b); });
  return emitAt(getDepth(open.back()), {this, open}, [&](OpBuilder &at) -> Value {
    if (open.size() == 1)
      return (fitsInWord(open[0]) ? ScalarValue(at, emit(open[0])) : emitWide(open[0], at)) >= 0;
    ScalarValue earlier(at, emitCondition({open.begin(), open.end() - 1}));
    return earlier & ScalarValue(at, emitCondition({open.back()}));
  });
}

} // namespace modelc
