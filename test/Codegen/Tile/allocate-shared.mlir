// RUN: modelc-opt %s --kernel-allocate-shared | FileCheck %s

!floats = !kernel.buffer<f32>

// Two buffers of 12 KiB would not fit. The third is alive together with the second.
// CHECK-LABEL: @reuse
// CHECK: kernel.shared 3072 slot 0
// CHECK: kernel.shared 3072 slot 0
// CHECK: kernel.shared 8 slot 1
kernel.func @reuse workgroup 64 {
  %i = kernel.thread_id
  %first = kernel.shared 3000 : !floats
  %a = kernel.load %first[%i + 0] : !floats -> f32
  %second = kernel.shared 3072 : !floats
  %third = kernel.shared 8 : !floats
  kernel.store %a, %third[%i + 0] : f32 -> !floats
  kernel.store %a, %second[%i + 0] : f32 -> !floats
}

// The next iteration reads the outer buffer again.
// CHECK-LABEL: @in_a_loop
// CHECK: kernel.shared 64 slot 0
// CHECK: kernel.shared 64 slot 1
kernel.func @in_a_loop workgroup 64 {
^bb0(%count: i32):
  %i = kernel.thread_id
  %outer = kernel.shared 64 : !floats
  scf.for %step = %i to %count step %count : i32 {
    %a = kernel.load %outer[%i + 0] : !floats -> f32
    %inner = kernel.shared 64 : !floats
    kernel.store %a, %inner[%i + 0] : f32 -> !floats
  }
}

// CHECK-LABEL: @other_type
// CHECK: kernel.shared 64 slot 0
// CHECK: kernel.shared 64 slot 1
kernel.func @other_type workgroup 64 {
  %i = kernel.thread_id
  %floats = kernel.shared 64 : !floats
  %a = kernel.load %floats[%i + 0] : !floats -> f32
  %words = kernel.shared 64 : !kernel.buffer<i32>
  kernel.store %i, %words[%i + 0] : i32 -> !kernel.buffer<i32>
}
