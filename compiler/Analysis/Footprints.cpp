#include "compiler/Analysis/Footprints.h"

#include <numeric>
#include <set>

using namespace mlir;

namespace modelc {
namespace {

constexpr size_t kMaxVisits = 2048;
/// How many rows a bound may be off before the range of a symbol is halved.
constexpr int64_t kSlack = 1;

/// A transposed convolution skips a tap with a term that sends its index far below zero, into the
/// padding. Wherever the input is read, that term is zero.
Size dropEscapes(Size index) {
  for (const Term &term : llvm::to_vector(index.getTerms())) {
    Size escape = Size::fromTerms({term});
    if (term.coefficient < 0 && escape.getMax() == 0 &&
        (index - escape).getMax() + term.coefficient < 0)
      index = index - escape;
  }
  return index;
}

/// Reflected padding wraps around a period, which hides from intervals how close it stays. This
/// gives the same index without that, unless the padding is twice as long as the axis.
Size unwrapReflection(const Size &index) {
  const Atom *nearer = index.asAtom();
  if (!nearer || nearer->kind != Atom::Kind::Min)
    return index;
  const Atom *wrapped = nearer->lhs.asAtom() ? nearer->lhs.asAtom() : nearer->rhs.asAtom();
  if (!wrapped || wrapped->kind != Atom::Kind::Mod || nearer->lhs + nearer->rhs != wrapped->rhs)
    return index;
  Size period = wrapped->rhs, position = wrapped->lhs;
  if (position.getBounds().min > 0)
    position = position - period;
  Size distance = max(position, -position);
  return distance.getMax() <= period.getMax() ? min(distance, period - distance) : index;
}

/// Where the view reads, in a form whose bounds are close.
Indices mapInside(graph::ViewInterface view, const Indices &indices) {
  if (!isa<graph::ViewOp>(view))
    return view.mapIndices(indices);
  Indices source = view.mapIndices(indicesOf(getShape(view->getResult(0))));
  for (auto [index, extent] : llvm::zip(source, getShape(view.getSource()))) {
    Size plain = view.getPadValue() ? dropEscapes(index) : unwrapReflection(index);
    bool mayLeave = view.getPadValue() || plain != index;
    index = plain.substituteIndices(indices);
    // A reshape below would carry what is outside the axis into its neighbours.
    if (mayLeave)
      index = min(max(index, 0), extent - 1);
  }
  return source;
}

class Collector {
public:
  explicit Collector(size_t rank) : nextId(static_cast<int>(rank)) {}

  Indices anywhere(const Shape &shape) {
    Indices indices;
    for (const Size &extent : shape)
      indices.push_back(Size::index(nextId++, extent));
    return indices;
  }

  /// False if it cannot tell.
  bool add(Value value, const Indices &indices) {
    if (llvm::is_contained(seen[value], indices))
      return true;
    seen[value].push_back(indices);
    Operation *op = value.getDefiningOp();
    if (!op)
      accesses.push_back({cast<BlockArgument>(value), indices});
    return !op || (++visits < kMaxVisits && addOperands(op, indices));
  }

  std::vector<Access> accesses;

private:
  bool addAll(ValueRange values, const Indices &indices) {
    return llvm::all_of(values, [&](Value value) { return add(value, indices); });
  }

  bool addOperands(Operation *op, Indices indices) {
    if (auto view = dyn_cast<graph::ViewInterface>(op))
      return add(view.getSource(), mapInside(view, indices));
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      return addGeneric(generic, indices);
    if (auto concat = dyn_cast<graph::ConcatOp>(op))
      return llvm::all_of(concat.getInputs(), [&](Value input) {
        Indices own = indices;
        indices[concat.getAxis()] = own[concat.getAxis()] - getShape(input)[concat.getAxis()];
        return add(input, own);
      });
    if (auto gather = dyn_cast<graph::GatherOp>(op)) {
      const Shape &domain = gather.getMap().getDomain();
      Indices all = indices;
      llvm::append_range(all, anywhere({domain.begin() + std::ssize(indices), domain.end()}));
      return addAll(gather.getPositions(), indices) &&
             add(gather.getInput(), gather.getMap().apply(all));
    }
    if (auto scatter = dyn_cast<graph::ScatterOp>(op))
      return !scatter.getInto() && addAll(op->getOperands(), indices);
    if (auto attention = dyn_cast<graph::AttentionOp>(op)) {
      Indices logits = indices, values = indices;
      logits.back() = values.end()[-2] = anywhere(getShape(attention.getLogits())).back();
      indices.pop_back();
      return add(attention.getLogits(), logits) && add(attention.getValues(), values) &&
             (!attention.getSpans() || add(attention.getSpans(), indices));
    }
    return isa<graph::SplatOp, graph::EmptyOp, graph::IndexOp>(op);
  }

  bool addGeneric(linalg::GenericOp generic, const Indices &indices) {
    Indices loops = graph::getLoopIndices(generic, generic.getDpsInitOperand(0), indices);
    Axes reduced = graph::getReductionLoops(generic);
    place(loops, reduced, anywhere(pick(graph::getLoopExtents(generic), reduced)));
    return llvm::all_of(generic->getOpOperands(), [&](OpOperand &operand) {
      return add(operand.get(), graph::getOperandIndices(generic, &operand, loops));
    });
  }

