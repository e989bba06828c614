#include "compiler/Serialize/ProgramWriter.h"

#include "compiler/Codegen/Spirv/ImageKernels.h"
#include "compiler/Codegen/Spirv/Spirv.h"
#include "compiler/Serialize/Interfaces.h"
#include "compiler/Serialize/SlicePlaces.h"
#include "compiler/Serialize/SpirvBinary.h"
#include "compiler/Support/StateStorage.h"
#include "dialects/Kernel/Kernel.h"
#include "runtime/schema/Features.h"

#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace modelc {
namespace {

schema::BufferKind convert(schedule::BufferKind kind) {
  switch (kind) {
  case schedule::BufferKind::Arena:
    return schema::BufferKind::Arena;
  case schedule::BufferKind::Constant:
    return schema::BufferKind::Constant;
  case schedule::BufferKind::Input:
    return schema::BufferKind::Input;
  case schedule::BufferKind::Output:
    return schema::BufferKind::Output;
  case schedule::BufferKind::State:
    return schema::BufferKind::State;
  default:
    return schema::BufferKind::Status;
  }
}

/// Zero if the op lacks it.
uint32_t getNumber(Operation *op, StringRef attribute) {
  auto number = op->getAttrOfType<IntegerAttr>(attribute);
  return number ? number.getInt() : 0;
}

class Writer {
public:
  Writer(ModuleOp module, ExpressionTable &expressions, schema::ProgramT &program)
      : target(getTarget(module)), source(module), expressions(expressions), program(program),
        modules(getSpirvModules(module)) {
    program.target = target.getFamily();
    program.for_family = module->hasAttr(kTunedAsAttribute);
    program.requirements = std::make_unique<schema::RequirementsT>();
    writeFeatures(*program.requirements);
  }

  void writeKernels(ArrayRef<std::vector<uint32_t>> binaries) {
    schema::RequirementsT &needs = *program.requirements;
    // Dispatches that differ only in what never reaches the code, such as a tensor's shape, have
    // equal kernels.
    std::map<std::tuple<std::vector<uint32_t>, std::vector<int64_t>, std::vector<int64_t>,
                        std::array<int64_t, 4>>,
             uint32_t>
        distinct;
    for (auto [module, binary] : llvm::zip(modules, binaries)) {
      uint32_t subgroup = getNumber(module, kSubgroupAttribute);
      uint32_t images = getNumber(module, kImagesAttribute);
      auto other = module->getAttrOfType<StringAttr>(kReplacesAttribute);
      int64_t replaced = other ? kernels.at(other).number : int64_t{-1};
      auto bindings = module->getAttrOfType<DenseI64ArrayAttr>(kBindingsAttribute);
      std::vector<int64_t> texelBytes;
      if (auto bytes = module->getAttrOfType<DenseI64ArrayAttr>(kernel::kTexelBuffersAttribute))
        texelBytes = bytes.asArrayRef();
      auto [known, isNew] = distinct.try_emplace(
          {binary,
           bindings.asArrayRef().vec(),
           texelBytes,
           {subgroup, getNumber(module, kRecordWordsAttribute), images, replaced}},
          program.kernels.size());
      kernels[SymbolTable::getSymbolName(module)] = {known->second, bindings};
      if (!isNew)
        continue;
      schema::KernelT &kernel = appendTable(program.kernels);
      kernel.name = SymbolTable::getSymbolName(module).str();
      kernel.spirv = binary;
      kernel.workgroup_size = getNumber(module, kWorkgroupAttribute);
      kernel.subgroup_size = subgroup;
      kernel.images = images;
      llvm::append_range(kernel.texel_bytes, texelBytes);
      if (other)
        kernel.replaces = static_cast<uint32_t>(replaced);
      needs.subgroup_size |= subgroup;
      needs.long_loops = needs.long_loops || module->hasAttr(kLongLoopsAttribute);
      needs.workgroup_size = std::max(needs.workgroup_size, kernel.workgroup_size);
      needs.shared_memory_bytes =
          std::max(needs.shared_memory_bytes, getNumber(module, kSharedBytesAttribute));
    }
  }

