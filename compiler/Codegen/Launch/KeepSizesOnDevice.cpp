// A size that the device computes, such as the count of NonZero, need not come back before the run
// is over. Each launch that depends on one takes the word as one more input, and its kernel works
// out its own sizes from it. The host launches the largest grid, or a large one indirectly, and
// surplus workgroups leave at once. The read moves to the end, where it only gives the outputs
// their shapes. If it sizes a large tensor, a copy stays behind for the sessions that grow.
//
// The host can test a check on such a size only afterwards, so the kernels after the check test it
// too, and do nothing where it fails.
//
// A size stays with the host if it steers a branch or a loop, is read inside one, or would cost a
// kernel too much: a binding that it lacks or that moves with the size, a copy for each strip,
// 64-bit arithmetic, or a huge grid.
#include "compiler/Analysis/Copies.h"
#include "compiler/Codegen/Launch/IndirectGrids.h"
#include "compiler/Codegen/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_KEEPSIZESONDEVICE
#include "compiler/Codegen/Passes.h.inc"
namespace {

constexpr size_t kMaxTestedChecks = 32;
constexpr int64_t kMaxIdleWorkgroups = 1 << 20;
constexpr int64_t kWordWindowBytes = 16;
/// Memory for a tensor of this size is worth a wait.
constexpr int64_t kLargeTensorBytes = 16 << 20;

bool isExactInWords(const Size &size) {
  for (const Term &term : size.getTerms())
    for (const AtomRef &atom : term.factors) {
      bool divides = atom->kind == Atom::Kind::FloorDiv || atom->kind == Atom::Kind::Mod;
      if (!atom->isLeaf() &&
          !(fitsInWord(atom->lhs) && fitsInWord(atom->rhs) && isExactInWords(atom->lhs) &&
            isExactInWords(atom->rhs) && (!divides || isNonNegative(atom->rhs))))
        return false;
    }
  return true;
}

class Rewriter {
public:
  Rewriter(func::FuncOp model, SymbolTable &kernels)
      : model(model), kernels(kernels), ops(graph::getOpsInOrder(model)) {}

  void run() {
    for (graph::ReadOp read : model.getOps<graph::ReadOp>())
      reads[read.getSymbol().getValue().asAtom()->name] = read;
    if (reads.empty())
      return;
    leaveControlToHost();
    forEachLaunch([&](kernel::LaunchOp launch, const Shape &checks) {
      if (!canCompute(launch, checks))
        leaveToHost(getFormulas(launch, checks));
    });
    Reads sizingMemory;
    forEachLaunch([&](kernel::LaunchOp launch, const Shape &checks) {
      for (Value result : launch.getResults())
        if (getMaxBytes(result.getType()) >= kLargeTensorBytes)
          sizingMemory.merge(findUsed(reads, getShape(result)));
      rewrite(launch, checks);
    });
    std::vector<OpenGrid> run;
    for (Operation *op : ops) {
      auto read = dyn_cast<graph::ReadOp>(op);
      if (auto grid = grids.find(op); grid != grids.end())
        run.push_back(grid->second);
      else if (read && findUsed(reads, read.getSymbol().getValue()).empty())
        makeGridsIndirect(std::exchange(run, {}), kernels);
      else if (read)
        defer(read, !findUsed(sizingMemory, read.getSymbol().getValue()).empty());
    }
    makeGridsIndirect(run, kernels);
  }

private:
  void defer(graph::ReadOp read, bool sizesMemory) {
    read.setDeferred(true);
    if (sizesMemory)
      cast<graph::ReadOp>(OpBuilder(read).clone(*read)).setForRoom(true);
    read->moveBefore(model.front().getTerminator());
  }

  void leaveToHost(ArrayRef<Size> sizes) {
    for (const auto &[name, read] : findUsed(reads, sizes))
      reads.erase(name);
  }

  void leaveControlToHost() {
    for (Operation *op : ops) {
      if (auto branch = dyn_cast<graph::IfOp>(op))
        leaveToHost(branch.getCondition().getValue());
      else if (auto loop = dyn_cast<graph::LoopOp>(op))
        leaveToHost(loop.getTrips().getValue());
      else if (auto launch = dyn_cast<kernel::LaunchOp>(op))
        for (Type type : launch.getResultTypes())
          activationBytes +=
              std::min<int64_t>(getMaxBytes(type), INT32_MAX) + 2 * schedule::kSliceAlignment;
    }
  }

  /// `visit` also gets the slacks of the checks before the launch that the host cannot test.
  void forEachLaunch(function_ref<void(kernel::LaunchOp, const Shape &)> visit) {
    Shape checks;
    for (Operation *op : ops) {
      if (auto check = dyn_cast<graph::CheckOp>(op))
        checks.push_back(check.getSlack().getValue());
      std::erase_if(checks, [&](const Size &slack) { return findUsed(reads, slack).empty(); });
      if (auto launch = dyn_cast<kernel::LaunchOp>(op))
        visit(launch, checks);
    }
  }

  static Shape getFormulas(kernel::LaunchOp launch, Shape checks) {
    llvm::append_range(checks, launch.getSizes().getSizes());
    checks.push_back(launch.getWorkgroups().getValue());
    if (base::ShapeAttr windows = launch.getWindowsAttr())
      llvm::append_range(checks, windows.getSizes());
    return checks;
  }

