"""./dev bench --growth: whether time, memory and kernels grow gently with a job's size."""
