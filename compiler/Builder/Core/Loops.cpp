// Brings a loop into the form that the device runs, in which every carried tensor keeps its shape.
// The body is built, and built again whenever it shows that a carried value needs more:
//
//  - An axis that changes gets room for its largest extent, and that extent is carried beside it.
//  - What is appended to a list is collected or, if its extent varies, joined along that axis.
//  - If a rank changes, the first trip runs ahead of the loop.
#include "compiler/Builder/Core/Regions.h"
#include "compiler/Builder/Core/Sequence.h"

namespace modelc {
namespace {

using enum ElementType;

/// Each unrolled trip may need kernels of its own, but its number is known, so it can decide
/// shapes.
constexpr int64_t kMaxUnrolledTrips = 8;
/// A loop that carries a list can do anything with it only if it is unrolled.
constexpr int64_t kMaxListTrips = 1024;
constexpr int64_t kMaxDerivedCapacity = 1 << 16;

/// Nothing if the loop turns out not to end soon, or to depend on data.
std::optional<Trip> unroll(Builder &builder, const Loop &loop, const LoopBody &body) {
  std::optional<Size> limit = loop.limit ? getKnownSize(toScalar(loop.limit, Int64)) : std::nullopt;
  bool carriesList = llvm::any_of(loop.initial, [](const Tensor &value) { return value.asList(); });
  if (!limit || !limit->isConstant() ||
      limit->getMax() > (carriesList ? kMaxListTrips : kMaxUnrolledTrips) || limit->getMax() < 1)
    return std::nullopt;
  Trip state{loop.initial, {}, loop.start};
  std::vector<Tensors> stacks;
  for (int64_t trip = 0; trip < limit->getMax() && (trip == 0 || !isKnownAs(state.goOn, false));
       ++trip) {
    if (!isKnownAs(state.goOn, true))
      return std::nullopt;
    state = body(builder.known(Int64, {}, {Size(trip)}), state.carried);
    stacks.resize(state.collected.size());
    for (auto [stack, value] : llvm::zip(stacks, state.collected))
      stack.push_back(unsqueeze(value, {0}));
  }
  for (auto [stack, value] : llvm::zip(stacks, state.collected))
    value = concat(stack, 0);
  return state;
}

/// The largest extent of each axis that changes.
using Capacities = std::map<int64_t, int64_t>;

Tensor padTo(const Tensor &x, const Capacities &capacities) {
  Shape shape = x.getShape();
  for (auto [axis, capacity] : capacities)
    shape[axis] = capacity;
  return capacities.empty() ? x : view(x, shape, indicesOf(shape), /*pad=*/0);
}

class LoopAdapter {
public:
  LoopAdapter(Builder &builder, const Loop &loop, const LoopBody &body)
      : builder(builder), loop(loop), body(body), outerSymbols(builder.getGraph().symbolNames) {
    for (const Tensor &value : loop.initial)
      slots.push_back({value, value.asList() ? Tensor() : value});
  }

  Trip build() {
    while (true) {
      try {
        if (changesRank)
          return peelFirstTrip();
        Loop fixed = loop;
        fixed.initial.clear();
        for (const Slot &slot : slots)
          pack(slot, slot.start, fixed.initial);
        return finish(buildLoop(builder, fixed, std::bind_front(&LoopAdapter::buildTrip, this)));
      } catch (const BuildAgain &) {
        continue;
      }
    }
  }

private:
  struct Slot {
    Tensor initial;
    /// What is carried for it. Null for a list whose items are collected.
    Tensor start;
    Capacities capacities;
    /// Of such a list: how many items each trip appends.
    int64_t itemsInTrip = 0;
  };

  void pack(const Slot &slot, const Tensor &value, Tensors &carried) const {
    if (!slot.start)
      return;
    carried.push_back(padTo(value, slot.capacities));
    for (int64_t axis : llvm::make_first_range(slot.capacities))
      carried.push_back(builder.known(Int32, {}, {value.getExtent(axis)}));
  }

  static Tensor unpack(const Slot &slot, Tensors::const_iterator &next) {
    if (!slot.start)
      return {};
    Tensor padded = *next++;
    Shape shape = padded.getShape();
    for (auto [axis, capacity] : slot.capacities)
      shape[axis] = readSize(*next++, "extent", capacity);
    return view(padded, shape, indicesOf(shape));
  }

  bool isReadInside(const Size &size) const {
    bool found = false;
    size.forEachLeaf([&](const Atom &leaf) {
      found = found || (builder.getGraph().symbolNames.contains(leaf.name) &&
                        !outerSymbols.contains(leaf.name));
    });
    return found;
  }

  int64_t chooseCapacity(const Size &first, const Size &growth) const {
    std::optional<Size> trips =
        loop.limit ? getKnownSize(toScalar(loop.limit, Int64)) : std::nullopt;
    if (growth.getMax() <= 0)
      return first.getMax();
    if (trips && !isReadInside(growth) && trips->getMax() <= kMaxDerivedCapacity / growth.getMax())
      return first.getMax() + trips->getMax() * growth.getMax();
    return std::max(getUserBound(builder, "extent"), first.getMax());
  }

