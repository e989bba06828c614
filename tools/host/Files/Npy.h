// NumPy's .npy files. Failures throw a Refusal that names the file.

#ifndef MODELC_HOST_NPY_H
#define MODELC_HOST_NPY_H

#include "host/Tensor.h"

#include <string>
#include <string_view>
#include <vector>

namespace modelc::host {

/// Takes format versions 1 to 3, in either byte order and either order of axes. The tensor that
/// it returns has no name.
Tensor readNpy(const std::string &path);
/// The same for a file's contents, which it removes from `unread`. Messages call it `name`.
Tensor takeNpy(const std::string &name, std::string_view &unread);

/// A file does not say which of the one-byte types that NumPy lacks it holds, and reads as the
/// first of them. This gives such a tensor the type that is expected, if it is one of those too.
void adoptRawType(Tensor &tensor, modelc_type expected);

void writeNpy(const std::string &path, const modelc_tensor &tensor);

/// A file name for each tensor name. None can leave its folder, and no two are equal, even on a
/// file system that ignores case. A name that is safe already is kept.
std::vector<std::string> npyFileNames(const std::vector<std::string> &names);

} // namespace modelc::host

#endif // MODELC_HOST_NPY_H
