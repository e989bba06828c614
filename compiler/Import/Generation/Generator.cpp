// The entry "decode" wraps the decoder. It makes the masks and positions from the cache's length,
// keeps the logits of the last position, and chooses a token, which it also keeps as a state for
// the next run. One graph serves prompts and single tokens, so its weights are on the device once.
//
// The entry "encode" runs the encoder, and just those nodes of the first decoder that compute the
// encoder's keys and values. It leaves them in states.
#include "compiler/Import/Generation/Generator.h"

#include "compiler/Builder/Interface/ModelPorts.h"
#include "compiler/Builder/Ops/Tokens.h"
#include "compiler/Import/Generation/ExportFolder.h"
#include "compiler/Import/Lookalikes.h"
#include "compiler/Import/Onnx/Importer.h"
#include "compiler/Import/Onnx/ModelFile.h"
#include "compiler/Support/Text.h"

#include "Generation.h"
#include "llvm/ADT/STLExtras.h"

namespace modelc {
namespace {

using enum ElementType;
namespace names = format::generation;

/// Enough rows for a GPU's matmuls, and few enough to keep masks and activations small.
constexpr int64_t kChunk = 512;
constexpr int64_t kDefaultContext = 2048;
constexpr const char *kLength = "context", *kCount = "new_tokens", *kChosen = "chosen_token";
constexpr const char *kEncoded = "encoder_hidden_states", *kEncoderMask = "encoder_attention_mask";
constexpr const char *kTakesCache = "use_cache_branch";

struct Graph : OnnxGraph {
  Graph(const std::string &path, const Bytes &bytes)
      : OnnxGraph(bytes, path), path(path), inputs(declareInputs()), outputs(listOutputs()) {}

  std::vector<Tensor> call(Builder &builder, const std::map<std::string, Tensor> &fed,
                           const std::vector<std::string> &wanted) const {
    try {
      return build(builder, fed, wanted);
    } catch (const Refusal &refusal) {
      throw Refusal(prefixProblems(std::filesystem::path(path).filename(), refusal.what()));
    }
  }

  std::string path;
  std::vector<DeclaredInput> inputs;
  std::vector<std::string> outputs;
};

class Generator {
public:
  Generator(const std::string &path, int64_t wantedContext, BundleSource &source)
      : folder(readExportFolder(path)), context(wantedContext) {
    decoder = open(folder.decoder, source);
    if (!folder.encoder.empty())
      encoder = open(folder.encoder, source);
    if (encoder && !folder.firstDecoder.empty())
      firstDecoder =
          folder.firstDecoder == folder.decoder ? decoder : open(folder.firstDecoder, source);
    findStates();
    source.endTokens = folder.endTokens;
    if (folder.endTokens.empty())
      source.notes.emplace_back(
          "the config files name no end token, so only max_tokens ends a text");
    if (context == 0) {
      context = std::min(folder.positionLimit.value_or(kDefaultContext), kDefaultContext);
      source.notes.push_back(
          llvm::formatv("the context is {0} tokens; change it with --context N", context));
    } else if (folder.positionLimit && context > folder.positionLimit) {
      source.notes.push_back(llvm::formatv("the model is made for {0} positions, so a longer text "
                                           "may fail or be poor",
                                           *folder.positionLimit));
    }
  }

  bool hasEncoder() const { return encoder != nullptr; }

  std::set<std::string> importEncoder(Builder &builder, InputOverrides overrides) const {
    std::vector<DeclaredInput> inputs = encoder->inputs;
    overrides.looseSizes.reset();
    for (DeclaredInput &input : inputs) {
      fixSizes(input, -1);
      // That is a text, whose length is best bounded by the same flag.
      if (!isFloat(input.type) && input.shape && input.shape->size() == 2 &&
          std::holds_alternative<std::string>(input.shape->back()))
        overrides.ranges.try_emplace(getSymbolName(input, 1), Interval{1, context});
    }
    std::vector<std::string> wanted;
    llvm::append_range(wanted, llvm::make_second_range(encodedStates));
    ModelPorts ports(builder, overrides, inputs, wanted);
    std::map<std::string, Tensor> values;
    for (auto [input, tensor] : llvm::zip(inputs, ports.addInputs(inputs)))
      values[input.name] = tensor;
    std::vector<Tensor> results = encoder->call(builder, values, encoder->outputs);
    for (auto [name, tensor] : llvm::zip(encoder->outputs, results))
      values[name] = tensor;
    values.emplace(kEncoded, results.at(0));
    values[kEncoderMask] = values.contains("attention_mask")
                               ? values["attention_mask"]
                               : builder.full(Int64, {1, values[kEncoded].getExtent(1)}, 1);
    projectKeys(builder, values, wanted);

    results.clear();
    for (const DeclaredInput &input : decoder->inputs)
      if (encodedStates.contains(input.name))
        values[encodedStates.at(input.name)] =
            castTo(values.at(encodedStates.at(input.name)), input.type);
    for (const std::string &name : wanted)
      results.push_back(values.at(name));
    ports.addOutputs(wanted, results);
    return listFiles();
  }

