#include "compiler/Builder/Core/Limits.h"

#include "compiler/Builder/Core/GraphState.h"

namespace modelc {
namespace {

constexpr size_t kMaxRank = 16;
constexpr size_t kBytesPerStep = 64;
constexpr int64_t kMaxFormulaLength = 20'000;
/// Products are multiplied out, so these bound what one more product can cost.
constexpr size_t kMaxTerms = 512, kMaxDegree = 32;

/// Stops early, because formulas that share their parts can be exponentially long.
bool addLength(const Size &size, int64_t &length) {
  if (++length > kMaxFormulaLength || size.getTerms().size() > kMaxTerms)
    return false;
  for (const Term &term : size.getTerms()) {
    if (term.factors.size() > kMaxDegree)
      return false;
    for (const AtomRef &atom : term.factors) {
      ++length;
      if (!atom->isLeaf() && !(addLength(atom->lhs, length) && addLength(atom->rhs, length)))
        return false;
    }
  }
  return true;
}

[[noreturn]] void refuseFormula() {
  refuse("the formula of a size is too long: the limits are {0} terms, {1} factors in a term and "
         "{2} parts in all\n  note: fix some of the symbolic sizes with --dim",
         kMaxTerms, kMaxDegree, kMaxFormulaLength);
}

} // namespace

void grantSteps(Builder &builder, size_t fileBytes) {
  builder.getGraph().stepsAllowed += static_cast<int64_t>(fileBytes) * kStepsPerByte;
}

void spendSteps(Builder &builder, int64_t steps) {
  GraphState &graph = builder.getGraph();
  graph.stepsTaken += steps;
  if (isOutOfSteps(builder))
    refuse("expanding functions, unrolling loops and folding constants takes more than {0} steps, "
           "the limit for a model of this size",
           graph.stepsAllowed);
}

void spendOnBytes(Builder &builder, size_t bytes) {
  spendSteps(builder, static_cast<int64_t>(bytes / kBytesPerStep));
}

bool isOutOfSteps(const Builder &builder) {
  return builder.getGraph().stepsTaken > builder.getGraph().stepsAllowed;
}

std::optional<int64_t> measureFormula(const Size &size) {
  int64_t length = 0;
  return addLength(size, length) ? std::optional(length) : std::nullopt;
}

int64_t checkFormula(const Size &size) {
  std::optional<int64_t> length = measureFormula(size);
  if (!length)
    refuseFormula();
  return *length;
}

void checkLimits(const Shape &shape) {
  if (shape.size() > kMaxRank)
    refuse("a tensor has {0} axes, and the limit is {1}", shape.size(), kMaxRank);
  uint64_t count = 1;
  size_t terms = 1;
  for (const Size &extent : shape) {
    checkFormula(extent);
    // Those of the number of elements.
    terms *= std::max<size_t>(extent.getTerms().size() + (extent.getConstantTerm() != 0), 1);
    if (terms > 4 * kMaxTerms)
      refuseFormula();
    if (extent.getMax() < 0)
      refuse("a tensor has the shape {0}, with a negative size", toString(shape));
    count = llvm::SaturatingMultiply<uint64_t>(count, std::max<int64_t>(extent.getMax(), 1));
  }
  // A view can be far larger than any memory, as a window over an image is.
  if (count > uint64_t{1} << 56)
    refuse("a tensor of shape {0} is too large", toString(shape));
}

} // namespace modelc
