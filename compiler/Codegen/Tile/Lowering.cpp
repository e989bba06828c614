// Runs a tile function as one thread would, with formulas for its indices and scalar values for its
// registers. An unrolled loop runs its body several times, so each copy's indices are simplified
// for themselves.
#include "compiler/Codegen/Tile/Lowering.h"

#include "compiler/Codegen/Emit/Collectives.h"
#include "compiler/Codegen/Emit/Edges.h"
#include "compiler/Codegen/Routines/Routines.h"
#include "compiler/Codegen/Tile/HeldTile.h"
#include "compiler/Target/TilingLimits.h"

#include "mlir/IR/Threading.h"

using namespace mlir;

namespace modelc {
namespace {

/// One register's element of a tensor.
struct Element {
  Indices indices;
  /// Whether it is the element that was asked for, and where not, whether it is zero.
  Condition inside, mask;
};

/// Whether nothing but one dot needs the tile, perhaps after maps of it alone.
bool isOnlyMultiplied(Value tile) {
  Operation *user = tile.hasOneUse() ? *tile.user_begin() : nullptr;
  if (!user || user->getBlock() != tile.getParentBlock())
    return false;
  return isa<tile::DotOp>(user) || (isa<tile::MapOp>(user) && user->getNumOperands() == 1 &&
                                    isOnlyMultiplied(user->getResult(0)));
}

class Lowering {
public:
  explicit Lowering(tile::FuncOp source)
      : source(source), kernel(source), reader(kernel),
        parts{kernel.team, static_cast<int64_t>(source.getParts())} {}

  LoweredKernel run() {
    lowerFrom(source.getBody()->empty() ? nullptr : &source.getBody()->front());
    return {kernel.function, kernel.getSizes(), kernel.usesZeros(),
            kernel.ops.getArrayAttr(kernel.getFailures())};
  }

private:
  /// To the end of the block. The graph's ops are only read from.
  void lowerFrom(Operation *op) {
    for (; op; op = op->getNextNode()) {
      if (auto combine = dyn_cast<tile::CombineOp>(op); combine && combine.getFirst())
        return reduceToFirst(kernel, flatten(combine.getInputs()), parts,
                             getCombiner(*combine.getBody()), [&](const Values &totals) {
                               define(combine.getResults(), totals);
                               isFirstPart = true;
                               lowerFrom(op->getNextNode());
                             });
      TypeSwitch<Operation *>(op)
          .Case<tile::IdOp, tile::PartOp, tile::IndexOp, tile::ExtractOp, tile::ReadOp,
                tile::WriteOp, tile::RoutineOp, tile::ConvertOp, tile::SliceOp, tile::SplatOp,
                tile::MapOp, tile::WhereOp, tile::DotOp, tile::ReduceOp, tile::CombineOp,
                tile::LoopOp>([&](auto each) { lower(each); });
    }
  }

  HeldTile &get(Value value) { return *tiles.at(value); }

  HeldTile &create(Value value) {
    auto type = cast<tile::TileType>(value.getType());
    HeldTile &held = *(tiles[value] = std::make_unique<HeldTile>(HeldTile{type}));
    if (isa<tile::ThreadsAttr>(type.getLayout())) {
      std::unique_ptr<tile::Registers> &known = registers[type];
      if (!known)
        known = std::make_unique<tile::Registers>(type, kernel.getLane());
      held.registers = known.get();
      held.values.resize(known->size());
    }
    return held;
  }

  void define(Value value, std::function<Value(const tile::Place &)> compute) {
    HeldTile &held = create(value);
    held.compute = [&held, compute](size_t number) { return compute((*held.registers)[number]); };
    if (!isOnlyMultiplied(value))
      for (size_t number = 0; number < held.values.size(); ++number)
        held.get(number);
  }

  Values flatten(ValueRange values) {
    Values flat;
    for (Value value : values)
      flat.append(get(value).values);
    return flat;
  }

  /// The inverse of `flatten`, for tiles in registers.
  void define(ValueRange values, ArrayRef<Value> flat) {
    for (Value value : values)
      for (Value &each : create(value).values)
        each = flat.consume_front();
  }

