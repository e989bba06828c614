// Protobuf's text format, read with no schema. Every fork of Caffe has fields of its own, and a
// tree that remembers what was read can name the layer and the field that nothing understood.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace modelc::caffe {

/// A field: either one value, or a message with fields of its own.
class Field {
public:
  /// Every field of this name, in order. All of the getters mark what they find as read.
  std::vector<const Field *> getAll(std::string_view key) const;
  bool has(std::string_view key) const { return !getAll(key).empty(); }
  /// An empty message if it is absent.
  const Field &getMessage(std::string_view key) const;

  /// Without a fallback, the field must be there.
  int64_t getInteger(std::string_view key, std::optional<int64_t> fallback = {}) const;
  double getNumber(std::string_view key, std::optional<double> fallback = {}) const;
  bool getBool(std::string_view key, bool fallback) const;
  std::string getText(std::string_view key) const;
  /// `choices` are in the order of their numbers, from `firstNumber` on.
  std::string getChoice(std::string_view key, const std::vector<std::string> &choices,
                        const std::string &fallback, int firstNumber = 0) const;

  std::vector<int64_t> getIntegers(std::string_view key) const;
  std::vector<double> getNumbers(std::string_view key) const;
  std::vector<std::string> getTexts(std::string_view key) const;

  /// Marks fields as read, with all that is in them.
  void ignore(std::initializer_list<std::string_view> keys) const;
  /// Refuses a field, at any depth, that nothing has read.
  void refuseUnread() const;

  std::string name, value;
  std::vector<Field> fields;
  bool isMessage = false;
  int line = 0;

private:
  const Field *getOnly(std::string_view key, bool isRequired) const;

  enum class Use : uint8_t { None, Read, Ignored };
  mutable Use use = Use::None;
};

Field parsePrototxt(std::string_view content);

} // namespace modelc::caffe
