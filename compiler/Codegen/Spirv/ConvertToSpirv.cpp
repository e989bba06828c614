// The kernel dialect's own ops are rewritten here directly, against the interface that the schema's
// `Kernel` table describes. MLIR's pattern sets then convert arith, math, scf and vector.
//
// This is the one file that includes SPIR-V's op classes, which are slow to compile.
#include "compiler/Arithmetic/TexelFormulas.h"
#include "compiler/Codegen/Legalize/AlignedIndex.h"
#include "compiler/Codegen/Legalize/AtomicStores.h"
#include "compiler/Codegen/Passes.h"
#include "compiler/Codegen/Spirv/Capabilities.h"
#include "compiler/Codegen/Spirv/ImageKernels.h"
#include "compiler/Codegen/Spirv/Spirv.h"
#include "compiler/Codegen/Tile/WordArrays.h"

#include "ImageSlots.h"
#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/MathToSPIRV/MathToSPIRV.h"
#include "mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h"
#include "mlir/Conversion/VectorToSPIRV/VectorToSPIRV.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/SPIRV/Serialization.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_CONVERTTOSPIRV
#include "compiler/Codegen/Passes.h.inc"
namespace {

using spirv::StorageClass;

template <typename Op>
bool contains(kernel::FuncOp function) {
  return function.walk([](Op) { return WalkResult::interrupt(); }).wasInterrupted();
}

void convertMatrixType(Value value) {
  if (auto type = dyn_cast<kernel::MatrixType>(value.getType()))
    value.setType(spirv::CooperativeMatrixType::get(
        type.getElement(), type.getRows(), type.getColumns(), spirv::Scope::Subgroup,
        static_cast<spirv::CooperativeMatrixUseKHR>(type.getUse())));
}

class KernelRewriter {
public:
  KernelRewriter(kernel::FuncOp function, spirv::ModuleOp module)
      : function(function), module(module), ops(module.getContext()), top(module.getContext()),
        location(function.getLoc()), word(ops.getI32Type()),
        byAddress(getTarget(function).getDeviceAddresses()),
        isVulkanModel(module.getMemoryModel() == spirv::MemoryModel::Vulkan),
        shuffles(contains<kernel::ExchangeOp>(function)) {}

  void run() {
    ops.setInsertionPointToEnd(module.getBody());
    auto main = spirv::FuncOp::create(ops, location, "main", ops.getFunctionType({}, {}));
    Block *body = main.addEntryBlock();
    for (Value buffer : function.getBuffers())
      if (!byAddress && kernel::isWritten(buffer))
        writtenBindings.insert(getBinding(buffer));
    body->getOperations().splice(body->end(), function.getBody()->getOperations());
    ops.setInsertionPointToEnd(body);
    spirv::ReturnOp::create(ops, location);
    ops.setInsertionPointToStart(body);
    top.setInsertionPoint(spirv::ConstantOp::getZero(word, location, ops));

    readRecord();
    main.walk([](Operation *op) {
      llvm::for_each(op->getResults(), convertMatrixType);
      if (auto loop = dyn_cast<scf::ForOp>(op))
        llvm::for_each(loop.getRegionIterArgs(), convertMatrixType);
    });
    SmallVector<Operation *> shared;
    main.walk([&](Operation *op) {
      if (isa<kernel::SharedOp>(op))
        shared.push_back(op);
      else if (isa<kernel::KernelDialect, graph::GraphDialect>(op->getDialect()) ||
               op->hasAttr(formulas::kDriversOwnAttribute))
        rewrite(op);
    });
    for (Operation *op : shared)
      op->erase();
    // A driver may otherwise take variables of one binding for separate memory.
    for (auto &[binding, variables] : writtenVariables)
      if (variables.size() > 1)
        for (Operation *variable : variables)
          variable->setAttr("aliased", ops.getUnitAttr());

    ops.setInsertionPointToEnd(module.getBody());
    spirv::EntryPointOp::create(ops, location, spirv::ExecutionModel::GLCompute, main, builtins);
    spirv::ExecutionModeOp::create(ops, location, main, spirv::ExecutionMode::LocalSize,
                                   ArrayRef{static_cast<int32_t>(function.getWorkgroup()), 1, 1});
  }

private:
  Value constant(Type type, int64_t value) {
    Value &known = constants[{type, value}];
    if (!known)
      known = spirv::ConstantOp::create(top, location, type, top.getIntegerAttr(type, value));
    return known;
  }

