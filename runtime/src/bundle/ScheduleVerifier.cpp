#include "bundle/ScheduleVerifier.h"

#include "Arithmetic.h"
#include "Entries.h"
#include "FileFormat.h"
#include "ImageSlots.h"
#include "Subgroups.h"
#include "bundle/Spirv.h"
#include "bundle/Tensors.h"
#include "support/Memory.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace modelc::runtime {

namespace {

using schema::BufferKind;
using Steps = flatbuffers::Vector<flatbuffers::Offset<schema::Step>>;
using Tensors = flatbuffers::Vector<flatbuffers::Offset<schema::Tensor>>;

constexpr uint64_t kLeastBindingLimit = uint64_t{128} << 20;

bool fitsIn(uint64_t offset, uint64_t size, uint64_t capacity) {
  return offset <= capacity && size <= capacity - offset;
}

class ScheduleVerifier {
public:
  ScheduleVerifier(const char *name, const schema::Bundle &bundle) : name(name), bundle(bundle) {}

  Status verify() {
    MODELC_TRY(verifyEach("symbol", *bundle.symbols(), &ScheduleVerifier::verifySymbol));
    MODELC_TRY(
        verifyEach("expression", *bundle.expressions(), &ScheduleVerifier::verifyExpression));
    MODELC_TRY(verifyEach("input", *bundle.inputs(), &ScheduleVerifier::verifyTensor));
    MODELC_TRY(verifyEach("output", *bundle.outputs(), &ScheduleVerifier::verifyTensor));
    MODELC_TRY(verifyEach("state", *bundle.states(), &ScheduleVerifier::verifyTensor));
    MODELC_TRY(verifyEach("size check", *bundle.checks(), &ScheduleVerifier::verifySizeCheck));
    MODELC_TRY(isGrowing.allocate(bundle.symbols()->size()));
    MODELC_TRY(isInputSymbol.allocate(isGrowing.size()));
    if (bundle.growths())
      MODELC_TRY(verifyEach("growth", *bundle.growths(), &ScheduleVerifier::verifyGrowingSymbol));
    if (bundle.interfaces())
      MODELC_TRY(verifyEach("entry", *bundle.interfaces(), &ScheduleVerifier::verifyInterface));
    MODELC_TRY(findWhatInputsDetermine());
    if (bundle.growths())
      MODELC_TRY(verifyEach("growth", *bundle.growths(), &ScheduleVerifier::verifyNextLength));
    MODELC_TRY(verifyEach("state", *bundle.states(), &ScheduleVerifier::verifyState));
    if (const schema::SelfCheck *check = bundle.self_check()) {
      format::Entry first = format::getEntry(bundle, 0);
      MODELC_TRY(verifyTestTensors("self-check input", *check->inputs(), first.inputs));
      MODELC_TRY(verifyTestTensors("self-check output", *check->outputs(), first.outputs));
    }
    for (uint32_t entry = 0; entry < format::countEntries(bundle); ++entry)
      MODELC_TRY(verifyNamesAndSymbols(format::getEntry(bundle, entry)));
    if (bundle.packers())
      MODELC_TRY(verifyEach("packer", *bundle.packers(), &ScheduleVerifier::verifyPacker));
    if (bundle.programs()->size() == 0)
      return fail(MODELC_INVALID_BUNDLE, "%s: the bundle is invalid: it holds no program", name);
    return verifyEach("program", *bundle.programs(), &ScheduleVerifier::verifyProgram);
  }

private:
  /// The table that messages speak of.
  struct Place {
    const char *kind;
    uint32_t index;
  };

  template <typename T>
  Status verifyEach(const char *kind, const flatbuffers::Vector<flatbuffers::Offset<T>> &tables,
                    Status (ScheduleVerifier::*verifyOne)(const T &)) {
    Place outer = place;
    for (uint32_t index = 0; index < tables.size(); ++index) {
      place = {kind, index};
      MODELC_TRY((this->*verifyOne)(*tables.Get(index)));
    }
    place = outer;
    return MODELC_OK;
  }

