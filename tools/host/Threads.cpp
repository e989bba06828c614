#include "host/Threads.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

namespace modelc::host {

void runOnAllCores(size_t count, void (*task)(void *, size_t), void *taskData, void *) {
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t index = next++; index < count; index = next++)
      task(taskData, index);
  };
  std::vector<std::thread> others;
  try {
    while (others.size() + 1 < std::min<size_t>(count, std::thread::hardware_concurrency()))
      others.emplace_back(work);
  } catch (const std::exception &) {
    // The threads that did start take all the tasks.
  }
  work();
  for (std::thread &other : others)
    other.join();
}

} // namespace modelc::host
