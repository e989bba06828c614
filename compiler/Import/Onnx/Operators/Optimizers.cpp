// One step of gradient descent. After the rate and the step's number come all the weights, then all
// their gradients, then each kind of state. The outputs are the weights and the states.
#include "compiler/Import/Onnx/Operators.h"

namespace modelc::onnx_import {
namespace {

struct Step {
  Tensor rate, number, weights;
  /// With the pull of regularisation.
  Tensor gradient;
  std::vector<Tensor> states;
};

/// `update` gives the new weights and states.
auto optimizer(size_t states, Results (*update)(Node &, const Step &)) {
  return [=](Node &n) {
    size_t count = n.countOutputs() / (1 + states);
    if (n.countOutputs() != count * (1 + states) ||
        n.getInputs().size() != 2 + count * (2 + states))
      refuse("{0} inputs do not fit {1} outputs", n.getInputs().size(), n.countOutputs());
    Results results(n.countOutputs());
    for (size_t i = 0; i < count; ++i) {
      Tensor weights = n[2 + i];
      Step step = {reshape(castTo(n[0], weights.getType()), {}),
                   reshape(castTo(n[1], weights.getType()), {}), weights,
                   n.getFloat("norm_coefficient", 0) * weights + n[2 + count + i]};
      for (size_t state = 0; state < states; ++state)
        step.states.push_back(n[2 + (2 + state) * count + i]);
      Results updated = update(n, step);
      for (size_t kind = 0; kind <= states; ++kind)
        results[kind * count + i] = updated[kind];
    }
    return results;
  };
}

Results adagrad(Node &n, const Step &step) {
  const auto &[rate, number, weights, gradient, states] = step;
  Tensor squares = states[0] + gradient * gradient;
  Tensor decayed = rate / (1 + number * n.getFloat("decay_factor", 0));
  return {weights - decayed * gradient / (sqrt(squares) + n.getFloat("epsilon", 1e-6)), squares};
}

Results adam(Node &n, const Step &step) {
  const auto &[rate, number, weights, gradient, states] = step;
  double alpha = n.getFloat("alpha", 0.9F), beta = n.getFloat("beta", 0.999F);
  Tensor average = alpha * states[0] + (1 - alpha) * gradient;
  Tensor squares = beta * states[1] + (1 - beta) * gradient * gradient;
  // 1 - decay ** number, without cancellation.
  auto warmth = [&](double decay) { return -expm1(number * log(like(number, decay))); };
  Tensor unbiased = where(number > 0, rate * sqrt(warmth(beta)) / warmth(alpha), rate);
  Tensor moved = weights - unbiased * average / (sqrt(squares) + n.getFloat("epsilon", 1e-6));
  return {(1 - n.getFloat("norm_coefficient_post", 0)) * moved, average, squares};
}

Results momentum(Node &n, const Step &step) {
  const auto &[rate, number, weights, gradient, states] = step;
  double alpha = n.getFloat("alpha");
  Tensor velocity = alpha * states[0] + where(number > 0, n.getFloat("beta") * gradient, gradient);
  bool looksAhead = n.getChoice("mode", {"standard", "nesterov"}) == "nesterov";
  return {weights - rate * (looksAhead ? gradient + alpha * velocity : velocity), velocity};
}

} // namespace

Operators getOptimizerOperators() {
  const std::string domain = "ai.onnx.preview.training";
  return {
      {"Adagrad", 1, optimizer(1, adagrad), domain},
      {"Adam", 1, optimizer(2, adam), domain},
      {"Momentum", 1, optimizer(1, momentum), domain},
  };
}

} // namespace modelc::onnx_import
