// The class ModelcNative, which the scripts in addons/modelc wrap. A method that fails returns a
// String with the reason.

#include "Godot.h"
#include "TexturePass.h"

#include <deque>
#include <optional>

namespace {

using godot::Variant;

Variant describeShape(const int64_t *shape, uint32_t rank) {
  Variant list = Variant::fromList({});
  for (int64_t extent : std::span(shape, rank))
    list.append(Variant::fromInteger(extent));
  return list;
}

template <typename Handle>
Handle toHandle(const Variant &number) {
  return reinterpret_cast<Handle>(number.integer()); // NOLINT(performance-no-int-to-ptr)
}

/// From a list of [name, VkImage, VkFormat, width, height].
std::vector<modelc_vulkan_tensor> toImages(const Variant &list, VkImageLayout layout,
                                           std::deque<std::string> &names) {
  std::vector<modelc_vulkan_tensor> tensors;
  for (int64_t index = 0; index < list.size(); ++index) {
    Variant item = list[index];
    VkExtent2D extent{static_cast<uint32_t>(item[3].integer()),
                      static_cast<uint32_t>(item[4].integer())};
    tensors.push_back({.name = names.emplace_back(item[0].text()).c_str(),
                       .image = {toHandle<VkImage>(item[1]), layout,
                                 static_cast<VkFormat>(item[2].integer()), extent}});
  }
  return tensors;
}

class Native {
public:
  /// (bytes, name): opens a device of modelc's own. Gives [name, type, shape] for each input.
  Variant openForArrays(const Variant &arguments) {
    session = {};
    loaded.emplace(arguments[0].bytes(), arguments[1].text(), take(modelc::Device::create()));
    session = take(modelc::Session::create(loaded->model));
    Variant inputs = Variant::fromList({});
    for (const modelc_tensor_info *input : inputInfos())
      inputs.append(Variant::fromList({Variant::fromText(input->name),
                                       Variant::fromText(modelc_type_name(input->type)),
                                       describeShape(input->shape, input->rank)}));
    return inputs;
  }

  /// ([shape, bytes] for each input in turn): gives [name, type, shape, bytes] for each output.
  Variant runArrays(const Variant &arguments) {
    std::deque<std::vector<int64_t>> shapes;
    std::deque<Variant> arrays;
    std::vector<modelc_tensor> inputs;
    for (const modelc_tensor_info *info : inputInfos()) {
      Variant given = arguments[0][std::ssize(inputs)], extents = given[0];
      std::vector<int64_t> &shape = shapes.emplace_back();
      for (int64_t axis = 0; axis < extents.size(); ++axis)
        shape.push_back(extents[axis].integer());
      std::span<const uint8_t> bytes = arrays.emplace_back(given[1]).bytes();
      inputs.push_back({info->name, info->type, static_cast<uint32_t>(shape.size()), shape.data(),
                        bytes.data()});
      if (countBytes(inputs.back()) != static_cast<double>(bytes.size()))
        throw std::runtime_error(std::string("the array for '") + info->name +
                                 "' does not fill its shape");
    }
    Variant outputs = Variant::fromList({});
    for (const modelc_tensor &output : take(session.run(inputs)))
      outputs.append(Variant::fromList(
          {Variant::fromText(output.name), Variant::fromText(modelc_type_name(output.type)),
           describeShape(output.shape, output.rank),
           Variant::fromBytes({static_cast<const uint8_t *>(output.data),
                               static_cast<size_t>(countBytes(output))})}));
    return outputs;
  }

  /// (bytes, name, VkInstance, VkPhysicalDevice, VkDevice, VkQueue, queue family)
  Variant openForTextures(const Variant &arguments) {
    // Godot does not say which features it has enabled, so the program must need none.
    modelc_vulkan_host host{.get_instance_proc_addr = vkGetInstanceProcAddr,
                            .instance = toHandle<VkInstance>(arguments[2]),
                            .queue_family = static_cast<uint32_t>(arguments[6].integer()),
                            .physical_device = toHandle<VkPhysicalDevice>(arguments[3]),
                            .device = toHandle<VkDevice>(arguments[4])};
    pass.emplace(host, toHandle<VkQueue>(arguments[5]), arguments[0].bytes(), arguments[1].text());
    return {};
  }

  /// (inputs, outputs): gives 1 if a run was submitted, and else 0.
  Variant submitTextures(const Variant &arguments) {
    if (!pass)
      throw std::runtime_error("no bundle is open for textures");
    std::deque<std::string> names;
    bool hasRun = pass->submit(toImages(arguments[0], VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, names),
                               toImages(arguments[1], VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, names));
    return Variant::fromInteger(hasRun ? 1 : 0);
  }

private:
  /// A double, so that no shape of a script's can overflow it.
  static double countBytes(const modelc_tensor &tensor) {
    auto bytes = static_cast<double>(modelc_type_size(tensor.type));
    for (int64_t extent : std::span(tensor.shape, tensor.rank))
      bytes *= static_cast<double>(extent);
    return bytes;
  }

  [[nodiscard]] std::span<const modelc_tensor_info *const> inputInfos() const {
    if (!session.get())
      throw std::runtime_error("no bundle is open for arrays");
    return {session.info().entry->inputs, session.info().entry->input_count};
  }

  std::optional<Loaded> loaded;
  modelc::Session session;
  std::optional<TexturePass> pass;
};

template <Variant (Native::*Member)(const Variant &)>
Variant call(void *self, const Variant &arguments) {
  try {
    return (static_cast<Native *>(self)->*Member)(arguments);
  } catch (const std::exception &failure) {
    return Variant::fromText(failure.what());
  }
}

constexpr std::array<godot::Method, 4> kMethods = {{
    {"open_for_arrays", call<&Native::openForArrays>},
    {"run_arrays", call<&Native::runArrays>},
    {"open_for_textures", call<&Native::openForTextures>},
    {"submit_textures", call<&Native::submitTextures>},
}};

constexpr godot::Class kNative = {"ModelcNative", []() -> void * { return new Native; },
                                  [](void *self) { delete static_cast<Native *>(self); }, kMethods};

} // namespace

extern "C" GDExtensionBool startModelc(GDExtensionInterfaceGetProcAddress find,
                                       GDExtensionClassLibraryPtr library,
                                       GDExtensionInitialization *stages) {
  godot::connect(find, library);
  *stages = {.minimum_initialization_level = GDEXTENSION_INITIALIZATION_SCENE,
             .initialize =
                 [](void *, GDExtensionInitializationLevel level) {
                   if (level == GDEXTENSION_INITIALIZATION_SCENE)
                     godot::registerClass(kNative);
                 },
             .deinitialize = [](void *, GDExtensionInitializationLevel) {}};
  return 1;
}
