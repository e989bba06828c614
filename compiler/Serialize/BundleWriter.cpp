// Weights stream from their recipes to the file, and are never all in memory. The FlatBuffer comes
// before them yet holds their checksums, so it is written twice: first to reserve its place.
#include "compiler/Serialize/BundleWriter.h"

#include "compiler/Serialize/ProgramWriter.h"
#include "compiler/Support/ElementType.h"
#include "compiler/Weights/Evaluator.h"
#include "dialects/Graph/Graph.h"
#include "dialects/Schedule/Schedule.h"

#include "FileFormat.h"
#include "mlir/IR/AsmState.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace modelc {
namespace {

void writePorts(ArrayAttr ports, ExpressionTable &expressions,
                std::vector<std::unique_ptr<schema::TensorT>> &tensors) {
  for (auto port : ports.getAsRange<DictionaryAttr>()) {
    schema::TensorT &tensor = appendTable(tensors);
    tensor.name = port.getAs<StringAttr>("name").str();
    tensor.type = static_cast<schema::ElementType>(
        *parseElementType(port.getAs<StringAttr>("type").getValue()));
    for (const Size &extent : port.getAs<base::ShapeAttr>("shape").getSizes())
      tensor.shape.push_back(expressions.add(extent));
    if (auto scale = port.getAs<FloatAttr>("scale")) {
      tensor.scale = scale.getValue().convertToFloat();
      tensor.zero_point = static_cast<int32_t>(port.getAs<IntegerAttr>("zero_point").getInt());
    }
  }
}

void writeGrowths(ArrayAttr states, ExpressionTable &expressions, schema::BundleT &bundle) {
  std::map<Size, Size, SizeOrder> lengths;
  for (auto state : states.getAsRange<DictionaryAttr>())
    if (auto next = state.getAs<base::ShapeAttr>("next"))
      for (auto [before, after] :
           llvm::zip(state.getAs<base::ShapeAttr>("shape").getSizes(), next.getSizes()))
        if (before != after)
          lengths.emplace(before, after);
  for (const auto &[before, after] : lengths) {
    schema::GrowthT &growth = appendTable(bundle.growths);
    growth.symbol = expressions.addSymbol(before);
    growth.next = expressions.add(after);
  }
}

void writeInterface(schedule::EntryOp entry, ExpressionTable &expressions,
                    schema::BundleT &bundle) {
  writePorts(entry.getInputs(), expressions, bundle.inputs);
  writePorts(entry.getOutputs(), expressions, bundle.outputs);
  writePorts(entry.getStates(), expressions, bundle.states);
  writeGrowths(entry.getStates(), expressions, bundle);
  for (auto op : entry.getChecks().getAsRange<ArrayAttr>()) {
    schema::SizeCheckT &check = appendTable(bundle.checks);
    check.slack = expressions.add(cast<base::SizeAttr>(op[0]).getValue());
    check.failure = writeFailure(op.getValue().drop_front());
  }
}

/// Equal recipes, within a program or across programs, share a segment.
class Segments {
public:
  explicit Segments(schema::BundleT &bundle) : bundle(bundle) {}

  uint32_t find(Block &recipe) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    AsmState state(recipe.getParentOp(), OpPrintingFlags().useLocalScope().assumeVerified());
    for (Operation &op : recipe)
      op.print(stream, state);
    auto [entry, isNew] = numbers.try_emplace(text, sources.size());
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

flatbuffers::DetachedBuffer pack(const schema::BundleT &bundle) {
  flatbuffers::FlatBufferBuilder builder;
  // The size must not depend on the checksums' values.
  builder.ForceDefaults(true);
  builder.Finish(schema::Bundle::Pack(builder, &bundle));
  return builder.Release();
}

} // namespace

void writeBundle(ArrayRef<ModuleOp> modules, const WeightStore &weights,
                 const Provenance &provenance, const std::optional<SelfCheck> &selfCheck,
                 llvm::raw_pwrite_stream &file) {
  schema::BundleT bundle;
  bundle.provenance = std::make_unique<schema::ProvenanceT>();
  bundle.provenance->compiler_version = provenance.compilerVersion;
  bundle.provenance->flags = provenance.flags;
  bundle.provenance->source_hash = provenance.sourceHash;
  ExpressionTable expressions(bundle);
  Segments segments(bundle);
  writeInterface(*ModuleOp(modules[0]).getOps<schedule::EntryOp>().begin(), expressions, bundle);
  for (ModuleOp module : modules)
    bundle.programs.push_back(
        writeProgram(module, expressions, [&](Block &recipe) { return segments.find(recipe); }));
  if (selfCheck) {
    bundle.self_check = std::make_unique<schema::SelfCheckT>();
    writeTestTensors(selfCheck->inputs, segments, bundle.self_check->inputs);
    writeTestTensors(selfCheck->outputs, segments, bundle.self_check->outputs);
  }

  file.write_zeros(format::dataOffset(pack(bundle).size()));
  segments.write(weights, file);
  flatbuffers::DetachedBuffer tables = pack(bundle);
  format::Header header = format::makeHeader(tables.data(), tables.size(), file.tell());
  file.pwrite(reinterpret_cast<const char *>(&header), sizeof(header), 0);
  file.pwrite(reinterpret_cast<const char *>(tables.data()), tables.size(), sizeof(header));
}

} // namespace modelc
