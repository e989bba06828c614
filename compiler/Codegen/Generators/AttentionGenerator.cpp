// A thread takes one query, and walks the keys a block at a time (online softmax). It carries the
// running maximum of the logits, and the sums of the weights and of the weighted values relative to
// it, which it scales down whenever a block raises the maximum. Queries are a tile's columns:
//
//   scores [keys, queries]  = K [keys, depth]   x Q [depth, queries]
//   result [width, queries] = V [width, keys]   x weights [keys, queries]
//
// All lanes hold the same K and V, so those loads are broadcasts. Where queries are too few to fill
// the device, several teams take turns at the blocks, and add up their sums at the end.
#include "compiler/Analysis/Explain.h"
#include "compiler/Codegen/Generators/Generators.h"

#include <cfloat>

using namespace mlir;

namespace modelc {
namespace {

using enum tile::Edge;

/// A query of up to this depth is loaded once, ahead of the keys, if it fits beside the sums.
constexpr int64_t kMaxHeldDepth = 128, kWorkingRegisters = 32;
constexpr int64_t kLongDepthUnroll = 8;
/// Sums advance in bands of this many, which is one vector load of the values.
constexpr int64_t kWidthBand = 4;

/// Where the product is read for the element of `value` at `indices`.
std::optional<Indices> locate(linalg::GenericOp product, Value value, const Indices &indices,
                              DenseSet<Value> &seen) {
  Operation *op = value.getDefiningOp();
  if (op == product)
    return indices;
  if (!seen.insert(value).second)
    return std::nullopt;
  if (auto view = dyn_cast_or_null<graph::ViewInterface>(op); view && !view.getPadValue())
    return locate(product, view.getSource(), view.mapIndices(indices), seen);
  if (graph::isElementwise(op))
    for (Value input : op->getOperands())
      if (std::optional<Indices> found = locate(product, input, indices, seen))
        return found;
  return std::nullopt;
}

Value larger(Scalars x) { return select(x[0] > x[1], x[0], x[1]); }
Value add(Scalars x) { return x[1] + x[0]; }
Value multiply(Scalars x) { return x[0] * x[1]; }
Value expOfDifference(Scalars x) { return (x[0] - x[1]).apply<math::ExpOp>(); }

class AttentionGenerator {
public:
  AttentionGenerator(TileBuilder &t, Frame &frame)
      : t(t), frame(frame), attention(cast<graph::AttentionOp>(*frame.dispatch.getRoutine())),
        keyCount(getShape(attention.getLogits()).back()), part(t.getPart()) {
    const Shape &shape = frame.matrices.shape;
    byKeys = {{shape[0], keyCount, shape[2]}, [&](const Indices &at) {
                Indices indices = frame.matrices.locate({at[0], 0, at[2]});
                indices.back() = at[1];
                return indices;
              }};
    logits = t.view(attention.getLogits(), byKeys);
    values = t.view(attention.getValues(), {{shape[0], shape[1], keyCount}, [&](const Indices &at) {
                                              Indices indices =
                                                  frame.matrices.locate({at[0], at[1], 0});
                                              indices[indices.size() - 2] = at[2];
                                              return indices;
                                            }});
    if (linalg::GenericOp matmul = graph::findOp(frame.dispatch, graph::isContraction))
      findFactors(matmul);
  }

  void run() {
    Tiles state = {t.splat(t.ops.getF32FloatAttr(-FLT_MAX), byQueries(1)), zeros(1),
                   zeros(frame.grid.rows)};
    int64_t block = frame.grid.unroll;
    Size rest = mod(keyCount, block);
    state = addBlocks(0, floorDiv(keyCount, block), block, state);
    if (!rest.isConstant() || frame.grid.slices > 1)
      state = addBlocks(keyCount - rest, rest, 1, state);
    else if (rest != 0)
      state = addBlocks(keyCount - rest, 1, rest.getConstantTerm(), state);
    Tiles sums = {state[kTotal], state[kSums]};
    if (frame.grid.slices > 1) {
      Value decay =
          t.map({state[kMaximum], t.combine({state[kMaximum]}, larger)[0]}, expOfDifference);
      sums = t.combine({t.map({sums[0], decay}, multiply), t.map({sums[1], decay}, multiply)}, add);
    }
    t.writeResults(frame.matrices, frame.getOrigin(), byQueries(frame.grid.rows),
                   {{attention, normalize(sums[1], sums[0])}});
  }

private:
  /// The tiles that the loop over the keys carries.
  static constexpr size_t kMaximum = 0, kTotal = 1, kSums = 2;

  Form byQueries(int64_t rows) const {
    return frame.spread({1, rows}, frame.columns).withEdges(Exact, Clamp);
  }
  Form inAllLanes(int64_t rows, int64_t columns) const {
    return frame.spread({1, rows}, frame.columns.copied(columns)).withEdges(Exact, Exact);
  }
  Value zeros(int64_t rows) { return t.splat(t.ops.getF32FloatAttr(0), byQueries(rows)); }

