// On a target with integer dot products, a product of 8-bit activations and 8-bit weights takes
// four steps at a time. With codes a and b, and zero points p and q that no step changes,
//
//   sum (a - p)(b - q)  =  sum ab  -  p sum b  -  q (sum a - steps p)
//
// Unsigned codes and their zero points first lose 128, so all bytes are signed. `sum b` is computed
// here. `sum a` takes a second, narrow product, which symmetric weights (q = 0) do without. A pad
// stands for a real zero, so its code is p. Scales, if any, are applied to the result.
//
// Weak point: a product whose pads need a zero point from run time is left as it is.
#include "compiler/Analysis/Constants.h"
#include "compiler/Analysis/Quantized.h"
#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/WeightPasses.h"
#include "compiler/Weights/Evaluator.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_FORMINTEGERPRODUCTS
#include "compiler/Transforms/Passes.h.inc"
namespace {

constexpr int64_t kBytesInWord = 4;
/// Up to here no sum overflows. Integer products are meant to wrap around, but real ones are not.
constexpr int64_t kMaxRealSteps = 1 << 15;

/// A tensor, and where the product's loops read it.
struct Parameter {
  Value tensor;
  Indices indices;
};

/// An operand of the product: views of a `graph.dequantize`.
struct Factor {
  OpOperand *operand = nullptr;
  /// From the product back to `source`.
  SmallVector<graph::ViewInterface> views;
  graph::DequantizeOp source;
  Parameter zero, scale;

  int64_t getBias() { return source.getIsSigned() ? 0 : 128; }
  std::optional<int64_t> getUniformZero() {
    auto value = dyn_cast_or_null<IntegerAttr>(getUniformValue(source.getZero()));
    return value ? std::optional(value.getInt()) : std::nullopt;
  }
};

class Former {
public:
  Former(linalg::GenericOp product, WeightStore &store)
      : product(product), store(store), builder(product), location(product.getLoc()),
        word(builder.getI32Type()), extents(graph::getLoopExtents(product)),
        reduced(graph::getReductionLoops(product)), result(product.getDpsInitOperand(0)) {}

  void run(const ConstantAnalysis &constants) {
    TypedAttr start = getUniformValue(result->get());
    if (!start || start != builder.getZeroAttr(start.getType()) ||
        !match(product.getDpsInputOperand(0), data) ||
        !match(product.getDpsInputOperand(1), weights))
      return;
    if (constants.isCompact(data.operand->get()))
      std::swap(data, weights);
    if (!constants.isCompact(weights.operand->get()) || !chooseLoop() ||
        (data.scale.tensor && countSteps() > kMaxRealSteps))
      return;
    product.getResult(0).replaceAllUsesWith(multiply());
  }

private:
  int64_t countSteps() const { return countElements(pick(extents, reduced)).getMax(); }

  std::optional<unsigned> findAxis(OpOperand *operand, int64_t loop) {
    return product.getMatchingIndexingMap(operand).getResultPosition(
        builder.getAffineDimExpr(loop));
  }

  /// False if the parameter changes from step to step, or may be read under a pad.
  bool trace(Value tensor, Indices indices, bool isPadded, Parameter &parameter) const {
    for (auto view = tensor.getDefiningOp<graph::ViewInterface>(); view && !view.getPadValue();
         view = tensor.getDefiningOp<graph::ViewInterface>()) {
      indices = view.mapIndices(indices);
      tensor = view.getSource();
    }
    if (getUniformValue(tensor))
      std::ranges::fill(indices, Size(0));
    parameter = {tensor, indices};
    return llvm::none_of(indices, [&](const Size &index) {
      return isPadded ? index.hasIndex() : llvm::any_of(reduced, [&](int64_t loop) {
        return index.usesIndex(static_cast<int>(loop));
      });
    });
  }

  bool match(OpOperand *operand, Factor &factor) {
    factor.operand = operand;
    Value value = operand->get();
    Indices indices = graph::getOperandIndices(product, operand, indicesOf(extents));
    bool isPadded = false;
    while (auto view = value.getDefiningOp<graph::ViewInterface>()) {
      TypedAttr pad = view.getPadValue();
      if ((pad && pad != builder.getZeroAttr(pad.getType())) ||
          graph::getNesting(indices) > graph::kMaxNesting)
        return false;
      isPadded = isPadded || pad;
      factor.views.push_back(view);
      indices = view.mapIndices(indices);
      value = view.getSource();
    }
    factor.source = value.getDefiningOp<graph::DequantizeOp>();
    if (!factor.source || factor.source.getBits() != 8 ||
        getElementType(factor.source.getZero()) != word || (isPadded && !factor.getUniformZero()))
      return false;
    Value scale = factor.source.getScale();
    return llvm::all_of(reduced, [&](int64_t l) { return findAxis(operand, l).has_value(); }) &&
           trace(factor.source.getZero(), indices, isPadded, factor.zero) &&
           (!scale || trace(scale, indices, isPadded, factor.scale));
  }

