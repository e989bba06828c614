#include "host/Console/Json.h"

#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Files/WholeFiles.h"

namespace modelc::host {

std::string formatJson(const Json &document, int indent) {
  return document.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

Json readJson(const std::string &path) {
  // Copying and printing recurse, so a file from elsewhere must not nest without end.
  constexpr int kMaxDepth = 64;
  auto isShallow = [](int depth, Json::parse_event_t, Json &) { return depth < kMaxDepth; };
  try {
    if (Json document = Json::parse(readText(path), isShallow); document.is_object())
      return document;
    throw Refusal(concat(path, ": not a JSON object"));
  } catch (const Json::exception &error) {
    throw Refusal(concat(path, ": not JSON: ", error.what()));
  }
}

} // namespace modelc::host