  /// The address of a global variable, which is declared on first use.
  Value getGlobal(const std::string &name, Type type, StorageClass storage,
                  function_ref<void(spirv::GlobalVariableOp)> decorate = nullptr) {
    Value &address = globals[name];
    if (!address) {
      auto builder = OpBuilder::atBlockBegin(module.getBody());
      auto variable = spirv::GlobalVariableOp::create(
          builder, location, spirv::PointerType::get(type, storage), name, FlatSymbolRefAttr());
      if (decorate)
        decorate(variable);
      address = spirv::AddressOfOp::create(top, location, variable);
    }
    return address;
  }

  Value loadAt(OpBuilder &builder, Value base, ArrayRef<int64_t> path) {
    auto indices = llvm::map_to_vector(path, [&](int64_t i) { return constant(word, i); });
    if (!path.empty())
      base = spirv::AccessChainOp::create(builder, location, base, indices);
    return spirv::LoadOp::create(builder, location, base);
  }

  Value loadBuiltin(StringRef name, bool isVector) {
    Value address = getGlobal(name.str(), isVector ? VectorType::get(3, word) : word,
                              StorageClass::Input, [&](spirv::GlobalVariableOp variable) {
                                variable->setAttr("built_in", ops.getStringAttr(name));
                                builtins.push_back(SymbolRefAttr::get(variable));
                              });
    return isVector ? loadAt(ops, address, {0}) : loadAt(ops, address, {});
  }

  /// Vulkan does not say which threads form a subgroup, so a kernel that shuffles numbers its own.
  Value loadThreadId() {
    if (!shuffles)
      return loadBuiltin("LocalInvocationId", true);
    Value width = constant(word, static_cast<int64_t>(function.getSubgroup().value_or(0)));
    Value first = spirv::IMulOp::create(ops, location, loadBuiltin("SubgroupId", false), width);
    return spirv::IAddOp::create(ops, location, first,
                                 loadBuiltin("SubgroupLocalInvocationId", false));
  }

  static Type asBlock(Type member, bool readOnly = false) {
    if (!readOnly)
      return spirv::StructType::get(member, {0});
    spirv::StructType::MemberDecorationInfo decoration(0, 0, spirv::Decoration::NonWritable, 0);
    return spirv::StructType::get(member, {0}, decoration);
  }

  void readRecord() {
    int64_t rows = llvm::divideCeilSigned(function.getRecordWords(), 4);
    Value record =
        getGlobal("record", asBlock(spirv::ArrayType::get(VectorType::get(4, word), rows, 16)),
                  StorageClass::Uniform, [](spirv::GlobalVariableOp variable) {
                    variable.setDescriptorSet(0);
                    variable.setBinding(0);
                  });
    int64_t next = 0;
    auto readWord = [&] {
      int64_t position = next++;
      return loadAt(top, record, {0, position / 4, position % 4});
    };
    for (Value buffer : function.getBuffers()) {
      Value base = readWord();
      if (byAddress) {
        Value pair = spirv::CompositeConstructOp::create(top, location, VectorType::get(2, word),
                                                         ValueRange{base, readWord()});
        base = spirv::BitcastOp::create(top, location, top.getI64Type(), pair);
      }
      bases[buffer] = base;
    }
    for (Value size : function.getSizes())
      size.replaceAllUsesWith(readWord());
  }

  int64_t getBinding(Value buffer) {
    return function.getBindingsAttr()[cast<BlockArgument>(buffer).getArgNumber()];
  }

  Value addConstant(Value value, int64_t offset) {
    if (offset == 0)
      return value;
    return spirv::IAddOp::create(ops, location, value, constant(value.getType(), offset));
  }

  static int64_t getElementBytes(Type type) {
    return getElementTypeOrSelf(type).getIntOrFloatBitWidth() / 8;
  }

