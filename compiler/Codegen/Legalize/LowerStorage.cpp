// Afterwards every buffer holds f32 or i32, or f16 where the target can load and store that. No
// load has `lanes`, and a load has a mask only together with `zeros`. Narrow elements that share a
// word are stored as one vector, which ChooseTypes has made sure of. Only a scatter's f16 come one
// by one, and replace half of a word atomically.
//
// A `lanes` load becomes one load for each lane, at addresses that are equal in all lanes, and
// selects on the lane id. That looks eight times the work, but a CPU driver knows the lane ids as
// constants and folds it all into one vector load. It would run the plain load as a gather.
#include "compiler/Arithmetic/MathFormulas.h"
#include "compiler/Codegen/Legalize/AccessGroups.h"
#include "compiler/Codegen/Legalize/AlignedIndex.h"
#include "compiler/Codegen/Legalize/AtomicStores.h"
#include "compiler/Codegen/Passes.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_LOWERSTORAGE
#include "compiler/Codegen/Passes.h.inc"
namespace {

/// Whether an f32 has come from an f16, so that it needs no rounding to become one again.
bool isWidenedHalf(Value value) {
  if (auto choice = value.getDefiningOp<arith::SelectOp>())
    return isWidenedHalf(choice.getTrueValue()) && isWidenedHalf(choice.getFalseValue());
  if (auto element = value.getDefiningOp<vector::ExtractOp>())
    return isWidenedHalf(element.getVector());
  if (auto vector = value.getDefiningOp<vector::FromElementsOp>())
    return llvm::all_of(vector.getElements(), isWidenedHalf);
  return isa_and_present<arith::ExtFOp, kernel::UnpackHalvesOp>(value.getDefiningOp()) ||
         matchPattern(value, m_AnyZeroFloat());
}

/// The value whose low byte is the same, before its sign was extended.
Value skipSignExtension(Value value) {
  auto down = value.getDefiningOp<arith::ShRSIOp>();
  auto up = down ? down.getLhs().getDefiningOp<arith::ShLIOp>() : nullptr;
  return up && getConstantIntValue(up.getRhs()) == 24 && getConstantIntValue(down.getRhs()) == 24
             ? up.getLhs()
             : value;
}

class Lowering {
public:
  explicit Lowering(kernel::FuncOp function)
      : function(function), builder(function.getContext()),
        keepsHalves(getTarget(function).hasHalfAccesses()) {}

  void run() {
    function.walk([&](Operation *op) {
      builder.setInsertionPoint(op);
      if (auto load = dyn_cast<kernel::LoadOp>(op)) {
        load.replaceAllUsesWith(lower(load));
        load.erase();
      } else if (auto store = dyn_cast<kernel::StoreOp>(op)) {
        lower(store);
      } else if (auto stage = dyn_cast<kernel::StageOp>(op)) {
        if (stage.getBuffer().getType().getElement().isF16())
          for (OpOperand &value : stage.getValuesMutable())
            value.set(roundToHalf(value.get()));
      } else if (auto round = dyn_cast<arith::TruncFOp>(op);
                 round && round.getType().isF16() && keepsHalves && isWidenedHalf(round.getIn())) {
        round.replaceAllUsesWith(undoWidening(round.getIn()));
        round.erase();
      } else if (auto pack = dyn_cast<graph::PackBytesOp>(op)) {
        pack.replaceAllUsesWith(packBytes(pack.getOperands()));
        pack.erase();
      }
    });
    for (BlockArgument buffer : function.getBuffers()) {
      Type element = cast<kernel::BufferType>(buffer.getType()).getElement();
      if (!isa<FloatType>(element) || (element.isF16() && !keepsHalves))
        buffer.setType(kernel::BufferType::get(builder.getContext(), builder.getI32Type()));
    }
  }

private:
  Value roundToHalf(Value value) {
    return isWidenedHalf(value) ? value : formulas::roundToHalf({builder, value});
  }

