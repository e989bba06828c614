#include "compiler/Transforms/Tiling/Fields.h"

#include "compiler/Arithmetic/Scalar.h"

using namespace mlir;

namespace modelc {

Value joinFields(OpBuilder &builder, ValueRange fields, int64_t bits) {
  auto join = [&](OpBuilder &nested, ValueRange values) -> Value {
    ScalarValue word = ScalarValue(nested, values.back());
    for (Value value : llvm::reverse(values.drop_back())) {
      ScalarValue shifted = word << static_cast<int>(bits);
      word = shifted | (ScalarValue(nested, value) & ((1 << bits) - 1));
    }
    return word;
  };
  Value words = graph::createElementwise(builder, fields[0].getLoc(), getShape(fields[0]),
                                         builder.getI32Type(), fields, join);
  words.getDefiningOp()->setAttr(graph::kPackingAttribute, builder.getI64IntegerAttr(bits));
  return words;
}

Value takeField(OpBuilder &builder, Value words, const Size &field, int64_t bits, bool isSigned) {
  Location location = words.getLoc();
  Shape shape = getShape(words);
  // The field goes to the top of the word, and from there to the bottom.
  Value shifts = graph::IndexOp::create(
      builder, location, words.getType(),
      base::IndexMapAttr::get(builder.getContext(), shape, {(32 / bits - 1 - field) * bits}));
  return graph::createElementwise(
      builder, location, shape, builder.getI32Type(), {words, shifts},
      [&](OpBuilder &nested, ValueRange values) -> Value {
        ScalarValue top = ScalarValue(nested, values[0]) << ScalarValue(nested, values[1]);
        ScalarValue spare = top.constant(static_cast<double>(32 - bits));
        return isSigned ? top.apply<arith::ShRSIOp>(spare) : top >> spare;
      });
}

} // namespace modelc
