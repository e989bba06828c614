// Follows one element of a tensor back to what it is computed from.
//
// Integer arithmetic becomes a Size, so that `(offset + 4) - offset` is 4. Whatever a Size cannot
// say is a step, which appears in those formulas as a symbol of its own: an input's element, a
// float operation, or a value that only the device can compute. Floats are the bits of doubles.
#pragma once

#include "compiler/Builder/Core/GraphState.h"

namespace modelc {

namespace schema {
enum class Operator : uint8_t;
} // namespace schema

/// Nodes in the order of their evaluation, as a bundle's expressions are.
struct HostProgram {
  struct Node {
    schema::Operator op;
    /// Of a constant or a symbol.
    Size leaf;
    int64_t lhs = 0, rhs = 0;
  };

  std::vector<Node> nodes;
  std::map<Size, int64_t, SizeOrder> numbers;
  bool readsInputs = false, needsDevice = false;
};

class Tracer {
public:
  explicit Tracer(GraphState &graph) : graph(graph) {}

  /// `offset` counts in row-major order.
  Size trace(mlir::Value tensor, int64_t offset);
  bool hasSteps(const Size &size) const;
  /// Gives the node that has the value.
  int64_t append(const Size &size, HostProgram &program) const;

private:
  struct Step {
    /// Nothing for a value from the device.
    std::optional<schema::Operator> op;
    Size lhs, rhs;
  };

  Size addStep(const Step &step, Interval bounds);
  Size apply(schema::Operator op, const Size &lhs, const Size &rhs = 0);
  Size traceAt(mlir::Value tensor, const Indices &indices);
  std::optional<Size> traceOp(mlir::Operation *op, const Indices &indices);
  std::optional<Size> traceInput(mlir::BlockArgument input, int64_t offset);
  std::optional<Size> traceGeneric(mlir::linalg::GenericOp generic, const Indices &indices);
  std::optional<Size> traceBody(mlir::Block &body, const Shape &arguments);
  std::optional<Size> traceIntegers(mlir::Operation *op, const Shape &x);
  std::optional<Size> traceFloats(mlir::Operation *op, const Shape &x);
  Size select(const Size &condition, const Size &ifTrue, const Size &ifFalse, bool isFloat);

  GraphState &graph;
  std::map<std::string, Step> steps;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, Size> traced;
  int depth = 0;
};

} // namespace modelc
