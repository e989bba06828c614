#include "BundleBuilder.h"

#include "FileFormat.h"

#include <algorithm>

namespace modelc::test {

namespace {

using schema::BufferKind;

template <typename T>
T &append(std::vector<std::unique_ptr<T>> &tables) {
  return *tables.emplace_back(std::make_unique<T>());
}

std::vector<std::unique_ptr<schema::StepT>> copyOf(const std::vector<schema::StepT> &steps) {
  std::vector<std::unique_ptr<schema::StepT>> copies;
  for (const schema::StepT &step : steps)
    append(copies) = step;
  return copies;
}

template <typename Action>
schema::StepT stepOf(Action action) {
  schema::StepT step;
  step.action.Set(std::move(action));
  return step;
}

} // namespace

BundleBuilder::BundleBuilder() {
  bundle.provenance = std::make_unique<schema::ProvenanceT>();
  bundle.provenance->compiler_version = "1.2.3";
  bundle.provenance->flags = "--target portable";
  bundle.provenance->source_hash = "abcdef";
  append(bundle.programs).target = "portable";
  program().requirements = std::make_unique<schema::RequirementsT>();
  program().requirements->workgroup_size = kWorkgroupSize;
  program().requirements->storage_buffers = 4;
  program().requirements->binding_bytes = 128 << 20;
  append(program().entries).name = "main";
}

Size BundleBuilder::constant(int64_t value) {
  append(bundle.expressions).value = value;
  return bundle.expressions.size() - 1;
}

Size BundleBuilder::symbol(const std::string &name, int64_t min, int64_t max) {
  Size size = constant(static_cast<int64_t>(bundle.symbols.size()));
  bundle.expressions[size]->op = schema::Operator::Symbol;
  append(bundle.symbols) = {.name = name, .min = min, .max = max};
  return size;
}

Size BundleBuilder::binary(schema::Operator op, Size lhs, Size rhs) {
  append(bundle.expressions) = {.op = op, .lhs = lhs, .rhs = rhs};
  return bundle.expressions.size() - 1;
}

uint32_t BundleBuilder::buffer(BufferKind kind, uint64_t capacity) {
  schema::BufferT &added = append(program().buffers);
  added.kind = kind;
  added.size = (capacity + 3) / 4 * 16;
  return program().buffers.size() - 1;
}

uint32_t BundleBuilder::tensor(BufferKind kind, const std::string &name, std::vector<Size> shape,
                               uint64_t capacity, schema::ElementType type) {
  auto &tensors = kind == BufferKind::Input    ? bundle.inputs
                  : kind == BufferKind::Output ? bundle.outputs
                                               : bundle.states;
  uint32_t index = buffer(kind, capacity);
  program().buffers[index]->tensor = tensors.size();
  append(tensors) = {.name = name, .type = type, .shape = std::move(shape)};
  return index;
}

void BundleBuilder::placeBytes(uint32_t buffer, uint64_t offset, const File &bytes) {
  schema::PlacementT &placement = append(program().buffers[buffer]->placements);
  placement.segment = addSegment(bytes);
  placement.offset = offset;
}

uint32_t BundleBuilder::addSegment(const File &bytes) {
  data.resize(format::alignSegment(data.size()));
  append(bundle.segments) = {.offset = data.size(),
                             .size = bytes.size(),
                             .checksum = format::checksumOf(bytes.data(), bytes.size())};
  data.insert(data.end(), bytes.begin(), bytes.end());
  return bundle.segments.size() - 1;
}

void BundleBuilder::grow(Size symbol, Size next) {
  append(bundle.growths) = {.symbol = static_cast<uint32_t>(bundle.expressions[symbol]->value),
                            .next = next};
}

void BundleBuilder::addTestTensor(BufferKind kind, const std::vector<float> &values,
                                  double tolerance) {
  if (!bundle.self_check)
    bundle.self_check = std::make_unique<schema::SelfCheckT>();
  const auto *bytes = reinterpret_cast<const uint8_t *>(values.data());
  append(kind == BufferKind::Input ? bundle.self_check->inputs : bundle.self_check->outputs) = {
      .shape = {static_cast<int64_t>(values.size())},
      .segment = addSegment(File(bytes, bytes + values.size() * sizeof(float))),
      .tolerance = tolerance};
}

void BundleBuilder::setSubgroupSizes(const std::vector<uint32_t> &sizes) {
  program().requirements->subgroup_size = 0;
  for (size_t index = 0; index < sizes.size(); ++index) {
    program().kernels.at(index)->subgroup_size = sizes[index];
    program().requirements->subgroup_size |= sizes[index];
  }
}

void BundleBuilder::copyProgram(const std::string &target) {
  bundle.programs.push_back(std::make_unique<schema::ProgramT>(program()));
  program().target = target;
}

uint32_t BundleBuilder::dispatch(schema::KernelT kernel, Size count,
                                 const std::vector<uint32_t> &buffers,
                                 const std::vector<Size> &values) {
  uint32_t index = program().dispatches.size();
  schema::DispatchT &added = append(program().dispatches);
  added.kernel = program().kernels.size();
  append(program().kernels) = std::move(kernel);
  Size roundedUp = binary(schema::Operator::Add, count, constant(kWorkgroupSize - 1));
  added.workgroups = binary(schema::Operator::FloorDivide, roundedUp, constant(kWorkgroupSize));
  added.cost = count;
  added.nodes = {"node_" + std::to_string(index)};
  added.tiling = "map 4";
  for (uint32_t buffer : buffers)
    append(added.bindings) = {.buffer = buffer, .size = program().buffers[buffer]->size};
  append(added.record).expression = count;
  for (Size value : values)
    append(added.record).expression = value;
  return index;
}

schema::StepT BundleBuilder::segment(const std::vector<std::vector<uint32_t>> &waves) {
  schema::SegmentT action;
  for (const std::vector<uint32_t> &wave : waves)
    append(action.waves).dispatches = wave;
  return stepOf(std::move(action));
}

schema::StepT BundleBuilder::read(uint32_t buffer, Size symbol, bool isDeferred) {
  schema::ReadT action;
  action.buffer = buffer;
  action.symbol = static_cast<uint32_t>(bundle.expressions[symbol]->value);
  action.deferred = isDeferred;
  return stepOf(std::move(action));
}

schema::StepT BundleBuilder::branch(Size condition, const std::vector<schema::StepT> &thenSteps,
                                    const std::vector<schema::StepT> &elseSteps) {
  schema::IfT action;
  action.condition = condition;
  action.then_steps = copyOf(thenSteps);
  action.else_steps = copyOf(elseSteps);
  return stepOf(std::move(action));
}

schema::StepT BundleBuilder::loop(Size condition, const std::vector<schema::StepT> &body) {
  schema::WhileT action;
  action.condition = condition;
  action.body = copyOf(body);
  return stepOf(std::move(action));
}

void BundleBuilder::setSteps(const std::vector<schema::StepT> &steps) {
  program().entries.front()->steps = copyOf(steps);
}

File BundleBuilder::finish() const {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Bundle::Pack(builder, &bundle));
  uint64_t dataOffset = format::dataOffset(builder.GetSize());
  File file(dataOffset + data.size());
  format::Header header =
      format::makeHeader(builder.GetBufferPointer(), builder.GetSize(), file.size());
  std::memcpy(file.data(), &header, sizeof(header));
  std::memcpy(file.data() + sizeof(header), builder.GetBufferPointer(), builder.GetSize());
  std::ranges::copy(data, file.data() + dataOffset);
  return file;
}

