// Stores tensors in fewer bits, by changing the type of the buffers that kernels take. Loads and
// stores keep their wide values, so no generator knows of it. Three kinds of tensor shrink:
//
//  - a weight that is marked for f16, or that was f16 in the model;
//  - a result that is marked for f16;
//  - a result that is provably bytes, to i8.
//
// Two threads must not write one word. So a result stays wide unless all its stores come in
// aligned fours, or it is f16 and the target can store that alone. What the user or the host sees
// stays wide too. A kernel that is launched with several sets of types is copied for each.
#include "compiler/Analysis/Constants.h"
#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Codegen/Legalize/AccessGroups.h"
#include "compiler/Passes.h"
#include "compiler/Target/TileTables.h"
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_NARROWSTORAGE
#include "compiler/Passes.h.inc"
namespace {

enum class Storage : uint8_t { Wide, Half, UnsignedByte, SignedByte };

Type getElement(MLIRContext *context, Storage storage) {
  return storage == Storage::Half ? Type(Float16Type::get(context)) : IntegerType::get(context, 8);
}

bool isConstant(Value value, int64_t number) { return getConstantIntValue(value) == number; }

/// The Builder wraps a narrow integer around in one of these two ways.
Storage classifyByte(Value value) {
  if (auto mask = value.getDefiningOp<arith::AndIOp>())
    return isConstant(mask.getRhs(), 0xFF) ? Storage::UnsignedByte : Storage::Wide;
  auto shift = value.getDefiningOp<arith::ShRSIOp>();
  return shift && isConstant(shift.getRhs(), 24) ? Storage::SignedByte : Storage::Wide;
}

bool storesInFours(Value buffer) {
  DenseSet<Block *> blocks;
  size_t grouped = 0;
  for (Operation *user : buffer.getUsers())
    if (blocks.insert(user->getBlock()).second)
      for (auto &members : findGroups<kernel::StoreOp>(*user->getBlock()))
        grouped += members[0].getBuffer() == buffer ? kGroupWidth : 0;
  return grouped == llvm::range_size(buffer.getUsers());
}

void extendSigns(Value buffer) {
  for (Operation *user : buffer.getUsers())
    if (auto load = dyn_cast<kernel::LoadOp>(user)) {
      OpBuilder builder(load->getNextNode());
      ScalarValue top = ScalarValue(builder, load) << 24;
      load.getResult().replaceAllUsesExcept(top.apply<arith::ShRSIOp>(top.constant(24)),
                                            Value(top).getDefiningOp());
    }
}

class Narrower {
public:
  explicit Narrower(ModuleOp module) : module(module), symbols(module) {}

  void run() {
    SmallVector<kernel::LaunchOp> launches;
    for (func::FuncOp model : module.getOps<func::FuncOp>())
      for (Operation *op : graph::getOpsInOrder(model)) {
        if (auto weight = dyn_cast<graph::ConstantOp>(op))
          narrowWeight(weight);
        auto launch = dyn_cast<kernel::LaunchOp>(op);
        if (launch)
          launches.push_back(launch);
        if (launch && !launch.getAfter())
          narrowResult(launch);
      }
    specializeKernels(launches);
  }

private:
  Value getBuffer(kernel::LaunchOp launch, size_t number) {
    return symbols.lookup<kernel::FuncOp>(launch.getKernel()).getBuffers()[number];
  }

  bool isPlainRead(OpOperand &use) {
    auto launch = dyn_cast<kernel::LaunchOp>(use.getOwner());
    return launch && use.getOperandNumber() < launch.getInputs().size() &&
           llvm::all_of(
               getBuffer(launch, use.getOperandNumber()).getUses(),
               [](OpOperand &access) {
                 return isa<kernel::LoadOp>(access.getOwner()) && access.getOperandNumber() == 0;
               });
  }

  void setStorage(Value tensor, Storage storage) {
    tensor.setType(getTensorType(getShape(tensor), getElement(module.getContext(), storage)));
    storages[tensor] = storage;
  }

  void narrowWeight(graph::ConstantOp weight) {
    Operation *yield = weight.getBody()->getTerminator();
    Value wide = yield->getOperand(0);
    if (!(weight->hasAttr(graph::kHalfStorageAttribute) || analyzeRecipe(weight).isHalf(wide)) ||
        !llvm::all_of(weight->getUses(), [&](OpOperand &use) { return isPlainRead(use); }))
      return;
    OpBuilder builder(yield);
    Type half = builder.getF16Type();
    yield->setOperand(0, graph::createElementwise(builder, weight.getLoc(), getShape(wide), half,
                                                  wide, [&](OpBuilder &nested, ValueRange values) {
                                                    return arith::TruncFOp::create(
                                                        nested, weight.getLoc(), half, values[0]);
                                                  }));
    setStorage(weight, Storage::Half);
  }

