#include "dialects/Base/Base.h"

#include "dialects/Base/SizeSyntax.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "dialects/Base/BaseDialect.cpp.inc"
namespace {

/// In square brackets. An enum is spelled as a keyword.
template <typename Element>
FailureOr<SmallVector<Element>> parseList(AsmParser &parser) {
  SmallVector<Element> list;
  auto parseElement = [&]() -> ParseResult {
    std::optional<Element> element;
    if constexpr (std::is_enum_v<Element>) {
      StringRef name;
      if (parser.parseKeyword(&name))
        return failure();
      if (!(element = modelc::findByName<Element>(name)))
        return parser.emitError(parser.getCurrentLocation()) << "unknown name '" << name << "'";
    } else if (!(element = FieldParser<Element>::parse(parser))) {
      return failure();
    }
    list.push_back(*element);
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseElement))
    return failure();
  return list;
}

template <typename Element>
void printList(AsmPrinter &printer, ArrayRef<Element> list) {
  printer << "[";
  llvm::interleaveComma(list, printer, [&](Element element) {
    if constexpr (std::is_enum_v<Element>)
      printer << getName(element);
    else
      printer.printStrippedAttrOrType(element);
  });
  printer << "]";
}

} // namespace

#define GET_ATTRDEF_CLASSES
#include "dialects/Base/BaseAttrs.cpp.inc"

namespace modelc {
namespace base {
namespace {

/// Long shapes and maps print once, at the top of the file.
struct AliasInterface : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &stream) const override {
    if (!isa<ShapeAttr>(attribute))
      return AliasResult::NoAlias;
    stream << "shape";
    return AliasResult::OverridableAlias;
  }
};

} // namespace

void BaseDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/Base/BaseAttrs.cpp.inc"
      >();
  addInterfaces<AliasInterface>();
}

Attribute SizeAttr::parse(AsmParser &parser, Type) {
  FailureOr<Size> size;
  if (parser.parseLess() || failed(size = parseSize(parser)) || parser.parseGreater())
    return {};
  return get(parser.getContext(), *size);
}

void SizeAttr::print(AsmPrinter &printer) const { printer << "<" << getValue().str(true) << ">"; }

Attribute IndexMapAttr::parse(AsmParser &parser, Type) {
  FailureOr<Shape> domain, results;
  if (parser.parseLess() || failed(domain = parseSizes(parser)) || parser.parseArrow() ||
      failed(results = parseSizes(parser, *domain)) || parser.parseGreater())
    return {};
  return get(parser.getContext(), *domain, *results);
}

void IndexMapAttr::print(AsmPrinter &printer) const {
  printer << "<";
  printSizes(printer, getDomain());
  printer << " -> ";
  printSizes(printer, getResults());
  printer << ">";
}

Indices IndexMapAttr::apply(std::span<const Size> indices) const {
  Indices mapped;
  for (const Size &result : getResults())
    mapped.push_back(recombine(result.substituteIndices(indices)));
  return mapped;
}

LogicalResult DotAttr::verify(function_ref<InFlightDiagnostic()> emitError, Type, Type,
                              int64_t rows, int64_t columns, int64_t depth, int64_t lanes) {
  if (std::min({rows, columns, depth, lanes}) < 1)
    return emitError() << "a dot needs positive rows, columns, depth and lanes";
  return success();
}

int64_t TargetAttr::getSimdWidth() const {
  return has(Quirk::Simd) && !getSubgroupWidths().empty() ? getSubgroupWidths().front() : 0;
}

DotAttr TargetAttr::getMatrixDot() const {
  for (DotAttr dot : getDots())
    if (dot.getOperand().isF16() && dot.getAccumulator().isF32())
      return dot;
  return {};
}

DotAttr TargetAttr::getByteDot() const {
  for (DotAttr dot : getDots())
    if (dot.getOperand().isInteger(8) && dot.getLanes() == 1)
      return dot;
  return {};
}

} // namespace base

constexpr llvm::StringLiteral kTargetAttribute = "base.target";

RankedTensorType getTensorType(const Shape &shape, Type element) {
  SmallVector<int64_t> extents;
  for (const Size &size : shape)
    extents.push_back(size.asConstant().value_or(ShapedType::kDynamic));
  if (!ShapedType::isDynamicShape(extents))
    return RankedTensorType::get(extents, element);
  return RankedTensorType::get(extents, element, base::ShapeAttr::get(element.getContext(), shape));
}

Shape getShape(Type tensor) {
  auto type = cast<RankedTensorType>(tensor);
  if (auto encoding = dyn_cast_or_null<base::ShapeAttr>(type.getEncoding()))
    return encoding.getSizes();
  return {type.getShape().begin(), type.getShape().end()};
}

Type getElementType(Value tensor) { return cast<ShapedType>(tensor.getType()).getElementType(); }

Type getLoadedType(Type element) {
  if (element.isF16())
    return Float32Type::get(element.getContext());
  bool packed = element.isInteger(8) || element.isInteger(16);
  return packed ? IntegerType::get(element.getContext(), 32) : element;
}

int64_t getMaxBytes(Type tensor) {
  int64_t bits = cast<ShapedType>(tensor).getElementTypeBitWidth();
  uint64_t bytes = bits == 1 ? 4 : bits / 8;
  for (const Size &extent : getShape(tensor))
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, extent.getMax());
  return static_cast<int64_t>(std::min<uint64_t>(bytes, INT64_MAX));
}

base::TargetAttr getTarget(Operation *op) {
  for (Operation *parent = op; parent; parent = parent->getParentOp())
    if (auto target = parent->getAttrOfType<base::TargetAttr>(kTargetAttribute))
      return target;
  return base::TargetAttr::get(op->getContext(), "portable", {}, 128, 16384, 4, 128 << 20, false,
                               512, 32, {}, {}, Quirk::LoopLimit);
}

void setTarget(ModuleOp module, base::TargetAttr target) {
  module->setAttr(kTargetAttribute, target);
}

constexpr llvm::StringLiteral kRangesTag = "ranges";

void blameRanges(InFlightDiagnostic &error) {
  error.getUnderlyingDiagnostic()->getMetadata().emplace_back(kRangesTag);
}

bool blamesRanges(Diagnostic &error) {
  return llvm::any_of(error.getMetadata(), [](const DiagnosticArgument &tag) {
    return tag.getKind() == DiagnosticArgument::DiagnosticArgumentKind::String &&
           tag.getAsString() == kRangesTag;
  });
}

Location getNodeLocation(MLIRContext *context, StringRef name, StringRef kind) {
  return NameLoc::get(StringAttr::get(context, name), NameLoc::get(StringAttr::get(context, kind)));
}

StringRef getNodeName(Location location) {
  auto node = location->findInstanceOf<NameLoc>();
  return node ? node.getName().getValue() : StringRef();
}

std::string describeNode(Location location) {
  auto node = location->findInstanceOf<NameLoc>();
  if (!node)
    return "";
  std::string name = "'" + node.getName().str() + "'";
  StringRef kind = getNodeName(node.getChildLoc());
  if (kind == "input" || kind == "output" || kind == "weight")
    return kind.str() + " " + name;
  return "node " + name + (kind.empty() ? "" : " (" + kind.str() + ")");
}

} // namespace modelc
