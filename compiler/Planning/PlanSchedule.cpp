// Turns the model's function into a schedule.entry. Lifetimes are counted in the waves of a
// Timeline and sizes at their upper bounds, so the plan is safe at every size.
#include "compiler/Planning/ArenaPlanner.h"
#include "compiler/Planning/Passes.h"
#include "compiler/Planning/Timeline.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_PLANSCHEDULE
#include "compiler/Planning/Passes.h.inc"
namespace {

using schedule::BufferKind;

constexpr int64_t kBufferGranule = 16;

class Planner {
public:
  Planner(func::FuncOp model, bool reuse)
      : model(model), reuse(reuse), target(getTarget(model)), builder(model), timeline(model) {}

  LogicalResult run() {
    if (failed(checkSizes()))
      return failure();
    entry = schedule::EntryOp::create(
        builder, model.getLoc(), model.getSymNameAttr(), getPorts(model.getArgAttrsAttr()),
        getPorts(model.getResAttrsAttr()),
        getPorts(model.getArgAttrsAttr(), graph::kStateAttribute), getChecks(), ArrayAttr());
    builder.createBlock(&entry.getSteps());
    placePorts();
    placeActivations();
    createSteps();
    model.erase();
    return success();
  }

private:
  int64_t getBytes(Value tensor) const {
    int64_t slack = target.has(Quirk::Simd) ? kMaxOverreadBytes : 0;
    int64_t bytes = std::clamp<int64_t>(getMaxBytes(tensor.getType()), 1, INT64_MAX / 2);
    return static_cast<int64_t>(llvm::alignTo(bytes + slack, kBufferGranule));
  }

  int64_t getReach() const {
    return target.getDeviceAddresses()
               ? schedule::kMaxBufferBytes
               : std::min(target.getBindingBytes(), schedule::kMaxBufferBytes);
  }

  LogicalResult checkSizes() {
    SmallVector<Value> tensors(model.getArguments());
    for (Operation *op : graph::getOpsInOrder(model)) {
      if (!isa<kernel::LaunchOp, graph::ConstantOp, graph::CheckOp, graph::ReadOp, graph::IfOp,
               graph::LoopOp, graph::ContinueOp, func::ReturnOp>(op))
        return op->emitOpError("cannot be scheduled");
      llvm::append_range(tensors, op->getResults());
    }
    for (Value tensor : tensors) {
      if (getBytes(tensor) <= schedule::kMaxBufferBytes)
        continue;
      InFlightDiagnostic error = emitError(tensor.getLoc());
      error << "a tensor of shape " << toString(getShape(tensor)) << " takes up to "
            << getMaxBytes(tensor.getType()) << " bytes, but the target allows "
            << schedule::kMaxBufferBytes << " for one tensor";
      if (!cast<ShapedType>(tensor.getType()).hasStaticShape())
        blameRanges(error);
      return error;
    }
    return success();
  }

  ArrayAttr getPorts(ArrayAttr attributes, StringRef kind = graph::kPortAttribute) {
    SmallVector<Attribute> ports;
    if (attributes)
      for (auto dictionary : attributes.getAsRange<DictionaryAttr>())
        if (Attribute port = dictionary.get(kind))
          ports.push_back(port);
    return builder.getArrayAttr(ports);
  }

  ArrayAttr getChecks() {
    SmallVector<Attribute> checks;
    for (graph::CheckOp check : graph::getOpsInOrder<graph::CheckOp>(model))
      checks.push_back(builder.getArrayAttr({check.getSlackAttr(),
                                             builder.getStringAttr(describeNode(check.getLoc())),
                                             check.getMessageAttr()}));
    return builder.getArrayAttr(checks);
  }

  schedule::BufferOp createBuffer(BufferKind kind, int64_t number, int64_t size) {
    return schedule::BufferOp::create(builder, model.getLoc(), kind, number, size);
  }

  Value createSlice(Value buffer, int64_t offset, int64_t size) {
    return schedule::SliceOp::create(builder, model.getLoc(), buffer, offset, size);
  }

  Value createWhole(BufferKind kind, int64_t number, int64_t size) {
    return createSlice(createBuffer(kind, number, size), 0, size);
  }

  void placePorts() {
    int64_t inputs = 0, states = 0, outputs = 0;
    for (BlockArgument input : model.getArguments())
      slices[input] = model.getArgAttr(input.getArgNumber(), graph::kStateAttribute)
                          ? createWhole(BufferKind::State, states++, getBytes(input))
                          : createWhole(BufferKind::Input, inputs++, getBytes(input));
    for (OpOperand &output : model.front().getTerminator()->getOpOperands())
      if (!model.getResultAttr(output.getOperandNumber(), graph::kNextStateAttribute))
        slices[output.get()] = createWhole(BufferKind::Output, outputs++, getBytes(output.get()));
  }

  void placeActivations() {
    SmallVector<Value> tensors;
    std::vector<Allocation> allocations;
    for (auto [tensor, lifetime] : timeline.getLifetimes()) {
      if (slices.contains(tensor))
        continue;
      tensors.push_back(tensor);
      allocations.push_back(
          {getBytes(tensor), reuse ? lifetime.first : 0, reuse ? lifetime.last : 0});
    }
    SmallVector<Value> arenas;
    for (int64_t size :
         placeInArenas(allocations, schedule::kSliceAlignment, schedule::kMaxBufferBytes))
      arenas.push_back(createBuffer(BufferKind::Arena, static_cast<int64_t>(arenas.size()), size));
    for (auto [tensor, placed] : llvm::zip(tensors, allocations))
      slices[tensor] = createSlice(arenas[placed.arena], placed.offset, placed.size);
  }

