"""./dev bench --kernels: whether kernels do no more work than a mask or a size calls for."""
