// Turns each entry's function into a schedule.entry. Lifetimes are counted in the waves of a
// Timeline and sizes at their upper bounds, so the plan is safe at every size. A session that grows
// keeps the order in which that plan stacks the tensors, and closes the gaps.
#include "compiler/Planning/ArenaPlanner.h"
#include "compiler/Planning/Growth.h"
#include "compiler/Planning/Passes.h"
#include "compiler/Support/HostSizes.h"
#include "compiler/Weights/Recipes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_PLANSCHEDULE
#include "compiler/Planning/Passes.h.inc"
namespace {

using schedule::BufferKind;

/// Buffers of one kind and number are the same in all entries. This is what they hold so far.
struct Shared {
  struct Place {
    int64_t buffer = 0, offset = 0;
  };

  /// Where the weights of earlier entries lie, by their recipes, and where the next one may.
  std::map<std::string, Place> weights;
  Place end;
  int64_t failureCount = 0;
};

class Planner {
public:
  Planner(func::FuncOp model, const PlanScheduleOptions &options, Shared &shared)
      : model(model), options(options), shared(shared), target(getTarget(model)), builder(model),
        timeline(model), growth(model, timeline) {}

  LogicalResult run() {
    if (failed(checkSizes()))
      return failure();
    entry = schedule::EntryOp::create(
        builder, model.getLoc(), model.getSymNameAttr(), getPorts(model.getArgAttrsAttr()),
        getPorts(model.getResAttrsAttr()),
        getPorts(model.getArgAttrsAttr(), graph::kStateAttribute), getChecks(), ArrayAttr());
    if (Attribute sizes = model->getAttr(kHostSizesAttribute))
      entry->setAttr(kHostSizesAttribute, sizes);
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
      auto type = cast<ShapedType>(tensor.getType());
      // Kernels count elements in signed words.
      int64_t limit =
          options.largeTensors || type.hasStaticShape()
              ? std::min(schedule::kMaxTensorBytes,
                         getMaxBytes(RankedTensorType::get({INT32_MAX}, type.getElementType())))
              : schedule::kMaxBufferBytes;
      if (getBytes(tensor) <= limit)
        continue;
      InFlightDiagnostic error = emitError(tensor.getLoc());
      error << "a tensor of shape " << toString(getShape(tensor)) << " takes up to "
            << getMaxBytes(tensor.getType()) << " bytes, but the target allows " << limit
            << " for one tensor";
      if (!type.hasStaticShape())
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

  base::SizeAttr getFormula(const Size &bytes) {
    return bytes.isConstant() ? nullptr : base::SizeAttr::get(model.getContext(), bytes);
  }

  schedule::BufferOp createBuffer(BufferKind kind, int64_t number, int64_t size,
                                  const Size &now = 0) {
    return schedule::BufferOp::create(builder, model.getLoc(), kind, number, size, getFormula(now));
  }

  Value createSlice(Value buffer, int64_t offset, int64_t size) {
    return schedule::SliceOp::create(builder, model.getLoc(), buffer, offset, size);
  }

  Value createWhole(BufferKind kind, int64_t number, int64_t size, const Size &now = 0) {
    return createSlice(createBuffer(kind, number, size, now), 0, size);
  }

  void placePort(Value tensor, BufferKind kind, int64_t number) {
    int64_t firstWave = timeline.getLifetimes().lookup(tensor).first;
    slices[tensor] = createWhole(kind, number, getBytes(tensor),
                                 growth.countBytes(tensor, firstWave, kind != BufferKind::State));
  }

  void placePorts() {
    int64_t inputs = 0, states = 0, outputs = 0;
    for (BlockArgument input : model.getArguments()) {
      bool isState = model.getArgAttr(input.getArgNumber(), graph::kStateAttribute) != nullptr;
      placePort(input, isState ? BufferKind::State : BufferKind::Input,
                isState ? states++ : inputs++);
    }
    for (OpOperand &output : model.front().getTerminator()->getOpOperands())
      if (!model.getResultAttr(output.getOperandNumber(), graph::kNextStateAttribute))
        placePort(output.get(), BufferKind::Output, outputs++);
  }

  /// Gives the arenas' sizes. A launch with more operands than bindings needs some to lie close.
  std::vector<int64_t> place(std::vector<Allocation> &allocations) {
    std::vector<int64_t> sizes =
        placeInArenas(allocations, schedule::kSliceAlignment, schedule::kMaxBufferBytes);
    if (target.getDeviceAddresses() || sizes.empty() ||
        (sizes.size() == 1 && sizes[0] <= getReach()))
      return sizes;
    DenseMap<Value, size_t> numbers;
    for (auto [number, tensor] : llvm::enumerate(activations))
      numbers[tensor] = number;
    std::vector<std::vector<size_t>> groups;
    for (kernel::LaunchOp launch : graph::getOpsInOrder<kernel::LaunchOp>(model)) {
      std::vector<size_t> own;
      int64_t ports = canFail(launch) ? 1 : 0;
      bool hasWeights = false;
      for (Value operand :
           llvm::concat<Value>(ValueRange(launch.getInputs()), ValueRange(launch.getResults()))) {
        if (auto number = numbers.find(timeline.getStorage(operand)); number != numbers.end())
          own.push_back(number->second);
        else if (operand.getDefiningOp<graph::ConstantOp>())
          hasWeights = true;
        else
          ++ports;
      }
      int64_t excess = std::ssize(own) + ports + hasWeights - target.getStorageBuffers();
      if (excess <= 0 || excess >= std::ssize(own))
        continue;
      std::ranges::stable_sort(own, {}, [&](size_t i) { return allocations[i].size; });
      own.resize(excess + 1);
      groups.push_back(own);
    }
    auto isWithinReach = [&](const std::vector<size_t> &group) {
      return llvm::all_of(group, [&](size_t i) {
        const Allocation &last = allocations[i];
        return llvm::all_of(group, [&](size_t first) {
          return allocations[first].arena == last.arena &&
                 last.offset + last.size - allocations[first].offset <= getReach();
        });
      });
    };
    return llvm::all_of(groups, isWithinReach)
               ? sizes
               : placeWithinReach(allocations, schedule::kSliceAlignment, schedule::kMaxBufferBytes,
                                  groups, getReach());
  }

  void placeActivations() {
    std::vector<Allocation> allocations;
    std::vector<Size> formulas;
    for (auto [tensor, lifetime] : timeline.getLifetimes()) {
      if (slices.contains(tensor))
        continue;
      activations.push_back(tensor);
      formulas.push_back(growth.countBytes(tensor, lifetime.first, /*isPort=*/false));
      allocations.push_back({getBytes(tensor), options.reuse ? lifetime.first : 0,
                             options.reuse ? lifetime.last : 0});
    }
    SmallVector<Value> arenas;
    for (int64_t size : place(allocations))
      arenas.push_back(createBuffer(BufferKind::Arena, static_cast<int64_t>(arenas.size()), size));
    std::vector<std::vector<size_t>> supports(allocations.size());
    Axes order = allAxes(allocations.size());
    if (!llvm::all_of(formulas, std::mem_fn(&Size::isConstant))) {
      supports = findSupports(allocations);
      std::ranges::stable_sort(order, {}, [&](int64_t i) { return allocations[i].offset; });
    }
    for (int64_t i : order) {
      const Allocation &placed = allocations[i];
      slices[activations[i]] = schedule::SliceOp::create(
          builder, model.getLoc(), arenas[placed.arena], placed.offset, placed.size,
          getFormula(formulas[i]), llvm::map_to_vector(supports[i], [&](size_t below) {
            return slices.lookup(activations[below]);
          }));
    }
    noteFullest(allocations);
  }

  void noteFullest(ArrayRef<Allocation> allocations) {
    std::map<int64_t, int64_t> changes;
    for (const Allocation &each : allocations) {
      changes[each.firstWave] += each.size;
      changes[each.lastWave + 1] -= each.size;
    }
    int64_t live = 0, most = 0, fullest = 0, largest = 0;
    for (auto [wave, change] : changes)
      if ((live += change) > most)
        std::tie(most, fullest) = std::pair(live, wave);
    for (auto [tensor, each] : llvm::zip(activations, allocations))
      if (each.firstWave <= fullest && fullest <= each.lastWave && each.size >= largest) {
        largest = each.size;
        entry->setAttr(schedule::kFullestAttribute,
                       builder.getStringAttr(describeNode(tensor.getLoc())));
      }
  }

  /// What has to survive if memory grows at this read. Its own word keeps the list from being
  /// empty.
  SmallVector<Value> findLive(graph::ReadOp read) {
    SmallVector<Value> live;
    int64_t wave = timeline.getWave(read);
    for (Value tensor : growth.dependsOn(read) ? ArrayRef(activations) : ArrayRef<Value>())
      if (Timeline::Lifetime lifetime = timeline.getLifetimes().lookup(tensor);
          lifetime.first <= wave && wave <= lifetime.last)
        live.push_back(slices[tensor]);
    return live;
  }

  static bool canFail(kernel::LaunchOp launch) {
    return launch.getFailuresAttr() && !launch.getFailuresAttr().empty();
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
    for (graph::ConstantOp weight :
         shared.weights.empty() ? ArrayRef<graph::ConstantOp>() : weights)
      if (!slices.contains(weight))
        if (auto found = shared.weights.extract(describeWeight(weight)))
          upload(weight, found.mapped());
    if (areWithinReach(weights))
      return;
    int64_t horizon = shared.end.offset + total - getReach();
    for (graph::ConstantOp weight : weights) {
      Value slice = slices.lookup(weight);
      // A large weight is worth a binding of its own.
      if (slice &&
          (target.getDeviceAddresses() || getBytes(weight) > getReach() / 4 ||
           (getPlace(slice).buffer == shared.end.buffer && getPlace(slice).offset >= horizon)))
        continue;
      if (shared.end.offset > 0 && shared.end.offset + getBytes(weight) > schedule::kMaxBufferBytes)
        shared.end = {shared.end.buffer + 1, 0};
      upload(weight, shared.end);
      shared.end.offset +=
          static_cast<int64_t>(llvm::alignTo(getBytes(weight), schedule::kSliceAlignment));
    }
  }

  static std::string describeWeight(graph::ConstantOp weight) {
    return describeRecipe(graph::getYielded(*weight.getBody()));
  }

  static Shared::Place getPlace(Value slice) {
    return {static_cast<int64_t>(schedule::getSlice(slice).getBufferOp().getNumber()),
            static_cast<int64_t>(schedule::getSlice(slice).getOffset())};
  }

  bool areWithinReach(ArrayRef<graph::ConstantOp> weights) const {
    auto isPlaced = [&](graph::ConstantOp weight) { return slices.contains(weight); };
    return llvm::all_of(weights, isPlaced) && llvm::all_of(weights, [&](graph::ConstantOp last) {
             return llvm::all_of(weights, [&](graph::ConstantOp first) {
               Shared::Place from = getPlace(slices.lookup(first)),
                             to = getPlace(slices.lookup(last));
               return from.buffer == to.buffer &&
                      to.offset + getBytes(last) - from.offset <= getReach();
             });
           });
  }

  void upload(graph::ConstantOp weight, Shared::Place place) {
    schedule::BufferOp &buffer = constants[place.buffer];
    if (!buffer)
      buffer = createBuffer(BufferKind::Constant, place.buffer, 0);
    Value slice = slices[weight] = createSlice(buffer, place.offset, getBytes(weight));
    buffer.setSize(std::max(buffer.getSize(), schedule::getSlice(slice).getEnd()));
    uploads[weight].push_back(slice);
  }

  Value getSlice(Value tensor) { return slices[timeline.getStorage(tensor)]; }

  /// The steps are made apart, so that `builder` can go on adding the slices that they use.
  void createSteps() {
    Block steps;
    convertBlock(model.front(), steps);
    entry.getBody()->getOperations().splice(entry.getBody()->end(), steps.getOperations());
    entry.setFailuresAttr(builder.getArrayAttr(failures));
    shared.failureCount += std::ssize(failures);
    bool isLast = llvm::hasSingleElement(model->getBlock()->getOps<func::FuncOp>());
    for (auto &[weight, targets] : uploads)
      if (!isLast)
        shared.weights.try_emplace(describeWeight(weight), getPlace(targets[0]));
    for (auto &[weight, targets] : uploads)
      schedule::UploadOp::create(builder, weight.getLoc(), targets, IntegerAttr(), IntegerAttr())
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
                                 read.getSymbolAttr(), read.getDeferredAttr(),
                                 read.getForRoomAttr(), findLive(read));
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
    if (canFail(launch)) {
      status = status ? status : createWhole(BufferKind::Status, 0, kBufferGranule);
      writes.push_back(status);
      sizes.emplace_back(shared.failureCount + std::ssize(failures) + 1);
      llvm::append_range(failures, launch.getFailuresAttr());
    }
    schedule::DispatchOp::create(commands, launch.getLoc(), launch.getKernelAttr(), reads, writes,
                                 ValueRange(), launch.getWorkgroupsAttr(),
                                 base::ShapeAttr::get(model.getContext(), sizes),
                                 launch.getCostAttr(), launch.getReportAttr(),
                                 launch.getWindowsAttr(), launch.getIndirectAttr());
  }

  func::FuncOp model;
  PlanScheduleOptions options;
  Shared &shared;
  base::TargetAttr target;
  OpBuilder builder;
  Timeline timeline;
  Growth growth;
  SmallVector<Value> activations;
  schedule::EntryOp entry;
  std::map<int64_t, schedule::BufferOp> constants;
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
    Shared shared;
    for (auto model : llvm::make_early_inc_range(getOperation().getOps<func::FuncOp>()))
      if (failed(Planner(model, {reuse, largeTensors}, shared).run()))
        return signalPassFailure();
  }
};

} // namespace
} // namespace modelc
