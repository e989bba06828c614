// Activations and arithmetic.
#include "compiler/Import/Caffe/Layer.h"

#include <cmath>

namespace modelc::caffe {
namespace {

/// The layer's parameters, less the choice of a library to run it with.
const Field &getParameters(const Layer &layer, const char *name) {
  layer.get(name).ignore({"engine"});
  return layer.get(name);
}

Tensor buildRelu(Layer &layer) {
  double slope = getParameters(layer, "relu_param").getNumber("negative_slope", 0);
  return slope == 0 ? relu(layer[0]) : leakyRelu(layer[0], like(layer[0], slope));
}

Tensor buildPRelu(Layer &layer) {
  const Field &parameters = layer.get("prelu_param");
  parameters.ignore({"filler"});
  Shape shape = parameters.getBool("channel_shared", false) ? Shape() : getExtents(layer[0], 1, 2);
  return leakyRelu(layer[0], placeAt(layer.takeBlob(shape, "slopes"), layer[0], 1));
}

/// `scale * x + shift`, which several layers start with.
Tensor scaleAndShift(const Layer &layer, const Field &parameters) {
  double scale = parameters.getNumber("scale", 1), shift = parameters.getNumber("shift", 0);
  Tensor x = scale == 1 ? layer[0] : layer[0] * scale;
  return shift == 0 ? x : x + shift;
}

/// A base of -1 stands for e.
double getLogOfBase(const Field &parameters) {
  double base = parameters.getNumber("base", -1);
  if (base != -1 && !(base > 0))
    refuse("the base must be positive or -1, but is {0}", base);
  return base == -1 ? 1 : std::log(base);
}

Tensor buildPower(Layer &layer) {
  const Field &parameters = layer.get("power_param");
  Tensor x = scaleAndShift(layer, parameters);
  double power = parameters.getNumber("power", 1);
  return power == 1 ? x : pow(x, like(x, power));
}

Tensor buildEltwise(Layer &layer) {
  const Field &parameters = layer.get("eltwise_param");
  parameters.ignore({"stable_prod_grad"});
  std::string operation = parameters.getChoice("operation", {"PROD", "SUM", "MAX"}, "SUM");
  std::vector<double> factors = parameters.getNumbers("coeff");
  if (!factors.empty() && (operation != "SUM" || factors.size() != layer.bottoms.size()))
    refuse("only a sum takes coefficients, and it needs one for each bottom");
  auto getTerm = [&](size_t bottom) {
    requireShape(layer[bottom], layer[0].getShape(), "bottom " + std::to_string(bottom));
    return factors.empty() || factors[bottom] == 1 ? layer[bottom]
                                                   : layer[bottom] * factors[bottom];
  };
  Tensor result = getTerm(0);
  for (size_t bottom = 1; bottom < layer.bottoms.size(); ++bottom)
    result = operation == "SUM"    ? result + getTerm(bottom)
             : operation == "PROD" ? result * getTerm(bottom)
                                   : maximum(result, getTerm(bottom));
  return result;
}

/// The second bottom, or else a blob over `num_axes` axes.
Tensor getOperand(Layer &layer, const Field &parameters, const char *role) {
  parameters.ignore({"filler", "bias_filler"});
  int64_t count = parameters.getInteger("num_axes", 1);
  if (layer.bottoms.size() > 1)
    return layer[1];
  if (count == 0)
    return layer.takeBlob({}, role);
  int64_t axis = layer[0].resolveAxis(parameters.getInteger("axis", 1));
  return layer.takeBlob(getExtents(layer[0], axis, count == -1 ? layer[0].getRank() : axis + count),
                        role);
}

Tensor buildScale(Layer &layer) {
  const Field &parameters = layer.get("scale_param");
  int64_t axis = parameters.getInteger("axis", 1);
  Tensor scale = getOperand(layer, parameters, "scale");
  Tensor y = layer[0] * placeAt(scale, layer[0], axis);
  if (!parameters.getBool("bias_term", false))
    return y;
  return y + placeAt(layer.takeBlob(scale.getShape(), "bias"), y, axis);
}

Tensor buildBias(Layer &layer) {
  const Field &parameters = layer.get("bias_param");
  return layer[0] +
         placeAt(getOperand(layer, parameters, "bias"), layer[0], parameters.getInteger("axis", 1));
}

/// Faster R-CNN's fork can leave the scaling to inference.
Tensor buildDropout(Layer &layer) {
  const Field &parameters = getParameters(layer, "dropout_param");
  double ratio = parameters.getNumber("dropout_ratio", 0.5);
  return parameters.getBool("scale_train", true) ? layer[0] : layer[0] * (1 - ratio);
}

} // namespace

Handlers getElementwiseHandlers() {
  return {
      {"AbsVal", [](Layer &l) { return abs(l[0]); }},
      {"BNLL", [](Layer &l) { return softplus(l[0]); }},
      {"Bias", buildBias},
      {"Clip",
       [](Layer &l) {
         return clip(l[0], l.get("clip_param").getNumber("min"),
                     l.get("clip_param").getNumber("max"));
       }},
      {"Dropout", buildDropout},
      {"ELU", [](Layer &l) { return elu(l[0], l.get("elu_param").getNumber("alpha", 1)); }},
      {"Eltwise", buildEltwise},
      {"Exp",
       [](Layer &l) {
         return exp(scaleAndShift(l, l.get("exp_param")) * getLogOfBase(l.get("exp_param")));
       }},
      {"Log",
       [](Layer &l) {
         return log(scaleAndShift(l, l.get("log_param"))) / getLogOfBase(l.get("log_param"));
       }},
      {"PReLU", buildPRelu},
      {"Power", buildPower},
      {"ReLU", buildRelu},
      {"ReLU6", [](Layer &l) { return clip(l[0], 0, 6); }},
      {"Scale", buildScale},
      {"Sigmoid",
       [](Layer &l) {
         getParameters(l, "sigmoid_param");
         return sigmoid(l[0]);
       }},
      {"Swish",
       [](Layer &l) { return l[0] * sigmoid(l[0] * l.get("swish_param").getNumber("beta", 1)); }},
      {"TanH",
       [](Layer &l) {
         getParameters(l, "tanh_param");
         return tanh(l[0]);
       }},
      {"Threshold",
       [](Layer &l) {
         return castTo(l[0] > l.get("threshold_param").getNumber("threshold", 0), l[0].getType());
       }},
  };
}

} // namespace modelc::caffe