  Value pointByAddress(Value buffer, Value index, int64_t offset, Type type, Value mask,
                       Value zeros) {
    // Only the constant differs between neighbouring accesses, so the rest is made once a block.
    Value &start = starts[{ops.getInsertionBlock(), buffer, index, mask}];
    if (!start) {
      Type wide = ops.getI64Type();
      Value bytes = spirv::IMulOp::create(ops, location,
                                          spirv::SConvertOp::create(ops, location, wide, index),
                                          constant(wide, getElementBytes(type)));
      start = spirv::IAddOp::create(ops, location, bases[buffer], bytes);
      if (mask)
        start = spirv::SelectOp::create(ops, location, mask, start, bases[zeros]);
    }
    return spirv::ConvertUToPtrOp::create(
        ops, location, spirv::PointerType::get(type, StorageClass::PhysicalStorageBuffer),
        addConstant(start, offset * getElementBytes(type)));
  }

  static int64_t getWidth(Type type) {
    return isa<VectorType>(type) ? cast<VectorType>(type).getNumElements() : 1;
  }

  /// Counts in units of `type` from the start of the binding.
  Value indexInBinding(Value buffer, Value index, int64_t offset, Type type) {
    // The record counts in words.
    Value base = bases[buffer];
    if (getElementBytes(type) == 2)
      base = spirv::IAddOp::create(ops, location, base, base);
    if (auto bits = static_cast<int>(llvm::Log2_64(getWidth(type)))) {
      base = divideIndex(ops, base, bits);
      index = divideIndex(ops, index, bits);
    }
    // An index ends with what differs between a thread's accesses, so they share the rest.
    if (auto sum = index.getDefiningOp<arith::AddIOp>()) {
      base = spirv::IAddOp::create(ops, location, base, sum.getLhs());
      index = sum.getRhs();
    }
    return addConstant(spirv::IAddOp::create(ops, location, base, index), offset / getWidth(type));
  }

  Value pointByBinding(Value buffer, Value index, int64_t offset, Type type) {
    // A binding is declared once for each type that it is accessed as.
    int64_t binding = getBinding(buffer), bytes = getElementBytes(type), width = getWidth(type);
    std::string name =
        llvm::formatv("binding{0}_{1}x{2}", binding, getElementTypeOrSelf(type), width);
    Type block = asBlock(spirv::RuntimeArrayType::get(type, bytes * width),
                         !writtenBindings.contains(binding));
    Value array =
        getGlobal(name, block, StorageClass::StorageBuffer, [&](spirv::GlobalVariableOp variable) {
          variable.setDescriptorSet(0);
          variable.setBinding(binding + 1);
          if (writtenBindings.contains(binding))
            writtenVariables[binding].push_back(variable);
        });
    Value element = indexInBinding(buffer, index, offset, type);
    return spirv::AccessChainOp::create(ops, location, array,
                                        ValueRange{constant(word, 0), element});
  }

  bool isTexelBuffer(Value buffer) {
    auto bytes = function->getAttrOfType<DenseI64ArrayAttr>(kernel::kTexelBuffersAttribute);
    return bytes && isa<BlockArgument>(buffer) && bytes[getBinding(buffer)] != 0;
  }

  /// The texture unit widens f16, and drivers fold the narrowing into the fetch.
  Value fetchTexel(kernel::LoadOp load) {
    int64_t binding = getBinding(load.getBuffer());
    Value address = getGlobal("texels" + std::to_string(binding),
                              getImageType(spirv::Dim::Buffer, /*isSampled=*/true),
                              StorageClass::UniformConstant, [&](spirv::GlobalVariableOp variable) {
                                variable.setDescriptorSet(0);
                                variable.setBinding(binding + 1);
                              });
    Value index = indexInBinding(load.getBuffer(), load.getIndex(),
                                 static_cast<int64_t>(load.getOffset()), load.getType());
    Value image = loadAt(ops, address, {});
    Value texel = spirv::ImageFetchOp::create(ops, location, VectorType::get(4, ops.getF32Type()),
                                              image, index, nullptr, ValueRange());
    return texel.getType() == load.getType()
               ? texel
               : spirv::FConvertOp::create(ops, location, load.getType(), texel);
  }

