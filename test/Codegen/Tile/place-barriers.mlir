// RUN: modelc-opt %s --kernel-place-barriers | FileCheck %s --implicit-check-not=kernel.barrier

!words = !kernel.buffer<i32>
!floats = !kernel.buffer<f32>

// One barrier serves both buffers, and stands outside the branch.
// CHECK-LABEL: @read_after_write
// CHECK-COUNT-2: kernel.store
// CHECK-NEXT: kernel.barrier
// CHECK: scf.if
kernel.func @read_after_write workgroup 64 {
^bb0(%n: i32):
  %i = kernel.thread_id
  %a = kernel.shared 64 slot 0 : !words
  %b = kernel.shared 64 slot 1 : !words
  kernel.store %i, %a[%i + 0] : i32 -> !words
  kernel.store %i, %b[%i + 0] : i32 -> !words
  %isFirst = arith.cmpi eq, %i, %n : i32
  scf.if %isFirst {
    %x = kernel.load %a[%n + 0] : !words -> i32
    %y = kernel.load %b[%n + 0] : !words -> i32
  }
}

// CHECK-LABEL: @slot_is_reused
// CHECK: kernel.load
// CHECK: kernel.barrier
// CHECK-NEXT: kernel.store
kernel.func @slot_is_reused workgroup 64 {
^bb0(%n: i32):
  %i = kernel.thread_id
  %a = kernel.shared 64 slot 0 : !words
  %x = kernel.load %a[%n + 0] : !words -> i32
  %b = kernel.shared 64 slot 0 : !words
  kernel.store %x, %b[%i + 0] : i32 -> !words
}

// A slow thread may still be reading what the last iteration stored.
// CHECK-LABEL: @single_buffer
// CHECK: scf.for
// CHECK-NEXT: kernel.barrier
// CHECK-NEXT: kernel.store
// CHECK-NEXT: kernel.barrier
// CHECK-NEXT: kernel.load
kernel.func @single_buffer workgroup 64 {
^bb0(%n: i32):
  %i = kernel.thread_id
  %a = kernel.shared 64 slot 0 : !words
  scf.for %step = %n to %n step %n : i32 {
    kernel.store %step, %a[%i + 0] : i32 -> !words
    %x = kernel.load %a[%n + 0] : !words -> i32
  }
}

// CHECK-LABEL: @double_buffer
// CHECK: kernel.stage
// CHECK-NEXT: scf.for
// CHECK-NEXT: kernel.barrier
// CHECK-NEXT: kernel.fetch
// CHECK-NEXT: kernel.stage
kernel.func @double_buffer workgroup 64 {
^bb0(%n: i32):
  %i = kernel.thread_id
  %v = arith.constant 1.0 : f32
  %a = kernel.shared 512 slot 0 : !floats
  kernel.stage [%v, %v, %v, %v] to %a[%i + 0] : f32, f32, f32, f32 -> !floats
  scf.for %step = %n to %n step %n : i32 {
    %x:4 = kernel.fetch %a[%step + 0] : !floats -> f32, f32, f32, f32
    kernel.stage [%x#0, %v, %v, %v] to %a[%i + 64] {spare} : f32, f32, f32, f32 -> !floats
  }
}
