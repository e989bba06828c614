// Kernels that differ only in a few constants become one, which takes those constants among its
// sizes, in the uniform block. The steps of an unrolled loop are the usual case: each reads another
// slice. A driver then builds one pipeline, and every later pass has one kernel to work on.
//
// A kernel is read as an outline, which must be equal, and a list of slots: the offsets of its
// accesses, and the constant operands that cost no more when they are unknown. Divisors, shifts and
// loop bounds are part of the outline, and so are the strides of a kernel with much work. Slots
// that move together from kernel to kernel share one parameter.
//
// Weak point: a constant that folded away, such as an added zero, makes another outline.
#include "compiler/Codegen/Legalize/AlignedIndex.h"
#include "compiler/Codegen/Passes.h"
#include "dialects/Graph/Graph.h"

#include "mlir/IR/Threading.h"
#include "llvm/ADT/MapVector.h"

#include <map>

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_SHAREKERNELS
#include "compiler/Codegen/Passes.h.inc"
namespace {

/// Up to this cost, a launch is over before known strides could gain anything.
constexpr int64_t kLightCost = 1 << 20;
/// Each may hold a register for as long as the kernel runs.
constexpr size_t kMaxParameters = 8, kMaxLightParameters = 64;
/// A kernel tries only the latest families of its outline, which keeps the pass linear.
constexpr size_t kFamiliesTried = 4;
constexpr StringLiteral kOffset = "offset";

/// The index of an access to a tensor, or null.
OpOperand *getTensorIndex(Operation *op) {
  auto find = [](auto access) {
    return access && isa<BlockArgument>(access.getBuffer()) ? &access.getIndexMutable() : nullptr;
  };
  OpOperand *loaded = find(dyn_cast<kernel::LoadOp>(op));
  return loaded ? loaded : find(dyn_cast<kernel::StoreOp>(op));
}

int64_t getAlignment(Operation *access) {
  auto alignment = access->getAttrOfType<IntegerAttr>("alignment");
  return alignment ? alignment.getInt() : 1;
}

/// The constant as the word that would carry it, if there is one.
std::optional<int64_t> asWord(TypedAttr constant) {
  if (auto number = dyn_cast<FloatAttr>(constant); number && number.getType().isF32())
    return number.getValue().bitcastToAPInt().getSExtValue();
  auto number = dyn_cast<IntegerAttr>(constant);
  if (number && (number.getType().isInteger(32) || number.getType().isInteger(64)) &&
      llvm::isInt<32>(number.getInt()))
    return number.getInt();
  return std::nullopt;
}

bool takesUnknownsFreely(Operation *op, bool isLight) {
  return isa<arith::AddIOp, arith::SubIOp, arith::CmpIOp, arith::MinSIOp, arith::MaxSIOp,
             arith::MinUIOp, arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::CmpFOp,
             arith::SelectOp, kernel::LoadOp, kernel::StoreOp, kernel::AtomicMaxOp>(op) ||
         (isLight && isa<arith::MulIOp>(op));
}

struct Slot {
  OpOperand *operand;
  /// Then the value is the offset of the access whose index `operand` is, in units of its
  /// alignment. Otherwise it is the operand itself.
  bool isOffset;
  int64_t value;
};

class Kernel {
public:
  kernel::FuncOp function;
  SmallVector<kernel::LaunchOp> launches;
  std::vector<uintptr_t> outline;
  std::vector<Slot> slots;
  bool isLight = false;

  bool canFail() {
    ArrayAttr failures = launches[0].getFailuresAttr();
    return failures && !failures.empty();
  }

  void read() {
    isLight = llvm::all_of(launches, [](kernel::LaunchOp launch) {
      return launch.getCost().getValue().getMax() <= kLightCost;
    });
    outline.push_back(canFail());
    add(getAttributesBut(function, function.getSymNameAttrName()));
    read(function.getCode());
    numbers.shrink_and_clear();
  }

private:
  static Attribute getAttributesBut(Operation *op, StringRef name) {
    NamedAttrList attributes(op->getAttrDictionary());
    attributes.erase(name);
    return attributes.getDictionary(op->getContext());
  }

  /// Types, attributes and names are unique in their context.
  void add(auto unique) {
    outline.push_back(reinterpret_cast<uintptr_t>(unique.getAsOpaquePointer()));
  }

  void define(ValueRange values) {
    outline.push_back(values.size());
    for (Value value : values) {
      numbers.try_emplace(value, numbers.size());
      add(value.getType());
    }
  }

  void read(Region &region) {
    for (Block &block : region) {
      define(block.getArguments());
      for (Operation &op : block)
        if (!isa<arith::ConstantOp>(op))
          read(&op);
    }
    outline.push_back(0);
  }

  void read(Operation *op) {
    add(op->getName());
    outline.push_back(op->getNumOperands());
    for (OpOperand &operand : op->getOpOperands())
      read(operand);
    // After the operands, so that a parameter is added to an index that is final.
    if (OpOperand *index = getTensorIndex(op)) {
      int64_t offset = op->getAttrOfType<IntegerAttr>(kOffset).getInt(), unit = getAlignment(op);
      slots.push_back({index, true, llvm::divideFloorSigned(offset, unit)});
      outline.push_back(llvm::mod(offset, unit));
      add(getAttributesBut(op, kOffset));
    } else {
      add(op->getAttrDictionary());
    }
    define(op->getResults());
    for (Region &region : op->getRegions())
      read(region);
  }

