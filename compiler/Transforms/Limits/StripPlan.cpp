// A chain takes dispatches in program order, until one needs all of a tensor that the chain makes.
// It is then cut wherever no large tensor crosses, so that its small parts run whole.
//
// In each round, the dispatches that read nothing of the chain advance by an equal share, and each
// other one computes the rows whose inputs are there. No row is computed twice: a ring keeps the
// halo from one round to the next, and a skip connection's ring is longer by the lag of the path
// beside it.
#include "compiler/Transforms/Limits/StripPlan.h"

#include "compiler/Analysis/Copies.h"

#include "mlir/Transforms/RegionUtils.h"

#include <set>

using namespace mlir;

namespace modelc {
namespace {

using Node = StripPlan::Node;
using Unit = StripPlan::Unit;

constexpr int64_t kMaxLaunches = 16384;
/// What planning adds to a tensor, at most.
constexpr int64_t kPaddingBytes = 512;

double estimateWork(Operation *op) {
  auto dispatch = dyn_cast<graph::DispatchOp>(op);
  if (!dispatch)
    return 0;
  auto work = static_cast<double>(countElements(dispatch.getDomain()).getMax());
  for (linalg::GenericOp generic : dispatch.getBody()->getOps<linalg::GenericOp>())
    work += static_cast<double>(countElements(graph::getLoopExtents(generic)).getMax());
  return work;
}

/// The rounds of one chain.
class Pacer {
public:
  Pacer(StripPlan &plan, Unit &chain, Locality &locality, const std::set<size_t> &rings,
        int64_t reach)
      : plan(plan), chain(chain), reach(reach) {
    std::map<size_t, size_t> places;
    for (Node &node : chain.nodes) {
      auto dispatch = cast<graph::DispatchOp>(node.op);
      int64_t axis = plan.axes.lookup(node.op);
      Link link{dispatch.getDomain()[axis].getMax(), getGranule(dispatch, axis)};
      for (auto [operand, input] : llvm::zip(node.op->getOpOperands(), node.inputs))
        if (auto place = places.find(input); place != places.end())
          link.reads.emplace_back(place->second, locality.findRead(operand, plan.axes));
      for (Value tensor : dispatch.getTensors())
        link.largestBytes = std::max(link.largestBytes, estimateBytes(tensor));
      for (size_t result : node.results) {
        places[result] = made.size();
        made.push_back({result, links.size(), rings.contains(result)});
      }
      links.push_back(link);
    }
  }

  int64_t countGranules() const {
    return *llvm::max_element(llvm::map_to_vector(links, std::mem_fn(&Link::countGranules)));
  }

  /// With fewer rounds, a strip of some tensor would be more than half of the reach.
  int64_t countRoundsWithinReach() const {
    return *llvm::max_element(llvm::map_to_vector(links, [&](const Link &link) {
      return link.largestBytes > reach ? link.largestBytes / (reach / 2) + 1 : 1;
    }));
  }

  /// Sets the ends and the rings for about that many rounds, and gives the rings' bytes.
  int64_t pace(int64_t rounds) {
    for (auto [link, node] : llvm::zip(links, chain.nodes)) {
      link.done = 0;
      node.ends.clear();
    }
    for (Made &tensor : made)
      tensor.rows = 1;
    for (int64_t round = 1; !llvm::all_of(links, std::mem_fn(&Link::isFinished)); ++round)
      for (auto [number, link] : llvm::enumerate(links)) {
        advance(link, round, rounds);
        int64_t begin = round == 1 ? 0 : chain.nodes[number].ends.back();
        chain.nodes[number].ends.push_back(link.getEnd());
        for (Made &tensor : made)
          if (tensor.link == number)
            tensor.rows = std::max(tensor.rows, link.getEnd() - begin);
      }
    int64_t bytes = 0;
    for (const Made &tensor : made) {
      const Link &link = links[tensor.link];
      auto rows = std::min<int64_t>(static_cast<int64_t>(llvm::alignTo(tensor.rows, link.granule)),
                                    link.extent);
      int64_t rowBytes = estimateBytes(plan.tensors[tensor.id].original) / link.extent;
      // A window into a ring would have to wrap around.
      bool isRing = tensor.isRing && rows < link.extent && rows * rowBytes <= reach;
      plan.tensors[tensor.id].ringRows = isRing ? rows : 0;
      if (tensor.isRing)
        bytes += rowBytes * (isRing ? rows : link.extent) + kPaddingBytes;
    }
    return bytes;
  }

private:
  struct Link {
    int64_t extent, granule;
    /// Places in `made`.
    std::vector<std::pair<size_t, const Footprint *>> reads;
    int64_t largestBytes = 0;
    /// In granules.
    int64_t done = 0;

