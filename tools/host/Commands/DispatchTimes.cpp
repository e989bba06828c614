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
  measure(budget, [&] {
    profile.launches.clear();
    check(modelc_session_profile(model.session.get(), inputs.data(), inputs.size(), add,
                                 &profile.launches));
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
  return profile;
}

void printProfile(const Profile &profile) {
  const std::vector<DispatchTimes> &dispatches = profile.medians;
  double total = 0;
  for (const DispatchTimes &dispatch : dispatches)
    total += dispatch.seconds;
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
            << " dispatches\n";
}

Json describe(const Profile &profile) {
  Json dispatches = Json::array();
  for (const DispatchTimes &dispatch : profile.medians)
    dispatches.push_back(Json::object({{"index", dispatch.index},
                                       {"node", dispatch.node},
                                       {"tiling", dispatch.tiling},
                                       {"operations", std::llround(dispatch.operations)},
                                       {"ms", dispatch.seconds * 1e3}}));
  return dispatches;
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
