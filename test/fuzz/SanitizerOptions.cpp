// NOLINTBEGIN(readability-identifier-naming): the sanitizers look for these names.

// LLVM's and protobuf's headers poison their own pools when they are instrumented, but their
// libraries are not, and would never undo it.
extern "C" const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0:malloc_context_size=4:"
         "quarantine_size_mb=64";
}

extern "C" const char *__ubsan_default_options() { return "halt_on_error=1:print_stacktrace=1"; }

// NOLINTEND(readability-identifier-naming)
