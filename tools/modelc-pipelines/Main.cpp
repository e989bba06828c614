// Builds a bundle's pipelines as the runtime does, runs nothing, and keeps what the driver says.
//
//   modelc-pipelines                                     prints the device's profile
//   modelc-pipelines BUNDLE SECONDS KERNEL=FOLDER...     builds those kernels, by their indices
//
// Each kernel may take SECONDS of CPU time. Its folder gets the files of Statistics.h, and `log`
// with all that is printed meanwhile. The first kernel that fails ends the program, so its folder
// is the one with a log and no statistics.

#include "Statistics.h"
#include "host/DeviceProfile.h"
#include "host/Errors.h"
#include "host/Loading.h"

#include <cstdio>
#include <iostream>
#include <span>
#include <sys/time.h>
#include <unistd.h>

namespace modelc::pipelines {

namespace {

struct Request {
  int seconds = 0;
  std::vector<std::pair<size_t, std::filesystem::path>> kernels;
};

void redirectOutput(const std::filesystem::path &file) {
  if (!std::freopen(file.c_str(), "w", stdout) || dup2(STDOUT_FILENO, STDERR_FILENO) < 0) {
    std::perror(file.c_str());
    _exit(1);
  }
}

/// Takes the place of the app's thread pool, whose tasks are the kernels.
[[noreturn]] void buildAndExit(size_t count, void (*build)(void *, size_t), void *data,
                               void *userData) {
  const Request &request = *static_cast<const Request *>(userData);
  for (const auto &[kernel, folder] : request.kernels) {
    redirectOutput(folder / "log");
    describeInto(folder);
    itimerval limit{.it_value = {.tv_sec = request.seconds}};
    setitimer(ITIMER_PROF, &limit, nullptr);
    if (kernel < count)
      build(data, kernel);
    std::fflush(nullptr);
    if (!std::filesystem::exists(folder / "statistics.tsv")) {
      std::cerr << (kernel < count ? modelc_last_error() : "there is no such kernel") << "\n";
      _exit(1);
    }
  }
  _exit(0);
}

void buildKernels(std::span<char *> arguments) {
  Request request{.seconds = std::stoi(arguments[1])};
  for (std::string argument : arguments.subspan(2))
    request.kernels.emplace_back(std::stoul(argument), argument.substr(argument.find('=') + 1));
  host::Owned<modelc_bundle> bundle = host::openBundle(arguments[0]);
  modelc_device_options hooked{.struct_size = sizeof(hooked),
                               .get_instance_proc_addr =
                                   reinterpret_cast<void (*)()>(hookLoader())};
  modelc_device *device = nullptr;
  host::check(modelc_device_create(&hooked, &device));
  // Only a guest builds the kernels that bind images.
  modelc_vulkan_host app = describeOpenedDevice();
  app.features = modelc_device_get_info(device)->features;
  host::check(modelc_vulkan_device_create(&app, &device));
  modelc_model_options options{
      .struct_size = sizeof(options), .parallel_for = buildAndExit, .user_data = &request};
  modelc_model *model = nullptr;
  host::check(modelc_model_create(device, bundle.get(), &options, &model));
}

void printProfile() {
  host::ProfileResult profile = host::queryDeviceProfile();
  if (!profile.error.empty())
    throw host::Refusal(profile.error);
  std::cout << profile.json << "\n";
}

} // namespace

} // namespace modelc::pipelines

int main(int argc, char **argv) {
  if (argc == 2) {
    std::cerr << "usage: modelc-pipelines [BUNDLE SECONDS KERNEL=FOLDER...]\n";
    return 2;
  }
  try {
    if (argc == 1)
      modelc::pipelines::printProfile();
    else
      modelc::pipelines::buildKernels({argv + 1, argv + argc});
  } catch (const std::exception &error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
  return 0;
}
