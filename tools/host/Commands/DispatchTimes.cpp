#include "host/Commands/DispatchTimes.h"

#include "host/Console/Report.h"
#include "host/Errors.h"

#include <algorithm>
#include <cmath>
#include <iostream>

namespace modelc::host {

namespace {

/// TFLite's converter joins the names of all that it has fused with ';', into hundreds of letters.
std::string shorten(const std::string &node) {
  constexpr size_t kWidth = 60;
  size_t end = node.size() > kWidth ? node.find(';') : std::string::npos;
  return end == std::string::npos ? node : node.substr(0, end) + ";...";
}

modelc_transfer_info findMedian(const std::vector<modelc_transfer_info> &samples) {
  modelc_transfer_info median = samples.back();
  for (auto field : {&modelc_transfer_info::host_seconds, &modelc_transfer_info::device_seconds}) {
    std::vector<double> seconds(samples.size());
    std::ranges::transform(samples, seconds.begin(), field);
    median.*field = percentile(seconds, 50);
  }
  return median;
}

double sumSeconds(const std::vector<DispatchTimes> &dispatches) {
  double total = 0;
  for (const DispatchTimes &dispatch : dispatches)
    total += dispatch.seconds;
  return total;
}

std::string format(const modelc_transfer_info &copy) {
  return concat(formatMilliseconds(copy.host_seconds + copy.device_seconds),
                " (host: ", copy.host_bytes, " bytes in ", formatMilliseconds(copy.host_seconds),
                ", device: ", copy.device_bytes, " bytes in ",
                formatMilliseconds(copy.device_seconds), ")");
}

Json describe(const modelc_transfer_info &copy) {
  return Json::object({{"ms", (copy.host_seconds + copy.device_seconds) * 1e3},
                       {"host_ms", copy.host_seconds * 1e3},
                       {"host_bytes", copy.host_bytes},
                       {"device_ms", copy.device_seconds * 1e3},
                       {"device_bytes", copy.device_bytes}});
}

} // namespace

Profile profileDispatches(LoadedModel &model, std::span<const modelc_tensor> inputs,
                          Budget budget) {
  auto add = [](const modelc_dispatch_info *info, void *launches) {
    static_cast<std::vector<DispatchTimes> *>(launches)->push_back(
        {info->index, info->node, info->tiling, static_cast<double>(info->operations),
         info->seconds});
  };
  Profile profile;
  std::map<size_t, DispatchTimes> sums;
  std::map<size_t, std::vector<double>> samples;
  std::vector<modelc_transfer_info> copiesIn, copiesOut;
  measure(budget, [&] {
    profile.launches.clear();
    check(modelc_session_profile(model.session.get(), inputs.data(), inputs.size(), add,
                                 &profile.launches));
    const modelc_session_info &info = *modelc_session_get_info(model.session.get());
    copiesIn.push_back(info.copy_in);
    copiesOut.push_back(info.copy_out);
    model.rewind();
    sums.clear();
    for (const DispatchTimes &launch : profile.launches)
      if (auto [sum, isNew] = sums.emplace(launch.index, launch); !isNew) {
        sum->second.operations += launch.operations;
        sum->second.seconds += launch.seconds;
      }
    for (const auto &[index, sum] : sums)
      samples[index].push_back(sum.seconds);
  });
  for (auto &[index, sum] : sums) {
    sum.seconds = percentile(samples[index], 50);
    profile.medians.push_back(std::move(sum));
  }
  std::ranges::stable_sort(profile.medians, std::greater(), &DispatchTimes::seconds);
  profile.copyIn = findMedian(copiesIn);
  profile.copyOut = findMedian(copiesOut);
  return profile;
}

void printProfile(const Profile &profile) {
  const std::vector<DispatchTimes> &dispatches = profile.medians;
  double total = sumSeconds(dispatches);
  auto ratio = [](double part, double whole) {
    return whole > 0 ? formatFixed(part / whole, 1) : "-";
  };
  Table table("rrrrll");
  table.add({"#", "ms", "%", "Gop/s", "node", "tiling"});
  for (const DispatchTimes &dispatch : dispatches)
    table.add({std::to_string(dispatch.index), formatFixed(dispatch.seconds * 1e3, 3),
               ratio(100 * dispatch.seconds, total),
               ratio(dispatch.operations / 1e9, dispatch.seconds), shorten(dispatch.node),
               dispatch.tiling});
  std::cout << "\nmedian time of each dispatch, run alone:\n";
  table.print(std::cout);
  std::cout << "total: " << formatMilliseconds(total) << " in " << dispatches.size()
            << " dispatches\n\ncopy in: " << format(profile.copyIn)
            << "\ncompute: " << formatMilliseconds(total)
            << "\ncopy out: " << format(profile.copyOut) << "\n";
}

void describe(const Profile &profile, Json &report) {
  Json dispatches = Json::array();
  for (const DispatchTimes &dispatch : profile.medians)
    dispatches.push_back(Json::object({{"index", dispatch.index},
                                       {"node", dispatch.node},
                                       {"tiling", dispatch.tiling},
                                       {"operations", std::llround(dispatch.operations)},
                                       {"ms", dispatch.seconds * 1e3}}));
  report["dispatches"] = dispatches;
  report["copy_in"] = describe(profile.copyIn);
  report["compute_ms"] = sumSeconds(profile.medians) * 1e3;
  report["copy_out"] = describe(profile.copyOut);
}

Json describeAsTrace(const Profile &profile, std::string_view device) {
  Json events = Json::array({Json::object({{"ph", "M"},
                                           {"name", "process_name"},
                                           {"pid", 1},
                                           {"tid", 1},
                                           {"args", Json::object({{"name", device}})}})});
  // Whole nanoseconds, so that rounding makes no launch overlap the next.
  double start = 0;
  for (const DispatchTimes &launch : profile.launches) {
    double length = std::floor(launch.seconds * 1e9);
    Json details = Json::object({{"dispatch", launch.index},
                                 {"tiling", launch.tiling},
                                 {"operations", std::llround(launch.operations)}});
    events.push_back(Json::object({{"ph", "X"},
                                   {"cat", "dispatch"},
                                   {"name", launch.node},
                                   {"pid", 1},
                                   {"tid", 1},
                                   {"ts", start / 1e3},
                                   {"dur", length / 1e3},
                                   {"args", details}}));
    start += length + 1;
  }
  return Json::object({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

} // namespace modelc::host