  Indices apply(base::IndexMapAttr map, ValueRange operands, ArrayRef<Size> bound = {}) {
    Indices at;
    for (Value operand : operands)
      at.push_back(indices.at(operand));
    llvm::append_range(at, bound);
    return map.apply(at);
  }

  Value evaluate(Block &formula, ValueRange arguments) {
    IRMapping clones;
    clones.map(formula.getArguments(), arguments);
    for (Operation &op : formula.without_terminator())
      kernel.ops.clone(op, clones);
    return clones.lookup(formula.getTerminator()->getOperand(0));
  }

  Combiner getCombiner(Block &formula) {
    Combiner combiner = {[this, &formula](Value a, Value b) { return evaluate(formula, {a, b}); }};
    if (formula.getOperations().size() == 2)
      combiner.op = formula.front().getName().getTypeID();
    return combiner;
  }

  template <typename Access>
  Element locate(Access access, const Indices &origin, const Shape &shape, tile::TileType type,
                 const tile::Place &place) {
    Element element = {origin, hasTile};
    int64_t vectors[] = {1, cast<tile::ThreadsAttr>(type.getLayout()).getVector()};
    tile::Edge edges[] = {access.getRowEdge(), access.getColumnEdge()};
    for (size_t side : {0, 1}) {
      size_t axis = shape.size() - 2 + side;
      Slot slot =
          keepInside(kernel, origin[axis] + place[side], shape[axis], vectors[side], edges[side]);
      std::erase_if(slot.inside, isNonNegative);
      element.indices[axis] = slot.index;
      llvm::append_range(element.inside, slot.inside);
      if (edges[side] == tile::Edge::Zero)
        llvm::append_range(element.mask, slot.inside);
    }
    return element;
  }

  Size getPart() const { return mod(floorDiv(kernel.getThread(), parts.stride), parts.count); }

  void lower(tile::IdOp op) {
    Size wanted = kernel.getWorkgroupId(source.countWorkgroups()) * source.countTilesInWorkgroup() +
                  floorDiv(kernel.getThread(), parts.stride * parts.count);
    Slot slot = keepInside(kernel, wanted, source.getTiles().getValue());
    indices[op] = slot.index;
    hasTile = slot.inside;
  }

  void lower(tile::PartOp op) { indices[op] = getPart(); }

  void lower(tile::IndexOp op) {
    Indices both = apply(op.getMap(), op.getIndices());
    indices[op] = kernel.rename(both[0], both[1]);
  }

  void lower(tile::ExtractOp op) {
    indices[op] =
        kernel.bind(get(op.getSource()).get(0), op.getExtent().getValue(), /*differsByLane=*/false);
  }

  void lower(tile::ReadOp op) {
    auto locateAt = [this, op, origin = apply(op.getOrigin(), op.getIndices()),
                     shape = getShape(op.getTensor())](const tile::Place &place) mutable {
      return locate(op, origin, shape, op.getType(), place);
    };
    auto view = op.getTensor().getDefiningOp<graph::ViewOp>();
    auto sparse = view ? view.getInput().getDefiningOp<graph::SparseProductOp>() : nullptr;
    if (sparse && !llvm::is_contained(op.getKnown(), sparse.getResult())) {
      HeldTile &held = create(op);
      std::vector<Indices> elements;
      for (size_t number = 0; number < held.values.size(); ++number)
        elements.push_back(view.mapIndices(locateAt((*held.registers)[number]).indices));
      TensorReader own(kernel);
      held.values = emitSparseProduct(kernel, sparse, own, elements,
                                      locateAt((*held.registers)[0]).inside, kernel.unroll);
      return;
    }
    define(op, [this, op, locateAt](const tile::Place &place) mutable -> Value {
      llvm::SmallDenseMap<Value, Value> given;
      for (auto [tensor, tile] : llvm::zip(op.getKnown(), op.getGiven()))
        given[tensor] = get(tile).at(place);
      Element element = locateAt(place);
      reader.setGiven(std::move(given));
      reader.setActive(element.inside);
      ScalarValue value(kernel.ops, reader.read(op.getTensor(), element.indices, element.mask));
      Value holds = kernel.emitCondition(element.mask);
      if (!holds || Value(value).getDefiningOp<kernel::LoadOp>())
        return value;
      return select({kernel.ops, holds}, value, value.constant(0));
    });
  }

