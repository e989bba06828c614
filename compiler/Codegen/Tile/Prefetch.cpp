// A loop that reads tiles into shared memory and then multiplies them would wait for each load. So
// the reads move one iteration ahead:
//
//                                    s = convert(read(0))
//   for i:                           for i:
//     s = convert(read(i))     =>      next = read(i + 1)     // in flight during the dot
//     dot(s)                           dot(s)
//                                      s = convert(next) into s
//
// The last iteration reads its own tile again, which is cheaper than a second copy of the code.
#include "compiler/Codegen/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_PREFETCH
#include "compiler/Codegen/Passes.h.inc"
namespace {

bool canMoveAhead(tile::ConvertOp convert, tile::LoopOp loop) {
  auto read = convert.getSource().getDefiningOp<tile::ReadOp>();
  return read && read->hasOneUse() && read->getParentOp() == loop && !convert.getInto() &&
         llvm::all_of(read->getOperands(), [&](Value operand) {
           return operand == loop.getBody()->getArgument(0) ||
                  operand.getParentBlock() != loop.getBody();
         });
}

void prefetch(tile::LoopOp loop) {
  const Size &count = loop.getCount().getResults()[0];
  bool isWanted = loop.getPrefetch();
  loop.setPrefetch(false);
  Block *body = loop.getBody();
  auto converts = llvm::filter_to_vector(
      body->getOps<tile::ConvertOp>(), [&](tile::ConvertOp op) { return canMoveAhead(op, loop); });
  if (!isWanted || converts.empty() || count.hasIndex() || count == 1 || !isNonNegative(count - 1))
    return;

  OpBuilder builder(loop);
  Location location = loop.getLoc();
  auto createIndex = [&](ValueRange indices, const Shape &domain, const Size &formula) {
    return tile::IndexOp::create(
        builder, location, indices,
        base::IndexMapAttr::get(loop.getContext(), domain, {formula, count}));
  };
  Value index = body->getArgument(0);
  IRMapping clones;
  clones.map(index, createIndex({}, {}, 0).getResult());
  for (tile::ConvertOp convert : converts)
    builder.clone(*convert.getSource().getDefiningOp(), clones);
  SmallVector<Value> initial = loop.getInitial();
  for (tile::ConvertOp convert : converts)
    initial.push_back(builder.clone(*convert, clones)->getResult(0));
  auto ahead =
      tile::LoopOp::create(builder, location, ValueRange(initial).getTypes(), loop.getIndices(),
                           loop.getCount(), loop.getUnroll(), false, initial);
  ahead.getIteration().takeBody(loop.getIteration());

  builder.setInsertionPointToStart(body);
  Value next = createIndex(index, {count}, min(Size::index(0, count) + 1, count - 1));
  Operation *last = next.getDefiningOp(), *yield = body->getTerminator();
  for (tile::ConvertOp convert : converts) {
    Operation *read = convert.getSource().getDefiningOp();
    read->replaceUsesOfWith(index, next);
    read->moveAfter(std::exchange(last, read));
    Value carried = body->addArgument(convert.getType(), location);
    convert.replaceAllUsesWith(carried);
    convert.getIntoMutable().assign(carried);
    convert->moveBefore(yield);
    yield->insertOperands(yield->getNumOperands(), convert.getResult());
  }
  loop.replaceAllUsesWith(ahead.getResults().take_front(loop.getNumResults()));
  loop.erase();
}

class Prefetch : public impl::PrefetchBase<Prefetch> {
  void runOnOperation() override { getOperation().walk(prefetch); }
};

} // namespace
} // namespace modelc