  std::set<std::string> importDecoder(Builder &builder, InputOverrides overrides) const {
    std::vector<DeclaredInput> inputs = declareDecoderPorts(overrides);
    std::vector<std::string> wanted = {folder.logits};
    llvm::append_range(wanted, llvm::make_second_range(caches));
    std::vector<std::string> outputs = wanted;
    outputs[0] = names::kToken;
    outputs.emplace_back(kChosen);

    ModelPorts ports(builder, overrides, inputs, outputs);
    std::map<std::string, Tensor> own;
    for (auto [input, tensor] : llvm::zip(inputs, ports.addInputs(inputs)))
      own[input.name] = tensor;
    builder.setNode(names::kTokens, "input");
    Tensor given = own[names::kTokens];
    Tensor tokens = where(equal(given, like(given, names::kChosenToken)), own[kChosen], given);
    Size past = Size::symbol(kLength, 0, context);
    const Size &count = given.getExtent(0);
    builder.require(context - past - count, "the context is full");
    std::map<std::string, Tensor> fed;
    for (const DeclaredInput &input : decoder->inputs)
      fed[input.name] = caches.contains(input.name) || encodedStates.contains(input.name)
                            ? own[input.name]
                            : feedDecoder(input, tokens, past, /*takesCache=*/true);
    std::vector<Tensor> results = decoder->call(builder, fed, wanted);

    builder.setNode(names::kToken, "sampling");
    Tensor logits = results[0];
    if (logits.getRank() == 3)
      logits = slice(logits, 1, logits.getExtent(1) - 1, 1);
    Tensor seed = own[names::kSeed];
    Tensor token = chooseToken(castTo(reshape(logits, {logits.getExtent(-1)}), Float32),
                               {own[names::kTemperature],
                                own[names::kTopK],
                                own[names::kTopP],
                                {view(seed, {}, {0}), view(seed, {}, {1}),
                                 relabel(builder.known(Int32, {}, {past + count}), UInt32)}});
    results[0] = reshape(token, {1});
    results.push_back(results[0]);
    ports.addOutputs(outputs, results);
    return listFiles();
  }

private:
  static std::shared_ptr<Graph> open(const std::string &path, BundleSource &source) {
    source.files.push_back(mapFile(path));
    try {
      refuseLookalikes(source.files.back().data);
      return std::make_shared<Graph>(path, source.files.back());
    } catch (const Refusal &refusal) {
      throw Refusal(prefixProblems(path, refusal.what()));
    }
  }

  std::set<std::string> listFiles() const {
    std::set<std::string> paths;
    for (const std::shared_ptr<Graph> &graph : {encoder, firstDecoder, decoder})
      if (graph) {
        paths.insert(graph->path);
        paths.merge(graph->getFile().listExternalFiles());
      }
    return paths;
  }

  void findStates() {
    SharedPorts others{.isAlone = false};
    for (const State &state :
         matchStates(folder.caches, getNames(decoder->inputs), decoder->outputs, others)) {
      // A merged decoder has outputs for the encoder's caches too, which it leaves empty.
      bool isOwn = !state.output.empty() && !llvm::StringRef(state.input).contains(".encoder.");
      (isOwn ? caches : encodedStates)[state.input] = state.output + state.foreignOutput;
    }
    for (const char *name : {kEncoded, kEncoderMask})
      if (llvm::is_contained(getNames(decoder->inputs), name))
        encodedStates[name] = name;
    if (caches.empty() || !llvm::is_contained(decoder->outputs, folder.logits))
      refuse("{0}: it takes no cache of keys and values, or gives no '{1}', so it cannot generate\n"
             "  note: export a language model for a task that ends in -with-past, or compile this "
             "file itself",
             decoder->path, folder.logits);
    if (!encodedStates.empty() && !encoder)
      refuse("{0}: it takes '{1}', but the folder has no encoder", decoder->path,
             encodedStates.begin()->first);
  }

  /// Makes the batch 1, `growingAxis` the cache's length, and any size a number that a config file
  /// gives.
  void fixSizes(DeclaredInput &input, int64_t growingAxis) const {
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      DeclaredSize &size = (*input.shape)[axis];
      const auto *name = std::get_if<std::string>(&size);
      if (!name)
        continue;
      bool isHeadSize = growingAxis >= 0 && axis + 1 == input.shape->size();
      auto number = folder.numbers.find(isHeadSize ? "head_size" : *name);
      if (std::cmp_equal(axis, growingAxis))
        size = kLength;
      else if (axis == 0)
        size = 1;
      else if (number != folder.numbers.end())
        size = number->second;
    }
  }

  static int64_t findGrowingAxis(const DeclaredInput &cache) {
    for (size_t axis = 1; cache.shape && axis < cache.shape->size(); ++axis)
      if (const auto *name = std::get_if<std::string>(&(*cache.shape)[axis]);
          name && (llvm::StringRef(*name).contains("sequence") || axis + 2 == cache.shape->size()))
        return static_cast<int64_t>(axis);
    return -1;
  }