    int64_t countGranules() const { return llvm::divideCeilSigned(extent, granule); }
    int64_t getEnd() const { return std::min(done * granule, extent); }
    bool isFinished() const { return getEnd() == extent; }
  };
  struct Made {
    size_t id, link;
    bool isRing;
    int64_t rows = 0;
  };

  void advance(Link &link, int64_t round, int64_t rounds) {
    if (link.isFinished())
      return;
    int64_t all = link.countGranules();
    // One more than its share lets a dispatch catch up, without a long strip at the end.
    int64_t next =
        std::min(all, link.reads.empty() ? llvm::divideCeilSigned(all * round, rounds)
                                         : link.done + llvm::divideCeilSigned(all, rounds) + 1);
    for (auto [place, footprint] : link.reads) {
      int64_t there = links[made[place].link].getEnd();
      made[place].rows = std::max(made[place].rows, there - footprint->firsts[link.done]);
      next = std::min<int64_t>(next,
                               llvm::upper_bound(footprint->ends, there) - footprint->ends.begin());
    }
    link.done = std::max(link.done, next);
  }

  StripPlan &plan;
  Unit &chain;
  int64_t reach;
  std::vector<Link> links;
  std::vector<Made> made;
};

class Planner {
public:
  Planner(Block &block, Locality &locality, StripAxes axes, const StripGoals &goals)
      : block(block), locality(locality), goals(goals) {
    plan.axes = std::move(axes);
  }

  StripPlan run() {
    double work = 1;
    for (Operation &op : block) {
      work += estimateWork(&op);
      if (!isa<graph::ConstantOp, graph::CheckOp>(op))
        add(op);
    }
    dropUnused();
    cutChains();
    plan.work = 1;
    for (const Unit &unit : plan.units)
      for (const Node &node : unit.nodes)
        plan.work += estimateWork(node.op);
    plan.work /= work;
    paceChains();
    return std::move(plan);
  }

private:
  size_t getId(Value value) {
    auto [id, isNew] = ids.try_emplace(value, plan.tensors.size());
    if (isNew)
      plan.tensors.push_back({value});
    return id->second;
  }

  bool isLarge(Value value) const { return estimateBytes(value) > goals.threshold; }

  bool isRecomputed(Value value) {
    return goals.recomputes && isLarge(value) && plan.axes.contains(value.getDefiningOp()) &&
           llvm::all_of(value.getUses(),
                        [&](OpOperand &use) { return locality.findRead(use, plan.axes); });
  }

  void add(Operation &op) {
    bool isBarrier = !isa<graph::DispatchOp>(op) || writesState(&op);
    if (isBarrier || llvm::any_of(op.getOpOperands(), [&](OpOperand &operand) {
          return inChain.contains(operand.get()) && !locality.findRead(operand, plan.axes);
        })) {
      if (!chain.empty())
        plan.units.push_back({std::exchange(chain, {}), &op});
      inChain.clear();
    }
    if (plan.axes.contains(&op))
      return addToChain(&op, /*isCopy=*/false);
    SetVector<Value> inputs(llvm::from_range, op.getOperands());
    getUsedValuesDefinedAbove(op.getRegions(), inputs);
    Node node{&op};
    for (Value input : inputs)
      node.inputs.push_back(getId(input));
    for (Value result : op.getResults())
      node.results.push_back(getId(result));
    plan.units.push_back({{node}});
  }

  void addToChain(Operation *op, bool isCopy) {
    Node node{op, isCopy};
    for (Value input : op->getOperands()) {
      if (!inChain.contains(input) && isRecomputed(input))
        addToChain(input.getDefiningOp(), /*isCopy=*/true);
      node.inputs.push_back(inChain.contains(input) ? inChain[input] : getId(input));
    }
    for (Value result : op->getResults()) {
      node.results.push_back(isCopy ? plan.tensors.size() : getId(result));
      if (isCopy)
        plan.tensors.push_back({result});
      if (!isCopy || isRecomputed(result))
        inChain[result] = node.results.back();
    }
    chain.push_back(node);
  }

  void dropUnused() {
    std::set<size_t> used;
    for (Unit &unit : llvm::reverse(plan.units)) {
      for (size_t place = unit.nodes.size(); place-- > 0;) {
        const Node &node = unit.nodes[place];
        if (unit.anchor &&
            llvm::none_of(node.results, [&](size_t id) { return used.contains(id); }))
          unit.nodes.erase(unit.nodes.begin() + static_cast<ptrdiff_t>(place));
        else
          used.insert(node.inputs.begin(), node.inputs.end());
      }
    }
  }

  /// For each tensor, the first and the last unit that has it.
  std::vector<Interval> findLifetimes() const {
    std::vector<Interval> lifetimes(plan.tensors.size(), {INT64_MAX, -1});
    for (auto [now, unit] : llvm::enumerate(plan.units))
      for (const Node &node : unit.nodes)
        for (size_t id : llvm::concat<const size_t>(node.inputs, node.results))
          lifetimes[id] = {std::min(lifetimes[id].min, static_cast<int64_t>(now)),
                           static_cast<int64_t>(now)};
    return lifetimes;
  }

