// The C API with owners and results, for C++17. It throws nothing and allocates nothing.
//
//   auto bundle = modelc::Bundle::openFile("model.mcb");
//   auto device = modelc::Device::create();
//   if (!bundle || !device)
//     return report(modelc_last_error());
//   auto model = modelc::Model::create(*device, *bundle);
//   ...
//   const int64_t shape[] = {1, 784};
//   if (auto outputs = session->run({modelc::tensor("pixels", pixels, shape)}))
//     use(modelc::elements<float>((*outputs)[0]));
//
// modelc.h says what each call does. `get()` gives the handle, for any C function.

#ifndef MODELC_MODELC_HPP
#define MODELC_MODELC_HPP

#include "modelc.h"

#include <initializer_list>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

namespace modelc {

/// True for success. After a failure, `modelc_last_error` says why.
class [[nodiscard]] Status {
public:
  Status(modelc_status code = MODELC_OK) : status(code) {}
  explicit operator bool() const { return status == MODELC_OK; }
  modelc_status code() const { return status; }

private:
  modelc_status status;
};

/// A status and a value, which is empty after a failure.
template <typename T>
class [[nodiscard]] Result : public Status {
public:
  Result(modelc_status code, T value) : Status(code), value(std::move(value)) {}
  T &operator*() & { return value; }
  const T &operator*() const & { return value; }
  T operator*() && { return std::move(value); }
  T *operator->() { return &value; }
  const T *operator->() const { return &value; }

private:
  T value;
};

/// Elements that something else owns.
template <typename T>
class View {
public:
  View() = default;
  View(const T *data, size_t size) : first(data), count(size) {}
  /// For an argument: the list lasts only until the call returns.
  View(const std::initializer_list<T> &list) : View(list.begin(), list.size()) {}
  template <typename Container, typename = std::enable_if_t<std::is_convertible_v<
                                    decltype(std::data(std::declval<Container &>())), const T *>>>
  View(const Container &container) : View(std::data(container), std::size(container)) {}

  const T *data() const { return first; }
  size_t size() const { return count; }
  bool empty() const { return count == 0; }
  const T *begin() const { return first; }
  const T *end() const { return first + count; }
  const T &operator[](size_t index) const { return first[index]; }

private:
  const T *first = nullptr;
  size_t count = 0;
};

namespace detail {

template <typename T>
constexpr modelc_type typeOf() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "fill in a modelc_tensor instead");
  constexpr modelc_type step = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
  if (std::is_same_v<T, bool>)
    return MODELC_TYPE_BOOL;
  if (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? MODELC_TYPE_FLOAT32 : MODELC_TYPE_FLOAT64;
  return (std::is_signed_v<T> ? MODELC_TYPE_INT8 : MODELC_TYPE_UINT8) + step;
}

template <typename Handle, void (*Release)(Handle *)>
class Owner {
public:
  Handle *get() const { return handle.get(); }

private:
  template <typename Object, typename Create, typename... Arguments>
  friend Result<Object> create(Create, Arguments...);

  struct Deleter {
    void operator()(Handle *owned) const { Release(owned); }
  };
  std::unique_ptr<Handle, Deleter> handle;
};

template <typename Object, typename Create, typename... Arguments>
Result<Object> create(Create function, Arguments... arguments) {
  Object object;
  decltype(object.get()) made = nullptr;
  modelc_status status = function(arguments..., &made);
  object.handle.reset(made);
  return {status, std::move(object)};
}

/// So that a caller may leave `struct_size` at zero.
template <typename Options>
const Options *sized(Options &options) {
  options.struct_size = sizeof(options);
  return &options;
}

} // namespace detail

/// Borrows all three arguments. `shape` is an array or a container of int64_t.
template <typename T, typename Shape>
modelc_tensor tensor(const char *name, const T *data, const Shape &shape) {
  return {name, detail::typeOf<T>(), static_cast<uint32_t>(std::size(shape)), std::data(shape),
          data};
}
template <typename T, typename Shape>
modelc_tensor tensor(const char *name, const T *data, const Shape &&shape) = delete;

/// Empty if the tensor has another type, or no data on the host.
template <typename T>
View<T> elements(const modelc_tensor &tensor) {
  if (tensor.type != detail::typeOf<T>() || !tensor.data)
    return {};
  size_t count = 1;
  for (uint32_t axis = 0; axis < tensor.rank; ++axis)
    count *= static_cast<size_t>(tensor.shape[axis]);
  return {static_cast<const T *>(tensor.data), count};
}

