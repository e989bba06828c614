// ONNX Runtime's attention operators.
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Builder/Ops/Quantization.h"
#include "compiler/Import/Onnx/Heads.h"
#include "compiler/Import/Onnx/Operators.h"

#include <cmath>
#include <limits>

namespace modelc::onnx_import {
namespace {

using enum ElementType;

constexpr double kLowest = std::numeric_limits<float>::lowest();

void refuseIfSet(Node &n, std::string_view attribute) {
  if (n.getInt(attribute, 0) != 0)
    refuse("attribute '{0}' is supported only as 0", attribute);
}

/// Zero stands for the default.
std::optional<double> getScale(Node &n) {
  double scale = n.getFloat("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

/// Which keys count. A vector has each sequence's end, and then perhaps each one's start.
Tensor readMask(const Tensor &given, const Shape &scores) {
  Tensor mask = castTo(given, Int32);
  if (mask.getRank() == 2)
    return unsqueeze(mask, {1, 2}) > 0;
  if (mask.getRank() == 3)
    return unsqueeze(mask, {1}) > 0;
  const Size &batch = scores[0];
  bool hasStarts = mask.getRank() == 1 && mask.getExtent(0) == batch * 2;
  if (mask.getRank() != 1)
    refuse("a mask of shape {0} is not supported", toString(mask.getShape()));
  Tensor keys = countAlong(mask.getBuilder(), {scores[3]}, 0);
  if (!hasStarts)
    return keys < reshape(mask, {batch, 1, 1, 1});
  auto part = [&](int64_t i) {
    return reshape(slice(mask, 0, batch * i, batch), {batch, 1, 1, 1});
  };
  return (keys < part(0)) & (keys >= part(1));
}

Tensor scoreMasked(Node &n, const Tensor &query, const Tensor &key, const Tensor &mask,
                   const Tensor &bias) {
  Tensor scores = score(query, key, getScale(n));
  const Shape shape = scores.getShape();
  double penalty = n.getFloat("mask_filter_value", -10000);
  if (bias)
    scores = scores + broadcastTo(bias, shape);
  // A mask of one column hides all keys or none, which softmax does not see.
  if (mask && (mask.getRank() != 2 || mask.getExtent(1) != 1))
    scores =
        scores +
        broadcastTo(where(readMask(mask, shape), like(scores, 0), like(scores, penalty)), shape);
  return scores;
}

/// How far each query is after each key, if `pastCount` of the keys come before the first query. A
/// lone query is after every key.
Tensor getAges(const Tensor &scores, const Size &pastCount) {
  Shape square = {scores.getExtent(2), scores.getExtent(3)};
  Indices at = indicesOf(square);
  Size lead = pastCount + square[1] * max(2 - square[0], 0);
  return scores.getBuilder().fromIndices(Int32, square, at[0] + lead - at[1]);
}

Tensor attend(Node &n, const Tensor &query, const Tensor &key, const Tensor &value,
              const Size &pastCount, const Tensor &mask, const Tensor &bias) {
  requireRank(value, 4, "the value");
  Tensor scores = scoreMasked(n, query, key, mask, bias);
  if (n.getInt("unidirectional", 0))
    scores = where(getAges(scores, pastCount) >= 0, scores, like(scores, kLowest));
  return joinHeads(multiplyHeads(softmax(scores, {-1}), value));
}

/// `projected` has the queries, keys and values side by side. `past` stacks keys and values.
Results attendToSelf(Node &n, const Tensor &projected, const Tensor &mask, const Tensor &past,
                     const Tensor &bias) {
  refuseIfSet(n, "do_rotary");
  refuseIfSet(n, "past_present_share_buffer");
  n.ignore({"rotary_embedding_dim"});
  Axes given = n.getInts("qkv_hidden_sizes", Axes());
  Shape sizes = given.empty() ? Shape(3, floorDiv(projected.getExtent(-1), 3))
                              : Shape(given.begin(), given.end());
  if (sizes.size() != 3 || !std::ranges::all_of(sizes, isNonNegative) ||
      sizes[0] + sizes[1] + sizes[2] != projected.getExtent(-1))
    refuse("the weights' {0} columns do not divide into queries, keys and values",
           projected.getExtent(-1).str());
  auto part = [&](size_t i, const Size &start) {
    return splitHeads(slice(projected, -1, start, sizes[i]), countHeads(n));
  };
  Tensor query = part(0, 0), key = part(1, sizes[0]), value = part(2, sizes[0] + sizes[1]);
  if (past) {
    requireRank(past, 5, "the past");
    key = concat({take(past, n.builder.full(Int32, {}, 0), 0), key}, 2);
    value = concat({take(past, n.builder.full(Int32, {}, 1), 0), value}, 2);
  }
  return {attend(n, query, key, value, past ? past.getExtent(3) : 0, mask, bias),
          n.wantsOutput(1) ? concat({unsqueeze(key, {0}), unsqueeze(value, {0})}, 0) : Tensor()};
}

Results buildAttention(Node &n) {
  Tensor projected = matmul(n[0], n[1]);
  return attendToSelf(n, n.hasInput(2) ? projected + n[2] : projected, n.getOptional(3),
                      n.getOptional(4), n.getOptional(5));
}

Results buildQuantizedAttention(Node &n) {
  Tensor projected =
      multiplyQuantized({n[0], n[3], n.getOptional(6)}, {n[1], n[4], n.getOptional(7)});
  return attendToSelf(n, projected + n[2], n.getOptional(5), n.getOptional(8), {});
}

/// A cache of `length` positions, with `fresh` after each sequence's own number of past positions.
/// What lies beyond is zero or, with `keepsRest`, stays.
Tensor appendToCache(const Tensor &past, const Tensor &fresh, const Tensor &pastCounts,
                     const Size &length, bool keepsRest = false) {
  Shape shape = fresh.getShape();
  shape[2] = length;
  Tensor offsets = countAlong(fresh.getBuilder(), {length, 1}, 0) - pastCounts;
  Tensor freshCount = castTo(fresh.getBuilder().known(Int64, {}, {fresh.getExtent(2)}), Int32);
  Tensor isFresh = (offsets >= 0) & (offsets < freshCount);
  Tensor moved = gather(fresh, shape, indicesOf(shape),
                        {{2, where(isFresh, offsets, like(offsets, 0))}}, OutOfRange::Impossible);
  Tensor zero = like(fresh, 0), kept = zero;
  if (past) {
    Shape expected = shape;
    expected[2] = past.getExtent(2);
    kept = view(broadcastTo(past, expected), shape, indicesOf(shape), 0);
    kept = keepsRest ? kept : where(offsets < 0, kept, zero);
  }
  return where(isFresh, moved, kept);
}

/// In a beam search, `beams` is [batch, beams, positions], and names the beam that holds each past
/// position. It counts only for a lone query.
Tensor followBeams(const Tensor &cache, const Tensor &beams, const Tensor &pastCount,
                   const Size &queries) {
  requireRank(beams, 3, "the cache indirection");
  Builder &builder = cache.getBuilder();
  const Size &batch = cache.getExtent(0), &length = cache.getExtent(2);
  Size width = max(beams.getExtent(1), 1), row = Size::index(0, batch);
  auto perRow = [&](const Size &formula) {
    return reshape(builder.fromIndices(Int32, {batch}, formula), {batch, 1, 1, 1});
  };
  Tensor isPast = countAlong(builder, {length, 1}, 0) <
                  pastCount * builder.fromIndices(Int32, {}, max(2 - queries, 0));
  Tensor named =
      perRow(row - mod(row, width)) + reshape(castTo(beams, Int32), {batch, 1, length, 1});
  return gather(cache, cache.getShape(), indicesOf(cache.getShape()),
                {{0, where(isPast, named, perRow(row))}});
}

/// The caches keep their capacity, and input 8 says how much of them is filled. A mask and a bias
/// cover only what is filled after this step.
Results attendInPlace(Node &n, const Tensor &query, const Tensor &key, const Tensor &value) {
  requireRank(n[6], 4, "the past key");
  Size capacity = n[6].getExtent(2), room = capacity - key.getExtent(2);
  n.builder.require(room, "the cache is shorter than the keys");
  // A length that leaves no room fails the run, as an index out of range does.
  Tensor given = reshape(castTo(n[8], Int32), {});
  Tensor pastCount = take(countAlong(n.builder, {max(room, 0) + 1}, 0),
                          where(given < 0, like(given, INT32_MAX), given), 0);
  Tensor keys = appendToCache(n[6], key, pastCount, capacity, /*keepsRest=*/true);
  Tensor values = appendToCache(n[7], value, pastCount, capacity, /*keepsRest=*/true);
  auto widen = [&](const Tensor &x) {
    if (!x || x.getRank() < 2)
      return x;
    Shape shape = x.getShape();
    shape.back() = capacity;
    return view(x, shape, indicesOf(shape), 0);
  };
  Tensor isFilled = countAlong(n.builder, {capacity}, 0) <
                    pastCount + n.builder.fromIndices(Int32, {}, key.getExtent(2));
  // The rest may hold anything, and a weight of zero would not hide a NaN.
  auto read = [&](const Tensor &cache) {
    return where(unsqueeze(isFilled, {1}),
                 n.hasInput(9) ? followBeams(cache, n[9], pastCount, query.getExtent(2)) : cache,
                 like(cache, 0));
  };
  Tensor scores =
      scoreMasked(n, query, read(keys), widen(n.getOptional(4)), widen(n.getOptional(5)));
  Tensor visible =
      n.getInt("unidirectional", 0) ? isFilled & (getAges(scores, 0) + pastCount >= 0) : isFilled;
  scores = where(visible, scores, like(scores, kLowest));
  return {joinHeads(multiplyHeads(softmax(scores, {-1}), read(values))), keys, values};
}

Results buildMultiHeadAttention(Node &n) {
  if (!n.hasInput(1) || !n.hasInput(2))
    refuse("a packed query, key and value are not supported");
  auto part = [&](size_t input) {
    Tensor x = n[input];
    // Keys and values that come in heads have their bias already.
    if (input > 0 && x.getRank() == 4)
      return x;
    if (n.hasInput(3)) {
      Size start = n[0].getExtent(-1) * static_cast<int64_t>(input);
      n.builder.require(n[3].getExtent(-1) - start - x.getExtent(-1), "the bias is too short");
      x = x + slice(n[3], -1, start, x.getExtent(-1));
    }
    return splitHeads(x, countHeads(n));
  };
  Tensor query = part(0), key = part(1), value = part(2);
  if (n.hasInput(6) && n.hasInput(8))
    return attendInPlace(n, query, key, value);
  if (n.hasInput(6)) {
    key = concat({n[6], key}, 2);
    value = concat({n[7], value}, 2);
  }
  Size pastCount = n.hasInput(6) ? n[6].getExtent(2) : 0;
  return {attend(n, query, key, value, pastCount, n.getOptional(4), n.getOptional(5)), key, value};
}

/// Turns pairs of the first features by the angles of each position. `positions` is [batch or 1,
/// positions], and a table has a row for each position and a column for each pair.
Tensor rotate(const Tensor &x, const Tensor &positions, const Tensor &cosines, const Tensor &sines,
              bool interleaved) {
  requireRank(positions, 2, "the position ids");
  requireRank(cosines, 2, "the cosine cache");
  if (sines.getShape() != cosines.getShape())
    refuse("the sine and cosine caches have different shapes");
  const Size &pairs = cosines.getExtent(1);
  Size rest = x.getExtent(3) - pairs * 2;
  x.getBuilder().require(rest, "the caches have more pairs of features than a head has");
  Tensor cosine = unsqueeze(take(cosines, positions, 0), {1});
  Tensor sine = unsqueeze(take(sines, positions, 0), {1});
  int64_t step = interleaved ? 2 : 1;
  Tensor first = slice(x, 3, 0, pairs, step),
         second = slice(x, 3, interleaved ? 1 : pairs, pairs, step);
  int64_t side = interleaved ? 4 : 3;
  Tensor turned = concat({unsqueeze(first * cosine - second * sine, {side}),
                          unsqueeze(first * sine + second * cosine, {side})},
                         side);
  Shape shape = x.getShape();
  shape[3] = pairs * 2;
  return concat({reshape(turned, shape), slice(x, 3, pairs * 2, rest)}, 3);
}

Tensor buildRotaryEmbedding(Node &n) {
  refuseIfSet(n, "is_packed_batching");
  if (n.getFloat("scale", 1) != 1)
    refuse("attribute 'scale' is supported only as 1");
  requireRank(n[2], 2, "the cosine cache");
  Size width = n[2].getExtent(1) * 2;
  int64_t heads = n.getInt("num_heads", 0), turned = n.getInt("rotary_embedding_dim", 0);
  n.builder.require(min(width - turned, turned), "rotary_embedding_dim does not fit the caches");
  bool inHeads = n[0].getRank() == 4;
  Tensor x =
      inHeads ? n[0]
              : splitHeads(n[0], heads != 0 && turned != 0 ? countHeads(n)
                                                           : floorDiv(n[0].getExtent(-1), width));
  Tensor positions = n[1];
  // A single number is the position of the first element.
  if (positions.getRank() < 2)
    positions =
        reshape(castTo(positions, Int32), {1, 1}) + countAlong(n.builder, {x.getExtent(2)}, 0);
  auto table = [&](size_t input) {
    n.builder.require(n[input].getExtent(-1) - turned / 2, "a cache is too narrow");
    return turned == 0 ? n[input] : slice(n[input], -1, 0, turned / 2);
  };
  x = rotate(x, positions, table(2), table(3), n.getInt("interleaved", 0) != 0);
  return inHeads ? x : joinHeads(x);
}

Results buildGroupQueryAttention(Node &n) {
  refuseIfSet(n, "qk_output");
  int64_t heads = countHeads(n), shared = countHeads(n, "kv_num_heads");
  Tensor all = n.hasInput(1) ? Tensor() : splitHeads(n[0], heads + 2 * shared);
  Tensor query = all ? slice(all, 1, 0, heads) : splitHeads(n[0], heads);
  Tensor key = all ? slice(all, 1, heads, shared) : splitHeads(n[1], shared);
  Tensor value = all ? slice(all, 1, heads + shared, shared) : splitHeads(n[2], shared);
  if (countElements(n[6].getShape()) != 1)
    refuse("the total sequence length must be a scalar");
  Size batch = query.getExtent(0), count = query.getExtent(2), total = n.getShape(6)[0];
  n.builder.require(total - count, "the total sequence length is less than the query's");

  // A first prompt may be padded at its end, and has no past.
  Tensor pastCounts = reshape(castTo(n[5], Int32), {batch, 1, 1, 1}) -
                      castTo(n.builder.known(Int64, {}, {count - 1}), Int32);
  pastCounts =
      relu(pastCounts) * castTo(n.builder.known(Int64, {}, {min(total - count, 1)}), Int32);
  // Where the sizes alone show that every sequence fills its cache, that can grow in place.
  std::optional<std::vector<Scalar>> ends = n[5].getKnown();
  bool appends = ends && n.hasInput(3) && n[3].getExtent(2) + count == total &&
                 std::ranges::count(*ends, Scalar(total - 1)) == std::ssize(*ends);
  if (appends)
    pastCounts = n.builder.known(Int32, {batch, 1, 1, 1}, {total - count});
  Tensor positions = pastCounts + countAlong(n.builder, {count, 1}, 0);
  bool interleaved = n.getInt("rotary_interleaved", 0) != 0;
  if (n.getInt("do_rotary", 0)) {
    Tensor ids = n.hasInput(9) ? n[9] : reshape(positions, {batch, count});
    query = rotate(query, ids, n[7], n[8], interleaved);
    key = rotate(key, ids, n[7], n[8], interleaved);
  }
  Size length = n.hasInput(3) ? max(total, n[3].getExtent(2)) : total;
  key = appends ? concat({n[3], key}, 2) : appendToCache(n.getOptional(3), key, pastCounts, length);
  value = appends ? concat({n[4], value}, 2)
                  : appendToCache(n.getOptional(4), value, pastCounts, length);

  Tensor scores = capScores(n, score(query, slice(key, 2, 0, total), getScale(n)));
  if (n.hasInput(10))
    scores = scores + broadcastTo(n[10], scores.getShape());
  Tensor age = positions - countAlong(n.builder, {total}, 0), visible = age >= 0;
  if (int64_t window = n.getInt("local_window_size", -1); window >= 0)
    visible = visible & (age < static_cast<double>(std::min<int64_t>(window, INT32_MAX)));
  scores = where(visible, scores, like(scores, kLowest));
  // A sink is one more score, which takes its share of the softmax and has no value.
  if (n.getInt("smooth_softmax", 0) == 1 || n.hasInput(11)) {
    Tensor sink = n.hasInput(11) ? reshape(n[11], {heads, 1, 1}) : like(scores, 0);
    scores = concat({scores, broadcastTo(sink, {batch, heads, count, 1})}, 3);
  }
  Tensor weights = slice(softmax(scores, {-1}), 3, 0, total);
  return {joinHeads(multiplyHeads(weights, slice(value, 2, 0, total))), key, value};
}

} // namespace

Operators getMicrosoftAttentionOperators() {
  return {
      {"Attention", 1, buildAttention, kMicrosoft},
      {"GroupQueryAttention", 1, buildGroupQueryAttention, kMicrosoft},
      {"MultiHeadAttention", 1, buildMultiHeadAttention, kMicrosoft},
      {"QAttention", 1, buildQuantizedAttention, kMicrosoft},
      {"RotaryEmbedding", 1, buildRotaryEmbedding, kMicrosoft},
  };
}

} // namespace modelc::onnx_import
