// One workgroup takes each list. Every thread keeps the boxes that it is responsible for, and that
// are still standing, in its own column of the scratch. In each round the threads agree on the best
// box, and each closes up its column without those that overlap it. So a round costs as much as
// there are boxes left, and no thread reads what another wrote.
#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Codegen/Emit/Collectives.h"
#include "compiler/Codegen/Routines/Routines.h"

using namespace mlir;

namespace modelc {
namespace {

using X = const ScalarValue &;
using Box = SmallVector<ScalarValue, 4>;

ScalarValue lesser(X a, X b) { return select(a < b, a, b); }
ScalarValue greater(X a, X b) { return select(a > b, a, b); }
ScalarValue getArea(const Box &box) { return (box[2] - box[0]) * (box[3] - box[1]); }

ScalarValue overlaps(const Box &a, const Box &b, X threshold) {
  auto getSharedSide = [&](int axis) {
    ScalarValue high = lesser(a[axis + 2], b[axis + 2]), side = high - greater(a[axis], b[axis]);
    return greater(side, side.constant(0));
  };
  ScalarValue height = getSharedSide(0), shared = height * getSharedSide(1);
  ScalarValue area = getArea(a), both = area + getArea(b) - shared, meets = shared > 0;
  return meets & (shared > threshold * both);
}

class Suppression {
public:
  Suppression(KernelBuilder &kernel, graph::SuppressOp op)
      : kernel(kernel), op(op), reader(kernel), lanes(kernel.team),
        lists(getShape(op.getKeys())[0]), boxes(getShape(op.getKeys())[1]),
        width(getShape(op.getTaken())[1]), list(kernel.getWorkgroupId(lists)) {}

  void run() {
    ScalarValue threshold = scalar(reader.read(op.getThreshold(), {}));
    ScalarValue given = scalar(reader.read(op.getLimit(), {}));
    ScalarValue limit = lesser(given, word(width));
    Values state = sift(
        countOwnBoxes(), [&](const Size &step) { return step * lanes + kernel.getLane(); },
        [&](const Size &, X key) { return key > INT32_MIN; });
    state.push_back(word(0));
    auto goesOn = [&](const Values &now) -> Value {
      ScalarValue found = scalar(now[kBest]) < INT32_MAX;
      return found & (scalar(now[kTaken]) < limit);
    };
    state = kernel.loopWhile(state, goesOn,
                             [&](const Values &now) { return takeBest(now, threshold); });
    fillRest(kernel.bind(state[kTaken], width + 1, /*differsByLane=*/false));
    spreadColumn(state[kLength]);
    failIfCutShort(scalar(state[kTaken]));
  }

private:
  /// The parts of the state: the length of this thread's column, the position of the best box of
  /// all columns or INT32_MAX, and how many have been taken.
  static constexpr size_t kLength = 0, kBest = 1, kTaken = 2;
  /// The kernel's results. The second is the scratch until the end.
  static constexpr unsigned kPositions = 0, kLeft = 1;

  ScalarValue scalar(Value value) { return {kernel.ops, value}; }
  ScalarValue word(const Size &size) { return scalar(kernel.emit(size)); }
  Size getScratch(const Size &step) const { return list * boxes + step * lanes + kernel.getLane(); }

  Size countOwnBoxes() const { return ceilDiv(max(boxes - kernel.getLane(), 0), lanes); }

  Box readBox(const Size &position) {
    Box box;
    for (int64_t edge = 0; edge < 4; ++edge)
      box.push_back(scalar(reader.read(op.getEdges(), {list, position, edge})));
    return box;
  }

  template <typename Op>
  ScalarValue reduce(X value) {
    return scalar(reduceAcross(kernel, {value}, {1, lanes}, Combiner::of<Op>(kernel))[0]);
  }

