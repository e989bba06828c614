#ifndef MODELC_SAMPLE_LOADED_H
#define MODELC_SAMPLE_LOADED_H

#include <modelc/modelc.hpp>

#include <span>
#include <stdexcept>
#include <string>
#include <vector>

/// A failure becomes the text that a native method returns.
inline void check(const modelc::Status &status) {
  if (!status)
    throw std::runtime_error(modelc_last_error());
}

template <typename T>
T take(modelc::Result<T> result) {
  check(result);
  return *std::move(result);
}

/// A bundle's model on a device.
struct Loaded {
  Loaded(std::span<const uint8_t> contents, const std::string &name, const modelc::Device &device)
      : file(contents.begin(), contents.end()),
        model(take(modelc::Model::create(
            device,
            take(modelc::Bundle::openMemory(file.data(), file.size(), {.name = name.c_str()}))))) {}

  /// The model borrows it.
  std::vector<uint8_t> file;
  modelc::Model model;
};

#endif // MODELC_SAMPLE_LOADED_H
