// Ops that move elements without changing them. All are index arithmetic.
#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Core/Ops.h"
#include "compiler/Builder/Sizes/LooseSizes.h"

using namespace mlir;

namespace modelc {
namespace {

/// Reads a known tensor at each position of `shape`. `locate` gets the position's offset. The
/// result is null unless every index is a number, and inside the source or covered by `pad`.
Tensor foldView(const Tensor &x, const Shape &shape, const std::function<Indices(int64_t)> &locate,
                std::optional<double> pad) {
  std::optional<int64_t> count = countIfSmall(shape);
  const std::vector<Scalar> &known = x.getState().known;
  if (!count || known.empty())
    return {};
  std::vector<Scalar> elements;
  for (int64_t i = 0; i < *count; ++i) {
    Indices indices = locate(i);
    bool inside = true;
    for (auto [index, extent] : llvm::zip(indices, x.getShape())) {
      if (!index.isConstant() || !extent.isConstant())
        return {};
      inside = inside && isNonNegative(index) && isNonNegative(extent - 1 - index);
    }
    if (!inside && !pad)
      return {};
    int64_t offset = known.size() == 1 ? 0 : linearize(indices, x.getShape()).getConstantTerm();
    elements.push_back(inside ? known[offset] : like(x, *pad).getState().known[0]);
  }
  return x.getBuilder().known(x.getType(), shape, std::move(elements));
}

bool mayBeOne(const Size &size) {
  Interval bounds = size.getBounds();
  return bounds.min <= 1 && bounds.max >= 1 && !isMultipleOf(size, 2);
}

/// Not negative exactly where the two are equal.
Size slackOfEquality(const Size &lhs, const Size &rhs) { return min(lhs - rhs, rhs - lhs); }

/// Not negative exactly where one of the two is 1.
Size slackOfOne(const Size &lhs, const Size &rhs) {
  return isNonNegative(min(lhs, rhs) - 1) ? 1 - min(lhs, rhs)
                                          : max(slackOfEquality(lhs, 1), slackOfEquality(rhs, 1));
}

/// The broadcast of two extents that may each be 1: the larger, unless one is 0.
Size joinExtents(GraphState &graph, const Size &lhs, const Size &rhs) {
  // A residual connection joins a result with its parts again, and must not lengthen the formula.
  auto getParts = [&](const Size &size) {
    auto found = graph.joinedExtents.find(size);
    return found == graph.joinedExtents.end() ? std::pair(size, size) : found->second;
  };
  auto left = getParts(lhs), right = getParts(rhs);
  Size least = min(left.first, right.first), greatest = max(left.second, right.second);
  Size joined = greatest * min(least, 1);
  if (joined != greatest)
    graph.joinedExtents.try_emplace(joined, least, greatest);
  return joined;
}

void requireIndexForEachAxis(const Tensor &x, const Indices &indices) {
  if (std::ssize(indices) != x.getRank())
    refuse("a tensor of shape {0} stands where one with {1} axes is needed", toString(x.getShape()),
           indices.size());
}

Size fromEitherEnd(const Size &position, const Size &extent) {
  return position.getMax() < 0 ? position + extent : position;
}

} // namespace

Tensor view(const Tensor &x, const Shape &shape, const Indices &indices,
            std::optional<double> pad) {
  checkLimits(shape);
  Builder &builder = x.getBuilder();
  requireIndexForEachAxis(x, indices);
  for (const Size &index : indices)
    spendSteps(builder, checkFormula(index));
  if (shape == x.getShape() && indices == indicesOf(shape))
    return x;
  if (pad && llvm::is_contained(x.getShape(), Size(0)))
    return builder.full(x.getType(), shape, *pad);
  if (x.getState().known.size() == 1 && !pad)
    return builder.known(x.getType(), shape, x.getState().known);
  auto locate = [&](int64_t offset) {
    Indices position = delinearize(offset, shape), source;
    for (const Size &index : indices)
      source.push_back(index.substituteIndices(position));
    return source;
  };
  if (Tensor folded = foldView(x, shape, locate, pad))
    return folded;
  GraphState &graph = builder.getGraph();
  TypedAttr padValue;
  if (pad)
    padValue = toAttribute(graph, x.getType(), like(x, *pad).getState().known[0]);
  Value result = graph.ops.createOrFold<graph::ViewOp>(graph.location, materialize(x), shape,
                                                       indices, padValue);
  // The fold may have composed this view with an earlier one.
  if (auto composed = result.getDefiningOp<graph::ViewOp>())
    llvm::for_each(composed.getMap().getResults(), checkFormula);
  return wrap(builder, x.getType(), result);
}

Tensor reshape(const Tensor &x, const Shape &shape) {
  checkLimits(shape);
  Builder &builder = x.getBuilder();
  builder.requireEqual(countElements(x.getShape()), countElements(shape),
                       "cannot reshape " + toString(x.getShape()) + " to " + toString(shape));
  const std::vector<Scalar> &known = x.getState().known;
  if (known.size() == 1 || (!known.empty() && countIfSmall(shape)))
    return builder.known(x.getType(), shape, known);
  GraphState &graph = builder.getGraph();
  // The fold skips an earlier reshape, whose symbolic shape may have hidden a mismatch.
  if (auto earlier = materialize(x).getDefiningOp<graph::ReshapeOp>()) {
    Shape first = getShape(earlier.getInput());
    if (Size gap = countElements(first) - countElements(shape); gap.isConstant())
      builder.requireEqual(gap, 0, "cannot reshape " + toString(first) + " to " + toString(shape));
  }
  return wrap(builder, x.getType(),
              graph.ops.createOrFold<graph::ReshapeOp>(graph.location, materialize(x), shape));
}

Tensor transpose(const Tensor &x, const Axes &permutation) {
  if (!std::ranges::is_permutation(permutation, allAxes(x.getRank())))
    refuse("{0} is not an order of the axes of {1}",
           toString(Shape(permutation.begin(), permutation.end())), toString(x.getShape()));
  Shape shape = pick(x.getShape(), permutation);
  return view(x, shape, pick(indicesOf(shape), invertPermutation(permutation)));
}

Tensor slice(const Tensor &x, int64_t axis, const Size &start, const Size &count, int64_t step) {
  axis = x.resolveAxis(axis);
  Shape shape = x.getShape();
  shape[axis] = count;
  Indices indices = indicesOf(shape);
  indices[axis] = start + indices[axis] * step;
  return view(x, shape, indices);
}

Tensor reverse(const Tensor &x, int64_t axis) {
  return slice(x, axis, x.getExtent(axis) - 1, x.getExtent(axis), -1);
}

Tensor concat(const std::vector<Tensor> &parts, int64_t axis) {
  if (parts.empty())
    refuse("there is nothing to concatenate");
  const Tensor &first = parts[0];
  Builder &builder = first.getBuilder();
  axis = first.resolveAxis(axis);
  Shape shape = first.getShape();
  Size total;
  std::vector<Tensor> filled;
  for (const Tensor &part : parts) {
    std::string mismatch = llvm::formatv("cannot concatenate {0}{1} and {2}{3} along axis {4}",
                                         getName(first.getType()), toString(first.getShape()),
                                         getName(part.getType()), toString(part.getShape()), axis);
    if (part.getRank() != first.getRank() || part.getType() != first.getType())
      throw Refusal(mismatch);
    shape[axis] = part.getExtent(axis);
    for (auto [extent, expected] : llvm::zip(part.getShape(), shape))
      builder.requireEqual(extent, expected, mismatch);
    total = total + shape[axis];
    if (shape[axis] != 0)
      filled.push_back(view(part, shape, indicesOf(shape)));
  }
  shape[axis] = total;
  checkLimits(shape);
  if (filled.size() <= 1)
    return filled.empty() ? builder.full(first.getType(), shape, 0) : filled[0];

  if (countIfSmall(shape) &&
      llvm::all_of(filled, [](auto &p) { return p.getKnown().has_value(); })) {
    int64_t outer = countElements(std::span(shape).first(axis)).getConstantTerm();
    std::vector<Scalar> elements;
    for (int64_t i = 0; i < outer; ++i)
      for (const Tensor &part : filled) {
        std::vector<Scalar> known = part.getKnown().value_or(std::vector<Scalar>());
        size_t run = known.size() / outer;
        llvm::append_range(elements, ArrayRef(known).slice(i * run, run));
      }
    return builder.known(first.getType(), shape, std::move(elements));
  }
  GraphState &graph = builder.getGraph();
  auto inputs = llvm::map_to_vector(filled, materialize);
  return wrap(builder, first.getType(),
              graph::ConcatOp::create(graph.ops, graph.location,
                                      getTensorType(shape, getElementType(inputs[0])), inputs,
                                      axis));
}

Tensor squeeze(const Tensor &x, const Axes &axes) {
  std::vector<bool> dropped(x.getRank());
  for (int64_t axis : axes) {
    x.getBuilder().requireEqual(
        x.getExtent(axis), 1,
        llvm::formatv("axis {0} of {1} is not 1", axis, toString(x.getShape())));
    dropped[x.resolveAxis(axis)] = true;
  }
  Shape shape;
  for (int64_t axis = 0; axis < x.getRank(); ++axis)
    if (!dropped[axis])
      shape.push_back(x.getExtent(axis));
  return reshape(x, shape);
}

Tensor unsqueeze(const Tensor &x, const Axes &axes) {
  std::vector<bool> added(x.getRank() + axes.size());
  for (int64_t axis : axes) {
    int64_t position = resolveAxis(axis, static_cast<int64_t>(added.size()));
    if (added[position])
      refuse("axis {0} is given twice", axis);
    added[position] = true;
  }
  Shape shape;
  auto next = x.getShape().begin();
  for (bool isNew : added)
    shape.push_back(isNew ? Size(1) : *next++);
  return reshape(x, shape);
}

void requireShape(const Tensor &x, const Shape &shape, std::string_view name) {
  std::string mismatch = llvm::formatv("{0} must have the shape {1}, not {2}", name,
                                       toString(shape), toString(x.getShape()));
  if (x.getShape().size() != shape.size())
    throw Refusal(mismatch);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    x.getBuilder().requireEqual(x.getShape()[axis], shape[axis], mismatch);
}

Shape broadcastShapes(Builder &builder, const Shape &lhs, const Shape &rhs) {
  Shape result = lhs.size() >= rhs.size() ? lhs : rhs;
  const Shape &shorter = lhs.size() >= rhs.size() ? rhs : lhs;
  for (auto [extent, other] : llvm::zip(llvm::reverse(result), llvm::reverse(shorter))) {
    if (extent == other || other == 1 || tieSizes(builder, slackOfEquality(extent, other)))
      continue;
    if (extent == 1) {
      extent = other;
      continue;
    }
    // Two different formulas may be equal at run time, or one of them may turn out to be 1.
    Size slack = slackOfEquality(extent, other);
    if (mayBeOne(extent) || mayBeOne(other))
      slack = max(slack, slackOfOne(extent, other));
    builder.require(slack,
                    "shapes " + toString(lhs) + " and " + toString(rhs) + " do not broadcast");
    if (mayBeOne(extent) && mayBeOne(other))
      extent = joinExtents(builder.getGraph(), extent, other);
    else if (mayBeOne(extent) || other.isConstant())
      extent = other;
  }
  return result;
}

Tensor broadcastTo(const Tensor &x, const Shape &shape) {
  if (x.getShape() == shape)
    return x;
  std::string mismatch = toString(x.getShape()) + " does not broadcast to " + toString(shape);
  if (x.getShape().size() > shape.size())
    throw Refusal(mismatch);
  Indices all = indicesOf(shape), indices;
  size_t axis = shape.size() - x.getRank();
  for (const Size &extent : x.getShape()) {
    bool stretches = extent != shape[axis] && mayBeOne(extent);
    Size slack = slackOfEquality(extent, shape[axis]);
    x.getBuilder().require(stretches ? max(slack, slackOfEquality(extent, 1)) : slack, mismatch);
    indices.push_back(stretches ? min(all[axis], extent - 1) : all[axis]);
    ++axis;
  }
  return view(x, shape, indices);
}

Tensor alongAxis(const Tensor &vector, const Shape &shape, int64_t axis) {
  axis = resolveAxis(axis, static_cast<int64_t>(shape.size()));
  std::string mismatch =
      llvm::formatv("{0} does not have one value for each index of axis {1} of {2}",
                    toString(vector.getShape()), axis, toString(shape));
  if (vector.getRank() != 1)
    throw Refusal(mismatch);
  vector.getBuilder().requireEqual(vector.getExtent(0), shape[axis], mismatch);
  return view(vector, shape, {indicesOf(shape)[axis]});
}

Tensor narrowPositions(const Tensor &positions) {
  if (isFloat(positions.getType()) || positions.getType() == ElementType::Bool)
    refuse("the indices are {0}, but integers are needed", getName(positions.getType()));
  if (getBitWidth(positions.getType()) < 32 || positions.getType() == ElementType::Int32)
    return castTo(positions, ElementType::Int32);
  // A loop's counter was widened for the model, and is best seen as it is.
  Value wide = positions.getState().value;
  if (auto cast = wide ? wide.getDefiningOp<linalg::GenericOp>() : nullptr;
      graph::isElementwise(cast) && cast.getBody()->getOperations().size() == 2 &&
      isa<arith::ExtSIOp>(cast.getBody()->front()) &&
      getElementType(cast.getInputs()[0]).isInteger(32))
    return wrap(positions.getBuilder(), ElementType::Int32, cast.getInputs()[0]);
  // Saturating keeps a huge index out of range.
  Tensor limited = minimum(positions, like(positions, INT32_MAX));
  if (isSignedInteger(positions.getType()))
    limited = maximum(limited, like(positions, INT32_MIN));
  return castTo(limited, ElementType::Int32);
}

Tensor gather(const Tensor &x, const Shape &shape, Indices indices,
              const std::vector<Position> &positions, OutOfRange outOfRange) {
  checkLimits(shape);
  Builder &builder = x.getBuilder();
  requireIndexForEachAxis(x, indices);
  Shape domain = shape;
  std::vector<Tensor> narrowed;
  std::vector<std::vector<Scalar>> known;
  for (const Position &position : positions) {
    const Size &extent = x.getExtent(position.axis);
    builder.require(max(extent - 1, -countElements(shape)), "an empty axis cannot be indexed");
    indices[position.axis] = Size::index(static_cast<int>(domain.size()), extent);
    domain.push_back(extent);
    narrowed.push_back(broadcastTo(narrowPositions(position.values), shape));
    if (auto values = narrowed.back().getKnown())
      known.push_back(std::move(*values));
  }
  auto locate = [&](int64_t offset) {
    Indices source = indices, at = delinearize(offset, shape);
    at.resize(domain.size());
    for (Size &index : source)
      index = index.substituteIndices(at);
    for (auto [position, values] : llvm::zip(positions, known))
      source[position.axis] =
          fromEitherEnd(std::get<Size>(values[offset]), x.getExtent(position.axis));
    return source;
  };
  if (known.size() == positions.size())
    if (Tensor folded = foldView(x, shape, locate, std::nullopt))
      return folded;
  GraphState &graph = builder.getGraph();
  Value source = materialize(x);
  return wrap(builder, x.getType(),
              graph::GatherOp::create(
                  graph.ops, graph.location, getTensorType(shape, getElementType(source)), source,
                  llvm::map_to_vector(narrowed, materialize),
                  base::IndexMapAttr::get(graph.ops.getContext(), domain, indices),
                  outOfRange == OutOfRange::Fail));
}

Tensor take(const Tensor &x, const Tensor &positions, int64_t axis, OutOfRange outOfRange) {
  axis = x.resolveAxis(axis);
  Shape shape = x.getShape();
  shape.insert(shape.erase(shape.begin() + axis), positions.getShape().begin(),
               positions.getShape().end());
  Indices indices = indicesOf(shape);
  auto first = indices.begin() + axis, last = first + positions.getRank();
  Indices own(first, last);
  indices.insert(indices.erase(first, last), 0);

  // One known position is a slice.
  Tensor narrowed = narrowPositions(positions);
  if (const std::vector<Scalar> &known = narrowed.getState().known; known.size() == 1) {
    const Size &extent = x.getExtent(axis), &given = std::get<Size>(known[0]);
    Size position = fromEitherEnd(given, extent);
    if (given.isConstant() || isNonNegative(given)) {
      x.getBuilder().require(max(min(position, extent - 1 - position), -countElements(shape)),
                             llvm::formatv("index {0} is out of range for axis {1} of {2}",
                                           given.str(), axis, toString(x.getShape())));
      indices[axis] = position;
      return view(x, shape, indices);
    }
  }
  return gather(x, shape, indices, {{axis, view(narrowed, shape, own)}}, outOfRange);
}

} // namespace modelc
