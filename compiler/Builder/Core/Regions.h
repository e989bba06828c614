// What branches and loops are built with.
#pragma once

#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Core/GraphState.h"

namespace modelc {

/// The runtime's limit.
constexpr int kMaxNesting = 32;

inline std::optional<Size> getKnownSize(const Tensor &scalar) {
  std::optional<std::vector<Scalar>> known = scalar.getKnown();
  return known ? std::optional(std::get<Size>(known->front())) : std::nullopt;
}

inline Tensor toScalar(const Tensor &value, ElementType type) {
  return castTo(reshape(value, {}), type);
}

inline std::string describe(const Tensor &tensor) {
  return std::string(getName(tensor.getType())) + toString(tensor.getShape());
}

inline bool isKnownAs(const Tensor &condition, bool value) {
  return condition ? getKnownSize(toScalar(condition, ElementType::Bool)) == Size(value) : value;
}

/// Gives the symbol the value, from here on.
void readInto(const Size &symbol, const Tensor &value);

/// Holds regions while they are built, since an op's results must be known when it is made.
class OpenRegions {
public:
  explicit OpenRegions(GraphState &graph)
      : graph(graph), location(graph.location), reached(graph.reached),
        holder(graph::IfOp::create(graph.ops, location, mlir::TypeRange(),
                                   base::SizeAttr::get(graph.ops.getContext(), 0))) {
    int depth = 0;
    for (mlir::Operation *op = holder; op != graph.function; op = op->getParentOp())
      ++depth;
    if (depth > kMaxNesting)
      refuse("branches and loops are nested more than {0} deep", kMaxNesting);
  }
  OpenRegions(const OpenRegions &) = delete;
  OpenRegions &operator=(const OpenRegions &) = delete;

  /// After a refusal the holder stays, and the module is thrown away.
  ~OpenRegions() {
    graph.reached = reached;
    graph.location = location;
    if (holder)
      graph.ops.setInsertionPointAfter(holder);
  }

  mlir::Block &enter(unsigned number, const Size &taken = 1) {
    mlir::Region &region = holder->getRegion(number);
    mlir::Block &block = region.empty() ? region.emplaceBlock() : region.front();
    graph.ops.setInsertionPointToEnd(&block);
    graph.reached = min(reached, taken);
    graph.location = location;
    return block;
  }

  void goBefore() {
    graph.ops.setInsertionPoint(holder);
    graph.reached = reached;
  }

  void discard() {
    graph.ops.setInsertionPointAfter(holder);
    graph.reached = reached;
    graph.location = location;
    std::exchange(holder, nullptr)->erase();
  }

  void continueWith(const Tensors &values) {
    graph::ContinueOp::create(graph.ops, location, llvm::map_to_vector(values, materialize));
  }

  /// Makes the real op, and gives its results the element types of `like`.
  template <typename Op, typename... Args>
  Tensors close(Builder &builder, const Tensors &like, Args... args) {
    goBefore();
    mlir::Operation *end = &holder->getRegion(0).front().back();
    mlir::Operation *op = Op::create(graph.ops, location, end->getOperandTypes(), args...);
    for (auto [region, built] : llvm::zip(op->getRegions(), holder->getRegions()))
      region.takeBody(built);
    graph.ops.setInsertionPointAfter(holder);
    std::exchange(holder, nullptr)->erase();
    Tensors results;
    for (auto [tensor, result] : llvm::zip(like, op->getResults()))
      results.push_back(wrap(builder, tensor.getType(), result));
    return results;
  }

private:
  GraphState &graph;
  mlir::Location location;
  Size reached;
  mlir::Operation *holder;
};

using LoopBody = std::function<Trip(const Tensor &, const Tensors &)>;

/// A body throws this to have its loop built again.
struct BuildAgain {};

/// A loop on the device, whose carried tensors keep their shapes.
Trip buildLoop(Builder &builder, const Loop &loop, const LoopBody &body);

} // namespace modelc