  Status require(bool holds, const char *otherwise) const {
    if (holds)
      return MODELC_OK;
    return fail(MODELC_INVALID_BUNDLE, "%s: the bundle is invalid: %s %u %s", name, place.kind,
                place.index, otherwise);
  }

  Status requireIndex(const char *kind, uint64_t index, uint32_t count) const {
    if (require(index < count, "refers to") == MODELC_OK)
      return MODELC_OK;
    appendToError(" %s %" PRIu64 ", but can refer to only %u", kind, index, count);
    return MODELC_INVALID_BUNDLE;
  }

  [[nodiscard]] Status requireExpression(uint32_t index) const {
    return requireIndex("expression", index, bundle.expressions()->size());
  }

  [[nodiscard]] Status requireExpression(flatbuffers::Optional<uint32_t> index) const {
    return index ? requireExpression(*index) : MODELC_OK;
  }

  Status requireBufferRange(uint32_t buffer, uint64_t offset, uint64_t size) const {
    MODELC_TRY(requireIndex("buffer", buffer, program->buffers()->size()));
    return require(fitsIn(offset, size, program->buffers()->Get(buffer)->size()),
                   "reaches past the end of a buffer");
  }

  Status verifySymbol(const schema::Symbol &symbol) {
    return require(symbol.min() <= symbol.max(), "has an empty range");
  }

  Status verifyExpression(const schema::Expression &node) {
    MODELC_TRY(require(node.op() <= schema::Operator::MAX, "has an unknown operator"));
    if (node.op() == schema::Operator::Constant)
      return MODELC_OK;
    if (node.op() == schema::Operator::Element)
      return requireIndex("input", node.value(), bundle.inputs()->size());
    if (format::isLeaf(node))
      return requireIndex("symbol", node.value(), bundle.symbols()->size());
    return require(node.lhs() < place.index && node.rhs() < place.index,
                   "does not follow its operands");
  }

  Status verifyTensor(const schema::Tensor &tensor) {
    MODELC_TRY(require(tensor.type() <= schema::ElementType::MAX, "has an unknown element type"));
    MODELC_TRY(requireIndex("image slot", tensor.image_slot().value_or(0), format::kImageSlots));
    for (uint32_t size : *tensor.shape()) {
      MODELC_TRY(requireExpression(size));
      const schema::Expression &node = *bundle.expressions()->Get(size);
      MODELC_TRY(require(node.op() != schema::Operator::Constant || node.value() >= 0,
                         "has a negative size"));
    }
    return MODELC_OK;
  }

  Status verifySizeCheck(const schema::SizeCheck &check) {
    return requireExpression(check.slack());
  }

  Status verifyGrowingSymbol(const schema::Growth &growth) {
    MODELC_TRY(requireIndex("symbol", growth.symbol(), bundle.symbols()->size()));
    MODELC_TRY(requireExpression(growth.next()));
    isInputSymbol[growth.symbol()] = true;
    if (!format::grows(bundle, growth))
      return MODELC_OK;
    isGrowing[growth.symbol()] = true;
    return require(bundle.symbols()->Get(growth.symbol())->min() == 0,
                   "has a symbol that cannot be zero");
  }

  Status verifyInterface(const schema::Interface & /*interface*/) {
    format::Entry entry = format::getEntry(bundle, place.index);
    bool isLast = place.index + 1 == bundle.interfaces()->size();
    auto fits = [&](const auto &tables) {
      uint32_t count = format::allOf(tables.all).size();
      return tables.first <= tables.last && (isLast ? tables.last == count : tables.last <= count);
    };
    MODELC_TRY(require(fits(entry.inputs) && fits(entry.outputs) && fits(entry.checks) &&
                           fits(entry.growths),
                       "has an impossible range"));
    for (const schema::ComputedSymbol *computed : entry.computed) {
      MODELC_TRY(requireIndex("symbol", computed->symbol(), bundle.symbols()->size()));
      MODELC_TRY(requireExpression(computed->value()));
      isInputSymbol[computed->symbol()] = true;
    }
    if (entry.isAlternative)
      return require(!entry.condition &&
                         entry.outputs.size() ==
                             format::getEntry(bundle, place.index - 1).outputs.size(),
                     "differs from the entry that it stands in for");
    return require(!entry.condition || (!isLast && *entry.condition < entry.inputs.size()),
                   "has an impossible condition");
  }

