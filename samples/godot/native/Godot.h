// The little of Godot's C interface that the extension needs, so that it builds without godot-cpp.

#ifndef MODELC_SAMPLE_GODOT_H
#define MODELC_SAMPLE_GODOT_H

#include <gdextension_interface.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace godot {

/// A value of GDScript. Reading it as another type than it has gives zero or nothing.
class Variant {
public:
  Variant() = default;
  explicit Variant(GDExtensionConstVariantPtr source);
  Variant(const Variant &other) : Variant(other.storage.data()) {}
  Variant &operator=(const Variant &) = delete;
  ~Variant();

  static Variant fromInteger(int64_t value);
  static Variant fromText(const char *text);
  static Variant fromBytes(std::span<const uint8_t> bytes);
  static Variant fromList(std::initializer_list<Variant> items);

  [[nodiscard]] int64_t integer() const;
  [[nodiscard]] std::string text() const;
  /// They last as long as this variant.
  [[nodiscard]] std::span<const uint8_t> bytes() const;

  /// These three are for arrays.
  [[nodiscard]] int64_t size() const { return call("size").integer(); }
  Variant operator[](int64_t index) const { return call("get", fromInteger(index).storage.data()); }
  void append(const Variant &item) { call("append", item.storage.data()); }

  void copyTo(GDExtensionUninitializedVariantPtr target) const;

private:
  static Variant create(GDExtensionVariantType type);
  /// Null unless it has that type.
  [[nodiscard]] void *contents(GDExtensionVariantType type) const;
  Variant call(const char *method, GDExtensionConstVariantPtr argument = nullptr) const;

  /// Enough for a build of Godot with doubles. All zeros are `null`.
  mutable std::array<uint64_t, 5> storage{};
};

/// A method of a native class. It gets its arguments as an array.
struct Method {
  const char *name;
  Variant (*call)(void *self, const Variant &arguments);
};

/// A subclass of RefCounted. It must outlive the extension's use.
struct Class {
  const char *name;
  void *(*create)();
  void (*destroy)(void *self);
  std::span<const Method> methods;
};

void connect(GDExtensionInterfaceGetProcAddress find, GDExtensionClassLibraryPtr library);
void registerClass(const Class &described);

} // namespace godot

#endif // MODELC_SAMPLE_GODOT_H
