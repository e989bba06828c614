// A team takes a tile of queries through the keys, a block at a time (online softmax). For each
// query it carries the running maximum of the logits, and the sums of the weights and of the
// weighted values relative to that, which it scales down whenever a block raises the maximum.
//
// Blocks that the mask hides from all of the tile's queries are skipped, and those that it leaves
// alone need not read it. Where queries are too few to fill the device, several teams take turns at
// the blocks, and several workgroups take a range of them each.
#include "compiler/Codegen/Generators/AttentionOperands.h"
#include "compiler/Codegen/Generators/Generators.h"
#include "compiler/Target/TilingLimits.h"

#include <cfloat>

using namespace mlir;

namespace modelc {
namespace {

using enum tile::Edge;

constexpr int64_t kSpanUnroll = 4;

Value larger(Scalars x) { return select(x[0] > x[1], x[0], x[1]); }
Value expOfDifference(Scalars x) { return (x[0] - x[1]).apply<math::ExpOp>(); }

graph::AttentionOp getAttention(Frame &frame) {
  return cast<graph::AttentionOp>(*frame.dispatch.getRoutine());
}

/// One number for each query.
Form byQuery(const Frame &frame) { return frame.spread(frame.rows, frame.columns.copied()); }

Value splat(TileBuilder &t, float value, const Form &form) {
  return t.splat(t.ops.getF32FloatAttr(value), form);
}

/// A split's maximum and total follow its sums in the scratch tensor.
int64_t getStatisticsColumn(const Shape &scratch) { return scratch.back().getMax() - 4; }

/// The maximum's own weight is 1, so any other total is zero or NaN. With no key the sum is empty.
void writeMeans(TileBuilder &t, Frame &frame, Value sums, Value total) {
  graph::AttentionOp attention = getAttention(frame);
  Value means = t.map({sums, t.map({total}, [](Scalars x) { return 1 / x[0]; })}, multiply);
  Size keyCount = getShape(attention.getLogits()).back();
  if (attention.getGuarded())
    means = t.map({means, total}, [](Scalars x) {
      ScalarValue bits = x[1].bitcast(), isPositive = bits > 0,
                  isDefined = isPositive & (bits < 0x7F800000);
      return select(isDefined, x[0], x[0].constant(0));
    });
  else
    means = t.where([&](const Size &, const Size &) { return Shape{keyCount - 1}; }, means,
                    splat(t, 0, byQuery(frame)), frame.getForm());
  t.writeResults(frame.matrices, frame.getOrigin(), frame.getForm(), {{attention, means}});
}

class AttentionGenerator {
public:
  AttentionGenerator(TileBuilder &t, Frame &frame)
      : t(t), frame(frame), operands(t, frame),
        keyCount(getShape(getAttention(frame).getLogits()).back()), part(t.getPart()),
        round(operands.block.columns * frame.grid.slices), rounds(ceilDiv(keyCount, round)),
        isSpread(operands.keys.threads > 1 && !operands.keys.isCopied),
        byLane(isSpread ? frame.spread(frame.rows, {frame.grid.lanes}) : byQuery(frame)) {}

  void run() {
    Tiles state = addRounds(
        {splat(t, -FLT_MAX, byQuery(frame)), splat(t, 0, byLane), splat(t, 0, frame.getForm())});
    Value maximum = state[kMaximum];
    Tiles sums = {acrossLanes(state[kTotal], add), state[kSums]};
    if (frame.grid.slices > 1) {
      maximum = t.combine({maximum}, larger)[0];
      Value decay = t.map({state[kMaximum], maximum}, expOfDifference);
      sums = t.combine({t.map({sums[0], decay}, multiply), t.map({sums[1], decay}, multiply)}, add,
                       /*onlyFirst=*/true);
    }
    if (frame.splitting.scratch.empty())
      return writeMeans(t, frame, sums[1], sums[0]);
    int64_t column = getStatisticsColumn(frame.splitting.scratch);
    frame.writePart(t, sums[1], frame.split, frame.matrices.shape[2]);
    frame.writePart(t, maximum, frame.split, 1, column);
    frame.writePart(t, sums[0], frame.split, 1, column + 1);
  }

private:
  /// The tiles that the loop over the keys carries.
  static constexpr size_t kMaximum = 0, kTotal = 1, kSums = 2;

