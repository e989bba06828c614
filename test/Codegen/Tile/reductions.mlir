// RUN: modelc-opt %s --split-input-file --lower-tiles | FileCheck %s

!spread = !tile.tile<1x4xf32, #tile.threads<<[4, 1] -> [0, d0]> vector 1>>
!one = !tile.tile<1x1xf32, #tile.threads<<[4, 1] -> [0, 0]> vector 1>>
!x = tensor<1x4xf32>

// CHECK-LABEL: @through_memory
// CHECK: %[[OWN:.*]] = kernel.load %arg0
// CHECK: %[[SHARED:.*]] = kernel.shared 4
// CHECK: kernel.store %[[OWN]], %[[SHARED]]
// CHECK-COUNT-3: arith.addf
tile.func @through_memory tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
^bb0(%x: !x):
  %all = tile.read %x () <[] -> [0, 0]> exact, exact : !x -> !spread
  %total = tile.reduce %all axis 1 : (!spread) -> !one {
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tile.yield %sum : f32
  }
}

// CHECK-LABEL: @in_one_thread
// CHECK-NOT: kernel.shared
// CHECK-COUNT-3: arith.addf
!row = !tile.tile<1x4xf32, #tile.threads<<[4, 4] -> [0, d1]> vector 4>>
tile.func @in_one_thread tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
^bb0(%x: !x):
  %all = tile.read %x () <[] -> [0, 0]> exact, exact : !x -> !row
  %total = tile.reduce %all axis 1 : (!row) -> !one {
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tile.yield %sum : f32
  }
}

// Only the first of three teams adds up and stores.
// CHECK-LABEL: @across_teams
// CHECK: %[[SHARED:.*]] = kernel.shared 12
// CHECK: kernel.store %{{.*}}, %[[SHARED]]
// CHECK: scf.if
// CHECK-COUNT-2: kernel.load %[[SHARED]]
// CHECK: kernel.store %{{.*}}, %arg1
tile.func @across_teams tiles <1> workgroup 12 team 4 parts 3 storage [f32, f32] {
^bb0(%x: tensor<3x4xf32>):
  %part = tile.part
  %own = tile.read %x (%part) <[3] -> [d0, 0]> exact, exact : tensor<3x4xf32> -> !spread
  %total = tile.combine first %own : (!spread) -> !spread {
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tile.yield %sum : f32
  }
  tile.write %total to 0 () <[] -> [0, 0]> exact, exact at <[1, 4] -> [d1]> : !spread
}

// -----

!spread = !tile.tile<1x4xf32, #tile.threads<<[4, 1] -> [0, d0]> vector 1>>
!one = !tile.tile<1x1xf32, #tile.threads<<[4, 1] -> [0, 0]> vector 1>>
!x = tensor<1x4xf32>

// CHECK-LABEL: @by_shuffles workgroup 4 subgroup 4
// CHECK-NOT: kernel.shared
// CHECK: kernel.exchange %{{.*}}, 2
// CHECK: kernel.exchange %{{.*}}, 1
module attributes {base.target = #base.target<subgroup_widths = [4], quirks = [simd]>} {
  tile.func @by_shuffles tiles <1> workgroup 4 team 4 parts 1 simd storage [f32, f32] {
  ^bb0(%x: !x):
    %all = tile.read %x () <[] -> [0, 0]> exact, exact : !x -> !spread
    %total = tile.reduce %all axis 1 : (!spread) -> !one {
    ^bb0(%a: f32, %b: f32):
      %sum = arith.addf %a, %b : f32
      tile.yield %sum : f32
    }
  }
}

// -----

!spread = !tile.tile<1x4xf32, #tile.threads<<[4, 1] -> [0, d0]> vector 1>>
!one = !tile.tile<1x1xf32, #tile.threads<<[4, 1] -> [0, 0]> vector 1>>
!x = tensor<1x4xf32>

// The device decides how many subgroups there are.
// CHECK-LABEL: @by_subgroups
// CHECK: %[[PART:.*]] = kernel.subgroup_sum
// CHECK: kernel.elect
// CHECK: kernel.store %[[PART]]
// CHECK: %[[COUNT:.*]] = kernel.subgroup_count
// CHECK: scf.for {{.*}} to %[[COUNT]]
module attributes {base.target = #base.target<features = [subgroup_basic, subgroup_arithmetic]>} {
  tile.func @by_subgroups tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
  ^bb0(%x: !x):
    %all = tile.read %x () <[] -> [0, 0]> exact, exact : !x -> !spread
    %total = tile.reduce %all axis 1 : (!spread) -> !one {
    ^bb0(%a: f32, %b: f32):
      %sum = arith.addf %a, %b : f32
      tile.yield %sum : f32
    }
  }
}
