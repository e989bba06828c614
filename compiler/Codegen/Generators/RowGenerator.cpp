// One pass over the row for each set of independent reductions, then one to store. Elementwise
// values are computed again in each pass, unless the row is short enough to unroll: then they stay
// in registers.
//
// Threads always lie along a tile's columns. So a row that they share is a tile's row, and
// otherwise each column is another thread's row.
#include "compiler/Codegen/Generators/Generators.h"

using namespace mlir;

namespace modelc {
namespace {

/// A long row is unrolled only this far.
constexpr int64_t kLongRowUnroll = 8;

bool dependsOn(Operation *op, ArrayRef<linalg::GenericOp> others, DenseSet<Operation *> &seen) {
  return op && seen.insert(op).second &&
         (llvm::is_contained(others, op) || llvm::any_of(op->getOperands(), [&](Value operand) {
            return dependsOn(operand.getDefiningOp(), others, seen);
          }));
}

class RowGenerator {
public:
  RowGenerator(TileBuilder &t, Frame &frame)
      : t(t), frame(frame), isSplit(frame.grid.splitRows), axis(isSplit ? 1 : 0),
        reduced(frame.dispatch.getAxesAttr().getReduced()),
        shape(graph::getLoopExtents(graph::findOp(frame.dispatch, graph::isRowReduction))),
        length(countElements(pick(shape, reduced))),
        elements(frame.getForm().withEdges(tile::Edge::Exact, tile::Edge::Clamp)),
        partials(frame.spread({}, {frame.grid.lanes})),
        totals(isSplit ? frame.spread({}, frame.columns.copied()) : elements) {}

  void run() {
    SmallVector<linalg::GenericOp> pass;
    for (linalg::GenericOp generic : graph::findOps(frame.dispatch, graph::isRowReduction)) {
      if (DenseSet<Operation *> seen; dependsOn(generic, pass, seen))
        reduce(std::exchange(pass, {}));
      pass.push_back(generic);
    }
    reduce(pass);
    if (frame.dispatch.getDomain() != shape)
      return t.writeResults(withLength(1), getOrigin(0), totals, given);
    forEachStep({}, [&](const Size &step, const Tiles &none) {
      t.writeResults(withLength(length), getOrigin(step), elements, given);
      return none;
    });
  }

private:
  /// [batch, rows, columns, length], with the last two swapped unless the lanes share the row.
  Matrices withLength(const Size &extent) const {
    Shape matrices = frame.matrices.shape;
    matrices.insert(matrices.begin() + 2 + axis, extent);
    return {matrices, [this](const Indices &at) {
              Indices indices = frame.matrices.locate({at[0], at[1], at[3 - axis]});
              place(indices, reduced, delinearize(at[2 + axis], pick(shape, reduced)));
              return indices;
            }};
  }

  Indices getOrigin(const Size &step) const {
    return isSplit ? Indices{frame.batch, frame.row, 0, step * elements.columns}
                   : Indices{frame.batch, frame.row, step, frame.column};
  }

  Tiles forEachStep(const Tiles &initial, TileBuilder::LoopBody body) {
    Size steps = ceilDiv(length, isSplit ? elements.columns : 1);
    int64_t unroll = frame.grid.unroll;
    if (!steps.isConstant() || steps.getMax() > unroll ||
        steps.getMax() * frame.grid.vector > getTarget(frame.dispatch).getRegisters() / 4)
      unroll = std::min(unroll, kLongRowUnroll / frame.grid.vector);
    return t.loop(steps, unroll, initial, body);
  }

  auto getCombiner(linalg::GenericOp generic) {
    return
        [this, generic](Scalars x) { return graph::inlineBody(t.ops, generic, {x[0], x[1]})[0]; };
  }

  Value readStart(linalg::GenericOp generic) {
    Value start =
        t.read(t.view(generic.getOutputs()[0], withLength(1)), getOrigin(0), totals, given);
    if (!isSplit)
      return start;
    // Only one lane may count the starting value.
    std::optional<TypedAttr> neutral = arith::getNeutralElement(&generic.getBody()->front());
    return t.where([](const Size &, const Size &lane) { return Shape{-lane}; }, start,
                   neutral ? t.splat(*neutral, totals) : start, partials);
  }

  void reduce(ArrayRef<linalg::GenericOp> pass) {
    Tiles starts, inputs;
    for (linalg::GenericOp generic : pass) {
      starts.push_back(readStart(generic));
      inputs.push_back(t.view(generic.getInputs()[0], withLength(length)));
    }
    Tiles ends = forEachStep(starts, [&](const Size &step, Tiles sofar) {
      auto isInRow = [&](const Size &, const Size &lane) {
        return Shape{ceilDiv(length, frame.grid.vector) - 1 - step * frame.grid.lanes - lane};
      };
      for (auto [generic, input, before] : llvm::zip(pass, inputs, sofar)) {
        Value after = t.reduce(t.read(input, getOrigin(step), elements, given), axis, before,
                               getCombiner(generic));
        before = isSplit ? t.where(isInRow, after, before, partials) : after;
      }
      return sofar;
    });
    for (auto [generic, partial] : llvm::zip(pass, ends))
      given.emplace_back(generic->getResult(0),
                         isSplit ? t.reduce(partial, axis, totals, getCombiner(generic)) : partial);
  }

  TileBuilder &t;
  Frame &frame;
  bool isSplit;
  /// The axis of a tile that runs along the row.
  int64_t axis;
  ArrayRef<int64_t> reduced;
  Shape shape;
  Size length;
  /// One step's elements, each thread's result so far, and the row's result.
  Form elements, partials, totals;
  Given given;
};

} // namespace

void generateRow(TileBuilder &t, Frame &frame) { RowGenerator(t, frame).run(); }

} // namespace modelc