  struct Range {
    Size begin, end;
  };

  Size toRound(const Size &number) { return t.rename(min(number, rounds), rounds + 1); }

  /// The rounds that any of the tile's queries sees, and those that the mask leaves alone for all.
  std::pair<Range, Range> readSpans(Value spans) {
    using graph::AttentionOp;
    Shape shape = {frame.matrices.shape[0], frame.matrices.shape[1], 1};
    spans = t.view(spans, {shape, [&](const Indices &at) {
                             Indices indices = frame.matrices.locate(at);
                             indices.pop_back();
                             return indices;
                           }});
    // Every thread reads them all, so that a driver sees that the loop's bounds are uniform.
    Form one = frame.spread(frame.rows.copied(), frame.columns.copied());
    constexpr int32_t kMost = 0xFFFF;
    Value most = t.splat(t.ops.getI32IntegerAttr(kMost), one);
    Value least = t.splat(t.ops.getI32IntegerAttr(0), one);
    auto addSpan = [&](const Size &i, const Tiles &e) {
      Value span = t.read(spans, {frame.batch, frame.row + i, 0}, one);
      auto lower = [](Scalars x) { return x[0].apply<arith::MinSIOp>(x[1]); };
      auto higher = [](Scalars x) { return x[0].apply<arith::MaxSIOp>(x[1]); };
      // The flag puts an uneven span's start beyond every end.
      Value first = t.map({span}, [](Scalars x) { return x[0] & (AttentionOp::kUnevenSpan - 1); });
      Value flagged = t.map({span}, [](Scalars x) { return x[0] & kMost; });
      Value end = t.map({span}, [](Scalars x) { return x[0] >> 16; });
      return Tiles{t.map({e[0], first}, lower), t.map({e[1], end}, higher),
                   t.map({e[2], flagged}, higher), t.map({e[3], end}, lower)};
    };
    Shape ends;
    for (Value each :
         t.loop(frame.grid.getHeight(), kSpanUnroll, {most, least, least, most}, addSpan))
      ends.push_back(t.extract(each, kMost + 1) * AttentionOp::kSpanUnit);
    auto roundDown = [&](const Size &key) {
      return toRound(floorDiv(max(key - AttentionOp::kSpanUnit + 1, 0), round));
    };
    return {{roundDown(ends[0]), toRound(ceilDiv(ends[1], round))},
            {toRound(ceilDiv(ends[2], round)), roundDown(ends[3])}};
  }

  /// This workgroup's share.
  Range split(const Range &all) {
    if (frame.splitting.count == 1)
      return all;
    Size share = toRound(ceilDiv(max(all.end - all.begin, 0), frame.splitting.count));
    Size begin = toRound(min(all.begin + frame.split * share, all.end));
    return {begin, toRound(min(begin + share, all.end))};
  }