  /// Weights lie in the order of their use, so that one binding reaches all those of a launch. A
  /// shared weight that is out of reach is uploaded a second time.
  void placeWeights(kernel::LaunchOp launch) {
    SmallVector<graph::ConstantOp> weights;
    int64_t total = 0;
    for (Value input : launch.getInputs())
      if (auto weight = input.getDefiningOp<graph::ConstantOp>()) {
        weights.push_back(weight);
        total += static_cast<int64_t>(llvm::alignTo(getBytes(weight), schedule::kSliceAlignment));
      }
    auto getEnd = [&] {
      return static_cast<int64_t>(llvm::alignTo(constants.getSize(), schedule::kSliceAlignment));
    };
    int64_t horizon = constants ? getEnd() + total - getReach() : 0;
    for (graph::ConstantOp weight : weights) {
      Value &slice = slices[weight];
      // A large weight is worth a binding of its own.
      if (slice && (target.getDeviceAddresses() || getBytes(weight) > getReach() / 4 ||
                    (schedule::getSlice(slice).getBuffer() == constants &&
                     static_cast<int64_t>(schedule::getSlice(slice).getOffset()) >= horizon)))
        continue;
      if (!constants || getEnd() + getBytes(weight) > schedule::kMaxBufferBytes)
        constants =
            createBuffer(BufferKind::Constant, constants ? constants.getNumber() + 1 : 0, 0);
      slice = createSlice(constants, getEnd(), getBytes(weight));
      constants.setSize(schedule::getSlice(slice).getEnd());
      uploads[weight].push_back(slice);
    }
  }

  Value getSlice(Value tensor) { return slices[timeline.getStorage(tensor)]; }

  /// The steps are made apart, so that `builder` can go on adding the slices that they use.
  void createSteps() {
    Block steps;
    convertBlock(model.front(), steps);
    entry.getBody()->getOperations().splice(entry.getBody()->end(), steps.getOperations());
    entry.setFailuresAttr(builder.getArrayAttr(failures));
    for (auto &[weight, targets] : uploads)
      schedule::UploadOp::create(builder, weight.getLoc(), targets)
          .getRecipe()
          .takeBody(weight.getRecipe());
  }

  void convertBlock(Block &from, Block &to) {
    OpBuilder steps(model.getContext()), commands(model.getContext());
    steps.setInsertionPointToEnd(&to);
    int64_t wave = 0;
    for (Operation &op : from) {
      if (auto launch = dyn_cast<kernel::LaunchOp>(op)) {
        if (to.empty() || !isa<schedule::SegmentOp>(to.back()))
          commands.createBlock(&schedule::SegmentOp::create(steps, model.getLoc()).getCommands());
        else if (wave != timeline.getWave(launch))
          schedule::BarrierOp::create(commands, launch.getLoc());
        wave = timeline.getWave(launch);
        createDispatch(commands, launch);
      } else if (auto read = dyn_cast<graph::ReadOp>(op)) {
        schedule::ReadOp::create(steps, op.getLoc(), getSlice(read.getValue()),
                                 read.getSymbolAttr(), read.getDeferredAttr());
      } else if (auto branch = dyn_cast<graph::IfOp>(op)) {
        convertRegions(branch,
                       schedule::IfOp::create(steps, op.getLoc(), branch.getConditionAttr()));
      } else if (auto loop = dyn_cast<graph::LoopOp>(op)) {
        convertRegions(loop, schedule::LoopOp::create(steps, op.getLoc(), loop.getTripsAttr(),
                                                      loop.getConditionalAttr()));
      }
    }
  }

  void convertRegions(Operation *from, Operation *to) {
    for (auto [source, steps] : llvm::zip(from->getRegions(), to->getRegions()))
      convertBlock(source.front(), steps.emplaceBlock());
  }

  void createDispatch(OpBuilder &commands, kernel::LaunchOp launch) {
    placeWeights(launch);
    auto reads =
        llvm::map_to_vector(launch.getInputs(), [&](Value input) { return getSlice(input); });
    auto writes =
        llvm::map_to_vector(launch.getResults(), [&](Value result) { return getSlice(result); });
    Shape sizes = launch.getSizes().getSizes();
    if (ArrayAttr own = launch.getFailuresAttr(); own && !own.empty()) {
      status = status ? status : createWhole(BufferKind::Status, 0, kBufferGranule);
      writes.push_back(status);
      sizes.emplace_back(static_cast<int64_t>(failures.size()) + 1);
      llvm::append_range(failures, own);
    }
    schedule::DispatchOp::create(
        commands, launch.getLoc(), launch.getKernelAttr(), reads, writes, ValueRange(),
        launch.getWorkgroupsAttr(), base::ShapeAttr::get(model.getContext(), sizes),
        launch.getCostAttr(), launch.getReportAttr(), launch.getWindowsAttr());
  }

  func::FuncOp model;
  bool reuse;
  base::TargetAttr target;
  OpBuilder builder;
  Timeline timeline;
  schedule::EntryOp entry;
  schedule::BufferOp constants;
  Value status;
  SmallVector<Attribute> failures;
  DenseMap<Value, Value> slices;
  llvm::MapVector<graph::ConstantOp, SmallVector<Value, 1>> uploads;
};

class PlanSchedule : public impl::PlanScheduleBase<PlanSchedule> {
public:
  using PlanScheduleBase::PlanScheduleBase;

private:
  void runOnOperation() override {
    for (auto model : llvm::make_early_inc_range(getOperation().getOps<func::FuncOp>()))
      if (failed(Planner(model, reuse).run()))
        return signalPassFailure();
  }
};

} // namespace
} // namespace modelc
