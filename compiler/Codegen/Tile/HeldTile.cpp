#include "compiler/Codegen/Tile/HeldTile.h"

#include "compiler/Codegen/Tile/WordArrays.h"
#include "compiler/Target/TilingLimits.h"

using namespace mlir;

namespace modelc {
namespace {

/// Shared memory is accessed in vectors of four. A matrix must start at a multiple of 16 bytes,
/// which is two of them in f16.
constexpr int64_t kFour = 4, kCopyAlignment = 8;
/// A longer sum in f16 would lose more than rounding its operands does.
constexpr int64_t kMaxHalfSteps = 32;

tile::SharedAttr getShared(const HeldTile &held) {
  return cast<tile::SharedAttr>(held.type.getLayout());
}

int64_t countElementsOfCopy(const HeldTile &held) {
  return static_cast<int64_t>(
      llvm::alignTo(getShared(held).getMap().getResults()[0].getMax() + 1, kCopyAlignment));
}

void allocate(KernelBuilder &kernel, HeldTile &held) {
  int64_t count = getShared(held).getCopies() * countElementsOfCopy(held);
  held.memory = kernel.createShared(kernel.workgroup / kernel.team * count, held.type.getElement());
  held.start = floorDiv(kernel.getThread(), kernel.team) * count;
}

Size getOffset(const HeldTile &held, const tile::Place &place) {
  tile::SharedAttr layout = getShared(held);
  return held.start + mod(held.turn, layout.getCopies()) * countElementsOfCopy(held) +
         layout.getMap().apply(place)[0];
}

std::pair<Value, int64_t> locateFour(KernelBuilder &kernel, const HeldTile &held,
                                     const tile::Place &place) {
  return kernel.emitWithOffset(floorDiv(getOffset(held, place), kFour));
}

/// From one row to the next, or one column if the vectors run down them.
int64_t getLineStride(const HeldTile &held) {
  tile::Place next = {1, 1};
  next[tile::getVectorAxis(getShared(held))] = 0;
  return (getOffset(held, next) - getOffset(held, {0, 0})).getConstantTerm() / kFour;
}

/// Reads the elements of a tile in any layout but matrices, and each shared vector only once.
class Elements {
public:
  Elements(KernelBuilder &kernel, HeldTile &held) : kernel(kernel), held(held) {}

