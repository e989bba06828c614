#include "compiler/Import/Caffe/Network.h"

#include "compiler/Import/Caffe/Layer.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

namespace modelc::caffe {
namespace {

constexpr const char *kUseDeploy =
    "\n  note: use the deploy prototxt, which has an Input layer and no data or loss layer";

/// Old files spell a type as INNER_PRODUCT.
std::string upgradeType(const std::string &old) {
  std::string joined = old;
  std::erase(joined, '_');
  for (const auto &[type, handler] : getAllHandlers())
    if (llvm::StringRef(type).equals_insensitive(joined))
      return type;
  return old;
}

/// Whether the rule holds for the test phase, at level 0 and with no stage.
bool holds(const Field *rule) {
  return rule->getChoice("phase", {"TRAIN", "TEST"}, "TEST") == "TEST" &&
         rule->getInteger("min_level", 0) <= 0 && rule->getInteger("max_level", 0) >= 0 &&
         !rule->has("stage");
}

bool isDeployed(const Field &layer) {
  std::vector<const Field *> wanted = layer.getAll("include");
  bool isIncluded = wanted.empty() || llvm::any_of(wanted, holds);
  layer.ignore({"include", "exclude"});
  return isIncluded && llvm::none_of(layer.getAll("exclude"), holds);
}

DeclaredInput declare(const std::string &name, std::span<const int64_t> extents) {
  std::vector<DeclaredSize> shape;
  for (int64_t extent : extents)
    shape.push_back(extent > 0 ? DeclaredSize(extent) : "");
  return {name, ElementType::Float32, shape};
}

/// There is a shape for each name, one for all, or none.
void addInputs(std::vector<DeclaredInput> &inputs, const std::vector<std::string> &names,
               const std::vector<const Field *> &shapes) {
  if (shapes.size() > 1 && shapes.size() != names.size())
    refuse("there are {0} inputs, but {1} shapes", names.size(), shapes.size());
  for (auto [number, name] : llvm::enumerate(names))
    inputs.push_back(shapes.empty()
                         ? DeclaredInput{name, ElementType::Float32}
                         : declare(name, shapes[number % shapes.size()]->getIntegers("dim")));
}

void addHeaderInputs(std::vector<DeclaredInput> &inputs, const Field &root) {
  std::vector<std::string> names = root.getTexts("input");
  std::vector<int64_t> extents = root.getIntegers("input_dim");
  if (extents.empty())
    return addInputs(inputs, names, root.getAll("input_shape"));
  if (extents.size() != 4 * names.size())
    refuse("each input needs four input_dim, but {0} have {1}", names.size(), extents.size());
  for (auto [number, name] : llvm::enumerate(names))
    inputs.push_back(declare(name, std::span(extents).subspan(4 * number, 4)));
}

bool isForTraining(const std::string &type) {
  std::string lower = llvm::StringRef(type).lower();
  return lower.ends_with("data") || lower.ends_with("loss") || lower == "accuracy";
}

} // namespace

std::string LayerInfo::describe(std::string_view problem) const {
  return llvm::formatv("layer '{0}' ({1}): {2}", name, type, problem);
}

std::string explainMissing(const std::string &type) {
  if (isForTraining(type))
    return std::string("this is a training prototxt") + kUseDeploy;
  if (type == "Python")
    return "it runs Python code\n  note: --keep can cut the network before this layer";
  return "the layer type is not supported\n  note: --keep can cut the network before this layer";
}

Network::Network(const Field &root) {
  if (root.has("net") || root.has("train_net") || root.has("base_lr"))
    refuse("this is a solver's prototxt, which holds the settings for training{0}", kUseDeploy);
  if (root.has("node"))
    refuse("this is a TensorFlow graph as text, not a Caffe prototxt\n"
           "  note: convert the model with tf.lite.TFLiteConverter");
  addHeaderInputs(inputs, root);
  std::vector<const Field *> texts = root.getAll("layer"), old = root.getAll("layers");
  if (!texts.empty() && !old.empty())
    refuse("the prototxt has both 'layer' and the older 'layers'");
  for (const Field *text : old.empty() ? texts : old) {
    if (text->has("layer"))
      refuse("line {0}: this is Caffe's first format, of 2013\n"
             "  note: Caffe's upgrade_net_proto_text converts it",
             text->line);
    LayerInfo layer{text, text->getText("name"), text->getText("type"), text->getTexts("bottom"),
                    text->getTexts("top")};
    if (!old.empty())
      layer.type = upgradeType(layer.type);
    if (!isDeployed(*text))
      continue;
    if (layer.type == "Input")
      addInputs(inputs, layer.tops, text->getMessage("input_param").getAll("shape"));
    else
      layers.push_back(layer);
  }
  root.ignore({"name", "force_backward", "state", "debug_info", "layer", "layers"});
  root.refuseUnread();
  if (!inputs.empty())
    return;
  // The data layer may be one that was left out.
  for (const Field *text : old.empty() ? texts : old)
    if (LayerInfo layer{text, text->getText("name"), text->getText("type")};
        isForTraining(layer.type))
      throw Refusal(layer.describe(explainMissing(layer.type)));
  refuse("the prototxt declares no input");
}

} // namespace modelc::caffe
