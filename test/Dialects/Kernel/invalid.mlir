// RUN: modelc-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{must take buffers, then i32 sizes}}
kernel.func @k workgroup 64 {
^bb0(%count: i32, %out: !kernel.buffer<f32>):
}

// -----

// expected-error @+1 {{has a workgroup above the target's limit of 128}}
kernel.func @k workgroup 256 {
^bb0(%out: !kernel.buffer<f32>):
}

// -----

// expected-error @+1 {{has more shared memory than the target's 16384}}
kernel.func @k workgroup 64 {
  %shared = kernel.shared 4097 slot 0 : !kernel.buffer<f32>
}

// -----

// expected-error @+1 {{has more bindings than the target's 4}}
kernel.func @k workgroup 64 bindings [4] {
^bb0(%out: !kernel.buffer<f32>):
}

// -----

kernel.func @k workgroup 64 {
^bb0(%in: !kernel.buffer<f32>, %i: i32):
  // expected-error @+1 {{must give the buffer's elements}}
  %v = kernel.load %in[%i + 0] : !kernel.buffer<f32> -> i32
}

// -----

kernel.func @k workgroup 64 {
^bb0(%in: !kernel.buffer<f32>, %i: i32):
  // expected-error @+1 {{has lanes, but its kernel requires no subgroup width}}
  %v = kernel.load %in[%i + 0] {lanes} : !kernel.buffer<f32> -> f32
}

// -----

kernel.func @k workgroup 64 {
^bb0(%out: !kernel.buffer<f32>):
}
func.func @main(%x: tensor<8xf32>) {
  // expected-error @+1 {{does not match the kernel's arguments}}
  %y = kernel.launch @k(%x) workgroups <1> sizes <[]> cost <8> : (tensor<8xf32>) -> tensor<8xf32>
  return
}
