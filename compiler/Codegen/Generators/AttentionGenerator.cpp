// A thread takes whole queries, and walks the keys a block at a time (online softmax). It carries
// the highest logit so far, and the sums of the weights and of the weighted values relative to it,
// which it scales down whenever a block raises that peak. The lanes read the same keys and
// values at once, so those loads are broadcasts. Where queries are too few to fill the device,
// slices of the workgroup take turns at the blocks, and add up their sums at the end.
#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Codegen/Generators/Generators.h"
#include "compiler/Codegen/Generators/TileGrid.h"
#include "compiler/Target/TileTables.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>

using namespace mlir;

namespace modelc {
namespace {

/// A query of up to this depth is loaded once, ahead of the keys, if it fits beside the sums.
constexpr int64_t kMaxHeldDepth = 128, kWorkingRegisters = 32;
constexpr int64_t kLongDepthUnroll = 8;
/// Sums advance in groups of this many, which is one vector load of the values.
constexpr size_t kWidthGroup = 4;
/// The sums that each thread puts in shared memory at a time.
constexpr int64_t kTradedAtOnce = 12;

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

class AttentionGenerator {
public:
  AttentionGenerator(KernelBuilder &kernel, graph::DispatchOp dispatch)
      : kernel(kernel), dispatch(dispatch), reader(kernel), grid(kernel, dispatch.getAxesAttr()),
        attention(*dispatch.getBody()->getOps<graph::AttentionOp>().begin()),
        product(graph::findOp(dispatch, graph::isContraction)),
        keys(getShape(attention.getLogits()).back()), first(grid.getIndices(0, 0)) {
    if (product && !locateScore(0))
      product = nullptr;
  }

  Size run() {
    reader.setActive(grid.getInside(0, 0));
    holdQuery();
    Values state = {number(-FLT_MAX)};
    state.append(1 + grid.countRows(), number(0));
    int64_t block = kernel.tiling.getUnroll();
    Size rest = mod(keys, block);
    bool isSliced = kernel.tiling.getSlices() > 1;
    state = addBlocks(0, floorDiv(keys, block), block, state);
    if (!rest.isConstant() || isSliced)
      state = addBlocks(keys - rest, rest, 1, state);
    else if (rest != 0)
      state = addBlocks(keys - rest, 1, rest.getConstantTerm(), state);
    store(isSliced ? addUpSlices(state) : state);
    return grid.getWorkgroups();
  }

private:
  ScalarValue scalar(Value value) { return {kernel.ops, value}; }
  ScalarValue number(float value) {
    return scalar(
        arith::ConstantOp::create(kernel.ops, kernel.location, kernel.ops.getF32FloatAttr(value)));
  }

  Indices getLogitIndices(const Size &key) const {
    Indices indices = first;
    indices.back() = key;
    return indices;
  }

  std::optional<Indices> locateScore(const Size &key) {
    DenseSet<Value> seen;
    return locate(product, attention.getLogits(), getLogitIndices(key), seen);
  }

  Indices locateFactor(int64_t operand, const Indices &score, const Size &step) {
    Indices loops = graph::getLoopIndices(product, product.getDpsInitOperand(0), score);
    Axes reduced = graph::getReductionLoops(product);
    place(loops, reduced, delinearize(step, pick(graph::getLoopExtents(product), reduced)));
    return graph::getOperandIndices(product, product.getDpsInputOperand(operand), loops);
  }

  /// The query is the product's operand that no key changes.
  void holdQuery() {
    Size depth = product ? graph::countReductionSteps(product) : 0;
    int64_t room = getFamily(getTarget(dispatch).getFamily()).registers - kernel.tiling.getRows() -
                   kWorkingRegisters;
    if (!product || !depth.isConstant() || depth.getMax() > std::min(room, kMaxHeldDepth))
      return;
    constexpr int kProbe = INT32_MAX;
    Indices score = locateScore(Size::index(kProbe, keys)).value_or(Indices());
    for (int64_t operand : {0, 1})
      if (llvm::none_of(locateFactor(operand, score, 0),
                        [](const Size &index) { return index.usesIndex(kProbe); }))
        for (int64_t step = 0; step < depth.getMax(); ++step)
          held[operand].push_back(
              reader.read(product.getInputs()[operand], locateFactor(operand, score, step)));
  }

  void defineScores(const Indices &block) {
    std::vector<Indices> scores;
    Values sums;
    for (const Size &key : block) {
      scores.push_back(locateScore(key).value_or(Indices()));
      sums.push_back(reader.read(product.getOutputs()[0], scores.back()));
    }
    bool isHeld = !held[0].empty() || !held[1].empty();
    Size depth = graph::countReductionSteps(product);
    sums = kernel.loop(depth, isHeld ? depth.getMax() : kLongDepthUnroll, sums,
                       [&](const Size &step, Values partial) {
                         for (auto [score, sum] : llvm::zip(scores, partial)) {
                           Value lhs = readFactor(0, score, step), rhs = readFactor(1, score, step);
                           sum = math::FmaOp::create(kernel.ops, kernel.location, lhs, rhs, sum);
                         }
                         return partial;
                       });
    for (auto [score, sum] : llvm::zip(scores, sums))
      reader.define(product.getResult(0), score, sum);
  }

  Value readFactor(int64_t operand, const Indices &score, const Size &step) {
    if (!held[operand].empty())
      return held[operand][step.getConstantTerm()];
    return reader.read(product.getInputs()[operand], locateFactor(operand, score, step));
  }

