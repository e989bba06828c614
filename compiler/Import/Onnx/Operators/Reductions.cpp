#include "compiler/Builder/Numerics/Floats.h"
#include "compiler/Import/Onnx/Operators.h"

namespace modelc::onnx_import {
namespace {

using X = const Tensor &;
using Along = const Axes &;

/// Handles the attributes that all the Reduce operators share. `formula` keeps the axes.
auto reduction(const std::function<Tensor(X, Along)> &formula) {
  return [formula](Node &n) {
    Axes axes = n.getIntsOrInput("axes", 1);
    bool noneMeansAll = n.getInt("noop_with_empty_axes", 0) == 0;
    if (axes.empty() && noneMeansAll)
      axes = allAxes(n[0].getRank());
    Tensor result = formula(n[0], axes);
    return n.getInt("keepdims", 1) ? result : squeeze(result, axes);
  };
}

auto plain(Reduction kind) {
  return reduction([kind](X x, Along axes) { return reduce(kind, x, axes); });
}

/// For formulas with a root or a logarithm, which also take integers.
auto inFloats(const std::function<Tensor(X, Along)> &formula) {
  return reduction([formula](X x, Along axes) {
    if (isFloat(x.getType()))
      return formula(x, axes);
    return castTo(formula(castTo(x, ElementType::Float32), axes), x.getType());
  });
}

Tensor sum(X x, Along axes) { return reduce(Reduction::Sum, x, axes); }

Tensor logSumExp(X x, Along axes) {
  Tensor largest = reduce(Reduction::Max, x, axes);
  Tensor shift = where(isFinite(largest), largest, like(x, 0));
  return log(sum(exp(x - shift), axes)) + shift;
}

auto argExtreme(Reduction kind) {
  return [kind](Node &n) {
    int64_t axis = n[0].resolveAxis(n.getInt("axis", 0));
    Size extent = n[0].getExtent(axis);
    Tensor positions = n.getInt("select_last_index", 0)
                           ? n.builder.known(ElementType::Int64, {}, {extent - 1}) -
                                 findExtreme(kind, reverse(n[0], axis), axis)
                           : findExtreme(kind, n[0], axis);
    return n.getInt("keepdims", 1) ? unsqueeze(positions, {axis}) : positions;
  };
}

Axes getSpatialAxes(X x) {
  if (x.getRank() < 2)
    refuse("the input needs a batch and channels, but has the shape {0}", toString(x.getShape()));
  Axes axes = allAxes(x.getRank());
  return {axes.begin() + 2, axes.end()};
}

Tensor buildGlobalLpPool(Node &n) {
  auto p = static_cast<double>(n.getInt("p", 2));
  return pow(sum(pow(abs(n[0]), like(n[0], p)), getSpatialAxes(n[0])), like(n[0], 1 / p));
}

} // namespace

Operators getReductionOperators() {
  return {
      {"ArgMax", 1, argExtreme(Reduction::Max)},
      {"ArgMin", 1, argExtreme(Reduction::Min)},
      {"GlobalAveragePool", 1, [](Node &n) { return mean(n[0], getSpatialAxes(n[0])); }},
      {"GlobalLpPool", 2, buildGlobalLpPool},
      {"GlobalMaxPool", 1,
       [](Node &n) { return reduce(Reduction::Max, n[0], getSpatialAxes(n[0])); }},
      {"ReduceL1", 1, reduction([](X x, Along axes) { return sum(abs(x), axes); })},
      {"ReduceL2", 1, inFloats([](X x, Along axes) { return sqrt(sum(x * x, axes)); })},
      {"ReduceLogSum", 1, inFloats([](X x, Along axes) { return log(sum(x, axes)); })},
      {"ReduceLogSumExp", 1, inFloats(logSumExp)},
      {"ReduceMax", 1, plain(Reduction::Max)},
      {"ReduceMean", 1, reduction(mean)},
      {"ReduceMin", 1, plain(Reduction::Min)},
      {"ReduceProd", 1, plain(Reduction::Product)},
      {"ReduceSum", 1, plain(Reduction::Sum)},
      {"ReduceSumSquare", 1, reduction([](X x, Along axes) { return sum(x * x, axes); })},
  };
}

} // namespace modelc::onnx_import