  /// The array is declared with elements of `width` numbers.
  template <typename Access>
  Value pointAtShared(Access access, int64_t width) {
    auto shared = access.getBuffer().template getDefiningOp<kernel::SharedOp>();
    Type type = shared.getType().getElement();
    type = width == 1 ? type : VectorType::get(width, type);
    Value array =
        getGlobal("shared" + std::to_string(shared.getSlot().value_or(0)),
                  spirv::ArrayType::get(type, shared.getCount() / width), StorageClass::Workgroup);
    return spirv::AccessChainOp::create(
        ops, location, array,
        addConstant(access.getIndex(), static_cast<int64_t>(access.getOffset())));
  }

  template <typename Access>
  Value pointAt(Access access, Type type, Value mask = {}, Value zeros = {}) {
    auto offset = static_cast<int64_t>(access.getOffset());
    Value buffer = access.getBuffer(), index = access.getIndex();
    if (buffer.getDefiningOp<kernel::SharedOp>())
      return pointAtShared(access, 1);
    return byAddress ? pointByAddress(buffer, index, offset, type, mask, zeros)
                     : pointByBinding(buffer, index, offset, type);
  }

  /// An access through a device address must state its alignment. Under Vulkan's memory model, one
  /// that a barrier orders must say so.
  std::pair<spirv::MemoryAccessAttr, IntegerAttr> getAlignment(Value pointer) {
    StorageClass storage = cast<spirv::PointerType>(pointer.getType()).getStorageClass();
    if (isVulkanModel && storage == StorageClass::Workgroup)
      return {
          spirv::MemoryAccessAttr::get(ops.getContext(), spirv::MemoryAccess::NonPrivatePointer),
          nullptr};
    if (storage != StorageClass::PhysicalStorageBuffer)
      return {};
    return {spirv::MemoryAccessAttr::get(ops.getContext(), spirv::MemoryAccess::Aligned),
            ops.getI32IntegerAttr(static_cast<int32_t>(
                getElementBytes(cast<spirv::PointerType>(pointer.getType()).getPointeeType())))};
  }

  void stageWords(kernel::StageOp op) {
    op.getIndexMutable().assign(
        spirv::IMulOp::create(ops, location, op.getIndex(), constant(word, 4)));
    uint64_t first = 4 * op.getOffset();
    for (auto [position, value] : llvm::enumerate(op.getValues())) {
      op.setOffset(first + position);
      Value pointer = pointAtShared(op, 1);
      spirv::StoreOp::create(ops, location, pointer, value, getAlignment(pointer).first,
                             IntegerAttr());
    }
  }

  void stage(kernel::StageOp op) {
    if (op.getBuffer().getDefiningOp()->hasAttr(kWordArrayAttribute))
      return stageWords(op);
    Value pointer = pointAtShared(op, 4);
    Type type = cast<spirv::PointerType>(pointer.getType()).getPointeeType();
    Value vector = spirv::CompositeConstructOp::create(
        ops, location, VectorType::get(4, op.getValues()[0].getType()), op.getValues());
    if (vector.getType() != type)
      vector = spirv::FConvertOp::create(ops, location, type, vector);
    spirv::StoreOp::create(ops, location, pointer, vector, getAlignment(pointer).first,
                           IntegerAttr());
  }

  void fetch(kernel::FetchOp op) {
    Value pointer = pointAtShared(op, 4);
    Value vector =
        spirv::LoadOp::create(ops, location, pointer, getAlignment(pointer).first, IntegerAttr());
    replaceByElements(op, vector);
  }

