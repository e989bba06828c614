// The steps that the commands share, from a command line to a session.

#ifndef MODELC_HOST_LOADING_H
#define MODELC_HOST_LOADING_H

#include "host/Console/CommandLine.h"
#include "host/Tensor.h"

#include <memory>
#include <utility>

namespace modelc::schema {
struct Bundle;
} // namespace modelc::schema

namespace modelc::host {

struct Release {
  void operator()(modelc_bundle *handle) const { modelc_bundle_release(handle); }
  void operator()(modelc_device *handle) const { modelc_device_release(handle); }
  void operator()(modelc_buffer *handle) const { modelc_buffer_release(handle); }
  void operator()(modelc_model *handle) const { modelc_model_release(handle); }
  void operator()(modelc_session *handle) const { modelc_session_release(handle); }
};

template <typename Handle>
using Owned = std::unique_ptr<Handle, Release>;

inline constexpr Option kDeviceOption = {
    .name = "--device", .value = "N|NAME", .help = "The device's index, or part of its name"};

inline constexpr Option kEntryOption = {
    .name = "--entry", .value = "NAME", .help = "The bundle's entry; the default is the first"};

/// The values of an option that takes NAME=VALUE, split at the first "=".
std::vector<std::pair<std::string, std::string>> assignmentsOf(const Arguments &arguments,
                                                               const Option &option);

/// The values of an option that takes NAME=N.
std::map<std::string, int64_t> sizesOf(const Arguments &arguments, const Option &option);

/// The value of an option that takes a number of at least 1.
unsigned countOf(const Arguments &arguments, const Option &option, unsigned otherwise);

Owned<modelc_bundle> openBundle(const std::string &path,
                                const modelc_bundle_options *options = nullptr);

/// The verified FlatBuffer, which says more than the C API does.
const schema::Bundle &scheduleOf(const modelc_bundle &bundle);

/// The entry that --entry chooses.
const modelc_entry_info &findEntry(const modelc_bundle &bundle, const Arguments &arguments);

/// An empty selector takes the default device.
Owned<modelc_device> openDevice(const std::string &selector);

void noteIfSoftware(const modelc_device_info &device);

/// Which program runs, and a line for each reason that the ones before it do not.
std::string describeChoice(const modelc_model_info &model);

/// A bundle that is ready to run the entry and on the device that the options choose.
class LoadedModel {
public:
  LoadedModel(modelc_bundle &bundle, const Arguments &arguments);

  /// The outputs last until the next run.
  std::span<const modelc_tensor> run(std::span<const modelc_tensor> inputs);
  /// Empties the states that grow, which repeated runs would soon fill.
  void rewind();

  Owned<modelc_device> device;
  Owned<modelc_model> model;
  Owned<modelc_session> session;

private:
  bool grows = false;
};

} // namespace modelc::host

#endif // MODELC_HOST_LOADING_H