  Value at(const tile::Place &place) {
    if (held.registers)
      return held.at(place);
    Size offset = getOffset(held, place), element = mod(offset, kFour);
    Values &four = fetched[floorDiv(offset, kFour)];
    if (four.empty()) {
      auto [index, constant] = locateFour(kernel, held, place);
      SmallVector<Type> types(kFour, held.type.getElement());
      four =
          kernel::FetchOp::create(kernel.ops, kernel.location, types, held.memory, index, constant)
              .getResults();
    }
    Value value = four[element.asConstant().value_or(0)];
    for (int64_t other = 1; !element.isConstant() && other < kFour; ++other)
      if (Value isReached = kernel.emitCondition({element - other}))
        value = arith::SelectOp::create(kernel.ops, kernel.location, isReached, four[other], value);
      else
        value = four[other];
    return value;
  }

private:
  KernelBuilder &kernel;
  HeldTile &held;
  std::map<Size, Values, SizeOrder> fetched;
};

/// The first rows, and the first columns, of the matrices that this thread's subgroup has.
std::pair<Indices, Indices> locateMatrices(KernelBuilder &kernel, tile::TileType type) {
  auto grid = cast<tile::MatrixAttr>(type.getLayout());
  base::DotAttr dot = grid.getDot();
  Size subgroup = kernel.getSubgroupId(dot.getLanes());
  Indices tops, lefts;
  for (int64_t top = 0; top < type.getRows(); top += grid.getRows() * dot.getRows())
    tops.push_back(top + floorDiv(subgroup, grid.getColumns()) * dot.getRows());
  for (int64_t left = 0; left < type.getColumns(); left += grid.getColumns() * dot.getColumns())
    lefts.push_back(left + mod(subgroup, grid.getColumns()) * dot.getColumns());
  return {tops, lefts};
}

/// Through shared memory, one row of subgroups at a time, so that it needs little.
void fetchFromMatrices(KernelBuilder &kernel, const HeldTile &source, HeldTile &result) {
  auto grid = cast<tile::MatrixAttr>(source.type.getLayout());
  int64_t rows = grid.getRows() * grid.getDot().getRows(), columns = source.type.getColumns();
  MLIRContext *context = grid.getContext();
  // The padding puts neighbouring rows in different banks.
  auto offsets =
      base::IndexMapAttr::get(context, {rows, columns},
                              {Size::index(0, rows) * (columns + kFour) + Size::index(1, columns)});
  auto type = tile::TileType::get(context, rows, columns, source.type.getElement(),
                                  tile::SharedAttr::get(context, offsets, 1));
  auto [tops, lefts] = locateMatrices(kernel, source.type);
  const Value *matrix = source.values.begin();
  for (int64_t round = 0; round < std::ssize(tops); ++round) {
    HeldTile band = {type};
    allocate(kernel, band);
    for (const Size &left : lefts) {
      auto [index, offset] = locateFour(kernel, band, {tops[0], left});
      kernel::MatrixStoreOp::create(kernel.ops, kernel.location, *matrix++, band.memory, index,
                                    offset, getLineStride(band));
    }
    Elements elements(kernel, band);
    for (auto [number, value] : llvm::enumerate(result.values))
      if (auto [row, column] = (*result.registers)[number]; floorDiv(row, rows) == round)
        value = elements.at({row - round * rows, column});
  }
}

Values multiplyMatrices(KernelBuilder &kernel, const HeldTile &lhs, const HeldTile &rhs,
                        const HeldTile &accumulator) {
  base::DotAttr dot = cast<tile::MatrixAttr>(accumulator.type.getLayout()).getDot();
  auto load = [&](const HeldTile &from, int64_t use, const tile::Place &place) -> Value {
    auto type = kernel::MatrixType::get(dot.getContext(), use == 0 ? dot.getRows() : dot.getDepth(),
                                        use == 0 ? dot.getDepth() : dot.getColumns(),
                                        dot.getOperand(), use);
    // Four bytes are one element of the tile.
    bool isBytes = dot.getOperand().isInteger(8);
    if (isBytes)
      from.memory.getDefiningOp()->setAttr(kWordArrayAttribute, kernel.ops.getUnitAttr());
    auto [index, offset] =
        isBytes ? kernel.emitWithOffset(getOffset(from, place)) : locateFour(kernel, from, place);
    return kernel::MatrixLoadOp::create(kernel.ops, kernel.location, type, from.memory, index,
                                        offset, getLineStride(from) * (isBytes ? kFour : 1));
  };
  auto [tops, lefts] = locateMatrices(kernel, accumulator.type);
  Values sums = accumulator.values;
  for (int64_t step = 0; step < lhs.type.getColumns(); step += countMatrixSteps(dot)) {
    auto columns =
        llvm::map_to_vector(lefts, [&](const Size &left) { return load(rhs, 1, {step, left}); });
    Value *sum = sums.begin();
    for (const Size &top : tops) {
      Value row = load(lhs, 0, {top, step});
      for (Value column : columns) {
        *sum = kernel::MatrixProductOp::create(kernel.ops, kernel.location, row, column, *sum);
        ++sum;
      }
    }
  }
  return sums;
}

Value multiplyAdd(const ScalarValue &lhs, const ScalarValue &rhs, const ScalarValue &sum,
                  bool isPacked) {
  // Drivers are not allowed to fuse a product and a sum themselves.
  if (sum.isFloat())
    return lhs.apply<math::FmaOp>(rhs, sum);
  if (isPacked)
    return sum + lhs.create<graph::DotOp>(sum.getType(), Value(lhs), Value(rhs));
  return sum + lhs * rhs;
}

/// Each pair of columns has a short sum in f16, which is one packed instruction for each step.
Values multiplyHalves(KernelBuilder &kernel, HeldTile &lhs, HeldTile &rhs, HeldTile &accumulator) {
  const tile::Registers &own = *accumulator.registers;
  Elements left(kernel, lhs), right(kernel, rhs);
  auto pair = [&](Value low, Value high) {
    return ScalarValue(kernel.ops, vector::FromElementsOp::create(kernel.ops, kernel.location,
                                                                  VectorType::get(2, low.getType()),
                                                                  ValueRange{low, high}));
  };
  Values sums, pairs(own.size() / 2);
  for (size_t number = 0; number < own.size(); ++number)
    sums.push_back(accumulator.get(number));
  int64_t steps = lhs.type.getColumns();
  for (int64_t step = 0; step < steps; ++step) {
    for (auto [number, sum] : llvm::enumerate(pairs)) {
      Value low = right.at({step, own[2 * number][1]}),
            high = right.at({step, own[2 * number + 1][1]});
      Value row = left.at({own[2 * number][0], step});
      ScalarValue a = pair(row, row), b = pair(low, high);
      sum = sum ? a.apply<math::FmaOp>(b, ScalarValue(kernel.ops, sum)) : a.apply<arith::MulFOp>(b);
    }
    if ((step + 1) % kMaxHalfSteps != 0 && step + 1 < steps)
      continue;
    for (auto [number, sum] : llvm::enumerate(sums)) {
      ScalarValue half(kernel.ops, vector::ExtractOp::create(kernel.ops, kernel.location,
                                                             pairs[number / 2], number % 2));
      sum = ScalarValue(kernel.ops, sum) + half.convert<arith::ExtFOp>(sum.getType());
    }
    llvm::fill(pairs, Value());
  }
  return sums;
}

} // namespace

void stage(KernelBuilder &kernel, const HeldTile &source, HeldTile &result, const HeldTile *into) {
  if (into) {
    result.memory = into->memory;
    result.start = into->start;
    result.turn = into->turn + 1;
  } else {
    allocate(kernel, result);
  }
  for (size_t first = 0; first < source.values.size(); first += kFour) {
    auto [index, offset] = locateFour(kernel, result, (*source.registers)[first]);
    kernel::StageOp::create(kernel.ops, kernel.location,
                            ArrayRef(source.values).slice(first, kFour), result.memory, index,
                            offset, into && getShared(result).getCopies() > 1);
  }
}

void slice(const HeldTile &source, const tile::Place &origin, HeldTile &result) {
  result.memory = source.memory;
  result.start = getOffset(source, origin);
}

void fetch(KernelBuilder &kernel, const HeldTile &source, HeldTile &result) {
  if (!source.memory)
    return fetchFromMatrices(kernel, source, result);
  HeldTile shared = source;
  Elements elements(kernel, shared);
  for (auto [number, value] : llvm::enumerate(result.values))
    value = elements.at((*result.registers)[number]);
}

Values createZeroMatrices(KernelBuilder &kernel, tile::TileType type) {
  base::DotAttr dot = cast<tile::MatrixAttr>(type.getLayout()).getDot();
  auto [tops, lefts] = locateMatrices(kernel, type);
  auto matrix = kernel::MatrixType::get(dot.getContext(), dot.getRows(), dot.getColumns(),
                                        dot.getAccumulator(), 2);
  return Values(tops.size() * lefts.size(),
                kernel::MatrixZeroOp::create(kernel.ops, kernel.location, matrix));
}

Values multiply(KernelBuilder &kernel, tile::DotOp dot, HeldTile &lhs, HeldTile &rhs,
                HeldTile &accumulator) {
  if (!accumulator.registers)
    return multiplyMatrices(kernel, lhs, rhs, accumulator);
  if (lhs.type.getElement().isF16())
    return multiplyHalves(kernel, lhs, rhs, accumulator);
  const tile::Registers &own = *accumulator.registers;
  Elements left(kernel, lhs), right(kernel, rhs);
  Values sums(own.size());
  size_t band = dot.getBand().value_or(own.size());
  for (size_t first = 0; first < own.size(); first += band) {
    auto numbers = llvm::seq(first, std::min(first + band, own.size()));
    for (size_t number : numbers)
      sums[number] = accumulator.get(number);
    for (int64_t step = 0; step < lhs.type.getColumns(); ++step) {
      // A step's loads come before its arithmetic, and the widest of them first.
      auto getRow = [&](size_t number) { return left.at({own[number][0], step}); };
      auto getColumn = [&](size_t number) { return right.at({step, own[number][1]}); };
      if (lhs.memory)
        llvm::for_each(numbers, getRow);
      Values columns = llvm::map_to_vector(numbers, getColumn),
             rows = llvm::map_to_vector(numbers, getRow);
      for (auto [number, row, column] : llvm::zip(numbers, rows, columns))
        sums[number] = multiplyAdd({kernel.ops, row}, {kernel.ops, column},
                                   {kernel.ops, sums[number]}, dot.getPacked());
    }
  }
  return sums;
}

} // namespace modelc