  void lower(tile::WriteOp op) {
    HeldTile &held = get(op.getValue());
    Indices origin = apply(op.getOrigin(), op.getIndices());
    std::vector<Element> elements;
    for (size_t number = 0; number < held.values.size(); ++number) {
      Element &element = elements.emplace_back(
          locate(op, origin, op.getPlace().getDomain(), held.type, (*held.registers)[number]));
      for (const Size &coordinate : held.registers->getCopyCoordinates())
        element.inside.push_back(-coordinate);
      element.inside.push_back(isFirstPart ? 0 : -getPart());
    }
    if (Texels texels(op->getAttr(kTexelsAttribute)); texels)
      return writeTexels(op, texels, elements, held.values);
    unsigned result = op.getNumber();
    for (size_t first = 0, end = 0; first < elements.size(); first = end) {
      const Condition &inside = elements[end++].inside;
      if (op.getOffsets()) {
        scatter(kernel, held.values[first], result,
                get(op.getOffsets()).at((*held.registers)[first]), op.getPlace().getResults()[0],
                inside, op.getLargest());
        continue;
      }
      // Stores under one guard can become vectors.
      size_t step = kernel.needsFours(result) ? 4 : 1;
      for (end = first + step; end < elements.size() && elements[end].inside == inside;)
        end += step;
      kernel.guard(inside, [&] {
        for (size_t number = first; number < end; number += step) {
          Size offset = op.getPlace().apply(elements[number].indices)[0];
          if (step == 1)
            kernel.store(held.values[number], result, offset);
          else
            kernel.storeFour(ArrayRef(held.values).slice(number, step), result, offset);
        }
      });
    }
  }

  /// The tiling has seen to it that the thread holds every channel of its pixels.
  void writeTexels(tile::WriteOp op, const Texels &texels, ArrayRef<Element> elements,
                   ArrayRef<Value> values) {
    struct Texel {
      Indices pixel;
      Condition inside;
      Values channels;
    };
    std::vector<Texel> held;
    for (auto [element, value] : llvm::zip(elements, values)) {
      if (llvm::any_of(element.inside, [](const Size &slack) { return slack.getMax() < 0; }))
        continue;
      Indices place = op.getPlace().apply(element.indices), pixel = {place[0], place[1]};
      auto texel = std::ranges::find(held, pixel, &Texel::pixel);
      if (texel == held.end())
        texel = held.insert(texel, {pixel, element.inside, Values(texels.countChannels())});
      texel->channels[place[2].getConstantTerm()] = value;
    }
    for (const Texel &texel : held)
      kernel.guard(texel.inside, [&] {
        kernel.storeTexel(texel.channels, op.getNumber(), texels, texel.pixel[0], texel.pixel[1]);
      });
  }

  void lower(tile::RoutineOp op) {
    auto getId = [&] { return kernel.getWorkgroupId(source.countWorkgroups()); };
    Storer store = std::bind_front(&KernelBuilder::store, &kernel);
    TypeSwitch<Operation *>(op.getValues()[0].getDefiningOp())
        .Case([&](graph::SuppressOp each) { emitSuppression(kernel, each); })
        .Case([&](graph::CompactOp each) { emitCompaction(kernel, each, reader, getId(), store); })
        .Case([&](graph::UpdateOp each) { emitUpdate(kernel, each, reader, getId(), store); })
        .Case([&](graph::FusedLoopOp each) { emitFusedLoop(kernel, each); });
  }

  void lower(tile::ConvertOp op) {
    HeldTile &from = get(op.getSource()), &result = create(op);
    if (from.registers)
      stage(kernel, from, result, op.getInto() ? &get(op.getInto()) : nullptr);
    else
      fetch(kernel, from, result);
  }

  void lower(tile::SliceOp op) {
    Indices origin = apply(op.getOrigin(), op.getIndices());
    slice(get(op.getSource()), {origin[0], origin[1]}, create(op));
  }

  void lower(tile::SplatOp op) {
    HeldTile &held = create(op);
    held.values =
        held.registers
            ? Values(held.values.size(),
                     arith::ConstantOp::create(kernel.ops, kernel.location, op.getValue()))
            : createZeroMatrices(kernel, held.type);
  }

