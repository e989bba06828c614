// Documents for programs.

#ifndef MODELC_HOST_JSON_H
#define MODELC_HOST_JSON_H

#include "host/Console/CommandLine.h"

#include <nlohmann/json.hpp>

namespace modelc::host {

using Json = nlohmann::ordered_json;

/// Plain ASCII, on one line unless there is an `indent`. Bytes that are not UTF-8 become U+FFFD,
/// and a number that is not finite becomes null.
std::string formatJson(const Json &document, int indent = -1);

/// Throws a Refusal that names the file, unless it holds an object.
Json readJson(const std::string &path);

inline constexpr Option kJsonOption = {.name = "--json",
                                       .help = "Print one JSON document and nothing else"};

} // namespace modelc::host

#endif // MODELC_HOST_JSON_H
