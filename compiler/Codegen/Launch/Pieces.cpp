// A piece that does not fit is halved along the axis that shrinks its windows most. An offset is a
// sum of indices times strides, so a window starts at the least indices times the run's own
// strides, and has the length that the largest strides give it.
#include "compiler/Codegen/Launch/Pieces.h"

#include "compiler/Analysis/Footprints.h"
#include "compiler/Analysis/Texels.h"
#include "dialects/Schedule/Schedule.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace modelc {
namespace {

/// Cuts at multiples of this keep vectors and packed weights aligned.
constexpr int64_t kCutAlignment = 64;
/// A vector that holds an element of the piece may reach this many elements further.
constexpr int64_t kWindowSlack = 256;
constexpr size_t kMaxPieces = 1024, kMaxJoinedAccesses = 64;

/// The dispatch's inputs and results as they lie in memory.
SmallVector<Type> getStoredTypes(graph::DispatchOp dispatch) {
  SmallVector<Type> types;
  for (auto [tensor, storage] : llvm::zip(dispatch.getTensors(), dispatch.getStorageTypes()))
    if (Texels texels = findTexels(tensor))
      types.push_back(texels.getStoredType());
    else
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

int64_t getReach(graph::DispatchOp dispatch, size_t tensor) {
  auto own = dispatch->getAttrOfType<IntegerAttr>(graph::kInputReachAttribute);
  return (own && tensor < dispatch.getNumOperands() ? own.getInt()
                                                    : getTarget(dispatch).getBindingBytes()) -
         schedule::kSliceAlignment;
}

/// The offsets that `offset` takes as the indices run through their ranges.
Window findSpan(const Size &offset, const Ranges &ranges) {
  Window span = {0, 1};
  for (const IndexGroup &group : groupByIndices(offset)) {
    Size product = Size::fromTerms({{1, group.indices}});
    Interval steps = group.indices.empty() ? Interval{1, 1} : ranges.bound(product);
    Interval stride = group.coefficient.getBounds();
    if (group.indices.empty() || stride.min >= 0 || stride.max <= 0) {
      span.start = span.start + group.coefficient * (stride.min >= 0 ? steps.min : steps.max);
      span.length += std::max(stride.max, -stride.min) * (steps.max - steps.min);
    } else {
      Interval term = ranges.bound(product * group.coefficient);
      span = {span.start + term.min, span.length + term.max - term.min};
    }
  }
  return span;
}

class Divider {
public:
  Divider(graph::DispatchOp dispatch, graph::TilingAttr tiling, Shape whole)
      : dispatch(dispatch), tiling(tiling), strips(dispatch.getStripsAttr()),
        domain(std::move(whole)), indices(indicesOf(dispatch.getDomain())),
        tensors(getStoredTypes(dispatch)), offsets(tensors.size()) {
    for (const Access &access : findAllAccesses(dispatch))
      offsets[access.input.getArgNumber()].push_back(
          linearize(access.indices, getShape(access.input)));
    for (unsigned result = 0; result < dispatch.getNumResults(); ++result)
      if (!graph::storesItself(dispatch.getYielded(result).getDefiningOp()))
        offsets[dispatch.getNumOperands() + result] = {dispatch.getStoredOffset(result, indices)};
  }

  std::optional<std::vector<Piece>> run() {
    std::vector<Piece> pieces, open = {measure({getLaunchBox(dispatch, domain)})};
    while (!open.empty()) {
      Piece piece = open.back();
      open.pop_back();
      if (getExcess(piece) == 0) {
        pieces.push_back(piece);
        continue;
      }
      std::optional<std::pair<Piece, Piece>> halves = halve(piece);
      if (!halves || pieces.size() + open.size() > kMaxPieces)
        return std::nullopt;
      open.insert(open.end(), {halves->second, halves->first});
    }
    return pieces;
  }

private:
  Window findWindow(size_t tensor, const Ranges &ranges) const {
    int64_t count =
        std::max<int64_t>(getMaxBytes(tensors[tensor]) / getElementBytes(tensors[tensor]), 1);
    if (getMaxBytes(tensors[tensor]) <= getReach(dispatch, tensor) || offsets[tensor].empty() ||
        offsets[tensor].size() > kMaxJoinedAccesses)
      return {0, count};
    auto spans = llvm::map_to_vector(offsets[tensor],
                                     [&](const Size &offset) { return findSpan(offset, ranges); });
    Window all = spans[0];
    for (const Window &span : spans) {
      all.start = min(all.start, span.start);
      for (const Window &other : spans)
        all.length = std::max(all.length, span.length + (span.start - other.start).getMax());
    }
    return {floorDiv(max(all.start, 0), kWindowAlignment) * kWindowAlignment,
            std::min(all.length + kWindowAlignment + kWindowSlack, count)};
  }

  Piece measure(Piece piece) const {
    piece.windows.clear();
    int64_t begin = 0;
    for (int64_t end : strips ? strips.getEnds().asArrayRef().vec() : Axes{1}) {
      Ranges ranges;
      for (auto [axis, index] : llvm::enumerate(indices)) {
        int64_t first = piece.start[axis].getMax();
        Interval range = {first, first + std::max<int64_t>(piece.shape[axis].getMax(), 1) - 1};
        if (strips && strips.getAxis() == static_cast<int64_t>(axis))
          range = {begin, std::max(end - 1, begin)};
        if (const Atom *leaf = index.asAtom())
          ranges.set(*leaf, range);
        ranges.requireAbove(domain[axis], range.min);
      }
      begin = end;
      Windows &windows = piece.windows.emplace_back();
      for (size_t tensor = 0; tensor < tensors.size(); ++tensor)
        windows.push_back(findWindow(tensor, ranges));
    }
    for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
      int64_t longest = 0;
      for (const Windows &windows : piece.windows)
        longest = std::max(longest, windows[tensor].length);
      for (Windows &windows : piece.windows)
        windows[tensor].length = longest;
    }
    return piece;
  }

  int64_t getExcess(const Piece &piece) const {
    int64_t excess = 0;
    for (auto [number, window, tensor] : llvm::enumerate(piece.windows[0], tensors))
      excess += std::max<int64_t>(
          window.length * getElementBytes(tensor) - getReach(dispatch, number), 0);
    return excess;
  }

  std::optional<std::pair<Piece, Piece>> halve(const Piece &piece) {
    graph::AxesAttr axes = dispatch.getAxesAttr();
    std::optional<std::pair<Piece, Piece>> best;
    // A cut that gains next to nothing would only multiply the pieces.
    int64_t leastExcess =
        getExcess(piece) - std::min(getExcess(piece) - 1, getReach(dispatch, 0) / 16);
    for (DenseI64ArrayAttr list : {axes.getBatch(), axes.getRows(), axes.getColumns()})
      for (int64_t axis : list.asArrayRef()) {
        int64_t extent = piece.shape[axis].getMax(), cut = extent / 2;
        cut = cut >= kCutAlignment ? cut / kCutAlignment * kCutAlignment : cut;
        Piece first = piece, second = piece;
        first.shape[axis] = min(piece.shape[axis], cut);
        second.start[axis] = piece.start[axis] + cut;
        second.shape[axis] = max(piece.shape[axis] - cut, 0);
        if (cut == 0 || (strips && strips.getAxis() == axis) || !keepsVectors(first) ||
            !keepsVectors(second))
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

  graph::DispatchOp dispatch;
  graph::TilingAttr tiling;
  graph::StripsAttr strips;
  Shape domain;
  Indices indices;
  SmallVector<Type> tensors;
  /// For each tensor, where the element at `indices` accesses it. Empty if that may be anywhere.
  std::vector<Indices> offsets;
};

/// The place of the first tensor that one binding does not reach, or the number of tensors.
size_t findLargeTensor(graph::DispatchOp dispatch) {
  SmallVector<Type> tensors = getStoredTypes(dispatch);
  size_t number = 0;
  while (number < tensors.size() && getMaxBytes(tensors[number]) <= getReach(dispatch, number))
    ++number;
  return number;
}

} // namespace

bool needsWindows(graph::DispatchOp dispatch) {
  return !getTarget(dispatch).getDeviceAddresses() &&
         findLargeTensor(dispatch) != dispatch.getTensors().size();
}

std::optional<std::vector<Piece>> divideIntoPieces(graph::DispatchOp dispatch,
                                                   graph::TilingAttr tiling, const Shape &domain) {
  // Planning refuses a tensor that no buffer can hold.
  auto isHopeless = [](Type tensor) { return getMaxBytes(tensor) > schedule::kMaxTensorBytes; };
  if (!needsWindows(dispatch) || llvm::any_of(getStoredTypes(dispatch), isHopeless))
    return std::vector<Piece>{{getLaunchBox(dispatch, domain)}};
  return dispatch.getAxes() ? Divider(dispatch, tiling, domain).run() : std::nullopt;
}

LogicalResult refuseUndivided(graph::DispatchOp dispatch) {
  size_t number = findLargeTensor(dispatch);
  Type large = getStoredTypes(dispatch)[number];
  InFlightDiagnostic error = emitError(dispatch.getLoc());
  error << "it needs a tensor of shape " << toString(getShape(large)) << ", of up to "
        << getMaxBytes(large) << " bytes, all at once, but the target binds only "
        << getTarget(dispatch).getBindingBytes();
  if (!cast<ShapedType>(large).hasStaticShape() || isStateAtCapacity(dispatch.getTensors()[number]))
    blameRanges(error);
  return error;
}

base::ShapeAttr getWindowBytes(graph::DispatchOp dispatch, const Windows &windows) {
  Shape bytes;
  for (auto [window, tensor] : llvm::zip(windows, getStoredTypes(dispatch)))
    bytes.insert(bytes.end(), {window.start * getElementBytes(tensor),
                               window.length * getElementBytes(tensor) + kMaxOverreadBytes});
  return bytes.empty() ? nullptr : base::ShapeAttr::get(dispatch.getContext(), bytes);
}

} // namespace modelc