  void cutChains() {
    std::vector<Interval> lifetimes = findLifetimes();
    std::vector<Unit> units = std::exchange(plan.units, {});
    for (auto [now, unit] : llvm::enumerate(units)) {
      std::map<size_t, size_t> lastReaders;
      for (auto [place, node] : llvm::enumerate(unit.nodes))
        for (size_t input : node.inputs)
          lastReaders[input] = place;
      size_t until = 0;
      for (auto [place, node] : llvm::enumerate(unit.nodes)) {
        if (place == 0 || place > until)
          plan.units.push_back({.anchor = unit.anchor});
        plan.units.back().nodes.push_back(node);
        for (size_t id : node.results)
          if (isLarge(plan.tensors[id].original) && lifetimes[id].max == static_cast<int64_t>(now))
            until = std::max(until, lastReaders[id]);
        // Strips also let all the pieces of a tensor that stays whole share a kernel.
        plan.units.back().runsInStrips |= unit.anchor && (until > place || needsPieces(node.op));
      }
    }
  }

  bool needsPieces(Operation *op) const {
    return !getTarget(op).getDeviceAddresses() &&
           llvm::any_of(cast<graph::DispatchOp>(op).getTensors(),
                        [&](Value tensor) { return estimateBytes(tensor) > goals.reach; });
  }

  void noteWhole(int64_t bytes) {
    plan.largestBytes = std::max(plan.largestBytes, bytes);
    plan.unreachedBytes += bytes > goals.unreached ? bytes : 0;
  }

  void paceChains() {
    std::vector<Interval> lifetimes = findLifetimes();
    std::vector<int64_t> wholeBytes(plan.units.size());
    std::vector<std::set<size_t>> rings(plan.units.size());
    for (auto [id, tensor, lifetime] : llvm::enumerate(plan.tensors, lifetimes)) {
      int64_t bytes = estimateBytes(tensor.original);
      if (lifetime.max < 0 || bytes == 0 || isExternal(tensor.original))
        continue;
      if (lifetime.min == lifetime.max && plan.units[lifetime.min].runsInStrips) {
        rings[lifetime.min].insert(id);
        continue;
      }
      noteWhole(bytes);
      for (int64_t now = lifetime.min; now <= lifetime.max; ++now)
        wholeBytes[now] += bytes + kPaddingBytes;
    }
    int64_t links = 1;
    for (const Unit &unit : plan.units)
      links += unit.runsInStrips ? std::ssize(unit.nodes) : 0;
    for (auto [unit, whole, own] : llvm::zip(plan.units, wholeBytes, rings)) {
      int64_t ringBytes = 0;
      if (unit.runsInStrips)
        ringBytes = pace(unit, own, std::min(goals.ringBytes, goals.totalBytes - whole),
                         std::clamp<int64_t>(kMaxLaunches / links, 2, goals.rounds));
      for (size_t id : own)
        if (plan.tensors[id].ringRows == 0)
          noteWhole(estimateBytes(plan.tensors[id].original));
      plan.ringBytes = std::max(plan.ringBytes, ringBytes);
      plan.peakBytes = std::max(plan.peakBytes, whole + ringBytes);
      for (const Node &node : unit.nodes)
        plan.launches += std::max<int64_t>(std::ssize(node.ends), 1);
    }
  }

  /// With the fewest rounds that keep the rings within `budget`, or else with `most`.
  int64_t pace(Unit &unit, const std::set<size_t> &rings, int64_t budget, int64_t most) {
    Pacer pacer(plan, unit, locality, rings, goals.reach);
    int64_t least =
        getTarget(unit.anchor).getDeviceAddresses() ? 1 : pacer.countRoundsWithinReach();
    most = std::min(std::max(most, least), pacer.countGranules());
    // Few rounds are quick to try, and usually enough.
    int64_t low = std::min(least, most), high = low;
    while (high < most && pacer.pace(high) > budget) {
      low = high + 1;
      high = std::min(2 * high, most);
    }
    if (int64_t bytes = pacer.pace(high); bytes > budget)
      return bytes;
    while (low < high) {
      int64_t middle = (low + high) / 2;
      if (pacer.pace(middle) <= budget)
        high = middle;
      else
        low = middle + 1;
    }
    return pacer.pace(high);
  }

  Block &block;
  Locality &locality;
  const StripGoals &goals;
  StripPlan plan;
  DenseMap<Value, size_t> ids;
  /// The open chain, and its own version of each value that it makes.
  std::vector<Node> chain;
  DenseMap<Value, size_t> inChain;
};

} // namespace

StripPlan planStrips(Block &block, Locality &locality, StripAxes axes, const StripGoals &goals) {
  return Planner(block, locality, std::move(axes), goals).run();
}

} // namespace modelc