  /// The f16 behind a value that `isWidenedHalf`.
  Value undoWidening(Value value) {
    Location location = value.getLoc();
    if (auto choice = value.getDefiningOp<arith::SelectOp>()) {
      Value chosen = undoWidening(choice.getTrueValue()),
            other = undoWidening(choice.getFalseValue());
      return arith::SelectOp::create(builder, location, choice.getCondition(), chosen, other);
    }
    auto element = value.getDefiningOp<vector::ExtractOp>();
    auto widened = (element ? element.getVector() : value).getDefiningOp<arith::ExtFOp>();
    if (!widened || !getElementTypeOrSelf(widened.getIn()).isF16())
      return arith::TruncFOp::create(builder, location, builder.getF16Type(), value);
    if (!element)
      return widened.getIn();
    return vector::ExtractOp::create(builder, location, widened.getIn(),
                                     element.getStaticPosition());
  }

  Value loadWord(kernel::LoadOp load, Type type, ScalarValue index, int64_t offset) {
    Location location = load.getLoc();
    if (!load.getMask() || load.getZeros())
      return kernel::LoadOp::create(builder, location, type, load.getBuffer(), index, offset,
                                    load.getMask(), load.getZeros(), load.getAlignment(), false);
    ScalarValue mask(builder, load.getMask());
    Value safe = select(mask, index + static_cast<double>(offset), index.constant(0));
    Value value = kernel::LoadOp::create(builder, location, type, load.getBuffer(), safe, 0,
                                         Value(), Value(), load.getAlignment(), false);
    Value zero = arith::ConstantOp::create(builder, location, builder.getZeroAttr(type));
    return arith::SelectOp::create(builder, location, mask, value, zero);
  }

  /// Made at the top of the kernel: inside a loop, the driver would not see them as constants.
  ArrayRef<Value> getLaneTests() {
    if (laneTests.empty()) {
      auto top = OpBuilder::atBlockBegin(function.getBody());
      laneId = kernel::LaneIdOp::create(top, function.getLoc());
      ScalarValue lane(top, laneId);
      for (uint64_t i = 0; i < function.getSubgroup(); ++i)
        laneTests.push_back(lane == static_cast<double>(i));
    }
    return laneTests;
  }

  Value loadWords(kernel::LoadOp load, Type type) {
    ScalarValue index(builder, load.getIndex());
    auto offset = static_cast<int64_t>(load.getOffset());
    Value value = loadWord(load, type, index, offset);
    if (load.getLanes())
      for (Value isLane : getLaneTests().drop_front())
        value = arith::SelectOp::create(builder, load.getLoc(), isLane,
                                        loadWord(load, type, index, ++offset), value);
    return value;
  }

  SmallVector<Value> getElements(Value vector) {
    return llvm::map_to_vector(
        llvm::seq(cast<VectorType>(vector.getType()).getNumElements()), [&](int64_t i) -> Value {
          return vector::ExtractOp::create(builder, vector.getLoc(), vector, i);
        });
  }

  Value createVector(ValueRange elements) {
    auto type = VectorType::get(static_cast<int64_t>(elements.size()), elements[0].getType());
    return vector::FromElementsOp::create(builder, elements[0].getLoc(), type, elements);
  }

  /// The word that holds an f16, and the element's index.
  std::pair<Value, ScalarValue> loadWordOfHalf(kernel::LoadOp load) {
    Type word = builder.getI32Type();
    ScalarValue first = ScalarValue(builder, load.getIndex()) +
                        static_cast<double>(static_cast<int64_t>(load.getOffset()));
    ScalarValue even = first >> 1;
    Value value = loadWord(load, word, even, 0);
    if (!load.getLanes())
      return {value, first};
    ScalarValue odd = (first + 1) >> 1;
    for (auto [lane, isLane] : llvm::drop_begin(llvm::enumerate(getLaneTests()))) {
      Value own = loadWord(load, word, lane % 2 == 0 ? even : odd, static_cast<int64_t>(lane / 2));
      value = arith::SelectOp::create(builder, load.getLoc(), isLane, own, value);
    }
    return {value, first + ScalarValue(builder, laneId)};
  }

