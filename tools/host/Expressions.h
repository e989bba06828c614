// A bundle's size expressions, outside a run.

#ifndef MODELC_HOST_EXPRESSIONS_H
#define MODELC_HOST_EXPRESSIONS_H

#include "bundle_generated.h"

#include <string>
#include <vector>

namespace modelc::host {

/// The value of every expression, given one for each symbol.
std::vector<int64_t> evaluateAll(const schema::Bundle &bundle, const std::vector<int64_t> &symbols);

/// Such as "(seq + 7) / 8", where "/" rounds down. Very deep parts are cut to "...".
std::string formatExpression(const schema::Bundle &bundle, uint32_t expression);

} // namespace modelc::host

#endif // MODELC_HOST_EXPRESSIONS_H
