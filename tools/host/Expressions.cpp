#include "host/Expressions.h"

#include "Arithmetic.h"
#include "host/Console/Report.h"

namespace modelc::host {

namespace {

/// Nodes are shared, so the text could double with each level.
constexpr unsigned kMaxDepth = 8;

std::string formatNode(const schema::Bundle &bundle, uint32_t index, unsigned depth,
                       bool isOperand) {
  const schema::Expression &node = *bundle.expressions()->Get(index);
  auto infix = [&](std::string_view sign) {
    std::string text = concat(formatNode(bundle, node.lhs(), depth + 1, true), sign,
                              formatNode(bundle, node.rhs(), depth + 1, true));
    return isOperand ? concat("(", text, ")") : text;
  };
  auto call = [&](std::string_view function) {
    return concat(function, "(", formatNode(bundle, node.lhs(), depth + 1, false), ", ",
                  formatNode(bundle, node.rhs(), depth + 1, false), ")");
  };
  if (depth > kMaxDepth)
    return "...";
  switch (node.op()) {
  case schema::Operator::Constant:
    return std::to_string(node.value());
  case schema::Operator::Symbol:
  case schema::Operator::Room:
    return bundle.symbols()->Get(node.value())->name()->str();
  case schema::Operator::Add:
    return infix(" + ");
  case schema::Operator::Multiply:
    return infix(" * ");
  case schema::Operator::FloorDivide:
    return infix(" / ");
  case schema::Operator::Modulo:
    return infix(" % ");
  case schema::Operator::Min:
    return call("min");
  case schema::Operator::Max:
    return call("max");
  default:
    return "?";
  }
}

} // namespace

std::vector<int64_t> evaluateAll(const schema::Bundle &bundle,
                                 const std::vector<int64_t> &symbols) {
  std::vector<int64_t> values;
  for (const schema::Expression *node : *bundle.expressions())
    values.push_back(format::evaluate(*node, symbols.data(), symbols.data(), values.data()));
  return values;
}

std::string formatExpression(const schema::Bundle &bundle, uint32_t expression) {
  return formatNode(bundle, expression, 0, false);
}

} // namespace modelc::host