  std::vector<DeclaredInput> declareDecoderPorts(InputOverrides &overrides) const {
    using Sizes = std::vector<DeclaredSize>;
    std::vector<DeclaredInput> inputs = {{names::kTokens, Int32, Sizes{kCount}}};
    auto ids = std::ranges::find(decoder->inputs, folder.tokens, &DeclaredInput::name);
    bool takesOne =
        folder.takesOneToken || (ids != decoder->inputs.end() && ids->shape &&
                                 ids->shape->size() == 2 && ids->shape->back() == DeclaredSize(1));
    overrides.ranges.try_emplace(kCount, Interval{1, takesOne ? 1 : std::min(context, kChunk)});
    overrides.ranges[kLength] = {0, context};
    for (auto [name, type] : {std::pair(names::kTemperature, Float32),
                              std::pair(names::kTopK, Int32), std::pair(names::kTopP, Float32)}) {
      inputs.push_back({name, type, Sizes{std::string("has_") + name}});
      overrides.ranges[getSymbolName(inputs.back(), 0)] = {0, 1};
    }
    inputs.push_back({names::kSeed, UInt32, Sizes{2}});
    inputs.push_back({kChosen, Int32, Sizes{1}});
    overrides.states = {std::string(kChosen) + "=" + kChosen};
    overrides.stateSizes = {.growing = {kLength}};
    for (DeclaredInput input : decoder->inputs) {
      const auto &pairs = caches.contains(input.name) ? caches : encodedStates;
      if (!pairs.contains(input.name))
        continue;
      fixSizes(input, caches.contains(input.name) ? findGrowingAxis(input) : -1);
      overrides.states.push_back(input.name + "=" + pairs.at(input.name));
      inputs.push_back(input);
    }
    return inputs;
  }

  /// An input that is no state.
  Tensor feedDecoder(const DeclaredInput &input, const Tensor &tokens, const Size &past,
                     bool takesCache) const {
    Builder &builder = tokens.getBuilder();
    const Size &count = tokens.getExtent(0);
    size_t rank = input.shape ? input.shape->size() : 2;
    Shape row = rank == 1 ? Shape{count} : Shape{1, count};
    if (input.name == folder.tokens)
      return castTo(reshape(tokens, row), input.type);
    if (input.name == folder.mask || input.name == "decoder_attention_mask")
      return builder.full(input.type, {1, past + count}, 1);
    if (input.name == folder.positions || input.name == "cache_position")
      return builder.fromIndices(input.type, row, past + indicesOf(row).back());
    if (input.name == kTakesCache)
      return builder.full(input.type, {1}, takesCache ? 1 : 0);
    if (input.name == "num_logits_to_keep" || input.name == "logits_to_keep")
      return builder.full(input.type, {}, 1);
    refuse("the decoder has an input '{0}', which is no token, mask, position or cache\n"
           "  note: compile its file itself, and feed it from the app",
           input.name);
  }

  /// Adds the `wanted` values that the encoder does not give.
  void projectKeys(Builder &builder, std::map<std::string, Tensor> &values,
                   std::vector<std::string> wanted) const {
    std::erase_if(wanted, [&](const std::string &name) { return values.contains(name); });
    for (const std::string &name : wanted)
      if (!firstDecoder || !llvm::is_contained(firstDecoder->outputs, name))
        refuse("no graph in the folder computes '{0}' from the encoder's output", name);
    if (wanted.empty())
      return;
    std::map<std::string, Tensor> fed;
    for (const DeclaredInput &input : firstDecoder->inputs) {
      if (input.name == kEncoded || input.name == kEncoderMask)
        fed[input.name] = castTo(values.at(input.name), input.type);
      else if (!caches.contains(input.name) && !encodedStates.contains(input.name))
        fed[input.name] = feedDecoder(input, builder.full(Int32, {1}, 0), 0, /*takesCache=*/false);
    }
    for (auto [name, tensor] : llvm::zip(wanted, firstDecoder->call(builder, fed, wanted)))
      values[name] = tensor;
  }

  ExportFolder folder;
  int64_t context;
  std::shared_ptr<Graph> encoder, firstDecoder, decoder;
  /// The decoder's inputs that are states, and the outputs that replace them: its own, and those of
  /// the entry that encodes.
  std::map<std::string, std::string> caches, encodedStates;
};

} // namespace

BundleSource openGenerator(const std::string &folder, int64_t context) {
  BundleSource source;
  auto generator = std::make_shared<Generator>(folder, context, source);
  if (generator->hasEncoder())
    source.entries.push_back(
        {names::kEncode, "", std::bind_front(&Generator::importEncoder, generator)});
  source.entries.push_back(
      {names::kDecode, "", std::bind_front(&Generator::importDecoder, generator)});
  return source;
}

} // namespace modelc
