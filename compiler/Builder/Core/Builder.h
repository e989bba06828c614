// What importers see of the compiler: tensors, and formulas over them.
//
//   Tensor x = builder.addInput("x", ElementType::Float32, {Size::symbol("n", 1, 8), 10});
//   Tensor e = exp(x - reduce(Reduction::Max, x, {1}));
//   builder.addOutput("y", e / reduce(Reduction::Sum, e, {1}));
//
// The Builder is a partial evaluator. A small tensor whose elements are known, as numbers or as
// formulas of symbolic sizes, is computed on the spot and emits no IR. That is how Shape, Gather,
// Concat and the like vanish before a Reshape. Anything that cannot be built throws a Refusal.
#pragma once

#include "compiler/Support/Bytes.h"
#include "compiler/Support/ElementType.h"
#include "compiler/Support/Error.h"
#include "dialects/Base/Shape.h"

#include <variant>

namespace modelc {

class Builder;
struct GraphState;
struct TensorState;

/// A known element: a Size for integers and bools, a double for floats.
using Scalar = std::variant<Size, double>;

class Tensor {
public:
  Tensor() = default;
  explicit Tensor(std::shared_ptr<TensorState> state) : state(std::move(state)) {}

  explicit operator bool() const { return state != nullptr; }
  ElementType getType() const;
  const Shape &getShape() const;
  int64_t getRank() const { return static_cast<int64_t>(getShape().size()); }
  /// A negative axis counts from the end.
  const Size &getExtent(int64_t axis) const { return getShape()[resolveAxis(axis)]; }
  /// Refuses an axis outside [-rank, rank).
  int64_t resolveAxis(int64_t axis) const;
  Builder &getBuilder() const;

  /// The elements in row-major order, if they are known at compile time.
  std::optional<std::vector<Scalar>> getKnown() const;

  /// The items, if this is no tensor but a list of them, which exists only at compile time. Any
  /// other use of a list is refused.
  const std::vector<Tensor> *asList() const;

  TensorState &getState() const { return *state; }

private:
  std::shared_ptr<TensorState> state;
};

int64_t resolveAxis(int64_t axis, int64_t rank);

class Builder {
public:
  explicit Builder(GraphState &graph) : graph(graph) {}

  /// What is built from now on comes from this source node. `kind` is such as "Conv, opset 11".
  void setNode(const std::string &name, const std::string &kind);

  Tensor addInput(const std::string &name, ElementType type, const Shape &shape);
  void addOutput(const std::string &name, const Tensor &value);

  /// `bytes` are row-major and little-endian. Elements of less than a byte fill each byte from its
  /// low end.
  Tensor constant(ElementType type, const Shape &shape, Bytes bytes);
  Tensor known(ElementType type, const Shape &shape, std::vector<Scalar> elements);
  Tensor list(std::vector<Tensor> items);
  /// A vector of int64.
  Tensor sizes(const Shape &values);
  Tensor full(ElementType type, const Shape &shape, double value);
  /// Each element is `formula` at its own indices, `indicesOf(shape)`. It must fit in 32 bits.
  Tensor fromIndices(ElementType type, const Shape &shape, const Size &formula);

  /// Demands `slack >= 0`. Refuses the model if that never holds, and fails the runs where it does
  /// not.
  void require(const Size &slack, const std::string &message);
  void requireEqual(const Size &lhs, const Size &rhs, const std::string &message);

  /// Tells the user something, once.
  void note(const std::string &message);

  GraphState &getGraph() const { return graph; }

private:
  GraphState &graph;
};

} // namespace modelc
