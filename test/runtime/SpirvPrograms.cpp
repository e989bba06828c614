// SPIRV-Tools for tests that run under Wine. Nobody packages the library for MinGW, but Wine can
// start the Linux programs.

#include "Harness.h"

#include <fstream>
#include <map>
#include <mutex>
#include <thread>

#include <windows.h>

namespace modelc::test {

namespace {

/// Runs `command` on the file "in", and gives the file "out". A failure throws its messages.
std::string run(const std::string &command, const std::string &input) {
  TemporaryFolder folder;
  folder.write("in", {input.begin(), input.end()});
  // Wine cannot wait for a Linux process, so the log's new name tells how it has ended.
  std::string line =
      "Z:\\bin\\sh -c \"" + command + " in >log 2>&1 && mv log ok || mv log failed\"";
  STARTUPINFOA startup{.cb = sizeof(startup)};
  PROCESS_INFORMATION child{};
  if (!CreateProcessA("Z:\\bin\\sh", line.data(), nullptr, nullptr, FALSE, 0, nullptr,
                      folder.path("").c_str(), &startup, &child))
    throw std::runtime_error("cannot start /bin/sh: these tests are built for Wine");
  auto read = [&](const char *name) {
    std::ifstream file(folder.path(name), std::ios::binary);
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  while (!std::filesystem::exists(folder.path("ok"))) {
    if (std::filesystem::exists(folder.path("failed")))
      throw std::invalid_argument(read("failed"));
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return read("out");
}

/// Most tests use the same few kernels.
std::string runOnce(const std::string &command, const std::string &input) {
  static std::mutex mutex;
  static std::map<std::string, std::string> outputs;
  std::scoped_lock lock(mutex);
  if (!outputs.contains(command + input))
    outputs.emplace(command + input, run(command, input));
  return outputs[command + input];
}

std::string bytesOf(const std::vector<uint32_t> &module) {
  return {reinterpret_cast<const char *>(module.data()), module.size() * sizeof(uint32_t)};
}

} // namespace

std::vector<uint32_t> assemble(const std::string &text) {
  std::string bytes = runOnce("spirv-as --target-env vulkan1.1 -o out", text);
  std::vector<uint32_t> module(bytes.size() / sizeof(uint32_t));
  std::memcpy(module.data(), bytes.data(), bytes.size());
  return module;
}

std::string validate(const std::vector<uint32_t> &module) {
  try {
    return runOnce("spirv-val --target-env vulkan1.1", bytesOf(module));
  } catch (const std::invalid_argument &error) {
    return std::string("invalid: ") + error.what();
  }
}

std::string disassemble(const std::vector<uint32_t> &module) {
  return runOnce("spirv-dis -o out", bytesOf(module));
}

} // namespace modelc::test