  /// The ops already have SPIR-V's matrix types, so their typed accessors do not serve.
  Value rewriteMatrixOp(Operation *op) {
    constexpr auto kRowMajor = spirv::CooperativeMatrixLayoutKHR::RowMajor;
    if (auto store = dyn_cast<kernel::MatrixStoreOp>(op)) {
      Value pointer = pointAtShared(store, 4);
      spirv::KHRCooperativeMatrixStoreOp::create(
          ops, location, pointer, op->getOperand(0), kRowMajor,
          constant(word, static_cast<int64_t>(store.getStride())), getAlignment(pointer).first,
          IntegerAttr());
      return {};
    }
    auto type = cast<spirv::CooperativeMatrixType>(op->getResult(0).getType());
    bool isInteger = type.getElementType().isInteger();
    if (auto load = dyn_cast<kernel::MatrixLoadOp>(op)) {
      Value pointer = pointAtShared(load, isInteger ? 1 : 4);
      bool isTransposed = isInteger && type.getUse() == spirv::CooperativeMatrixUseKHR::MatrixB;
      return spirv::KHRCooperativeMatrixLoadOp::create(
          ops, location, type, pointer,
          isTransposed ? spirv::CooperativeMatrixLayoutKHR::ColumnMajor : kRowMajor,
          constant(word, static_cast<int64_t>(load.getStride())), getAlignment(pointer).first,
          IntegerAttr());
    }
    if (isa<kernel::MatrixProductOp>(op)) {
      auto product = spirv::KHRCooperativeMatrixMulAddOp::create(
          ops, location, op->getOperand(0), op->getOperand(1), op->getOperand(2));
      using enum spirv::CooperativeMatrixOperandsKHR;
      if (isInteger)
        product.setMatrixOperands(ASigned | BSigned | CSigned | ResultSigned);
      return product;
    }
    Value zero = spirv::ConstantOp::getZero(type.getElementType(), location, ops);
    return spirv::CompositeConstructOp::create(ops, location, type, zero);
  }

  /// The first workgroup, and then the place of each image.
  Value loadPushConstant(int64_t number) {
    SmallVector<uint32_t> offsets = {0};
    for (uint32_t slot = 0; function->hasAttr(kReplacesAttribute) && slot < format::kImageSlots;
         ++slot)
      offsets.push_back(offsets.back() + 4);
    Type block = spirv::StructType::get(SmallVector<Type>(offsets.size(), word), offsets);
    return loadAt(ops, getGlobal("first", block, StorageClass::PushConstant), {number});
  }

  Type getImageType(spirv::Dim kind, bool isSampled) {
    return spirv::ImageType::get(ops.getF32Type(), kind, spirv::ImageDepthInfo::NoDepth,
                                 spirv::ImageArrayedInfo::NonArrayed,
                                 spirv::ImageSamplingInfo::SingleSampled,
                                 isSampled ? spirv::ImageSamplerUseInfo::NeedSampler
                                           : spirv::ImageSamplerUseInfo::NoSampler);
  }

  Value loadImage(uint64_t slot) {
    bool isSampled = slot < format::kInputImageSlots;
    Type type = getImageType(spirv::Dim::Dim2D, isSampled);
    auto decorate = [&](spirv::GlobalVariableOp variable) {
      variable.setDescriptorSet(1);
      variable.setBinding(slot);
      if (!isSampled)
        variable->setAttr("non_readable", ops.getUnitAttr());
    };
    return loadAt(
        ops,
        getGlobal("image" + std::to_string(slot), type, StorageClass::UniformConstant, decorate),
        {});
  }

  Value createVector(ValueRange elements) {
    auto type = VectorType::get(static_cast<int64_t>(elements.size()), elements[0].getType());
    return spirv::CompositeConstructOp::create(ops, location, type, elements);
  }

  void replaceByElements(Operation *op, Value vector) {
    for (auto [position, value] : llvm::enumerate(op->getResults()))
      value.replaceAllUsesWith(spirv::CompositeExtractOp::create(
          ops, location, vector, ArrayRef{static_cast<int32_t>(position)}));
  }

  template <typename Op>
  Value reduceSubgroup(Value value) {
    return Op::create(ops, location, value.getType(), spirv::Scope::Subgroup,
                      spirv::GroupOperation::Reduce, value, Value());
  }

  template <typename Atomic, typename Access>
  void updateAtomically(Access access) {
    // Under Vulkan's memory model, the device's scope would need a feature of its own.
    Atomic::create(ops, location, word, pointAt(access, word),
                   isVulkanModel ? spirv::Scope::QueueFamily : spirv::Scope::Device,
                   spirv::MemorySemantics::None, access.getValue());
  }