  Values addBlocks(const Size &start, const Size &count, int64_t length, const Values &state) {
    int64_t slices = kernel.tiling.getSlices();
    Size turns = slices == 1 ? count : ceilDiv(max(count - kernel.getSlice(), 0), slices);
    return kernel.loop(turns, 1, state, [&](const Size &turn, const Values &before) {
      Size number = slices == 1 ? turn : kernel.rename(turn * slices + kernel.getSlice(), count);
      Indices block;
      for (int64_t i = 0; i < length; ++i) {
        Size key = start + number * length + i;
        block.push_back(start.isConstant() ? key : kernel.rename(key, keys));
      }
      return addBlock(block, before);
    });
  }

  /// The state is the peak, the sum of the weights, and then the sums of the weighted values.
  Values addBlock(const Indices &block, const Values &before) {
    if (product)
      defineScores(block);
    // A NaN does not become the peak, but its weight spoils the sums, as it should.
    SmallVector<ScalarValue> weights;
    ScalarValue peak = scalar(before[0]);
    for (const Size &key : block) {
      weights.push_back(scalar(reader.read(attention.getLogits(), getLogitIndices(key))));
      peak = select(weights.back() > peak, weights.back(), peak);
    }
    ScalarValue decay = (scalar(before[0]) - peak).apply<math::ExpOp>();
    ScalarValue total = scalar(before[1]) * decay;
    for (ScalarValue &weight : weights) {
      weight = (weight - peak).apply<math::ExpOp>();
      total = total + weight;
    }

    Values after = {peak, total};
    for (size_t group = 0; group < grid.countRows(); group += kWidthGroup) {
      size_t end = std::min(group + kWidthGroup, grid.countRows());
      for (size_t row = group; row < end; ++row)
        after.push_back(scalar(before[2 + row]) * decay);
      for (auto [key, weight] : llvm::zip(block, weights))
        for (size_t row = group; row < end; ++row) {
          Indices indices = grid.getIndices(row, 0);
          indices[indices.size() - 2] = key;
          ScalarValue value = scalar(reader.read(attention.getValues(), indices));
          after[2 + row] = weight.apply<math::FmaOp>(value, scalar(after[2 + row]));
        }
    }
    return after;
  }

  /// Gives the whole state in every slice.
  Values addUpSlices(const Values &state) {
    int64_t threads = kernel.tiling.getWorkgroup(), lanes = kernel.tiling.getLanes();
    Value shared = kernel.createShared(threads * kTradedAtOnce, kernel.ops.getF32Type());
    auto trade = [&](ArrayRef<Value> own, auto combine) {
      for (auto [place, value] : llvm::enumerate(own))
        kernel.storeShared(value, shared,
                           kernel.getThread() + threads * static_cast<int64_t>(place));
      kernel.barrier();
      Values all;
      for (int64_t start = 0; start < threads * std::ssize(own); start += threads) {
        all.push_back(kernel.loadShared(shared, start + kernel.getLane()));
        for (int64_t other = lanes; other < threads; other += lanes)
          all.back() = combine(scalar(all.back()),
                               scalar(kernel.loadShared(shared, start + other + kernel.getLane())));
      }
      kernel.barrier();
      return all;
    };
    Values whole =
        trade(state[0], [](ScalarValue a, ScalarValue b) { return select(a > b, a, b); });
    ScalarValue decay = (scalar(state[0]) - scalar(whole[0])).apply<math::ExpOp>();
    Values scaled;
    for (Value sum : llvm::drop_begin(state))
      scaled.push_back(scalar(sum) * decay);
    for (size_t start = 0; start < scaled.size(); start += kTradedAtOnce)
      llvm::append_range(whole, trade(ArrayRef(scaled).drop_front(start).take_front(kTradedAtOnce),
                                      std::plus<ScalarValue>()));
    return whole;
  }

  void store(const Values &state) {
    // The peak's own weight is 1, so any other total is zero or NaN. With no key the sum is empty.
    ScalarValue total = scalar(state[1]), inverse = 1 / total, bits = total.bitcast();
    Value isDefined = attention.getGuarded() ? Value((bits > 0) & (bits < 0x7F800000))
                                             : kernel.emitCondition({keys - 1});
    Values results;
    for (size_t row = 0; row < grid.countRows(); ++row) {
      ScalarValue mean = scalar(state[2 + row]) * inverse;
      reader.define(attention, grid.getIndices(row, 0),
                    isDefined ? select(scalar(isDefined), mean, number(0)) : mean);
      results.push_back(reader.read(dispatch.getYielded(), grid.getIndices(row, 0)));
    }
    // The tile's rows divide the width, so they are inside or outside together.
    Condition inside = grid.getInside(0, 0);
    inside.push_back(-kernel.getSlice());
    kernel.guard(inside, [&] {
      for (auto [row, result] : llvm::enumerate(results))
        kernel.store(result, getStoredOffset(dispatch, grid.getIndices(row, 0)));
    });
  }

  KernelBuilder &kernel;
  graph::DispatchOp dispatch;
  TensorReader reader;
  /// Its columns are the queries, and its rows run along the width.
  TileGrid grid;
  graph::AttentionOp attention;
  /// Of the scores. Null where they are stored.
  linalg::GenericOp product;
  Size keys;
  /// The thread's first element.
  Indices first;
  std::array<Values, 2> held;
};

} // namespace

Size generateAttention(KernelBuilder &kernel, graph::DispatchOp dispatch) {
  return AttentionGenerator(kernel, dispatch).run();
}

} // namespace modelc
