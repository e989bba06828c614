#ifndef MODELC_RUNTIME_SIZES_H
#define MODELC_RUNTIME_SIZES_H

#include "bundle/Bundle.h"

namespace modelc::runtime {

/// The values of a bundle's symbols and expressions during one run.
class Sizes {
public:
  Status init(const Bundle &owner);

  /// Starts a run. A symbol counts as its minimum until it is set.
  void unsetSymbols();
  [[nodiscard]] bool isSet(uint32_t symbol) const { return origins[symbol] != Origin::Unset; }
  [[nodiscard]] int64_t symbol(uint32_t index) const { return symbols[index]; }
  /// Expressions show the new value after the next `evaluate`.
  void set(uint32_t symbol, int64_t value);
  /// For a value from a Read step. Fails if it is out of range.
  Status setRead(uint32_t symbol, int32_t value);
  /// Starts another step of the run.
  void unsetReads();
  void evaluate();

  /// Tests each size check whose symbols are all set.
  [[nodiscard]] Status check() const;

  int64_t operator[](uint32_t expression) const { return values[expression]; }
  /// Whether all of an expression's symbols are set.
  [[nodiscard]] bool isKnown(uint32_t expression) const { return known[expression]; }

  /// Changes whenever a value does, and is never zero.
  [[nodiscard]] uint64_t version() const { return changes; }

private:
  enum class Origin : uint8_t { Unset, Given, Read };

  const Bundle *bundle = nullptr;
  Array<int64_t> symbols;
  Array<Origin> origins;
  Array<int64_t> values;
  Array<bool> known;
  uint64_t changes = 1;
};

/// Reports a failure in the model's terms, as MODELC_CHECK_FAILED.
Status failCheck(const Bundle &bundle, const schema::Failure &failure);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_SIZES_H