  /// Makes the column of those of `count` boxes that stay, and finds the best box.
  Values sift(const Size &count, function_ref<Size(const Size &step)> getPosition,
              function_ref<ScalarValue(const Size &position, X key)> stays) {
    auto visit = [&](const Size &step, const Values &before) -> Values {
      Size position = getPosition(step);
      ScalarValue key = scalar(reader.read(op.getKeys(), {list, position}));
      ScalarValue kept = stays(position, key), length = scalar(before[0]);
      // The next box overwrites one that does not stay.
      kernel.store(word(position), kLeft,
                   getScratch(kernel.bind(length, ceilDiv(boxes, lanes), /*differsByLane=*/true)));
      ScalarValue wins = kept & (key > scalar(before[1]));
      return {select(kept, length + 1, length), select(wins, key, scalar(before[1])),
              select(wins, word(position), scalar(before[2]))};
    };
    Values own =
        kernel.loop(count, kernel.unroll, {word(0), word(INT32_MIN), word(INT32_MAX)}, visit);
    // Of equal keys the first wins.
    ScalarValue isTop = scalar(own[1]) == reduce<arith::MaxSIOp>(scalar(own[1]));
    return {own[0], reduce<arith::MinSIOp>(select(isTop, scalar(own[2]), word(INT32_MAX)))};
  }

  Values takeBest(const Values &state, X threshold) {
    // lavapipe runs the body once more with no lane active, and still loads from addresses that are
    // equal in all lanes. By then there may be no best box.
    Size best = kernel.bind(lesser(scalar(state[kBest]), word(max(boxes - 1, 0))), boxes,
                            /*differsByLane=*/false);
    Size taken = kernel.bind(state[kTaken], width, /*differsByLane=*/false);
    kernel.guard({-kernel.getLane()},
                 [&] { kernel.store(state[kBest], kPositions, list * width + taken); });
    Box winner = readBox(best);
    Values next = sift(
        kernel.bind(state[kLength], ceilDiv(boxes, lanes) + 1, /*differsByLane=*/true),
        [&](const Size &step) {
          return kernel.bind(kernel.loadStored(kLeft, getScratch(step)), boxes,
                             /*differsByLane=*/true);
        },
        [&](const Size &position, X) {
          ScalarValue isWinner = word(position) == word(best);
          return !(isWinner | overlaps(winner, readBox(position), threshold));
        });
    next.push_back(scalar(state[kTaken]) + 1);
    return next;
  }

  void fillRest(const Size &taken) {
    Size start = taken + kernel.getLane();
    kernel.loop(ceilDiv(max(width - start, 0), lanes), 1, {},
                [&](const Size &step, const Values &none) {
                  kernel.store(word(-1), kPositions, list * width + start + step * lanes);
                  return none;
                });
  }

  /// Turns the column's positions back into keys, for a later launch to go on from. Going
  /// backwards, it overwrites no position that it has yet to read.
  void spreadColumn(Value length) {
    Size count = countOwnBoxes(), most = ceilDiv(boxes, lanes);
    kernel.loop(count, 1, {length}, [&](const Size &turn, const Values &before) -> Values {
      Size step = kernel.rename(count - 1 - turn, most), position = step * lanes + kernel.getLane();
      ScalarValue left = scalar(before[0]), last = greater(left - 1, word(0));
      Value listed =
          kernel.loadStored(kLeft, getScratch(kernel.bind(last, most, /*differsByLane=*/true)));
      ScalarValue stands = scalar(listed) == word(position);
      stands = stands & (left > 0);
      ScalarValue key = scalar(reader.read(op.getKeys(), {list, position}));
      kernel.store(select(stands, key, word(INT32_MIN)), kLeft, getScratch(step));
      return {select(stands, last, left)};
    });
  }

  /// No bound holds these loops below `kIterationLimit`, after which lavapipe silently ends every
  /// loop. One more loop, whose start the driver cannot foresee, shows whether that has happened.
  void failIfCutShort(X taken) {
    auto goesOn = [&](const Values &now) -> Value { return scalar(now[0]) < 2; };
    Values end =
        kernel.loopWhile({lesser(taken, word(0))}, goesOn,
                         [&](const Values &now) -> Values { return {scalar(now[0]) + 1}; });
    kernel.failIf(goesOn(end), op.getLoc(), "there are too many boxes for this driver's loops");
  }

  KernelBuilder &kernel;
  graph::SuppressOp op;
  TensorReader reader;
  int64_t lanes;
  Size lists, boxes, width, list;
};

} // namespace

void emitSuppression(KernelBuilder &kernel, graph::SuppressOp op) { Suppression(kernel, op).run(); }

} // namespace modelc