  Value loadHalves(kernel::LoadOp load) {
    Location location = load.getLoc();
    auto vector = dyn_cast<VectorType>(load.getType());
    if (keepsHalves) {
      Type half = builder.getF16Type();
      return arith::ExtFOp::create(builder, location, load.getType(),
                                   loadWords(load, vector ? vector.clone(half) : half));
    }
    if (!vector) {
      auto [word, element] = loadWordOfHalf(load);
      Value low = ScalarValue(builder, word) >> ((element & 1) << 4);
      return kernel::UnpackHalvesOp::create(builder, location, low).getLow();
    }
    Value pair = loadWord(load, VectorType::get(2, builder.getI32Type()),
                          divideIndex(builder, load.getIndex(), 1),
                          static_cast<int64_t>(load.getOffset()) / 2);
    SmallVector<Value> values;
    for (Value word : getElements(pair))
      llvm::append_range(values,
                         kernel::UnpackHalvesOp::create(builder, location, word).getResults());
    return createVector(values);
  }

  Value loadFourBytes(kernel::LoadOp load) {
    ScalarValue word(builder,
                     loadWord(load, builder.getI32Type(), divideIndex(builder, load.getIndex(), 2),
                              static_cast<int64_t>(load.getOffset()) / 4));
    Value bytes = createVector({word & 0xFF, (word >> 8) & 0xFF, (word >> 16) & 0xFF, word >> 24});
    wordsOfBytes[bytes] = word;
    return bytes;
  }

  /// Bytes that were loaded as one word give that word again, also where a pad may replace them.
  Value packBytes(ValueRange values) {
    auto bytes = llvm::map_to_vector(values, skipSignExtension);
    auto extract = bytes[0].getDefiningOp<vector::ExtractOp>();
    auto choice = bytes[0].getDefiningOp<arith::SelectOp>();
    SmallVector<Value> ifTrue, ifFalse;
    bool isWord = extract && wordsOfBytes.contains(extract.getVector());
    for (auto [position, byte] : llvm::enumerate(bytes)) {
      auto part = byte.getDefiningOp<vector::ExtractOp>();
      isWord = isWord && part && part.getVector() == extract.getVector() &&
               part.getStaticPosition()[0] == static_cast<int64_t>(position);
      if (auto own = byte.getDefiningOp<arith::SelectOp>();
          choice && own && own.getCondition() == choice.getCondition()) {
        ifTrue.push_back(own.getTrueValue());
        ifFalse.push_back(own.getFalseValue());
      }
    }
    if (isWord)
      return wordsOfBytes[extract.getVector()];
    if (ifTrue.size() == bytes.size()) {
      Value chosen = packBytes(ifTrue), other = packBytes(ifFalse);
      return arith::SelectOp::create(builder, choice.getLoc(), choice.getCondition(), chosen,
                                     other);
    }
    ScalarValue word(builder, bytes.back());
    for (Value byte : llvm::reverse(ArrayRef(bytes).drop_back())) {
      ScalarValue shifted = word << 8;
      word = shifted | (ScalarValue(builder, byte) & 0xFF);
    }
    return word;
  }

  /// Another thread may be storing the word's other half.
  void storeHalfOfWord(kernel::StoreOp store, Value rounded) {
    Location location = store.getLoc();
    ScalarValue element = ScalarValue(builder, store.getIndex()) +
                          static_cast<double>(static_cast<int64_t>(store.getOffset()));
    ScalarValue index = element >> 1, isHigh = (element & 1) == 1;
    ScalarValue both(builder, kernel::PackHalvesOp::create(builder, location, rounded, rounded));
    ScalarValue low = index.constant(0xFFFF), high = index.constant(~0xFFFF);
    ScalarValue kept = select(isHigh, low, high), bits = both & select(isHigh, high, low);
    for (auto [value, kind] :
         {std::pair(kept, kAtomicAndAttribute), std::pair(bits, kAtomicOrAttribute)})
      kernel::StoreOp::create(builder, location, value, store.getBuffer(), index, 0, 1)
          ->setAttr(kind, builder.getUnitAttr());
    store.erase();
  }

