// What the functions of the C API share: argument checks, and the casts from handles.

#ifndef MODELC_RUNTIME_HANDLES_H
#define MODELC_RUNTIME_HANDLES_H

#include "run/GuestFrame.h"

#include <algorithm>
#include <cstring>

namespace modelc::runtime {

inline Bundle *unwrap(modelc_bundle *handle) { return reinterpret_cast<Bundle *>(handle); }
inline Device *unwrap(modelc_device *handle) { return reinterpret_cast<Device *>(handle); }
inline HostBuffer *unwrap(modelc_buffer *handle) { return reinterpret_cast<HostBuffer *>(handle); }
inline Loader *unwrap(modelc_model *handle) { return reinterpret_cast<Loader *>(handle); }
inline Runner *unwrap(modelc_session *handle) { return reinterpret_cast<Runner *>(handle); }
inline GuestFrame *unwrap(modelc_vulkan_frame *handle) {
  return reinterpret_cast<GuestFrame *>(handle);
}
inline const Bundle *unwrap(const modelc_bundle *handle) {
  return reinterpret_cast<const Bundle *>(handle);
}
inline const Device *unwrap(const modelc_device *handle) {
  return reinterpret_cast<const Device *>(handle);
}
inline const HostBuffer *unwrap(const modelc_buffer *handle) {
  return reinterpret_cast<const HostBuffer *>(handle);
}
inline const Loader *unwrap(const modelc_model *handle) {
  return reinterpret_cast<const Loader *>(handle);
}
inline const Runner *unwrap(const modelc_session *handle) {
  return reinterpret_cast<const Runner *>(handle);
}
inline const GuestFrame *unwrap(const modelc_vulkan_frame *handle) {
  return reinterpret_cast<const GuestFrame *>(handle);
}

inline Status failOnNull(const char *parameter) {
  return fail(MODELC_INVALID_ARGUMENT, "%s is null", parameter);
}

inline Status checkUsable(const ProcessBound *object, const char *parameter) {
  return object ? object->checkNotInherited() : failOnNull(parameter);
}

/// Opens each function that takes a device, a model, a session or a frame.
#define MODELC_USE(handle)                                                                         \
  DriverUse use;                                                                                   \
  MODELC_TRY(checkUsable(unwrap(handle), #handle))

/// An inherited object is left as it is.
template <typename T>
void releaseHandle(T *object) {
  DriverUse use;
  if (object && !object->isInherited())
    Ref<T>::release(object);
}

/// Reads options from a caller built against any version of the header. Fields that the caller
/// lacks are zero. Fields that this library lacks must be zero, or a request would be ignored.
template <typename Options>
Status readOptions(const Options *given, Options &options) {
  options = {};
  if (!given)
    return MODELC_OK;
  if (given->struct_size < sizeof(given->struct_size))
    return fail(MODELC_INVALID_ARGUMENT, "options.struct_size is not set");
  size_t known = std::min(given->struct_size, sizeof(Options));
  std::memcpy(&options, given, known);
  Bytes unknown =
      Bytes(reinterpret_cast<const std::byte *>(given), given->struct_size).subspan(known);
  if (std::ranges::any_of(unknown, [](std::byte byte) { return byte != std::byte{0}; }))
    return fail(MODELC_UNSUPPORTED,
                "an option is set that modelc " MODELC_VERSION " does not have");
  return MODELC_OK;
}

/// Makes a T, runs `init(object, options)`, and hands the object out only if that succeeds.
template <typename T, typename Options, typename Handle, typename Init>
Status createHandle(const Options *given, Handle **handle, const Init &init) {
  if (!handle)
    return failOnNull("the out_ parameter");
  *handle = nullptr;
  Options options;
  MODELC_TRY(readOptions(given, options));
  // It covers the destruction after a failure too.
  std::optional<DriverUse> use;
  if (!std::is_same_v<T, Bundle>)
    use.emplace();
  Ref<T> object;
  MODELC_TRY(object.create());
  MODELC_TRY(init(*object, options));
  *handle = reinterpret_cast<Handle *>(object.detach());
  return MODELC_OK;
}

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_HANDLES_H
