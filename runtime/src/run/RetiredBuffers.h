#ifndef MODELC_RUNTIME_RETIREDBUFFERS_H
#define MODELC_RUNTIME_RETIREDBUFFERS_H

#include "vulkan/Buffer.h"

namespace modelc::runtime {

/// The buffers that a session has outgrown. Commands run in order, so each can go once any commands
/// have finished that were recorded after it was replaced.
class RetiredBuffers : Pinned {
  struct Retired : RefCounted {
    Buffer buffer;
    uint64_t number = 0;
    Ref<Retired> older;
  };

  static void push(Ref<Retired> &list, Retired &retired) {
    retired.older.reset();
    if (list)
      retired.older.retain(*list);
    list.reset();
    list.retain(retired);
  }

public:
  /// Entries that are allocated ahead, so that retiring cannot fail.
  struct Places {
    Status add() {
      Ref<Retired> place;
      MODELC_TRY(place.create());
      push(first, *place);
      return MODELC_OK;
    }

    Ref<Retired> first;
  };

  /// Takes what the buffer holds, into one of the places.
  void add(Buffer &buffer, Places &places) {
    Ref<Retired> retired;
    retired.retain(*places.first);
    places.first.reset();
    if (retired->older)
      places.first.retain(*retired->older);
    retired->buffer.swap(buffer);
    retired->number = ++replaced;
    push(newest, *retired);
  }

  /// How many buffers have ever been replaced.
  [[nodiscard]] uint64_t count() const { return replaced; }

  /// Frees the first `count` of those.
  void release(uint64_t count) {
    Ref<Retired> *link = &newest;
    while (*link && (*link)->number > count)
      link = &(*link)->older;
    link->reset();
  }

  [[nodiscard]] uint64_t bytes() const {
    uint64_t sum = 0;
    for (const Ref<Retired> *link = &newest; *link; link = &(*link)->older)
      sum += (*link)->buffer.size();
    return sum;
  }

private:
  Ref<Retired> newest;
  uint64_t replaced = 0;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_RETIREDBUFFERS_H
