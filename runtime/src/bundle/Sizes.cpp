#include "bundle/Sizes.h"

#include "Arithmetic.h"

namespace modelc::runtime {

Status Sizes::init(const Bundle &owner, const schema::Program &program,
                   const int64_t *sessionRooms) {
  bundle = &owner;
  rooms = sessionRooms;
  const auto &nodes = *owner.schedule().expressions();
  MODELC_TRY(symbols.allocate(owner.symbols().size()));
  MODELC_TRY(origins.allocate(symbols.size()));
  MODELC_TRY(readNumbers.allocate(symbols.size()));
  MODELC_TRY(values.allocate(nodes.size()));
  MODELC_TRY(known.allocate(nodes.size()));
  uint32_t shared = owner.schedule().programs()->Get(0)->expressions_begin();
  uint32_t end = program.expressions_end() != 0 ? program.expressions_end() : nodes.size();
  MODELC_TRY(all.allocate(end));
  for (uint32_t index = 0; index < end; ++index)
    if (index < shared || index >= program.expressions_begin())
      all[allCount++] = index;
  unsetSymbols();
  evaluateWithRooms();
  MODELC_TRY(varying.allocate(allCount));
  for (uint32_t index : std::span(all.data(), allCount))
    if (!known[index])
      varying[varyingCount++] = index;
  return MODELC_OK;
}

void Sizes::unsetSymbols() {
  for (size_t symbol = 0; symbol < symbols.size(); ++symbol) {
    symbols[symbol] = bundle->symbols()[symbol].min;
    origins[symbol] = Origin::Unset;
  }
}

void Sizes::set(uint32_t symbol, int64_t value) {
  symbols[symbol] = value;
  origins[symbol] = Origin::Given;
}

Status Sizes::setRead(uint32_t symbol, int64_t value) {
  const modelc_symbol_info &info = bundle->symbols()[symbol];
  if (value < info.min || value > info.max)
    return fail(MODELC_CHECK_FAILED,
                "the model computed %s=%" PRId64 ", but %s was compiled for %s=%" PRId64
                "..%" PRId64,
                info.name, value, bundle->name(), info.name, info.min, info.max);
  // This is a loop's next iteration, whose checks must not see the values of the one before.
  // Its last dispatches may still use them.
  for (size_t other = 0; origins[symbol] == Origin::Read && other < symbols.size(); ++other)
    if (origins[other] == Origin::Read && readNumbers[other] > readNumbers[symbol])
      origins[other] = Origin::Outdated;
  symbols[symbol] = value;
  origins[symbol] = Origin::Read;
  readNumbers[symbol] = ++readCount;
  return MODELC_OK;
}

Status Sizes::compute(const Entry &entry) {
  const uint32_t *first = varying.data();
  for (const schema::ComputedSymbol *computed : entry.computed) {
    evaluate({first, std::upper_bound(first, first + varyingCount, computed->value())});
    MODELC_TRY(setRead(computed->symbol(), values[computed->value()]));
    origins[computed->symbol()] = Origin::Given;
  }
  evaluate();
  return MODELC_OK;
}

void Sizes::unsetReads() {
  for (size_t symbol = 0; symbol < symbols.size(); ++symbol) {
    if (origins[symbol] != Origin::Read && origins[symbol] != Origin::Outdated)
      continue;
    symbols[symbol] = bundle->symbols()[symbol].min;
    origins[symbol] = Origin::Unset;
  }
}

void Sizes::evaluate() { evaluate({varying.data(), varyingCount}); }

void Sizes::evaluateWithRooms() { evaluate({all.data(), allCount}); }

void Sizes::evaluate(std::span<const uint32_t> nodes) {
  const auto &expressions = *bundle->schedule().expressions();
  for (uint32_t index : nodes) {
    const schema::Expression &node = *expressions[index];
    if (node.op() == schema::Operator::Element)
      continue;
    int64_t value = format::evaluate(node, symbols.data(), rooms, values.data());
    if (std::exchange(values[index], value) != value)
      ++changes;
    if (node.op() == schema::Operator::Symbol)
      known[index] = isSet(node.value());
    else
      known[index] = format::isLeaf(node) || (known[node.lhs()] && known[node.rhs()]);
  }
}

Status Sizes::check(const Entry &entry) const {
  for (const schema::SizeCheck *check : entry.checks) {
    if (!known[check->slack()] || values[check->slack()] >= 0)
      continue;
    failCheck(*bundle, *check->failure());
    const char *separator = "\n  note: this run has ";
    for (size_t symbol = 0; symbol < symbols.size(); ++symbol)
      if (isSet(symbol))
        appendToError("%s%s=%" PRId64, std::exchange(separator, ", "),
                      bundle->symbols()[symbol].name, symbols[symbol]);
    return MODELC_CHECK_FAILED;
  }
  return MODELC_OK;
}

Status failCheck(const Bundle &bundle, const schema::Failure &failure) {
  return fail(MODELC_CHECK_FAILED, "%s: %s%s%s", bundle.name(), failure.node()->c_str(),
              failure.node()->size() == 0 ? "" : ": ", failure.message()->c_str());
}

} // namespace modelc::runtime
