// Writes a kernel in terms of Sizes. Indices stay formulas for as long as possible, and become
// instructions only at a load or a store, outside every loop that they do not depend on.
//
//   Size i = kernel.getWorkgroupId(groups) * lanes + kernel.getLane();
//   kernel.guard({count - 1 - i}, [&] { kernel.store(value, 0, i); });
#pragma once

#include "compiler/Analysis/Texels.h"
#include "compiler/Arithmetic/Scalar.h"
#include "dialects/Kernel/Kernel.h"
#include "dialects/Tile/Tile.h"

#include "mlir/IR/Builders.h"

#include "llvm/Support/SaveAndRestore.h"

#include <map>

namespace modelc {

/// Holds where none of the sizes is negative.
using Condition = std::vector<Size>;
using Values = llvm::SmallVector<mlir::Value>;

/// Signed bytes are `si8` as a storage type, and `i8` in a buffer or a tensor.
inline mlir::Type getSignless(mlir::Type storage) {
  return storage.isSignedInteger() ? mlir::IntegerType::get(storage.getContext(), 8) : storage;
}

class KernelBuilder {
public:
  /// Makes the kernel of `source`, ahead of it, with a buffer for each input and each result.
  explicit KernelBuilder(tile::FuncOp source);

  kernel::FuncOp function;
  mlir::OpBuilder ops;
  mlir::Location location;
  /// As `tile.func` explains them.
  const int64_t workgroup, team, unroll;
  const bool simd;

  Size getWorkgroupId(const Size &count);
  /// Makes the kernel require subgroups of `width` threads, and gives this one's number.
  Size getSubgroupId(int64_t width);
  /// The thread's place in its team.
  Size getLane() const { return mod(thread, team); }
  /// The thread's place in its workgroup.
  const Size &getThread() const { return thread; }

  /// Makes an index of a value that lies in [0, extent).
  Size bind(mlir::Value value, const Size &extent, bool differsByLane);
  /// Hides a formula behind a new index, whose range the caller vouches for.
  Size rename(const Size &size, const Size &extent);
  /// `size`, or the last index where it would be beyond `extent`.
  Size clamp(const Size &size, const Size &extent);
  bool differsByLane(const Size &size) const;

  /// The low 32 bits. Parts that need more, to be divided or compared, are computed in 64.
  mlir::Value emit(const Size &size);
  ScalarValue getScalar(const Size &size) { return {ops, emit(size)}; }
  /// Null if the condition always holds.
  mlir::Value emitCondition(const Condition &condition);

  using LoopBody = llvm::function_ref<Values(const Size &, Values)>;
  /// Runs `body` for each index below `count`, `perIteration` at a time, and passes values along.
  /// `isIndependent` vouches for what `kernel::kIndependentAttribute` says.
  Values loop(const Size &count, int64_t perIteration, Values initial, LoopBody body,
              bool isIndependent = false);
  /// Runs `body` for as long as `goesOn` gives true.
  Values loopWhile(const Values &initial, llvm::function_ref<mlir::Value(const Values &)> goesOn,
                   llvm::function_ref<Values(const Values &)> body);
  void guard(const Condition &condition, llvm::function_ref<void()> body);