  bool canCompute(kernel::LaunchOp launch, const Shape &checks) const {
    Shape formulas = getFormulas(launch, checks);
    std::erase_if(formulas, [&](const Size &size) { return findUsed(reads, size).empty(); });
    Size workgroups = launch.getWorkgroups().getValue();
    bool isTooIdle =
        !findUsed(reads, workgroups).empty() && workgroups.getMax() > kMaxIdleWorkgroups;
    bool moves =
        launch.getValues() ||
        (launch.getWindows() && !findUsed(reads, launch.getWindowsAttr().getSizes()).empty());
    return !isTooIdle && !moves && checks.size() <= kMaxTestedChecks &&
           llvm::all_of(checks, fitsInWord) && llvm::all_of(formulas, isExactInWords) &&
           canBind(launch, std::ssize(findUsed(reads, formulas)));
  }

  bool canBind(kernel::LaunchOp launch, int64_t words) const {
    base::TargetAttr target = getTarget(model);
    SmallVector<Value> tensors = launch.getInputs();
    llvm::append_range(tensors, launch.getResults());
    auto isWeight = [](Value value) { return value.getDefiningOp<graph::ConstantOp>() != nullptr; };
    int64_t external = llvm::count_if(tensors, isExternal);
    int64_t weights = llvm::count_if(tensors, isWeight);
    int64_t inArena = std::ssize(tensors) - external - weights + words;
    bool canFail = launch.getFailuresAttr() && !launch.getFailuresAttr().empty();
    // Only in a small arena is one binding sure to reach the words.
    int64_t bindings = external + std::min<int64_t>(weights, 1) + canFail +
                       (activationBytes <= target.getBindingBytes() ? 1 : inArena);
    return target.getDeviceAddresses() || bindings <= target.getStorageBuffers();
  }

  void rewrite(kernel::LaunchOp launch, const Shape &checks) {
    Reads used = findUsed(reads, getFormulas(launch, checks));
    MLIRContext *context = launch.getContext();
    Size cost = launch.getCost().getValue().substitute([&](const Atom &leaf) {
      return reads.contains(leaf.name) ? std::optional<Size>(leaf.bounds.max) : std::nullopt;
    });
    launch.setCostAttr(base::SizeAttr::get(context, cost));
    if (used.empty())
      return;
    auto original = kernels.lookup<kernel::FuncOp>(launch.getKernel());
    kernel::FuncOp function = original.clone();
    kernels.insert(function, Block::iterator(original));
    Shape hostSizes = rewriteKernel(function, launch, used, checks);

    if (base::ShapeAttr given = launch.getWindowsAttr()) {
      Shape windows = given.getSizes();
      for (size_t i = 0; i < used.size(); ++i)
        windows.insert(windows.end() - 2 * ptrdiff_t{launch.getNumResults()},
                       {0, kWordWindowBytes});
      launch.setWindowsAttr(base::ShapeAttr::get(context, windows));
    }
    for (graph::ReadOp read : llvm::make_second_range(used))
      launch.getInputsMutable().append(read.getValue());
    launch.setKernel(function.getSymName());
    launch.setSizesAttr(base::ShapeAttr::get(context, hostSizes));
    if (Size workgroups = launch.getWorkgroups().getValue(); !findUsed(used, workgroups).empty()) {
      launch.setWorkgroupsAttr(base::SizeAttr::get(context, workgroups.getMax()));
      grids[launch] = {launch, used, workgroups};
    }
  }

  /// Gives the sizes that the kernel now takes from the host.
  static Shape rewriteKernel(kernel::FuncOp function, kernel::LaunchOp launch, const Reads &used,
                             const Shape &checks) {
    Block *body = function.getBody();
    auto work = llvm::to_vector(llvm::make_pointer_range(*body));
    auto arguments = llvm::to_vector(function.getSizes());
    Shape hostSizes;
    SizeEmitter sizes(function, used, launch.getInputs().size(), hostSizes);
    for (auto [argument, size] : llvm::zip(arguments, launch.getSizes().getSizes())) {
      argument.replaceAllUsesWith(sizes.emit(size));
      body->eraseArgument(argument.getArgNumber());
    }
    OpBuilder &builder = sizes.getBuilder();
    ScalarValue id(builder, kernel::WorkgroupIdOp::create(builder, function.getLoc()));
    ScalarValue isNeeded = id < sizes.emit(launch.getWorkgroups().getValue());
    for (const Size &slack : checks)
      isNeeded = isNeeded & (sizes.emit(slack) >= 0);
    Operation *end = scf::IfOp::create(builder, function.getLoc(), isNeeded).thenYield();
    for (Operation *op : work)
      op->moveBefore(end);
    return hostSizes;
  }

  func::FuncOp model;
  SymbolTable &kernels;
  SmallVector<Operation *> ops;
  /// Those that stay on the device.
  Reads reads;
  DenseMap<Operation *, OpenGrid> grids;
  int64_t activationBytes = 0;
};

class KeepSizesOnDevice : public impl::KeepSizesOnDeviceBase<KeepSizesOnDevice> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable kernels(module);
    DenseSet<StringRef> launched;
    for (func::FuncOp model : module.getOps<func::FuncOp>()) {
      Rewriter(model, kernels).run();
      for (kernel::LaunchOp launch : graph::getOpsInOrder<kernel::LaunchOp>(model))
        launched.insert(launch.getKernel());
    }
    for (kernel::FuncOp function : llvm::make_early_inc_range(module.getOps<kernel::FuncOp>()))
      if (!launched.contains(function.getSymName()))
        kernels.erase(function);
  }
};

} // namespace
} // namespace modelc
