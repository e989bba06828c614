// A gather may touch any row of its table, so a table above the binding limit cannot be reached
// through a window. It becomes one gather from each part of the table, and a choice among them.
#include "compiler/Transforms/Passes.h"
#include "dialects/Graph/Generics.h"
#include "dialects/Schedule/Schedule.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_SPLITGATHERS
#include "compiler/Transforms/Passes.h.inc"
namespace {

class Splitter {
public:
  /// `position` is the one that picks the table's first axis.
  Splitter(graph::GatherOp gather, size_t position)
      : gather(gather), position(position), builder(gather), location(gather.getLoc()),
        table(getShape(gather.getInput())), shape(getShape(gather.getType())) {}

  Value split(int64_t rowsInPart) {
    Value rows = resolveRows(), result;
    for (int64_t first = 0; first < table[0].getMax(); first += rowsInPart) {
      Value part = gatherFromPart(first, std::min(rowsInPart, table[0].getMax() - first));
      result = first == 0 ? part : chooseFrom(rows, first, part, result);
    }
    return result;
  }

private:
  Value createGather(Value source, ValueRange positions, const Shape &domain,
                     const Indices &indices, bool checked) {
    return graph::GatherOp::create(
        builder, location, getTensorType(shape, getElementType(source)), source, positions,
        base::IndexMapAttr::get(builder.getContext(), domain, indices), checked);
  }

  /// Gathering from 0, 1, 2... checks the positions and counts negative ones from the end.
  Value resolveRows() {
    Shape line = {table[0]}, domain = shape;
    domain.push_back(table[0]);
    Value numbers = graph::IndexOp::create(
        builder, location, getTensorType(line, builder.getI32Type()),
        base::IndexMapAttr::get(builder.getContext(), line, indicesOf(line)));
    return createGather(numbers, gather.getPositions()[position], domain,
                        {indicesOf(domain).back()}, gather.getChecked());
  }

  Value gatherFromPart(int64_t first, int64_t count) {
    Shape partShape = table;
    partShape[0] = count;
    Indices offset = indicesOf(partShape);
    offset[0] = offset[0] + first;
    Value part = graph::ViewOp::create(builder, location, gather.getInput(), partShape, offset);
    // A row of another part is read as some row of this one, and then not chosen.
    Indices indices = gather.getMap().getResults();
    indices[0] = max(min(indices[0] - first, count - 1), 0);
    SmallVector<Value> positions = gather.getPositions();
    // Each part resolves the rows anew, so that they are never stored.
    positions[position] = resolveRows();
    return createGather(part, positions, gather.getMap().getDomain(), indices,
                        gather.getChecked() && positions.size() > 1);
  }

  Value chooseFrom(Value rows, int64_t first, Value later, Value earlier) {
    return graph::createElementwise(
        builder, location, shape, getElementType(later), {rows, later, earlier},
        [&](OpBuilder &nested, ValueRange values) -> Value {
          Value start = arith::ConstantOp::create(
              nested, location, nested.getI32IntegerAttr(static_cast<int32_t>(first)));
          Value isLater =
              arith::CmpIOp::create(nested, location, arith::CmpIPredicate::sge, values[0], start);
          return arith::SelectOp::create(nested, location, isLater, values[1], values[2]);
        });
  }

  graph::GatherOp gather;
  size_t position;
  OpBuilder builder;
  Location location;
  Shape table, shape;
};

class SplitGathers : public impl::SplitGathersBase<SplitGathers> {
  void runOnOperation() override {
    base::TargetAttr target = getTarget(getOperation());
    int64_t reach = target.getBindingBytes() - schedule::kSliceAlignment;
    for (graph::GatherOp gather : graph::getOpsInOrder<graph::GatherOp>(getOperation())) {
      auto type = cast<ShapedType>(gather.getInput().getType());
      if (target.getDeviceAddresses() || getMaxBytes(type) <= reach || !type.hasStaticShape())
        continue;
      const Atom *row = gather.getMap().getResults()[0].asAtom();
      int64_t rows = type.getDimSize(0), most = reach / (getMaxBytes(type) / rows);
      if (!row || row->kind != Atom::Kind::Index || row->id < gather.getType().getRank() ||
          most == 0)
        continue;
      // Equal parts are all large enough for fusion to keep them apart.
      int64_t rowsInPart = llvm::divideCeilSigned(rows, llvm::divideCeilSigned(rows, most));
      gather.replaceAllUsesWith(
          Splitter(gather, row->id - gather.getType().getRank()).split(rowsInPart));
      gather.erase();
    }
  }
};

} // namespace
} // namespace modelc