  /// Each use of a constant is a slot of its own, because two may be equal only by chance.
  void read(OpOperand &operand) {
    auto constant = operand.get().getDefiningOp<arith::ConstantOp>();
    if (!constant)
      return outline.push_back(numbers.at(operand.get()));
    std::optional<int64_t> word = asWord(constant.getValue());
    if (!word || !takesUnknownsFreely(operand.getOwner(), isLight))
      return add(constant.getValue());
    slots.push_back({&operand, false, *word});
    add(constant.getType());
  }

  DenseMap<Value, size_t> numbers;
};

/// Kernels of one outline, of which the first will serve all.
class Family {
public:
  explicit Family(Kernel &first)
      : members({&first}), parameters(first.slots.size(), kFixed), isLight(first.isLight) {}

  /// False if that would take too many parameters.
  bool admit(Kernel &other) {
    std::map<std::tuple<int, int64_t, std::optional<int64_t>>, int> found;
    std::vector<int> refined;
    size_t most = isLight && other.isLight ? kMaxLightParameters : kMaxParameters;
    for (auto [parameter, own, theirs] : llvm::zip(parameters, members[0]->slots, other.slots)) {
      // Offsets keep a constant part, so those that differ by equal amounts can share.
      std::tuple key(parameter, theirs.value - own.value,
                     own.isOffset ? std::nullopt : std::optional(own.value));
      refined.push_back(parameter == kFixed && theirs.value == own.value
                            ? kFixed
                            : found.try_emplace(key, found.size()).first->second);
      if (found.size() > most)
        return false;
    }
    parameters = std::move(refined);
    members.push_back(&other);
    isLight = isLight && other.isLight;
    return true;
  }

  void merge() {
    kernel::FuncOp function = members[0]->function;
    SmallVector<Value> arguments;
    std::vector<Shape> passed(members.size());
    for (auto [number, slot, parameter] : llvm::enumerate(members[0]->slots, parameters)) {
      if (parameter == kFixed)
        continue;
      auto values = llvm::map_to_vector(
          members, [at = number](const Kernel *member) { return member->slots[at].value; });
      // What is added to an index is never negative.
      int64_t least = slot.isOffset ? *llvm::min_element(values) : 0;
      if (parameter == std::ssize(arguments)) {
        arguments.push_back(function.getBody()->insertArgument(
            function.getBody()->getNumArguments() - (members[0]->canFail() ? 1 : 0),
            IntegerType::get(function.getContext(), 32), function.getLoc()));
        for (auto [sizes, value] : llvm::zip(passed, values))
          sizes.emplace_back(value - least);
      }
      if (slot.isOffset)
        moveAccess(*slot.operand, arguments[parameter], slot.value - least);
      else
        replaceConstant(*slot.operand, arguments[parameter]);
    }
    for (auto [member, values] : llvm::zip(members, passed)) {
      for (kernel::LaunchOp launch : member->launches) {
        Shape sizes = launch.getSizes().getSizes();
        llvm::append_range(sizes, values);
        launch.setSizesAttr(base::ShapeAttr::get(launch.getContext(), sizes));
        launch.setKernel(function.getSymName());
      }
      if (member != members[0])
        member->function.erase();
    }
  }

private:
  static constexpr int kFixed = -1;

  /// `parameter` takes the place of `excess` units of the offset.
  static void moveAccess(OpOperand &index, Value parameter, int64_t excess) {
    Operation *access = index.getOwner();
    OpBuilder builder(access);
    int64_t unit = getAlignment(access);
    int64_t offset = access->getAttrOfType<IntegerAttr>(kOffset).getInt() - excess * unit;
    access->setAttr(kOffset, builder.getI64IntegerAttr(offset));
    // Beside the index, which lies outside every loop that it can.
    builder.setInsertionPointAfterValue(index.get());
    ScalarValue amount(builder, parameter);
    index.set(unit == 1 ? ScalarValue(builder, index.get()) + amount
                        : (divideIndex(builder, index.get(), llvm::countr_zero<uint64_t>(unit)) +
                           amount) *
                              static_cast<double>(unit));
  }

  static void replaceConstant(OpOperand &operand, Value parameter) {
    auto builder = OpBuilder::atBlockBegin(parameter.getParentBlock());
    ScalarValue word(builder, parameter);
    Type type = operand.get().getType();
    operand.set(type.isF32()         ? word.convert<arith::BitcastOp>(type)
                : type.isInteger(64) ? word.convert<arith::ExtSIOp>(type)
                                     : word);
  }

  SmallVector<Kernel *> members;
  /// For each slot. They are numbered in the order of their first slots.
  std::vector<int> parameters;
  bool isLight;
};

class ShareKernels : public impl::ShareKernelsBase<ShareKernels> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    llvm::MapVector<Operation *, Kernel> kernels;
    for (func::FuncOp model : getOperation().getOps<func::FuncOp>())
      for (kernel::LaunchOp launch : graph::getOpsInOrder<kernel::LaunchOp>(model))
        if (auto function = symbols.lookup<kernel::FuncOp>(launch.getKernel())) {
          kernels[function].function = function;
          kernels[function].launches.push_back(launch);
        }
    parallelForEach(&getContext(), kernels, [](auto &entry) { entry.second.read(); });

    llvm::MapVector<ArrayRef<uintptr_t>, std::vector<Family>> outlines;
    for (Kernel &kernel : llvm::make_second_range(kernels)) {
      std::vector<Family> &families = outlines[kernel.outline];
      MutableArrayRef<Family> latest = MutableArrayRef(families).take_back(kFamiliesTried);
      if (llvm::none_of(latest, [&](Family &family) { return family.admit(kernel); }))
        families.emplace_back(kernel);
    }
    for (std::vector<Family> &families : llvm::make_second_range(outlines))
      for (Family &family : families)
        family.merge();
  }
};

} // namespace
} // namespace modelc
