"""`./dev bench`: modelc beside other Vulkan engines. docs/development.md has the method."""