  Status verifyNextLength(const schema::Growth &growth) {
    return require(isKnownFromInputs[growth.next()], "depends on more than the inputs' sizes");
  }

  Status verifyState(const schema::Tensor &state) {
    MODELC_TRY(require(stateBytes(bundle, state).has_value(),
                       "has an axis that is neither a constant nor a symbol, or is too large"));
    uint32_t growingAxes = 0;
    for (uint32_t size : *state.shape())
      if (const auto *node = bundle.expressions()->Get(size);
          node->op() == schema::Operator::Symbol && isGrowing[node->value()])
        ++growingAxes;
    return require(growingAxes <= 1, "grows along several axes");
  }

  Status
  verifyTestTensors(const char *kind,
                    const flatbuffers::Vector<flatbuffers::Offset<schema::TestTensor>> &tests,
                    const format::Tables<schema::Tensor> &tensors) {
    place = {kind, std::min(tests.size(), tensors.size())};
    MODELC_TRY(require(tests.size() == tensors.size(), "is missing, or is one too many"));
    for (place.index = 0; place.index < tests.size(); ++place.index) {
      const schema::TestTensor &test = *tests[place.index];
      MODELC_TRY(requireIndex("segment", test.segment(), bundle.segments()->size()));
      // The structural check lets a vector's elements start at any multiple of four.
      MODELC_TRY(
          require(test.shape()->size() == 0 ||
                      reinterpret_cast<uintptr_t>(test.shape()->Data()) % sizeof(int64_t) == 0,
                  "has a misaligned shape"));
      modelc_tensor tensor{.type = static_cast<modelc_type>(tensors[place.index]->type()),
                           .rank = test.shape()->size(),
                           .shape = test.shape()->data()};
      MODELC_TRY(
          require(byteSize(tensor, UINT64_MAX) == bundle.segments()->Get(test.segment())->size(),
                  "differs in size from its segment"));
    }
    return MODELC_OK;
  }

  /// A growing or a computed symbol counts as an input's: it too is known before the run.
  Status findWhatInputsDetermine() {
    MODELC_TRY(isKnownFromInputs.allocate(bundle.expressions()->size()));
    for (const schema::Tensor *input : *bundle.inputs())
      for (uint32_t size : *input->shape())
        if (const auto *node = bundle.expressions()->Get(size);
            node->op() == schema::Operator::Symbol)
          isInputSymbol[node->value()] = true;
    for (uint32_t index = 0; index < bundle.expressions()->size(); ++index) {
      const schema::Expression &node = *bundle.expressions()->Get(index);
      if (node.op() == schema::Operator::Symbol)
        isKnownFromInputs[index] = isInputSymbol[node.value()];
      else if (node.op() != schema::Operator::Room && node.op() != schema::Operator::Element)
        isKnownFromInputs[index] = node.op() == schema::Operator::Constant ||
                                   (isKnownFromInputs[node.lhs()] && isKnownFromInputs[node.rhs()]);
    }
    return MODELC_OK;
  }

  Status verifyNamesAndSymbols(const format::Entry &entry) {
    for (uint32_t index = 0; index < entry.inputs.size(); ++index) {
      place = {"input", entry.inputs.first + index};
      const schema::Tensor &input = *entry.inputs[index];
      for (uint32_t earlier = 0; earlier < index; ++earlier)
        MODELC_TRY(
            require(std::strcmp(entry.inputs[earlier]->name()->c_str(), input.name()->c_str()) != 0,
                    "has the name of an earlier input"));
      for (uint32_t size : *input.shape())
        MODELC_TRY(require(isKnownFromInputs[size], "uses a symbol that is no input's axis"));
    }
    for (uint32_t index = 0; index < entry.growths.size(); ++index) {
      place = {"growth", entry.growths.first + index};
      for (uint32_t earlier = 0; earlier < index; ++earlier)
        MODELC_TRY(require(entry.growths[earlier]->symbol() != entry.growths[index]->symbol(),
                           "has the symbol of an earlier growth"));
    }
    return MODELC_OK;
  }

