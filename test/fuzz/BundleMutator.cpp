// Changes a bundle's schedule and then corrects its checksums, so that the input reaches the checks
// of structure and meaning. It knows no table but those of the segments and the kernels.
#include "FileFormat.h"
#include "bundle_generated.h"
#include "test/fuzz/Dice.h"

#include <vector>

namespace modelc::fuzz {
namespace {

using Buffer = std::vector<uint8_t>;

bool isWellFormed(const Buffer &schedule) {
  flatbuffers::Verifier verifier(schedule.data(), schedule.size(), 256, schedule.size());
  return schema::VerifyBundleBuffer(verifier);
}

/// A field that has its default is not stored, so no change of bytes could set it.
Buffer spellOutDefaults(const Buffer &schedule) {
  std::unique_ptr<schema::BundleT> bundle = schema::UnPackBundle(schedule.data());
  flatbuffers::FlatBufferBuilder builder;
  builder.ForceDefaults(true);
  schema::FinishBundleBuffer(builder, schema::Bundle::Pack(builder, bundle.get()));
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

/// Most of a schedule's bytes are SPIR-V, of which the loader reads little.
bool isInKernel(const Buffer &schedule, size_t offset) {
  const uint8_t *place = schedule.data() + offset;
  for (const schema::Program *program : *schema::GetBundle(schedule.data())->programs())
    for (const schema::Kernel *kernel : *program->kernels())
      if (const auto &words = *kernel->spirv();
          place >= words.Data() && place < words.Data() + words.size() * sizeof(uint32_t))
        return true;
  return false;
}

template <typename Field>
void changeField(Buffer &schedule, bool avoidKernels, Dice &dice) {
  size_t offset = 0;
  for (int tries = 0; tries < 16; ++tries) {
    offset = dice.below(schedule.size() / sizeof(Field)) * sizeof(Field);
    if (!avoidKernels || !isInKernel(schedule, offset))
      break;
  }
  Field value = 0;
  std::memcpy(&value, &schedule[offset], sizeof(value));
  value = static_cast<Field>(dice.integer(value));
  std::memcpy(&schedule[offset], &value, sizeof(value));
}

void mutate(Buffer &schedule, Dice &dice) {
  bool wellFormed = isWellFormed(schedule);
  if (wellFormed && dice.oneIn(16))
    schedule = spellOutDefaults(schedule);
  else if (schedule.size() < sizeof(int64_t) || dice.oneIn(4))
    LLVMFuzzerMutate(schedule.data(), schedule.size(), schedule.size());
  else if (dice.oneIn(4))
    changeField<int64_t>(schedule, wellFormed, dice);
  else if (dice.oneIn(4))
    changeField<uint8_t>(schedule, wellFormed, dice);
  else
    changeField<int32_t>(schedule, wellFormed, dice);
}

void sealSegments(Buffer &schedule, const Buffer &weights) {
  if (!isWellFormed(schedule))
    return;
  // Tables may overlap, so nothing is written until all has been read.
  std::vector<std::pair<ptrdiff_t, uint64_t>> checksums;
  for (const schema::DataSegment *segment : *schema::GetBundle(schedule.data())->segments()) {
    const uint8_t *field = reinterpret_cast<const flatbuffers::Table *>(segment)->GetAddressOf(
        schema::DataSegment::VT_CHECKSUM);
    if (field && segment->offset() <= weights.size() &&
        segment->size() <= weights.size() - segment->offset())
      checksums.emplace_back(
          field - schedule.data(),
          format::checksumOf(weights.data() + segment->offset(), segment->size()));
  }
  for (auto [offset, checksum] : checksums)
    std::memcpy(&schedule[offset], &checksum, sizeof(checksum));
}

} // namespace
} // namespace modelc::fuzz

using namespace modelc;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity,
                                          unsigned seed) {
  fuzz::Dice dice(seed);
  format::Header header{};
  std::memcpy(&header, data, std::min(size, sizeof(header)));
  if (dice.oneIn(50) || header.flatbufferSize == 0 || header.flatbufferSize > size ||
      format::dataOffset(header.flatbufferSize) > size)
    return LLVMFuzzerMutate(data, size, capacity);

  fuzz::Buffer schedule(data + sizeof(header), data + sizeof(header) + header.flatbufferSize);
  fuzz::Buffer weights(data + format::dataOffset(header.flatbufferSize), data + size);
  fuzz::mutate(schedule, dice);
  fuzz::sealSegments(schedule, weights);
  size_t start = format::dataOffset(schedule.size()), total = start + weights.size();
  if (total > capacity)
    return size;
  header = format::makeHeader(schedule.data(), schedule.size(), total);
  std::fill_n(data, start, 0);
  std::memcpy(data, &header, sizeof(header));
  std::ranges::copy(schedule, data + sizeof(header));
  std::ranges::copy(weights, data + start);
  return total;
}
