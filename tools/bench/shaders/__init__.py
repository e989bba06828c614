"""./dev shaders: what Mesa's compilers make of modelc's kernels, for GPUs that are not there."""
