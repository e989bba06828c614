// RUN: modelc-opt %s --kernel-delay-staging | FileCheck %s

// CHECK-LABEL: @the_load_is_first_used_after_the_other_work
// CHECK: %[[X:.*]] = kernel.load
// CHECK-NEXT: kernel.barrier
// CHECK-NEXT: %[[Y:.*]] = arith.negf %[[X]]
// CHECK-NEXT: kernel.stage [%[[Y]],
kernel.func @the_load_is_first_used_after_the_other_work workgroup 64 {
^bb0(%in: !kernel.buffer<f32>):
  %shared = kernel.shared 256 : !kernel.buffer<f32>
  %i = kernel.thread_id
  %x = kernel.load %in[%i + 0] : !kernel.buffer<f32> -> f32
  %y = arith.negf %x : f32
  kernel.barrier
  kernel.stage [%y, %y, %y, %y] to %shared[%i + 0] : f32, f32, f32, f32 -> !kernel.buffer<f32>
}
