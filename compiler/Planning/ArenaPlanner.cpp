// Largest first, each into the lowest gap that is free for its whole life. On real models that
// comes within a few percent of the most that is ever live at once.
#include "compiler/Planning/ArenaPlanner.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>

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

} // namespace modelc
