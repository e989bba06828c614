// RUN: modelc-opt %s --lower-texels | FileCheck %s

// CHECK-LABEL: kernel.func @copy {{.*}}kernel.images = 65537
// CHECK: kernel.load %arg0
// CHECK: kernel.pack_halves
// CHECK-COUNT-2: kernel.store {{.*}}, %arg1

// CHECK: kernel.func {{.*}}kernel.images = 1 : i64, kernel.replaces = "copy"
// CHECK: kernel.image_place 0
// CHECK: kernel.read_image 0
// CHECK-NOT: math.powf
// CHECK: kernel.store

// CHECK: kernel.func {{.*}}kernel.images = 65536 : i64, kernel.replaces = "copy"
// CHECK: kernel.load %arg0
// CHECK: kernel.write_image {{.*}} to 16

// CHECK: kernel.func {{.*}}kernel.images = 65537 : i64, kernel.replaces = "copy"
// CHECK: kernel.read_image 0
// CHECK: kernel.write_image

// The two that read sRGB encode all but alpha again.
// CHECK: kernel.func {{.*}}kernel.images = 2147483649
// CHECK-COUNT-3: math.powf
// CHECK-NOT: math.powf
// CHECK: kernel.func {{.*}}kernel.images = 2147549185
kernel.func @copy workgroup 64 bindings [0, 1] {
^bb0(%in: !kernel.buffer<i32>, %out: !kernel.buffer<i32>, %y: i32):
  %x = kernel.thread_id
  %r, %g, %b, %a = kernel.load_texel %in[%x] at %x, %y "bgra8" slot 0 : !kernel.buffer<i32>
  kernel.store_texel %r, %g, %b, %a to %out[%x] at %x, %y "rgba16f" slot 16 : !kernel.buffer<i32>
}