  /// Without them, reading the logits computes each score by itself.
  void findFactors(linalg::GenericOp matmul) {
    auto locateScore = [&](const Indices &at) {
      DenseSet<Value> seen;
      return locate(matmul, attention.getLogits(), byKeys.locate(at), seen).value_or(Indices());
    };
    Axes reduced = graph::getReductionLoops(matmul);
    auto locateFactor = [&](unsigned operand, const Indices &at, const Size &step) {
      Indices loops = graph::getLoopIndices(matmul, matmul.getDpsInitOperand(0), locateScore(at));
      place(loops, reduced, delinearize(step, pick(graph::getLoopExtents(matmul), reduced)));
      return graph::getOperandIndices(matmul, matmul.getDpsInputOperand(operand), loops);
    };
    Indices all = indicesOf(byKeys.shape);
    auto uses = [&](unsigned operand, int axis) {
      return llvm::any_of(locateFactor(operand, all, 0),
                          [&](const Size &i) { return i.usesIndex(axis); });
    };
    depth = graph::countReductionSteps(matmul);
    for (unsigned key : {1, 0}) {
      if (locateScore(all).empty() || uses(key, 2) || uses(1 - key, 1))
        continue;
      const Shape &shape = byKeys.shape;
      keys = t.view(matmul.getInputs()[key], {{shape[0], shape[1], depth}, [&](const Indices &at) {
                                                return locateFactor(key, {at[0], at[1], 0}, at[2]);
                                              }});
      queries = t.view(matmul.getInputs()[1 - key],
                       {{shape[0], depth, shape[2]}, [&](const Indices &at) {
                          return locateFactor(1 - key, {at[0], 0, at[2]}, at[1]);
                        }});
      starts = t.view(matmul.getOutputs()[0], {shape, locateScore});
      scores = matmul.getResult(0);
      int64_t room = getTarget(matmul).getRegisters() - frame.grid.rows - kWorkingRegisters;
      if (depth.isConstant() && depth != 0 && depth.getMax() <= std::min(room, kMaxHeldDepth))
        heldQueries = t.read(queries, {frame.batch, 0, frame.column}, byQueries(depth.getMax()));
      return;
    }
    explain(Topic::Attention, matmul.getLoc(), "its scores are no tile of keys times queries");
  }

  Value multiplyScores(const Size &key, int64_t count) {
    Value acc = t.read(starts, {frame.batch, key, frame.column}, byQueries(count));
    if (heldQueries)
      return t.dot(t.read(keys, {frame.batch, key, 0}, inAllLanes(count, depth.getMax())),
                   heldQueries, acc);
    return t.loop(depth, kLongDepthUnroll, {acc}, [&](const Size &step, const Tiles &c) -> Tiles {
      Value k = t.read(keys, {frame.batch, key, step}, inAllLanes(count, 1));
      return {t.dot(k, t.read(queries, {frame.batch, step, frame.column}, byQueries(1)), c[0])};
    })[0];
  }

  Tiles addBlocks(const Size &start, const Size &count, int64_t length, const Tiles &state) {
    int64_t slices = frame.grid.slices;
    Size turns = slices == 1 ? count : ceilDiv(max(count - part, 0), slices);
    return t.loop(turns, 1, state, [&](const Size &turn, const Tiles &before) {
      Size key = start + (slices == 1 ? turn : t.rename(turn * slices + part, count)) * length;
      return addBlock(start.isConstant() ? key : t.rename(key, keyCount), length, before);
    });
  }

  Tiles addBlock(const Size &key, int64_t count, const Tiles &before) {
    Given given;
    if (scores)
      given.emplace_back(scores, multiplyScores(key, count));
    Value block = t.read(logits, {frame.batch, key, frame.column}, byQueries(count), given);
    // A NaN does not become the maximum, but its weight spoils the sums, as it should.
    Value maximum = t.reduce(block, 0, before[kMaximum], larger);
    Value decay = t.map({before[kMaximum], maximum}, expOfDifference);
    Value scaled = t.map({before[kTotal], decay}, multiply);
    Value weights = t.map({block, maximum}, expOfDifference);
    Value total = t.reduce(weights, 0, scaled, add);
    Value v = t.read(values, {frame.batch, frame.row, key}, inAllLanes(frame.grid.rows, count));
    tile::DotOp sums = t.dot(v, weights, t.map({before[kSums], decay}, multiply));
    sums.setBand(kWidthBand);
    return {maximum, total, sums};
  }

  /// The maximum's own weight is 1, so any other total is zero or NaN. With no key the sum is
  /// empty.
  Value normalize(Value sums, Value total) {
    Value means = t.map({sums, t.map({total}, [](Scalars x) { return 1 / x[0]; })}, multiply);
    if (!attention.getGuarded())
      return t.where([&](const Size &, const Size &) { return Shape{keyCount - 1}; }, means,
                     zeros(1), byQueries(frame.grid.rows));
    return t.map({means, total}, [](Scalars x) {
      ScalarValue bits = x[1].bitcast(), isPositive = bits > 0,
                  isDefined = isPositive & (bits < 0x7F800000);
      return select(isDefined, x[0], x[0].constant(0));
    });
  }

  TileBuilder &t;
  Frame &frame;
  graph::AttentionOp attention;
  Size keyCount, part, depth;
  /// [batch, keys, queries].
  Matrices byKeys;
  Value logits, values;
  /// The result of the matmul that the logits come from, and its operands as matrices. Null where
  /// the scores are stored.
  Value scores, keys, queries, starts;
  Value heldQueries;
};

} // namespace

void generateAttention(TileBuilder &t, Frame &frame) { AttentionGenerator(t, frame).run(); }

} // namespace modelc
