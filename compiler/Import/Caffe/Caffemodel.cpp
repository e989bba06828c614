#include "compiler/Import/Caffe/Caffemodel.h"

#include "compiler/Import/Caffe/Caffemodel.pb.h"
#include "compiler/Import/Caffe/Importer.h"
#include "compiler/Import/Lookalikes.h"
#include "compiler/Support/Error.h"

namespace modelc {
namespace caffe {
namespace {

std::string_view getBytes(const float *values, size_t count) {
  return {reinterpret_cast<const char *>(values), count * sizeof(float)};
}

Blob convert(const stored::Blob &blob, const std::shared_ptr<const void> &owner) {
  Blob converted{{blob.shape().extents().begin(), blob.shape().extents().end()},
                 {getBytes(blob.floats().data(), blob.floats_size()), owner}};
  if (blob.has_count() || blob.has_channels() || blob.has_height() || blob.has_width())
    converted.shape = {blob.count(), blob.channels(), blob.height(), blob.width()};
  if (blob.doubles_size() > 0) {
    std::vector<float> floats(blob.doubles().begin(), blob.doubles().end());
    converted.values = Bytes::own(std::string(getBytes(floats.data(), floats.size())));
  }
  return converted;
}

/// Nothing if the content does not parse.
std::optional<Caffemodel> parse(std::string_view content) {
  auto net = std::make_shared<stored::Net>();
  if (content.size() > INT32_MAX ||
      !net->ParseFromArray(content.data(), static_cast<int>(content.size())))
    return std::nullopt;
  Caffemodel layers;
  auto add = [&](const auto &layer) {
    if (layer.blobs().empty())
      return;
    std::vector<Blob> &blobs = layers[layer.name()].emplace_back();
    for (const stored::Blob &blob : layer.blobs())
      blobs.push_back(convert(blob, net));
  };
  for (const stored::Layer &layer : net->layers())
    add(layer);
  for (const stored::OldLayer &layer : net->old_layers()) {
    add(layer);
    add(layer.inner());
  }
  return layers;
}

} // namespace

Caffemodel readCaffemodel(std::string_view content) {
  try {
    // A network with no weights may have an empty file.
    if (!content.empty())
      refuseLookalikes(content);
  } catch (const Refusal &refusal) {
    refuse("--caffemodel: {0}", refusal.what());
  }
  if (looksLikePrototxt(content))
    refuse("--caffemodel: this is a prototxt too, and the weights are needed");
  std::optional<Caffemodel> layers = parse(content);
  if (!layers)
    refuse("--caffemodel: this is not a caffemodel, or it is truncated or damaged");
  return *layers;
}

} // namespace caffe

bool looksLikeCaffemodel(std::string_view content) {
  // ONNX files start with their version, and need not be parsed twice.
  return !content.starts_with('\x08') &&
         !caffe::parse(content).value_or(caffe::Caffemodel()).empty();
}

} // namespace modelc