  Status verifyProgram(const schema::Program &current) {
    program = &current;
    MODELC_TRY(require(current.expressions_begin() <= current.expressions_end() &&
                           current.expressions_end() <= bundle.expressions()->size(),
                       "has an impossible range of expressions"));
    MODELC_TRY(isScheduled.allocate(current.dispatches()->size()));
    if (const auto *matrices = current.requirements()->matrices())
      MODELC_TRY(verifyEach("matrix shape", *matrices, &ScheduleVerifier::verifyMatrixShape));
    MODELC_TRY(verifyEach("kernel", *current.kernels(), &ScheduleVerifier::verifyKernel));
    uint32_t ownSizes = format::ownSubgroupSizes(current);
    MODELC_TRY(require(ownSizes == 0 || ownSizes == current.requirements()->subgroup_size(),
                       "requires other subgroup sizes than its kernels do"));
    MODELC_TRY(verifyEach("buffer", *current.buffers(), &ScheduleVerifier::verifyBuffer));
    MODELC_TRY(isDeferred.allocate(bundle.symbols()->size()));
    MODELC_TRY(isAwaited.allocate(isDeferred.size()));
    MODELC_TRY(verifyEach("entry", *current.entries(), &ScheduleVerifier::verifyEntry));
    MODELC_TRY(findWhatComesTooLate());
    MODELC_TRY(verifyEach("dispatch", *current.dispatches(), &ScheduleVerifier::verifyDispatch));
    MODELC_TRY(require(current.entries()->size() >= format::countEntries(bundle),
                       "has no entry for an interface"));
    MODELC_TRY(require(countBuffers(BufferKind::Status, 0) <= 1, "has several status words"));
    for (uint32_t tensor = 0; tensor < bundle.outputs()->size(); ++tensor)
      MODELC_TRY(
          require(countBuffers(BufferKind::Output, tensor) == 1, "lacks a buffer for an output"));
    return MODELC_OK;
  }

  Status findWhatComesTooLate() {
    MODELC_TRY(comesTooLate.allocate(bundle.expressions()->size()));
    for (uint32_t index = 0; index < comesTooLate.size(); ++index) {
      const schema::Expression &node = *bundle.expressions()->Get(index);
      if (node.op() == schema::Operator::Symbol)
        comesTooLate[index] = isDeferred[node.value()] && !isAwaited[node.value()];
      else if (!format::isLeaf(node))
        comesTooLate[index] = comesTooLate[node.lhs()] || comesTooLate[node.rhs()];
    }
    return MODELC_OK;
  }

  [[nodiscard]] Status requireExpressionInTime(uint32_t index) const {
    MODELC_TRY(requireExpression(index));
    return require(!comesTooLate[index], "uses a symbol that is read only after the run");
  }

  [[nodiscard]] size_t countBuffers(BufferKind kind, uint32_t tensor) const {
    size_t count = 0;
    for (const schema::Buffer *buffer : *program->buffers())
      if (buffer->kind() == kind && (kind == BufferKind::Status || buffer->tensor() == tensor))
        ++count;
    return count;
  }

  Status verifyMatrixShape(const schema::MatrixShape &shape) {
    return require(std::max(shape.operand_type(), shape.result_type()) <= schema::ElementType::MAX,
                   "has an unknown element type");
  }

