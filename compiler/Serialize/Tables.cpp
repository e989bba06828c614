// The generated code would write each kernel's code anew, so the tables above the kernels are
// spelled out here. A new field of Kernel, Program or Bundle has to be added.
#include "compiler/Serialize/Tables.h"

#include "CompactSpirv.h"

#include <map>

namespace modelc {
namespace {

/// Up to here kernels stay plain SPIR-V, which other tools can find in the file.
constexpr size_t kMostPlainBytes = 1 << 20;

class Packer {
public:
  explicit Packer(bool compacts) : compacts(compacts) { builder.ForceDefaults(true); }

  flatbuffers::DetachedBuffer run(const schema::BundleT &bundle) {
    builder.Finish(schema::CreateBundle(
        builder, pack(*bundle.provenance), pack(bundle.symbols), pack(bundle.expressions),
        pack(bundle.inputs), pack(bundle.outputs), pack(bundle.states), pack(bundle.checks),
        pack(bundle.segments), pack(bundle.programs), pack(bundle.growths),
        bundle.self_check ? pack(*bundle.self_check) : 0, pack(bundle.packers),
        pack(bundle.interfaces), bundle.generation ? pack(*bundle.generation) : 0));
    return builder.Release();
  }

private:
  template <typename Table>
  flatbuffers::Offset<typename Table::TableType> pack(const Table &table) {
    return Table::TableType::Pack(builder, &table);
  }

  template <typename Table>
  flatbuffers::Offset<flatbuffers::Vector<flatbuffers::Offset<typename Table::TableType>>>
  pack(const std::vector<std::unique_ptr<Table>> &tables) {
    std::vector<flatbuffers::Offset<typename Table::TableType>> offsets;
    offsets.reserve(tables.size());
    for (const std::unique_ptr<Table> &table : tables)
      offsets.push_back(pack(*table));
    return builder.CreateVector(offsets);
  }

  flatbuffers::Offset<schema::Kernel> pack(const schema::KernelT &kernel) {
    auto [code, isNew] = binaries.try_emplace(kernel.spirv);
    auto &[words, bytes] = code->second;
    if (isNew && compacts) {
      std::vector<uint8_t> coded;
      format::compactSpirv(kernel.spirv, [&](uint8_t byte) { coded.push_back(byte); });
      bytes = builder.CreateVector(coded);
    }
    if (isNew)
      words = builder.CreateVector(kernel.spirv.data(), compacts ? 0 : kernel.spirv.size());
    auto texels = kernel.texel_bytes.empty() ? 0 : builder.CreateVector(kernel.texel_bytes);
    return schema::CreateKernel(builder, builder.CreateSharedString(kernel.name), words,
                                kernel.workgroup_size, kernel.binding_count, kernel.record_words,
                                kernel.subgroup_size, bytes, kernel.images, kernel.replaces,
                                texels);
  }

  flatbuffers::Offset<schema::Program> pack(const schema::ProgramT &program) {
    return schema::CreateProgram(
        builder, builder.CreateSharedString(program.target), pack(*program.requirements),
        pack(program.kernels), pack(program.buffers), pack(program.dispatches),
        pack(program.entries), pack(program.failures),
        builder.CreateVectorOfStructs(program.activations), program.for_family,
        program.expressions_begin, program.expressions_end);
  }

  struct Code {
    flatbuffers::Offset<flatbuffers::Vector<uint32_t>> words;
    flatbuffers::Offset<flatbuffers::Vector<uint8_t>> bytes;
  };

  bool compacts;
  flatbuffers::FlatBufferBuilder builder;
  std::map<std::vector<uint32_t>, Code> binaries;
};

} // namespace

flatbuffers::DetachedBuffer packTables(const schema::BundleT &bundle) {
  size_t bytes = 0;
  for (const auto &program : bundle.programs)
    for (const auto &kernel : program->kernels)
      bytes += kernel->spirv.size() * sizeof(uint32_t);
  return Packer(bundle.programs.size() > 1 && bytes > kMostPlainBytes).run(bundle);
}

} // namespace modelc
