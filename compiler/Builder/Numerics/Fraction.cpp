#include "compiler/Builder/Numerics/Fraction.h"

#include <cmath>
#include <numeric>

namespace modelc {

Fraction Fraction::simplify() const {
  if (isWhole())
    return {roundDown()};
  int64_t common = 0;
  // The lowest integer has no magnitude to take.
  auto include = [&](int64_t number) {
    common = std::gcd(common, number == INT64_MIN ? 1 : number);
  };
  for (const Size *part : {&numerator, &denominator}) {
    include(part->getConstantTerm());
    for (const Term &term : part->getTerms())
      include(term.coefficient);
  }
  return {floorDiv(numerator, common), floorDiv(denominator, common)};
}

std::optional<Fraction> toFraction(double value) {
  constexpr int64_t kMaxDenominator = 1 << 14;
  if (!(std::abs(value) <= INT32_MAX))
    return std::nullopt;
  Fraction best;
  double leastError = INFINITY;
  for (int64_t denominator = 1; denominator <= kMaxDenominator; ++denominator) {
    double numerator = std::round(value * static_cast<double>(denominator));
    double near = numerator / static_cast<double>(denominator);
    if (std::abs(near - value) < leastError) {
      leastError = std::abs(near - value);
      best = {static_cast<int64_t>(numerator), denominator};
    }
    if (static_cast<float>(near) == static_cast<float>(value))
      break;
  }
  return best;
}

} // namespace modelc
