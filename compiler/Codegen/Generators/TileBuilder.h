// Writes the body of a tile function. Positions are Sizes, whose indices stand for `index` values:
//
//   Value sums = t.loop(depth, 4, {zeros}, [&](const Size &k, Tiles acc) -> Tiles {
//     return {t.dot(t.read(a, {row, k}, lhs), t.read(b, {k, column}, rhs), acc[0])};
//   })[0];
#pragma once

#include "compiler/Arithmetic/Scalar.h"
#include "dialects/Graph/Generics.h"
#include "dialects/Tile/Tile.h"

#include "mlir/IR/IRMapping.h"

namespace modelc {

using Tiles = llvm::SmallVector<mlir::Value>;
using Scalars = llvm::ArrayRef<ScalarValue>;
using Formula = llvm::function_ref<mlir::Value(Scalars)>;
/// Tensors of the dispatch, each with its tile. See `tile.read`.
using Given = llvm::SmallVector<std::pair<mlir::Value, mlir::Value>, 2>;

inline mlir::Value add(Scalars x) { return x[0] + x[1]; }
inline mlir::Value multiply(Scalars x) { return x[0] * x[1]; }

/// A tile's type without its elements, and what an access with it does at a matrix's edges.
struct Form {
  int64_t rows, columns;
  mlir::Attribute layout;
  tile::Edge rowEdge = tile::Edge::Clamp, columnEdge = tile::Edge::Clamp;

  Form withEdges(tile::Edge row, tile::Edge column) const {
    return {rows, columns, layout, row, column};
  }
  tile::TileType of(mlir::Type element) const {
    return tile::TileType::get(element.getContext(), rows, columns, element, layout);
  }
};

/// A way to see tensors as matrices: from indices in `shape` to those of a tensor.
struct Matrices {
  Shape shape;
  std::function<Indices(const Indices &)> locate;
};

class TileBuilder {
public:
  /// `function` has no body yet, and gets the ops of `dispatch`. The methods take tensors of
  /// either.
  TileBuilder(tile::FuncOp function, graph::DispatchOp dispatch);

  mlir::OpBuilder ops;
  mlir::Location location;

  /// Sets the number of tiles, and gives this one's.
  Size getId(const Size &tiles);
  Size getPart();
  /// Hides a formula behind a new index, whose range the caller vouches for.
  Size rename(const Size &size, const Size &extent);
  /// The index in a tile of one i32.
  Size extract(mlir::Value source, const Size &extent);

  /// One more input, after those of the dispatch.
  mlir::Value addInput(mlir::Type tensor);
  mlir::Value view(mlir::Value tensor, const Matrices &matrices);
  mlir::Value read(mlir::Value tensor, const Indices &origin, const Form &form,
                   const Given &given = {});
  /// Reads all that the dispatch yields, and stores it.
  void writeResults(const Matrices &matrices, const Indices &origin, const Form &form,
                    const Given &given = {});
  /// Into the function's first result. `place` has the offset of each element of `shape`.
  void write(mlir::Value tile, const Indices &origin, const Shape &shape, const Size &place);
  void runRoutine(const Size &workgroups);

  mlir::Value splat(mlir::TypedAttr value, const Form &form);
  mlir::Value convert(mlir::Value source, const Form &form, mlir::Type element);
  /// Of a shared tile: `count` rows, or along axis 1 columns, from `first` on.
  mlir::Value slice(mlir::Value source, size_t axis, const Size &first, int64_t count);
  /// The result has the form of the first input, and by default its element type.
  mlir::Value map(const Tiles &inputs, Formula formula, mlir::Type element = {});
  mlir::Value roundToHalves(mlir::Value tile);
  /// `inside` where no size of the condition on a row and a column is negative.
  mlir::Value where(llvm::function_ref<Shape(const Size &, const Size &)> condition,
                    mlir::Value inside, mlir::Value outside, const Form &form);
  tile::DotOp dot(mlir::Value lhs, mlir::Value rhs, mlir::Value accumulator);
  /// Into the form of `start`, from which it starts.
  mlir::Value reduce(mlir::Value input, int64_t axis, mlir::Value start, Formula combiner);
  mlir::Value reduce(mlir::Value input, int64_t axis, const Form &form, Formula combiner);
  Tiles combine(const Tiles &inputs, Formula combiner, bool onlyFirst = false);

  using LoopBody = llvm::function_ref<Tiles(const Size &, Tiles)>;
  Tiles loop(const Size &count, int64_t unroll, const Tiles &initial, LoopBody body,
             bool prefetches = false);

private:
  Size bind(mlir::Value index, const Size &extent);
  /// The index values that the formulas use, and the formulas as a map of those. The indices
  /// `bound` by the op itself come last in the map.
  std::pair<Tiles, base::IndexMapAttr> toMap(const Shape &formulas, const Indices &bound = {},
                                             const Shape &extents = {});
  void fill(mlir::Region &region, llvm::ArrayRef<mlir::Type> elements, Formula formula);

  tile::FuncOp function;
  graph::DispatchOp dispatch;
  mlir::IRMapping clones;
  /// By the id of each index.
  std::vector<mlir::Value> indices;
};

} // namespace modelc