  void writeEntries(Placer place) {
    std::vector<SmallVector<schedule::BufferOp>> buffers = joinBuffers(source);
    for (const SmallVector<schedule::BufferOp> &same : buffers) {
      for (schedule::BufferOp op : same)
        bufferNumbers[op] = program.buffers.size();
      writeBuffer(same, appendTable(program.buffers));
    }
    std::vector<std::optional<SlicePlaces::Operand>> sizes(buffers.size());
    for (auto entry : source.getOps<schedule::EntryOp>()) {
      places = std::make_unique<SlicePlaces>(entry, expressions);
      for (auto op : entry.getOps<schedule::BufferOp>()) {
        std::optional<SlicePlaces::Operand> &size = sizes[bufferNumbers[op]];
        size = size ? expressions.combine(schema::Operator::Max, *size, places->getSize(op))
                    : places->getSize(op);
      }
      writeEntry(entry, place);
    }
    for (const auto &kernel : program.kernels) {
      const schema::KernelT &own = kernel->replaces ? *program.kernels[*kernel->replaces] : *kernel;
      kernel->binding_count = own.binding_count;
      kernel->record_words = own.record_words;
    }
    for (auto [buffer, size] : llvm::zip(program.buffers, sizes)) {
      buffer->size_now = ExpressionTable::unlessConstant(size.value_or(SlicePlaces::Operand{}));
      // Entries put an equal weight in the same place.
      auto getOffset = [](const auto &placed) { return placed->offset; };
      std::ranges::sort(buffer->placements, {}, getOffset);
      buffer->placements.erase(std::ranges::unique(buffer->placements, {}, getOffset).begin(),
                               buffer->placements.end());
    }
  }

private:
  static void writeBuffer(ArrayRef<schedule::BufferOp> same, schema::BufferT &buffer) {
    schedule::BufferOp first = same.front();
    buffer.kind = convert(first.getKind());
    for (schedule::BufferOp op : same)
      buffer.size = std::max(buffer.size, op.getSize());
    if (buffer.kind == schema::BufferKind::Input || buffer.kind == schema::BufferKind::Output ||
        buffer.kind == schema::BufferKind::State)
      buffer.tensor = getBundleNumber(first);
    if (buffer.kind == schema::BufferKind::State) {
      auto state = cast<DictionaryAttr>(
          first->getParentOfType<schedule::EntryOp>().getStates()[first.getNumber()]);
      buffer.halves =
          state.contains(kStoredAsHalves) && state.getAs<StringAttr>("type") == "float32";
    }
  }

  void writeEntry(schedule::EntryOp entry, Placer place) {
    for (auto upload : entry.getOps<schedule::UploadOp>()) {
      schema::PlacementT placed = place(upload);
      for (schedule::SliceOp slice : llvm::map_range(upload.getTargets(), schedule::getSlice)) {
        schema::PlacementT &placement = appendTable(program.buffers[getBuffer(slice)]->placements);
        placement = placed;
        placement.offset = slice.getOffset();
      }
    }
    for (auto failure : entry.getFailures().getAsRange<ArrayAttr>())
      program.failures.push_back(writeFailure(failure.getValue()));
    schema::EntryT &written = appendTable(program.entries);
    written.name = entry.getName();
    written.steps = writeSteps(entry.getSteps());
  }

  void writeFeatures(schema::RequirementsT &needs) const {
    llvm::StringSet<> used;
    for (Operation *module : modules)
      used.insert_range(
          module->getAttrOfType<ArrayAttr>(kFeaturesAttribute).getAsValueRange<StringAttr>());
    // The records hold addresses even where no kernel follows one.
    if (target.getDeviceAddresses())
      used.insert(getName(Feature::BufferDeviceAddress));
    for (schema::Feature feature : schema::EnumValuesFeature())
      if (used.contains(format::featureName(feature)))
        needs.features.push_back(feature);
    for (base::DotAttr dot : target.getDots()) {
      auto isUser = [&](Operation *module) {
        return module->getAttr(kMatrixOperandAttribute) == TypeAttr::get(dot.getOperand());
      };
      if (dot == target.getByteDot() || llvm::none_of(modules, isUser))
        continue;
      schema::MatrixShapeT &shape = appendTable(needs.matrices);
      shape.m = dot.getRows();
      shape.n = dot.getColumns();
      shape.k = dot.getDepth();
      bool isHalf = dot.getOperand().isF16();
      shape.operand_type = isHalf ? schema::ElementType::Float16 : schema::ElementType::Int8;
      shape.result_type = isHalf ? schema::ElementType::Float32 : schema::ElementType::Int32;
    }
  }

  uint32_t getBuffer(schedule::SliceOp slice) const {
    return bufferNumbers.lookup(slice.getBuffer());
  }

