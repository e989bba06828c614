// Failures throw a Refusal that names the file.

#ifndef MODELC_HOST_WHOLEFILES_H
#define MODELC_HOST_WHOLEFILES_H

#include <string>
#include <string_view>

namespace modelc::host {

/// In any letter case. `ending` is in lower case.
bool hasEnding(std::string_view name, std::string_view ending);

std::string readFile(const std::string &path);

/// UTF-8 with no byte-order mark and lines that end in "\n", however an editor or a shell saved it.
std::string readText(const std::string &path);

/// Writes the parts one after the other. If that fails, an earlier file stays whole.
void writeFile(const std::string &path, std::initializer_list<std::string_view> parts);

} // namespace modelc::host

#endif // MODELC_HOST_WHOLEFILES_H
