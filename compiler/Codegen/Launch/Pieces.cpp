// A piece that does not fit is halved along the axis that shrinks its windows most. What it touches
// is measured by generating its kernel, so this holds for any view and any generator.
#include "compiler/Codegen/Launch/Pieces.h"

#include "compiler/Support/Advice.h"
#include "dialects/Kernel/Kernel.h"
#include "dialects/Schedule/Schedule.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace modelc {
namespace {

/// Cuts at multiples of this keep vectors and packed weights aligned.
constexpr int64_t kCutAlignment = 64;
/// A multiple of the slice alignment for elements of any width.
constexpr int64_t kWindowAlignment = schedule::kSliceAlignment;
constexpr size_t kMaxPieces = 256;

SmallVector<Value> getTensors(graph::DispatchOp dispatch) {
  SmallVector<Value> tensors = dispatch.getInputs();
  tensors.push_back(dispatch);
  return tensors;
}

int64_t getElementBytes(Value tensor) {
  return getMaxBytes(RankedTensorType::get({}, getElementType(tensor)));
}

/// Whether the tensor is the memory of a state with symbolic sizes, before or after its update.
bool isStateAtCapacity(Value tensor) {
  auto model = tensor.getParentRegion()->getParentOfType<func::FuncOp>();
  for (OpOperand &result : model.front().getTerminator()->getOpOperands()) {
    auto number = model.getResultAttrOfType<IntegerAttr>(result.getOperandNumber(),
                                                         graph::kNextStateAttribute);
    if (!number || (tensor != result.get() && tensor != model.getArgument(number.getInt())))
      continue;
    auto state = model.getArgAttrOfType<DictionaryAttr>(number.getInt(), graph::kStateAttribute);
    return !countElements(state.getAs<base::ShapeAttr>("shape").getSizes()).isConstant();
  }
  return false;
}

class Divider {
public:
  Divider(graph::DispatchOp dispatch, TouchedOffsets findTouched)
      : dispatch(dispatch), findTouched(findTouched), tensors(getTensors(dispatch)),
        reach(getTarget(dispatch).getBindingBytes() - schedule::kSliceAlignment) {}

  bool fits(Value tensor) const { return getMaxBytes(tensor.getType()) <= reach; }

  FailureOr<std::vector<Piece>> run(const Piece &whole) {
    std::vector<Piece> pieces, open = {measure(whole)};
    while (!open.empty()) {
      Piece piece = open.back();
      open.pop_back();
      if (getExcess(piece) == 0) {
        pieces.push_back(piece);
        continue;
      }
      std::optional<std::pair<Piece, Piece>> halves = halve(piece);
      if (!halves || pieces.size() + open.size() > kMaxPieces)
        return refuse();
      open.insert(open.end(), {halves->second, halves->first});
    }
    return pieces;
  }

private:
  Piece measure(Piece piece) const {
    piece.windows.clear();
    std::vector<Interval> windows = findTouched(piece);
    for (auto [window, tensor] : llvm::zip(windows, tensors)) {
      int64_t last =
          std::max<int64_t>(getMaxBytes(tensor.getType()) / getElementBytes(tensor) - 1, 0);
      int64_t first =
          std::clamp<int64_t>(window.min, 0, last) / kWindowAlignment * kWindowAlignment;
      window =
          fits(tensor) ? Interval{0, last} : Interval{first, std::clamp(window.max, first, last)};
    }
    piece.windows = std::move(windows);
    return piece;
  }

  int64_t getExcess(const Piece &piece) const {
    int64_t excess = 0;
    for (auto [window, tensor] : llvm::zip(piece.windows, tensors))
      excess +=
          std::max<int64_t>((window.max - window.min + 1) * getElementBytes(tensor) - reach, 0);
    return excess;
  }

  std::optional<std::pair<Piece, Piece>> halve(const Piece &piece) {
    graph::AxesAttr axes = dispatch.getAxesAttr();
    std::optional<std::pair<Piece, Piece>> best;
    // A cut that gains next to nothing would only multiply the pieces.
    int64_t leastExcess = getExcess(piece) - std::min(getExcess(piece) - 1, reach / 16);
    for (DenseI64ArrayAttr list : {axes.getBatch(), axes.getRows(), axes.getColumns()})
      for (int64_t axis : list.asArrayRef()) {
        int64_t extent = piece.shape[axis].getMax(), cut = extent / 2;
        cut = cut >= kCutAlignment ? cut / kCutAlignment * kCutAlignment : cut;
        Piece first = piece, second = piece;
        first.shape[axis] = min(piece.shape[axis], cut);
        second.start[axis] = piece.start[axis] + cut;
        second.shape[axis] = max(piece.shape[axis] - cut, 0);
        if (cut == 0 || !keepsVectors(first) || !keepsVectors(second))
          continue;
        first = measure(first);
        second = measure(second);
        if (int64_t excess = std::max(getExcess(first), getExcess(second)); excess < leastExcess) {
          leastExcess = excess;
          best = {first, second};
        }
      }
    return best;
  }

  bool keepsVectors(const Piece &piece) {
    graph::TilingAttr tiling = dispatch.getTilingAttr();
    if (tiling.getGenerator() == graph::Generator::Contraction || tiling.getSplitRows())
      return true;
    Size columns =
        countElements(pick(piece.shape, dispatch.getAxesAttr().getColumns().asArrayRef()));
    return isMultipleOf(columns, tiling.getVector());
  }

  LogicalResult refuse() {
    Value large = *llvm::find_if(tensors, [&](Value tensor) { return !fits(tensor); });
    InFlightDiagnostic error = emitError(dispatch.getLoc());
    error << "it needs a tensor of shape " << toString(getShape(large)) << ", of up to "
          << getMaxBytes(large.getType()) << " bytes, all at once, but the target binds only "
          << getTarget(dispatch).getBindingBytes();
    if (!cast<ShapedType>(large.getType()).hasStaticShape() || isStateAtCapacity(large))
      error.attachNote() << kSmallerRangesNote;
    return error;
  }

  graph::DispatchOp dispatch;
  TouchedOffsets findTouched;
  SmallVector<Value> tensors;
  int64_t reach;
};

} // namespace

FailureOr<std::vector<Piece>> divideIntoPieces(graph::DispatchOp dispatch, const Shape &domain,
                                               TouchedOffsets findTouched) {
  Piece whole{Shape(domain.size()), domain};
  Divider divider(dispatch, findTouched);
  SmallVector<Value> tensors = getTensors(dispatch);
  // Planning refuses a tensor that no buffer can hold.
  auto isHopeless = [](Value t) { return getMaxBytes(t.getType()) > schedule::kMaxBufferBytes; };
  if (getTarget(dispatch).getDeviceAddresses() || llvm::any_of(tensors, isHopeless) ||
      llvm::all_of(tensors, [&](Value tensor) { return divider.fits(tensor); }))
    return std::vector<Piece>{whole};
  return divider.run(whole);
}

std::vector<int64_t> getWindowBytes(graph::DispatchOp dispatch, const Piece &piece) {
  std::vector<int64_t> bytes;
  for (auto [window, tensor] : llvm::zip(piece.windows, getTensors(dispatch))) {
    int64_t size = (window.max - window.min + 1) * getElementBytes(tensor);
    bytes.insert(bytes.end(),
                 {window.min * getElementBytes(tensor), size + kernel::kMaxOverreadBytes});
  }
  return bytes;
}

} // namespace modelc
