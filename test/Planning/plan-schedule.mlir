// RUN: modelc-opt %s --plan-schedule | FileCheck %s
// RUN: modelc-opt %s --plan-schedule=reuse=false | FileCheck %s --check-prefix=APART

!t = tensor<64xf32>
!n = tensor<?xf32, #base.shape<[n[1, 100]]>>

kernel.func @k workgroup 64 {
^bb0(%in: !kernel.buffer<f32>, %out: !kernel.buffer<f32>):
}

// Three tensors take the room of two.
// CHECK-LABEL: schedule.entry "chain"
// CHECK: schedule.buffer arena 0 size 512
// CHECK-COUNT-3: schedule.barrier
// APART-LABEL: schedule.entry "chain"
// APART: schedule.buffer arena 0 size 768
func.func @chain(%x: !t) -> !t {
  %a = kernel.launch @k(%x) workgroups <1> sizes <[]> cost <1> : (!t) -> !t
  %b = kernel.launch @k(%a) workgroups <1> sizes <[]> cost <1> : (!t) -> !t
  %c = kernel.launch @k(%b) workgroups <1> sizes <[]> cost <1> : (!t) -> !t
  %y = kernel.launch @k(%c) workgroups <1> sizes <[]> cost <1> : (!t) -> !t
  return %y : !t
}

// CHECK-LABEL: schedule.entry "one_wave_at_the_upper_bound"
// CHECK: schedule.buffer input 0 size 400
// CHECK: schedule.dispatch
// CHECK-NEXT: schedule.dispatch
func.func @one_wave_at_the_upper_bound(%x: !n) -> (!n, !n) {
  %a = kernel.launch @k(%x) workgroups <1> sizes <[]> cost <1> : (!n) -> !n
  %b = kernel.launch @k(%x) workgroups <1> sizes <[]> cost <1> : (!n) -> !n
  return %a, %b : !n, !n
}
