#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace modelc {

/// A view of bytes that keeps their owner alive: a parsed model, a mapped file or a string.
struct Bytes {
  std::string_view data;
  std::shared_ptr<const void> owner;
  /// Set for a mapped file: lets the system take back the pages that have been read.
  std::function<void()> evict;

  static Bytes own(std::string text) {
    auto owned = std::make_shared<const std::string>(std::move(text));
    return {*owned, owned};
  }
};

/// Maps a regular file. Refuses with the path and the system's reason.
Bytes mapFile(const std::string &path);

} // namespace modelc