BundleBuilder sumModel(int64_t maxCount) {
  BundleBuilder model;
  Size n = model.symbol("n", 0, maxCount);
  uint32_t x = model.tensor(BufferKind::Input, "x", {n}, maxCount);
  uint32_t y = model.tensor(BufferKind::Input, "y", {n}, maxCount);
  uint32_t partial = model.buffer(BufferKind::Arena, maxCount);
  uint32_t bias = model.buffer(BufferKind::Constant, maxCount);
  uint32_t sum = model.tensor(BufferKind::Output, "sum", {n}, maxCount);
  model.place<float>(bias, 4, {200});
  model.place<float>(bias, 8, {});
  model.place<float>(bias, 0, {100});
  uint32_t first = model.dispatch(addKernel(), n, {x, y, partial});
  uint32_t second = model.dispatch(addKernel(), n, {partial, bias, sum});
  model.setSteps({BundleBuilder::segment({{first}, {second}})});
  return model;
}

BundleBuilder checkedModel() {
  BundleBuilder model = sumModel();
  model.addTestTensor(BufferKind::Input, {1, 2, 3});
  model.addTestTensor(BufferKind::Input, {10, 20, 30});
  model.addTestTensor(BufferKind::Output, {111, 222, 33.25}, 0.5);
  model.program().target = "tuned";
  model.copyProgram("portable");
  return model;
}