  /// Plain rounds need no test of the last key, and no mask. They get a second copy of the code if
  /// they can be many, if that saves many loads or tests, and if registers are not short.
  Tiles addRounds(Tiles state) {
    Value spans = getAttention(frame).getSpans();
    Size whole = floorDiv(keyCount, round);
    auto [own, plain] = spans ? readSpans(spans) : std::pair<Range, Range>{{0, rounds}, {0, whole}};
    own = split(own);
    tile::Edge edge = isMultipleOf(keyCount, round) ? Exact : Zero;
    bool savesWork =
        (spans || edge != Exact) && cast<graph::AttentionTilingAttr>(frame.tiling).getStage() == 0;
    // lavapipe runs a body once even for an empty range, so each round must stay inside.
    auto addRound = [&](const Size &number, const Size &limit, tile::Edge beyond, bool isMasked,
                        const Tiles &before) {
      Size inside = t.rename(min(number, max(limit - 1, 0)), limit);
      return addBlock(inside * round + part * operands.block.columns, beyond, isMasked, before);
    };
    Size begin = own.begin, count = 0;
    if (rounds.getMax() > 2 && savesWork &&
        getTarget(frame.dispatch).getRegisters() > kFewRegisters) {
      bool isAll = !spans && frame.splitting.count == 1;
      begin = isAll ? 0 : toRound(min(max(plain.begin, own.begin), own.end));
      count = isAll ? whole : toRound(max(min(min(plain.end, whole), own.end) - begin, 0));
      state = t.loop(count, 1, state, [&](const Size &i, const Tiles &before) {
        return addRound(begin + i, whole, Exact, /*isMasked=*/!spans, before);
      });
    }
    Size others = max(own.end - own.begin - count, 0);
    return t.loop(others, 1, state, [&](const Size &i, const Tiles &before) {
      Size isAfter = min(max(own.begin + i - begin + 1, 0), 1);
      return addRound(own.begin + i + isAfter * count, rounds, edge, /*isMasked=*/true, before);
    });
  }

  Value acrossLanes(Value tile, Formula combiner) {
    return isSpread ? t.reduce(tile, 1, byQuery(frame), combiner) : tile;
  }

  Tiles addBlock(const Size &key, tile::Edge edge, bool isMasked, const Tiles &before) {
    Value logits = operands.readLogits(key, edge == Exact ? Exact : Clamp, isMasked);
    if (edge != Exact)
      logits = t.where([&](const Size &, const Size &k) { return Shape{keyCount - 1 - key - k}; },
                       logits, splat(t, -INFINITY, byQuery(frame)), operands.block);
    // A NaN does not become the maximum, but its weight spoils the sums, as it should.
    Value own =
        t.reduce(logits, 1, isSpread ? splat(t, -FLT_MAX, byLane) : before[kMaximum], larger);
    Value maximum = isSpread ? t.map({acrossLanes(own, larger), before[kMaximum]}, larger) : own;
    Value decay = t.map({before[kMaximum], maximum}, expOfDifference);
    Value weights = t.map({logits, maximum}, expOfDifference);
    Value total = t.reduce(weights, 1, t.map({before[kTotal], decay}, multiply), add);
    return {maximum, total, operands.addValues(weights, key, edge, before[kSums], decay)};
  }

  TileBuilder &t;
  Frame &frame;
  AttentionOperands operands;
  Size keyCount, part;
  /// The keys that all teams take together, and how often they do.
  int64_t round;
  Size rounds;
  /// Whether the lanes have different keys.
  bool isSpread;
  /// One number for each query and each lane with keys of its own.
  Form byLane;
};

} // namespace

void generateAttention(TileBuilder &t, Frame &frame) { AttentionGenerator(t, frame).run(); }

void finishAttention(TileBuilder &t, Frame &frame, Value scratch, const Size &count) {
  int64_t column = getStatisticsColumn(getShape(scratch));
  auto read = [&](const Size &split, const Size &first, const Form &form) {
    return t.read(scratch, {split, frame.batch, frame.row, first}, form);
  };
  Form one = byQuery(frame);
  Value maximum = t.loop(count, 1, {splat(t, -FLT_MAX, one)}, [&](const Size &i, const Tiles &m) {
    return Tiles{t.map({read(i, column, one), m[0]}, larger)};
  })[0];
  Tiles sums = {splat(t, 0, frame.getForm()), splat(t, 0, one)};
  sums = t.loop(count, 1, sums, [&](const Size &i, const Tiles &before) {
    Value decay = t.map({read(i, column, one), maximum}, expOfDifference);
    auto addScaled = [](Scalars x) { return x[0].apply<math::FmaOp>(x[1], x[2]); };
    return Tiles{t.map({read(i, frame.column, frame.getForm()), decay, before[0]}, addScaled),
                 t.map({read(i, column + 1, one), decay, before[1]}, addScaled)};
  });
  writeMeans(t, frame, sums[0], sums[1]);
}

} // namespace modelc
