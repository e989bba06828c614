// At each step a thread adds the outer product of its rows' and its columns' elements. With a
// stage, the workgroup first copies several steps into shared memory, so a window's index
// arithmetic and any prologue are paid once for a whole block. Where tiles are too few to fill the
// device, several teams or workgroups share each sum (split-K).
#include "compiler/Codegen/Generators/Generators.h"
#include "compiler/Codegen/Generators/MatmulOperands.h"

using namespace mlir;

namespace modelc {

using enum tile::Edge;

/// Halves that are loaded lane by lane make long steps, so fewer of them keep the kernel small.
static int64_t chooseUnroll(Frame &frame) {
  const graph::Grid &grid = frame.grid;
  if (grid.simd && llvm::any_of(frame.dispatch.getStorageTypes(), std::mem_fn(&Type::isF16)))
    for (int64_t factor : {2, 3})
      if (grid.unroll % factor == 0)
        return grid.unroll / factor;
  return grid.unroll;
}

static Tiles sumInRegisters(TileBuilder &t, MatmulOperands &m, int64_t unroll, Tiles acc) {
  acc = m.forEachTap(acc, [&](const Size &first, const Size &count, const Tiles &before) {
    return t.loop(
        floorDiv(count, m.run), std::max<int64_t>(unroll / m.run, 1), before,
        [&](const Size &i, Tiles c) { return m.multiply(first + i * m.run, m.run, Exact, c); });
  });
  Size rest = mod(m.depth, m.run);
  return t.loop(rest, 1, acc, [&](const Size &k, Tiles c) {
    return m.multiply(t.rename(m.depth - rest + k, m.depth), 1, Exact, c);
  });
}

static Tiles sumInStages(TileBuilder &t, MatmulOperands &m, const Frame &frame, Tiles acc) {
  bool isEven = isMultipleOf(m.depth, m.run) && m.depth.getBounds().min > 0;
  acc = t.loop(
      max(ceilDiv(m.depth, m.run), 1), 1, acc,
      [&](const Size &i, Tiles c) {
        return m.multiply(i * m.run, m.run, isEven ? Exact : Zero, c);
      },
      /*prefetches=*/true);
  if (isa<tile::MatrixAttr>(m.accumulators.layout))
    for (Value &sums : acc)
      sums = t.convert(sums, frame.getForm(), m.accumulator);
  return acc;
}

/// The teams take turns, so that they read neighbouring memory.
static Tiles sumInParts(TileBuilder &t, MatmulOperands &m, const graph::Grid &grid, Tiles acc) {
  int64_t parts = grid.getParts(), turn = m.turn;
  Size part = t.getPart(), rounds = floorDiv(m.depth, parts * turn);
  acc = m.forEachTap(acc, [&](const Size &first, const Size &count, const Tiles &sums) {
    return t.loop(floorDiv(count, parts * turn), std::max<int64_t>(grid.unroll / turn, 1), sums,
                  [&](const Size &round, const Tiles &before) {
                    Size own = first + (round * parts + part) * turn;
                    return t.loop(turn / m.run, turn, before, [&](const Size &i, Tiles c) {
                      return m.multiply(own + i * m.run, m.run, Exact, c);
                    });
                  });
  });
  Size rest = ceilDiv(mod(m.depth, parts * turn), parts * m.run);
  acc = t.loop(rest, 1, acc, [&](const Size &i, Tiles c) {
    return m.multiply(rounds * turn * parts + (i * parts + part) * m.run, m.run, Zero, c);
  });
  return t.combine(acc, add, /*onlyFirst=*/true);
}

static Value readStart(TileBuilder &t, const Frame &frame, linalg::GenericOp matmul) {
  return t.read(t.view(matmul.getOutputs()[0], frame.matrices), frame.getOrigin(), frame.getForm());
}

void generateMatmul(TileBuilder &t, Frame &frame) {
  MatmulOperands m(t, frame);
  bool isSplit = frame.splitting.count != 1, hasParts = frame.grid.getParts() > 1;
  bool startsFirst = !m.staging && !hasParts && !isSplit;
  Tiles acc;
  for (linalg::GenericOp matmul : m.matmuls)
    acc.push_back(startsFirst ? readStart(t, frame, matmul)
                              : t.splat(t.ops.getZeroAttr(m.accumulator), m.accumulators));
  acc = m.staging  ? sumInStages(t, m, frame, acc)
        : hasParts ? sumInParts(t, m, frame.grid, acc)
                   : sumInRegisters(t, m, chooseUnroll(frame), acc);
  Given given;
  for (auto [number, matmul, sums] : llvm::enumerate(m.matmuls, acc))
    if (isSplit)
      frame.writePart(t, sums, frame.split * std::ssize(acc) + static_cast<int64_t>(number),
                      frame.matrices.shape[2]);
    else
      given.emplace_back(matmul.getResult(0),
                         startsFirst ? sums : t.map({readStart(t, frame, matmul), sums}, add));
  if (!isSplit)
    t.writeResults(frame.matrices, frame.getOrigin(), frame.getForm(), given);
}

void finishMatmul(TileBuilder &t, Frame &frame, Value scratch, const Size &count) {
  auto matmuls = graph::findOps(frame.dispatch, graph::isContraction);
  Given given;
  for (linalg::GenericOp matmul : matmuls) {
    auto addPart = [&](const Size &i, const Tiles &sums) -> Tiles {
      Indices origin = {i * std::ssize(matmuls) + std::ssize(given), frame.batch, frame.row,
                        frame.column};
      return {t.map({sums[0], t.read(scratch, origin, frame.getForm())}, add)};
    };
    Value sums = t.loop(count, count.getMax(), {readStart(t, frame, matmul)}, addPart)[0];
    given.emplace_back(matmul.getResult(0), sums);
  }
  t.writeResults(frame.matrices, frame.getOrigin(), frame.getForm(), given);
}

} // namespace modelc
