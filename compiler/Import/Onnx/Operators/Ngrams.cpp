// Counts n-grams of integers, by comparing each one in the pool with each place in the input.
#include "compiler/Builder/Core/Limits.h"
#include "compiler/Import/Onnx/Lists.h"
#include "compiler/Import/Onnx/Operators.h"

namespace modelc::onnx_import {
namespace {

/// `x` is [rows, items] and `grams` is [grams, length]. Gives [rows, grams].
Tensor countGrams(const Tensor &x, const Tensor &grams, int64_t maxSkip) {
  Size items = x.getExtent(1), length = grams.getExtent(1);
  int64_t gaps = length == 1 ? 1 : std::min(maxSkip, items.getMax()) + 1;
  Shape shape = {x.getExtent(0), grams.getExtent(0), gaps, items, length};
  Indices at = indicesOf(shape);
  Size item = at[3] + at[4] * (at[2] + 1);
  Tensor matches = equal(view(x, shape, {at[0], item}, 0), view(grams, shape, {at[1], at[4]})) &
                   (x.getBuilder().fromIndices(ElementType::Int32, shape, items - item) > 0);
  Tensor found = reduceWindow(Reduction::Min, castTo(matches, ElementType::Float32), 1);
  return reduceWindow(Reduction::Sum, found, 2);
}

Tensor buildTfIdfVectorizer(Node &n) {
  if (n.has("pool_strings"))
    refuse("it works on strings, which are not supported");
  if (n[0].getRank() < 1 || n[0].getRank() > 2)
    refuse("the input needs one or two axes, but has the shape {0}", toString(n[0].getShape()));
  Tensor x = castTo(n[0].getRank() == 1 ? unsqueeze(n[0], {0}) : n[0], ElementType::Int64);
  std::vector<int64_t> pool = n.getInts("pool_int64s"), starts = n.getInts("ngram_counts");
  int64_t shortest = n.getInt("min_gram_length"), longest = n.getInt("max_gram_length");
  int64_t maxSkip = n.getInt("max_skip_count");
  starts.push_back(std::ssize(pool));
  if (starts.size() < 2 || starts[0] != 0 || !std::ranges::is_sorted(starts) || maxSkip < 0)
    refuse("ngram_counts or max_skip_count is out of range");
  Tensor items = makeList(n.builder, pool);
  std::vector<Tensor> parts;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    int64_t count = starts[length] - starts[length - 1];
    Tensor grams = reshape(slice(items, 0, starts[length - 1], count), {count / length, length});
    parts.push_back(
        length >= shortest && length <= longest
            ? countGrams(x, grams, maxSkip)
            : n.builder.full(ElementType::Float32, {x.getExtent(0), count / length}, 0));
  }
  Tensor counts = concat(parts, 1);
  std::string mode = n.getChoice("mode", {"TF", "IDF", "TFIDF"});
  std::vector<double> weights = n.getFloats("weights", std::vector<double>());
  if (mode == "IDF")
    counts = minimum(counts, like(counts, 1));
  if (mode != "TF" && !weights.empty())
    counts = counts * alongAxis(makeList(n.builder, weights), counts.getShape(), 1);

  // An output that no n-gram goes to reads an added column of zeros.
  constexpr int64_t kMaxOutputs = 1 << 26;
  std::vector<int64_t> targets = n.getInts("ngram_indexes");
  int64_t none = std::ssize(targets);
  if (targets.empty() || counts.getExtent(1) != none || std::ranges::min(targets) < 0 ||
      std::ranges::max(targets) >= kMaxOutputs)
    refuse("ngram_indexes does not fit the pool");
  spendOnBytes(n.builder, std::ranges::max(targets) * sizeof(int64_t));
  std::vector<int64_t> sources(std::ranges::max(targets) + 1, none);
  for (int64_t gram = 0; gram < none; ++gram)
    if (std::exchange(sources[targets[gram]], gram) != none)
      refuse("ngram_indexes has {0} twice", targets[gram]);
  Shape padded = {x.getExtent(0), none + 1};
  Tensor result = take(view(counts, padded, indicesOf(padded), 0), makeList(n.builder, sources), 1,
                       OutOfRange::Impossible);
  return n[0].getRank() == 1 ? squeeze(result, {0}) : result;
}

} // namespace

Operators getNgramOperators() { return {{"TfIdfVectorizer", 9, buildTfIdfVectorizer}}; }

} // namespace modelc::onnx_import
