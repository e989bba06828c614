// The dialect, its layouts and its type. Verifiers.cpp checks the ops.
#include "dialects/Tile/Tile.h"

#include "dialects/Tile/Registers.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "dialects/Tile/TileDialect.cpp.inc"
#include "dialects/Tile/TileEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/Tile/TileAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/Tile/TileTypes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/Tile/TileOps.cpp.inc"

namespace modelc::tile {
namespace {

using ErrorEmitter = function_ref<InFlightDiagnostic()>;

/// Layouts print once, at the top of the file.
struct AliasInterface : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &stream) const override {
    if (!isa<ThreadsAttr, SharedAttr, MatrixAttr>(attribute))
      return AliasResult::NoAlias;
    stream << attribute.getAbstractAttribute().getName().rsplit('.').second;
    return AliasResult::OverridableAlias;
  }
};

bool isStatic(const Shape &shape) {
  return llvm::all_of(shape, [](const Size &size) { return size.asConstant().value_or(0) > 0; });
}

} // namespace

void TileDialect::initialize() {
  addAttributes<ThreadsAttr, SharedAttr, MatrixAttr>();
  addTypes<TileType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/Tile/TileOps.cpp.inc"
      >();
  addInterfaces<AliasInterface>();
}

LogicalResult ThreadsAttr::verify(ErrorEmitter emitError, base::IndexMapAttr map, int64_t vector) {
  if (map.getDomain().size() < 2 || !isStatic(map.getDomain()) || map.getResults().size() != 2 ||
      vector < 1)
    return emitError() << "needs a map from threads and registers to a row and a column";
  return success();
}

static bool keepsFours(base::IndexMapAttr map, int axis) {
  const Shape &shape = map.getDomain();
  Indices at = indicesOf(shape);
  at[axis] = 4 * Size::index(axis, floorDiv(shape[axis], 4));
  Size first = map.apply(at)[0];
  bool keeps = isMultipleOf(shape[axis], 4) && isMultipleOf(first, 4) && isNonNegative(first);
  for (int64_t element = 1; element < 4; ++element) {
    at[axis] = at[axis] + 1;
    keeps = keeps && map.apply(at)[0] == first + element;
  }
  return keeps;
}

LogicalResult SharedAttr::verify(ErrorEmitter emitError, base::IndexMapAttr map, int64_t copies) {
  const Shape &shape = map.getDomain();
  if (shape.size() != 2 || !isStatic(shape) || map.getResults().size() != 1 || copies < 1)
    return emitError() << "needs a map from a row and a column to an offset";
  return keepsFours(map, 1) || keepsFours(map, 0)
             ? success()
             : emitError() << "must keep each aligned four columns, or four rows, together";
}

size_t getVectorAxis(SharedAttr layout) { return keepsFours(layout.getMap(), 1) ? 1 : 0; }

LogicalResult MatrixAttr::verify(ErrorEmitter emitError, base::DotAttr, int64_t rows,
                                 int64_t columns) {
  return std::min(rows, columns) > 0 ? success() : emitError() << "needs a grid of subgroups";
}

LogicalResult TileType::verify(ErrorEmitter emitError, int64_t rows, int64_t columns, Type element,
                               Attribute layout) {
  if (std::min(rows, columns) < 1 || !element.isIntOrFloat())
    return emitError() << "a tile needs rows and columns of numbers";
  bool fits = false;
  if (auto threads = dyn_cast<ThreadsAttr>(layout)) {
    const Shape &place = threads.getMap().getResults();
    fits = llvm::all_of(place, isNonNegative) && place[0].getMax() == rows - 1 &&
           place[1].getMax() == columns - 1;
  } else if (auto shared = dyn_cast<SharedAttr>(layout)) {
    fits = shared.getMap().getDomain() == Shape{rows, columns};
  } else if (auto matrix = dyn_cast<MatrixAttr>(layout)) {
    base::DotAttr dot = matrix.getDot();
    fits = rows % (matrix.getRows() * dot.getRows()) == 0 &&
           columns % (matrix.getColumns() * dot.getColumns()) == 0 &&
           element == dot.getAccumulator();
  }
  return fits ? success() : emitError() << "a tile needs a layout of its own shape";
}

Type TileType::parse(AsmParser &parser) {
  SMLoc start = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type element;
  Attribute layout;
  if (parser.parseLess() || parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(element) || parser.parseComma() || parser.parseAttribute(layout) ||
      parser.parseGreater())
    return {};
  if (shape.size() != 2)
    shape = {0, 0};
  return parser.getChecked<TileType>(start, parser.getContext(), shape[0], shape[1], element,
                                     layout);
}

void TileType::print(AsmPrinter &printer) const {
  printer << "<" << getRows() << "x" << getColumns() << "x" << getElement() << ", " << getLayout()
          << ">";
}

} // namespace modelc::tile
