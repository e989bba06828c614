// The uploads are grouped by their sources. A source is stored in place of its packed forms if
// those are clearly larger. But a bundle that would hardly shrink stays packed, and so loads by
// copying.
#include "compiler/Driver/SharedWeights.h"

#include "compiler/Analysis/Structure.h"
#include "compiler/Codegen/Launch/Pieces.h"
#include "compiler/Transforms/Tiling/Packing.h"
#include "compiler/Weights/Recipes.h"

#include "FileFormat.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <cstring>

using namespace mlir;

namespace modelc {
namespace {

/// A packing kernel has to save this much, since it costs bytes and a pipeline.
constexpr int64_t kBytesForKernel = 8 << 10;
constexpr double kLeastSaving = 0.08;
constexpr int64_t kLeastTiedBytes = 64 << 10;

bool isTransposeOf(graph::WeightOp weight, graph::WeightOp other, const WeightStore &store) {
  auto rows = static_cast<size_t>(weight.getType().getDimSize(0));
  auto columns = static_cast<size_t>(weight.getType().getDimSize(1));
  size_t size = weight.getType().getElementTypeBitWidth() / 8;
  std::string_view own = store.get(static_cast<int64_t>(weight.getKey()));
  std::string_view theirs = store.get(static_cast<int64_t>(other.getKey()));
  for (size_t row = 0; row < rows; ++row)
    for (size_t column = 0; column < columns; ++column)
      if (std::memcmp(&own[(row * columns + column) * size], &theirs[(column * rows + row) * size],
                      size) != 0)
        return false;
  return true;
}

/// An exporter may have written a tied embedding a second time, transposed for the last matmul.
void tieTransposes(ArrayRef<schedule::UploadOp> uploads, const WeightStore &store) {
  DenseMap<Type, SmallVector<graph::WeightOp>> originals;
  DenseMap<std::pair<Type, uint64_t>, graph::WeightOp> tied;
  for (schedule::UploadOp upload : uploads)
    for (auto weight : llvm::to_vector(upload.getBody()->getOps<graph::WeightOp>())) {
      Shape shape = getShape(weight.getType());
      if (shape.size() != 2 || getMaxBytes(weight.getType()) < kLeastTiedBytes)
        continue;
      auto [known, isNew] = tied.try_emplace({weight.getType(), weight.getKey()});
      if (isNew) {
        auto &others = originals[getTensorType({shape[1], shape[0]}, getElementType(weight))];
        auto *found = llvm::find_if(
            others, [&](graph::WeightOp other) { return isTransposeOf(weight, other, store); });
        if (found != others.end())
          known->second = *found;
        else
          originals[weight.getType()].push_back(weight);
        store.evict(static_cast<int64_t>(weight.getKey()));
      }
      if (!known->second)
        continue;
      OpBuilder builder(weight);
      Value original = builder.clone(*known->second)->getResult(0);
      weight.replaceAllUsesWith(graph::createTranspose(builder, weight.getLoc(), original, {1, 0}));
      weight.erase();
    }
}

/// Makes a transpose the first step of the packing, so that the source is the same without it. An
/// f16 weight is widened and scaled between the two.
void sinkTransposes(schedule::UploadOp upload) {
  for (auto view : llvm::to_vector(upload.getBody()->getOps<graph::ViewOp>()))
    while (view.getPermutation() && view->hasOneUse()) {
      auto next = dyn_cast<linalg::GenericOp>(*view->user_begin());
      if (!graph::isElementwise(next) || next.getInputs().size() != 1 ||
          next->hasAttr(graph::kPackingAttribute))
        break;
      // The last rounding to f16 must stay last.
      Type element = getElementType(next.getResult(0));
      if (element.isF16() && isa<graph::YieldOp>(*next->user_begin()))
        break;
      OpBuilder builder(next);
      Value moved = graph::createElementwise(
          builder, next.getLoc(), getShape(view.getInput()), element, view.getInput(),
          [&](OpBuilder &nested, ValueRange x) { return graph::inlineBody(nested, next, x)[0]; });
      view->moveBefore(next);
      view.getInputMutable().assign(moved);
      view.getResult().setType(cast<RankedTensorType>(next.getResult(0).getType()));
      next->replaceAllUsesWith(view);
      next.erase();
    }
}

struct Form {
  Packing packing;
  int64_t bytes;
  SmallVector<schedule::UploadOp> uploads;
};

struct Source {
  std::unique_ptr<Block> recipe = std::make_unique<Block>();
  llvm::MapVector<std::string, Form, std::map<std::string, unsigned>> forms;

  Value getValue() const { return recipe->back().getResult(0); }

