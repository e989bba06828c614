// RUN: modelc-opt %s --schedule-bind-operands | FileCheck %s

!floats = !kernel.buffer<f32>

// Three operands and two bindings: the weights share one, which covers both.
// CHECK: kernel.func @k workgroup 64 bindings [0, 0, 1]
// CHECK: %[[WEIGHTS:.*]] = schedule.buffer constant
// CHECK: %[[BOTH:.*]] = schedule.slice %[[WEIGHTS]][0, 320]
// CHECK: writes(%[[Y:.*]]) bindings(%[[BOTH]], %[[Y]])
module attributes {base.target = #base.target<storage_buffers = 2>} {
  kernel.func @k workgroup 64 {
  ^bb0(%a: !floats, %b: !floats, %out: !floats):
  }
  schedule.entry "main" {
    %weights = schedule.buffer constant 0 size 512
    %out = schedule.buffer output 0 size 64
    %a = schedule.slice %weights[0, 64]
    %b = schedule.slice %weights[256, 64]
    %y = schedule.slice %out[0, 64]
    schedule.segment {
      schedule.dispatch @k reads(%a, %b) writes(%y) workgroups <1> sizes <[]> cost <1>
    }
  }
}
