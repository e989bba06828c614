// What a model may ask of the Builder. A small file can describe endless work, through functions
// that double at every level, nested loops or formulas that are squared again and again. So an
// import has a budget of steps that grows with the file, and a formula has a largest length.
#pragma once

#include "compiler/Builder/Core/Builder.h"

namespace modelc {

/// A step is about the work of folding one element.
constexpr int64_t kFreeSteps = 2'000'000, kStepsPerByte = 32, kStepsPerTensor = 16;

/// Raises the budget for a file that belongs to the model.
void grantSteps(Builder &builder, size_t fileBytes);
/// Refuses the model once the budget is gone.
void spendSteps(Builder &builder, int64_t steps);
/// For bytes that are about to be written or walked through.
void spendOnBytes(Builder &builder, size_t bytes);
bool isOutOfSteps(const Builder &builder);

/// The operations and operands in a formula, or nothing if it is too long to work with.
std::optional<int64_t> measureFormula(const Size &size);
/// Refuses a formula that is too long.
int64_t checkFormula(const Size &size);

/// Refuses a shape that no kernel could index.
void checkLimits(const Shape &shape);

} // namespace modelc
