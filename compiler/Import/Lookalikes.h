// Files that people take for a model that modelc reads, and what to do with each instead.
#pragma once

#include <string>
#include <string_view>

namespace modelc {

/// Refuses an empty file, a failed download, and a framework's own formats.
void refuseLookalikes(std::string_view content);
/// Refuses the folder of a TensorFlow SavedModel.
void refuseModelFolder(const std::string &path);

} // namespace modelc
