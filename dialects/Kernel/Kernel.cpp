#include "dialects/Kernel/Kernel.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "dialects/Kernel/KernelDialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/Kernel/KernelTypes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/Kernel/KernelOps.cpp.inc"

namespace modelc::kernel {

static bool isBuffer(Value value) { return isa<BufferType>(value.getType()); }

void KernelDialect::initialize() {
  addTypes<BufferType, MatrixType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/Kernel/KernelOps.cpp.inc"
      >();
}

bool isWritten(Value buffer) {
  return llvm::any_of(buffer.getUsers(), llvm::IsaPred<StoreOp, AtomicMaxOp>);
}

Block::BlockArgListType FuncOp::getBuffers() {
  return getBody()->getArguments().take_while(isBuffer);
}

Block::BlockArgListType FuncOp::getSizes() {
  return getBody()->getArguments().drop_while(isBuffer);
}

int64_t FuncOp::getRecordWords() {
  size_t wordsPerBuffer = getTarget(*this).getDeviceAddresses() ? 2 : 1;
  return static_cast<int64_t>(getBuffers().size() * wordsPerBuffer + getSizes().size());
}

int64_t FuncOp::getSharedBytes() {
  int64_t bytes = 0;
  DenseSet<uint64_t> slots;
  getBody()->walk([&](SharedOp shared) {
    if (std::optional<uint64_t> slot = shared.getSlot(); slot && slots.insert(*slot).second)
      bytes += static_cast<int64_t>(shared.getCount()) *
               shared.getType().getElement().getIntOrFloatBitWidth() / 8;
  });
  return bytes;
}

LogicalResult FuncOp::verify() {
  if (!llvm::all_of(getSizes(), [](Value size) { return size.getType().isInteger(32); }))
    return emitOpError("must take buffers, then i32 sizes");
  base::TargetAttr target = getTarget(*this);
  if (static_cast<int64_t>(getWorkgroup()) > target.getWorkgroupSize())
    return emitOpError("has a workgroup above the target's limit of ") << target.getWorkgroupSize();
  if (std::optional<uint64_t> width = getSubgroup();
      width && !llvm::is_contained(target.getSubgroupWidths(), static_cast<int64_t>(*width)))
    return emitOpError("requires a subgroup width that the target lacks");
  if (getSharedBytes() > target.getSharedBytes())
    return emitOpError("has more shared memory than the target's ") << target.getSharedBytes();
  if (!getBindings() || target.getDeviceAddresses())
    return success();
  if (getBindings()->size() != getBuffers().size())
    return emitOpError("needs one binding for each buffer");
  if (llvm::any_of(*getBindings(), [&](int64_t b) { return b >= target.getStorageBuffers(); }))
    return emitOpError("has more bindings than the target's ") << target.getStorageBuffers();
  return success();
}

Size substituteValues(const Size &size, DictionaryAttr values) {
  return !values ? size : size.substitute([&](const Atom &leaf) -> std::optional<Size> {
    auto value = values.getAs<base::SizeAttr>(leaf.name);
    return value ? std::optional(value.getValue()) : std::nullopt;
  });
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Operation *named = symbols.lookupNearestSymbolFrom(*this, getKernelAttr());
  if (!named)
    return emitOpError("names no kernel");
  if (!getAfter().empty() && getAfter().getTypes() != getResultTypes())
    return emitOpError("must add to tensors of its results' types");
  auto function = dyn_cast<FuncOp>(named);
  if (!function)
    return success();
  size_t status = getFailures() && !getFailures().empty() ? 1 : 0;
  if (function.getBuffers().size() != getInputs().size() + getNumResults() + status ||
      function.getSizes().size() != getSizes().getSizes().size() + status)
    return emitOpError("does not match the kernel's arguments");
  return success();
}

void LoadOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  // Few kernels read what they write, except in shared memory.
  if (!isa<BlockArgument>(getBuffer()) ||
      getBuffer().getParentBlock()->getParentOp()->hasAttr(kRereadsAttribute))
    effects.emplace_back(MemoryEffects::Read::get());
}

static bool isElementOf(Value value, BufferType buffer) {
  Type type = getElementTypeOrSelf(value), element = buffer.getElement();
  // Once storage is lowered, an f64 is two words.
  return type == getLoadedType(element) || (type == element && type.isF16()) ||
         (element.isF64() && type.isInteger(32));
}

LogicalResult LoadOp::verify() {
  if (!isElementOf(getResult(), getBuffer().getType()))
    return emitOpError("must give the buffer's elements");
  // Each lane's own load, once it is spelled out, may reach into the rest of the page.
  int64_t limit = getLanes() ? kMaxZeroOffset : kZeroPageElements;
  if (getZeros() && (!getMask() || getOffset() >= static_cast<uint64_t>(limit)))
    return emitOpError("may use zeros only with a mask and an offset in [0, ") << limit << ")";
  if (getLanes() && !(*this)->getParentOfType<FuncOp>().getSubgroup())
    return emitOpError("has lanes, but its kernel requires no subgroup width");
  return success();
}

LogicalResult StoreOp::verify() {
  if (!isElementOf(getValue(), getBuffer().getType()))
    return emitOpError("must write the buffer's elements");
  return success();
}

static LogicalResult verifyVectorAccess(Operation *op, Value buffer, size_t values) {
  if (!buffer.getDefiningOp<SharedOp>() || values != 4)
    return op->emitOpError("must move four values of shared memory");
  return success();
}

LogicalResult StageOp::verify() {
  return verifyVectorAccess(*this, getBuffer(), getValues().size());
}

LogicalResult FetchOp::verify() {
  return verifyVectorAccess(*this, getBuffer(), getValues().size());
}

LogicalResult MatrixProductOp::verify() {
  MatrixType lhs = getLhs().getType(), rhs = getRhs().getType(), sums = getSums().getType();
  if (lhs.getUse() != 0 || rhs.getUse() != 1 || sums.getUse() != 2)
    return emitOpError("needs operands whose uses are their places");
  if (lhs.getColumns() != rhs.getRows() || lhs.getRows() != sums.getRows() ||
      rhs.getColumns() != sums.getColumns())
    return emitOpError("has shapes that do not multiply");
  return success();
}

} // namespace modelc::kernel
