// A piece that does not fit is halved along the axis that shrinks its windows most. What it touches
// is measured by generating its kernel, so this holds for any view and any generator.
#include "compiler/Codegen/Launch/Pieces.h"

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

/// The dispatch's inputs and results as they lie in memory.
SmallVector<Type> getStoredTypes(graph::DispatchOp dispatch) {
  SmallVector<Type> types;
  for (auto [tensor, storage] : llvm::zip(dispatch.getTensors(), dispatch.getStorageTypes()))
    types.push_back(getTensorType(getShape(tensor), storage));
  return types;
}

int64_t getElementBytes(Type tensor) {
  return getMaxBytes(RankedTensorType::get({}, cast<ShapedType>(tensor).getElementType()));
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
  Divider(graph::DispatchOp dispatch, graph::TilingAttr tiling, TouchedOffsets findTouched)
      : dispatch(dispatch), tiling(tiling), findTouched(findTouched),
        tensors(getStoredTypes(dispatch)),
        reach(getTarget(dispatch).getBindingBytes() - schedule::kSliceAlignment) {}

  bool fits(Type tensor) const { return getMaxBytes(tensor) <= reach; }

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
      int64_t last = std::max<int64_t>(getMaxBytes(tensor) / getElementBytes(tensor) - 1, 0);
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
    SmallVector<Type> storage = dispatch.getStorageTypes();
    for (unsigned result = 0; result < dispatch.getNumResults(); ++result)
      if (needsFours(storage[dispatch.getNumOperands() + result], getTarget(dispatch)) &&
          !storesInFours(dispatch, result, tiling, piece))
        return false;
    graph::Grid grid = tiling.getGrid();
    if (isa<graph::ContractionTilingAttr>(tiling) || grid.splitRows)
      return true;
    Size columns =
        countElements(pick(piece.shape, dispatch.getAxesAttr().getColumns().asArrayRef()));
    return isMultipleOf(columns, grid.vector);
  }

  LogicalResult refuse() {
    size_t number =
        llvm::find_if(tensors, [&](Type tensor) { return !fits(tensor); }) - tensors.begin();
    Type large = tensors[number];
    InFlightDiagnostic error = emitError(dispatch.getLoc());
    error << "it needs a tensor of shape " << toString(getShape(large)) << ", of up to "
          << getMaxBytes(large) << " bytes, all at once, but the target binds only "
          << getTarget(dispatch).getBindingBytes();
    if (!cast<ShapedType>(large).hasStaticShape() ||
        isStateAtCapacity(dispatch.getTensors()[number]))
      blameRanges(error);
    return error;
  }

  graph::DispatchOp dispatch;
  graph::TilingAttr tiling;
  TouchedOffsets findTouched;
  SmallVector<Type> tensors;
  int64_t reach;
};

} // namespace

FailureOr<std::vector<Piece>> divideIntoPieces(graph::DispatchOp dispatch, graph::TilingAttr tiling,
                                               const Shape &domain, TouchedOffsets findTouched) {
  Piece whole{{Shape(domain.size()), domain}};
  Divider divider(dispatch, tiling, findTouched);
  SmallVector<Type> tensors = getStoredTypes(dispatch);
  // Planning refuses a tensor that no buffer can hold.
  auto isHopeless = [](Type tensor) { return getMaxBytes(tensor) > schedule::kMaxBufferBytes; };
  if (getTarget(dispatch).getDeviceAddresses() || llvm::any_of(tensors, isHopeless) ||
      llvm::all_of(tensors, [&](Type tensor) { return divider.fits(tensor); }))
    return std::vector<Piece>{whole};
  return divider.run(whole);
}

DenseI64ArrayAttr getWindowBytes(graph::DispatchOp dispatch, const Piece &piece) {
  std::vector<int64_t> bytes;
  for (auto [window, tensor] : llvm::zip(piece.windows, getStoredTypes(dispatch))) {
    int64_t size = (window.max - window.min + 1) * getElementBytes(tensor);
    bytes.insert(bytes.end(), {window.min * getElementBytes(tensor), size + kMaxOverreadBytes});
  }
  return bytes.empty() ? nullptr : DenseI64ArrayAttr::get(dispatch.getContext(), bytes);
}

} // namespace modelc
