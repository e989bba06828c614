// With no library, modelc-run still reads what `modelc verify --export` and numpy.savez write.

#include "host/Console/Report.h"
#include "host/Decoders/Decoders.h"
#include "host/Errors.h"
#include "host/Files/Npy.h"

#include <algorithm>

namespace modelc::host {

[[noreturn]] static void refuse(const std::string &path, std::string_view what) {
  throw Refusal(concat(path, ": this modelc-run was built without the compiler, so it cannot read ",
                       what, "\n  note: save the arrays with numpy.save or numpy.savez"));
}

Image decodeImage(const std::string &path, std::string_view /*contents*/, ImageFile /*format*/) {
  refuse(path, "images");
}

Tensor decodeTensorProto(const std::string &path, std::string_view /*contents*/) {
  refuse(path, "ONNX tensors");
}

/// A .npy file gives its own length, so the archive's directory and sizes are not needed.
std::vector<Tensor> decodeZip(const std::string &path, std::string_view contents) {
  constexpr size_t kMethod = 8, kNameBytes = 26, kExtraBytes = 28, kName = 30;
  auto skip = [&](size_t count) { contents.remove_prefix(std::min(count, contents.size())); };
  auto field = [&](size_t at) { return (contents[at] & 0xFFU) | (contents[at + 1] & 0xFFU) << 8; };
  std::vector<Tensor> tensors;
  for (size_t at = 0; (at = contents.find("PK\3\4")) != std::string_view::npos;) {
    if (skip(at); contents.size() < kName)
      break;
    if (field(kMethod) != 0)
      refuse(path, "compressed archives");
    std::string name(contents.substr(kName, field(kNameBytes)));
    skip(kName + name.size() + field(kExtraBytes));
    tensors.emplace_back(takeNpy(concat(path, ": ", name), contents)).name = name;
  }
  if (contents.find("PK\5\6") == std::string_view::npos)
    throw Refusal(concat(path, ": not a whole .npz file\n  note: numpy.savez writes one"));
  return tensors;
}

} // namespace modelc::host
