#ifndef MODELC_RUNTIME_COMMANDLIST_H
#define MODELC_RUNTIME_COMMANDLIST_H

#include "vulkan/Pipeline.h"

namespace modelc::runtime {

inline bool isDepthFormat(VkFormat format) {
  return format >= VK_FORMAT_D16_UNORM && format <= VK_FORMAT_D32_SFLOAT_S8_UINT;
}

struct ImageOrigin {
  VkOffset2D offset;
  uint32_t level, layer;
};

/// The app's images that kernels bind.
struct BoundImages {
  VkDescriptorSet descriptors;
  /// Each slot's push constant.
  std::array<uint32_t, format::kImageSlots> places;
};

/// Commands as plain data. Work is planned into a list, and only a whole plan reaches a command
/// buffer. So a failure leaves the app's command buffer untouched, and owned mode finds a
/// recording that it can replay by comparing lists.
class CommandList {
public:
  void clear() {
    count = 0;
    isComplete = true;
  }
  [[nodiscard]] size_t size() const { return count; }

  /// Orders all kernels and transfers before it against all after it.
  void barrier() { appendBarrier(Kind::Barrier); }
  /// Orders kernels only.
  void waveBarrier() { appendBarrier(Kind::WaveBarrier); }
  /// A barrier that also shows the device's writes to the host, which a fence alone does not.
  void hostBarrier() { appendBarrier(Kind::HostBarrier); }

  /// Runs the workgroups from `begin` up to `end`.
  void dispatch(const Pipeline &pipeline, VkDescriptorSet descriptors, uint32_t begin,
                uint32_t end);
  /// Runs as many workgroups from `begin` on as earlier kernels have written at that place.
  void dispatchIndirect(const Pipeline &pipeline, VkDescriptorSet descriptors, uint32_t begin,
                        VkBuffer buffer, VkDeviceSize offset);
  /// Gives the next dispatches of this pipeline their images, which must outlive the list.
  void bindImages(const Pipeline &pipeline, const BoundImages &images) {
    append(Kind::BindImages).bindImages = {pipeline.layout(), &images};
  }
  /// Shows kernels' writes to later indirect dispatches.
  void gridBarrier() { append(Kind::GridBarrier); }
  void copy(VkBuffer from, VkBuffer to, const VkBufferCopy &region);
  void fill(VkBuffer buffer, uint32_t word, VkDeviceSize offset = 0,
            VkDeviceSize size = VK_WHOLE_SIZE);
  /// Copies between a rectangle of an image and the start of a buffer.
  void copyImage(const modelc_vulkan_image &image, const ImageOrigin &origin, VkBuffer buffer,
                 bool intoImage);
  /// The text must outlive the list. Null ends the label.
  void label(const char *text) { append(Kind::Label).label = text; }
  /// Resets one query, and writes the time to it.
  void timestamp(VkQueryPool pool, uint32_t query);

  /// Leaves the barrier at the start to the app, and the one at the end but for the host's part.
  void omitOuterBarriers();

  /// Fails if there was no memory for some command.
  [[nodiscard]] Status check() const;
  void play(const Device &device, VkCommandBuffer target) const;

  bool operator==(const CommandList &other) const;
  Status assign(const CommandList &other);

private:
  /// Barriers come first, weakest first.
  enum class Kind : uint64_t {
    WaveBarrier,
    Barrier,
    HostBarrier,
    HostOnlyBarrier,
    GridBarrier,
    Omitted,
    Label,
    BindImages,
    Dispatch,
    Copy,
    Fill,
    CopyImage,
    Timestamp
  };

  /// It has no padding, so that its bytes can be compared.
  struct Command {
    Kind kind;
    union {
      struct {
        VkBuffer from, to;
        VkBufferCopy region;
      } copy;
      struct {
        VkPipeline pipeline;
        VkPipelineLayout layout;
        VkDescriptorSet descriptors;
        uint32_t begin, end;
        /// Null unless it is indirect.
        VkBuffer grid;
        uint64_t gridOffset;
      } dispatch;
      struct {
        VkBuffer buffer;
        uint64_t offset, size, word;
      } fill;
      struct {
        modelc_vulkan_image image;
        ImageOrigin origin;
        VkBuffer buffer;
        uint64_t intoImage;
      } copyImage;
      struct {
        VkPipelineLayout layout;
        const BoundImages *images;
      } bindImages;
      const char *label;
      struct {
        VkQueryPool pool;
        uint64_t query;
      } timestamp;
    };
  };

  Command &append(Kind kind);
  void appendBarrier(Kind kind);

  Array<Command> commands;
  size_t count = 0;
  bool isComplete = true;
  /// Takes the commands that there is no memory for.
  Command discarded{};
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_COMMANDLIST_H
