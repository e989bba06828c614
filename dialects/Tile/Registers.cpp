#include "dialects/Tile/Registers.h"

namespace modelc::tile {

static std::span<const Size> getThreadGrid(ThreadsAttr layout) {
  const Shape &domain = layout.getMap().getDomain();
  return {domain.begin(), domain.end() - 1};
}

static bool tellsApart(ThreadsAttr layout, size_t coordinate) {
  return llvm::any_of(layout.getMap().getResults(), [&](const Size &index) {
    return index.usesIndex(static_cast<int>(coordinate));
  });
}

int64_t countThreads(ThreadsAttr layout) { return countElements(getThreadGrid(layout)).getMax(); }

Registers::Registers(TileType type, const Size &thread) : type(type) {
  auto layout = llvm::cast<ThreadsAttr>(type.getLayout());
  Indices at = delinearize(thread, getThreadGrid(layout));
  for (auto [number, coordinate] : llvm::enumerate(at))
    if (!tellsApart(layout, number))
      copyCoordinates.push_back(coordinate);
  at.emplace_back();
  for (int64_t number = 0; number < layout.getMap().getDomain().back().getMax(); ++number) {
    at.back() = number;
    Indices place = layout.getMap().apply(at);
    places.push_back({place[0], place[1]});
  }
}

Registers::Registers(TileType type)
    : Registers(type, Size::index(0, countThreads(llvm::cast<ThreadsAttr>(type.getLayout())))) {}

std::optional<size_t> Registers::find(Place place) const {
  place = {type.getRows() == 1 ? 0 : place[0], type.getColumns() == 1 ? 0 : place[1]};
  auto found = llvm::find(places, place);
  return found == places.end() ? std::nullopt : std::optional<size_t>(found - places.begin());
}

std::optional<Reduction> planReduction(ReduceOp reduce) {
  TileType from = reduce.getInput().getType(), to = reduce.getType();
  size_t axis = reduce.getAxis();
  int64_t before[] = {from.getRows(), from.getColumns()}, after[] = {to.getRows(), to.getColumns()};
  if (before[1 - axis] != after[1 - axis] || before[axis] % after[axis] != 0)
    return std::nullopt;
  int64_t run = before[axis] / after[axis];
  Registers inputs(from), results(to);
  Reduction reduction = {std::vector<llvm::SmallVector<size_t>>(results.size())};
  for (size_t number = 0; number < inputs.size(); ++number) {
    Place place = inputs[number];
    place[axis] = floorDiv(place[axis], run);
    std::optional<size_t> result = results.find(place);
    if (!result)
      return std::nullopt;
    reduction.members[*result].push_back(number);
  }

  auto spread = llvm::cast<ThreadsAttr>(from.getLayout());
  auto gathered = llvm::cast<ThreadsAttr>(to.getLayout());
  std::span<const Size> grid = getThreadGrid(spread);
  if (!std::ranges::equal(grid, getThreadGrid(gathered)))
    return std::nullopt;
  for (size_t coordinate = 0; coordinate < grid.size(); ++coordinate)
    if (tellsApart(spread, coordinate) && !tellsApart(gathered, coordinate))
      reduction.threads = {countElements(grid.subspan(coordinate + 1)).getMax(),
                           grid[coordinate].getMax()};
  bool isWhole = llvm::all_of(reduction.members, [&](const auto &members) {
    return std::ssize(members) * reduction.threads.count == run;
  });
  return isWhole ? std::optional(reduction) : std::nullopt;
}

} // namespace modelc::tile
