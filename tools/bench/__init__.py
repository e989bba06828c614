"""`./dev bench`: modelc beside other Vulkan engines. See docs/internals/benchmarks.md."""
