// Largest first, each into the lowest gap that is free for its whole life. On real models that
// comes within a few percent of the most that is ever live at once.
#include "compiler/Planning/ArenaPlanner.h"

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

namespace modelc {

std::vector<int64_t> placeInArenas(std::vector<Allocation> &allocations, int64_t alignment,
                                   int64_t maxArenaBytes) {
  std::vector<Allocation *> order;
  int64_t waves = 0;
  for (Allocation &allocation : allocations) {
    order.push_back(&allocation);
    waves = std::max(waves, allocation.lastWave + 1);
  }
  std::ranges::stable_sort(order, std::greater<>(), &Allocation::size);

  std::vector<int64_t> arenaSizes;
  std::vector<std::vector<const Allocation *>> startingIn(waves), continuingIn(waves);
  for (Allocation *next : order) {
    std::vector<const Allocation *> neighbours = continuingIn[next->firstWave];
    for (int64_t wave = next->firstWave; wave <= next->lastWave; ++wave)
      neighbours.insert(neighbours.end(), startingIn[wave].begin(), startingIn[wave].end());
    std::ranges::sort(neighbours, {},
                      [](const Allocation *a) { return std::pair(a->arena, a->offset); });

    next->arena = next->offset = 0;
    for (const Allocation *taken : neighbours) {
      if (taken->arena < next->arena)
        continue;
      if (taken->arena > next->arena || next->offset + next->size <= taken->offset)
        break;
      auto end = static_cast<int64_t>(llvm::alignTo(taken->offset + taken->size, alignment));
      next->offset = std::max(next->offset, end);
      if (next->offset + next->size > maxArenaBytes) {
        ++next->arena;
        next->offset = 0;
      }
    }
    arenaSizes.resize(std::max<size_t>(arenaSizes.size(), next->arena + 1));
    arenaSizes[next->arena] = std::max(arenaSizes[next->arena], next->offset + next->size);
    startingIn[next->firstWave].push_back(next);
    for (int64_t wave = next->firstWave + 1; wave <= next->lastWave; ++wave)
      continuingIn[wave].push_back(next);
  }
  return arenaSizes;
}

std::vector<int64_t> placeWithinReach(std::vector<Allocation> &allocations, int64_t alignment,
                                      int64_t maxArenaBytes,
                                      const std::vector<std::vector<size_t>> &groups,
                                      int64_t reach) {
  auto place = [&](const std::vector<size_t> &chosen, int64_t firstArena) {
    std::vector<Allocation> some;
    for (size_t i : chosen)
      some.push_back(allocations[i]);
    std::vector<int64_t> sizes = placeInArenas(some, alignment, maxArenaBytes);
    for (size_t i = 0; i < some.size(); ++i) {
      allocations[chosen[i]] = some[i];
      allocations[chosen[i]].arena += firstArena;
    }
    return sizes;
  };
  // Groups that share an allocation have to share an arena.
  llvm::IntEqClasses classes(allocations.size());
  std::vector<bool> isGrouped(allocations.size());
  for (const std::vector<size_t> &group : groups)
    for (size_t i : group) {
      classes.join(group[0], i);
      isGrouped[i] = true;
    }
  std::map<size_t, std::vector<size_t>> joined;
  std::vector<size_t> others;
  for (size_t i = 0; i < allocations.size(); ++i)
    (isGrouped[i] ? joined[classes.findLeader(i)] : others).push_back(i);

  std::vector<std::vector<size_t>> arenas;
  for (const auto &[leader, members] : joined) {
    auto with = [&, &members = members](std::vector<size_t> arena) {
      arena.insert(arena.end(), members.begin(), members.end());
      return arena;
    };
    auto fitting = std::ranges::find_if(arenas, [&](const std::vector<size_t> &arena) {
      std::vector<int64_t> sizes = place(with(arena), 0);
      return sizes.size() == 1 && sizes[0] <= reach;
    });
    if (fitting == arenas.end())
      arenas.push_back(members);
    else
      *fitting = with(*fitting);
  }
  arenas.push_back(others);
  std::vector<int64_t> sizes;
  for (const std::vector<size_t> &arena : arenas)
    std::ranges::copy(place(arena, std::ssize(sizes)), std::back_inserter(sizes));
  return sizes;
}

std::vector<std::vector<size_t>> findSupports(const std::vector<Allocation> &allocations) {
  std::vector<size_t> order(allocations.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return allocations[i].offset; });
  // Going up, the highest allocation so far in each wave of each arena.
  std::map<int64_t, std::vector<size_t>> tops;
  std::vector<std::vector<size_t>> supports(allocations.size());
  for (size_t i : order) {
    const Allocation &next = allocations[i];
    std::vector<size_t> &top = tops[next.arena];
    top.resize(std::max<size_t>(top.size(), next.lastWave + 1), SIZE_MAX);
    std::set<size_t> below;
    for (int64_t wave = next.firstWave; wave <= next.lastWave; ++wave)
      below.insert(std::exchange(top[wave], i));
    below.erase(SIZE_MAX);
    supports[i].assign(below.begin(), below.end());
  }
  return supports;
}

} // namespace modelc
