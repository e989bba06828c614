// A bundle's entries, whether or not it lists their interfaces.

#ifndef MODELC_SCHEMA_ENTRIES_H
#define MODELC_SCHEMA_ENTRIES_H

#include "bundle_generated.h"

#include <algorithm>

namespace modelc::format {

/// Consecutive tables of one of the bundle's lists.
template <typename Table>
struct Tables {
  const flatbuffers::Vector<flatbuffers::Offset<Table>> *all = nullptr;
  uint32_t first = 0, last = 0;

  struct Iterator {
    const Tables *tables;
    uint32_t index;

    const Table *operator*() const { return tables->all->Get(index); }
    void operator++() { ++index; }
    bool operator==(const Iterator &) const = default;
  };

  [[nodiscard]] uint32_t size() const { return last - first; }
  const Table *operator[](uint32_t index) const { return all->Get(first + index); }
  [[nodiscard]] Iterator begin() const { return {this, first}; }
  [[nodiscard]] Iterator end() const { return {this, last}; }
};

template <typename Table>
Tables<Table> allOf(const flatbuffers::Vector<flatbuffers::Offset<Table>> *tables) {
  return {tables, 0, tables ? tables->size() : 0};
}

struct Entry {
  const char *name;
  /// Its place among the interfaces, and among each program's entries.
  uint32_t index;
  Tables<schema::Tensor> inputs, outputs;
  Tables<schema::SizeCheck> checks;
  Tables<schema::Growth> growths;
  Tables<schema::ComputedSymbol> computed;
  flatbuffers::Optional<uint32_t> condition, conditionAxis;
  /// Whether it serves the entry before it, when that one's condition is false.
  bool isAlternative;
};

/// With the alternatives.
inline uint32_t countEntries(const schema::Bundle &bundle) {
  return std::max(allOf(bundle.interfaces()).size(), 1U);
}

inline Entry getEntry(const schema::Bundle &bundle, uint32_t index) {
  Entry entry{"main",
              index,
              allOf(bundle.inputs()),
              allOf(bundle.outputs()),
              allOf(bundle.checks()),
              allOf(bundle.growths())};
  if (flatbuffers::VectorLength(bundle.interfaces()) == 0)
    return entry;
  const schema::Interface &own = *bundle.interfaces()->Get(index);
  entry.name = own.name()->c_str();
  entry.inputs.last = own.inputs_end();
  entry.outputs.last = own.outputs_end();
  entry.checks.last = own.checks_end();
  entry.growths.last = own.growths_end();
  entry.computed = allOf(own.computed());
  entry.condition = own.condition();
  entry.conditionAxis = own.condition_axis();
  if (index == 0)
    return entry;
  const schema::Interface &before = *bundle.interfaces()->Get(index - 1);
  entry.inputs.first = before.inputs_end();
  entry.outputs.first = before.outputs_end();
  entry.checks.first = before.checks_end();
  entry.growths.first = before.growths_end();
  entry.isAlternative = before.condition().has_value();
  return entry;
}

/// Whether the symbol is the length of a cache, and not a size that runs only keep or replace.
inline bool grows(const schema::Bundle &bundle, const schema::Growth &growth) {
  const schema::Expression &next = *bundle.expressions()->Get(growth.next());
  return !growth.replaces() &&
         (next.op() != schema::Operator::Symbol || next.value() != growth.symbol());
}

} // namespace modelc::format

#endif // MODELC_SCHEMA_ENTRIES_H