  Status verifyKernel(const schema::Kernel &kernel) {
    const schema::Requirements &requirements = *program->requirements();
    MODELC_TRY(require(kernel.compact() || isComputeModule(wordsOf(kernel)),
                       "is not a SPIR-V module with a compute entry point 'main'"));
    MODELC_TRY(require(kernel.workgroup_size() <= requirements.workgroup_size(),
                       "has a larger workgroup than its program requires"));
    MODELC_TRY(require(kernel.binding_count() <= requirements.storage_buffers(),
                       "has more bindings than its program requires"));
    MODELC_TRY(require(kernel.subgroup_size() == 0 || std::has_single_bit(kernel.subgroup_size()),
                       "has a subgroup size that is not a power of two"));
    if (const auto *texels = kernel.texel_bytes())
      MODELC_TRY(require(texels->size() == kernel.binding_count() && kernel.images() == 0 &&
                             requirements.buffer_texels() != 0 &&
                             texels->size() - std::count(texels->begin(), texels->end(), 0) <=
                                 format::kMaxTexelBuffers,
                         "has impossible texel buffers"));
    if (kernel.replaces()) {
      MODELC_TRY(requireIndex("kernel", *kernel.replaces(), place.index));
      const schema::Kernel &replaced = *program->kernels()->Get(*kernel.replaces());
      MODELC_TRY(require(kernel.binding_count() == replaced.binding_count() &&
                             kernel.record_words() == replaced.record_words() &&
                             !kernel.texel_bytes() && !replaced.texel_bytes(),
                         "differs from the kernel that it replaces"));
    }
    // Every Vulkan device takes a uniform buffer of 16 KiB.
    return require(kernel.record_words() <= 4096, "has a record of more than 4096 words");
  }

  Status verifyPacker(const schema::Kernel &kernel) {
    MODELC_TRY(require(kernel.compact() || isComputeModule(wordsOf(kernel)),
                       "is not a SPIR-V module with a compute entry point 'main'"));
    return require(kernel.binding_count() == 2 && kernel.record_words() <= 4 &&
                       !kernel.texel_bytes() && kernel.workgroup_size() <= 128 &&
                       kernel.subgroup_size() == 0,
                   "needs more than a packing step gives it");
  }

  Status verifyBuffer(const schema::Buffer &buffer) {
    MODELC_TRY(requireExpression(buffer.size_now()));
    MODELC_TRY(require(buffer.size() != 0 && buffer.size() % 16 == 0,
                       "has a size that is not a positive multiple of 16"));
    switch (buffer.kind()) {
    case BufferKind::Arena:
    case BufferKind::Status:
      return MODELC_OK;
    case BufferKind::Constant:
      return verifyPlacements(buffer);
    case BufferKind::Input:
      return verifyTensorBuffer(buffer, "input", *bundle.inputs());
    case BufferKind::Output:
      return verifyTensorBuffer(buffer, "output", *bundle.outputs());
    case BufferKind::State:
      MODELC_TRY(verifyTensorBuffer(buffer, "state", *bundle.states()));
      return verifyStateBuffer(buffer, *bundle.states()->Get(buffer.tensor()));
    }
    return require(false, "has an unknown kind");
  }

  Status verifyStateBuffer(const schema::Buffer &buffer, const schema::Tensor &state) {
    MODELC_TRY(require(!buffer.halves() || state.type() == schema::ElementType::Float32,
                       "holds halves, but its state is not float32"));
    return require(stateBytes(bundle, state).value_or(0) / (buffer.halves() ? 2 : 1) <=
                       buffer.size(),
                   "is too small for its state");
  }

  Status verifyTensorBuffer(const schema::Buffer &buffer, const char *kind,
                            const Tensors &tensors) {
    MODELC_TRY(requireIndex(kind, buffer.tensor(), tensors.size()));
    return require(countBuffers(buffer.kind(), buffer.tensor()) == 1,
                   "shares its tensor with another buffer");
  }

  Status verifyPlacements(const schema::Buffer &buffer) {
    if (!buffer.placements())
      return MODELC_OK;
    for (const schema::Placement *placement : *buffer.placements()) {
      MODELC_TRY(requireIndex("segment", placement->segment(), bundle.segments()->size()));
      uint64_t size = bundle.segments()->Get(placement->segment())->size();
      MODELC_TRY(
          require(fitsIn(placement->offset(),
                         placement->packing() ? placement->packed_size() : size, buffer.size()),
                  "is too small for a segment placed in it"));
      if (placement->packing())
        for (const schema::PackingStep *step : *placement->packing())
          MODELC_TRY(verifyPackingStep(*step, placement->offset(), size, buffer));
    }
    return MODELC_OK;
  }

