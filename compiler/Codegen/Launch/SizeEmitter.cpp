#include "compiler/Codegen/Launch/SizeEmitter.h"

using namespace mlir;

namespace modelc {

Reads findUsed(const Reads &reads, ArrayRef<Size> sizes) {
  Reads used;
  for (const Size &size : sizes)
    size.forEachLeaf([&](const Atom &leaf) {
      if (auto found = reads.find(leaf.name); found != reads.end())
        used.insert(*found);
    });
  return used;
}

SizeEmitter::SizeEmitter(kernel::FuncOp function, const Reads &reads, size_t inputs,
                         Shape &hostSizes)
    : function(function), builder(OpBuilder::atBlockBegin(function.getBody())), reads(reads),
      hostSizes(hostSizes) {
  Type word = builder.getI32Type();
  for (graph::ReadOp read : llvm::make_second_range(reads)) {
    Value buffer = function.getBody()->insertArgument(
        inputs++, kernel::BufferType::get(builder.getContext(), word), function.getLoc());
    const Size &symbol = read.getSymbol().getValue();
    Value zero = emit(0);
    ScalarValue value(builder, kernel::LoadOp::create(builder, function.getLoc(), word, buffer,
                                                      zero, 0, Value(), Value(), 1, false));
    value = value.apply<arith::MaxSIOp>(emit(symbol.getBounds().min));
    values[symbol] = value.apply<arith::MinSIOp>(emit(symbol.getMax()));
  }
}

ScalarValue SizeEmitter::emit(const Size &size) {
  if (!values.contains(size)) {
    Value value = emitNew(size);
    values[size] = value;
  }
  return {builder, values[size]};
}

Value SizeEmitter::emitNew(const Size &size) {
  if (size.isConstant())
    return arith::ConstantOp::create(
        builder, function.getLoc(),
        builder.getI32IntegerAttr(static_cast<int32_t>(size.getConstantTerm())));
  if (findUsed(reads, size).empty()) {
    hostSizes.push_back(size);
    return function.getBody()->insertArgument(function.getBuffers().size() + hostSizes.size() - 1,
                                              builder.getI32Type(), function.getLoc());
  }
  if (const Atom *atom = size.asAtom())
    return emitAtom(*atom);
  ScalarValue sum = emit(size.getConstantTerm());
  for (const Term &term : size.getTerms()) {
    ScalarValue product = emit(term.coefficient);
    for (const AtomRef &factor : term.factors)
      product = product * emit(Size::fromAtom(factor));
    sum = sum + product;
  }
  return sum;
}

Value SizeEmitter::emitAtom(const Atom &atom) {
  ScalarValue lhs = emit(atom.lhs), rhs = emit(atom.rhs);
  if (atom.kind == Atom::Kind::Min || atom.kind == Atom::Kind::Max)
    return applyAtom(atom, lhs, rhs);
  ScalarValue result = applyAtom(atom, lhs, rhs.apply<arith::MaxSIOp>(emit(1)));
  ScalarValue isZero = rhs == 0;
  return select(isZero, emit(0), result);
}

} // namespace modelc