class Bundle : public detail::Owner<modelc_bundle, modelc_bundle_release> {
public:
  static Result<Bundle> openFile(const char *path, modelc_bundle_options options = {}) {
    return detail::create<Bundle>(modelc_bundle_open_file, path, detail::sized(options));
  }
  static Result<Bundle> openMemory(const void *data, size_t size,
                                   modelc_bundle_options options = {}) {
    return detail::create<Bundle>(modelc_bundle_open_memory, data, size, detail::sized(options));
  }
  static Result<Bundle> openDescriptor(int descriptor, uint64_t offset, uint64_t size,
                                       modelc_bundle_options options = {}) {
    return detail::create<Bundle>(modelc_bundle_open_descriptor, descriptor, offset, size,
                                  detail::sized(options));
  }

  const modelc_bundle_info &info() const { return *modelc_bundle_get_info(get()); }
  const modelc_entry_info *entry(size_t at) const { return modelc_bundle_get_entry(get(), at); }
  const modelc_tensor_info *input(size_t at) const { return modelc_bundle_get_input(get(), at); }
  const modelc_tensor_info *output(size_t at) const { return modelc_bundle_get_output(get(), at); }
  const modelc_tensor_info *state(size_t at) const { return modelc_bundle_get_state(get(), at); }
  const modelc_symbol_info *symbol(size_t at) const { return modelc_bundle_get_symbol(get(), at); }
};

class Device : public detail::Owner<modelc_device, modelc_device_release> {
public:
  static Result<Device> create(modelc_device_options options = {}) {
    return detail::create<Device>(modelc_device_create, detail::sized(options));
  }

  const modelc_device_info &info() const { return *modelc_device_get_info(get()); }
};

class Buffer : public detail::Owner<modelc_buffer, modelc_buffer_release> {
public:
  static Result<Buffer> create(const Device &device, size_t size,
                               modelc_buffer_options options = {}) {
    return detail::create<Buffer>(modelc_buffer_create, device.get(), size, detail::sized(options));
  }

  const modelc_buffer_info &info() const { return *modelc_buffer_get_info(get()); }
  template <typename T>
  T *data() const {
    return static_cast<T *>(info().data);
  }
};

class Model : public detail::Owner<modelc_model, modelc_model_release> {
public:
  static Result<Model> create(const Device &device, const Bundle &bundle,
                              modelc_model_options options = {}) {
    return detail::create<Model>(modelc_model_create, device.get(), bundle.get(),
                                 detail::sized(options));
  }

  const modelc_model_info &info() const { return *modelc_model_get_info(get()); }
};

class Session : public detail::Owner<modelc_session, modelc_session_release> {
public:
  /// In the model's order. They last until the session's next run.
  using Outputs = View<modelc_tensor>;

  static Result<Session> create(const Model &model, modelc_session_options options = {}) {
    return detail::create<Session>(modelc_session_create, model.get(), detail::sized(options));
  }

  const modelc_session_info &info() const { return *modelc_session_get_info(get()); }
  size_t outputCount() const { return get() ? info().entry->output_count : 0; }
  Status selectEntry(const char *name) { return modelc_session_select_entry(get(), name); }

  Result<Outputs> run(View<modelc_tensor> inputs) {
    const modelc_tensor *first = nullptr;
    modelc_status status = modelc_session_run(get(), inputs.data(), inputs.size(), &first);
    return {status, Outputs(first, first ? outputCount() : 0)};
  }
  Status start(View<modelc_tensor> inputs, modelc_run_options options = {}) {
    return modelc_session_start(get(), inputs.data(), inputs.size(), detail::sized(options));
  }
  Result<Outputs> wait(uint64_t timeoutNanoseconds = UINT64_MAX) {
    const modelc_tensor *first = nullptr;
    modelc_status status = modelc_session_wait(get(), timeoutNanoseconds, &first);
    return {status, Outputs(first, first ? outputCount() : 0)};
  }

  Result<modelc_tensor> readState(const char *name) {
    const modelc_tensor *state = nullptr;
    modelc_status status = modelc_session_read_state(get(), name, &state);
    return {status, state ? *state : modelc_tensor{}};
  }
  Status writeState(const modelc_tensor &state) {
    return modelc_session_write_state(get(), &state);
  }
  Status resetState() { return modelc_session_reset_state(get()); }
  Status resetStateRow(const char *name, uint32_t axis, int64_t row) {
    return modelc_session_reset_state_row(get(), name, axis, row);
  }
  Result<int64_t> stateLength(const char *name) const {
    int64_t length = 0;
    modelc_status status = modelc_session_get_state_length(get(), name, &length);
    return {status, length};
  }
  Status truncateState(const char *name, int64_t length) {
    return modelc_session_truncate_state(get(), name, length);
  }

  Status startGenerating(View<int32_t> prompt, modelc_generate_options options = {}) {
    return modelc_session_start_generating(get(), prompt.data(), prompt.size(),
                                           detail::sized(options));
  }
  Result<modelc_tokens> nextTokens() {
    modelc_tokens tokens = {};
    modelc_status status = modelc_session_next_tokens(get(), &tokens);
    return {status, tokens};
  }
};

} // namespace modelc

#endif // MODELC_MODELC_HPP
