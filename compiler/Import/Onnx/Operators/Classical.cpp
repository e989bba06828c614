// The preprocessing and linear models of ai.onnx.ml, on numbers.
#include "compiler/Builder/Ops/Sorting.h"
#include "compiler/Import/Onnx/Lists.h"
#include "compiler/Import/Onnx/Operators.h"
#include "compiler/Import/Onnx/Scores.h"

namespace modelc::onnx_import {
namespace {

Tensor getFloatList(Node &n, std::string_view name, std::vector<double> fallback) {
  return makeList(n.builder, n.getFloats(name, std::move(fallback)));
}

Tensor buildArrayFeatureExtractor(Node &n) {
  Tensor x = n[0].getRank() == 1 ? unsqueeze(n[0], {0}) : n[0];
  return take(x, reshape(n[1], {countElements(n[1].getShape())}), -1);
}

Tensor buildBinarizer(Node &n) {
  Tensor x = isFloat(n[0].getType()) ? n[0] : castTo(n[0], ElementType::Float32);
  return castTo(x > n.getFloat("threshold", 0), n[0].getType());
}

Tensor buildFeatureVectorizer(Node &n) {
  std::vector<Tensor> parts = n.getInputs();
  std::vector<int64_t> widths = n.getInts("inputdimensions");
  if (widths.size() != parts.size())
    refuse("there are {0} dimensions for {1} inputs", widths.size(), parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    Tensor rows = toFeatures(parts[i]);
    Shape shape = {rows.getExtent(0), widths[i]};
    parts[i] = view(rows, shape, indicesOf(shape), 0);
  }
  return concat(parts, 1);
}

/// Equality in which NaN equals itself.
Tensor isSame(const Tensor &lhs, const Tensor &rhs) {
  return isFloat(lhs.getType()) ? equal(lhs, rhs) | (isNaN(lhs) & isNaN(rhs)) : equal(lhs, rhs);
}

Tensor buildImputer(Node &n) {
  Tensor x = n[0];
  Tensor missing = n.builder.full(ElementType::Float32, {}, n.getFloat("replaced_value_float", 0));
  Tensor integer = n.builder.known(ElementType::Int64, {}, {n.getInt("replaced_value_int64", 0)});
  Tensor values = isFloat(x.getType()) ? makeList(n.builder, n.getFloats("imputed_value_floats"))
                                       : makeList(n.builder, n.getInts("imputed_value_int64s"));
  return where(isSame(x, castTo(isFloat(x.getType()) ? missing : integer, x.getType())),
               broadcastTo(castTo(values, x.getType()), x.getShape()), x);
}

/// `prefix` is "keys" or "values".
Tensor getTable(Node &n, const std::string &prefix) {
  if (n.has(prefix + "_strings"))
    refuse("it works on strings, which are not supported");
  if (n.has(prefix + "_floats"))
    return makeList(n.builder, n.getFloats(prefix + "_floats"));
  return n.has(prefix + "_int64s") ? makeList(n.builder, n.getInts(prefix + "_int64s"))
                                   : n.getTensor(prefix + "_tensor");
}

Tensor buildLabelEncoder(Node &n) {
  n.ignore({"default_string"});
  Tensor keys = getTable(n, "keys"), values = getTable(n, "values");
  if (keys.getRank() != 1 || keys.getShape() != values.getShape())
    refuse("the keys and the values differ in number");
  Tensor number = n.builder.full(ElementType::Float32, {1}, n.getFloat("default_float", -0.0));
  Tensor integer = n.builder.sizes({n.getInt("default_int64", -1)});
  Tensor fallback = n.has("default_tensor")
                        ? reshape(n.getTensor("default_tensor"), {1})
                        : castTo(isFloat(values.getType()) ? number : integer, values.getType());
  return take(concat({fallback, values}, 0), lookUp(keys, n[0]), 0);
}

Tensor applyLinearModel(Node &n, const Size &targets) {
  Tensor x = toFeatures(n[0]);
  Tensor weights = reshape(getFloatList(n, "coefficients", {}), {targets, x.getExtent(1)});
  Tensor scores = contract(x, {0, 2}, weights, {1, 2}, {0, 1});
  return scores + broadcastTo(getFloatList(n, "intercepts", {0}), scores.getShape());
}

Results buildLinearClassifier(Node &n) {
  n.ignore({"multi_class"});
  Tensor labels = getLabels(n, "classlabels_ints");
  Size count = n.has("intercepts") ? std::ssize(n.getFloats("intercepts")) : labels.getExtent(0);
  Tensor scores = applyLinearModel(n, count);
  // Two classes may share one score.
  if (count == 1 && labels.getExtent(0) == 2) {
    if (n.getString("post_transform", "NONE") != "LOGISTIC")
      refuse("one score for two classes is supported only with the LOGISTIC transform");
    scores = concat({-scores, scores}, 1);
  }
  return {pickLabels(labels, scores), transformScores(n, scores)};
}

Tensor buildNormalizer(Node &n) {
  Tensor x = castTo(n[0], ElementType::Float32);
  std::string kind = n.getChoice("norm", {"MAX", "L1", "L2"});
  Tensor norm = kind == "MAX"  ? reduce(Reduction::Max, x, {-1})
                : kind == "L1" ? reduce(Reduction::Sum, abs(x), {-1})
                               : sqrt(reduce(Reduction::Sum, x * x, {-1}));
  return x / where(equal(norm, like(x, 0)), like(x, 1), norm);
}

Tensor buildOneHotEncoder(Node &n) {
  if (n.has("cats_strings"))
    refuse("it works on strings, which are not supported");
  Tensor hot = equal(unsqueeze(castTo(n[0], ElementType::Int64), {-1}),
                     makeList(n.builder, n.getInts("cats_int64s")));
  Tensor result = castTo(hot, ElementType::Float32);
  if (n.getInt("zeros", 1))
    return result;
  // An unknown category must fail the run, as an index out of range does.
  Tensor isUnknown = reduce(Reduction::Max, result, {-1}) < 1;
  return result * take(n.builder.known(ElementType::Float32, {2}, {1.0, 1.0}),
                       2 * castTo(isUnknown, ElementType::Int32), 0);
}

Tensor buildScaler(Node &n) {
  Tensor x = castTo(n[0], ElementType::Float32);
  Tensor centered = x - broadcastTo(getFloatList(n, "offset", {0}), x.getShape());
  return centered * broadcastTo(getFloatList(n, "scale", {1}), x.getShape());
}

Tensor buildSvmRegressor(Node &n) {
  std::string kind = n.getChoice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  std::vector<double> parameters = n.getFloats("kernel_params", std::vector<double>());
  parameters.resize(3);
  double gamma = parameters[0], shift = parameters[1], degree = parameters[2];
  Tensor x = toFeatures(n[0]), weights = getFloatList(n, "coefficients", {});
  Tensor vectors = getFloatList(n, "support_vectors", {});
  if (int64_t count = n.getInt("n_supports", 0)) {
    vectors = reshape(vectors, {count, x.getExtent(1)});
    if (kind == "RBF") {
      Tensor difference = unsqueeze(x, {1}) - vectors;
      x = exp(-gamma * reduceWindow(Reduction::Sum, difference * difference, 1));
    } else {
      x = contract(x, {0, 2}, vectors, {1, 2}, {0, 1});
      x = kind == "POLY"      ? pow(gamma * x + shift, like(x, degree))
          : kind == "SIGMOID" ? tanh(gamma * x + shift)
                              : x;
    }
  }
  Tensor scores = matmul(x, unsqueeze(weights, {1})) + reshape(getFloatList(n, "rho", {0}), {});
  if (n.getInt("one_class", 0))
    scores = where(scores > 0, like(scores, 1), like(scores, -1));
  return transformScores(n, scores);
}

} // namespace

Operators getClassicalOperators() {
  const std::string domain = "ai.onnx.ml";
  return {
      {"ArrayFeatureExtractor", 1, buildArrayFeatureExtractor, domain},
      {"Binarizer", 1, buildBinarizer, domain},
      {"FeatureVectorizer", 1, buildFeatureVectorizer, domain},
      {"Imputer", 1, buildImputer, domain},
      {"LabelEncoder", 2, buildLabelEncoder, domain},
      {"LinearClassifier", 1, buildLinearClassifier, domain},
      {"LinearRegressor", 1,
       [](Node &n) { return transformScores(n, applyLinearModel(n, n.getInt("targets", 1))); },
       domain},
      {"Normalizer", 1, buildNormalizer, domain},
      {"OneHotEncoder", 1, buildOneHotEncoder, domain},
      {"Scaler", 1, buildScaler, domain},
      {"SVMRegressor", 1, buildSvmRegressor, domain},
  };
}

} // namespace modelc::onnx_import
