// From --input to tensors, whatever the format of the files.

#ifndef MODELC_HOST_INPUTS_H
#define MODELC_HOST_INPUTS_H

#include "host/Console/CommandLine.h"
#include "host/Decoders/Decoders.h"

namespace modelc::host {

inline constexpr Option kInputOption = {
    .name = "--input",
    .value = "NAME=FILE",
    .help = "An input, as .npy, .npz, .pb, PNG, JPEG or BMP; a .npz needs no NAME",
    .repeats = true};

/// The input that a file or an array with no name is for. Null unless the model has just one,
/// beside those that --image adds to it.
const modelc_tensor_info *findOnlyInput(const modelc_entry_info &entry);

/// Gives each tensor its input's name and raw type, and refuses one for which there is no input.
/// Messages call the bundle `model`.
void matchInputs(std::vector<Tensor> &tensors, const modelc_entry_info &entry,
                 const std::string &model);

/// The files are read at once, so that a mistake shows before any long work.
class InputFiles {
public:
  explicit InputFiles(const Arguments &arguments);

  /// The entry decides the form of a picture, and the input of a file without a name.
  [[nodiscard]] std::vector<Tensor> getTensors(const modelc_bundle &bundle,
                                               const modelc_entry_info &entry) const;

private:
  struct PictureFile {
    std::string name, path;
    Image image;
  };

  void add(const std::string &name, const std::string &path);

  std::string model;
  std::vector<Tensor> tensors;
  std::vector<PictureFile> pictures;
};

} // namespace modelc::host

#endif // MODELC_HOST_INPUTS_H
