#include "run/Walker.h"

namespace modelc::runtime {

void Walker::start(const Steps &steps) {
  depth = 0;
  enter(steps, nullptr, 1);
}

void Walker::enter(const Steps &steps, const schema::While *loop, int64_t trips) {
  if (trips > 0 && (loop || steps.size() > 0))
    levels[depth++] = {&steps, 0, loop, readCount, trips - 1};
}

Status Walker::next(const Bundle &bundle, const Sizes &sizes, const schema::Step *&leaf) {
  leaf = nullptr;
  while (depth != 0 && !leaf) {
    Level &level = levels[depth - 1];
    if (level.next == level.steps->size()) {
      if (level.loop && std::exchange(level.readsBefore, readCount) == readCount)
        return fail(
            MODELC_CHECK_FAILED,
            "%s: a loop would never end: its body reads nothing that could change its condition",
            bundle.name());
      level.next = 0;
      if (level.loop ? sizes[level.loop->condition()] == 0 : level.tripsLeft-- == 0)
        --depth;
      continue;
    }
    const schema::Step *step = level.steps->Get(level.next++);
    if (const schema::If *branch = step->action_as_If())
      enter(sizes[branch->condition()] != 0 ? *branch->then_steps() : *branch->else_steps(),
            nullptr, 1);
    else if (const schema::Repeat *repeat = step->action_as_Repeat())
      enter(*repeat->body(), nullptr, sizes[repeat->count()]);
    else if (const schema::While *loop = step->action_as_While())
      enter(*loop->body(), loop, sizes[loop->condition()] != 0 ? 1 : 0);
    else
      leaf = step;
  }
  return MODELC_OK;
}

} // namespace modelc::runtime