  void rewrite(Operation *op) {
    ops.setInsertionPoint(op);
    Value result;
    if (auto load = dyn_cast<kernel::LoadOp>(op); load && isTexelBuffer(load.getBuffer())) {
      result = fetchTexel(load);
    } else if (load) {
      Value pointer = pointAt(load, load.getType(), load.getMask(), load.getZeros());
      auto [access, alignment] = getAlignment(pointer);
      result = spirv::LoadOp::create(ops, location, pointer, access, alignment);
    } else if (op->hasAttr(kAtomicAndAttribute)) {
      updateAtomically<spirv::AtomicAndOp>(cast<kernel::StoreOp>(op));
    } else if (op->hasAttr(kAtomicOrAttribute)) {
      updateAtomically<spirv::AtomicOrOp>(cast<kernel::StoreOp>(op));
    } else if (auto store = dyn_cast<kernel::StoreOp>(op)) {
      Value pointer = pointAt(store, store.getValue().getType());
      auto [access, alignment] = getAlignment(pointer);
      spirv::StoreOp::create(ops, location, pointer, store.getValue(), access, alignment);
    } else if (auto atomic = dyn_cast<kernel::AtomicMaxOp>(op)) {
      updateAtomically<spirv::AtomicSMaxOp>(atomic);
    } else if (isa<kernel::PackHalvesOp>(op)) {
      result =
          spirv::GLPackHalf2x16Op::create(ops, location, word, createVector(op->getOperands()));
    } else if (isa<kernel::UnpackHalvesOp>(op)) {
      replaceByElements(op, spirv::GLUnpackHalf2x16Op::create(ops, location,
                                                              VectorType::get(2, ops.getF32Type()),
                                                              op->getOperand(0)));
    } else if (auto read = dyn_cast<kernel::ReadImageOp>(op)) {
      Value image = loadImage(read.getSlot());
      replaceByElements(op, spirv::ImageFetchOp::create(
                                ops, location, VectorType::get(4, ops.getF32Type()), image,
                                createVector(op->getOperands()), nullptr, ValueRange()));
    } else if (auto write = dyn_cast<kernel::WriteImageOp>(op)) {
      Value image = loadImage(write.getSlot()), place = createVector({write.getX(), write.getY()});
      spirv::ImageWriteOp::create(ops, location, image, place,
                                  createVector(op->getOperands().take_front(4)), nullptr,
                                  ValueRange());
    } else if (auto place = dyn_cast<kernel::ImagePlaceOp>(op)) {
      result = loadPushConstant(1 + static_cast<int64_t>(place.getSlot()));
    } else if (auto power = dyn_cast<math::PowFOp>(op)) {
      result = spirv::GLPowOp::create(ops, location, power.getLhs(), power.getRhs());
    } else if (auto dot = dyn_cast<graph::DotOp>(op)) {
      auto format = spirv::PackedVectorFormatAttr::get(
          ops.getContext(), spirv::PackedVectorFormat::PackedVectorFormat4x8Bit);
      result = spirv::SDotOp::create(ops, location, word, dot.getLhs(), dot.getRhs(), format);
    } else if (isa<kernel::WorkgroupIdOp>(op)) {
      Value first = loadPushConstant(0);
      result = spirv::IAddOp::create(ops, location, first, loadBuiltin("WorkgroupId", true));
    } else if (isa<kernel::ThreadIdOp>(op)) {
      result = loadThreadId();
    } else if (isa<kernel::LaneIdOp>(op)) {
      result = loadBuiltin("SubgroupLocalInvocationId", false);
    } else if (auto exchange = dyn_cast<kernel::ExchangeOp>(op)) {
      result = spirv::GroupNonUniformShuffleXorOp::create(
          ops, location, spirv::Scope::Subgroup, exchange.getValue(),
          constant(word, static_cast<int64_t>(exchange.getDistance())));
    } else if (isa<kernel::SubgroupIdOp>(op)) {
      result = loadBuiltin("SubgroupId", false);
    } else if (isa<kernel::SubgroupCountOp>(op)) {
      result = loadBuiltin("NumSubgroups", false);
    } else if (auto sum = dyn_cast<kernel::SubgroupSumOp>(op)) {
      result = sum.getType().isF32() ? reduceSubgroup<spirv::GroupNonUniformFAddOp>(sum.getValue())
                                     : reduceSubgroup<spirv::GroupNonUniformIAddOp>(sum.getValue());
    } else if (auto maximum = dyn_cast<kernel::SubgroupMaxOp>(op)) {
      result = reduceSubgroup<spirv::GroupNonUniformSMaxOp>(maximum.getValue());
    } else if (isa<kernel::ElectOp>(op)) {
      result = spirv::GroupNonUniformElectOp::create(ops, location, ops.getI1Type(),
                                                     spirv::Scope::Subgroup);
    } else if (auto staged = dyn_cast<kernel::StageOp>(op)) {
      stage(staged);
    } else if (auto fetched = dyn_cast<kernel::FetchOp>(op)) {
      fetch(fetched);
    } else if (isa<kernel::MatrixZeroOp, kernel::MatrixLoadOp, kernel::MatrixStoreOp,
                   kernel::MatrixProductOp>(op)) {
      result = rewriteMatrixOp(op);
    } else if (auto barrier = dyn_cast<kernel::BarrierOp>(op)) {
      using enum spirv::MemorySemantics;
      spirv::ControlBarrierOp::create(
          ops, location, spirv::Scope::Workgroup, spirv::Scope::Workgroup,
          AcquireRelease | WorkgroupMemory | (barrier.getBuffers() ? UniformMemory : None) |
              (isVulkanModel ? MakeAvailable | MakeVisible : None));
    } else {
      // The conversion that follows reports it.
      return;
    }
    if (result)
      op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  }

