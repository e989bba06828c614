#include "compiler/Import/Caffe/Importer.h"

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Builder/Interface/ModelPorts.h"
#include "compiler/Import/Caffe/Layer.h"
#include "compiler/Import/Caffe/Network.h"
#include "compiler/Support/Text.h"

#include "llvm/ADT/StringExtras.h"

namespace modelc {
namespace {

using namespace caffe;
using Names = std::vector<std::string>;

/// The tops that no later layer reads, in the order of their layers.
Names findOutputs(const Network &network) {
  Names outputs;
  std::set<std::string> read;
  for (const LayerInfo &layer : llvm::reverse(network.layers)) {
    for (const std::string &top : llvm::reverse(layer.tops))
      if (read.insert(top).second)
        outputs.push_back(top);
    read.insert(layer.bottoms.begin(), layer.bottoms.end());
  }
  std::ranges::reverse(outputs);
  return outputs;
}

Names chooseOutputs(const Network &network, const Names &keep) {
  for (const std::string &name : keep)
    if (llvm::none_of(network.layers,
                      [&](const LayerInfo &layer) { return llvm::is_contained(layer.tops, name); }))
      refuse("--keep names '{0}', which is no layer's top\n  note: the outputs are {1}", name,
             listNames(findOutputs(network)));
  return keep.empty() ? findOutputs(network) : keep;
}

class NetworkImporter {
public:
  NetworkImporter(Builder &builder, const Network &network, std::optional<Caffemodel> weights)
      : builder(builder), network(network), weights(std::move(weights)) {}

  /// Finds the layers that the outputs need, and gives the blobs that those need.
  std::set<std::string> select(const Names &outputs) {
    std::set<std::string> needed(outputs.begin(), outputs.end());
    for (const LayerInfo &layer : llvm::reverse(network.layers)) {
      size_t before = needed.size();
      for (const std::string &top : layer.tops)
        needed.erase(top);
      if (needed.size() == before)
        continue;
      selected.insert(&layer);
      needed.insert(layer.bottoms.begin(), layer.bottoms.end());
    }
    return needed;
  }

  void build() {
    std::map<std::string, size_t> namesakes;
    for (const LayerInfo &layer : network.layers) {
      size_t &earlier = namesakes[layer.name];
      if (selected.contains(&layer) && !isOutOfSteps(builder))
        importLayer(layer, earlier);
    }
    // With no caffemodel, or another network's, every layer would say the same.
    constexpr size_t kMostProblems = 20;
    if (size_t count = problems.size(); count > kMostProblems) {
      problems.resize(kMostProblems);
      problems.push_back(llvm::formatv("and {0} more layers", count - kMostProblems));
    }
    if (!problems.empty())
      throw Refusal(llvm::join(problems, "\n"));
  }

  /// By name. A null one comes from a layer that was refused.
  std::map<std::string, Tensor> blobs;

private:
  const std::vector<Blob> *findWeights(const std::string &name, size_t earlier) const {
    static const std::vector<Blob> kNone;
    if (!weights)
      return nullptr;
    auto found = weights->find(name);
    if (found == weights->end())
      return &kNone;
    return &found->second[std::min(earlier, found->second.size() - 1)];
  }

  /// `earlier` counts the layers with weights that have had this name.
  Results buildLayer(const LayerInfo &info, size_t &earlier) {
    auto handler = getAllHandlers().find(info.type);
    if (handler == getAllHandlers().end())
      throw Refusal(explainMissing(info.type));
    Layer layer{builder, *info.text, {}, info.tops.size(), findWeights(info.name, earlier)};
    for (const std::string &bottom : info.bottoms) {
      if (!blobs.contains(bottom))
        refuse("no input or earlier layer gives its bottom '{0}'", bottom);
      if (!layer.bottoms.emplace_back(blobs[bottom]))
        return {};
    }
    Results results = handler->second(layer);
    if (results.size() != info.tops.size())
      refuse("it has {0} tops, but gives {1}", info.tops.size(), results.size());
    if (layer.blobsTaken > 0 && layer.blobsTaken < layer.blobs->size())
      refuse("the caffemodel has {0} blobs for it, but the prototxt describes {1}",
             layer.blobs->size(), layer.blobsTaken);
    earlier += layer.blobsTaken > 0 ? 1 : 0;
    // Empty parameters say nothing, whatever kind of layer they are for.
    for (const Field &field : info.text->fields)
      if (field.name.ends_with("_param") && field.fields.empty())
        info.text->ignore({field.name});
    info.text->ignore({"param", "blobs_lr", "weight_decay", "blob_share_mode", "propagate_down",
                       "loss_weight", "phase"});
    info.text->refuseUnread();
    return results;
  }

  void importLayer(const LayerInfo &layer, size_t &earlier) {
    builder.setNode(layer.name, layer.type);
    Results results;
    try {
      spendSteps(builder, kStepsPerTensor);
      results = buildLayer(layer, earlier);
    } catch (const Refusal &refusal) {
      problems.push_back(layer.describe(refusal.what()));
    }
    results.resize(layer.tops.size());
    for (auto [top, result] : llvm::zip(layer.tops, results))
      blobs[top] = result;
  }

  Builder &builder;
  const Network &network;
  std::optional<Caffemodel> weights;
  std::set<const LayerInfo *> selected;
  Names problems;
};

} // namespace

bool looksLikePrototxt(std::string_view content) {
  constexpr size_t kWindow = 1 << 16;
  std::string start = decodeText(content.substr(0, kWindow));
  auto isBinary = [](unsigned char byte) { return byte < ' ' && !llvm::isSpace(char(byte)); };
  // Damage further on is for the parser to report.
  if (llvm::any_of(llvm::StringRef(start).take_front(256), isBinary))
    return false;
  llvm::StringRef text = llvm::StringRef(start).ltrim();
  if (text.starts_with("#"))
    return true;
  llvm::StringRef rest = text.drop_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
  return rest.size() < text.size() && llvm::StringRef(":{<#").contains(rest.ltrim().take_front()) &&
         !rest.ltrim().empty();
}

void importCaffe(Builder &builder, const Bytes &prototxt, const std::optional<Bytes> &caffemodel,
                 const InputOverrides &overrides, const Names &keep) {
  Field root = parsePrototxt(prototxt.data);
  Network network(root);
  grantSteps(builder, prototxt.data.size() + (caffemodel ? caffemodel->data.size() : 0));
  Names outputs = chooseOutputs(network, keep);
  if (outputs.empty())
    refuse("the network has no output");
  std::set<std::string> seen;
  for (const DeclaredInput &input : network.inputs)
    if (!seen.insert(input.name).second)
      refuse("input '{0}': it is declared twice", input.name);

  NetworkImporter importer(builder, network,
                           caffemodel ? std::optional(readCaffemodel(caffemodel->data))
                                      : std::nullopt);
  std::vector<DeclaredInput> inputs = network.inputs;
  releaseFixedSizes(inputs, overrides);
  ModelPorts ports(builder, overrides, inputs, findOutputs(network));
  ports.includeStates(outputs);
  std::set<std::string> needed = importer.select(outputs);
  for (DeclaredInput &input : inputs)
    input.isKept = keep.empty() || needed.contains(input.name);
  for (auto [input, tensor] : llvm::zip(inputs, ports.addInputs(inputs)))
    importer.blobs[input.name] = tensor;
  importer.build();
  std::vector<Tensor> results;
  for (const std::string &name : outputs)
    results.push_back(importer.blobs[name]);
  ports.addOutputs(outputs, results);
}

} // namespace modelc