  /// The longest loop that is made of whole words.
  bool chooseLoop() {
    for (int64_t loop : reduced)
      if (extents[loop].isConstant() && isMultipleOf(extents[loop], kBytesInWord) &&
          (packedLoop < 0 || extents[loop].getMax() >= extents[packedLoop].getMax()))
        packedLoop = loop;
    return packedLoop >= 0;
  }

  Value viewCodes(Factor &factor) {
    Value codes = factor.source.getCodes();
    for (graph::ViewInterface view : llvm::reverse(factor.views)) {
      Operation *copy = builder.clone(*view);
      copy->setOperand(0, codes);
      codes = copy->getResult(0);
      codes.setType(getTensorType(getShape(codes), word));
      if (view.getPadValue())
        cast<graph::ViewOp>(copy).setPadAttr(
            builder.getIntegerAttr(word, factor.getUniformZero().value_or(0)));
    }
    return codes;
  }

  Value packWords(Factor &factor, Value codes) {
    unsigned axis = findAxis(factor.operand, packedLoop).value_or(0);
    Shape shape = getShape(codes);
    shape[axis] = floorDiv(shape[axis], kBytesInWord);
    SmallVector<Value> bytes;
    for (int64_t byte = 0; byte < kBytesInWord; ++byte) {
      Indices indices = indicesOf(shape);
      indices[axis] = indices[axis] * kBytesInWord + byte;
      bytes.push_back(builder.createOrFold<graph::ViewOp>(location, codes, shape, indices));
    }
    return graph::createElementwise(
        builder, location, shape, word, bytes, [&](OpBuilder &nested, ValueRange v) -> Value {
          ScalarValue packed(
              nested, graph::PackBytesOp::create(nested, location, word, v[0], v[1], v[2], v[3]));
          return factor.getBias() == 0 ? packed : packed ^ 0x80808080;
        });
  }

  Value createSplat(const Shape &shape, int32_t value) {
    return graph::SplatOp::create(builder, location, getTensorType(shape, word),
                                  builder.getI32IntegerAttr(value));
  }

  Value createDots(Value dataWords, Value weightWords, const Shape &shape) {
    Value start = createSplat(shape, 0);
    SmallVector<AffineMap> maps;
    for (OpOperand *operand : {data.operand, weights.operand, result})
      maps.push_back(product.getMatchingIndexingMap(operand));
    auto body = [&](OpBuilder &nested, Location, ValueRange values) {
      Value dot = graph::DotOp::create(nested, location, word, values[0], values[1]);
      Value sum = arith::AddIOp::create(nested, location, values[2], dot);
      linalg::YieldOp::create(nested, location, sum);
    };
    return linalg::GenericOp::create(builder, location, start.getType(),
                                     ValueRange{dataWords, weightWords}, start, maps,
                                     product.getIteratorTypesArray(), body)
        .getResult(0);
  }

  /// `sum a`, as a product with a single column of ones.
  Parameter sumData(Value words) {
    Shape narrow = extents;
    narrow[packedLoop] = floorDiv(narrow[packedLoop], kBytesInWord);
    Indices loops = indicesOf(extents);
    for (int64_t loop : allAxes(extents.size()))
      if (!findAxis(data.operand, loop)) {
        narrow[loop] = 1;
        loops[loop] = 0;
      }
    auto shapeOf = [&](OpOperand *operand) {
      Shape shape = graph::getOperandIndices(product, operand, narrow);
      std::ranges::replace(shape, Size(0), Size(1));
      return shape;
    };
    Value ones = createSplat(shapeOf(weights.operand), 0x01010101);
    return {createDots(words, ones, shapeOf(result)),
            graph::getOperandIndices(product, result, loops)};
  }