  /// Zero where `mask` does not hold. `count` is the input's number of elements.
  mlir::Value load(unsigned input, const Size &inTensor, const Size &count, const Condition &mask);
  void store(mlir::Value value, unsigned result, const Size &inTensor);
  /// Whether the result is so narrow that a thread must store it with `storeFour`.
  bool needsFours(unsigned result) const;
  /// `inTensor` is a multiple of four.
  void storeFour(llvm::ArrayRef<mlir::Value> values, unsigned result, const Size &inTensor);
  /// False unless the input holds texels.
  Texels getTexels(unsigned input) const {
    return Texels(ports && input < ports.size() ? ports[input] : nullptr);
  }
  /// `place` is a row, a column and a channel. Zero where `mask` does not hold.
  mlir::Value loadTexel(unsigned input, const Indices &place, const Condition &mask);
  /// `channels` are those that the result's tensor has.
  void storeTexel(Values channels, unsigned result, const Texels &texels, const Size &row,
                  const Size &column);
  /// For an i32 that other threads may store too.
  void storeIfLarger(mlir::Value value, unsigned result, const Size &inTensor);
  /// A word that this very thread has stored.
  mlir::Value loadStored(unsigned result, const Size &inTensor);
  /// As `load`, for words that the workgroup has stored before a barrier for buffers.
  mlir::Value loadResult(unsigned result, const Size &inTensor, const Size &count,
                         const Condition &mask);
  /// Fails the run where `failed` is true.
  void failIf(mlir::Value failed, mlir::Location node, const std::string &message);

  /// Memory of the workgroup, for `count` elements. Passes give it a place and its barriers.
  mlir::Value createShared(int64_t count, mlir::Type element);
  mlir::Value loadShared(mlir::Value shared, const Size &index, const Condition &mask = {});
  void storeShared(mlir::Value value, mlir::Value shared, const Size &index);
  /// An index as the ops take it: a value, and a constant to add.
  std::pair<mlir::Value, int64_t> emitWithOffset(const Size &index);

  /// Says that lanes other than the first may have indices beyond their tensor. Their loads are
  /// then kept inside memory, and their values mean nothing.
  void allowIdleLanes() { hasIdleLanes = true; }

  /// The values that are remembered in the innermost open block, and in those around it.
  /// If `stops`, index arithmetic is not moved out of the present block while the result lives.
  [[nodiscard]] llvm::SaveAndRestore<size_t> stopHoisting(bool stops) {
    return {leastDepth, stops ? scopes.size() - 1 : leastDepth};
  }

  using MemoKey = std::pair<const void *, std::vector<Size>>;
  mlir::Value recall(const MemoKey &key) const;
  void remember(const MemoKey &key, mlir::Value value);

  /// What a launch must pass besides the tensors.
  const Shape &getSizes() const { return sizes; }
  bool usesZeros() const { return zeros != nullptr; }
  llvm::ArrayRef<mlir::Attribute> getFailures() const { return failures; }

private:
  struct KeyOrder {
    bool operator()(const MemoKey &lhs, const MemoKey &rhs) const;
  };
  struct Scope {
    mlir::Block *block;
    std::map<MemoKey, mlir::Value, KeyOrder> values;
  };
  struct Index {
    mlir::Value value;
    size_t depth;
    bool differsByLane;
  };

  size_t getDepth(const Size &size) const;
  mlir::Value emitAligned(const Size &index);
  mlir::Value emitNew(const Size &size, mlir::OpBuilder &at);
  mlir::Value emitAtom(const Atom &atom, mlir::OpBuilder &at);
  ScalarValue emitWide(const Size &size, mlir::OpBuilder &at);
  mlir::Value emitAt(size_t depth, const MemoKey &key,
                     llvm::function_ref<mlir::Value(mlir::OpBuilder &)> create);
  Size normalize(const Size &slack) const;
  void inBlock(mlir::Block *block, llvm::function_ref<void()> body);
  mlir::Value getZeros();
  Size inWindow(size_t tensor, const Size &offset) const;

  llvm::SmallVector<mlir::Type> storage;
  Shape windows;
  mlir::ArrayAttr ports;
  unsigned inputs;
  llvm::SmallVector<mlir::BlockArgument> results;
  mlir::Value subgroupId, zeros, status, firstFailure;
  std::vector<Scope> scopes;
  std::vector<Index> indices;
  Size thread;
  Shape sizes;
  llvm::SmallVector<mlir::Attribute> failures;
  bool hasIdleLanes = false;
  /// How many of the open loops have a length that is not a constant.
  int unknownLoops = 0;
  size_t leastDepth = 0;
};

} // namespace modelc