void plantFault(schema::ProgramT &program) { program.dispatches[0]->bindings[0]->buffer = 1; }

BundleBuilder historyModel() {
  constexpr auto kInt32 = schema::ElementType::Int32;
  BundleBuilder m;
  Size one = m.constant(1);
  Size past = m.symbol("past", 0, 6);
  Size next = m.binary(schema::Operator::Add, past, one);
  m.grow(past, next);
  uint32_t token = m.tensor(BufferKind::Input, "token", {one}, 1, kInt32);
  uint32_t history = m.tensor(BufferKind::State, "history", {past}, 6, kInt32);
  uint32_t calls = m.tensor(BufferKind::State, "calls", {one}, 1, kInt32);
  uint32_t first = m.tensor(BufferKind::Output, "first", {one}, 1, kInt32);
  uint32_t length = m.tensor(BufferKind::Output, "length", {one}, 1, kInt32);
  schema::KernelT appendKernel = makeKernel(R"(
    %value = OpLoad %uint %p0
    %place = OpAccessChain %toWord %b1 %zero %r1
    OpStore %place %value)",
                                            2, 2);
  m.setSteps({m.segment({{m.dispatch(appendKernel, one, {token, history}, {past}),
                          m.dispatch(incrementKernel(), one, {calls}, {one}),
                          m.dispatch(fillKernel(), one, {length}, {next})},
                         {m.dispatch(copyKernel(), one, {history, first})}})});
  return m;
}

BundleBuilder halfStateModel(int64_t capacity) {
  BundleBuilder m;
  Size one = m.constant(1), past = m.symbol("past", 0, capacity);
  m.grow(past, past);
  uint32_t cache =
      m.tensor(BufferKind::State, "cache", {m.constant(3), past}, (3 * capacity + 1) / 2);
  m.program().buffers[cache]->halves = true;
  uint32_t word = m.tensor(BufferKind::Output, "word", {one}, 1, schema::ElementType::Int32);
  m.setSteps({BundleBuilder::segment({{m.dispatch(copyKernel(), one, {cache, word})}})});
  return m;
}

BundleBuilder countModel(bool isDeferred) {
  BundleBuilder m;
  Size k = m.symbol("k", 0, 8);
  uint32_t in = m.tensor(BufferKind::Input, "in", {m.constant(1)}, 1, schema::ElementType::Int32);
  uint32_t out = m.tensor(BufferKind::Output, "out", {k}, 8, schema::ElementType::Int32);
  schema::StepT fill = m.segment(
      {{m.dispatch(fillKernel(), isDeferred ? m.constant(8) : k, {out}, {m.constant(7)})}});
  schema::StepT read = m.read(in, k, isDeferred);
  m.setSteps(isDeferred ? std::vector{fill, read} : std::vector{read, fill});
  return m;
}

} // namespace modelc::test
