#ifndef MODELC_RUNTIME_SIZES_H
#define MODELC_RUNTIME_SIZES_H

#include "bundle/Bundle.h"

namespace modelc::runtime {

/// The values of a bundle's symbols and expressions during one run.
class Sizes {
public:
  /// `sessionRooms` has a value for each symbol, and must outlive this.
  Status init(const Bundle &owner, const schema::Program &program, const int64_t *sessionRooms);

  /// Starts a run. A symbol counts as its minimum until it is set.
  void unsetSymbols();
  [[nodiscard]] bool isSet(uint32_t symbol) const { return origins[symbol] >= Origin::Given; }
  [[nodiscard]] int64_t symbol(uint32_t index) const { return symbols[index]; }
  /// Expressions show the new value after the next `evaluate`.
  void set(uint32_t symbol, int64_t value);
  /// For a value from a Read step. Fails if it is out of range.
  Status setRead(uint32_t symbol, int64_t value);
  /// Gives an expression that is an input's element its value.
  void setElement(uint32_t expression, int64_t value) { values[expression] = value; }
  /// Sets the entry's computed symbols, and evaluates. Fails if one is out of range.
  Status compute(const Entry &entry);
  /// Starts another step of the run.
  void unsetReads();
  /// Evaluates what depends on symbols, which is quick, or on rooms too.
  void evaluate();
  void evaluateWithRooms();

  /// Tests each of the entry's size checks whose symbols are all set.
  [[nodiscard]] Status check(const Entry &entry) const;

  int64_t operator[](uint32_t expression) const { return values[expression]; }
  /// A field that the schema gives both at the upper bounds and as an optional expression.
  [[nodiscard]] uint64_t now(uint64_t largest, flatbuffers::Optional<uint32_t> expression) const {
    return expression ? values[*expression] : largest;
  }
  /// Whether all of an expression's symbols are set.
  [[nodiscard]] bool isKnown(uint32_t expression) const { return known[expression]; }

  /// Changes whenever a value does, and is never zero.
  [[nodiscard]] uint64_t version() const { return changes; }

private:
  enum class Origin : uint8_t { Unset, Outdated, Given, Read };

  void evaluate(std::span<const uint32_t> nodes);

  const Bundle *bundle = nullptr;
  const int64_t *rooms = nullptr;
  /// The program's expressions, and those of them that depend on a symbol.
  Array<uint32_t> all, varying;
  size_t allCount = 0, varyingCount = 0;
  Array<int64_t> symbols;
  Array<Origin> origins;
  /// For each symbol, which of all reads so far has set it.
  Array<uint64_t> readNumbers;
  uint64_t readCount = 0;
  Array<int64_t> values;
  Array<bool> known;
  uint64_t changes = 1;
};

/// Reports a failure in the model's terms, as MODELC_CHECK_FAILED.
Status failCheck(const Bundle &bundle, const schema::Failure &failure);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_SIZES_H
