#include "compiler/Transforms/Tiling/Isolation.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

#include <map>

using namespace mlir;

namespace modelc {
namespace {

std::map<std::string, Size> findSymbols(graph::DispatchOp dispatch) {
  std::map<std::string, Size> symbols;
  auto add = [&](const Shape &sizes) {
    for (const Size &size : sizes)
      size.forEachLeaf([&](const Atom &leaf) {
        if (leaf.kind == Atom::Kind::Symbol)
          symbols.emplace(leaf.name, Size::symbol(leaf.name, leaf.bounds.min, leaf.bounds.max));
      });
  };
  AttrTypeWalker walker;
  walker.addWalk([&](base::SizeAttr size) { add({size.getValue()}); });
  walker.addWalk([&](base::ShapeAttr shape) { add(shape.getSizes()); });
  walker.addWalk([&](base::IndexMapAttr map) {
    add(map.getDomain());
    add(map.getResults());
  });
  dispatch->walk([&](Operation *op) {
    walker.walk(op->getAttrDictionary());
    for (Type type : llvm::concat<const Type>(llvm::to_vector(op->getOperandTypes()),
                                              llvm::to_vector(op->getResultTypes())))
      walker.walk(type);
  });
  return symbols;
}

/// The port shows the stored bits, whatever they mean to the model.
DictionaryAttr describePort(Builder &builder, const std::string &name, Type tensor) {
  Type element = getElementTypeOrSelf(tensor);
  int64_t bits = 8 * getMaxBytes(getTensorType({4}, element)) / 4;
  std::string type = (isa<FloatType>(element) ? "float" : "uint") + std::to_string(bits);
  DictionaryAttr port = builder.getDictionaryAttr(
      {builder.getNamedAttr("name", builder.getStringAttr(name)),
       builder.getNamedAttr("type", builder.getStringAttr(type)),
       builder.getNamedAttr("shape",
                            base::ShapeAttr::get(builder.getContext(), getShape(tensor)))});
  return builder.getDictionaryAttr(builder.getNamedAttr(graph::kPortAttribute, port));
}

} // namespace

OwningOpRef<ModuleOp> isolateDispatch(graph::DispatchOp dispatch) {
  Location location = dispatch.getLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(location);
  (*module)->setAttrs(dispatch->getParentOfType<ModuleOp>()->getAttrDictionary());
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  auto function = func::FuncOp::create(builder, location, "main", builder.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  builder.setInsertionPointToStart(body);

  SmallVector<DictionaryAttr> ports;
  auto addInput = [&](Type type) {
    ports.push_back(describePort(builder, "input" + std::to_string(ports.size()), type));
    return body->addArgument(type, location);
  };
  for (const auto &[name, symbol] : findSymbols(dispatch))
    addInput(getTensorType({symbol, 0}, builder.getF32Type()));
  IRMapping copies;
  for (Value input : dispatch.getInputs()) {
    if (copies.contains(input))
      continue;
    if (auto weight = input.getDefiningOp<graph::ConstantOp>())
      builder.clone(*weight, copies);
    else
      copies.map(input, addInput(input.getType()));
  }
  Value result = builder.clone(*dispatch, copies)->getResult(0);
  func::ReturnOp::create(builder, location, result);
  function.setType(builder.getFunctionType(body->getArgumentTypes(), result.getType()));
  function.setAllArgAttrs(ports);
  function.setResultAttrs(0, describePort(builder, "output", result.getType()));
  return module;
}

} // namespace modelc