  /// `sum b`, as a new weight.
  Parameter sumWeights(Value codes) {
    Axes summed, order = allAxes(getShape(codes).size());
    for (int64_t loop : reduced)
      summed.push_back(findAxis(weights.operand, loop).value_or(0));
    std::erase_if(order, [&](int64_t axis) { return llvm::is_contained(summed, axis); });
    Axes kept = order;
    llvm::append_range(order, summed);

    std::vector<uint32_t> sums;
    int64_t steps = countSteps(), bias = weights.getBias(), left = 0;
    visitElements(graph::createTranspose(builder, location, codes, order), store,
                  [&](const Column &block) {
                    for (int64_t code : block) {
                      if (left-- == 0) {
                        sums.push_back(0);
                        left = steps - 1;
                      }
                      sums.back() += static_cast<uint32_t>(code - bias);
                    }
                  });
    Value weight = graph::WeightOp::create(
        builder, location, getTensorType(pick(getShape(codes), kept), word), store.add(sums));
    return {weight,
            pick(graph::getOperandIndices(product, weights.operand, indicesOf(extents)), kept)};
  }

  Value spread(const Parameter &parameter) {
    Shape shape = getShape(result->get());
    Indices loops = graph::getLoopIndices(product, result, indicesOf(shape)), indices;
    for (const Size &index : parameter.indices)
      indices.push_back(index.substituteIndices(loops));
    return builder.createOrFold<graph::ViewOp>(location, parameter.tensor, shape, indices);
  }

  /// Subtracts `zero * (sums - steps * other)`. Each zero point first loses its factor's bias.
  Value correct(Value dots, Factor &factor, const Parameter &sums, Factor *other = nullptr) {
    SmallVector<Value> inputs = {dots, spread(factor.zero), spread(sums)};
    if (other)
      inputs.push_back(spread(other->zero));
    return graph::createElementwise(
        builder, location, getShape(dots), word, inputs,
        [&](OpBuilder &nested, ValueRange values) -> Value {
          auto getZero = [&](Factor &of, Value zero) {
            return ScalarValue(nested, zero) - static_cast<double>(of.getBias());
          };
          ScalarValue total(nested, values[2]);
          if (other)
            total = total - getZero(*other, values[3]) * static_cast<double>(countSteps());
          ScalarValue excess = getZero(factor, values[1]) * total;
          return ScalarValue(nested, values[0]) - excess;
        });
  }

  Value multiply() {
    Value weightCodes = viewCodes(weights), dataWords = packWords(data, viewCodes(data));
    std::optional<Parameter> dataSums;
    if (weights.getUniformZero() != weights.getBias())
      dataSums = sumData(dataWords);
    Value sums = createDots(dataWords, packWords(weights, weightCodes), getShape(result->get()));
    if (data.getUniformZero() != data.getBias())
      sums = correct(sums, data, sumWeights(weightCodes));
    if (dataSums)
      sums = correct(sums, weights, *dataSums, &data);
    if (!data.scale.tensor)
      return sums;
    return graph::createElementwise(
        builder, location, getShape(sums), builder.getF32Type(),
        {sums, spread(data.scale), spread(weights.scale)},
        [&](OpBuilder &nested, ValueRange values) -> Value {
          ScalarValue scale = ScalarValue(nested, values[1]) * ScalarValue(nested, values[2]);
          return ScalarValue(nested, values[0]).convert<arith::SIToFPOp>(scale.getType()) * scale;
        });
  }

  linalg::GenericOp product;
  WeightStore &store;
  OpBuilder builder;
  Location location;
  Type word;
  Shape extents;
  Axes reduced;
  OpOperand *result;
  Factor data, weights;
  int64_t packedLoop = -1;
};

class FormIntegerProducts : public impl::FormIntegerProductsBase<FormIntegerProducts> {
public:
  explicit FormIntegerProducts(WeightStore *store = nullptr) : store(store) {}

private:
  void runOnOperation() override {
    base::TargetAttr target = getTarget(getOperation());
    // A CPU's driver offers dot products too, but takes the words apart again.
    if (!store || !target.getByteDot() || target.has(Quirk::Simd))
      return;
    ConstantAnalysis constants;
    for (Operation *op : graph::getOpsInOrder(getOperation())) {
      constants.add(op);
      if (graph::isContraction(op))
        Former(cast<linalg::GenericOp>(op), *store).run(constants);
    }
    eraseDeadOps(getOperation());
  }

  WeightStore *store;
};

} // namespace

std::unique_ptr<Pass> createFormIntegerProducts(WeightStore *store) {
  return std::make_unique<FormIntegerProducts>(store);
}

} // namespace modelc
