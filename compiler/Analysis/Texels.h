// Ports that hold the texels of an image. TexelFormats.h describes their attributes.
#pragma once

#include "compiler/Support/TexelFormats.h"
#include "dialects/Graph/Graph.h"

namespace modelc {

/// On a `tile.func`: the port of each input, or a unit. On a `tile.write`: the result's port, and
/// then its `place` gives a row, a column and a channel.
constexpr llvm::StringLiteral kTexelsAttribute = "tile.texels";

class Texels {
public:
  /// Anything but a port with texels gives false.
  explicit Texels(mlir::Attribute attribute = {});
  explicit operator bool() const { return port != nullptr; }

  mlir::DictionaryAttr getPort() const { return port; }
  const TexelFormat &getFormat() const;
  mlir::IntegerAttr getSlot() const { return port.getAs<mlir::IntegerAttr>(kTexelSlot); }
  Size getHeight() const { return getPortShape()[0]; }
  Size getWidth() const { return getPortShape()[1]; }
  /// Those that the tensor has.
  int64_t countChannels() const;
  /// The words in a buffer.
  mlir::Type getStoredType() const;

  /// The row, the column and the channel of the tensor's element at this offset.
  Indices locate(const Size &offset) const;

  base::IndexMapAttr getPlaces() const { return port.getAs<base::IndexMapAttr>(kTexelPlaces); }

private:
  Shape getPortShape() const { return port.getAs<base::ShapeAttr>("shape").getSizes(); }

  mlir::DictionaryAttr port;
};

/// Of an argument or a result of the model.
Texels findTexels(mlir::Value tensor);

/// Whether the op only scales or shifts an image's texels, which is cheap enough for each reader.
bool normalizesTexels(mlir::Operation *op);

} // namespace modelc