  int64_t getSaving() const {
    int64_t saving = -getMaxBytes(getValue().getType());
    for (const Form &form : llvm::make_second_range(forms))
      saving += form.bytes - (form.packing.changesNothing() ? 0 : kBytesForKernel);
    return saving;
  }
};

/// A function with an argument, a dispatch and a result for each distinct packing.
class Packers {
public:
  explicit Packers(MLIRContext *context)
      : module(ModuleOp::create(UnknownLoc::get(context))), builder(module->getBodyRegion()),
        function(func::FuncOp::create(builder, module->getLoc(), "pack",
                                      builder.getFunctionType({}, {}))) {
    builder.setInsertionPointToEnd(function.addEntryBlock());
  }

  /// The number of its result. Nothing if it cannot be done through the staging buffer.
  std::optional<int64_t> add(const Packing &packing) {
    Block &body = function.front();
    Value stored = body.addArgument(packing.getSourceType(), function.getLoc());
    graph::DispatchOp dispatch = packing.buildDispatch(builder, stored);
    dispatch->setAttr(graph::kInputReachAttribute,
                      builder.getI64IntegerAttr(format::kStagingBytes));
    auto [number, isNew] = numbers.try_emplace(printStructure(dispatch));
    if (isNew && divideIntoPieces(dispatch, dispatch.getTilingAttr(), dispatch.getDomain())) {
      results.push_back(dispatch.getResult(0));
      return number->second = std::ssize(results) - 1;
    }
    dispatch.erase();
    body.eraseArgument(body.getNumArguments() - 1);
    return number->second;
  }

  OwningOpRef<ModuleOp> finish() {
    func::ReturnOp::create(builder, function.getLoc(), results);
    function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                             ValueRange(results).getTypes()));
    return results.empty() ? nullptr : std::move(module);
  }

private:
  OwningOpRef<ModuleOp> module;
  OpBuilder builder;
  func::FuncOp function;
  SmallVector<Value> results;
  llvm::StringMap<std::optional<int64_t>> numbers;
};

void storeSource(const Source &source, Packers &packers) {
  for (const Form &form : llvm::make_second_range(source.forms)) {
    std::optional<int64_t> number;
    if (!form.packing.changesNothing() && !(number = packers.add(form.packing)))
      continue;
    for (schedule::UploadOp upload : form.uploads) {
      upload.setPacking(number);
      upload.setPackedSize(form.bytes);
      Block *body = upload.getBody();
      body->clear();
      auto builder = OpBuilder::atBlockEnd(body);
      IRMapping clones;
      graph::YieldOp::create(builder, upload.getLoc(),
                             cloneWithProducers(builder, source.getValue(), clones));
    }
  }
}

} // namespace

OwningOpRef<ModuleOp> shareWeights(ArrayRef<ModuleOp> programs, const WeightStore &store) {
  SmallVector<schedule::UploadOp> uploads;
  for (ModuleOp program : programs)
    for (auto entry : program.getOps<schedule::EntryOp>())
      llvm::append_range(uploads, entry.getOps<schedule::UploadOp>());
  tieTransposes(uploads, store);
  llvm::for_each(uploads, sinkTransposes);

  MLIRContext *context = ModuleOp(programs[0]).getContext();
  llvm::MapVector<std::string, Source, std::map<std::string, unsigned>> sources;
  llvm::StringMap<std::string> sourceNames;
  int64_t total = 0;
  for (schedule::UploadOp upload : uploads) {
    Value packed = graph::getYielded(*upload.getBody());
    std::string name = describeRecipe(packed);
    auto [sourceName, isNew] = sourceNames.try_emplace(name);
    total += isNew ? getMaxBytes(packed.getType()) : 0;
    if (std::optional<Packing> packing = isNew ? Packing::split(packed) : std::nullopt) {
      Source source;
      OpBuilder builder(context);
      builder.setInsertionPointToEnd(source.recipe.get());
      sourceName->second = describeRecipe(packing->buildSource(builder));
      sources.try_emplace(sourceName->second, std::move(source))
          .first->second.forms.insert({name, {*packing, getMaxBytes(packed.getType())}});
    }
    if (!sourceName->second.empty())
      sources[sourceName->second].forms.find(name)->second.uploads.push_back(upload);
  }

  SmallVector<const Source *> chosen;
  int64_t saved = 0;
  for (const Source &source : llvm::make_second_range(sources))
    if (int64_t saving = source.getSaving(); saving > 0) {
      chosen.push_back(&source);
      saved += saving;
    }
  if (static_cast<double>(saved) < kLeastSaving * static_cast<double>(total))
    return nullptr;
  Packers packers(context);
  for (const Source *source : chosen)
    storeSource(*source, packers);
  return packers.finish();
}

} // namespace modelc