  Status verifyPackingStep(const schema::PackingStep &step, uint64_t start, uint64_t sourceSize,
                           const schema::Buffer &buffer) {
    MODELC_TRY(requireIndex("packer", step.kernel(), flatbuffers::VectorLength(bundle.packers())));
    MODELC_TRY(require(step.source_offset() < sourceSize && step.source_size() != 0 &&
                           step.source_size() <= format::kStagingBytes,
                       "has a packing step with an impossible source"));
    return require(step.size() != 0 && step.size() <= kLeastBindingLimit &&
                       fitsIn(step.offset(), step.size(), buffer.size() - start) &&
                       (start + step.offset()) % 256 == 0,
                   "has a packing step that cannot be bound");
  }

  Status verifyDispatch(const schema::Dispatch &dispatch) {
    MODELC_TRY(requireIndex("kernel", dispatch.kernel(), program->kernels()->size()));
    MODELC_TRY(requireExpressionInTime(dispatch.workgroups()));
    MODELC_TRY(requireExpression(dispatch.cost()));
    const schema::Kernel &kernel = *program->kernels()->Get(dispatch.kernel());
    MODELC_TRY(require(!kernel.replaces(), "has a kernel that only replaces another"));
    MODELC_TRY(require(dispatch.bindings()->size() == kernel.binding_count(),
                       "differs from its kernel in the number of bindings"));
    for (const schema::Binding *binding : *dispatch.bindings())
      MODELC_TRY(verifyBinding(*binding));
    for (uint32_t index = 0; index < flatbuffers::VectorLength(kernel.texel_bytes()); ++index) {
      uint32_t bytes = kernel.texel_bytes()->Get(index);
      BufferKind kind = program->buffers()->Get(dispatch.bindings()->Get(index)->buffer())->kind();
      MODELC_TRY(
          require(bytes == 0 || ((bytes == 8 || bytes == 16) &&
                                 (kind == BufferKind::Constant || kind == BufferKind::Arena)),
                  "has impossible texel buffers"));
    }
    if (const schema::IndirectGrid *grid = dispatch.indirect()) {
      MODELC_TRY(requireBufferRange(grid->buffer(), grid->offset(), 0));
      MODELC_TRY(requireExpression(grid->offset_now()));
      MODELC_TRY(require(grid->part() != 0 && grid->part() <= UINT16_MAX &&
                             program->buffers()->Get(grid->buffer())->kind() == BufferKind::Arena,
                         "has an impossible indirect grid"));
    }
    uint64_t words = 0;
    for (const schema::RecordField *field : *dispatch.record()) {
      MODELC_TRY(verifyField(*field));
      words += field->kind() == schema::FieldKind::Address ? 2 : 1;
    }
    return require(words == kernel.record_words(), "differs from its kernel in the record's size");
  }

  Status verifyBinding(const schema::Binding &binding) {
    MODELC_TRY(
        require(binding.kind() <= schema::BindingKind::MAX, "has an unknown kind of binding"));
    MODELC_TRY(requireBufferRange(binding.buffer(), binding.offset(), binding.size()));
    MODELC_TRY(requireExpression(binding.offset_now()));
    MODELC_TRY(requireExpression(binding.size_now()));
    MODELC_TRY(require(binding.size() != 0, "has an empty binding"));
    MODELC_TRY(
        require(binding.offset() % 256 == 0, "has a binding that is not aligned to 256 bytes"));
    return require(binding.size() <= program->requirements()->binding_bytes(),
                   "has a larger binding than its program requires");
  }

  Status verifyField(const schema::RecordField &field) {
    MODELC_TRY(require(field.kind() <= schema::FieldKind::MAX, "has an unknown kind of field"));
    if (field.kind() == schema::FieldKind::Value)
      return requireExpressionInTime(field.expression());
    bool hasAddresses = false;
    for (schema::Feature feature : *program->requirements()->features())
      hasAddresses |= feature == schema::Feature::BufferDeviceAddress;
    MODELC_TRY(require(hasAddresses, "takes a device address, which its program does not require"));
    MODELC_TRY(requireExpression(field.offset_now()));
    return requireBufferRange(field.buffer(), field.offset(), 0);
  }

