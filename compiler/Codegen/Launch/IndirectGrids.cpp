// One thread writes the grids of all the launches that depend on the same words. Its result starts
// with a copy of the first word, and takes that word's place among their inputs, so it costs them
// no binding.
#include "compiler/Codegen/Launch/IndirectGrids.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace modelc {
namespace {

/// Fewer idle workgroups cost less than one more dispatch and its barriers.
constexpr int64_t kLeastIndirectWorkgroups = 512;
constexpr int64_t kMaxGrid = 65535;
/// The runtime can cut a run into submissions only between parts.
constexpr int64_t kPartCost = 1 << 28, kMaxPartsForCost = 16;
/// With its result, the launch then fits the four bindings that every device has.
constexpr size_t kMaxWords = 3;

int64_t choosePart(kernel::LaunchOp launch) {
  int64_t parts =
      std::clamp<int64_t>(launch.getCost().getValue().getMax() / kPartCost, 1, kMaxPartsForCost);
  return std::min(llvm::divideCeilSigned(launch.getWorkgroups().getValue().getMax(), parts),
                  kMaxGrid);
}

void writeGrids(ArrayRef<OpenGrid> grids, SymbolTable &kernels) {
  kernel::LaunchOp first = grids[0].launch;
  const Reads &used = grids[0].used;
  Location location = first.getLoc();
  OpBuilder builder(first.getContext());
  Type word = builder.getI32Type();
  auto function =
      kernel::FuncOp::create(builder, location, builder.getStringAttr("grids"),
                             builder.getI64IntegerAttr(1), nullptr, DenseI64ArrayAttr());
  Value target = function.getCode().emplaceBlock().addArgument(
      kernel::BufferType::get(builder.getContext(), word), location);
  kernels.insert(function, Block::iterator(first->getParentOp()));

  Shape hostSizes;
  SizeEmitter sizes(function, used, 0, hostSizes);
  int64_t words = 0;
  auto append = [&](const Size &size) {
    Value value = sizes.emit(size), start = sizes.emit(0);
    kernel::StoreOp::create(sizes.getBuilder(), location, value, target, start, words++, 1);
  };
  append(graph::ReadOp(used.begin()->second).getSymbol().getValue());
  std::map<Size, std::map<int64_t, int64_t>, SizeOrder> written;
  for (OpenGrid grid : grids) {
    int64_t part = choosePart(grid.launch);
    auto [place, isNew] = written[grid.needed].try_emplace(part, words);
    for (int64_t start = 0; isNew && start < grid.needed.getMax(); start += part)
      llvm::for_each(Shape{max(min(grid.needed - start, part), 0), 1, 1}, append);
    grid.launch.setIndirect(ArrayRef<int64_t>{
        std::ssize(grid.launch.getInputs()) - std::ssize(used), 4 * place->second, part});
  }

  builder.setInsertionPoint(first);
  MLIRContext *context = builder.getContext();
  NamedAttrList report(first.getReport());
  report.set("tiling", builder.getStringAttr("indirect grids"));
  Value result = kernel::LaunchOp::create(
                     builder, location, getTensorType({words}, word),
                     FlatSymbolRefAttr::get(function), first.getInputs().take_back(used.size()),
                     ValueRange(), nullptr, base::SizeAttr::get(context, 1),
                     base::ShapeAttr::get(context, hostSizes), base::SizeAttr::get(context, words),
                     builder.getArrayAttr({}), report.getDictionary(context), nullptr, nullptr)
                     .getResult(0);
  for (OpenGrid grid : grids)
    grid.launch->setOperand(grid.launch.getInputs().size() - used.size(), result);
}

} // namespace

void makeGridsIndirect(ArrayRef<OpenGrid> grids, SymbolTable &kernels) {
  std::map<std::string, std::vector<OpenGrid>> byWords;
  for (const OpenGrid &grid : grids) {
    std::string names;
    for (const auto &[name, read] : grid.used)
      names += name + '\0';
    if (grid.needed.getMax() >= kLeastIndirectWorkgroups && grid.used.size() <= kMaxWords &&
        isa<func::FuncOp>(grid.launch->getParentOp()))
      byWords[names].push_back(grid);
  }
  for (const std::vector<OpenGrid> &same : llvm::make_second_range(byWords))
    writeGrids(same, kernels);
}

} // namespace modelc
