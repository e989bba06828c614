#include "compiler/Builder/Interface/TexelPorts.h"

#include "ImageSlots.h"

using namespace mlir;

namespace modelc {
namespace {

/// Texels are not bound in pieces, so they must fit the least limit of a binding.
constexpr int64_t kMaxImageBytes = (128 << 20) - 256;

NamedAttrList describeTexels(GraphState &graph, const std::string &name, const TexelFormat &format,
                             const Size &height, const Size &width, base::IndexMapAttr places,
                             bool isOutput) {
  NamedAttrList port = describePort(graph.ops, name, format.getElementType(),
                                    {height, width, format.countElements()});
  port.set(kTexelFormat, graph.ops.getStringAttr(format.name));
  port.set(kTexelPlaces, places);
  int64_t slot =
      (isOutput ? format::kInputImageSlots : 0) +
      llvm::count_if(isOutput ? graph.outputPorts : graph.inputPorts, [](DictionaryAttr each) {
        auto other = each.getAs<DictionaryAttr>(graph::kPortAttribute);
        return other && other.contains(kTexelFormat);
      });
  if (slot < (isOutput ? format::kImageSlots : format::kInputImageSlots))
    port.set(kTexelSlot, graph.ops.getI64IntegerAttr(slot));
  else
    graph.notes.push_back("'" + name + "' can only be copied, because kernels bind no more images");
  return port;
}

} // namespace

bool needsPlainPort(Builder &builder, const std::string &name, const ImageOptions &options,
                    const Size &height, const Size &width) {
  const TexelFormat &format = *options.texels;
  bool canBePlain =
      options.isResized && llvm::is_contained({"rgba8", "bgra8", "rgba16f"}, format.name);
  bool fits = (height * width).getMax() <= kMaxImageBytes / 4 / format.countWords();
  if (!fits && !canBePlain)
    refuse("--image: '{0}' has up to {1} by {2} pixels, which in {3} is more than 128 MiB\n"
           "  note: give it smaller sizes with --dim",
           name, width.getMax(), height.getMax(), format.name);
  if (!fits)
    builder.note("'" + name + "' can only be copied, because it may take more than 128 MiB");
  return !fits || (canBePlain && !builder.getGraph().isGenerous);
}

Tensor addTexelInput(Builder &builder, const std::string &name, const ImageOptions &options,
                     const Size &height, const Size &width) {
  GraphState &graph = builder.getGraph();
  Shape shape = {height, width, options.texels->channels};
  builder.setNode(name, "input");
  NamedAttrList port =
      describeTexels(graph, name, *options.texels, height, width,
                     base::IndexMapAttr::get(graph.ops.getContext(), shape, indicesOf(shape)),
                     /*isOutput=*/false);
  if (!options.isResized)
    port.set(kTexelsAreFrame, graph.ops.getUnitAttr());
  return addArgument(builder, ElementType::Float32, shape,
                     {graph::kPortAttribute, graph.ops.getDictionaryAttr(port)});
}

void addTexelOutput(const std::string &name, const ImageOptions &options, const Size &height,
                    const Size &width, const Tensor &values, const Indices &places) {
  GraphState &graph = values.getBuilder().getGraph();
  NamedAttrList port =
      describeTexels(graph, name, *options.texels, height, width,
                     base::IndexMapAttr::get(graph.ops.getContext(), values.getShape(), places),
                     /*isOutput=*/true);
  addResult(values, ElementType::Float32,
            {graph::kPortAttribute, graph.ops.getDictionaryAttr(port)});
}

} // namespace modelc
