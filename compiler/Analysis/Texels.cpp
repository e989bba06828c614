#include "compiler/Analysis/Texels.h"

#include "dialects/Graph/Generics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace modelc {
namespace {

/// The flag's mean and scale, and two steps of the model's own.
constexpr int kMaxNormalizingOps = 4;

Value skipViews(Value value) {
  while (auto view = value.getDefiningOp<graph::ViewInterface>())
    value = view.getSource();
  return value;
}

bool isNormalized(Value value, int opsLeft) {
  value = skipViews(value);
  auto generic = value.getDefiningOp<linalg::GenericOp>();
  if (!generic)
    return isa<BlockArgument>(value) && findTexels(value);
  if (opsLeft == 0 || !graph::isElementwise(generic))
    return false;
  auto varying = llvm::filter_to_vector(generic.getInputs(), [](Value input) {
    return !isa_and_present<graph::ConstantOp, graph::SplatOp>(skipViews(input).getDefiningOp());
  });
  return varying.size() == 1 && isNormalized(varying[0], opsLeft - 1) &&
         llvm::all_of(
             generic.getBody()->without_terminator(),
             llvm::IsaPred<arith::ConstantOp, arith::AddFOp, arith::SubFOp, arith::MulFOp>);
}

} // namespace

Texels::Texels(Attribute attribute) : port(dyn_cast_or_null<DictionaryAttr>(attribute)) {
  if (port && !port.contains(kTexelFormat))
    port = nullptr;
}

const TexelFormat &Texels::getFormat() const {
  return *findTexelFormat(port.getAs<StringAttr>(kTexelFormat).getValue());
}

int64_t Texels::countChannels() const { return getPlaces().getResults()[2].getMax() + 1; }

Type Texels::getStoredType() const {
  return getTensorType({getHeight(), getWidth(), getFormat().countWords()},
                       IntegerType::get(port.getContext(), 32));
}

Indices Texels::locate(const Size &offset) const {
  return getPlaces().apply(delinearize(offset, getPlaces().getDomain()));
}

Texels findTexels(Value tensor) {
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    auto model = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
    return Texels(model ? model.getArgAttr(argument.getArgNumber(), graph::kPortAttribute)
                        : nullptr);
  }
  for (OpOperand &use : tensor.getUses())
    if (isa<func::ReturnOp>(use.getOwner()))
      return Texels(cast<func::FuncOp>(use.getOwner()->getParentOp())
                        .getResultAttr(use.getOperandNumber(), graph::kPortAttribute));
  return Texels();
}

bool normalizesTexels(Operation *op) {
  return graph::isElementwise(op) && isNormalized(op->getResult(0), kMaxNormalizingOps);
}

} // namespace modelc
