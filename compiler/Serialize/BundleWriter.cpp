// Weights stream from their recipes to the file, and are never all in memory. The FlatBuffer comes
// before them yet holds their checksums, so it is written twice: first to reserve its place.
#include "compiler/Serialize/BundleWriter.h"

#include "compiler/Serialize/ProgramWriter.h"
#include "compiler/Serialize/SpirvBinary.h"
#include "compiler/Serialize/Tables.h"
#include "compiler/Weights/Evaluator.h"
#include "compiler/Weights/Recipes.h"
#include "dialects/Graph/Graph.h"
#include "dialects/Schedule/Schedule.h"

#include "FileFormat.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace modelc {
namespace {

/// Equal recipes, within a program or across programs, share a segment.
class Segments {
public:
  explicit Segments(schema::BundleT &bundle) : bundle(bundle) {}

  uint32_t find(Block &recipe) {
    auto [entry, isNew] =
        numbers.try_emplace(describeRecipe(graph::getYielded(recipe)), sources.size());
    if (isNew)
      append({.recipe = &recipe}, getMaxBytes(graph::getYielded(recipe).getType()));
    return entry->second;
  }

  uint32_t add(std::string_view bytes) {
    append({.bytes = bytes}, bytes.size());
    return sources.size() - 1;
  }

  void write(const WeightStore &weights, llvm::raw_ostream &file) {
    uint64_t start = file.tell();
    for (auto [source, segment] : llvm::zip(sources, bundle.segments)) {
      file.write_zeros(start + segment->offset - file.tell());
      format::Checksum checksum;
      auto put = [&](std::string_view bytes) {
        checksum.update(bytes.data(), bytes.size());
        file << bytes;
      };
      if (source.recipe) {
        evaluateRecipe(*source.recipe, weights, put);
        for (graph::WeightOp weight : source.recipe->getOps<graph::WeightOp>())
          weights.evict(static_cast<int64_t>(weight.getKey()));
      } else {
        put(source.bytes);
      }
      segment->checksum = checksum.finish();
    }
  }

private:
  /// One or the other.
  struct Source {
    Block *recipe = nullptr;
    std::string_view bytes;
  };

  void append(const Source &source, uint64_t size) {
    schema::DataSegmentT &segment = appendTable(bundle.segments);
    segment.offset = format::alignSegment(end);
    segment.size = size;
    end = segment.offset + size;
    sources.push_back(source);
  }

  schema::BundleT &bundle;
  llvm::StringMap<uint32_t> numbers;
  std::vector<Source> sources;
  uint64_t end = 0;
};

void writeTestTensors(const std::vector<TestTensor> &tensors, Segments &segments,
                      std::vector<std::unique_ptr<schema::TestTensorT>> &tables) {
  for (const TestTensor &tensor : tensors) {
    schema::TestTensorT &table = appendTable(tables);
    table.shape = tensor.shape;
    table.segment = segments.add(tensor.bytes);
    table.tolerance = tensor.tolerance;
  }
}

/// For each output of the packing module, the steps that make it, as a placement.
std::vector<schema::PlacementT>
writePackers(ModuleOp module, ArrayRef<std::vector<uint32_t>> binaries, schema::BundleT &bundle) {
  schema::BundleT unused;
  ExpressionTable constants(unused);
  std::unique_ptr<schema::ProgramT> program = writeProgram(module, binaries, constants, nullptr);
  bundle.packers = std::move(program->kernels);
  std::vector<schema::PlacementT> placements(program->buffers.size());
  for (const auto &dispatch : program->dispatches) {
    const schema::BindingT &source = *dispatch->bindings[0], &target = *dispatch->bindings[1];
    schema::PackingStepT &step =
        appendTable(placements[program->buffers[target.buffer]->tensor].packing);
    step.kernel = dispatch->kernel;
    step.workgroups = unused.expressions[dispatch->workgroups]->value;
    step.source_offset = source.offset;
    step.source_size = source.size;
    step.offset = target.offset;
    step.size = target.size;
  }
  return placements;
}

} // namespace

void writeBundle(ArrayRef<ModuleOp> modules, ModuleOp packers, const BundleInterface &interface,
                 const WeightStore &weights, const Provenance &provenance,
                 const std::optional<SelfCheck> &selfCheck, llvm::raw_pwrite_stream &file) {
  schema::BundleT bundle;
  bundle.provenance = std::make_unique<schema::ProvenanceT>();
  bundle.provenance->compiler_version = provenance.compilerVersion;
  bundle.provenance->flags = provenance.flags;
  bundle.provenance->source_hash = provenance.sourceHash;
  ExpressionTable expressions(bundle);
  Segments segments(bundle);
  writeInterfaces(modules[0], interface, expressions, bundle);
  SmallVector<Operation *> kernels;
  for (ModuleOp module : llvm::concat<const ModuleOp>(ArrayRef(&packers, packers ? 1 : 0), modules))
    llvm::append_range(kernels, getSpirvModules(module));
  std::vector<std::vector<uint32_t>> binaries = buildSpirvBinaries(kernels);
  auto takeBinaries = [rest = ArrayRef(binaries)](ModuleOp module) mutable {
    size_t count = getSpirvModules(module).size();
    return std::exchange(rest, rest.drop_front(count)).take_front(count);
  };
  std::vector<schema::PlacementT> packings;
  if (packers)
    packings = writePackers(packers, takeBinaries(packers), bundle);
  auto place = [&](schedule::UploadOp upload) {
    schema::PlacementT placement;
    if (std::optional<uint64_t> number = upload.getPacking()) {
      placement = packings[*number];
      placement.packed_size = upload.getPackedSize();
    }
    placement.segment = segments.find(*upload.getBody());
    return placement;
  };
  for (ModuleOp module : modules)
    bundle.programs.push_back(writeProgram(module, takeBinaries(module), expressions, place));
  if (selfCheck) {
    bundle.self_check = std::make_unique<schema::SelfCheckT>();
    writeTestTensors(selfCheck->inputs, segments, bundle.self_check->inputs);
    writeTestTensors(selfCheck->outputs, segments, bundle.self_check->outputs);
  }

  file.write_zeros(format::dataOffset(packTables(bundle).size()));
  segments.write(weights, file);
  flatbuffers::DetachedBuffer tables = packTables(bundle);
  format::Header header = format::makeHeader(tables.data(), tables.size(), file.tell());
  file.pwrite(reinterpret_cast<const char *>(&header), sizeof(header), 0);
  file.pwrite(reinterpret_cast<const char *>(tables.data()), tables.size(), sizeof(header));
}

} // namespace modelc
