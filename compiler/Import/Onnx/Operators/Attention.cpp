// The standard Attention. ONNX has corrected its function body in place since release 1.21, so the
// library's copy of that is not to be trusted.
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Import/Onnx/Heads.h"
#include "compiler/Import/Onnx/Operators.h"

#include <cmath>

namespace modelc::onnx_import {
namespace {

using enum ElementType;

enum Input : uint8_t { Query, Key, Value, Mask, PastKey, PastValue, KeyCounts };

/// What the node does to the scores before the softmax. Both parts broadcast to their shape.
class Masking {
public:
  Masking(Node &n, const Tensor &scores, const Size &pastCount)
      : builder(n.builder), shape(scores.getShape()) {
    if (n.hasInput(Mask))
      addMask(n[Mask], scores.getType());
    Tensor keys = countAlong(builder, {1, 1, 1, shape[3]}, 3);
    Tensor firstQuery = builder.known(Int32, {}, {pastCount});
    // In a cache of fixed size, the queries are the last of the keys that are in use.
    if (n.hasInput(KeyCounts)) {
      Tensor counts = reshape(narrowPositions(n[KeyCounts]), {shape[0], 1, 1, 1});
      keepOnly(keys < counts);
      firstQuery = counts - builder.known(Int32, {}, {shape[2]});
    }
    int64_t left = getWindow(n, "left_window_size"), right = getWindow(n, "right_window_size");
    // Otherwise every query sees the first key.
    mayHideRows = bias || visible || left >= 0;
    right = n.getInt("is_causal", 0) != 0 ? 0 : right;
    if (left < 0 && right < 0)
      return;
    Indices at = indicesOf(Shape{1, 1, shape[2], shape[3]});
    Tensor age = builder.fromIndices(Int32, {1, 1, shape[2], shape[3]}, at[2] - at[3]) + firstQuery;
    if (left >= 0)
      keepOnly(age <= static_cast<double>(left));
    if (right >= 0)
      keepOnly(age >= static_cast<double>(-right));
  }

  Tensor apply(const Tensor &scores) const {
    Tensor biased = bias ? scores + broadcastTo(bias, shape) : scores;
    return visible ? where(broadcastTo(visible, shape), biased, like(scores, -INFINITY)) : biased;
  }

  /// Zeros in place of the rows that have no key to attend to, whose softmax is NaN.
  Tensor clearHiddenRows(const Tensor &x) const {
    if (!mayHideRows)
      return x;
    Tensor counts = bias ? ~equal(bias, like(bias, -INFINITY)) : visible;
    counts = castTo(bias && visible ? counts & visible : counts, Int32);
    return where(broadcastTo(reduce(Reduction::Max, counts, {-1}), x.getShape()) > 0, x,
                 like(x, 0));
  }

private:
  static int64_t getWindow(Node &n, std::string_view attribute) {
    int64_t size = n.getInt(attribute, -1);
    if (size < -1)
      refuse("'{0}' must be -1 or more, but is {1}", attribute, size);
    return std::min<int64_t>(size, INT32_MAX);
  }

  void keepOnly(const Tensor &keys) { visible = visible ? visible & keys : keys; }

  /// The keys beyond a short mask are hidden.
  void addMask(const Tensor &given, ElementType type) {
    Tensor mask = given.getType() == Bool ? given : castTo(given, type);
    builder.require(shape[3] - mask.getExtent(-1), "the mask is longer than the keys");
    Shape padded = mask.getShape();
    padded.back() = shape[3];
    if (mask.getType() == Bool)
      keepOnly(view(mask, padded, indicesOf(padded), 0));
    else
      bias = view(mask, padded, indicesOf(padded), -INFINITY);
  }

  Builder &builder;
  Shape shape;
  /// Either may be null.
  Tensor bias, visible;
  bool mayHideRows = false;
};

Results buildAttention(Node &n) {
  // The softmax is never computed in less than float32.
  n.ignore({"softmax_precision"});
  bool inHeads = n[Query].getRank() == 4;
  if (inHeads)
    n.ignore({"q_num_heads", "kv_num_heads"});
  auto part = [&](Input input, std::string_view heads) {
    requireRank(n[input], inHeads ? 4 : 3, "a query, key or value");
    return inHeads ? n[input] : splitHeads(n[input], countHeads(n, heads));
  };
  Tensor query = part(Query, "q_num_heads"), key = part(Key, "kv_num_heads"),
         value = part(Value, "kv_num_heads");
  Size pastCount;
  if (n.hasInput(PastKey) || n.hasInput(PastValue)) {
    if (n.hasInput(KeyCounts))
      refuse("nonpad_kv_seqlen does not go with past_key and past_value");
    key = concat({n[PastKey], key}, 2);
    value = concat({n[PastValue], value}, 2);
    pastCount = n[PastKey].getExtent(2);
  }

  Tensor scores =
      score(query, key, n.has("scale") ? std::optional(n.getFloat("scale")) : std::nullopt);
  Masking masking(n, scores, pastCount);
  Tensor capped = capScores(n, scores), masked = masking.apply(capped);
  Tensor weights = relabel(softmax(masked, {-1}), value.getType());
  Tensor result = relabel(masking.clearHiddenRows(multiplyHeads(weights, value)), query.getType());

  int64_t mode = n.getInt("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3)
    refuse("'qk_matmul_output_mode' must be from 0 to 3, but is {0}", mode);
  std::array stages = {scores, capped, masked,
                       relabel(masking.clearHiddenRows(weights), query.getType())};
  return {inHeads ? result : joinHeads(result), key, value, stages[mode]};
}

} // namespace

Operators getAttentionOperators() { return {{"Attention", 23, buildAttention}}; }

} // namespace modelc::onnx_import
