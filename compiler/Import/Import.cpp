#include "compiler/Import/Import.h"

#include "compiler/Import/Caffe/Importer.h"
#include "compiler/Import/Lookalikes.h"
#include "compiler/Import/Onnx/Importer.h"
#include "compiler/Import/TFLite/Importer.h"

namespace modelc {

std::set<std::string> importModel(Builder &builder, const ModelSource &source,
                                  const InputOverrides &overrides,
                                  const std::vector<std::string> &keep) {
  std::string_view text = source.file.data;
  bool isTFLite = looksLikeTFLite(text);
  if (!isTFLite)
    refuseLookalikes(text);
  if (!source.signature.empty() && !isTFLite)
    refuse("--signature goes only with a TFLite model");
  if (!isTFLite && looksLikePrototxt(text)) {
    importCaffe(builder, source.file, source.caffemodel, overrides, keep);
    return {};
  }
  if (source.caffemodel && looksLikePrototxt(source.caffemodel->data))
    refuse("this is not a prototxt, but the file given to --caffemodel is: the two are swapped\n"
           "  note: the command is 'modelc compile deploy.prototxt --caffemodel FILE'");
  if (!isTFLite && looksLikeCaffemodel(text))
    refuse("this is a caffemodel, which needs the prototxt that describes its network\n"
           "  note: the command is 'modelc compile deploy.prototxt --caffemodel FILE'");
  if (source.caffemodel)
    refuse("--caffemodel goes only with a Caffe prototxt, and this is not one");
  if (!isTFLite)
    return importOnnx(builder, source.file, source.path, overrides, keep);
  importTFLite(builder, source.file, source.signature, overrides, keep);
  return {};
}

} // namespace modelc
