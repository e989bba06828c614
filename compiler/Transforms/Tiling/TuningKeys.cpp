#include "compiler/Transforms/Tiling/TuningKeys.h"

#include "compiler/Analysis/Structure.h"
#include "compiler/Target/TuningFile.h"
#include "dialects/Graph/Generics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace modelc {
namespace {

std::string spellTarget(base::TargetAttr target) {
  std::vector<std::string> fields;
  auto add = [&](StringRef name, int64_t value, int64_t unwritten) {
    if (value != unwritten)
      fields.push_back(llvm::formatv("{0} = {1}", name, value));
  };
  if (target.getFamily() != "portable")
    fields.push_back("family = \"" + target.getFamily().str() + "\"");
  add("subgroup_size", target.getSimdWidth(), 0);
  add("workgroup_size", target.getWorkgroupSize(), 128);
  add("shared_bytes", target.getSharedBytes(), 16384);
  add("storage_buffers", target.getStorageBuffers(), 4);
  add("binding_bytes", target.getBindingBytes(), 128 << 20);
  if (target.getDeviceAddresses())
    fields.emplace_back("device_addresses = true");
  auto names = llvm::map_to_vector(target.getFeatures(), [](Feature f) { return getName(f); });
  if (!names.empty())
    fields.push_back("features = [\"" + llvm::join(names, "\", \"") + "\"]");
  // Released keys name no larger matrices.
  if (base::DotAttr dot = target.getMatrixDot();
      dot && std::max({dot.getRows(), dot.getColumns(), dot.getDepth()}) <= 16)
    fields.push_back(llvm::formatv("matrix = [{0}, {1}, {2}, {3}]", dot.getRows(), dot.getColumns(),
                                   dot.getDepth(), target.getSubgroupWidths()[0]));
  return "#base.target<" + llvm::join(fields, ", ") + ">";
}

/// `form` is the dispatch, or a changed copy of it.
std::string hashForm(graph::DispatchOp dispatch, graph::DispatchOp form) {
  auto tunedAs =
      dispatch->getParentOfType<ModuleOp>()->getAttrOfType<base::TargetAttr>(kTunedAsAttribute);
  std::string text = spellTarget(tunedAs ? tunedAs : getTarget(dispatch));
  // Weights are packed for the tiling, and other inputs are not.
  for (Value input : dispatch.getInputs())
    text += input.getDefiningOp<graph::ConstantOp>() ? " weight" : " value";
  text += printStructure(form, {form.getTilingAttrName(), form.getVariantsAttrName()});
  // The first release had no such mark.
  text = llvm::join(llvm::split(text, (" {" + graph::kExactAttribute + "}").str()), "");
  return hashText(text);
}

graph::DispatchOp getFusedLoop(Value input) {
  auto producer = input.getDefiningOp<graph::DispatchOp>();
  return producer && isa_and_present<graph::FusedLoopOp>(producer.getRoutine()) ? producer
                                                                                : nullptr;
}

/// Makes `argument` the words of all of the loop's results, and takes `result` out of them.
void unpack(OpBuilder &builder, BlockArgument argument, OpResult result) {
  Size start, count;
  for (OpResult each : result.getOwner()->getResults()) {
    start = each == result ? count : start;
    count = count + countElements(getShape(each));
  }
  auto uses = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
  argument.setType(getTensorType({count}, builder.getI32Type()));
  Location location = argument.getLoc();
  Shape shape = getShape(result);
  Type element = getElementType(result);
  Value part = builder.createOrFold<graph::ViewOp>(
      location, argument, shape, Indices{start + linearize(indicesOf(shape), shape)});
  auto convert = [&](OpBuilder &inner, ValueRange word) -> Value {
    if (element.isF32())
      return arith::BitcastOp::create(inner, location, element, word[0]);
    Value zero = arith::ConstantOp::create(inner, location, inner.getI32IntegerAttr(0));
    return arith::CmpIOp::create(inner, location, arith::CmpIPredicate::ne, word[0], zero);
  };
  if (!element.isInteger(32))
    part = graph::createElementwise(builder, location, shape, element, part, convert);
  for (OpOperand *use : uses)
    use->set(part);
}

} // namespace

StringRef getTunedNode(graph::DispatchOp dispatch) {
  Operation *root = graph::findOp(dispatch, graph::isReduction);
  return getNodeName((root ? root : dispatch)->getLoc());
}

std::string getTuningKey(graph::DispatchOp dispatch) { return hashForm(dispatch, dispatch); }

std::vector<std::string> getEarlierTuningKeys(graph::DispatchOp dispatch) {
  SmallVector<std::pair<OpResult, unsigned>> packed;
  for (auto [number, input] : llvm::enumerate(dispatch.getInputs()))
    if (getFusedLoop(input))
      packed.emplace_back(cast<OpResult>(input), number);
  // Loops were fused from the last to the first, and each result's unpacking went on top.
  llvm::sort(packed, [](const auto &a, const auto &b) {
    Operation *first = a.first.getOwner(), *second = b.first.getOwner();
    if (first->getBlock() != second->getBlock())
      return first->getParentRegion()->isAncestor(second->getParentRegion());
    return first == second ? a.first.getResultNumber() > b.first.getResultNumber()
                           : first->isBeforeInBlock(second);
  });
  std::vector<std::string> keys;
  // Later passes may have put a transpose for each other input above that.
  size_t most = std::min<size_t>(dispatch.getInputs().size() - packed.size(),
                                 dispatch.getBody()->getOperations().size() - 1);
  for (size_t above = 0; !packed.empty() && above <= most; ++above) {
    OwningOpRef<graph::DispatchOp> form = dispatch.clone();
    Block *body = form->getBody();
    OpBuilder builder(&*std::next(body->begin(), static_cast<ptrdiff_t>(above)));
    for (auto [result, number] : packed)
      unpack(builder, body->getArgument(number), result);
    keys.push_back(hashForm(dispatch, *form));
  }
  return keys;
}

} // namespace modelc