  kernel::FuncOp function;
  spirv::ModuleOp module;
  /// `top` writes at the start of the function.
  OpBuilder ops, top;
  Location location;
  Type word;
  bool byAddress, isVulkanModel, shuffles;
  DenseMap<std::pair<Type, int64_t>, Value> constants;
  llvm::StringMap<Value> globals;
  DenseMap<Value, Value> bases;
  DenseMap<std::tuple<Block *, Value, Value, Value>, Value> starts;
  DenseSet<int64_t> writtenBindings;
  DenseMap<int64_t, SmallVector<Operation *>> writtenVariables;
  SmallVector<Attribute> builtins;
};

/// MLIR's conversion stores the results of an scf.for at the end of each trip. They are then
/// undefined where it runs none, and drivers carry every value twice. So the header stores its own
/// instead.
void storeResultsInHeader(spirv::LoopOp loop) {
  auto stores = llvm::filter_to_vector(
      loop.getContinueBlock()->getOps<spirv::StoreOp>(), [&](spirv::StoreOp store) {
        auto variable = store.getPtr().getDefiningOp<spirv::VariableOp>();
        return variable && !loop->isAncestor(variable);
      });
  Block *header = loop.getHeaderBlock();
  // The first argument is the counter.
  for (auto [index, store] : llvm::enumerate(stores)) {
    store->moveBefore(header->getTerminator());
    store.getValueMutable().assign(header->getArgument(index + 1));
  }
}

/// SPIR-V 1.3 selects between vectors only by a vector.
void widenCondition(arith::SelectOp choice) {
  auto type = dyn_cast<VectorType>(choice.getType());
  if (!type || isa<VectorType>(choice.getCondition().getType()))
    return;
  OpBuilder builder(choice);
  choice.getConditionMutable().assign(vector::BroadcastOp::create(
      builder, choice.getLoc(), type.clone(builder.getI1Type()), choice.getCondition()));
}

/// A driver may otherwise reorder sums, or fuse `x * s - max` so that the largest element of a
/// softmax no longer gives zero. Generators write an Fma where they want one.
void forbidContraction(Operation *op) {
  if (isa<spirv::FAddOp, spirv::FSubOp, spirv::FMulOp, spirv::FDivOp>(op))
    op->setAttr("no_contraction", UnitAttr::get(op->getContext()));
}

LogicalResult convertArithmetic(spirv::ModuleOp module, base::TargetAttr target) {
  module.walk(widenCondition);
  MLIRContext *context = module.getContext();
  spirv::TargetEnvAttr environment = allowCapabilities(target);
  SPIRVTypeConverter types(environment);
  RewritePatternSet patterns(context);
  ScfToSPIRVContext loops;
  arith::populateArithToSPIRVPatterns(types, patterns);
  populateMathToSPIRVPatterns(types, patterns);
  populateSCFToSPIRVPatterns(types, loops, patterns);
  populateVectorToSPIRVPatterns(types, patterns);
  if (failed(applyFullConversion(module, *SPIRVConversionTarget::get(environment),
                                 std::move(patterns))))
    return failure();
  module.walk(storeResultsInHeader);
  module.walk(forbidContraction);
  return success();
}

spirv::ModuleOp createModule(kernel::FuncOp function) {
  OpBuilder builder(function);
  base::TargetAttr target = getTarget(function);
  // Cooperative matrices exist only under Vulkan's own memory model.
  auto module = spirv::ModuleOp::create(
      builder, function.getLoc(),
      target.getDeviceAddresses() ? spirv::AddressingModel::PhysicalStorageBuffer64
                                  : spirv::AddressingModel::Logical,
      contains<kernel::MatrixProductOp>(function) ? spirv::MemoryModel::Vulkan
                                                  : spirv::MemoryModel::GLSL450,
      std::nullopt, function.getSymName());
  module->setAttr(kWorkgroupAttribute, function.getWorkgroupAttr());
  if (IntegerAttr width = function.getSubgroupAttr())
    module->setAttr(kSubgroupAttribute, width);
  for (StringRef name :
       {kLongLoopsAttribute, kImagesAttribute, kReplacesAttribute, kernel::kTexelBuffersAttribute})
    if (Attribute mark = function->getAttr(name))
      module->setAttr(name, mark);
  function.walk([&](kernel::MatrixProductOp product) {
    module->setAttr(kMatrixOperandAttribute,
                    TypeAttr::get(product.getLhs().getType().getElement()));
  });
  module->setAttr(kBindingsAttribute, function.getBindingsAttr());
  module->setAttr(kRecordWordsAttribute, builder.getI64IntegerAttr(function.getRecordWords()));
  module->setAttr(kSharedBytesAttribute, builder.getI64IntegerAttr(function.getSharedBytes()));
  return module;
}

class ConvertToSpirv : public impl::ConvertToSpirvBase<ConvertToSpirv> {
  void runOnOperation() override {
    SmallVector<std::pair<kernel::FuncOp, spirv::ModuleOp>> kernels;
    for (kernel::FuncOp function : getOperation().getOps<kernel::FuncOp>()) {
      WalkResult unplaced = function.walk([](kernel::SharedOp shared) {
        return WalkResult(success(shared.getSlot().has_value()));
      });
      if (!function.getBindings() || unplaced.wasInterrupted()) {
        function.emitOpError("has no bindings, or shared memory with no slot");
        return signalPassFailure();
      }
      kernels.emplace_back(function, createModule(function));
    }
    LogicalResult converted = failableParallelForEach(&getContext(), kernels, [](auto &kernel) {
      auto [function, module] = kernel;
      base::TargetAttr target = getTarget(function);
      KernelRewriter(function, module).run();
      if (failed(convertArithmetic(module, target)))
        return failure();
      // Tilings have unrolled all that fits the registers. A driver that goes further spills.
      if (!target.has(Quirk::Simd))
        module.walk(
            [](spirv::LoopOp loop) { loop.setLoopControl(spirv::LoopControl::DontUnroll); });
      declareCapabilities(module, target);
      return success();
    });
    if (failed(converted))
      return signalPassFailure();
    for (auto [function, module] : kernels)
      function.erase();
  }
};

} // namespace

bool isSpirvModule(Operation *op) { return isa<spirv::ModuleOp>(op); }

LogicalResult serializeSpirv(Operation *module, SmallVectorImpl<uint32_t> &words) {
  return spirv::serialize(cast<spirv::ModuleOp>(module), words, {.emitSymbolName = false});
}

void registerSpirvDialect(DialectRegistry &registry) { registry.insert<spirv::SPIRVDialect>(); }

} // namespace modelc
