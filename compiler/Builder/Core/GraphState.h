// The Builder's side that touches MLIR. Importers do not include this.
#pragma once

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Weights/WeightStore.h"
#include "dialects/Graph/Generics.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>
#include <set>

namespace modelc {

/// The function under construction.
struct GraphState {
  GraphState(mlir::ModuleOp module, WeightStore &weights);
  /// Ends the function, which returns the outputs.
  void finish();

  mlir::OpBuilder ops;
  mlir::Location location;
  mlir::func::FuncOp function;
  WeightStore &weights;
  std::vector<mlir::Value> outputs;
  std::vector<mlir::DictionaryAttr> inputPorts, outputPorts;
  std::set<Size, SizeOrder> checked;
  /// For each extent that broadcasting has made of others, the least and the greatest of those.
  std::map<Size, std::pair<Size, Size>, SizeOrder> joinedExtents;
  std::vector<std::string> notes;
  /// How many tensors of random numbers have been drawn.
  uint32_t randomDraws = 0;
  /// The uint32 state that makes them differ from run to run. Null until the first draw.
  Tensor runCounter;
  /// The int32 counters of the loops that are now open.
  std::vector<Tensor> tripCounters;
  /// 1 where the branches and loops that are now open run, and else 0.
  Size reached = 1;
  /// The sizes that are read back from the device, and all the sizes that --dim may bound.
  std::set<std::string> symbolNames, boundedNames;
  /// Those that the host computes instead, as `kHostSizesAttribute` has them.
  std::vector<mlir::Attribute> hostSizes;
  std::set<std::string> hostSymbolNames;
  /// If not null, takes the names of the inputs whose values decide sizes.
  std::set<std::string> *decidingInputs = nullptr;
  /// For each value that has been read, its size.
  std::map<std::string, Size> sizesOfValues;
  /// See LooseSizes.h: each symbol that may yet be tied to another of its name, and that other.
  std::map<std::string, std::string> looseSizes;
  /// The input's symbol that changes a rank when it is 1, and whether another graph serves that.
  std::string rankDecider;
  bool servesOneElsewhere = false;
  /// The ranges of --dim that name no size of an input.
  std::map<std::string, Interval> userRanges;
  /// The sizes of inputs that have default ranges: those of first axes, and the others.
  std::set<std::string> firstDefaults, otherDefaults;
  /// Whether a computed length has a default range.
  bool hasDefaultLength = false;
  /// False for the first release's default ranges and layout of states.
  bool isGenerous = true;
  /// Whether the target can compute in float64.
  bool hasFloat64 = false;
  /// See Limits.h.
  int64_t stepsTaken = 0, stepsAllowed = kFreeSteps;
};

/// While it lives, ops are built ahead of any open branch or loop. A constant is built when it is
/// first needed, and must still be there when that branch has ended.
class AtTopLevel {
public:
  explicit AtTopLevel(GraphState &graph);

private:
  mlir::OpBuilder::InsertionGuard restore;
};

struct TensorState {
  Builder *builder = nullptr;
  ElementType type = ElementType::Float32;
  Shape shape;
  /// Every element, or a single one that stands for all, or none if they are unknown.
  std::vector<Scalar> known;
  /// Null until a known tensor is needed on the device.
  mlir::Value value;
  std::optional<std::vector<Tensor>> items;
};

/// Tensors up to this size are folded in the Builder. Larger constants become lazy recipes.
constexpr int64_t kMaxKnownElements = 256;

/// Floats compute in f32, so fp16 intermediates cannot overflow, and float64 in f64 if it can.
/// Narrow integers compute in i32.
mlir::Type getComputeType(const GraphState &graph, ElementType type);

/// Null for a symbolic size.
mlir::TypedAttr toAttribute(const GraphState &graph, ElementType type, const Scalar &scalar);

Tensor wrap(Builder &builder, ElementType type, mlir::Value value);
mlir::Value materialize(const Tensor &tensor);

/// The number of elements, if the shape is static and small enough to fold.
std::optional<int64_t> countIfSmall(const Shape &shape);

/// The value of a symbolic op, where its operands are formulas rather than numbers.
using SymbolicBody = std::function<std::optional<Size>(const std::vector<Size> &)>;

/// Broadcasts the operands and applies `body` to each element, or folds it.
Tensor applyElementwise(ElementType type, const std::vector<Tensor> &operands,
                        graph::ScalarBody body, const SymbolicBody &symbolic = nullptr);

/// Brings an i32 back into the range of a narrower integer type.
Tensor wrapAround(const Tensor &x);

/// A new symbol, named after the node and `name`, which is added to `names`.
Size createSymbol(GraphState &graph, std::set<std::string> &names, const std::string &name,
                  Interval range);

/// A tensor's bits as they are in a file, zero-extended to uint32 or uint64, and back.
Tensor encode(const Tensor &x);
Tensor decode(const Tensor &bits, ElementType type);

} // namespace modelc
