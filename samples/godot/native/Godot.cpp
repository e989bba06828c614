#include "Godot.h"

#include <algorithm>

/// One of Godot's functions, by the name of its type and its own.
#define GODOT(Type, name) reinterpret_cast<GDExtensionInterface##Type>(findFunction(#name))

namespace godot {

namespace {

GDExtensionInterfaceGetProcAddress findFunction = nullptr;
GDExtensionClassLibraryPtr ownLibrary = nullptr;

/// A StringName.
class Name {
public:
  explicit Name(const char *text) {
    GODOT(StringNameNewWithUtf8Chars, string_name_new_with_utf8_chars)(get(), text);
  }
  Name(const Name &) = delete;
  ~Name() {
    GODOT(VariantGetPtrDestructor,
          variant_get_ptr_destructor)(GDEXTENSION_VARIANT_TYPE_STRING_NAME)(get());
  }
  void *get() { return static_cast<void *>(&storage); }

private:
  void *storage = nullptr;
};

void callMethod(void *method, GDExtensionClassInstancePtr self,
                const GDExtensionConstVariantPtr *given, GDExtensionInt count,
                GDExtensionVariantPtr result, GDExtensionCallError *error) {
  Variant arguments = Variant::fromList({});
  for (GDExtensionConstVariantPtr argument : std::span(given, count))
    arguments.append(Variant(argument));
  static_cast<const Method *>(method)->call(self, arguments).copyTo(result);
  error->error = GDEXTENSION_CALL_OK;
}

GDExtensionObjectPtr createObject(void *description, GDExtensionBool) {
  const Class &described = *static_cast<const Class *>(description);
  GDExtensionObjectPtr object =
      GODOT(ClassdbConstructObject2, classdb_construct_object2)(Name("RefCounted").get());
  GODOT(ObjectSetInstance, object_set_instance)(object, Name(described.name).get(),
                                                described.create());
  return object;
}

} // namespace

Variant::Variant(GDExtensionConstVariantPtr source) {
  GODOT(VariantNewCopy, variant_new_copy)(storage.data(), source);
}

Variant::~Variant() { GODOT(VariantDestroy, variant_destroy)(storage.data()); }

void Variant::copyTo(GDExtensionUninitializedVariantPtr target) const {
  GODOT(VariantNewCopy, variant_new_copy)(target, storage.data());
}

Variant Variant::create(GDExtensionVariantType type) {
  Variant made;
  GDExtensionCallError error{};
  GODOT(VariantConstruct, variant_construct)(type, made.storage.data(), nullptr, 0, &error);
  return made;
}

void *Variant::contents(GDExtensionVariantType type) const {
  if (GODOT(VariantGetType, variant_get_type)(storage.data()) != type)
    return nullptr;
  return GODOT(GetVariantGetInternalPtrFunc, variant_get_ptr_internal_getter)(type)(storage.data());
}

Variant Variant::call(const char *method, GDExtensionConstVariantPtr argument) const {
  Variant result;
  GDExtensionCallError error{};
  GODOT(VariantCall, variant_call)(storage.data(), Name(method).get(), &argument, argument ? 1 : 0,
                                   result.storage.data(), &error);
  return result;
}

Variant Variant::fromInteger(int64_t value) {
  Variant made = create(GDEXTENSION_VARIANT_TYPE_INT);
  *static_cast<int64_t *>(made.contents(GDEXTENSION_VARIANT_TYPE_INT)) = value;
  return made;
}

Variant Variant::fromText(const char *text) {
  Variant made = create(GDEXTENSION_VARIANT_TYPE_STRING);
  GODOT(StringNewWithUtf8Chars,
        string_new_with_utf8_chars)(made.contents(GDEXTENSION_VARIANT_TYPE_STRING), text);
  return made;
}

Variant Variant::fromBytes(std::span<const uint8_t> bytes) {
  Variant made = create(GDEXTENSION_VARIANT_TYPE_PACKED_BYTE_ARRAY);
  made.call("resize", fromInteger(std::ssize(bytes)).storage.data());
  if (!bytes.empty())
    std::ranges::copy(bytes, GODOT(PackedByteArrayOperatorIndex, packed_byte_array_operator_index)(
                                 made.contents(GDEXTENSION_VARIANT_TYPE_PACKED_BYTE_ARRAY), 0));
  return made;
}

Variant Variant::fromList(std::initializer_list<Variant> items) {
  Variant made = create(GDEXTENSION_VARIANT_TYPE_ARRAY);
  for (const Variant &item : items)
    made.append(item);
  return made;
}

int64_t Variant::integer() const {
  const void *value = contents(GDEXTENSION_VARIANT_TYPE_INT);
  return value ? *static_cast<const int64_t *>(value) : 0;
}

std::string Variant::text() const {
  Variant encoded = call("to_utf8_buffer");
  std::span<const uint8_t> letters = encoded.bytes();
  return {letters.begin(), letters.end()};
}

std::span<const uint8_t> Variant::bytes() const {
  const void *array = contents(GDEXTENSION_VARIANT_TYPE_PACKED_BYTE_ARRAY);
  if (!array || size() == 0)
    return {};
  return {
      GODOT(PackedByteArrayOperatorIndexConst, packed_byte_array_operator_index_const)(array, 0),
      static_cast<size_t>(size())};
}

void connect(GDExtensionInterfaceGetProcAddress find, GDExtensionClassLibraryPtr library) {
  findFunction = find;
  ownLibrary = library;
}

void registerClass(const Class &described) {
  GDExtensionClassCreationInfo4 info{.is_exposed = 1,
                                     .create_instance_func = createObject,
                                     .free_instance_func =
                                         [](void *description, GDExtensionClassInstancePtr self) {
                                           static_cast<const Class *>(description)->destroy(self);
                                         },
                                     .class_userdata = const_cast<Class *>(&described)};
  Name name(described.name), none("");
  GODOT(ClassdbRegisterExtensionClass4,
        classdb_register_extension_class4)(ownLibrary, name.get(), Name("RefCounted").get(), &info);

  // Without this usage, the type NIL would mean that a method returns nothing.
  constexpr uint32_t kNilIsVariant = 1 << 17;
  void *emptyText = nullptr;
  GDExtensionPropertyInfo anything{GDEXTENSION_VARIANT_TYPE_NIL,    none.get(),   none.get(), 0,
                                   static_cast<void *>(&emptyText), kNilIsVariant};
  for (const Method &method : described.methods) {
    Name methodName(method.name);
    GDExtensionClassMethodInfo methodInfo{.name = methodName.get(),
                                          .method_userdata = const_cast<Method *>(&method),
                                          .call_func = callMethod,
                                          .method_flags = GDEXTENSION_METHOD_FLAG_VARARG,
                                          .has_return_value = 1,
                                          .return_value_info = &anything};
    GODOT(ClassdbRegisterExtensionClassMethod,
          classdb_register_extension_class_method)(ownLibrary, name.get(), &methodInfo);
  }
}

} // namespace godot
