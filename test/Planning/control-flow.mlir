// RUN: modelc-opt %s --plan-schedule | FileCheck %s

!t = tensor<64xf32>

kernel.func @k workgroup 64 {
^bb0(%in: !kernel.buffer<f32>, %out: !kernel.buffer<f32>):
}

// What a loop carries stays in one slice, and is not overwritten in the wave that reads it.
// CHECK-LABEL: schedule.entry "carried"
// CHECK: schedule.dispatch @k reads(%{{.*}}) writes(%[[CARRIED:[0-9]+]])
// CHECK: schedule.loop <n[1, 9]>
// CHECK: schedule.dispatch @k reads(%[[CARRIED]]) writes(%[[STEP:[0-9]+]])
// CHECK-NEXT: schedule.barrier
// CHECK-NEXT: schedule.dispatch @k reads(%[[STEP]]) writes(%[[CARRIED]])
// CHECK: schedule.dispatch @k reads(%[[CARRIED]])
func.func @carried(%x: !t) -> !t {
  %first = kernel.launch @k(%x) workgroups <1> sizes <[]> cost <1> : (!t) -> !t
  %last = graph.loop <n[1, 9]> (%first) : (!t) -> !t {
  ^bb0(%v: !t):
    %step = kernel.launch @k(%v) workgroups <1> sizes <[]> cost <1> : (!t) -> !t
    %next = kernel.launch @k(%step) workgroups <1> sizes <[]> cost <1> : (!t) -> !t
    graph.continue %next : !t
  }
  %y = kernel.launch @k(%last) workgroups <1> sizes <[]> cost <1> : (!t) -> !t
  return %y : !t
}

// CHECK-LABEL: schedule.entry "branches"
// CHECK: schedule.read %{{.*}} as <taken[0, 1]>
// CHECK: schedule.if <taken[0, 1]>
// CHECK: schedule.dispatch {{.*}} writes(%[[RESULT:[0-9]+]])
// CHECK: else
// CHECK: schedule.dispatch {{.*}} writes(%[[RESULT]])
func.func @branches(%x: !t, %condition: tensor<i32>) -> !t {
  graph.read %condition as <taken[0, 1]> : tensor<i32>
  %chosen = graph.if <taken[0, 1]> -> !t {
    %a = kernel.launch @k(%x) workgroups <1> sizes <[]> cost <1> : (!t) -> !t
    graph.continue %a : !t
  } else {
    %b = kernel.launch @k(%x) workgroups <2> sizes <[]> cost <1> : (!t) -> !t
    graph.continue %b : !t
  }
  %y = kernel.launch @k(%chosen) workgroups <1> sizes <[]> cost <1> : (!t) -> !t
  return %y : !t
}
