#include "compiler/Codegen/Generators/AttentionOperands.h"

#include "compiler/Analysis/Explain.h"
#include "compiler/Analysis/Masks.h"
#include "compiler/Analysis/Matchers.h"
#include "compiler/Analysis/Scores.h"
#include "compiler/Target/TilingLimits.h"

#include <numeric>

using namespace mlir;

namespace modelc {
namespace {

using enum tile::Edge;

/// A SIMD thread keeps a query of up to this depth.
constexpr int64_t kMaxHeldDepth = 128;
/// The steps in one iteration of a score's loop: a vector load, or a short sum in f16.
constexpr int64_t kSteps = 4, kHalfSteps = 8, kSimdSteps = 8;
/// A SIMD thread's sums advance in bands of this many.
constexpr int64_t kWidthBand = 4;
/// Queries are divided by this before they are multiplied in f16, so that 16 steps overflow no
/// sooner than one.
constexpr double kHeadroom = 16;

Spread spreadKeys(graph::AttentionTilingAttr tiling) {
  Spread lanes = {tiling.getLanes(), 1, tiling.getKeys()};
  return tiling.getSplitDepth() ? lanes.copied(tiling.getKeys()) : lanes;
}

} // namespace

AttentionOperands::AttentionOperands(TileBuilder &t, Frame &frame)
    : keys(spreadKeys(cast<graph::AttentionTilingAttr>(frame.tiling))),
      block(frame.spread(frame.rows, keys)), t(t), frame(frame),
      tiling(cast<graph::AttentionTilingAttr>(frame.tiling)),
      arithmetic(tiling.getHalf() || tiling.getMatrix() != 0 ? Type(t.ops.getF16Type())
                                                             : t.ops.getF32Type()) {
  auto attention = cast<graph::AttentionOp>(*frame.dispatch.getRoutine());
  base::TargetAttr target = getTarget(attention);
  Size batch = frame.matrices.shape[0], rows = frame.matrices.shape[1];
  Size keyCount = getShape(attention.getLogits()).back();
  auto locateLogit = [&](const Indices &at) {
    Indices indices = frame.matrices.locate({at[0], at[1], 0});
    indices.back() = at[2];
    return indices;
  };
  logits = t.view(attention.getLogits(), {{batch, rows, keyCount}, locateLogit});
  values = t.view(attention.getValues(),
                  {{batch, keyCount, frame.matrices.shape[2]}, [&](const Indices &at) {
                     Indices indices = frame.matrices.locate({at[0], 0, at[2]});
                     indices.end()[-2] = at[1];
                     return indices;
                   }});
  if (tiling.getLanes() > 1 && !tiling.getSplitDepth())
    second.emplace(frame.getForm(), tiling.getBlock(), tiling.getMatrix(), target.getMatrixDot());
  std::optional<Scores> found = Scores::find(attention);
  if (!found) {
    explain(Topic::Attention, attention.getLoc(), "its scores are no tile of queries times keys");
    return;
  }

  depth = found->getDepth();
  scores = found->matmul.getResult(0);
  starts = t.view(found->matmul.getOutputs()[0], {{batch, rows, keyCount}, [&](const Indices &at) {
                                                    return found->locate(locateLogit(at));
                                                  }});
  queryMatrix =
      t.view(found->queries->get(), {{batch, rows, depth}, [&](const Indices &at) {
                                       return found->locate(found->queries,
                                                            locateLogit({at[0], at[1], 0}), at[2]);
                                     }});
  keyMatrix = t.view(found->keys->get(),
                     {{batch, depth, keyCount}, [&](const Indices &at) {
                        return found->locate(found->keys, locateLogit({at[0], 0, at[2]}), at[1]);
                      }});
  int64_t stage = tiling.getStage(), steps = depth.getMax();
  if (stage != 0)
    first.emplace(block, stage, tiling.getMatrix(), target.getMatrixDot());
  if (stage != 0 && steps <= stage && canHoldQueries(tiling, target))
    heldQueries = readQueries(0, stage, Zero);
  else if (tiling.getSplitDepth())
    heldQueries = t.read(
        t.view(queryMatrix, {{batch, rows, depth, 1},
                             [](const Indices &at) { return Indices{at[0], at[1], at[2]}; }}),
        {frame.batch, frame.row, 0, 0},
        frame.spread({tiling.getLanes(), steps / tiling.getLanes()}, {}).withEdges(Exact, Exact));
  else if (tiling.getSimd() && depth.isConstant() && steps > 0 && steps <= kMaxHeldDepth)
    heldQueries = readQueries(0, steps, Exact);
}

Value AttentionOperands::readQueries(const Size &step, int64_t steps, tile::Edge edge) {
  Form form = first ? Staging::shareEvenly(first->lhs, tiling.getWorkgroup(), /*alongRows=*/true)
                    : frame.spread(frame.rows, keys.copied(steps));
  Value tile = t.read(queryMatrix, {frame.batch, frame.row, step}, form.withEdges(Clamp, edge));
  if (tiling.getHalf())
    tile = t.map({tile}, [](Scalars x) { return x[0] * (1 / kHeadroom); });
  if (first)
    return t.convert(tile, first->lhs, arithmetic);
  return tiling.getHalf() ? t.roundToHalves(tile) : tile;
}

/// Each lane multiplies a share of the depth, so that neighbouring lanes read neighbouring memory.
Value AttentionOperands::multiplyAcrossLanes(const Size &key, tile::Edge edge) {
  Spread along = {tiling.getLanes(), depth.getMax() / tiling.getLanes()};
  Form form = frame.spread(along, {1, tiling.getKeys()}).withEdges(Exact, edge);
  Value products = t.map({t.read(keyMatrix, {frame.batch, 0, key}, form), heldQueries}, multiply);
  return t.reduce(products, 0, frame.spread(along.copied(), {1, tiling.getKeys()}), add);
}

Value AttentionOperands::multiplyScores(const Size &key, tile::Edge edge) {
  auto addSteps = [&](const Size &step, int64_t steps, tile::Edge beyond, Value sums) -> Tiles {
    Value q = heldQueries ? heldQueries : readQueries(step, steps, beyond);
    Form form = first ? Staging::shareEvenly(first->rhs, tiling.getWorkgroup(), /*alongRows=*/false)
                      : frame.spread(frame.rows.copied(steps), keys);
    Value k = t.read(keyMatrix, {frame.batch, step, key}, form.withEdges(beyond, edge));
    if (first)
      return {Staging::multiply(t, q, t.convert(k, first->rhs, arithmetic), sums)};
    return {t.dot(q, tiling.getHalf() ? t.roundToHalves(k) : k, sums)};
  };
  int64_t steps = first              ? tiling.getStage()
                  : heldQueries      ? depth.getMax()
                  : tiling.getSimd() ? kSimdSteps
                  : tiling.getHalf() ? kHalfSteps
                                     : kSteps;
  tile::Edge beyond = isMultipleOf(depth, steps) ? Exact : Zero;
  Value sums = t.loop(ceilDiv(depth, steps), 1, {zeros(first ? first->accumulators : block)},
                      [&](const Size &i, const Tiles &before) {
                        return addSteps(i * steps, steps, beyond, before[0]);
                      })[0];
  if (tiling.getMatrix() != 0)
    return t.convert(sums, block, t.ops.getF32Type());
  return tiling.getHalf() ? t.map({sums}, [](Scalars x) { return x[0] * kHeadroom; }) : sums;
}

Value AttentionOperands::readLogits(const Size &key, tile::Edge edge, bool isMasked) {
  Indices origin = {frame.batch, frame.row, key};
  Form form = block.withEdges(Clamp, edge);
  Given given;
  for (Operation &op : *frame.dispatch.getBody())
    if (auto neutral = op.getAttrOfType<ArrayAttr>(kNeutralMaskAttribute); neutral && !isMasked)
      given.emplace_back(op.getOperand(cast<IntegerAttr>(neutral[0]).getInt()),
                         t.splat(cast<TypedAttr>(neutral[1]), block));
  if (!scores)
    return t.read(logits, origin, form, given);
  Value sums = tiling.getSplitDepth() ? multiplyAcrossLanes(key, edge) : multiplyScores(key, edge);
  if (!startsAtZero(scores.getDefiningOp<linalg::GenericOp>()))
    sums = t.map({t.read(starts, origin, form), sums}, add);
  given.emplace_back(scores, sums);
  return t.read(logits, origin, form, given);
}

Value AttentionOperands::addValues(Value weights, const Size &key, tile::Edge edge, Value sums,
                                   Value decay) {
  if (tiling.getStage() == 0)
    return addValuesDirectly(weights, key, edge, t.map({sums, decay}, multiply));
  Form form = Staging::shareEvenly(second->rhs, tiling.getWorkgroup(), /*alongRows=*/true);
  Value v = t.read(values, {frame.batch, key, frame.column}, form.withEdges(edge, Clamp));
  v = t.convert(v, second->rhs, arithmetic);
  weights = t.convert(weights, second->lhs, arithmetic);
  if (tiling.getMatrix() == 0)
    return Staging::multiply(t, weights, v, t.map({sums, decay}, multiply));
  // Which thread holds a matrix's row is unknown, so the sums so far stay in registers.
  Value own = t.convert(Staging::multiply(t, weights, v, zeros(second->accumulators)),
                        frame.getForm(), t.ops.getF32Type());
  return t.map({sums, decay, own}, [](Scalars x) { return x[0].apply<math::FmaOp>(x[1], x[2]); });
}

Value AttentionOperands::addValuesDirectly(Value weights, const Size &key, tile::Edge edge,
                                           Value sums) {
  int64_t steps = tiling.getBlock();
  if (second) {
    weights = t.convert(weights, second->lhs, arithmetic);
    steps = std::gcd(steps, tiling.getHalf() ? kHalfSteps : kSteps);
  } else if (tiling.getHalf()) {
    weights = t.roundToHalves(weights);
  }
  Form form = frame.spread(frame.rows.copied(steps), frame.columns).withEdges(edge, Clamp);
  return t.loop(tiling.getBlock() / steps, 1, {sums}, [&](const Size &i, const Tiles &before) {
    Value v = t.read(values, {frame.batch, key + i * steps, frame.column}, form);
    tile::DotOp dot = t.dot(t.slice(weights, 1, i * steps, steps),
                            tiling.getHalf() ? t.roundToHalves(v) : v, before[0]);
    if (tiling.getSimd())
      dot.setBand(kWidthBand);
    return Tiles{dot};
  })[0];
}

} // namespace modelc
