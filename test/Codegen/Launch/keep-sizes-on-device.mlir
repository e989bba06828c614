// RUN: modelc-opt %s --split-input-file --keep-sizes-on-device | FileCheck %s

!t = tensor<64xi32>

// The kernel reads the count, and tests its workgroup and the check. The host keeps its own size.
// CHECK: #[[SIZES:.*]] = #base.shape<[n[1, 5]]>
// CHECK: kernel.func @[[NAME:.*]] workgroup 64
// CHECK-NEXT: (%[[COUNT:.*]]: !kernel.buffer<i32>, %[[OUT:.*]]: !kernel.buffer<i32>, %{{.*}}: i32)
// CHECK: kernel.load %[[COUNT]]
// CHECK-COUNT-2: arith.cmpi
// CHECK: scf.if
// CHECK-NEXT: kernel.store %{{.*}}, %[[OUT]]
// CHECK-NOT: kernel.func
// CHECK: kernel.launch @[[NAME]](%arg0) workgroups <9> sizes #[[SIZES]]
// CHECK-NEXT: graph.read %arg0 as <found[0, 9]> deferred
kernel.func @k workgroup 64 {
^bb0(%out: !kernel.buffer<i32>, %size: i32):
  kernel.store %size, %out[%size + 0] : i32 -> !kernel.buffer<i32>
}
func.func @count(%count: tensor<i32>) -> !t {
  graph.read %count as <found[0, 9]> : tensor<i32>
  graph.check <found[0, 9] - 2> "too few"
  %y = kernel.launch @k() workgroups <found[0, 9]> sizes <[found[0, 9]*n[1, 5]]> cost <1> : () -> !t
  return %y : !t
}

// -----

!t = tensor<64xi32>

// CHECK-LABEL: @branch
// CHECK-NEXT: graph.read %arg0 as <taken[0, 1]> :
func.func @branch(%taken: tensor<i32>, %x: !t) -> !t {
  graph.read %taken as <taken[0, 1]> : tensor<i32>
  %y = graph.if <taken[0, 1]> -> !t {
    graph.continue %x : !t
  } else {
    graph.continue %x : !t
  }
  return %y : !t
}
