#include "bundle/ScheduleVerifier.h"
#include "Harness.h"

namespace modelc::test {

namespace {

using schema::BufferKind;

// The buffers of sumModel.
constexpr uint32_t kArena = 2;
constexpr uint32_t kBias = 3;
constexpr uint32_t kSum = 4;

/// Expects that sumModel, named `m`, is refused after `change`.
#define EXPECT_REFUSED(change, message)                                                            \
  do {                                                                                             \
    BundleBuilder m = sumModel();                                                                  \
    change;                                                                                        \
    EXPECT_TRUE(failedWith(verify(m.finish()), MODELC_INVALID_BUNDLE, message));                   \
  } while (false)

schema::StepT nested(Size condition, unsigned depth) {
  schema::StepT step = BundleBuilder::segment({});
  for (unsigned level = 0; level < depth; ++level)
    step = BundleBuilder::branch(condition, {step}, {});
  return step;
}

TEST(ScheduleVerifier, ChecksSymbolsAndExpressions) {
  EXPECT_REFUSED(m.symbol("k", 2, 1), "symbol 1 has an empty range");
  EXPECT_REFUSED(m.bundle.expressions[0]->value = 1, "expression 0 refers to symbol 1");
  EXPECT_REFUSED(m.bundle.expressions[0]->value = -1, "expression 0 refers to symbol");
  EXPECT_REFUSED(m.bundle.expressions[0]->op = schema::Operator::Add, "follow its operands");
  EXPECT_REFUSED(m.binary(schema::Operator{99}, 0, 0), "unknown operator");
}

TEST(ScheduleVerifier, ChecksTensors) {
  EXPECT_REFUSED(m.bundle.outputs[0]->shape = {999}, "output 0 refers to expression 999");
  EXPECT_REFUSED(m.bundle.outputs[0]->shape = {m.constant(-1)}, "negative size");
  EXPECT_REFUSED(m.bundle.inputs[1]->type = schema::ElementType{99}, "unknown element type");
  EXPECT_REFUSED(m.bundle.inputs[1]->name = "x", "name of an earlier input");
  EXPECT_REFUSED(
      m.bundle.inputs[1]->shape = {m.binary(schema::Operator::Add, 0, m.symbol("k", 1, 2))},
      "no input's axis");
}

TEST(ScheduleVerifier, ChecksSegments) {
  EXPECT_REFUSED(m.bundle.segments[0]->size = UINT64_MAX, "outside the file");
  EXPECT_REFUSED(m.bundle.segments[1]->offset = 0, "out of order");
  EXPECT_REFUSED(m.bundle.segments[1]->offset = 8, "misaligned");
}

TEST(ScheduleVerifier, ChecksStates) {
  EXPECT_REFUSED(m.tensor(BufferKind::State, "s", {0}, 8), "too small for its state");
  EXPECT_REFUSED(
      (m.tensor(BufferKind::State, "s", {0}, 28), m.program().buffers.back()->halves = true),
      "too small for its state");
  EXPECT_REFUSED((m.tensor(BufferKind::State, "s", {0}, 64, schema::ElementType::Int32),
                  m.program().buffers.back()->halves = true),
                 "not float32");
  EXPECT_REFUSED(m.tensor(BufferKind::State, "s", {m.binary(schema::Operator::Add, 0, 0)}, 128),
                 "neither a constant nor a symbol");
  EXPECT_REFUSED(m.tensor(BufferKind::State, "s", std::vector<Size>(11, 0), 4), "too large");
  EXPECT_REFUSED(m.grow(m.symbol("k", 1, 2), 0), "cannot be zero");
  EXPECT_REFUSED(m.grow(m.symbol("k", 0, 2), 999), "refers to expression 999");
  EXPECT_REFUSED(m.grow(0, m.symbol("k", 0, 2)), "more than the inputs' sizes");
  EXPECT_REFUSED((m.grow(0, 0), m.grow(0, 0)), "symbol of an earlier growth");
  EXPECT_REFUSED((m.grow(0, m.constant(1)), m.tensor(BufferKind::State, "s", {0, 0}, 4096)),
                 "several axes");
}

TEST(ScheduleVerifier, ChecksTheSelfCheck) {
  EXPECT_REFUSED(m.addTestTensor(BufferKind::Input, {1}), "self-check input 1 is missing");
  EXPECT_REFUSED((m = checkedModel()).bundle.self_check->outputs[0]->shape = {4},
                 "differs in size");
  EXPECT_REFUSED((m = checkedModel()).bundle.self_check->inputs[0]->segment = 99, "segment 99");
}

TEST(ScheduleVerifier, KeepsDeferredSymbolsFromKernels) {
  EXPECT_REFUSED((m = countModel(true)).dispatchAt(0).workgroups = 0, "only after the run");
  EXPECT_REFUSED((m = countModel(true)).dispatchAt(0).record[1]->expression = 0,
                 "only after the run");
}

TEST(ScheduleVerifier, ChecksPrograms) {
  EXPECT_REFUSED(m.bundle.programs.clear(), "no program");
  EXPECT_REFUSED(m.program().entries.clear(), "program 0 has no entry");
  EXPECT_REFUSED(m.program().requirements->workgroup_size = 2, "larger workgroup");
  EXPECT_REFUSED(m.program().requirements->storage_buffers = 2, "more bindings");
  EXPECT_REFUSED(m.program().requirements->binding_bytes = 16, "larger binding");
}

TEST(ScheduleVerifier, ChecksKernels) {
  EXPECT_REFUSED(m.program().kernels[1]->spirv.clear(), "kernel 1 is not a SPIR-V module");
  EXPECT_REFUSED(m.program().kernels[0]->spirv.push_back(0), "not a SPIR-V module");
  EXPECT_REFUSED(m.program().kernels[0]->spirv.push_back(9 << 16), "not a SPIR-V module");
  EXPECT_REFUSED(m.program().kernels[0]->spirv.resize(7), "not a SPIR-V module");
  EXPECT_REFUSED(m.program().kernels[0]->record_words = 5000, "more than 4096 words");
  EXPECT_REFUSED(m.setSubgroupSizes({0, 24}), "kernel 1 has a subgroup size that is not a power");
  EXPECT_REFUSED(m.program().kernels[0]->subgroup_size = 8,
                 "other subgroup sizes than its kernels");
}

TEST(ScheduleVerifier, ChecksBuffers) {
  EXPECT_REFUSED(m.buffer(BufferKind::Arena, 0), "buffer 5 has a size that is not");
  EXPECT_REFUSED(m.program().buffers[kArena]->size += 4, "multiple of 16");
  EXPECT_REFUSED(m.buffer(BufferKind{99}, 1), "unknown kind");
  EXPECT_REFUSED(m.buffer(BufferKind::State, 1), "refers to state 0");
  EXPECT_REFUSED(m.buffer(BufferKind::Input, 1), "shares its tensor");
  EXPECT_REFUSED(m.program().buffers[kSum]->kind = BufferKind::Arena, "lacks a buffer");
  EXPECT_REFUSED((m.buffer(BufferKind::Status, 1), m.buffer(BufferKind::Status, 1)),
                 "several status words");
  EXPECT_REFUSED(m.program().buffers[kBias]->placements[0]->segment = 3, "refers to segment 3");
  EXPECT_REFUSED(m.program().buffers[kBias]->placements[0]->offset = UINT64_MAX - 1, "too small");
}

TEST(ScheduleVerifier, ChecksKernelsThatBindImages) {
  EXPECT_REFUSED(m.program().kernels[0]->replaces = 1, "refers to kernel 1");
  EXPECT_REFUSED(m.program().kernels[1]->replaces = 0, "replaces");
}

TEST(ScheduleVerifier, ChecksTexelBuffers) {
  auto fetch = [](auto &model, uint8_t bytes, size_t extra, uint64_t required) {
    schema::KernelT &kernel = *model.program().kernels[0];
    kernel.texel_bytes.assign(kernel.binding_count + extra, bytes);
    model.program().requirements->buffer_texels = required;
  };
  EXPECT_REFUSED(fetch(m, 0, 1, 1), "kernel 0 has impossible texel buffers");
  EXPECT_REFUSED(fetch(m, 0, 0, 0), "kernel 0 has impossible texel buffers");
  EXPECT_REFUSED(fetch(m, 4, 0, 1), "dispatch 0 has impossible texel buffers");
  // It binds an input.
  EXPECT_REFUSED(fetch(m, 16, 0, 1), "dispatch 0 has impossible texel buffers");
}

TEST(ScheduleVerifier, ChecksDispatches) {
  EXPECT_REFUSED(m.dispatchAt(1).kernel = 2, "dispatch 1 refers to kernel 2");
  EXPECT_REFUSED(m.dispatchAt(0).workgroups = 999, "refers to expression 999");
  EXPECT_REFUSED(m.dispatchAt(0).cost = 999, "refers to expression 999");
  EXPECT_REFUSED(m.dispatchAt(0).bindings.pop_back(), "number of bindings");
  EXPECT_REFUSED(m.dispatchAt(0).bindings[0]->buffer = 5, "refers to buffer 5");
  EXPECT_REFUSED(m.dispatchAt(0).bindings[0]->offset = 256, "past the end");
  EXPECT_REFUSED(m.dispatchAt(0).bindings[0]->size = 0, "empty binding");
  EXPECT_REFUSED((*m.dispatchAt(0).bindings[0] = {.offset = 16, .size = 16}), "not aligned");
  EXPECT_REFUSED(m.dispatchAt(0).record.clear(), "record's size");
  EXPECT_REFUSED(m.dispatchAt(0).record[0]->expression = 999, "refers to expression 999");
  EXPECT_REFUSED(m.dispatchAt(0).record[0]->kind = schema::FieldKind::Address, "device address");
}

TEST(ScheduleVerifier, ChecksSteps) {
  EXPECT_REFUSED(m.setSteps({m.segment({{2}})}), "entry 0 refers to dispatch 2");
  EXPECT_REFUSED(m.setSteps({m.segment({{0}}), m.segment({{0}})}), "twice");
  EXPECT_REFUSED(m.setSteps({m.branch(999, {}, {})}), "refers to expression 999");
  EXPECT_REFUSED(m.setSteps({m.branch(0, {}, {m.segment({{2}})})}), "refers to dispatch 2");
  EXPECT_REFUSED(m.setSteps({m.loop(999, {})}), "refers to expression 999");
  EXPECT_REFUSED(m.setSteps({m.read(5, m.symbol("k", 0, 1))}), "refers to buffer 5");
  EXPECT_REFUSED(m.setSteps({m.read(kArena, m.constant(1))}), "refers to symbol 1");
  EXPECT_REFUSED(m.setSteps({m.read(kArena, 0)}), "symbol that an input sets");
}

TEST(ScheduleVerifier, LimitsNesting) {
  BundleBuilder deepest = sumModel();
  deepest.setSteps({nested(0, runtime::kMaxNesting)});
  EXPECT_EQ(verify(deepest.finish()), MODELC_OK) << modelc_last_error();
  EXPECT_REFUSED(m.setSteps({nested(0, runtime::kMaxNesting + 1)}), "too deeply");
}

} // namespace

} // namespace modelc::test
