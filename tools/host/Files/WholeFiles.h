// Failures throw a Refusal that names the file.

#ifndef MODELC_HOST_WHOLEFILES_H
#define MODELC_HOST_WHOLEFILES_H

#include <string>
#include <string_view>

namespace modelc::host {

std::string readFile(const std::string &path);

/// Writes the parts one after the other. If that fails, an earlier file stays whole.
void writeFile(const std::string &path, std::initializer_list<std::string_view> parts);

} // namespace modelc::host

#endif // MODELC_HOST_WHOLEFILES_H
