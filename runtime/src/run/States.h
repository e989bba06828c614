#ifndef MODELC_RUNTIME_STATES_H
#define MODELC_RUNTIME_STATES_H

#include "bundle/Sizes.h"
#include "model/Model.h"
#include "run/RetiredBuffers.h"
#include "vulkan/HalfConverter.h"

namespace modelc::runtime {

/// A session's states: their buffers, and the current values of the symbols in their shapes.
///
/// A buffer is laid out at its symbols' rooms, and the app sees the dense corner that is in use.
/// The app sees a float32 state as that, even if its buffer holds halves.
class States {
public:
  /// The buffers come with the first `grow`.
  Status init(const Model &owner);
  /// Replaces the buffers that are laid out for other rooms. The next commands move their contents.
  /// `memory` takes the buffers that are never replaced.
  Status grow(const Sizes &layout, const int64_t *rooms, RetiredBuffers &retired,
              MemoryPool &memory, bool growsOnDemand);
  [[nodiscard]] uint64_t bytes() const { return sumBytes(buffers); }
  [[nodiscard]] BufferView view(uint32_t state) const { return buffers[state].view(); }
  [[nodiscard]] uint64_t spilledBytes() const { return sumSpilledBytes(buffers); }

  /// The buffers are cleared by the next commands that use them.
  void reset();
  /// The same for one index of one axis.
  Status resetRow(const char *name, uint32_t axis, int64_t row, MemoryPool &memory);
  /// Opens any list that uses the states. Call `noteDelivered` once the list is sure to run.
  void recordOpening(CommandList &commands) const;
  void noteDelivered();

  /// Sets the symbols that a new run of the entry takes from the session. The calls below are for
  /// that entry.
  void bind(const Entry &chosen, Sizes &sizes);
  /// Sets them to what they are after a step at `sizes`, which are left to be evaluated.
  void lengthen(Sizes &sizes) const;
  /// Whether any entry makes it grow.
  [[nodiscard]] bool isGrowing(uint32_t symbol) const { return growing[symbol]; }
  /// What a step at `sizes` makes of the symbol. Zero if the entry has no Growth for it.
  [[nodiscard]] int64_t lengthAfter(const Sizes &sizes, uint32_t symbol) const;
  /// Fails if a step at `sizes` would not fit.
  [[nodiscard]] Status checkRoom(const Sizes &sizes) const;
  /// Takes over the sizes that a run's last step leaves.
  void advance(const Sizes &sizes);

  Status getLength(const char *name, int64_t &length) const;
  Status truncate(const char *name, int64_t length);

  /// One state, at some sizes.
  struct Contents {
    uint32_t index;
    modelc_tensor tensor;
    uint64_t bytes;
  };
  /// The named state as it is now, with no data. Its shape lasts until the next call.
  Status describe(const char *name, Contents &contents);
  /// Checks that a caller's tensor can replace its state.
  Status match(const modelc_tensor &tensor, Contents &contents) const;
  /// Records a whole list that copies between a state and dense elements in `buffer`.
  Status recordCopy(CommandList &commands, const Contents &contents, VkBuffer buffer,
                    uint64_t offset, bool intoState);
  /// Takes over the sizes of written contents.
  void resize(const Contents &contents);
  /// The symbol that an axis is, or -1 for a constant.
  [[nodiscard]] int64_t symbolOf(uint32_t state, uint32_t axis) const;

private:
  struct Layout {
    /// Null if no kernel uses the state.
    const schema::Buffer *planned;
    /// For each axis, the extent in memory.
    Array<int64_t> capacities;
    /// The outgrown buffer that still has the contents, or null, and its extents.
    VkBuffer source;
    Array<int64_t> sourceCapacities;
  };

  struct Row {
    uint32_t state, axis;
    int64_t index;

    bool operator==(const Row &) const = default;
  };

  void recordMoves(CommandList &commands) const;
  void recordReset(CommandList &commands, const Row &row) const;
  [[nodiscard]] uint64_t elementBytes(uint32_t state) const;
  Status find(const char *name, uint32_t &state) const;
  Status findGrowingSymbol(const char *name, uint32_t &symbol) const;
  [[nodiscard]] int64_t capacityOf(uint32_t state, uint32_t axis, const int64_t *rooms) const;
  [[nodiscard]] bool holdsHalves(uint32_t state) const {
    return layouts[state].planned && layouts[state].planned->halves();
  }
  /// Copies the dense elements from `begin` up to `end`, as they are stored, to or from `offset`.
  void recordRows(CommandList &commands, const Contents &contents, uint64_t begin, uint64_t end,
                  VkBuffer buffer, uint64_t offset, bool intoState) const;
  Status ensureConverter();

  Device *device = nullptr;
  const Bundle *bundle = nullptr;
  Array<Buffer> buffers;
  Array<Layout> layouts;
  /// Empty until the app first reads or writes a state that holds halves.
  Array<HalfConverter> converter;
  /// For each of the bundle's symbols.
  Array<int64_t> lengths;
  Array<bool> growing;
  format::Tables<schema::Growth> growths;
  Array<int64_t> describedShape;
  /// The first `resetCount` are still to be zeroed.
  Array<Row> resets;
  size_t resetCount = 0;
  /// One word, to copy from where a row holds only a part of one.
  Buffer zeros;
  bool needsClearing = true;
  bool needsMoving = false;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_STATES_H