  Status verifyEntry(const schema::Entry &entry) { return verifySteps(*entry.steps(), 0); }

  Status verifySteps(const Steps &steps, unsigned depth) {
    MODELC_TRY(require(depth <= kMaxNesting, "nests its control flow too deeply"));
    for (const schema::Step *step : steps)
      MODELC_TRY(verifyStep(*step, depth));
    return MODELC_OK;
  }

  Status verifyStep(const schema::Step &step, unsigned depth) {
    if (const schema::Segment *segment = step.action_as_Segment())
      return verifySegment(*segment);
    if (const schema::Read *read = step.action_as_Read())
      return verifyRead(*read);
    if (const schema::If *branch = step.action_as_If()) {
      MODELC_TRY(requireExpression(branch->condition()));
      MODELC_TRY(verifySteps(*branch->then_steps(), depth + 1));
      return verifySteps(*branch->else_steps(), depth + 1);
    }
    if (const schema::While *loop = step.action_as_While()) {
      MODELC_TRY(requireExpression(loop->condition()));
      return verifySteps(*loop->body(), depth + 1);
    }
    if (const schema::Repeat *repeat = step.action_as_Repeat()) {
      MODELC_TRY(requireExpression(repeat->count()));
      return verifySteps(*repeat->body(), depth + 1);
    }
    return require(false, "has an unknown kind of step");
  }

  Status verifySegment(const schema::Segment &segment) {
    for (const schema::Wave *wave : *segment.waves()) {
      for (uint32_t dispatch : *wave->dispatches()) {
        MODELC_TRY(requireIndex("dispatch", dispatch, program->dispatches()->size()));
        MODELC_TRY(
            require(!std::exchange(isScheduled[dispatch], true), "schedules a dispatch twice"));
      }
    }
    return MODELC_OK;
  }

  Status verifyRead(const schema::Read &read) {
    MODELC_TRY(requireBufferRange(read.buffer(), read.offset(), sizeof(int32_t)));
    MODELC_TRY(require(read.offset() % sizeof(int32_t) == 0, "reads a misaligned word"));
    MODELC_TRY(requireIndex("symbol", read.symbol(), bundle.symbols()->size()));
    MODELC_TRY(requireExpression(read.offset_now()));
    if (read.live())
      for (const schema::LiveRange *range : *read.live()) {
        MODELC_TRY(requireBufferRange(range->buffer(), 0, 0));
        MODELC_TRY(requireExpression(range->offset()));
        MODELC_TRY(requireExpression(range->size()));
      }
    (read.deferred() ? isDeferred : isAwaited)[read.symbol()] = true;
    return require(!isInputSymbol[read.symbol()], "reads into a symbol that an input sets");
  }

  const char *name;
  const schema::Bundle &bundle;
  const schema::Program *program = nullptr;
  Place place{};
  Array<bool> isInputSymbol;
  Array<bool> isKnownFromInputs;
  Array<bool> isGrowing;
  // These four are of the current program.
  Array<bool> isScheduled;
  Array<bool> isDeferred;
  Array<bool> isAwaited;
  Array<bool> comesTooLate;
};

} // namespace

std::optional<uint64_t> stateBytes(const schema::Bundle &bundle, const schema::Tensor &state) {
  uint64_t bytes = describeType(static_cast<modelc_type>(state.type())).size();
  for (uint32_t size : *state.shape()) {
    const schema::Expression &node = *bundle.expressions()->Get(size);
    const schema::Symbol *symbol =
        node.op() == schema::Operator::Symbol ? bundle.symbols()->Get(node.value()) : nullptr;
    bytes = multiplySaturating(bytes, symbol ? symbol->max() : node.value());
    if ((symbol ? symbol->min() < 0 : node.op() != schema::Operator::Constant) || bytes > INT64_MAX)
      return std::nullopt;
  }
  return bytes;
}

Status verifySchedule(const char *name, const schema::Bundle &bundle) {
  return ScheduleVerifier(name, bundle).verify();
}

} // namespace modelc::runtime