  void lower(tile::MapOp op) {
    define(op, [this, op](const tile::Place &place) mutable {
      return evaluate(*op.getBody(), llvm::map_to_vector(op.getInputs(), [&](Value v) {
        return get(v).at(place);
      }));
    });
  }

  void lower(tile::WhereOp op) {
    define(op, [this, op](const tile::Place &place) mutable -> Value {
      Value inside = get(op.getInside()).at(place);
      Value holds = kernel.emitCondition(apply(op.getCondition(), op.getIndices(), place));
      return holds ? arith::SelectOp::create(kernel.ops, kernel.location, holds, inside,
                                             get(op.getOutside()).at(place))
                   : inside;
    });
  }

  void lower(tile::DotOp op) {
    Values sums =
        multiply(kernel, op, get(op.getLhs()), get(op.getRhs()), get(op.getAccumulator()));
    create(op).values = sums;
  }

  void lower(tile::ReduceOp op) {
    tile::Reduction reduction = tile::planReduction(op).value_or(tile::Reduction());
    Values totals = op.getStart() ? get(op.getStart()).values : Values(reduction.members.size());
    for (auto [total, members] : llvm::zip(totals, reduction.members))
      for (size_t member : members) {
        Value element = get(op.getInput()).values[member];
        total = total ? evaluate(*op.getBody(), {element, total}) : element;
      }
    create(op).values = reduceAcross(kernel, totals, reduction.threads, getCombiner(*op.getBody()));
  }

  void lower(tile::CombineOp op) {
    define(op.getResults(),
           reduceAcross(kernel, flatten(op.getInputs()), parts, getCombiner(*op.getBody())));
  }

  void lower(tile::LoopOp op) {
    // A shared tile stays in its buffer, which each iteration fills once more.
    auto carry = [&](ValueRange values, ArrayRef<Value> flat, const Size &iterations) {
      for (auto [value, initial] : llvm::zip(values, op.getInitial())) {
        HeldTile &first = get(initial), &held = create(value);
        held.values.assign(flat.begin(), flat.begin() + first.values.size());
        flat = flat.drop_front(first.values.size());
        held.memory = first.memory;
        held.start = first.start;
        held.turn = first.turn + iterations;
      }
    };
    Block *body = op.getBody();
    Size count = apply(op.getCount(), op.getIndices())[0];
    // An outer loop's indices are cheap to compute again, and would fill the inner loop's
    // registers.
    bool recomputes =
        getTarget(source).getRegisters() <= kFewRegisters && !body->getOps<tile::LoopOp>().empty();
    auto runBody = [&](const Size &index, const Values &flat) {
      auto restore = kernel.stopHoisting(recomputes);
      indices[body->getArgument(0)] = index;
      carry(body->getArguments().drop_front(), flat, index);
      lowerFrom(&body->front());
      return flatten(body->getTerminator()->getOperands());
    };
    Values last =
        kernel.loop(count, static_cast<int64_t>(op.getUnroll()), flatten(op.getInitial()), runBody);
    carry(op.getResults(), last, count);
  }

  tile::FuncOp source;
  KernelBuilder kernel;
  TensorReader reader;
  tile::ThreadGroup parts;
  /// Fails for a surplus team.
  Condition hasTile;
  bool isFirstPart = false;
  DenseMap<Value, Size> indices;
  DenseMap<Value, std::unique_ptr<HeldTile>> tiles;
  DenseMap<Type, std::unique_ptr<tile::Registers>> registers;
};

} // namespace

std::vector<LoweredKernel> lowerToKernels(ArrayRef<tile::FuncOp> sources) {
  // Only starting a kernel touches the module.
  auto lowerings = llvm::map_to_vector(
      sources, [](tile::FuncOp source) { return std::make_unique<Lowering>(source); });
  std::vector<LoweredKernel> kernels(sources.size());
  if (!sources.empty())
    parallelFor(sources[0]->getContext(), 0, sources.size(),
                [&](size_t i) { kernels[i] = std::exchange(lowerings[i], nullptr)->run(); });
  return kernels;
}

} // namespace modelc
