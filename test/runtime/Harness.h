// The C API, wrapped for tests.

#ifndef MODELC_TEST_HARNESS_H
#define MODELC_TEST_HARNESS_H

#include "BundleBuilder.h"
#include "host/Loading.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <optional>

namespace modelc::test {

using Floats = std::vector<float>;
using Ints = std::vector<int32_t>;
using Shape = std::vector<int64_t>;

testing::AssertionResult contains(const std::string &text, const std::string &part);

/// Whether a call gave `expected`, with `part` in its message.
testing::AssertionResult failedWith(modelc_status status, modelc_status expected,
                                    const std::string &part);

/// Opens a bundle named "test.mcb", and releases it.
modelc_status verify(const File &file);

/// A builder's file, opened as "test.mcb".
struct TestBundle {
  explicit TestBundle(const BundleBuilder &builder);
  [[nodiscard]] modelc_bundle *get() const { return bundle.get(); }

  File file;
  host::Owned<modelc_bundle> bundle;
};

/// Has one axis, unless `shape` is given.
template <typename T>
host::Tensor tensorOf(const std::string &name, const std::vector<T> &values,
                      const std::optional<std::vector<int64_t>> &shape = std::nullopt) {
  auto bytes = std::as_bytes(std::span(values));
  return {name,
          std::is_same_v<T, float> ? MODELC_TYPE_FLOAT32 : MODELC_TYPE_INT32,
          shape.value_or(std::vector{static_cast<int64_t>(values.size())}),
          {bytes.begin(), bytes.end()}};
}

template <typename T>
std::vector<T> valuesOf(const modelc_tensor &tensor) {
  const auto *first = static_cast<const T *>(tensor.data);
  std::span values(first, *host::byteSize(tensor.type, host::shapeOf(tensor)) / sizeof(T));
  return {values.begin(), values.end()};
}

inline std::vector<int64_t> shapeOf(const modelc_tensor &tensor) {
  return {tensor.shape, tensor.shape + tensor.rank};
}

/// The default device, on a Vulkan instance of its own. So the layers and the drivers are those
/// that the environment names now.
host::Owned<modelc_device> openFreshDevice();

/// A session on a fresh device. Failures that a test does not ask about throw.
class TestSession {
public:
  explicit TestSession(const BundleBuilder &builder);

  modelc_status tryRun(const std::vector<host::Tensor> &inputs);

  /// Gives the first output.
  template <typename T>
  std::vector<T> run(const std::vector<host::Tensor> &inputs) {
    if (tryRun(inputs) != MODELC_OK)
      throw std::runtime_error(modelc_last_error());
    return valuesOf<T>(outputs[0]);
  }

  File file;
  host::Owned<modelc_bundle> bundle;
  host::Owned<modelc_device> device;
  host::Owned<modelc_model> model;
  host::Owned<modelc_session> session;
  const modelc_tensor *outputs = nullptr;
};

/// Runs `body` in a new process, which has no Vulkan instance yet.
void inNewProcess(const std::function<void()> &body);
void inForkedChild(const std::function<void()> &body);

/// Sets an environment variable for a scope.
class ScopedVariable {
public:
  ScopedVariable(const char *name, const char *value);
  ScopedVariable(const ScopedVariable &) = delete;
  ~ScopedVariable();

private:
  const char *name;
  std::optional<std::string> previous;
};

class TemporaryFolder {
public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder &) = delete;
  ~TemporaryFolder();

  [[nodiscard]] std::string path(const std::string &name) const { return (folder / name).string(); }
  /// Returns the file's path.
  std::string write(const std::string &name, const File &contents) const;

private:
  std::filesystem::path folder;
};

/// Runs each test with mapped memory and with staging, and with poisoned arenas. Where the
/// validation layer is installed it runs too, with its synchronisation checks, and must be silent.
class ValidatedTest : public testing::TestWithParam<bool> {
protected:
  void SetUp() override;
  void TearDown() override;

private:
  ScopedVariable staging{"MODELC_FORCE_STAGING", GetParam() ? "1" : "0"};
  ScopedVariable poison{"MODELC_POISON_ARENAS", "1"};
  ScopedVariable layer{"VK_LOADER_LAYERS_ENABLE", "VK_LAYER_KHRONOS_validation"};
  ScopedVariable synchronisation{"VK_KHRONOS_VALIDATION_VALIDATE_SYNC", "true"};
  ScopedVariable shaderAccesses{"VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC", "true"};
};

#define MODELC_DEVICE_SUITE(Suite)                                                                 \
  using Suite = ValidatedTest;                                                                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Bool(),                                               \
                           [](const auto &info) { return info.param ? "Staged" : "Mapped"; })

} // namespace modelc::test

#endif // MODELC_TEST_HARNESS_H
