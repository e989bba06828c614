#include "support/Error.h"

#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstring>

namespace modelc::runtime {

namespace {

thread_local std::array<char, 4096> message;

[[gnu::format(printf, 2, 0)]] void writeAt(size_t offset, const char *format, va_list arguments) {
  size_t room = message.size() - offset;
  int wanted = std::vsnprintf(message.data() + offset, room, format, arguments);
  if (wanted > 0 && static_cast<size_t>(wanted) >= room)
    std::memcpy(message.data() + message.size() - sizeof("..."), "...", sizeof("..."));
}

} // namespace

Status fail(Status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  writeAt(0, format, arguments);
  va_end(arguments);
  return status;
}

void appendToError(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  writeAt(std::strlen(message.data()), format, arguments);
  va_end(arguments);
}

const char *lastError() { return message.data(); }

} // namespace modelc::runtime
