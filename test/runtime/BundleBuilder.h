#ifndef MODELC_TEST_BUNDLEBUILDER_H
#define MODELC_TEST_BUNDLEBUILDER_H

#include "TestKernels.h"

#include <cstring>
#include <memory>
#include <string>
#include <vector>

namespace modelc::test {

using File = std::vector<uint8_t>;

/// An index into the bundle's expressions.
using Size = uint32_t;

/// Builds a bundle with one program, with no compiler. Tests may change `bundle` freely.
class BundleBuilder {
public:
  BundleBuilder();

  schema::ProgramT &program() { return *bundle.programs.back(); }
  schema::DispatchT &dispatchAt(uint32_t index) { return *program().dispatches[index]; }

  Size constant(int64_t value);
  Size symbol(const std::string &name, int64_t min, int64_t max);
  Size binary(schema::Operator op, Size lhs, Size rhs);

  /// These give a buffer's index. Capacities are in 32-bit words.
  uint32_t buffer(schema::BufferKind kind, uint64_t capacity);
  uint32_t tensor(schema::BufferKind kind, const std::string &name, std::vector<Size> shape,
                  uint64_t capacity, schema::ElementType type = schema::ElementType::Float32);

  /// Stores a segment, and puts it in a constant buffer at a byte offset.
  template <typename T>
  void place(uint32_t buffer, uint64_t offset, const std::vector<T> &values) {
    const auto *bytes = reinterpret_cast<const uint8_t *>(values.data());
    placeBytes(buffer, offset, File(bytes, bytes + values.size() * sizeof(T)));
  }

  /// Makes `symbol` the length of growing states.
  void grow(Size symbol, Size next);
  /// Adds the next input or output of the self-check, with one axis.
  void addTestTensor(schema::BufferKind kind, const std::vector<float> &values,
                     double tolerance = 0);
  /// One for each kernel. The program's requirement follows.
  void setSubgroupSizes(const std::vector<uint32_t> &sizes);
  /// Appends a copy of the last program.
  void copyProgram(const std::string &target);

  /// Runs `count` threads over whole buffers. The record is `count`, then `values`.
  uint32_t dispatch(schema::KernelT kernel, Size count, const std::vector<uint32_t> &buffers,
                    const std::vector<Size> &values = {});

  static schema::StepT segment(const std::vector<std::vector<uint32_t>> &waves);
  schema::StepT read(uint32_t buffer, Size symbol, bool isDeferred = false);
  static schema::StepT branch(Size condition, const std::vector<schema::StepT> &thenSteps,
                              const std::vector<schema::StepT> &elseSteps);
  static schema::StepT loop(Size condition, const std::vector<schema::StepT> &body);
  void setSteps(const std::vector<schema::StepT> &steps);

  /// The file, with correct checksums whatever the tables say.
  [[nodiscard]] File finish() const;

  schema::BundleT bundle;

private:
  void placeBytes(uint32_t buffer, uint64_t offset, const File &bytes);
  uint32_t addSegment(const File &bytes);

  File data;
};

/// sum = (x + y) + bias, over n=0..maxCount floats, where bias is 100, 200, then zeros.
/// Its buffers are x, y, an arena, bias and sum, and its two dispatches are in two waves.
BundleBuilder sumModel(int64_t maxCount = 64);

/// sumModel with a self-check, and two programs: "tuned", then "portable".
BundleBuilder checkedModel();
/// Makes a program of sumModel add y to itself, instead of to x.
void plantFault(schema::ProgramT &program);

/// Appends the integer "token" to the growing state "history" [past=0..6], and adds one to the
/// state "calls" [1]. The output "first" is the history's first element, and "length" is past + 1.
BundleBuilder historyModel();

/// Has only the float32 state "cache" [3, past=0..capacity], which is stored as halves. The output
/// "word" is the first two of those.
BundleBuilder halfStateModel(int64_t capacity);

/// From the integer "in" = k, the output "out" is k sevens. With `isDeferred` it never waits for k.
BundleBuilder countModel(bool isDeferred);

} // namespace modelc::test

#endif // MODELC_TEST_BUNDLEBUILDER_H
