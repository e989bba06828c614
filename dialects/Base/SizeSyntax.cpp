#include "dialects/Base/SizeSyntax.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace modelc {
namespace {

constexpr std::pair<Atom::Kind, llvm::StringLiteral> kOperators[] = {
    {Atom::Kind::FloorDiv, "floordiv"},
    {Atom::Kind::Mod, "mod"},
    {Atom::Kind::Min, "min"},
    {Atom::Kind::Max, "max"}};

std::string quoteIfNeeded(StringRef name) {
  if (!name.empty() && llvm::all_of(name, [](char c) { return llvm::isAlpha(c) || c == '_'; }))
    return name.str();
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::printEscapedString(name, stream);
  return '"' + text + '"';
}

std::string toString(const Atom &atom, bool withRanges) {
  if (atom.kind == Atom::Kind::Index)
    return "d" + std::to_string(atom.id);
  for (auto [kind, name] : kOperators)
    if (kind == atom.kind)
      return name.str() + "(" + atom.lhs.str(withRanges) + ", " + atom.rhs.str(withRanges) + ")";
  if (!withRanges)
    return atom.name;
  return quoteIfNeeded(atom.name) + "[" + std::to_string(atom.bounds.min) + ", " +
         std::to_string(atom.bounds.max) + "]";
}

FailureOr<Size> parseFactor(AsmParser &parser, const Shape &domain) {
  int64_t number = 0;
  if (OptionalParseResult result = parser.parseOptionalInteger(number); result.has_value())
    return failed(*result) ? FailureOr<Size>() : Size(number);
  std::string name;
  if (parser.parseKeywordOrString(&name))
    return failure();
  if (succeeded(parser.parseOptionalLSquare())) {
    Interval range;
    if (parser.parseInteger(range.min) || parser.parseComma() || parser.parseInteger(range.max) ||
        parser.parseRSquare())
      return failure();
    return Size::symbol(name, range.min, range.max);
  }
  for (auto [kind, keyword] : kOperators) {
    if (name != keyword)
      continue;
    FailureOr<Size> lhs, rhs;
    if (parser.parseLParen() || failed(lhs = parseSize(parser, domain)) || parser.parseComma() ||
        failed(rhs = parseSize(parser, domain)) || parser.parseRParen())
      return failure();
    return applyOperator(kind, *lhs, *rhs);
  }
  StringRef digits = name;
  unsigned id = 0;
  if (digits.consume_front("d") && !digits.getAsInteger(10, id) && id < domain.size())
    return Size::index(static_cast<int>(id), domain[id]);
  parser.emitError(parser.getNameLoc()) << "'" << name << "' is neither an index nor has a range";
  return failure();
}

} // namespace

std::string Size::str(bool withRanges) const {
  std::string text;
  auto append = [&](int64_t coefficient, const std::vector<AtomRef> &factors) {
    std::string number = std::to_string(coefficient);
    if (!text.empty()) {
      text += coefficient < 0 ? " - " : " + ";
      number.erase(0, coefficient < 0 ? 1 : 0);
    }
    SmallVector<std::string> parts;
    if (number != "1" || factors.empty())
      parts.push_back(number);
    for (const AtomRef &atom : factors)
      parts.push_back(toString(*atom, withRanges));
    text += llvm::join(parts, "*");
  };
  for (const Term &term : getTerms())
    append(term.coefficient, term.factors);
  if (constant != 0 || text.empty())
    append(constant, {});
  return text;
}

FailureOr<Size> parseSize(AsmParser &parser, const Shape &domain) {
  Size sum, term = 1;
  while (true) {
    FailureOr<Size> factor = parseFactor(parser, domain);
    if (failed(factor))
      return failure();
    term = term * *factor;
    if (succeeded(parser.parseOptionalStar()))
      continue;
    sum = sum + term;
    if (succeeded(parser.parseOptionalPlus()))
      term = 1;
    else if (succeeded(parser.parseOptionalMinus()))
      term = -1;
    else
      return sum;
  }
}

FailureOr<Shape> parseSizes(AsmParser &parser, const Shape &domain) {
  Shape sizes;
  auto parseOne = [&]() -> ParseResult {
    FailureOr<Size> size = parseSize(parser, domain);
    if (succeeded(size))
      sizes.push_back(*size);
    return success(succeeded(size));
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseOne))
    return failure();
  return sizes;
}

void printSizes(AsmPrinter &printer, const Shape &sizes) {
  printer << "[";
  llvm::interleaveComma(sizes, printer, [&](const Size &size) { printer << size.str(true); });
  printer << "]";
}

} // namespace modelc