  std::vector<std::unique_ptr<schema::StepT>> writeSteps(Region &region) {
    std::vector<std::unique_ptr<schema::StepT>> steps;
    for (Operation &op : region.front()) {
      if (auto segment = dyn_cast<schedule::SegmentOp>(op))
        appendTable(steps).action.Set(writeSegment(segment));
      else if (auto read = dyn_cast<schedule::ReadOp>(op))
        appendTable(steps).action.Set(writeRead(read));
      else if (auto branch = dyn_cast<schedule::IfOp>(op))
        appendTable(steps).action.Set(writeIf(branch));
      else if (auto loop = dyn_cast<schedule::LoopOp>(op))
        writeLoop(loop, appendTable(steps).action);
    }
    return steps;
  }

  schema::ReadT writeRead(schedule::ReadOp op) {
    schema::ReadT read;
    read.buffer = getBuffer(schedule::getSlice(op.getSlice()));
    read.offset = schedule::getSlice(op.getSlice()).getOffset();
    read.symbol = expressions.addSymbol(op.getSymbol().getValue());
    read.deferred = op.getDeferred();
    read.for_room = op.getForRoom();
    read.offset_now =
        ExpressionTable::unlessConstant(places->getOffset(schedule::getSlice(op.getSlice())));
    for (schedule::SliceOp slice : llvm::map_range(op.getLive(), schedule::getSlice)) {
      schema::LiveRangeT &range = appendTable(read.live);
      range.buffer = getBuffer(slice);
      range.offset = expressions.getNode(places->getOffset(slice));
      range.size = expressions.getNode(places->getSize(slice));
    }
    return read;
  }

  schema::IfT writeIf(schedule::IfOp op) {
    schema::IfT branch;
    branch.condition = expressions.add(op.getCondition().getValue());
    branch.then_steps = writeSteps(op.getThenSteps());
    branch.else_steps = writeSteps(op.getElseSteps());
    return branch;
  }

  void writeLoop(schedule::LoopOp op, schema::ActionUnion &action) {
    auto fill = [&](auto loop, auto control) {
      loop.*control = expressions.add(op.getTrips().getValue());
      loop.body = writeSteps(op.getSteps());
      action.Set(std::move(loop));
    };
    if (op.getConditional())
      fill(schema::WhileT(), &schema::WhileT::condition);
    else
      fill(schema::RepeatT(), &schema::RepeatT::count);
  }

  schema::SegmentT writeSegment(schedule::SegmentOp op) {
    schema::SegmentT segment;
    for (Operation &command : *op.getBody()) {
      auto dispatch = dyn_cast<schedule::DispatchOp>(command);
      if (!dispatch || segment.waves.empty())
        appendTable(segment.waves);
      if (dispatch) {
        segment.waves.back()->dispatches.push_back(program.dispatches.size());
        noteActivations(dispatch);
        writeDispatch(dispatch, appendTable(program.dispatches));
      }
    }
    return segment;
  }

  void noteActivations(schedule::DispatchOp op) {
    auto now = static_cast<uint32_t>(program.dispatches.size());
    for (schedule::SliceOp slice : op.getSlices()) {
      if (slice.getBufferOp().getKind() != schedule::BufferKind::Arena)
        continue;
      auto [number, isNew] = activationNumbers.try_emplace(slice, program.activations.size());
      schema::Activation &tensor =
          isNew ? program.activations.emplace_back() : program.activations[number->second];
      tensor = {slice.getOffset(), slice.getSize(), getBuffer(slice), isNew ? now : tensor.first(),
                now};
    }
  }

  void writeDispatch(schedule::DispatchOp op, schema::DispatchT &dispatch) {
    dispatch.kernel = kernels.lookup(op.getKernelAttr().getAttr()).number;
    dispatch.workgroups = expressions.add(op.getWorkgroups().getValue());
    dispatch.cost = expressions.add(op.getCost().getValue());
    dispatch.tiling = op.getReport().getAs<StringAttr>("tiling").str();
    for (StringRef name : op.getReport().getAs<ArrayAttr>("nodes").getAsValueRange<StringAttr>())
      dispatch.nodes.push_back(name.str());

    schema::RequirementsT &needs = *program.requirements;
    for (schedule::SliceOp slice : llvm::map_range(op.getBindings(), schedule::getSlice)) {
      schema::BindingT &binding = appendTable(dispatch.bindings);
      binding.buffer = getBuffer(slice);
      binding.offset = slice.getOffset();
      binding.size = slice.getSize();
      needs.binding_bytes = std::max(needs.binding_bytes, binding.size);
    }
    writeRecord(op, dispatch);
    if (DenseI64ArrayAttr indirect = op.getIndirectAttr()) {
      schedule::SliceOp slice = op.getSlices()[indirect[0]];
      dispatch.indirect = std::make_unique<schema::IndirectGridT>();
      dispatch.indirect->buffer = getBuffer(slice);
      dispatch.indirect->offset = slice.getOffset() + indirect[1];
      dispatch.indirect->offset_now = ExpressionTable::unlessConstant(
          expressions.combine(schema::Operator::Add, places->getOffset(slice), {indirect[1]}));
      dispatch.indirect->part = indirect[2];
    }
    schema::KernelT &kernel = *program.kernels[dispatch.kernel];
    kernel.binding_count = dispatch.bindings.size();
    kernel.record_words =
        dispatch.record.size() + (target.getDeviceAddresses() ? op.getSlices().size() : 0);
    needs.storage_buffers = std::max(needs.storage_buffers, kernel.binding_count);
    for (auto [bytes, binding] : llvm::zip(kernel.texel_bytes, dispatch.bindings))
      if (bytes != 0)
        needs.buffer_texels = std::max(needs.buffer_texels, binding->size / bytes);
  }