  int nextId;
  size_t visits = 0;
  DenseMap<Value, std::vector<Indices>> seen;
};

bool isSameLeaf(const Atom &lhs, const Atom &rhs) {
  return lhs.kind == rhs.kind &&
         (lhs.kind == Atom::Kind::Index ? lhs.id == rhs.id : lhs.name == rhs.name);
}

Interval hull(Interval lhs, Interval rhs) {
  return {std::min(lhs.min, rhs.min), std::max(lhs.max, rhs.max)};
}

/// Intervals lose track of a symbol that a formula has twice, as the ratio of a resize does.
Interval boundClosely(const Size &formula, Ranges ranges, const Atom &symbol) {
  auto boundWithin = [&](Interval range) {
    ranges.set(symbol, range);
    return ranges.bound(formula);
  };
  std::vector<Interval> open = {ranges.get(symbol)};
  Interval known =
      hull(boundWithin({open[0].min, open[0].min}), boundWithin({open[0].max, open[0].max}));
  Interval all = known;
  while (!open.empty()) {
    Interval range = open.back(), found = boundWithin(range);
    open.pop_back();
    if (range.min == range.max)
      known = hull(known, found);
    if (found.min >= known.min - kSlack && found.max <= known.max + kSlack) {
      all = hull(all, found);
      continue;
    }
    int64_t middle = std::midpoint(range.min, range.max);
    open.insert(open.end(), {{range.min, middle}, {middle + 1, range.max}});
  }
  return all;
}

} // namespace

std::vector<Access> findAllAccesses(graph::DispatchOp dispatch) {
  Indices indices = indicesOf(dispatch.getDomain());
  Collector collector(indices.size());
  if (llvm::all_of(dispatch.getBody()->getTerminator()->getOperands(),
                   [&](Value yielded) { return collector.add(yielded, indices); }))
    return collector.accesses;
  std::vector<Access> accesses;
  for (BlockArgument input : dispatch.getBody()->getArguments())
    accesses.push_back({input, collector.anywhere(getShape(input))});
  return accesses;
}

const Atom *Ranges::requireAbove(const Size &extent, int64_t index) {
  const Atom *symbol = nullptr;
  extent.forEachLeaf([&](const Atom &leaf) { symbol = symbol ? symbol : &leaf; });
  if (!symbol)
    return nullptr;
  // The least value up to which the extent can be large enough.
  Interval range = get(*symbol);
  int64_t low = range.min, high = range.max;
  while (low < high) {
    int64_t middle = std::midpoint(low, high);
    set(*symbol, {range.min, middle});
    if (bound(extent).max > index)
      high = middle;
    else
      low = middle + 1;
  }
  set(*symbol, {low, range.max});
  return symbol;
}

void Ranges::set(const Atom &leaf, Interval range) {
  for (auto &[known, own] : narrowed)
    if (isSameLeaf(*known, leaf)) {
      own = range;
      return;
    }
  narrowed.emplace_back(&leaf, range);
}

Interval Ranges::get(const Atom &leaf) const {
  for (const auto &[known, range] : narrowed)
    if (isSameLeaf(*known, leaf))
      return range;
  return leaf.bounds;
}

Interval Ranges::bound(const Size &size) const {
  return size.getBounds([&](const Atom &leaf) { return get(leaf); });
}

std::optional<Footprint> findFootprint(ArrayRef<Access> accesses, BlockArgument input,
                                       int64_t inputAxis, const Shape &domain, int64_t axis,
                                       int64_t granule) {
  std::set<Size, SizeOrder> formulas;
  bool hasSymbol = false;
  for (const Access &access : accesses) {
    if (access.input != input)
      continue;
    const Size &formula = *formulas.insert(access.indices[inputAxis]).first;
    formula.forEachLeaf([&](const Atom &leaf) { hasSymbol |= leaf.kind == Atom::Kind::Symbol; });
    if (!formula.usesIndex(static_cast<int>(axis)))
      return std::nullopt;
  }
  Size index = indicesOf(domain)[axis];
  int64_t extent = domain[axis].getMax(), rows = getShape(input)[inputAxis].getMax();
  auto findRows = [&](int64_t begin, int64_t end) {
    Interval all = {rows, -1};
    Ranges ranges;
    ranges.set(*index.asAtom(), {begin, std::min(end, extent) - 1});
    const Atom *symbol = hasSymbol ? ranges.requireAbove(domain[axis], begin) : nullptr;
    for (const Size &formula : formulas)
      all = hull(all, symbol ? boundClosely(formula, ranges, *symbol) : ranges.bound(formula));
    return Interval{std::clamp<int64_t>(all.min, 0, rows - 1),
                    std::clamp<int64_t>(all.max, 0, rows - 1)};
  };
  if (formulas.empty() || extent < 2 || rows < 2)
    return std::nullopt;
  // A reversed or wrapped axis fails one of these.
  Interval early = findRows(extent / 4, extent / 4 + 1), late = findRows(extent - 1, extent);
  if (early.max - early.min >= rows / 2 || late.min <= early.min)
    return std::nullopt;

  Footprint footprint{inputAxis};
  for (int64_t begin = 0; begin < extent; begin += granule) {
    Interval read = findRows(begin, begin + granule);
    footprint.firsts.push_back(read.min);
    footprint.ends.push_back(std::max(read.max + 1, begin == 0 ? 0 : footprint.ends.back()));
  }
  for (size_t cell = footprint.firsts.size() - 1; cell-- > 0;)
    footprint.firsts[cell] = std::min(footprint.firsts[cell], footprint.firsts[cell + 1]);
  return footprint;
}

} // namespace modelc
