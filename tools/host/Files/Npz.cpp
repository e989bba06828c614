#include "host/Files/Npz.h"

#include "host/Decoders/Decoders.h"
#include "host/Files/WholeFiles.h"

namespace modelc::host {

std::vector<Tensor> parseNpz(const std::string &path, std::string_view contents) {
  constexpr std::string_view kEnding = ".npy";
  std::vector<Tensor> tensors = decodeZip(path, contents);
  for (Tensor &tensor : tensors)
    if (hasEnding(tensor.name, kEnding))
      tensor.name.resize(tensor.name.size() - kEnding.size());
  return tensors;
}

std::vector<Tensor> readNpz(const std::string &path) { return parseNpz(path, readFile(path)); }

} // namespace modelc::host