  void storeNarrow(kernel::StoreOp store, Type element) {
    Location location = store.getLoc();
    Value value = store.getValue();
    bool isVector = isa<VectorType>(value.getType());
    SmallVector<Value> values = isVector ? getElements(value) : SmallVector<Value>{value};
    if (element.isF16())
      for (Value &each : values)
        each = roundToHalf(each);
    if (element.isF16() && keepsHalves) {
      Value narrow = arith::TruncFOp::create(
          builder, location, isVector ? VectorType::get(kGroupWidth, element) : element,
          isVector ? createVector(values) : values[0]);
      return store.getValueMutable().assign(narrow);
    }
    if (element.isF16() && !isVector)
      return storeHalfOfWord(store, values[0]);
    assert(isVector && "a thread must store whole words");
    auto packHalves = [&](size_t low) -> Value {
      return kernel::PackHalvesOp::create(builder, location, values[low], values[low + 1]);
    };
    int bits = element.isF16() ? 1 : 2;
    store.getValueMutable().assign(element.isF16() ? createVector({packHalves(0), packHalves(2)})
                                                   : packBytes(values));
    store.getIndexMutable().assign(divideIndex(builder, store.getIndex(), bits));
    store.setOffset(static_cast<int64_t>(store.getOffset()) >> bits);
  }

  Value lower(kernel::LoadOp load) {
    Type element = load.getBuffer().getType().getElement();
    if (element.isF16())
      return loadHalves(load);
    if (element.isInteger(8) && isa<VectorType>(load.getType()))
      return loadFourBytes(load);
    unsigned bits = element.getIntOrFloatBitWidth();
    Type word = builder.getI32Type();
    ScalarValue index(builder, load.getIndex());
    auto offset = static_cast<int64_t>(load.getOffset());
    if (bits == 32)
      return loadWords(load, load.getType());
    if (bits == 1)
      return !(ScalarValue(builder, loadWords(load, word)) == 0);
    if (bits == 64) {
      auto loadHalf = [&](int64_t half) {
        return ScalarValue(builder, loadWord(load, word, index * 2, offset * 2 + half))
            .convert<arith::ExtUIOp>(builder.getI64Type());
      };
      ScalarValue low = loadHalf(0), whole = low | (loadHalf(1) << 32);
      return load.getType().isF64() ? whole.convert<arith::BitcastOp>(load.getType()) : whole;
    }
    ScalarValue byte = (index + static_cast<double>(offset)) * (bits == 8 ? 1 : 2);
    ScalarValue packed(builder, loadWord(load, word, byte >> 2, 0));
    return (packed >> ((byte & 3) << 3)) & ((1 << bits) - 1);
  }

  void lower(kernel::StoreOp store) {
    if (Type element = store.getBuffer().getType().getElement(); getLoadedType(element) != element)
      return storeNarrow(store, element);
    ScalarValue value(builder, store.getValue());
    Type word = builder.getI32Type();
    if (value.getType().isInteger(1))
      store.getValueMutable().assign(value.convert<arith::ExtUIOp>(word));
    if (value.getType().isF64())
      value = value.convert<arith::BitcastOp>(builder.getI64Type());
    if (!value.getType().isInteger(64))
      return;
    Value index = ScalarValue(builder, store.getIndex()) * 2;
    for (int64_t half : {0, 1}) {
      Value part = (half == 0 ? value : value >> 32).convert<arith::TruncIOp>(word);
      kernel::StoreOp::create(builder, store.getLoc(), part, store.getBuffer(), index,
                              store.getOffset() * 2 + half, 1);
    }
    store.erase();
  }

  kernel::FuncOp function;
  OpBuilder builder;
  bool keepsHalves;
  Value laneId;
  SmallVector<Value> laneTests;
  DenseMap<Value, Value> wordsOfBytes;
};

class LowerStorage : public impl::LowerStorageBase<LowerStorage> {
  void runOnOperation() override { Lowering(getOperation()).run(); }
};

} // namespace
} // namespace modelc