  /// False if the slot has had to change.
  bool fits(Slot &slot, const Tensor &before, const Tensor &after) {
    if (after.asList())
      refuse("a carried tensor becomes a sequence");
    if (before.getRank() != after.getRank() && before.getType() == after.getType()) {
      if (slot.start.getRank() < after.getRank() && countElements(before.getShape()) == 1 &&
          countElements(after.getShape()) == 1 && !takesFirstTrip())
        slot.start = reshape(slot.start, after.getShape());
      else if (!(changesRank = takesFirstTrip() && !isPeeled))
        return true;
      return false;
    }
    size_t known = slot.capacities.size();
    for (int64_t axis = 0; before.getType() == after.getType() && axis < before.getRank(); ++axis) {
      Size growth = after.getExtent(axis) - before.getExtent(axis);
      bool differs =
          isNonNegative(growth - 1) || isNonNegative(-growth - 1) || isReadInside(growth);
      if (differs && !slot.capacities.contains(axis))
        slot.capacities[axis] = chooseCapacity(slot.start.getExtent(axis), growth);
    }
    return slot.capacities.size() == known;
  }

  /// Starts to carry the list's items side by side, if their extents vary. False if it does.
  bool fitsStack(Slot &slot, const Tensors &items) {
    for (const Tensor &item : items)
      for (int64_t axis : allAxes(item.getRank())) {
        if (!isReadInside(item.getExtent(axis)))
          continue;
        Shape empty = item.getShape();
        empty[axis] = 0;
        if (isReadInside(countElements(pick(empty, allAxes(axis)))) ||
            llvm::any_of(llvm::drop_begin(empty, axis), [&](auto &e) { return isReadInside(e); }))
          refuse("it appends {0} to a sequence, and only one axis of those may vary",
                 describe(item));
        Tensors parts = Sequence(slot.initial).getItems();
        parts.push_back(builder.full(item.getType(), empty, 0));
        slot.start = concat(parts, axis);
        slot.capacities[axis] = chooseCapacity(slot.start.getExtent(axis), item.getExtent(axis));
        return false;
      }
    slot.itemsInTrip = std::ssize(items);
    return true;
  }

  Trip buildTrip(const Tensor &number, const Tensors &carried) {
    Tensors before, arguments;
    auto next = carried.begin();
    for (const Slot &slot : slots) {
      before.push_back(unpack(slot, next));
      arguments.push_back(slot.initial.asList() ? Sequence::open(builder) : before.back());
    }
    Trip trip = body(number, arguments), fixed = {{}, trip.collected, trip.goOn};
    bool allFit = true;
    for (auto [slot, old, value] : llvm::zip(slots, before, trip.carried)) {
      if (!slot.initial.asList()) {
        allFit = fits(slot, old, value) && allFit;
        continue;
      }
      Tensors items = Sequence(value).getAppended();
      if (old) {
        items.insert(items.begin(), old);
        value = concat(items, slot.capacities.begin()->first);
      } else if (fitsStack(slot, items)) {
        if (!items.empty())
          fixed.collected.push_back(Sequence(builder.list(items)).stack(0));
      } else {
        allFit = false;
      }
    }
    if (!allFit)
      throw BuildAgain();
    for (auto [slot, value] : llvm::zip(slots, trip.carried))
      pack(slot, value, fixed.carried);
    return fixed;
  }

  Trip finish(const Trip &fixed) const {
    auto lists = llvm::count_if(slots, [](const Slot &slot) { return slot.itemsInTrip != 0; });
    auto next = fixed.carried.begin(), stack = fixed.collected.end() - lists;
    Trip trip = {{}, {fixed.collected.begin(), stack}};
    for (const Slot &slot : slots) {
      Tensor value = unpack(slot, next);
      if (slot.itemsInTrip != 0) {
        Shape shape = stack->getShape();
        shape[1] = shape[0] * shape[1];
        value = reshape(*stack++, {shape.begin() + 1, shape.end()});
        if (!slot.initial.asList()->empty())
          value = concat({Sequence(slot.initial).stack(0), value}, 0);
        value = Sequence::fromStack(value);
      } else if (slot.initial.asList()) {
        value = value ? Sequence::fromJoined(value, slot.capacities.begin()->first) : slot.initial;
      }
      trip.carried.push_back(value);
    }
    return trip;
  }

  bool takesFirstTrip() const {
    std::optional<Size> trips = loop.limit ? getKnownSize(toScalar(loop.limit, Int64)) : Size(1);
    return isKnownAs(loop.start, true) && trips && isNonNegative(*trips - 1);
  }

  Trip peelFirstTrip() const {
    Trip first = body(builder.full(Int64, {}, 0), loop.initial);
    Loop rest = {loop.limit ? toScalar(loop.limit, Int64) - 1 : Tensor(), first.goOn, first.carried,
                 loop.capacity};
    LoopBody later = [&](const Tensor &number, const Tensors &carried) {
      return body(number + 1, carried);
    };
    LoopAdapter adapter(builder, rest, later);
    adapter.isPeeled = true;
    Trip trip = adapter.build();
    for (auto [stack, value] : llvm::zip(trip.collected, first.collected)) {
      Shape shape = stack.getShape();
      shape[0] = 1;
      stack = concat({reshape(value, shape), stack}, 0);
    }
    return trip;
  }

  Builder &builder;
  const Loop &loop;
  const LoopBody &body;
  std::set<std::string> outerSymbols;
  std::vector<Slot> slots;
  bool changesRank = false, isPeeled = false;
};

} // namespace

Trip repeat(Builder &builder, const Loop &loop, const LoopBody &body) {
  if (std::optional<Trip> unrolled = unroll(builder, loop, body))
    return *unrolled;
  return LoopAdapter(builder, loop, body).build();
}

} // namespace modelc
