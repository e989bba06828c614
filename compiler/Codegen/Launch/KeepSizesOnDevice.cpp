// A size that the device computes, such as the count of NonZero, need not come back before the run
// is over. Each launch that depends on one takes the word as one more input, and its kernel works
// out its own sizes from it. The host launches the largest grid, and the surplus workgroups leave
// at once. The read moves to the end, where it only gives the outputs their shapes.
//
// The host can test a check on such a size only afterwards, so the kernels after the check test it
// too, and do nothing where it fails.
//
// A size stays with the host if it steers a branch or a loop, is read inside one, or would cost a
// kernel too much: a binding that it lacks, 64-bit arithmetic, or a huge idle grid.
#include "compiler/Analysis/Copies.h"
#include "compiler/Codegen/Emit/Atoms.h"
#include "compiler/Codegen/Passes.h"

#include <map>

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_KEEPSIZESONDEVICE
#include "compiler/Codegen/Passes.h.inc"
namespace {

constexpr size_t kMaxTestedChecks = 32;
constexpr int64_t kMaxIdleWorkgroups = 1 << 20;
constexpr int64_t kWordWindowBytes = 16;

using Reads = std::map<std::string, graph::ReadOp>;

Reads findUsed(const Reads &reads, ArrayRef<Size> sizes) {
  Reads used;
  for (const Size &size : sizes)
    size.forEachLeaf([&](const Atom &leaf) {
      if (auto found = reads.find(leaf.name); found != reads.end())
        used.insert(*found);
    });
  return used;
}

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

/// Writes, at the top of a kernel, what the host would have computed.
class SizeEmitter {
public:
  SizeEmitter(kernel::FuncOp function, const Reads &reads, size_t inputs, Shape &hostSizes)
      : function(function), builder(OpBuilder::atBlockBegin(function.getBody())), reads(reads),
        hostSizes(hostSizes) {
    Type word = builder.getI32Type();
    for (graph::ReadOp read : llvm::make_second_range(reads)) {
      Value buffer = function.getBody()->insertArgument(
          inputs++, kernel::BufferType::get(builder.getContext(), word), function.getLoc());
      const Size &symbol = read.getSymbol().getValue();
      Value zero = emit(0);
      ScalarValue value(builder, kernel::LoadOp::create(builder, function.getLoc(), word, buffer,
                                                        zero, 0, Value(), Value(), 1, false));
      value = value.apply<arith::MaxSIOp>(emit(symbol.getBounds().min));
      values[symbol] = value.apply<arith::MinSIOp>(emit(symbol.getMax()));
    }
  }

  OpBuilder &getBuilder() { return builder; }

  ScalarValue emit(const Size &size) {
    if (!values.contains(size)) {
      Value value = emitNew(size);
      values[size] = value;
    }
    return {builder, values[size]};
  }

private:
  Value emitNew(const Size &size) {
    if (size.isConstant())
      return arith::ConstantOp::create(
          builder, function.getLoc(),
          builder.getI32IntegerAttr(static_cast<int32_t>(size.getConstantTerm())));
    if (findUsed(reads, size).empty()) {
      hostSizes.push_back(size);
      return function.getBody()->insertArgument(function.getBuffers().size() + hostSizes.size() - 1,
                                                builder.getI32Type(), function.getLoc());
    }
    if (const Atom *atom = size.asAtom())
      return emitAtom(*atom);
    ScalarValue sum = emit(size.getConstantTerm());
    for (const Term &term : size.getTerms()) {
      ScalarValue product = emit(term.coefficient);
      for (const AtomRef &factor : term.factors)
        product = product * emit(Size::fromAtom(factor));
      sum = sum + product;
    }
    return sum;
  }

  Value emitAtom(const Atom &atom) {
    ScalarValue lhs = emit(atom.lhs), rhs = emit(atom.rhs);
    if (atom.kind == Atom::Kind::Min || atom.kind == Atom::Kind::Max)
      return applyAtom(atom, lhs, rhs);
    ScalarValue result = applyAtom(atom, lhs, rhs.apply<arith::MaxSIOp>(emit(1)));
    ScalarValue isZero = rhs == 0;
    return select(isZero, emit(0), result);
  }

  kernel::FuncOp function;
  OpBuilder builder;
  const Reads &reads;
  Shape &hostSizes;
  std::map<Size, Value, SizeOrder> values;
};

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
    forEachLaunch([&](kernel::LaunchOp launch, const Shape &checks) { rewrite(launch, checks); });
    for (Operation *op : ops)
      if (auto read = dyn_cast<graph::ReadOp>(op);
          read && !findUsed(reads, read.getSymbol().getValue()).empty()) {
        read.setDeferred(true);
        read->moveBefore(model.front().getTerminator());
      }
  }

private:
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
    return checks;
  }

  bool canCompute(kernel::LaunchOp launch, const Shape &checks) const {
    Shape formulas = getFormulas(launch, checks);
    std::erase_if(formulas, [&](const Size &size) { return findUsed(reads, size).empty(); });
    Size workgroups = launch.getWorkgroups().getValue();
    bool isTooIdle =
        !findUsed(reads, workgroups).empty() && workgroups.getMax() > kMaxIdleWorkgroups;
    return !isTooIdle && checks.size() <= kMaxTestedChecks && llvm::all_of(checks, fitsInWord) &&
           llvm::all_of(formulas, isExactInWords) &&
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

    if (std::optional<ArrayRef<int64_t>> given = launch.getWindows()) {
      std::vector<int64_t> windows = given->vec();
      for (size_t i = 0; i < used.size(); ++i)
        windows.insert(windows.end() - 2 * ptrdiff_t{launch.getNumResults()},
                       {0, kWordWindowBytes});
      launch.setWindows(windows);
    }
    for (graph::ReadOp read : llvm::make_second_range(used))
      launch.getInputsMutable().append(read.getValue());
    launch.setKernel(function.getSymName());
    launch.setSizesAttr(base::ShapeAttr::get(context, hostSizes));
    if (Size workgroups = launch.getWorkgroups().getValue(); !findUsed(used, workgroups).empty())
      launch.setWorkgroupsAttr(base::SizeAttr::get(context, workgroups.getMax()));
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