  Storage findStorage(kernel::LaunchOp launch) {
    Value buffer = getBuffer(launch, launch.getInputs().size());
    if (buffer.use_empty() || !llvm::all_of(buffer.getUsers(), llvm::IsaPred<kernel::StoreOp>))
      return Storage::Wide;
    if (launch->hasAttr(graph::kHalfStorageAttribute))
      return hasHalfAccesses(getTarget(launch)) || storesInFours(buffer) ? Storage::Half
                                                                         : Storage::Wide;
    // A SIMD kernel would load bytes lane by lane.
    if (!getElementType(launch).isInteger(32) || getFamily(getTarget(launch).getFamily()).simd)
      return Storage::Wide;
    auto kinds = llvm::map_to_vector(buffer.getUsers(), [](Operation *user) {
      return classifyByte(cast<kernel::StoreOp>(user).getValue());
    });
    return llvm::all_equal(kinds) && kinds[0] != Storage::Wide && storesInFours(buffer)
               ? kinds[0]
               : Storage::Wide;
  }

  /// `first` and the launches that add their pieces to it.
  void narrowResult(kernel::LaunchOp first) {
    Storage storage = findStorage(first);
    SmallVector<kernel::LaunchOp> pieces = {first};
    for (size_t i = 0; i < pieces.size(); ++i) {
      if (storage == Storage::Wide || findStorage(pieces[i]) != storage)
        return;
      for (OpOperand &use : pieces[i]->getUses()) {
        auto next = dyn_cast<kernel::LaunchOp>(use.getOwner());
        if (next && next.getAfter() == use.get())
          pieces.push_back(next);
        else if (!isPlainRead(use))
          return;
      }
    }
    for (kernel::LaunchOp piece : pieces)
      setStorage(piece, storage);
  }

  static void shrinkWindows(kernel::LaunchOp launch, ArrayRef<Storage> signature) {
    if (!launch.getWindows())
      return;
    std::vector<int64_t> windows = launch.getWindows()->vec();
    // The page of zeros, which lies between the inputs and the result, has no window.
    size_t count = windows.size() / 2;
    for (size_t i = 0; i < count; ++i) {
      Storage storage = i + 1 == count ? signature.back() : signature[i];
      if (storage == Storage::Wide)
        continue;
      int64_t ratio = storage == Storage::Half ? 2 : 4;
      int64_t bytes = (windows[2 * i + 1] - kernel::kMaxOverreadBytes) / ratio;
      windows[2 * i] /= ratio;
      windows[2 * i + 1] = llvm::divideCeilSigned(bytes, 4) * 4 + kernel::kMaxOverreadBytes;
    }
    launch.setWindows(windows);
  }

  void specializeKernels(ArrayRef<kernel::LaunchOp> launches) {
    using Signature = std::vector<Storage>;
    llvm::MapVector<kernel::FuncOp, std::map<Signature, kernel::FuncOp>> variants;
    for (kernel::LaunchOp launch : launches) {
      Signature signature;
      for (Value input : launch.getInputs())
        signature.push_back(storages.lookup(input));
      signature.push_back(storages.lookup(launch));
      shrinkWindows(launch, signature);
      auto original = symbols.lookup<kernel::FuncOp>(launch.getKernel());
      kernel::FuncOp &variant = variants[original][signature];
      if (!variant) {
        variant = variants[original].size() == 1 ? original : original.clone();
        if (variant != original)
          symbols.insert(variant, original->getIterator());
      }
      launch.setKernel(variant.getSymName());
    }
    for (auto &[original, bySignature] : variants)
      for (auto &[signature, variant] : bySignature)
        for (auto [storage, buffer] : llvm::zip(signature, variant.getBuffers())) {
          MLIRContext *context = module.getContext();
          if (storage != Storage::Wide)
            buffer.setType(kernel::BufferType::get(context, getElement(context, storage)));
          if (storage == Storage::SignedByte)
            extendSigns(buffer);
        }
  }

  ModuleOp module;
  SymbolTable symbols;
  DenseMap<Value, Storage> storages;
};

class NarrowStorage : public impl::NarrowStorageBase<NarrowStorage> {
  void runOnOperation() override { Narrower(getOperation()).run(); }
};

} // namespace
} // namespace modelc