  /// Makes each binding follow its operands, and gives where each starts.
  SmallVector<SlicePlaces::Operand> moveBindings(schedule::DispatchOp op, ArrayRef<int64_t> numbers,
                                                 schema::DispatchT &dispatch) {
    std::map<int64_t, SlicePlaces::Range> ranges;
    for (auto [operand, number] : llvm::enumerate(numbers)) {
      SlicePlaces::Range own = places->getRange(op, operand);
      SlicePlaces::Range &range = ranges.try_emplace(number, own).first->second;
      range = places->join(range, own);
    }
    SmallVector<SlicePlaces::Operand> starts;
    for (auto [binding, range] : llvm::zip(dispatch.bindings, llvm::make_second_range(ranges))) {
      binding->offset_now = ExpressionTable::unlessConstant(range.start);
      binding->size_now = ExpressionTable::unlessConstant(places->subtract(range.end, range.start));
      starts.push_back(range.start);
    }
    return starts;
  }

  void writeRecord(schedule::DispatchOp op, schema::DispatchT &dispatch) {
    ArrayRef<int64_t> bindings = kernels.lookup(op.getKernelAttr().getAttr()).bindings;
    SmallVector<SlicePlaces::Operand> starts = moveBindings(op, bindings, dispatch);
    for (auto [operand, slice] : llvm::enumerate(op.getSlices())) {
      schema::RecordFieldT &field = appendTable(dispatch.record);
      if (target.getDeviceAddresses()) {
        field.kind = schema::FieldKind::Address;
        field.buffer = getBuffer(slice);
        field.offset = slice.getOffset();
        field.offset_now = ExpressionTable::unlessConstant(places->getOffset(slice));
      } else {
        SlicePlaces::Operand bytes =
            places->subtract(places->getRange(op, operand).start, starts[bindings[operand]]);
        field.expression =
            expressions.getNode(expressions.combine(schema::Operator::FloorDivide, bytes, {4}));
      }
    }
    for (const Size &size : op.getSizes().getSizes())
      appendTable(dispatch.record).expression = expressions.add(size);
  }

  base::TargetAttr target;
  ModuleOp source;
  ExpressionTable &expressions;
  /// Of the entry that is being written.
  std::unique_ptr<SlicePlaces> places;
  schema::ProgramT &program;
  SmallVector<Operation *> modules;
  struct Kernel {
    uint32_t number;
    DenseI64ArrayAttr bindings;
  };
  DenseMap<Attribute, Kernel> kernels;
  DenseMap<Value, uint32_t> bufferNumbers, activationNumbers;
};

} // namespace

std::unique_ptr<schema::FailureT> writeFailure(ArrayRef<Attribute> failure) {
  auto table = std::make_unique<schema::FailureT>();
  table->node = cast<StringAttr>(failure[0]).str();
  table->message = cast<StringAttr>(failure[1]).str();
  return table;
}

std::unique_ptr<schema::ProgramT> writeProgram(ModuleOp module,
                                               ArrayRef<std::vector<uint32_t>> binaries,
                                               ExpressionTable &expressions, Placer place) {
  auto program = std::make_unique<schema::ProgramT>();
  expressions.startProgram();
  program->expressions_begin = expressions.size();
  Writer writer(module, expressions, *program);
  writer.writeKernels(binaries);
  writer.writeEntries(place);
  program->expressions_end = expressions.size();
  return program;
}

} // namespace modelc
