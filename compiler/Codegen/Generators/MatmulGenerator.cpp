// At each step a thread adds the outer product of its rows' and its columns' elements. With a
// stage, the workgroup first copies several steps into shared memory, so a window's index
// arithmetic and any prologue are paid once for a whole block. Where tiles are too few to fill the
// device, several teams share each sum (split-K).
#include "compiler/Codegen/Generators/Generators.h"
#include "compiler/Codegen/Generators/MatmulOperands.h"

using namespace mlir;

namespace modelc {

void generateMatmul(TileBuilder &t, Frame &frame) {
  using enum tile::Edge;
  MatmulOperands m(t, frame);
  int64_t stage = cast<graph::ContractionTilingAttr>(frame.tiling).getStage();
  int64_t parts = frame.grid.getParts(), unroll = frame.grid.unroll;

  // `edge` is what lies beyond the last step.
  auto multiply = [&](const Size &k, tile::Edge edge, Tiles acc) {
    auto load = [&](Value operand, const Indices &origin, const Form &form, const Form &staged) {
      Value tile = t.read(operand, origin, form);
      return stage != 0 ? t.convert(tile, staged, m.arithmetic) : tile;
    };
    Value a =
        load(m.lhs, {frame.batch, frame.row, k}, m.lhsLoaded.withEdges(Clamp, edge), m.lhsStaged);
    for (auto [rhs, sums] : llvm::zip(m.rhs, acc)) {
      Value b = load(rhs, {frame.batch, k, frame.column},
                     m.rhsLoaded.withEdges(edge, m.rhsLoaded.columnEdge), m.rhsStaged);
      tile::DotOp dot = t.dot(a, b, sums);
      dot.setPacked(m.arithmetic.isInteger(8));
      sums = dot;
    }
    return acc;
  };
  auto readStarts = [&] {
    return llvm::map_to_vector(
        m.starts, [&](Value v) { return t.read(v, frame.getOrigin(), frame.getForm()); });
  };
  auto add = [](Scalars x) { return x[0] + x[1]; };

  bool isPlain = stage == 0 && parts == 1;
  Tiles acc = isPlain
                  ? readStarts()
                  : Tiles(m.rhs.size(), t.splat(t.ops.getZeroAttr(m.accumulator), m.accumulators));
  if (isPlain) {
    acc =
        t.loop(m.depth, unroll, acc, [&](const Size &k, Tiles c) { return multiply(k, Exact, c); });
  } else if (stage != 0) {
    bool isEven = isMultipleOf(m.depth, stage) && m.depth.getBounds().min > 0;
    acc = t.loop(
        max(ceilDiv(m.depth, stage), 1), 1, acc,
        [&](const Size &i, Tiles c) { return multiply(i * stage, isEven ? Exact : Zero, c); },
        /*prefetches=*/true);
    if (isa<tile::MatrixAttr>(m.accumulators.layout))
      for (Value &sums : acc)
        sums = t.convert(sums, frame.getForm(), m.accumulator);
  } else {
    // The teams take turns, so that they read neighbouring memory. A turn is one vector load.
    int64_t turn = !frame.grid.simd && unroll % 4 == 0 ? 4 : 1;
    Size part = t.getPart(), rounds = floorDiv(m.depth, parts * turn);
    acc = t.loop(rounds, unroll / turn, acc, [&](const Size &round, const Tiles &before) {
      return t.loop(turn, turn, before, [&](const Size &k, Tiles c) {
        return multiply((round * parts + part) * turn + k, Exact, c);
      });
    });
    acc = t.loop(ceilDiv(mod(m.depth, parts * turn), parts), 1, acc, [&](const Size &k, Tiles c) {
      return multiply((rounds * turn + k) * parts + part, Zero, c);
    });
    acc = t.combine(acc, add, /*onlyFirst=*/true);
  }

  Given given;
  for (auto [result, sums, start] : llvm::zip(m.results, acc, isPlain ? acc : readStarts()))
    given.emplace_back(result, isPlain ? sums : t.map({start, sums}, add));
  t.writeResults(frame.matrices, frame.getOrigin(), frame.getForm(), given);
}

} // namespace modelc
