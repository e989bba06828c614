// A radix sort that takes four bits in each pass, starting with the lowest. A pass cuts the keys
// into chunks of 32, and makes a bit mask for each chunk and digit. A prefix sum over the masks'
// population counts says where each chunk's keys with that digit go, and the mask's lower bits give
// a key's rank among them. No atomics are involved, so every run gives the same order.
//
// Weak point: a pass is some eight dispatches, so short axes are better served by comparing pairs.
#include "compiler/Builder/Ops/Sorting.h"

#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Weights/Evaluator.h"

namespace modelc {
namespace {

using enum ElementType;

constexpr int64_t kDigitBits = 4, kDigits = 1 << kDigitBits, kChunk = 32;
/// How many neighbours one level of a prefix sum combines, and how many the top level may have.
constexpr int64_t kFanIn = 16, kMaxTopLevel = 64;
/// Up to these many rows or keys, comparing all pairs is quicker than sorting or bisecting.
constexpr int64_t kMaxPairedRows = 1024, kMaxScannedKeys = 64;

Tensor pickAt(const Tensor &x, const Tensor &positions) {
  return take(x, positions, 0, OutOfRange::Impossible);
}

/// The number of set bits of a uint32, as int32.
Tensor countBits(Tensor x) {
  auto down = [&](double bits) { return shiftRight(x, like(x, bits)); };
  x = x - (down(1) & 0x55555555);
  x = (x & 0x33333333) + (down(2) & 0x33333333);
  x = ((x + down(4)) & 0x0f0f0f0f) * 0x01010101;
  return relabel(down(24), Int32);
}

/// For each element of an int32 matrix, the sum of those before it in its row.
Tensor sumEarlier(const Tensor &x) {
  const Size &lists = x.getExtent(0), &length = x.getExtent(1);
  bool isTop = length.getMax() <= kMaxTopLevel;
  int64_t width = isTop ? std::max<int64_t>(length.getMax(), 1) : kFanIn;
  Shape groups = {lists, ceilDiv(length, width), width}, shape = {lists, length, width - 1};
  Indices at = indicesOf(groups);
  Tensor grouped = view(x, groups, {at[0], at[1] * width + at[2]}, 0);
  at = indicesOf(shape);
  Indices earlier = {at[0], floorDiv(at[1], width), mod(at[1], width) - 1 - at[2]};
  Tensor within = reduceWindow(Reduction::Sum, view(grouped, shape, earlier, 0), 1);
  if (isTop)
    return within;
  Tensor before = sumEarlier(reduceWindow(Reduction::Sum, grouped, 1));
  at = indicesOf(x.getShape());
  return within + view(before, x.getShape(), {at[0], floorDiv(at[1], width)});
}

/// Where each element of a matrix of digits goes within its row.
Tensor placeByDigit(const Tensor &digits) {
  Builder &builder = digits.getBuilder();
  const Shape &shape = digits.getShape();
  Size chunks = ceilDiv(shape[1], kChunk);
  Shape tests = {shape[0], chunks, kDigits, kChunk};
  Indices at = indicesOf(tests);
  Tensor bit =
      shiftLeft(builder.full(UInt32, {}, 1), relabel(countAlong(builder, {kChunk}, 0), UInt32));
  Tensor matches = equal(view(digits, tests, {at[0], at[1] * kChunk + at[3]}, -1),
                         builder.fromIndices(Int32, tests, at[2]));
  Tensor masks = reduceWindow(Reduction::Sum, where(matches, bit, like(bit, 0)), 1);
  Tensor counts = reshape(transpose(countBits(masks), {0, 2, 1}), {shape[0], kDigits * chunks});
  Tensor starts = reshape(sumEarlier(counts), {shape[0], kDigits, chunks});

  at = indicesOf(shape);
  Size chunk = floorDiv(at[1], kChunk);
  Tensor lower = view(bit - 1, shape, {mod(at[1], kChunk)});
  Tensor peers = gather(masks, shape, {at[0], chunk, 0}, {{2, digits}}, OutOfRange::Impossible);
  return gather(starts, shape, {at[0], 0, chunk}, {{1, digits}}, OutOfRange::Impossible) +
         countBits(peers & lower);
}

/// `words` is uint32 [lists, length, words], with a key's most significant word first. Only the
/// `passes` lowest digits count.
Tensor sortWords(const Tensor &words, const Size &passes) {
  Builder &builder = words.getBuilder();
  Shape shape = {words.getExtent(0), words.getExtent(1)};
  Indices at = indicesOf(shape);
  auto sortByDigit = [&](const Tensor &trip, const Tensors &carried) {
    constexpr double kPassesPerWord = 8;
    Tensor pass = castTo(trip, Int32), order = carried[0];
    std::vector<Position> positions = {{1, order}};
    if (words.getExtent(2) != 1)
      positions.push_back({2, -1 - pass / kPassesPerWord});
    Tensor word = gather(words, shape, {at[0], 0, 0}, positions, OutOfRange::Impossible);
    Tensor shift = relabel(pass % like(pass, kPassesPerWord) * kDigitBits, UInt32);
    Tensor places = placeByDigit(relabel(shiftRight(word, shift) & (kDigits - 1), Int32));
    Tensor offsets = places + builder.fromIndices(Int32, shape, at[0] * shape[1]);
    return Trip{{reshape(scatter(order, offsets, countElements(shape)), shape)}};
  };
  Loop loop = {.limit = builder.known(Int64, {}, {passes}),
               .initial = {countAlong(builder, shape, 1)}};
  return repeat(builder, loop, sortByDigit).carried[0];
}

/// `keys` is int32 or int64 [lists, length, parts], and the first part counts most.
Tensor sortTuples(const Tensor &keys) {
  auto toUnsigned = [](const Tensor &x) { return relabel(x ^ like(x, INT32_MIN), UInt32); };
  Shape shape = keys.getShape();
  if (keys.getType() == Int32)
    return sortWords(toUnsigned(keys), shape[2] * (32 / kDigitBits));
  Tensor high = toUnsigned(castTo(shiftRight(keys, like(keys, 32)), Int32));
  Tensor low = relabel(castTo(keys, Int32), UInt32);
  shape[2] = shape[2] * 2;
  return sortWords(reshape(concat({unsqueeze(high, {3}), unsqueeze(low, {3})}, 3), shape),
                   shape[2] * (32 / kDigitBits));
}

/// [leading axes..., length] as [lists, length, 1].
Tensor toLists(const Tensor &keys) {
  return reshape(keys, {countElements(std::span(keys.getShape()).first(keys.getRank() - 1)),
                        keys.getExtent(-1), 1});
}

Size countTrue(const Tensor &mask) {
  return readSize(reduce(Reduction::Sum, castTo(mask, Int32), {0}), "count",
                  mask.getExtent(0).getMax());
}

DistinctRows findDistinctByPairs(const Tensor &keys, bool sorted) {
  Builder &builder = keys.getBuilder();
  Tensor nowhere = builder.full(Int32, {}, INT32_MAX);
  auto findFirst = [&](const Tensor &mask) {
    return reduceWindow(Reduction::Min,
                        where(mask, countAlong(builder, mask.getShape(), -1), nowhere), 1);
  };
  auto countWhere = [&](const Tensor &mask) {
    return reduceWindow(Reduction::Sum, castTo(mask, Int32), 1);
  };
  Tensor own = unsqueeze(keys, {1}), other = unsqueeze(keys, {0});
  Tensor same = equal(findFirst(~equal(other, own)), nowhere);
  Tensor first = findFirst(same), isFirst = equal(first, countAlong(builder, first.getShape(), 0));
  Tensor precedes =
      sorted ? findFirst(other < own) < findFirst(other > own) : first < unsqueeze(first, {1});
  Tensor place = countWhere(precedes & isFirst);
  Size distinct = countTrue(isFirst);
  Tensor firsts = scatter(first, where(isFirst, place, like(place, -1)), distinct);
  return {firsts, pickAt(countWhere(same), firsts), place};
}

DistinctRows findDistinctBySorting(const Tensor &keys, bool sorted) {
  Builder &builder = keys.getBuilder();
  const Size &count = keys.getExtent(0);
  Tensor order = squeeze(sortTuples(unsqueeze(keys, {0})), {0});
  Tensor position = countAlong(builder, {count}, 0);
  Tensor before = view(order, {count}, {max(indicesOf(order.getShape())[0] - 1, 0)});
  Tensor differs = ~equal(pickAt(keys, order), pickAt(keys, before));
  Tensor opens = squeeze(reduce(Reduction::Max, differs, {1}), {1}) | (position < 1);
  Size distinct = countTrue(opens);
  Tensor group = accumulate(Reduction::Sum, castTo(opens, Int32), 0) - 1;
  Tensor starts = scatter(position, where(opens, group, like(group, -1)), distinct);
  Tensor next = view(starts, {distinct}, {indicesOf(starts.getShape())[0] + 1}, -1);
  DistinctRows rising = {pickAt(order, starts),
                         where(next < 0, builder.known(Int32, {}, {count}), next) - starts,
                         scatter(group, order, count)};
  if (sorted)
    return rising;
  Tensor isFirst = scatter(castTo(opens, Int32), order, count);
  Tensor number = pickAt(accumulate(Reduction::Sum, isFirst, 0), rising.firsts) - 1;
  return {scatter(rising.firsts, number, distinct), scatter(rising.counts, number, distinct),
          pickAt(number, rising.inverse)};
}

template <typename Number>
Tensor makeVector(Builder &builder, ElementType type, const std::vector<Number> &numbers) {
  const auto *bytes = reinterpret_cast<const char *>(numbers.data());
  return builder.constant(type, {std::ssize(numbers)},
                          Bytes::own({bytes, numbers.size() * sizeof(Number)}));
}

} // namespace

Tensor findOrder(const Tensor &keys) { return reshape(sortTuples(toLists(keys)), keys.getShape()); }

Tensor findOrderUpTo(const Tensor &keys, int64_t most) {
  int64_t bits = std::max(llvm::bit_width(static_cast<uint64_t>(most)), 1);
  return reshape(sortWords(relabel(toLists(keys), UInt32), ceilDiv(bits, kDigitBits)),
                 keys.getShape());
}

DistinctRows findDistinctRows(const Tensor &rows, bool sorted) {
  bool isFew = rows.getExtent(0).getMax() <= kMaxPairedRows || rows.getExtent(1) == 0;
  return (isFew ? findDistinctByPairs : findDistinctBySorting)(toSortKeys(rows), sorted);
}

Tensor lookUp(const Tensor &keys, const Tensor &x) {
  Builder &builder = x.getBuilder();
  if (keys.getType() != x.getType())
    refuse("the keys are {0}, but the input is {1}", getName(keys.getType()), getName(x.getType()));
  Tensor wanted = toSortKeys(x), given = toSortKeys(keys);
  if (keys.getExtent(0).getMax() <= kMaxScannedKeys) {
    Tensor entries = countAlong(builder, keys.getShape(), 0) + 1;
    Tensor found = where(equal(unsqueeze(wanted, {-1}), given), entries, like(entries, 0));
    return maximum(reduceWindow(Reduction::Max, found, 1), like(entries, 0));
  }
  std::vector<std::pair<int64_t, int32_t>> pairs;
  visitElements(materialize(given), builder.getGraph().weights, [&](const Column &column) {
    for (int64_t key : column)
      pairs.emplace_back(key, static_cast<int32_t>(pairs.size() + 1));
  });
  llvm::sort(pairs);
  auto rising = llvm::make_first_range(pairs);
  auto numbers = llvm::make_second_range(pairs);
  // Keys that fit are searched as int32, which halves the loads.
  bool isNarrow = llvm::isInt<32>(pairs.front().first) && llvm::isInt<32>(pairs.back().first);
  Tensor table =
      isNarrow ? makeVector(builder, Int32, std::vector<int32_t>(rising.begin(), rising.end()))
               : makeVector(builder, Int64, std::vector(rising.begin(), rising.end()));
  Tensor place = bisect(table, castTo(wanted, table.getType()));
  Tensor entry =
      pickAt(makeVector(builder, Int32, std::vector(numbers.begin(), numbers.end())), place);
  return where(equal(castTo(pickAt(table, place), wanted.getType()), wanted), entry,
               like(entry, 0));
}

Tensor bisect(const Tensor &rising, const Tensor &x) {
  Builder &builder = x.getBuilder();
  Size last = max(rising.getExtent(0) - 1, 0);
  Tensor place = builder.full(Int32, x.getShape(), 0), end = builder.known(Int32, {}, {last});
  for (auto step = llvm::bit_floor<uint64_t>(last.getMax()); step > 0; step /= 2) {
    Tensor later = minimum(place + static_cast<double>(step), end);
    place = where(pickAt(rising, later) <= x, later, place);
  }
  return place;
}

} // namespace modelc
